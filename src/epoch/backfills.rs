//! The backfills under way: which scan reads next, and what its epochs have done.
//!
//! Admitted jobs take turns, one chunk to an epoch. A job's scans run one after another, in the
//! order of their phases.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use super::Report;
use super::pacer::{Budget, Cost, Pacer};
use crate::catalog::{ActorId, Catalog, Fragment, FragmentId, JobState, Vnode};
use crate::error::Result;
use crate::plan::RelationId;
use crate::plan::fragment::Head;
use crate::storage::{ScanTally, StoreSnapshot, Writes};
use crate::stream::backfill::{Advance, Standing};
use crate::stream::{Packet, Payload, Placement, Route, Routes};

pub(super) struct Backfills {
    jobs: BTreeMap<RelationId, Backfill>,
    /// Admitted jobs, the next to read first.
    turns: VecDeque<RelationId>,
    pub budget: Budget,
}

struct Backfill {
    /// In the order in which they read.
    scans: Vec<(Arc<Fragment>, Standing)>,
    pacer: Pacer,
}

/// The chunk that an epoch is to read.
pub(super) struct ChunkOrder {
    pub job: RelationId,
    fragment: FragmentId,
    vnodes: Vec<Vnode>,
    pub rows: i64,
    /// It may take longer than a writer should wait.
    pub is_long: bool,
}

impl Backfills {
    pub fn new() -> Self {
        Self { jobs: BTreeMap::new(), turns: VecDeque::new(), budget: Budget::new() }
    }

    /// Follows a new catalog. A job that has just begun is loaded like one that is recovered.
    pub fn reconcile(
        &mut self,
        catalog: &Catalog,
        store: &StoreSnapshot,
        now: Instant,
    ) -> Result<()> {
        let mut known = std::mem::take(&mut self.jobs);
        for job in catalog.jobs().filter(|job| job.state == JobState::Creating) {
            let rate_limit = job.options.rate_limit;
            let mut backfill = match known.remove(&job.id) {
                Some(backfill) => backfill,
                None => {
                    let scans = load_scans(catalog, job.id, store)?;
                    Backfill { scans, pacer: Pacer::new(rate_limit, now) }
                }
            };
            backfill.pacer.set_rate_limit(rate_limit, now);
            self.jobs.insert(job.id, backfill);
        }
        Ok(())
    }

    /// Forgets the advances of an epoch that was not written, and reads nothing for a while.
    pub fn rewind(
        &mut self,
        catalog: &Catalog,
        store: &StoreSnapshot,
        until: Instant,
    ) -> Result<()> {
        self.jobs.clear();
        self.budget.rest(until);
        self.reconcile(catalog, store, Instant::now())
    }

    pub fn admit(&mut self, jobs: Vec<RelationId>) {
        self.turns = jobs.into();
    }

    pub fn forget(&mut self, job: RelationId) {
        self.jobs.remove(&job);
    }

    fn ready_at(&self, job: RelationId) -> Option<Instant> {
        let backfill = self.jobs.get(&job).filter(|backfill| backfill.reading().is_some())?;
        backfill.pacer.ready_at().map(|ready| ready.max(self.budget.rest_until().unwrap_or(ready)))
    }

    pub fn next_chunk_at(&self) -> Option<Instant> {
        self.turns.iter().filter_map(|job| self.ready_at(*job)).min()
    }

    pub fn next_chunk(
        &mut self,
        routes: &Routes,
        now: Instant,
        alarm: Option<Instant>,
    ) -> Option<ChunkOrder> {
        let is_ready = |job: &RelationId| self.ready_at(*job).is_some_and(|ready| ready <= now);
        let turn = self.turns.iter().position(is_ready)?;
        let job = self.turns.remove(turn)?;
        self.turns.push_back(job);
        let backfill = self.jobs.get_mut(&job)?;
        let budget = self.budget.per_chunk(now, alarm);
        let done = backfill.reading()?.1.tally.done;
        let reread_rows = || if routes.of_job(job).any(Route::rereads_state) { done } else { 0 };
        let rows = backfill.pacer.chunk_rows(budget, reread_rows, now);
        let (fragment, standing) = backfill.reading()?;
        let vnodes = standing.unfinished.iter().copied().collect();
        Some(ChunkOrder {
            job,
            fragment: fragment.id,
            vnodes,
            rows: rows.min(standing.tally.ahead),
            is_long: Budget::is_long(budget),
        })
    }

