//! Running fragments on the packets that reached them: head, steps, outputs.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use foldhash::HashSet;

use super::backfill::{Advance, Chunk, Scan};
use super::materialize::Materialize;
use super::routes::RunnableHead;
use super::{
    Change, Context, Operator, Packet, Payload, Placement, Route, Routes, State, operators,
};
use crate::catalog::{Actor, FragmentId, Vnode};
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::plan::fragment::Output;
use crate::storage::{RowWrite, StoreSnapshot, Write, keys};
use crate::types::{SortOrder, Timestamp, key};

/// What all the workers of an epoch share.
#[derive(Clone)]
pub struct EpochInput {
    pub routes: Arc<Routes>,
    /// The last epoch written.
    pub snapshot: StoreSnapshot,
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
    pub writes: Vec<Write>,
    /// How many changes all fragments gave.
    pub emitted: usize,
    /// By how much each view's row count changes.
    pub rows: Vec<(RelationId, i64)>,
    /// Of the subscribed views.
    pub changed: Vec<(RelationId, Arc<Vec<RowWrite>>)>,
    pub errors: Vec<(RelationId, Error, i64)>,
    pub advances: Vec<(FragmentId, Advance)>,
    pub alarms: Vec<(FragmentId, Timestamp)>,
    /// Jobs that panicked or could not read their state. With any, the rest is worthless.
    pub faults: Vec<(RelationId, Error)>,
}

impl Outcome {
    pub fn absorb(&mut self, mut other: Self) {
        self.writes.append(&mut other.writes);
        self.emitted += other.emitted;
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
        let mut turn =
            Turn { input: &self.input, worker: self.worker, route, outcome: &mut self.outcome };
        let started = Instant::now();
        let result = catch_unwind(AssertUnwindSafe(|| turn.run(inbox, send)))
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
    outcome: &'a mut Outcome,
}

impl Turn<'_> {
    fn run(&mut self, inbox: Vec<Payload>, send: &mut impl FnMut(Packet)) -> Result<()> {
        fail::fail_point!("fragment-runs");
        let (input, route) = (self.input, self.route);
        let fragment = &*route.fragment;
        let mut state = State::new(&input.snapshot, &fragment.tables);
        state.gives_way = input.is_expendable.then_some(&input.writer_is_waiting);
        state.check_wanted()?;
        let mut context = Context::new(state, &route.env, input.now);
        match &*route.head {
            RunnableHead::Scan(scan) => self.run_scan(scan, &inbox, &mut context)?,
            RunnableHead::Operator(operator) => {
                self.run_operator(&**operator, inbox, &mut context)?
            }
        }
        let produced = context.output.len();
        operators::apply_steps(&fragment.plan.steps, &mut context);
        context.state.check_wanted()?;
        route.meter.note_changes(produced, context.output.len());
        self.outcome.emitted += produced.max(context.output.len());

        let Context { state, output: mut changes, errors, wake_at, .. } = context;
        tracing::debug!(changes = changes.len(), errors = errors.len(), "emitted");
        let errors = errors.into_iter().map(|(error, count)| (fragment.job, error, count));
        self.outcome.errors.extend(errors);
        self.outcome.alarms.extend(wake_at.map(|time| (fragment.id, time)));
        self.outcome.writes.extend(state.into_writes());
        if changes.is_empty() {
            return Ok(());
        }
        let mut outputs = fragment.plan.outputs.iter().peekable();
        while let Some(output) = outputs.next() {
            let is_last = outputs.peek().is_none();
            let changes = if is_last { std::mem::take(&mut changes) } else { changes.clone() };
            match output {
                Output::Exchange { to, port, key } => self.exchange(changes, *to, *port, key, send),
                Output::Materialize { key, is_unique, .. } => {
                    let materialize =
                        Materialize { view: fragment.job, key, is_unique: *is_unique };
                    self.materialize(&materialize, changes, send)?;
                }
            }
        }
        Ok(())
    }

    fn run_scan(
        &mut self,
        scan: &Scan,
        inbox: &[Payload],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (input, route, worker) = (self.input, self.route, self.worker);
        let gives_way = || input.writer_is_waiting.load(Ordering::Relaxed);
        let chunk = inbox.iter().find_map(|payload| match payload {
            &Payload::Chunk { ref vnodes, rows, bytes } => {
                Some(Chunk { vnodes, rows, bytes, gives_way: &gives_way })
            }
            _ => None,
        });
        let upstream = inbox.iter().flat_map(|payload| match payload {
            Payload::Upstream(changes) => changes.as_slice(),
            _ => &[],
        });
        let is_ours =
            |change: &&RowWrite| input.placement.worker(route, keys::vnode(&change.key)) == worker;
        let mut changes = upstream.filter(is_ours);
        if !route.is_backfilling {
            return changes.try_for_each(|change| scan.pass(change, context));
        }
        let advance = scan.backfill(&input.snapshot, chunk, changes, context)?;
        self.outcome.advances.push((route.fragment.id, advance));
        Ok(())
    }

    fn run_operator(
        &self,
        operator: &dyn Operator,
        inbox: Vec<Payload>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let mut inputs = vec![Vec::new(); self.route.ports];
        for payload in inbox {
            match payload {
                Payload::Changes { port, changes } if inputs[port].is_empty() => {
                    inputs[port] = changes
                }
                Payload::Changes { port, changes } => inputs[port].extend(changes),
                Payload::Start => operator.start(context)?,
                Payload::Wake | Payload::Upstream(_) | Payload::Chunk { .. } => {}
            }
        }
        operator.apply(inputs, context)
    }

    fn exchange(
        &self,
        mut changes: Vec<Change>,
        to: usize,
        port: usize,
        columns: &[usize],
        send: &mut impl FnMut(Packet),
    ) {
        let fragment = self.route.fragment.sibling(to);
        let target = self.input.routes.of(fragment);
        let mut encoded = Vec::new();
        for change in &mut changes {
            encoded.clear();
            for column in columns {
                key::encode(&change.row[*column], SortOrder::default(), &mut encoded);
            }
            change.vnode = Vnode::of(&encoded, target.fragment.vnode_count);
        }
        for (worker, changes) in self.input.placement.split(target, changes, |change| change.vnode)
        {
            send(Packet { worker, fragment, payload: Payload::Changes { port, changes } });
        }
    }

    fn materialize(
        &mut self,
        materialize: &Materialize<'_>,
        changes: Vec<Change>,
        send: &mut impl FnMut(Packet),
    ) -> Result<()> {
        let (input, view) = (self.input, materialize.view);
        self.outcome.rows.push((view, changes.iter().map(|change| change.count).sum()));
        let is_subscribed = input.subscribed.contains(&view);
        let mut changed = (is_subscribed || input.routes.is_scanned(view)).then(Vec::new);
        materialize.apply(changes, &input.snapshot, &mut self.outcome.writes, changed.as_mut())?;
        if let Some(changed) = changed.filter(|changed| !changed.is_empty()) {
            let changed = Arc::new(changed);
            input.placement.fan_out(input.routes.scans_of(view), &changed, send);
            self.outcome.changed.extend(is_subscribed.then_some((view, changed)));
        }
        Ok(())
    }
}
