//! The record of a run, which is printed if the run fails.

use std::time::{Duration, Instant};

use super::views::Operator;
use crate::format::Epoch;
use crate::maintain::scheduler::{PinId, Size, StepId};
use crate::plan::RelationId;

#[derive(Debug, PartialEq)]
pub enum Event {
    Committed(Epoch, Vec<RelationId>),
    Ticked(Epoch),
    Added(RelationId, Operator, Vec<RelationId>),
    Removed(Vec<RelationId>),
    MadeReadable(RelationId),
    Subscribed(RelationId, bool),
    Paused(RelationId, bool),
    StepBegan { job: RelationId, step: StepId, size: Size, target: Epoch },
    StepDone { job: RelationId, step: StepId, frontier: Epoch },
    StepFailed { job: RelationId, step: StepId },
    StepAbandoned(RelationId),
    Pinned(PinId, Epoch, Vec<RelationId>),
    Released(PinId),
    Cut { rounds: usize },
    RoundWritten(Vec<(RelationId, Epoch)>),
    CheckpointEnded { is_synced: bool },
    Crashed,
    Reopened(Epoch),
    FaultsStopped,
}

pub struct Trace {
    seed: u64,
    began_at: Instant,
    pub events: Vec<(Duration, Event)>,
}

impl Trace {
    pub fn new(seed: u64, began_at: Instant) -> Self {
        Self { seed, began_at, events: Vec::new() }
    }

    pub fn push(&mut self, now: Instant, event: Event) {
        self.events.push((now - self.began_at, event));
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (time, event) in &self.events {
                eprintln!("{:>7} ms  {event:?}", time.as_millis());
            }
            eprintln!("replay with SIMULATION_SEEDS={}..{}", self.seed, self.seed + 1);
        }
    }
}
