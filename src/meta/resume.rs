//! Ends an outage of the disk by retrying recovery, with exponential backoff, until it succeeds.

use std::time::Duration;

use tokio::time::Instant;

use super::WorkerCount;
use super::coprocessor::Coprocessor;
use super::jobs::JobWaiter;
use crate::epoch::Committer;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// An outage that follows another within this time probably has the same cause, so the backoff is
/// not reset.
const FORGET_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Attempts {
    next: Instant,
    delay: Duration,
}

impl Attempts {
    pub fn new() -> Self {
        Self { next: Instant::now(), delay: FIRST_DELAY }
    }

    pub async fn due(&self, committer: &Committer) {
        committer.outage_begun().await;
        tokio::time::sleep_until(self.next).await;
    }

    fn note(&mut self) {
        if self.next.elapsed() > FORGET_AFTER {
            self.delay = FIRST_DELAY;
        }
        self.next = Instant::now() + self.delay;
        self.delay = LONGEST_DELAY.min(self.delay * 2);
    }
}

impl Coprocessor {
    pub(super) async fn resume(&mut self, attempts: &mut Attempts) {
        let Err(refusal) = self.committer.check_health() else { return };
        // Recovery removes a foreground job unless the epoch that finished it was stored, so its
        // creator is told that the outcome is in doubt.
        for waiter in std::mem::take(&mut self.waiters) {
            match waiter {
                JobWaiter::Creator(_, reply) => drop(reply.send(Err(refusal.clone().in_doubt()))),
                waiter => self.waiters.push(waiter),
            }
        }
        match self.recover(WorkerCount::Unchanged).await {
            Ok(()) => {
                tracing::warn!("the store has been opened again, and writes are accepted");
                self.conclude(Ok(()), None).await;
            }
            Err(error) => tracing::warn!("writes cannot resume yet: {error}"),
        }
        attempts.note();
    }
}
