//! CREATE OR REPLACE of a view that has a job, or that feeds one.
//!
//! A job cannot change its plan while its view is being read. So each materialized view that the
//! change reaches gets a *successor*: a new relation with the same name, owner, grants, comments,
//! options and indexes. The transaction drops the old relations and creates the successors. Its
//! commit then fills them unpublished, and switches all the names in one epoch, as for any DDL.
//!
//! A plain view has no state, so it keeps its id, and only its resolved names move on.

use std::ops::ControlFlow;

use sqlparser::ast::{self, Visit, Visitor};

use super::DdlContext;
use super::authorize::check_may_read;
use super::index::stage_index_job;
use super::job::{inherited_options, job_of};
use super::retype::current_columns;
use super::view::stage_view_job;
use super::view_options::inherited_zone;
use crate::catalog::{
    CatalogChange, Column, Definition, EntryId, FunctionBody, FunctionType, IndexKey, JobOptions,
    MaterializedView, Relation, RelationKind, SqlFunction,
};
use crate::error::{Error, Result, bail, sql_error};
use crate::parser::{name_parts, parse_query};
use crate::plan::{ColumnId, RelationId};
use crate::types::TimeZone;

/// The new query of a materialized view, with the columns and the job that go with it.
pub struct Replacement {
    pub definition: Definition,
    pub columns: Vec<Column>,
    pub options: JobOptions,
    pub statement: String,
}

/// A view that is built on the replaced one, and the time zone that it is to have afterwards.
type Downstream = (RelationId, TimeZone);

pub fn replace_materialized_view(ddl: &DdlContext, id: RelationId, new: Replacement) -> Result<()> {
    let downstream = lock_downstream(ddl, id, &new.definition)?;
    stage_successor(ddl, &*ddl.relation(id)?, new)?;
    pass_on(ddl, downstream)
}

/// Replaces a materialized view by one with the same query, in which a function has changed.
pub fn refill(ddl: &DdlContext, id: RelationId) -> Result<()> {
    let (view, (statement, options)) = (ddl.relation(id)?, job_of(ddl, id)?);
    let old = view.query().ok_or_else(|| Error::internal("a view has no query"))?;
    let definition = Definition { zone: inherited_zone(ddl, &view), ..old.clone() };
    let definition = ddl.binder(&ddl.catalog()).pin_view(&definition)?;
    // The new body runs at once and for the view's owner, so its author must be allowed to read its inputs.
    let named = definition.resolved_names.iter().filter(|it| !it.needs.is_empty());
    let added = named.filter(|it| old.resolved_names.iter().all(|old| old.written != it.written));
    check_may_read(ddl, added.map(|it| it.relation))?;
    let (columns, options) = (view.columns.clone(), inherited_options(ddl, options));
    replace_materialized_view(ddl, id, Replacement { definition, columns, options, statement })
}

/// Other views may read the old columns, so the new query can only add columns after them.
pub fn replace_plain_view(
    ddl: &DdlContext,
    old: &Relation,
    mut definition: Definition,
    columns: Vec<Column>,
) -> Result<()> {
    check_columns_are_kept(old, &columns)?;
    let downstream = lock_downstream(ddl, old.id, &definition)?;
    let catalog = ddl.catalog();
    // A materialized view runs the new query at once, and its errors would tell of hidden rows.
    if downstream.iter().any(|(id, _)| catalog.job(*id).is_some()) {
        let named = definition.resolved_names.iter().filter(|it| !it.needs.is_empty());
        check_may_read(ddl, named.map(|it| it.relation))?;
    }
    let binder = ddl.binder(&catalog);
    let query = binder.bind_view(&definition)?.query;
    definition.zone_use = Some(binder.zone_use(&definition, &query, false)?);
    // Deployment scripts repeat this statement, and should not refill views for nothing.
    if old.query() == Some(&definition) {
        return Ok(());
    }
    ddl.edit(old.id, |view| {
        view.columns.extend(columns.into_iter().skip(old.columns.len()));
        view.kind = RelationKind::View(definition);
    })?;
    pass_on(ddl, downstream)
}

