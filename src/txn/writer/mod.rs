//! One statement's inserts, updates and deletes.
//!
//! Every write follows the same steps: check the row, lock its keys, read what the latest snapshot
//! has under them, and append to the write log. If the log already has a key, the transaction has
//! its lock and knows its value, so the middle steps are skipped. An update or a deletion also skips
//! the read while no other transaction has changed the table, since it has just read the row itself.

mod load;
mod partitions;
mod table;

use std::cell::RefCell;
use std::rc::Rc;

use super::constraints::{check_row, describe_key, duplicate_key};
use super::foreign_keys::Touched;
use super::reader::StatementReader;
use super::{Isolation, LockOutcome, Workspace};
use crate::batch::Conflict;
use crate::error::{Error, Result, bail};
use crate::expr::Env;
use crate::format::{Bytes, keys};
use crate::plan::{LockWait, RelationId, WriteTarget};
use crate::types::Datum;
use partitions::Router;
use table::{Seen, Slot, WrittenTable};

/// Carries out one statement's writes. The caller must hold a lock on each table that it writes.
pub struct Writer {
    workspace: Rc<Workspace>,
    reader: StatementReader,
    tables: RefCell<Vec<Rc<WrittenTable>>>,
}

impl Writer {
    pub fn new(workspace: Rc<Workspace>, reader: StatementReader) -> Self {
        Self { workspace, reader, tables: RefCell::default() }
    }

    pub fn reader(&self) -> &StatementReader {
        &self.reader
    }

    /// Takes the foreign key values that must be checked once the statement has written everything.
    pub fn take_touched(&self) -> Vec<Touched> {
        let tables = self.tables.borrow();
        let all = tables.iter().flat_map(|table| table.references.take());
        all.filter(|touched| !touched.references.borrow().is_empty()).collect()
    }

    pub fn insert(&self, target: &WriteTarget, row: &[Datum], env: &dyn Env) -> Result<()> {
        if let Some(tree) = &target.partitions {
            return Router { writer: self, target, tree, env }.insert(row);
        }
        let table = self.table(target)?;
        check_row(&table.relation, &target.checks, row, env)?;
        let slot = match &table.row_ids {
            Some(counter) => table.slot_of_new_row_id(counter)?,
            None => self.vacant_slot(&table, table.locator_of(row)?, row, env)?,
        };
        table.update_key_claims(&self.workspace, None, Some((&slot.key, row)), env)?;
        table.put(&slot, Some(row))
    }

    /// Returns false if the row is skipped, for a reason that [`Self::row_to_change`] gives. `old`
    /// must be the whole row as it was read, here and in [`Self::delete`].
    pub fn update(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        (old, new): (&[Datum], &[Datum]),
        env: &dyn Env,
    ) -> Result<bool> {
        if let Some(tree) = &target.partitions {
            return Router { writer: self, target, tree, env }.update(locator, (old, new));
        }
        let table = self.table(target)?;
        let Some(mut slot) = self.row_to_change(&table, locator, Seen::Row(old))? else {
            return Ok(false);
        };
        check_row(&table.relation, &target.checks, new, env)?;
        if table.row_ids.is_none() {
            let moved = table.locator_of(new)?;
            if *moved != *locator {
                table.put(&slot, None)?;
                slot = self.vacant_slot(&table, moved, new, env)?;
            }
        }
        table.update_key_claims(
            &self.workspace,
            Some((locator, old)),
            Some((&slot.key, new)),
            env,
        )?;
        table.put(&slot, Some(new)).map(|()| true)
    }

    pub fn delete(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        env: &dyn Env,
    ) -> Result<bool> {
        if let Some(tree) = &target.partitions {
            return Router { writer: self, target, tree, env }.delete(locator, old);
        }
        let table = self.table(target)?;
        let Some(slot) = self.row_to_change(&table, locator, Seen::Row(old))? else {
            return Ok(false);
        };
        table.update_key_claims(&self.workspace, Some((locator, old)), None, env)?;
        table.put(&slot, None).map(|()| true)
    }

    /// Like [`Self::delete`], given the row as it is stored. It is decoded only for its unique and
    /// foreign keys.
    pub fn delete_stored(
        &self,
        target: &WriteTarget,
        (locator, value): (&[u8], &[u8]),
        env: &dyn Env,
    ) -> Result<bool> {
        if let Some(tree) = &target.partitions {
            return Router { writer: self, target, tree, env }.delete_stored((locator, value));
        }
        let table = self.table(target)?;
        let Some(slot) = self.row_to_change(&table, locator, Seen::Stored(value))? else {
            return Ok(false);
        };
        if table.has_other_keys() {
            let old = table.decode(locator, value)?;
            table.update_key_claims(&self.workspace, Some((locator, &old)), None, env)?;
        }
        table.put(&slot, None).map(|()| true)
    }

