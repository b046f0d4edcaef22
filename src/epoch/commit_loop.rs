//! The first half of an epoch: gather, compute, write.

mod faults;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;

use super::backfills::Backfills;
use super::committer::Shared;
use super::compute::Work;
use super::pacer::Cost;
use super::request::{Reply, Request};
use super::subscribers::Subscribers;
use super::syncer::Written;
use super::{Command, Commit, Event, Options, Snapshot};
use crate::catalog::{Catalog, CatalogChange, EntryId, FragmentId};
use crate::error::{Error, Result, SqlState};
use crate::plan::RelationId;
use crate::storage::{Batch, Overflow, Spill, catalog_write};
use crate::stream::{
    EpochInput, NetErrors, Outcome, Payload, Placement, Routes, Workers, run_inline,
};
use crate::types::Timestamp;

pub(super) struct CommitLoop {
    shared: Arc<Shared>,
    options: Options,
    to_syncer: Sender<Written>,
    /// The last epoch written, which may be ahead of the last one published.
    written: Arc<Snapshot>,
    graph: Graph,
    /// Started by the first epoch that needs them.
    workers: Option<Workers>,
    backfills: Backfills,
    /// When each fragment that reads the clock wants to run next.
    alarms: BTreeMap<FragmentId, Timestamp>,
    subscribers: Subscribers,
    is_reopened: bool,
}

/// The jobs that changes flow through.
#[derive(Clone, Default)]
struct Graph {
    catalog: Arc<Catalog>,
    routes: Arc<Routes>,
    /// Jobs left out because they failed, whether or not the catalog says so yet.
    failed: BTreeSet<RelationId>,
}

/// An epoch that is ready to be written.
struct Computed {
    graph: Graph,
    outcome: Outcome,
    /// The changes of errors that `next.store` does not show yet.
    errors: Vec<NetErrors>,
    /// All but its store is already that of after the write.
    next: Snapshot,
    events: Vec<Event>,
    /// Of an epoch that was computed in pieces: all its writes, but for those still in `outcome`.
    spill: Option<Spill>,
    /// How much of an epoch's memory its first piece took.
    fullness: f64,
}

impl Graph {
    fn reroute(&mut self) -> Result<()> {
        let is_sound = |job| !self.failed.contains(&job);
        self.routes = Arc::new(self.routes.rebuilt(&self.catalog, is_sound)?);
        Ok(())
    }
}

impl CommitLoop {
    pub fn new(
        shared: Arc<Shared>,
        options: Options,
        written: Arc<Snapshot>,
        to_syncer: Sender<Written>,
    ) -> Self {
        let (graph, backfills) = (Graph::default(), Backfills::new());
        Self {
            shared,
            options,
            to_syncer,
            written,
            graph,
            workers: None,
            backfills,
            alarms: BTreeMap::new(),
            subscribers: Subscribers::default(),
            is_reopened: false,
        }
    }

    /// Does what was asked, up to the first request that is not a commit. False after a stop.
    pub fn serve(&mut self, mut requests: impl Iterator<Item = Request>) -> bool {
        self.shared.writer_is_waiting.store(false, Ordering::SeqCst);
        let (mut commits, mut replies) = (Vec::new(), Vec::new());
        let other = loop {
            match requests.next() {
                Some(Request::Commit(commit, reply)) if self.may_share_epoch(&commit) => {
                    commits.push(commit);
                    replies.push(reply);
                }
                other => break other,
            }
        };
        if !commits.is_empty() || other.is_none() {
            let result = self.commit(commits);
            self.hand_over(result, replies);
        }
        match other {
            Some(Request::Commit(commit, reply)) => {
                let result = self.commit(vec![commit]);
                self.hand_over(result, vec![reply]);
            }
            Some(Request::Command(command, reply)) => {
                let result = self.resuming(|this| this.command(command)).map(Some);
                self.hand_over(result, vec![reply]);
            }
            Some(Request::Admit(jobs)) => self.backfills.admit(jobs),
            Some(Request::Reload(version, reply)) => {
                drop(reply.send(self.reopen_and_reload(version)))
            }
            Some(Request::Subscribe(relation, feed)) => {
                self.subscribers.add(relation, feed, &self.graph.catalog, &self.written);
                self.hand_over(Ok(Some(Vec::new())), Vec::new());
            }
            Some(Request::Stop) => return false,
            Some(Request::Wake) | None => {}
        }
        true
    }

