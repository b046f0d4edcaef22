//! The locks as users are shown them.

use std::sync::Arc;

use super::LockTable;
use super::table::{Lock, Owner};
use crate::error::Interrupt;
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::types::Timestamp;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ListedLock {
    owner: Owner,
    pub locked: Locked,
    pub mode: LockMode,
    /// None once it is granted.
    pub waits_since: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locked {
    Table(RelationId),
    /// A key of this table, or a value of this index that a foreign key refers to.
    Row(RelationId),
    Advisory((i64, Option<i32>)),
}

impl ListedLock {
    pub fn is_of(&self, session: &Arc<Interrupt>) -> bool {
        self.owner == Owner::of(session)
    }
}

impl LockTable {
    /// The table locks and advisory locks that are held, and all that are waited for, each once.
    pub fn list(&self) -> Vec<ListedLock> {
        let mode = |is_alone| if is_alone { LockMode::Exclusive } else { LockMode::Share };
        let describe = |(owner, lock, waits_since)| {
            let (locked, mode) = match lock {
                Lock::Table(table, mode) => (Locked::Table(table), mode),
                Lock::Key(table, _) | Lock::AllKeys(table) | Lock::FreeKeys(table) => {
                    (Locked::Row(table), LockMode::Exclusive)
                }
                Lock::Reference(index, _, is_alone) | Lock::FreeReferences(index, is_alone) => {
                    (Locked::Row(index), mode(is_alone))
                }
                Lock::Advisory(key, is_alone) => (Locked::Advisory(key), mode(is_alone)),
            };
            ListedLock { owner, locked, mode, waits_since }
        };
        let mut all: Vec<_> = self.state.lock().listed().map(describe).collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}
