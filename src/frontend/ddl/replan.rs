//! Planning a job again from its relation's stored definition, after a change of release.

use std::sync::Arc;
use std::thread;

use super::index::index_graph;
use crate::binder::BindContext;
use crate::catalog::{JobState, Relation, RelationKind};
use crate::config::THREAD_STACK_BYTES;
use crate::error::{Error, Result, bail};
use crate::frontend::services::Frontend;
use crate::frontend::transaction::{Isolation, Transaction};
use crate::plan::RelationId;
use crate::plan::fragment::{JobGraph, plan_view};
use crate::types::{DataType, TimeZone};

impl Frontend {
    /// Comes before the first session, because no index may miss a write.
    pub(in crate::frontend) fn replan_jobs(self: &Arc<Self>) -> Result<()> {
        let (_, catalog) = self.catalogs.snapshot();
        let jobs = catalog.jobs().filter(|job| matches!(job.state, JobState::Unplanned { .. }));
        // A view is younger than all that it reads, so the order of ids is upstream first.
        let ids: Vec<_> = jobs.map(|job| job.id).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let replan_all = || ids.iter().try_for_each(|id| self.meta.replan(*id, self.plan(*id)));
        thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(THREAD_STACK_BYTES);
            let outcome = builder.spawn_scoped(scope, replan_all).ok()?;
            outcome.join().ok()
        })
        .unwrap_or_else(|| Err(Error::internal("the views could not be planned again")))
    }

    fn plan(self: &Arc<Self>, id: RelationId) -> Result<JobGraph> {
        let transaction =
            Transaction::begin(self.clone(), Arc::default(), Isolation::ReadCommitted, true);
        let (reader, facts, utc) = (transaction.reader(), transaction.facts(), TimeZone::utc());
        let relation = reader.relation(id)?;
        let zone = relation.definitions().first().map_or(&utc, |definition| &definition.zone);
        let binder =
            BindContext { catalog: &reader.catalog, search_path: &[], zone, evaluates: &|_| false };
        match &relation.kind {
            RelationKind::MaterializedView(view) => {
                let query = binder.bind_view(&view.definition)?.query;
                check_types(relation, query.root.types())?;
                plan_view(query, &facts, zone)
            }
            RelationKind::Index(index) => {
                let on = reader.relation(index.on)?;
                index_graph(index, binder.bind_index(id, index, on)?, on, &facts, zone)
            }
            _ => Err(Error::internal("a job has neither a view nor an index")),
        }
    }
}

fn check_types(view: &Relation, types: Vec<DataType>) -> Result<()> {
    if !view.columns.iter().map(|column| column.ty).eq(types) {
        bail!(DatatypeMismatch, "the query of \"{}\" no longer gives its columns", view.name);
    }
    Ok(())
}
