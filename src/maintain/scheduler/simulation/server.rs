//! The state that the simulated threads share, and what changes it outside steps and checkpoints:
//! commits, DDL and recovery.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::prelude::*;

use super::store::ViewStore;
use super::tables::{KEYS, Snapshot, TABLES, Tables, ZSet};
use super::trace::{Event, Trace};
use super::views::{Build, Input, ModelState, Operator, Query, Version};
use crate::format::Epoch;
use crate::maintain::scheduler::{Limits, Scheduler};
use crate::plan::RelationId;

const MAX_VIEWS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    /// It has no job until the views that it reads have been rebuilt.
    Waiting,
    Backfilling,
    /// A synced checkpoint has nothing ahead, and a later epoch will make the view readable.
    Backfilled,
    Readable,
}

/// An entry of the catalog, which survives a crash.
pub struct View {
    pub query: Rc<Query>,
    pub build: Build,
    pub status: Status,
    pub is_paused: bool,
}

pub struct Server {
    pub scheduler: Scheduler<Snapshot, Version>,
    pub tables: Tables,
    pub store: ViewStore,
    pub views: BTreeMap<RelationId, View>,
    /// The epoch at which this scheduler began.
    pub recovered_at: Epoch,
    pub now: Instant,
    pub rng: SmallRng,
    /// While this is set, steps and checkpoints may fail, lag or never end.
    pub has_faults: bool,
    /// The chance that a commit changes each table.
    pub write_rate: f64,
    pub trace: Trace,
    next_id: RelationId,
}

fn new_scheduler(snapshot: Snapshot, rng: &mut SmallRng) -> Scheduler<Snapshot, Version> {
    let dirty_bytes = if rng.random() { 100 } else { 100_000 };
    let limits = Limits { small_steps: rng.random_range(1..=3), dirty_bytes };
    Scheduler::new(limits, snapshot.epoch, snapshot)
}

impl Server {
    pub fn new(seed: u64) -> Self {
        // An `Instant` cannot be made up, but only differences from this one matter.
        let (now, mut rng) = (Instant::now(), SmallRng::seed_from_u64(seed));
        Self {
            scheduler: new_scheduler(Snapshot::default(), &mut rng),
            tables: Tables::new(now),
            store: ViewStore::default(),
            views: BTreeMap::new(),
            recovered_at: Epoch::default(),
            now,
            write_rate: if rng.random() { 0.4 } else { 0.08 },
            rng,
            has_faults: true,
            trace: Trace::new(seed, now),
            next_id: RelationId(TABLES.len() as u32),
        }
    }

    pub fn record(&mut self, event: Event) {
        self.trace.push(self.now, event);
    }

    /// Whether a fault that has this probability happens now.
    pub fn fault(&mut self, probability: f64) -> bool {
        self.has_faults && self.rng.random_bool(probability)
    }

    pub fn time_within(&mut self, millis: u64) -> Instant {
        self.now + Duration::from_millis(self.rng.random_range(0..=millis))
    }

    pub fn views_with(&self, status: Status) -> Vec<RelationId> {
        self.views.iter().filter(|(_, view)| view.status == status).map(|(id, _)| *id).collect()
    }

    /// Whether the job has been neither dropped nor rebuilt.
    pub fn has_job(&self, id: RelationId, build: Build) -> bool {
        self.views.get(&id).is_some_and(|view| view.build == build)
    }

    /// Commits an epoch that changes any number of tables, perhaps none.
    pub fn write(&mut self) {
        let writes = self.draw_writes();
        self.commit(&writes);
    }

    fn draw_writes(&mut self) -> Vec<(RelationId, ZSet)> {
        let (snapshot, mut writes) = (self.tables.latest(), Vec::new());
        for table in TABLES {
            if !self.rng.random_bool(self.write_rate) {
                continue;
            }
            let (rows, key) = (snapshot.rows(table), self.rng.random_range(0..KEYS));
            let deletion = ZSet::default().minus(rows);
            let change = match self.rng.random_range(0..16) {
                0 => deletion,
                1..4 => deletion.filter(|other| other == key),
                4..8 => ZSet::from_fn(|_| self.rng.random_range(0..3)),
                _ => ZSet::from_fn(|other| i64::from(other == key)),
            };
            writes.push((table, change));
        }
        writes
    }

    fn commit(&mut self, writes: &[(RelationId, ZSet)]) {
        self.tables.commit(writes, self.now);
        let epoch = self.advance();
        writes.iter().for_each(|(table, _)| self.scheduler.note_change(*table, self.now));
        self.record(Event::Committed(epoch, writes.iter().map(|(table, _)| *table).collect()));
    }

    pub fn tick(&mut self) {
        self.tables.tick(self.now);
        let epoch = self.advance();
        for view in self.views.values().filter(|view| view.query.operator == Operator::Window) {
            self.scheduler.note_change(view.query.id, self.now);
        }
        self.record(Event::Ticked(epoch));
    }

    fn advance(&mut self) -> Epoch {
        let snapshot = self.tables.latest();
        self.scheduler.advance(snapshot.epoch, snapshot);
        snapshot.epoch
    }

    pub fn trim_tables(&mut self) {
        for table in TABLES {
            let through = self.scheduler.trimmable_in_table(table);
            self.tables.trim(table, through.unwrap_or(self.scheduler.latest()));
        }
    }

