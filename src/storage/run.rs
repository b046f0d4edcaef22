//! A sorted run: writes in key order, which lie in a few blocks of memory.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::writes::TOMBSTONE;
use super::{Batch, WriteCursor, Writes};
use crate::error::{Result, bail};
use crate::format::{Bytes, KeyRange, WriteRef, keys};
use crate::types::row::{put_varint, take_varint};

/// In a shorter run a binary search is as quick as building a hash table.
const MIN_HASHED_ENTRIES: usize = 64;
/// A binary search takes about as long as adding this many keys to the hash table.
const ENTRIES_PER_SEARCH: usize = 8;
/// A shorter run stays in the processor's cache, and needs no fences.
const MIN_FENCED_ENTRIES: usize = 1024;
const ENTRIES_PER_FENCE: usize = 8;
/// A binary search without fences takes about as long as making them for this many keys.
const FENCED_ENTRIES_PER_SEARCH: usize = 2048;
/// What a write takes in `extents`, in the fences and in the hash table.
const ENTRY_BYTES: usize = 26;
/// Fewer writes than this are copied into a run, which leaves no memory unused.
const MIN_ADOPTED_BYTES: usize = 1 << 20;
/// Fewer keys are not worth the two binary searches that precede a walk.
const MIN_KEYS_TO_WALK: usize = 16;
const MAX_STEPS_PER_KEY: usize = 4;

pub(super) static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A run has at most one write of each key. A write's *place* is its index in key order.
#[derive(Default)]
pub struct Run {
    blocks: Vec<Vec<u8>>,
    extents: Vec<WriteExtent>,
    data_bytes: usize,
    /// The bytes in `blocks` that belong to no write of the run.
    unused_bytes: usize,
    /// A hash table from keys to their places. It is built once there have been many reads by key.
    places: OnceLock<HashTable<u32>>,
    /// The reads by key that have done without the hash table.
    searches: AtomicUsize,
    /// The [leading bytes](keys::leading_bytes) of every few keys. A binary search among these misses
    /// the processor's cache far less often. They too are made once there have been some searches.
    fences: OnceLock<Vec<u128>>,
    unfenced_searches: AtomicUsize,
}

/// Locates one write in a run's blocks. The value follows the key.
#[derive(Clone, Copy)]
pub(super) struct WriteExtent {
    pub block: u32,
    pub start: u32,
    pub key_bytes: u32,
    /// It is [`TOMBSTONE`] if there is no value.
    pub value_bytes: u32,
}

impl WriteExtent {
    #[inline]
    fn key(self, blocks: &[Vec<u8>]) -> &[u8] {
        &blocks[self.block as usize][self.start as usize..][..self.key_bytes as usize]
    }

    #[inline]
    pub fn entry(self, blocks: &[Vec<u8>]) -> WriteRef<'_> {
        let bytes = &blocks[self.block as usize][self.start as usize..];
        let (key, rest) = bytes.split_at(self.key_bytes as usize);
        (key, (self.value_bytes != TOMBSTONE).then(|| &rest[..self.value_bytes as usize]))
    }

    #[inline]
    pub fn data_bytes(&self) -> usize {
        let value_bytes = if self.value_bytes == TOMBSTONE { 0 } else { self.value_bytes };
        self.key_bytes as usize + value_bytes as usize
    }
}

