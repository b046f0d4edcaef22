//! A session's transaction: its snapshot, its private catalog, its savepoints and its end.
//!
//! A [`Workspace`] keeps the rows and the locks. This module adds what needs the catalog, and the
//! loop that runs a statement again when it has lost a race to a concurrent writer.
//!
//! Every method takes `&self`, because a running query calls back for sequences and names.

mod commit;
mod expiry;
mod facts;
mod followed;
mod own_writes;
mod partitions;
mod point_read;
mod replan;
mod run;
mod savepoints;
mod source;
mod staging;
mod views;

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub use crate::txn::Isolation;
pub use facts::{PlanStamp, TransactionFacts};
pub use point_read::PointRead;
pub use replan::replan_jobs;
pub use views::subscribe;

use super::services::Frontend;
use crate::access::{Catalogs, Checker};
use crate::batch::Profile;
use crate::catalog::{Catalog, CatalogChange, DatabaseId, ForeignKey, Relation};
use crate::ddl::PlannedJob;
use crate::epoch::Snapshot;
use crate::error::{Error, Interrupt, Result, SqlState, bail};
use crate::expr::Env;
use crate::maintain::Wait;
use crate::parser::LockMode;
use crate::plan::{Facts, RelationFacts, RelationId};
use crate::txn::{
    DeferredChecks, ForeignKeyHost, ForeignKeys, LockOutcome, Mark, StatementReader, Workspace,
};
use savepoints::{Savepoints, UndoPoint};
use staging::PrivateCatalog;
use views::ViewReads;

/// A transaction that is dropped rolls back.
pub struct Transaction {
    frontend: Arc<Frontend>,
    /// The database whose objects it sees, unless it sees those of all.
    database: Option<DatabaseId>,
    interrupt: Arc<Interrupt>,
    /// Sends the client the notices and warnings that arise while a statement waits.
    notify: Box<dyn Fn(Error)>,
    workspace: Rc<Workspace>,
    is_read_only: Cell<bool>,
    /// A statement has run, so REPEATABLE READ has its snapshot.
    has_read: Cell<bool>,
    /// The snapshot that the current statement reads.
    snapshot: RefCell<Arc<Snapshot>>,
    catalog: RefCell<PrivateCatalog>,
    views: ViewReads,
    deferred: RefCell<DeferredChecks>,
    savepoints: RefCell<Savepoints>,
    /// The profile of the query that EXPLAIN ANALYZE is starting.
    profile: RefCell<Option<Rc<Profile>>>,
}

impl Transaction {
    /// Begins a transaction that sees all databases, and so must not look up a schema by its name.
    pub fn begin(
        frontend: Arc<Frontend>,
        interrupt: Arc<Interrupt>,
        isolation: Isolation,
        is_read_only: bool,
    ) -> Self {
        Self::begin_in(None, frontend, interrupt, isolation, is_read_only)
    }

    pub fn begin_in(
        database: Option<DatabaseId>,
        frontend: Arc<Frontend>,
        interrupt: Arc<Interrupt>,
        isolation: Isolation,
        is_read_only: bool,
    ) -> Self {
        let (snapshot, catalog) = frontend.catalogs.snapshot_in(database);
        let workspace = Workspace::new(frontend.transactions.clone(), interrupt.clone(), isolation);
        Self {
            frontend,
            database,
            interrupt,
            notify: Box::new(drop),
            workspace: Rc::new(workspace),
            is_read_only: Cell::new(is_read_only),
            has_read: Cell::new(false),
            snapshot: RefCell::new(snapshot),
            catalog: RefCell::new(PrivateCatalog::new(catalog)),
            views: ViewReads::default(),
            deferred: RefCell::default(),
            savepoints: RefCell::default(),
            profile: RefCell::default(),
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
        self.views.max_staleness.set(staleness);
    }

    pub fn wait(&self) -> Wait<'_> {
        Wait { interrupt: &self.interrupt, notify: &*self.notify }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.borrow().clone()
    }

