//! The reasons to stop a running statement: a cancel request, a timeout, a lost client.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::wait_event::{CurrentWait, WaitEvent, Waiting};
use super::{Result, bail};
use crate::sync::Mutex;

/// Shared by a session and whoever may cancel it. Stopping is cooperative, so a statement is
/// never torn down in mid-commit.
#[derive(Default)]
pub struct Interrupt {
    cancelled: AtomicBool,
    terminated: AtomicBool,
    clock: Mutex<Clock>,
    wait: CurrentWait,
    client_is_gone: Option<Box<dyn Fn() -> bool + Send + Sync>>,
}

#[derive(Default)]
struct Clock {
    deadline: Option<Instant>,
    next_probe: Option<Instant>,
}

impl Interrupt {
    /// How long a blocked statement may sleep between two calls of [`Self::check`].
    pub const POLL_INTERVAL: Duration = Duration::from_millis(20);
    const PROBE_INTERVAL: Duration = Duration::from_millis(100);
    const ROWS_PER_CHECK: u64 = 256;

    /// `client_is_gone` is only called from [`Self::check`], a few times a second.
    pub fn watching(client_is_gone: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { client_is_gone: Some(Box::new(client_is_gone)), ..Self::default() }
    }

    /// Begins a statement. A cancel request that arrived while the session was idle is dropped.
    pub fn arm(&self, timeout: Option<Duration>) {
        let now = Instant::now();
        self.cancelled.store(false, Ordering::Relaxed);
        *self.clock.lock() = Clock {
            deadline: timeout.map(|timeout| now + timeout),
            next_probe: Some(now + Self::PROBE_INTERVAL),
        };
    }

    /// Shows other sessions that this one waits for `event`, until the result is dropped.
    pub fn waiting(&self, event: WaitEvent) -> Waiting<'_> {
        self.wait.begin(event)
    }

    pub fn wait_event(&self) -> Option<WaitEvent> {
        self.wait.get()
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Stops this statement and every later one.
    pub fn terminate(&self) {
        self.terminated.store(true, Ordering::Relaxed);
    }

    /// Calls [`Self::check`] once in every few hundred rows of a loop.
    pub fn check_now_and_then(&self, rows_done: u64) -> Result<()> {
        if rows_done.is_multiple_of(Self::ROWS_PER_CHECK) { self.check() } else { Ok(()) }
    }

    /// Reads the clock, so loops over rows call it once in a thousand turns or so.
    pub fn check(&self) -> Result<()> {
        if self.terminated.load(Ordering::Relaxed) {
            bail!(AdminShutdown, "terminating connection due to administrator command");
        }
        if self.cancelled.load(Ordering::Relaxed) {
            bail!(QueryCanceled, "canceling statement due to user request");
        }
        let now = Instant::now();
        let mut clock = self.clock.lock();
        if clock.deadline.is_some_and(|deadline| deadline <= now) {
            bail!(QueryCanceled, "canceling statement due to statement timeout");
        }
        if clock.next_probe.is_some_and(|probe| probe <= now) {
            if self.client_is_gone.as_ref().is_some_and(|is_gone| is_gone()) {
                bail!(ConnectionFailure, "connection to client lost");
            }
            clock.next_probe = Some(now + Self::PROBE_INTERVAL);
        }
        Ok(())
    }
}
