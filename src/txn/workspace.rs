//! A transaction's workspace: its locks, uncommitted writes and changes to sequences.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::counters::{self, SharedCounter};
use super::foreign_keys::Side;
use super::locks::{LockOutcome, Locks};
use super::log::{SharedLog, Version, WriteLog};
use super::{Isolation, Manager};
use crate::catalog::{Catalog, ForeignKey, Relation, Sequence};
use crate::epoch::{Commit, Committer, Snapshot, TableWrites};
use crate::error::{Error, Interrupt, Result, bail, sql_error};
use crate::format::{Changes, Counter, keys};
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::spill::SpillLease;
use crate::storage::StoreSnapshot;
use crate::sync::Mutex;

pub struct Workspace {
    manager: Arc<Manager>,
    pub locks: Locks,
    pub isolation: Cell<Isolation>,
    /// It is set if the running statement has read something that has changed since, and must run
    /// again.
    lost_race: Cell<bool>,
    /// The write log of each table that has been written, and the claims of each unique index.
    logs: RefCell<BTreeMap<RelationId, SharedLog>>,
    /// The counters that the transaction has used, and that its commit will store.
    drawn: RefCell<BTreeMap<RelationId, SharedCounter>>,
    restarts: RefCell<BTreeMap<RelationId, Restart>>,
    /// The store generation in which the transaction began. Its commit is refused if the store has
    /// been reopened since.
    generation: Cell<u64>,
}

/// A restart of a sequence. Unlike `nextval`, it is private to the transaction until the commit.
#[derive(Clone)]
struct Restart {
    private: SharedCounter,
    /// The counter that other transactions use meanwhile. It is None for a new sequence.
    public: Option<SharedCounter>,
}

/// A write log as it was at some moment: only the versions before `horizon` count.
#[derive(Clone)]
pub(super) struct FrozenLog {
    pub log: SharedLog,
    pub horizon: Version,
}

/// A moment in a transaction, such as a savepoint or the start of a statement, at which one can
/// read or to which one can roll back. The default is the start of the transaction.
#[derive(Clone, Default)]
pub struct Mark {
    logs: Vec<(RelationId, FrozenLog)>,
    restarts: BTreeMap<RelationId, Restart>,
    lock_count: usize,
}

impl Mark {
    pub(super) fn log(&self, relation: RelationId) -> Option<&FrozenLog> {
        let place = self.logs.binary_search_by_key(&relation, |(id, _)| *id).ok()?;
        Some(&self.logs[place].1)
    }
}

impl Workspace {
    pub fn new(manager: Arc<Manager>, interrupt: Arc<Interrupt>, isolation: Isolation) -> Self {
        Self {
            locks: Locks::new(manager.locks.clone(), interrupt),
            generation: Cell::new(manager.committer.generation()),
            manager,
            isolation: Cell::new(isolation),
            lost_race: Cell::new(false),
            logs: RefCell::default(),
            drawn: RefCell::default(),
            restarts: RefCell::default(),
        }
    }

    pub fn committer(&self) -> &Committer {
        &self.manager.committer
    }

    pub fn latest(&self) -> Arc<Snapshot> {
        self.manager.committer.snapshot()
    }

    pub fn set_lock_timeout(&self, timeout: Option<Duration>) {
        self.locks.set_timeout(timeout);
    }

    pub fn lock_table(
        &self,
        table: RelationId,
        mode: LockMode,
        waits: bool,
    ) -> Result<LockOutcome> {
        self.locks.lock_table(table, mode, waits)
    }

    pub fn lock_row(&self, locator: &[u8]) -> Result<LockOutcome> {
        self.locks.lock_key(keys::relation(keys::checked(locator)?), locator, true)
    }

    /// Locks a value of a foreign key: in shared mode for a child, and exclusively for the parent.
    pub fn lock_reference(&self, key: &ForeignKey, encoded: &[u8], side: Side) -> Result<()> {
        self.locks.lock_reference(key.index, encoded, side == Side::Parent).map(drop)
    }