    /// For ON CONFLICT, finds the existing row that has the same key as `row` in one of the
    /// `arbiters`, which are unique indexes. If there is none, the keys stay locked, so inserting
    /// `row` cannot collide on them.
    pub fn find_conflict(
        &self,
        target: &WriteTarget,
        arbiters: &[RelationId],
        row: &[Datum],
        env: &dyn Env,
    ) -> Result<Option<Conflict>> {
        if let Some(tree) = &target.partitions {
            return Router { writer: self, target, tree, env }.find_conflict(arbiters, row);
        }
        let table = self.table(target)?;
        check_row(&table.relation, &target.checks, row, env)?;
        let lock_count = self.workspace.locks.count();
        let Some(slot) = self.conflicting_slot(&table, arbiters, row, env)? else {
            return Ok(None);
        };
        if !slot.has_changed {
            // The locks are released, because DO NOTHING must not hold others up, and DO UPDATE
            // locks and validates the row itself.
            self.workspace.locks.release_since(lock_count);
        } else if self.workspace.isolation.get() == Isolation::RepeatableRead {
            return Err(self.workspace.lose_race());
        }
        let value = table.log.borrow().newest(&slot.key)?.map_or(slot.stored, |own| own.new);
        let value = value.as_ref().ok_or_else(|| Error::internal("a claimed key has no row"))?;
        Ok(Some(Conflict {
            row: table.decode(&slot.key, value)?,
            locator: slot.key.to_vec(),
            written_by_this_statement: slot.version >= Some(table.first_version),
        }))
    }

    /// Locks a row for SELECT FOR UPDATE. It returns false if SKIP LOCKED skips the row.
    pub fn lock(&self, locator: &[u8], wait: LockWait) -> Result<bool> {
        let table = keys::relation(keys::checked(locator)?);
        if let Some(own) = self.reader.own.log(table)
            && own.log.borrow().newest(locator)?.is_some()
        {
            return Ok(true);
        }
        if self.workspace.locks.lock_key(table, locator, wait == LockWait::Block)?
            == LockOutcome::Refused
        {
            if wait == LockWait::SkipLocked {
                return Ok(false);
            }
            let name = &self.reader.relation(table)?.name;
            bail!(LockNotAvailable, "could not obtain lock on row in relation \"{name}\"");
        }
        let latest = self.workspace.latest();
        let seen = &self.reader.snapshot;
        if latest.epoch != seen.epoch && latest.store.get(locator)? != seen.store.get(locator)? {
            self.lose_race()?;
        }
        Ok(true)
    }

    /// Reports a concurrent update. Under READ COMMITTED the statement will run again, but it first
    /// goes on to lock the rest of its rows. A long statement could otherwise lose the race for a
    /// different row on each of many runs.
    fn lose_race(&self) -> Result<()> {
        let error = self.workspace.lose_race();
        match self.workspace.isolation.get() {
            Isolation::ReadCommitted => Ok(()),
            Isolation::RepeatableRead => Err(error),
        }
    }

    /// Locks a row for an update or a deletion. It returns None if this statement has already
    /// changed the row, or has lost the race for it.
    fn row_to_change(
        &self,
        table: &WrittenTable,
        locator: &[u8],
        seen: Seen<'_>,
    ) -> Result<Option<Slot>> {
        let slot = table.slot(&self.workspace, Bytes::from_slice(locator), seen)?;
        if slot.has_changed {
            return self.lose_race().map(|()| None);
        }
        Ok((slot.version < Some(table.first_version)).then_some(slot))
    }

    /// Locks a primary key for a new row, and fails if another row has it.
    fn vacant_slot(
        &self,
        table: &WrittenTable,
        key: Bytes,
        row: &[Datum],
        env: &dyn Env,
    ) -> Result<Slot> {
        let slot = table.slot(&self.workspace, key, Seen::Irrelevant)?;
        if !slot.is_occupied {
            return Ok(slot);
        }
        let mut indexes = self.reader.catalog.indexes_on(table.relation.id);
        let (constraint, index) = (indexes.find(|(_, index)| index.is_storage_key))
            .ok_or_else(|| Error::internal("a primary key has no name"))?;
        let values: Vec<_> = table.key_values(row)?.map(|(value, _)| value.clone()).collect();
        let key = describe_key(&table.relation, index, &values, env);
        Err(duplicate_key(&table.relation, &constraint.name, &key))
    }

    fn conflicting_slot(
        &self,
        table: &WrittenTable,
        arbiters: &[RelationId],
        row: &[Datum],
        env: &dyn Env,
    ) -> Result<Option<Slot>> {
        if table.row_ids.is_none() && arbiters.contains(&table.relation.id) {
            let slot = table.slot(&self.workspace, table.locator_of(row)?, Seen::Unknown)?;
            if slot.is_occupied {
                return Ok(Some(slot));
            }
        }
        for claims in table.unique.iter().filter(|claims| arbiters.contains(&claims.relation().id))
        {
            if let Some(key) = claims.key_of(row, env)?
                && let Some(locator) = claims.lock_holder(&self.workspace, &key, env)?
            {
                return table.slot(&self.workspace, locator, Seen::Unknown).map(Some);
            }
        }
        Ok(None)
    }

    fn table(&self, target: &WriteTarget) -> Result<Rc<WrittenTable>> {
        let mut tables = self.tables.borrow_mut();
        if let Some(table) = tables.iter().find(|table| table.relation.id == target.table) {
            return Ok(table.clone());
        }
        let table = Rc::new(WrittenTable::new(&self.workspace, &self.reader, target)?);
        tables.push(table.clone());
        Ok(table)
    }
}
