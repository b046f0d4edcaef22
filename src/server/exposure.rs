//! Where the server may listen: beyond loopback only once logins need a password.

use std::net::{SocketAddr, ToSocketAddrs};

use crate::config::SUPERUSER;
use crate::error::{Result, bail, sql_error};

/// Not a flag, because every user of a machine can read a command line.
const PASSWORD_VARIABLE: &str = "FRESHET_ROOT_PASSWORD";

/// The password that root gets if it has none.
pub fn first_password() -> Result<Option<String>> {
    match std::env::var_os(PASSWORD_VARIABLE).map(|value| value.into_string()).transpose() {
        Ok(password) => Ok(password.filter(|password| !password.is_empty())),
        Err(_) => bail!(InvalidParameterValue, "{PASSWORD_VARIABLE} is not valid UTF-8"),
    }
}

/// The name is resolved once, so that what is bound is what was judged.
pub fn addresses(
    listen: &str,
    has_password: impl FnOnce() -> Result<bool>,
) -> Result<Vec<SocketAddr>> {
    let resolved = listen.to_socket_addrs();
    let resolved =
        resolved.map_err(|error| sql_error!(IoError, "cannot listen on {listen}: {error}"))?;
    let addresses: Vec<_> = resolved.collect();
    let is_local = addresses.iter().all(|address| address.ip().to_canonical().is_loopback());
    if !is_local && !has_password()? {
        bail!(
            ObjectNotInPrerequisiteState,
            "refusing to listen on {listen} while {SUPERUSER} has no password: set one with \
             {PASSWORD_VARIABLE}"
        );
    }
    Ok(addresses)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These are literal addresses, and nothing is bound.
    #[test]
    fn only_loopback_is_allowed_without_a_password() {
        for local in ["127.0.0.1:1", "127.8.9.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(addresses(local, || Ok(false)).is_ok(), "{local}");
        }
        for open in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(addresses(open, || Ok(false)).is_err(), "{open}");
            assert_eq!(addresses(open, || Ok(true)).unwrap(), [open.parse().unwrap()]);
        }
    }
}
