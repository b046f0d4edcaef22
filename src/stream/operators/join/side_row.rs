//! The stored form of a distinct row on one side of a join.

use crate::error::Result;
use crate::stream::state::{EncodeAs, StateRow, damaged_state};
use crate::types::{Datum, Row, row};

/// It is stored as the row's columns, then its partners if the side counts them, and then its count.
pub struct SideRow<R = Row> {
    pub row: R,
    /// How many rows of the other side it matches, or None if the join's kind does not need that.
    pub partners: Option<i64>,
    /// The row's number of copies. It is never zero, but may have wrapped.
    pub count: i64,
}

#[derive(Clone, Copy)]
pub struct SideShape {
    pub width: usize,
    pub counts_partners: bool,
}

impl StateRow for SideRow {
    type Shape = SideShape;

    #[inline]
    fn decode(mut stored: Row, shape: SideShape) -> Result<Self> {
        let (partners, count) = match (stored.get(shape.width..), shape.counts_partners) {
            (Some([Datum::Int8(count)]), false) => (None, *count),
            (Some([Datum::Int8(partners), Datum::Int8(count)]), true) => (Some(*partners), *count),
            _ => return Err(damaged_state()),
        };
        stored.truncate(shape.width);
        Ok(Self { row: stored, partners, count })
    }
}

impl EncodeAs<SideRow> for SideRow<&[Datum]> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        let partners = self.partners.map(Datum::Int8);
        row::encode_parts(&[self.row, partners.as_slice(), &[Datum::Int8(self.count)]], out);
    }
}
