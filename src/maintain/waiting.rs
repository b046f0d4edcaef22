//! How a session waits for a job: it runs the small steps itself, and sleeps through the others.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::MaintainerCore;
use super::state::MaintainerState;
use crate::error::{Error, Interrupt, Result, WaitEvent, sql_error};
use crate::format::Epoch;
use crate::plan::RelationId;
use crate::sync::MutexGuard;

const NOTICE_AFTER: Duration = Duration::from_secs(3);
/// A status report waits for a job only while the job lags by less than this. So reports normally
/// show a session's own writes, and yet a costly view cannot hang them.
pub(super) const BRIEF_LAG: Duration = Duration::from_secs(2);

/// The means to interrupt a waiting session, and to send it messages.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub interrupt: &'a Arc<Interrupt>,
    /// Sends a notice or a warning to the session's client.
    pub notify: &'a dyn Fn(Error),
}

pub(super) enum Poll<T> {
    Ready(T),
    /// This job must first reach this epoch.
    Behind(RelationId, Epoch),
}

impl MaintainerCore {
    /// Calls `poll` whenever a job has progressed, until it returns [`Poll::Ready`]. Meanwhile this
    /// thread runs any small step that the awaited job needs.
    pub fn wait_until<T>(
        &self,
        state: &mut MutexGuard<'_, MaintainerState>,
        wait: Wait<'_>,
        mut poll: impl FnMut(&mut MaintainerState) -> Poll<T>,
    ) -> Result<T> {
        let (began, mut has_noticed) = (Instant::now(), false);
        let mut checked_at = began;
        loop {
            let (job, epoch) = match poll(state) {
                Poll::Ready(value) => return Ok(value),
                Poll::Behind(job, epoch) => (job, epoch),
            };
            let now = Instant::now();
            if now >= checked_at + Interrupt::POLL_INTERVAL {
                checked_at = now;
                state.check_can_catch_up(job, began)?;
                let is_late =
                    now >= began + NOTICE_AFTER && !std::mem::replace(&mut has_noticed, true);
                let notice = is_late.then(|| state.waiting_notice(job, now));
                MutexGuard::unlocked(state, || {
                    if let Some(notice) = notice {
                        (wait.notify)(notice);
                    }
                    wait.interrupt.check()
                })?;
                continue;
            }
            state.scheduler.hurry(job, epoch);
            let _waiting = wait.interrupt.waiting(WaitEvent::MaterializedView);
            if let Some(step) = state.scheduler.step_towards(job, epoch, now) {
                self.run_step(state, step, None);
            } else {
                if state.needs_runner(job, epoch) {
                    self.ring();
                }
                self.progressed.wait_for(state, Interrupt::POLL_INTERVAL);
            }
        }
    }

    /// Waits up to `patience` for these jobs to reach the latest epoch. It does not wait for a job
    /// that already lags by more than that.
    pub fn catch_up_briefly(
        &self,
        state: &mut MutexGuard<'_, MaintainerState>,
        jobs: &[RelationId],
        patience: Duration,
        wait: Wait<'_>,
    ) {
        let (epoch, deadline) = (state.scheduler.latest(), Instant::now() + patience);
        let mut rest = jobs;
        let caught_up = self.wait_until(state, wait, |state| {
            let now = Instant::now();
            let is_awaited = |job: &RelationId| {
                state.scheduler.valid_through(*job).is_some_and(|valid| valid < epoch)
                    && state.scheduler.lag(*job, now) < patience
            };
            rest = &rest[rest.iter().position(is_awaited).unwrap_or(rest.len())..];
            rest.first()
                .filter(|_| now < deadline)
                .map_or(Poll::Ready(()), |it| Poll::Behind(*it, epoch))
        });
        // An error only leaves the report a little older. If it was an interrupt, the session's
        // next check finds it again.
        caught_up.ok();
    }
}

impl MaintainerState {
    /// Fails if a disk error has kept the job from stepping since the wait began.
    fn check_can_catch_up(&self, job: RelationId, since: Instant) -> Result<()> {
        let refusals = self.scheduler.lineage(job).iter().flat_map(|id| &self.slots[id].refusal);
        let refusal = refusals.filter(|(time, _)| *time >= since).map(|(_, error)| error).next();
        let stuck =
            self.checkpoint_error.as_ref().filter(|_| self.scheduler.waits_for_checkpoint(job));
        let Some(cause) = refusal.or(stuck) else { return Ok(()) };
        let name = self.name_of(job);
        Err(Error::new(
            cause.state,
            format!("materialized view \"{name}\" cannot catch up: {cause}"),
        ))
    }

    fn needs_runner(&self, job: RelationId, epoch: Epoch) -> bool {
        self.scheduler.lineage(job).iter().any(|id| {
            self.slots[id].control.is_none() && self.scheduler.valid_through(*id) < Some(epoch)
        })
    }

    fn waiting_notice(&self, job: RelationId, now: Instant) -> Error {
        let (name, lag) = (self.name_of(job), self.scheduler.lag(job, now).as_secs_f64());
        sql_error!(
            SuccessfulCompletion,
            "waiting for materialized view \"{name}\", which is {lag:.1} s behind"
        )
        .with_hint("With max_view_staleness set, a view is read without waiting.")
    }
}
