//! Functions and operators on `inet` and `cidr`.

use std::cmp::Reverse;
use std::net::IpAddr;

use crate::error::Error;
use crate::expr::display::joined;
use crate::expr::prelude::*;
use crate::types::Inet;

pub(super) static FUNCTIONS: &[Function] = &[
    test("<<", |call| nested(call, |left, right| left > right)),
    test("<<=", |call| nested(call, |left, right| left >= right)),
    test(">>", |call| nested(call, |left, right| left < right)),
    test(">>=", |call| nested(call, |left, right| left <= right)),
    test("&&", |call| nested(call, |_, _| true)),
    test("inet_same_family", |call| ok(call.inet(0)?.width() == call.inet(1)?.width())),
    scalar("~", &[INET], INET, |call| changed(call, |it| it.with_bits(!it.bits()))).infallible(),
    scalar("&", &[INET, INET], INET, |call| bitwise(call, "AND", |a, b| a & b)).partial(),
    scalar("|", &[INET, INET], INET, |call| bitwise(call, "OR", |a, b| a | b)).partial(),
    scalar("+", &[INET, INT8], INET, |call| moved(call.inet(0)?, call.int8(1)?.into())),
    scalar("+", &[INT8, INET], INET, |call| moved(call.inet(1)?, call.int8(0)?.into())),
    scalar("-", &[INET, INT8], INET, |call| moved(call.inet(0)?, -i128::from(call.int8(1)?))),
    scalar("-", &[INET, INET], INT8, distance).partial(),
    scalar("abbrev", &[INET], TEXT, |call| ok(call.inet(0)?.to_string())).infallible(),
    scalar("abbrev", &[CIDR], TEXT, |call| ok(abbreviated(call.inet(0)?))).infallible(),
    scalar("host", &[INET], TEXT, |call| ok(call.inet(0)?.host())).infallible(),
    scalar("family", &[INET], INT4, |call| {
        ok(if call.inet(0)?.address.is_ipv4() { 4_i32 } else { 6 })
    })
    .infallible(),
    scalar("masklen", &[INET], INT4, |call| ok(i32::from(call.inet(0)?.prefix))).infallible(),
    scalar("set_masklen", &[INET, INT4], INET, set_masklen).partial(),
    scalar("set_masklen", &[CIDR, INT4], CIDR, set_masklen).partial(),
    scalar("network", &[INET], CIDR, |call| changed(call, Inet::network)).infallible(),
    scalar("broadcast", &[INET], INET, |call| {
        changed(call, |it| it.with_bits(it.bits() | it.host_mask()))
    })
    .infallible(),
    scalar("netmask", &[INET], INET, |call| changed(call, |it| mask(it, !it.host_mask())))
        .infallible(),
    scalar("hostmask", &[INET], INET, |call| changed(call, |it| mask(it, it.host_mask())))
        .infallible(),
    scalar("inet_merge", &[INET, INET], CIDR, merge).partial(),
];

const fn test(name: &'static str, body: ScalarBody) -> Function {
    scalar(name, &[INET, INET], BOOL, body).infallible()
}

/// Whether one network lies within the other, and their prefix lengths pass a test.
fn nested(call: &Call, lengths_fit: fn(u8, u8) -> bool) -> Result<Datum> {
    let (a, b) = (call.inet(0)?, call.inet(1)?);
    ok(a.width() == b.width()
        && lengths_fit(a.prefix, b.prefix)
        && common_bits(a, b) >= a.prefix.min(b.prefix))
}

/// How many leading bits two addresses of one family share.
fn common_bits(a: Inet, b: Inet) -> u8 {
    (a.bits() ^ b.bits()).leading_zeros() as u8 - (128 - a.width())
}

fn changed(call: &Call, change: fn(Inet) -> Inet) -> Result<Datum> {
    ok(change(call.inet(0)?))
}

fn mask(model: Inet, bits: u128) -> Inet {
    Inet { prefix: model.width(), ..model.with_bits(bits) }
}

fn set_masklen(call: &Call) -> Result<Datum> {
    ok(call.inet(0)?.with_prefix(call.int4(1)?)?)
}

fn of_one_family(call: &Call, verb: &str) -> Result<(Inet, Inet)> {
    let (a, b) = (call.inet(0)?, call.inet(1)?);
    if a.width() != b.width() {
        bail!(InvalidParameterValue, "cannot {verb} inet values of different sizes");
    }
    Ok((a, b))
}

fn bitwise(call: &Call, verb: &str, combine: fn(u128, u128) -> u128) -> Result<Datum> {
    let (a, b) = of_one_family(call, verb)?;
    ok(Inet { prefix: a.prefix.max(b.prefix), ..a.with_bits(combine(a.bits(), b.bits())) })
}

fn out_of_range() -> Error {
    sql_error!(NumericValueOutOfRange, "result is out of range")
}

fn moved(start: Inet, by: i128) -> Result<Datum> {
    let bits = start.bits().checked_add_signed(by);
    let bits = bits.filter(|bits| start.with_bits(*bits).bits() == *bits);
    ok(start.with_bits(bits.ok_or_else(out_of_range)?))
}

/// As in PostgreSQL, the difference of two IPv6 addresses wraps around.
fn distance(call: &Call) -> Result<Datum> {
    let (a, b) = of_one_family(call, "subtract")?;
    ok(i64::try_from(a.bits().wrapping_sub(b.bits()).cast_signed()).map_err(|_| out_of_range())?)
}

fn merge(call: &Call) -> Result<Datum> {
    let (a, b) = (call.inet(0)?, call.inet(1)?);
    if a.width() != b.width() {
        bail!(InvalidParameterValue, "cannot merge addresses from different families");
    }
    ok(Inet { prefix: common_bits(a, b).min(a.prefix).min(b.prefix), ..a }.network())
}

/// Writes only the octets or the groups that the prefix reaches, as in `10.1/16`.
fn abbreviated(network: Inet) -> String {
    let prefix = usize::from(network.prefix);
    let address = match network.address {
        IpAddr::V4(address) => joined(&address.octets()[..prefix.div_ceil(8).max(1)], "."),
        IpAddr::V6(address) if prefix > 96 && network.host().contains('.') => {
            let head = if address.to_ipv4_mapped().is_some() { "::ffff:" } else { "::" };
            format!("{head}{}", joined(&address.octets()[12..prefix.div_ceil(8).max(14)], "."))
        }
        IpAddr::V6(address) => compressed(&address.segments()[..prefix.div_ceil(16).max(2)]),
    };
    format!("{address}/{prefix}")
}

/// Replaces the first of the longest runs of zero groups by `::`.
fn compressed(groups: &[u16]) -> String {
    let hex = |groups: &[u16]| {
        groups.iter().map(|group| format!("{group:x}")).collect::<Vec<_>>().join(":")
    };
    let zeros_at = |at: usize| groups[at..].iter().take_while(|group| **group == 0).count();
    match (0..groups.len()).map(|at| (Reverse(zeros_at(at)), at)).min() {
        Some((Reverse(count @ 1..), at)) => {
            format!("{}::{}", hex(&groups[..at]), hex(&groups[at + count..]))
        }
        _ => hex(groups),
    }
}
