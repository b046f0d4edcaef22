//! What each statement does, one file per family. Definitions go on to [`super::ddl`].

mod constraints;
mod cursors;
mod explain;
mod explain_job;
mod jobs;
mod prepare;
mod query;
mod set;
mod show;

use std::rc::Rc;

use sqlparser::ast;

use super::client::{Columns, Formats, RowShape, Severity, Tag, columns};
use super::copy;
use super::ddl::{DdlContext, creates_temporary};
use super::session::{Context, Place, Prepared, Session, StatementEnv};
use super::subscription::Subscription;
use crate::batch::Rows;
use crate::binder::{BindContext, Bound};
use crate::error::{Error, Result};
use crate::parser::{AlterAction, CursorSource, Name, Parsed, Statement, TEMPORARY_SCHEMA};
use crate::types::{DataType, Row};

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
                action: action @ (AlterAction::SetRateLimit(_) | AlterAction::SetParallelism { .. }),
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
                shared.frontend.committer.back_up(folder.as_ref(), &shared.interrupt)?;
                done("BACKUP")
            }

            // Views are always current, commits are always synced, and the store compacts itself.
            Statement::Refresh(view) => done(jobs::refresh(context, view)?),
            Statement::Flush => done("FLUSH"),
            Statement::Checkpoint => done("CHECKPOINT"),
            Statement::Analyze(tables) => check_exist(context, tables).map(|()| done("ANALYZE"))?,
            Statement::Vacuum(tables) => {
                self.refuse_in_block("VACUUM")?;
                check_exist(context, tables).map(|()| done("VACUUM"))?
            }
            // It applies to deferrable constraints, and none is.
            Statement::SetAllConstraints => done("SET CONSTRAINTS"),
            // Pools send UNLISTEN when they take a connection back.
            Statement::Unlisten => done("UNLISTEN"),
            Statement::Listen => return Err(Error::unsupported("LISTEN")),
            _ => return Ok(None),
        }))
    }

    fn define(&mut self, request: &Request, parsed: &Parsed) -> Result<Tag> {
        // A script that asks for a background job would otherwise wait for it in its commit.
        let is_background = request.env.values.effects.job_options.is_background
            && starts_job(&parsed.statement)
            && matches!(request.place, Place::Script { .. });
        let is_alone = (is_background && self.is_first()) || self.is_alone(request.place)?;
        let path = &request.env.values.effects.search_path;
        if creates_temporary(&parsed.statement) || path.iter().any(|it| it == TEMPORARY_SCHEMA) {
            self.shared.temporaries.reserve_schema(&request.env.context.transaction)?;
        }
        let commits_itself = is_alone && !is_dropped_at_commit(&parsed.statement);
        let command = with_ddl(request, commits_itself, |ddl| ddl.execute(parsed))?;
        if is_alone {
            self.commit()?;
        }
        self.note_work();
        Ok(Tag { command: command.into(), rows: None })
    }
}

fn with_ddl<T>(
    Request { prepared, env, .. }: &Request,
    is_alone: bool,
    run: impl FnOnce(&DdlContext) -> Result<T>,
) -> Result<T> {
    let Context { shared, transaction, .. } = &*env.context;
    // The transaction's own catalog may be as old as its previous statement.
    let catalog = transaction.statement(|| Ok(transaction.catalog()))?;
    run(&DdlContext {
        transaction,
        env: env.clone(),
        parameter_types: prepared.parameter_types.as_deref(),
        identity: shared.identity(),
        search_path: &shared.search_path(&catalog),
        creation_schema: shared.named_schemas(&catalog).first().copied(),
        temporaries: &shared.temporaries,
        job_options: env.values.effects.job_options,
        is_alone,
        notify: &|notice| {
            let is_warning = notice.state.code().starts_with("01");
            shared.notify(if is_warning { Severity::Warning } else { Severity::Notice }, notice)
        },
    })
}

fn check_exist(context: &Context, tables: &[Name]) -> Result<()> {
    context.look_up(|binder| tables.iter().try_for_each(|name| binder.relation(name).map(drop)))
}

pub fn is_query(statement: &ast::Statement) -> bool {
    use ast::Statement::{Delete, Insert, Merge, Query, Update};
    matches!(statement, Query(..) | Insert(..) | Update { .. } | Delete(..) | Merge(..))
}

fn is_dropped_at_commit(statement: &Statement) -> bool {
    match statement {
        Statement::CreateTable(table) => table.is_dropped_at_commit,
        Statement::CreateTableAs(table) => table.is_dropped_at_commit,
        _ => false,
    }
}

fn starts_job(statement: &Statement) -> bool {
    match statement {
        Statement::CreateView(view) => view.materialized,
        Statement::Sql(sql) => matches!(**sql, ast::Statement::CreateIndex(_)),
        _ => false,
    }
}

/// Whether the statement is a query or a write, or wraps one that may have parameters.
pub fn holds_query(statement: &Statement) -> bool {
    match statement {
        Statement::Sql(sql) => is_query(sql),
        Statement::CreateTableAs(_) => true,
        Statement::Declare(declare) => matches!(declare.source, CursorSource::Query(_)),
        Statement::Explain { statement, .. } => holds_query(&statement.statement),
        _ => false,
    }
}

pub fn bind(
    binder: &BindContext,
    statement: &Statement,
    parameters: Option<&[DataType]>,
) -> Result<Bound> {
    match statement {
        Statement::Sql(sql) if is_query(sql) => binder.bind_statement(sql, parameters),
        Statement::Declare(declare) if let CursorSource::Query(query) = &declare.source => {
            binder.bind_query(query, parameters)
        }
        Statement::CreateTableAs(create) => binder.bind_query(&create.query, parameters),
        Statement::Explain { statement, .. } => bind(binder, &statement.statement, parameters),
        _ => Err(Error::unsupported("planning this kind of statement")),
    }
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
