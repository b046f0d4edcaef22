//! Runs fragments on the packets that have reached them.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use super::backfill::{Advance, UpstreamScan};
use super::exchange::Exchange;
use super::failures::Failures;
use super::materialize::Materialize;
use super::operators::combiner::{Combiner, PARTIAL_PORT, combinable};
use super::outlet::{Destination, Outlet, Pipeline};
use super::parcel::Parcel;
use super::picked::Picks;
use super::routes::RunnableHead;
use super::{
    Operator, OperatorState, Packet, Payload, Placement, Route, Routes, Tables, TurnContext,
    operator,
};
use crate::catalog::{Actor, FragmentId};
use crate::error::{Control, Error, Result, thread_time};
use crate::expr::Env;
use crate::format::{Bytes, Changes, Epoch, keys, log};
use crate::plan::RelationId;
use crate::plan::fragment::Output;
use crate::spill::{Overflow, Overlay};
use crate::storage::{HotState, StoreSnapshot, Writes};
use crate::types::{TimeZone, Timestamp};

/// What all the workers of a piece share.
#[derive(Clone)]
pub struct PieceInput {
    pub routes: Arc<Routes>,
    /// The job's state and rows, as the last piece left them.
    pub state: StoreSnapshot,
    pub tables: Tables,
    /// The scanned relation as of the step's target epoch, or None if the piece reads no chunk.
    pub upstream: Option<StoreSnapshot>,
    /// Whether any scan has rows ahead.
    pub is_backfilling: bool,
    /// Where the view's changes are logged, or None if it has no followers.
    pub log: Option<Arc<LogTarget>>,
    pub overflow: Arc<Overflow>,
    pub now: Timestamp,
    pub placement: Placement,
}

/// Numbers the blocks that all pieces and workers of one step add to the view's change log.
pub struct LogTarget {
    view: RelationId,
    epoch: Epoch,
    next_block: AtomicU32,
}

impl LogTarget {
    pub fn new(view: RelationId, epoch: Epoch) -> Self {
        Self { view, epoch, next_block: AtomicU32::new(0) }
    }

    pub(super) fn next_key(&self) -> Bytes {
        log::block_key(self.view, self.epoch, self.next_block.fetch_add(1, Ordering::Relaxed))
    }
}

/// The writes and other results of a piece, which the caller stores or throws away.
#[derive(Default)]
pub struct PieceOutcome {
    /// The writes that were spilled to disk. They must be applied before `writes`.
    pub spills: Vec<Overlay>,
    pub writes: Writes,
    /// How many bytes of the writes have been counted against the piece's memory.
    pub(super) counted_bytes: usize,
    /// The change in the view's row count.
    pub rows: i64,
    /// How many bytes the writes add to the view's change log.
    pub logged_bytes: u64,
    pub processor_time: Duration,
    pub(super) errors: Vec<Parcel>,
    /// The changes for recursions, which [`super::Rounds`] gives to later pieces.
    pub held: Vec<(FragmentId, Parcel)>,
    pub advances: Vec<(FragmentId, Advance)>,
    pub alarms: Vec<(FragmentId, Timestamp)>,
    /// Set if a fragment panicked, could not read its state or was stopped. The other fields must
    /// then be discarded.
    pub fault: Option<Error>,
}

impl PieceOutcome {
    pub(super) fn absorb(&mut self, mut other: Self) {
        self.spills.append(&mut other.spills);
        self.writes.append(other.writes);
        self.rows += other.rows;
        self.logged_bytes += other.logged_bytes;
        self.processor_time += other.processor_time;
        self.errors.append(&mut other.errors);
        self.held.append(&mut other.held);
        self.advances.append(&mut other.advances);
        self.alarms.append(&mut other.alarms);
        self.fault = self.fault.take().or(other.fault);
    }
}

/// The environment of a fragment's expressions. It interrupts a long-running function when the step
/// is stopped.
struct TurnEnv<'a> {
    zone: &'a TimeZone,
    control: &'a Control,
}

impl Env for TurnEnv<'_> {
    fn time_zone(&self) -> &TimeZone {
        self.zone
    }

    fn check_interrupt(&self) -> Result<()> {
        self.control.check_now()
    }

    fn make_room(&self, _bytes: usize) -> Result<()> {
        self.control.check_now()
    }
}

