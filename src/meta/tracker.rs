//! The progress tracker: how far each creating job is, and which actors it still waits for.
//!
//! It is derived state. It is built from the actors that exist and the positions that have been
//! checkpointed, and built again whenever either changes.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use crate::catalog::{Actor, ActorId, FragmentId, VnodeMapping};
use crate::format::ScanTally;
use crate::plan::RelationId;
use crate::stream::backfill::Standing;
use crate::types::Timestamp;

const STALLED_AFTER: Duration = Duration::from_secs(30);
/// The reported rate is the average over a period that is one to two times this long.
const RATE_WINDOW: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub rows_done: u64,
    /// The rows read plus the rows still ahead. It changes as writers insert and delete rows ahead
    /// of the scan.
    pub rows_total: u64,
}

impl fmt::Display for Progress {
    /// Rounds down, so only a finished job can show 100.00%.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows_done, rows_total } = *self;
        let basis_points = u128::from(rows_done) * 10_000 / u128::from(rows_total.max(1));
        let (whole, fraction) = (basis_points / 100, basis_points % 100);
        write!(formatter, "{whole}.{fraction:02}% ({rows_done}/{rows_total})")
    }
}

#[derive(Default)]
pub struct Tracker {
    jobs: BTreeMap<RelationId, Tracked>,
}

struct Tracked {
    /// The job's `started_at`.
    build: Timestamp,
    tally: ScanTally,
    unfinished: BTreeMap<ActorId, (FragmentId, Actor)>,
    quiet_since: Instant,
    /// Two earlier readings of rows done, the older first.
    readings: [(Instant, i64); 2],
}

impl Tracker {
    pub fn track(
        &mut self,
        (job, build): (RelationId, Timestamp),
        scans: &[(&VnodeMapping, &Standing)],
        now: Instant,
    ) {
        let (mut tally, mut unfinished) = (ScanTally::default(), BTreeMap::new());
        for (mapping, standing) in scans {
            tally += standing.tally;
            let actors = standing.unfinished.iter().map(|vnode| mapping.owner(*vnode));
            unfinished.extend(actors.map(|actor| (actor.id, (mapping.fragment, actor))));
        }
        let (mut quiet_since, mut readings) = (now, [(now, tally.done); 2]);
        if let Some(old) = self.jobs.get(&job).filter(|old| old.build == build) {
            if tally.done == old.tally.done {
                quiet_since = old.quiet_since;
            }
            let is_old = now - old.readings[1].0 >= RATE_WINDOW;
            readings = if is_old { [old.readings[1], (now, tally.done)] } else { old.readings };
        }
        self.jobs.insert(job, Tracked { build, tally, unfinished, quiet_since, readings });
    }

    pub fn retain(&mut self, is_creating: impl Fn(RelationId, Timestamp) -> bool) {
        self.jobs.retain(|job, tracked| is_creating(*job, tracked.build));
    }

    /// Removes and returns one job whose actors have all finished.
    pub fn take_finished(&mut self) -> Option<(RelationId, Progress)> {
        let job = *self.jobs.iter().find(|(_, tracked)| tracked.unfinished.is_empty())?.0;
        Some((job, self.jobs.remove(&job)?.progress()))
    }

    pub fn progress(&self, job: RelationId) -> Option<Progress> {
        self.jobs.get(&job).map(Tracked::progress)
    }

    pub fn rows_per_second(&self, job: RelationId, now: Instant) -> Option<f64> {
        let tracked = self.jobs.get(&job)?;
        let (then, done) = tracked.readings[0];
        (now > then).then(|| (tracked.tally.done - done) as f64 / (now - then).as_secs_f64())
    }

    pub fn waits_for(&self, job: RelationId, actor: ActorId) -> bool {
        self.jobs.get(&job).is_some_and(|tracked| tracked.unfinished.contains_key(&actor))
    }

