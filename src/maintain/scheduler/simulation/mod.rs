//! A seeded simulation of the server around the scheduler. It makes up the time and starts no
//! thread, so a seed replays the interleaving too.
//!
//! A run has three phases:
//!
//! 1. Writers, readers, DDL, workers and the checkpointer act in a random order. Steps and
//!    checkpoints fail, lag or never end, the table store is reopened, and the server crashes.
//! 2. The faults stop, and the clients may go on. Every view that is not built on a runaway step
//!    must still finish its backfill, catch up and serve its readers.
//! 3. The runaways are abandoned and the clients leave. Everything must become current and
//!    checkpointed, and nothing may be left over.
//!
//! In the last two phases a thread wakes only after an event or at the time that [`Next::Wait`]
//! gave it, so a lost wake-up fails the run.
//!
//! `SIMULATION_SEEDS=5..6` runs chosen seeds; otherwise the first 1,000 run.

mod checkpointer;
mod checks;
mod readers;
mod server;
mod store;
mod tables;
mod trace;
mod views;
mod workers;

use std::time::{Duration, Instant};

use rand::prelude::*;

use super::Next;
use checkpointer::Checkpointer;
use readers::Readers;
use server::{Server, Status};
use trace::{Event, Trace};
use views::Query;
use workers::Workers;

const ACTIONS: usize = 250;
/// A phase without faults that needs more wake-ups than this is taken to make no progress.
const MAX_WAKE_UPS: usize = 3000;

/// What the clients do in a phase without faults.
#[derive(Clone, Copy, PartialEq)]
enum Load {
    Idle,
    /// They write at most wake-ups, and read at the others.
    Mixed,
    /// They write at every wake-up, so a job is seldom current, and no reader's pin helps it.
    ConstantWrites,
}

struct Simulation {
    server: Server,
    workers: Workers,
    checkpointer: Checkpointer,
    readers: Readers,
}

impl Simulation {
    fn run(seed: u64) -> Trace {
        let mut simulation = Self {
            server: Server::new(seed),
            workers: Workers::default(),
            checkpointer: Checkpointer::default(),
            readers: Readers::default(),
        };
        simulation.create_first_views();
        for _ in 0..ACTIONS {
            simulation.act_at_random();
            simulation.readers.wake(&mut simulation.server);
            checks::check_jobs(&simulation.server);
        }
        simulation.stop_faults();
        simulation.catch_up();
        simulation.come_to_rest();
        simulation.server.trace
    }

    /// Creates some views with faults switched off. Views on views would be rare if each had to
    /// wait for a backfill among the faults.
    fn create_first_views(&mut self) {
        self.server.has_faults = false;
        for _ in 0..self.server.rng.random_range(1..=4) {
            self.server.create_view();
            self.run_until(Load::Idle, |it| {
                it.server.views.values().all(|it| it.status == Status::Readable)
            });
        }
        self.server.has_faults = true;
    }

    fn act_at_random(&mut self) {
        let Self { server, workers, checkpointer, readers } = self;
        match server.rng.random_range(0..200) {
            0..30 => server.write(),
            30..34 => server.tick(),
            34..74 => drop(workers.ask(server)),
            74..114 => {
                let millis = if server.rng.random_bool(0.05) { 600 } else { 30 };
                server.now = server.time_within(millis);
                workers.end_due_steps(server);
            }
            114..142 => drop(checkpointer.act(server)),
            142..145 => server.scheduler.checkpoint_by(server.now),
            145..147 => server.trim_tables(),
            147..153 => server.finish_backfills(),
            153..165 => readers.begin_statement(server),
            165..173 => readers.help(workers, server),
            173..176 => readers.begin_transaction(server),
            176..179 => readers.read_in_transaction(server),
            179..187 => readers.end_one(server),
            187..190 => server.create_view(),
            190..197 => self.control_a_view(),
            197 => server.reopen(),
            _ => {
                (*workers, *checkpointer, *readers) = Default::default();
                server.recover();
            }
        }
    }

    fn control_a_view(&mut self) {
        let server = &mut self.server;
        let Some((&id, view)) = server.views.iter().choose(&mut server.rng) else { return };
        let (status, is_paused) = (view.status, view.is_paused);
        match server.rng.random_range(0..10) {
            0 => server.drop_view(id),
            1 => server.rebuild_view(id),
            2..4 => {
                server.scheduler.abandon_step(id);
                server.record(Event::StepAbandoned(id));
            }
            _ if status == Status::Readable => {
                let is_subscribed = server.rng.random_bool(0.6);
                server.scheduler.set_subscribed(id, is_subscribed);
                server.record(Event::Subscribed(id, is_subscribed));
            }
            _ => server.set_paused(id, !is_paused),
        }
    }

