//! The standard library's mutex and condition variable, without poisoning and with a guard that can
//! let go of its lock for a while.
//!
//! parking_lot 0.12 offers both, but calls `sched_yield` before it sleeps on a contended lock. On a
//! busy machine Linux then keeps the thread waiting for a whole tick, however soon the lock is free.
//! The `reads` benchmark shows that in its 99th percentile. A lock that is held across an fsync
//! is still parking_lot's, whose fairness keeps a busy holder from starving the others.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{self, PoisonError, TryLockError};
use std::time::{Duration, Instant};

const IS_HELD: &str = "a guard is used only while it holds its lock";

#[derive(Debug, Default)]
pub struct Mutex<T>(sync::Mutex<T>);

pub struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    /// None only within [`Self::unlocked`] and a [`Condvar`]'s wait.
    held: Option<sync::MutexGuard<'a, T>>,
}

/// A wait may end for no reason, so every waiter checks its condition again.
#[derive(Debug, Default)]
pub struct Condvar {
    inner: sync::Condvar,
    /// Notifying no one would still cost a system call. The mutex orders the changes of this count.
    waiters: AtomicUsize,
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        MutexGuard { mutex: self, held: Some(held) }
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let held = match self.0.try_lock() {
            Ok(held) => held,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        Some(MutexGuard { mutex: self, held: Some(held) })
    }
}

impl<T> MutexGuard<'_, T> {
    /// Runs `body` without the lock. If it panics, the guard must be dropped unused.
    pub fn unlocked<U>(guard: &mut Self, body: impl FnOnce() -> U) -> U {
        guard.held = None;
        let outcome = body();
        *guard = guard.mutex.lock();
        outcome
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.held.as_ref().expect(IS_HELD)
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.held.as_mut().expect(IS_HELD)
    }
}

impl Condvar {
    pub const fn new() -> Self {
        Self { inner: sync::Condvar::new(), waiters: AtomicUsize::new(0) }
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        self.waiters.fetch_add(1, Relaxed);
        let woken = self.inner.wait(guard.held.take().expect(IS_HELD));
        guard.held = Some(woken.unwrap_or_else(PoisonError::into_inner));
        self.waiters.fetch_sub(1, Relaxed);
    }

    /// Says whether the time has run out.
    pub fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, timeout: Duration) -> bool {
        self.waiters.fetch_add(1, Relaxed);
        let woken = self.inner.wait_timeout(guard.held.take().expect(IS_HELD), timeout);
        let (held, outcome) = woken.unwrap_or_else(PoisonError::into_inner);
        guard.held = Some(held);
        self.waiters.fetch_sub(1, Relaxed);
        outcome.timed_out()
    }

    /// Says whether the deadline has passed.
    pub fn wait_until<T>(&self, guard: &mut MutexGuard<'_, T>, deadline: Instant) -> bool {
        let timeout = deadline.saturating_duration_since(Instant::now());
        timeout.is_zero() || self.wait_for(guard, timeout)
    }

    /// Waits while the condition holds, but not beyond the deadline.
    pub fn wait_while_until<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut condition: impl FnMut(&mut T) -> bool,
        deadline: Instant,
    ) {
        while condition(guard) && !self.wait_until(guard, deadline) {}
    }

    pub fn notify_one(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.inner.notify_one();
        }
    }

    pub fn notify_all(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.inner.notify_all();
        }
    }
}
