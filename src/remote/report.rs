//! Turns another server's errors, and those of the network, into Freshet's.

use super::frames::Fields;
use crate::error::{Error, Result, SqlState, sql_error};

/// The states that keep their meaning when they are passed on to Freshet's own client.
const KEPT_STATES: [SqlState; 14] = [
    SqlState::ProtocolViolation,
    SqlState::InvalidAuthorizationSpecification,
    SqlState::InvalidPassword,
    SqlState::InvalidCatalogName,
    SqlState::InsufficientPrivilege,
    SqlState::SyntaxError,
    SqlState::InvalidName,
    SqlState::UndefinedObject,
    SqlState::DuplicateObject,
    SqlState::ConfigurationLimitExceeded,
    SqlState::ObjectNotInPrerequisiteState,
    SqlState::ObjectInUse,
    SqlState::LockNotAvailable,
    SqlState::DeadlockDetected,
];

/// The classes of errors that may pass by themselves, such as a shutdown, a cancelled query or
/// a lack of connections.
const TRANSIENT_CLASSES: [&str; 5] = ["08", "40", "53", "57", "58"];

/// Reads an ErrorResponse.
pub(super) fn server_error(body: &[u8]) -> Error {
    read_fields(Fields(body)).unwrap_or_else(|malformed| malformed)
}

fn read_fields(mut fields: Fields) -> Result<Error> {
    let (mut code, mut message, mut detail, mut hint) = (String::new(), String::new(), None, None);
    while let kind @ 1.. = fields.u8()? {
        // Before the login, messages are in the server's own encoding.
        let text = String::from_utf8_lossy(fields.terminated()?).into_owned();
        match kind {
            b'C' => code = text,
            b'M' => message = text,
            b'D' => detail = Some(text),
            b'H' => hint = Some(text),
            _ => {}
        }
    }
    let is_transient = TRANSIENT_CLASSES.iter().any(|class| code.starts_with(class));
    let other = if is_transient { SqlState::UnableToConnect } else { SqlState::FdwError };
    let state = KEPT_STATES.into_iter().find(|state| state.code() == code).unwrap_or(other);
    let error = Error::new(state, format!("upstream: {message}"));
    let error = detail.into_iter().fold(error, Error::with_detail);
    Ok(hint.into_iter().fold(error, Error::with_hint))
}

/// Unwraps an error of the codec, and reports any other as a lost connection.
pub(super) fn io_error(error: std::io::Error) -> Error {
    error.downcast().unwrap_or_else(lost_connection)
}

pub fn pooler_in_the_way(evidence: &str) -> Error {
    sql_error!(
        ObjectNotInPrerequisiteState,
        "the upstream's address does not accept replication connections"
    )
    .with_detail(evidence)
    .with_hint(
        "A connection pooler such as PgBouncer is probably in the way. Use PostgreSQL's own \
             host and port.",
    )
}

pub(super) fn lost_connection(cause: impl std::fmt::Display) -> Error {
    sql_error!(UnableToConnect, "the connection to the upstream was lost: {cause}")
}
