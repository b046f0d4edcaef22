//! The key locks of a large transaction, in a form that is cheap to add to and can go to disk.
//!
//! A key is recorded as its *fingerprint*, a randomly seeded 64-bit hash. If two keys have the same
//! one, a writer of the second waits needlessly, but no conflict is ever missed.
//!
//! The owner only appends to a list, and a rollback cuts the list short. The hash table over it is
//! built by the first other writer that asks, so a load that has its table to itself needs none.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

use crate::error::{Result, sql_error};
use crate::format::{Bytes, keys};
use crate::memory::Claim;
use crate::spill::{Overlay, SpillLease};
use crate::storage::{Batch, Direction, StoreSnapshot, Writes};
use crate::sync::Mutex;

/// The estimated memory for a fingerprint, in the list and in the hash table.
const FINGERPRINT_BYTES: usize = 40;
/// Fingerprints go to disk in batches of this many.
const SPILL_BATCH: usize = 16_384;

static NEXT_EDITION: AtomicU64 = AtomicU64::new(0);

/// The part of a key set that other writers consult.
pub struct KeySet {
    contents: Mutex<Contents>,
    /// This changes whenever keys are released. No two sets ever have the same edition.
    edition: AtomicU64,
}

#[derive(Default)]
struct Contents {
    /// The fingerprints from position `first` on.
    recent: Vec<u64>,
    first: usize,
    /// The earliest index in `recent` of each of its first `indexed` fingerprints.
    index: HashMap<u64, usize>,
    indexed: usize,
    /// The earlier fingerprints, each followed by its position.
    spilled: Option<StoreSnapshot>,
    /// The spilled positions that have been released.
    cancelled: Vec<Range<usize>>,
}

/// The owner's handle on its key set.
pub struct OwnKeySet {
    pub shared: Arc<KeySet>,
    /// The position of the next fingerprint.
    end: usize,
    disk: Overlay,
    memory: Claim,
    /// How many more fingerprints the claim covers. A release gives room back.
    room: usize,
}

impl KeySet {
    pub fn edition(&self) -> u64 {
        self.edition.load(Ordering::SeqCst)
    }

    pub fn contains(&self, fingerprint: u64) -> Result<bool> {
        let mut contents = self.contents.lock();
        let Contents { recent, index, indexed, .. } = &mut *contents;
        index.reserve(recent.len() - *indexed);
        for (place, added) in recent.iter().enumerate().skip(*indexed) {
            index.entry(*added).or_insert(place);
        }
        *indexed = recent.len();
        if index.contains_key(&fingerprint) {
            return Ok(true);
        }
        let Some(spilled) = contents.spilled.clone() else { return Ok(false) };
        let cancelled = contents.cancelled.clone();
        drop(contents);
        if spilled.get(&marker(fingerprint))?.is_none() {
            return Ok(false);
        }
        let (from, to) = (entry(fingerprint, 0), entry(fingerprint, usize::MAX));
        let range = keys::temporary_range(&from, Some(&to));
        let mut cursor = spilled.cursor(&range, Direction::Forward);
        while let Some((key, _)) = cursor.next()? {
            let damaged = || sql_error!(DataCorrupted, "a temporary file of locks is damaged");
            let position = u64::from_be_bytes(*key.last_chunk().ok_or_else(damaged)?) as usize;
            if !cancelled.iter().any(|range| range.contains(&position)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl OwnKeySet {
    pub fn new(lease: Arc<SpillLease>, memory: Claim) -> Self {
        let shared = Arc::new(KeySet { contents: Mutex::default(), edition: new_edition().into() });
        Self { shared, end: 0, disk: Overlay::leased(lease), memory, room: 0 }
    }

    pub fn end(&self) -> usize {
        self.end
    }

    #[inline]
    pub fn extend(&mut self, fingerprints: &[u64]) -> Result<()> {
        let uncovered = fingerprints.len().saturating_sub(self.room);
        self.room -= fingerprints.len() - uncovered;
        if uncovered > 0 && !self.memory.grow(uncovered * FINGERPRINT_BYTES) {
            self.spill()?;
        }
        self.shared.contents.lock().recent.extend(fingerprints.iter().copied());
        self.end += fingerprints.len();
        Ok(())
    }

    /// Releases the keys from position `end` on.
    pub fn cut(&mut self, end: usize) {
        if end >= self.end {
            return;
        }
        let mut contents = self.shared.contents.lock();
        let Contents { recent, first, index, indexed, cancelled, .. } = &mut *contents;
        let kept = end.saturating_sub(*first);
        for fingerprint in recent.iter().take(*indexed).skip(kept) {
            if index.get(fingerprint).is_some_and(|place| *place >= kept) {
                index.remove(fingerprint);
            }
        }
        self.room += recent.len() - kept;
        recent.truncate(kept);
        *indexed = kept.min(*indexed);
        if end < *first {
            cancelled.retain(|earlier| earlier.start < end);
            cancelled.push(end..*first);
        }
        self.end = *first + kept;
        self.shared.edition.store(new_edition(), Ordering::SeqCst);
    }

    /// Other writers go on consulting the list until all of it is on disk.
    fn spill(&mut self) -> Result<()> {
        let first = self.shared.contents.lock().first;
        for start in (first..self.end).step_by(SPILL_BATCH) {
            let (mut writes, contents) = (Writes::default(), self.shared.contents.lock());
            let batch = contents.recent[start - first..].iter().take(SPILL_BATCH);
            for (fingerprint, position) in batch.zip(start..) {
                writes.push(&marker(*fingerprint), Some(&[]));
                writes.push(&keys::temporary(&entry(*fingerprint, position)), Some(&[]));
            }
            drop(contents);
            self.disk.add_on_disk(Batch::from(&writes))?;
        }
        let mut contents = self.shared.contents.lock();
        let (spilled, cancelled) = (Some(self.disk.snapshot()), contents.cancelled.clone());
        *contents = Contents { first: self.end, spilled, cancelled, ..Contents::default() };
        self.memory.release();
        Ok(())
    }
}

/// A key that says only that the fingerprint has entries on disk. Bloom filters answer for it, where
/// a scan for the entries would read a block of every run.
fn marker(fingerprint: u64) -> Bytes {
    keys::temporary(&fingerprint.to_be_bytes())
}

fn entry(fingerprint: u64, position: usize) -> [u8; 16] {
    (u128::from(fingerprint) << 64 | position as u128).to_be_bytes()
}

fn new_edition() -> u64 {
    NEXT_EDITION.fetch_add(1, Ordering::Relaxed)
}
