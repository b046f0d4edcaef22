//! Turns a commit into the writes that the commit loop makes. This runs on the session's own
//! thread.
//!
//! A table's rows, its change log entry and the entries of each of its indexes are separate
//! *parts*. If an index or a follower appears before the commit is written, the commit comes back
//! to its session, which adds the parts that it lacks. A part that is no longer needed is left out.

use std::sync::Arc;

use super::duties::{Duties, Duty};
use super::{Commit, LogEntry, LoggedColumns, Snapshot, TableRows, TableWrites};
use crate::error::{Interrupt, Result};
use crate::format::log::BulkId;
use crate::format::{RowWriteRef, RowWrites, keys};
use crate::plan::RelationId;
use crate::spill::Overlay;
use crate::storage::{
    Batch, Files, INGEST_FROM_BYTES, INGEST_FROM_WRITES, Layer, Run, Store, Writes,
};
use crate::stream::IndexEncoder;
use crate::threads;

const ROWS_PER_INTERRUPT_CHECK: usize = 1024;

#[derive(Clone)]
pub struct PreparedCommit {
    pub commit: Commit,
    /// The parts for each of `commit.tables`, in the same order.
    pub(super) parts: Vec<TableParts>,
    /// The total size of the parts that are in memory, and so will go through the WAL.
    pub(super) held: WriteSize,
}

#[derive(Clone, Default)]
pub(super) struct TableParts {
    pub rows: Option<(CommitPart, RowTally)>,
    pub log: Option<LogPart>,
    pub indexes: Vec<(RelationId, CommitPart)>,
}

/// What a commit does to a table's rows.
#[derive(Clone, Copy, Default)]
pub(super) struct RowTally {
    /// The change in the row count.
    pub growth: i64,
    pub updated: u64,
}

#[derive(Clone)]
pub enum CommitPart {
    Rows(Arc<RowWrites>),
    Run(Arc<Run>),
    Files(Arc<Files>),
}

#[derive(Clone)]
pub(super) struct LogPart {
    /// The change log entry. Its blocks are in memory unless `bulk` is set.
    pub entry: LogEntry,
    pub columns: LoggedColumns,
    /// The SST files of an entry that is too large for the WAL. Their keys hold an id, because the
    /// epoch is not yet known.
    pub bulk: Option<(BulkId, Arc<Files>)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct WriteSize {
    pub writes: usize,
    pub bytes: usize,
}

impl WriteSize {
    /// Adds to the size and returns true, unless the sum would be too large for one WAL record.
    pub fn try_add(&mut self, Self { writes, bytes }: Self) -> bool {
        let sum = Self { writes: self.writes + writes, bytes: self.bytes + bytes };
        let fits = sum.writes < INGEST_FROM_WRITES && sum.bytes < INGEST_FROM_BYTES;
        if fits {
            *self = sum;
        }
        fits
    }
}

impl RowTally {
    #[inline]
    fn add(&mut self, RowWriteRef { old, new, .. }: RowWriteRef<'_>) {
        self.growth += i64::from(new.is_some()) - i64::from(old.is_some());
        self.updated += u64::from(old.is_some() && new.is_some());
    }
}

impl PreparedCommit {
    pub fn new(commit: Commit) -> Self {
        let parts = vec![TableParts::default(); commit.tables.len()];
        Self { commit, parts, held: WriteSize::default() }
    }

    pub(super) fn has_files(&self) -> bool {
        self.parts.iter().any(|parts| {
            let mut all =
                parts.rows.iter().map(|it| &it.0).chain(parts.indexes.iter().map(|it| &it.1));
            all.any(CommitPart::is_files)
                || parts.log.as_ref().is_some_and(|log| log.bulk.is_some())
        })
    }

    /// Whether the commit has every change log entry and index entry that `duties` require.
    pub(super) fn fulfils(&self, duties: &Duties) -> bool {
        self.commit.tables.iter().zip(&self.parts).all(|(writes, parts)| {
            let duty = duties.of(writes.table);
            parts.lacking_log(duty).is_none() && parts.lacking_indexes(duty).next().is_none()
        })
    }

