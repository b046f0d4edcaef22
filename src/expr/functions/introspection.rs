//! What administration tools such as pgAdmin and DataGrip call when they connect and browse.

use std::net::SocketAddr;

use super::catalog::delegate;
use crate::expr::CatalogFunction;
use crate::expr::prelude::*;
use crate::types::{Interval, TimeZone};

const NAME_ARRAY: Param = Param::Exact(DataType::Array(&DataType::Name));

/// Describes a function that gives the rows of a system table.
macro_rules! rows_of {
    ($name:literal, $table:literal, $($column:ident $ty:ident),+) => {
        set($name, &[], &[$($ty),+], |call| {
            Ok(Box::new(call.session()?.system_rows($table)?.into_iter().map(Ok)))
        })
        .columns(&[$(stringify!($column)),+])
        .stable()
    };
}

/// Gives NULL, as it does on a PostgreSQL server that is no standby and collects no log files.
const fn unset(name: &'static str, returns: Param) -> Function {
    scalar(name, &[], returns, |_| Ok(Datum::Null)).stable()
}

pub(super) static FUNCTIONS: &[Function] = &[
    rows_of!("pg_show_all_settings", "pg_settings",
        name TEXT, setting TEXT, unit TEXT, category TEXT, short_desc TEXT, extra_desc TEXT,
        context TEXT, vartype TEXT, source TEXT, min_val TEXT, max_val TEXT, enumvals TEXT_ARRAY,
        boot_val TEXT, reset_val TEXT, sourcefile TEXT, sourceline INT4, pending_restart BOOL),
    set(
        "pg_available_extension_versions",
        &[],
        &[NAME, TEXT, BOOL, BOOL, BOOL, NAME, NAME_ARRAY, TEXT],
        extension_versions,
    )
    .columns(&[
        "name",
        "version",
        "superuser",
        "trusted",
        "relocatable",
        "schema",
        "requires",
        "comment",
    ])
    .stable(),
    set("pg_timezone_abbrevs", &[], &[TEXT, INTERVAL, BOOL], abbreviations)
        .columns(&["abbrev", "utc_offset", "is_dst"])
        .stable(),
    scalar("pg_indexam_has_property", &[OID, TEXT], BOOL, method_has_property).stable(),
    scalar("pg_conf_load_time", &[], TIMESTAMPTZ, |call| {
        delegate(call, CatalogFunction::ServerStartTime)
    })
    .stable(),
    scalar("pg_is_wal_replay_paused", &[], BOOL, |_| {
        bail!(ObjectNotInPrerequisiteState, "recovery is not in progress")
    })
    .volatile(),
    scalar("inet_client_addr", &[], INET, |call| host(call.session()?.client_address())).stable(),
    scalar("inet_client_port", &[], INT4, |call| port(call.session()?.client_address())).stable(),
    scalar("inet_server_addr", &[], INET, |call| host(call.session()?.server_address())).stable(),
    scalar("inet_server_port", &[], INT4, |call| port(call.session()?.server_address())).stable(),
    unset("pg_current_logfile", TEXT),
    unset("pg_last_wal_receive_lsn", TEXT),
    unset("pg_last_wal_replay_lsn", TEXT),
    unset("pg_last_xact_replay_timestamp", TIMESTAMPTZ),
];

fn host(address: Option<SocketAddr>) -> Result<Datum> {
    let Some(address) = address else { return Ok(Datum::Null) };
    Datum::parse(&address.ip().to_canonical().to_string(), DataType::Inet, &TimeZone::utc())
}

fn port(address: Option<SocketAddr>) -> Result<Datum> {
    ok(address.map(|address| i32::from(address.port())))
}

/// The function lacks the column `installed` of the view with its name.
fn extension_versions(call: &Call) -> Result<Rows> {
    const INSTALLED: usize = 2;
    let mut rows = call.session()?.system_rows("pg_available_extension_versions")?;
    rows.iter_mut().for_each(|row| drop(row.remove(INSTALLED)));
    Ok(Box::new(rows.into_iter().map(Ok)))
}

fn abbreviations(call: &Call) -> Result<Rows> {
    let now = call.session()?.transaction_time();
    Ok(Box::new(TimeZone::abbreviated().into_iter().map(move |zone| {
        let offset = Interval::from_micros(i64::from(zone.offset_at(now)) * 1_000_000);
        Ok(vec![zone.name().into(), offset.into(), zone.is_summer_at(now).into()])
    })))
}

/// Gives NULL for what is no method of indexes, or no property of one.
fn method_has_property(call: &Call) -> Result<Datum> {
    let methods = call.session()?.system_rows("pg_am")?;
    let name = methods.iter().find_map(|row| match &row[..] {
        [id, name, _, kind] if id == call.arg(0) && kind.as_str() == Some("i") => name.as_str(),
        _ => None,
    });
    let Some(name) = name else { return Ok(Datum::Null) };
    ok(match &*call.text(1)?.to_ascii_lowercase() {
        "can_order" | "can_unique" => name == "btree",
        "can_multi_col" => !matches!(name, "hash" | "spgist"),
        "can_exclude" => !matches!(name, "gin" | "brin"),
        "can_include" => matches!(name, "btree" | "gist" | "spgist"),
        _ => return Ok(Datum::Null),
    })
}
