//! The changes to one side of a join, sorted into the order in which the side stores its rows.
//!
//! Most changes that are stored meet no partner, so they stay encoded. Only their key is decoded,
//! and all the buffers are reused from one join key to the next.

use std::cmp::Ordering;
use std::ops::Range;

use crate::error::Result;
use crate::format::changes::CountedRecord;
use crate::format::leading_bytes;
use crate::plan::fragment::JoinSide;
use crate::stream::state::damaged_state;
use crate::types::row::{self, RowDecoder};
use crate::types::{Datum, SortOrder, key};

/// The changes of one vnode, sorted by join key.
pub struct KeyedChanges<'a> {
    changes: Vec<KeyedChange<'a>>,
    /// All the keys, concatenated to save an allocation for each.
    keys: Vec<u8>,
    /// The changes that can never match, and so need no state.
    pub unmatched: Vec<CountedRecord<'a>>,
}

pub struct KeyedChange<'a> {
    /// The first bytes of the key, which decide most comparisons.
    leading: u64,
    key: Range<usize>,
    pub record: CountedRecord<'a>,
}

/// An encoded join key, and its changes.
pub type KeyRun<'a> = (&'a [u8], &'a [KeyedChange<'a>]);

impl<'a> KeyedChanges<'a> {
    /// A row can never match if it is NULL in one of the `strict` columns.
    pub fn new(records: Vec<CountedRecord<'a>>, side: &JoinSide, strict: &[usize]) -> Result<Self> {
        let (mut keys, mut unmatched, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let mut changes = Vec::with_capacity(records.len());
        let width = side.key.iter().chain(strict).max().map_or(0, |last| last + 1);
        for record in records {
            split(record.0, width, &mut values)?;
            if strict.iter().any(|&column| row::is_null(values[column])) {
                unmatched.push(record);
                continue;
            }
            let start = keys.len();
            side.key.iter().try_for_each(|&column| put_key(values[column], &mut keys))?;
            let leading = (leading_bytes(&keys[start..]) >> u64::BITS) as u64;
            changes.push(KeyedChange { leading, key: start..keys.len(), record });
        }
        changes.sort_unstable_by(|a, b| a.compare(b, &keys));
        Ok(Self { changes, keys, unmatched })
    }

    pub fn runs(&self) -> Vec<KeyRun<'_>> {
        let runs = self.changes.chunk_by(|a, b| a.compare(b, &self.keys).is_eq());
        runs.map(|run| (&self.keys[run[0].key.clone()], run)).collect()
    }
}

impl KeyedChange<'_> {
    #[inline]
    fn compare(&self, other: &Self, keys: &[u8]) -> Ordering {
        match self.leading.cmp(&other.leading) {
            // No key is a prefix of another, so a short one equals any that begins like it.
            Ordering::Equal if self.key.len() > size_of::<u64>() => {
                keys[self.key.clone()].cmp(&keys[other.key.clone()])
            }
            order => order,
        }
    }
}

/// The changes of one join key, which are about to be matched against the other side's rows.
pub struct Arrivals<'a> {
    pub list: Vec<Arrival<'a>>,
    side: &'a JoinSide,
    suffixes: Vec<u8>,
    /// The columns of all the rows, once [`Self::decode`] has been called.
    rows: Vec<Datum>,
    values: Vec<&'a [u8]>,
}

pub struct Arrival<'a> {
    pub encoded: &'a [u8],
    suffix: Range<usize>,
    /// The copies that it adds, or retracts if negative.
    pub change: i64,
    /// The row's copies before the change.
    pub before: i64,
    /// What the change adds to the partners of each row that it matches.
    pub weight: i64,
    pub partners: i64,
}

impl Arrival<'_> {
    /// The row's copies once the change is applied.
    pub fn after(&self) -> i64 {
        self.before.wrapping_add(self.change)
    }
}

impl<'a> Arrivals<'a> {
    pub fn new(side: &'a JoinSide) -> Self {
        let (list, suffixes, rows, values) = Default::default();
        Self { list, side, suffixes, rows, values }
    }

    /// Replaces the arrivals by the changes of another key.
    pub fn take(&mut self, run: &[KeyedChange<'a>]) {
        self.list.clear();
        self.rows.clear();
        self.list.extend(run.iter().map(|&KeyedChange { record: (encoded, change), .. }| {
            Arrival { encoded, suffix: 0..0, change, before: 0, weight: change, partners: 0 }
        }));
    }

    /// Sorts the arrivals by their suffixes, and sums those of one row. Where a unique key passes
    /// from one row to another, the retraction comes first. No row may arrive with both signs.
    pub fn arrange(&mut self) -> Result<()> {
        let Self { list, side, suffixes, values, .. } = self;
        let band = side.band.as_ref().map(|band| band.column);
        let width = side.rest.iter().chain(&band).max().map_or(0, |last| last + 1);
        suffixes.clear();
        for arrival in list.iter_mut().filter(|_| width > 0) {
            split(arrival.encoded, width, values)?;
            let start = suffixes.len();
            band.iter().try_for_each(|&column| put_key(values[column], suffixes))?;
            // Each is a row of one value. Unlike a key, that tells 1.0 from 1.00.
            for &column in &side.rest {
                suffixes.push(1);
                suffixes.extend_from_slice(values[column]);
            }
            arrival.suffix = start..suffixes.len();
        }
        let place = |it: &Arrival<'a>| (&suffixes[it.suffix.clone()], it.change > 0, it.encoded);
        list.sort_unstable_by(|a, b| place(a).cmp(&place(b)));
        list.dedup_by(|next, kept| {
            let is_same = next.encoded == kept.encoded;
            kept.change = kept.change.wrapping_add(if is_same { next.change } else { 0 });
            is_same
        });
        list.retain(|arrival| arrival.change != 0);
        Ok(())
    }

    /// The part of the row's stored key that follows the join key.
    #[inline]
    pub fn suffix(&self, arrival: &Arrival<'_>) -> &[u8] {
        &self.suffixes[arrival.suffix.clone()]
    }

    /// Decodes the rows, unless that has been done.
    #[inline]
    pub fn decode(&mut self) -> Result<()> {
        let width = self.side.width;
        if self.rows.len() == self.list.len() * width {
            return Ok(());
        }
        self.rows.resize_with(self.list.len() * width, Datum::default);
        for (arrival, row) in self.list.iter().zip(self.rows.chunks_mut(width)) {
            let mut decoder = RowDecoder::new(arrival.encoded)?;
            row.iter_mut().try_for_each(|slot| decoder.read(slot))?;
        }
        Ok(())
    }

    /// The row of the arrival at this index. The rows must have been [decoded](Self::decode).
    #[inline]
    pub fn row(&self, at: usize) -> &[Datum] {
        &self.rows[at * self.side.width..][..self.side.width]
    }
}

/// Finds the encodings of a row's first `width` values.
#[inline]
pub fn split<'a>(encoded: &'a [u8], width: usize, values: &mut Vec<&'a [u8]>) -> Result<()> {
    let mut decoder = RowDecoder::new(encoded)?;
    if decoder.remaining() < width {
        return Err(damaged_state());
    }
    values.clear();
    for _ in 0..width {
        values.push(decoder.take_encoded()?);
    }
    Ok(())
}

/// Appends the key of a value that is in the row encoding.
#[inline]
pub fn put_key(mut value: &[u8], out: &mut Vec<u8>) -> Result<()> {
    row::take_value(&mut value).map(|value| key::encode(&value, SortOrder::default(), out))
}
