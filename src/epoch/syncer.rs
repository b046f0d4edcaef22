//! The second half of an epoch: sync, publish, acknowledge.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::committer::CommitterCore;
use super::forecast::Promise;
use super::request::CommitReply;
use super::{News, Verdict};
use crate::sync::Mutex;

/// An epoch that is in the store but may not be on the disk.
pub(super) struct UnsyncedEpoch {
    pub news: News,
    pub replies: Vec<CommitReply>,
    pub promise: Option<Promise>,
}

#[derive(Default)]
pub(super) struct Syncer {
    /// Only the holder of this lock may sync, so epochs are published in the order in which they
    /// were written.
    pub syncing: parking_lot::Mutex<()>,
    written: Mutex<Vec<UnsyncedEpoch>>,
    /// How many epochs are in `written` or are being synced.
    unsynced: AtomicUsize,
}

impl Syncer {
    /// Queues an epoch for the next fsync. Its writer calls this before another epoch can be
    /// written, which keeps the queue in order.
    pub fn add(&self, epoch: UnsyncedEpoch) {
        self.unsynced.fetch_add(1, Ordering::SeqCst);
        self.written.lock().push(epoch);
    }

    pub fn is_idle(&self) -> bool {
        self.unsynced.load(Ordering::SeqCst) == 0
    }
}

impl CommitterCore {
    /// Makes all the epochs written so far durable with one fsync, publishes them, and replies to
    /// their requests.
    pub fn sync(&self, syncing: parking_lot::MutexGuard<'_, ()>) {
        let epochs = std::mem::take(&mut *self.syncer.written.lock());
        let Some(last) = epochs.last().map(|it| it.news.snapshot.clone()) else { return };
        fail::fail_point!("epoch-syncing");
        let synced = match self.outage.get() {
            Some(refusal) => Err(refusal.in_doubt()),
            None => self.store.sync().map_err(|error| self.outage.begin(&error)),
        };
        fail::fail_point!("epoch-synced");
        let split = |it: UnsyncedEpoch| ((it.news.snapshot.epoch, it.replies, it.promise), it.news);
        let (waiting, news): (Vec<_>, Vec<_>) = epochs.into_iter().map(split).unzip();
        if synced.is_ok() {
            self.bulletin.publish(last, news.into_iter().filter(matters));
        }
        fail::fail_point!("epoch-published");
        self.syncer.unsynced.fetch_sub(waiting.len(), Ordering::SeqCst);
        drop(syncing);
        for (epoch, replies, promise) in waiting {
            promise.filter(|_| synced.is_ok()).into_iter().for_each(Promise::keep);
            let verdict = || synced.clone().map(|()| Verdict::Landed(epoch));
            replies.into_iter().for_each(|reply| reply.send(verdict()));
        }
    }
}

fn matters(news: &News) -> bool {
    let News { logged, ticks, before_command, follows_reload, .. } = news;
    !logged.is_empty() || !ticks.is_empty() || before_command.is_some() || *follows_reload
}
