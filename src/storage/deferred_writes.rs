//! Deferred writes: the typed values that a job's small steps have written, and that are encoded
//! only when a checkpoint or a large step needs them.
//!
//! A value that is replaced many times between two checkpoints is thus encoded, sorted and copied
//! only once.

use std::sync::Arc;

use super::Run;
use crate::format::{Bytes, KeyRange, StateValue, leading_bytes};
use crate::threads;

/// The estimated overhead of one key: its slot in a hash table, and its value's allocation.
const ENTRY_BYTES: usize = 112;

/// A key with its new value, or None to delete it.
pub type DeferredWrite = (Bytes, Option<Arc<dyn StateValue>>);

/// The deferred writes of one version of a job. They are newer than all the version's layers.
#[derive(Clone, Default)]
pub struct Deferred {
    /// The writes of each step, oldest first.
    steps: imbl::Vector<Arc<StepWrites>>,
    /// The number of the first step in `steps`. A step has the same number in all versions of a
    /// job, so a checkpoint can say by number which steps it has written.
    start: usize,
    memory_bytes: usize,
}

struct StepWrites {
    writes: Vec<DeferredWrite>,
    memory_bytes: usize,
}

impl Deferred {
    /// Adds the writes of the next step.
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

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The number of the oldest step whose writes are still deferred.
    pub(super) fn start(&self) -> usize {
        self.start
    }

    /// The number that the next step will have.
    pub(super) fn end(&self) -> usize {
        self.start + self.steps.len()
    }

    /// Encodes the newest write of each key in a range.
    pub(super) fn encode(&self, range: &KeyRange) -> Run {
        let newest_first = self.steps.iter().rev().flat_map(|step| step.writes.iter().rev());
        let newest_first =
            newest_first.filter(|(key, _)| (&range.start..&range.end).contains(&key));
        let mut writes: Vec<_> = newest_first.map(|it| (leading_bytes(&it.0), it)).collect();
        writes.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.0.cmp(&b.1.0)));
        writes.dedup_by(|older, kept| older.0 == kept.0 && older.1.0 == kept.1.0);
        let (mut run, mut encoded) = (Run::default(), Vec::new());
        for (_, (key, value)) in writes {
            encoded.clear();
            value.iter().for_each(|value| value.encode(&mut encoded));
            run.push(key, value.is_some().then_some(&encoded[..]));
        }
        run
    }

    pub(super) fn drop_steps_before(&mut self, number: usize) {
        while self.start < number
            && let Some(step) = self.steps.pop_front()
        {
            self.start += 1;
            self.memory_bytes -= step.memory_bytes;
        }
    }
}

impl Drop for StepWrites {
    fn drop(&mut self) {
        threads::drop_later(std::mem::take(&mut self.writes));
    }
}

pub(super) fn memory_bytes(key: &[u8], value: Option<&dyn StateValue>) -> usize {
    ENTRY_BYTES + key.len() + value.map_or(0, StateValue::memory_bytes)
}
