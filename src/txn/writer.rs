//! One statement's inserts, updates and deletes.
//!
//! Every write follows the same steps: check the row, lock its keys, read what the latest snapshot
//! has under them, and append to the write log. If the log already has a key, the transaction has
//! its lock and knows its value, so the middle steps are skipped.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::committed::CommittedRows;
use super::constraints::{check_row, describe_key, duplicate_key};
use super::counters::SharedCounter;
use super::foreign_keys::Touched;
use super::log::{SharedLog, Version, Written};
use super::reader::{self, StatementReader};
use super::unique::{Claims, Located};
use super::{EncodedRow, Isolation, LockOutcome, RowEncoder, Workspace};
use crate::batch::Conflict;
use crate::catalog::Relation;
use crate::error::{Error, Result, bail};
use crate::expr::Env;
use crate::format::{Bytes, RowWrite, keys};
use crate::plan::{ColumnId, LockWait, RelationId, StorageKey, WriteTarget};
use crate::types::{Datum, SortOrder, row};

/// Carries out one statement's writes. The caller must hold a lock on each table that it writes.
pub struct Writer {
    workspace: Rc<Workspace>,
    reader: StatementReader,
    tables: RefCell<Vec<Rc<WrittenTable>>>,
    buffer: RefCell<Vec<u8>>,
}

/// What the writer has looked up about a table.
struct WrittenTable {
    relation: Arc<Relation>,
    log: SharedLog,
    /// The log's length when the statement first wrote the table. Versions from here on are its
    /// own.
    first_version: Version,
    /// The counter of row ids, if the table has no primary key.
    row_ids: Option<SharedCounter>,
    committed: RefCell<CommittedRows>,
    unique: Vec<Claims>,
    references: RefCell<Vec<Touched>>,
}

/// A key of a table that the transaction has locked, and what is known about it.
struct Slot {
    key: Bytes,
    /// The transaction's newest version of the key, if it has written the key.
    version: Option<Version>,
    /// The key's committed value.
    stored: Option<Bytes>,
    /// Whether the key has a row, counting the transaction's own writes.
    is_occupied: bool,
    /// Whether the committed value differs from that in the statement's snapshot. It is only
    /// computed if [`Writer::slot`] was asked to validate.
    has_changed: bool,
}

impl Writer {
    pub fn new(workspace: Rc<Workspace>, reader: StatementReader) -> Self {
        Self { workspace, reader, tables: RefCell::default(), buffer: RefCell::default() }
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
        let table = self.table(target)?;
        check_row(&table.relation, &target.checks, row, env)?;
        let slot = match &table.row_ids {
            Some(counter) => Slot::vacant(self.new_locator(&table, counter)?),
            None => self.vacant_slot(&table, self.locator_of(&table, row)?, row, env)?,
        };
        table.update_key_claims(&self.workspace, None, Some((&slot.key, row)), env)?;
        self.put(&table, slot, Some(row))
    }

    /// Returns None if inserting into the table takes a row's values, and not just its bytes.
    pub(super) fn encoder(&self, target: &WriteTarget) -> Result<Option<RowEncoder>> {
        let table = self.table(target)?;
        let is_plain = target.checks.is_empty()
            && target.generated.is_empty()
            && table.unique.is_empty()
            && table.references.borrow().is_empty();
        Ok(is_plain.then(|| RowEncoder(table.relation.clone())))
    }

    /// Inserts nothing and returns false if another row has the key.
    pub(super) fn insert_encoded(&self, target: &WriteTarget, row: EncodedRow) -> Result<bool> {
        let table = self.table(target)?;
        let Slot { key, version, stored, is_occupied, .. } = match (row.key, &table.row_ids) {
            (Some(key), _) => self.slot(&table, key, false)?,
            (None, Some(counter)) => Slot::vacant(self.new_locator(&table, counter)?),
            (None, None) => return Err(Error::internal("an encoded row lacks its key")),
        };
        if !is_occupied {
            let write = RowWrite { key, old: stored, new: Some(row.value) };
            table.log.borrow_mut().push(version, write)?;
        }
        Ok(!is_occupied)
    }

    /// Returns false if the row is skipped, for a reason that [`Self::row_to_change`] gives.
    pub fn update(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        (old, new): (&[Datum], &[Datum]),
        env: &dyn Env,
    ) -> Result<bool> {
        let table = self.table(target)?;
        let Some(mut slot) = self.row_to_change(&table, locator)? else { return Ok(false) };
        check_row(&table.relation, &target.checks, new, env)?;
        if table.row_ids.is_none() {
            let moved = self.locator_of(&table, new)?;
            if *moved != *locator {
                self.put(&table, slot, None)?;
                slot = self.vacant_slot(&table, moved, new, env)?;
            }
        }
        table.update_key_claims(
            &self.workspace,
            Some((locator, old)),
            Some((&slot.key, new)),
            env,
        )?;
        self.put(&table, slot, Some(new)).map(|()| true)
    }

    pub fn delete(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        env: &dyn Env,
    ) -> Result<bool> {
        let table = self.table(target)?;
        let Some(slot) = self.row_to_change(&table, locator)? else { return Ok(false) };
        table.update_key_claims(&self.workspace, Some((locator, old)), None, env)?;
        self.put(&table, slot, None).map(|()| true)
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
        let all_columns = (0..).map(ColumnId).take(table.relation.columns.len());
        let projection = reader::projection(&table.relation, all_columns);
        Ok(Some(Conflict {
            row: reader::decode_one(&projection, &slot.key, value)?,
            locator: slot.key.to_vec(),
            written_by_this_statement: slot.version >= Some(table.first_version),
        }))
    }