    /// For a caller that syncs the epoch itself.
    pub fn commit_alone(&mut self, commit: Commit, reply: Reply) -> Option<Written> {
        let result = self.commit(vec![commit]);
        self.conclude(result, vec![reply])
    }

    fn next_alarm(&self) -> Option<Instant> {
        let micros = self.alarms.values().min()?.0.saturating_sub(Timestamp::now().0).max(0);
        Instant::now().checked_add(Duration::from_micros(micros as u64))
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let deadline = self.backfills.next_chunk_at().into_iter().chain(self.next_alarm()).min();
        deadline.filter(|_| self.shared.outage.get().is_none())
    }

    fn hand_over(&mut self, result: Result<Option<Vec<Event>>>, replies: Vec<Reply>) {
        if let Some(written) = self.conclude(result, replies) {
            self.to_syncer.send(written).ok();
        }
    }

    /// Gives the epoch to be synced, or tells those who wait why there is none.
    fn conclude(
        &mut self,
        result: Result<Option<Vec<Event>>>,
        mut replies: Vec<Reply>,
    ) -> Option<Written> {
        // Subscribers go first, so that an acknowledged write is already in their feeds.
        replies.splice(..0, self.subscribers.replies.drain(..));
        let refuse = |error: &Error| replies.drain(..).for_each(|reply| reply.send(Err(error)));
        let events =
            result.inspect_err(|error| self.note_lost_epoch(error)).inspect_err(refuse).ok()??;
        self.shared.unsynced_epochs.fetch_add(1, Ordering::SeqCst);
        Some(Written { snapshot: self.written.clone(), replies, events })
    }

    /// An ordinary epoch: commits, a chunk, alarms. None if nothing was due.
    fn commit(&mut self, commits: Vec<Commit>) -> Result<Option<Vec<Event>>> {
        let started = Instant::now();
        let has_commits = !commits.is_empty();
        if has_commits {
            self.backfills.budget.note_commit(started);
        }
        let mut work = Work::default();
        for commit in commits {
            self.add_commit(commit, &mut work, &self.graph)?;
        }
        work.chunk = self.backfills.next_chunk(&self.graph.routes, started, self.next_alarm());
        let now = Timestamp::now();
        let due = self.alarms.iter().filter(|(_, alarm)| **alarm <= now);
        work.calls.extend(due.map(|(fragment, _)| (*fragment, Payload::Wake)));
        if !has_commits && work.chunk.is_none() && work.calls.is_empty() {
            return Ok(None);
        }

        let is_long = work.chunk.as_ref().is_some_and(|chunk| chunk.is_long);
        work.is_expendable = is_long && !has_commits;
        let computed = match self.compute(&mut work, self.graph.clone(), now) {
            Err(_) if self.gives_way(&work) => {
                self.backfills.budget.note_commit(Instant::now());
                return Ok(None);
            }
            computed => computed?,
        };
        let memory = computed.fullness;
        let rows = computed.outcome.advances.iter().map(|(_, advance)| advance.tally.done).sum();
        let events = match self.write(&work, computed) {
            Err(error) if self.gives_way(&work) && !error.is_in_doubt => {
                self.backfills.budget.note_commit(Instant::now());
                self.rewind_backfills(Instant::now());
                return Ok(None);
            }
            events => events?,
        };
        if let Some(chunk) = &work.chunk {
            let cost = Cost { rows, time: started.elapsed(), memory };
            self.backfills.note_chunk(chunk, cost, Instant::now());
        }
        Ok(Some(events))
    }

