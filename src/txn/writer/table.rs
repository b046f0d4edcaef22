//! A table as one statement writes it: locking a key, finding what it holds, and logging a write.

use std::cell::{OnceCell, RefCell, RefMut};
use std::ops::Range;
use std::sync::Arc;

use crate::catalog::Relation;
use crate::epoch::Snapshot;
use crate::error::{Error, Result};
use crate::expr::Env;
use crate::format::{Bytes, Projection, RowWriteRef, keys};
use crate::plan::{ColumnId, StorageKey, WriteTarget};
use crate::txn::committed::CommittedRows;
use crate::txn::counters::SharedCounter;
use crate::txn::foreign_keys::Touched;
use crate::txn::log::{SharedLog, Version, Written};
use crate::txn::unique::{Claims, Located};
use crate::txn::{StatementReader, Workspace, reader};
use crate::types::{Datum, Row, SortOrder, row};

pub(super) struct WrittenTable {
    pub relation: Arc<Relation>,
    pub log: SharedLog,
    /// The log's length when the statement first wrote the table. Versions from here on are its
    /// own.
    pub first_version: Version,
    /// The counter of row ids, if the table has no primary key.
    pub row_ids: Option<SharedCounter>,
    pub unique: Vec<Claims>,
    pub references: RefCell<Vec<Touched>>,
    /// The statement's own snapshot.
    seen: Arc<Snapshot>,
    committed: RefCell<CommittedRows>,
    /// Whether encoding a row that has been read gives a value that every follower decodes as it
    /// does the stored one. A dropped column loses its value, and an added one gains its default.
    can_encode_again: bool,
    all_columns: OnceCell<Projection>,
    buffer: RefCell<Vec<u8>>,
}

/// A key of a table that the transaction has locked, and what is known about it.
pub(super) struct Slot {
    pub key: Bytes,
    /// The transaction's newest version of the key, if it has written the key.
    pub version: Option<Version>,
    /// The key's committed value.
    pub stored: Option<Bytes>,
    /// Whether the key has a row, counting the transaction's own writes.
    pub is_occupied: bool,
    /// Whether the committed value differs from that in the statement's snapshot. It is false for
    /// [`Seen::Irrelevant`].
    pub has_changed: bool,
}

