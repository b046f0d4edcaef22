//! What each statement does, one file per family. Definitions go on to [`crate::ddl`].

mod alter_system;
mod constraints;
mod control;
mod copy;
mod cursors;
mod databases;
mod define;
mod explain;
mod explain_job;
mod import;
mod jobs;
mod prepare;
mod query;
mod set;
mod show;
mod sources;

use std::rc::Rc;

use super::context::{StatementEnv, TransactionContext};
use super::session::{Prepared, RoundTrip, Session};
use super::subscription::Subscription;
use crate::batch::Rows;
use crate::client::{Columns, Formats, RowShape, Tag, columns};
use crate::error::{Error, Result};
use crate::parser::{AlterAction, Name, Statement};
use crate::types::Row;

pub struct Request<'a> {
    pub prepared: &'a Prepared,
    pub env: Rc<StatementEnv>,
    pub round_trip: RoundTrip,
}

pub enum Outcome {
    Done(Tag),
    Rows(ResultSet),
}

pub struct ResultSet {
    pub shape: RowShape,
    pub rows: Rows<'static>,
    /// If the tag has a count, the number of rows sent replaces it.
    pub tag: Tag,
}

impl Outcome {
    fn rows(columns: Columns, rows: Rows<'static>, tag: Tag) -> Self {
        Self::Rows(ResultSet {
            shape: RowShape { columns, formats: Formats::default() },
            rows,
            tag,
        })
    }

    fn listing(columns: Columns, rows: Vec<Row>, tag: &'static str) -> Self {
        Self::rows(columns, Box::new(rows.into_iter().map(Ok)), tag.into())
    }
}

pub fn run(session: &mut Session, request: Request) -> Result<Outcome> {
    let Request { prepared, ref env, round_trip } = request;
    let parsed = prepared.parsed.as_ref().ok_or_else(|| Error::internal("nothing to run"))?;
    let outcome = match &parsed.statement {
        Statement::Transaction(control) => {
            return control::run(session, control, round_trip).map(|tag| Outcome::Done(tag.into()));
        }
        Statement::Set { name, values, local } => {
            return set::set(session, &request, name, values, *local);
        }
        Statement::Reset(name) => return set::reset(&env.context, name.as_deref()),
        Statement::Sql(_) => query::run(prepared, env)?,
        statement => match run_utility(session, &request, statement)? {
            Some(outcome) => outcome,
            None => return define::run(session, &request, parsed).map(Outcome::Done),
        },
    };
    session.block.note_work();
    Ok(outcome)
}

/// Runs the statement of a portal that has not begun yet.
pub fn start_portal(
    session: &mut Session,
    prepared: &Prepared,
    parameters: Row,
) -> Result<Outcome> {
    session.text.sql = prepared.sql.clone();
    let env = session.begin_statement(prepared.statement())?.env(parameters);
    run(session, Request { prepared, env, round_trip: RoundTrip::Pipeline })
}

