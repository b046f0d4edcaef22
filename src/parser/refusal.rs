//! Clauses of DDL that parse, but that Freshet does not run.

use crate::error::{Error, Result};

/// A part of a DDL statement, or the error that refuses it.
///
/// The error is raised when the statement runs, not when it is parsed. The earlier statements of a
/// script therefore still run, and IF EXISTS or IF NOT EXISTS can still skip the statement.
#[derive(Clone, Debug)]
pub struct Refusable<T>(pub(super) Result<T>);

impl<T> Refusable<T> {
    pub fn get(&self) -> Result<&T> {
        self.0.as_ref().map_err(Error::clone)
    }
}
