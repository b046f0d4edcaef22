//! Maps the values of the stream's tuples to a followed table's columns.
//!
//! A Relation message gives the names and types that the upstream's columns had at the time, in
//! order, but not their numbers. If it agrees with the table's shape, it holds for good. Otherwise
//! it is accepted only for transactions that are older than the shape, and only if it differs in
//! ways that lose nothing: a column had a narrower type, a followed column had yet to be added, or
//! one that is not followed has gone since. The last two together could be a single column under an
//! earlier name, and columns out of order have swapped names, so neither is accepted.

use super::row_codec::{RowCodec, gap};
use crate::error::Result;
use crate::remote::Lsn;
use crate::remote::pgoutput::{self, Attribute, Message, Tuple, Value};
use crate::types::{Datum, Row};

pub struct ColumnMap {
    /// The local place of each of a tuple's values, if it is followed.
    places: Vec<Option<usize>>,
    /// The map holds only for the transactions that committed before this position.
    pub valid_before: Lsn,
}

impl ColumnMap {
    pub fn new(codec: &RowCodec, relation: &[u8]) -> Result<Self> {
        let Ok(Message::Relation { columns: attributes, .. }) = pgoutput::decode(relation) else {
            return Err(codec.mismatch("came before the table's description"));
        };
        let (origin, shape) = (&codec.origin, &codec.origin.shape);
        let is_unchanged = |it: &Attribute| {
            let column = shape.column_named(it.name);
            column
                .is_some_and(|column| (column.type_oid, column.typmod) == (it.type_oid, it.typmod))
        };
        let is_sent = |name: &str| attributes.iter().any(|it| it.name == name);
        let is_current = attributes.iter().all(is_unchanged)
            && shape.columns.iter().all(|it| it.generated.is_some() || is_sent(&it.name));
        let numbers = attributes.iter().filter_map(|it| Some(shape.column_named(it.name)?.number));
        let has_strangers = numbers.clone().count() < attributes.len();
        let mut valid_before = match (numbers.is_sorted(), is_current) {
            (true, true) => Lsn::MAX,
            (true, false) => origin.shaped_at,
            (false, _) => Lsn::MIN,
        };
        let mut places = vec![None; attributes.len()];
        for followed in &origin.columns {
            let place = usize::from(followed.local.0);
            match attributes.iter().position(|it| it.name == codec.upstream_name(place)) {
                _ if !codec.sent.contains(&place) => {}
                Some(position) => places[position] = Some(place),
                None if has_strangers => valid_before = Lsn::MIN,
                None => valid_before = valid_before.min(followed.added_at),
            }
        }
        Ok(Self { places, valid_before })
    }

    pub fn read(&self, codec: &RowCodec, tuple: Tuple) -> Result<Row> {
        if tuple.len() != self.places.len() {
            return Err(codec.mismatch("has the wrong number of values"));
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
