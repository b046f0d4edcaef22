//! Reads ranges of keys from the column cache on the caller's own thread, as a job's workers do.
//!
//! Views are often created one after another on the same tables, each with other columns. So a
//! backfill that loads a table also loads the other columns that are cheap to keep.

use std::sync::{Arc, OnceLock};

use super::TableRead;
use super::cache::{Admission, CachedTable, ColumnCache};
use super::morsel::Contents;
use super::patched::PatchedMorsel;
use crate::error::{Control, Result};
use crate::format::{BatchBuilder, BatchRows, Bytes, ColumnBatch, ColumnSet, KeyRange, keys};
use crate::plan::ColumnId;
use crate::storage::Direction;
use crate::types::Datum;
use crate::types::row::Column;

/// This many rows show which columns are compact, and how large a row is.
const SAMPLED_ROWS: usize = 256;
/// Each column adds about a thirtieth to the cost of loading.
const MAX_UNWANTED_COLUMNS: usize = 12;

/// One table, as all the workers of a step read it.
pub struct TableColumns {
    cache: ColumnCache,
    pub read: TableRead,
    /// All the table's columns, each with its value in rows stored before it was added.
    columns: Vec<(ColumnId, Datum)>,
    admission: OnceLock<Result<Option<Admission>>>,
}

/// Gives the rows of one range after another, and caches the morsels that it has to load.
pub struct RangeReader<'a> {
    read: &'a TableRead,
    admission: Option<Admission>,
    /// The number of the last morsel that was read, and its rows.
    morsel: Option<(usize, Vec<BatchRows>)>,
}

/// Finds rows by the start of their key, in the morsels that are cached and need no patch.
pub struct KeyFinder<'a> {
    read: &'a TableRead,
    table: Arc<CachedTable>,
    morsel: Option<(usize, Option<Arc<Contents>>)>,
}

impl TableColumns {
    pub fn new(cache: &ColumnCache, read: TableRead, columns: Vec<(ColumnId, Datum)>) -> Self {
        Self { cache: cache.clone(), read, columns, admission: OnceLock::new() }
    }

    pub fn reader(&self) -> Result<RangeReader<'_>> {
        let admission = self.admission.get_or_init(|| self.admit()).clone()?;
        Ok(RangeReader { read: &self.read, admission, morsel: None })
    }

    /// Returns None if the cache lacks the table or one of the columns.
    pub fn finder(&self) -> Option<KeyFinder<'_>> {
        Some(KeyFinder { read: &self.read, table: self.cache.suitable(&self.read)?, morsel: None })
    }

    /// Returns some keys in order, among which is the last of each vnode. It is None unless the cache
    /// holds exactly the table's rows.
    pub fn last_keys(&self) -> Option<Vec<Bytes>> {
        let (table, changed_at) = (self.cache.suitable(&self.read)?, self.read.edition.changed_at);
        let morsels = table
            .morsels
            .lock()
            .iter()
            .map(|it| it.unpatched(changed_at))
            .collect::<Option<Vec<_>>>()?;
        let mut found = Vec::new();
        for batch in morsels.iter().flat_map(|contents| &contents.batches) {
            let mut row = 0;
            while row < batch.row_count() {
                let vnode = keys::vnode(batch.key(row));
                row = batch.first_from(&keys::vnode_range(self.read.table, vnode, &[], None).end);
                found.push(Bytes::from_slice(batch.key(row - 1)));
            }
        }
        Some(found)
    }

    /// A column of long, distinct values would only be copied, so it keeps a table out.
    fn admit(&self) -> Result<Option<Admission>> {
        let Self { cache, read, columns, .. } = self;
        if cache.suitable(read).is_some() || !cache.may_hold(read) {
            return Ok(cache.admit(read));
        }
        let all = ColumnSet::new(columns.iter().cloned());
        let mut builder = BatchBuilder::new(&all, SAMPLED_ROWS);
        let mut cursor = read.store.cursor(&keys::relation_range(read.table), Direction::Forward);
        while !builder.is_full()
            && let Some((key, value)) = cursor.next()?
        {
            builder.push(key, value)?;
        }
        let Some(sample) = builder.finish() else { return Ok(None) };
        let is_compact = |id: ColumnId| {
            let column = sample.place_of(id).map(|place| &sample.columns()[place]);
            matches!(column, Some(Column::Words { .. } | Column::Coded { .. }))
        };
        if !read.columns.ids().all(is_compact) {
            return Ok(None);
        }
        let unwanted = columns.iter().filter(|(id, _)| !read.columns.ids().any(|it| it == *id));
        let unwanted = unwanted.filter(|(id, _)| is_compact(*id)).take(MAX_UNWANTED_COLUMNS);
        let widened = read.columns.union(&ColumnSet::new(unwanted.cloned()));
        let fits = |set: &ColumnSet| {
            let row_bytes = sample.key(0).len() + size_of::<i64>() * (1 + set.ids().count());
            read.rows.saturating_mul(row_bytes as u64) < cache.capacity_bytes() as u64 / 4
        };
        let chosen = [widened, read.columns.clone()].into_iter().find(fits);
        Ok(chosen.and_then(|columns| cache.admit(&TableRead { columns, ..read.clone() })))
    }
}