    /// Restarts a job's timers when it is admitted, because time spent paused or queued is neither
    /// a stall nor part of the rate.
    pub fn restart_clock(&mut self, job: RelationId, now: Instant) {
        if let Some(tracked) = self.jobs.get_mut(&job) {
            tracked.quiet_since = now;
            tracked.readings = [(now, tracked.tally.done); 2];
        }
    }

    /// Returns the jobs among `running` that have made no progress for [`STALLED_AFTER`], with
    /// their unfinished actors. A stalled job is returned once in each such period.
    pub fn stalled(
        &mut self,
        running: &[RelationId],
        now: Instant,
    ) -> Vec<(RelationId, Vec<(FragmentId, Actor)>)> {
        let mut stalled = Vec::new();
        for (job, tracked) in self.jobs.iter_mut().filter(|(job, _)| running.contains(job)) {
            if now - tracked.quiet_since >= STALLED_AFTER {
                tracked.quiet_since = now;
                stalled.push((*job, tracked.unfinished.values().copied().collect()));
            }
        }
        stalled
    }
}

impl Tracked {
    fn progress(&self) -> Progress {
        let ScanTally { done, ahead } = self.tally;
        Progress { rows_done: done as u64, rows_total: (done + ahead) as u64 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Vnode;

    const JOB: RelationId = RelationId(7);

    /// Tracks a job of two actors with two vnodes each. Only the second actor's last vnode may have
    /// rows ahead.
    fn track(tracker: &mut Tracker, done: i64, now: Instant) {
        let actors = vec![Actor { id: ActorId(1), worker: 0 }, Actor { id: ActorId(2), worker: 1 }];
        let mapping = VnodeMapping { fragment: FragmentId(3), actors, owners: vec![0, 0, 1, 1] };
        let unfinished = (done < 10).then_some(Vnode(3)).into_iter().collect();
        let standing = Standing { tally: ScanTally { done, ahead: 10 - done }, unfinished };
        tracker.track((JOB, Timestamp(0)), &[(&mapping, &standing)], now);
    }

    fn tracker(now: Instant) -> Tracker {
        let mut tracker = Tracker::default();
        track(&mut tracker, 6, now);
        tracker
    }

    #[test]
    fn a_job_ends_when_the_actors_with_positions_have_reported() {
        let now = Instant::now();
        let mut tracker = tracker(now);
        assert!(!tracker.waits_for(JOB, ActorId(1)) && tracker.waits_for(JOB, ActorId(2)));
        assert_eq!(tracker.take_finished(), None);
        track(&mut tracker, 10, now);
        assert_eq!(
            tracker.take_finished(),
            Some((JOB, Progress { rows_done: 10, rows_total: 10 }))
        );
    }

    #[test]
    fn the_rate_is_measured_across_checkpoints() {
        let now = Instant::now();
        let (mut tracker, later) = (tracker(now), now + Duration::from_secs(2));
        track(&mut tracker, 9, later);
        assert_eq!(tracker.progress(JOB).unwrap().to_string(), "90.00% (9/10)");
        assert_eq!(tracker.rows_per_second(JOB, later), Some(1.5));
    }

    #[test]
    fn a_stall_names_the_unfinished_actors_of_running_jobs() {
        let now = Instant::now();
        let mut tracker = tracker(now);
        let after = |seconds| now + Duration::from_secs(seconds);
        track(&mut tracker, 7, after(10));
        assert_eq!(tracker.stalled(&[JOB], after(39)), []);
        assert_eq!(tracker.stalled(&[], after(40)), []);
        let unfinished = vec![(FragmentId(3), Actor { id: ActorId(2), worker: 1 })];
        assert_eq!(tracker.stalled(&[JOB], after(40)), [(JOB, unfinished)]);
    }

    #[test]
    fn progress_rounds_down() {
        let shown = |rows_done, rows_total| Progress { rows_done, rows_total }.to_string();
        assert_eq!(shown(999_999, 1_000_000), "99.99% (999999/1000000)");
        assert_eq!(shown(0, 0), "0.00% (0/0)");
    }
}
