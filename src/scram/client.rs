//! The client's side of the exchange.

use base64::Engine;

use super::{BASE64, BOUND_HEADER, Keys, channel_binding, malformed, nonce, sign, xor};
use crate::error::{Result, bail};
use crate::limits::MAX_SCRAM_ITERATIONS;

pub struct ClientExchange {
    end_point_hash: Option<Vec<u8>>,
    nonce: String,
}

/// The client's last message, and the reply that only a server which knows the password can give.
pub struct Proof {
    pub message: String,
    pub expected_reply: String,
}

impl ClientExchange {
    /// With an `end_point_hash`, the login is bound to the server's certificate.
    pub fn new(end_point_hash: Option<Vec<u8>>) -> Self {
        Self { end_point_hash, nonce: nonce() }
    }

    fn header(&self) -> &'static str {
        if self.end_point_hash.is_some() { BOUND_HEADER } else { "n,," }
    }

    pub fn first_message(&self) -> String {
        format!("{}n=,r={}", self.header(), self.nonce)
    }

    /// Answers the server's first message.
    pub fn prove(&self, password: &str, challenge: &[u8]) -> Result<Proof> {
        let challenge = str::from_utf8(challenge).map_err(|_| malformed())?;
        let mut attributes = challenge.split(',');
        let mut next = |name: &str| {
            attributes.next().and_then(|it| it.strip_prefix(name)).ok_or_else(malformed)
        };
        let (nonces, salt, iterations) = (next("r=")?, next("s=")?, next("i=")?);
        let (Ok(salt), Ok(iterations @ 1..), true) =
            (BASE64.decode(salt), iterations.parse::<u32>(), nonces.starts_with(&self.nonce))
        else {
            return Err(malformed());
        };
        if iterations > MAX_SCRAM_ITERATIONS {
            bail!(
                ProgramLimitExceeded,
                "the upstream asks for more than {MAX_SCRAM_ITERATIONS} SCRAM iterations"
            );
        }
        let keys = Keys::derive(password, &salt, iterations);
        let binding = channel_binding(self.header(), self.end_point_hash.as_deref());
        let answer = format!("c={binding},r={nonces}");
        let transcript = format!("n=,r={},{challenge},{answer}", self.nonce);
        let proof = xor(&keys.client, &sign(&keys.stored, &transcript));
        Ok(Proof {
            message: format!("{answer},p={}", BASE64.encode(proof)),
            expected_reply: format!("v={}", BASE64.encode(sign(&keys.server, &transcript))),
        })
    }
}
