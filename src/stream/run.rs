//! Running fragments on the packets that reached them: head, steps, outputs.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use foldhash::HashSet;

use super::backfill::{Advance, Chunk, Scan};
use super::materialize::Materialize;
use super::operators::combiner::{Combiner, PARTIAL_PORT, combinable};
use super::outlet::{Exchange, Outlet, Target};
use super::parcel::{Packer, Parcel};
use super::routes::RunnableHead;
use super::upstream::Upstream;
use super::{Context, Operator, Packet, Payload, Placement, Route, Routes, State, operator};
use crate::catalog::{Actor, FragmentId};
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::plan::fragment::Output;
use crate::storage::{Overflow, RowWrite, Spill, StoreSnapshot, Writes};
use crate::types::Timestamp;

/// What all the workers of an epoch share.
#[derive(Clone)]
pub struct EpochInput {
    pub routes: Arc<Routes>,
    /// The last epoch written.
    pub snapshot: StoreSnapshot,
    pub overflow: Arc<Overflow>,
    pub now: Timestamp,
    pub placement: Placement,
    /// The views whose changes go into the outcome too.
    pub subscribed: Arc<HashSet<RelationId>>,
    pub writer_is_waiting: Arc<AtomicBool>,
    /// The epoch is only a long chunk, and is thrown away if a writer comes.
    pub is_expendable: bool,
}

/// What an epoch's fragments want stored.
#[derive(Default)]
pub struct Outcome {
    /// The writes that memory could not hold. They come before `writes`.
    pub spills: Vec<Spill>,
    pub writes: Writes,
    /// How much of its writes the overflow has been told of.
    pub(super) counted_bytes: usize,
    /// By how much each view's row count changes.
    pub rows: Vec<(RelationId, i64)>,
    /// Of the subscribed views. None stands for changes that were too many to keep.
    pub changed: Vec<(RelationId, Option<Arc<Vec<RowWrite>>>)>,
    pub(super) subscribed_bytes: usize,
    pub(super) errors: Vec<(RelationId, Parcel)>,
    pub advances: Vec<(FragmentId, Advance)>,
    pub alarms: Vec<(FragmentId, Timestamp)>,
    /// Jobs that panicked or could not read their state. With any, the rest is worthless.
    pub faults: Vec<(RelationId, Error)>,
}

impl Outcome {
    pub fn absorb(&mut self, mut other: Self) {
        self.spills.append(&mut other.spills);
        self.writes.append(other.writes);
        self.rows.append(&mut other.rows);
        self.changed.append(&mut other.changed);
        self.errors.append(&mut other.errors);
        self.advances.append(&mut other.advances);
        self.alarms.append(&mut other.alarms);
        self.faults.append(&mut other.faults);
    }
}

/// Runs a whole epoch on this thread, with [`Placement::Inline`]. For a few rows, waking the
/// workers at each stage costs many times what the operators do.
pub fn run_inline(input: &EpochInput, packets: Vec<Packet>) -> Outcome {
    let mut runner = Runner::new(input.clone(), 0);
    let mut inboxes = BTreeMap::<FragmentId, Vec<Payload>>::new();
    for packet in packets {
        inboxes.entry(packet.fragment).or_default().push(packet.payload);
    }
    // Fragment ids are in topological order, so stages are not needed here.
    while let Some((fragment, inbox)) = inboxes.pop_first() {
        runner.run(fragment, inbox, &mut |packet| {
            inboxes.entry(packet.fragment).or_default().push(packet.payload);
        });
    }
    runner.outcome
}

/// One worker's part in one epoch.
pub(super) struct Runner {
    pub input: EpochInput,
    pub outcome: Outcome,
    worker: u32,
}

impl Runner {
    pub fn new(input: EpochInput, worker: u32) -> Self {
        Self { input, outcome: Outcome::default(), worker }
    }

    /// Never unwinds: a worker that died would leave the others waiting for it.
    pub fn run(
        &mut self,
        fragment: FragmentId,
        inbox: Vec<Payload>,
        send: &mut impl FnMut(Packet),
    ) {
        let route = self.input.routes.of(fragment);
        let job = route.fragment.job;
        let is_ours = |actor: &&Actor| {
            self.input.placement == Placement::Inline || actor.worker == self.worker
        };
        let actors = route.mapping.actors.iter().filter(is_ours).map(|actor| actor.id.0);
        let span = tracing::debug_span!(
            "turn",
            job = job.0,
            fragment = fragment.0,
            actors = ?actors.collect::<Vec<_>>()
        );
        let _entered = span.enter();
        let turn = Turn { input: &self.input, worker: self.worker, route };
        let started = Instant::now();
        let result = catch_unwind(AssertUnwindSafe(|| turn.run(inbox, &mut self.outcome, send)))
            .unwrap_or_else(|_| Err(Error::internal("an operator panicked")));
        route.meter.note_turn(started.elapsed());
        if let Err(error) = result {
            self.outcome.faults.push((job, error));
        }
    }
}

/// One fragment's turn on one worker, for all the actors that it has there.
struct Turn<'a> {
    input: &'a EpochInput,
    worker: u32,
    route: &'a Route,
}

