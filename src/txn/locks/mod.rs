//! Locks on tables and on keys.
//!
//! Table locks have PostgreSQL's eight modes; key locks are exclusive; locks on the values of
//! foreign keys and advisory locks are shared or exclusive. Requests are served in order of arrival,
//! so neither a hot row nor a stream of writers starves anyone. A waiter wakes now and then to look
//! for a cancel request and for a cycle of waits.
//!
//! A transaction with very many keys of one table *escalates* to a lock on all of them. It only
//! does so at a moment when no one else uses the table, so escalating never waits.

mod table;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use crate::error::{Interrupt, Result, bail};
use crate::expr::AdvisoryLock;
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::storage::Bytes;
use table::{Cycle, Lock, Owner, State};

/// High enough that only bulk work shuts other writers out.
const KEYS_BEFORE_ESCALATION: usize = 50_000;

#[derive(Default)]
pub struct LockTable {
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    AtOnce,
    AfterWaiting,
    /// Someone else has it, and the caller would not wait.
    Refused,
}

/// One transaction's locks, or those that a session keeps beyond it. Dropping it releases them.
pub struct Locks {
    table: Arc<LockTable>,
    owner: Owner,
    interrupt: Arc<Interrupt>,
    timeout: Cell<Option<Duration>>,
    held: RefCell<Held>,
}

#[derive(Default)]
struct Held {
    /// In order of acquisition.
    locks: Vec<Lock>,
    key_counts: HashMap<RelationId, usize>,
    escalated: Vec<RelationId>,
}

impl Locks {
    pub fn new(table: Arc<LockTable>, interrupt: Arc<Interrupt>) -> Self {
        // A session has one interrupt. So its own locks and its transaction's have one owner, who
        // never waits for itself and whose deadlocks are found.
        let owner = Owner(Arc::as_ptr(&interrupt).addr());
        Self { table, owner, interrupt, timeout: Cell::new(None), held: RefCell::default() }
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.timeout.set(timeout);
    }

    pub fn lock_table(&self, table: RelationId, mode: LockMode, waits: bool) -> Result<Grant> {
        self.acquire(Lock::Table(table, mode), waits)
    }

    /// `key` is of a row of `table` or of one of its unique indexes. The caller has a table lock.
    pub fn lock_key(&self, table: RelationId, key: &[u8], waits: bool) -> Result<Grant> {
        let held = self.held.borrow();
        if held.escalated.contains(&table) {
            return Ok(Grant::AtOnce);
        }
        let has_many = held.key_counts.get(&table).is_some_and(|n| *n >= KEYS_BEFORE_ESCALATION);
        drop(held);
        if has_many && self.acquire(Lock::AllKeys(table), false)? != Grant::Refused {
            return Ok(Grant::AtOnce);
        }
        self.acquire(Lock::Key(table, Bytes::from_slice(key)), waits)
    }

    pub fn lock_reference(&self, value: Bytes, is_exclusive: bool) -> Result<Grant> {
        self.acquire(Lock::Reference(value, is_exclusive), true)
    }

    /// Each call needs a release of its own.
    pub fn lock_advisory(&self, lock: AdvisoryLock, waits: bool) -> Result<Grant> {
        self.add(self.table.state.lock(), advisory(lock), waits)
    }

    /// False if it is not held.
    pub fn unlock_advisory(&self, lock: AdvisoryLock) -> bool {
        let (lock, locks) = (advisory(lock), &mut self.held.borrow_mut().locks);
        let Some(at) = locks.iter().rposition(|held| *held == lock) else { return false };
        let mut state = self.table.state.lock();
        state.release(self.owner, &locks.remove(at));
        state.wake_unblocked();
        true
    }

    /// A mark for [`Self::release_since`].
    pub fn count(&self) -> usize {
        self.held.borrow().locks.len()
    }

    pub fn release_since(&self, count: usize) {
        let held = &mut *self.held.borrow_mut();
        if held.locks.len() <= count {
            return;
        }
        let mut state = self.table.state.lock();
        for lock in held.locks.drain(count..) {
            state.release(self.owner, &lock);
            match lock {
                Lock::Table(..) | Lock::Reference(..) => {}
                Lock::Key(table, _) => *held.key_counts.entry(table).or_insert(1) -= 1,
                Lock::AllKeys(table) => held.escalated.retain(|other| *other != table),
            }
        }
        state.wake_unblocked();
    }

    fn acquire(&self, lock: Lock, waits: bool) -> Result<Grant> {
        let state = self.table.state.lock();
        if state.is_held(self.owner, &lock) {
            return Ok(Grant::AtOnce);
        }
        self.add(state, lock, waits)
    }

    fn add(&self, mut state: MutexGuard<State>, lock: Lock, waits: bool) -> Result<Grant> {
        let grant = match state.is_blocked(self.owner, &lock) {
            false => Grant::AtOnce,
            true if waits => self.wait(&mut state, &lock).map(|()| Grant::AfterWaiting)?,
            true => return Ok(Grant::Refused),
        };
        state.grant(self.owner, &lock);
        drop(state);
        let mut held = self.held.borrow_mut();
        match lock {
            Lock::Table(..) | Lock::Reference(..) => {}
            Lock::Key(table, _) => *held.key_counts.entry(table).or_default() += 1,
            Lock::AllKeys(table) => held.escalated.push(table),
        }
        held.locks.push(lock);
        Ok(grant)
    }

    /// Returns when the lock can be granted.
    fn wait(&self, state: &mut MutexGuard<State>, lock: &Lock) -> Result<()> {
        let deadline = self.timeout.get().map(|timeout| Instant::now() + timeout);
        let alarm = state.enqueue(self.owner, lock.clone());
        let mut sleep = || loop {
            let is_overdue = alarm.wait_for(state, Interrupt::POLL_INTERVAL).timed_out();
            if is_overdue {
                MutexGuard::unlocked(state, || self.interrupt.check())?;
            }
            if !state.is_blocked(self.owner, lock) {
                return Ok(());
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                bail!(LockNotAvailable, "canceling statement due to lock timeout");
            }
            match state.cycle_through(self.owner) {
                Some(Cycle::OfHolders) => bail!(DeadlockDetected, "deadlock detected"),
                Some(Cycle::ThroughQueue) => state.jump_queue(self.owner),
                None => {}
            }
        };
        let outcome = sleep();
        state.dequeue(self.owner);
        if outcome.is_err() {
            state.wake_unblocked();
        }
        outcome
    }
}

/// The name of a foreign key's value begins with the id of an index, which is never zero.
fn advisory(AdvisoryLock { key: (first, second), is_exclusive }: AdvisoryLock) -> Lock {
    let second = second.into_iter().flat_map(i32::to_be_bytes);
    let name = [0; 8].into_iter().chain(first.to_be_bytes()).chain(second);
    Lock::Reference(name.collect(), is_exclusive)
}

impl Drop for Locks {
    fn drop(&mut self) {
        self.release_since(0);
    }
}
