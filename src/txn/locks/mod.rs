//! Locks on tables, keys and foreign key values, and advisory locks.
//!
//! Table locks have PostgreSQL's eight modes. Key locks are exclusive. Locks on foreign key values
//! and advisory locks are shared or exclusive. Requests are served in order of arrival, so neither
//! a hot row nor a stream of writers starves anyone. A waiter wakes periodically to check for a
//! cancel request and for a deadlock.
//!
//! To bound memory, a transaction that locks many keys of one table keeps the further ones in a
//! *key set* of its own, which can go to disk, and which other writers of that table consult.
//!
//! A transaction that locks very many values of one foreign key *escalates*. It takes one lock on
//! the *free* values, which are those that no one else holds. Other transactions keep the values
//! that they have, and wait if they want more in a conflicting mode.

mod key_set;
mod keys;
mod listing;
mod table;
#[cfg(test)]
mod tests;

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::error::{Interrupt, Result, WaitEvent, bail};
use crate::expr::AdvisoryLock;
use crate::format::Bytes;
use crate::memory::Pool;
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::spill::{SpillLease, SpillPool};
use crate::sync::{Mutex, MutexGuard};
use key_set::OwnKeySet;
pub use listing::{ListedLock, Locked};
use table::{Cycle, Lock, Owner, State};

/// With this many values of one foreign key, a transaction locks the free values instead.
const ESCALATION_THRESHOLD: usize = 100_000;
/// The threshold while the locks of all transactions fill their share of memory.
const ESCALATION_THRESHOLD_UNDER_PRESSURE: usize = 1000;
/// There is no pressure below this many locks. However small `--memory` is, two transactions can
/// then both reach [`ESCALATION_THRESHOLD`].
const MIN_LOCKS_FOR_PRESSURE: usize = 250_000;
/// The estimated memory for the lock on a short key, in the lock table and in its owner's list.
const LOCK_BYTES: usize = 192;
/// A key counts as one more lock for every this many bytes of its length.
const SHORT_KEY_BYTES: usize = 64;

/// Logs that a session has waited this long for a lock. The lock table knows no names, so its owner
/// supplies this.
pub type WaitLogger = Box<dyn Fn(&Arc<Interrupt>, Duration) + Send + Sync>;

/// The locks of all sessions.
pub struct LockTable {
    state: Mutex<State>,
    /// The number of locks that fills their share of memory.
    locks_for_pressure: usize,
    /// Makes the fingerprints of all key sets.
    hasher: RandomState,
    /// The memory that the key sets share.
    memory: Pool,
    spills: Arc<SpillPool>,
    pub(super) wait_logger: OnceLock<WaitLogger>,
}