    /// Adds the parts that `latest` requires, except for the indexes that the transaction drops.
    pub(super) fn complete(
        &mut self,
        (store, latest): (&Store, &Snapshot),
        is_dropped: &dyn Fn(RelationId) -> bool,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let mut maker = PartMaker { store, held: &mut self.held, interrupt };
        for (writes, parts) in self.commit.tables.iter().zip(&mut self.parts) {
            let mut large = None;
            if parts.rows.is_none() {
                match maker.rows(&writes.rows)? {
                    (RowsPart::TooLarge(rows), tally) => large = Some((rows, tally)),
                    (RowsPart::Ready(part), tally) => parts.rows = Some((part, tally)),
                }
            }
            let mut add_others = || maker.add_log_and_indexes(writes, parts, latest, is_dropped);
            match large {
                None => add_others()?,
                // The other parts are made while the rows' files wait for the disk.
                Some((rows, tally)) => {
                    let files = threads::beside(|| files_of(store, &rows), add_others)?;
                    parts.rows = Some((CommitPart::Files(Arc::new(files)), tally));
                }
            }
        }
        Ok(())
    }
}

impl TableParts {
    /// Returns the columns to log, or None if no entry is needed or the existing one has them all.
    fn lacking_log(&self, duty: &Duty) -> Option<LoggedColumns> {
        duty.logged
            .filter(|needed| !self.log.as_ref().is_some_and(|log| log.columns.includes(*needed)))
    }

    fn lacking_indexes<'d>(&self, duty: &'d Duty) -> impl Iterator<Item = &'d Arc<IndexEncoder>> {
        duty.indexes.iter().filter(|it| self.indexes.iter().all(|(index, _)| *index != it.index))
    }
}

impl CommitPart {
    /// Collects the writes that `layers` hold for an index. `check` is called as they are copied to
    /// files, and an error from it cancels the work.
    pub fn of_index(
        store: &Store,
        (index, layers): (RelationId, &[Layer]),
        check: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        Self::of_layers(store, (index, layers), &mut WriteSize::default(), check)
    }

    fn of_layers(
        store: &Store,
        (index, layers): (RelationId, &[Layer]),
        held: &mut WriteSize,
        check: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let writes = Layer::writes(layers, &keys::relation_range(index));
        let size = layers.iter().try_fold(WriteSize::default(), |sum, layer| {
            let run = layer.as_run()?;
            Some(WriteSize { writes: sum.writes + run.len(), bytes: sum.bytes + run.data_bytes() })
        });
        if size.is_some_and(|size| held.try_add(size)) {
            let mut run = Run::default();
            return run.extend(writes).map(|()| Self::Run(Arc::new(run)));
        }
        let mut writer = store.file_writer()?;
        writer.put_from(writes, check)?;
        Ok(Self::Files(Arc::new(writer.finish()?)))
    }

    pub(super) fn is_files(&self) -> bool {
        matches!(self, Self::Files(_))
    }

    pub(super) fn add_to<'a>(&'a self, batch: &mut Batch<'a>) {
        match self {
            Self::Rows(rows) => batch.add_rows(rows),
            Self::Run(run) => batch.add_run(run),
            Self::Files(files) => batch.add_files(files),
        }
    }
}

fn files_of(store: &Store, rows: &RowWrites) -> Result<Files> {
    let mut batch = Batch::default();
    batch.add_rows(rows);
    store.files_of(batch)
}

enum RowsPart {
    Ready(CommitPart),
    /// The rows are in memory, but too many for the WAL, so they must still be written to files.
    TooLarge(Arc<RowWrites>),
}

struct PartMaker<'a> {
    store: &'a Store,
    held: &'a mut WriteSize,
    interrupt: &'a Interrupt,
}

