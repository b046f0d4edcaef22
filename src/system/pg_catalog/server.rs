//! The server as a whole: its databases and its settings.

use super::roles::{PG_DATABASE, owner_and_list};
use crate::error::Result;
use crate::system::Sources;
use crate::system::table::{SystemTable, oid, row, table};
use crate::types::{Locale, Row};

pub(super) const TABLES: &[SystemTable] = &[
    table(
        PG_DATABASE,
        "pg_database",
        "oid oid, datname name, datdba oid, encoding int4 = 6, datlocprovider char = c,
         datistemplate bool, datallowconn bool, datconnlimit int4,
         datfrozenxid xid, datminmxid xid = 0, dattablespace oid = 1663, datcollate text,
         datctype text, daticulocale text = NULL, datcollversion text = NULL,
         datacl text[]",
        databases,
    ),
    table(
        1213,
        "pg_tablespace",
        "oid oid = 1663, spcname name, spcowner oid = 10, spcacl text[] = NULL,
         spcoptions text[] = NULL",
        |_| Ok(vec![row!["pg_default"]]),
    ),
    table(
        11_200,
        "pg_settings",
        "name text, setting text, unit text, category text = Settings, short_desc text,
         extra_desc text = NULL, context text, vartype text, source text, min_val text = NULL,
         max_val text = NULL, enumvals text[] = NULL, boot_val text, reset_val text,
         sourcefile text = NULL, sourceline int4 = NULL, pending_restart bool = f",
        settings,
    ),
    table(
        11_442,
        "pg_file_settings",
        "sourcefile text = NULL, sourceline int4 = NULL, seqno int4, name text, setting text,
         applied bool = t, error text = NULL",
        |sources| {
            let stored = (1i32..).zip(&sources.catalog.session_defaults.0);
            Ok(stored.map(|(number, (name, text))| row![number, &**name, &**text]).collect())
        },
    ),
];

fn databases(sources: &Sources) -> Result<Vec<Row>> {
    let locale = Locale::current().name();
    let rows = sources.catalog.databases().map(|database| {
        let (owner, grants) = owner_and_list(sources.catalog, &database.access);
        row![
            oid(database.id.0),
            database.name.as_str(),
            owner,
            database.is_template,
            database.allows_connections,
            database.connection_limit.map_or(-1, u32::cast_signed),
            // Ids cannot wrap around past any stored row, so a monitor of that finds no age.
            oid(sources.session.newest_transaction_id() as u32),
            locale,
            locale,
            grants,
        ]
    });
    Ok(rows.collect())
}

fn settings(sources: &Sources) -> Result<Vec<Row>> {
    let rows = (sources.server.settings)().into_iter().map(|setting| {
        let (source, reset) = sources.session.setting_origin(setting.name)?;
        let [value, default, reset] =
            [&sources.session.setting(setting.name)?, setting.default, &reset].map(setting.in_unit);
        let ty = match &*default {
            "on" | "off" => "bool",
            _ if default.parse::<i64>().is_ok() => "integer",
            _ => "string",
        };
        let context = match (setting.is_fixed, setting.is_privileged) {
            (true, _) => "internal",
            (false, true) => "superuser",
            (false, false) => "user",
        };
        let (name, about) = (setting.name, setting.description);
        Ok(row![name, value, setting.unit, about, context, ty, source, default, reset])
    });
    rows.collect()
}