/// Returns `None` if the statement is DDL.
fn run_utility(
    session: &mut Session,
    request: &Request,
    statement: &Statement,
) -> Result<Option<Outcome>> {
    let context = &*request.env.context;
    let find = |name: &Name| context.look_up(|binder| binder.find_relation(name));
    context.access().check_statement(statement, &find)?;
    let done = |tag: &'static str| Outcome::Done(tag.into());
    Ok(Some(match statement {
        Statement::Copy(copy) => Outcome::Done(copy::run(copy, &request.env)?),
        Statement::Subscribe(subscribe) => {
            let subscription = Subscription::open(context, subscribe)?;
            let columns = subscription.columns.clone();
            request.prepared.check_result(&columns)?;
            Outcome::rows(columns, Box::new(subscription), Tag::counting("SUBSCRIBE", 0))
        }
        Statement::Explain { options, statement } => {
            explain::run(session, request, options, statement)?
        }
        Statement::ExplainJob { options, kind, name } => {
            let options = explain::Options::read(options)?;
            options.require_text("a job")?;
            explain::listing(explain_job::run(context, *kind, name, options.analyzes)?)
        }
        Statement::SetConstraints { names, is_deferred } => {
            session.block.warn_if_alone("SET CONSTRAINTS", request.round_trip)?;
            constraints::set(context, names, *is_deferred).map(|()| done("SET CONSTRAINTS"))?
        }
        Statement::Show(show) => show::run(context, show)?,
        Statement::Describe(name) => show::describe(context, name)?,
        Statement::Discard(what) => done(set::discard(session, request, *what)?),

        Statement::Prepare { name, parameter_types, statement } => {
            done(prepare::prepare(session, request, name, parameter_types, statement)?)
        }
        Statement::Execute { name, arguments } => {
            prepare::execute(session, request, name, arguments)?
        }
        Statement::Deallocate(name) => done(prepare::deallocate(session, name.as_deref())?),
        Statement::Declare(declare) => done(cursors::declare(session, request, declare)?),
        Statement::Fetch { cursor, direction, discard } => {
            cursors::fetch(session, cursor, *direction, *discard)?
        }
        Statement::Close(name) => done(cursors::close(session, name.as_deref())?),

        Statement::Source(statement) => {
            sources::run(session, request, statement).map(|()| done(statement.command()))?
        }
        Statement::Database(statement) => {
            return Ok(databases::run(session, request, statement)?.map(done));
        }
        Statement::Wait(view) => done(jobs::wait(context, view.as_ref())?),
        Statement::CancelJobs(ids) => jobs::cancel(context, ids)?,
        Statement::Alter {
            kind,
            name,
            if_exists,
            action:
                action @ (AlterAction::SetRateLimit(_)
                | AlterAction::SetMaxLag(_)
                | AlterAction::SetParallelism { .. }),
        } => done(jobs::alter(context, *kind, name, *if_exists, action)?),
        Statement::AlterSystem { name, values } => {
            session.block.refuse_in_block("ALTER SYSTEM")?;
            alter_system::run(context, name.as_deref(), values).map(|()| done("ALTER SYSTEM"))?
        }
        Statement::Recover => {
            session.block.refuse_in_block("RECOVER")?;
            context.shared.frontend.meta.recover()?;
            done("RECOVER")
        }
        Statement::Backup(folder) => {
            // The backup would lack the open transaction's writes.
            session.block.refuse_in_block("BACKUP")?;
            let shared = &context.shared;
            shared.frontend.maintainer.back_up(folder.as_ref(), &shared.interrupt)?;
            done("BACKUP")
        }

        Statement::Refresh(view) => done(jobs::refresh(context, view)?),
        Statement::Flush => done(jobs::flush(context)?),
        // Commits are always synced, and the store compacts itself.
        Statement::Checkpoint => done("CHECKPOINT"),
        Statement::Analyze(tables) => check_exist(context, tables).map(|()| done("ANALYZE"))?,
        Statement::Vacuum(tables) => {
            session.block.refuse_in_block("VACUUM")?;
            check_exist(context, tables).map(|()| done("VACUUM"))?
        }
        // Pools send UNLISTEN when they take a connection back.
        Statement::Unlisten => done("UNLISTEN"),
        Statement::Listen => return Err(Error::unsupported("LISTEN")),
        _ => return Ok(None),
    }))
}

fn check_exist(context: &TransactionContext, tables: &[Name]) -> Result<()> {
    context.look_up(|binder| tables.iter().try_for_each(|name| binder.relation(name).map(drop)))
}

/// Returns a statement's result columns without running it. There are none if it gives no rows, or
/// if it names a statement or a cursor that does not exist.
pub fn result_columns(session: &Session, prepared: &Prepared) -> Option<Columns> {
    match prepared.statement()? {
        Statement::Sql(_) | Statement::Subscribe(_) => prepared.columns.clone(),
        Statement::Execute { name, .. } => session.statements.get(name).ok()?.columns.clone(),
        Statement::Fetch { cursor, discard: false, .. } => {
            Some(session.portals.shape(cursor)?.columns.clone())
        }
        Statement::Show(show) => Some(show::columns_of(show)),
        Statement::Describe(_) => Some(columns(show::DESCRIBE_COLUMNS)),
        Statement::Explain { options, .. } | Statement::ExplainJob { options, .. } => {
            Some(explain::columns_of(options))
        }
        Statement::CancelJobs(_) => Some(columns(jobs::CANCEL_COLUMNS)),
        _ => None,
    }
}
