//! From the first packet to an open session.

use std::net::Shutdown;
use std::rc::Rc;
use std::sync::Arc;

use pgwire::messages::ProtocolVersion;
use pgwire::messages::response::SslResponse;
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, SecretKey, Startup,
};

use super::channel::Channel;
use super::inbox::Opening;
use super::{Tls, auth};
use crate::access::{Challenge, Login};
use crate::backends::BackendKey;
use crate::error::{Result, bail};
use crate::frontend::{Frontend, Link, Session};

/// Returns `None` if the connection was only made to cancel another session's statement.
pub fn open(
    channel: &Rc<Channel>,
    frontend: Arc<Frontend>,
    tls: Option<&Tls>,
) -> Result<Option<Session>> {
    let startup = loop {
        let opening = channel.inbox().opening()?;
        match opening {
            Opening::Startup(startup) => break startup,
            Opening::Tls if let Some(tls) = tls.filter(|_| !channel.cipher.is_active()) => {
                channel.send(SslResponse::Accept)?;
                channel.flush()?;
                channel.inbox().start_tls(tls)?;
            }
            Opening::Tls | Opening::Gssapi => {
                channel.send(SslResponse::Refuse)?;
                channel.flush()?;
            }
            Opening::Cancel(request) => {
                if let SecretKey::I32(secret) = request.secret_key {
                    frontend.backends.cancel(BackendKey { id: request.pid, secret });
                }
                return Ok(None);
            }
        }
    };
    let mut login = negotiate(channel, startup)?;
    let Challenge { verifier, role } = Challenge::new(&frontend.catalog(), &login.user);
    if let Some(verifier) = verifier {
        let tls = tls.filter(|_| channel.cipher.is_active());
        auth::prove(channel, tls, &login.user, verifier)?;
    }
    login.role = role;
    let socket = channel.socket.clone();
    let link = Link {
        client: channel.clone(),
        peer: socket.peer_addr().ok(),
        encryption: channel.cipher.describe(),
        interrupt: channel.interrupt.clone(),
        stop_reading: Box::new(move || drop(socket.shutdown(Shutdown::Read))),
    };
    let session = Session::open(frontend, login, link)?;
    let BackendKey { id, secret } = session.key();
    channel.send(Authentication::Ok)?;
    channel.send(BackendKeyData::new(id, SecretKey::I32(secret)))?;
    Ok(Some(session))
}

/// Settles on protocol 3.0 without extensions, and reads who asks for what.
fn negotiate(channel: &Channel, startup: Startup) -> Result<Login> {
    let mut parameters = startup.parameters;
    let extensions = parameters.extract_if(.., |name, _| name.starts_with("_pq_."));
    let extensions: Vec<_> = extensions.map(|(name, _)| name).collect();
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        let version = ProtocolVersion::PROTOCOL3_0.into();
        channel.send(NegotiateProtocolVersion::new(version, extensions))?;
    }
    let Some(user) = parameters.remove("user").filter(|user| !user.is_empty()) else {
        bail!(
            InvalidAuthorizationSpecification,
            "no PostgreSQL user name specified in startup packet"
        );
    };
    let database = parameters.remove("database").filter(|database| !database.is_empty());
    let replication = parameters.remove("replication");
    if replication.is_some_and(|mode| !matches!(&*mode, "false" | "off" | "no" | "0")) {
        bail!(FeatureNotSupported, "a replication connection is not supported");
    }
    let mut settings = parse_options(&parameters.remove("options").unwrap_or_default())?;
    settings.extend(parameters);
    Ok(Login { database: database.unwrap_or_else(|| user.clone()), user, role: None, settings })
}

/// The `options` parameter is a command line of `-c name=value` and `--name=value`.
fn parse_options(options: &str) -> Result<Vec<(String, String)>> {
    let mut words = split_words(options).into_iter();
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let assignment = match word.strip_prefix("-c").or_else(|| word.strip_prefix("--")) {
            Some("") => words.next().unwrap_or_default(),
            Some(assignment) => assignment.to_owned(),
            None => bail!(SyntaxError, "invalid command-line argument for server process: {word}"),
        };
        let Some((name, value)) = assignment.split_once('=') else {
            bail!(SyntaxError, "-c {assignment} requires a value");
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

/// Splits at white space that no backslash escapes.
fn split_words(line: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_in_every_spelling() {
        let settings = parse_options(r" -c a=1  -cb=x\ y --lock-timeout=2s").unwrap();
        let settings: Vec<_> = settings.iter().map(|(name, value)| (&**name, &**value)).collect();
        assert_eq!(settings, [("a", "1"), ("b", "x y"), ("lock_timeout", "2s")]);
        for bad in ["-c", "-c a", "a=1"] {
            assert!(parse_options(bad).is_err(), "{bad}");
        }
    }
}
