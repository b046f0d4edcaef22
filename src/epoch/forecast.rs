//! Tells followers of an epoch while it is still being written.
//!
//! Writing and syncing a few thousand rows takes one core for milliseconds, and a view's step takes
//! about as long. A *forecast* lets the step run meanwhile. Nothing that is computed from it may be
//! shown or stored until [`Forecast::comes_true`] has returned true.

use std::sync::{Arc, OnceLock};

use super::{LogEntry, Snapshot};
use crate::threads::Core;
use crate::types::Timestamp;

/// An epoch with fewer writes is durable before another thread could do much with it.
pub(super) const MIN_FORECAST_WRITES: usize = 1024;

/// An epoch that changes only rows, and whose change log entries are all in memory.
pub struct Forecast {
    /// The snapshot of the epoch before it.
    pub before: Arc<Snapshot>,
    pub time: Timestamp,
    pub logged: Vec<LogEntry>,
    /// The core on which the epoch is being written.
    pub writer_core: Core,
    is_published: OnceLock<bool>,
}

/// The writer's hold on a forecast. Dropping it, unless it has been kept, tells that the epoch failed.
pub(super) struct Promise(pub Arc<Forecast>);

impl Forecast {
    /// Waits until the epoch has been published or has failed.
    pub fn comes_true(&self) -> bool {
        *self.is_published.wait()
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_published.get().is_none()
    }
}

impl Promise {
    pub fn new(before: Arc<Snapshot>, next: &Snapshot, logged: Vec<LogEntry>) -> Self {
        let (time, writer_core) = (next.time, Core::current());
        let is_published = OnceLock::new();
        Self(Arc::new(Forecast { before, time, logged, writer_core, is_published }))
    }

    pub fn keep(self) {
        self.0.is_published.set(true).ok();
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.0.is_published.set(false).ok();
    }
}
