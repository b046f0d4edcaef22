//! The server as a whole: its database and its settings.

use super::DATABASE_ID;
use super::roles::database_acl;
use crate::config;
use crate::error::Result;
use crate::system::Sources;
use crate::system::table::{SystemTable, oid, row, table};
use crate::types::{Locale, Row};

pub(super) const TABLES: &[SystemTable] = &[
    table(
        1262,
        "pg_database",
        "oid oid, datname name, datdba oid = 10, encoding int4 = 6, datlocprovider char = c,
         datistemplate bool = f, datallowconn bool = t, datconnlimit int4 = -1,
         datfrozenxid oid = 0, datminmxid oid = 0, dattablespace oid = 1663, datcollate text,
         datctype text, daticulocale text = NULL, datcollversion text = NULL,
         datacl text[]",
        |sources| {
            let (locale, grants) = (Locale::current().name(), database_acl(sources.catalog));
            Ok(vec![row![oid(DATABASE_ID), config::DATABASE, locale, locale, grants]])
        },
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
        "name text, setting text, unit text = NULL, category text = Settings, short_desc text,
         extra_desc text = NULL, context text, vartype text, source text, min_val text = NULL,
         max_val text = NULL, enumvals text[] = NULL, boot_val text, reset_val text,
         sourcefile text = NULL, sourceline int4 = NULL, pending_restart bool = f",
        settings,
    ),
];

fn settings(sources: &Sources) -> Result<Vec<Row>> {
    let rows = (sources.server.settings)().into_iter().map(|setting| {
        let (value, default) = (sources.session.setting(setting.name)?, setting.default);
        let is_fixed = setting.is_fixed;
        let ty = match default {
            "on" | "off" => "bool",
            _ if default.parse::<i64>().is_ok() => "integer",
            _ => "string",
        };
        let source = if is_fixed || value == default { "default" } else { "session" };
        let context = if is_fixed { "internal" } else { "user" };
        Ok(row![setting.name, value, setting.description, context, ty, source, default, default])
    });
    rows.collect()
}
