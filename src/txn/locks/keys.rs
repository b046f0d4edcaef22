//! Locking a key, which may be held in the lock table or in a large transaction's [`KeySet`].
//!
//! Key sets are consulted outside the lock table's mutex, because that may read the disk. To make
//! that safe, a writer first publishes its own claim, in the table or in its set, and then looks
//! for others. Of two writers that want one key, at least one therefore sees the other. A writer
//! that sees a rival withdraws the claim from its set and goes through the table, whose queue
//! settles the order.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use super::key_set::{KeySet, OwnKeySet};
use super::table::{Lock, Owner};
use super::{LockOutcome, Locks};
use crate::error::Result;
use crate::format::Bytes;
use crate::plan::RelationId;

/// A transaction's key locks on a table beyond this many go to its key set.
pub(super) const MAX_KEYS_IN_TABLE: usize = 1000;

impl Locks {
    /// Locks the stored key of a row of `table`, or a key of one of its unique indexes. The caller
    /// must hold a lock on the table.
    pub fn lock_key(&self, table: RelationId, key: &[u8], waits: bool) -> Result<LockOutcome> {
        if self.is_large(table) {
            let fingerprint = self.fingerprint(key);
            // A rival may itself be waiting for this set, which has had the key all along.
            if self.add_to_key_set(table, [key].into_iter(), &[fingerprint])?
                || self.has_in_key_set(fingerprint)?
            {
                return Ok(LockOutcome::AtOnce);
            }
        }
        let (lock, before) = (Lock::Key(table, Bytes::from_slice(key)), self.count());
        let state = self.table.state.lock();
        if state.is_held(self.owner, &lock) {
            return Ok(LockOutcome::AtOnce);
        }
        // A set that appears after an immediate grant will see that grant.
        let is_alone = !state.is_blocked(self.owner, &lock)
            && state.key_sets_of_others(self.owner, table).next().is_none();
        let deadline = self.deadline();
        let outcome = self.add(state, lock, waits)?;
        if is_alone || outcome == LockOutcome::Refused {
            return Ok(outcome);
        }
        let outcome = match self.await_key_sets(table, key, waits, deadline) {
            Ok(LockOutcome::AtOnce) => Ok(outcome),
            other => other,
        };
        if matches!(outcome, Err(_) | Ok(LockOutcome::Refused)) {
            self.release_since(before);
        }
        outcome
    }

    /// Like [`Self::lock_key`] for many keys, and without waiting. If it returns false, it has locked
    /// only some of the first keys.
    pub fn try_lock_keys<'k>(
        &self,
        table: RelationId,
        mut keys: impl Iterator<Item = &'k [u8]> + Clone,
    ) -> Result<bool> {
        while !self.is_large(table) {
            let Some(key) = keys.next() else { return Ok(true) };
            if self.lock_key(table, key, false)? == LockOutcome::Refused {
                return Ok(false);
            }
        }
        let fingerprints: Vec<_> = keys.clone().map(|key| self.fingerprint(key)).collect();
        self.add_to_key_set(table, keys, &fingerprints)
    }

    fn is_large(&self, table: RelationId) -> bool {
        self.held.borrow().count(table) >= MAX_KEYS_IN_TABLE
    }

    /// Adds nothing and returns false if another session holds one of the keys, or may be about to.
    fn add_to_key_set<'k>(
        &self,
        table: RelationId,
        keys: impl Iterator<Item = &'k [u8]>,
        fingerprints: &[u64],
    ) -> Result<bool> {
        let held = &mut *self.held.borrow_mut();
        let begin = || OwnKeySet::new(self.spill_lease(), self.table.memory.claim());
        if !held.tables_in_set.contains(&table) {
            let shared = held.key_set.get_or_insert_with(begin).shared.clone();
            self.table.state.lock().add_key_set(self.owner, table, shared);
            held.push(Lock::KeySet(table));
        }
        let own = held.key_set.as_mut().expect("a table is only listed for an existing set");
        let position = own.end();
        own.extend(fingerprints)?;
        let are_free = self.are_free(table, keys, fingerprints);
        if !matches!(are_free, Ok(true)) {
            own.cut(position);
            self.table.state.lock().wake_unblocked();
        }
        are_free
    }

    fn are_free<'k>(
        &self,
        table: RelationId,
        keys: impl Iterator<Item = &'k [u8]>,
        fingerprints: &[u64],
    ) -> Result<bool> {
        let state = self.table.state.lock();
        let others: Vec<_> = state.key_sets_of_others(self.owner, table).cloned().collect();
        let mut doubtful = Vec::new();
        for (key, fingerprint) in keys.zip(fingerprints) {
            match state.holder_of_key(key) {
                Some(holder) if holder != self.owner => return Ok(false),
                None if !others.is_empty() => doubtful.push(*fingerprint),
                _ => {}
            }
        }
        drop(state);
        for fingerprint in doubtful {
            if holder_among(&others, fingerprint)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_in_key_set(&self, fingerprint: u64) -> Result<bool> {
        self.held
            .borrow()
            .key_set
            .as_ref()
            .map_or(Ok(false), |own| own.shared.contains(fingerprint))
    }

    /// Waits until no other session's key set has the key.
    fn await_key_sets(
        &self,
        table: RelationId,
        key: &[u8],
        waits: bool,
        deadline: Option<Instant>,
    ) -> Result<LockOutcome> {
        let (fingerprint, mut outcome) = (self.fingerprint(key), LockOutcome::AtOnce);
        loop {
            let others: Vec<_> =
                self.table.state.lock().key_sets_of_others(self.owner, table).cloned().collect();
            let Some(edition) = holder_among(&others, fingerprint)? else { return Ok(outcome) };
            drop(others);
            if !waits {
                return Ok(LockOutcome::Refused);
            }
            // A set that keeps releasing other keys ends each wait before it has checked these.
            self.interrupt.check()?;
            super::check_deadline(deadline)?;
            let (release, mut state) = (Lock::Release(table, edition), self.table.state.lock());
            if state.is_blocked(self.owner, &release) {
                self.wait(&mut state, &release, deadline)?;
            }
            outcome = LockOutcome::AfterWaiting;
        }
    }

    fn fingerprint(&self, key: &[u8]) -> u64 {
        self.table.hasher.hash_one(key)
    }
}

/// Finds a set that has the fingerprint, and returns an edition of it from before the search.
fn holder_among(sets: &[(Owner, Arc<KeySet>)], fingerprint: u64) -> Result<Option<u64>> {
    for (_, set) in sets {
        let edition = set.edition();
        if set.contains(fingerprint)? {
            return Ok(Some(edition));
        }
    }
    Ok(None)
}
