//! What a transaction does to rows: it locks them, checks them, and keeps its writes to itself
//! until they are committed.
//!
//! ```text
//!   Manager ─── one per server: the lock table and the counters
//!    └ Workspace ─ one per transaction: its locks, a write log for each table, and one spill
//!       ├ Reader ─ one per statement: a snapshot, and the logs as they were when it began
//!       └ Writer ─ one per statement: locks, validates, and appends to the logs
//! ```
//!
//! Readers take no locks. A writer locks each key that it changes, unique keys even when absent,
//! and holds the lock until its commit is published. So once it has a lock, the latest snapshot
//! tells the truth about that key for good. If that differs from what the statement read, the
//! statement has *lost a race*: REPEATABLE READ raises 40001, and READ COMMITTED runs it again
//! with the locks it has. The commit loop therefore has nothing left to validate.

mod constraints;
mod counters;
mod locks;
mod log;
mod reader;
mod reference_set;
mod references;
mod shelves;
mod spans;
mod unique;
mod workspace;
mod writer;

use std::sync::Arc;

pub use constraints::holds_unless_false;
pub use locks::{ListedLock, LockOutcome, Locked, Locks};
pub use reader::{Reader, lookup_columns};
pub use reference_set::{Reference, References};
pub use references::{Side, Touched, encode_reference, values_at};
pub use workspace::{Mark, Workspace};
pub use writer::Writer;

use crate::epoch::Committer;
use crate::error::Interrupt;
use counters::Counters;
use locks::LockTable;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// Each statement has a snapshot of its own.
    #[default]
    ReadCommitted,
    /// All statements share the snapshot of the first.
    RepeatableRead,
}

/// What all transactions share.
pub struct Manager {
    committer: Committer,
    locks: Arc<LockTable>,
    counters: Counters,
}

impl Manager {
    pub fn new(committer: Committer) -> Arc<Self> {
        let locks = LockTable::new(committer.scratch().memory().lock_bytes());
        Arc::new(Self { committer, locks, counters: Counters::default() })
    }

    pub fn list_locks(&self) -> Vec<ListedLock> {
        self.locks.list()
    }

    /// For the advisory locks that outlast a session's transactions.
    pub fn session_locks(&self, interrupt: Arc<Interrupt>) -> Locks {
        Locks::new(self.locks.clone(), interrupt)
    }
}
