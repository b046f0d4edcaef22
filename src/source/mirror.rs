//! Applies the stream's changes to one followed table.

use bytes::Bytes;

use super::bag::Bag;
use super::copy::ChunkedCopy;
use super::row_codec::{RowCodec, fill_gaps, gap, is_gap};
use crate::error::{Error, Result, sql_error};
use crate::remote::Lsn;
use crate::remote::pgoutput::{self, Attribute, Begin, Change, Message, Tuple, Value};
use crate::txn::UncheckedWrites;
use crate::types::{Datum, Row};

pub struct Mirror {
    pub codec: RowCodec,
    /// The last Relation message about the table.
    relation: Bytes,
    layout: Option<Layout>,
    bag: Bag,
}

/// How the tuples that follow a Relation message map to the local columns.
struct Layout {
    /// The local place of each of a tuple's values, if it is followed.
    places: Vec<Option<usize>>,
    /// The layout explains only the transactions that committed before this position.
    valid_before: Lsn,
}

impl Mirror {
    pub fn new(codec: RowCodec, relation: Bytes) -> Self {
        Self { codec, relation, layout: None, bag: Bag::default() }
    }

    pub fn describe(&mut self, relation: Bytes) {
        (self.relation, self.layout) = (relation, None);
    }

    /// `copy` is the table's first copy, during which the row that a change names may be missing.
    pub fn apply(
        &mut self,
        change: &Change,
        transaction: &Begin,
        writes: &mut UncheckedWrites,
        copy: Option<&mut ChunkedCopy>,
    ) -> Result<()> {
        let layout = match &mut self.layout {
            Some(layout) => layout,
            none => none.insert(Layout::new(&self.codec, &self.relation)?),
        };
        if transaction.commit >= layout.valid_before {
            return Err(mismatch(&self.codec, "has other columns than are known"));
        }
        let read = |tuple: &Tuple| layout.read(&self.codec, tuple.clone());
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
            true if old.is_none() && !is_insert => Err(mismatch(&self.codec, "lacks the old row")),
            true => self.change_bag(old, new, writes),
            false => self.change_keyed((old, new), is_insert, transaction, writes, copy),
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
            Some(new) if new.iter().any(is_gap) => Err(mismatch(&self.codec, "lacks a value")),
            Some(mut new) => self.insert(&mut new, writes),
            None => Ok(()),
        }
    }

    fn change_keyed(
        &mut self,
        (old, mut new): (Option<Row>, Option<Row>),
        is_insert: bool,
        transaction: &Begin,
        writes: &mut UncheckedWrites,
        mut copy: Option<&mut ChunkedCopy>,
    ) -> Result<()> {
        let (table, codec) = (self.codec.table(), &mut self.codec);
        let to = new.as_ref().map(|new| codec.locator(new));
        let from = old.map(|old| codec.locator(&old)).or_else(|| to.clone()).unwrap_or_default();
        let has_moved = to.as_ref() != Some(&from);
        if let Some(copy) = copy.as_mut().filter(|_| has_moved) {
            copy.note_removed(&from, transaction.xid);
        }
        let mut found = writes.look_up(table, from)?;
        match (&found.value, &mut new) {
            (None, _) if !is_insert && copy.is_none() => return Err(missing_row(codec)),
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
            _ if has_gaps => return Err(mismatch(codec, "lacks a value")),
            _ => {}
        }
        if has_moved {
            writes.write(table, found, None)?;
            found = writes.look_up(table, to)?;
        }
        writes.write(table, found, Some(codec.encode(&mut new)?))
    }
}

impl Layout {
    fn new(codec: &RowCodec, relation: &[u8]) -> Result<Self> {
        let Ok(Message::Relation { columns: attributes, .. }) = pgoutput::decode(relation) else {
            return Err(mismatch(codec, "came before the table's description"));
        };
        let origin = &codec.origin;
        let is_known = |it: &Attribute| {
            let column = origin.shape.column_named(it.name);
            column
                .is_some_and(|column| (column.type_oid, column.typmod) == (it.type_oid, it.typmod))
        };
        let is_sent = |name: &str| attributes.iter().any(|it| it.name == name);
        let is_current = attributes.iter().all(is_known)
            && origin.shape.columns.iter().all(|it| it.generated.is_some() || is_sent(&it.name));
        let mut valid_before = if is_current { Lsn::MAX } else { origin.shaped_at };
        let mut places = vec![None; attributes.len()];
        for followed in &origin.columns {
            let place = usize::from(followed.local.0);
            match attributes.iter().position(|it| it.name == codec.upstream_name(place)) {
                _ if !codec.sent.contains(&place) => {}
                Some(position) => places[position] = Some(place),
                None => valid_before = valid_before.min(followed.added_at),
            }
        }
        Ok(Self { places, valid_before })
    }

    fn read(&self, codec: &RowCodec, tuple: Tuple) -> Result<Row> {
        if tuple.len() != self.places.len() {
            return Err(mismatch(codec, "has the wrong number of values"));
        }
        let mut row = codec.missing().clone();
        for (value, place) in tuple.zip(&self.places) {
            let Some(place) = *place else { continue };
            row[place] = match value? {
                Value::Null => Datum::Null,
                Value::Unchanged => gap(),
                Value::Text(text) => codec.parse(place, text)?,
            };
        }
        Ok(row)
    }
}

fn mismatch(codec: &RowCodec, problem: &str) -> Error {
    let table = codec.origin.shape.sql_name();
    sql_error!(FdwError, "a change to upstream table {table} {problem}")
}

fn missing_row(codec: &RowCodec) -> Error {
    mismatch(codec, "names a row that is not here")
}
