//! SCRAM verifiers. The server stores a password's verifier, never the password.

use sha2::{Digest, Sha256};

use crate::catalog::Verifier;
use crate::error::{Error, Result};
use crate::scram::{ITERATIONS, Keys};

const SALT_BYTES: usize = 16;

/// A text that already is a verifier is taken as one.
pub fn verifier_of(password: &str) -> Result<Verifier> {
    if let Some(verifier) = Verifier::parse(password) {
        return Ok(verifier);
    }
    let digits = password.strip_prefix("md5").unwrap_or_default();
    if digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(Error::unsupported("an MD5 password"));
    }
    Ok(derive(password, rand::random::<[u8; SALT_BYTES]>().to_vec(), ITERATIONS))
}

/// Checks a password that a client sent in the clear. Salted hashes are compared, so the time that
/// the comparison takes reveals nothing.
pub fn matches(password: &str, verifier: &Verifier) -> bool {
    derive(password, verifier.salt.clone(), verifier.iterations) == *verifier
}

fn derive(password: &str, salt: Vec<u8>, iterations: u32) -> Verifier {
    let keys = Keys::derive(password, &salt, iterations);
    Verifier { iterations, salt, stored_key: keys.stored, server_key: keys.server }
}

/// Returns a verifier that no password matches. Its salt is the same each time, as a real one's is,
/// so a client cannot tell that the role is missing.
pub fn decoy(user: &str, secret: &Verifier) -> Verifier {
    let salt = Sha256::new().chain_update(secret.server_key).chain_update(user).finalize();
    Verifier {
        iterations: ITERATIONS,
        salt: salt[..SALT_BYTES].to_vec(),
        stored_key: rand::random(),
        server_key: rand::random(),
    }
}