    /// Locks a row for SELECT FOR UPDATE. It returns false if SKIP LOCKED skips the row.
    pub fn lock(&self, table: RelationId, locator: &[u8], wait: LockWait) -> Result<bool> {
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
    fn row_to_change(&self, table: &WrittenTable, locator: &[u8]) -> Result<Option<Slot>> {
        let slot = self.slot(table, Bytes::from_slice(locator), true)?;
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
        let slot = self.slot(table, key, false)?;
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
            let slot = self.slot(table, self.locator_of(table, row)?, true)?;
            if slot.is_occupied {
                return Ok(Some(slot));
            }
        }
        for claims in table.unique.iter().filter(|claims| arbiters.contains(&claims.relation().id))
        {
            if let Some(key) = claims.key_of(row, env)?
                && let Some(locator) = claims.lock_holder(&self.workspace, &key, env)?
            {
                return self.slot(table, locator, true).map(Some);
            }
        }
        Ok(None)
    }

    /// Locks a key of the table and reads it. If `validates` is set, it also compares the committed
    /// value with that in the statement's snapshot.
    fn slot(&self, table: &WrittenTable, key: Bytes, validates: bool) -> Result<Slot> {
        let log = table.log.borrow();
        let mut slot = Slot::vacant(key);
        if let Some(Written { version, old, new }) = log.newest(&slot.key)? {
            (slot.version, slot.stored, slot.is_occupied) = (Some(version), old, new.is_some());
        } else if !log.replaces_stored {
            self.workspace.locks.lock_key(table.relation.id, &slot.key, true)?;
            let (latest, seen) = (self.workspace.latest(), &self.reader.snapshot);
            let id = table.relation.id;
            if latest.row_count(id) > 0 {
                let source = (&latest.store, latest.edition(id));
                slot.stored = table.committed.borrow_mut().get(source, &slot.key)?;
            }
            slot.is_occupied = slot.stored.is_some();
            slot.has_changed = validates
                && latest.epoch != seen.epoch
                && latest.edition(id) != seen.edition(id)
                && seen.store.get(&slot.key)? != slot.stored;
        }
        Ok(slot)
    }

    fn put(&self, table: &WrittenTable, slot: Slot, values: Option<&[Datum]>) -> Result<()> {
        let new = values.map(|values| {
            let mut buffer = self.buffer.borrow_mut();
            buffer.clear();
            row::encode(values, &mut buffer);
            Bytes::from_slice(&buffer)
        });
        table.log.borrow_mut().push(slot.version, RowWrite { key: slot.key, old: slot.stored, new })
    }

    fn locator_of(&self, table: &WrittenTable, row: &[Datum]) -> Result<Bytes> {
        self.locator(table, table.key_values(row)?)
    }

    /// Makes a locator from the next row id. No other transaction can know that id, so it needs no
    /// lock.
    fn new_locator(&self, table: &WrittenTable, row_ids: &SharedCounter) -> Result<Bytes> {
        let mut counter = row_ids.lock();
        counter.last += 1;
        let id = Datum::Int8(counter.last);
        drop(counter);
        self.locator(table, [(&id, SortOrder::default())].into_iter())
    }

    fn locator<'a>(
        &self,
        table: &WrittenTable,
        values: impl Iterator<Item = (&'a Datum, SortOrder)>,
    ) -> Result<Bytes> {
        let key = storage_key(&table.relation)?;
        Ok(keys::locator(table.relation.id, key, values, &mut self.buffer.borrow_mut()))
    }

    fn table(&self, target: &WriteTarget) -> Result<Rc<WrittenTable>> {
        let mut tables = self.tables.borrow_mut();
        if let Some(table) = tables.iter().find(|table| table.relation.id == target.table) {
            return Ok(table.clone());
        }
        let workspace = &self.workspace;
        let relation = self.reader.relation(target.table)?.clone();
        let has_row_ids = storage_key(&relation)?.columns.is_empty();
        let row_ids = has_row_ids.then(|| workspace.draw_from(relation.id)).transpose()?;
        let unique = (target.unique_indexes.iter())
            .map(|index| Claims::new(&self.reader, index, workspace.log(index.id)))
            .collect::<Result<_>>()?;
        let log = workspace.log(relation.id);
        let first_version = log.borrow().end();
        let references = Touched::all_of(&relation, &self.reader.catalog, workspace).into();
        let committed = CommittedRows::new(relation.id).into();
        let table = Rc::new(WrittenTable {
            relation,
            log,
            first_version,
            row_ids,
            committed,
            unique,
            references,
        });
        tables.push(table.clone());
        Ok(table)
    }
}

impl WrittenTable {
    fn key_values<'a>(
        &'a self,
        row: &'a [Datum],
    ) -> Result<impl Iterator<Item = (&'a Datum, SortOrder)>> {
        let columns = &storage_key(&self.relation)?.columns;
        Ok(columns.iter().map(|(column, order)| (&row[usize::from(column.0)], *order)))
    }

    /// Applies one row's change to the claims on unique keys, and notes its foreign key values.
    fn update_key_claims(
        &self,
        workspace: &Workspace,
        old: Option<Located<'_>>,
        new: Option<Located<'_>>,
        env: &dyn Env,
    ) -> Result<()> {
        for touched in self.references.borrow().iter() {
            touched.note(old.map(|(_, row)| row), new.map(|(_, row)| row))?;
        }
        self.unique.iter().try_for_each(|claims| claims.change(workspace, old, new, env))
    }
}

impl Slot {
    fn vacant(key: Bytes) -> Self {
        Self { key, version: None, stored: None, is_occupied: false, has_changed: false }
    }
}

fn storage_key(table: &Relation) -> Result<&StorageKey> {
    table.as_table().map(|table| &table.key).ok_or_else(|| Error::internal("a write to no table"))
}
