//! The ways in which a pipeline ends, and which errors lead to which.

use crate::error::{Error, SqlState};
use crate::plan::RelationId;

/// Why a pipeline has ended.
pub enum Exit {
    /// An upstream table has new columns, and a new pipeline starts at once.
    SchemaChanged,
    /// A table could not take a row. A new pipeline looks for the cause in the upstream's catalog.
    Trouble(Trouble),
    /// The slot cannot go on from the stored position, so the source stops.
    Lost(Error),
    /// The error may pass, and a new pipeline starts after a delay.
    Failed(Error),
}

pub struct Trouble {
    pub table: RelationId,
    pub error: Error,
    /// The row came from a copy, so copying again would not help.
    pub is_in_copy: bool,
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Exit {
    /// Judges an error of the stream. Unless it may pass, the slot would fail at the same place
    /// each time, as when its publication is missing or a change is too large to receive.
    pub fn of_stream(error: Error) -> Self {
        let is_brief = matches!(error.state, SqlState::ObjectInUse | SqlState::ProtocolViolation);
        if is_brief || may_pass(&error) { Self::Failed(error) } else { Self::Lost(error) }
    }

    pub fn blaming(table: RelationId, is_in_copy: bool, error: Error) -> Self {
        match may_pass(&error) {
            true => Self::Failed(error),
            false => Self::Trouble(Trouble { table, error, is_in_copy }),
        }
    }
}

/// Tells whether an error is due to the network, the disk or the moment, and not to one table.
pub fn may_pass(error: &Error) -> bool {
    use SqlState::*;
    error.is_of_disk()
        || error.is_in_doubt
        || matches!(
            error.state,
            UnableToConnect
                | InvalidPassword
                | InvalidAuthorizationSpecification
                | AdminShutdown
                | LockNotAvailable
                | DeadlockDetected
                | OutOfMemory
        )
}