impl RangeReader<'_> {
    /// Returns the rows of a range within one vnode, or None if the caller must read the store. A
    /// morsel is loaded only if it is not much larger than the `chunk_rows` that the caller reads.
    pub fn rows(
        &mut self,
        range: &KeyRange,
        chunk_rows: usize,
        control: &Control,
    ) -> Result<Option<Vec<BatchRows>>> {
        let Some(Admission { table, .. }) = &self.admission else { return Ok(None) };
        let (number, size) =
            (table.division.morsel_of(&range.start), table.division.rows_per_morsel);
        if self.morsel.as_ref().is_none_or(|(known, _)| *known != number) {
            // Patching or loading a morsel costs the same however little of it is wanted.
            if size > 2 * chunk_rows {
                return Ok(None);
            }
            let cached = table.morsels.lock()[number].read(self.read.edition.changed_at, size);
            let parts = match cached {
                Some((contents, journal)) => {
                    let mut morsel = PatchedMorsel::new(contents, &journal);
                    let next = || control.check().and_then(|()| morsel.next(self.read)).transpose();
                    Some(std::iter::from_fn(next).collect::<Result<_>>()?)
                }
                None => self.load(number, control)?,
            };
            self.morsel = parts.map(|parts| (number, parts));
        }
        let clipped = |BatchRows { batch, rows }: &BatchRows| {
            let (start, end) = (batch.first_from(&range.start), batch.first_from(&range.end));
            let rows = rows.start.max(start)..rows.end.min(end);
            (!rows.is_empty()).then(|| BatchRows { batch: batch.clone(), rows })
        };
        Ok(self.morsel.as_ref().map(|(_, parts)| parts.iter().filter_map(clipped).collect()))
    }

    /// Loads a morsel into the cache. If there is no room, this reader makes no further attempt.
    fn load(&mut self, number: usize, control: &Control) -> Result<Option<Vec<BatchRows>>> {
        let Some(admission) = self.admission.take() else { return Ok(None) };
        let (table, mut charge, mut batches) = (&admission.table, admission.charge(), Vec::new());
        let mut cursor = self.read.store.cursor(&table.division.range(number), Direction::Forward);
        loop {
            control.check()?;
            let mut builder = BatchBuilder::new(&table.columns, ColumnBatch::MAX_ROWS);
            while !builder.is_full()
                && let Some((key, value)) = cursor.next()?
            {
                builder.push(key, value)?;
            }
            let Some(batch) = builder.finish() else { break };
            if !admission.grow(&mut charge, batch.memory_bytes()) {
                return Ok(None);
            }
            batches.push(batch);
        }
        let parts = batches.iter().cloned().map(BatchRows::from).collect();
        let changed_at = self.read.edition.changed_at;
        table.morsels.lock()[number].keep(Contents { batches, changed_at, _charge: charge });
        self.admission = Some(admission);
        Ok(Some(parts))
    }
}

impl KeyFinder<'_> {
    /// Gives the rows whose stored keys begin with `prefix`, which must include a vnode. Returns
    /// None if the caller must read the store.
    pub fn find<'f>(
        &'f mut self,
        prefix: &'f [u8],
    ) -> Option<impl Iterator<Item = (&'f ColumnBatch, usize)>> {
        let number = self.table.division.morsel_of(prefix);
        self.morsel.take_if(|(known, _)| *known != number);
        let (_, contents) = self.morsel.get_or_insert_with(|| {
            (number, self.table.morsels.lock()[number].unpatched(self.read.edition.changed_at))
        });
        let batches = &contents.as_ref()?.batches;
        let first = batches.partition_point(|batch| batch.key(batch.row_count() - 1) < prefix);
        let rows = batches[first..].iter().flat_map(|batch| {
            (batch.first_from(prefix)..batch.row_count()).map(move |row| (&**batch, row))
        });
        Some(rows.take_while(|(batch, row)| batch.key(*row).starts_with(prefix)))
    }
}
