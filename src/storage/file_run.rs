//! A sorted run on disk. It is written once, in key order, and is neither compressed nor synced.
//!
//! The run is a list of *segments*, each of which is one append to a run file:
//!
//! ```text
//! block, block, …   the writes
//! directory         the last key of each block, and the block's offsets
//! filter            a Bloom filter of the segment's keys
//! ```
//!
//! Memory holds only the last key of each segment, and the filters while their budget lasts. The
//! operating system caches the rest.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use super::run::HASHER;
use super::{Direction, Extent, Run, RunFile, Scratch};
use crate::error::Result;
use crate::format::{Bytes, KeyRange, WriteRef};
use crate::memory::Claim;
use crate::types::row::{put_varint, take_varint};

/// Blocks are small because a read by key decodes a whole one.
const BLOCK_BYTES: usize = if cfg!(test) { 32 } else { 4 << 10 };
const SEGMENT_BYTES: usize = if cfg!(test) { 128 } else { 256 << 10 };
/// A key sets this many bits in one word of the filter, so a test reads only that word.
const BITS_PER_KEY: u32 = 5;
/// This lets about one in a hundred other keys pass.
const KEYS_PER_WORD: usize = 5;
const WORD_BYTES: usize = size_of::<u64>();

pub struct FileRun {
    segments: Vec<Segment>,
    filter_memory: Claim,
}

struct Segment {
    file: Arc<RunFile>,
    last_key: Bytes,
    start: u64,
    directory: Extent,
    filter: Extent,
    held_filter: Option<Box<[u8]>>,
}

/// Appends writes to a run, which gets them a segment at a time.
pub struct FileRunWriter<'a> {
    run: &'a mut FileRun,
    file: Arc<RunFile>,
    segment: Vec<u8>,
    block_start: usize,
    last_key: Range<usize>,
    directory: Vec<u8>,
    hashes: Vec<u64>,
}

/// A position in a run. Each of its ranges holds what is still to come at one level.
pub(super) struct FileCursor {
    run: Arc<FileRun>,
    range: KeyRange,
    segments: Range<usize>,
    segment: usize,
    directory: Run,
    blocks: Range<usize>,
    block: Run,
    places: Range<usize>,
    place: usize,
}

impl FileRun {
    pub fn new(scratch: &Scratch) -> Self {
        Self { segments: Vec::new(), filter_memory: scratch.memory().spill_filters.claim() }
    }

    /// The writer's keys must be greater than all in the run.
    pub fn writer(&mut self, file: Arc<RunFile>) -> FileRunWriter<'_> {
        let (segment, block_start, last_key, directory, hashes) = Default::default();
        FileRunWriter { run: self, file, segment, block_start, last_key, directory, hashes }
    }

    pub fn last_key(&self) -> Option<&[u8]> {
        self.segments.last().map(|segment| &segment.last_key[..])
    }

    /// The size of the segments that end in a range.
    pub(super) fn bytes_in(&self, range: &KeyRange) -> u64 {
        let places = self.segment_of(&range.start)..self.segment_of(&range.end);
        places.map(|place| &self.segments[place]).map(|it| it.directory.start - it.start).sum()
    }

    /// Returns None if the run has no write of the key, and `Some(None)` for a tombstone.
    pub(super) fn read<T>(
        &self,
        key: &[u8],
        decode: &mut impl FnMut(&[u8]) -> Result<T>,
    ) -> Result<Option<Option<T>>> {
        let Some(segment) = self.segments.get(self.segment_of(key)) else { return Ok(None) };
        if !segment.may_have(key)? {
            return Ok(None);
        }
        let directory = segment.read_directory()?;
        let block = segment.read_block(&directory, directory.first_from(key))?;
        block.get(key).map(|value| value.map(decode).transpose()).transpose()
    }

    fn segment_of(&self, key: &[u8]) -> usize {
        self.segments.partition_point(|segment| *segment.last_key < *key)
    }
}

impl Segment {
    fn may_have(&self, key: &[u8]) -> Result<bool> {
        let filter_bytes = (self.filter.end - self.filter.start) as usize;
        let (offset, bits) = filter_bits(HASHER.hash_one(key), filter_bytes);
        let word = match &self.held_filter {
            Some(filter) => word_at(filter, offset),
            None => {
                let start = self.filter.start + offset as u64;
                word_at(&self.file.read(&(start..start + WORD_BYTES as u64))?, 0)
            }
        };
        Ok(word & bits == bits)
    }

    fn read_directory(&self) -> Result<Run> {
        Run::decode(self.file.read(&self.directory)?)
    }

    fn read_block(&self, directory: &Run, place: usize) -> Result<Run> {
        let mut offsets = directory.entry(place).1.unwrap_or_default();
        let (start, end) = (take_varint(&mut offsets)?, take_varint(&mut offsets)?);
        Run::decode(self.file.read(&(self.start + start..self.start + end))?)
    }
}

