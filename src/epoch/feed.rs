//! The queue from the syncer to one subscriber. It holds changes as they were stored, shared with
//! every other subscriber, so the writers' side decodes nothing and never waits.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::error::{Error, Interrupt, Result, sql_error};
use crate::storage::{RowWrite, StoreSnapshot};

/// How much may wait besides the largest epoch, so that no single commit is too large.
const MAX_BACKLOG_BYTES: usize = 64 << 20;
/// A snapshot takes little memory, but keeps old rows on disk.
const SNAPSHOT_BYTES: usize = 64 << 10;

/// What one epoch did to one relation.
#[derive(Clone)]
pub struct Delta {
    pub epoch: u64,
    /// All the rows that the relation has in this snapshot, each with this count: 1 at the start of
    /// a subscription, and -1 for TRUNCATE.
    pub whole: Option<(StoreSnapshot, i64)>,
    pub writes: Vec<Arc<Vec<RowWrite>>>,
}

#[derive(Default)]
pub struct Feed {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    /// Each with its size.
    deltas: VecDeque<(Delta, usize)>,
    bytes: usize,
    /// Since the queue was last empty.
    largest_bytes: usize,
    /// Follows the deltas. Nothing is added after it.
    end: Option<Error>,
}

impl Delta {
    fn bytes(&self) -> usize {
        let rows = self.writes.iter().flat_map(|writes| writes.iter());
        size_of::<Self>()
            + self.whole.as_ref().map_or(0, |_| SNAPSHOT_BYTES)
            + rows.map(RowWrite::memory_bytes).sum::<usize>()
    }
}

impl Feed {
    pub(super) fn push(&self, news: Result<Delta>) {
        let news = news.map(|delta| (delta.bytes(), delta));
        let mut queue = self.queue.lock();
        match news {
            _ if queue.end.is_some() => {}
            Err(error) => queue.end = Some(error),
            Ok((bytes, delta)) => {
                queue.deltas.push_back((delta, bytes));
                queue.bytes += bytes;
                queue.largest_bytes = queue.largest_bytes.max(bytes);
                if queue.bytes.saturating_sub(queue.largest_bytes) > MAX_BACKLOG_BYTES {
                    *queue = Queue { end: Some(too_far_behind()), ..Queue::default() };
                }
            }
        }
        self.changed.notify_one();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.queue.lock().end.is_some()
    }

    /// The epoch of the newest delta that is waiting.
    pub fn horizon(&self) -> Option<u64> {
        self.queue.lock().deltas.back().map(|(delta, _)| delta.epoch)
    }

    /// The oldest delta that is waiting, unless it is later than `horizon`.
    pub fn take(&self, horizon: u64) -> Option<Delta> {
        let mut queue = self.queue.lock();
        let (delta, bytes) = queue.deltas.pop_front_if(|(delta, _)| delta.epoch <= horizon)?;
        queue.bytes -= bytes;
        if queue.deltas.is_empty() {
            queue.largest_bytes = 0;
        }
        Some(delta)
    }

    /// Blocks until there is a delta, or the error that ends the feed.
    pub fn next(&self, interrupt: &Interrupt) -> Result<Delta> {
        loop {
            interrupt.check()?;
            if let Some(delta) = self.take(u64::MAX) {
                return Ok(delta);
            }
            let mut queue = self.queue.lock();
            if queue.deltas.is_empty() {
                queue.end.clone().map_or(Ok(()), Err)?;
                self.changed.wait_for(&mut queue, Interrupt::POLL_INTERVAL);
            }
        }
    }
}

fn too_far_behind() -> Error {
    sql_error!(ProgramLimitExceeded, "the subscriber has fallen too far behind")
        .with_detail(format!("Over {} MB of changes were waiting.", MAX_BACKLOG_BYTES >> 20))
        .with_hint("Subscribe again, and read faster.")
}
