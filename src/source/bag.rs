//! Finds the rows of a followed table that has no key.
//!
//! A change names such a row by all its values, and equal rows are interchangeable. The locator is
//! therefore a 128-bit hash of the values, followed by an ordinal. The ordinals of equal rows run
//! from 0 without a hole, so a search finds their number in logarithmic time.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::row_codec::RowCodec;
use crate::error::Result;
use crate::format::keys;
use crate::txn::{Lookup, UncheckedWrites};
use crate::types::{Datum, SortOrder, row};

const MAX_REMEMBERED: usize = 10_000;

/// The stored copies of one row.
pub struct Copies {
    pub last: Option<Lookup>,
    /// Where one more copy goes.
    pub next: Lookup,
}

/// Remembers how many copies of some rows there were, so that a search can start there.
#[derive(Default)]
pub struct Bag {
    counts: HashMap<u128, i64>,
}

impl Bag {
    pub fn find(
        &mut self,
        codec: &RowCodec,
        row: &[Datum],
        writes: &UncheckedWrites,
    ) -> Result<Copies> {
        let (hash, mut buffer) = (hash(codec, row), Vec::new());
        let mut look_up = |ordinal: i64| {
            let values = [Datum::Uuid(hash.to_be_bytes()), Datum::Int8(ordinal)];
            let values = values.iter().map(|value| (value, SortOrder::default()));
            writes.look_up(
                codec.table(),
                keys::locator(codec.table(), &codec.key, values, &mut buffer),
            )
        };
        // `taken` is an ordinal that has a row, or -1, and `free` is a greater one that has none.
        // The search gallops from the guess until it has both, and then bisects.
        let (mut taken, mut last, mut next) = (-1, None, None);
        let (mut probe, mut stride) = (self.counts.get(&hash).copied().unwrap_or(0), 1);
        loop {
            match look_up(probe)? {
                found if found.value.is_some() => (taken, last) = (probe, Some(found)),
                found => next = Some((probe, found)),
            }
            probe = match next.take_if(|(free, _)| *free == taken + 1) {
                Some((count, next)) => {
                    self.remember(hash, count);
                    return Ok(Copies { last, next });
                }
                None => match (&last, &next) {
                    (_, None) => taken + stride,
                    (None, Some((free, _))) => (free - stride).max(0),
                    (Some(_), Some((free, _))) => taken.midpoint(*free),
                },
            };
            stride *= 2;
        }
    }

    fn remember(&mut self, hash: u128, count: i64) {
        if self.counts.len() == MAX_REMEMBERED {
            self.counts.clear();
        }
        if count > 1 {
            self.counts.insert(hash, count);
        }
    }
}

/// Values that equal their column's `missing` are left out, and integers count as `bigint`. So no
/// hash changes when a column is added or widened.
fn hash(codec: &RowCodec, row: &[Datum]) -> u128 {
    let mut bytes = Vec::with_capacity(128);
    for &place in codec.sent.iter().filter(|place| row[**place] != codec.missing()[**place]) {
        row::put_varint(place as u64, &mut bytes);
        let wide = row[place].as_i64().map(Datum::Int8);
        row::put_value(wide.as_ref().unwrap_or(&row[place]), &mut bytes);
    }
    xxh3_128(&bytes)
}
