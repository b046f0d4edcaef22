//! Locks on tables and on keys.
//!
//! Table locks have PostgreSQL's eight modes; key locks are exclusive; locks on the values of
//! foreign keys and advisory locks are shared or exclusive. Requests are served in order of arrival,
//! so neither a hot row nor a stream of writers starves anyone. A waiter wakes now and then to look
//! for a cancel request and for a cycle of waits.
//!
//! A transaction with very many keys of one table *escalates* to a lock on all of them, at a moment
//! when no one else uses the table. If no such moment comes it takes all that are *free*: others
//! keep the keys that they have, and wait for any more. So memory is bounded, and yet escalating
//! waits for no one who has not escalated too. The values of a foreign key escalate in that way only.
//! While the locks of all transactions fill their share of memory, the free are taken much sooner.

mod listing;
mod table;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::error::{Interrupt, Result, bail};
use crate::expr::AdvisoryLock;
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::storage::Bytes;
use crate::sync::{Mutex, MutexGuard};
pub use listing::{ListedLock, Locked};
use table::{Cycle, Lock, Owner, State};

/// High enough that only bulk work shuts other writers out.
const KEYS_BEFORE_ESCALATION: usize = 50_000;
const LOCKS_BEFORE_TAKING_THE_FREE: usize = 100_000;
const LOCKS_BEFORE_TAKING_THE_FREE_IF_CROWDED: usize = 1000;
/// However little memory there is, two transactions can have all the locks that they may.
const MIN_CROWDED_LOCKS: usize = 250_000;
/// About what a short key's lock takes, here and in its transaction.
const LOCK_BYTES: usize = 192;
/// A longer key counts as several.
const SHORT_KEY_BYTES: usize = 64;

pub struct LockTable {
    state: Mutex<State>,
    crowded_locks: usize,
}

