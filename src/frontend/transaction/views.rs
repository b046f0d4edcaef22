//! The versions of the materialized views that a statement reads.
//!
//! READ COMMITTED learns only from its plan that it reads views. It then moves its snapshot to the
//! epoch at which it gets them, so a statement that reads none pins nothing. REPEATABLE READ pins
//! its epoch for every view when it takes its snapshot.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::facts::has_drifted;
use super::followed::check_in_step;
use super::own_writes::{self, KeptSteps};
use super::{Isolation, Transaction};
use crate::catalog::{Catalog, Job, JobState, Relation, RelationKind};
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr::{Env, Expr, ExprKind};
use crate::format::Epoch;
use crate::maintain::{Feed, KeyedRead, Pin, Read, Views};
use crate::meta::MetaClient;
use crate::plan::{Lookup, Plan, Query, RelationId, Scan};
use crate::storage::StoreSnapshot;
use crate::system;
use crate::types::Datum;

/// A read of more keys than this is likely to meet a change, and simply waits for the view.
const MAX_KEYS: usize = 256;

/// What one transaction has read of materialized views.
#[derive(Default)]
pub(super) struct ViewReads {
    /// The setting `max_view_staleness`.
    pub max_staleness: Cell<Option<Duration>>,
    /// Whether the transaction has planned a view's query in place of the view.
    pub has_evaluated: Cell<bool>,
    pub steps: KeptSteps,
    /// The views that had no version for this transaction, or whose private steps were given up.
    /// It evaluates their queries instead.
    unavailable: RefCell<BTreeSet<RelationId>>,
    /// Under REPEATABLE READ, the pin on the snapshot's epoch.
    pin: RefCell<Option<Pin>>,
    /// Under REPEATABLE READ, the versions read so far, which later statements must see again.
    versions: RefCell<Views>,
    /// Whether some of `versions` may be from before the snapshot.
    has_read_stale: Cell<bool>,
}

impl ViewReads {
    /// Lets go of the versions read so far, and replaces the pin. A cursor that outlives them has
    /// its own hold on the versions that it reads.
    pub fn reset(&self, pin: Option<Pin>) {
        self.pin.replace(pin);
        self.versions.take();
        self.has_read_stale.set(false);
    }

    pub fn is_unavailable(&self, view: RelationId) -> bool {
        self.unavailable.borrow().contains(&view)
    }

    pub fn is_any_unavailable(&self) -> bool {
        !self.unavailable.borrow().is_empty()
    }

    /// Waits for the views that a query scans, and raises the error that one of them holds.
    pub fn open(&self, transaction: &Transaction, query: &Query, env: &dyn Env) -> Result<Views> {
        let (catalog, facts) = (transaction.catalog(), transaction.facts());
        let (maintainer, wait) = (&transaction.frontend.maintainer, transaction.wait());
        let is_repeatable = transaction.isolation() == Isolation::RepeatableRead;
        let (mut scanned, mut scans, mut reads_sizes) = (Vec::new(), 0, false);
        let mut in_step = Ok(());
        query.visit(&mut |node| {
            let Plan::Scan(scan) = node else { return };
            if in_step.is_ok() {
                in_step = check_in_step(transaction, scan.relation, &catalog);
            }
            scans += 1;
            reads_sizes |= system::reads_sizes(scan, &catalog);
            let relation =
                catalog.relation(scan.relation).filter(|it| catalog.keeper_of(it).is_some());
            let index =
                Vec::from_iter(scan.lookup.as_deref().into_iter().flat_map(Lookup::indexes));
            let keyed = || (!is_repeatable).then(|| keyed_read(scan, env))?;
            scanned.extend(relation.map(|it| (it, index, keyed())));
        });
        in_step?;
        if reads_sizes {
            maintainer.freshen(None, wait);
        }
        let (mut jobs, mut internal) = (Vec::new(), Vec::new());
        // A duplicate in a unique index is an error of the whole view, whichever keys are read.
        let checked: Vec<_> =
            scanned.iter().flat_map(|(view, ..)| catalog.checked_indexes_on(view.id)).collect();
        let keyed: Option<_> = scanned.iter_mut().map(|(_, _, keyed)| keyed.take()).collect();
        let keyed = keyed.filter(|_| checked.is_empty());
        for (relation, index, _) in scanned {
            check_filled(&transaction.frontend.meta, relation, &catalog)?;
            match &relation.kind {
                RelationKind::Internal(table) => internal.push(table.job),
                _ => jobs.extend([relation.id].into_iter().chain(index)),
            }
        }
        // A join that was planned for a view that was far behind may be a very poor one.
        let estimates =
            jobs.iter().filter(|_| scans > 1).map(|job| (*job, facts.estimate_rows(*job)));
        let estimates: Vec<_> = estimates.collect();
        let mut views = if jobs.is_empty() {
            Views::default()
        } else {
            let all: Vec<_> = jobs.iter().copied().chain(checked.iter().map(|it| it.id)).collect();
            let is_stepped = |job: &RelationId| {
                own_writes::is_fed(transaction, *job, &catalog)
                    && own_writes::can_step(transaction, view_of(*job, &catalog))
            };
            match all.iter().copied().partition::<Vec<_>, _>(is_stepped) {
                (stepped, _) if stepped.is_empty() => {
                    let staleness = self.max_staleness.get();
                    self.read(transaction, &all, (keyed, staleness), &catalog)?
                }
                (stepped, others) => self.read_stepped(transaction, &stepped, &others, &catalog)?,
            }
        };
        if estimates.iter().any(|(job, rows)| has_drifted(*rows, facts.estimate_rows(*job))) {
            return Err(transaction.workspace.run_again());
        }
        let mut failed = jobs.iter().chain(checked.iter().map(|index| &index.id));
        if let Some((job, error)) =
            failed.find_map(|job| Some((*job, views.get(*job)?.error.as_ref()?)))
        {
            return Err(worded_for_reader(error, job, &catalog));
        }
        for job in internal.into_iter().filter(|job| !jobs.contains(job)) {
            maintainer.freshen(Some(job), wait);
            if let Some(version) = maintainer.newest(job) {
                views.insert(job, version);
            }
        }
        Ok(views)
    }

