//! The memory of the column cache. A scan may still read what the cache has evicted, so memory
//! counts as used until its last holder drops it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A count of free bytes.
#[derive(Clone)]
pub struct Budget(Arc<AtomicUsize>);

/// Bytes that have been taken from a budget. Dropping the charge returns them.
pub struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub fn charge(&self) -> Charge {
        Charge { budget: self.clone(), bytes: 0 }
    }
}

impl Charge {
    pub fn try_grow(&mut self, bytes: usize) -> bool {
        let take = |free: usize| free.checked_sub(bytes);
        let is_granted = self.budget.0.fetch_update(Relaxed, Relaxed, take).is_ok();
        self.bytes += if is_granted { bytes } else { 0 };
        is_granted
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.0.fetch_add(self.bytes, Relaxed);
    }
}