    fn command(&mut self, command: Command) -> Result<Vec<Event>> {
        let mut graph = Graph { catalog: command.catalog, ..self.graph.clone() };
        graph.reroute()?;
        let mut work = Work::default();
        for change in &command.changes {
            work.records.push(catalog_write(change)?);
            if let CatalogChange::Delete(EntryId::Relation(relation)) = change {
                work.dropped.push(*relation);
            }
        }
        for job in command.starts {
            work.add_start(job, &graph.catalog, &graph.routes, &self.written)?;
        }
        self.add_commit(command.writes, &mut work, &graph)?;

        let computed = self.compute(&mut work, graph, Timestamp::now())?;
        for view in command.must_be_readable {
            computed.check_readable(view)?;
        }
        let events = self.write(&work, computed)?;
        self.shared.meters.routes.store(self.graph.routes.clone());
        (command.announce)();
        self.alarms.retain(|fragment, _| self.graph.routes.get(*fragment).is_some());
        let reconciled =
            self.backfills.reconcile(&self.graph.catalog, &self.written.store, Instant::now());
        reconciled.map_err(|error| self.shared.outage.begin(&error))?;
        self.graph.failed.iter().for_each(|job| self.backfills.forget(*job));
        Ok(events)
    }

    fn add_commit(&self, commit: Commit, work: &mut Work, graph: &Graph) -> Result<()> {
        self.check_generation(&commit)?;
        work.add_commit(commit, (&graph.catalog, &graph.routes), &self.written, self.piece_bytes())
    }

    fn piece_bytes(&self) -> usize {
        self.shared.store.scratch().memory().piece_bytes()
    }

    fn gives_way(&self, work: &Work) -> bool {
        work.is_expendable && self.shared.writer_is_waiting.load(Ordering::Relaxed)
    }

    /// Computes the work and then its bulk, each piece on top of the writes of those before it.
    fn compute(&mut self, work: &mut Work, graph: Graph, now: Timestamp) -> Result<Computed> {
        self.shared.outage.get().map_or(Ok(()), Err)?;
        let mut next = Snapshot::clone(&self.written);
        next.epoch += 1;
        next.catalog_version = graph.catalog.version;
        let mut whole = self.compute_piece(work, graph, next, now)?;
        if work.bulk.is_empty() && whole.outcome.spills.is_empty() {
            return Ok(whole);
        }
        let new_spill = || self.shared.store.scratch().spill();
        let mut spill = whole.outcome.spills.pop().map_or_else(new_spill, Ok)?;
        work.spill(&mut whole.outcome, &mut spill)?;
        while let Some(piece) = work.bulk.next_piece()? {
            whole.next.store = self.written.store.under(&spill);
            let mut part = self.compute_piece(&piece, whole.graph, whole.next, now)?;
            piece.spill(&mut part.outcome, &mut spill)?;
            part.outcome.changed.clear();
            whole.outcome.absorb(part.outcome);
            whole.events.extend(part.events);
            (whole.graph, whole.next) = (part.graph, part.next);
        }
        whole.next.store = self.written.store.under(&spill);
        Ok(Computed { spill: Some(spill), errors: Vec::new(), ..whole })
    }

    /// Sends the work through the views. If a job fails, it is computed again without that job,
    /// whose view is left holding the error, so one bad view cannot stop the writers.
    fn compute_piece(
        &mut self,
        work: &Work,
        mut graph: Graph,
        mut next: Snapshot,
        now: Timestamp,
    ) -> Result<Computed> {
        let mut failures = Vec::new();
        let overflow = Arc::new(Overflow::new(self.shared.store.scratch().clone()));
        let mut outcome = self.run_views(work, (&graph, &next), &overflow, now)?;
        while let Some((_, cause)) = outcome.faults.first() {
            if self.gives_way(work) {
                return Err(cause.clone());
            }
            for (job, cause) in outcome.faults {
                // The disk may be mended, and a view that has failed cannot.
                if matches!(cause.state, SqlState::IoError | SqlState::DiskFull) {
                    return Err(cause);
                }
                if graph.failed.insert(job) {
                    tracing::error!(job = job.0, "the job has failed: {cause}");
                    failures.push((job, job_failure(&cause)));
                }
            }
            graph.reroute()?;
            outcome = self.run_views(work, (&graph, &next), &overflow, now)?;
        }
        failures.iter().try_for_each(|(job, error)| outcome.fail(*job, error, &overflow))?;
        let errors = outcome.store_errors(&next.store, &overflow)?;
        work.tally(&mut outcome, &errors, &mut next);
        let events = failures.into_iter().map(|(job, error)| Event::Failed(job, error)).collect();
        let fullness = overflow.fullness();
        Ok(Computed { graph, outcome, errors, next, events, spill: None, fullness })
    }