impl LockTable {
    pub fn new(memory_bytes: usize, spills: Arc<SpillPool>) -> Arc<Self> {
        let locks_for_pressure = MIN_LOCKS_FOR_PRESSURE.max(memory_bytes / LOCK_BYTES);
        let (state, hasher, memory) =
            (Mutex::default(), RandomState::default(), Pool::new(memory_bytes));
        Arc::new(Self {
            state,
            locks_for_pressure,
            hasher,
            memory,
            spills,
            wait_logger: OnceLock::new(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockOutcome {
    AtOnce,
    AfterWaiting,
    /// Another session holds the lock or is ahead in the queue, and the caller asked not to wait.
    Refused,
}

/// The locks of one transaction, or the advisory locks that a session keeps between transactions.
/// Dropping this releases them.
pub struct Locks {
    table: Arc<LockTable>,
    owner: Owner,
    interrupt: Arc<Interrupt>,
    timeout: Cell<Option<Duration>>,
    /// A wait that lasts this long is logged.
    logged_wait: Cell<Option<Duration>>,
    held: RefCell<Held>,
    spill_lease: OnceCell<Arc<SpillLease>>,
}

#[derive(Default)]
struct Held {
    /// The locks in the order in which they were granted, each with the [`Held::total`] before it.
    locks: Vec<(usize, Lock)>,
    /// The number of key locks on each table, and of foreign key value locks on each index.
    counts: HashMap<RelationId, usize>,
    key_set: Option<OwnKeySet>,
    /// The tables on which the owner holds [`Lock::KeySet`].
    tables_in_set: Vec<RelationId>,
}

impl Held {
    fn count(&self, relation: RelationId) -> usize {
        self.counts.get(&relation).copied().unwrap_or_default()
    }

    fn total(&self) -> usize {
        self.locks.len() + self.key_set.as_ref().map_or(0, OwnKeySet::end)
    }

    fn push(&mut self, lock: Lock) {
        match &lock {
            Lock::Table(..) | Lock::Advisory(..) | Lock::Release(..) | Lock::FreeReferences(..) => {
            }
            Lock::Key(id, key) | Lock::Reference(id, key, _) => {
                *self.counts.entry(*id).or_default() += weight(key);
            }
            Lock::KeySet(table) => self.tables_in_set.push(*table),
        }
        self.locks.push((self.total(), lock));
    }
}

impl Locks {
    pub fn new(table: Arc<LockTable>, interrupt: Arc<Interrupt>) -> Self {
        let owner = Owner::of(&interrupt);
        let (timeout, logged_wait, held, spill_lease) = Default::default();
        Self { table, owner, interrupt, timeout, logged_wait, held, spill_lease }
    }

    /// The transaction's lease, which puts its key set and its writes in one spill.
    pub(super) fn spill_lease(&self) -> Arc<SpillLease> {
        self.spill_lease.get_or_init(|| self.table.spills.lease()).clone()
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.timeout.set(timeout);
    }

    pub fn log_waits_of(&self, length: Option<Duration>) {
        self.logged_wait.set(length);
    }

    pub fn lock_table(
        &self,
        table: RelationId,
        mode: LockMode,
        waits: bool,
    ) -> Result<LockOutcome> {
        self.acquire(Lock::Table(table, mode), waits)
    }

    /// Locks a foreign key value. `index` is the unique index that the foreign key refers to.
    pub fn lock_reference(
        &self,
        index: RelationId,
        value: &[u8],
        is_exclusive: bool,
    ) -> Result<LockOutcome> {
        let lock = Lock::Reference(index, Bytes::from_slice(value), is_exclusive);
        self.acquire_one_of(lock, (index, Lock::FreeReferences(index, is_exclusive)), true)
    }

    /// Acquires `lock`, or escalates to `free` if the owner has too many locks on the relation.
    /// After that, `lock` itself is only acquired if another session stands in its way.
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
        let most = match state.lock_count() < self.table.locks_for_pressure {
            true => ESCALATION_THRESHOLD,
            false => ESCALATION_THRESHOLD_UNDER_PRESSURE,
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

    /// Takes an advisory lock. These nest, so each call needs its own release.
    pub fn lock_advisory(&self, lock: AdvisoryLock, waits: bool) -> Result<LockOutcome> {
        self.add(self.table.state.lock(), advisory(lock), waits)
    }

    /// Releases an advisory lock once. It returns false if the lock is not held.
    pub fn unlock_advisory(&self, lock: AdvisoryLock) -> bool {
        let (lock, locks) = (advisory(lock), &mut self.held.borrow_mut().locks);
        let Some(at) = locks.iter().rposition(|(_, held)| *held == lock) else { return false };
        let mut state = self.table.state.lock();
        state.release(self.owner, &locks.remove(at).1);
        state.wake_unblocked();
        true
    }

    /// A mark for [`Self::release_since`]. Without a key set, it is the number of locks held.
    pub fn count(&self) -> usize {
        self.held.borrow().total()
    }

    /// Releases the locks that were granted after [`Self::count`] returned `count`.
    pub fn release_since(&self, count: usize) {
        let held = &mut *self.held.borrow_mut();
        if held.total() <= count {
            return;
        }
        let kept = held.locks.partition_point(|(before, _)| *before < count);
        // An unused set is freed after the lock table has been unlocked.
        let is_listed = |(_, lock): &(_, Lock)| matches!(lock, Lock::KeySet(_));
        let _unused =
            held.key_set.take_if(|_| count == kept && !held.locks[..kept].iter().any(is_listed));
        held.key_set.iter_mut().for_each(|set| set.cut(count - kept));
        let mut state = self.table.state.lock();
        for (_, lock) in held.locks.drain(kept..) {
            state.release(self.owner, &lock);
            match &lock {
                Lock::Key(id, key) | Lock::Reference(id, key, _) => {
                    *held.counts.get_mut(id).expect("the lock was counted") -= weight(key);
                }
                Lock::KeySet(table) => held.tables_in_set.retain(|other| other != table),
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
            true if waits => {
                self.wait(&mut state, &lock, self.deadline())?;
                LockOutcome::AfterWaiting
            }
            true => return Ok(LockOutcome::Refused),
        };
        state.grant(self.owner, &lock);
        drop(state);
        self.held.borrow_mut().push(lock);
        Ok(grant)
    }

    fn deadline(&self) -> Option<Instant> {
        self.timeout.get().map(|timeout| Instant::now() + timeout)
    }

    /// Waits until the lock can be granted. It fails on a cancel request, a timeout or a deadlock.
    fn wait(
        &self,
        state: &mut MutexGuard<State>,
        lock: &Lock,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let alarm = state.enqueue(self.owner, lock.clone());
        let _waiting = self.interrupt.waiting(match lock {
            Lock::Table(..) => WaitEvent::TableLock,
            Lock::Advisory(..) => WaitEvent::AdvisoryLock,
            _ => WaitEvent::RowLock,
        });
        let (began, mut is_logged) = (Instant::now(), false);
        let mut sleep = || loop {
            let is_overdue = alarm.wait_for(state, Interrupt::POLL_INTERVAL);
            if is_overdue {
                MutexGuard::unlocked(state, || {
                    is_logged = is_logged || self.log_if_long(began.elapsed());
                    self.interrupt.check()
                })?;
            }
            if !state.is_blocked(self.owner, lock) {
                return Ok(());
            }
            check_deadline(deadline)?;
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
        } else if is_logged {
            let waited_ms = began.elapsed().as_millis() as u64;
            tracing::info!(waited_ms, "the session has acquired the lock");
        }
        outcome
    }

    /// Tells whether the wait was long enough to be logged.
    fn log_if_long(&self, waited: Duration) -> bool {
        let is_long = self.logged_wait.get().is_some_and(|least| least <= waited);
        let logger = self.table.wait_logger.get().filter(|_| is_long);
        logger.inspect(|log| log(&self.interrupt, waited)).is_some()
    }
}

fn check_deadline(deadline: Option<Instant>) -> Result<()> {
    if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
        bail!(LockNotAvailable, "canceling statement due to lock timeout");
    }
    Ok(())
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
