//! The state that a job's small steps have used, in the operators' own types.
//!
//! An operator finds a value here with one hash lookup, and replaces it without encoding it. The
//! values themselves never change, so each write is also noted in the version's deferred writes,
//! for a checkpoint to encode.
//!
//! Reads of a snapshot do not see deferred writes. So a hot state never evicts a single value: it
//! has every key that its version has deferred. It may be dropped as a whole at any time, and the
//! next step then begins by encoding those writes.

use std::any::Any;
use std::sync::Arc;

use hashbrown::HashMap;

use super::deferred_writes::{DeferredWrite, StateValue, memory_bytes};
use super::{Bytes, Layer};
use crate::threads;

/// After a large step that has written more keys, starting cold is cheaper than removing them.
const MAX_REMOVED_KEYS: usize = 1 << 18;

#[derive(Default)]
pub struct HotState {
    /// None means that the key is absent.
    values: HashMap<Bytes, Option<Arc<dyn StateValue>>>,
    memory_bytes: usize,
    /// The writes of the step under way.
    writes: Vec<DeferredWrite>,
    /// How many layers the steps that have had this state from their start have put on top of the
    /// job's. A checkpoint may have dropped some of them since.
    pub warm_layers: usize,
}

impl HotState {
    /// None if the key is not known here. A key always has values of one type.
    #[inline]
    pub fn get<T: StateValue>(&self, key: &[u8]) -> Option<Option<&T>> {
        let value = self.values.get(key)?.as_deref();
        Some(value.map(|it| (it as &dyn Any).downcast_ref().expect("a table has one type")))
    }

    /// Keeps a value that has been read from the store.
    pub fn remember<T: StateValue>(&mut self, key: Bytes, value: Option<T>) {
        self.insert(key, value.map(|value| Arc::new(value) as _));
    }

    pub fn write<T: StateValue>(&mut self, key: Bytes, value: Option<T>) {
        let value = value.map(|value| Arc::new(value) as _);
        self.writes.push((key.clone(), value.clone()));
        self.insert(key, value);
    }

    /// Whether it is ahead of the version that the step began from.
    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    pub fn take_writes(&mut self) -> Vec<DeferredWrite> {
        std::mem::take(&mut self.writes)
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Forgets the keys that a large step has written. None if that would cost more than it saves.
    pub fn without(mut self, written: &[Layer]) -> Option<Self> {
        let runs: Vec<_> = written.iter().map(Layer::as_run).collect::<Option<_>>()?;
        if runs.iter().map(|run| run.len()).sum::<usize>() > MAX_REMOVED_KEYS {
            return None;
        }
        for (key, _) in runs.iter().flat_map(|run| run.entries()) {
            if let Some(old) = self.values.remove(key) {
                self.memory_bytes -= memory_bytes(key, old.as_deref());
            }
        }
        self.values.shrink_to_fit();
        Some(self)
    }

    fn insert(&mut self, key: Bytes, value: Option<Arc<dyn StateValue>>) {
        self.memory_bytes += memory_bytes(&key, value.as_deref());
        match self.values.get_mut(&key) {
            Some(kept) => {
                let old = std::mem::replace(kept, value);
                self.memory_bytes -= memory_bytes(&key, old.as_deref());
            }
            None => _ = self.values.insert(key, value),
        }
    }
}

impl Drop for HotState {
    fn drop(&mut self) {
        threads::drop_later((std::mem::take(&mut self.values), self.take_writes()));
    }
}