    pub fn note_chunk(&mut self, order: &ChunkOrder, cost: Cost, now: Instant) {
        self.budget.note_chunk(cost.time, now);
        let Some(backfill) = self.jobs.get_mut(&order.job) else { return };
        backfill.pacer.note_chunk(cost);
        if backfill.reading().is_none_or(|(fragment, _)| fragment.id != order.fragment) {
            backfill.pacer.forget_cost();
        }
    }

    /// Takes in an epoch's advances, appends the writes that record them, and reports on each job.
    pub fn advance(
        &mut self,
        epoch: u64,
        advances: Vec<(FragmentId, Advance)>,
        routes: &Routes,
        writes: &mut Writes,
    ) -> Vec<Report> {
        let mut by_scan = BTreeMap::<FragmentId, Advance>::new();
        for (fragment, mut advance) in advances {
            let sum = by_scan.entry(fragment).or_default();
            sum.tally += advance.tally;
            sum.finished.append(&mut advance.finished);
        }
        by_scan.retain(|_, sum| sum.tally != ScanTally::default() || !sum.finished.is_empty());

        let mut reports = Vec::new();
        for (job, backfill) in &mut self.jobs {
            let mut report =
                Report { epoch, job: *job, tally: ScanTally::default(), finished: Vec::new() };
            let mut has_advanced = false;
            for (fragment, standing) in &mut backfill.scans {
                if let (Some(advance), Some(route)) =
                    (by_scan.get(&fragment.id), routes.get(fragment.id))
                {
                    let mut actors = unfinished_actors(route, standing);
                    writes.extend(standing.advance(fragment, advance));
                    let left = unfinished_actors(route, standing);
                    actors.retain(|actor| left.binary_search(actor).is_err());
                    report.finished.append(&mut actors);
                    has_advanced = true;
                }
                report.tally += standing.tally;
            }
            reports.extend(has_advanced.then_some(report));
        }
        reports
    }
}

impl Backfill {
    fn reading(&self) -> Option<&(Arc<Fragment>, Standing)> {
        self.scans.iter().find(|(_, standing)| !standing.unfinished.is_empty())
    }
}

impl ChunkOrder {
    /// Shares the rows among the workers that still have something to read.
    pub fn packets(&self, routes: &Routes, placement: Placement) -> Vec<Packet> {
        let Some(route) = routes.get(self.fragment) else { return Vec::new() };
        let shares = placement.split(route, self.vnodes.clone(), |vnode| *vnode);
        let workers = shares.len() as i64;
        let packet = |(index, (worker, vnodes))| {
            let rows = self.rows / workers + i64::from(index < self.rows % workers);
            let payload = Payload::Chunk { vnodes, rows };
            (rows > 0).then_some(Packet { worker, fragment: self.fragment, payload })
        };
        (0..).zip(shares).filter_map(packet).collect()
    }
}

fn load_scans(
    catalog: &Catalog,
    job: RelationId,
    store: &StoreSnapshot,
) -> Result<Vec<(Arc<Fragment>, Standing)>> {
    let mut scans: Vec<_> = catalog.fragments_of(job).filter(|f| f.flags.scans).collect();
    scans.sort_by_key(|fragment| match &fragment.plan.head {
        Head::Scan(scan) => Some(scan.phase),
        Head::Operator(_) => None,
    });
    scans.into_iter().map(|scan| Ok((scan.clone(), Standing::load(scan, store)?))).collect()
}

/// Sorted.
fn unfinished_actors(route: &Route, standing: &Standing) -> Vec<ActorId> {
    let owners = standing.unfinished.iter().map(|vnode| route.mapping.owner(*vnode).id);
    let mut actors: Vec<_> = owners.collect();
    actors.sort_unstable();
    actors.dedup();
    actors
}
