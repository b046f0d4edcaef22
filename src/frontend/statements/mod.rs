//! What each statement does, one file per family. Definitions go on to [`super::ddl`].

mod constraints;
mod cursors;
mod define;
mod explain;
mod explain_job;
mod jobs;
mod prepare;
mod query;
mod set;
mod show;

use std::rc::Rc;

use super::client::{Columns, Formats, RowShape, Tag, columns};
use super::copy;
use super::session::{Context, Place, Prepared, Session, StatementEnv};
use super::subscription::Subscription;
use crate::batch::Rows;
use crate::error::{Error, Result};
use crate::parser::{AlterAction, Name, Statement};
use crate::types::Row;
pub use query::{bind, holds_query, is_query};

pub struct Request<'a> {
    pub prepared: &'a Prepared,
    pub env: Rc<StatementEnv>,
    pub place: Place,
}

pub enum Outcome {
    Done(Tag),
    Rows(ResultSet),
}

pub struct ResultSet {
    pub shape: RowShape,
    pub rows: Rows<'static>,
    /// If it has a count, that is replaced by the number of rows sent.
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

impl Session {
    pub(super) fn run(&mut self, request: Request) -> Result<Outcome> {
        let Request { prepared, ref env, place } = request;
        let parsed = prepared.parsed.as_ref().ok_or_else(|| Error::internal("nothing to run"))?;
        let outcome = match &parsed.statement {
            Statement::Transaction(control) => {
                return self.control(control, place).map(Outcome::Done);
            }
            Statement::Set { name, values, local } => {
                return self.set(&request, name, values, *local);
            }
            Statement::Reset(name) => return set::reset(&env.context, name.as_deref()),
            Statement::Sql(sql) if is_query(sql) => query::run(prepared, env)?,
            statement => match self.run_utility(&request, statement)? {
                Some(outcome) => outcome,
                None => return self.define(&request, parsed).map(Outcome::Done),
            },
        };
        self.note_work();
        Ok(outcome)
    }

    /// None for a definition.
    fn run_utility(&mut self, request: &Request, statement: &Statement) -> Result<Option<Outcome>> {
        let context = &*request.env.context;
        context.check_statement(statement)?;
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
                self.explain(request, options, statement)?
            }
            Statement::ExplainJob { options, kind, name } => {
                let analyzes = explain::analyzes(options)?;
                explain::listing(explain_job::run(context, *kind, name, analyzes)?)
            }
            Statement::SetConstraints { names, is_deferred } => {
                self.warn_if_alone("SET CONSTRAINTS", request.place)?;
                constraints::set(context, names, *is_deferred).map(|()| done("SET CONSTRAINTS"))?
            }
            Statement::Show(show) => show::run(context, show)?,
            Statement::Describe(name) => show::describe(context, name)?,
            Statement::Discard(what) => done(self.discard(request, *what)?),

            Statement::Prepare { name, parameter_types, statement } => {
                done(self.prepare_by_sql(request, name, parameter_types, statement)?)
            }
            Statement::Execute { name, arguments } => {
                self.execute_by_sql(request, name, arguments)?
            }
            Statement::Deallocate(name) => done(self.deallocate(name.as_deref())?),
            Statement::Declare(declare) => done(self.declare(request, declare)?),
            Statement::Fetch { cursor, direction, discard } => {
                self.fetch(cursor, *direction, *discard)?
            }
            Statement::Close(name) => {
                self.close_cursor(name.as_deref())?;
                done(if name.is_some() { "CLOSE CURSOR" } else { "CLOSE CURSOR ALL" })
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
            Statement::AlterSystem { name, value } => {
                self.refuse_in_block("ALTER SYSTEM")?;
                done(jobs::alter_system(context, name, value.as_deref())?)
            }
            Statement::Recover => {
                self.refuse_in_block("RECOVER")?;
                context.shared.frontend.meta.recover()?;
                done("RECOVER")
            }
            Statement::Backup(folder) => {
                // It would not hold the transaction's writes.
                self.refuse_in_block("BACKUP")?;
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
                self.refuse_in_block("VACUUM")?;
                check_exist(context, tables).map(|()| done("VACUUM"))?
            }
            // Pools send UNLISTEN when they take a connection back.
            Statement::Unlisten => done("UNLISTEN"),
            Statement::Listen => return Err(Error::unsupported("LISTEN")),
            _ => return Ok(None),
        }))
    }
}

fn check_exist(context: &Context, tables: &[Name]) -> Result<()> {
    context.look_up(|binder| tables.iter().try_for_each(|name| binder.relation(name).map(drop)))
}

/// The result columns of a statement whose text alone decides them.
pub fn fixed_columns(statement: &Statement) -> Option<Columns> {
    match statement {
        Statement::Show(show) => Some(show::columns_of(show)),
        Statement::Describe(_) => Some(columns(show::DESCRIBE_COLUMNS)),
        Statement::Explain { .. } | Statement::ExplainJob { .. } => Some(columns(explain::COLUMNS)),
        Statement::CancelJobs(_) => Some(columns(jobs::CANCEL_COLUMNS)),
        _ => None,
    }
}
