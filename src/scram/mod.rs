//! SCRAM-SHA-256 (RFC 5802 and 7677), for the logins of clients and for those of sources.
//!
//! The exchange is written here on `ring`'s primitives, because `pgwire` 0.43 and
//! `postgres-protocol` 0.6 always prepare a password in another way than libpq does, and `pgwire`
//! binds a login to an RSA-PSS certificate by the wrong hash. `tests/system/logins.rs` tests both.

mod binding;
mod client;
mod prepare;
mod server;

use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::{hmac, pbkdf2};
use sha2::{Digest, Sha256};

use crate::error::{Error, sql_error};
pub use binding::end_point_hash;
pub use client::ClientExchange;
pub use server::ServerExchange;

pub const MECHANISM: &str = "SCRAM-SHA-256";
/// This mechanism adds channel binding, which proves that both sides see the same certificate.
pub const BOUND_MECHANISM: &str = "SCRAM-SHA-256-PLUS";
pub const ITERATIONS: u32 = 4096;

/// What precedes the client's first message if it binds the login to the certificate.
const BOUND_HEADER: &str = "p=tls-server-end-point,,";

type Key = [u8; 32];

/// The keys that are derived from a password.
pub struct Keys {
    client: Key,
    pub stored: Key,
    pub server: Key,
}

impl Keys {
    pub fn derive(password: &str, salt: &[u8], iterations: u32) -> Self {
        let (password, mut salted) = (prepare::prepared(password), Key::default());
        let iterations = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            iterations,
            salt,
            password.as_bytes(),
            &mut salted,
        );
        let client = sign(&salted, "Client Key");
        Self { client, stored: Sha256::digest(client).into(), server: sign(&salted, "Server Key") }
    }
}

fn sign(key: &Key, message: &str) -> Key {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message.as_bytes());
    std::array::from_fn(|place| tag.as_ref()[place])
}

fn xor(one: &Key, other: &Key) -> Key {
    std::array::from_fn(|place| one[place] ^ other[place])
}

fn nonce() -> String {
    BASE64.encode(rand::random::<[u8; 18]>())
}

/// The value of the attribute `c`, with which the client's last message starts.
fn channel_binding(header: &str, end_point_hash: Option<&[u8]>) -> String {
    BASE64.encode([header.as_bytes(), end_point_hash.unwrap_or_default()].concat())
}

/// The error does not quote the message, in which a confused client may have put a password.
pub fn malformed() -> Error {
    sql_error!(ProtocolViolation, "malformed SCRAM message")
}
