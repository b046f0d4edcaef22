//! CREATE VIEW and CREATE MATERIALIZED VIEW.

use super::authorize::{check_may_run, may_read, require_on_schema, require_ownership};
use super::column::columns_of_query;
use super::job::stage_job;
use super::names::{check_kind, claim_name, create_relation, resolve_new_name};
use super::options::settings;
use super::replace::{Replacement, replace_materialized_view, replace_plain_view};
use super::view_options::ViewOptions;
use super::{DdlContext, DdlOutcome, PlannedJob};
use crate::binder::BindContext;
use crate::catalog::{
    Catalog, Column, Definition, JobOptions, MaterializedView, Privileges, RelationKind,
};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::meta::planned_key;
use crate::parser::{CreateView, Name, ObjectKind, is_temporary_name, temporary_name};
use crate::plan::fragment::{JobGraph, costly_clock, plan_view};
use crate::plan::{Query, RelationId};
use crate::types::TimeZone;

pub fn create_view(ddl: &DdlContext, view: &CreateView) -> Result<DdlOutcome> {
    let new_name = resolve_new_name(ddl, &view_name(ddl, view)?)?;
    let replaced = ddl.catalog().relation_named(new_name.schema, &new_name.name).cloned();
    let replaced = replaced.filter(|_| view.or_replace);
    if let Some(old) = &replaced {
        require_ownership(ddl, old)?;
        let kind = if view.materialized { ObjectKind::MaterializedView } else { ObjectKind::View };
        check_kind(old, kind)?;
    } else if !claim_name(ddl, &new_name, view.if_not_exists)? {
        return Ok(DdlOutcome::Done);
    }
    let options = match &replaced {
        Some(old) if view.materialized => ViewOptions::inherited_from(ddl, old)?,
        _ => ViewOptions::of_session(ddl, view.materialized),
    };
    let ViewOptions { zone, job, heap_parameters } =
        options.with(ddl, &settings(&view.options)?)?;
    let (query, mut definition, columns) = define_view(ddl, view, &zone)?;
    let Some(options) = job else {
        if let Some(old) = replaced {
            return replace_plain_view(ddl, &old, definition, columns).map(|()| DdlOutcome::Done);
        }
        let zone_use = ddl.binder(&ddl.catalog()).zone_use(&definition, &query, false)?;
        definition.zone_use = Some(zone_use);
        create_relation(ddl, new_name, columns, RelationKind::View(definition))?;
        return Ok(DdlOutcome::Done);
    };
    let statement = ddl.statement_text.to_owned();
    if let Some(old) = replaced {
        ddl.edit(old.id, |view| view.heap_parameters = heap_parameters)?;
        let definition = ddl.binder(&ddl.catalog()).pin_view(&definition)?;
        let new = Replacement { definition, columns, options, statement };
        return replace_materialized_view(ddl, old.id, new).map(|()| DdlOutcome::Done);
    }
    let view = MaterializedView { definition, key: None, order: Vec::new(), first_id: None };
    let id = create_relation(ddl, new_name, columns, RelationKind::MaterializedView(view))?;
    ddl.edit(id, |view| view.heap_parameters = heap_parameters)?;
    stage_view_job(ddl, id, statement, options).map(|()| DdlOutcome::Job)
}

/// Plans the job of a materialized view that has just been staged.
pub fn stage_view_job(
    ddl: &DdlContext,
    id: RelationId,
    statement: String,
    options: JobOptions,
) -> Result<()> {
    let (catalog, view) = (ddl.catalog(), ddl.relation(id)?);
    let definition = view.query().ok_or_else(|| Error::internal("a view has no query"))?;
    let binder = ddl.binder(&catalog);
    let definition = &binder.pin_view(definition)?;
    let query = binder.bind_view(definition)?.query;
    let scans_temporary = |id| catalog.relation(id).is_some_and(|it| ddl.is_temporary(it));
    if ddl.is_temporary(&view)
        || reads_temporary(ddl, definition)
        || query.relations().into_iter().any(scans_temporary)
    {
        bail!(FeatureNotSupported, "materialized views must not use temporary tables or views");
    }
    let zone_use = binder.zone_use(definition, &query, true)?;
    let graph = plan_job(ddl, query, &definition.zone)?;
    if let Some(notice) = costly_clock(&graph, &*ddl.host.facts(), &view.name) {
        ddl.notice(notice);
    }
    ddl.edit(id, |relation| {
        if let RelationKind::MaterializedView(view) = &mut relation.kind {
            view.definition = Definition { zone_use: Some(zone_use), ..definition.clone() };
            view.order.clone_from(&graph.order);
            view.key = planned_key(&graph, &options, &catalog);
        }
    })?;
    let inputs = definition.resolved_names.iter().filter(|it| !it.needs.is_empty());
    let is_secret = !may_read(ddl, inputs.map(|it| it.relation));
    stage_job(ddl, PlannedJob { relation: id, graph, statement, options, is_secret })
}

