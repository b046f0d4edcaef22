//! The stored form of a stride: a distinct row or a group of peers, with the carries that follow
//! it.

use crate::error::Result;
use crate::stream::state::{EncodeAs, StateRow, damaged_state};
use crate::types::{Datum, Row, row};

/// It is stored as the row's columns, the count, and a `bytea` each for the carries and for
/// `shown`.
#[derive(Default)]
pub struct Stride {
    /// For a group of peers, the values of its partition.
    pub row: Row,
    /// The row's copies, or the group's rows. It is zero only while the stride is pending.
    pub count: i64,
    /// The saved carry of each call, as of the last repair. It is empty for a new stride.
    pub carries: Vec<Row>,
    /// Set while the stride is *pending*, which means changed but not yet repaired.
    pub shown: Option<Shown>,
}

/// What a pending stride was when its results were last emitted.
pub struct Shown {
    pub row: Row,
    pub count: i64,
    /// Whether a change may have altered an aggregate of the group's rows.
    pub aggregates_may_differ: bool,
}

impl Stride {
    pub fn make_pending(&mut self) -> &mut Shown {
        let Self { row, count, shown, .. } = self;
        shown.get_or_insert_with(|| Shown {
            row: row.clone(),
            count: *count,
            aggregates_may_differ: false,
        })
    }
}

impl StateRow for Stride {
    type Shape = ();

    fn decode(mut stored: Row, (): ()) -> Result<Self> {
        let (Some(shown), Some(Datum::Bytea(saved)), Some(Datum::Int8(count @ 0..))) =
            (stored.pop(), stored.pop(), stored.pop())
        else {
            return Err(damaged_state());
        };
        let (mut saved, mut carries) = (&saved[..], Vec::new());
        while !saved.is_empty() {
            carries.push(row::decode(&mut saved)?);
        }
        let shown = shown.as_bytes().map(|mut bytes| {
            let mut row = row::decode(&mut bytes)?;
            match (row.pop(), row.pop()) {
                (Some(Datum::Bool(aggregates_may_differ)), Some(Datum::Int8(count))) => {
                    Ok(Shown { row, count, aggregates_may_differ })
                }
                _ => Err(damaged_state()),
            }
        });
        Ok(Self { row: stored, count, carries, shown: shown.transpose()? })
    }
}

impl EncodeAs<Self> for Stride {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut carries = Vec::new();
        self.carries.iter().for_each(|carry| row::encode(carry, &mut carries));
        let shown = self.shown.as_ref().map(|Shown { row, count, aggregates_may_differ }| {
            let mut bytes = Vec::new();
            row::encode_parts(
                &[row, &[Datum::Int8(*count), Datum::Bool(*aggregates_may_differ)]],
                &mut bytes,
            );
            Datum::Bytea(bytes.into())
        });
        let rest = [Datum::Int8(self.count), Datum::Bytea(carries.into()), shown.into()];
        row::encode_parts(&[&self.row, &rest], out);
    }
}
