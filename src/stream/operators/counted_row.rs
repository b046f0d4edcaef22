//! The stored form of a distinct row in a top-n, a window or a temporal filter.

use crate::error::{Error, Result};
use crate::stream::state::{EncodeAs, StateRow, damaged_state};
use crate::types::{Datum, Row, row};

/// A row and its number of copies, which is positive. It is stored as the row's columns and then
/// the count.
pub struct CountedRow<R = Row> {
    pub row: R,
    pub count: i64,
}

impl<'a> CountedRow<&'a [Datum]> {
    /// Returns what to store for a row that now has `count` copies, or None if it has none.
    pub fn remaining(row: &'a [Datum], count: i64) -> Result<Option<Self>> {
        Ok((checked_copies(count)? > 0).then_some(Self { row, count }))
    }

    /// Reads back the columns that [`CountedRow::into_columns`] has put in a spool.
    pub fn from_columns(columns: &'a [Datum]) -> Result<Self> {
        match columns {
            [row @ .., Datum::Int8(count @ 1..)] => Ok(Self { row, count: *count }),
            _ => Err(damaged_state()),
        }
    }
}

impl CountedRow {
    pub fn into_columns(self) -> impl Iterator<Item = Datum> {
        self.row.into_iter().chain([Datum::Int8(self.count)])
    }
}

impl StateRow for CountedRow {
    type Shape = ();

    #[inline]
    fn decode(mut stored: Row, (): ()) -> Result<Self> {
        let count = CountedRow::from_columns(&stored)?.count;
        stored.pop();
        Ok(Self { row: stored, count })
    }
}

impl EncodeAs<CountedRow> for CountedRow<&[Datum]> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        row::encode_parts(&[self.row, &[Datum::Int8(self.count)]], out);
    }
}

/// Fails for a negative number of copies, which means that state was lost or damaged.
pub fn checked_copies(count: i64) -> Result<usize> {
    count
        .try_into()
        .map_err(|_| Error::internal("a row was retracted from an operator that does not hold it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_stored_last_and_must_be_positive() {
        let (columns, mut encoded) = ([Datum::Int4(7)], Vec::new());
        CountedRow::remaining(&columns, 2).unwrap().unwrap().encode(&mut encoded);
        assert_eq!(row::decode(&mut &encoded[..]).unwrap(), [Datum::Int4(7), Datum::Int8(2)]);
        assert!(CountedRow::remaining(&columns, 0).unwrap().is_none());
        assert!(CountedRow::remaining(&columns, -1).is_err());
        for damaged in [vec![], vec![Datum::Null], vec![Datum::Int8(0)], vec![Datum::Int8(-1)]] {
            assert!(<CountedRow>::decode(damaged, ()).is_err());
        }
    }
}
