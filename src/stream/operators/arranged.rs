//! A piece's changes in the order in which an operator stores its rows.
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

use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::format::leading_bytes;
use crate::plan::fragment::Arrangement;
use crate::stream::{Change, Group, State};
use crate::types::{self, Datum, Row, SortOrder, key};

/// The columns that make up each part of a key.
pub struct Layout<'a> {
    pub group: &'a [usize],
    pub order: &'a [(usize, SortOrder)],
    pub rest: &'a [usize],
}

impl<'a> From<&'a Arrangement> for Layout<'a> {
    fn from(rows: &'a Arrangement) -> Self {
        Self { group: &rows.partition, order: &rows.order, rest: &rows.rest }
    }
}

impl Layout<'_> {
    /// Appends what a row's key shares with those of its peers, and gives the group's end.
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
pub struct Entry {
    pub vnode: Vnode,
    pub row: Row,
    pub count: i64,
    /// The vnode and the start of the key, which settle most comparisons.
    leading: u128,
    key: Range<usize>,
    group_end: usize,
}

/// Consolidated changes, sorted by vnode and key. Where a unique key passes from one row to
/// another, the retraction comes first.
pub struct Arranged {
    pub entries: Vec<Entry>,
    /// All keys end to end, to spare an allocation for each.
    keys: Vec<u8>,
}

impl Arranged {
    pub fn new(changes: Vec<Change>, layout: &Layout<'_>) -> Self {
        let mut keys = Vec::new();
        let mut entries = Vec::with_capacity(changes.len());
        for Change { vnode, row, count } in changes {
            let start = keys.len();
            let group_end = layout.encode_peers(&row, &mut keys);
            for &column in layout.rest {
                types::row::encode(slice::from_ref(&row[column]), &mut keys);
            }
            let leading = u128::from(vnode.0) << 112 | leading_bytes(&keys[start..]) >> 16;
            entries.push(Entry { vnode, row, count, leading, key: start..keys.len(), group_end });
        }

        let place = |entry: &Entry| (entry.vnode.0, &keys[entry.key.clone()]);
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

    pub fn key(&self, entry: &Entry) -> &[u8] {
        &self.keys[entry.key.clone()]
    }

    pub fn group_key(&self, entry: &Entry) -> &[u8] {
        &self.keys[entry.key.start..entry.group_end]
    }

    /// What follows the group's key.
    pub fn suffix(&self, entry: &Entry) -> &[u8] {
        &self.keys[entry.group_end..entry.key.end]
    }

    /// Cuts some of the entries into runs of one group.
    pub fn groups<'a>(&'a self, entries: &'a [Entry]) -> impl Iterator<Item = &'a [Entry]> {
        entries.chunk_by(|a, b| a.vnode == b.vnode && self.group_key(a) == self.group_key(b))
    }

    /// How many copies of each entry's row their group holds before they are applied.
    pub fn counts_in(
        &self,
        group: &Group,
        entries: &[Entry],
        is_unique: bool,
        state: &State<'_>,
    ) -> Result<Vec<i64>> {
        if is_unique {
            return Ok(entries.iter().map(|entry| (entry.count < 0).into()).collect());
        }
        let suffixes: Vec<_> = entries.iter().map(|entry| self.suffix(entry)).collect();
        group.get_many(&suffixes, state)?.into_iter().map(stored_count).collect()
    }

    /// Applies the entries, all of one vnode, to a table of distinct rows and their counts.
    pub fn store(&self, slot: usize, state: &mut State<'_>) -> Result<()> {
        let Some(first) = self.entries.first() else { return Ok(()) };
        // A unique key that passes from one row to another has two entries.
        let runs: Vec<_> = self.entries.chunk_by(|a, b| self.key(a) == self.key(b)).collect();
        let keys: Vec<_> = runs.iter().map(|run| self.key(&run[0])).collect();
        let mut writer = RowWriter::new(slot);
        for (run, stored) in runs.iter().zip(state.get_many((slot, first.vnode), &keys)?) {
            let count = stored_count(stored)? + run.iter().map(|entry| entry.count).sum::<i64>();
            let last = &run[run.len() - 1];
            writer.write(state, last.vnode, self.key(last), &last.row, &[count]);
        }
        Ok(())
    }
}

fn stored_count(stored: Option<Row>) -> Result<i64> {
    stored.map_or(Ok(0), |mut row| pop_count(&mut row))
}

/// Any total order in which only identical rows are equal.
fn compare_identities(a: &[Datum], b: &[Datum]) -> Ordering {
    let Some((a, b)) = a.iter().zip(b).find(|(a, b)| a != b) else { return Ordering::Equal };
    let bytes = |value| {
        let mut out = Vec::new();
        types::row::encode(slice::from_ref(value), &mut out);
        out
    };
    a.compare(b).then_with(|| bytes(a).cmp(&bytes(b)))
}

/// Writes rows followed by counters, of which the last is the row's number of copies.
pub struct RowWriter {
    slot: usize,
    buffer: Row,
}

impl RowWriter {
    pub fn new(slot: usize) -> Self {
        Self { slot, buffer: Row::new() }
    }

    pub fn write(
        &mut self,
        state: &mut State<'_>,
        vnode: Vnode,
        key: &[u8],
        row: &[Datum],
        counters: &[i64],
    ) {
        if counters.last() == Some(&0) {
            return state.delete(self.slot, vnode, key);
        }
        self.buffer.clear();
        self.buffer.extend_from_slice(row);
        self.buffer.extend(counters.iter().copied().map(Datum::Int8));
        state.put(self.slot, vnode, key, &self.buffer);
    }
}

/// Takes the last counter off a stored row.
pub fn pop_count(row: &mut Row) -> Result<i64> {
    row.pop().and_then(|count| count.as_i64()).ok_or_else(damaged_state)
}

pub fn damaged_state() -> Error {
    Error::internal("an operator's state does not match its plan")
}
