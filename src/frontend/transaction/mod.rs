//! A session's transaction: its snapshot, its private catalog, its savepoints and its end.
//!
//! Rows and locks are the business of a [`Workspace`]. This module adds what needs the catalog, and
//! the loop that runs a statement again when it has lost a race.
//!
//! Every method takes `&self`, because a running query calls back for sequences and names.

mod commit;
mod facts;
mod foreign_keys;
mod run;
mod sequences;
mod source;
mod staging;
mod views;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub use crate::txn::Isolation;
pub use facts::PlanStamp;
pub use foreign_keys::ConstraintId;
pub use run::Loader;
pub use staging::PlannedJob;

use super::Frontend;
use crate::catalog::Catalog;
use crate::epoch::Snapshot;
use crate::error::{Error, Interrupt, Result, SqlState, bail, sql_error};
use crate::maintain::{Pin, Views};
use crate::plan::RelationId;
use crate::txn::{Mark, Workspace};
use foreign_keys::Deferred;
use staging::Staged;

/// Dropping it rolls it back.
pub struct Transaction {
    frontend: Arc<Frontend>,
    interrupt: Arc<Interrupt>,
    /// Takes the notices and warnings of waits.
    notify: Box<dyn Fn(Error)>,
    max_view_staleness: Cell<Option<Duration>>,
    /// The views that had no version for it, and whose queries it evaluates.
    unavailable: RefCell<BTreeSet<RelationId>>,
    workspace: Rc<Workspace>,
    is_read_only: Cell<bool>,
    /// A statement has run, so REPEATABLE READ has its snapshot.
    has_read: Cell<bool>,
    seen: RefCell<Seen>,
    staged: RefCell<Option<Rc<Staged>>>,
    deferred: RefCell<Deferred>,
    savepoints: RefCell<Vec<(String, Checkpoint)>>,
}

/// What the current statement reads.
struct Seen {
    snapshot: Arc<Snapshot>,
    /// The snapshot's own catalog.
    committed: Arc<Catalog>,
    /// The same with the staged changes.
    catalog: Arc<Catalog>,
    /// Under REPEATABLE READ: the pin on the snapshot's epoch, and the views read so far.
    pin: Option<Pin>,
    views: Views,
}

#[derive(Clone)]
struct Checkpoint {
    mark: Mark,
    staged: Option<Rc<Staged>>,
    deferred: Deferred,
    is_read_only: bool,
}

impl Transaction {
    pub fn begin(
        frontend: Arc<Frontend>,
        interrupt: Arc<Interrupt>,
        isolation: Isolation,
        is_read_only: bool,
    ) -> Self {
        let (snapshot, catalog) = frontend.catalogs.snapshot();
        let workspace = Workspace::new(frontend.transactions.clone(), interrupt.clone(), isolation);
        Self {
            frontend,
            interrupt,
            notify: Box::new(drop),
            max_view_staleness: Cell::new(None),
            unavailable: RefCell::default(),
            workspace: Rc::new(workspace),
            is_read_only: Cell::new(is_read_only),
            has_read: Cell::new(false),
            seen: RefCell::new(Seen {
                snapshot,
                committed: catalog.clone(),
                catalog,
                pin: None,
                views: Views::default(),
            }),
            staged: RefCell::default(),
            deferred: RefCell::default(),
            savepoints: RefCell::default(),
        }
    }

    pub fn notifying(mut self, notify: impl Fn(Error) + 'static) -> Self {
        self.notify = Box::new(notify);
        self
    }

    pub fn isolation(&self) -> Isolation {
        self.workspace.isolation.get()
    }

    pub fn set_isolation(&self, isolation: Isolation) -> Result<()> {
        if isolation != self.isolation() {
            let command = "SET TRANSACTION ISOLATION LEVEL";
            if self.has_read.get() {
                bail!(ActiveSqlTransaction, "{command} must be called before any query");
            }
            if !self.savepoints.borrow().is_empty() {
                bail!(ActiveSqlTransaction, "{command} must not be called in a subtransaction");
            }
        }
        self.workspace.isolation.set(isolation);
        Ok(())
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only.get()
    }

    pub fn set_read_only(&self, is_read_only: bool) -> Result<()> {
        let has_begun = self.has_read.get() || !self.savepoints.borrow().is_empty();
        if self.is_read_only() && !is_read_only && has_begun {
            bail!(ActiveSqlTransaction, "transaction read-write mode must be set before any query");
        }
        self.is_read_only.set(is_read_only);
        Ok(())
    }

    pub fn check_writable(&self, command: &str) -> Result<()> {
        if self.is_read_only() {
            bail!(ReadOnlySqlTransaction, "cannot execute {command} in a read-only transaction");
        }
        Ok(())
    }

    pub fn set_lock_timeout(&self, timeout: Option<Duration>) {
        self.workspace.set_lock_timeout(timeout);
    }

    pub fn set_max_view_staleness(&self, staleness: Option<Duration>) {
        self.max_view_staleness.set(staleness);
    }

