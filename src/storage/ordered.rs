//! Reads ranges of keys in either direction, and merges them in the order of their keys' endings.
//!
//! A relation's rows are spread over vnodes, so a read in key order merges one *lane* for each.
//! The lanes share one RocksDB iterator. Each reads one entry at first, and twice as many whenever
//! it has run out, so a short read costs a seek for each lane and a long one few seeks for each row.
//! Reads seek past the store's known [gaps](super::gaps), and record those that they find.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use rocksdb::ReadOptions;
use rocksdb::perf::{PerfContext, PerfMetric, PerfStatsLevel, set_perf_stats};

use super::cursor::{KeyValue, OwnedIterator, has_entry};
use super::database::OwnedSnapshot;
use super::open_scan::Pausable;
use super::{Direction, Layer, StoreSnapshot};
use crate::error::{Error, Result};
use crate::format::{Bytes, KeyRange, keys};
use crate::memory::Claim;

/// A lane that is not merged with others begins with a batch of this many entries.
const FIRST_BATCH_ALONE: usize = 8;
const MAX_BATCH: usize = 256;
/// The batches of all lanes together take the first of these that can be claimed.
const BATCH_BYTES: [usize; 2] = [4 << 20, 1 << 20];
/// They take this much if none can. One lane alone claims nothing either.
const MIN_BATCH_BYTES: usize = 64 << 10;
const MAX_LANE_BYTES: usize = 256 << 10;
/// The iterator is replaced after this many batches, to release the memtables that it holds.
const BATCHES_PER_ITERATOR: usize = 1024;
/// Stepping over this many tombstones takes longer than seeking past a gap.
const TOMBSTONES_WORTH_A_GAP: u64 = 32;

thread_local! {
    static COUNTERS: PerfContext = PerfContext::default();
}

/// How many tombstones RocksDB has stepped over on this thread while it was counting. This
/// makes it count, until the next [`stop_counting`](super::database::stop_counting).
fn tombstones_crossed() -> u64 {
    set_perf_stats(PerfStatsLevel::EnableCount);
    COUNTERS.with(|counters| counters.metric(PerfMetric::InternalDeleteSkippedCount))
}

pub struct Lane {
    pub range: KeyRange,
    /// All keys of the range share this many leading bytes, which the merge ignores.
    pub shared_bytes: usize,
}

/// Gives the entries of each *stage* in turn. A stage is a set of lanes that are merged.
pub struct OrderedScanner {
    stages: Box<dyn Iterator<Item = Vec<Lane>>>,
    reader: BatchReader,
    heads: BinaryHeap<Box<Head>>,
    /// The first head's first entry has been given.
    is_taken: bool,
    large_value: Bytes,
    memory: Option<(usize, Claim)>,
}

/// A lane with the entries that have been read from it. Its range holds those that have not.
struct Head {
    lane: Lane,
    entries: VecDeque<(Bytes, Option<Bytes>)>,
    next_batch: usize,
    direction: Direction,
}

impl OrderedScanner {
    pub fn new(
        snapshot: StoreSnapshot,
        stages: impl Iterator<Item = Vec<Lane>> + 'static,
        direction: Direction,
    ) -> Self {
        let hull = KeyRange { start: Bytes::new(), end: Bytes::new() };
        let reader =
            BatchReader { snapshot, direction, hull, lane_bytes: 0, shared: None, batches: 0 };
        let (stages, large_value) = (Box::new(stages), Bytes::new());
        Self {
            stages,
            reader,
            heads: BinaryHeap::new(),
            is_taken: false,
            large_value,
            memory: None,
        }
    }

    /// The key that was given last, or None at the end.
    pub(super) fn current_key(&self) -> Option<&[u8]> {
        Some(&self.heads.peek()?.entries.front()?.0)
    }

