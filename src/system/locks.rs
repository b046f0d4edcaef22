//! `pg_locks`, and who waits for whom. As in PostgreSQL, a lock on a row is listed only while
//! someone waits for it.

use std::sync::Arc;
use std::time::Duration;

use super::table::{SystemTable, oid, row, table};
use super::{ServerState, Sources};
use crate::catalog::Catalog;
use crate::error::{Interrupt, Result};
use crate::txn::{ListedLock, Locked};
use crate::types::{Datum, Row};

pub(super) const TABLES: &[SystemTable] = &[table(
    11_210,
    "pg_locks",
    "locktype text, database oid, relation oid, page int4 = NULL, tuple int2 = NULL,
     virtualxid text = NULL, transactionid xid = NULL, classid oid, objid oid, objsubid int2,
     virtualtransaction text = NULL, pid int4, mode text, granted bool, fastpath bool = f,
     waitstart timestamptz",
    locks,
)];

fn locks(Sources { server, catalog, snapshot, .. }: &Sources) -> Result<Vec<Row>> {
    let sessions = server.backends.interrupts();
    let describe = |lock: ListedLock| {
        let session = sessions.iter().find(|(_, interrupt)| lock.is_of(interrupt));
        let (kind, relation, key) = match lock.locked {
            Locked::Table(id) => ("relation", Some(id), None),
            Locked::Row(id) => ("tuple", Some(id), None),
            Locked::Advisory((_, whole, None)) => ("advisory", None, Some((whole >> 32, whole, 1))),
            Locked::Advisory((_, first, Some(second))) => {
                ("advisory", None, Some((first, second.into(), 2)))
            }
        };
        let database = match lock.locked {
            Locked::Advisory((database, ..)) => Some(database),
            Locked::Table(id) | Locked::Row(id) => {
                let database_in = |it: &Catalog| Some(it.database_of(it.relation(id)?.schema).0);
                database_in(catalog).or_else(|| database_in(&snapshot.catalog))
            }
        };
        row![
            kind,
            database.map(oid),
            relation.map(|id| oid(id.0)),
            key.map(|(class, ..)| oid(class as u32)),
            key.map(|(_, object, _)| oid(object as u32)),
            key.map(|(.., numbers)| Datum::Int2(numbers)),
            session.map(|(id, _)| *id),
            format!("{:?}Lock", lock.mode),
            lock.waits_since.is_none(),
            lock.waits_since.map(Datum::Timestamptz),
        ]
    };
    Ok(server.transactions.list_locks().into_iter().map(describe).collect())
}

/// `pg_blocking_pids`.
pub(super) fn blocking_ids(server: ServerState, id: i32) -> Datum {
    let sessions = server.backends.interrupts();
    let waiter = sessions.iter().filter(|(other, _)| *other == id);
    let blockers = waiter.flat_map(|(_, it)| server.transactions.blockers(it, &sessions));
    Datum::array(blockers.map(Datum::from).collect())
}

/// Logs which lock a session is waiting for, and who is in its way.
pub fn log_lock_wait(
    server: ServerState,
    catalog: &Catalog,
    waiter: &Arc<Interrupt>,
    waited: Duration,
) {
    let mut locks = server.transactions.list_locks().into_iter();
    let Some(wanted) = locks.find(|it| it.is_of(waiter) && it.waits_since.is_some()) else {
        return;
    };
    let on = match wanted.locked {
        Locked::Table(id) => format!("relation {}", catalog.logged_name(id)),
        Locked::Row(id) => format!("a row of {}", catalog.logged_name(id)),
        Locked::Advisory((_, whole, None)) => format!("advisory key {whole}"),
        Locked::Advisory((_, first, Some(second))) => format!("advisory key {first}, {second}"),
    };
    tracing::info!(
        mode = format!("{:?}Lock", wanted.mode),
        on,
        blocked_by = ?server.transactions.blockers(waiter, &server.backends.interrupts()),
        waited_ms = waited.as_millis() as u64,
        "the session is still waiting for a lock"
    );
}
