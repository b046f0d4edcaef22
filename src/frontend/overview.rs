//! The server at a glance, for the monitor.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use prometheus::Histogram;
use serde::Serialize;

use super::profile::FragmentProfile;
use super::services::Frontend;
use crate::catalog::{Catalog, DatabaseId, Relation, RelationKind};
use crate::config;
use crate::error::Result;
use crate::meta::JobStatus;
use crate::plan::RelationId;
use crate::source::SourceStatus;
use crate::storage::StoreUsage;
use crate::system::{Sizes, create_statement, qualified_name};
use crate::types::quote_identifier;

/// How many of the jobs that have ended are listed.
const RECENT_JOBS: usize = 5;

#[derive(Serialize)]
pub struct Overview {
    pub version: &'static str,
    pub workers: u32,
    pub connections: usize,
    pub commits: u64,
    pub commit_seconds: f64,
    pub commits_under_way: u64,
    /// Why writes are refused, while they are.
    pub refusal: Option<String>,
    pub epochs: u64,
    /// The usage of the table store and the view store together.
    pub store: StoreUsage,
    pub change_log_bytes: u64,
    /// The unfinished jobs, and then those that ended most recently.
    pub jobs: Vec<JobSummary>,
    pub relations: Vec<RelationSummary>,
    pub plain_views: Vec<PlainViewSummary>,
    pub sources: Vec<SourceSummary>,
}

#[derive(Serialize)]
pub struct SourceSummary {
    pub id: u32,
    /// It is empty for `dev`.
    pub database: String,
    pub name: String,
    pub state: &'static str,
    pub position: String,
    pub lag_seconds: Option<f64>,
    pub retained_wal_bytes: Option<u64>,
    pub changes: u64,
    pub error: Option<String>,
    pub hint: Option<String>,
    pub warning: Option<String>,
    pub tables: usize,
    pub stopped_tables: usize,
}

#[derive(Serialize)]
pub struct JobSummary {
    pub id: u32,
    pub name: String,
    /// Like [`RelationSummary::label`], or just the name if the relation is gone.
    pub label: String,
    pub statement: String,
    pub state: &'static str,
    pub has_ended: bool,
    pub rows_done: u64,
    pub rows_total: u64,
    pub rows_per_second: Option<f64>,
    pub eta_seconds: Option<f64>,
    pub error: Option<String>,
}

