//! The messages of a login by SCRAM-SHA-256, in which the client proves that it knows the password
//! without sending it.

use pgwire::messages::startup::Authentication;

use super::channel::Channel;
use super::tls::Tls;
use crate::catalog::Verifier;
use crate::error::{Result, bail};
use crate::scram::{BOUND_MECHANISM, MECHANISM, ServerExchange, malformed};

/// `tls` is given if the connection is encrypted.
pub fn prove(channel: &Channel, tls: Option<&Tls>, user: &str, verifier: Verifier) -> Result<()> {
    let ask = |question| {
        channel.send(question)?;
        channel.flush()?;
        channel.inbox().credentials()
    };
    let hash = tls.and_then(|tls| tls.end_point_hash.as_deref());
    let offered = if hash.is_some() { &[BOUND_MECHANISM, MECHANISM][..] } else { &[MECHANISM] };
    let first = ask(Authentication::SASL(offered.iter().map(|name| name.to_string()).collect()))?;
    let first = first.into_sasl_initial_response().map_err(|_| malformed())?;
    let greeting = first.data.unwrap_or_default();
    let (mechanism, binds) = (first.auth_method.as_str(), greeting.starts_with(b"p="));
    if !offered.contains(&mechanism) || binds != (mechanism == BOUND_MECHANISM) {
        bail!(ProtocolViolation, "client selected an invalid SASL authentication mechanism");
    }

    let Verifier { salt, iterations, stored_key, server_key } = verifier;
    let exchange = ServerExchange::begin(&greeting, hash, &salt, iterations)?;
    let proof = ask(Authentication::SASLContinue(exchange.challenge.clone().into()))?;
    let proof = proof.into_sasl_response().map_err(|_| malformed())?;
    match exchange.finish(&proof.data, &stored_key, &server_key)? {
        Some(signature) => channel.send(Authentication::SASLFinal(signature.into())),
        None => bail!(InvalidPassword, "password authentication failed for user \"{user}\""),
    }
}
