//! pgcrypto's digests and random values.

use hmac::digest::core_api::BlockSizeUser;
use hmac::{Mac, SimpleHmac};
use md5::{Digest, Md5};
use rand::RngCore;
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use crate::error::Error;
use crate::expr::functions::bytea::bytea;
use crate::expr::functions::random::random_uuid;
use crate::expr::prelude::*;
use crate::limits::MAX_RANDOM_BYTES;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("digest", &[TEXT, TEXT], BYTEA, |call| {
        digest(call.text(0)?.as_bytes(), None, call.text(1)?)
    }),
    scalar("digest", &[BYTEA, TEXT], BYTEA, |call| digest(call.bytes(0)?, None, call.text(1)?)),
    scalar("hmac", &[TEXT, TEXT, TEXT], BYTEA, |call| {
        digest(call.text(0)?.as_bytes(), Some(call.text(1)?.as_bytes()), call.text(2)?)
    }),
    scalar("hmac", &[BYTEA, BYTEA, TEXT], BYTEA, |call| {
        digest(call.bytes(0)?, Some(call.bytes(1)?), call.text(2)?)
    }),
    scalar("gen_random_bytes", &[INT4], BYTEA, random_bytes).volatile(),
    scalar("gen_random_uuid", &[], UUID, random_uuid).volatile(),
];

/// With a key, the result is an HMAC.
fn digest(data: &[u8], key: Option<&[u8]>, algorithm: &str) -> Result<Datum> {
    match &*algorithm.to_ascii_lowercase() {
        "md5" => digest_by::<Md5>(data, key),
        "sha1" | "sha-1" => digest_by::<Sha1>(data, key),
        "sha224" | "sha-224" => digest_by::<Sha224>(data, key),
        "sha256" | "sha-256" => digest_by::<Sha256>(data, key),
        "sha384" | "sha-384" => digest_by::<Sha384>(data, key),
        "sha512" | "sha-512" => digest_by::<Sha512>(data, key),
        // PostgreSQL has whichever of these its OpenSSL has.
        name if ["sha3-", "sha512-", "shake", "blake2", "ripemd", "sm3"]
            .iter()
            .any(|family| name.starts_with(family)) =>
        {
            Err(Error::unsupported(format!("the hash algorithm \"{algorithm}\"")))
        }
        _ => bail!(InvalidParameterValue, "Cannot use \"{algorithm}\": No such hash algorithm"),
    }
}

fn digest_by<D: Digest + BlockSizeUser>(data: &[u8], key: Option<&[u8]>) -> Result<Datum> {
    let Some(key) = key else { return bytea(&D::digest(data)) };
    let mut mac = <SimpleHmac<D> as Mac>::new_from_slice(key)
        .map_err(|_| Error::internal("HMAC refused the length of a key"))?;
    Mac::update(&mut mac, data);
    bytea(&Mac::finalize(mac).into_bytes())
}

fn random_bytes(call: &Call) -> Result<Datum> {
    let Ok(count @ 1..=MAX_RANDOM_BYTES) = usize::try_from(call.int4(0)?) else {
        bail!(ExternalRoutineInvocationException, "Length not in range");
    };
    let mut bytes = vec![0; count];
    // This generator is cryptographically secure, and the operating system seeds it.
    rand::rng().fill_bytes(&mut bytes);
    bytea(&bytes)
}
