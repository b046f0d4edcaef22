//! The statements about databases that concern other sessions or need a transaction of their own.

use std::time::Instant;

use super::Request;
use crate::access::check_may_signal;
use crate::backends::{Bar, Signal};
use crate::catalog::Database;
use crate::ddl::{self, DdlOutcome};
use crate::error::{Result, SqlState, bail, sql_error};
use crate::frontend::context::SharedSession;
use crate::frontend::definer::Definer;
use crate::frontend::session::{RoundTrip, Session};
use crate::limits::DATABASE_VACATING_TIME;
use crate::maintain::Wait;
use crate::parser::{DatabaseAction, DatabaseStatement};
use crate::types::quote_identifier;

/// Returns the tag, or `None` if the statement is left to run as ordinary DDL.
pub fn run(
    session: &mut Session,
    request: &Request,
    statement: &DatabaseStatement,
) -> Result<Option<&'static str>> {
    let (context, name) = (&*request.env.context, &statement.name);
    let shared = &*context.shared;
    let wait = Wait { interrupt: &shared.interrupt, notify: &|notice| shared.notice(notice) };
    match &statement.action {
        DatabaseAction::Create(options) => {
            let ctype = context.setting("lc_ctype")?;
            end_transaction(session, request, statement.command())?;
            let definer = Definer::new(&shared.frontend, shared.admission.database, wait);
            Definer { roles: shared.roles(), ..definer }.run("", |ddl| {
                ddl::create_database(ddl, name, options, &ctype).map(|()| DdlOutcome::Done)
            })?;
        }
        DatabaseAction::Drop { if_exists, force } => {
            end_transaction(session, request, statement.command())?;
            match drop_database(shared, name, *force, wait) {
                Err(missing) if *if_exists && missing.state == SqlState::InvalidCatalogName => {
                    shared.notice(sql_error!(SuccessfulCompletion, "{missing}, skipping"));
                }
                outcome => outcome?,
            }
        }
        DatabaseAction::Rename(_) => {
            let catalog = context.transaction.latest_catalog();
            let user = catalog.authority(shared.roles().current);
            let database = user.owned_database(name)?;
            // A session knows its database by id, so one that comes before the commit is unharmed.
            if user.creates_databases() && database.id != shared.admission.database {
                vacate(shared, &database, false)?;
            }
            return Ok(None);
        }
        _ => return Ok(None),
    }
    Ok(Some(statement.command()))
}

/// Checks that the statement is alone, and ends the implicit transaction that was begun for it.
fn end_transaction(session: &mut Session, request: &Request, command: &str) -> Result<()> {
    request.env.context.transaction.check_writable(command)?;
    session.block.refuse_after_work(command, request.round_trip)?;
    if matches!(request.round_trip, RoundTrip::Script { is_last: false }) {
        bail!(ActiveSqlTransaction, "{command} cannot run inside a transaction block");
    }
    session.commit()
}

fn drop_database(shared: &SharedSession, name: &str, force: bool, wait: Wait) -> Result<()> {
    let frontend = &shared.frontend;
    let catalog = frontend.catalog();
    let database = catalog.authority(shared.roles().current).owned_database(name)?;
    if database.is_template {
        bail!(WrongObjectType, "cannot drop a template database");
    }
    if database.id == shared.admission.database {
        bail!(ObjectInUse, "cannot drop the currently open database");
    }
    // Removing a source's replication slot could not be atomic with the drop.
    if let Some(source) = catalog.sources().find(|source| source.database == database.id) {
        let error = sql_error!(ObjectInUse, "database \"{name}\" has a source");
        let source = quote_identifier(&source.name);
        return Err(
            error.with_hint(format!("Connect to it, and run DROP SOURCE {source} CASCADE."))
        );
    }
    let _bar = vacate(shared, &database, force)?;
    // Another session may have dropped it while this one waited.
    frontend.catalog().database_with_id(database.id).ok_or_else(|| Database::missing(name))?;
    Definer::new(frontend, database.id, wait)
        .run("", |ddl| ddl::drop_current_database(ddl).map(|()| DdlOutcome::Done))
}

/// Keeps new sessions out of a database, and waits a while for its sessions to end. With `force` it
/// ends them, if the current role may end them all.
fn vacate<'a>(shared: &'a SharedSession, database: &Database, force: bool) -> Result<Bar<'a>> {
    let backends = &shared.frontend.backends;
    let bar = backends.bar(database.id, &shared.interrupt)?;
    if force {
        let catalog = shared.frontend.catalog();
        let user = catalog.authority(shared.roles().current);
        let mut inside = backends.activities();
        inside.retain(|(_, activity)| activity.database == database.id);
        inside.iter().try_for_each(|(_, activity)| check_may_signal(&user, activity.role))?;
        for (id, _) in inside {
            backends.signal(id, Signal::Terminate, |_| Ok(()))?;
        }
    }
    let deadline = Instant::now() + DATABASE_VACATING_TIME;
    loop {
        let detail = match backends.sessions_in(database.id).len() {
            0 => return Ok(bar),
            1 => "There is 1 other session using the database.".into(),
            count => format!("There are {count} other sessions using the database."),
        };
        if Instant::now() >= deadline {
            let name = &database.name;
            let error =
                sql_error!(ObjectInUse, "database \"{name}\" is being accessed by other users");
            return Err(error.with_detail(detail));
        }
        backends.await_departure();
        shared.interrupt.check()?;
    }
}
