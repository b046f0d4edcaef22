//! Finds the rows of a followed table that has no key.
//!
//! A change names such a row by all its values, and equal rows are interchangeable. The locator is
//! therefore a 128-bit hash of the values, followed by an ordinal. The ordinals of equal rows run
//! from 0 without a hole, so a search finds their number in logarithmic time.

use xxhash_rust::xxh3::xxh3_128;

use super::row_codec::RowCodec;
use crate::error::Result;
use crate::format::keys;
use crate::txn::{Lookup, UncheckedWrites};
use crate::types::{Datum, SortOrder, row};

/// The stored copies of one row.
pub struct Copies {
    pub last: Option<Lookup>,
    /// Where one more copy goes.
    pub next: Lookup,
}

pub fn find(codec: &RowCodec, row: &[Datum], writes: &UncheckedWrites) -> Result<Copies> {
    let (hash, mut buffer) = (hash(codec, row), Vec::new());
    let mut look_up = |ordinal: i64| {
        let ordinal = Datum::Int8(ordinal);
        let values = [&hash, &ordinal].map(|value| (value, SortOrder::default()));
        writes.look_up(
            codec.table(),
            keys::locator(codec.table(), &codec.key, values.into_iter(), &mut buffer),
        )
    };
    // `taken` is an ordinal that has a row, or -1, and `free` is a greater one that has none.
    let (mut taken, mut free) = (-1, 0);
    let mut copies = Copies { last: None, next: look_up(free)? };
    while copies.next.value.is_some() {
        (taken, free) = (free, 2 * free + 1);
        copies.last = Some(std::mem::replace(&mut copies.next, look_up(free)?));
    }
    while free - taken > 1 {
        let middle = taken.midpoint(free);
        match look_up(middle)? {
            found if found.value.is_some() => (taken, copies.last) = (middle, Some(found)),
            found => (free, copies.next) = (middle, found),
        }
    }
    Ok(copies)
}

/// Values that equal their column's `missing` are left out, so adding a column changes no hash.
fn hash(codec: &RowCodec, row: &[Datum]) -> Datum {
    let mut bytes = Vec::with_capacity(128);
    for &place in codec.sent.iter().filter(|place| row[**place] != codec.missing()[**place]) {
        row::put_varint(place as u64, &mut bytes);
        row::put_value(&row[place], &mut bytes);
    }
    Datum::Uuid(xxh3_128(&bytes).to_be_bytes())
}