    /// Gets a version of each job. Those of `stepped` include the transaction's own writes.
    fn read_stepped(
        &self,
        transaction: &Transaction,
        stepped: &[RelationId],
        others: &[RelationId],
        catalog: &Catalog,
    ) -> Result<Views> {
        let jobs = own_writes::with_upstreams(stepped, catalog);
        // REPEATABLE READ may have kept stale versions, which its writes would not fit.
        let is_usable = !self.has_read_stale.get();
        let bases = self.read(transaction, &[&jobs, others].concat(), (None, None), catalog)?;
        let (snapshot, mut views) = (transaction.snapshot(), bases.clone());
        if is_usable && self.steps.show(transaction, &jobs, (&snapshot, &bases), &mut views)? {
            return Ok(views);
        }
        self.unavailable.borrow_mut().extend(stepped.iter().map(|job| view_of(*job, catalog)));
        Err(transaction.workspace.run_again())
    }

    /// Gets a version of each job. `keyed` is present if a READ COMMITTED statement reads all its
    /// views by key.
    fn read(
        &self,
        transaction: &Transaction,
        jobs: &[RelationId],
        (keyed, staleness): (Option<Vec<KeyedRead>>, Option<Duration>),
        catalog: &Catalog,
    ) -> Result<Views> {
        let (maintainer, wait) = (&transaction.frontend.maintainer, transaction.wait());
        let is_repeatable = transaction.isolation() == Isolation::RepeatableRead;
        let mut wanted = jobs.to_vec();
        if is_repeatable && staleness.is_some() {
            self.has_read_stale.set(true);
            // A later statement may use any index, and must then find the view as this one does.
            let indexes =
                jobs.iter().flat_map(|view| catalog.indexes_on(*view)).map(|(it, _)| it.id);
            wanted.extend(
                indexes
                    .filter(|it| catalog.job(*it).is_some_and(|it| it.state == JobState::Created)),
            );
        }
        wanted.retain(|job| self.versions.borrow().get(*job).is_none());
        wanted.sort_unstable();
        wanted.dedup();
        let read = match (&*self.pin.borrow(), wanted.first()) {
            _ if let Some(read) = keyed.and_then(|it| maintainer.read_keys(&it)) => read,
            (None, Some(first)) if is_repeatable => Read::Unavailable(*first),
            (pin, _) => maintainer.read(&wanted, pin.as_ref(), staleness, wait)?,
        };
        let bound_version = transaction.catalog.borrow().committed().version;
        match read {
            Read::Ready(_, views) if is_repeatable => {
                let mut versions = self.versions.borrow_mut();
                for (job, version) in wanted.iter().filter_map(|it| Some((*it, views.get(*it)?))) {
                    versions.insert(job, version.clone());
                }
                Ok(versions.clone())
            }
            Read::Ready(snapshot, views) if snapshot.catalog.version == bound_version => {
                transaction.snapshot.replace(snapshot);
                Ok(views)
            }
            Read::Ready(..) => Err(transaction.workspace.run_again()),
            Read::Unavailable(job) => {
                if !self.unavailable.borrow_mut().insert(view_of(job, catalog)) {
                    return Err(Error::internal("a view that is unavailable was not evaluated"));
                }
                Err(transaction.workspace.run_again())
            }
        }
    }
}

