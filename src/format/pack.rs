//! Packs: the rows of one group, such as those with one join key, stored as a single value.
//!
//! RocksDB's costs go by the key, so a small group is stored under the prefix that its rows' keys
//! share. Each row is listed with its *suffix*, the rest of its key. A group that grows too large
//! is *spread*: each row gets its own key, and the group's value only counts them.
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
/// Cloning a pack copies its patches, so [`Pack::compact`] keeps their number within this limit.
const MAX_PATCHES: usize = if cfg!(test) { 1 } else { 6 };

/// The decoded value under a group's key.
#[derive(Clone)]
pub enum Packing {
    Packed(Pack),
    Spread { rows: u64 },
}

/// A sorted map from suffixes to encoded rows. Clones share the base, so changing a clone does not
/// copy the rows that stay the same.
#[derive(Clone, Default)]
pub struct Pack {
    /// The entries as they are stored.
    base: Option<Arc<[u8]>>,
    /// The changes to `base`, sorted by suffix. None removes a row.
    patches: Vec<(Bytes, Option<Bytes>)>,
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
            Self::Packed(Pack { base: Some(base), patches }) if patches.is_empty() => {
                out.push(PACKED);
                out.extend_from_slice(base);
            }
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
    #[inline]
    pub fn is_empty(&self) -> bool {
        match self.patches.is_empty() {
            true => self.base.as_ref().is_none_or(|base| base.is_empty()),
            false => self.entries().next().is_none(),
        }
    }

    /// Whether the pack has several rows, which together take more than about `bytes` when encoded.
    pub fn exceeds(&self, bytes: usize) -> bool {
        self.most_bytes() > bytes
            && self.entries().nth(1).is_some()
            && self.entries().map(entry_bytes).sum::<usize>() > bytes
    }

    /// Sets the encoded row under a suffix. None removes the row.
    pub fn set(&mut self, suffix: &[u8], row: Option<Bytes>) {
        match self.patches.binary_search_by(|(patched, _)| patched.as_slice().cmp(suffix)) {
            Ok(place) => self.patches[place].1 = row,
            Err(place) => self.patches.insert(place, (Bytes::from_slice(suffix), row)),
        }
    }

    /// Whether so many more patches would still be few.
    pub fn has_room_for(&self, patches: usize) -> bool {
        self.patches.len() + patches <= MAX_PATCHES
    }

    /// Merges the patches into the base, if they have become many.
    pub fn compact(&mut self, scratch: &mut Vec<u8>) {
        if !self.has_room_for(0) {
            self.merge(std::iter::empty(), scratch);
        }
    }

    /// Builds a new base with the patches and `changes`, which must be sorted by suffix. Of the
    /// changes to one suffix, the last counts.
    pub fn merge<'a>(
        &mut self,
        changes: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
        scratch: &mut Vec<u8>,
    ) {
        scratch.clear();
        let (mut entries, mut changes) = (self.entries(), changes.peekable());
        let mut next = entries.next();
        while let Some((suffix, row)) = changes.next() {
            while let Some(entry) = next.filter(|(stored, _)| *stored <= suffix) {
                if entry.0 != suffix {
                    put_entry(entry, scratch);
                }
                next = entries.next();
            }
            if let Some(row) = row
                && changes.peek().is_none_or(|(later, _)| *later != suffix)
            {
                put_entry((suffix, row), scratch);
            }
        }
        next.into_iter().chain(entries).for_each(|entry| put_entry(entry, scratch));
        *self = Self { base: Some(scratch[..].into()), patches: Vec::new() };
    }

    /// Gives each suffix with its encoded row, in the order of the suffixes.
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut input = self.base.as_deref().unwrap_or_default();
        let stored = std::iter::from_fn(move || {
            (!input.is_empty()).then(|| take_entry(&mut input).expect("the base has been checked"))
        });
        let stored = stored.map(|(suffix, row)| (suffix, Some(row)));
        let patches = self.patches.iter().map(|(suffix, row)| (&suffix[..], row.as_deref()));
        let (mut stored, mut patches) = (stored.peekable(), patches.peekable());
        let merged = std::iter::from_fn(move || {
            let Some(&(patched, _)) = patches.peek() else { return stored.next() };
            stored.next_if(|(suffix, _)| *suffix < patched).or_else(|| {
                stored.next_if(|(suffix, _)| *suffix == patched);
                patches.next()
            })
        });
        merged.filter_map(|(suffix, row)| Some((suffix, row?)))
    }

    /// Appends a pack of `entries`, which must be sorted by suffix. A row of a spread group is
    /// stored as a pack of one entry with an empty suffix.
    pub fn encode<'a>(entries: impl IntoIterator<Item = (&'a [u8], &'a [u8])>, out: &mut Vec<u8>) {
        out.push(PACKED);
        entries.into_iter().for_each(|entry| put_entry(entry, out));
    }

    /// Gives the encoded rows in a stored value. The value of a spread group has none.
    pub fn rows(value: &[u8]) -> impl Iterator<Item = Result<&[u8]>> {
        let (mut input, mut is_damaged) = match value {
            [PACKED, entries @ ..] => (entries, false),
            _ => (&[][..], value.first() != Some(&SPREAD)),
        };
        std::iter::from_fn(move || {
            if std::mem::take(&mut is_damaged) {
                return Some(Err(damaged("pack")));
            }
            let entry = (!input.is_empty()).then(|| take_entry(&mut input))?;
            Some(entry.map(|(_, row)| row).inspect_err(|_| input = &[]))
        })
    }

    /// An upper bound on the encoded size. A row that a patch replaces is counted twice.
    fn most_bytes(&self) -> usize {
        let patches = self.patches.iter();
        let patches =
            patches.map(|(suffix, row)| entry_bytes((suffix, row.as_deref().unwrap_or(&[]))));
        self.base.as_ref().map_or(0, |base| base.len()) + patches.sum::<usize>()
    }
}

#[inline]
fn put_entry((suffix, row): (&[u8], &[u8]), out: &mut Vec<u8>) {
    row::put_sized(suffix, out);
    row::put_sized(row, out);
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

    #[test]
    fn a_value_without_a_known_tag_is_damaged() {
        assert_eq!(Pack::rows(&[SPREAD, 9]).count(), 0);
        for value in [&[][..], &[7, 1, 2]] {
            assert_eq!(Pack::rows(value).collect::<Vec<_>>(), [Err(damaged("pack"))]);
        }
    }

    proptest! {
        #[test]
        fn a_pack_is_a_map_and_its_clones_stay_as_they_were(
            changes in vec((0..8u8, any::<Option<u8>>(), any::<bool>()), 0..30),
        ) {
            let (mut pack, mut model, mut clones) = (Pack::default(), BTreeMap::new(), Vec::new());
            for (suffix, row, compacts) in changes {
                let (key, value) = ([suffix], row.map(|row| [row]));
                if suffix % 3 == 0 {
                    let twice = [(&key[..], Some(&[0][..])), (&key[..], value.as_ref().map(|it| &it[..]))];
                    pack.merge(twice.into_iter(), &mut Vec::new());
                } else {
                    pack.set(&key, value.map(|value| Bytes::from_slice(&value)));
                }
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
