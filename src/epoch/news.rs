//! How followers learn of durable epochs.
//!
//! The syncer only appends to a list, and sends a wake-up on the *bell* channel if one was
//! requested. Followers take the list themselves, so no commit ever waits for a lock that a job
//! holds.

use std::sync::{Arc, Weak};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};

use super::{Forecast, Snapshot};
use crate::error::Error;
use crate::format::Changes;
use crate::plan::RelationId;
use crate::sync::Mutex;

/// What followers must know about one epoch. No news is published for an epoch that concerns none
/// of them.
pub struct News {
    pub snapshot: Arc<Snapshot>,
    pub written_at: Instant,
    pub logged: Vec<LogEntry>,
    /// The jobs that read the clock and asked for this epoch in order to see a later time.
    pub ticks: Vec<RelationId>,
    /// The snapshot before this epoch, if the epoch changed the catalog.
    pub before_command: Option<Arc<Snapshot>>,
    /// Whether this is the first epoch of a recovery.
    pub follows_reload: bool,
    /// The cause of the outage that this epoch ends, if it ends one. The store may then hold
    /// earlier epochs for which no news was published.
    pub outage: Option<Error>,
}

/// What an epoch added to one table's change log.
#[derive(Clone)]
pub struct LogEntry {
    pub table: RelationId,
    pub bytes: u64,
    /// The entry's blocks, or None if they were too large to keep and must be read from the store.
    pub blocks: Option<Vec<Arc<Changes>>>,
}

pub(super) struct Bulletin {
    /// The latest durable snapshot. It is behind a mutex because each store to an `ArcSwap` would
    /// visit a slot of every session's thread.
    pub published: Mutex<Arc<Snapshot>>,
    unread: Mutex<Unread>,
    forecast: Mutex<Weak<Forecast>>,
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
        let (unread, forecast) = Default::default();
        Self { published: Mutex::new(first), unread, forecast, bell }
    }

    pub fn foretell(&self, forecast: &Arc<Forecast>) {
        *self.forecast.lock() = Arc::downgrade(forecast);
        self.bell.0.try_send(()).ok();
        // If the thread that is woken shares this core, it must get the chance to leave.
        std::thread::yield_now();
    }

    pub fn forecast(&self) -> Option<Arc<Forecast>> {
        self.forecast.lock().upgrade().filter(|forecast| forecast.is_open())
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

    /// Takes the unread news, together with the snapshot of the latest durable epoch.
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
