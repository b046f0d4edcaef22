//! Writes of typed state, which are encoded only when a checkpoint or a large step needs them.
//!
//! A value that is replaced many times between two checkpoints is thereby encoded, sorted and
//! copied once.

use std::any::Any;
use std::sync::Arc;

use super::{Bytes, Run, leading_bytes};

/// What a key takes in a hash table, and its value in the allocator.
const ENTRY_BYTES: usize = 112;

/// What an operator keeps under one key of a table that it never scans.
pub trait StateValue: Any + Send + Sync {
    /// Appends the stored form, which is never empty.
    fn encode(&self, out: &mut Vec<u8>);

    fn memory_bytes(&self) -> usize;
}

/// A key with its new value, or None to delete it.
pub type DeferredWrite = (Bytes, Option<Arc<dyn StateValue>>);

/// The deferred writes of one version of a job. They are newer than all its layers.
#[derive(Clone, Default)]
pub struct Deferred {
    /// The writes of each step, oldest first.
    steps: imbl::Vector<Arc<StepWrites>>,
    /// How many steps came before these. It gives a step the same number in all versions.
    skipped: usize,
    memory_bytes: usize,
}

struct StepWrites {
    writes: Vec<DeferredWrite>,
    memory_bytes: usize,
}

impl Deferred {
    pub fn push(&mut self, writes: Vec<DeferredWrite>) {
        if writes.is_empty() {
            return;
        }
        let sizes = writes.iter().map(|(key, value)| memory_bytes(key, value.as_deref()));
        let step = StepWrites { memory_bytes: sizes.sum(), writes };
        self.memory_bytes += step.memory_bytes;
        self.steps.push_back(Arc::new(step));
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Drops the steps that an earlier version has, or once had.
    pub(super) fn forget_those_of(&mut self, earlier: &Self) {
        self.skip_to(earlier.skipped + earlier.steps.len());
    }

    /// Drops the steps that an earlier version has dropped.
    pub(super) fn forget_as(&mut self, earlier: &Self) {
        self.skip_to(earlier.skipped);
    }

    /// Gives the last write of each key, and leaves none deferred.
    pub(super) fn take_encoded(&mut self) -> Run {
        let newest_first = self.steps.iter().rev().flat_map(|step| step.writes.iter().rev());
        let mut writes: Vec<_> = newest_first.map(|it| (leading_bytes(&it.0), it)).collect();
        writes.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.0.cmp(&b.1.0)));
        writes.dedup_by(|older, kept| older.0 == kept.0 && older.1.0 == kept.1.0);
        let (mut run, mut encoded) = (Run::default(), Vec::new());
        for (_, (key, value)) in writes {
            encoded.clear();
            value.iter().for_each(|value| value.encode(&mut encoded));
            run.push(key, &encoded);
        }
        self.skip_to(usize::MAX);
        run
    }

    fn skip_to(&mut self, number: usize) {
        while self.skipped < number
            && let Some(step) = self.steps.pop_front()
        {
            self.skipped += 1;
            self.memory_bytes -= step.memory_bytes;
        }
    }
}

pub(super) fn memory_bytes(key: &[u8], value: Option<&dyn StateValue>) -> usize {
    ENTRY_BYTES + key.len() + value.map_or(0, StateValue::memory_bytes)
}
