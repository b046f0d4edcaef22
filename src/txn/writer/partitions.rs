//! Writes to a partitioned table. A new row goes to the leaf whose bounds hold its key, and a stored
//! row's locator names its leaf.

use super::Writer;
use super::table::Seen;
use crate::batch::Conflict;
use crate::binder::BindContext;
use crate::error::{Error, Result};
use crate::expr::Env;
use crate::format::keys;
use crate::plan::{Leaf, PartitionTree, RelationId, WriteTarget, rearranged};
use crate::txn::constraints::{check_bounds, no_partition};
use crate::txn::foreign_keys::Side;
use crate::types::{Datum, Row};

/// Writes table rows of a partitioned table. Its methods do what those of [`Writer`] do.
pub(super) struct Router<'a> {
    pub writer: &'a Writer,
    pub target: &'a WriteTarget,
    pub tree: &'a PartitionTree,
    pub env: &'a dyn Env,
}

impl<'a> Router<'a> {
    pub fn insert(&self, row: &[Datum]) -> Result<()> {
        let (_, target, row) = self.route(row)?;
        self.writer.insert(target, &row, self.env)
    }

    pub fn update(&self, locator: &[u8], (old, new): (&[Datum], &[Datum])) -> Result<bool> {
        let (Self { writer, env, .. }, (leaf, from)) = (self, self.holder(locator, "update")?);
        let (old, (_, to, moved)) = (leaf.own_row(old), self.route(new)?);
        if from.table == to.table {
            return writer.update(from, locator, (&old, &moved), *env);
        }

        let table = writer.table(from)?;
        let Some(slot) = writer.row_to_change(&table, locator, Seen::Row(&old))? else {
            return Ok(false);
        };
        // To a foreign key that refers to a table above both leaves, the move is an update.
        let new = leaf.own_row(new);
        for touched in table.references.borrow().iter().filter(|it| it.side == Side::Parent) {
            let mut above = writer.reader.catalog.with_ancestors(to.table);
            let stays = above.any(|table| table.id == touched.key.parent);
            touched.note(Some(&old), stays.then_some(&new[..]))?;
        }
        for claims in &table.unique {
            claims.change(&writer.workspace, Some((locator, &old)), None, *env)?;
        }
        table.put(&slot, None)?;
        writer.insert(to, &moved, *env).map(|()| true)
    }

    pub fn delete(&self, locator: &[u8], old: &[Datum]) -> Result<bool> {
        let (leaf, target) = self.holder(locator, "delete from")?;
        self.writer.delete(target, locator, &leaf.own_row(old), self.env)
    }

    pub fn delete_stored(&self, stored: (&[u8], &[u8])) -> Result<bool> {
        self.writer.delete_stored(self.holder(stored.0, "delete from")?.1, stored, self.env)
    }

    pub fn find_conflict(
        &self,
        arbiters: &[RelationId],
        row: &[Datum],
    ) -> Result<Option<Conflict>> {
        let ((leaf, target, row), catalog) = (self.route(row)?, &self.writer.reader.catalog);
        let takes_all = arbiters.contains(&self.target.table);
        let own = catalog.indexes_on(target.table).filter(|(it, _)| {
            takes_all || catalog.with_ancestors(it.id).any(|index| arbiters.contains(&index.id))
        });
        let own = own.map(|(it, index)| if index.is_storage_key { index.on } else { it.id });
        let found = self.writer.find_conflict(target, &Vec::from_iter(own), &row, self.env)?;
        Ok(found.map(|it| Conflict { row: rearranged(&it.row, &leaf.columns), ..it }))
    }

    /// Finds the leaf that takes a new row, and returns the row as that leaf has it.
    fn route(&self, row: &[Datum]) -> Result<(&'a Leaf, &'a WriteTarget, Row)> {
        let (Self { tree, env, .. }, reader) = (self, &self.writer.reader);
        check_bounds(reader.relation(self.target.table)?, &self.target.checks, row, *env)?;
        let node = tree.root.route(row, *env)?;
        if !node.keys.is_empty() {
            return Err(no_partition(reader.relation(node.table)?, &node.key_of(row, *env)?, *env));
        }
        let (leaf, target) = self.leaf(node.table)?;
        let mut row = leaf.own_row(row);
        target.generate(&mut row, *env)?;
        Ok((leaf, target, row))
    }

    /// Finds the leaf of a stored row. `verb` says what is to be done to it.
    fn holder(&self, locator: &[u8], verb: &str) -> Result<(&'a Leaf, &'a WriteTarget)> {
        let id = keys::relation(keys::checked(locator)?);
        self.writer.reader.relation(id)?.check_may_lose_rows(verb)?;
        self.leaf(id)
    }

    fn leaf(&self, id: RelationId) -> Result<(&'a Leaf, &'a WriteTarget)> {
        let leaf = self.tree.leaves.get(&id).ok_or_else(|| Error::internal("a row has no leaf"))?;
        if let Some(target) = leaf.target.get() {
            return Ok((leaf, target));
        }
        let (catalog, zone) = (&*self.writer.reader.catalog, self.env.time_zone());
        let binder = BindContext { catalog, search_path: &[], zone, evaluates: &|_| false };
        let mut target = binder.write_target(self.writer.reader.relation(id)?)?;
        // A row that has been routed lies within the leaf's bounds.
        target.checks.retain(|(name, _)| !name.is_empty());
        Ok((leaf, leaf.target.get_or_init(|| target)))
    }
}