fn check_columns_are_kept(old: &Relation, columns: &[Column]) -> Result<()> {
    if columns.len() < old.columns.len() {
        bail!(InvalidTableDefinition, "cannot drop columns from view");
    }
    for (old, new) in old.columns.iter().zip(columns) {
        let name = &old.name;
        if *name != new.name {
            let new = &new.name;
            bail!(
                InvalidTableDefinition,
                "cannot change name of view column \"{name}\" to \"{new}\""
            );
        }
        let (from, to) = (old.typmod.format(old.ty), new.typmod.format(new.ty));
        if from != to {
            bail!(
                InvalidTableDefinition,
                "cannot change data type of view column \"{name}\" from {from} to {to}"
            );
        }
    }
    Ok(())
}

/// Returns the views that are built on a view, upstream first. Its new definition may read none.
fn lock_downstream(ddl: &DdlContext, id: RelationId, new: &Definition) -> Result<Vec<Downstream>> {
    let (view, downstream) = (ddl.relation(id)?, ddl.catalog().views_built_on(id));
    ddl.lock_exclusively(&view)?;
    if new.resolved_names.iter().any(|it| it.relation == id || downstream.contains(&it.relation)) {
        bail!(InvalidObjectDefinition, "infinite recursion detected in view \"{}\"", view.name);
    }
    let lock = |id| {
        let view = ddl.relation(id)?;
        ddl.lock_exclusively(&view)?;
        Ok((id, inherited_zone(ddl, &view)))
    };
    downstream.into_iter().map(lock).collect()
}

/// Makes each of these views, whose inputs have been replaced, follow the new definitions.
fn pass_on(ddl: &DdlContext, downstream: Vec<Downstream>) -> Result<()> {
    for (id, zone) in downstream {
        let view = ddl.relation(id)?;
        let columns = current_columns(ddl, &view)?;
        if let RelationKind::MaterializedView(MaterializedView { definition, .. }) = &view.kind {
            let (statement, options) = job_of(ddl, id)?;
            let (definition, options) =
                (Definition { zone, ..definition.clone() }, inherited_options(ddl, options));
            stage_successor(ddl, &view, Replacement { definition, columns, options, statement })?;
        } else if let RelationKind::View(old) = &view.kind {
            let (catalog, mut new) = (ddl.catalog(), Definition { zone, ..old.clone() });
            let binder = ddl.binder(&catalog);
            // A column's new type may have turned one of the view's strings into a `timestamptz`.
            new.zone_use = Some(binder.zone_use(&new, &binder.bind_view(&new)?.query, false)?);
            if columns != view.columns || new.zone_use != old.zone_use {
                ddl.edit(id, |view| {
                    (view.columns, view.kind) = (columns, RelationKind::View(new))
                })?;
            }
        }
    }
    Ok(())
}

/// Drops a materialized view and stages its successor, to which all its dependents then refer.
fn stage_successor(ddl: &DdlContext, old: &Relation, new: Replacement) -> Result<()> {
    let Replacement { definition, mut columns, options, statement } = new;
    for column in &mut columns {
        column.comment = old.column_named(&column.name).and_then(|(_, old)| old.comment.clone());
    }
    let view = MaterializedView {
        definition,
        key: None,
        order: Vec::new(),
        first_id: Some(old.first_id()),
    };
    let (id, kind) = (RelationId(ddl.host.new_id()?), RelationKind::MaterializedView(view));
    let new = Relation { id, columns, kind, ..old.clone() };
    let catalog = ddl.catalog();
    ddl.stage(CatalogChange::Delete(EntryId::Relation(old.id)));
    ddl.stage(new.clone());
    redirect_functions(ddl, old, &new)?;
    stage_view_job(ddl, id, statement, options)?;

    // The meta coprocessor removes a job's internal tables with the job.
    let is_internal = |it: &Relation| matches!(it.kind, RelationKind::Internal(_));
    for dependent in catalog.dependents(old.id).filter(|it| it.is_published && !is_internal(it)) {
        ddl.lock_exclusively(dependent)?;
        let mut moved = redirected(ddl, dependent, old, &new)?;
        let Some(method) = moved.as_index().map(|index| index.form.method) else {
            ddl.stage(moved);
            continue;
        };
        moved.columns = current_columns(ddl, &moved)?;
        if method.is_only_recorded() {
            ddl.stage(moved);
            continue;
        }
        let (statement, options) = job_of(ddl, dependent.id)?;
        let id = RelationId(ddl.host.new_id()?);
        ddl.stage(CatalogChange::Delete(EntryId::Relation(dependent.id)));
        ddl.stage(Relation { id, ..moved });
        stage_index_job(ddl, id, statement, inherited_options(ddl, options))?;
    }
    Ok(())
}

