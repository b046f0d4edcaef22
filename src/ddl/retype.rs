//! Passes a new type of a followed table's column on to the views and indexes that read it.

use std::collections::VecDeque;

use super::DdlContext;
use super::alter_table::users_of;
use super::column::columns_of_query;
use super::rows::restate_rows;
use crate::catalog::{Column, IndexKey, Job, JobOptions, Relation};
use crate::error::{Error, Result};
use crate::plan::{ColumnId, RelationId};
use crate::types::{DataType, Datum};

/// Gives the columns of all that is built on a relation the types that their definitions now yield.
pub fn pass_on_types(ddl: &DdlContext, relation: RelationId) -> Result<()> {
    let mut changed = VecDeque::from([relation]);
    while let Some(input) = changed.pop_front() {
        for dependent in ddl.catalog().dependents(input) {
            let columns = current_columns(ddl, dependent).map_err(|error| {
                let dependent = ddl.describe(dependent);
                Error::new(
                    error.state,
                    format!("{dependent} cannot take a column's new type: {error}"),
                )
                .with_hint(format!("Drop {dependent}."))
            })?;
            if columns != dependent.columns {
                ddl.edit(dependent.id, |dependent| dependent.columns = columns)?;
                changed.push_back(dependent.id);
            }
        }
    }
    Ok(())
}

fn current_columns(ddl: &DdlContext, relation: &Relation) -> Result<Vec<Column>> {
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
    for job in
        jobs.into_iter().filter_map(|id| catalog.job(id)).filter(|job| !catalog.keeps_rows(job))
    {
        // A foreground job would be abandoned, so it goes on in the background.
        let options = JobOptions { is_background: true, ..job.options };
        let job = Job { options, ..(**job).clone() };
        catalog.unplanned(&job).into_iter().for_each(|change| ddl.stage(change));
    }
    Ok(())
}
