//! A transaction's stack of savepoints.

use std::rc::Rc;

use super::staging::Staged;
use crate::error::{Result, sql_error};
use crate::txn::{DeferredChecks, Mark};

/// The state that a transaction returns to when a statement fails or at ROLLBACK TO.
#[derive(Clone)]
pub(super) struct UndoPoint {
    pub mark: Mark,
    pub staged: Option<Rc<Staged>>,
    pub deferred: DeferredChecks,
    pub is_read_only: bool,
}

/// A name that occurs twice means the later savepoint.
#[derive(Default)]
pub(super) struct Savepoints(Vec<(String, UndoPoint)>);

impl Savepoints {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn innermost(&self) -> Option<&UndoPoint> {
        self.0.last().map(|(_, point)| point)
    }

    pub fn push(&mut self, name: &str, point: UndoPoint) {
        self.0.push((name.to_owned(), point));
    }

    /// Forgets the named savepoint and all later ones, and returns its index.
    pub fn release(&mut self, name: &str) -> Result<usize> {
        self.find(name).inspect(|index| self.0.truncate(*index))
    }

    /// Makes the named savepoint the innermost one, and returns its index.
    pub fn release_after(&mut self, name: &str) -> Result<usize> {
        self.find(name).inspect(|index| self.0.truncate(index + 1))
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.0.iter().rposition(|(other, _)| other == name).ok_or_else(|| {
            sql_error!(InvalidSavepointSpecification, "savepoint \"{name}\" does not exist")
        })
    }
}
