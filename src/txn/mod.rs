//! The row-level work of transactions. A transaction locks rows, checks constraints, and keeps its
//! writes private until it commits.
//!
//! ```text
//!   Manager ──────────────── one per server: the lock table, the counters and the spill pool
//!    └ Workspace ─────────── one per transaction: its locks, and a write log for each table
//!       ├ StatementReader ── one per statement: a snapshot, and the logs as of its start
//!       └ Writer ─────────── one per statement: locks, validates, and appends to the logs
//! ```
//!
//! Readers take no locks. A writer locks each key that it changes, including unique keys that are
//! absent, and holds the lock until its commit is published. So once a writer has a key's lock, no
//! one else can change what the latest snapshot holds under that key. If that differs from what the
//! statement's own snapshot holds, the statement has *lost a race*: REPEATABLE READ raises 40001,
//! and READ COMMITTED runs the statement again with the locks that it has. The commit loop
//! therefore has nothing left to validate.

mod committed;
mod consecutive;
mod constraints;
mod counters;
mod encoder;
mod foreign_keys;
mod index_scan;
mod loader;
mod locks;
mod log;
mod ordered;
mod reader;
mod spans;
mod unchecked;
mod unique;
mod workspace;
mod writer;

use std::sync::Arc;

pub use constraints::holds_unless_false;
pub use encoder::{EncodedRows, RowEncoder};
pub use foreign_keys::{ConstraintId, DeferredChecks, ForeignKeyHost, ForeignKeys};
pub use loader::Loader;
pub use locks::{ListedLock, LockOutcome, Locked, Locks};
pub use reader::{StatementReader, lookup_columns, projection};
pub use spans::{encode_prefix, vnode_of};
pub use unchecked::{Lookup, UncheckedWrites};
pub use workspace::{Mark, Workspace};
pub use writer::Writer;

use crate::epoch::Committer;
use crate::error::Interrupt;
use crate::spill::SpillPool;
use counters::Counters;
use locks::{LockTable, WaitLogger};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// Each statement has a snapshot of its own.
    #[default]
    ReadCommitted,
    /// All statements share the snapshot of the first statement.
    RepeatableRead,
}

/// The state that all transactions of a server share.
pub struct Manager {
    committer: Committer,
    locks: Arc<LockTable>,
    counters: Counters,
    spills: Arc<SpillPool>,
}

impl Manager {
    pub fn new(committer: Committer) -> Arc<Self> {
        let spills = SpillPool::new(committer.scratch().clone());
        let locks = LockTable::new(committer.scratch().memory().lock_bytes(), spills.clone());
        Arc::new(Self { committer, locks, counters: Counters::default(), spills })
    }

    pub fn list_locks(&self) -> Vec<ListedLock> {
        self.locks.list()
    }

    /// Returns the ids of those `sessions` that keep `waiter` from getting a lock.
    pub fn blockers(
        &self,
        waiter: &Arc<Interrupt>,
        sessions: &[(i32, Arc<Interrupt>)],
    ) -> Vec<i32> {
        self.locks.blockers(waiter, sessions)
    }

    pub fn log_lock_waits_with(&self, logger: WaitLogger) {
        self.locks.wait_logger.get_or_init(|| logger);
    }

    /// Returns the holder for a session's advisory locks, which outlast its transactions.
    pub fn session_locks(&self, interrupt: Arc<Interrupt>) -> Locks {
        Locks::new(self.locks.clone(), interrupt)
    }
}
