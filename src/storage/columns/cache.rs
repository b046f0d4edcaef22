//! Decides which tables and columns the column cache holds, and tells them of commits.
//!
//! All morsels of a table hold the same columns. A scan that wants another one starts the table
//! afresh with the old columns and the new, or with only its own if the old ones did not fit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;

use super::budget::{Budget, Charge};
use super::morsel::{Division, Morsel};
use super::{TableEdition, TableRead};
use crate::format::{ColumnSet, Epoch, keys};
use crate::plan::RelationId;
use crate::storage::Batch;
use crate::sync::Mutex;
use crate::threads;

/// A table is not cached if it would not fit even at this size for each row.
const MIN_BYTES_PER_ROW: u64 = 32;
/// A table is divided anew when it has grown or shrunk by this factor.
const MAX_GROWTH: u64 = 4;
/// A table is loaded once lookups that the cache would have saved have cost this much of a scan.
/// The share is below 1 because loading uses all cores, and lookups only one.
const LOOKUP_SHARE_TO_LOAD: f64 = 0.25;

#[derive(Clone)]
pub struct ColumnCache(Arc<Shared>);

struct Shared {
    capacity_bytes: usize,
    budget: Budget,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tables: HashMap<RelationId, Arc<CachedTable>>,
    /// For tables that lack columns, the cost of the lookups in them as a share of a scan.
    lookup_shares: HashMap<RelationId, f64>,
    /// Counts scans, and so tells which table was scanned least recently.
    clock: u64,
}

pub(super) struct CachedTable {
    generation: u64,
    /// The table's size when it was divided.
    rows: u64,
    pub columns: ColumnSet,
    pub division: Division,
    pub morsels: Mutex<Vec<Morsel>>,
    has_journals: AtomicBool,
    scanned_at: AtomicU64,
    /// Whether the latest scan found no room for a morsel.
    is_short_of_room: AtomicBool,
    _journals: Charge,
}

/// What lets one scan add morsels to the cache.
#[derive(Clone)]
pub(super) struct Admission {
    cache: ColumnCache,
    pub table: Arc<CachedTable>,
    /// The scan evicts only the tables that nothing has scanned since its own table's previous
    /// scan. A table that is scanned once therefore evicts none.
    previous_scan: u64,
}

impl ColumnCache {
    pub fn new(capacity_bytes: usize) -> Self {
        let budget = Budget::new(capacity_bytes);
        Self(Arc::new(Shared { capacity_bytes, budget, state: Mutex::default() }))
    }

    /// Records a batch's writes to a table, before any snapshot can see them. `before` is the
    /// table's edition without them. A write that then fails leaves only harmless keys behind.
    pub fn note_writes(&self, id: RelationId, before: TableEdition, epoch: Epoch, batch: &Batch) {
        let Some(table) = self.table(id) else { return };
        let range = keys::relation_range(id);
        let written = batch.keys_in(&range).filter(|_| table.generation == before.generation);
        let Some(written) = written else { return self.forget(id) };
        let (division, mut morsels) = (table.division, table.morsels.lock());
        if !table.has_journals.swap(true, Relaxed) {
            morsels.iter_mut().for_each(|morsel| morsel.start_journal(before.changed_at));
        }
        for key in written {
            morsels[division.morsel_of(key)].note_write(epoch, key, division.journal_bytes());
        }
    }

    pub fn forget(&self, id: RelationId) {
        let mut state = self.0.state.lock();
        state.lookup_shares.remove(&id);
        state.tables.remove(&id).into_iter().for_each(threads::drop_later);
    }

    /// Tells whether a scan should replace lookups that cost `share` of a scan from the store, and
    /// more than one from the cache. It should if the table is cached, or is now worth loading.
    pub fn prefers_scan(&self, read: &TableRead, share: f64) -> bool {
        let table = self.table(read.table);
        if let Some(table) = table.as_ref().filter(|table| table.suits(read)) {
            let morsels = table.morsels.lock();
            let missing = morsels.iter().filter(|it| !it.serves(read.edition.changed_at)).count();
            if (missing as f64) < share * morsels.len() as f64 {
                return true;
            }
        }
        if !self.may_hold(read) || table.is_some_and(|table| table.is_short_of_room.load(Relaxed)) {
            return false;
        }
        let mut state = self.0.state.lock();
        let total = state.lookup_shares.remove(&read.table).unwrap_or_default() + share;
        state.lookup_shares.extend((total < LOOKUP_SHARE_TO_LOAD).then_some((read.table, total)));
        total >= LOOKUP_SHARE_TO_LOAD
    }

