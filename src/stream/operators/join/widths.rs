//! Which [classes](WidthClass) of ranges a side has under one join key.
//!
//! Seeking for them would step over the tombstones of every class that has been emptied, and the
//! backfill of an as-of lookup empties most.

use super::arrivals::Arrivals;
use crate::error::Result;
use crate::stream::state::{EncodeAs, StateRow, damaged_state};
use crate::types::{Datum, Row, WidthClass, row};

/// It is stored as one `bytea`, which holds a row for each class.
#[derive(Default)]
pub struct Widths(pub Vec<Occupied>);

/// A class that has ranges.
pub struct Occupied {
    pub class: WidthClass,
    /// The number of its distinct rows.
    rows: i64,
    /// The least and the greatest key that it has had since it was last empty.
    pub first: Datum,
    pub last: Datum,
}

impl Widths {
    pub fn key(port: usize, join_key: &[u8]) -> Vec<u8> {
        [&[port as u8], join_key].concat()
    }

    /// Counts the rows that come and go. `column` holds the key of a row's range.
    pub(super) fn update(&mut self, column: usize, arrivals: &mut Arrivals<'_>) -> Result<()> {
        arrivals.decode()?;
        let all = || arrivals.list.iter().enumerate();
        // Removals go first, so that a class whose only range is replaced forgets the old key.
        let removed = all().filter(|(_, it)| it.after() == 0).map(|(at, _)| (at, -1));
        let added = all().filter(|(_, it)| it.before == 0).map(|(at, _)| (at, 1));
        for (arrival, count) in removed.chain(added) {
            let key = &arrivals.row(arrival)[column];
            let class = WidthClass::of_key(key).ok_or_else(damaged_state)?;
            let Some(at) = self.0.iter().position(|known| known.class == class) else {
                if count < 0 {
                    return Err(damaged_state());
                }
                self.0.push(Occupied { class, rows: 1, first: key.clone(), last: key.clone() });
                continue;
            };
            let known = &mut self.0[at];
            known.rows += count;
            if known.rows == 0 {
                self.0.swap_remove(at);
            } else if key.compare(&known.first).is_lt() {
                known.first = key.clone();
            } else if key.compare(&known.last).is_gt() {
                known.last = key.clone();
            }
        }
        Ok(())
    }
}

impl StateRow for Widths {
    type Shape = ();

    fn decode(stored: Row, (): ()) -> Result<Self> {
        let [Datum::Bytea(bytes)] = &stored[..] else { return Err(damaged_state()) };
        let (mut bytes, mut classes) = (&bytes[..], Vec::new());
        while !bytes.is_empty() {
            let Ok([Datum::Int8(rows), first, last]) = <[_; 3]>::try_from(row::decode(&mut bytes)?)
            else {
                return Err(damaged_state());
            };
            let class = WidthClass::of_key(&first).ok_or_else(damaged_state)?;
            classes.push(Occupied { class, rows, first, last });
        }
        Ok(Self(classes))
    }
}

impl EncodeAs<Self> for Widths {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut bytes = Vec::new();
        for Occupied { rows, first, last, .. } in &self.0 {
            row::encode(&[Datum::Int8(*rows), first.clone(), last.clone()], &mut bytes);
        }
        row::encode(&[Datum::Bytea(bytes.into())], out);
    }
}
