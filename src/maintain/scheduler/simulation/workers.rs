//! The steps that are running, on background threads or on those of readers.

use std::rc::Rc;
use std::time::Instant;

use rand::prelude::*;

use super::server::Server;
use super::tables::{KEYS, Snapshot};
use super::trace::Event;
use super::views::{ModelState, Version};
use crate::format::Epoch;
use crate::maintain::scheduler::{Next, Size, Step, StepEnd, StepProgress};
use crate::plan::RelationId;

#[derive(Default)]
pub struct Workers {
    running: Vec<Work>,
}

struct Work {
    step: Step<Snapshot, Version>,
    began_at: Instant,
    /// None if the step runs until it is abandoned.
    ends_at: Option<Instant>,
}

impl Workers {
    /// Begins the next step, if the scheduler has one.
    pub fn ask(&mut self, server: &mut Server) -> Next<()> {
        match server.scheduler.next_step(server.now) {
            Next::Ready(step) => {
                self.begin(step, server);
                Next::Ready(())
            }
            Next::Wait(time) => {
                assert!(time.is_none_or(|time| server.now < time), "a worker would spin");
                let again = server.scheduler.next_step(server.now);
                assert!(matches!(again, Next::Wait(_)), "a worker would sleep while a step is due");
                Next::Wait(time)
            }
        }
    }

    pub fn begin(&mut self, step: Step<Snapshot, Version>, server: &mut Server) {
        let Step { id, job, size, target, .. } = step;
        server.record(Event::StepBegan { job, step: id, size, target });
        assert_eq!(step.snapshot, *server.tables.at(target), "a step has the wrong snapshot");
        assert!(step.frontier <= Some(target), "job {job} steps backwards");
        let millis = if server.fault(0.05) { 1500 } else { 20 };
        let ends_at = (!server.fault(0.01)).then(|| server.time_within(millis));
        self.running.push(Work { step, began_at: server.now, ends_at });
    }

    pub fn next_end(&self) -> Option<Instant> {
        self.running.iter().filter_map(|work| work.ends_at).min()
    }

    /// The jobs whose steps will never end unless they are abandoned.
    pub fn runaways(&self, server: &Server) -> Vec<RelationId> {
        let endless = self.running.iter().filter(|work| work.ends_at.is_none());
        let wanted =
            endless.filter(|work| server.scheduler.is_running(work.step.job, work.step.id));
        wanted.map(|work| work.step.job).collect()
    }

    /// Ends the steps whose time has come. A runaway notices a little later that it was abandoned.
    pub fn end_due_steps(&mut self, server: &mut Server) {
        for Work { step, ends_at, .. } in &mut self.running {
            if ends_at.is_none() && !server.scheduler.is_running(step.job, step.id) {
                *ends_at = Some(server.time_within(500));
            }
        }
        let now = server.now;
        for work in self.running.extract_if(.., |work| work.ends_at.is_some_and(|end| end <= now)) {
            work.end(server);
        }
    }
}

impl Work {
    fn end(self, server: &mut Server) {
        let Step { id: step, job, size, .. } = self.step;
        let is_wanted = server.scheduler.is_running(job, step);
        let end = match size {
            _ if !is_wanted => self.unwanted_outcome(server),
            Size::Small if server.rng.random_bool(0.1) => StepEnd::Outgrown,
            _ if server.fault(0.02) => StepEnd::Postponed,
            _ if server.fault(0.02) => StepEnd::Abandoned,
            _ => StepEnd::Done(self.run(server)),
        };
        let mut has_ended_backfill = false;
        if let (true, StepEnd::Done(StepProgress { version, frontier, .. })) = (is_wanted, &end) {
            has_ended_backfill =
                version.0.keys_ahead() == 0 && self.step.version.0.keys_ahead() > 0;
            server.record(Event::StepDone { job, step, frontier: *frontier });
        } else {
            server.record(Event::StepFailed { job, step });
        }
        // The step's own copies must not make its versions look as if someone still read them.
        drop(self);
        server.scheduler.end_step(job, step, end, server.now);
        server.schedule_chunk(job);
        if has_ended_backfill {
            server.scheduler.checkpoint_by(server.now);
        }
    }

    /// A step may finish before it notices that it was abandoned. This outcome claims the target
    /// without any work, so a read would be wrong if the scheduler took it.
    fn unwanted_outcome(&self, server: &mut Server) -> StepEnd<Version> {
        if server.rng.random() {
            return StepEnd::Abandoned;
        }
        let (version, frontier) = (self.step.version.clone(), self.step.target);
        let busy = server.now - self.began_at;
        StepEnd::Done(StepProgress { version, frontier, busy, next_size: Size::Small })
    }

    /// The logs are read as late as possible, which gives a wrong trim the most time to do harm.
    fn run(&self, server: &mut Server) -> StepProgress<Version> {
        let step = &self.step;
        let mut end = step.target;
        if let Some(frontier) = step.frontier {
            for (view, _) in &step.upstreams {
                let trimmed = server.store.trimmed_through(*view);
                assert!(
                    trimmed <= frontier,
                    "the log of {view} after epoch {frontier} was trimmed"
                );
            }
            if step.upstreams.is_empty() && server.fault(0.2) {
                end = Epoch(server.rng.random_range(frontier.0..=end.0));
            }
        }
        let reads_chunk = step.reads_chunk && end == step.target;
        let chunk_keys = if reads_chunk { server.rng.random_range(1..=2 * KEYS) } else { 0 };
        let mut state = ModelState::after(step, end, chunk_keys, &server.tables);
        state.bytes += 15 * server.rng.random_range(0..4_usize);
        StepProgress {
            version: Version(Rc::new(state)),
            frontier: end,
            busy: server.now - self.began_at,
            next_size: if server.rng.random_bool(0.15) { Size::Large } else { Size::Small },
        }
    }
}
