//! A sorted run: writes in key order, packed end to end in memory.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Batch, WriteCursor};
use crate::error::Result;
use crate::format::{KeyRange, WriteRef};

/// In a shorter run a binary search is as quick as building a hash table.
const MIN_HASHED_ENTRIES: usize = 64;
/// What a write takes in `extents` and in the hash table.
const ENTRY_BYTES: usize = 24;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A run has at most one write of each key. A write's *place* is its index in key order.
#[derive(Default)]
pub struct Run {
    bytes: Vec<u8>,
    extents: Vec<WriteExtent>,
    /// A hash table from keys to their places. The first read by key builds it.
    places: OnceLock<HashTable<u32>>,
}

/// Locates one write in a run's `bytes`. The write starts where the previous one ends.
struct WriteExtent {
    end: usize,
    key_bytes: u32,
    is_tombstone: bool,
}

impl Run {
    pub(super) fn with_capacity(entries: usize, bytes: usize) -> Self {
        let (bytes, extents) = (Vec::with_capacity(bytes), Vec::with_capacity(entries));
        Self { bytes, extents, places: OnceLock::new() }
    }

    /// Keeps the last write of each key in the batch.
    pub fn sorted(batch: Batch<'_>) -> Self {
        let entries = batch.into_sorted();
        let sizes = entries.iter().map(|(key, value)| key.len() + value.map_or(0, <[u8]>::len));
        let mut run = Self::with_capacity(entries.len(), sizes.sum());
        entries.iter().for_each(|(key, value)| run.push(key, *value));
        run
    }

    /// Appends the writes of a cursor, whose keys must be greater than all in the run.
    pub fn extend(&mut self, mut cursor: WriteCursor) -> Result<()> {
        while let Some((key, value)) = cursor.next()? {
            self.push(key, value);
        }
        Ok(())
    }

    /// Appends a write, whose key must be greater than all in the run.
    #[inline]
    pub(super) fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        debug_assert!(self.is_empty() || self.key(self.len() - 1) < key, "a run is out of order");
        self.bytes.extend_from_slice(key);
        if let Some(value) = value {
            self.bytes.extend_from_slice(value);
        }
        let key_bytes = u32::try_from(key.len()).expect("a key is shorter than 4 GB");
        self.extents.push(WriteExtent {
            end: self.bytes.len(),
            key_bytes,
            is_tombstone: value.is_none(),
        });
    }

    pub fn len(&self) -> usize {
        self.extents.len()
    }

    pub fn is_empty(&self) -> bool {
        self.extents.is_empty()
    }

    /// The size of the keys and values alone.
    pub fn data_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + ENTRY_BYTES * self.len()
    }

    #[inline]
    pub(super) fn entry(&self, place: usize) -> WriteRef<'_> {
        let WriteExtent { end, key_bytes, is_tombstone } = self.extents[place];
        let (key, value) = self.bytes[self.start(place)..end].split_at(key_bytes as usize);
        (key, (!is_tombstone).then_some(value))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = WriteRef<'_>> {
        (0..self.len()).map(|place| self.entry(place))
    }

    /// Returns None if the run has no write of the key, and `Some(None)` for a tombstone.
    #[inline]
    pub(super) fn get(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        let place = if self.len() < MIN_HASHED_ENTRIES {
            Some(self.first_from(key))
                .filter(|place| *place < self.len() && self.key(*place) == key)?
        } else {
            let places = self.places.get_or_init(|| self.hash_keys());
            *places.find(HASHER.hash_one(key), |place| self.key(*place as usize) == key)? as usize
        };
        Some(self.entry(place).1)
    }

    /// The places of the keys in a range.
    pub(super) fn places_in(&self, range: &KeyRange) -> Range<usize> {
        self.first_from(&range.start)..self.first_from(&range.end)
    }

    /// The size of the keys and values in a range.
    pub(super) fn bytes_in(&self, range: &KeyRange) -> usize {
        let places = self.places_in(range);
        if places.is_empty() { 0 } else { self.start(places.end) - self.start(places.start) }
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
        place.checked_sub(1).map_or(0, |before| self.extents[before].end)
    }

    #[inline]
    fn key(&self, place: usize) -> &[u8] {
        let start = self.start(place);
        &self.bytes[start..start + self.extents[place].key_bytes as usize]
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