impl PartMaker<'_> {
    fn rows(&mut self, rows: &TableRows) -> Result<(RowsPart, RowTally)> {
        let mut tally = RowTally::default();
        let TableRows::Held(held) = rows else {
            let mut writer = self.store.file_writer()?;
            let mut cursor = rows.cursor();
            for number in 0.. {
                self.check_at(number)?;
                let Some(row) = cursor.next()? else { break };
                writer.put(row.key, row.new)?;
                tally.add(row);
            }
            return Ok((RowsPart::Ready(CommitPart::Files(Arc::new(writer.finish()?))), tally));
        };
        let mut bytes = 0;
        for row in held.iter() {
            bytes += row.key.len() + row.new.map_or(0, <[u8]>::len);
            tally.add(row);
        }
        let part = match self.held.try_add(WriteSize { writes: held.len(), bytes }) {
            true => RowsPart::Ready(CommitPart::Rows(held.clone())),
            false => RowsPart::TooLarge(held.clone()),
        };
        Ok((part, tally))
    }

    fn add_log_and_indexes(
        &mut self,
        writes: &TableWrites,
        parts: &mut TableParts,
        latest: &Snapshot,
        is_dropped: &dyn Fn(RelationId) -> bool,
    ) -> Result<()> {
        let duty = latest.duties.of(writes.table);
        if let Some(columns) = parts.lacking_log(duty) {
            parts.log = Some(self.log(writes, columns, latest)?);
        }
        let lacking: Vec<_> = parts.lacking_indexes(duty).collect();
        for encoder in lacking.into_iter().filter(|encoder| !is_dropped(encoder.index)) {
            parts.indexes.push((encoder.index, self.index(&writes.rows, encoder)?));
        }
        Ok(())
    }

    fn log(
        &mut self,
        writes: &TableWrites,
        columns: LoggedColumns,
        latest: &Snapshot,
    ) -> Result<LogPart> {
        let made = writes.changes_in_halves(columns)?;
        let unmade = made.is_none().then(|| writes.changes(&latest.store, columns));
        let mut changes = made.into_iter().flatten().map(Ok).chain(unmade.into_iter().flatten());
        let (mut blocks, mut bytes, mut fits) = (Vec::new(), 0, true);
        while fits && let Some(block) = changes.next().transpose()? {
            bytes += block.as_bytes().len();
            fits = self.held.try_add(WriteSize { writes: 0, bytes: block.as_bytes().len() });
            blocks.push(Arc::new(block));
        }
        let table = writes.table;
        if fits {
            let entry = LogEntry { table, bytes: bytes as u64, blocks: Some(blocks) };
            return Ok(LogPart { entry, columns, bulk: None });
        }
        let (id, mut writer, mut bytes) = (BulkId::random(), self.store.file_writer()?, 0);
        let all = blocks.into_iter().map(Ok).chain(changes.map(|block| block.map(Arc::new)));
        for (number, block) in (0..).zip(all) {
            self.interrupt.check()?;
            let block = block?;
            writer.put(&id.block_key(table, number), Some(block.as_bytes()))?;
            bytes += block.as_bytes().len() as u64;
        }
        let bulk = Some((id, Arc::new(writer.finish()?)));
        Ok(LogPart { entry: LogEntry { table, bytes, blocks: None }, columns, bulk })
    }

    fn index(&mut self, rows: &TableRows, encoder: &IndexEncoder) -> Result<CommitPart> {
        let scratch = self.store.scratch();
        let (mut sorted, mut writes) = (Overlay::new(scratch.clone()), Writes::default());
        let most_bytes = scratch.memory().index_sort_bytes();
        let (mut old_buffer, mut new_buffer) = (Vec::new(), Vec::new());
        let mut cursor = rows.cursor();
        for number in 0.. {
            let Some(RowWriteRef { key, old, new }) = cursor.next()? else { break };
            self.check_at(if encoder.is_computed {
                number * ROWS_PER_INTERRUPT_CHECK
            } else {
                number
            })?;
            let old = old.map(|old| encoder.entry((key, old), &mut old_buffer));
            let new = new.map(|new| encoder.entry((key, new), &mut new_buffer));
            let (old, new) = (old.transpose()?.flatten(), new.transpose()?.flatten());
            if old != new {
                old.into_iter().for_each(|(entry, _)| writes.push(entry, None));
                new.into_iter().for_each(|(entry, value)| writes.push(entry, Some(value)));
            }
            if writes.memory_bytes() > most_bytes {
                sorted.add(Batch::from(&std::mem::take(&mut writes)), most_bytes)?;
            }
        }
        sorted.add(Batch::from(&writes), most_bytes)?;
        CommitPart::of_layers(self.store, (encoder.index, &sorted.layers()), self.held, || Ok(()))
    }

    /// Checks for an interrupt at intervals. Row 0 is skipped, so that a small commit is not
    /// interrupted.
    fn check_at(&self, row: usize) -> Result<()> {
        match row > 0 && row.is_multiple_of(ROWS_PER_INTERRUPT_CHECK) {
            true => self.interrupt.check(),
            false => Ok(()),
        }
    }
}
