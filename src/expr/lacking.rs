//! What PostgreSQL has and the registry lacks. To call it is not the user's mistake, so it is
//! refused by name and not reported as undefined.

use super::function_exists;
use crate::error::{Error, Result};
use crate::types::DataType;

/// A name that ends in `*` stands for all that begin so.
const FUNCTIONS: &[(&str, &[&str])] = &[
    ("jsonpath with time zones", &["jsonb_path_*"]),
    (
        "outside FROM, filling a record from JSON",
        &["json_populate_record*", "jsonb_populate_record*"],
    ),
    ("full-text search", &["to_tsvector", "to_tsquery", "plainto_tsquery", "websearch_to_tsquery"]),
    ("Unicode normalization", &["normalize", "is_normalized"]),
    ("transliteration", &["to_ascii"]),
    ("seeding random()", &["setseed"]),
    ("exporting a snapshot", &["pg_export_snapshot"]),
    ("a snapshot or a status of transactions", &["txid_*", "pg_current_snapshot", "pg_xact_*"]),
    ("a position in the WAL", &["pg_current_wal_*", "pg_last_wal_*", "pg_wal_lsn_diff"]),
    ("NOTIFY", &["pg_notify"]),
    ("a detail of PostgreSQL's storage", &["pg_column_size", "pg_relation_file*"]),
    ("an internal hash", &["hashint*", "hashtextextended"]),
    ("a counter of the statistics collector", &["pg_stat_get_*", "pg_stat_reset*"]),
];

pub(super) fn refuse_function(name: &str) -> Result<()> {
    if function_exists(name) {
        return Ok(());
    }
    let covers = |listed: &&str| match listed.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == *listed,
    };
    match FUNCTIONS.iter().find(|(_, names)| names.iter().any(covers)) {
        Some((feature, _)) => Err(Error::unsupported(format!("{feature} ({name})"))),
        None => Ok(()),
    }
}

pub(super) fn refuse_operator(name: &str, args: &[DataType]) -> Result<()> {
    match (name, args) {
        ("@@", [DataType::Unknown | DataType::Text | DataType::Varchar, _]) => {
            Err(Error::unsupported("full-text search"))
        }
        _ => Ok(()),
    }
}
