//! Lets the overlays of many transactions share a few run files, so that they need few descriptors.
//!
//! At most [`MAX_OPEN_FILES`] files take new runs, and further transactions share the last of them.
//! A file's disk space is freed once all its runs have been merged or dropped.

use std::sync::{Arc, Weak};

use crate::memory::Claim;
use crate::storage::{RunFile, Scratch};
use crate::sync::Mutex;

const MAX_OPEN_FILES: usize = 4;
/// A file of this size takes no more runs. Otherwise a busy server might never delete it.
pub(super) const FULL_FILE_BYTES: u64 = 128 << 20;

/// The files that a transaction may join. A server has one pool for its transactions.
pub struct SpillPool {
    scratch: Scratch,
    open: Mutex<Vec<Weak<RunFile>>>,
}

/// One transaction's use of the pool, which puts all its overlays in the same file.
pub struct SpillLease {
    pool: Arc<SpillPool>,
    joined: Mutex<Weak<RunFile>>,
}

impl SpillPool {
    pub fn new(scratch: Scratch) -> Arc<Self> {
        Arc::new(Self { scratch, open: Mutex::default() })
    }

    pub fn lease(self: &Arc<Self>) -> Arc<SpillLease> {
        Arc::new(SpillLease { pool: self.clone(), joined: Mutex::default() })
    }

    fn join(&self) -> Arc<RunFile> {
        let mut open = self.open.lock();
        open.retain(|file| with_room(file).is_some());
        open.get(MAX_OPEN_FILES - 1).and_then(with_room).unwrap_or_else(|| {
            let file = Arc::new(RunFile::new(self.scratch.clone()));
            open.push(Arc::downgrade(&file));
            file
        })
    }
}

impl SpillLease {
    /// A claim on the memory that all transactions share. Its holder spills when it cannot grow.
    pub fn claim(&self) -> Claim {
        self.scratch().memory().write_sets.claim()
    }

    pub(super) fn scratch(&self) -> &Scratch {
        &self.pool.scratch
    }

    /// The file for the next run.
    pub(super) fn file(&self) -> Arc<RunFile> {
        let mut joined = self.joined.lock();
        let file = with_room(&joined).unwrap_or_else(|| self.pool.join());
        *joined = Arc::downgrade(&file);
        file
    }
}

fn with_room(file: &Weak<RunFile>) -> Option<Arc<RunFile>> {
    file.upgrade().filter(|file| file.bytes() < FULL_FILE_BYTES)
}
