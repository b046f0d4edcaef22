//! The write log: a transaction's writes to one relation, as an append-only list.
//!
//! Each write is a new *version* of its key, numbered by its index in the list. A length of the
//! list, called a *horizon*, therefore stands for a moment in the transaction. A statement reads
//! the versions before the horizon at which it began, and a rollback truncates the list. There is
//! no undo log.
//!
//! ```text
//!  0                              first              end
//!  ├─────────── spilled ───────────┼───── recent ─────┤
//! ```
//!
//! The recent versions are in memory. When the memory for transactions runs out, they are moved to
//! an overlay on disk.

mod ceiling;
mod recent;
mod spilled;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::spans::Span;
use crate::epoch::{RowStream, TableRows, TableWrites};
use crate::error::{Result, bail};
use crate::format::{Bytes, Changes, RowWrite, RowWriteRef, StoredChange};
use crate::memory::Claim;
use crate::plan::RelationId;
use crate::spill::SpillLease;
use crate::storage::StoreSnapshot;
use ceiling::Ceiling;
use recent::Recent;
use spilled::Spilled;

pub type SharedLog = Rc<RefCell<WriteLog>>;
/// The index of a write in the log.
pub type Version = u32;
/// A callback that takes a stored key and its value.
pub type RowSink<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<()>;
/// A stream of stored rows. Each call passes at most one to the sink, and returns false at the end.
/// A call may pass none and still return true.
pub type RowSource = Box<dyn FnMut(RowSink) -> Result<bool>>;
/// Computes, from a row's stored key and value, the key by which an index sorts the row.
pub type KeyOf = Rc<dyn Fn(&[u8], &[u8]) -> Result<Vec<u8>>>;

/// The estimated memory for a version's links and hash table entry, and for sorting it in the end.
const INDEX_BYTES: usize = 88;

pub struct WriteLog {
    /// Whether the transaction emptied the relation before these writes, so that its stored rows
    /// must be ignored.
    pub replaces_stored: bool,
    spilled: Option<Spilled>,
    /// A spill replaces this by an empty list. Scans that began earlier keep the old one.
    recent: Rc<RefCell<Recent>>,
    /// The version with which `recent` begins.
    first: Version,
    ceiling: Ceiling,
    memory: Claim,
    lease: Arc<SpillLease>,
}

/// One version of a key.
pub struct Written {
    pub version: Version,
    /// The key's committed value, from before the transaction.
    pub old: Option<Bytes>,
    pub new: Option<Bytes>,
}

impl WriteLog {
    pub fn shared(lease: Arc<SpillLease>, replaces_stored: bool) -> SharedLog {
        Rc::new(RefCell::new(Self {
            replaces_stored,
            spilled: None,
            recent: Rc::default(),
            first: 0,
            ceiling: Ceiling::default(),
            memory: lease.claim(),
            lease,
        }))
    }

    #[inline]
    pub fn end(&self) -> Version {
        self.first + self.recent.borrow().end()
    }

    pub fn changes_anything(&self) -> bool {
        self.replaces_stored || self.end() > 0
    }

    /// The number of writes, if they are all in memory and apply to the stored rows.
    pub fn held_writes(&self) -> Option<u64> {
        (!self.replaces_stored && self.spilled.is_none()).then(|| self.end().into())
    }

    /// The net changes since `horizon`. A key's first write replaces its row in `stored`, which
    /// under REPEATABLE READ may be older than the committed value that the write has noted.
    pub fn changes_since(&self, horizon: Version, stored: &StoreSnapshot) -> Result<Changes> {
        assert!(self.held_writes().is_some(), "only the writes in memory would be given");
        let (recent, mut changes) = (self.recent.borrow(), Changes::default());
        for (before, RowWriteRef { key, new, .. }) in recent.newest_since(horizon) {
            let stored = if before.is_none() { stored.get(key)? } else { None };
            let old = before.map_or(stored.as_deref(), |before| before.new);
            for (value, count) in [(old, -1), (new, 1)].into_iter().filter(|_| old != new) {
                let Some(value) = value else { continue };
                changes.push_stored(StoredChange { key, value, count });
            }
        }
        Ok(changes)
    }

