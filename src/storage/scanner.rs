//! Scans ranges of keys for a query.
//!
//! Iterating over RocksDB takes about as long as decoding and filtering the rows. So once a scan
//! has proved long, a second thread reads ahead and hands the entries over in blocks.
//!
//! The first entries come from an [`OrderedScanner`], which seeks past runs of tombstones. Without
//! it, they would be most of the work in a scan that is short or stops early.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, SendTimeoutError, Sender};

use super::cursor::KeyValue;
use super::open_scan::Pausable;
use super::{Cursor, Direction, Lane, OrderedScanner, Run, StoreSnapshot};
use crate::error::{Error, Result};
use crate::format::{KeyRange, keys};
use crate::memory::Claim;
use crate::{config, threads};

/// A scan of this many ranges uses one cursor and seeks between them. With fewer, each range gets
/// its own cursor, whose bounds keep RocksDB from stepping over tombstones outside it.
const MIN_RANGES_TO_SHARE_CURSOR: usize = 8;
const ENTRIES_BEFORE_READ_AHEAD: usize = 2048;
const BLOCK_BYTES: usize = 64 << 10;
const BLOCKS_AHEAD: usize = 8;
/// A thread that reads ahead replaces its iterator this often, to release the memtables that it holds.
const ITERATOR_LIFE: Duration = Duration::from_millis(250);

pub struct Scanner {
    /// It is None once `walk` has taken over.
    opening: Option<OrderedScanner>,
    /// It is None once the read-ahead thread has taken it over.
    walk: Option<Walk>,
    entries_read: usize,
    blocks: Option<Receiver<Result<Run>>>,
    memory: Option<Claim>,
    /// The block that is being read. An empty block marks the end of the scan.
    block: Run,
    next_in_block: usize,
}

impl Scanner {
    /// The ranges must be sorted, and must not overlap.
    pub fn new(snapshot: StoreSnapshot, ranges: Vec<KeyRange>) -> Self {
        let opening = (ranges.len() < MIN_RANGES_TO_SHARE_CURSOR).then(|| {
            let stages = ranges.clone().into_iter();
            let stages = stages.map(|range| vec![Lane { range, shared_bytes: 0 }]);
            OrderedScanner::new(snapshot.clone(), stages, Direction::Forward)
        });
        let walk = Some(Walk::new(snapshot, ranges));
        Self {
            opening,
            walk,
            entries_read: 0,
            blocks: None,
            memory: None,
            block: Run::default(),
            next_in_block: 0,
        }
    }
}

impl Pausable for Scanner {
    #[inline]
    fn next(&mut self) -> Result<Option<KeyValue<'_>>> {
        self.entries_read += 1;
        if self.entries_read == ENTRIES_BEFORE_READ_AHEAD {
            if let (Some(opening), Some(walk)) = (self.opening.take(), &mut self.walk) {
                walk.start_after(opening.current_key());
            }
            let bytes = (BLOCKS_AHEAD + 2) * BLOCK_BYTES;
            let walk = self.walk.as_ref().filter(|_| config::cores() > 1);
            self.memory = walk.and_then(|walk| walk.snapshot.claim_read_ahead(bytes));
            if self.memory.is_some() {
                self.blocks = self.walk.take().map(read_ahead).transpose()?;
            }
        }
        if let Some(opening) = &mut self.opening {
            return opening.next();
        }
        if let Some(walk) = &mut self.walk {
            return walk.next();
        }
        if let Some(blocks) =
            self.blocks.as_ref().filter(|_| self.next_in_block == self.block.len())
        {
            self.block =
                blocks.recv().map_err(|_| Error::internal("a scan's thread has stopped"))??;
            self.next_in_block = 0;
        }
        if self.block.is_empty() {
            (self.blocks, self.memory) = (None, None);
            return Ok(None);
        }
        let (key, value) = self.block.entry(self.next_in_block);
        self.next_in_block += 1;
        Ok(Some((key, value.expect("a scan gives no tombstones"))))
    }

    fn pause(&mut self) {
        self.opening.iter_mut().for_each(OrderedScanner::pause);
        self.walk.iter_mut().for_each(Walk::pause);
    }
}

/// Starts the read-ahead thread, which ends at the end of the scan or when the scanner is dropped.
fn read_ahead(mut walk: Walk) -> Result<Receiver<Result<Run>>> {
    let (sender, blocks) = crossbeam_channel::bounded(BLOCKS_AHEAD);
    let read = move || {
        let mut goes_on = true;
        while goes_on {
            let block = walk.next_block();
            goes_on = block.as_ref().is_ok_and(|block| !block.is_empty());
            goes_on &= walk.hand_over(&sender, block);
        }
    };
    threads::detach("read-ahead", read).map(|()| blocks)
}

/// The position of a scan within its ranges.
pub(super) struct Walk {
    snapshot: StoreSnapshot,
    /// The unfinished ranges in reverse order, so that the current one is last.
    ranges: Vec<KeyRange>,
    shares_cursor: bool,
    cursor: Option<Cursor<'static>>,
    /// When a thread that reads ahead is next to drop the cursor.
    pause_at: Option<Instant>,
}

