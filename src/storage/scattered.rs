//! Reads many scattered keys or short ranges on several threads.
//!
//! Each such read costs microseconds of cache misses, or a block's decompression. So the ranges are
//! queued in *shares*, which helpers read ahead. The caller takes the results in order, and rather
//! than wait for one, it reads a queued share itself. No iterator outlives its share.

use std::collections::VecDeque;

use crossbeam_channel::{Receiver, Sender};

use super::cursor::KeyValue;
use super::{Direction, StoreSnapshot};
use crate::error::{Error, Result};
use crate::format::{Bytes, KeyRange, keys};
use crate::memory::Claim;
use crate::{config, threads};

/// Fewer reads are not worth a thread.
const MIN_READS: usize = 128;
const MAX_HELPERS: usize = 3;
const READS_PER_SHARE: usize = 32;
/// This and [`SHARE_BYTES`] bound the memory of what has been read ahead.
const SHARES_AHEAD: usize = 16;
/// Once a share's entries take this much, the rest of it is left to the caller.
const SHARE_BYTES: usize = 64 << 10;

pub enum Targets {
    Keys(VecDeque<Bytes>),
    /// They must be sorted, and must not overlap.
    Ranges(VecDeque<KeyRange>),
}

/// Keys and their values, packed end to end.
#[derive(Default)]
struct Entries {
    bytes: Vec<u8>,
    /// Where each key begins, where its value begins, and where that ends.
    bounds: VecDeque<[usize; 3]>,
}

/// The entries of a share, and the part of it that has not been read.
type ShareResult = Result<(Entries, Targets)>;
type Task = (Targets, Sender<ShareResult>);

pub struct ScatteredScan {
    snapshot: StoreSnapshot,
    unqueued: Targets,
    /// It is dropped after the last share has been queued, which ends the helpers.
    queue: Option<Sender<Task>>,
    tasks: Receiver<Task>,
    /// The results to come, in order.
    pending: VecDeque<Receiver<ShareResult>>,
    current: (Entries, Targets),
    /// Without it there are no helpers, and nothing is read ahead.
    memory: Option<Claim>,
}

impl ScatteredScan {
    pub fn pays_for(reads: usize) -> bool {
        reads >= MIN_READS && config::cores() > 1
    }

    pub fn new(snapshot: StoreSnapshot, targets: Targets) -> Self {
        let (queue, tasks) = crossbeam_channel::unbounded();
        let memory = snapshot.claim_read_ahead(SHARES_AHEAD * SHARE_BYTES);
        let helpers = memory.as_ref().map_or(0, |_| MAX_HELPERS.min(config::cores() as usize - 1));
        let helpers = helpers.min(targets.len() / MIN_READS);
        let mut scan = Self {
            snapshot,
            unqueued: targets,
            queue: Some(queue),
            tasks,
            pending: VecDeque::new(),
            current: (Entries::default(), Targets::Keys(VecDeque::new())),
            memory,
        };
        scan.fill_queue();
        for _ in 0..helpers {
            let (snapshot, tasks) = (scan.snapshot.clone(), scan.tasks.clone());
            let help = move || tasks.into_iter().for_each(|task| run(&snapshot, task));
            // If the thread cannot start, the caller does its share.
            threads::help("read-ahead", help).ok();
        }
        scan
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<KeyValue<'_>>> {
        while self.current.0.bounds.is_empty() && self.read_more()? {}
        let Entries { bytes, bounds } = &mut self.current.0;
        Ok(bounds.pop_front().map(|[key, value, end]| (&bytes[key..value], &bytes[value..end])))
    }

    /// Replaces the current entries, and returns false at the end.
    fn read_more(&mut self) -> Result<bool> {
        let rest = self.current.1.take_front(READS_PER_SHARE);
        if rest.len() > 0 {
            self.current = rest.read(&self.snapshot)?;
            return Ok(true);
        }
        self.fill_queue();
        let Some(result) = self.pending.pop_front() else { return Ok(false) };
        while result.is_empty()
            && let Ok(task) = self.tasks.try_recv()
        {
            run(&self.snapshot, task);
        }
        let result = result.recv().map_err(|_| Error::internal("a scan's thread has stopped"))?;
        self.current = result?;
        Ok(true)
    }

    fn fill_queue(&mut self) {
        while self.pending.len() < self.memory.as_ref().map_or(1, |_| SHARES_AHEAD)
            && let Some(queue) = &self.queue
        {
            let (sender, result) = crossbeam_channel::bounded(1);
            let share = self.unqueued.take_front(READS_PER_SHARE);
            queue.send((share, sender)).expect("the scan has a receiver of its queue");
            self.pending.push_back(result);
            self.queue.take_if(|_| self.unqueued.len() == 0);
        }
    }
}

