//! The versions of the materialized views that a statement reads.
//!
//! READ COMMITTED learns only from its plan that it reads views. It then moves its snapshot to the
//! epoch at which it gets them, so a statement that reads none pins nothing. REPEATABLE READ pins
//! its epoch for every view when it takes its snapshot.

use std::sync::Arc;

use super::facts::has_drifted;
use super::{Isolation, Transaction};
use crate::catalog::{Catalog, Job, JobState, Relation, RelationKind};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::{Env, Expr, ExprKind};
use crate::frontend::system;
use crate::maintain::{Feed, KeyedRead, Read, Views, Wait};
use crate::plan::{Plan, Query, RelationId, Scan};
use crate::storage::{Epoch, StoreSnapshot};
use crate::types::Datum;

/// A read of more keys than this is likely to meet a change, and simply waits for the view.
const MAX_KEYS: usize = 256;

impl Transaction {
    pub fn wait(&self) -> Wait<'_> {
        Wait { interrupt: &self.interrupt, notify: &*self.notify }
    }

    /// Called within [`Self::statement`]. Gives the relation's rows at the latest commit, whatever
    /// this transaction has seen or written, and a feed of the changes after it.
    pub fn subscribe(&self, relation: &Arc<Relation>) -> Result<(Feed, Epoch, StoreSnapshot)> {
        if self.seen.borrow().committed.relation(relation.id) != Some(relation) {
            return Err(Error::unsupported(
                "SUBSCRIBE to what this transaction created or altered",
            ));
        }
        self.check_filled(relation, &self.catalog())?;
        self.frontend.maintainer.subscribe(relation.clone(), self.wait())
    }

    /// Waits for the views that a query scans, and raises the error that one of them holds.
    pub(super) fn open_views(&self, query: &Query, env: &dyn Env) -> Result<Views> {
        let (catalog, is_repeatable) =
            (self.catalog(), self.isolation() == Isolation::RepeatableRead);
        let (mut scanned, mut scans, mut reads_sizes) = (Vec::new(), 0, false);
        query.visit(&mut |node| {
            let Plan::Scan(scan) = node else { return };
            scans += 1;
            reads_sizes |= system::reads_sizes(scan, &catalog);
            let relation =
                catalog.relation(scan.relation).filter(|it| catalog.keeper_of(it).is_some());
            let index = scan.lookup.as_ref().and_then(|lookup| lookup.index);
            let keyed = || (!is_repeatable).then(|| keyed_read(scan, env))?;
            scanned.extend(relation.map(|it| (it, index, keyed())));
        });
        if reads_sizes {
            self.frontend.maintainer.freshen(None, self.wait());
        }
        let (mut jobs, mut internal) = (Vec::new(), Vec::new());
        let keyed = scanned.iter_mut().map(|(_, _, keyed)| keyed.take()).collect();
        for (relation, index, _) in scanned {
            self.check_filled(relation, &catalog)?;
            match &relation.kind {
                RelationKind::Internal(table) => internal.push(table.job),
                _ => jobs.extend([relation.id].into_iter().chain(index)),
            }
        }
        // A join that was planned for a view that was far behind may be a very poor one.
        let estimates =
            jobs.iter().filter(|_| scans > 1).map(|job| (*job, self.estimate_rows(*job)));
        let estimates: Vec<_> = estimates.collect();
        let mut views =
            if jobs.is_empty() { Views::default() } else { self.read(&jobs, keyed, &catalog)? };
        if estimates.iter().any(|(job, rows)| has_drifted(*rows, self.estimate_rows(*job))) {
            return Err(self.workspace.run_again());
        }
        jobs.iter().find_map(|job| views.get(*job)?.error.clone()).map_or(Ok(()), Err)?;
        for job in internal.into_iter().filter(|job| !jobs.contains(job)) {
            self.frontend.maintainer.freshen(Some(job), self.wait());
            if let Some(version) = self.frontend.maintainer.newest(job) {
                views.insert(job, version);
            }
        }
        Ok(views)
    }

    /// `keyed` is present if a READ COMMITTED statement reads all its views by key.
    fn read(
        &self,
        jobs: &[RelationId],
        keyed: Option<Vec<KeyedRead>>,
        catalog: &Catalog,
    ) -> Result<Views> {
        let (staleness, seen) = (self.max_view_staleness.get(), self.seen.borrow());
        let is_repeatable = self.isolation() == Isolation::RepeatableRead;
        let mut wanted = jobs.to_vec();
        if is_repeatable && staleness.is_some() {
            // A later statement may use any index, and must then find the view as this one does.
            let indexes =
                jobs.iter().flat_map(|view| catalog.indexes_on(*view)).map(|(it, _)| it.id);
            wanted.extend(
                indexes
                    .filter(|it| catalog.job(*it).is_some_and(|it| it.state == JobState::Created)),
            );
        }
        wanted.retain(|job| seen.views.get(*job).is_none());
        wanted.sort_unstable();
        wanted.dedup();
        let read = match (&seen.pin, wanted.first()) {
            _ if let Some(read) = keyed.and_then(|it| self.frontend.maintainer.read_keys(&it)) => {
                read
            }
            (None, Some(first)) if is_repeatable => Read::Unavailable(*first),
            (pin, _) => {
                self.frontend.maintainer.read(&wanted, pin.as_ref(), staleness, self.wait())?
            }
        };
        drop(seen);
        let mut seen = self.seen.borrow_mut();
        match read {
            Read::Ready(_, views) if is_repeatable => {
                for (job, version) in wanted.iter().filter_map(|it| Some((*it, views.get(*it)?))) {
                    seen.views.insert(job, version.clone());
                }
                Ok(seen.views.clone())
            }
            Read::Ready(snapshot, views) if snapshot.catalog.version == seen.committed.version => {
                seen.snapshot = snapshot;
                Ok(views)
            }
            Read::Ready(..) => Err(self.workspace.run_again()),
            Read::Unavailable(job) => {
                let view = catalog.relation(job).and_then(|it| it.parent()).unwrap_or(job);
                if !self.unavailable.borrow_mut().insert(view) {
                    return Err(Error::internal("a view that is unavailable was not evaluated"));
                }
                Err(self.workspace.run_again())
            }
        }
    }

    /// A view is only as good as its job.
    fn check_filled(&self, relation: &Relation, catalog: &Catalog) -> Result<()> {
        match catalog.job(relation.id) {
            Some(job) if job.is_unfinished() => Err(self.still_filling(relation, job)?),
            Some(job) if job.is_bypassed() => bail!(
                ObjectNotInPrerequisiteState,
                "materialized view \"{}\" could not be rebuilt",
                relation.name
            ),
            _ => Ok(()),
        }
    }

    fn still_filling(&self, view: &Relation, job: &Job) -> Result<Error> {
        let verb = if job.is_rebuild { "rebuilt" } else { "created" };
        let jobs = self.frontend.meta.jobs()?;
        let status = jobs.iter().find(|status| status.job.id == view.id);
        let progress = status.map_or_else(String::new, |status| format!(": {}", status.progress));
        let error = sql_error!(
            ObjectNotInPrerequisiteState,
            "materialized view \"{}\" is still being {verb}{progress}",
            view.name
        );
        Ok(error.with_hint("WAIT returns when it is ready, and SHOW JOBS tells how far it is."))
    }
}

/// None unless the scan looks up values of the storage key that are known before the query runs.
fn keyed_read(scan: &Scan, env: &dyn Env) -> Option<KeyedRead> {
    let is_computed = |expr: &Expr| {
        use ExprKind::{Array, Cast, Literal, Parameter};
        !matches!(expr.kind, Literal(_) | Parameter(_) | Cast { .. } | Array(_))
    };
    let mut values = Vec::new();
    for prefix in &scan.lookup.as_ref().filter(|lookup| lookup.index.is_none())?.prefixes {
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
