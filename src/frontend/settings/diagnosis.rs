//! The settings that say what is logged and counted of a session's statements.

use std::time::Duration;

use super::Effects;
use super::input::Input;
use crate::error::Result;

#[derive(Clone, Copy, Default)]
pub struct Diagnosis {
    pub logged_statements: LoggedStatements,
    pub min_logged_duration: Option<Duration>,
    pub counts_statements: bool,
    pub(super) logs_lock_waits: bool,
    long_lock_wait: Duration,
}

/// The values of `log_statement`. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LoggedStatements {
    #[default]
    None,
    Definitions,
    Modifications,
    All,
}

impl Diagnosis {
    /// Returns the length from which a wait for a lock is logged.
    pub fn logged_lock_wait(&self) -> Option<Duration> {
        self.logs_lock_waits.then_some(self.long_lock_wait)
    }
}

pub(super) fn log_statement(input: Input, effects: &mut Effects) -> Result<String> {
    let choice = input.choice(&["none", "ddl", "mod", "all"])?;
    effects.diagnosis.logged_statements = match &*choice {
        "none" => LoggedStatements::None,
        "ddl" => LoggedStatements::Definitions,
        "mod" => LoggedStatements::Modifications,
        _ => LoggedStatements::All,
    };
    Ok(choice)
}

pub(super) fn log_min_duration(input: Input, effects: &mut Effects) -> Result<String> {
    let (milliseconds, shown) = input.milliseconds(-1)?;
    effects.diagnosis.min_logged_duration = milliseconds.try_into().ok().map(Duration::from_millis);
    Ok(shown)
}

pub(super) fn deadlock_timeout(input: Input, effects: &mut Effects) -> Result<String> {
    let (milliseconds, shown) = input.milliseconds(1)?;
    effects.diagnosis.long_lock_wait = Duration::from_millis(milliseconds.cast_unsigned());
    Ok(shown)
}

/// No statement runs within another, so `all` is the same as `top`.
pub(super) fn track_statements(input: Input, effects: &mut Effects) -> Result<String> {
    let choice = input.choice(&["none", "top", "all"])?;
    effects.diagnosis.counts_statements = choice != "none";
    Ok(choice)
}
