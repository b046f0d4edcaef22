//! The reasons to stop a job's step before its end.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::{Result, bail};

/// A step with a budget reads the clock after this many units of work.
const WORK_PER_CLOCK_READING: u32 = 16;
/// A step that waits for the processor or the disk may take this many times its budget.
const MAX_STRETCH: u32 = 10;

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
    budget: Option<Budget>,
    work: AtomicU32,
}

/// How long a small step may run. The length is in processor time, so that a busy machine does not
/// make the step throw its work away.
struct Budget {
    length: Duration,
    began: Instant,
    thread_time_before: Duration,
}

impl Budget {
    fn is_spent(&self) -> bool {
        // Unlike the wall clock, the thread's clock takes a system call.
        let elapsed = self.began.elapsed();
        elapsed >= self.length
            && (elapsed >= MAX_STRETCH * self.length
                || thread_time() >= self.thread_time_before + self.length)
    }
}

/// The processor time that this thread has used.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl Control {
    /// For a step that runs on this thread alone.
    pub fn with_budget(length: Duration) -> Self {
        let budget = Budget { length, began: Instant::now(), thread_time_before: thread_time() };
        Self { budget: Some(budget), ..Self::default() }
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
        if let Some(budget) = &self.budget {
            let work = self.work.load(Relaxed).wrapping_add(1);
            self.work.store(work, Relaxed);
            if work.is_multiple_of(WORK_PER_CLOCK_READING) && budget.is_spent() {
                self.outgrow();
            }
        }
        self.stop.get().is_none()
    }

    /// Reads the clock at once, for work that may be far more than a unit.
    pub fn check_now(&self) -> Result<()> {
        if self.budget.as_ref().is_some_and(Budget::is_spent) {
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
