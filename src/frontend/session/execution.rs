//! The measuring of one run of a statement, for `pg_stat_statements` and the log.
//!
//! A run may span several messages: a Bind, some Executes, and the Sync that commits it. Its time is
//! the sum of theirs, without the client's pauses between them. It is reported when it is dropped,
//! because a client may close a portal without fetching all its rows.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tracing::Span;

use super::{Prepared, holds_query};
use crate::catalog::RoleId;
use crate::error::{Result, SqlState};
use crate::frontend::context::SharedSession;
use crate::frontend::settings::LoggedStatements;
use crate::limits::{MAX_COUNTED_TEXT_BYTES, MAX_LOGGED_TEXT_BYTES};
use crate::parser::{self, Constants, CopyDirection, Parsed, Statement};
use crate::system::StatementKey;

/// The target of the events that quote statements, by which `FRESHET_LOG` can select them.
const TARGET: &str = "freshetdb::statements";

/// What identifies a statement in `pg_stat_statements`.
#[derive(Clone)]
pub struct Identity {
    pub query_id: i64,
    /// The statement as the client wrote it.
    pub text: Rc<str>,
    constants: Constants,
}

impl Identity {
    /// `sql` is the text that the statement came in.
    pub fn new(parsed: &Parsed, sql: &Rc<str>) -> Self {
        let (query_id, constants) = match holds_query(&parsed.statement) {
            true => (parser::query_id(&parsed.text, Constants::All), Constants::All),
            false => {
                let harmless = parser::without_passwords(&parsed.text);
                (parser::query_id(&harmless, Constants::Strings), Constants::Strings)
            }
        };
        // A statement that is alone keeps the comments around it, in which applications name the
        // code that sent it.
        let is_alone = !sql.trim_end().trim_end_matches(';').contains(';');
        let text = if is_alone { sql.clone() } else { parsed.text.as_str().into() };
        Self { query_id, text, constants }
    }

    fn normalized(&self) -> String {
        let text = parser::without_passwords(&self.text);
        parser::normalized(&text, self.constants, MAX_COUNTED_TEXT_BYTES)
    }
}

pub struct Execution {
    shared: Rc<SharedSession>,
    text: Rc<str>,
    role: RoleId,
    /// This is `None` if `pg_stat_statements` leaves the statement out.
    counted_as: Option<Identity>,
    /// The run is logged if it takes this long.
    logged_from: Option<Duration>,
    time: Duration,
    /// This is `None` until the statement has been executed.
    rows: Option<u64>,
    failure: Option<SqlState>,
    span: Span,
}

impl Execution {
    /// Logs the statement if `log_statement` says so. `identity` is its own. `executed` is the
    /// statement that does the work, which for an EXECUTE is another.
    pub fn begin(shared: &Rc<SharedSession>, identity: Identity, executed: &Prepared) -> Self {
        let values = shared.values();
        let (options, text) = (values.effects.diagnosis, identity.text.clone());
        if options.logged_statements != LoggedStatements::None
            && options.logged_statements >= least_logged(executed)
        {
            let statement = &*parser::loggable(&text, MAX_LOGGED_TEXT_BYTES);
            tracing::info!(target: TARGET, statement, "a statement has started");
        }
        let is_counted = options.counts_statements
            && !matches!(
                executed.statement(),
                Some(Statement::Prepare { .. } | Statement::Deallocate(_))
            );
        let span = tracing::debug_span!("statement", query_id = identity.query_id);
        Self {
            shared: shared.clone(),
            text,
            role: values.effects.roles.current,
            counted_as: is_counted.then_some(identity),
            logged_from: options.min_logged_duration,
            time: Duration::ZERO,
            rows: None,
            failure: None,
            span,
        }
    }

    /// Counts the run under another statement's entry.
    pub fn count_as(&mut self, identity: &Identity) {
        if let Some(own) = &mut self.counted_as {
            own.clone_from(identity);
        }
    }

    pub fn query_id(&self) -> Option<i64> {
        self.counted_as.as_ref().map(|identity| identity.query_id)
    }

    /// Runs a part of the statement's work.
    pub fn measure<T>(&mut self, part: impl FnOnce() -> Result<T>) -> Result<T> {
        let _entered = self.span.enter();
        let began = Instant::now();
        let outcome = part();
        self.time += began.elapsed();
        self.failure = self.failure.or(outcome.as_ref().err().map(|error| error.state));
        outcome
    }

    pub fn add_time(&mut self, time: Duration) {
        self.time += time;
    }

    /// Notes that the statement has been executed, and has sent or changed these further rows.
    pub fn add_rows(&mut self, rows: Option<u64>) {
        *self.rows.get_or_insert(0) += rows.unwrap_or(0);
    }

    fn log(&self) {
        let _entered = self.span.enter();
        let (query_id, rows) = (self.query_id(), self.rows);
        let duration_ms = self.time.as_micros() as f64 / 1e3;
        let sqlstate = self.failure.map(|state| state.code());
        if self.logged_from.is_some_and(|least| least <= self.time) {
            let statement = &*parser::loggable(&self.text, MAX_LOGGED_TEXT_BYTES);
            tracing::info!(
                target: TARGET,
                duration_ms, rows, sqlstate, query_id, statement, "a statement has ended"
            );
        } else {
            tracing::debug!(
                target: TARGET,
                duration_ms, rows, sqlstate, query_id, "a statement has ended"
            );
        }
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        if self.rows.is_some() || self.failure.is_some() {
            self.log();
        }
        if let (Some(identity), Some(rows), None) = (&self.counted_as, self.rows, self.failure) {
            let database = self.shared.admission.database;
            let key = StatementKey { role: self.role, database, query_id: identity.query_id };
            self.shared.frontend.statements.record(key, self.time, rows, || identity.normalized());
        }
    }
}

/// Returns the lowest value of `log_statement` that includes the statement.
fn least_logged(prepared: &Prepared) -> LoggedStatements {
    prepared.statement().map_or(LoggedStatements::All, class_of)
}

fn class_of(statement: &Statement) -> LoggedStatements {
    use LoggedStatements::{All, Definitions, Modifications};
    use Statement as S;
    match statement {
        S::Sql(sql) if parser::modifies(sql) => Modifications,
        S::Truncate(_) => Modifications,
        S::Copy(copy) if matches!(copy.direction, CopyDirection::From { .. }) => Modifications,
        S::Explain { options, statement }
            if options.iter().any(|it| it.name.starts_with("analy")) =>
        {
            class_of(&statement.statement)
        }
        S::Sql(_) | S::Copy(_) | S::Explain { .. } | S::ExplainJob { .. } | S::Subscribe(_) => All,
        S::Transaction(_) | S::SetConstraints { .. } | S::Lock { .. } => All,
        S::Set { .. } | S::Reset(_) | S::Discard(_) | S::Show(_) | S::Describe(_) => All,
        S::Prepare { .. } | S::Execute { .. } | S::Deallocate(_) => All,
        S::Declare(_) | S::Fetch { .. } | S::Close(_) | S::Listen | S::Unlisten => All,
        S::Wait(_) | S::Flush | S::Vacuum(_) | S::Analyze(_) | S::Checkpoint => All,
        _ => Definitions,
    }
}