    /// As of the current statement, staged changes included.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.seen.borrow().catalog.clone()
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.seen.borrow().snapshot.clone()
    }

    /// Runs `body` as one statement, which leaves nothing behind if it fails.
    ///
    /// If it loses a race under READ COMMITTED it is called again on a newer snapshot, whose catalog
    /// may differ. So `body` plans as well as runs, and sends nothing to the client.
    pub fn statement<T>(&self, mut body: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            if !self.has_read.replace(true) || self.isolation() == Isolation::ReadCommitted {
                self.take_snapshot();
            }
            let start = self.checkpoint();
            let outcome = body();
            let has_lost = self.workspace.take_lost_race();
            if outcome.is_ok() && !has_lost {
                return outcome;
            }
            self.workspace.undo(&start.mark);
            self.set_staged(start.staged);
            self.deferred.replace(start.deferred);
            if !has_lost || outcome.as_ref().is_err_and(|error| ends_any_run(error.state)) {
                return outcome;
            }
            self.interrupt.check()?;
        }
    }

    /// For LOCK TABLE, which comes before the snapshot that it is meant to protect.
    pub fn statement_without_snapshot<T>(&self, body: impl FnMut() -> Result<T>) -> Result<T> {
        if self.has_read.get() {
            return self.statement(body);
        }
        let isolation = self.workspace.isolation.replace(Isolation::ReadCommitted);
        let outcome = self.statement(body);
        self.workspace.isolation.set(isolation);
        self.has_read.set(false);
        outcome
    }

    fn take_snapshot(&self) {
        let (pin, snapshot, committed) = loop {
            let is_repeatable = self.isolation() == Isolation::RepeatableRead;
            let pin = is_repeatable.then(|| self.frontend.maintainer.pin());
            let (latest, committed) = self.frontend.catalogs.snapshot();
            let snapshot = pin.as_ref().map_or(latest, |pin| pin.snapshot.clone());
            if snapshot.catalog.version == committed.version {
                break (pin, snapshot, committed);
            }
        };
        let mut seen = self.seen.borrow_mut();
        (seen.snapshot, seen.pin, seen.views) = (snapshot, pin, Views::default());
        if !Arc::ptr_eq(&seen.committed, &committed) {
            seen.catalog = Staged::applied(self.staged.borrow().as_deref(), &committed);
            seen.committed = committed;
        }
    }

    pub fn savepoint(&self, name: &str) {
        self.savepoints.borrow_mut().push((name.to_owned(), self.checkpoint()));
    }

    /// Gives the savepoint's place in the stack, where it stays.
    pub fn rollback_to(&self, name: &str) -> Result<usize> {
        let place = self.find_savepoint(name)?;
        self.savepoints.borrow_mut().truncate(place + 1);
        self.fail();
        Ok(place)
    }

    /// Gives the place that the savepoint had.
    pub fn release(&self, name: &str) -> Result<usize> {
        let place = self.find_savepoint(name)?;
        self.savepoints.borrow_mut().truncate(place);
        Ok(place)
    }

    /// Undoes and unlocks all since the innermost savepoint, or else since the start. Called at an
    /// error, so that no one waits for a transaction that can only roll back.
    pub fn fail(&self) {
        let innermost = self.savepoints.borrow().last().map(|(_, checkpoint)| checkpoint.clone());
        let Some(Checkpoint { mark, staged, deferred, is_read_only }) = innermost else {
            return self.rollback();
        };
        self.workspace.roll_back(&mark);
        self.set_staged(staged);
        self.deferred.replace(deferred);
        self.is_read_only.set(is_read_only);
    }

    pub fn rollback(&self) {
        self.savepoints.take();
        self.workspace.roll_back(&Mark::default());
        self.set_staged(None);
        self.deferred.take();
        self.unpin();
    }

    /// A cursor that outlives the transaction has its own hold on the versions that it reads.
    fn unpin(&self) {
        let mut seen = self.seen.borrow_mut();
        (seen.pin, seen.views) = (None, Views::default());
    }

    fn find_savepoint(&self, name: &str) -> Result<usize> {
        let place = self.savepoints.borrow().iter().rposition(|(other, _)| other == name);
        place.ok_or_else(|| {
            sql_error!(InvalidSavepointSpecification, "savepoint \"{name}\" does not exist")
        })
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            mark: self.workspace.mark(),
            staged: self.staged.borrow().clone(),
            deferred: self.deferred.borrow().clone(),
            is_read_only: self.is_read_only(),
        }
    }
}

impl Drop for Transaction {
    /// An open cursor may keep the workspace, but must not keep its locks.
    fn drop(&mut self) {
        self.rollback();
    }
}

/// Any other error of a statement that has lost a race may be due to the stale rows it read.
fn ends_any_run(state: SqlState) -> bool {
    use SqlState::*;
    matches!(
        state,
        QueryCanceled | AdminShutdown | ConnectionFailure | DeadlockDetected | LockNotAvailable
    )
}