    fn begin(&mut self, lanes: Vec<Lane>) -> Result<()> {
        let ranges = || lanes.iter().map(|lane| &lane.range);
        let (start, end) = (ranges().map(|it| &it.start).min(), ranges().map(|it| &it.end).max());
        let Some((start, end)) = start.cloned().zip(end.cloned()) else { return Ok(()) };
        let reader = &mut self.reader;
        (reader.hull, reader.shared) = (KeyRange { start, end }, None);
        if self.memory.is_none() && lanes.len() > 1 {
            let claim = |bytes| Some((bytes, reader.snapshot.claim_read_ahead(bytes)?));
            self.memory = BATCH_BYTES.into_iter().find_map(claim);
        }
        let bytes = self.memory.as_ref().map_or(MIN_BATCH_BYTES, |(bytes, _)| *bytes);
        reader.lane_bytes = MAX_LANE_BYTES.min(bytes / lanes.len());
        let next_batch = if lanes.len() == 1 { FIRST_BATCH_ALONE } else { 1 };
        for lane in lanes {
            let direction = reader.direction;
            let mut head = Head { lane, entries: VecDeque::new(), next_batch, direction };
            reader.fill(&mut head)?;
            self.heads.extend((!head.entries.is_empty()).then(|| head.into()));
        }
        Ok(())
    }
}

impl Pausable for OrderedScanner {
    fn next(&mut self) -> Result<Option<KeyValue<'_>>> {
        if std::mem::take(&mut self.is_taken)
            && let Some(mut first) = self.heads.peek_mut()
        {
            first.entries.pop_front();
            let filled = self.reader.fill(&mut first);
            if first.entries.is_empty() {
                PeekMut::pop(first);
            }
            filled?;
        }
        while self.heads.is_empty() {
            let Some(lanes) = self.stages.next() else { return Ok(None) };
            self.begin(lanes)?;
        }
        self.is_taken = true;
        let (key, value) = &self.heads.peek().expect("the loop has found a head").entries[0];
        if value.is_none() {
            let value = self.reader.snapshot.get(key)?;
            self.large_value = value.ok_or_else(|| Error::internal("a snapshot has lost a key"))?;
        }
        Ok(Some((key, value.as_ref().unwrap_or(&self.large_value))))
    }

    fn pause(&mut self) {
        self.reader.shared = None;
    }
}

struct BatchReader {
    snapshot: StoreSnapshot,
    direction: Direction,
    /// The least range that holds all lanes of the stage.
    hull: KeyRange,
    /// The size of a batch. A larger value is not held, but read again when its turn comes.
    lane_bytes: usize,
    /// An iterator over the hull.
    shared: Option<OwnedIterator>,
    batches: usize,
}

impl BatchReader {
    /// Reads a head's next batch if it has run out of entries.
    fn fill(&mut self, head: &mut Head) -> Result<()> {
        if !head.entries.is_empty() || head.lane.range.start >= head.lane.range.end {
            return Ok(());
        }
        let (layers, base) = self.snapshot.parts();
        self.batches += 1;
        let is_stale = |it: &mut OwnedIterator| {
            self.batches.is_multiple_of(BATCHES_PER_ITERATOR)
                || !base.as_ref().is_some_and(|base| Arc::ptr_eq(base, it.borrow_owner()))
        };
        self.shared.take_if(is_stale);
        let (range, direction) = (&mut head.lane.range, self.direction);
        let mut writes = Layer::writes_towards(&layers, range, direction);
        let mut stored = StoredEntries {
            base: base.as_ref(),
            direction,
            hull: &self.hull,
            shared: &mut self.shared,
            own: None,
            rest: range.clone(),
            part: None,
        };
        let mut write = writes.next()?;
        let (mut needs_step, mut has_stored, mut bytes) = (true, false, 0);
        while head.entries.len() < head.next_batch && bytes <= self.lane_bytes {
            if std::mem::take(&mut needs_step) {
                has_stored = stored.advance()?;
            }
            let entry = if has_stored { stored.entry() } else { None };
            let (ordering, key, value) = match (write, entry) {
                (None, None) => {
                    range.start = range.end.clone();
                    break;
                }
                (Some((key, value)), None) => (Ordering::Less, key, value),
                (Some((key, value)), Some((other, _))) if direction.order(key, other).is_le() => {
                    (direction.order(key, other), key, value)
                }
                (_, Some((key, value))) => (Ordering::Greater, key, Some(value)),
            };
            if let Some(value) = value {
                let held = (value.len() <= self.lane_bytes).then(|| Bytes::from_slice(value));
                bytes += key.len() + held.as_ref().map_or(0, |held| held.len());
                head.entries.push_back((Bytes::from_slice(key), held));
                pass(range, key, direction);
            }
            needs_step = ordering.is_ge();
            if ordering.is_le() {
                write = writes.next()?;
            }
        }
        head.next_batch = MAX_BATCH.min(2 * head.next_batch);
        Ok(())
    }
}

