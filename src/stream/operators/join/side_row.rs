//! The stored form of a distinct row on one side of a join.

use std::ops::Range;

use super::arrivals::Arrivals;
use crate::error::Result;
use crate::stream::state::{EncodeAs, StateRow, damaged_state};
use crate::stream::{Group, OperatorState};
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

/// Stores arrivals as [`SideRow`]s, by copying their columns as they are encoded.
pub struct SideWriter {
    shape: SideShape,
    bytes: Vec<u8>,
    /// Where each arrival's stored row is in `bytes`, or None if no copy of it is left.
    rows: Vec<Option<Range<usize>>>,
}

impl SideWriter {
    pub fn new(shape: SideShape) -> Self {
        Self { shape, bytes: Vec::new(), rows: Vec::new() }
    }

    pub fn store(
        &mut self,
        arrivals: &Arrivals<'_>,
        group: &mut Group<SideRow>,
        state: &mut OperatorState<'_>,
    ) -> Result<()> {
        let Self { shape, bytes, rows } = self;
        bytes.clear();
        rows.clear();
        for arrival in &arrivals.list {
            let (start, mut columns) = (bytes.len(), arrival.encoded);
            let width = row::take_varint(&mut columns)?;
            row::put_varint(width + 1 + u64::from(shape.counts_partners), bytes);
            bytes.extend_from_slice(columns);
            if shape.counts_partners {
                row::put_value(&Datum::Int8(arrival.partners), bytes);
            }
            row::put_value(&Datum::Int8(arrival.after()), bytes);
            rows.push((arrival.after() != 0).then_some(start..bytes.len()));
        }
        let changes = arrivals.list.iter().zip(&*rows).map(|(arrival, row)| {
            (arrivals.suffix(arrival), row.clone().map(|row| &bytes[row]), arrival.before != 0)
        });
        group.set_sorted(changes, state)
    }
}
