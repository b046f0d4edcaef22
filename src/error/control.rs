//! The reasons to stop a job's step before its end.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Result, bail};

/// A step with a budget reads the clock after this many units of work.
const WORK_PER_CLOCK_READING: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// No one wants the step's result any more.
    Abandoned,
    /// It has used up its budget.
    Outgrown,
}

/// Shared by a step's threads and whoever may abandon it. A step that has been stopped stays so,
/// and whatever it then returns is thrown away: [`Self::stop`] alone says how it ended.
#[derive(Default)]
pub struct Control {
    stop: OnceLock<Stop>,
    deadline: Option<Instant>,
    work: AtomicU32,
}

impl Control {
    /// For a step that runs on one thread.
    pub fn with_budget(budget: Duration) -> Self {
        Self { deadline: Some(Instant::now() + budget), ..Self::default() }
    }

    pub fn abandon(&self) {
        self.stop.set(Stop::Abandoned).ok();
    }

    pub fn outgrow(&self) {
        self.stop.set(Stop::Outgrown).ok();
    }

    pub fn stop(&self) -> Option<Stop> {
        self.stop.get().copied()
    }

    /// Counts one unit of work, such as a row that is read, compared or emitted.
    #[inline]
    pub fn may_go_on(&self) -> bool {
        if let Some(deadline) = self.deadline {
            let work = self.work.load(Relaxed).wrapping_add(1);
            self.work.store(work, Relaxed);
            if work.is_multiple_of(WORK_PER_CLOCK_READING) && deadline <= Instant::now() {
                self.outgrow();
            }
        }
        self.stop.get().is_none()
    }

    /// Reads the clock at once, for work that may be far more than a unit.
    pub fn check_now(&self) -> Result<()> {
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            self.outgrow();
        }
        self.check()
    }

    /// The same as [`Self::may_go_on`], for code that can only be left by an error. That error is never reported.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if !self.may_go_on() {
            bail!(QueryCanceled, "the step has been stopped");
        }
        Ok(())
    }
}