/// Shortens a range to the keys that come after `key` in this direction.
fn pass(range: &mut KeyRange, key: &[u8], direction: Direction) {
    match direction {
        Direction::Forward => range.start = keys::successor(key),
        Direction::Backward => range.end = key.into(),
    }
}

/// The entries that RocksDB has in a range. The range is read in *parts*, which lie between gaps.
struct StoredEntries<'a> {
    base: Option<&'a Arc<OwnedSnapshot>>,
    direction: Direction,
    hull: &'a KeyRange,
    shared: &'a mut Option<OwnedIterator>,
    /// Near gaps, a part has an iterator of its own, whose bounds keep it from running into them.
    own: Option<OwnedIterator>,
    /// What follows the current part.
    rest: KeyRange,
    /// What follows the current entry within its part.
    part: Option<KeyRange>,
}

impl StoredEntries<'_> {
    fn entry(&self) -> Option<KeyValue<'_>> {
        self.own.as_ref().or(self.shared.as_ref())?.borrow_dependent().item()
    }

    /// Moves to the next entry. It returns false at the end.
    fn advance(&mut self) -> Result<bool> {
        let (Some(base), direction) = (self.base, self.direction) else { return Ok(false) };
        loop {
            let (mut part, is_new) = match self.part.take() {
                Some(part) => (part, false),
                None if let Some(part) = self.open_part(base) => (part, true),
                None => return Ok(false),
            };
            let iterator = self.own.as_mut().or(self.shared.as_mut()).expect("a part is open");
            let before = tombstones_crossed();
            iterator.with_dependent_mut(|_, raw| {
                match (direction, is_new) {
                    (Direction::Forward, true) => raw.seek(&part.start),
                    (Direction::Forward, false) => raw.next(),
                    (Direction::Backward, true) => {
                        raw.seek_for_prev(&part.end);
                        if raw.key() == Some(&part.end[..]) {
                            raw.prev();
                        }
                    }
                    (Direction::Backward, false) => raw.prev(),
                }
                has_entry(raw)
            })?;
            let crossed = tombstones_crossed().wrapping_sub(before);
            let key = self.entry().map(|(key, _)| key);
            let key = key.filter(|key| *part.start <= **key && **key < *part.end);
            // An empty stretch before a gap is recorded too, so that the two can be joined.
            let is_hole = key.is_none() && self.rest.start < self.rest.end;
            if crossed >= TOMBSTONES_WORTH_A_GAP || is_hole {
                let mut gap = part.clone();
                key.inspect(|key| pass(&mut gap, key, direction.reversed()));
                base.learn_gap(gap)?;
            }
            if let Some(key) = key {
                pass(&mut part, key, direction);
                self.part = Some(part);
                return Ok(true);
            }
        }
    }

    fn open_part(&mut self, base: &Arc<OwnedSnapshot>) -> Option<KeyRange> {
        let part = base.first_outside_gaps(&self.rest, self.direction)?;
        match self.direction {
            Direction::Forward => self.rest.start = part.end.clone(),
            Direction::Backward => self.rest.end = part.start.clone(),
        }
        let open = |range: &KeyRange| {
            let mut options = ReadOptions::default();
            options.set_iterate_range(range.start.as_slice()..range.end.as_slice());
            OwnedIterator::new(base.clone(), |base| base.iterator(options))
        };
        self.own = base.gaps().overlap(self.hull).then(|| open(&part));
        if self.own.is_none() && self.shared.is_none() {
            *self.shared = Some(open(self.hull));
        }
        Some(part)
    }
}

impl Head {
    fn merge_key(&self) -> &[u8] {
        self.entries.front().and_then(|(key, _)| key.get(self.lane.shared_bytes..)).unwrap_or(&[])
    }
}

/// The order is reversed, because `BinaryHeap` yields the greatest first.
impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        self.direction.order(other.merge_key(), self.merge_key())
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}

#[cfg(test)]
mod tests;