    /// Whether a scan would find its first rows here.
    pub(super) fn has_first_morsel(&self, read: &TableRead) -> bool {
        self.suitable(read)
            .is_some_and(|table| table.morsels.lock()[0].serves(read.edition.changed_at))
    }

    /// Returns None if the table is not to be cached.
    pub(super) fn admit(&self, read: &TableRead) -> Option<Admission> {
        if !self.may_hold(read) {
            return None;
        }
        let known = self.table(read.table);
        let previous_scan = known.as_ref().map_or(0, |table| table.scanned_at.load(Relaxed));
        let table = match known {
            Some(table) if table.is_short_of_room.swap(false, Relaxed) => {
                let is_same = table.suits(read) && table.columns == read.columns;
                if is_same { table } else { self.replace(table, read, read.columns.clone())? }
            }
            Some(table) if table.suits(read) => table,
            Some(table) => {
                let columns = read.columns.union(&table.columns);
                self.replace(table, read, columns)?
            }
            None => self.insert(read, read.columns.clone())?,
        };
        let mut state = self.0.state.lock();
        state.clock += 1;
        table.scanned_at.store(state.clock, Relaxed);
        Some(Admission { cache: self.clone(), table, previous_scan })
    }

    fn table(&self, id: RelationId) -> Option<Arc<CachedTable>> {
        self.0.state.lock().tables.get(&id).cloned()
    }

    /// Returns the table if the cache holds the columns that are wanted of it.
    pub(super) fn suitable(&self, read: &TableRead) -> Option<Arc<CachedTable>> {
        self.table(read.table).filter(|table| table.suits(read))
    }

    pub(super) fn capacity_bytes(&self) -> usize {
        self.0.capacity_bytes
    }

    pub(super) fn may_hold(&self, read: &TableRead) -> bool {
        read.rows.saturating_mul(MIN_BYTES_PER_ROW) < self.0.capacity_bytes as u64
    }

    /// Frees the old table on this thread, because the new one needs its memory at once.
    fn replace(
        &self,
        old: Arc<CachedTable>,
        read: &TableRead,
        columns: ColumnSet,
    ) -> Option<Arc<CachedTable>> {
        let removed = self.0.state.lock().tables.remove(&read.table);
        drop((old, removed));
        self.insert(read, columns)
    }

    fn insert(&self, read: &TableRead, columns: ColumnSet) -> Option<Arc<CachedTable>> {
        let (division, mut journals) = (Division::of(read), self.0.budget.charge());
        let bytes = division.count * (size_of::<Morsel>() + division.journal_bytes());
        if !self.grow(&mut journals, bytes, u64::MAX) {
            return None;
        }
        let table = Arc::new(CachedTable {
            generation: read.edition.generation,
            rows: read.rows,
            columns,
            division,
            morsels: Mutex::new((0..division.count).map(|_| Morsel::default()).collect()),
            has_journals: false.into(),
            scanned_at: 0.into(),
            is_short_of_room: false.into(),
            _journals: journals,
        });
        let _rival = self.0.state.lock().tables.insert(read.table, table.clone());
        Some(table)
    }

    /// Grows a charge, and for that evicts tables that were last scanned before `scanned_before`.
    fn grow(&self, charge: &mut Charge, bytes: usize, scanned_before: u64) -> bool {
        while !charge.try_grow(bytes) {
            let mut state = self.0.state.lock();
            let ages = state.tables.iter().map(|(id, it)| (it.scanned_at.load(Relaxed), *id));
            let Some((_, id)) = ages.min().filter(|(at, _)| *at < scanned_before) else {
                return false;
            };
            let evicted = state.tables.remove(&id);
            drop(state);
            drop(evicted);
        }
        true
    }
}

impl CachedTable {
    fn suits(&self, read: &TableRead) -> bool {
        self.generation == read.edition.generation
            && (self.rows / MAX_GROWTH..=self.rows * MAX_GROWTH).contains(&read.rows)
            && self.columns.includes(&read.columns)
    }
}

impl Admission {
    pub fn charge(&self) -> Charge {
        self.cache.0.budget.charge()
    }

    /// Returns false if the cache has no room.
    pub fn grow(&self, charge: &mut Charge, bytes: usize) -> bool {
        let is_granted = self.cache.grow(charge, bytes, self.previous_scan);
        self.table.is_short_of_room.fetch_or(!is_granted, Relaxed);
        is_granted
    }
}
