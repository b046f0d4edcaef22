//! SCRAM-SHA-256: the client proves that it knows the password, without sending it.

use pgwire::api::auth::sasl::scram::{ScramSecret, ScramServerAuth};
use pgwire::error::PgWireError;
use pgwire::messages::startup::Authentication;

use super::channel::Channel;
use super::tls::Tls;
use crate::catalog::Verifier;
use crate::error::{Result, bail, sql_error};

const PLAIN: &str = "SCRAM-SHA-256";
/// This mechanism adds channel binding, which proves that both sides see the same certificate.
const BOUND: &str = "SCRAM-SHA-256-PLUS";

/// `tls` is given if the connection is encrypted.
pub fn prove(channel: &Channel, tls: Option<&Tls>, user: &str, verifier: Verifier) -> Result<()> {
    let refusal = |error| match error {
        PgWireError::InvalidPassword(_) => {
            sql_error!(InvalidPassword, "password authentication failed for user \"{user}\"")
        }
        // The cause may quote the message, in which a confused client may have put a password.
        _ => sql_error!(ProtocolViolation, "malformed SCRAM message"),
    };
    let ask = |question| {
        channel.send(question)?;
        channel.flush()?;
        channel.inbox().credentials()
    };
    let offered = if tls.is_some() { &[BOUND, PLAIN][..] } else { &[PLAIN] };
    let first = ask(Authentication::SASL(offered.iter().map(|name| name.to_string()).collect()))?;
    let first = first.into_sasl_initial_response().map_err(refusal)?;
    let greeting = first.data.unwrap_or_default();
    let (mechanism, binds) = (first.auth_method.as_str(), greeting.starts_with(b"p="));
    if !offered.contains(&mechanism) || binds != (mechanism == BOUND) {
        bail!(ProtocolViolation, "client selected an invalid SASL authentication mechanism");
    }

    let secret = ScramSecret::Verifier {
        salt: verifier.salt,
        iterations: verifier.iterations as usize,
        stored_key: verifier.stored_key.into(),
        server_key: verifier.server_key.into(),
    };
    let scram = tls.map_or_else(ScramServerAuth::new, |tls| tls.scram.clone());
    let (salting, exchange) =
        scram.on_client_first_message_with_secret(&greeting, secret).map_err(refusal)?;
    let proof = ask(Authentication::SASLContinue(salting.into()))?;
    let proof = proof.into_sasl_response().map_err(refusal)?;
    let signature = exchange.on_client_final_message(&proof.data).map_err(refusal)?;
    channel.send(Authentication::SASLFinal(signature.into()))
}
