//! A job's hot state: the values that its small steps have read or written, in the operators' own
//! types.
//!
//! An operator finds a value here with one hash lookup, and replaces it without encoding it. A
//! value is immutable and shared, so each write also goes into the version's deferred writes, where
//! a checkpoint finds it and encodes it.
//!
//! Reads of a snapshot do not see deferred writes, so the hot state must have every key that its
//! version has deferred, and it never evicts a single value. It may be dropped as a whole at any
//! time. The next step then begins by encoding the deferred writes.

use std::any::Any;
use std::sync::Arc;

use hashbrown::HashMap;

use super::Layer;
use super::deferred_writes::{DeferredWrite, memory_bytes};
use crate::format::{Bytes, StateValue};
use crate::threads;

/// If a large step has written more keys than this, dropping the hot state is cheaper than removing
/// those keys from it.
const MAX_REMOVED_KEYS: usize = 1 << 18;

#[derive(Default)]
pub struct HotState {
    /// A value of None records that the key is known to be absent.
    values: HashMap<Bytes, Option<Arc<dyn StateValue>>>,
    memory_bytes: usize,
    /// The writes of the step under way.
    writes: Vec<DeferredWrite>,
    /// How many of the job's newest layers were added by steps that began with this hot state. Only
    /// those may be merged, for the reason given in `maintain/write_back.rs`. A checkpoint may have
    /// dropped some of them since.
    pub warm_layers: usize,
}

impl HotState {
    /// Returns None if the key must be read from the store, and `Some(None)` if it is known to be
    /// absent. A key must always be used with the same type.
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

    /// Whether the step under way has written anything. If so, this state no longer matches the
    /// version from which the step began.
    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    pub fn take_writes(&mut self) -> Vec<DeferredWrite> {
        std::mem::take(&mut self.writes)
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Removes the keys that a large step has written, whose values here are stale. It returns None
    /// if starting with an empty hot state would be cheaper.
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
