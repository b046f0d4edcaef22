//! What one epoch consists of, and turning that into packets for the views and a batch for the
//! store. Nothing here changes anything, so an epoch can be computed again or thrown away.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::backfills::ChunkOrder;
use super::bulk::Bulk;
use super::request::RowStream;
use super::{Commit, Snapshot, TableRows, TableWrites};
use crate::catalog::{Catalog, FragmentId, Vnode};
use crate::error::Result;
use crate::plan::RelationId;
use crate::plan::fragment::Distribution;
use crate::storage::{Batch, Direction, Record, RowWrite, Spill, Tally, Write, keys};
use crate::stream::{NetErrors, Outcome, Packet, Payload, Placement, Routes};

/// The causes of an epoch.
#[derive(Default)]
pub(super) struct Work {
    tables: BTreeMap<RelationId, TableChanges>,
    /// The changes that are too large to be among `tables`.
    pub bulk: Bulk,
    /// Writes that no view looks at: counters, catalog entries, first positions.
    pub records: Vec<Write>,
    pub dropped: Vec<RelationId>,
    pub chunk: Option<ChunkOrder>,
    /// Nothing is lost by throwing the epoch away.
    pub is_expendable: bool,
    /// Singletons to call without changes.
    pub calls: Vec<(FragmentId, Payload)>,
}

#[derive(Default)]
struct TableChanges {
    /// Present if the table is truncated: its rows, as deletes, where a view needs them.
    truncated: Option<Arc<Vec<RowWrite>>>,
    rows: Arc<Vec<RowWrite>>,
}

impl Work {
    /// One piece of a bulk.
    pub fn of_rows(table: RelationId, rows: Vec<RowWrite>) -> Self {
        let changes = TableChanges { truncated: None, rows: Arc::new(rows) };
        Self { tables: [(table, changes)].into(), ..Self::default() }
    }

    /// Writes to relations that `catalog` lacks were made by the transaction that dropped them.
    pub fn add_commit(
        &mut self,
        commit: Commit,
        (catalog, routes): (&Catalog, &Routes),
        base: &Snapshot,
        piece_bytes: usize,
    ) -> Result<()> {
        let exists = |relation| catalog.relation(relation).is_some();
        for writes in commit.tables.into_iter().filter(|writes| exists(writes.table)) {
            let is_scanned = routes.is_scanned(writes.table);
            self.add_writes(writes, is_scanned, base, piece_bytes)?;
        }
        let counters = commit.counters.iter().filter(|(relation, _)| exists(*relation));
        self.records.extend(counters.map(|(relation, counter)| counter.lock().write(*relation)));
        Ok(())
    }

    fn add_writes(
        &mut self,
        TableWrites { table, truncate, mut rows, .. }: TableWrites,
        is_scanned: bool,
        base: &Snapshot,
        piece_bytes: usize,
    ) -> Result<()> {
        let changes = self.tables.entry(table).or_default();
        if truncate && !is_scanned {
            changes.truncated = Some(Arc::default());
        } else if truncate {
            let mut deletes = delete_all(table, base);
            let first = Bulk::take_piece(&mut deletes, piece_bytes)?;
            if first.len() as u64 == base.row_count(table) {
                changes.truncated = Some(Arc::new(first));
            } else {
                let all = first.into_iter().map(Ok).chain(deletes).chain(rows.streamed());
                rows = TableRows::Spilled(Box::new(all));
            }
        }
        match (rows, Arc::make_mut(&mut changes.rows)) {
            (TableRows::Held(rows), all) if all.is_empty() => *all = rows,
            (TableRows::Held(rows), all) => all.extend(rows),
            (rows, _) => self.bulk.add(table, rows.streamed(), piece_bytes),
        }
        Ok(())
    }

    /// Stores the first positions of a job's scans, and has its singletons started.
    pub fn add_start(
        &mut self,
        job: RelationId,
        catalog: &Catalog,
        routes: &Routes,
        base: &Snapshot,
    ) -> Result<()> {
        for fragment in catalog.fragments_of(job) {
            if let Some(scan) = routes.get(fragment.id).and_then(|route| route.scan()) {
                let rows = base.tally(scan.upstream).rows;
                self.records.extend(scan.begin(fragment, &base.store, rows)?);
            } else if fragment.distribution == Distribution::Single {
                self.calls.push((fragment.id, Payload::Start));
            }
        }
        Ok(())
    }