impl<'a> Turn<'a> {
    fn run(
        &self,
        inbox: Vec<Payload>,
        outcome: &mut Outcome,
        send: &mut impl FnMut(Packet),
    ) -> Result<()> {
        fail::fail_point!("fragment-runs");
        let (input, route, fragment) = (self.input, self.route, &*self.route.fragment);
        let mut context = self.context(outcome);
        context.state.check_wanted()?;
        match &*route.head {
            RunnableHead::Scan(scan) => self.run_scan(scan, &inbox, &mut context)?,
            RunnableHead::Operator(operator) => {
                self.run_operator(&**operator, inbox, &mut context)?
            }
        }
        context.settle()?;

        let Context { outlet, outcome, wake_at, for_scans, .. } = context;
        route.meter.note_changes(outlet.produced, outlet.sent);
        let errors = outlet.errors.finish()?;
        tracing::debug!(changes = outlet.sent, has_errors = errors.is_some(), "emitted");
        outcome.errors.extend(errors.map(|parcel| (fragment.job, parcel)));
        outcome.alarms.extend(wake_at.map(|time| (fragment.id, time)));
        for (output, (target, mut rows)) in fragment.plan.outputs.iter().zip(outlet.outputs) {
            let (&Output::Exchange { to, port, .. }, Target::Exchange(exchange)) = (output, target)
            else {
                continue;
            };
            let (fragment, mut partials) = (fragment.sibling(to), Packer::new(&input.overflow));
            exchange.finish(&mut rows, &mut partials)?;
            for (port, parcels) in [(port, rows.take()), (PARTIAL_PORT, partials.take())] {
                let shares =
                    input.placement.split(input.routes.of(fragment), parcels, |it| it.vnode);
                for (worker, parcels) in shares {
                    send(Packet { worker, fragment, payload: Payload::Changes { port, parcels } });
                }
            }
        }
        if let Some(parcels) = for_scans.map(|mut packer| packer.take()).filter(|it| !it.is_empty())
        {
            let changes = Payload::ViewChanges(Arc::new(parcels));
            input.placement.fan_out(input.routes.scans_of(fragment.job), &changes, send);
        }
        Ok(())
    }

    fn context<'t>(&self, outcome: &'t mut Outcome) -> Context<'t>
    where
        'a: 't,
    {
        let (input, route, fragment) = (self.input, self.route, &*self.route.fragment);
        let (overflow, view) = (&*input.overflow, fragment.job);
        let target = |output: &'a Output| match output {
            Output::Exchange { to, key, .. } => {
                let receiver = &input.routes.of(fragment.sibling(*to)).fragment;
                let combiner = combinable(&receiver.plan.head)
                    .filter(|_| input.placement == Placement::Workers)
                    .map(|plan| Combiner::new(plan, overflow.memory().combiner_bytes()).into());
                Target::Exchange(Exchange { key, vnode_count: receiver.vnode_count, combiner })
            }
            Output::Materialize { key, is_unique, .. } => {
                Target::View(Materialize { view, key, is_unique: *is_unique })
            }
        };
        let outputs = fragment.plan.outputs.iter().map(|it| (target(it), Packer::new(overflow)));
        let mut outlet = Outlet::new(&fragment.plan.steps, &route.env, outputs.collect(), overflow);
        let mut state = State::new(&input.snapshot, &fragment.tables);
        state.gives_way = input.is_expendable.then_some(&input.writer_is_waiting);
        outlet.gives_way = state.gives_way;
        Context {
            state,
            outlet,
            env: &route.env,
            now: input.now,
            wake_at: None,
            overflow,
            outcome,
            for_scans: input.routes.is_scanned(view).then(|| Packer::new(overflow)),
            is_subscribed: input.subscribed.contains(&view),
        }
    }

    fn run_scan(&self, scan: &Scan, inbox: &[Payload], context: &mut Context<'_>) -> Result<()> {
        let (input, route) = (self.input, self.route);
        let is_ours = |vnode| input.placement.worker(route, vnode) == self.worker;
        let changes = Upstream { inbox, is_ours: &is_ours, overflow: &input.overflow };
        if !route.is_backfilling {
            return scan.follow(&changes, context);
        }
        let gives_way = || input.writer_is_waiting.load(Ordering::Relaxed);
        let chunk = inbox.iter().find_map(|payload| match payload {
            Payload::Chunk { vnodes, rows } => {
                Some(Chunk { vnodes, rows: *rows, gives_way: &gives_way })
            }
            _ => None,
        });
        let advance = scan.backfill(&input.snapshot, chunk, &changes, context)?;
        context.outcome.advances.push((route.fragment.id, advance));
        Ok(())
    }

    fn run_operator(
        &self,
        operator: &dyn Operator,
        inbox: Vec<Payload>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let mut inputs = Vec::new();
        for payload in inbox {
            if let Payload::Changes { port, parcels } = payload {
                inputs.extend(parcels.into_iter().map(|parcel| (port, parcel)));
            } else if let Payload::Start = payload {
                operator.start(context)?;
            }
        }
        operator::feed(operator, self.route.ports, inputs, context)
    }
}