/// A table, or a relation that a job maintains.
#[derive(Serialize)]
pub struct RelationSummary {
    pub id: u32,
    /// It is empty for `dev`.
    pub database: String,
    pub schema: String,
    pub name: String,
    /// The name with as much of its database and schema as tells it from one in `dev.public`.
    pub label: String,
    pub kind: &'static str,
    pub is_creating: bool,
    pub inputs: BTreeSet<u32>,
    pub rows: u64,
    /// `changes` and `busy_seconds` are counters, which restart whenever the job's meters do.
    pub changes: u64,
    pub busy_seconds: f64,
    /// `frontier` and `lag_seconds` are `None` unless a job is running for the relation.
    pub frontier: Option<u64>,
    pub lag_seconds: Option<f64>,
    /// The error that a read of the view raises.
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct PlainViewSummary {
    pub id: u32,
    pub label: String,
    pub inputs: BTreeSet<u32>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Footprint {
    pub row_bytes: u64,
    pub state_bytes: u64,
}

#[derive(Serialize)]
pub struct Detail {
    pub definition: Option<String>,
    pub fragments: Vec<FragmentProfile>,
    pub actors: Vec<ActorSummary>,
}

#[derive(Serialize)]
pub struct ActorSummary {
    pub id: u32,
    pub fragment: u32,
    pub worker: u32,
    pub vnodes: u32,
    pub backfill_done: Option<bool>,
}

impl Frontend {
    pub fn commit_latency(&self) -> &Histogram {
        &self.committer.meters().latency
    }

    pub fn overview(&self) -> Result<Overview> {
        let (snapshot, catalog) = self.catalogs.snapshot();
        let (mut ended, mut jobs): (Vec<_>, Vec<_>) =
            self.meta.jobs()?.into_iter().partition(|status| status.ended_at.is_some());
        ended.sort_by_key(|status| status.ended_at);
        jobs.extend(ended.into_iter().rev().take(RECENT_JOBS));
        // The lags are read first, because `freshen_all` makes the views catch up.
        let lags = stored(&catalog).map(|it| self.maintainer.status(it.id).map(|it| it.lag));
        let lags: Vec<_> = lags.collect();
        self.maintainer.freshen_all();
        let sizes = Sizes { catalog: &catalog, snapshot: &snapshot, maintainer: &self.maintainer };
        let relations = stored(&catalog).zip(lags).map(|(it, lag)| self.summary(it, &sizes, lag));
        let (mut store, (of_views, change_log_bytes)) =
            (snapshot.store.usage(), self.maintainer.usage());
        store.memtable_bytes += of_views.memtable_bytes;
        store.file_bytes += of_views.file_bytes;
        Ok(Overview {
            version: env!("CARGO_PKG_VERSION"),
            workers: catalog.system.workers,
            connections: self.backends.count(),
            commits: self.commit_latency().get_sample_count(),
            commit_seconds: self.commit_latency().get_sample_sum(),
            commits_under_way: self.committer.meters().commits_under_way(),
            refusal: self.check_health().err().map(|error| error.message.clone()),
            epochs: snapshot.epoch.0 - self.committer.meters().first_epoch.0,
            store,
            change_log_bytes,
            jobs: jobs.into_iter().map(|status| JobSummary::new(status, &catalog)).collect(),
            relations: relations.collect(),
            plain_views: plain_views(&catalog)
                .map(|it| PlainViewSummary {
                    id: it.id.0,
                    label: label(&catalog, it),
                    inputs: inputs(&catalog, it),
                })
                .collect(),
            sources: self
                .sources
                .statuses()
                .into_iter()
                .map(|it| SourceSummary::new(it, &catalog))
                .collect(),
        })
    }

    fn summary(
        &self,
        relation: &Relation,
        sizes: &Sizes,
        lag: Option<Duration>,
    ) -> RelationSummary {
        let (id, catalog, status) =
            (relation.id, sizes.catalog, self.maintainer.status(relation.id));
        let changes = match catalog.fragments_of(id).last().filter(|_| status.is_some()) {
            Some(last) => self.maintainer.meter_of(id, last.id).sent,
            None => self.committer.meters().changes_of(catalog.indexed_table(id).unwrap_or(id)),
        };
        RelationSummary {
            id: id.0,
            database: database_label(catalog, catalog.database_of(relation.schema)),
            schema: catalog.schema(relation.schema).map(|it| it.name.clone()).unwrap_or_default(),
            name: relation.name.clone(),
            label: label(catalog, relation),
            kind: relation.noun(),
            is_creating: catalog.job_or_copy(id).is_some_and(|job| job.is_unfinished()),
            inputs: inputs(catalog, relation),
            rows: sizes.row_count(id),
            changes,
            busy_seconds: status.as_ref().map_or(0.0, |status| status.busy.as_secs_f64()),
            frontier: status.as_ref().and_then(|status| status.frontier).map(|epoch| epoch.0),
            lag_seconds: lag.map(|lag| lag.as_secs_f64()),
            error: status
                .and_then(|it| it.version.error.as_ref().map(|error| error.message.clone())),
        }
    }

    /// Measures every relation. The overview leaves this out, because it reads all unflushed rows.
    pub fn footprints(&self) -> Result<BTreeMap<u32, Footprint>> {
        let (snapshot, catalog) = self.catalogs.snapshot();
        let sizes = Sizes { catalog: &catalog, snapshot: &snapshot, maintainer: &self.maintainer };
        let footprint = |relation: &Relation| {
            let (row_bytes, state_bytes) =
                (sizes.own_bytes(relation)?, sizes.state_bytes(relation)?);
            Ok((relation.id.0, Footprint { row_bytes, state_bytes }))
        };
        stored(&catalog).map(footprint).collect()
    }

    /// Returns `None` if the relation is gone.
    pub fn detail(&self, id: u32) -> Result<Option<Detail>> {
        let (snapshot, catalog) = self.catalogs.snapshot();
        let mut listed = stored(&catalog).chain(plain_views(&catalog));
        let Some(relation) = listed.find(|it| it.id.0 == id) else { return Ok(None) };
        let actors = self.meta.actors()?.into_iter().filter(|status| status.job == relation.id);
        let actors = actors.map(|status| ActorSummary {
            id: status.actor.id.0,
            fragment: status.fragment.0,
            worker: status.actor.worker,
            vnodes: status.vnode_count,
            backfill_done: status.backfill_done,
        });
        let sizes = Sizes { catalog: &catalog, snapshot: &snapshot, maintainer: &self.maintainer };
        Ok(Some(Detail {
            definition: create_statement(
                &catalog.seen_from(catalog.database_of(relation.schema)),
                relation,
            )?,
            fragments: self.profile(RelationId(id), &sizes)?,
            actors: actors.collect(),
        }))
    }

    /// Fails while writes are refused.
    pub fn check_health(&self) -> Result<()> {
        self.committer.check_health().and_then(|()| self.committer.store().check_room())
    }
}

fn stored(catalog: &Catalog) -> impl Iterator<Item = &Relation> {
    let is_stored =
        |it: &&Relation| matches!(it.kind, RelationKind::Table(_)) || catalog.job(it.id).is_some();
    catalog.relations().map(|it| &**it).filter(|it| it.is_published).filter(is_stored)
}

fn plain_views(catalog: &Catalog) -> impl Iterator<Item = &Relation> {
    let views = catalog.relations().filter(|it| matches!(it.kind, RelationKind::View(_)));
    views.map(|it| &**it).filter(|it| it.is_published && it.id.0 >= Catalog::FIRST_USER_ID)
}

fn label(catalog: &Catalog, relation: &Relation) -> String {
    let is_public = catalog.schema(relation.schema).is_some_and(|it| it.name == "public");
    match &*database_label(catalog, catalog.database_of(relation.schema)) {
        "" if is_public => relation.name.clone(),
        "" => qualified_name(catalog, relation),
        database => format!("{}.{}", quote_identifier(database), qualified_name(catalog, relation)),
    }
}

/// `dev` goes unnamed, so a server that uses no other database never mentions one.
fn database_label(catalog: &Catalog, id: DatabaseId) -> String {
    let named = catalog.database_with_id(id).filter(|it| it.name != config::DATABASE);
    named.map(|it| it.name.clone()).unwrap_or_default()
}

/// A table's partitions, the relations that a view's query names, or the one that an index is on.
fn inputs(catalog: &Catalog, relation: &Relation) -> BTreeSet<u32> {
    match relation.kind {
        RelationKind::Table(_) => catalog.partitions_of(relation.id).map(|it| it.id.0).collect(),
        _ => relation.dependencies().into_iter().map(|(input, _)| input.0).collect(),
    }
}

impl SourceSummary {
    fn new(status: SourceStatus, catalog: &Catalog) -> Self {
        Self {
            id: status.source.id.0,
            database: database_label(catalog, status.source.database),
            name: status.source.name.clone(),
            state: status.state,
            position: status.position.to_string(),
            lag_seconds: status.lag.map(|lag| lag.as_secs_f64()),
            retained_wal_bytes: status.retained_wal_bytes,
            changes: status.changes,
            hint: status.error.as_ref().and_then(|error| error.hint.clone()),
            error: status.error.map(|error| error.message.clone()),
            warning: status.warning,
            tables: status.tables,
            stopped_tables: status.stopped_tables,
        }
    }
}

impl JobSummary {
    fn new(status: JobStatus, catalog: &Catalog) -> Self {
        let relation = catalog.relation(status.job.id);
        Self {
            id: status.job.id.0,
            label: relation.map_or_else(|| status.name.clone(), |it| label(catalog, it)),
            name: status.name,
            statement: status.job.statement.clone(),
            state: status.state,
            has_ended: status.ended_at.is_some(),
            rows_done: status.progress.rows_done,
            rows_total: status.progress.rows_total,
            rows_per_second: status.rows_per_second,
            eta_seconds: status.eta.map(|eta| eta.as_secs_f64()),
            error: status.error,
        }
    }
}
