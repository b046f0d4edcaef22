//! Writes in key order, packed end to end in memory.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Batch, Cursor, KeyRange};
use crate::error::Result;

/// In a shorter run a binary search is as quick as building a hash table.
const MIN_HASHED_ENTRIES: usize = 64;
/// What an entry takes in `ends` and in the hash table.
const ENTRY_BYTES: usize = 24;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Each key is there once. An empty value is a deletion, since no stored value is empty.
#[derive(Default)]
pub struct Run {
    bytes: Vec<u8>,
    /// Where each key ends, and where its value does.
    ends: Vec<(usize, usize)>,
    /// The place of each key. The first read by key builds it.
    places: OnceLock<HashTable<u32>>,
}

impl Run {
    pub(super) fn with_capacity(entries: usize, bytes: usize) -> Self {
        let (bytes, ends) = (Vec::with_capacity(bytes), Vec::with_capacity(entries));
        Self { bytes, ends, places: OnceLock::new() }
    }

    /// The batch clears no range.
    pub fn sorted(mut batch: Batch<'_>) -> Self {
        let entries = batch.sorted();
        let sizes = entries.iter().map(|(key, value)| key.len() + value.map_or(0, <[u8]>::len));
        let mut run = Self::with_capacity(entries.len(), sizes.sum());
        entries.iter().for_each(|(key, value)| run.push(key, value.unwrap_or_default()));
        run
    }

    /// Appends all that a cursor gives.
    pub fn extend(&mut self, mut cursor: Cursor<'_>) -> Result<()> {
        while let Some((key, value)) = cursor.next()? {
            self.push(key, value);
        }
        Ok(())
    }

    /// The key is greater than all before it.
    #[inline]
    pub(super) fn push(&mut self, key: &[u8], value: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
        self.ends.push((self.bytes.len() - value.len(), self.bytes.len()));
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The size of the keys and values alone.
    pub fn data_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + ENTRY_BYTES * self.len()
    }

    #[inline]
    pub(super) fn entry(&self, place: usize) -> Option<(&[u8], &[u8])> {
        let &(key_end, end) = self.ends.get(place)?;
        Some((&self.bytes[self.start(place)..key_end], &self.bytes[key_end..end]))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        (0..self.len()).filter_map(|place| self.entry(place))
    }

    #[inline]
    pub(super) fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let place = if self.len() < MIN_HASHED_ENTRIES {
            self.first_from(key)
        } else {
            let places = self.places.get_or_init(|| self.hash_keys());
            *places.find(HASHER.hash_one(key), |place| self.key(*place as usize) == key)? as usize
        };
        self.entry(place).filter(|(found, _)| *found == key).map(|(_, value)| value)
    }

    /// The places of the keys in a range.
    pub(super) fn places_in(&self, range: &KeyRange) -> Range<usize> {
        self.first_from(&range.start)..self.first_from(&range.end)
    }

    /// The size of the keys and values in a range.
    pub(super) fn bytes_in(&self, range: &KeyRange) -> usize {
        let places = self.places_in(range);
        self.start(places.end).saturating_sub(self.start(places.start))
    }

    /// The place of the first key that is not less than `key`.
    pub(super) fn first_from(&self, key: &[u8]) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.key(middle) < key { low = middle + 1 } else { high = middle }
        }
        low
    }

    #[inline]
    fn start(&self, place: usize) -> usize {
        place.checked_sub(1).map_or(0, |before| self.ends[before].1)
    }

    #[inline]
    fn key(&self, place: usize) -> &[u8] {
        &self.bytes[self.start(place)..self.ends[place].0]
    }

    fn hash_keys(&self) -> HashTable<u32> {
        let hash = |place: &u32| HASHER.hash_one(self.key(*place as usize));
        let mut places = HashTable::with_capacity(self.len());
        for place in 0..self.len() as u32 {
            places.insert_unique(hash(&place), place, hash);
        }
        places
    }
}
