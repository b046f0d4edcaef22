//! The second half of an epoch: sync, publish, acknowledge. It has its own thread, so that the
//! next epoch is written meanwhile, and one sync covers all the epochs written by then.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crossbeam_channel::Receiver;
use parking_lot::Mutex;

use super::committer::Shared;
use super::request::Reply;
use super::{News, Verdict};

/// An epoch that is in the store but may not be on the disk.
pub(super) struct Written {
    pub news: News,
    pub replies: Vec<Reply>,
}

pub(super) struct Syncer {
    pub shared: Arc<Shared>,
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
        let split = |it: Written| ((it.news.snapshot.clone(), it.replies), it.news);
        let (waiting, news): (Vec<_>, Vec<_>) = epochs.into_iter().map(split).unzip();
        if let (Ok(()), Some((last, _))) = (&synced, waiting.last()) {
            self.shared.bulletin.publish(last.clone(), news.into_iter().filter(matters));
        }
        fail::fail_point!("epoch-published");
        self.shared.unsynced_epochs.fetch_sub(waiting.len(), Ordering::SeqCst);
        for (snapshot, replies) in waiting {
            let verdict = || synced.clone().map(|()| Verdict::Landed(snapshot.clone()));
            replies.into_iter().for_each(|reply| reply.send(verdict()));
        }
    }
}

fn matters(news: &News) -> bool {
    let News { logged, ticks, before_command, follows_reload, .. } = news;
    !logged.is_empty() || !ticks.is_empty() || before_command.is_some() || *follows_reload
}
