//! The tables of `freshet_catalog`: jobs, and the fragments, actors and state that run them.

use std::sync::Arc;
use std::time::Duration;

use super::table::{SystemTable, table};
use super::{Sizes, Sources, create_statement};
use crate::access::jobs_seen_by;
use crate::catalog::{Catalog, Ending, Job, Parallelism, Privileges, Relation, RelationKind};
use crate::error::{Error, Result};
use crate::plan::fragment::Distribution;
use crate::types::{Datum, Interval, Row};

pub(super) const TABLES: &[SystemTable] = &[
    table(
        11_100,
        "jobs",
        "id int4, name text, statement text, background bool, state text, rows_done int8,
         rows_total int8, rows_per_second float8, eta interval, rate_limit int8,
         started_at timestamptz, ended_at timestamptz, error text, progress text",
        jobs,
    ),
    table(
        11_101,
        "fragments",
        "fragment_id int4, job_id int4, distribution text, vnode_count int4, parallelism int4,
         flags text[], upstream_fragment_ids int4[]",
        fragments,
    ),
    table(
        11_102,
        "actors",
        "actor_id int4, fragment_id int4, job_id int4, worker int4, vnode_count int4,
         backfill_done bool",
        actors,
    ),
    table(
        11_103,
        "internal_tables",
        "id int4, name text, job_id int4, fragment_id int4, vnode_count int4",
        internal_tables,
    ),
    table(
        11_104,
        "relations",
        "id int4, schema_name text, name text, kind text, definition text, is_creating bool,
         parallelism text, vnode_count int4, row_count int8",
        relations,
    ),
    table(
        11_105,
        "views",
        "id int4, schema_name text, name text, frontier int8, lag interval, busy_seconds float8,
         error text",
        views,
    ),
];

fn jobs(sources: &Sources) -> Result<Vec<Row>> {
    let rows = jobs_seen_by(sources.server.meta, &sources.user())?.into_iter().map(|status| {
        let job = &status.job;
        // The estimate is cut to whole seconds, because it is no more exact than that.
        let eta = status.eta.map(|eta| interval(Duration::from_secs(eta.as_secs())));
        vec![
            int4(job.id.0),
            status.name.into(),
            job.statement.as_str().into(),
            job.options.is_background.into(),
            status.state.into(),
            int8(status.progress.rows_done),
            int8(status.progress.rows_total),
            status.rows_per_second.into(),
            eta.unwrap_or_default(),
            job.options.rate_limit.map(int8).unwrap_or_default(),
            Datum::Timestamptz(job.started_at),
            status.ended_at.map(Datum::Timestamptz).unwrap_or_default(),
            status.error.into(),
            status.progress.to_string().into(),
        ]
    });
    Ok(rows.collect())
}

fn fragments(&Sources { catalog, .. }: &Sources) -> Result<Vec<Row>> {
    let rows = catalog.fragments().map(|fragment| {
        let is_single = match fragment.distribution {
            Distribution::Single => true,
            Distribution::Hash => false,
            Distribution::Upstream(_) => fragment.vnode_count == 1,
        };
        let actors = catalog.mapping(fragment.id).map_or(0, |mapping| mapping.actors.len());
        vec![
            int4(fragment.id.0),
            int4(fragment.job.0),
            if is_single { "single" } else { "hash" }.into(),
            int4(fragment.vnode_count),
            int4(actors as u32),
            Datum::array(fragment.flags.names().map(Datum::from).collect()),
            Datum::array(fragment.upstream.iter().map(|id| int4(id.0)).collect()),
        ]
    });
    Ok(rows.collect())
}

fn actors(sources: &Sources) -> Result<Vec<Row>> {
    let mut actors = sources.server.meta.actors()?;
    actors.retain(|status| sources.catalog.job(status.job).is_some());
    let rows = actors.into_iter().map(|status| {
        vec![
            int4(status.actor.id.0),
            int4(status.fragment.0),
            int4(status.job.0),
            int4(status.actor.worker),
            int4(status.vnode_count),
            status.backfill_done.into(),
        ]
    });
    Ok(rows.collect())
}

