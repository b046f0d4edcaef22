//! Functions and operators on `macaddr` and `macaddr8`.

use crate::expr::prelude::*;

const MACADDR: Param = Param::Exact(DataType::Macaddr);
const MACADDR8: Param = Param::Exact(DataType::Macaddr8);

/// The first bytes of an address name its manufacturer.
const MANUFACTURER_BYTES: usize = 3;
/// The bit of the first byte that an IPv6 interface identifier sets.
const SEVENTH_BIT: u8 = 0x02;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("~", &[MACADDR], MACADDR, not).infallible(),
    scalar("~", &[MACADDR8], MACADDR8, not).infallible(),
    scalar("&", &[MACADDR, MACADDR], MACADDR, and).infallible(),
    scalar("&", &[MACADDR8, MACADDR8], MACADDR8, and).infallible(),
    scalar("|", &[MACADDR, MACADDR], MACADDR, or).infallible(),
    scalar("|", &[MACADDR8, MACADDR8], MACADDR8, or).infallible(),
    scalar("trunc", &[MACADDR], MACADDR, truncate).infallible(),
    scalar("trunc", &[MACADDR8], MACADDR8, truncate).infallible(),
    scalar("macaddr8_set7bit", &[MACADDR8], MACADDR8, |call| {
        ok(call.mac(0)?.map(|at, byte| if at == 0 { byte | SEVENTH_BIT } else { byte }))
    })
    .infallible(),
];

fn not(call: &Call) -> Result<Datum> {
    ok(call.mac(0)?.map(|_, byte| !byte))
}

fn and(call: &Call) -> Result<Datum> {
    let other = call.mac(1)?;
    ok(call.mac(0)?.map(|at, byte| byte & other.bytes()[at]))
}

fn or(call: &Call) -> Result<Datum> {
    let other = call.mac(1)?;
    ok(call.mac(0)?.map(|at, byte| byte | other.bytes()[at]))
}

fn truncate(call: &Call) -> Result<Datum> {
    ok(call.mac(0)?.map(|at, byte| if at < MANUFACTURER_BYTES { byte } else { 0 }))
}
