//! Prepares the tables that a pass reads, in its chunk and in its lookup joins.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::epoch::{LogEntry, Snapshot};
use crate::error::Result;
use crate::format::{Changes, ColumnSet};
use crate::plan::ColumnId;
use crate::spill::Overlay;
use crate::storage::{
    Batch, ColumnCache, ColumnScan, Layer, Scratch, TableColumns, TableRead, Writes,
};
use crate::stream::{Routes, Tables};

/// Returns a snapshot's tables, with the column cache for the large ones that a job scans, except
/// those in `changed`.
pub(super) fn cached_tables(
    snapshot: &Snapshot,
    changed: &[LogEntry],
    routes: &Routes,
    cache: &ColumnCache,
) -> Tables {
    let mut wanted = BTreeMap::<_, Vec<_>>::new();
    for (_, scan) in routes.scans() {
        wanted.entry(scan.upstream).or_default().extend_from_slice(&scan.columns);
    }
    // A batch has no column of locators.
    wanted.retain(|table, columns| {
        snapshot.row_count(*table) > ColumnScan::MAX_SMALL_ROWS
            && changed.iter().all(|entry| entry.table != *table)
            && columns.iter().all(|(id, _)| *id != ColumnId::LOCATOR)
    });
    let cached = wanted.into_iter().filter_map(|(table, columns)| {
        let relation = snapshot.catalog.relation(table)?;
        let read = TableRead {
            store: snapshot.store.clone(),
            table,
            edition: snapshot.edition(table),
            rows: snapshot.row_count(table),
            vnode_count: relation.storage_key()?.vnode_count,
            columns: ColumnSet::new(columns.into_iter()),
        };
        let all = (0..).map(ColumnId).zip(&relation.columns).filter(|(_, it)| !it.is_dropped);
        Some(TableColumns::new(cache, read, all.map(|(id, it)| (id, it.missing.clone())).collect()))
    });
    let catalog = Some(snapshot.catalog.clone());
    Tables { store: snapshot.store.clone(), cached: cached.collect(), catalog }
}

/// Returns the layers that apply uncommitted changes of tables to a snapshot, newest first.
pub(super) fn layers_of(
    blocks: impl Iterator<Item = Result<Arc<Changes>>>,
    scratch: &Scratch,
    check: impl Fn() -> Result<()>,
) -> Result<Vec<Layer>> {
    let (mut overlay, mut writes) = (Overlay::new(scratch.clone()), Writes::default());
    let most_bytes = scratch.memory().slice_weight();
    for block in blocks {
        check()?;
        // A key's old row is retracted before its new one is added, so the last write is right.
        for change in block?.stored() {
            let change = change?;
            writes.push(change.key, (change.count > 0).then_some(change.value));
        }
        if writes.memory_bytes() > most_bytes {
            overlay.add_on_disk(Batch::from(&std::mem::take(&mut writes)))?;
        }
    }
    overlay.add(Batch::from(&writes), most_bytes)?;
    Ok(overlay.layers())
}
