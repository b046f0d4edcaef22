//! Planning a job again from its relation's stored definition, after a change of release or of a
//! column's type.

use super::index::index_graph;
use crate::binder::BindContext;
use crate::catalog::{Relation, RelationKind};
use crate::error::{Error, Result, bail};
use crate::plan::fragment::{JobGraph, plan_view};
use crate::plan::{Facts, RelationId};
use crate::txn::StatementReader;
use crate::types::{DataType, TimeZone};

pub fn replan_job(id: RelationId, reader: &StatementReader, facts: &dyn Facts) -> Result<JobGraph> {
    let (relation, utc) = (reader.relation(id)?, TimeZone::utc());
    let zone = relation.definitions().first().map_or(&utc, |definition| &definition.zone);
    let binder =
        BindContext { catalog: &reader.catalog, search_path: &[], zone, evaluates: &|_| false };
    match &relation.kind {
        RelationKind::MaterializedView(view) => {
            let query = binder.bind_view(&view.definition)?.query;
            check_types(relation, query.root.types())?;
            plan_view(query, facts, zone)
        }
        RelationKind::Index(index) => {
            let on = reader.relation(index.on)?;
            index_graph((&relation.name, index), binder.bind_index(id, index, on)?, on, facts, zone)
        }
        _ => Err(Error::internal("a job has neither a view nor an index")),
    }
}

fn check_types(view: &Relation, types: Vec<DataType>) -> Result<()> {
    if !view.columns.iter().map(|column| column.ty).eq(types) {
        bail!(DatatypeMismatch, "the query of \"{}\" no longer gives its columns", view.name);
    }
    Ok(())
}
