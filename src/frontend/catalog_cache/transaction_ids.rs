//! Transaction ids, for the clients that ask for them. Nothing in Freshet depends on them.
//!
//! The newest id is the number of epochs plus the number of ids that sessions have drawn. Both only
//! rise, also across restarts. So a drawn id is never drawn again, a later commit has a greater id,
//! and a transaction that asks for no id costs nothing.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::epoch::{Committer, Snapshot};
use crate::error::Result;
use crate::meta::MetaClient;

/// In PostgreSQL, lower ids have special meanings.
const FIRST: u64 = 3;
/// So many ids are reserved by one write, and a restart skips what is left of them.
const BLOCK: u64 = 100_000;

pub struct TransactionIds {
    drawn: AtomicU64,
}

impl TransactionIds {
    pub fn new(snapshot: &Snapshot) -> Self {
        Self { drawn: snapshot.catalog.system.transaction_id_limit.into() }
    }

    pub fn newest(&self, snapshot: &Snapshot) -> u64 {
        FIRST + snapshot.epoch.0 + self.drawn.load(Ordering::SeqCst)
    }

    pub fn draw(&self, committer: &Committer, meta: &MetaClient) -> Result<u64> {
        loop {
            // The count is read before the epoch, so whoever draws next sees no earlier epoch.
            let drawn = self.drawn.load(Ordering::SeqCst);
            let snapshot = committer.snapshot();
            let order = Ordering::SeqCst;
            if drawn >= snapshot.catalog.system.transaction_id_limit {
                meta.reserve_transaction_ids(drawn + BLOCK)?;
            } else if self.drawn.compare_exchange(drawn, drawn + 1, order, order).is_ok() {
                return Ok(FIRST + snapshot.epoch.0 + drawn + 1);
            }
        }
    }
}
