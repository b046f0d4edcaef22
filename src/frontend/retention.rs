//! The *sweeper*: one thread that deletes the expired rows of the tables that have a retention.
//!
//! A *sweep* scans a table once, by an index if there is one, and deletes what it finds in small
//! transactions. The tables take turns, one batch at a time. A batch that cannot be deleted is halved
//! until the rows at fault stand alone, and those stay until a later sweep. The sweeper stores
//! nothing, so after a restart it simply sweeps again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, select};

use super::services::Frontend;
use super::transaction::{Isolation, Transaction};
use crate::batch::Rows;
use crate::catalog::Retention;
use crate::error::{Interrupt, Result, SqlState};
use crate::limits::MAX_EXPIRED_ROWS_PER_COMMIT;
use crate::meta::Notification;
use crate::plan::RelationId;
use crate::storage::OpenScan;
use crate::threads;
use crate::types::Row;

const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(600);
/// A table rests this many times as long as its last sweep spent on anything but deleting.
const REST_FACTOR: u32 = 10;
/// The sweeper holds row locks while it waits, so it soon gives way.
const LOCK_TIMEOUT: Duration = Duration::from_millis(20);
/// After this many timeouts a sweep hardly waits, so that it soon gets past many locked rows.
const PATIENT_LOCK_TIMEOUTS: u32 = 40;
const BRIEF_LOCK_TIMEOUT: Duration = Duration::from_millis(1);