    /// Returns the catalog of the current statement, with the transaction's staged changes.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().current().clone()
    }

    /// Lends [`Self::catalog`] without touching its reference count, which all sessions contend
    /// for.
    pub fn borrow_catalog(&self) -> Ref<'_, Catalog> {
        Ref::map(self.catalog.borrow(), |catalog| &**catalog.current())
    }

    /// Returns the newest catalog with the staged changes, however old the snapshot is.
    pub fn latest_catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().applied_to(&self.frontend.catalogs.snapshot_in(self.database).1)
    }

    /// Returns a reader of the statement's snapshot and of all that the transaction has written.
    pub fn reader(&self) -> StatementReader {
        let (own, views) = (self.workspace.mark(), Default::default());
        StatementReader { snapshot: self.snapshot(), views, catalog: self.catalog(), own }
    }

    /// Returns a reader of all committed rows and the transaction's own, which is what a new
    /// constraint must hold for. It stays current for a table whose writers are locked out.
    pub fn latest_reader(&self) -> StatementReader {
        StatementReader { snapshot: self.workspace.latest(), ..self.reader() }
    }

    pub fn facts(&self) -> TransactionFacts<'_> {
        TransactionFacts(self)
    }

    /// Tells whether a materialized view must be read by evaluating its query.
    pub fn evaluates(&self, view: RelationId) -> bool {
        let evaluates = self.facts().evaluates(view);
        self.views.has_evaluated.update(|has| has || evaluates);
        evaluates
    }

    pub fn foreign_keys(&self) -> ForeignKeys<'_> {
        let Self { workspace, interrupt, deferred, .. } = self;
        ForeignKeys { host: self, workspace, interrupt, deferred }
    }

    /// Checks a new foreign key against the existing rows.
    pub fn validate(&self, child: &Relation, key: &ForeignKey, env: &dyn Env) -> Result<()> {
        self.foreign_keys().validate(child, key, env)
    }

    pub fn check_nothing_deferred(&self, table: RelationId, command: &str) -> Result<()> {
        self.foreign_keys().check_nothing_deferred(table, command)
    }

    /// Allocates the id of a new relation, schema or role.
    pub fn new_id(&self) -> Result<u32> {
        self.frontend.meta.new_id()
    }

    /// Changes the private catalog. Other sessions see the change after the commit.
    pub fn stage(&self, change: impl Into<CatalogChange>) {
        self.catalog.borrow_mut().stage(change.into());
    }

    pub fn stage_job(&self, job: PlannedJob) {
        self.catalog.borrow_mut().stage_job(job);
    }

    pub fn planned_job(&self, relation: RelationId) -> Option<Rc<PlannedJob>> {
        self.catalog.borrow().staged()?.jobs.iter().find(|job| job.relation == relation).cloned()
    }

    pub fn has_changed_anything(&self) -> bool {
        self.workspace.has_written_anything() || self.catalog.borrow().staged().is_some()
    }

    /// Tells whether this transaction created the relation, so that no other knows it yet.
    pub fn creates(&self, relation: RelationId) -> bool {
        self.catalog.borrow().creates(relation)
    }

    /// Locks a relation, with all its partitions. The statement loses a race if one of them has been
    /// redefined since its snapshot.
    pub fn lock(&self, relation: &Relation, mode: LockMode, waits: bool) -> Result<()> {
        if !relation.is_partitioned() {
            return self.lock_one(relation, mode, waits);
        }
        let catalog = self.catalog();
        catalog
            .with_descendants(relation.id)
            .iter()
            .try_for_each(|it| self.lock_one(it, mode, waits))
    }

    fn lock_one(&self, relation: &Relation, mode: LockMode, waits: bool) -> Result<()> {
        let grant = self.workspace.lock_table(relation.id, mode, waits)?;
        if grant == LockOutcome::Refused {
            bail!(LockNotAvailable, "could not obtain lock on relation \"{}\"", relation.name);
        }
        // READ COMMITTED must also see the rows of the transactions that it waited for.
        let is_behind =
            grant == LockOutcome::AfterWaiting && self.isolation() == Isolation::ReadCommitted;
        let was_redefined = || {
            self.catalog_has_moved()
                && self.catalog.borrow().is_redefined_in(&self.frontend.catalog(), relation.id)
        };
        if is_behind || was_redefined() {
            return Err(self.workspace.lose_race());
        }
        Ok(())
    }

    /// Tells whether another transaction has changed the catalog since the statement's snapshot.
    pub fn catalog_has_moved(&self) -> bool {
        self.workspace.latest().catalog.version != self.catalog.borrow().committed().version
    }

    /// Runs `body` as one statement, which leaves nothing behind if it fails.
    ///
    /// If it loses a race under READ COMMITTED it is called again on a newer snapshot, whose
    /// catalog may differ. So `body` plans as well as runs, and sends nothing to the client.
    pub fn statement<T>(&self, mut body: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            if !self.has_read.replace(true) || self.isolation() == Isolation::ReadCommitted {
                self.take_snapshot();
            }
            let start = self.undo_point();
            let outcome = body();
            let has_lost = self.workspace.take_lost_race();
            if outcome.is_ok() && !has_lost {
                return outcome;
            }
            self.workspace.undo(&start.mark);
            self.views.steps.forget();
            self.catalog.borrow_mut().restore(start.staged);
            self.deferred.replace(start.deferred);
            if !has_lost || outcome.as_ref().is_err_and(|error| ends_any_run(error.state)) {
                return outcome;
            }
            self.interrupt.check()?;
        }
    }

    /// Runs a statement without fixing REPEATABLE READ's snapshot. LOCK TABLE needs this, because
    /// it must come before the snapshot that it protects.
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
            let (latest, committed) = self.frontend.catalogs.snapshot_in(self.database);
            let snapshot = pin.as_ref().map_or(latest, |pin| pin.snapshot.clone());
            if snapshot.catalog.version == committed.version {
                break (pin, snapshot, committed);
            }
        };
        self.snapshot.replace(snapshot);
        self.views.reset(pin);
        self.catalog.borrow_mut().rebase(committed);
    }

    pub fn savepoint(&self, name: &str) {
        self.savepoints.borrow_mut().push(name, self.undo_point());
    }

    /// Returns the savepoint's index in the stack, where it stays.
    pub fn rollback_to(&self, name: &str) -> Result<usize> {
        let index = self.savepoints.borrow_mut().release_after(name)?;
        self.fail();
        Ok(index)
    }

    /// Returns the index that the savepoint had in the stack.
    pub fn release(&self, name: &str) -> Result<usize> {
        self.savepoints.borrow_mut().release(name)
    }

    /// Undoes the writes and frees the locks since the innermost savepoint, or else since the
    /// start. An error calls this at once, so that no one waits for a transaction that can only
    /// roll back.
    pub fn fail(&self) {
        let innermost = self.savepoints.borrow().innermost().cloned();
        let Some(UndoPoint { mark, staged, deferred, is_read_only }) = innermost else {
            return self.rollback();
        };
        self.workspace.roll_back(&mark);
        self.views.steps.forget();
        self.catalog.borrow_mut().restore(staged);
        self.deferred.replace(deferred);
        self.is_read_only.set(is_read_only);
    }

    pub fn rollback(&self) {
        self.savepoints.take();
        self.workspace.roll_back(&Mark::default());
        self.views.steps.forget();
        self.catalog.borrow_mut().restore(None);
        self.deferred.take();
        self.views.reset(None);
    }

    fn undo_point(&self) -> UndoPoint {
        UndoPoint {
            mark: self.workspace.mark(),
            staged: self.catalog.borrow().staged().cloned(),
            deferred: self.deferred.borrow().clone(),
            is_read_only: self.is_read_only(),
        }
    }
}

