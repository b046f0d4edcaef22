//! Warns of the views that lag or fail, and reports when they have recovered.
//!
//! A step may run for hours, so the warning cannot wait for its end. The leading runner looks at
//! all views once a second instead, for as long as commits come or a view is behind.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::state::MaintainerState;
use crate::catalog::JobState;
use crate::error::Error;
use crate::format::Epoch;
use crate::plan::RelationId;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A view that is this far behind is reported. It has recovered once it is within a third of that.
const NOTABLE_LAG: Duration = Duration::from_secs(3);
/// The warning about a view that stays behind is repeated this often.
const REMINDER_INTERVAL: Duration = Duration::from_secs(60);
/// A view that keeps relapsing is reported at most this often.
const RELAPSE_INTERVAL: Duration = Duration::from_secs(10);
/// Further reports wait for the next check.
const MAX_REPORTS_PER_CHECK: usize = 20;

#[derive(Default)]
pub(super) struct Watch {
    /// This is `None` while nothing can change without a commit.
    pub due_at: Option<Instant>,
    checked_through: Epoch,
    views: BTreeMap<RelationId, Troubles>,
}

#[derive(Default)]
struct Troubles {
    lag: Alarm,
    error: Alarm,
}

/// What the log has said about one kind of trouble of one view.
#[derive(Default)]
struct Alarm {
    is_raised: bool,
    warned_at: Option<Instant>,
}

#[derive(Debug, PartialEq, Eq)]
enum Turn {
    Warn,
    AllClear,
}

impl Alarm {
    /// Returns what to log now, if anything. A raised alarm is repeated after `reminder`.
    fn update(&mut self, is_bad: bool, reminder: Duration, now: Instant) -> Option<Turn> {
        if !is_bad {
            return std::mem::take(&mut self.is_raised).then_some(Turn::AllClear);
        }
        let pause = if self.is_raised { reminder } else { RELAPSE_INTERVAL };
        self.warned_at.is_none_or(|then| now - then >= pause).then(|| {
            *self = Self { is_raised: true, warned_at: Some(now) };
            Turn::Warn
        })
    }
}

/// A line for the log. It is written without the maintainer's lock.
pub(super) struct Report {
    job: RelationId,
    name: String,
    finding: Finding,
}

enum Finding {
    /// `waits_for` names a view beneath this one that is behind too.
    Lags {
        lag: Duration,
        waits_for: Option<String>,
    },
    HasCaughtUp,
    Fails(Error),
    IsCorrected,
}

impl Report {
    pub fn log(self) {
        let (job, name) = (self.job.0, self.name);
        match self.finding {
            Finding::Lags { lag, waits_for } => {
                let lag_ms = lag.as_millis() as u64;
                tracing::warn!(job, name, lag_ms, waits_for, "the view is lagging");
            }
            Finding::HasCaughtUp => tracing::info!(job, name, "the view has caught up"),
            Finding::Fails(error) => {
                let sqlstate = error.state.code();
                tracing::warn!(job, name, sqlstate, "the view is failing: {error}");
            }
            Finding::IsCorrected => tracing::info!(job, name, "the view has recovered"),
        }
    }
}

impl MaintainerState {
    /// Checks the views if that is due, and schedules the next check.
    pub fn check_views(&mut self, now: Instant) -> Vec<Report> {
        let latest = self.scheduler.latest();
        if self.watch.checked_through != latest && !self.slots.is_empty() {
            self.watch.due_at.get_or_insert(now + CHECK_INTERVAL);
        }
        if self.watch.due_at.is_none_or(|due| now < due) {
            return Vec::new();
        }
        let mut views = std::mem::take(&mut self.watch.views);
        views.retain(|job, _| self.slots.contains_key(job));
        let (mut reports, mut is_settled) = (Vec::new(), true);
        for (&job, _) in self.slots.iter().filter(|(_, it)| it.job.state == JobState::Created) {
            if reports.len() >= MAX_REPORTS_PER_CHECK {
                is_settled = false;
                break;
            }
            let troubles = views.entry(job).or_default();
            let findings =
                [self.check_lag(job, troubles, now), self.check_error(job, troubles, now)];
            for finding in findings.into_iter().flatten() {
                reports.push(Report { job, name: self.catalog().logged_name(job), finding });
            }
            is_settled &= self.scheduler.valid_through(job) >= Some(latest)
                && troubles.error.is_raised == self.own_error(job).is_some();
        }
        let due_at = (!is_settled).then_some(now + CHECK_INTERVAL);
        self.watch = Watch { due_at, checked_through: latest, views };
        reports
    }

    fn check_lag(&self, job: RelationId, troubles: &mut Troubles, now: Instant) -> Option<Finding> {
        let lag = self.scheduler.lag(job, now);
        let limit = if troubles.lag.is_raised { NOTABLE_LAG / 3 } else { NOTABLE_LAG };
        Some(match troubles.lag.update(lag >= limit, REMINDER_INTERVAL, now)? {
            Turn::AllClear => Finding::HasCaughtUp,
            Turn::Warn => {
                let mut upstream = self.scheduler.lineage(job).iter().filter(|id| **id != job);
                let cause = upstream.find(|id| self.scheduler.lag(**id, now) >= limit);
                Finding::Lags { lag, waits_for: cause.map(|id| self.catalog().logged_name(*id)) }
            }
        })
    }

    /// An error is not repeated, so a server whose views fail can still be idle.
    fn check_error(
        &self,
        job: RelationId,
        troubles: &mut Troubles,
        now: Instant,
    ) -> Option<Finding> {
        let error = self.own_error(job);
        troubles.error.update(error.is_some(), Duration::MAX, now)?;
        Some(error.cloned().map_or(Finding::IsCorrected, Finding::Fails))
    }

    /// Returns the view's error, unless it merely passes on that of a view beneath it.
    fn own_error(&self, job: RelationId) -> Option<&Error> {
        self.newest(job)?.error.as_ref().filter(|error| error.view == Some(job.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_are_limited_in_rate_and_each_gets_its_all_clear() {
        let (mut alarm, start) = (Alarm::default(), Instant::now());
        let history = [
            (0, false, None),
            (1, true, Some(Turn::Warn)),
            (60, true, None),
            (61, true, Some(Turn::Warn)),
            (62, false, Some(Turn::AllClear)),
            (63, true, None),
            (64, false, None),
            (71, true, Some(Turn::Warn)),
        ];
        for (second, is_bad, expected) in history {
            let now = start + Duration::from_secs(second);
            assert_eq!(alarm.update(is_bad, REMINDER_INTERVAL, now), expected, "at {second} s");
        }
    }
}
