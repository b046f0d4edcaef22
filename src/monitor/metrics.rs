//! The status in Prometheus's text format. Each scrape makes its series afresh, so what is dropped
//! leaves none behind.
//!
//! The metric vectors of `prometheus` 0.14 hash a series's labels without a separator, which merges
//! `shop.sales` with `shops.ales`. So they are not used. See `tests/system/monitor.rs`.

use prometheus::core::Collector;
use prometheus::proto::{self, LabelPair, MetricFamily, MetricType};
use prometheus::{Histogram, Result, TextEncoder};

use super::status::Status;
use crate::frontend::{Footprint, JobSummary, RelationSummary, SourceSummary};

/// A name, what it means, and its value for one subject. A counter's name ends in `_total`.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

#[rustfmt::skip]
const SERVER: &[Metric<Status>] = &[
    ("commits_total", "Transactions that wrote rows.", |it| whole(it.overview.commits)),
    ("commits_under_way", "Commits that have been submitted and are not yet durable.",
        |it| whole(it.overview.commits_under_way)),
    ("writes_refused", "1 while a full or failing disk makes commits fail.",
        |it| whole(it.overview.refusal.is_some().into())),
    ("epochs_total", "Atomic writes to the store.", |it| whole(it.overview.epochs)),
    ("connections", "Open sessions.", |it| whole(it.overview.connections as u64)),
    ("workers", "Threads that maintain views.", |it| whole(it.overview.workers.into())),
    ("jobs_unfinished", "Jobs that are queued, paused or backfilling.",
        |it| whole(it.overview.jobs.iter().filter(|job| !job.has_ended).count() as u64)),
    ("resident_bytes", "The process's memory.", |it| whole(it.resident_bytes)),
    ("block_cache_bytes", "What the cache of the store holds.",
        |it| whole(it.overview.store.cache_bytes)),
    ("block_cache_capacity_bytes", "What it may hold.",
        |it| whole(it.overview.store.cache_capacity_bytes)),
    ("memtable_bytes", "Writes that are not yet in the store's files.",
        |it| whole(it.overview.store.memtable_bytes)),
    ("change_log_bytes", "Changes that are kept for views and subscribers.",
        |it| whole(it.overview.change_log_bytes)),
    ("disk_bytes", "The files in the data folder.", |it| whole(it.overview.store.file_bytes)),
];

#[rustfmt::skip]
const JOB: &[Metric<JobSummary>] = &[
    ("job_rows_done", "Rows that a backfill has read.", |it| whole(it.rows_done)),
    ("job_rows_remaining", "Rows still ahead of it.",
        |it| whole(it.rows_total.saturating_sub(it.rows_done))),
    ("job_eta_seconds", "The time that they will take at the present rate.", |it| it.eta_seconds),
];

#[rustfmt::skip]
const RELATION: &[Metric<RelationSummary>] = &[
    ("relation_rows", "Rows of a table, view or index.", |it| whole(it.rows)),
    ("relation_changes_total", "Changes made to it.", |it| whole(it.changes)),
    ("relation_busy_seconds_total", "Time spent in its operators.", |it| Some(it.busy_seconds)),
    ("relation_frontier", "The last epoch that it has applied.", |it| whole(it.frontier?)),
    ("relation_lag_seconds", "The age of the oldest commit that it has yet to apply.",
        |it| it.lag_seconds),
    ("relation_has_error", "1 if reading it raises an error.",
        |it| whole(it.error.is_some().into())),
];

#[rustfmt::skip]
const SOURCE: &[Metric<SourceSummary>] = &[
    ("source_up", "1 if a source is streaming.", |it| whole((it.state == "streaming").into())),
    ("source_lag_seconds", "How far it is behind its upstream.", |it| it.lag_seconds),
    ("source_retained_wal_bytes", "The WAL that its slot holds back on the upstream.",
        |it| whole(it.retained_wal_bytes?)),
    ("source_changes_total", "Changes that it has received.", |it| whole(it.changes)),
    ("source_has_error", "1 if it, or one of its tables, has an error.",
        |it| whole(it.error.is_some().into())),
    ("source_stopped_tables", "Its tables that need a RESYNC.",
        |it| whole(it.stopped_tables as u64)),
];

const FOOTPRINT: &[Metric<Footprint>] = &[
    ("relation_bytes", "The estimated size of its rows.", |it| whole(it.row_bytes)),
    ("relation_state_bytes", "The estimated size of its state.", |it| whole(it.state_bytes)),
];

pub fn render(status: &Status, commit_latency: &Histogram) -> Result<String> {
    let mut all = commit_latency.collect();
    all.extend(families(SERVER, [], &[(status, [])]));

    let jobs = status.overview.jobs.iter().filter(|job| !job.has_ended);
    let jobs: Vec<_> = jobs.map(|job| (job, [job.id.to_string(), job.name.clone()])).collect();
    all.extend(families(JOB, ["id", "name"], &jobs));

    let sources: Vec<_> = status
        .overview
        .sources
        .iter()
        .map(|it| (it, [it.database.clone(), it.name.clone()]))
        .collect();
    all.extend(families(SOURCE, ["database", "name"], &sources));

    let relations = status.overview.relations.iter();
    let relations = relations
        .map(|it| (it, [it.database.as_str(), &it.schema, &it.name, it.kind].map(Into::into)));
    let (labels, relations) =
        (["database", "schema", "name", "kind"], relations.collect::<Vec<_>>());
    all.extend(families(RELATION, labels, &relations));
    let sized = relations.into_iter();
    let sized = sized.filter_map(|(it, values)| Some((status.footprints.get(&it.id)?, values)));
    all.extend(families(FOOTPRINT, labels, &sized.collect::<Vec<_>>()));
    all.sort_by(|a, b| a.name().cmp(b.name()));
    TextEncoder::new().encode_to_string(&all)
}

/// Each subject comes with its values for the labels.
fn families<T, const N: usize>(
    metrics: &[Metric<T>],
    labels: [&str; N],
    subjects: &[(&T, [String; N])],
) -> Vec<MetricFamily> {
    let family = |(name, help, measure): &Metric<T>| {
        let kind = if name.ends_with("_total") { MetricType::COUNTER } else { MetricType::GAUGE };
        let sample = |(subject, values): &(&T, [String; N])| {
            Some(series(kind, labels.into_iter().zip(values), measure(subject)?))
        };
        let mut family = MetricFamily::default();
        family.set_name(format!("freshet_{name}"));
        family.set_help(help.to_string());
        family.set_field_type(kind);
        family.set_metric(subjects.iter().filter_map(sample).collect());
        family
    };
    metrics.iter().map(family).filter(|family| !family.get_metric().is_empty()).collect()
}

fn series<'a>(
    kind: MetricType,
    labels: impl Iterator<Item = (&'a str, &'a String)>,
    sample: f64,
) -> proto::Metric {
    let pair = |(name, value): (&str, &String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.clone());
        pair
    };
    // To Prometheus, an empty label is the same as none.
    let mut labels: Vec<_> = labels.filter(|(_, value)| !value.is_empty()).map(pair).collect();
    labels.sort_by(|a, b| a.name().cmp(b.name()));
    let mut series = proto::Metric::from_label(labels);
    if kind == MetricType::COUNTER {
        let mut counter = proto::Counter::default();
        counter.set_value(sample);
        series.set_counter(counter);
    } else {
        let mut gauge = proto::Gauge::default();
        gauge.set_value(sample);
        series.set_gauge(gauge);
    }
    series
}

fn whole(number: u64) -> Option<f64> {
    Some(number as f64)
}