impl Catalogs for Transaction {
    fn bound(&self) -> Arc<Catalog> {
        self.catalog()
    }

    fn latest(&self) -> Arc<Catalog> {
        self.latest_catalog()
    }
}

impl ForeignKeyHost for Transaction {
    fn reader(&self) -> StatementReader {
        Transaction::reader(self)
    }

    fn latest_commit(&self) -> (Arc<Snapshot>, Arc<Catalog>) {
        self.frontend.catalogs.snapshot_in(self.database)
    }

    fn relation_facts(&self, table: RelationId) -> RelationFacts {
        self.facts().relation(table)
    }

    fn lock(&self, table: &Relation, mode: LockMode) -> Result<()> {
        Transaction::lock(self, table, mode, true)
    }

    fn may_read(&self, table: RelationId, env: &dyn Env) -> bool {
        Checker::for_env(self, env).may_read(table)
    }
}

impl Drop for Transaction {
    /// An open cursor may keep the workspace, but must not keep its locks.
    fn drop(&mut self) {
        self.rollback();
    }
}

/// Tells whether an error stands even though the statement lost a race. Any other error may be due
/// to the stale rows that it read, so the statement runs again.
fn ends_any_run(state: SqlState) -> bool {
    use SqlState::*;
    matches!(
        state,
        QueryCanceled | AdminShutdown | ConnectionFailure | DeadlockDetected | LockNotAvailable
    )
}