/// Makes the functions whose signatures or standard bodies name `old` refer to `new` instead.
fn redirect_functions(ddl: &DdlContext, old: &Relation, new: &Relation) -> Result<()> {
    for function in ddl.catalog().functions().filter(|it| it.relations().any(|it| it.0 == old.id)) {
        let mut function = SqlFunction::clone(function);
        let types = function.parameters.iter_mut().map(|parameter| &mut parameter.ty);
        for ty in types.chain([&mut function.returns]) {
            if *ty == FunctionType::Row(old.id) {
                *ty = FunctionType::Row(new.id);
            }
        }
        if let FunctionBody::Standard { query, .. } = &mut function.body {
            // The body follows the columns as a view with that query would.
            let kind = RelationKind::View((**query).clone());
            let view = Relation::new(old.id, function.schema, &function.name, Vec::new(), kind);
            redirected(ddl, &view, old, new)?
                .query()
                .into_iter()
                .for_each(|it| query.as_mut().clone_from(it));
        }
        ddl.stage(function);
    }
    Ok(())
}

/// Returns `dependent` as it is once it refers to `new` instead of `old`. Columns are matched by
/// name, and keep their old order in its definitions, so a star gives what it gave before.
fn redirected(
    ddl: &DdlContext,
    dependent: &Relation,
    old: &Relation,
    new: &Relation,
) -> Result<Relation> {
    let moved = |id: ColumnId| Some(new.column_named(&old.column(id)?.name)?.0);
    let require = |id: ColumnId| moved(id).ok_or_else(|| lost_column(ddl, dependent, old, id));
    let mut redirected = dependent.clone();
    for definition in redirected.definitions_mut() {
        let query = dependent.query().map(|query| parse_query(&query.sql)).transpose()?;
        for resolved in definition.resolved_names.iter_mut().filter(|it| it.relation == old.id) {
            let aliased = query.as_ref().map_or(0, |it| aliased_columns(it, &resolved.written));
            resolved.columns.iter().take(aliased).try_for_each(|(_, id)| require(*id).map(drop))?;
            resolved.relation = new.id;
            resolved.used = resolved.used.iter().copied().map(require).collect::<Result<_>>()?;
            resolved.columns.retain_mut(|(_, id)| moved(*id).map(|new| *id = new).is_some());
        }
    }
    if let RelationKind::Index(index) = &mut redirected.kind {
        index.on = new.id;
        for (key, _) in &mut index.keys {
            if let IndexKey::Column(id) = key {
                *id = require(*id)?;
            }
        }
    }
    Ok(redirected)
}

fn lost_column(ddl: &DdlContext, dependent: &Relation, view: &Relation, id: ColumnId) -> Error {
    let (column, dependent) = (&view.columns[usize::from(id.0)].name, ddl.describe(dependent));
    let column = format!("column {column} of materialized view {}", view.name);
    sql_error!(
        DependentObjectsStillExist,
        "cannot drop {column} because other objects depend on it"
    )
    .with_detail(format!("{dependent} depends on {column}"))
    .with_hint(format!("Keep the column, or first drop or replace {dependent}."))
}

/// Counts the leading columns of a relation that a query names by position, as in `v AS x (a, b)`.
/// Without one of them, the names would mean other columns.
fn aliased_columns(query: &ast::Query, written: &[String]) -> usize {
    struct Aliases<'a>(&'a [String], usize);

    impl Visitor for Aliases<'_> {
        type Break = ();

        fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<()> {
            if let ast::TableFactor::Table { name, alias: Some(alias), .. } = factor
                && name_parts(name).is_ok_and(|name| name == self.0)
            {
                self.1 = self.1.max(alias.columns.len());
            }
            ControlFlow::Continue(())
        }
    }

    let mut aliases = Aliases(written, 0);
    let _ = query.visit(&mut aliases);
    aliases.1
}
