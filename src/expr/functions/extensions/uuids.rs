//! The generators of uuid-ossp.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use md5::{Digest, Md5};
use sha1::Sha1;
use uuid::{Builder, Uuid};

use crate::error::Error;
use crate::expr::functions::random::random_uuid;
use crate::expr::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("uuid_nil", &[], UUID, |_| value(Uuid::nil())).infallible(),
    scalar("uuid_ns_dns", &[], UUID, |_| value(Uuid::NAMESPACE_DNS)).infallible(),
    scalar("uuid_ns_url", &[], UUID, |_| value(Uuid::NAMESPACE_URL)).infallible(),
    scalar("uuid_ns_oid", &[], UUID, |_| value(Uuid::NAMESPACE_OID)).infallible(),
    scalar("uuid_ns_x500", &[], UUID, |_| value(Uuid::NAMESPACE_X500)).infallible(),
    scalar("uuid_generate_v1", &[], UUID, |_| timed(&OWN_NODE)).volatile(),
    scalar("uuid_generate_v1mc", &[], UUID, |_| timed(&random_node())).volatile(),
    scalar("uuid_generate_v3", &[UUID, TEXT], UUID, |call| {
        value(Builder::from_md5_bytes(hashed_name::<Md5>(call)?).into_uuid())
    })
    .infallible(),
    scalar("uuid_generate_v4", &[], UUID, random_uuid).volatile(),
    scalar("uuid_generate_v5", &[UUID, TEXT], UUID, |call| {
        value(Builder::from_sha1_bytes(hashed_name::<Sha1>(call)?).into_uuid())
    })
    .infallible(),
];

/// A version 1 UUID counts ticks of 100 ns from 15 October 1582.
const TICKS_BEFORE_UNIX_EPOCH: u64 = 0x01B2_1DD2_1381_4000;

/// It stands in for the machine's network address, which a UUID would otherwise give away.
static OWN_NODE: LazyLock<[u8; 6]> = LazyLock::new(random_node);

fn value(uuid: Uuid) -> Result<Datum> {
    Ok(Datum::Uuid(uuid.into_bytes()))
}

/// No network card has an address with the two low bits set, which mean multicast and local.
fn random_node() -> [u8; 6] {
    let mut node: [u8; 6] = rand::random();
    node[0] |= 0b11;
    node
}

/// Each call takes a later tick than the one before, even if the clock has not moved.
fn timed(node: &[u8; 6]) -> Result<Datum> {
    static LAST_TICK: AtomicU64 = AtomicU64::new(0);
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    LAST_TICK.fetch_max((elapsed.as_nanos() / 100) as u64, Ordering::Relaxed);
    let tick = TICKS_BEFORE_UNIX_EPOCH + LAST_TICK.fetch_add(1, Ordering::Relaxed);
    value(Builder::from_gregorian_timestamp(tick, rand::random(), node).into_uuid())
}

fn hashed_name<D: Digest>(call: &Call) -> Result<[u8; 16]> {
    let Datum::Uuid(namespace) = call.arg(0) else {
        return Err(Error::internal("a namespace is not a UUID"));
    };
    let hash = D::new().chain_update(namespace).chain_update(call.text(1)?).finalize();
    Ok(std::array::from_fn(|place| hash[place]))
}