/// Dropping it stops the thread.
pub struct Sweeper {
    interrupt: Arc<Interrupt>,
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Sweeper {
    pub fn start(frontend: Arc<Frontend>) -> Result<Self> {
        let (interrupt, news) = (Arc::<Interrupt>::default(), frontend.meta.subscribe()?);
        let (stop, stopped) = crossbeam_channel::bounded(0);
        let deleter = Deleter { frontend, interrupt: interrupt.clone() };
        let thread = threads::spawn("sweeper", move || deleter.run(&news, &stopped))?;
        Ok(Self { interrupt, running: Some((stop, thread)) })
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        self.interrupt.terminate();
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

struct Deleter {
    frontend: Arc<Frontend>,
    interrupt: Arc<Interrupt>,
}

/// A table's current sweep, or its next one.
struct Sweep {
    retention: Retention,
    begins_at: Instant,
    /// The locators that the sweep has yet to reach, once it has begun.
    rows: Option<Rows<'static>>,
    /// The parts of a failed batch that it has yet to try, the next one last.
    halves: Vec<Vec<Row>>,
    /// The time that it has spent on anything but deleting.
    overhead: Duration,
    lock_timeouts: u32,
}

impl Sweep {
    fn new(retention: Retention, rest: Duration) -> Self {
        let begins_at = Instant::now() + rest;
        Self {
            retention,
            begins_at,
            rows: None,
            halves: Vec::new(),
            overhead: Duration::ZERO,
            lock_timeouts: 0,
        }
    }
}

impl Deleter {
    fn run(&self, news: &Receiver<Notification>, stopped: &Receiver<()>) {
        let mut sweeps = BTreeMap::new();
        let (mut seen, mut announced) = (None, 0);
        while self.interrupt.check().is_ok() {
            let catalog = self.frontend.catalog();
            if seen.replace(catalog.version) != Some(catalog.version) {
                let mut old: BTreeMap<RelationId, Sweep> = std::mem::take(&mut sweeps);
                sweeps.extend(catalog.relations().filter_map(|table| {
                    let retention = table.retention().filter(|_| table.is_published)?;
                    let kept = old.remove(&table.id).filter(|it| it.retention == *retention);
                    let new = || Sweep::new(retention.clone(), SHORTEST_REST);
                    Some((table.id, kept.unwrap_or_else(new)))
                }));
            }
            for (table, sweep) in sweeps.iter_mut().filter(|it| it.1.begins_at <= Instant::now()) {
                self.take_turn(*table, sweep);
            }
            OpenScan::pause_all();
            // A catalog is announced a moment before it can be read.
            let recheck = (announced > catalog.version).then(|| Instant::now() + SHORTEST_REST);
            let next = sweeps.values().map(|sweep| sweep.begins_at).chain(recheck).min();
            select! {
                recv(stopped) -> _ => return,
                recv(news) -> first => {
                    let Ok(first) = first else { return };
                    announced = match news.try_iter().last().unwrap_or(first) {
                        Notification::Snapshot(catalog) => catalog.version,
                        Notification::Changes { version, .. } => version,
                    };
                }
                recv(next.map_or_else(crossbeam_channel::never, crossbeam_channel::at)) -> _ => {}
            }
        }
    }

    fn take_turn(&self, table: RelationId, sweep: &mut Sweep) {
        let is_on_hold = self.frontend.restoring.lock().contains_key(&table);
        let goes_on = if is_on_hold { Ok(false) } else { self.delete_next_batch(table, sweep) };
        if let Err(error) = &goes_on
            && !matches!(error.state, SqlState::LockNotAvailable | SqlState::AdminShutdown)
        {
            let name = self.frontend.catalog().logged_name(table);
            tracing::warn!(table = table.0, name, "cannot delete expired rows for now: {error}");
        }
        if goes_on != Ok(true) {
            let rest = (sweep.overhead * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST);
            *sweep = Sweep::new(sweep.retention.clone(), rest);
        }
    }

    /// Tries one transaction, and returns whether the sweep may have more rows.
    fn delete_next_batch(&self, table: RelationId, sweep: &mut Sweep) -> Result<bool> {
        let mut batch = match sweep.halves.pop() {
            Some(half) => half,
            None => self.find_batch(table, sweep)?,
        };
        if batch.is_empty() {
            return Ok(false);
        }
        let is_patient = sweep.lock_timeouts < PATIENT_LOCK_TIMEOUTS;
        let began = Instant::now();
        let timeout = if is_patient { LOCK_TIMEOUT } else { BRIEF_LOCK_TIMEOUT };
        let Err(error) = self.delete(table, &batch, timeout) else { return Ok(true) };
        let is_locked =
            matches!(error.state, SqlState::LockNotAvailable | SqlState::DeadlockDetected);
        if !is_locked || !is_patient {
            sweep.overhead += began.elapsed();
        }
        let would_fail_any_batch = error.is_of_disk() || self.interrupt.check().is_err();
        if would_fail_any_batch {
            return Err(error);
        }
        if is_locked {
            sweep.lock_timeouts = sweep.lock_timeouts.saturating_add(1);
            // Deleting nothing fails only if the whole table is locked, and then halving is futile.
            self.delete(table, &[], LOCK_TIMEOUT)?;
        }
        if batch.len() > 1 {
            let second = batch.split_off(batch.len() / 2);
            sweep.halves.extend([second, batch]);
        }
        Ok(true)
    }

    fn find_batch(&self, table: RelationId, sweep: &mut Sweep) -> Result<Vec<Row>> {
        let began = Instant::now();
        let rows = match &mut sweep.rows {
            Some(rows) => rows,
            none => {
                none.insert(Box::new(self.begin(table, LOCK_TIMEOUT).expired_rows(table)?.fuse()))
            }
        };
        let batch = rows.take(MAX_EXPIRED_ROWS_PER_COMMIT).collect();
        sweep.overhead += began.elapsed();
        batch
    }

    fn delete(&self, table: RelationId, batch: &[Row], lock_timeout: Duration) -> Result<()> {
        let transaction = self.begin(table, lock_timeout);
        transaction.delete_expired(table, batch)?;
        transaction.commit()
    }

    fn begin(&self, table: RelationId, lock_timeout: Duration) -> Transaction {
        let catalog = self.frontend.catalog();
        let database = catalog.relation(table).map(|table| catalog.database_of(table.schema));
        let (frontend, interrupt) = (self.frontend.clone(), self.interrupt.clone());
        let transaction =
            Transaction::begin_in(database, frontend, interrupt, Isolation::ReadCommitted, false);
        transaction.set_lock_timeout(Some(lock_timeout));
        transaction
    }
}