impl From<Writes> for Run {
    /// Keeps the last write of each key. Many writes are left where they are, and only their extents
    /// are sorted.
    fn from(writes: Writes) -> Self {
        if writes.memory_bytes() < MIN_ADOPTED_BYTES {
            return Self::sorted(Batch::from(&writes));
        }
        // Writes come in stretches of one relation and vnode, which are mostly sorted already.
        let (unsorted, mut blocks) = (Vec::from_iter(writes.extents()), writes.into_blocks());
        let header = |extent: &WriteExtent| keys::header(extent.key(&blocks));
        let stretches = unsorted.chunk_by(|a, b| header(a) == header(b));
        let mut stretches: Vec<_> = stretches.map(|it| (header(&it[0]), it)).collect();
        stretches.sort_by_key(|(header, _)| *header);
        let (mut extents, mut alike) = (Vec::with_capacity(unsorted.len()), Vec::new());
        for stretches in stretches.chunk_by(|a, b| a.0 == b.0) {
            stretches.iter().for_each(|(_, stretch)| alike.extend_from_slice(stretch));
            if !alike.is_sorted_by(|a, b| a.key(&blocks) < b.key(&blocks)) {
                alike.sort_by_key(|extent| extent.key(&blocks));
                alike.reverse();
                alike.dedup_by_key(|extent| extent.key(&blocks));
                alike.reverse();
            }
            extents.append(&mut alike);
        }
        blocks.iter_mut().filter(|it| it.len() < it.capacity() / 2).for_each(Vec::shrink_to_fit);
        let data_bytes = extents.iter().map(WriteExtent::data_bytes).sum();
        let unused_bytes = blocks.iter().map(Vec::capacity).sum::<usize>() - data_bytes;
        let run = Self { blocks, extents, data_bytes, unused_bytes, ..Self::default() };
        if unused_bytes > data_bytes { run.compacted() } else { run }
    }
}

impl Run {
    pub(super) fn with_capacity(entries: usize, bytes: usize) -> Self {
        let (blocks, extents) = (vec![Vec::with_capacity(bytes)], Vec::with_capacity(entries));
        Self { blocks, extents, ..Self::default() }
    }

    /// Appends a write in the form that [`Self::decode`] reads, and returns where its key lies.
    #[inline]
    pub(super) fn encode((key, value): WriteRef<'_>, out: &mut Vec<u8>) -> Range<usize> {
        put_varint(key.len() as u64, out);
        put_varint(value.map_or(0, |value| value.len() as u64 + 1), out);
        let start = out.len();
        out.extend_from_slice(key);
        out.extend_from_slice(value.unwrap_or_default());
        start..start + key.len()
    }

    /// Makes a run of a block of encoded writes, which must be sorted.
    pub(super) fn decode(block: Vec<u8>) -> Result<Self> {
        let (mut rest, mut extents, mut data_bytes) = (&block[..], Vec::with_capacity(128), 0);
        while !rest.is_empty() {
            let (key_bytes, value_bytes) = (take_varint(&mut rest)?, take_varint(&mut rest)?);
            let extent = WriteExtent {
                block: 0,
                start: (block.len() - rest.len()) as u32,
                key_bytes: key_bytes as u32,
                value_bytes: value_bytes.checked_sub(1).map_or(TOMBSTONE, |bytes| bytes as u32),
            };
            if rest.split_off(..extent.data_bytes()).is_none() {
                bail!(DataCorrupted, "a temporary file is damaged");
            }
            data_bytes += extent.data_bytes();
            extents.push(extent);
        }
        let unused_bytes = block.len() - data_bytes;
        Ok(Self { blocks: vec![block], extents, data_bytes, unused_bytes, ..Self::default() })
    }

    fn compacted(&self) -> Self {
        let mut run = Self::with_capacity(self.len(), self.data_bytes);
        self.entries().for_each(|(key, value)| run.push(key, value));
        run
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
        if self.blocks.last().is_none_or(|block| block.len() > u32::MAX as usize) {
            self.blocks.push(Vec::new());
        }
        let length = |part: &[u8]| u32::try_from(part.len()).expect("a write is shorter than 4 GB");
        let number = self.blocks.len() - 1;
        let block = &mut self.blocks[number];
        let extent = WriteExtent {
            block: number as u32,
            start: block.len() as u32,
            key_bytes: length(key),
            value_bytes: value.map_or(TOMBSTONE, length),
        };
        block.extend_from_slice(key);
        block.extend_from_slice(value.unwrap_or_default());
        self.data_bytes += extent.data_bytes();
        self.extents.push(extent);
    }

    pub fn len(&self) -> usize {
        self.extents.len()
    }