    /// How many rows enter the views.
    pub fn input_rows(&self, routes: &Routes) -> usize {
        let changed = self.changes().filter(|(table, _)| routes.is_scanned(*table));
        let chunk = self.chunk.as_ref().map_or(0, |chunk| chunk.rows as usize);
        changed.map(|(_, rows)| rows.len()).sum::<usize>() + chunk
    }

    fn changes(&self) -> impl Iterator<Item = (RelationId, &Arc<Vec<RowWrite>>)> {
        self.tables.iter().flat_map(|(table, changes)| {
            changes.truncated.iter().chain([&changes.rows]).map(|rows| (*table, rows))
        })
    }

    pub fn rows_of(&self, table: RelationId) -> Option<&Arc<Vec<RowWrite>>> {
        self.tables.get(&table).map(|changes| &changes.rows)
    }

    pub fn truncates(&self, table: RelationId) -> bool {
        self.tables.get(&table).is_some_and(|changes| changes.truncated.is_some())
    }

    pub fn packets(&self, routes: &Routes, placement: Placement) -> Vec<Packet> {
        let mut packets: Vec<_> =
            self.chunk.iter().flat_map(|chunk| chunk.packets(routes, placement)).collect();
        for (table, rows) in self.changes().filter(|(_, rows)| !rows.is_empty()) {
            let changes = Payload::TableChanges(rows.clone());
            placement.fan_out(routes.scans_of(table), &changes, &mut |packet| packets.push(packet));
        }
        packets.extend(self.calls.iter().filter_map(|(fragment, payload)| {
            let worker = placement.worker(routes.get(*fragment)?, Vnode::FIRST);
            Some(Packet { worker, fragment: *fragment, payload: payload.clone() })
        }));
        packets
    }

    /// Counts the epoch's rows and errors into `next`, and appends the writes that record them.
    pub fn tally(&self, outcome: &mut Outcome, errors: &[NetErrors], next: &mut Snapshot) {
        let mut tallies = HashMap::<RelationId, Tally>::default();
        let mut edit = |relation, edit: &dyn Fn(&mut Tally)| {
            edit(tallies.entry(relation).or_insert_with(|| next.tally(relation)));
        };
        for (table, changes) in &self.tables {
            let delta =
                |row: &RowWrite| i64::from(row.new.is_some()) - i64::from(row.old.is_some());
            let delta: i64 = changes.rows.iter().map(delta).sum();
            let kept = i64::from(changes.truncated.is_none());
            edit(*table, &|tally| tally.rows = tally.rows * kept + delta);
        }
        for (view, delta) in outcome.rows.iter().filter(|(_, delta)| *delta != 0) {
            edit(*view, &|tally| tally.rows += delta);
        }
        for net in errors {
            edit(net.view, &|tally| tally.errors += net.count);
        }
        for (relation, tally) in tallies {
            if next.tallies.insert(relation, tally) != Some(tally) {
                outcome.writes.extend([tally.write(relation)]);
            }
        }
        for relation in &self.dropped {
            next.tallies.remove(relation);
        }
    }

    /// Moves all the writes to the spill, and leaves in `outcome` only what outlasts a piece.
    pub fn spill(&self, outcome: &mut Outcome, spill: &mut Spill) -> Result<()> {
        outcome.spills.drain(..).try_for_each(|overflowed| spill.absorb(&overflowed))?;
        spill.write(self.batch(outcome))?;
        (outcome.writes, outcome.rows) = Default::default();
        Ok(())
    }

    pub fn batch<'a>(&'a self, outcome: &'a Outcome) -> Batch<'a> {
        let mut batch = Batch::default();
        self.dropped.iter().for_each(|relation| batch.clear_range(keys::footprint(*relation)));
        for (table, changes) in &self.tables {
            if changes.truncated.is_some() {
                batch.clear_range(keys::relation_range(*table));
            }
            changes.rows.iter().for_each(|row| batch.write(&row.key, row.new.as_deref()));
        }
        batch.extend(&self.records);
        batch.append(&outcome.writes);
        batch
    }
}

fn delete_all(table: RelationId, base: &Snapshot) -> RowStream {
    let mut cursor = base.store.cursor(&keys::relation_range(table), Direction::Forward);
    let delete = |(key, value): (&[u8], &[u8])| RowWrite {
        key: key.into(),
        old: Some(value.into()),
        new: None,
    };
    Box::new(std::iter::from_fn(move || cursor.next().map(|item| item.map(delete)).transpose()))
}