    /// Appends a write. `older` must be the key's newest version so far, if it has one.
    pub fn push(&mut self, older: Option<Version>, write: RowWriteRef<'_>) -> Result<()> {
        if self.end() == Version::MAX - 1 {
            bail!(ProgramLimitExceeded, "a transaction cannot write more than 2^32-2 rows");
        }
        let fits = self.memory.grow(write.memory_bytes() + INDEX_BYTES);
        self.ceiling.raise(write.key);
        let recent_older = older.and_then(|older| older.checked_sub(self.first));
        if let (Some(spilled), Some(_), None) = (&mut self.spilled, older, recent_older) {
            spilled.is_continued = true;
        }
        self.recent.borrow_mut().push(recent_older, write);
        if fits { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> Result<()> {
        // If the first spill fails, the log stays wholly in memory and can commit without the disk.
        let mut fresh = None;
        let spilled = match &mut self.spilled {
            Some(spilled) => spilled,
            None => fresh.insert(Spilled::new(self.lease.clone())),
        };
        spilled.append(self.recent.borrow().writes(), self.first)?;
        self.spilled = self.spilled.take().or(fresh);
        (self.first, self.recent) = (self.end(), Rc::default());
        self.memory.release();
        Ok(())
    }

    #[inline]
    pub fn newest(&self, key: &[u8]) -> Result<Option<Written>> {
        self.newest_before(key, Version::MAX)
    }

    #[inline]
    pub fn newest_before(&self, key: &[u8], horizon: Version) -> Result<Option<Written>> {
        if self.ceiling.is_below(key) { Ok(None) } else { self.look_up(key, horizon) }
    }

    fn look_up(&self, key: &[u8], horizon: Version) -> Result<Option<Written>> {
        let mut recent = self.recent.borrow_mut();
        if let Some(place) = recent.newest_before(key, horizon.saturating_sub(self.first)) {
            let RowWriteRef { old, new, .. } = recent.write(place);
            let [old, new] = [old, new].map(|value| value.map(Bytes::from_slice));
            return Ok(Some(Written { version: self.first + place, old, new }));
        }
        self.spilled.as_ref().map_or(Ok(None), |spilled| spilled.newest_before(key, horizon))
    }

    /// The rows that the transaction had written at `horizon`.
    pub fn rows(&self, horizon: Version) -> RowSource {
        let spilled = self.spilled.as_ref().map(|spilled| spilled.writes_at(horizon));
        self.merged(spilled, 0..horizon.saturating_sub(self.first), horizon)
    }

    /// Like [`Self::rows`], but only the rows whose sort key lies in one of the spans. `order`
    /// names the index, or is None for the table's own key, and `key_of` computes that sort key.
    pub fn rows_within(
        &self,
        (order, spans): (Option<RelationId>, &[Span]),
        key_of: KeyOf,
        horizon: Version,
    ) -> Result<RowSource> {
        let places = self.recent.borrow_mut().within(order, spans, &*key_of)?;
        let spilled = self.spilled.as_ref().filter(|_| horizon > 0);
        let spilled = spilled.map(|it| it.writes_within((order, spans), key_of, horizon));
        Ok(self.merged(spilled.transpose()?, places.into_iter(), horizon))
    }

    /// Gives the rows of `spilled` that no recent version replaces, and then the recent versions at
    /// `places` that were current at `horizon`.
    fn merged(
        &self,
        mut spilled: Option<impl Iterator<Item = Result<RowWrite>> + 'static>,
        mut places: impl Iterator<Item = Version> + 'static,
        horizon: Version,
    ) -> RowSource {
        let (recent, recent_horizon) = (self.recent.clone(), horizon.saturating_sub(self.first));
        Box::new(move |take| {
            if let Some(RowWrite { key, new, .. }) =
                spilled.as_mut().and_then(Iterator::next).transpose()?
            {
                let is_newest = recent.borrow_mut().newest_before(&key, recent_horizon).is_none();
                new.filter(|_| is_newest).map_or(Ok(()), |value| take(&key, &value))?;
                return Ok(true);
            }
            spilled = None;
            let recent = recent.borrow();
            let row = places.find_map(|place| recent.row_at(place, recent_horizon));
            row.map_or(Ok(false), |(key, value)| take(key, value).map(|()| true))
        })
    }

    /// Rolls back the versions from `end` on.
    pub fn cut(&mut self, end: Version) {
        self.recent.borrow_mut().cut(end.saturating_sub(self.first));
        if end == 0 {
            (self.spilled, self.first) = (None, 0);
        } else if let Some(spilled) = self.spilled.as_mut().filter(|_| end < self.first) {
            spilled.cancel(end..self.first);
        }
    }

    /// Returns what a commit must write to the log's table, if anything.
    pub fn table_writes(table: RelationId, log: SharedLog) -> Result<Option<TableWrites>> {
        let (truncate, made) = (log.borrow().replaces_stored, log.borrow().end().into());
        let rows = Self::net_changes(log)?;
        Ok((truncate || !rows.is_empty()).then_some(TableWrites {
            table,
            truncate,
            rows,
            made,
            leaves: Vec::new(),
        }))
    }

    /// Returns the net change to each key. It moves the writes out of the log, or copies them if a
    /// cursor is still reading it.
    fn net_changes(log: SharedLog) -> Result<TableRows> {
        if log.borrow().spilled.is_some() {
            log.borrow_mut().spill()?;
        }
        if let Some(spilled) = &log.borrow().spilled {
            let read = spilled.net_writes();
            return Ok(TableRows::Spilled(Arc::new(move || -> RowStream {
                Box::new(read().filter(|write| !write.as_ref().is_ok_and(|it| it.old == it.new)))
            })));
        }
        let recent = log.borrow().recent.clone();
        drop(log);
        Ok(TableRows::Held(Arc::new(Recent::net_changes(recent))))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::catalog::Vnode;
    use crate::format::keys;
    use crate::spill::SpillPool;
    use crate::storage::Store;

    type Rows = BTreeMap<u8, u8>;

    fn read(mut source: RowSource) -> Rows {
        let mut rows = Rows::new();
        let mut take = |key: &[u8], value: &[u8]| {
            assert_eq!(rows.insert(key[6], value[0]), None);
            Ok(())
        };
        while source(&mut take).unwrap() {}
        rows
    }

    #[test]
    fn each_length_is_a_moment_to_read_at_or_to_return_to_however_much_has_spilled() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let byte = |byte: u8| Bytes::from_slice(&[byte]);
        let stored = |key: u8| keys::stored(RelationId(1), Vnode(u16::from(key / 3)), &[key]);
        let steps = vec((0..12u8, 0..6u8, any::<Option<u8>>()), 0..40);
        proptest!(ProptestConfig::with_cases(60), |(steps in steps)| {
            let shared = WriteLog::shared(SpillPool::new(store.scratch().clone()).lease(), false);
            let mut log = shared.borrow_mut();
            let (mut rows, mut moments) = (Rows::new(), vec![(0, Rows::new())]);
            for (kind, key, value) in steps {
                if kind == 0 {
                    log.spill().unwrap();
                } else if kind == 1 {
                    moments.truncate(usize::from(key) + 1);
                    let (end, earlier) = moments.last().unwrap().clone();
                    log.cut(end);
                    rows = earlier;
                } else {
                    let older = log.newest(&stored(key)).unwrap().map(|written| written.version);
                    let write = RowWrite { key: stored(key), old: None, new: value.map(byte) };
                    log.push(older, write.borrowed()).unwrap();
                    rows.remove(&key);
                    rows.extend(value.map(|value| (key, value)));
                    moments.push((log.end(), rows.clone()));
                }
                for (horizon, rows) in &moments {
                    // This is checked only at some steps, so that an order is sometimes first built
                    // from many versions.
                    if kind == 2 {
                        let span = |from, to: Option<u8>| Span { from: vec![from], to: to.map(|to| vec![to]), vnode: None };
                        let spans = [span(20, Some(100)), span(180, None)];
                        let by_value: KeyOf = Rc::new(|_, value| Ok(value.to_vec()));
                        let mut within = rows.clone();
                        within.retain(|_, value| matches!(*value, 20..100 | 180..));
                        prop_assert_eq!(read(log.rows_within((None, &spans), by_value, *horizon).unwrap()), within);
                    }
                    prop_assert_eq!(&read(log.rows(*horizon)), rows);
                    let found = log.newest_before(&stored(key), *horizon).unwrap().and_then(|it| it.new);
                    prop_assert_eq!(found, rows.get(&key).copied().map(byte));
                }
            }
            drop(log);
            let changes = WriteLog::net_changes(shared).unwrap();
            let mut cursor = changes.cursor();
            let next = || cursor.next().unwrap().map(|it| (it.key[6], it.new.unwrap()[0]));
            let mut changes: Vec<_> = std::iter::from_fn(next).collect();
            changes.sort();
            prop_assert_eq!(changes, Vec::from_iter(rows));
        });
    }
}