impl Walk {
    /// The ranges must be sorted, and must not overlap.
    pub fn new(snapshot: StoreSnapshot, mut ranges: Vec<KeyRange>) -> Self {
        let shares_cursor = ranges.len() >= MIN_RANGES_TO_SHARE_CURSOR;
        ranges.reverse();
        Self { snapshot, ranges, shares_cursor, cursor: None, pause_at: None }
    }

    /// Sends what a thread has read ahead, and keeps its iterator from growing old while it waits.
    /// Returns false if the receiver is gone.
    pub fn hand_over<T>(&mut self, sender: &Sender<T>, item: T) -> bool {
        let now = Instant::now();
        if self.pause_at.take_if(|at| *at <= now).is_some() {
            self.pause();
        }
        match sender.send_deadline(item, *self.pause_at.get_or_insert(now + ITERATOR_LIFE)) {
            Err(SendTimeoutError::Timeout(item)) => {
                self.pause();
                sender.send(item).is_ok()
            }
            sent => sent.is_ok(),
        }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<KeyValue<'_>>> {
        if self.shares_cursor {
            self.step_shared()?
        } else {
            self.step_own()?
        };
        Ok(self.cursor.as_ref().and_then(Cursor::entry))
    }

    /// Leaves out the keys up to this one, or all if there is none.
    fn start_after(&mut self, key: Option<&[u8]>) {
        self.ranges.retain(|range| key.is_some_and(|key| *key < *range.end));
        if let Some((key, range)) = key.zip(self.ranges.last_mut()) {
            range.start = keys::successor(key);
        }
    }

    /// Drops the cursor, and shortens the current range so that the next cursor goes on from here.
    fn pause(&mut self) {
        if let (Some(cursor), Some(range)) = (&self.cursor, self.ranges.last_mut())
            && let Some((key, _)) = cursor.entry()
        {
            range.start = keys::successor(key);
            self.cursor = None;
        }
    }

    /// Moves to the next entry, with a cursor for each range.
    #[inline]
    fn step_own(&mut self) -> Result<()> {
        while let Some(range) = self.ranges.last() {
            let open = || self.snapshot.cursor(range, Direction::Forward);
            if self.cursor.get_or_insert_with(open).advance()? {
                break;
            }
            self.ranges.pop();
            self.cursor = None;
        }
        Ok(())
    }

    /// Moves to the next entry, with one cursor for all ranges. That cursor only moves forward, so
    /// it steps over no tombstone twice.
    fn step_shared(&mut self) -> Result<()> {
        let (Some(next), Some(last)) = (self.ranges.last(), self.ranges.first()) else {
            return Ok(());
        };
        let cursor = self.cursor.get_or_insert_with(|| {
            let all = KeyRange { start: next.start.clone(), end: last.end.clone() };
            self.snapshot.cursor(&all, Direction::Forward)
        });
        cursor.advance()?;
        while let (Some((key, _)), Some(range)) = (cursor.entry(), self.ranges.last()) {
            if *key >= *range.end {
                self.ranges.pop();
            } else if *key < *range.start {
                cursor.seek(&range.start)?;
            } else {
                return Ok(());
            }
        }
        (self.ranges, self.cursor) = (Vec::new(), None);
        Ok(())
    }

    fn next_block(&mut self) -> Result<Run> {
        let mut block = Run::with_capacity(BLOCK_BYTES / 64, 2 * BLOCK_BYTES);
        while block.data_bytes() < BLOCK_BYTES
            && let Some((key, value)) = self.next()?
        {
            block.push(key, Some(value));
        }
        Ok(block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Bytes;
    use crate::storage::{Batch, Store};

    #[test]
    fn it_gives_the_keys_in_its_ranges_however_many_and_long_they_are() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let bytes = |number: u32| Bytes::from_slice(&number.to_be_bytes());
        let stored = || (0..40_000).filter(|number| number % 3 > 0 && number / 1000 != 7);
        let writes: Vec<_> = stored().map(|number| (bytes(number), Some(bytes(!number)))).collect();
        store.write(Batch::of(&writes)).unwrap();
        for (step, length) in [(50_000, 50_000), (9000, 5000), (1000, 900), (7, 1), (4, 4)] {
            let range = |start| KeyRange { start: bytes(start), end: bytes(start + length) };
            let ranges = (0..45_000).step_by(step as usize).map(range).collect();
            let mut scanner = Scanner::new(store.snapshot(), ranges);
            for number in stored().filter(|number| number % step < length) {
                assert_eq!(scanner.next().unwrap(), Some((&*bytes(number), &*bytes(!number))));
                if number % 11 < 2 {
                    scanner.pause();
                }
            }
            for _ in 0..2 {
                assert_eq!(scanner.next().unwrap(), None);
            }
        }
    }
}
