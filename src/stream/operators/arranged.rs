//! Sorts and consolidates a piece's changes into the order in which an operator stores its rows.
//!
//! Joins, top-n, windows and temporal filters all keep whole rows, each distinct row once with
//! its count, under a key of three parts:
//!
//! ```text
//! | group (SQL equality) | order (SQL order) | rest (identity) |
//! ```
//!
//! The first two treat 1.0 and 1.00 alike, as a query does. The last tells them apart, so that
//! every row comes back exactly as it went in.

use std::cmp::Ordering;
use std::ops::Range;
use std::slice;

use super::counted_row::CountedRow;
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::leading_bytes;
use crate::plan::fragment::Arrangement;
use crate::stream::state::{StateRow, StateTable};
use crate::stream::{Change, Group, OperatorState};
use crate::types::{self, Datum, Row, SortOrder, key};

/// The columns that make up each part of a key.
pub struct KeyColumns<'a> {
    pub group: &'a [usize],
    pub order: &'a [(usize, SortOrder)],
    pub rest: &'a [usize],
}

impl<'a> From<&'a Arrangement> for KeyColumns<'a> {
    fn from(rows: &'a Arrangement) -> Self {
        Self { group: &rows.partition, order: &rows.order, rest: &rows.rest }
    }
}

impl KeyColumns<'_> {
    /// Appends the group and order parts of a row's key, which it shares with the rows that it ties
    /// with. Returns the offset in `out` at which the group part ends.
    pub fn encode_peers(&self, row: &[Datum], out: &mut Vec<u8>) -> usize {
        encode_columns(row, self.group, out);
        let group_end = out.len();
        for &(column, order) in self.order {
            key::encode(&row[column], order, out);
        }
        group_end
    }
}

pub fn encode_columns(row: &[Datum], columns: &[usize], out: &mut Vec<u8>) {
    key::encode_all(columns.iter().map(|&column| &row[column]), out);
}

/// The net change to one distinct row.
pub struct NetChange {
    pub vnode: Vnode,
    pub row: Row,
    pub count: i64,
    /// The vnode and the first bytes of the key, which decide most comparisons.
    leading: u128,
    key: Range<usize>,
    group_end: usize,
}

/// Consolidated changes, sorted by vnode and key. Where a unique key passes from one row to
/// another, the retraction comes first.
pub struct Arranged {
    pub entries: Vec<NetChange>,
    /// All the keys, concatenated to save an allocation for each.
    keys: Vec<u8>,
}

impl Arranged {
    pub fn new(changes: Vec<Change>, key_columns: &KeyColumns<'_>) -> Self {
        let mut keys = Vec::new();
        let mut entries = Vec::with_capacity(changes.len());
        for Change { vnode, row, count } in changes {
            let start = keys.len();
            let group_end = key_columns.encode_peers(&row, &mut keys);
            for &column in key_columns.rest {
                types::row::encode(slice::from_ref(&row[column]), &mut keys);
            }
            let leading = u128::from(vnode.0) << 112 | leading_bytes(&keys[start..]) >> 16;
            entries.push(NetChange {
                vnode,
                row,
                count,
                leading,
                key: start..keys.len(),
                group_end,
            });
        }

        let place = |entry: &NetChange| (entry.vnode.0, &keys[entry.key.clone()]);
        entries.sort_unstable_by(|a, b| {
            let by_key = a.leading.cmp(&b.leading).then_with(|| place(a).cmp(&place(b)));
            by_key.then_with(|| compare_identities(&a.row, &b.row))
        });
        entries.dedup_by(|next, kept| {
            let is_same =
                next.leading == kept.leading && place(next) == place(kept) && next.row == kept.row;
            if is_same {
                kept.count = kept.count.wrapping_add(next.count);
            }
            is_same
        });
        entries.retain(|entry| entry.count != 0);
        for run in entries.chunk_by_mut(|a, b| a.leading == b.leading && place(a) == place(b)) {
            run.sort_unstable_by_key(|entry| entry.count);
        }
        Self { entries, keys }
    }

    pub fn key(&self, entry: &NetChange) -> &[u8] {
        &self.keys[entry.key.clone()]
    }

    pub fn group_key(&self, entry: &NetChange) -> &[u8] {
        &self.keys[entry.key.start..entry.group_end]
    }

    /// Returns the part of the key that follows the group.
    pub fn suffix(&self, entry: &NetChange) -> &[u8] {
        &self.keys[entry.group_end..entry.key.end]
    }

    /// Splits a range of `self.entries` into one slice for each group.
    pub fn groups<'a>(&'a self, entries: &'a [NetChange]) -> impl Iterator<Item = &'a [NetChange]> {
        entries.chunk_by(|a, b| a.vnode == b.vnode && self.group_key(a) == self.group_key(b))
    }

    /// Returns how many copies of each entry's row the group holds before the entries are applied.
    /// With a unique key nothing is read: a retracted row was there once, and an added row was
    /// absent.
    pub fn counts_in<T: StateRow>(
        &self,
        group: &Group<T>,
        count_of: impl Fn(T) -> i64,
        entries: &[NetChange],
        is_unique: bool,
        state: &OperatorState<'_>,
    ) -> Result<Vec<i64>> {
        if is_unique {
            return Ok(entries.iter().map(|entry| (entry.count < 0).into()).collect());
        }
        let suffixes: Vec<_> = entries.iter().map(|entry| self.suffix(entry)).collect();
        Ok(group
            .get_many(&suffixes, state)?
            .into_iter()
            .map(|row| row.map_or(0, &count_of))
            .collect())
    }

    /// Applies the entries, all of one vnode, to a table of distinct rows and their counts.
    pub fn store(
        &self,
        table: &StateTable<CountedRow>,
        state: &mut OperatorState<'_>,
    ) -> Result<()> {
        self.store_vnode(table, &self.entries, state)
    }

    /// Does what [`Self::store`] does, for a range of the entries.
    pub fn store_vnode(
        &self,
        table: &StateTable<CountedRow>,
        entries: &[NetChange],
        state: &mut OperatorState<'_>,
    ) -> Result<()> {
        let Some(first) = entries.first() else { return Ok(()) };
        // A unique key that passes from one row to another has two entries.
        let runs: Vec<_> = entries.chunk_by(|a, b| self.key(a) == self.key(b)).collect();
        let keys: Vec<_> = runs.iter().map(|run| self.key(&run[0])).collect();
        for (run, stored) in runs.iter().zip(state.get_many(table, first.vnode, &keys)?) {
            let before = stored.map_or(0, |stored| stored.count);
            let count = before + run.iter().map(|entry| entry.count).sum::<i64>();
            let last = &run[run.len() - 1];
            let row = CountedRow::remaining(&last.row, count)?;
            state.set(table, last.vnode, self.key(last), row.as_ref());
        }
        Ok(())
    }
}

/// Compares rows in an arbitrary total order in which only identical rows are equal.
fn compare_identities(a: &[Datum], b: &[Datum]) -> Ordering {
    let Some((a, b)) = a.iter().zip(b).find(|(a, b)| a != b) else { return Ordering::Equal };
    let bytes = |value| {
        let mut out = Vec::new();
        types::row::encode(slice::from_ref(value), &mut out);
        out
    };
    a.compare(b).then_with(|| bytes(a).cmp(&bytes(b)))
}