/// Runs a whole piece on this thread, with [`Placement::Inline`]. For a few rows, waking the
/// workers at each stage costs many times what the operators do.
pub fn run_inline(
    input: &PieceInput,
    packets: Vec<Packet>,
    mut hot: Option<&mut HotState>,
) -> PieceOutcome {
    let mut runner = Runner::new(input.clone(), 0);
    let mut inboxes = BTreeMap::<FragmentId, Vec<Payload>>::new();
    for packet in packets {
        inboxes.entry(packet.fragment).or_default().push(packet.payload);
    }
    // Fragment ids are in topological order, so stages are not needed here.
    while let Some((fragment, inbox)) = inboxes.pop_first() {
        runner.run(fragment, inbox, hot.as_deref_mut(), &mut |packet| {
            inboxes.entry(packet.fragment).or_default().push(packet.payload);
        });
    }
    runner.outcome
}

/// One worker's part in one piece.
pub(super) struct Runner {
    pub input: PieceInput,
    pub outcome: PieceOutcome,
    worker: u32,
}

impl Runner {
    pub fn new(input: PieceInput, worker: u32) -> Self {
        Self { input, outcome: PieceOutcome::default(), worker }
    }

    /// Runs one fragment's turn. A panic becomes the outcome's fault, because a worker that died
    /// would leave the others waiting for it.
    pub fn run(
        &mut self,
        fragment: FragmentId,
        inbox: Vec<Payload>,
        hot: Option<&mut HotState>,
        send: &mut impl FnMut(Packet),
    ) {
        if self.outcome.fault.is_some() {
            return;
        }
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
        let (started, used) = (Instant::now(), thread_time());
        let run = || turn.run(inbox, (&mut self.outcome, hot), send);
        let result = catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(Error::internal("an operator panicked")));
        route.meter.note_turn(started.elapsed());
        self.outcome.processor_time += thread_time() - used;
        self.outcome.fault = result.err();
    }
}

/// One fragment's turn on one worker, for all the actors that it has there.
struct Turn<'a> {
    input: &'a PieceInput,
    worker: u32,
    route: &'a Route,
}

impl<'a> Turn<'a> {
    fn run(
        &self,
        inbox: Vec<Payload>,
        (outcome, hot): (&mut PieceOutcome, Option<&mut HotState>),
        send: &mut impl FnMut(Packet),
    ) -> Result<()> {
        fail::fail_point!("fragment-runs");
        let (input, route, fragment) = (self.input, self.route, &*self.route.fragment);
        let env = TurnEnv { zone: &fragment.plan.zone, control: &input.overflow.control };
        let mut context = self.context(outcome, hot, &env);
        context.state.check_wanted()?;
        match &*route.head {
            RunnableHead::Scan(scan) => self.run_scan(scan, &inbox, &mut context)?,
            RunnableHead::Operator(operator) => {
                self.run_operator(&**operator, inbox, &mut context)?
            }
        }
        context.settle()?;
        context.end_log_block();

        let TurnContext { outlet, outcome, wake_at, .. } = context;
        route.meter.note_changes(outlet.produced, outlet.sent);
        let errors = outlet.errors.finish()?;
        tracing::debug!(changes = outlet.sent, has_errors = errors.is_some(), "emitted");
        outcome.errors.extend(errors);
        outcome.alarms.extend(wake_at.map(|time| (fragment.id, time)));
        for (output, sink) in fragment.plan.outputs.iter().zip(outlet.outputs) {
            let (&Output::Exchange { to, port, .. }, Destination::Exchange(exchange)) =
                (output, sink.destination)
            else {
                continue;
            };
            let (fragment, mut rows) = (fragment.sibling(to), sink.packer);
            if input.routes.of(fragment).fragment.plan.hold.is_some() {
                outcome.held.extend(rows.take().into_iter().map(|parcel| (fragment, parcel)));
            }
            for (port, parcels) in [(port, rows.take()), (PARTIAL_PORT, exchange.finish()?)] {
                let by_worker =
                    input.placement.split(input.routes.of(fragment), parcels, |it| it.vnode);
                for (worker, parcels) in by_worker {
                    send(Packet { worker, fragment, payload: Payload::Changes { port, parcels } });
                }
            }
        }
        Ok(())
    }