impl LockTable {
    pub fn new(memory_bytes: usize) -> Arc<Self> {
        let crowded_locks = MIN_CROWDED_LOCKS.max(memory_bytes / LOCK_BYTES);
        Arc::new(Self { state: Mutex::default(), crowded_locks })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockOutcome {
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
    /// Of keys by table, and of references by index.
    counts: HashMap<RelationId, usize>,
    /// The tables of which it has all keys.
    escalated: Vec<RelationId>,
}

impl Held {
    fn count(&self, relation: RelationId) -> usize {
        self.counts.get(&relation).copied().unwrap_or_default()
    }

    fn push(&mut self, lock: Lock) {
        match &lock {
            Lock::Table(..) | Lock::Advisory(..) | Lock::FreeKeys(_) | Lock::FreeReferences(..) => {
            }
            Lock::Key(id, key) | Lock::Reference(id, key, _) => {
                *self.counts.entry(*id).or_default() += weight(key);
            }
            Lock::AllKeys(table) => self.escalated.push(*table),
        }
        self.locks.push(lock);
    }
}

impl Locks {
    pub fn new(table: Arc<LockTable>, interrupt: Arc<Interrupt>) -> Self {
        let owner = Owner::of(&interrupt);
        Self { table, owner, interrupt, timeout: Cell::new(None), held: RefCell::default() }
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.timeout.set(timeout);
    }

    pub fn lock_table(
        &self,
        table: RelationId,
        mode: LockMode,
        waits: bool,
    ) -> Result<LockOutcome> {
        self.acquire(Lock::Table(table, mode), waits)
    }

    /// `key` is of a row of `table` or of one of its unique indexes. The caller has a table lock.
    pub fn lock_key(&self, table: RelationId, key: &[u8], waits: bool) -> Result<LockOutcome> {
        let held = self.held.borrow();
        if held.escalated.contains(&table) {
            return Ok(LockOutcome::AtOnce);
        }
        let may_escalate =
            (KEYS_BEFORE_ESCALATION..LOCKS_BEFORE_TAKING_THE_FREE).contains(&held.count(table));
        drop(held);
        if may_escalate && self.acquire(Lock::AllKeys(table), false)? != LockOutcome::Refused {
            return Ok(LockOutcome::AtOnce);
        }
        let lock = Lock::Key(table, Bytes::from_slice(key));
        self.acquire_one_of(lock, (table, Lock::FreeKeys(table)), waits)
    }

    /// `value` is a key of the unique index that a foreign key refers to.
    pub fn lock_reference(
        &self,
        index: RelationId,
        value: &[u8],
        is_exclusive: bool,
    ) -> Result<LockOutcome> {
        let lock = Lock::Reference(index, Bytes::from_slice(value), is_exclusive);
        self.acquire_one_of(lock, (index, Lock::FreeReferences(index, is_exclusive)), true)
    }

    /// `free` stands in for a lock that no one else has, once the relation's locks are too many.
    fn acquire_one_of(
        &self,
        lock: Lock,
        (relation, free): (RelationId, Lock),
        waits: bool,
    ) -> Result<LockOutcome> {
        let mut state = self.table.state.lock();
        if state.is_held(self.owner, &lock) {
            return Ok(LockOutcome::AtOnce);
        }
        let most = match state.lock_count() < self.table.crowded_locks {
            true => LOCKS_BEFORE_TAKING_THE_FREE,
            false => LOCKS_BEFORE_TAKING_THE_FREE_IF_CROWDED,
        };
        if self.held.borrow().count(relation) < most {
            return self.add(state, lock, waits);
        }
        let mut grant = LockOutcome::AtOnce;
        if !state.is_held(self.owner, &free) {
            grant = self.add(state, free, waits)?;
            state = self.table.state.lock();
        }
        if grant != LockOutcome::Refused && state.is_blocked(self.owner, &lock) {
            return self.add(state, lock, waits);
        }
        Ok(grant)
    }

    /// Each call needs a release of its own.
    pub fn lock_advisory(&self, lock: AdvisoryLock, waits: bool) -> Result<LockOutcome> {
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
            match &lock {
                Lock::Key(id, key) | Lock::Reference(id, key, _) => {
                    held.counts.entry(*id).and_modify(|count| *count -= weight(key));
                }
                Lock::AllKeys(table) => held.escalated.retain(|other| other != table),
                _ => {}
            }
        }
        state.wake_unblocked();
    }

    fn acquire(&self, lock: Lock, waits: bool) -> Result<LockOutcome> {
        let state = self.table.state.lock();
        if state.is_held(self.owner, &lock) {
            return Ok(LockOutcome::AtOnce);
        }
        self.add(state, lock, waits)
    }

    fn add(&self, mut state: MutexGuard<State>, lock: Lock, waits: bool) -> Result<LockOutcome> {
        let grant = match state.is_blocked(self.owner, &lock) {
            false => LockOutcome::AtOnce,
            true if waits => self.wait(&mut state, &lock).map(|()| LockOutcome::AfterWaiting)?,
            true => return Ok(LockOutcome::Refused),
        };
        state.grant(self.owner, &lock);
        drop(state);
        self.held.borrow_mut().push(lock);
        Ok(grant)
    }

    /// Returns when the lock can be granted.
    fn wait(&self, state: &mut MutexGuard<State>, lock: &Lock) -> Result<()> {
        let deadline = self.timeout.get().map(|timeout| Instant::now() + timeout);
        let alarm = state.enqueue(self.owner, lock.clone());
        let mut sleep = || loop {
            let is_overdue = alarm.wait_for(state, Interrupt::POLL_INTERVAL);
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

fn advisory(AdvisoryLock { key, is_exclusive }: AdvisoryLock) -> Lock {
    Lock::Advisory(key, is_exclusive)
}

fn weight(key: &[u8]) -> usize {
    1 + key.len() / SHORT_KEY_BYTES
}

impl Drop for Locks {
    fn drop(&mut self) {
        self.release_since(0);
    }
}