    fn stop_faults(&mut self) {
        let server = &mut self.server;
        server.has_faults = false;
        server.record(Event::FaultsStopped);
        for id in Vec::from_iter(server.views.keys().copied()) {
            if server.views[&id].is_paused {
                server.set_paused(id, false);
            }
        }
    }

    fn catch_up(&mut self) {
        let (goal, runaways) =
            (self.server.scheduler.latest(), self.workers.runaways(&self.server));
        let is_excused = |query: &Query| runaways.iter().any(|id| query.is_built_on(*id));
        self.server.write_rate = 0.9;
        // A load doubles the cost of a run, so only some seeds have one.
        let load = match self.server.rng.random_range(0..8) {
            0 => Load::Mixed,
            1 => Load::ConstantWrites,
            _ => Load::Idle,
        };
        self.run_until(load, |Self { server, readers, .. }| {
            let has_caught_up = |view: &server::View| {
                view.status == Status::Readable
                    && server.scheduler.valid_through(view.query.id) >= Some(goal)
            };
            server.views.values().all(|view| has_caught_up(view) || is_excused(&view.query))
                && readers.awaited_since(goal).all(is_excused)
        });
    }

    fn come_to_rest(&mut self) {
        for id in self.workers.runaways(&self.server) {
            self.server.scheduler.abandon_step(id);
            self.server.record(Event::StepAbandoned(id));
        }
        let latest = self.server.scheduler.latest();
        self.run_until(Load::Idle, |it| it.readers.awaited_since(latest).next().is_none());
        self.readers.end_all(&mut self.server);
        for _ in 0..MAX_WAKE_UPS {
            match self.do_what_is_due() {
                Some(time) => self.server.now = time,
                None => return checks::check_at_rest(&self.server),
            }
        }
        panic!("the server never comes to rest");
    }

    /// Lets the time pass from one wake-up to the next.
    fn run_until(&mut self, load: Load, is_done: impl Fn(&Self) -> bool) {
        for _ in 0..MAX_WAKE_UPS {
            match load {
                Load::Idle => {}
                Load::Mixed if self.server.rng.random_bool(0.2) => {
                    self.readers.begin_statement(&mut self.server);
                }
                Load::Mixed | Load::ConstantWrites => self.server.write(),
            }
            let load_at = (load != Load::Idle).then(|| self.server.now + Duration::from_millis(40));
            let wake_at = self.do_what_is_due().into_iter().chain(load_at).min();
            if is_done(self) {
                return;
            }
            self.server.now = wake_at.expect("there is work left, but every thread sleeps");
        }
        panic!("a view or a reader starves");
    }

    /// Runs every thread until it waits, and returns the first time at which one wakes.
    fn do_what_is_due(&mut self) -> Option<Instant> {
        let Self { server, workers, checkpointer, readers } = self;
        workers.end_due_steps(server);
        readers.wake(server);
        let checkpoint_at = until_it_waits(|| checkpointer.act(server));
        server.finish_backfills();
        let step_at = until_it_waits(|| workers.ask(server));
        checks::check_jobs(server);
        [checkpoint_at, step_at, workers.next_end()].into_iter().flatten().min()
    }
}

fn until_it_waits(mut act: impl FnMut() -> Next<()>) -> Option<Instant> {
    for _ in 0..MAX_WAKE_UPS {
        if let Next::Wait(time) = act() {
            return time;
        }
    }
    panic!("a thread never waits");
}

#[test]
fn views_equal_their_queries_and_catch_up_under_any_schedule() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(0..1000, |range| {
        let (first, end) = range.split_once("..").expect("a range such as 0..1000");
        first.parse().unwrap()..end.parse().unwrap()
    });
    for seed in seeds {
        Simulation::run(seed);
    }
}

#[test]
fn a_seed_replays_its_trace() {
    for seed in 0..10 {
        assert_eq!(Simulation::run(seed).events, Simulation::run(seed).events, "seed {seed}");
    }
    assert_ne!(Simulation::run(0).events, Simulation::run(1).events);
}
