//! Several rows in one value, each behind the end of its key.
//!
//! ```text
//! PACKED  (length, suffix, length, row)…      sorted by suffix
//! SPREAD  count                               the rows are under keys of their own
//! ```

use std::ops::Range;

use super::{Bytes, damaged};
use crate::error::Result;
use crate::types::{Datum, row};

const SPREAD: u8 = 0;
const PACKED: u8 = 1;

/// What the value under a group's key says.
pub enum Packing {
    Packed(Pack),
    Spread { rows: u64 },
}

#[derive(Default)]
pub struct Pack {
    /// Only ever appended to, so it may hold rows that have since been replaced.
    buffer: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    suffix: Range<usize>,
    row: Range<usize>,
}

impl Packing {
    pub fn decode(value: &[u8]) -> Result<Self> {
        let mut input = match value {
            [SPREAD, count @ ..] => {
                return Ok(Self::Spread { rows: row::take_varint(&mut { count })? });
            }
            [PACKED, entries @ ..] => entries,
            _ => return Err(damaged("pack")),
        };
        let mut entries = Vec::with_capacity(value.len() / 16 + 1);
        while !input.is_empty() {
            let mut take = || {
                let length = row::take_sized(&mut input)?.len();
                let end = value.len() - input.len();
                Result::Ok(end - length..end)
            };
            entries.push(Entry { suffix: take()?, row: take()? });
        }
        let mut buffer = Vec::with_capacity(value.len() + 64);
        buffer.extend_from_slice(value);
        Ok(Self::Packed(Pack { buffer, entries }))
    }

    pub fn encode_spread(rows: u64) -> Bytes {
        let mut value = vec![SPREAD];
        row::put_varint(rows, &mut value);
        Bytes::from_slice(&value)
    }
}

impl Pack {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// About what it takes when encoded.
    pub fn bytes(&self) -> usize {
        self.entries.iter().map(|entry| entry.suffix.len() + entry.row.len() + 2).sum()
    }

    fn find(&self, suffix: &[u8]) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| self.buffer[entry.suffix.clone()].cmp(suffix))
    }

    pub fn get(&self, suffix: &[u8]) -> Option<&[u8]> {
        self.find(suffix).ok().map(|place| &self.buffer[self.entries[place].row.clone()])
    }

    pub fn set(&mut self, suffix: &[u8], values: Option<&[Datum]>) {
        let place = self.find(suffix);
        let Some(values) = values else {
            if let Ok(place) = place {
                self.entries.remove(place);
            }
            return;
        };
        let start = self.buffer.len();
        self.buffer.extend_from_slice(suffix);
        row::encode(values, &mut self.buffer);
        let middle = start + suffix.len();
        let entry = Entry { suffix: start..middle, row: middle..self.buffer.len() };
        match place {
            Ok(place) => self.entries[place] = entry,
            Err(place) => self.entries.insert(place, entry),
        }
    }

    /// The suffixes from `from` up to but excluding `to`, with their rows.
    pub fn range(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
    ) -> impl DoubleEndedIterator<Item = (&[u8], &[u8])> + use<'_> {
        let place = |suffix| self.find(suffix).unwrap_or_else(|place| place);
        let start = place(from);
        let end = to.map_or(self.len(), place).max(start);
        let parts = |it: &Entry| (&self.buffer[it.suffix.clone()], &self.buffer[it.row.clone()]);
        self.entries[start..end].iter().map(parts)
    }

    /// `entries` are sorted. A row under a key of its own is a pack of one, without a suffix.
    pub fn encode<'a>(
        entries: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
        scratch: &mut Vec<u8>,
    ) -> Bytes {
        scratch.clear();
        scratch.push(PACKED);
        for part in entries.into_iter().flat_map(<[_; 2]>::from) {
            row::put_sized(part, scratch);
        }
        Bytes::from_slice(scratch)
    }

    /// The encoded rows that are in a stored value.
    pub fn rows(value: &[u8]) -> impl Iterator<Item = Result<&[u8]>> {
        let mut input = value.strip_prefix(&[PACKED]).unwrap_or_default();
        std::iter::from_fn(move || {
            let entry = (!input.is_empty())
                .then(|| row::take_sized(&mut input).and_then(|_| row::take_sized(&mut input)))?;
            Some(entry.inspect_err(|_| input = &[]))
        })
    }
}
