//! What a transaction has done to partitioned tables, by writing their leaves or by moving them.

use super::Transaction;
use crate::catalog::{EntryId, StagedChanges};
use crate::epoch::{Commit, LoggedColumns, Snapshot, as_changes_of_table};
use crate::error::Result;
use crate::format::{Changes, LeafLayout};
use crate::plan::RelationId;
use crate::txn::Mark;

impl Transaction {
    /// Gives the commit the changes of the partitioned tables that it reaches.
    pub(super) fn with_partitioned_tables(
        &self,
        mut commit: Commit,
        staged: Option<&StagedChanges>,
    ) -> Commit {
        let private = self.catalog.borrow();
        let is_partition =
            |id| private.current().relation(id).is_some_and(|it| it.partitioning.bound.is_some());
        if staged.is_some() || commit.tables.iter().any(|writes| is_partition(writes.table)) {
            let before = self.frontend.catalog();
            let after = private.applied_to(&before);
            let redefined = staged
                .into_iter()
                .flat_map(StagedChanges::changes)
                .filter_map(|it| if let EntryId::Relation(id) = it.id() { Some(id) } else { None });
            commit.add_partitioned_tables([&before, &after], redefined);
        }
        commit
    }

    /// Whether the transaction has attached, detached, dropped or altered a leaf of the table.
    pub(super) fn has_repartitioned(&self, table: RelationId) -> bool {
        let private = self.catalog.borrow();
        private.staged().is_some()
            && private.current().relation(table).is_some_and(|table| table.is_partitioned())
            && private.current().leaves(table) != private.committed().leaves(table)
    }

    pub(super) fn has_written_beneath(&self, table: RelationId) -> bool {
        self.borrow_catalog().leaves(table).iter().any(|leaf| self.workspace.has_written(leaf.id))
    }

    /// Does what the workspace's `held_writes` does, for a table that may be partitioned.
    pub(super) fn held_writes_beneath(&self, table: RelationId) -> Option<u64> {
        self.borrow_catalog().leaves(table).iter().map(|it| self.workspace.held_writes(it.id)).sum()
    }

    /// Does what the workspace's `changes_since` does, for a table that may be partitioned.
    pub(super) fn changes_beneath(
        &self,
        since: &Mark,
        table: RelationId,
        Snapshot { catalog, store, .. }: &Snapshot,
    ) -> Result<Changes> {
        let Some(table) = catalog.relation(table).filter(|table| table.is_partitioned()) else {
            return self.workspace.changes_since(since, table, store);
        };
        let mut all = Changes::default();
        for leaf in catalog.leaves(table.id) {
            let changes = self.workspace.changes_since(since, leaf.id, store)?;
            if !changes.is_empty() {
                let layout = LeafLayout::new(table, leaf);
                all.append(&as_changes_of_table(&changes, [&layout; 2], LoggedColumns::ALL)?);
            }
        }
        Ok(all)
    }
}
