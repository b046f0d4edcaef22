//! Private steps, which show a transaction its own uncommitted writes in materialized views.
//!
//! A private step applies the writes to the versions that the statement would otherwise read,
//! upstream first, on the session's own thread. What it writes stays with the transaction, as layers
//! to put on top of those versions. The next statement reuses the layers and applies only the newer
//! writes, unless another transaction's commit has changed one of the views meanwhile.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Maintainer;
use super::pass::{Engine, LogBlocks, Pass, PassSetting};
use super::tables::layers_of;
use super::version::{Version, Views};
use crate::epoch::Snapshot;
use crate::error::{Control, Result};
use crate::format::{Changes, RowCounts};
use crate::memory::Claim;
use crate::plan::RelationId;
use crate::storage::{Layer, StoreSnapshot};
use crate::stream::{LogTarget, Routes, Tables};

/// A job's private step is given up after this much processor time, plus [`BUDGET_PER_CHANGE`] for
/// each change. One change can join with millions of rows, and evaluating a lookup is then cheaper.
const BUDGET: Duration = Duration::from_millis(100);
const BUDGET_PER_CHANGE: Duration = Duration::from_micros(20);

/// What one transaction's private steps have written for some jobs and all their upstream jobs.
pub struct PrivateSteps {
    /// Each job comes after those that it reads.
    jobs: Vec<PrivateJob>,
    /// The transaction's writes to the tables that the jobs look up.
    tables: Vec<Layer>,
}

struct PrivateJob {
    id: RelationId,
    routes: Arc<Routes>,
    inputs: Vec<RelationId>,
    /// The version on which `layers` lie. The reference is weak, so that an idle transaction keeps
    /// no version alive.
    base: Weak<Version>,
    layers: Vec<Layer>,
    tally: RowCounts,
}

impl Maintainer {
    /// Prepares private steps for `jobs`, which must be sorted and include their upstream jobs.
    /// Returns None if one has been removed or rebuilt since its version in `bases` was made.
    pub fn begin_private(&self, jobs: &[RelationId], bases: &Views) -> Option<PrivateSteps> {
        let state = self.0.lock();
        let begin = |id: &RelationId| {
            let (slot, base) = (state.slots.get(id)?, bases.get(*id)?);
            (slot.job.started_at == base.build).then(|| PrivateJob {
                id: *id,
                routes: slot.routes.clone(),
                inputs: slot.inputs.clone(),
                base: Arc::downgrade(base),
                layers: Vec::new(),
                tally: base.tally,
            })
        };
        Some(PrivateSteps {
            jobs: jobs.iter().map(begin).collect::<Option<_>>()?,
            tables: Vec::new(),
        })
    }

    /// Applies more changes of tables. Returns None if a step fails or outgrows its budget, or if
    /// a view then has an error. The caller evaluates the views' queries instead, which raises
    /// whatever error is due. `check` is called between the jobs, and its error is passed on.
    pub fn step_private(
        &self,
        mut steps: PrivateSteps,
        (snapshot, bases): (&Snapshot, &Views),
        changes: Vec<(RelationId, Changes)>,
        check: impl Fn() -> Result<()>,
    ) -> Result<Option<PrivateSteps>> {
        let count: usize = changes.iter().map(|(_, block)| block.records().count()).sum();
        let budget = BUDGET + BUDGET_PER_CHANGE * count as u32;
        let tables = changes.into_iter().filter(|(_, block)| !block.is_empty());
        let mut logs: Vec<_> = tables.map(|(id, block)| (id, Log::Table(block.into()))).collect();
        let looked_up =
            logs.iter().filter(|it| steps.jobs.iter().any(|job| job.routes.looks_up(it.0)));
        let blocks = looked_up.flat_map(|(id, log)| log.blocks(*id, snapshot));
        steps.tables.splice(..0, layers_of(blocks, &self.0.engine.scratch, &check)?);
        Layer::merge_newest(&mut steps.tables, usize::MAX)?;
        let tables = Tables::uncached(snapshot.store.under(&steps.tables));
        for place in 0..steps.jobs.len() {
            let id = steps.jobs[place].id;
            let is_followed = steps.jobs.iter().any(|other| other.inputs.contains(&id));
            let job = &mut steps.jobs[place];
            let Some(base) = bases.get(id) else { return Ok(None) };
            if !logs.iter().any(|(input, _)| job.inputs.contains(input)) {
                continue;
            }
            check()?;
            let setting = PassSetting {
                job: id,
                routes: job.routes.clone(),
                control: Arc::new(Control::with_budget(budget)),
                workers: snapshot.catalog.system.workers,
                now: snapshot.time,
                log: is_followed.then(|| Arc::new(LogTarget::new(id, snapshot.epoch.next()))),
                tables: tables.clone(),
            };
            let inputs = |id| Some(logs.iter().find(|it| it.0 == id)?.1.blocks(id, snapshot));
            let step = || job.step(&self.0.engine, &setting, base, inputs);
            let Ok(Ok(written)) = catch_unwind(AssertUnwindSafe(step)) else { return Ok(None) };
            logs.push((id, Log::View(written)));
        }
        Ok(steps.jobs.iter().all(|job| job.tally.errors == 0).then_some(steps))
    }
}

