//! From what an epoch stored to the rows that a subscriber is sent.
//!
//! Stored changes are net for each key, which is not enough: a row can leave under one hidden key
//! and come back under another. So they are summed again, by the values that the client sees.

use std::collections::BTreeMap;
use std::iter;

use crate::batch::Rows;
use crate::catalog::Relation;
use crate::epoch::Delta;
use crate::error::Result;
use crate::plan::RelationId;
use crate::storage::{Layout, OpenScan, Projection, keys};
use crate::types::{Datum, Row, row};

pub struct Decoder {
    relation: RelationId,
    projection: Projection,
}

/// Counts by encoded row, so that values which print differently (1.0, 1.00) do not cancel.
type Net = BTreeMap<Vec<u8>, i64>;

impl Decoder {
    pub fn new(relation: &Relation) -> Self {
        let columns: Vec<_> =
            relation.live_columns().map(|(id, column)| (id, column.missing.clone())).collect();
        Self { relation: relation.id, projection: Projection::new(Layout::of(relation), &columns) }
    }

    /// Rows of `epoch, diff, columns…`. Those that leave come before those that arrive.
    pub fn rows(&self, delta: Delta) -> Result<Rows<'static>> {
        let mut net = Net::new();
        for write in delta.writes.iter().flat_map(|writes| writes.iter()) {
            for (value, sign) in [(&write.old, -1), (&write.new, 1)] {
                let Some(value) = value else { continue };
                self.projection.decode(&write.key, value, |row, count| {
                    *net.entry(encode(&row)).or_default() += sign * count;
                })?;
            }
        }
        let range = keys::relation_range(self.relation);
        let mut whole = delta.whole.map(|(snapshot, sign)| Whole {
            scan: OpenScan::new(snapshot, vec![range]),
            projection: self.projection.clone(),
            sign,
            ready: Vec::new(),
        });
        let mut rest = None;
        let changes = iter::from_fn(move || {
            if let Some(change) = whole.as_mut().and_then(|whole| whole.next(&mut net).transpose())
            {
                return Some(change);
            }
            whole = None;
            let (encoded, diff) = rest.get_or_insert_with(|| in_order(&mut net)).next()?;
            Some(row::decode(&mut encoded.as_slice()).map(|row| (row, diff)))
        });
        let epoch = delta.epoch as i64;
        Ok(Box::new(changes.map(move |change| {
            let (row, diff) = change?;
            Ok([Datum::Int8(epoch), Datum::Int8(diff)].into_iter().chain(row).collect())
        })))
    }
}

/// All the rows of a relation, which are never in memory together.
struct Whole {
    scan: OpenScan,
    projection: Projection,
    sign: i64,
    ready: Vec<(Row, i64)>,
}

impl Whole {
    /// A row that `net` changes too is added to it instead.
    fn next(&mut self, net: &mut Net) -> Result<Option<(Row, i64)>> {
        let mut goes_on = true;
        while goes_on && self.ready.is_empty() {
            goes_on = self.scan.next(|key, value| {
                self.projection.decode(key, value, |row, count| {
                    let changed = if net.is_empty() { None } else { net.get_mut(&encode(&row)) };
                    match changed {
                        Some(diff) => *diff += self.sign * count,
                        None => self.ready.push((row, self.sign * count)),
                    }
                })
            })?;
        }
        Ok(self.ready.pop())
    }
}

fn in_order(net: &mut Net) -> std::vec::IntoIter<(Vec<u8>, i64)> {
    let mut changes: Vec<_> = std::mem::take(net).into_iter().filter(|(_, n)| *n != 0).collect();
    changes.sort_by_key(|(_, diff)| *diff > 0);
    changes.into_iter()
}

fn encode(row: &[Datum]) -> Vec<u8> {
    let mut encoded = Vec::new();
    row::encode(row, &mut encoded);
    encoded
}
