//! `pg_locks`. As in PostgreSQL, a lock on a row is listed only while someone waits for it.

use super::Sources;
use super::pg_catalog::DATABASE_ID;
use super::table::{SystemTable, oid, row, table};
use crate::error::Result;
use crate::txn::{ListedLock, Locked};
use crate::types::{Datum, Row};

pub(super) const TABLES: &[SystemTable] = &[table(
    11_210,
    "pg_locks",
    "locktype text, database oid, relation oid, page int4 = NULL, tuple int2 = NULL,
     virtualxid text = NULL, transactionid oid = NULL, classid oid, objid oid, objsubid int2,
     virtualtransaction text = NULL, pid int4, mode text, granted bool, fastpath bool = f,
     waitstart timestamptz",
    locks,
)];

fn locks(Sources { server, .. }: &Sources) -> Result<Vec<Row>> {
    let sessions = server.backends.interrupts();
    let describe = |lock: ListedLock| {
        let session = sessions.iter().find(|(_, interrupt)| lock.is_of(interrupt));
        let (kind, relation, key) = match lock.locked {
            Locked::Table(id) => ("relation", Some(id), None),
            Locked::Row(id) => ("tuple", Some(id), None),
            Locked::Advisory((whole, None)) => ("advisory", None, Some((whole >> 32, whole, 1))),
            Locked::Advisory((first, Some(second))) => {
                ("advisory", None, Some((first, second.into(), 2)))
            }
        };
        row![
            kind,
            oid(DATABASE_ID),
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
