//! The thread that writes checkpoints, one round at a time.

use std::collections::VecDeque;
use std::time::Instant;

use super::server::{Server, Status};
use super::trace::Event;
use super::views::{Build, Version};
use crate::format::Epoch;
use crate::maintain::scheduler::{Cut, Next, Saved};
use crate::plan::RelationId;

#[derive(Default)]
pub struct Checkpointer {
    under_way: Option<Checkpoint>,
}

struct Checkpoint {
    cut: Cut<Version>,
    rounds: VecDeque<Vec<Saved<Version>>>,
    /// How far the last round trims each view's change log.
    trims: Vec<(RelationId, Build, Epoch)>,
    /// When it writes its next round, or ends if none is left.
    acts_at: Instant,
}

impl Checkpointer {
    /// Does the next thing that is due, if there is one.
    pub fn act(&mut self, server: &mut Server) -> Next<()> {
        let Some(checkpoint) = &mut self.under_way else {
            return match server.scheduler.next_checkpoint(server.now) {
                Next::Ready(cut) => {
                    self.under_way = Some(Checkpoint::new(cut, server));
                    Next::Ready(())
                }
                Next::Wait(time) => {
                    assert!(time.is_none_or(|time| server.now < time), "the thread would spin");
                    Next::Wait(time)
                }
            };
        };
        if server.now < checkpoint.acts_at {
            return Next::Wait(Some(checkpoint.acts_at));
        }
        let has_failed = server.fault(0.08);
        if !has_failed && let Some(round) = checkpoint.rounds.pop_front() {
            checkpoint.write(round, server);
        } else {
            checkpoint.end(!has_failed, server);
            self.under_way = None;
        }
        Next::Ready(())
    }
}

impl Checkpoint {
    fn new(mut cut: Cut<Version>, server: &mut Server) -> Self {
        let has_older_versions = cut.has_older_versions();
        let rounds = VecDeque::from(cut.rounds());
        assert_eq!(has_older_versions, rounds.len() > 1, "only older versions need more rounds");
        server.record(Event::Cut { rounds: rounds.len() });
        let trims = (server.views.iter())
            .filter_map(|(id, view)| {
                Some((*id, view.build, server.scheduler.trimmable_in_view(*id)?))
            })
            .collect();
        Self { cut, rounds, trims, acts_at: server.time_within(10) }
    }

    /// Writes one round, leaving out the jobs that have been removed since the cut.
    fn write(&mut self, mut round: Vec<Saved<Version>>, server: &mut Server) {
        round.retain(|saved| server.has_job(saved.job, saved.version.0.build));
        server.record(Event::RoundWritten(round.iter().map(|it| (it.job, it.frontier)).collect()));
        server.store.write(&round, &server.tables);
        if self.rounds.is_empty() {
            for (id, build, through) in &self.trims {
                if server.has_job(*id, *build) {
                    server.store.trim(*id, *through);
                }
            }
        }
        let millis = if server.fault(0.05) { 500 } else { 10 };
        self.acts_at = server.time_within(millis);
    }

    fn end(&self, is_synced: bool, server: &mut Server) {
        server.record(Event::CheckpointEnded { is_synced });
        for (id, Version(state)) in self.cut.newest().filter(|_| is_synced) {
            state.freed_bytes.set(state.bytes);
            if server.has_job(id, state.build)
                && server.views[&id].status == Status::Backfilling
                && state.keys_ahead() == 0
            {
                server.set_status(id, Status::Backfilled);
            }
        }
        server.scheduler.end_checkpoint(&self.cut, is_synced, server.now);
        server.trim_tables();
    }
}
