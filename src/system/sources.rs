//! The tables of `freshet_catalog` about sources and their secrets.

use super::Sources;
use super::freshet_catalog::{int4, int8, interval};
use super::table::{SystemTable, row, table};
use crate::catalog::{RoleId, SourceState, Stop};
use crate::error::{Error, Result};
use crate::types::{Datum, Row};

pub(super) const TABLES: &[SystemTable] = &[
    table(
        11_106,
        "sources",
        "id int4, name text, connector text = postgres-cdc, state text, position text, lag interval,
         retained_wal_bytes int8, slot_name text, publication_name text, error text, warning text",
        sources,
    ),
    table(
        11_107,
        "source_tables",
        "id int4, schema_name text, name text, source_name text, upstream_table text, state text,
         error text",
        source_tables,
    ),
    table(
        11_108,
        "source_errors",
        "source_name text, table_name text, occurred_at timestamptz, position text, error text,
         hint text",
        source_errors,
    ),
    table(11_109, "secrets", "id int4, name text", secrets),
];

/// An error may quote a row or name a host, so only roles that monitor may read it.
fn shown(sources: &Sources, error: &Error) -> String {
    match sources.user().acts_as(RoleId::READ_ALL_STATS) {
        true => error.message.clone(),
        false => "<insufficient privilege>".into(),
    }
}

fn sources(sources: &Sources) -> Result<Vec<Row>> {
    let mut statuses = sources.server.sources.statuses();
    statuses.retain(|status| status.source.database == sources.catalog.database().id);
    let rows = statuses.into_iter().map(|status| {
        row![
            int4(status.source.id.0),
            status.source.name.as_str(),
            status.state,
            status.position.to_string(),
            status.lag.map(interval).unwrap_or_default(),
            status.retained_wal_bytes.map(int8).unwrap_or_default(),
            status.slot,
            status.publication,
            status.error.map(|error| shown(sources, &error)),
            status.warning,
        ]
    });
    Ok(rows.collect())
}

fn source_tables(sources: &Sources) -> Result<Vec<Row>> {
    let catalog = sources.catalog;
    let rows = catalog.sources().flat_map(|source| {
        catalog.tables_of(source.id).map(|(table, origin)| {
            row![
                int4(table.id.0),
                catalog.schema(table.schema).map(|schema| schema.name.as_str()),
                table.name.as_str(),
                source.name.as_str(),
                origin.shape.sql_name(),
                origin.state_name(),
                origin.stop().map(|stop| shown(sources, &stop.error)),
            ]
        })
    });
    Ok(rows.collect())
}

fn source_errors(sources: &Sources) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for source in sources.catalog.sources() {
        let own =
            if let SourceState::Stopped(stop) = &source.state { Some((None, stop)) } else { None };
        let tables = sources.catalog.tables_of(source.id);
        let of_tables =
            tables.filter_map(|(table, origin)| Some((Some(table.name.as_str()), origin.stop()?)));
        for (table, Stop { error, at, position }) in own.into_iter().chain(of_tables) {
            let (at, position) = (Datum::Timestamptz(*at), position.to_string());
            rows.push(row![
                source.name.as_str(),
                table,
                at,
                position,
                shown(sources, error),
                error.hint.clone()
            ]);
        }
    }
    Ok(rows)
}

fn secrets(sources: &Sources) -> Result<Vec<Row>> {
    Ok(sources.catalog.secrets().map(|it| row![int4(it.id.0), it.name.as_str()]).collect())
}