/// A plain view of something temporary is temporary too.
fn view_name(ddl: &DdlContext, view: &CreateView) -> Result<Name> {
    let may_change =
        ddl.temporaries.schema().is_some() && !view.materialized && !is_temporary_name(&view.name);
    if !may_change || !reads_temporary(ddl, &define_view(ddl, view, ddl.env.time_zone())?.1) {
        return Ok(view.name.clone());
    }
    let name = view.name.join(".");
    ddl.notice(sql_error!(SuccessfulCompletion, "view \"{name}\" will be a temporary view"));
    temporary_name(view.name.clone())
}

fn reads_temporary(ddl: &DdlContext, definition: &Definition) -> bool {
    let mut relations = definition
        .resolved_names
        .iter()
        .filter_map(|resolved| ddl.relation(resolved.relation).ok());
    relations.any(|relation| ddl.is_temporary(&relation))
}

pub fn explain_view(ddl: &DdlContext, view: &CreateView) -> Result<Vec<String>> {
    let zone = ViewOptions::of_session(ddl, true).with(ddl, &settings(&view.options)?)?.zone;
    let (query, ..) = define_view(ddl, view, &zone)?;
    Ok(plan_job(ddl, query, &zone)?.explain(&*ddl.host.facts()))
}

fn define_view(
    ddl: &DdlContext,
    view: &CreateView,
    zone: &TimeZone,
) -> Result<(Query, Definition, Vec<Column>)> {
    let catalog = ddl.catalog();
    // Its literals are read as the session reads any, whatever styles the view is to have.
    let as_written = &zone.with_styles(ddl.env.time_zone().styles);
    let binder = BindContext { zone: as_written, ..ddl.binder(&catalog) };
    let (bound, mut definition) = binder.define_view(&view.query, &view.query_text)?;
    if view.materialized {
        definition.zone.styles = zone.styles;
    }
    refuse(!bound.query.written().is_empty(), "a view that writes or locks rows")?;
    if view.materialized {
        check_may_run(ddl, &bound)?;
    }
    // Privileges on a plain view's inputs are checked when it is read, but USAGE on their schemas
    // is checked only now.
    for resolved in &definition.resolved_names {
        require_on_schema(ddl, ddl.relation(resolved.relation)?.schema, Privileges::USAGE)?;
    }
    for function in definition.functions().filter_map(|id| catalog.function(id)) {
        require_on_schema(ddl, function.schema, Privileges::USAGE)?;
    }
    Ok((bound.query, definition, columns_of_query(bound.columns, &view.columns)?))
}

fn plan_job(ddl: &DdlContext, query: Query, zone: &TimeZone) -> Result<JobGraph> {
    for id in query.relations() {
        let upstream = ddl.relation(id)?;
        // Only tables and materialized views report their changes to a job.
        if !matches!(upstream.kind, RelationKind::Table(_) | RelationKind::MaterializedView(_)) {
            let upstream = ddl.describe(&upstream);
            return Err(Error::unsupported(format!("a materialized view that reads {upstream}")));
        }
    }
    plan_view(query, &*ddl.host.facts(), zone)
}

/// Whether a materialized view reads the relation, directly or not.
pub fn feeds_a_job(ddl: &DdlContext, relation: RelationId) -> bool {
    let catalog = ddl.catalog();
    let mut downstream = catalog.views_built_on(relation).into_iter();
    downstream.any(|id| is_materialized(&catalog, id))
}

pub fn is_materialized(catalog: &Catalog, id: RelationId) -> bool {
    catalog.relation(id).is_some_and(|it| matches!(it.kind, RelationKind::MaterializedView(_)))
}
