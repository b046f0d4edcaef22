//! The open sessions: what they do, and the functions that stop them.

use super::pg_catalog::roles;
use super::table::{SystemTable, oid, row, table};
use super::{Caller, Sources};
use crate::access::check_may_signal;
use crate::backends::Signal;
use crate::catalog::RoleId;
use crate::error::{Result, WaitEvent, sql_error};
use crate::parser::without_passwords;
use crate::types::{Datum, Row};
use std::collections::BTreeMap;

pub(super) const TABLES: &[SystemTable] = &[
    table(
        11_201,
        "pg_stat_activity",
        "datid oid, datname name, pid int4, leader_pid int4 = NULL, usesysid oid, usename name,
     application_name text, client_addr text, client_hostname text = NULL, client_port int4,
     backend_start timestamptz, xact_start timestamptz, query_start timestamptz,
     state_change timestamptz, wait_event_type text, wait_event text, state text,
     backend_xid xid = NULL, backend_xmin xid = NULL, query_id int8, query text,
     backend_type text = 'client backend'",
        sessions,
    ),
    table(
        11_202,
        "pg_prepared_statements",
        "name text, statement text, prepare_time timestamptz, parameter_types regtype[],
         from_sql bool, generic_plans int8 = NULL, custom_plans int8 = NULL",
        |sources| Ok(sources.session.prepared_statements()),
    ),
    table(
        11_203,
        "pg_cursors",
        "name text, statement text, is_holdable bool, is_binary bool, is_scrollable bool,
         creation_time timestamptz",
        |sources| Ok(sources.session.cursors()),
    ),
];

fn sessions(sources: &Sources) -> Result<Vec<Row>> {
    let user = sources.user();
    let interrupts: BTreeMap<_, _> = sources.server.backends.interrupts().into_iter().collect();
    let rows = sources.server.backends.activities().into_iter().map(|(id, activity)| {
        let mut row = row![
            oid(activity.database.0),
            sources.catalog.database_with_id(activity.database).map(|it| it.name.as_str()),
            id,
            oid(activity.role.0),
            roles::name_of(sources.catalog, activity.role.0),
            activity.application,
        ];
        let wait_event = match activity.state.starts_with("idle") {
            true => Some(WaitEvent::ClientRead),
            false => interrupts.get(&id).and_then(|interrupt| interrupt.wait_event()),
        };
        let wait_event = wait_event.map(WaitEvent::names);
        let details = row![
            activity.peer.map(|peer| peer.ip().to_string()),
            activity.peer.map(|peer| i32::from(peer.port())),
            Datum::Timestamptz(activity.connected_at),
            activity.transaction_started_at.map(Datum::Timestamptz),
            activity.query_started_at.map(Datum::Timestamptz),
            Datum::Timestamptz(activity.state_changed_at),
            wait_event.map(|(kind, _)| kind),
            wait_event.map(|(_, event)| event),
            activity.state,
            activity.query_id,
        ];
        if user.acts_as(activity.role) || user.acts_as(RoleId::READ_ALL_STATS) {
            row.extend(details);
            row.push(without_passwords(&activity.query).as_ref().into());
        } else {
            row.extend(details.iter().map(|_| Datum::Null));
            row.push("<insufficient privilege>".into());
        }
        row
    });
    Ok(rows.collect())
}

pub(super) fn signal(caller: &Caller, id: i32, signal: Signal) -> Result<bool> {
    let catalog = caller.access.catalogs.latest();
    let user = catalog.authority(caller.access.role);
    let is_open =
        caller.server.backends.signal(id, signal, |target| check_may_signal(&user, target))?;
    if !is_open {
        let warning = sql_error!(Warning, "PID {id} is not a PostgreSQL backend process");
        (caller.wait.notify)(warning);
    }
    // The session may have signalled itself.
    caller.wait.interrupt.check().map(|()| is_open)
}
