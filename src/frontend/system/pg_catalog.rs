//! The tables of `pg_catalog`, with PostgreSQL's columns.

use super::{SUPERUSER_ID, Sources, SystemTable};
use crate::error::Result;
use crate::frontend::settings;
use crate::types::DataType::{Array, Name, Oid, Text};
use crate::types::{Datum, Row};

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable {
        id: 2615,
        name: "pg_namespace",
        columns: &[("oid", Oid), ("nspname", Name), ("nspowner", Oid), ("nspacl", Array(&Text))],
        rows: namespaces,
    },
    SystemTable {
        id: 11_200,
        name: "pg_settings",
        columns: &[("name", Text), ("setting", Text), ("short_desc", Text)],
        rows: settings,
    },
];

fn namespaces(sources: &Sources) -> Result<Vec<Row>> {
    let rows = sources.catalog.schemas().map(|schema| {
        let name = schema.name.as_str().into();
        vec![Datum::Oid(schema.id.0), name, Datum::Oid(SUPERUSER_ID), Datum::Null]
    });
    Ok(rows.collect())
}

fn settings(sources: &Sources) -> Result<Vec<Row>> {
    let row = |(name, about): (&str, &str)| {
        Ok(vec![name.into(), sources.session.setting(name)?.into(), about.into()])
    };
    settings::descriptions().into_iter().map(row).collect()
}
