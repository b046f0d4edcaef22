//! Passes a new type of a table's column on to the views and indexes that read it.

use std::collections::BTreeSet;

use super::DdlContext;
use super::alter_table::users_of;
use super::column::columns_of_query;
use super::index_form::check_key_type;
use super::job::stage_unplanned;
use super::rows::restate_rows;
use super::view::is_materialized;
use super::view_options::inherited_zone;
use crate::catalog::{Column, IndexKey, Job, JobOptions, Relation};
use crate::error::{Error, Result};
use crate::plan::fragment::plan_view;
use crate::plan::{ColumnId, RelationId};
use crate::types::{DataType, Datum};

/// Gives the columns of all that is built on a relation the types that their definitions now yield.
pub fn pass_on_types(ddl: &DdlContext, relation: RelationId) -> Result<()> {
    let catalog = ddl.catalog();
    for id in [relation].into_iter().chain(catalog.views_built_on(relation)) {
        let indexes = catalog.indexes_on(id).map(|(it, _)| it).filter(|it| it.is_published);
        for dependent in catalog.relation(id).filter(|_| id != relation).into_iter().chain(indexes)
        {
            let columns = current_columns(ddl, dependent)?;
            if columns != dependent.columns {
                ddl.edit(dependent.id, |dependent| dependent.columns = columns)?;
            }
        }
    }
    Ok(())
}

/// Returns the columns of a view or an index, with the types that its inputs now give them.
pub fn current_columns(ddl: &DdlContext, relation: &Relation) -> Result<Vec<Column>> {
    rebound_columns(ddl, relation).map_err(|error| {
        let dependent = ddl.describe(relation);
        Error::new(error.state, format!("{dependent} cannot take a column's new type: {error}"))
            .with_hint(format!("Drop {dependent}."))
    })
}

fn rebound_columns(ddl: &DdlContext, relation: &Relation) -> Result<Vec<Column>> {
    let mut columns = relation.columns.clone();
    let retype =
        |column: &mut Column, like: &Column| (column.ty, column.typmod) = (like.ty, like.typmod);
    if let Some(query) = relation.query() {
        let names: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
        let outputs =
            columns_of_query(ddl.binder(&ddl.catalog()).bind_view(query)?.columns, &names)?;
        columns.iter_mut().zip(&outputs).for_each(|(column, output)| retype(column, output));
    } else if let Some(index) = relation.as_index() {
        let on = ddl.relation(index.on)?;
        let bound = ddl.binder(&ddl.catalog()).bind_index(relation.id, index, &on)?;
        for ((column, (key, _)), expr) in columns.iter_mut().zip(&index.keys).zip(bound.keys) {
            match key {
                IndexKey::Column(id) => retype(column, &on.columns[usize::from(id.0)]),
                IndexKey::Expression(_) => column.ty = expr.ty,
            }
        }
        for (place, column) in columns.iter().take(index.keys.len()).enumerate() {
            check_key_type(&ddl.catalog(), &index.form, place, column.ty)?;
        }
    }
    Ok(columns)
}

/// Converts the stored values of integer columns to the wider types that they have been given.
pub fn promote_integers(ddl: &DdlContext, table: RelationId, columns: &[ColumnId]) -> Result<()> {
    if columns.is_empty() {
        return Ok(());
    }
    let promote = |value: &mut Datum, ty| match (value.as_i64(), ty) {
        (Some(integer), DataType::Int4) => *value = Datum::Int4(integer as i32),
        (Some(integer), _) => *value = Datum::Int8(integer),
        (None, _) => {}
    };
    for column in columns {
        ddl.edit_column(table, *column, |column| promote(&mut column.missing, column.ty))?;
    }
    let table = ddl.relation(table)?;
    restate_rows(ddl, &table, |row| {
        for place in columns.iter().map(|column| usize::from(column.0)) {
            promote(&mut row[place], table.columns[place].ty);
        }
    })
}