    /// Reports a concurrent update. Under READ COMMITTED it notes that the statement must run
    /// again. It returns the 40001 error, which the client gets if the statement is not run again.
    pub fn lose_race(&self) -> Error {
        self.lost_race.set(self.isolation.get() == Isolation::ReadCommitted);
        sql_error!(SerializationFailure, "could not serialize access due to concurrent update")
    }

    /// Notes that the statement must be planned and run again, at any isolation level. The
    /// statement must not have done anything yet.
    pub fn run_again(&self) -> Error {
        self.lost_race.set(true);
        sql_error!(SerializationFailure, "the plan of the statement is out of date")
    }

    /// Returns whether the statement that just ran must run again, and clears that flag.
    pub fn take_lost_race(&self) -> bool {
        self.lost_race.take()
    }

    pub fn has_written(&self, table: RelationId) -> bool {
        self.logs.borrow().get(&table).is_some_and(|log| log.borrow().changes_anything())
    }

    pub fn has_written_anything(&self) -> bool {
        !self.logs.borrow().is_empty()
    }

    pub fn has_anything_to_commit(&self) -> bool {
        self.has_written_anything()
            || !self.drawn.borrow().is_empty()
            || !self.restarts.borrow().is_empty()
    }

    /// The number of writes to a table. It is None if the transaction has emptied the table, or if
    /// the writes are not all in memory.
    pub fn held_writes(&self, table: RelationId) -> Option<u64> {
        self.logs.borrow().get(&table).map_or(Some(0), |log| log.borrow().held_writes())
    }

    /// The net changes to a table since `mark`, for a reader of the snapshot `stored`. The table
    /// must have [`Self::held_writes`].
    pub fn changes_since(
        &self,
        mark: &Mark,
        table: RelationId,
        stored: &StoreSnapshot,
    ) -> Result<Changes> {
        let Some(log) = self.logs.borrow().get(&table).cloned() else {
            return Ok(Changes::default());
        };
        log.borrow().changes_since(mark.log(table).map_or(0, |it| it.horizon), stored)
    }

    /// Estimates a table's size for the planner, by counting each of the transaction's writes as a
    /// new row.
    pub fn estimate_rows(&self, table: RelationId, stored: u64) -> u64 {
        let logs = self.logs.borrow();
        let Some(log) = logs.get(&table).map(|log| log.borrow()) else { return stored };
        u64::from(log.end()) + if log.replaces_stored { 0 } else { stored }
    }

    pub(super) fn spill_lease(&self) -> Arc<SpillLease> {
        self.locks.spill_lease()
    }

    pub(super) fn log(&self, relation: RelationId) -> SharedLog {
        let begin = || WriteLog::shared(self.spill_lease(), false);
        self.logs.borrow_mut().entry(relation).or_insert_with(begin).clone()
    }

    /// Begins a new log that hides all stored rows of the relation. Earlier marks and open cursors
    /// keep the old log.
    pub(super) fn replace_log(&self, relation: RelationId) -> SharedLog {
        let log = WriteLog::shared(self.spill_lease(), true);
        self.logs.borrow_mut().insert(relation, log.clone());
        log
    }

    /// Empties a table. The caller must hold an exclusive lock on it.
    pub fn truncate(&self, table: RelationId, catalog: &Catalog) {
        self.replace_log(table);
        for (relation, _) in catalog.indexes_on(table).filter(|(_, index)| index.is_unique) {
            self.replace_log(relation.id);
        }
    }

    pub fn next_value(&self, relation: &Relation, sequence: &Sequence) -> Result<i64> {
        counters::advance(&mut self.draw_from(relation.id)?.lock(), &relation.name, sequence)
    }

    pub fn set_value(&self, relation: &Relation, sequence: &Sequence, to: Counter) -> Result<()> {
        let (name, value, Sequence { min, max, .. }) = (&relation.name, to.last, sequence);
        if !(*min..=*max).contains(&value) {
            bail!(
                NumericValueOutOfRange,
                "setval: value {value} is out of bounds for sequence \"{name}\" ({min}..{max})"
            );
        }
        *self.draw_from(relation.id)?.lock() = to;
        Ok(())
    }

