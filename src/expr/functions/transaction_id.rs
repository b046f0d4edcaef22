//! Transaction ids, and the system column `xmin`.

use crate::expr::prelude::*;

const XID: Param = Param::Exact(DataType::Xid);
const XID8: Param = Param::Exact(DataType::Xid8);
/// As in PostgreSQL, this `xid` and the lower ones are older than any other.
const FROZEN: u32 = 2;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("txid_current", &[], INT8, current).stable(),
    scalar("txid_current_if_assigned", &[], INT8, current_if_assigned).stable(),
    scalar("pg_current_xact_id", &[], XID8, current).stable(),
    scalar("pg_current_xact_id_if_assigned", &[], XID8, current_if_assigned).stable(),
    scalar("age", &[XID], INT4, age).stable(),
    // Freshet has no multixacts, so each is as old as can be.
    scalar("mxid_age", &[XID], INT4, |_| ok(i32::MAX)).stable(),
    scalar("freshet_xmin", &[OID], XID, xmin).variadic().stable(),
];

fn current(call: &Call) -> Result<Datum> {
    ok(call.session()?.transaction_id()?.cast_signed())
}

fn current_if_assigned(call: &Call) -> Result<Datum> {
    if call.session()?.has_transaction_id() { current(call) } else { Ok(Datum::Null) }
}

fn age(call: &Call) -> Result<Datum> {
    match call.oid(0)? {
        ..=FROZEN => ok(i32::MAX),
        id => ok((call.session()?.newest_transaction_id() as u32).wrapping_sub(id).cast_signed()),
    }
}

/// The `xmin` of a row of the catalog that describes the objects with these OIDs.
fn xmin(call: &Call) -> Result<Datum> {
    let (session, mut latest) = (call.session()?, 0);
    for place in 0..call.args.len() {
        latest = latest.max(session.last_change_of(call.oid(place)?)?);
    }
    let age = session.newest_transaction_id().saturating_sub(latest);
    Ok(Datum::Oid(if i32::try_from(age).is_ok() { latest as u32 } else { FROZEN }))
}
