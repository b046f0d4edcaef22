//! CREATE VIEW and CREATE MATERIALIZED VIEW.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::authorize::{check_may_run, require_on_schema, require_ownership};
use super::column::columns_of_query;
use super::names::{check_kind, claim_name, create_relation, resolve_new_name};
use super::{DdlContext, DdlOutcome, PlannedJob};
use crate::catalog::{
    Column, Definition, JobOptions, MaterializedView, Privileges, Relation, RelationKind,
};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::parser::{CreateView, Name, NamedOption, ObjectKind, is_temporary_name, temporary_name};
use crate::plan::fragment::{JobGraph, costly_clock, plan_view};
use crate::plan::{Query, RelationId};

pub fn create_view(ddl: &DdlContext, view: &CreateView) -> Result<DdlOutcome> {
    let new_name = resolve_new_name(ddl, &view_name(ddl, view)?)?;
    let replaced = ddl.catalog().relation_named(new_name.schema, &new_name.name).cloned();
    let replaced = replaced.filter(|_| view.or_replace);
    if replaced.is_none() && !claim_name(ddl, &new_name, view.if_not_exists)? {
        return Ok(DdlOutcome::Done);
    }
    let (query, definition, columns) = define_view(ddl, view)?;
    if !view.materialized {
        refuse(!view.options.is_empty(), "WITH options on a view")?;
        match replaced {
            Some(old) => replace_view(ddl, &old, definition, columns),
            None => {
                create_relation(ddl, new_name, columns, RelationKind::View(definition)).map(drop)
            }
        }?;
        return Ok(DdlOutcome::Done);
    }
    if ddl.catalog().is_temporary(new_name.schema) || reads_temporary(ddl, &definition) {
        bail!(FeatureNotSupported, "materialized views must not use temporary tables or views");
    }
    let (options, graph) = (view_job_options(ddl, &view.options)?, plan_job(ddl, query)?);
    if let Some(notice) = costly_clock(&graph, &*ddl.host.facts(), &new_name.name) {
        ddl.notice(notice);
    }
    let order = graph.order.clone();
    let kind = RelationKind::MaterializedView(MaterializedView { definition, key: None, order });
    let relation = create_relation(ddl, new_name, columns, kind)?;
    let statement = ddl.statement_text.to_owned();
    ddl.host.stage_job(PlannedJob { relation, graph, statement, options });
    Ok(DdlOutcome::Job)
}

/// A plain view of something temporary is temporary too.
fn view_name(ddl: &DdlContext, view: &CreateView) -> Result<Name> {
    let may_change =
        ddl.temporaries.schema().is_some() && !view.materialized && !is_temporary_name(&view.name);
    if !may_change || !reads_temporary(ddl, &define_view(ddl, view)?.1) {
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
    let (query, ..) = define_view(ddl, view)?;
    Ok(plan_job(ddl, query)?.explain(&*ddl.host.facts()))
}

fn define_view(ddl: &DdlContext, view: &CreateView) -> Result<(Query, Definition, Vec<Column>)> {
    let (bound, definition) =
        ddl.binder(&ddl.catalog()).define_view(&view.query, &view.query_text)?;
    refuse(!bound.query.written().is_empty(), "a view that writes or locks rows")?;
    if view.materialized {
        check_may_run(ddl, &bound)?;
    }
    // Privileges on a plain view's inputs are checked when it is read, but USAGE on their schemas
    // is checked only now.
    for resolved in &definition.resolved_names {
        require_on_schema(ddl, ddl.relation(resolved.relation)?.schema, Privileges::USAGE)?;
    }
    Ok((bound.query, definition, columns_of_query(bound.columns, &view.columns)?))
}

fn plan_job(ddl: &DdlContext, query: Query) -> Result<JobGraph> {
    for id in query.relations() {
        let upstream = ddl.relation(id)?;
        // Only tables and materialized views report their changes to a job.
        if !matches!(upstream.kind, RelationKind::Table(_) | RelationKind::MaterializedView(_)) {
            let upstream = ddl.describe(&upstream);
            return Err(Error::unsupported(format!("a materialized view that reads {upstream}")));
        }
    }
    plan_view(query, &*ddl.host.facts(), ddl.env.time_zone())
}

fn view_job_options(ddl: &DdlContext, given: &[NamedOption]) -> Result<JobOptions> {
    let mut options = ddl.job_options;
    for NamedOption { name, value } in given {
        let value = value.as_deref().unwrap_or_default();
        if name == "max_lag" {
            options.max_lag = Some(ddl.host.parse_duration("max_lag", value)?);
            continue;
        }
        if name != "backfill_rate_limit" {
            bail!(InvalidParameterValue, "unrecognized parameter \"{name}\"");
        }
        let Ok(limit) = value.parse::<i64>() else {
            bail!(InvalidParameterValue, "invalid value for integer option \"{name}\": {value}");
        };
        options.rate_limit = limit.try_into().ok();
    }
    Ok(options)
}

/// Other views may read the old columns, so the new query can only add columns after them.
fn replace_view(
    ddl: &DdlContext,
    old: &Relation,
    definition: Definition,
    columns: Vec<Column>,
) -> Result<()> {
    require_ownership(ddl, old)?;
    check_kind(old, ObjectKind::View)?;
    ddl.lock_exclusively(old)?;
    if columns.len() < old.columns.len() {
        bail!(InvalidTableDefinition, "cannot drop columns from view");
    }
    for (old, new) in old.columns.iter().zip(&columns) {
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
    // A materialized view downstream would go on computing the old query.
    refuse(feeds_a_job(ddl, old.id), "replacing a view under a materialized view")?;
    let downstream = downstream_of(ddl, old.id);
    let is_cyclic = |id| id == old.id || downstream.contains_key(&id);
    if definition.resolved_names.iter().any(|resolved| is_cyclic(resolved.relation)) {
        let name = &old.name;
        bail!(InvalidObjectDefinition, "infinite recursion detected in view \"{name}\"");
    }
    ddl.edit(old.id, |view| {
        view.columns.extend(columns.into_iter().skip(old.columns.len()));
        view.kind = RelationKind::View(definition);
    })
}

/// Whether a materialized view reads the relation, directly or not.
pub fn feeds_a_job(ddl: &DdlContext, relation: RelationId) -> bool {
    let downstream = downstream_of(ddl, relation);
    downstream.values().any(|it| matches!(it.kind, RelationKind::MaterializedView(_)))
}

fn downstream_of(ddl: &DdlContext, relation: RelationId) -> BTreeMap<RelationId, Arc<Relation>> {
    let catalog = ddl.catalog();
    let (mut found, mut pending) = (BTreeMap::new(), vec![relation]);
    while let Some(next) = pending.pop() {
        for dependent in catalog.dependents(next).filter(|it| it.parent().is_none()) {
            if found.insert(dependent.id, dependent.clone()).is_none() {
                pending.push(dependent.id);
            }
        }
    }
    found
}
