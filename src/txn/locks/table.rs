//! Who holds which lock, and who waits for whom. Nothing here blocks.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Condvar;

use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::storage::Bytes;

/// A session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner(pub usize);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lock {
    Table(RelationId, LockMode),
    Key(RelationId, Bytes),
    AllKeys(RelationId),
    /// A value of a foreign key or an advisory key, and whether it is held alone.
    Reference(Bytes, bool),
}

pub enum Cycle {
    /// Each waits for a lock that the next one holds: a deadlock.
    OfHolders,
    /// Some only wait their turn, so another order of the queue breaks it.
    ThroughQueue,
}

#[derive(Default)]
pub struct State {
    tables: HashMap<RelationId, Vec<(Owner, LockMode)>>,
    keys: HashMap<Bytes, Owner>,
    all_keys: HashMap<RelationId, Owner>,
    references: HashMap<Bytes, Vec<(Owner, bool)>>,
    queue: Vec<Waiter>,
}

struct Waiter {
    owner: Owner,
    lock: Lock,
    alarm: Arc<Condvar>,
}

impl State {
    pub fn is_held(&self, owner: Owner, lock: &Lock) -> bool {
        match lock {
            Lock::Table(table, mode) => self.users(*table).any(|user| user == (owner, *mode)),
            Lock::Key(_, key) => self.keys.get(key) == Some(&owner),
            Lock::AllKeys(table) => self.all_keys.get(table) == Some(&owner),
            Lock::Reference(value, is_exclusive) => {
                self.references.get(value).is_some_and(|it| it.contains(&(owner, *is_exclusive)))
            }
        }
    }

    pub fn is_blocked(&self, owner: Owner, lock: &Lock) -> bool {
        self.holders(owner, lock).chain(self.ahead(owner, lock)).next().is_some()
    }

    pub fn grant(&mut self, owner: Owner, lock: &Lock) {
        match lock {
            Lock::Table(table, mode) => self.tables.entry(*table).or_default().push((owner, *mode)),
            Lock::Key(_, key) => _ = self.keys.insert(key.clone(), owner),
            Lock::AllKeys(table) => _ = self.all_keys.insert(*table, owner),
            Lock::Reference(value, is_exclusive) => {
                self.references.entry(value.clone()).or_default().push((owner, *is_exclusive));
            }
        }
    }

    pub fn release(&mut self, owner: Owner, lock: &Lock) {
        match lock {
            Lock::Table(table, mode) => {
                let users = self.tables.entry(*table).or_default();
                users.retain(|user| *user != (owner, *mode));
                if users.is_empty() {
                    self.tables.remove(table);
                }
            }
            Lock::Key(_, key) => _ = self.keys.remove(key),
            Lock::AllKeys(table) => _ = self.all_keys.remove(table),
            Lock::Reference(value, is_exclusive) => {
                let Some(users) = self.references.get_mut(value) else { return };
                // An advisory lock may be held several times over.
                if let Some(at) = users.iter().rposition(|user| *user == (owner, *is_exclusive)) {
                    users.swap_remove(at);
                }
                if users.is_empty() {
                    self.references.remove(value);
                }
            }
        }
    }

    /// Gives what the owner sleeps on.
    pub fn enqueue(&mut self, owner: Owner, lock: Lock) -> Arc<Condvar> {
        let alarm = Arc::new(Condvar::new());
        self.queue.push(Waiter { owner, lock, alarm: alarm.clone() });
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
            // Those ahead of a key's waiter wait for the same holder, and so lead nowhere new.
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

    /// The others whose locks stand in the way.
    fn holders(&self, owner: Owner, lock: &Lock) -> impl Iterator<Item = Owner> {
        let (table_wanted, key_holders) = match lock {
            Lock::Table(table, mode) => (Some((*table, *mode)), [None, None]),
            Lock::AllKeys(table) => (Some((*table, LockMode::Exclusive)), [None, None]),
            Lock::Key(table, key) => (None, [self.keys.get(key), self.all_keys.get(table)]),
            Lock::Reference(..) => (None, [None, None]),
        };
        let (sharers, wants_alone) = match lock {
            Lock::Reference(value, is_exclusive) => (self.references.get(value), *is_exclusive),
            _ => (None, false),
        };
        let sharers = sharers.into_iter().flatten().filter(move |user| wants_alone || user.1);
        let table_holders = table_wanted.into_iter().flat_map(|(table, wanted)| {
            self.users(table).filter(move |(_, held)| conflict(wanted, *held)).map(|(user, _)| user)
        });
        let all = table_holders.chain(key_holders.into_iter().flatten().copied());
        all.chain(sharers.map(|user| user.0)).filter(move |holder| *holder != owner)
    }

    /// The others who asked first for something that stands in the way.
    fn ahead(&self, owner: Owner, lock: &Lock) -> impl Iterator<Item = Owner> {
        let earlier = self.queue.iter().take_while(move |waiter| waiter.owner != owner);
        let rivals = earlier.filter(move |waiter| {
            let competes = match (&waiter.lock, lock) {
                (Lock::Table(a, theirs), Lock::Table(b, ours)) => {
                    a == b && conflict(*theirs, *ours)
                }
                (Lock::Key(_, theirs), Lock::Key(_, ours)) => theirs == ours,
                (Lock::Reference(a, theirs), Lock::Reference(b, ours)) => {
                    a == b && (*theirs || *ours)
                }
                _ => false,
            };
            // There is no use in standing behind someone who waits for us.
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