    pub fn is_empty(&self) -> bool {
        self.extents.is_empty()
    }

    /// The size of the keys and values alone.
    pub fn data_bytes(&self) -> usize {
        self.data_bytes
    }

    pub fn memory_bytes(&self) -> usize {
        self.data_bytes + self.unused_bytes + ENTRY_BYTES * self.len()
    }

    #[inline]
    pub(super) fn entry(&self, place: usize) -> WriteRef<'_> {
        self.extents[place].entry(&self.blocks)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = WriteRef<'_>> {
        (0..self.len()).map(|place| self.entry(place))
    }

    /// Returns None if the run has no write of the key, and `Some(None)` for a tombstone.
    #[inline]
    pub(super) fn get(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        let place = if !self.is_worth_hashing() {
            Some(self.first_from(key))
                .filter(|place| *place < self.len() && self.key(*place) == key)?
        } else {
            let places = self.places.get_or_init(|| self.hash_keys());
            *places.find(HASHER.hash_one(key), |place| self.key(*place as usize) == key)? as usize
        };
        Some(self.entry(place).1)
    }

    /// Counts a read by key, and tells whether it should use the hash table.
    #[inline]
    fn is_worth_hashing(&self) -> bool {
        self.places.get().is_some()
            || (self.len() >= MIN_HASHED_ENTRIES
                && self.searches.fetch_add(1, Relaxed) >= self.len() / ENTRIES_PER_SEARCH)
    }

    /// Looks up the keys at `wanted` of `keys`, which must be sorted. It gives each write that it
    /// finds to `take`, and leaves the other keys in `wanted`.
    pub(super) fn get_many(
        &self,
        keys: &[Bytes],
        wanted: &mut Vec<usize>,
        take: &mut impl FnMut(usize, Option<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        // If the run has few writes among the keys, walking along both saves the hash table.
        let mut walked = match wanted[..] {
            [first, .., last] if wanted.len() >= MIN_KEYS_TO_WALK => Some(
                self.first_from(&keys[first])..self.len().min(self.first_from(&keys[last]) + 1),
            ),
            _ => None,
        };
        walked.take_if(|places| places.len() > MAX_STEPS_PER_KEY * wanted.len());
        let mut outcome = Ok(());
        wanted.retain(|&at| {
            let found = match &mut walked {
                Some(places) => self.walk_to(&keys[at], places),
                None => self.get(&keys[at]),
            };
            if let Some(Err(error)) = found.map(|value| take(at, value)) {
                outcome = Err(error);
            }
            found.is_none()
        });
        outcome
    }

    /// Does what [`Self::get`] does among `places`, and removes those up to the key.
    #[inline]
    fn walk_to(&self, key: &[u8], places: &mut Range<usize>) -> Option<Option<&[u8]>> {
        while places.start < places.end {
            let order = self.key(places.start).cmp(key);
            places.start += usize::from(order.is_le());
            if order.is_ge() {
                return order.is_eq().then(|| self.entry(places.start - 1).1);
            }
        }
        None
    }

    /// The places of the keys in a range.
    pub(super) fn places_in(&self, range: &KeyRange) -> Range<usize> {
        self.first_from(&range.start)..self.first_from(&range.end)
    }

    /// The size of the keys and values in a range.
    pub(super) fn bytes_in(&self, range: &KeyRange) -> usize {
        self.places_in(range).map(|place| self.extents[place].data_bytes()).sum()
    }

    /// The place of the first key that is not less than `key`.
    pub(super) fn first_from(&self, key: &[u8]) -> usize {
        let Range { start: mut low, end: mut high } = self.fenced_places(key);
        while low < high {
            let middle = low.midpoint(high);
            if self.key(middle) < key { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Returns a range of places. The keys before it are less than `key`, and those after it greater.
    #[inline]
    fn fenced_places(&self, key: &[u8]) -> Range<usize> {
        let is_worth_fencing = self.fences.get().is_some()
            || (self.len() >= MIN_FENCED_ENTRIES
                && self.unfenced_searches.fetch_add(1, Relaxed)
                    > self.len() / FENCED_ENTRIES_PER_SEARCH);
        if !is_worth_fencing {
            return 0..self.len();
        }
        let fences = self.fences.get_or_init(|| {
            let places = (0..self.len()).step_by(ENTRIES_PER_FENCE);
            places.map(|place| keys::leading_bytes(self.key(place))).collect()
        });
        let leading = keys::leading_bytes(key);
        let first = fences.partition_point(|fence| *fence < leading);
        let equal = match fences.get(first) == Some(&leading) {
            true => fences[first..].partition_point(|fence| *fence == leading),
            false => 0,
        };
        let start = (first * ENTRIES_PER_FENCE).saturating_sub(ENTRIES_PER_FENCE - 1);
        start..self.len().min((first + equal) * ENTRIES_PER_FENCE)
    }

    #[inline]
    fn key(&self, place: usize) -> &[u8] {
        self.extents[place].key(&self.blocks)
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::catalog::Vnode;
    use crate::plan::RelationId;

    fn key(number: u32) -> Bytes {
        keys::stored(RelationId(1), Vnode((number / 1000) as u16), &number.to_be_bytes())
    }

    #[test]
    fn a_run_of_many_writes_has_the_last_of_each_key() {
        // With few distinct keys, most of the blocks' memory is unused, so they are not kept.
        for (distinct, is_copied) in [(29_000, false), (3000, true)] {
            let (mut writes, mut model) = (Writes::default(), BTreeMap::new());
            for number in 0..30_000_u32 {
                let key = key((number + 12_345) % distinct);
                let value = (number % 7 > 0).then(|| vec![number as u8; number as usize % 90]);
                writes.push(&key, value.as_deref());
                model.insert(key, value);
            }
            let run = Run::from(writes);
            assert!(
                run.entries().eq(model.iter().map(|(key, value)| (&key[..], value.as_deref())))
            );
            assert_eq!(run.blocks.len() == 1, is_copied);
            assert_eq!(run.bytes_in(&keys::everything()), run.data_bytes());
        }
    }

    #[test]
    fn fences_lead_to_the_first_key_even_among_keys_that_begin_alike() {
        // Half of the keys share their leading bytes with 99 others.
        let long_key = |number: u32| match number % 200 < 100 {
            true => key(number),
            false => [&key(number / 100 * 100)[..], &[0; 8], &number.to_be_bytes()].concat().into(),
        };
        let mut run = Run::default();
        (1..=3001).for_each(|number| run.push(&long_key(2 * number), None));
        for number in 0..6100 {
            let expected = (number as usize).saturating_sub(1) / 2;
            assert_eq!(run.first_from(&long_key(number)), expected.min(run.len()));
        }
        assert!(run.fences.get().is_some());
    }

    #[test]
    fn many_keys_are_found_whether_they_are_dense_or_sparse() {
        let mut run = Run::default();
        let value = |number: u32| number.is_multiple_of(2).then(|| number.to_be_bytes());
        (30..3000)
            .step_by(3)
            .for_each(|it| run.push(&key(it), value(it).as_ref().map(|it| &it[..])));
        for (step, end) in [(1, 3100), (2, 2001), (5, 40), (100, 3100)] {
            let numbers = Vec::from_iter((0..end).step_by(step));
            let keys = Vec::from_iter(numbers.iter().copied().map(key));
            let (mut wanted, mut found) = (Vec::from_iter(0..keys.len()), Vec::new());
            let mut take = |at: usize, stored: Option<&[u8]>| {
                assert_eq!(stored, value(numbers[at]).as_ref().map(|it| &it[..]));
                found.push(at);
                Ok(())
            };
            run.get_many(&keys, &mut wanted, &mut take).unwrap();
            let is_stored =
                |at: &usize| numbers[*at] % 3 == 0 && (30..3000).contains(&numbers[*at]);
            assert_eq!((found, wanted), (0..keys.len()).partition(is_stored));
        }
    }
}