/// Returns the view that a job maintains or indexes.
fn view_of(job: RelationId, catalog: &Catalog) -> RelationId {
    catalog.relation(job).and_then(|it| it.parent()).unwrap_or(job)
}

/// Returns a feed of the relation's changes after the latest commit, that commit's epoch, and the
/// rows as of it, whatever the transaction has seen or written. Call this within
/// [`Transaction::statement`].
pub fn subscribe(
    transaction: &Transaction,
    relation: &Arc<Relation>,
) -> Result<(Feed, Epoch, StoreSnapshot)> {
    if transaction.catalog.borrow().committed().relation(relation.id) != Some(relation) {
        return Err(Error::unsupported("SUBSCRIBE to what this transaction created or altered"));
    }
    check_in_step(transaction, relation.id, &transaction.catalog())?;
    check_filled(&transaction.frontend.meta, relation, &transaction.catalog())?;
    let opened = transaction.frontend.maintainer.subscribe(relation.clone(), transaction.wait());
    // The name may by now lead to the view's replacement.
    let is_gone = || transaction.frontend.catalog().relation(relation.id).is_none();
    if opened.is_err() && transaction.isolation() == Isolation::ReadCommitted && is_gone() {
        return Err(transaction.workspace.run_again());
    }
    opened
}

/// An index stores a duplicate as the error of CREATE INDEX, under the name that it had then.
fn worded_for_reader(error: &Error, job: RelationId, catalog: &Catalog) -> Error {
    let index = catalog.relation(job).filter(|_| error.state == SqlState::UniqueViolation);
    let Some((index, view)) = index.and_then(|it| Some((it, catalog.relation(it.parent()?)?)))
    else {
        return error.clone();
    };
    let (index, view) = (&index.name, &view.name);
    sql_error!(UniqueViolation, "duplicate key value violates unique constraint \"{index}\"")
        .with_detail(error.detail.clone().unwrap_or_default())
        .with_hint(format!(
            "Materialized view \"{view}\" can be read again once the key is unique."
        ))
        .with_constraint(view, index)
}

/// Fails for a view whose backfill has not finished, or whose rebuild has failed.
fn check_filled(meta: &MetaClient, relation: &Relation, catalog: &Catalog) -> Result<()> {
    match catalog.job(relation.id) {
        Some(job) if job.is_unfinished() => Err(still_filling(meta, relation, job)?),
        Some(job) if job.is_bypassed() => bail!(
            ObjectNotInPrerequisiteState,
            "materialized view \"{}\" could not be rebuilt",
            relation.name
        ),
        _ => Ok(()),
    }
}

fn still_filling(meta: &MetaClient, view: &Relation, job: &Job) -> Result<Error> {
    let verb = if job.is_rebuild { "rebuilt" } else { "created" };
    let jobs = meta.jobs()?;
    let status = jobs.iter().find(|status| status.job.id == view.id);
    let progress = status.map_or_else(String::new, |status| format!(": {}", status.progress));
    let error = sql_error!(
        ObjectNotInPrerequisiteState,
        "materialized view \"{}\" is still being {verb}{progress}",
        view.name
    );
    Ok(error.with_hint("WAIT returns when it is ready, and SHOW JOBS tells how far it is."))
}

/// Returns the values of the storage key that a scan looks up, if they are known before it runs.
fn keyed_read(scan: &Scan, env: &dyn Env) -> Option<KeyedRead> {
    let is_computed = |expr: &Expr| {
        use ExprKind::{Array, Cast, Literal, Parameter};
        !matches!(expr.kind, Literal(_) | Parameter(_) | Cast { .. } | Array(_))
    };
    let mut values = Vec::new();
    for prefix in &scan.lookup.as_ref().filter(|lookup| lookup.indexes().next().is_none())?.prefixes
    {
        match prefix.first().filter(|expr| !expr.any(&is_computed))?.eval(&[], env).ok()? {
            Datum::Array(array) => values.extend(array.items.iter().take(MAX_KEYS + 1).cloned()),
            value => values.push(value),
        }
        if values.len() > MAX_KEYS {
            return None;
        }
    }
    Some(KeyedRead { view: scan.relation, values })
}