    pub fn create_view(&mut self) {
        if self.views.len() == MAX_VIEWS {
            return;
        }
        let operators = [Operator::Filter, Operator::Window, Operator::Union, Operator::Join];
        let operator = operators[self.rng.random_range(0..operators.len())];
        let readable = self.views_with(Status::Readable);
        let inputs = (0..operator.arity()).map(|_| match readable.choose(&mut self.rng) {
            Some(id) if self.rng.random_bool(0.7) => Input::View(self.views[id].query.clone()),
            _ => Input::Table(TABLES[self.rng.random_range(0..TABLES.len())]),
        });
        let id = self.next_id;
        let query = Rc::new(Query::new(id, operator, inputs.collect()));
        self.next_id = RelationId(id.0 + 1);
        let view = View { query, build: Build(0), status: Status::Waiting, is_paused: false };
        self.views.insert(id, view);
        self.write();
        self.add_waiting_jobs();
    }

    /// Drops the view and those that are built on it.
    pub fn drop_view(&mut self, id: RelationId) {
        self.write();
        self.remove_jobs(id);
        self.views.retain(|_, view| !view.query.is_built_on(id));
    }

    /// Starts the view and those that are built on it over, under the same ids.
    pub fn rebuild_view(&mut self, id: RelationId) {
        self.remove_jobs(id);
        self.add_waiting_jobs();
    }

    fn remove_jobs(&mut self, id: RelationId) {
        let (mut removed, mut expected) = (self.scheduler.remove_job(id), Vec::new());
        for (other, view) in &mut self.views {
            if view.status != Status::Waiting && view.query.is_built_on(id) {
                (view.status, view.build) = (Status::Waiting, Build(view.build.0 + 1));
                self.store.delete(*other);
                expected.push(*other);
            }
        }
        removed.sort();
        assert_eq!(removed, expected, "a job is removed with exactly its followers");
        self.record(Event::Removed(removed));
    }

    /// Makes each view whose backfill has been checkpointed readable, in an epoch of its own.
    pub fn finish_backfills(&mut self) {
        for id in self.views_with(Status::Backfilled) {
            self.write();
            self.scheduler.make_readable(id);
            self.set_status(id, Status::Readable);
            self.record(Event::MadeReadable(id));
            self.add_waiting_jobs();
        }
    }

    pub fn set_status(&mut self, id: RelationId, status: Status) {
        self.views.entry(id).and_modify(|view| view.status = status);
    }

    pub fn set_paused(&mut self, id: RelationId, is_paused: bool) {
        self.views.entry(id).and_modify(|view| view.is_paused = is_paused);
        self.schedule_chunk(id);
        self.record(Event::Paused(id, is_paused));
    }

    pub fn schedule_chunk(&mut self, id: RelationId) {
        let Some((Version(state), _)) = self.scheduler.version(id) else { return };
        let may_read = state.keys_ahead() > 0 && !self.views[&id].is_paused;
        let time = may_read.then(|| self.time_within(10));
        self.scheduler.set_chunk_time(id, time);
    }

    fn add_waiting_jobs(&mut self) {
        for id in self.views_with(Status::Waiting) {
            let is_readable = |query: &Rc<Query>| self.views[&query.id].status == Status::Readable;
            if self.views[&id].query.upstreams().all(is_readable) {
                self.set_status(id, Status::Backfilling);
                self.add_job(id);
            }
        }
    }

    fn add_job(&mut self, id: RelationId) {
        let View { query, build, .. } = &self.views[&id];
        let (frontier, state) = self.store.load(id).unzip();
        let state = state.unwrap_or_else(|| ModelState::new(query.clone(), *build));
        let inputs: Vec<_> = query.inputs.iter().map(Input::id).collect();
        self.scheduler.add_job(id, inputs.clone(), Version(Rc::new(state)), frontier);
        self.record(Event::Added(id, query.operator, inputs));
        self.schedule_chunk(id);
    }

    /// Replaces the scheduler by one that knows only what the two stores hold.
    pub fn recover(&mut self) {
        self.record(Event::Crashed);
        self.tables.commit(&[], self.now);
        let snapshot = self.tables.latest();
        self.scheduler = new_scheduler(snapshot, &mut self.rng);
        self.recovered_at = snapshot.epoch;
        let mut jobs = Vec::from_iter(self.views.keys().copied());
        jobs.retain(|id| self.views[id].status != Status::Waiting);
        for id in &jobs {
            self.add_job(*id);
            if self.views[id].status == Status::Readable {
                self.scheduler.make_readable(*id);
            } else if self.store.get(*id).is_some_and(|(_, state)| state.keys_ahead() == 0) {
                self.set_status(*id, Status::Backfilled);
            }
        }
        self.note_logged_changes();
        let mut has_lost_tick = false;
        for id in jobs {
            let Some((frontier, state)) = self.store.get(id) else { continue };
            self.scheduler.note_unknown_changes(id, *frontier, self.now);
            has_lost_tick |=
                state.query.operator == Operator::Window && state.clock != snapshot.clock;
        }
        // No log records a tick, so only a new one brings such a view up to date.
        if has_lost_tick {
            self.tick();
        }
    }

    /// Reopens the table store after an outage, and finds epochs that were never announced.
    pub fn reopen(&mut self) {
        self.views.keys().for_each(|id| self.scheduler.abandon_step(*id));
        for _ in 0..self.rng.random_range(1..=3) {
            let writes = self.draw_writes();
            self.tables.commit(&writes, self.now);
        }
        let epoch = self.advance();
        self.note_logged_changes();
        self.record(Event::Reopened(epoch));
    }

    fn note_logged_changes(&mut self) {
        for table in TABLES {
            if let Some(last) = self.tables.log(table).last_epoch() {
                self.scheduler.note_unknown_changes(table, last, self.now);
            }
        }
    }
}