impl Drop for ScatteredScan {
    /// Spares the helpers the shares that no one will take.
    fn drop(&mut self) {
        self.tasks.try_iter().for_each(drop);
    }
}

fn run(snapshot: &StoreSnapshot, (share, result): Task) {
    result.send(share.read(snapshot)).ok();
}

impl Entries {
    fn push(&mut self, key: &[u8], value: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
        self.bounds.push_back([start, start + key.len(), self.bytes.len()]);
    }
}

impl Targets {
    fn len(&self) -> usize {
        match self {
            Self::Keys(keys) => keys.len(),
            Self::Ranges(ranges) => ranges.len(),
        }
    }

    fn take_front(&mut self, most: usize) -> Self {
        let front = ..most.min(self.len());
        match self {
            Self::Keys(keys) => Self::Keys(keys.drain(front).collect()),
            Self::Ranges(ranges) => Self::Ranges(ranges.drain(front).collect()),
        }
    }

    fn read(mut self, snapshot: &StoreSnapshot) -> ShareResult {
        let bounds = VecDeque::with_capacity(8 * READS_PER_SHARE);
        let mut found = Entries { bytes: Vec::with_capacity(SHARE_BYTES / 2), bounds };
        match &mut self {
            Self::Keys(keys) => read_keys(snapshot, keys, &mut found)?,
            Self::Ranges(ranges) => read_ranges(snapshot, ranges, &mut found)?,
        }
        Ok((found, self))
    }
}

fn read_keys(
    snapshot: &StoreSnapshot,
    keys: &mut VecDeque<Bytes>,
    found: &mut Entries,
) -> Result<()> {
    while found.bytes.len() < SHARE_BYTES
        && let Some(key) = keys.pop_front()
    {
        snapshot.read(&key, |value| {
            found.push(&key, value);
            Ok(())
        })?;
    }
    Ok(())
}

/// One cursor serves all ranges. It only moves forward, so it steps over no tombstone twice.
fn read_ranges(
    snapshot: &StoreSnapshot,
    ranges: &mut VecDeque<KeyRange>,
    found: &mut Entries,
) -> Result<()> {
    let Some((first, last)) = ranges.front().zip(ranges.back()) else { return Ok(()) };
    let all = KeyRange { start: first.start.clone(), end: last.end.clone() };
    let mut cursor = snapshot.cursor(&all, Direction::Forward);
    cursor.advance()?;
    while let (Some((key, value)), Some(range)) = (cursor.entry(), ranges.front_mut()) {
        if *key >= *range.end {
            ranges.pop_front();
        } else if *key < *range.start {
            cursor.seek(&range.start)?;
        } else {
            found.push(key, value);
            if found.bytes.len() >= SHARE_BYTES {
                range.start = keys::successor(key);
                return Ok(());
            }
            cursor.advance()?;
        }
    }
    ranges.clear();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{Batch, Store};

    #[test]
    fn it_gives_the_entries_of_its_targets_in_order_however_large_they_are() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let key = |number: u32| Bytes::from_slice(&number.to_be_bytes());
        let value = |number: u32| {
            let copies = if number % 1000 < 8 { SHARE_BYTES / 10 } else { 10 };
            Bytes::from_vec(number.to_le_bytes().repeat(copies))
        };
        let stored = || (0..12_000).filter(|number| number % 3 > 0 && number / 1000 != 7);
        let writes: Vec<_> = stored().map(|number| (key(number), Some(value(number)))).collect();
        store.write(Batch::of(&writes)).unwrap();
        for (step, length) in [(5000, 4000), (20, 9), (7, 1), (1, 1)] {
            let starts = (0..13_000).step_by(step as usize);
            let range = |start| KeyRange { start: key(start), end: key(start + length) };
            let ranges = Targets::Ranges(starts.clone().map(range).collect());
            let keys = (length == 1).then(|| Targets::Keys(starts.map(key).collect()));
            for targets in keys.into_iter().chain([ranges]) {
                let mut scan = ScatteredScan::new(store.snapshot(), targets);
                for number in stored().filter(|number| number % step < length) {
                    assert_eq!(scan.next().unwrap(), Some((&*key(number), &*value(number))));
                }
                assert_eq!(scan.next().unwrap(), None);
            }
        }
    }
}
