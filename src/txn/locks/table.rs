//! The lock table's state: who holds which lock, and who waits for whom. Nothing here blocks.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::key_set::KeySet;
use crate::error::Interrupt;
use crate::expr::AdvisoryKey;
use crate::format::Bytes;
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::sync::Condvar;
use crate::types::Timestamp;

const NOT_HELD: &str = "only a lock that is held can be released";

/// Identifies the session that holds or wants a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner(usize);

/// In the variants that have a `bool`, true means exclusive and false means shared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lock {
    Table(RelationId, LockMode),
    Key(RelationId, Bytes),
    /// The owner's key set has keys of this table. This lock conflicts with none.
    KeySet(RelationId),
    /// This is only ever waited for, until the key set with this edition releases some keys.
    Release(RelationId, u64),
    /// One value of the unique index that a foreign key refers to.
    Reference(RelationId, Bytes, bool),
    /// Every value of that index on which no other session holds a conflicting lock.
    FreeReferences(RelationId, bool),
    Advisory(AdvisoryKey, bool),
}

/// Something that can be locked in shared or in exclusive mode.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Shareable {
    Reference(RelationId, Bytes),
    FreeReferences(RelationId),
    Advisory(AdvisoryKey),
}

pub enum Cycle {
    /// Each session waits for a lock that the next one holds. This is a deadlock.
    OfHolders,
    /// Some session in the cycle only waits behind another in the queue, so reordering the queue
    /// breaks the cycle.
    ThroughQueue,
}

#[derive(Default)]
pub struct State {
    tables: HashMap<RelationId, Vec<(Owner, LockMode)>>,
    keys: HashMap<Bytes, Owner>,
    /// The holders of [`Lock::KeySet`] on each table, with their sets.
    key_sets: HashMap<RelationId, Vec<(Owner, Arc<KeySet>)>>,
    shareables: HashMap<Shareable, SmallVec<[(Owner, bool); 1]>>,
    queue: Vec<Waiter>,
}

struct Waiter {
    owner: Owner,
    lock: Lock,
    since: Timestamp,
    alarm: Arc<Condvar>,
}

impl Owner {
    /// Identifies a session by the address of its interrupt. The session's own locks and those of
    /// its transaction thus have one owner, which never waits for itself, and deadlocks that
    /// involve both are found.
    pub fn of(session: &Arc<Interrupt>) -> Self {
        Self(Arc::as_ptr(session).addr())
    }
}

impl Lock {
    /// For a lock that has a shared mode, returns what is locked and whether the mode is exclusive.
    fn shareable(&self) -> Option<(Shareable, bool)> {
        Some(match self {
            Self::Reference(index, value, is_exclusive) => {
                (Shareable::Reference(*index, value.clone()), *is_exclusive)
            }
            Self::FreeReferences(index, is_exclusive) => {
                (Shareable::FreeReferences(*index), *is_exclusive)
            }
            Self::Advisory(key, is_exclusive) => (Shareable::Advisory(*key), *is_exclusive),
            Self::Table(..) | Self::Key(..) | Self::KeySet(_) | Self::Release(..) => return None,
        })
    }
}

impl State {
    /// The number of keys, foreign key values and advisory keys that are locked.
    pub fn lock_count(&self) -> usize {
        self.keys.len() + self.shareables.len()
    }

    pub fn is_held(&self, owner: Owner, lock: &Lock) -> bool {
        match lock {
            Lock::Table(table, mode) => self.users(*table).any(|user| user == (owner, *mode)),
            Lock::Key(_, key) => self.keys.get(key) == Some(&owner),
            _ => lock.shareable().is_some_and(|(name, is_exclusive)| {
                self.shareables
                    .get(&name)
                    .is_some_and(|users| users.contains(&(owner, is_exclusive)))
            }),
        }
    }

    #[inline]
    pub fn holder_of_key(&self, key: &[u8]) -> Option<Owner> {
        self.keys.get(key).copied()
    }

    /// Grants [`Lock::KeySet`].
    pub fn add_key_set(&mut self, owner: Owner, table: RelationId, set: Arc<KeySet>) {
        self.key_sets.entry(table).or_default().push((owner, set));
    }

