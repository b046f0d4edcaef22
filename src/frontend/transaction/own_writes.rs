//! Reading materialized views beneath which the transaction has written.
//!
//! Their stored rows lack those writes, so the transaction either applies them in
//! [private steps](PrivateSteps), or evaluates the views' queries.

use std::cell::RefCell;

use super::Transaction;
use crate::catalog::{Catalog, JobState};
use crate::epoch::Snapshot;
use crate::error::Result;
use crate::maintain::{PrivateSteps, Views};
use crate::memory::Claim;
use crate::plan::RelationId;
use crate::txn::Mark;

/// Up to this many writes are stepped however small the tables are.
const FEW_WRITES: u64 = 256;
/// More writes than this are never stepped, because a private step runs on one thread.
const MAX_WRITES: u64 = 16_384;
/// Stepping one write takes about as long as a query takes for this many rows.
const ROWS_PER_WRITE: u64 = 16;
/// A transaction keeps the private steps for this many different sets of views.
const MAX_KEPT: usize = 8;

/// The private steps that later statements may reuse. The most recently used come last.
#[derive(Default)]
pub(super) struct KeptSteps(RefCell<Vec<Kept>>);

struct Kept {
    steps: PrivateSteps,
    /// The steps have applied the writes before this moment.
    through: Mark,
    _memory: Claim,
}

impl KeptSteps {
    /// This must be called whenever writes are undone.
    pub fn forget(&self) {
        self.0.take();
    }

    /// Adds to `views` the versions of `jobs` that include the transaction's writes. `bases` has
    /// their versions as of `snapshot`. Returns false if the views must be evaluated instead.
    pub fn show(
        &self,
        transaction: &Transaction,
        jobs: &[RelationId],
        (snapshot, bases): (&Snapshot, &Views),
        views: &mut Views,
    ) -> Result<bool> {
        let Transaction { frontend, workspace, interrupt, .. } = transaction;
        let mut all = self.0.borrow_mut();
        let kept = all.iter().position(|it| it.steps.is_for(jobs)).map(|place| all.remove(place));
        let kept = kept.filter(|it| it.steps.lies_on(bases)).map(|it| (it.steps, it.through));
        let fresh = || Some((frontend.maintainer.begin_private(jobs, bases)?, Mark::default()));
        let Some((steps, since)) = kept.or_else(fresh) else { return Ok(false) };

        let mut tables: Vec<_> =
            jobs.iter().flat_map(|job| snapshot.catalog.upstreams_of(*job)).collect();
        tables.sort_unstable();
        tables.dedup();
        let changes = |table| Ok((table, transaction.changes_beneath(&since, table, snapshot)?));
        let changes = tables.into_iter().map(changes).collect::<Result<_>>()?;
        let check = || interrupt.check();
        let stepped = frontend.maintainer.step_private(steps, (snapshot, bases), changes, check)?;
        let Some(steps) = stepped else { return Ok(false) };
        steps.show(bases, views);

        let mut memory = workspace.committer().scratch().memory().write_sets.claim();
        if steps.claim(&mut memory) {
            if all.len() == MAX_KEPT {
                all.remove(0);
            }
            all.push(Kept { steps, through: workspace.mark(), _memory: memory });
        }
        Ok(true)
    }
}

/// Whether the transaction has written a table that a job depends on.
pub(super) fn is_fed(transaction: &Transaction, job: RelationId, catalog: &Catalog) -> bool {
    let is_changed = |id| transaction.has_written_beneath(id) || transaction.has_repartitioned(id);
    (transaction.workspace.has_written_anything()
        || transaction.catalog.borrow().staged().is_some())
        && catalog.lineage(job).into_iter().any(is_changed)
}

/// Whether private steps can bring a view up to date, and would cost less than its query.
pub(super) fn is_worth_stepping(transaction: &Transaction, view: RelationId) -> bool {
    // A reader that allows staleness does not want to wait for the stored version.
    if transaction.views.max_staleness.get().is_some() || !can_step(transaction, view) {
        return false;
    }
    let (lineage, snapshot) = (transaction.borrow_catalog().lineage(view), transaction.snapshot());
    let writes: u64 = lineage.iter().filter_map(|id| transaction.held_writes_beneath(*id)).sum();
    let rows: u64 = lineage.iter().map(|id| snapshot.rows_beneath(*id)).sum();
    writes <= (rows / ROWS_PER_WRITE).clamp(FEW_WRITES, MAX_WRITES)
}

/// Whether private steps would give the result of the view's query.
pub(super) fn can_step(transaction: &Transaction, view: RelationId) -> bool {
    let private = transaction.catalog.borrow();
    let catalog = private.current();
    let is_as_committed = |id| {
        private.staged().is_none_or(|staged| {
            !staged.changes.alters_type()
                && catalog.relation(id) == private.committed().relation(id)
        })
    };
    // A job's clock is that of its last epoch, which may be before the `now()` in a new row.
    let is_fit = |id| match catalog.job(id) {
        Some(job) => {
            job.state == JobState::Created
                && !job.is_bypassed()
                && !transaction.views.is_unavailable(id)
                && !catalog.fragments_of(id).any(|fragment| fragment.flags.reads_clock)
        }
        None => transaction.held_writes_beneath(id).is_some() && !transaction.has_repartitioned(id),
    };
    catalog.lineage(view).into_iter().all(|id| is_as_committed(id) && is_fit(id))
}

/// Returns these jobs with all the jobs that they read, upstream first.
pub(super) fn with_upstreams(jobs: &[RelationId], catalog: &Catalog) -> Vec<RelationId> {
    let mut all: Vec<_> = jobs.iter().flat_map(|job| catalog.lineage(*job)).collect();
    all.retain(|id| catalog.job(*id).is_some());
    all.sort_unstable();
    all.dedup();
    all
}
