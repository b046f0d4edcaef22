//! The options of a table or a view, as `pg_class.reloptions` and SHOW CREATE give them. A dump
//! passes them to CREATE, so each has the name and the form that CREATE takes.

use std::time::Duration;

use crate::binder::BindContext;
use crate::catalog::{Catalog, Parallelism, Relation, RelationKind};
use crate::config::DEFAULT_VNODE_COUNT;
use crate::types::datetime::Styles;
use crate::types::{TimeZone, quote_literal};

/// Returns the options that differ from their defaults.
pub(super) fn options_of(catalog: &Catalog, relation: &Relation) -> Vec<(String, String)> {
    let mut options = relation.heap_parameters.clone();
    let mut add = |name: &str, value: Option<String>| {
        options.extend(value.map(|value| (name.to_owned(), value)));
    };
    add("append_only", relation.is_append_only().then(|| "true".into()));
    if let Some(retention) = relation.retention() {
        add("retention", Some(retention.period.clone()));
        add("retention_column", relation.column(retention.column).map(|it| it.name.clone()));
    }
    if let Some(job) = relation.query().and(catalog.job(relation.id)).map(|job| job.options) {
        add("max_lag", job.max_lag.map(duration_text));
        // A restore would wait for ever for a paused job.
        add("backfill_rate_limit", job.rate_limit.filter(|it| *it > 0).map(|it| it.to_string()));
        if let Parallelism::Fixed(actors) = job.parallelism {
            add("parallelism", Some(actors.to_string()));
        }
        if job.vnode_count != DEFAULT_VNODE_COUNT {
            add("max_parallelism", Some(job.vnode_count.to_string()));
        }
    }
    add("time_zone", pinned_zone(catalog, relation).map(|zone| zone.name().into()));
    if let Some((styles, uses)) =
        relation.query().and_then(|it| Some((it.zone.styles, it.zone_use?)))
    {
        let (date, interval) = (styles.date, styles.interval);
        add(
            "date_style",
            (uses.reads_date_style && date != Styles::DEFAULT.date).then(|| date.name()),
        );
        let is_listed = uses.reads_interval_style && interval != Styles::DEFAULT.interval;
        add("interval_style", is_listed.then(|| interval.name().into()));
    }
    options
}

/// Returns ` WITH (...)`, or nothing if the relation has no options. It leaves out a job's
/// parallelism, which suits one machine and is no part of the definition.
pub(super) fn with_clause(catalog: &Catalog, relation: &Relation) -> String {
    let options = options_of(catalog, relation).into_iter();
    let options = options.filter(|(name, _)| !matches!(&**name, "parallelism" | "max_parallelism"));
    let options: Vec<_> =
        options.map(|(name, value)| format!("{name} = {}", quote_literal(&value))).collect();
    if options.is_empty() { String::new() } else { format!(" WITH ({})", options.join(", ")) }
}

/// Returns the time zone of a user's view, if its rows depend on it.
pub fn pinned_zone<'r>(catalog: &Catalog, view: &'r Relation) -> Option<&'r TimeZone> {
    let definition = view.query().filter(|_| view.id.0 >= Catalog::FIRST_USER_ID)?;
    let zone = &definition.zone;
    // An earlier release did not store the answer.
    let work_out = || {
        let binder = BindContext { catalog, search_path: &[], zone, evaluates: &|_| false };
        let is_materialized = matches!(view.kind, RelationKind::MaterializedView(_));
        binder.zone_use(definition, &binder.bind_view(definition).ok()?.query, is_materialized).ok()
    };
    definition.zone_use.or_else(work_out)?.reads_own_zone.then_some(zone)
}

fn duration_text(duration: Duration) -> String {
    let millis = duration.as_millis();
    let units = [("h", 3_600_000), ("min", 60_000), ("s", 1_000)];
    match units.into_iter().find(|(_, size)| millis > 0 && millis.is_multiple_of(*size)) {
        Some((unit, size)) => format!("{}{unit}", millis / size),
        None => format!("{millis}ms"),
    }
}