/// The changes of one relation in the current round of private steps.
enum Log {
    Table(Arc<Changes>),
    /// The writes of a view's step, which include its change log.
    View(StoreSnapshot),
}

impl Log {
    fn blocks(&self, relation: RelationId, snapshot: &Snapshot) -> LogBlocks<'static> {
        match self {
            Self::Table(block) => Box::new(std::iter::once(Ok(block.clone()))),
            Self::View(written) => {
                let logged = written.read_log(relation, snapshot.epoch, snapshot.epoch.next());
                Box::new(logged.map(|entry| Ok(Arc::new(entry?.1))))
            }
        }
    }
}

impl PrivateJob {
    /// Returns the writes of this step alone.
    fn step(
        &mut self,
        engine: &Engine,
        setting: &PassSetting,
        base: &Version,
        inputs: impl Fn(RelationId) -> Option<LogBlocks<'static>>,
    ) -> Result<StoreSnapshot> {
        let (before, state) = (self.version(base), base.store.encoded().under(&self.layers));
        let mut pass = Pass::new(engine, setting, &before, state, None).inline();
        pass.apply(inputs)?;
        let written = pass.layers();
        self.tally = pass.version.tally;
        self.layers.splice(..0, written.iter().cloned());
        Layer::merge_newest(&mut self.layers, usize::MAX)?;
        Ok(StoreSnapshot::default().under(&written))
    }

    fn version(&self, base: &Version) -> Version {
        let store = base.store.under(&self.layers);
        Version { store, tally: self.tally, error: None, indexed: None, ..base.clone() }
    }
}

impl PrivateSteps {
    pub fn is_for(&self, jobs: &[RelationId]) -> bool {
        self.jobs.iter().map(|job| &job.id).eq(jobs)
    }

    /// Whether the steps began from these very versions.
    pub fn lies_on(&self, bases: &Views) -> bool {
        let is_same = |job: &PrivateJob| {
            bases.get(job.id).is_some_and(|base| Arc::as_ptr(base) == job.base.as_ptr())
        };
        self.jobs.iter().all(is_same)
    }

    /// Adds the private versions to `views`.
    pub fn show(&self, bases: &Views, views: &mut Views) {
        for job in &self.jobs {
            let base = bases.get(job.id).expect("the steps lie on these versions");
            views.insert(job.id, Arc::new(job.version(base)));
        }
    }

    /// Claims the memory to keep the steps for a later statement. Returns false if it is not free,
    /// or if a step has spilled.
    pub fn claim(&self, claim: &mut Claim) -> bool {
        let mut layers = self.jobs.iter().flat_map(|job| &job.layers).chain(&self.tables);
        layers.all(|layer| layer.as_run().is_some() && claim.try_grow(layer.memory_bytes()))
    }
}
