//! What an incremental operator is, and what it may touch.

use serde::{Deserialize, Serialize};

use super::State;
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::expr::ZoneEnv;
use crate::types::{Row, Timestamp};

/// `count` more copies of `row`, or fewer if it is negative.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub vnode: Vnode,
    pub row: Row,
    pub count: i64,
}

/// Keeps nothing in memory between calls and knows nothing of threads: its state is its tables.
///
/// An `Err` means that the store or an invariant failed. An expression that fails on a row is
/// ordinary, and goes to [`Context::fail`].
pub trait Operator: Send + Sync {
    /// Called on a singleton in its job's first epoch, for rows that no input causes.
    fn start(&self, _context: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Called at most once an epoch for any vnode, with all of its changes, by port. They are in
    /// no order and not consolidated. An operator that reads the clock may get none.
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut Context<'_>) -> Result<()>;
}

pub struct Context<'a> {
    pub state: State<'a>,
    pub env: &'a ZoneEnv,
    pub output: Vec<Change>,
    /// Errors are changes too: when the row is corrected, its error comes with the opposite count.
    pub errors: Vec<(Error, i64)>,
    pub now: Timestamp,
    /// When to be called again even if nothing changes.
    pub wake_at: Option<Timestamp>,
}

impl<'a> Context<'a> {
    pub(super) fn new(state: State<'a>, env: &'a ZoneEnv, now: Timestamp) -> Self {
        Self { state, env, output: Vec::new(), errors: Vec::new(), now, wake_at: None }
    }

    pub fn emit(&mut self, vnode: Vnode, row: Row, count: i64) {
        self.output.push(Change { vnode, row, count });
    }

    pub fn fail(&mut self, error: Error, count: i64) {
        self.errors.push((error, count));
    }
}