    pub fn sequence_state(&self, sequence: RelationId) -> Result<Counter> {
        Ok(*self.counter(sequence)?.lock())
    }

    /// Makes `value` the sequence's next value. `is_new` says that this transaction has created the
    /// sequence, so that no other can be using it.
    pub fn restart_sequence(&self, sequence: RelationId, value: i64, is_new: bool) -> Result<()> {
        let Manager { counters, committer, .. } = &*self.manager;
        let public = if is_new { None } else { Some(counters.get(sequence, committer)?) };
        let private = Arc::new(Mutex::new(Counter { last: value, is_called: false }));
        self.restarts.borrow_mut().insert(sequence, Restart { private, public });
        Ok(())
    }

    fn counter(&self, relation: RelationId) -> Result<SharedCounter> {
        if let Some(restart) = self.restarts.borrow().get(&relation) {
            return Ok(restart.private.clone());
        }
        match self.drawn.borrow().get(&relation) {
            Some(counter) => Ok(counter.clone()),
            None => self.manager.counters.get(relation, &self.manager.committer),
        }
    }

    /// Returns a relation's counter, and notes that the commit must store it.
    pub(super) fn draw_from(&self, relation: RelationId) -> Result<SharedCounter> {
        let counter = self.counter(relation)?;
        if !self.restarts.borrow().contains_key(&relation) {
            self.drawn.borrow_mut().entry(relation).or_insert_with(|| counter.clone());
        }
        Ok(counter)
    }

    /// Frees the memory of a dropped relation's counter.
    pub fn forget_counter(&self, relation: RelationId) {
        self.manager.counters.forget(relation);
    }

    pub fn mark(&self) -> Mark {
        let freeze = |(id, log): (&RelationId, &SharedLog)| {
            (*id, FrozenLog { log: log.clone(), horizon: log.borrow().end() })
        };
        Mark {
            logs: self.logs.borrow().iter().map(freeze).collect(),
            restarts: self.restarts.borrow().clone(),
            lock_count: self.locks.count(),
        }
    }

    /// Undoes the writes since `mark`, and keeps the locks.
    pub fn undo(&self, mark: &Mark) {
        let mut logs = self.logs.borrow_mut();
        logs.clear();
        for (id, FrozenLog { log, horizon }) in &mark.logs {
            log.borrow_mut().cut(*horizon);
            logs.insert(*id, log.clone());
        }
        self.restarts.borrow_mut().clone_from(&mark.restarts);
    }

    /// Undoes the writes since `mark`, and releases the locks that were taken since.
    pub fn roll_back(&self, mark: &Mark) {
        self.undo(mark);
        self.locks.release_since(mark.lock_count);
    }

    /// Hands the writes to `publish`, and releases all locks when that returns, whatever its
    /// outcome. Writes to relations that are no longer in `catalog` are left out.
    pub fn commit(
        &self,
        catalog: &Catalog,
        publish: impl FnOnce(Commit) -> Result<()>,
    ) -> Result<()> {
        let (mut counters, restarts) = (self.drawn.take(), self.restarts.take());
        counters.extend(restarts.iter().map(|(id, restart)| (*id, restart.private.clone())));
        let counters =
            counters.into_iter().filter(|(id, _)| catalog.relation(*id).is_some()).collect();

        let generation = Some(self.generation.replace(self.committer().generation()));
        let outcome = (self.take_writes(catalog)).and_then(|tables| {
            publish(Commit { tables, counters, records: Vec::new(), generation })
        });
        for Restart { private, public } in restarts.into_values().filter(|_| outcome.is_ok()) {
            if let Some(public) = public {
                *public.lock() = *private.lock();
            }
        }
        self.locks.release_since(0);
        outcome
    }

    fn take_writes(&self, catalog: &Catalog) -> Result<Vec<TableWrites>> {
        let mut tables = Vec::new();
        for (table, log) in self.logs.take() {
            if catalog.relation(table).is_some_and(|relation| relation.as_table().is_some()) {
                tables.extend(WriteLog::table_writes(table, log)?);
            }
        }
        Ok(tables)
    }
}
