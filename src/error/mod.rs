//! Errors as a PostgreSQL client sees them: a SQLSTATE, a message, and where they help a
//! detail, a hint and a position.

mod control;
mod interrupt;
mod sql_state;
mod wait_event;

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

pub use control::{Control, Stop, thread_time};
pub use interrupt::Interrupt;
pub use sql_state::SqlState;
pub use wait_event::WaitEvent;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that a `Result` of a value is no larger than the value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Error(Box<Report>);

/// The fields of an error or a notice.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Report {
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// What was being done, such as the line of a COPY.
    pub context: Option<String>,
    pub constraint: Option<String>,
    /// Of a violated constraint. Views store their errors, but violate no constraint.
    #[serde(skip)]
    pub table: Option<String>,
    #[serde(skip)]
    pub column: Option<String>,
    pub position: Option<Position>,
    /// What failed may have taken effect all the same.
    #[serde(skip)]
    pub is_in_doubt: bool,
    /// The id of the materialized view that holds this error.
    #[serde(skip)]
    pub view: Option<u32>,
    /// The values of the row that made a view fail. A client sees them only once they have been
    /// copied to `detail`, which takes a check of its privileges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing_row: Option<String>,
}

/// A place in the text that the client sent. Both count from 1, and the column in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

impl Error {
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self(Box::new(Report {
            state,
            message: message.into(),
            detail: None,
            hint: None,
            context: None,
            constraint: None,
            table: None,
            column: None,
            position: None,
            is_in_doubt: false,
            view: None,
            failing_row: None,
        }))
    }

    /// Refuses a construct by name.
    pub fn unsupported(construct: impl fmt::Display) -> Self {
        Self::new(SqlState::FeatureNotSupported, format!("{construct} is not supported"))
    }

    /// A broken invariant: a fault of Freshet's, not of the user's.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(SqlState::InternalError, message)
    }

    pub fn shutting_down() -> Self {
        Self::new(SqlState::AdminShutdown, "the server is shutting down")
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    pub fn without_detail(mut self) -> Self {
        self.0.detail = None;
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Passes on the hint of the error that caused this one.
    pub fn with_hint_of(mut self, cause: &Self) -> Self {
        self.0.hint.clone_from(&cause.hint);
        self
    }

    pub fn with_context(mut self, context: impl Into<String>) -> Self {
        self.0.context = Some(context.into());
        self
    }

    pub fn with_constraint(mut self, table: &str, constraint: &str) -> Self {
        (self.0.table, self.0.constraint) = (Some(table.into()), Some(constraint.into()));
        self
    }

    pub fn with_domain_constraint(mut self, constraint: &str) -> Self {
        self.0.constraint = Some(constraint.into());
        self
    }

    pub fn with_column(mut self, table: &str, column: &str) -> Self {
        (self.0.table, self.0.column) = (Some(table.into()), Some(column.into()));
        self
    }

    pub fn in_view(mut self, view: u32) -> Self {
        self.0.view = Some(view);
        self
    }

    pub fn with_failing_row(mut self, values: String) -> Self {
        self.0.failing_row = Some(values);
        self
    }

    /// Adds the name of the view that holds this error to its detail, and the failing row too if
    /// `shows_row` is set.
    pub fn naming_view(mut self, name: &str, shows_row: bool) -> Self {
        let own = match self.0.failing_row.take().filter(|_| shows_row) {
            Some(row) => {
                format!("Materialized view \"{name}\" fails on a row that contains ({row}).")
            }
            None => format!("Materialized view \"{name}\" fails until its input is corrected."),
        };
        self.0.view = None;
        self.0.detail =
            Some(self.0.detail.take().map_or(own.clone(), |first| format!("{first}\n{own}")));
        self
    }

    pub fn is_of_disk(&self) -> bool {
        matches!(self.state, SqlState::DiskFull | SqlState::IoError | SqlState::DataCorrupted)
    }

    pub fn in_doubt(mut self) -> Self {
        self.0.is_in_doubt = true;
        self
    }

    pub fn beyond_doubt(mut self) -> Self {
        self.0.is_in_doubt = false;
        self
    }

    /// Points at `position`, unless a more deeply nested construct already has the blame.
    pub fn at(mut self, position: Position) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    /// Forgets a position that refers to stored text rather than to the client's.
    pub fn without_position(mut self) -> Self {
        self.0.position = None;
        self
    }
}

impl Deref for Error {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`] from the name of a [`SqlState`] and a format string.
macro_rules! sql_error {
    ($state:ident, $($format:tt)+) => {
        $crate::error::Error::new($crate::error::SqlState::$state, format!($($format)+))
    };
}

/// Returns early with [`sql_error!`].
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error::sql_error!($($arguments)+))
    };
}

pub(crate) use {bail, sql_error};

/// Fails with "not supported" if the construct is present.
pub fn refuse(is_present: bool, construct: &str) -> Result<()> {
    if is_present { Err(Error::unsupported(construct)) } else { Ok(()) }
}
