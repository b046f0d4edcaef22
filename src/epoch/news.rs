//! How followers learn of durable epochs.
//!
//! The syncer only appends to a list, and rings a bell if someone has asked for that. Followers come
//! and take the list, so no commit ever waits for a lock that a job holds.

use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};

use super::Snapshot;
use crate::error::Error;
use crate::format::Changes;
use crate::plan::RelationId;
use crate::sync::Mutex;

/// What one epoch means to followers. An epoch that means nothing has no news.
pub struct News {
    pub snapshot: Arc<Snapshot>,
    pub written_at: Instant,
    pub logged: Vec<LogEntry>,
    /// The jobs for whose clocks this epoch is a tick.
    pub ticks: Vec<RelationId>,
    /// Present if the epoch changed the catalog: the snapshot before it.
    pub before_command: Option<Arc<Snapshot>>,
    /// This is the first epoch of a recovery.
    pub follows_reload: bool,
    /// The cause of the outage that this epoch ends. The store may hold epochs that had no news.
    pub outage: Option<Error>,
}

/// What an epoch added to one table's change log.
#[derive(Clone)]
pub struct LogEntry {
    pub table: RelationId,
    pub bytes: u64,
    /// None if they are only in the store.
    pub blocks: Option<Vec<Arc<Changes>>>,
}

pub(super) struct Bulletin {
    /// Replacing an `ArcSwap` would visit every session's thread, at each sync.
    pub published: Mutex<Arc<Snapshot>>,
    unread: Mutex<Unread>,
    pub bell: (Sender<()>, Receiver<()>),
}

#[derive(Default)]
struct Unread {
    news: Vec<News>,
    wants_bell: bool,
}

impl Bulletin {
    pub fn new(first: Arc<Snapshot>) -> Self {
        let bell = crossbeam_channel::bounded(1);
        Self { published: Mutex::new(first), unread: Mutex::default(), bell }
    }

    pub fn publish(&self, snapshot: Arc<Snapshot>, news: impl Iterator<Item = News>) {
        let mut unread = self.unread.lock();
        unread.news.extend(news);
        let superseded = std::mem::replace(&mut *self.published.lock(), snapshot);
        let must_ring = !unread.news.is_empty() && std::mem::take(&mut unread.wants_bell);
        drop((unread, superseded));
        if must_ring {
            self.bell.0.try_send(()).ok();
        }
    }

    /// The news since the last call, and the snapshot up to which it is complete.
    pub fn take(&self) -> (Vec<News>, Arc<Snapshot>) {
        let mut unread = self.unread.lock();
        (std::mem::take(&mut unread.news), self.published.lock().clone())
    }

    pub fn ring_at_next_news(&self) {
        let mut unread = self.unread.lock();
        unread.wants_bell = unread.news.is_empty();
        if !unread.wants_bell {
            self.bell.0.try_send(()).ok();
        }
    }
}
