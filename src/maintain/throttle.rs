//! Back-pressure, the only way in which a view holds up a writer. It applies after the commit, once
//! the writer has released its locks.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Maintainer;
use super::state::MaintainerState;
use super::waiting::{Poll, Wait};
use crate::error::{WaitEvent, sql_error};
use crate::format::Epoch;
use crate::plan::RelationId;

/// A view slows its writers once its backlog exceeds this fraction of `max_log_size`.
const NEARLY_FULL: f64 = 0.75;
/// A margin for the growth of the logs that the maintainer has yet to hear of. Within this distance
/// of the threshold, every writer takes the lock and so brings the sizes up to date.
const UNSEEN_BYTES: u64 = 64 << 20;
/// The delay of each commit when the backlog equals `max_log_size`. The delay grows with the square
/// of the excess over [`NEARLY_FULL`].
const DELAY_AT_LIMIT: Duration = Duration::from_millis(250);
const MIN_DELAY: Duration = Duration::from_millis(10);
const MAX_DELAY: Duration = Duration::from_secs(5);

impl Maintainer {
    /// Delays a session that has committed to these tables in this epoch, if a view on them exceeds
    /// its `max_lag` or has nearly filled the change logs.
    pub fn throttle(&self, tables: &[RelationId], epoch: Epoch, wait: Wait<'_>) {
        if !self.0.has_brakes.load(Ordering::Relaxed) {
            return;
        }
        let (mut state, began) = (self.0.lock(), Instant::now());
        let fed = tables.iter().flat_map(|table| state.scheduler.jobs_fed_by(*table));
        let fed: BTreeSet<_> = fed.copied().collect();
        let fullest = fed.iter().map(|job| (state.delay_for_log(*job), *job)).max();
        let fullest = fullest.and_then(|(delay, job)| Some((job, began + delay?)));
        let warning = fullest.map(|(job, _)| {
            let name = state.name_of(job);
            sql_error!(
                Warning,
                "writes are slowed because materialized view \"{name}\" is far behind"
            )
            .with_detail("The changes that it has yet to apply are near max_log_size.")
            .with_hint("Drop the view, or raise max_log_size with ALTER SYSTEM.")
        });
        let (mut awaited, _waiting) =
            (String::new(), wait.interrupt.waiting(WaitEvent::BackPressure));
        let waited = self.0.wait_until(&mut state, wait, |state| {
            let now = Instant::now();
            let full =
                fullest.filter(|(job, until)| now < *until && state.delay_for_log(*job).is_some());
            let late = || {
                state.bounded.intersection(&fed).copied().find(|it| state.is_late(*it, epoch, now))
            };
            let Some(job) = full.map(|(job, _)| job).or_else(late) else { return Poll::Ready(()) };
            state.name_of(job).clone_into(&mut awaited);
            Poll::Behind(job, epoch)
        });
        drop(state);
        if let Some(warning) = warning {
            (wait.notify)(warning);
        }
        if let Err(cause) = waited {
            let warning =
                sql_error!(Warning, "stopped waiting for materialized view \"{awaited}\": {cause}");
            (wait.notify)(warning.with_detail("The transaction has been committed."));
        }
    }
}

impl MaintainerState {
    pub fn has_brakes(&self) -> bool {
        let bytes = self.logs.bytes() + UNSEEN_BYTES;
        !self.bounded.is_empty() || bytes as f64 > NEARLY_FULL * self.max_log_bytes()
    }

    fn is_late(&self, job: RelationId, epoch: Epoch, now: Instant) -> bool {
        self.scheduler.valid_through(job) < Some(epoch)
            && Some(self.scheduler.lag(job, now)) >= self.slots[&job].job.options.max_lag
    }

    /// Returns the delay that the job imposes on each commit, or None unless its backlog is near
    /// `max_log_size`.
    fn delay_for_log(&self, job: RelationId) -> Option<Duration> {
        let most = self.max_log_bytes();
        let slot =
            self.slots.get(&job).filter(|_| self.logs.bytes() as f64 > NEARLY_FULL * most)?;
        let (_, frontier) = self.scheduler.version(job)?;
        let logs = slot.inputs.iter().filter_map(|input| self.logs.get(*input));
        let backlog: u64 = logs.map(|log| log.backlog_bytes(frontier)).sum();
        let excess = (backlog as f64 / most - NEARLY_FULL) / (1.0 - NEARLY_FULL);
        let seconds = (DELAY_AT_LIMIT.as_secs_f64() * excess * excess).min(MAX_DELAY.as_secs_f64());
        (excess > 0.0).then(|| Duration::from_secs_f64(seconds).max(MIN_DELAY))
    }

    fn max_log_bytes(&self) -> f64 {
        self.catalog().system.max_log_bytes as f64
    }
}
