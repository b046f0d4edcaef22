//! Who may look.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{AUTHORIZATION, HOST, HeaderMap};
use hyper::http::uri::Authority;

use crate::access::may_monitor;
use crate::frontend::Frontend;

pub enum Refusal {
    NeedsLogin,
    ForeignHost,
}

pub fn check(frontend: &Frontend, headers: &HeaderMap) -> Result<(), Refusal> {
    let catalog = frontend.catalog();
    if catalog.root_verifier().is_none() {
        return if names_this_machine(headers) { Ok(()) } else { Err(Refusal::ForeignHost) };
    }
    let login = credentials(headers);
    let login = login.as_ref().and_then(|login| login.split_once(':'));
    match login.is_some_and(|(user, password)| may_monitor(&catalog, user, password)) {
        true => Ok(()),
        false => Err(Refusal::NeedsLogin),
    }
}

/// `user:password`.
fn credentials(headers: &HeaderMap) -> Option<String> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = STANDARD.decode(encoded.trim()).ok()?;
    String::from_utf8(decoded).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
}

/// A web site can point its own name at loopback, and then read this server through a visitor's
/// browser. Such a request still carries the site's name.
fn names_this_machine(headers: &HeaderMap) -> bool {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
    })
}