fn internal_tables(sources: &Sources) -> Result<Vec<Row>> {
    let rows = sources.catalog.relations().filter_map(|relation| {
        let RelationKind::Internal(table) = &relation.kind else { return None };
        Some(vec![
            int4(relation.id.0),
            relation.name.as_str().into(),
            int4(table.job.0),
            int4(table.fragment.0),
            int4(table.vnode_count),
        ])
    });
    Ok(rows.collect())
}

/// Lists the relations that users made.
fn relations(&Sources { server, catalog, snapshot, .. }: &Sources) -> Result<Vec<Row>> {
    let sizes = Sizes { catalog, snapshot, maintainer: server.maintainer };
    let listed = catalog.relations().filter(|relation| {
        let is_internal = matches!(relation.kind, RelationKind::Internal(_));
        relation.id.0 >= Catalog::FIRST_USER_ID && relation.is_published && !is_internal
    });
    let rows = listed.map(|relation| {
        let job = catalog.job(relation.id).map(|job| &**job);
        // Any worker may scan a table.
        let spread = match relation.as_table() {
            Some(table) => Some((Parallelism::Adaptive, table.key.vnode_count)),
            None => job.map(|job| (job.options.parallelism, job.options.vnode_count)),
        };
        let rows = relation.storage_key().map(|_| int8(sizes.row_count(relation.id)));
        Ok(vec![
            int4(relation.id.0),
            catalog.schema(relation.schema).map(|schema| schema.name.as_str()).into(),
            relation.name.as_str().into(),
            relation.noun().into(),
            create_statement(catalog, relation)?.into(),
            catalog.job_or_copy(relation.id).is_some_and(Job::is_unfinished).into(),
            spread.map(|(parallelism, _)| parallelism.to_string()).into(),
            spread.map(|(_, vnodes)| int4(vnodes)).unwrap_or_default(),
            rows.unwrap_or_default(),
        ])
    });
    rows.collect()
}

/// Lists the materialized views without waiting for any. A view whose job is not running has
/// neither a frontier nor a lag.
fn views(sources: &Sources) -> Result<Vec<Row>> {
    let (catalog, user) = (sources.catalog, sources.user());
    let is_view = |it: &&Arc<Relation>| {
        it.is_published && matches!(it.kind, RelationKind::MaterializedView(_))
    };
    let rows = catalog.relations().filter(is_view).map(|view| {
        let status = sources.server.maintainer.status(view.id);
        let failure = || match &catalog.ended_job(view.id)?.ending {
            Ending::Failed(error) => Some(error.clone()),
            Ending::Finished | Ending::Cancelled => None,
        };
        let error = status.as_ref().map_or_else(failure, |status| status.version.error.clone());
        // A message may quote a row's value.
        let shown = |error: Error| match user.require(&**view, Privileges::SELECT) {
            Ok(()) => error.message.clone(),
            Err(_) => "<insufficient privilege>".into(),
        };
        vec![
            int4(view.id.0),
            catalog.schema(view.schema).map(|schema| schema.name.as_str()).into(),
            view.name.as_str().into(),
            status.as_ref().and_then(|it| it.frontier).map(|it| int8(it.0)).unwrap_or_default(),
            status.as_ref().map(|status| interval(status.lag)).unwrap_or_default(),
            status.as_ref().map(|status| status.busy.as_secs_f64()).into(),
            error.map(shown).into(),
        ]
    });
    Ok(rows.collect())
}

pub(super) fn int4(value: u32) -> Datum {
    Datum::Int4(value as i32)
}

pub(super) fn interval(time: Duration) -> Datum {
    let micros = time.as_micros().try_into().unwrap_or(i64::MAX);
    Datum::Interval(Interval { months: 0, days: 0, micros })
}

pub(super) fn int8(value: u64) -> Datum {
    Datum::Int8(value.try_into().unwrap_or(i64::MAX))
}