impl FileRunWriter<'_> {
    #[inline]
    pub fn push(&mut self, (key, value): WriteRef<'_>) -> Result<()> {
        self.last_key = Run::encode((key, value), &mut self.segment);
        self.hashes.push(HASHER.hash_one(key));
        if self.segment.len() >= self.block_start + BLOCK_BYTES {
            self.end_block();
        }
        if self.segment.len() >= SEGMENT_BYTES { self.end_segment() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        if self.segment.is_empty() { Ok(()) } else { self.end_segment() }
    }

    fn end_block(&mut self) {
        let mut offsets = Vec::new();
        put_varint(self.block_start as u64, &mut offsets);
        put_varint(self.segment.len() as u64, &mut offsets);
        Run::encode((&self.segment[self.last_key.clone()], Some(&offsets)), &mut self.directory);
        self.block_start = self.segment.len();
    }

    fn end_segment(&mut self) -> Result<()> {
        if self.block_start < self.segment.len() {
            self.end_block();
        }
        let mut filter = vec![0; self.hashes.len().div_ceil(KEYS_PER_WORD) * WORD_BYTES];
        for hash in self.hashes.drain(..) {
            let (offset, bits) = filter_bits(hash, filter.len());
            let word = word_at(&filter, offset) | bits;
            filter[offset..][..WORD_BYTES].copy_from_slice(&word.to_le_bytes());
        }
        let blocks_bytes = self.segment.len() as u64;
        self.segment.append(&mut self.directory);
        self.segment.extend_from_slice(&filter);
        let Range { start, end } = self.file.append(&self.segment)?;
        let filter_start = end - filter.len() as u64;
        let is_held = self.run.filter_memory.try_take(filter.len());
        self.run.segments.push(Segment {
            file: self.file.clone(),
            last_key: self.segment[self.last_key.clone()].into(),
            start,
            directory: start + blocks_bytes..filter_start,
            filter: filter_start..end,
            held_filter: is_held.then(|| filter.into()),
        });
        self.segment.clear();
        self.block_start = 0;
        Ok(())
    }
}

impl FileCursor {
    /// Returns None if the whole run lies before the range.
    pub fn new(run: &Arc<FileRun>, range: &KeyRange) -> Option<Self> {
        let end = run.segments.len().min(run.segment_of(&range.end) + 1);
        let segments = run.segment_of(&range.start)..end;
        let (segment, directory, blocks, block, places, place) = Default::default();
        let (run, range) = (run.clone(), range.clone());
        let cursor =
            Self { run, range, segments, segment, directory, blocks, block, places, place };
        (!cursor.segments.is_empty()).then_some(cursor)
    }

    /// Moves to the next write, and returns false at the end.
    #[inline]
    pub fn step(&mut self, direction: Direction) -> Result<bool> {
        loop {
            if let Some(place) = direction.take(&mut self.places) {
                self.place = place;
                return Ok(true);
            }
            if !self.read_next_block(direction)? {
                return Ok(false);
            }
        }
    }

    /// Makes the next step of a forward cursor skip the keys before `key`.
    pub fn skip_to(&mut self, key: &[u8]) {
        self.range.start = key.into();
        self.segments.start = self.segments.start.max(self.run.segment_of(key));
        self.blocks.start = self.blocks.start.max(self.directory.first_from(key));
        self.places.start = self.places.start.max(self.block.first_from(key));
    }

    #[inline]
    pub fn entry(&self) -> WriteRef<'_> {
        self.block.entry(self.place)
    }

    fn read_next_block(&mut self, direction: Direction) -> Result<bool> {
        loop {
            if let Some(place) = direction.take(&mut self.blocks) {
                self.block = self.run.segments[self.segment].read_block(&self.directory, place)?;
                self.places = self.block.places_in(&self.range);
                return Ok(true);
            }
            let Some(segment) = direction.take(&mut self.segments) else { return Ok(false) };
            (self.segment, self.directory) =
                (segment, self.run.segments[segment].read_directory()?);
            // The block whose last key lies beyond the range may begin within it.
            let Range { start, end } = self.directory.places_in(&self.range);
            self.blocks = start..self.directory.len().min(end + 1);
        }
    }
}

/// The offset of a key's word in a filter, and the key's bits in that word.
#[inline]
fn filter_bits(hash: u64, filter_bytes: usize) -> (usize, u64) {
    let word = ((hash >> 32) * (filter_bytes / WORD_BYTES) as u64) >> 32;
    let bits = (0..BITS_PER_KEY).map(|number| 1 << (hash >> (6 * number) & 63));
    (word as usize * WORD_BYTES, bits.fold(0, |all, bit| all | bit))
}

#[inline]
fn word_at(filter: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*filter[offset..].first_chunk().expect("a filter consists of whole words"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Store;

    #[test]
    fn keys_are_found_whether_or_not_their_filter_is_in_memory() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 1 << 20).unwrap();
        let mut run = FileRun::new(store.scratch());
        let mut writer = run.writer(RunFile::new(store.scratch().clone()).into());
        let value = |number: u32| (!number.is_multiple_of(3)).then(|| vec![7; number as usize % 4]);
        for number in (0..100_000_u32).step_by(2) {
            writer.push((&number.to_be_bytes(), value(number).as_deref())).unwrap();
        }
        writer.finish().unwrap();
        let is_held = |segment: Option<&Segment>| segment.unwrap().held_filter.is_some();
        assert!(is_held(run.segments.first()) && !is_held(run.segments.last()));
        for number in 0..100_010_u32 {
            let found = run.read(&number.to_be_bytes(), &mut |it| Ok(it.to_vec())).unwrap();
            assert_eq!(found, (number % 2 == 0 && number < 100_000).then(|| value(number)));
        }
    }
}
