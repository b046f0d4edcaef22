//! Applies the stream's changes to one followed table.

use bytes::Bytes;

use super::bag::Bag;
use super::column_map::ColumnMap;
use super::copy::ChunkedCopy;
use super::row_codec::{RowCodec, fill_gaps, is_gap};
use crate::error::{Error, Result};
use crate::remote::pgoutput::{Begin, Change, Tuple};
use crate::txn::UncheckedWrites;
use crate::types::{Datum, Row};

pub struct Mirror {
    pub codec: RowCodec,
    /// The last Relation message about the table.
    relation: Bytes,
    columns: Option<ColumnMap>,
    bag: Bag,
}

impl Mirror {
    pub fn new(codec: RowCodec, relation: Bytes) -> Self {
        Self { codec, relation, columns: None, bag: Bag::default() }
    }

    pub fn describe(&mut self, relation: Bytes) {
        (self.relation, self.columns) = (relation, None);
    }

    /// `copy` is the table's first copy, during which the row that a change names may be missing.
    pub fn apply(
        &mut self,
        change: &Change,
        transaction: &Begin,
        writes: &mut UncheckedWrites,
        copy: Option<&mut ChunkedCopy>,
    ) -> Result<()> {
        let columns = match &mut self.columns {
            Some(columns) => columns,
            none => none.insert(ColumnMap::new(&self.codec, &self.relation)?),
        };
        if transaction.commit >= columns.valid_before {
            return Err(self.codec.mismatch("has other columns than are known"));
        }
        let read = |tuple: &Tuple| columns.read(&self.codec, tuple.clone());
        let (old, mut new) = match change {
            Change::Insert { new } => (None, Some(read(new)?)),
            Change::Update { old, new } => (old.as_ref().map(read).transpose()?, Some(read(new)?)),
            Change::Delete { old } => (Some(read(old)?), None),
        };
        // An old tuple has the identity's values in full, and those that are TOASTed are not NULL.
        for (value, known) in new.iter_mut().flatten().zip(old.iter().flatten()) {
            if is_gap(value) && !known.is_null() {
                value.clone_from(known);
            }
        }
        let is_insert = matches!(change, Change::Insert { .. });
        match self.codec.is_bag() {
            true if old.is_none() && !is_insert => Err(self.codec.mismatch("lacks the old row")),
            true => self.change_bag(old, new, writes),
            false => self.change_keyed(old, new, is_insert, transaction, writes, copy),
        }
    }

    /// Adds a row of a copy.
    pub fn insert(&mut self, row: &mut [Datum], writes: &mut UncheckedWrites) -> Result<()> {
        let table = self.codec.table();
        let place = match self.codec.is_bag() {
            true => self.bag.find(&self.codec, row, writes)?.next,
            false => writes.look_up(table, self.codec.locator(row))?,
        };
        writes.write(table, place, Some(self.codec.encode(row)?))
    }

    fn change_bag(
        &mut self,
        old: Option<Row>,
        new: Option<Row>,
        writes: &mut UncheckedWrites,
    ) -> Result<()> {
        if let Some(old) = old {
            let last = self.bag.find(&self.codec, &old, writes)?.last;
            writes.write(
                self.codec.table(),
                last.ok_or_else(|| missing_row(&self.codec))?,
                None,
            )?;
        }
        match new {
            Some(new) if new.iter().any(is_gap) => Err(self.codec.mismatch("lacks a value")),
            Some(mut new) => self.insert(&mut new, writes),
            None => Ok(()),
        }
    }

    fn change_keyed(
        &mut self,
        old: Option<Row>,
        mut new: Option<Row>,
        is_insert: bool,
        transaction: &Begin,
        writes: &mut UncheckedWrites,
        mut copy: Option<&mut ChunkedCopy>,
    ) -> Result<()> {
        let (table, codec) = (self.codec.table(), &mut self.codec);
        let is_complete = copy.is_none();
        let to = new.as_ref().map(|new| codec.locator(new));
        let from = old.map(|old| codec.locator(&old)).or_else(|| to.clone()).unwrap_or_default();
        let has_moved = to.as_ref() != Some(&from);
        if let Some(copy) = copy.as_mut().filter(|_| has_moved) {
            copy.note_removed(&from, transaction.xid);
        }
        let mut found = writes.look_up(table, from)?;
        match (&found.value, &mut new) {
            (None, _) if !is_insert && is_complete => return Err(missing_row(codec)),
            (Some(stored), Some(new)) if new.iter().any(is_gap) => {
                fill_gaps(new, &codec.decode(stored)?)
            }
            _ => {}
        }
        let Some((mut new, to)) = new.zip(to) else { return writes.write(table, found, None) };
        let has_gaps = new.iter().any(is_gap);
        let is_key_known =
            || codec.key.columns.iter().all(|(id, _)| !is_gap(&new[usize::from(id.0)]));
        match copy {
            Some(copy) if is_key_known() => copy.note_written(&to, has_gaps),
            _ if has_gaps => return Err(codec.mismatch("lacks a value")),
            _ => {}
        }
        if has_moved {
            writes.write(table, found, None)?;
            found = writes.look_up(table, to)?;
        }
        if is_complete && (is_insert || has_moved) && found.value.is_some() {
            return Err(codec.mismatch("adds a key that is here already"));
        }
        writes.write(table, found, Some(codec.encode(&mut new)?))
    }
}

fn missing_row(codec: &RowCodec) -> Error {
    codec.mismatch("names a row that is not here")
}
