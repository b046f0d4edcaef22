//! The server's side of the exchange, which needs only a password's verifier.

use base64::Engine;
use sha2::{Digest, Sha256};

use super::{BASE64, BOUND_HEADER, Key, channel_binding, malformed, nonce, sign, xor};
use crate::error::Result;

pub struct ServerExchange {
    /// The client's first message without its header.
    greeting: String,
    /// The server's first message.
    pub challenge: String,
    /// The attributes with which the client's last message must start.
    expected: [String; 2],
}

impl ServerExchange {
    /// Reads the client's first message. `end_point_hash` is given if channel binding was offered.
    pub fn begin(
        first: &[u8],
        end_point_hash: Option<&[u8]>,
        salt: &[u8],
        iterations: u32,
    ) -> Result<Self> {
        let first = str::from_utf8(first).map_err(|_| malformed())?;
        // With `y` the client says that it was offered no binding, so someone removed the offer.
        let binding = match end_point_hash {
            Some(hash) => (BOUND_HEADER, Some(hash)),
            None => ("y,,", None),
        };
        let (header, hash) = if first.starts_with("n,,") { ("n,,", None) } else { binding };
        let greeting = first.strip_prefix(header).ok_or_else(malformed)?;
        let mut attributes = greeting.split(',');
        // The user's name is that of the startup packet.
        attributes.next().filter(|user| user.starts_with("n=")).ok_or_else(malformed)?;
        let own = attributes.next().filter(|it| it.starts_with("r=") && it.len() > 2);
        let own = own.filter(|it| it.bytes().all(|byte| byte.is_ascii_graphic()));
        let nonces = format!("{}{}", own.ok_or_else(malformed)?, nonce());
        Ok(Self {
            greeting: greeting.to_owned(),
            challenge: format!("{nonces},s={},i={iterations}", BASE64.encode(salt)),
            expected: [format!("c={}", channel_binding(header, hash)), nonces],
        })
    }

    /// Reads the client's last message. Returns the server's, or `None` if the password is wrong.
    pub fn finish(
        &self,
        last: &[u8],
        stored_key: &Key,
        server_key: &Key,
    ) -> Result<Option<String>> {
        let last = str::from_utf8(last).map_err(|_| malformed())?;
        let (answer, proof) = last.rsplit_once(",p=").ok_or_else(malformed)?;
        if !answer.split(',').take(2).eq(self.expected.iter().map(String::as_str)) {
            return Err(malformed());
        }
        let proof = BASE64.decode(proof).ok().and_then(|proof| Key::try_from(proof).ok());
        let transcript = format!("{},{},{answer}", self.greeting, self.challenge);
        let client_key = xor(&proof.ok_or_else(malformed)?, &sign(stored_key, &transcript));
        // Hashes are compared, so the time that this takes tells nothing of the client's key.
        let is_proved = Sha256::digest(client_key)[..] == stored_key[..];
        Ok(is_proved.then(|| format!("v={}", BASE64.encode(sign(server_key, &transcript)))))
    }
}
