//! A set of worker threads, and the timely dataflow on them. Each large step has a set to itself.
//!
//! ```text
//! input ──► exchange by worker ──► run the fragments of a stage ──┬──► probe
//!                  ▲                                              │
//!                  └──────────────── next stage ◄─────────────────┘
//! ```
//!
//! A timestamp is a piece and a stage. A worker holds each packet until timely tells it that
//! nothing more can arrive for its fragment's stage, so a fragment runs once a piece, on all
//! of its input. The dataflow knows no job, and so never has to change.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use crossbeam_channel::{Receiver, Sender};
use timely::Config;
use timely::communication::WorkerGuards;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{
    Capability, Concat, ConnectLoop, Feedback, Input, Operator, Probe,
};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;

use super::run::Runner;
use super::{Packet, Payload, PieceInput, PieceOutcome};
use crate::catalog::FragmentId;
use crate::config::THREAD_STACK_BYTES;
use crate::error::{Error, Result};
use crate::threads;

/// A timestamp is `piece * STAGES + stage`, counting the pieces that the workers have run.
const STAGES: u64 = 1 << 20;

type WorkerTask = (PieceInput, Vec<Packet>);
type Packets = CapacityContainerBuilder<Vec<Packet>>;
type Inboxes = BTreeMap<FragmentId, Vec<Payload>>;

pub struct Workers {
    tasks: Vec<Sender<WorkerTask>>,
    outcomes: Receiver<PieceOutcome>,
    /// Dropping this joins the threads. They end when `tasks` is dropped, so that field must be
    /// declared first.
    _threads: WorkerGuards<()>,
}

impl Workers {
    pub fn start(count: u32) -> Result<Self> {
        let (report, outcomes) = crossbeam_channel::unbounded();
        let (tasks, inboxes): (_, Vec<_>) =
            (0..count).map(|_| crossbeam_channel::bounded(1)).unzip();
        let (announce, starts) = crossbeam_channel::unbounded();
        let threads = timely::execute(Config::process(count as usize), move |worker| {
            let serve = || {
                announce.send(true).ok();
                threads::lower_priority();
                // `Runner::run` catches the panics of operators, so this aborts only for a fault in
                // the dataflow itself.
                threads::abort_on_panic(|| work(worker, &inboxes[worker.index()], &report));
            };
            // Timely has no setting for its threads' stack size, so each worker switches to a
            // larger stack. Allocating that stack panics if there is no memory for it.
            if catch_unwind(AssertUnwindSafe(|| stacker::grow(THREAD_STACK_BYTES, serve))).is_err()
            {
                announce.send(false).ok();
            }
        });
        let failed =
            |cause: &str| Error::internal(format!("cannot start {count} workers: {cause}"));
        let workers = Self { tasks, outcomes, _threads: threads.map_err(|error| failed(&error))? };
        match starts.iter().take(count as usize).all(|has_started| has_started) {
            true => Ok(workers),
            false => Err(failed("there is no memory for their stacks")),
        }
    }

    pub fn count(&self) -> u32 {
        self.tasks.len() as u32
    }

    /// Runs one piece, with [`super::Placement::Workers`].
    pub fn run(&self, input: &PieceInput, packets: Vec<Packet>) -> Result<PieceOutcome> {
        let stopped = || Error::internal("a worker has stopped");
        let mut by_worker = vec![Vec::new(); self.tasks.len()];
        for packet in packets {
            by_worker[packet.worker as usize].push(packet);
        }
        for (worker, packets) in self.tasks.iter().zip(by_worker) {
            worker.send((input.clone(), packets)).map_err(|_| stopped())?;
        }
        let mut outcome = PieceOutcome::default();
        for _ in &self.tasks {
            outcome.absorb(self.outcomes.recv().map_err(|_| stopped())?);
        }
        Ok(outcome)
    }
}

fn work(worker: &mut Worker, tasks: &Receiver<WorkerTask>, report: &Sender<PieceOutcome>) {
    let runner = Rc::new(RefCell::new(None));
    // The dataflow is built at the first task, because only then are all the workers known to have
    // started.
    let mut dataflow = None;
    for (piece, packets) in tasks {
        fail::fail_point!("worker-woken");
        let (input, probe) = dataflow.get_or_insert_with(|| build_dataflow(worker, runner.clone()));
        *runner.borrow_mut() = Some(Runner::new(piece, worker.index() as u32));
        packets.into_iter().for_each(|packet| input.send(packet));
        let next_piece = input.time() + STAGES;
        input.advance_to(next_piece);
        worker.step_or_park_while(None, || probe.less_than(&next_piece));

        report.send(runner.take().expect("the piece's runner was set above").outcome).ok();
    }
}

fn build_dataflow(
    worker: &mut Worker,
    runner: Rc<RefCell<Option<Runner>>>,
) -> (InputHandle<u64, Packets>, ProbeHandle<u64>) {
    let (mut input, probe) = (InputHandle::new(), ProbeHandle::new());
    worker.dataflow::<u64, _, _>(|scope| {
        let (next_stage, from_earlier_stages) = scope.feedback(1);
        let by_worker = Exchange::new(|packet: &Packet| u64::from(packet.worker));
        let mut stages = BTreeMap::<u64, (Capability<u64>, Inboxes)>::new();
        scope
            .input_from(&mut input)
            .concat(from_earlier_stages)
            .unary_frontier::<Packets, _, _, _>(by_worker, "Fragments", |_, _| {
                move |(packets, frontier), output| {
                    let mut runner = runner.borrow_mut();
                    let Some(runner) = runner.as_mut() else { return };
                    packets.for_each(|arrival, packets| {
                        let Some(arrival) = arrival.retain_least(output.output_index()) else {
                            return;
                        };
                        let piece = arrival.time() - arrival.time() % STAGES;
                        for packet in packets.drain(..) {
                            let time =
                                piece + u64::from(runner.input.routes.of(packet.fragment).stage);
                            let stage = stages.entry(time);
                            let stage =
                                stage.or_insert_with(|| (arrival.delayed(&time), Inboxes::new()));
                            stage.1.entry(packet.fragment).or_default().push(packet.payload);
                        }
                    });
                    while let Some(stage) = stages.first_entry()
                        && !frontier.less_equal(stage.key())
                    {
                        let (capability, inboxes) = stage.remove();
                        let mut session = output.session(&capability);
                        for (fragment, inbox) in inboxes {
                            runner.run(fragment, inbox, None, &mut |packet| session.give(packet));
                        }
                    }
                }
            })
            .probe_with(&probe)
            .connect_loop(next_stage);
    });
    (input, probe)
}