    pub fn key_sets_of_others(
        &self,
        owner: Owner,
        table: RelationId,
    ) -> impl Iterator<Item = &(Owner, Arc<KeySet>)> {
        self.key_sets.get(&table).into_iter().flatten().filter(move |(holder, _)| *holder != owner)
    }

    pub fn is_blocked(&self, owner: Owner, lock: &Lock) -> bool {
        self.holders(owner, lock).chain(self.ahead(owner, lock)).next().is_some()
    }

    pub fn grant(&mut self, owner: Owner, lock: &Lock) {
        match lock {
            Lock::Table(table, mode) => self.tables.entry(*table).or_default().push((owner, *mode)),
            Lock::Key(_, key) => _ = self.keys.insert(key.clone(), owner),
            _ => {
                let (name, is_exclusive) = lock.shareable().expect("the other locks are shareable");
                self.shareables.entry(name).or_default().push((owner, is_exclusive));
            }
        }
    }

    pub fn release(&mut self, owner: Owner, lock: &Lock) {
        match lock {
            Lock::Table(table, mode) => {
                let users = self.tables.get_mut(table).expect(NOT_HELD);
                users.retain(|user| *user != (owner, *mode));
                if users.is_empty() {
                    self.tables.remove(table);
                }
            }
            Lock::Key(_, key) => assert_eq!(self.keys.remove(key), Some(owner), "{NOT_HELD}"),
            Lock::KeySet(table) => {
                let sets = self.key_sets.get_mut(table).expect(NOT_HELD);
                sets.retain(|(holder, _)| *holder != owner);
                if sets.is_empty() {
                    self.key_sets.remove(table);
                }
            }
            _ => {
                let (name, is_exclusive) = lock.shareable().expect("the other locks are shareable");
                let users = self.shareables.get_mut(&name).expect(NOT_HELD);
                // An advisory lock may be held several times over.
                let at = users.iter().rposition(|user| *user == (owner, is_exclusive));
                users.swap_remove(at.expect(NOT_HELD));
                if users.is_empty() {
                    self.shareables.remove(&name);
                }
            }
        }
    }

    /// Adds a waiter to the queue, and returns the condition variable that will wake it.
    pub fn enqueue(&mut self, owner: Owner, lock: Lock) -> Arc<Condvar> {
        let alarm = Arc::new(Condvar::new());
        self.queue.push(Waiter { owner, lock, since: Timestamp::now(), alarm: alarm.clone() });
        alarm
    }

    pub fn dequeue(&mut self, owner: Owner) {
        self.queue.retain(|waiter| waiter.owner != owner);
    }

    pub fn jump_queue(&mut self, owner: Owner) {
        self.queue.sort_by_key(|waiter| waiter.owner != owner);
    }

    pub fn wake_unblocked(&self) {
        for waiter in &self.queue {
            if !self.is_blocked(waiter.owner, &waiter.lock) {
                waiter.alarm.notify_one();
            }
        }
    }

    /// Lists the table locks and advisory locks that are held, and every waiter's request with the
    /// time at which it began to wait.
    pub fn listed(&self) -> impl Iterator<Item = (Owner, Lock, Option<Timestamp>)> {
        let tables = self.tables.iter().flat_map(|(table, users)| {
            users.iter().map(|(owner, mode)| (*owner, Lock::Table(*table, *mode), None))
        });
        let advisory =
            self.shareables.iter().filter_map(|(name, users)| {
                let Shareable::Advisory(key) = name else { return None };
                Some(users.iter().map(|(owner, is_exclusive)| {
                    (*owner, Lock::Advisory(*key, *is_exclusive), None)
                }))
            });
        let waiters = self.queue.iter().map(|it| (it.owner, it.lock.clone(), Some(it.since)));
        tables.chain(advisory.flatten()).chain(waiters)
    }

    /// The sessions for which `owner` waits, because they hold its lock or are ahead of it.
    pub fn blockers(&self, owner: Owner) -> impl Iterator<Item = Owner> {
        let waits = self.queue.iter().filter(move |waiter| waiter.owner == owner);
        waits.flat_map(move |it| self.holders(owner, &it.lock).chain(self.ahead(owner, &it.lock)))
    }

