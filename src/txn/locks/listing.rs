//! Lists locks for `pg_locks`.

use std::sync::Arc;

use super::LockTable;
use super::table::{Lock, Owner};
use crate::error::Interrupt;
use crate::expr::AdvisoryKey;
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::types::Timestamp;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ListedLock {
    owner: Owner,
    pub locked: Locked,
    pub mode: LockMode,
    /// When the session began to wait. It is None for a lock that has been granted.
    pub waits_since: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locked {
    Table(RelationId),
    /// A key of this table, or a value of this index that a foreign key refers to.
    Row(RelationId),
    Advisory(AdvisoryKey),
}

impl ListedLock {
    pub fn is_of(&self, session: &Arc<Interrupt>) -> bool {
        self.owner == Owner::of(session)
    }
}

impl LockTable {
    /// Returns the ids of those `sessions` that keep `waiter` from getting a lock.
    pub fn blockers(
        &self,
        waiter: &Arc<Interrupt>,
        sessions: &[(i32, Arc<Interrupt>)],
    ) -> Vec<i32> {
        let blockers: Vec<_> = self.state.lock().blockers(Owner::of(waiter)).collect();
        let blocking = sessions.iter().filter(|(_, it)| blockers.contains(&Owner::of(it)));
        blocking.map(|(id, _)| *id).collect()
    }

    /// Lists the table locks and advisory locks that are held, and the locks of any kind that are
    /// waited for, without duplicates. Row locks that are held are left out.
    pub fn list(&self) -> Vec<ListedLock> {
        let mode = |is_exclusive| if is_exclusive { LockMode::Exclusive } else { LockMode::Share };
        let describe = |(owner, lock, waits_since)| {
            let (locked, mode) = match lock {
                Lock::Table(table, mode) => (Locked::Table(table), mode),
                Lock::Key(table, _) | Lock::KeySet(table) | Lock::Release(table, _) => {
                    (Locked::Row(table), LockMode::Exclusive)
                }
                Lock::Reference(index, _, is_exclusive)
                | Lock::FreeReferences(index, is_exclusive) => {
                    (Locked::Row(index), mode(is_exclusive))
                }
                Lock::Advisory(key, is_exclusive) => (Locked::Advisory(key), mode(is_exclusive)),
            };
            ListedLock { owner, locked, mode, waits_since }
        };
        let mut all: Vec<_> = self.state.lock().listed().map(describe).collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}