    fn run_views(
        &mut self,
        work: &Work,
        (graph, base): (&Graph, &Snapshot),
        overflow: &Arc<Overflow>,
        now: Timestamp,
    ) -> Result<Outcome> {
        let is_small = work.input_rows(&graph.routes) <= self.options.inline_rows;
        let placement = if is_small { Placement::Inline } else { Placement::Workers };
        let packets = work.packets(&graph.routes, placement);
        if packets.is_empty() {
            return Ok(Outcome::default());
        }
        let input = EpochInput {
            routes: graph.routes.clone(),
            snapshot: base.store.clone(),
            overflow: overflow.clone(),
            now,
            placement,
            subscribed: self.subscribers.relations.clone(),
            writer_is_waiting: self.shared.writer_is_waiting.clone(),
            is_expendable: work.is_expendable,
        };
        if is_small {
            return Ok(run_inline(&input, packets));
        }
        let count = graph.catalog.system.workers;
        let workers = match self.workers.take().filter(|workers| workers.count() == count) {
            Some(workers) => workers,
            None => Workers::start(count)?,
        };
        self.workers.insert(workers).run(&input, packets)
    }

    /// The point of no return: from here on, memory follows the new epoch.
    fn write(&mut self, work: &Work, computed: Computed) -> Result<Vec<Event>> {
        let Computed { graph, mut outcome, mut next, mut events, spill, .. } = computed;
        for event in &events {
            if let Event::Failed(job, _) = event {
                self.backfills.forget(*job);
            }
        }
        let advances = std::mem::take(&mut outcome.advances);
        let reports =
            self.backfills.advance(next.epoch, advances, &graph.routes, &mut outcome.writes);
        events.extend(reports.into_iter().map(Event::Advanced));

        fail::fail_point!("epoch-computed");
        let stored = match spill {
            None => {
                let mut batch = work.batch(&outcome);
                batch.gives_way = work.is_expendable.then_some(&self.shared.writer_is_waiting);
                self.shared.store.write(batch)
            }
            Some(spill) => self.shared.store.write_spilled(spill, Batch::from(&outcome.writes)),
        };
        stored.map_err(|error| self.note_failed_write(error))?;
        fail::fail_point!("epoch-written");
        next.store = self.shared.store.snapshot();
        self.subscribers.note_epoch((work, &outcome), &graph.catalog, (&self.written, &next));
        self.written = Arc::new(next);
        self.graph = graph;

        for (fragment, _) in &work.calls {
            self.alarms.remove(fragment);
        }
        for (fragment, time) in outcome.alarms {
            let alarm = self.alarms.entry(fragment).or_insert(time);
            *alarm = time.min(*alarm);
        }
        Ok(events)
    }

    fn reload(&mut self, version: u64) -> Result<Arc<Catalog>> {
        let store = self.shared.store.snapshot();
        let mut catalog = store.catalog()?;
        catalog.version = version;
        let failed = self.graph.failed.clone();
        let mut graph = Graph { catalog: Arc::new(catalog), routes: Arc::default(), failed };
        graph.reroute()?;
        let moment = (self.written.epoch, self.written.generation);
        self.written = Arc::new(Snapshot::load(moment, &graph.catalog, store)?);
        self.workers = None;
        self.backfills = Backfills::new();
        self.backfills.reconcile(&graph.catalog, &self.written.store, Instant::now())?;
        let clocks = graph.catalog.fragments().filter(|fragment| fragment.flags.reads_clock);
        self.alarms = clocks.map(|fragment| (fragment.id, Timestamp::now())).collect();
        self.shared.meters.routes.store(graph.routes.clone());
        self.graph = graph;
        Ok(self.graph.catalog.clone())
    }
}

impl Computed {
    fn check_readable(&self, view: RelationId) -> Result<()> {
        let lineage = self.graph.catalog.lineage(view).into_iter();
        for view in lineage.filter(|view| self.next.tally(*view).errors > 0) {
            let added = self.errors.iter().find(|net| net.view == view);
            let added = added.and_then(|net| net.example.clone());
            if let Some(error) = added.or(self.next.error_of(view)?) {
                return Err(error);
            }
        }
        Ok(())
    }
}

fn job_failure(cause: &Error) -> Error {
    let error = Error::internal(format!("a view could not be kept up to date: {cause}"));
    error.with_hint("Drop the view and create it again.")
}