    /// Looks for a cycle of waits that includes `owner`.
    pub fn cycle_through(&self, owner: Owner) -> Option<Cycle> {
        if self.waits_for_itself(owner, false) {
            Some(Cycle::OfHolders)
        } else {
            self.waits_for_itself(owner, true).then_some(Cycle::ThroughQueue)
        }
    }

    fn waits_for_itself(&self, start: Owner, counts_queue: bool) -> bool {
        let mut seen = HashSet::default();
        let mut pending = vec![start];
        while let Some(owner) = pending.pop() {
            let Some(Waiter { lock, .. }) = self.queue.iter().find(|waiter| waiter.owner == owner)
            else {
                continue;
            };
            // The sessions ahead of a key's waiter wait for the same holder, so they add no new
            // path.
            let follows_queue = counts_queue && !matches!(lock, Lock::Key(..));
            let ahead = self.ahead(owner, lock).take_while(|_| follows_queue);
            pending
                .extend(self.holders(owner, lock).chain(ahead).filter(|next| seen.insert(*next)));
        }
        seen.contains(&start)
    }

    fn users(&self, table: RelationId) -> impl Iterator<Item = (Owner, LockMode)> {
        self.tables.get(&table).into_iter().flatten().copied()
    }

    /// The other sessions that hold a lock which conflicts with `lock`.
    fn holders(&self, owner: Owner, lock: &Lock) -> impl Iterator<Item = Owner> {
        let (table_wanted, key_holder) = match lock {
            Lock::Table(table, mode) => (Some((*table, *mode)), None),
            Lock::Key(_, key) => (None, self.holder_of_key(key)),
            Lock::Release(table, edition) => {
                let mut sets = self.key_sets_of_others(owner, *table);
                (None, sets.find(|(_, set)| set.edition() == *edition).map(|(holder, _)| *holder))
            }
            Lock::KeySet(_)
            | Lock::Reference(..)
            | Lock::FreeReferences(..)
            | Lock::Advisory(..) => (None, None),
        };
        let escalated = match lock {
            Lock::Reference(index, _, is_exclusive) => {
                Some((Shareable::FreeReferences(*index), *is_exclusive))
            }
            _ => None,
        };
        let sharers =
            lock.shareable().into_iter().chain(escalated).flat_map(|(name, wants_exclusive)| {
                let users = self.shareables.get(&name).into_iter().flatten();
                users.filter(move |user| wants_exclusive || user.1)
            });
        let table_holders = table_wanted.into_iter().flat_map(|(table, wanted)| {
            self.users(table).filter(move |(_, held)| conflict(wanted, *held)).map(|(user, _)| user)
        });
        let all = table_holders.chain(key_holder);
        all.chain(sharers.map(|user| user.0)).filter(move |holder| *holder != owner)
    }

    /// The other sessions that are ahead in the queue with a request that conflicts with `lock`.
    fn ahead(&self, owner: Owner, lock: &Lock) -> impl Iterator<Item = Owner> {
        let earlier = self.queue.iter().take_while(move |waiter| waiter.owner != owner);
        let rivals = earlier.filter(move |waiter| {
            let competes = match (&waiter.lock, lock) {
                (Lock::Table(a, theirs), Lock::Table(b, ours)) => {
                    a == b && conflict(*theirs, *ours)
                }
                (Lock::Key(_, theirs), Lock::Key(_, ours)) => theirs == ours,
                (theirs, ours) => (theirs.shareable().zip(ours.shareable()))
                    .is_some_and(|((a, theirs), (b, ours))| a == b && (theirs || ours)),
            };
            // A waiter that `owner` itself blocks is passed, since queueing behind it would
            // deadlock.
            competes && self.holders(waiter.owner, &waiter.lock).all(|holder| holder != owner)
        });
        rivals.map(|waiter| waiter.owner)
    }
}

fn conflict(a: LockMode, b: LockMode) -> bool {
    let (weaker, stronger) = (a.min(b), a.max(b));
    match stronger {
        LockMode::AccessShare | LockMode::RowShare | LockMode::RowExclusive => false,
        LockMode::ShareUpdateExclusive => weaker == stronger,
        LockMode::Share => weaker >= LockMode::RowExclusive && weaker != stronger,
        LockMode::ShareRowExclusive => weaker >= LockMode::RowExclusive,
        LockMode::Exclusive => weaker >= LockMode::RowShare,
        LockMode::AccessExclusive => true,
    }
}
