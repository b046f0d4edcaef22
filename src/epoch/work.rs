//! The contents of one epoch, and their translation into a batch for the store.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::prepare::{LogPart, TableParts};
use super::snapshot::checked_row_count;
use super::{CommitPart, LogEntry, PreparedCommit, Snapshot, TableWrites};
use crate::catalog::SourceId;
use crate::error::Result;
use crate::format::{Changes, KeyRange, RelationRecord, RowCounts, Write, epoch_write, keys, log};
use crate::plan::RelationId;
use crate::storage::{Batch, INGEST_FROM_WRITES};

#[derive(Default)]
pub(super) struct EpochWork {
    pub commits: Vec<Arc<PreparedCommit>>,
    /// The entries of an index's chunk, and the writes to replay on top of it. Later parts override
    /// earlier ones.
    pub parts: Vec<CommitPart>,
    /// Writes other than rows, such as catalog entries and how far a log has been trimmed.
    pub records: Vec<Write>,
    pub cleared: Vec<KeyRange>,
    pub trimmed: Vec<KeyRange>,
    pub ticks: Vec<RelationId>,
    /// Whether it is a group of commits with enough writes that the followers' steps and the fsync
    /// should begin while it is being written.
    pub is_sizable: bool,
}

/// The writes that depend on all of an epoch's commits together: row counts, counters, change log
/// entries and the epoch's number.
#[derive(Default)]
pub(super) struct Summary {
    pub logged: Vec<LogEntry>,
    pub changed_tables: Vec<RelationId>,
    records: Vec<Write>,
    blocks: Vec<(crate::format::Bytes, Arc<Changes>)>,
}

impl EpochWork {
    /// Yields the commits' writes to each table. It skips a table that `next` lacks, which the
    /// writing transaction has dropped.
    pub fn tables<'a>(
        &'a self,
        next: &Snapshot,
    ) -> impl Iterator<Item = (&'a TableWrites, &'a TableParts)> {
        let tables = self.commits.iter().flat_map(|it| it.commit.tables.iter().zip(&it.parts));
        tables.filter(|(writes, _)| next.catalog.relation(writes.table).is_some())
    }

    /// Updates the row counts in `next`, and merges each table's changes into one change log entry.
    pub fn summarize(&self, next: &mut Snapshot) -> Result<Summary> {
        let mut summary = Summary { records: vec![epoch_write(next.epoch)], ..Summary::default() };
        let mut by_table = BTreeMap::<_, (i64, Vec<&LogPart>)>::new();
        for (writes, parts) in self.tables(next) {
            let stored = || (next.row_count(writes.table) as i64, Vec::new());
            let (rows, logs) = by_table.entry(writes.table).or_insert_with(stored);
            *rows = if writes.truncate { 0 } else { *rows }
                + parts.rows.as_ref().map_or(0, |it| it.1.growth);
            logs.extend(
                parts.log.as_ref().filter(|_| next.duties.of(writes.table).logged.is_some()),
            );
        }
        for (table, (rows, logs)) in by_table {
            if next.row_count(table) as i64 != rows {
                summary.records.push(RowCounts { rows, errors: 0 }.write(table));
            }
            next.row_counts
                .insert(table, (checked_row_count(table, rows)?, next.epoch, Arc::default()));
            summary.changed_tables.push(table);
            summary.add_log(table, &logs, next);
        }
        let counters = self.commits.iter().flat_map(|prepared| &prepared.commit.counters);
        let counters = counters.filter(|(relation, _)| next.catalog.relation(*relation).is_some());
        summary.records.extend(counters.map(|(relation, counter)| counter.lock().write(*relation)));
        let exists = |id: RelationId| {
            next.catalog.relation(id).is_some() || next.catalog.source(SourceId(id.0)).is_some()
        };
        let records = self.commits.iter().flat_map(|prepared| &prepared.commit.records);
        summary
            .records
            .extend(records.filter(|(id, _)| exists(*id)).map(|(_, write)| write.clone()));
        Ok(summary)
    }

    pub fn batch<'a>(&'a self, summary: &'a Summary, next: &Snapshot) -> Batch<'a> {
        let mut batch = Batch::default();
        self.cleared.iter().for_each(|range| batch.clear_range(range.clone()));
        self.trimmed.iter().for_each(|range| batch.trim_range(range.clone()));
        for (writes, parts) in self.tables(next) {
            let duty = next.duties.of(writes.table);
            let is_kept = |id: RelationId| duty.indexes.iter().any(|encoder| encoder.index == id);
            if writes.truncate {
                let emptied =
                    duty.indexes.iter().map(|encoder| encoder.index).chain([writes.table]);
                emptied.for_each(|relation| batch.clear_range(keys::relation_range(relation)));
            }
            // Every scan would step over the old rows until some later load caused a compaction. This
            // one costs no more than a few times what the commit has written.
            if let Some((CommitPart::Files(_), tally)) = &parts.rows
                && tally.updated > next.row_count(writes.table) / 2
                && tally.updated >= INGEST_FROM_WRITES as u64
            {
                batch.note_superseded(keys::relation_range(writes.table));
            }
            let indexes = parts.indexes.iter().filter(|(id, _)| is_kept(*id)).map(|(_, part)| part);
            parts.rows.iter().map(|it| &it.0).chain(indexes).for_each(|it| it.add_to(&mut batch));
            let bulk = parts.log.iter().filter(|_| duty.logged.is_some()).flat_map(|log| &log.bulk);
            bulk.for_each(|(_, files)| batch.add_files(files));
        }
        self.parts.iter().for_each(|part| part.add_to(&mut batch));
        batch.extend(&self.records);
        batch.extend(&summary.records);
        summary.blocks.iter().for_each(|(key, block)| batch.write(key, Some(block.as_bytes())));
        batch
    }
}

impl Summary {
    fn add_log(&mut self, table: RelationId, parts: &[&LogPart], next: &Snapshot) {
        let bytes = parts.iter().map(|part| part.entry.bytes).sum();
        if bytes == 0 {
            return;
        }
        // A commit with SST files has its epoch to itself, so a bulk entry is never merged with
        // another.
        if let [LogPart { entry, bulk: Some((id, _)), .. }] = parts {
            self.records.push(id.entry(table, next.epoch));
            return self.logged.push(entry.clone());
        }
        let mut blocks = Vec::<Arc<Changes>>::new();
        for block in parts.iter().flat_map(|part| part.entry.blocks.iter().flatten()) {
            let size = |block: &Changes| block.as_bytes().len();
            match blocks.last_mut().filter(|last| size(last) + size(block) <= log::BLOCK_BYTES) {
                Some(last) => Arc::make_mut(last).append(block),
                None => blocks.push(block.clone()),
            }
        }
        let keys = (0..).map(|number| log::block_key(table, next.epoch, number));
        self.blocks.extend(keys.zip(blocks.iter().cloned()));
        self.logged.push(LogEntry { table, bytes, blocks: Some(blocks) });
    }
}
