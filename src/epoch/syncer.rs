//! The second half of an epoch: sync, publish, acknowledge. It has its own thread, so that the
//! next epoch computes meanwhile, and one sync covers all the epochs written by then.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crossbeam_channel::Receiver;
use parking_lot::Mutex;

use super::committer::Shared;
use super::request::Reply;
use super::{Event, Snapshot};

/// An epoch that is in the store but may not be on the disk.
pub(super) struct Written {
    pub snapshot: Arc<Snapshot>,
    pub replies: Vec<Reply>,
    pub events: Vec<Event>,
}

pub(super) struct Syncer {
    pub shared: Arc<Shared>,
    pub on_event: Box<dyn Fn(Event) + Send>,
}

/// Whoever holds the lock syncs, which keeps the epochs in order.
pub(super) fn run(syncer: &Mutex<Syncer>, written: &Receiver<Written>) {
    while let Ok(first) = written.recv() {
        let syncer = syncer.lock();
        syncer.finish([first].into_iter().chain(written.try_iter()).collect());
    }
}

impl Syncer {
    pub fn finish(&self, epochs: Vec<Written>) {
        fail::fail_point!("epoch-syncing");
        let synced = match self.shared.outage.get() {
            Some(refusal) => Err(refusal.in_doubt()),
            None => self.shared.store.sync().map_err(|error| self.shared.outage.begin(&error)),
        };
        fail::fail_point!("epoch-synced");
        if let (Ok(()), Some(last)) = (&synced, epochs.last()) {
            self.shared.published.store(last.snapshot.clone());
        }
        fail::fail_point!("epoch-published");
        self.shared.unsynced_epochs.fetch_sub(epochs.len(), Ordering::SeqCst);
        for epoch in epochs {
            // Events go first, so that progress is never older than an acknowledged write.
            if synced.is_ok() {
                epoch.events.into_iter().for_each(&self.on_event);
            }
            for reply in epoch.replies {
                reply.send(synced.as_ref().map(|()| &epoch.snapshot));
            }
        }
    }
}