/// What the statement has seen under a key that it locks.
#[derive(Clone, Copy)]
pub(super) enum Seen<'a> {
    /// It does not matter whether the key has changed since.
    Irrelevant,
    Unknown,
    /// All columns of the key's row.
    Row(&'a [Datum]),
    /// The key's value.
    Stored(&'a [u8]),
}

impl WrittenTable {
    pub fn new(
        workspace: &Workspace,
        reader: &StatementReader,
        target: &WriteTarget,
    ) -> Result<Self> {
        let relation = reader.relation(target.table)?.clone();
        let has_row_ids = storage_key(&relation)?.columns.is_empty();
        let row_ids = has_row_ids.then(|| workspace.draw_from(relation.id)).transpose()?;
        let unique = (target.unique_indexes.iter())
            .map(|index| Claims::new(reader, index, workspace.log(index.id)))
            .collect::<Result<_>>()?;
        let log = workspace.log(relation.id);
        let first_version = log.borrow().end();
        let mut columns = relation.columns.iter();
        Ok(Self {
            can_encode_again: columns.all(|it| !it.is_dropped && it.missing.is_null()),
            references: Touched::all_of(&relation, &reader.catalog, workspace).into(),
            committed: CommittedRows::new(relation.id, &reader.snapshot).into(),
            seen: reader.snapshot.clone(),
            all_columns: OnceCell::new(),
            buffer: RefCell::default(),
            relation,
            log,
            first_version,
            row_ids,
            unique,
        })
    }

    /// The table's rows in the latest snapshot. Call it after locking the keys to be read.
    #[inline]
    pub fn committed(&self, workspace: &Workspace) -> RefMut<'_, CommittedRows> {
        let mut committed = self.committed.borrow_mut();
        if committed.epoch() != workspace.committer().epoch() {
            committed.move_to(&workspace.latest());
        }
        committed
    }

    /// Locks a key and reads it.
    pub fn slot(&self, workspace: &Workspace, key: Bytes, seen: Seen<'_>) -> Result<Slot> {
        let log = self.log.borrow();
        let mut slot = Slot::vacant(key);
        if let Some(Written { version, old, new }) = log.newest(&slot.key)? {
            (slot.version, slot.stored, slot.is_occupied) = (Some(version), old, new.is_some());
        } else if !log.replaces_stored {
            workspace.locks.lock_key(self.relation.id, &slot.key, true)?;
            let mut committed = self.committed(workspace);
            slot.stored = match seen {
                Seen::Row(values) if self.can_encode_again && !committed.has_changed() => {
                    Some(Bytes::from_slice(&self.encoded(values)))
                }
                Seen::Stored(value) if !committed.has_changed() => Some(Bytes::from_slice(value)),
                _ => committed.get(&slot.key)?,
            };
            slot.is_occupied = slot.stored.is_some();
            slot.has_changed = !matches!(seen, Seen::Irrelevant)
                && committed.has_changed()
                && self.seen.store.get(&slot.key)? != slot.stored;
        }
        Ok(slot)
    }

    /// Gives a slot a new row, or deletes its row.
    pub fn put(&self, slot: &Slot, values: Option<&[Datum]>) -> Result<()> {
        let encoded = values.map(|values| self.encoded(values));
        let (old, new) = (slot.stored.as_deref(), encoded.as_ref().map(|it| it.as_slice()));
        self.log.borrow_mut().push(slot.version, RowWriteRef { key: &slot.key, old, new })
    }

    fn encoded(&self, values: &[Datum]) -> RefMut<'_, Vec<u8>> {
        let mut buffer = self.buffer.borrow_mut();
        buffer.clear();
        row::encode(values, &mut buffer);
        buffer
    }

    pub fn decode(&self, key: &[u8], value: &[u8]) -> Result<Row> {
        let columns = (0..).map(ColumnId).take(self.relation.columns.len());
        let projection =
            self.all_columns.get_or_init(|| reader::projection(&self.relation, columns));
        reader::decode_one(projection, key, value)
    }

    pub fn locator_of(&self, row: &[Datum]) -> Result<Bytes> {
        let (key, buffer) = (storage_key(&self.relation)?, &mut self.buffer.borrow_mut());
        Ok(keys::locator(self.relation.id, key, self.key_values(row)?, buffer))
    }

    /// Makes a slot from the next row id. No other transaction can know that id, so it needs no
    /// lock.
    pub fn slot_of_new_row_id(&self, counter: &SharedCounter) -> Result<Slot> {
        let buffer = &mut self.buffer.borrow_mut();
        self.write_row_id_locator(draw_row_ids(counter, 1).start, buffer)?;
        Ok(Slot::vacant(Bytes::from_slice(buffer)))
    }

    /// Replaces the contents of `out`.
    #[inline]
    pub fn write_row_id_locator(&self, id: i64, out: &mut Vec<u8>) -> Result<()> {
        let (key, id) = (storage_key(&self.relation)?, Datum::Int8(id));
        out.clear();
        keys::put_locator(self.relation.id, key, [(&id, SortOrder::default())].into_iter(), out);
        Ok(())
    }

    pub fn key_values<'a>(
        &'a self,
        row: &'a [Datum],
    ) -> Result<impl Iterator<Item = (&'a Datum, SortOrder)>> {
        let columns = &storage_key(&self.relation)?.columns;
        Ok(columns.iter().map(|(column, order)| (&row[usize::from(column.0)], *order)))
    }

    /// Whether the table has a unique index, or is at either end of a foreign key.
    pub fn has_other_keys(&self) -> bool {
        !self.unique.is_empty() || !self.references.borrow().is_empty()
    }

    /// Applies one row's change to the claims on unique keys, and notes its foreign key values.
    pub fn update_key_claims(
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

pub(super) fn draw_row_ids(counter: &SharedCounter, count: usize) -> Range<i64> {
    let mut counter = counter.lock();
    let first = counter.last + 1;
    counter.last += count as i64;
    first..counter.last + 1
}

#[inline]
fn storage_key(table: &Relation) -> Result<&StorageKey> {
    table.as_table().map(|table| &table.key).ok_or_else(|| Error::internal("a write to no table"))
}