/// Discards the plans and the state of the jobs that read these columns, whose values change their
/// form. The caller plans them again after the commit, as start-up does after a crash.
pub fn unplan_readers(ddl: &DdlContext, table: RelationId, columns: &[ColumnId]) -> Result<()> {
    let (catalog, table) = (ddl.catalog(), ddl.relation(table)?);
    let readers = columns.iter().flat_map(|column| users_of(ddl, &table, *column));
    let jobs = catalog.jobs_built_on(readers.map(|reader| reader.id).collect());
    let jobs = jobs.into_iter().filter_map(|id| catalog.job(id));
    jobs.filter(|job| !catalog.keeps_rows(job)).for_each(|job| unplan(ddl, job));
    Ok(())
}

/// Returns the views that read a column, directly or not. As in PostgreSQL, the column's type may
/// not change if they are all plain views, which cost nothing to create again.
pub fn views_to_retype(
    ddl: &DdlContext,
    table: &Relation,
    column: ColumnId,
) -> Result<Vec<RelationId>> {
    let (catalog, mut readers) = (ddl.catalog(), users_of(ddl, table, column));
    readers.retain(|user| user.query().is_some());
    let views =
        readers.iter().flat_map(|it| [it.id].into_iter().chain(catalog.views_built_on(it.id)));
    let views = Vec::from_iter(views.collect::<BTreeSet<_>>());
    match readers.first() {
        Some(view) if !views.iter().any(|id| is_materialized(&catalog, *id)) => {
            Err(used_by(ddl, view))
        }
        _ => Ok(views),
    }
}

pub fn used_by(ddl: &DdlContext, user: &Relation) -> Error {
    let user = ddl.describe(user);
    Error::unsupported(format!("altering the type of a column that is used by {user}"))
}

/// Passes the new type of a local table's column on to the views that read it. They and their
/// indexes, which may be this transaction's own, are rebuilt after the commit.
pub fn retype_views(ddl: &DdlContext, table: RelationId, views: &[RelationId]) -> Result<()> {
    if views.is_empty() {
        return Ok(());
    }
    pass_on_types(ddl, table)?;
    views.iter().try_for_each(|view| review_view(ddl, *view))?;
    rebuild_views(ddl, views)
}

/// Discards the plans of these views and of their indexes, which are rebuilt after the commit.
pub fn rebuild_views(ddl: &DdlContext, views: &[RelationId]) -> Result<()> {
    let catalog = ddl.catalog();
    let indexes = views.iter().flat_map(|view| catalog.indexes_on(*view)).map(|(it, _)| it.id);
    for id in views.iter().copied().chain(indexes) {
        ddl.lock_exclusively(&*ddl.relation(id)?)?;
        if let Some(job) = catalog.job(id) {
            unplan(ddl, job);
        } else if let Some(planned) = ddl.host.planned_job(id) {
            stage_unplanned(ddl, &planned)?;
        }
    }
    Ok(())
}

fn unplan(ddl: &DdlContext, job: &Job) {
    // A foreground job would be abandoned, so it goes on in the background.
    let job = Job { options: JobOptions { is_background: true, ..job.options }, ..job.clone() };
    ddl.catalog().unplanned(&job).into_iter().for_each(|change| ddl.stage(change));
}

/// Checks that a view can be kept with its new input types, and notes what it now does with time
/// zones.
fn review_view(ddl: &DdlContext, view: RelationId) -> Result<()> {
    let (catalog, relation) = (ddl.catalog(), ddl.relation(view)?);
    let Some(old) = relation.query() else { return Ok(()) };
    let mut definition = old.clone();
    definition.zone = inherited_zone(ddl, &relation);
    let (binder, is_materialized) = (ddl.binder(&catalog), is_materialized(&catalog, view));
    let query = binder.bind_view(&definition)?.query;
    definition.zone_use = Some(binder.zone_use(&definition, &query, is_materialized)?);
    if is_materialized {
        // The job is planned again only after the commit, when it is too late to refuse.
        plan_view(query, &*ddl.host.facts(), &definition.zone)?;
    }
    if definition.zone_use == old.zone_use {
        return Ok(());
    }
    ddl.edit(view, |view| {
        view.definitions_mut().into_iter().for_each(|it| it.clone_from(&definition))
    })
}
