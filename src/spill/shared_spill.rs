//! Lets the overlays of many transactions share a few spills.
//!
//! A spill is a RocksDB database, which takes megabytes of memory and several files however little
//! it holds. So at most [`MAX_OPEN_SPILLS`] are open to new transactions, and further transactions
//! share the last of them. A spill's disk space is freed once all its transactions have ended.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::error::Result;
use crate::memory::Claim;
use crate::storage::{Batch, Layer, Scratch, Spill, SpillPrefix};
use crate::sync::Mutex;

const MAX_OPEN_SPILLS: usize = 4;

/// The spills that a transaction may join. A server has one pool.
pub struct SpillPool {
    scratch: Scratch,
    open: Mutex<Vec<Weak<SharedSpill>>>,
}

/// One transaction's use of the pool, which puts all its overlays in the same spill.
pub struct SpillLease {
    pool: Arc<SpillPool>,
    /// The lease joins a spill when its first overlay goes to disk, and leaves with the last one.
    joined: Mutex<Weak<SharedSpill>>,
}

pub(super) struct SharedSpill {
    spill: Mutex<Spill>,
    next_prefix: AtomicU32,
    /// How much more may be written before the spill is closed to new transactions. Without that
    /// limit, a busy server might never delete it. A failed write closes it too.
    room_bytes: AtomicUsize,
}

impl SpillPool {
    pub fn new(scratch: Scratch) -> Arc<Self> {
        Arc::new(Self { scratch, open: Mutex::default() })
    }

    pub fn lease(self: &Arc<Self>) -> Arc<SpillLease> {
        Arc::new(SpillLease { pool: self.clone(), joined: Mutex::default() })
    }

    fn join(&self) -> Result<Arc<SharedSpill>> {
        let mut open = self.open.lock();
        open.retain(|spill| spill.upgrade().is_some_and(|it| it.room_bytes.load(Relaxed) > 0));
        if let Some(last) = open.get(MAX_OPEN_SPILLS - 1).and_then(Weak::upgrade) {
            return Ok(last);
        }
        let spill = SharedSpill::new(self.scratch.spill()?, self.scratch.memory().total_bytes());
        open.push(Arc::downgrade(&spill));
        Ok(spill)
    }
}

impl SpillLease {
    /// A claim on the memory that all transactions share. Its holder spills when it cannot grow.
    pub fn claim(&self) -> Claim {
        self.pool.scratch.memory().write_sets.claim()
    }

    pub(super) fn spill(&self) -> Result<Arc<SharedSpill>> {
        let mut joined = self.joined.lock();
        let spill = joined.upgrade().map_or_else(|| self.pool.join(), Ok)?;
        *joined = Arc::downgrade(&spill);
        Ok(spill)
    }
}

impl SharedSpill {
    fn new(spill: Spill, room_bytes: usize) -> Arc<Self> {
        let (spill, room_bytes) = (Mutex::new(spill), room_bytes.into());
        Arc::new(Self { spill, next_prefix: 0.into(), room_bytes })
    }

    /// Wraps a spill that belongs to one overlay, and to no pool.
    pub fn private(spill: Spill) -> Arc<Self> {
        Self::new(spill, 0)
    }

    pub fn new_prefix(&self) -> SpillPrefix {
        SpillPrefix(self.next_prefix.fetch_add(1, Relaxed))
    }

    /// Writes a batch, and returns the layer of all that has been written under the prefix.
    pub fn write(&self, prefix: SpillPrefix, batch: Batch<'_>) -> Result<Layer> {
        let mut spill = self.spill.lock();
        let written = spill.write(prefix, batch);
        let room =
            written.as_ref().map_or(0, |it| self.room_bytes.load(Relaxed).saturating_sub(*it));
        self.room_bytes.store(room, Relaxed);
        written.map(|_| spill.layer(prefix))
    }
}
