//! Where a server is, and how to log in to it.

use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result, SqlState, bail, sql_error};

/// This type has no `Debug`, so that its password cannot reach a log.
#[derive(Clone)]
pub struct Address {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    /// The default is the user's name.
    pub database: Option<String>,
    pub ssl_mode: SslMode,
    pub root_certificate: Option<PathBuf>,
    pub requires_channel_binding: bool,
}

/// libpq's `sslmode`, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Default for Address {
    fn default() -> Self {
        Self {
            host: String::new(),
            port: 5432,
            user: String::new(),
            password: String::new(),
            database: None,
            ssl_mode: SslMode::Prefer,
            root_certificate: None,
            requires_channel_binding: false,
        }
    }
}

impl Address {
    /// Reads a libpq URL. No error quotes any part of it, because a misplaced character can turn
    /// the password into any other part.
    pub fn from_url(url: &str) -> Result<Self> {
        let invalid = |cause: &str| {
            sql_error!(InvalidParameterValue, "the connection URL {cause}").with_hint(
                "Write postgresql://user:password@host:port/database?sslmode=require, and \
                 percent-encode any @, /, ? or % within a part.",
            )
        };
        let schemes = ["postgresql://", "postgres://"];
        let rest = schemes.iter().find_map(|scheme| url.trim().strip_prefix(scheme));
        let rest = rest.ok_or_else(|| invalid("does not begin with postgresql://"))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (host, port) =
            server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
        if database.contains('@') {
            return Err(invalid("has an @ after its host"));
        }
        if server.contains(',') {
            return Err(invalid("names several hosts"));
        }
        let parts = [
            ("user", user),
            ("password", password),
            ("host", host.trim_matches(['[', ']'])),
            ("port", port),
            ("dbname", database),
        ];
        let parameters =
            query.split_terminator('&').map(|it| it.split_once('=').unwrap_or(("", it)));
        let mut address = Self::default();
        for (name, value) in parts.into_iter().chain(parameters).filter(|it| !it.1.is_empty()) {
            let value = percent_decode_str(value).decode_utf8();
            let value = value.map_err(|_| invalid("is not UTF-8 once it is decoded"))?;
            address.set(name, &value).map_err(|error| match error.state {
                SqlState::UndefinedObject => invalid("has an unsupported parameter"),
                _ => invalid(&format!("has an invalid {name}")),
            })?;
        }
        Ok(address)
    }

    /// Sets one of libpq's connection parameters.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let invalid = || sql_error!(InvalidParameterValue, "invalid {name}: \"{value}\"");
        if value.contains('\0') {
            bail!(InvalidParameterValue, "the {name} holds a zero byte");
        }
        match name {
            "host" => self.host = value.into(),
            "port" => self.port = value.trim().parse().map_err(|_| invalid())?,
            "user" => self.user = value.into(),
            "password" => self.password = value.into(),
            "dbname" => self.database = Some(value.into()),
            "sslmode" => self.ssl_mode = value.parse()?,
            "sslrootcert" => self.root_certificate = Some(value.into()),
            "channel_binding" => self.requires_channel_binding = value == "require",
            // URLs that were made for an application often have these, and Freshet sets its own.
            "application_name" | "connect_timeout" | "client_encoding" => {}
            _ => bail!(UndefinedObject, "unknown connection parameter \"{name}\""),
        }
        Ok(())
    }

    pub fn database(&self) -> &str {
        self.database.as_ref().unwrap_or(&self.user)
    }
}

/// Masks the password in a URL that [`Address::from_url`] accepts.
pub fn without_password(url: &str) -> String {
    let (place, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let place = match place
        .rsplit_once('@')
        .and_then(|(login, rest)| Some((login.split_once("://")?, rest)))
    {
        Some(((scheme, login), rest)) if let Some((user, _)) = login.split_once(':') => {
            format!("{scheme}://{user}:********@{rest}")
        }
        _ => place.to_owned(),
    };
    let masked = |parameter: &'_ str| match parameter.split_once('=') {
        Some((name, _)) if name.ends_with("password") => format!("{name}=********"),
        _ => parameter.to_owned(),
    };
    place + &query.split('&').map(masked).collect::<Vec<_>>().join("&")
}

impl FromStr for SslMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match &*text.to_ascii_lowercase().replace('_', "-") {
            "disable" | "disabled" => Self::Disable,
            "allow" | "prefer" | "preferred" => Self::Prefer,
            "require" | "required" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => {
                let error = sql_error!(InvalidParameterValue, "invalid SSL mode: \"{text}\"");
                return Err(
                    error.with_hint("Use disable, prefer, require, verify-ca or verify-full.")
                );
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(url: &str) -> String {
        let it = Address::from_url(url).unwrap();
        format!(
            "{} {} {} {} {} {:?}",
            it.user,
            it.password,
            it.host,
            it.port,
            it.database(),
            it.ssl_mode
        )
    }

    #[test]
    fn urls_are_read_as_libpq_reads_them() {
        assert_eq!(parts("postgres://u:p%40:w@[::1]:6/d%20b"), "u p@:w ::1 6 d b Prefer");
        assert_eq!(parts("postgresql://u@[::1]?sslmode=require"), "u  ::1 5432 u Require");
        assert_eq!(parts("postgresql:///d?host=/run/db&user=u"), "u  /run/db 5432 d Prefer");
    }

    #[test]
    fn only_the_password_is_masked() {
        let masked = without_password("postgres://u:p@:w@h:6/d?password=x&sslmode=require");
        assert_eq!(masked, "postgres://u:********@h:6/d?password=********&sslmode=require");
        assert_eq!(without_password("postgres://u@h:6"), "postgres://u@h:6");
    }

    #[test]
    fn no_error_quotes_a_password_that_was_not_encoded() {
        for url in
            ["postgres://u:tulip/1@h/d", "postgres://u:tulip?a=b@h", "postgres://u:1?tulip=@h"]
        {
            let error = Address::from_url(url).err().unwrap();
            assert!(!format!("{error:?}").contains("tulip"), "{error:?}");
        }
    }
}
