//! The spills of transactions.
//!
//! A spill takes megabytes and several files however little it holds, so only a few are open to
//! newcomers, and further transactions share the last. Its space is free when they have all ended.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::{Batch, Scratch, Spill, StoreSnapshot};
use crate::error::Result;
use crate::sync::Mutex;

const MAX_OPEN_SPILLS: usize = 4;

#[derive(Default)]
pub(super) struct OpenSpills(Mutex<Vec<Weak<SharedSpill>>>);

pub struct SharedSpill {
    spill: Mutex<Spill>,
    next_prefix: AtomicU32,
    /// Once this is used up or a write has failed it takes no newcomers, so that it comes to an end.
    room_bytes: AtomicUsize,
}

impl OpenSpills {
    pub fn join(&self, scratch: &Scratch) -> Result<Arc<SharedSpill>> {
        let mut open = self.0.lock();
        open.retain(|spill| spill.upgrade().is_some_and(|it| it.room_bytes.load(Relaxed) > 0));
        if let Some(last) = open.get(MAX_OPEN_SPILLS - 1).and_then(Weak::upgrade) {
            return Ok(last);
        }
        let spill = Arc::new(SharedSpill {
            spill: Mutex::new(scratch.spill()?),
            next_prefix: 0.into(),
            room_bytes: scratch.memory().total_bytes().into(),
        });
        open.push(Arc::downgrade(&spill));
        Ok(spill)
    }
}

impl SharedSpill {
    /// Each user keeps to the keys that begin with its own prefixes.
    pub fn new_prefix(&self) -> u32 {
        self.next_prefix.fetch_add(1, Relaxed)
    }

    pub fn write(&self, batch: Batch<'_>, bytes: usize) -> Result<()> {
        let mut spill = self.spill.lock();
        let written = spill.write(batch);
        let room = self.room_bytes.load(Relaxed).saturating_sub(bytes);
        self.room_bytes.store(if written.is_ok() { room } else { 0 }, Relaxed);
        written
    }

    pub fn snapshot(&self) -> StoreSnapshot {
        self.spill.lock().snapshot()
    }
}
