//! Several rows in one value, each behind the end of its key.
//!
//! ```text
//! PACKED  (length, suffix, length, row)…      sorted by suffix
//! SPREAD  count                               the rows are under keys of their own
//! ```

use std::sync::Arc;

use super::{Bytes, StateValue, damaged};
use crate::error::Result;
use crate::types::row;

const SPREAD: u8 = 0;
const PACKED: u8 = 1;
/// Cloning a pack copies its patches, so [`Pack::compact`] leaves no more than this.
const MAX_PATCHES: usize = if cfg!(test) { 1 } else { 6 };

/// What the value under a group's key says.
#[derive(Clone)]
pub enum Packing {
    Packed(Pack),
    Spread { rows: u64 },
}

/// Encoded rows by suffix. A change to a clone copies none of the rows that it leaves alone.
#[derive(Clone, Default)]
pub struct Pack {
    /// The entries as they are stored.
    base: Option<Arc<[u8]>>,
    /// The rows that have been set since, sorted by suffix. An empty one has been removed.
    patches: Vec<(Bytes, Bytes)>,
}

impl Packing {
    pub fn decode(value: &[u8]) -> Result<Self> {
        match value {
            [SPREAD, count @ ..] => Ok(Self::Spread { rows: row::take_varint(&mut { count })? }),
            [PACKED, entries @ ..] => {
                Pack::rows(value).try_for_each(|row| row.map(drop))?;
                Ok(Self::Packed(Pack { base: Some(entries.into()), patches: Vec::new() }))
            }
            _ => Err(damaged("pack")),
        }
    }
}

impl StateValue for Packing {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Packed(pack) => Pack::encode(pack.entries(), out),
            Self::Spread { rows } => {
                out.push(SPREAD);
                row::put_varint(*rows, out);
            }
        }
    }

    fn memory_bytes(&self) -> usize {
        let Self::Packed(pack) = self else { return size_of::<Self>() };
        size_of::<Self>() + pack.most_bytes() + size_of_val(pack.patches.as_slice())
    }
}

impl Pack {
    pub fn is_empty(&self) -> bool {
        self.entries().next().is_none()
    }

    /// Whether it has several rows, which together take more than about this much when encoded.
    pub fn exceeds(&self, bytes: usize) -> bool {
        self.most_bytes() > bytes
            && self.entries().nth(1).is_some()
            && self.entries().map(entry_bytes).sum::<usize>() > bytes
    }

    /// Sets an encoded row, or removes it.
    pub fn set(&mut self, suffix: &[u8], row: Option<Bytes>) {
        let row = row.unwrap_or_default();
        match self.patches.binary_search_by(|(patched, _)| patched.as_slice().cmp(suffix)) {
            Ok(place) => self.patches[place].1 = row,
            Err(place) => self.patches.insert(place, (Bytes::from_slice(suffix), row)),
        }
    }

    /// Merges the patches into the base, if they have become many.
    pub fn compact(&mut self, scratch: &mut Vec<u8>) {
        if self.patches.len() > MAX_PATCHES {
            scratch.clear();
            Self::encode(self.entries(), scratch);
            *self = Self { base: Some(scratch[1..].into()), patches: Vec::new() };
        }
    }

    /// Each suffix with its row, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut input = self.base.as_deref().unwrap_or_default();
        let stored = std::iter::from_fn(move || {
            (!input.is_empty()).then(|| take_entry(&mut input).expect("the base has been checked"))
        });
        let patches = self.patches.iter().map(|(suffix, row)| (&suffix[..], &row[..]));
        let (mut stored, mut patches) = (stored.peekable(), patches.peekable());
        let merged = std::iter::from_fn(move || {
            let Some(&(patched, _)) = patches.peek() else { return stored.next() };
            stored.next_if(|(suffix, _)| *suffix < patched).or_else(|| {
                stored.next_if(|(suffix, _)| *suffix == patched);
                patches.next()
            })
        });
        merged.filter(|(_, row)| !row.is_empty())
    }

    /// `entries` are sorted. A row under a key of its own is a pack of one, without a suffix.
    pub fn encode<'a>(entries: impl IntoIterator<Item = (&'a [u8], &'a [u8])>, out: &mut Vec<u8>) {
        out.push(PACKED);
        for (suffix, row) in entries {
            row::put_sized(suffix, out);
            row::put_sized(row, out);
        }
    }

    /// The encoded rows that are in a stored value.
    pub fn rows(value: &[u8]) -> impl Iterator<Item = Result<&[u8]>> {
        let mut input = value.strip_prefix(&[PACKED]).unwrap_or_default();
        std::iter::from_fn(move || {
            let entry = (!input.is_empty()).then(|| take_entry(&mut input))?;
            Some(entry.map(|(_, row)| row).inspect_err(|_| input = &[]))
        })
    }

    /// An upper bound on its encoded size, which counts a replaced row twice.
    fn most_bytes(&self) -> usize {
        let patches = self.patches.iter().map(|(suffix, row)| entry_bytes((suffix, row)));
        self.base.as_ref().map_or(0, |base| base.len()) + patches.sum::<usize>()
    }
}

#[inline]
fn take_entry<'a>(input: &mut &'a [u8]) -> Result<(&'a [u8], &'a [u8])> {
    Ok((row::take_sized(input)?, row::take_sized(input)?))
}

fn entry_bytes((suffix, row): (&[u8], &[u8])) -> usize {
    suffix.len() + row.len() + 2
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_pack_is_a_map_and_its_clones_stay_as_they_were(
            changes in vec((0..8u8, any::<Option<u8>>(), any::<bool>()), 0..30),
        ) {
            let (mut pack, mut model, mut clones) = (Pack::default(), BTreeMap::new(), Vec::new());
            for (suffix, row, compacts) in changes {
                pack.set(&[suffix], row.map(|row| Bytes::from_slice(&[row])));
                model.insert(suffix, row);
                if compacts {
                    pack.compact(&mut Vec::new());
                }
                clones.push((Packing::Packed(pack.clone()), model.clone()));
            }
            for (packing, model) in clones {
                let mut encoded = Vec::new();
                packing.encode(&mut encoded);
                let Ok(Packing::Packed(pack)) = Packing::decode(&encoded) else { panic!() };
                let found: Vec<_> = pack.entries().map(|(suffix, row)| (suffix[0], row[0])).collect();
                let rows = model.into_iter().filter_map(|(suffix, row)| Some((suffix, row?)));
                prop_assert_eq!(found, rows.collect::<Vec<_>>());
            }
        }
    }
}