    fn context<'t>(
        &self,
        outcome: &'t mut PieceOutcome,
        hot: Option<&'t mut HotState>,
        env: &'t dyn Env,
    ) -> TurnContext<'t>
    where
        'a: 't,
    {
        let (input, fragment) = (self.input, &*self.route.fragment);
        let (overflow, view) = (&*input.overflow, fragment.job);
        let target = |output: usize, picks: &Picks<'t>| match &fragment.plan.outputs[output] {
            Output::Exchange { to, key, .. } => {
                let receiver = &input.routes.of(fragment.sibling(*to)).fragment;
                let combiner = combinable(&receiver.plan.head)
                    .filter(|_| input.placement == Placement::Workers)
                    .and_then(|plan| Combiner::new(plan, picks, receiver.vnode_count, overflow))
                    .map(Box::new);
                Destination::Exchange(Exchange { key, vnode_count: receiver.vnode_count, combiner })
            }
            Output::Materialize { key, is_unique, .. } => {
                Destination::View(Materialize { view, key, is_unique: *is_unique })
            }
        };
        let pipeline = Pipeline {
            transforms: &fragment.plan.transforms,
            applied: self.route.scan().map_or(0, |scan| scan.applied_transforms),
            forks: &fragment.plan.forks,
            outputs: fragment.plan.outputs.len(),
        };
        let quoted_in = fragment.plan.quotes_failing_rows.then_some(&fragment.plan.zone);
        TurnContext {
            state: OperatorState::new(&input.state, &fragment.tables, &overflow.control)
                .with_hot(hot),
            outlet: Outlet::new(
                pipeline,
                target,
                env,
                Failures::new(fragment.number, overflow).quoting(quoted_in),
                overflow,
            ),
            tables: &input.tables,
            env,
            now: input.now,
            wake_at: None,
            overflow,
            outcome,
            log: input.log.as_deref().map(|target| (target, Changes::default())),
        }
    }

    fn run_scan(
        &self,
        scan: &UpstreamScan,
        inbox: &[Payload],
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (input, route, mut advance) = (self.input, self.route, Advance::default());
        for payload in inbox {
            match (payload, &input.upstream) {
                (Payload::Logged { moved, held }, _) => {
                    for extent in moved {
                        context.state.check_wanted()?;
                        let block = Arc::new(input.overflow.file.read(extent)?.into());
                        self.follow(scan, &[block], &mut advance, context)?;
                    }
                    self.follow(scan, held, &mut advance, context)?;
                }
                (Payload::Chunk { vnodes, rows }, Some(upstream)) => {
                    scan.read_chunk(upstream, (vnodes, *rows), &mut advance, context)?;
                }
                _ => return Err(Error::internal("a scan has received an operator's input")),
            }
        }
        context
            .outcome
            .advances
            .extend(input.is_backfilling.then_some((route.fragment.id, advance)));
        Ok(())
    }

    /// Gives a scan the logged changes of this worker's vnodes.
    fn follow(
        &self,
        scan: &UpstreamScan,
        blocks: &[Arc<Changes>],
        advance: &mut Advance,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let placement = self.input.placement;
        let is_ours = |key: &[u8]| placement.worker(self.route, keys::vnode(key)) == self.worker;
        let changes = blocks.iter().flat_map(|block| block.stored());
        let changes = changes.filter(|it| !it.as_ref().is_ok_and(|it| !is_ours(it.key)));
        match self.input.is_backfilling {
            true => scan.filter(changes, advance, context),
            false => scan.follow(changes, context),
        }
    }

    fn run_operator(
        &self,
        operator: &dyn Operator,
        inbox: Vec<Payload>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let mut inputs = Vec::new();
        for payload in inbox {
            match payload {
                Payload::Changes { port, parcels } => {
                    inputs.extend(parcels.into_iter().map(|parcel| (port, parcel)));
                }
                Payload::Start => operator.start(context)?,
                Payload::Wake => {}
                Payload::Logged { .. } | Payload::Chunk { .. } => {
                    return Err(Error::internal("an operator has received a scan's input"));
                }
            }
        }
        operator::feed(operator, self.route.ports, inputs, context)
    }
}
