//! Runs a statement of [`crate::ddl`] in the session's transaction, and commits it if it is alone.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::Request;
use crate::batch::Rows;
use crate::catalog::{Catalog, CatalogChange, ForeignKey, Relation};
use crate::client::Tag;
use crate::ddl::{self, DdlContext, DdlHost, DdlOutcome, PlannedJob};
use crate::error::{Error, Result, bail};
use crate::expr::Env;
use crate::frontend::context::TransactionContext;
use crate::frontend::session::{RoundTrip, Session};
use crate::frontend::settings::{self, Settings};
use crate::frontend::transaction::Transaction;
use crate::parser::{LockMode, Name, Parsed, Statement, TEMPORARY_SCHEMA};
use crate::plan::{ColumnId, Facts, Query, RelationId, WriteTarget};
use crate::txn::{Loader, StatementReader, Workspace};

pub(super) fn run(session: &mut Session, request: &Request, parsed: &Parsed) -> Result<Tag> {
    // A script that asks for a background job would otherwise wait for it in its commit.
    let is_background = request.env.values.effects.job_options.is_background
        && starts_job(&parsed.statement)
        && matches!(request.round_trip, RoundTrip::Script { .. });
    let is_alone = (is_background && session.block.is_first())
        || session.block.is_alone(request.round_trip)?;
    let path = &request.env.values.effects.search_path;
    if ddl::creates_temporary(&parsed.statement) || path.iter().any(|it| it == TEMPORARY_SCHEMA) {
        session.shared.temporaries.reserve_schema(&request.env.context.transaction)?;
    }
    let commits_itself = is_alone && !is_dropped_at_commit(&parsed.statement);
    let tag = execute(request, parsed, commits_itself)?;
    if let Statement::CreateTable(table) = &parsed.statement
        && !table.if_not_exists
    {
        hold_retention_if_restoring(&request.env.context, &table.name)?;
    }
    if is_alone {
        session.commit()?;
    }
    session.block.note_work();
    Ok(tag)
}

/// A dump creates a table and loads its rows before it adds the foreign keys that may keep some of
/// them from expiring. Every dump turns `check_function_bodies` off, and little else does.
fn hold_retention_if_restoring(context: &TransactionContext, table: &Name) -> Result<()> {
    if context.setting("check_function_bodies")? == "off"
        && let Some(table) = context.look_up(|binder| binder.find_relation(table))?
        && table.retention().is_some()
    {
        let shared = &context.shared;
        shared.frontend.restoring.lock().insert(table.id, shared.key.id);
    }
    Ok(())
}

/// Returns the lines of EXPLAIN for a statement that is not a query.
pub(super) fn explain(request: &Request, parsed: &Parsed) -> Result<Vec<String>> {
    let transaction = &request.env.context.transaction;
    with_context(request, parsed, false, &drop, |context| {
        transaction.statement(|| ddl::explain(context, &parsed.statement))
    })
}

/// Returns the command tag. A statement that `is_alone` is committed too, and is run again if other
/// DDL committed first.
fn execute(request: &Request, parsed: &Parsed, is_alone: bool) -> Result<Tag> {
    let TransactionContext { shared, transaction, .. } = &*request.env.context;
    // Notices are held back until it is certain that the statement will not run again.
    let notices = RefCell::new(Vec::new());
    let hold_back = |notice| notices.borrow_mut().push(notice);
    with_context(request, parsed, is_alone, &hold_back, |context| {
        if let Statement::Lock { tables, mode, nowait } = &parsed.statement {
            if is_alone {
                bail!(NoActiveSqlTransaction, "LOCK TABLE can only be used in transaction blocks");
            }
            let lock = || ddl::lock_tables(context, tables, *mode, !nowait);
            return transaction.statement_without_snapshot(lock).map(|()| "LOCK TABLE".into());
        }
        let command = ddl::command_name(&parsed.statement)?;
        transaction.check_writable(&command)?;
        let body = || {
            notices.take();
            ddl::execute(context, &parsed.statement)
        };
        let outcome =
            if is_alone { transaction.commit_alone(body) } else { transaction.statement(body) };
        notices.take().into_iter().for_each(|notice| shared.notice(notice));
        Ok(match outcome? {
            DdlOutcome::Selected(rows) => Tag::counting("SELECT", rows),
            DdlOutcome::Done | DdlOutcome::Job => Tag { command: command.into(), rows: None },
        })
    })
}

fn with_context<T>(
    Request { prepared, env, .. }: &Request,
    parsed: &Parsed,
    is_alone: bool,
    notify: &dyn Fn(Error),
    body: impl FnOnce(&DdlContext) -> Result<T>,
) -> Result<T> {
    let TransactionContext { shared, transaction, .. } = &*env.context;
    // The transaction's own catalog may be as old as its previous statement.
    let catalog = transaction.statement(|| Ok(transaction.catalog()))?;
    body(&DdlContext {
        host: transaction,
        env: env.clone(),
        statement_text: &parsed.text,
        parameter_types: prepared.parameter_types.as_deref(),
        roles: shared.roles(),
        search_path: &shared.search_path(&catalog),
        creation_schema: shared.named_schemas(&catalog).first().copied(),
        temporaries: &shared.temporaries,
        job_options: env.values.effects.job_options,
        is_alone,
        is_for_source: false,
        notify,
    })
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
        Statement::CreateIndex(_) => true,
        _ => false,
    }
}

impl DdlHost for Transaction {
    fn run_statement(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        Transaction::statement(self, body)
    }

    fn catalog(&self) -> Arc<Catalog> {
        Transaction::catalog(self)
    }

    fn latest_catalog(&self) -> Arc<Catalog> {
        Transaction::latest_catalog(self)
    }

    fn new_id(&self) -> Result<u32> {
        Transaction::new_id(self)
    }

    fn stage(&self, change: CatalogChange) {
        Transaction::stage(self, change);
    }

    fn stage_job(&self, job: PlannedJob) {
        Transaction::stage_job(self, job);
    }

    fn planned_job(&self, relation: RelationId) -> Option<Rc<PlannedJob>> {
        Transaction::planned_job(self, relation)
    }

    fn unplans(&self, relation: RelationId) -> bool {
        Transaction::unplans(self, relation)
    }

    fn retypes(&self, relation: RelationId, column: ColumnId) -> bool {
        Transaction::retypes(self, relation, column)
    }

    fn creates(&self, relation: RelationId) -> bool {
        Transaction::creates(self, relation)
    }

    fn lock(&self, relation: &Relation, mode: LockMode, waits: bool) -> Result<()> {
        Transaction::lock(self, relation, mode, waits)
    }

    fn facts(&self) -> Box<dyn Facts + '_> {
        Box::new(Transaction::facts(self))
    }

    fn evaluates(&self, view: RelationId) -> bool {
        Transaction::evaluates(self, view)
    }

    fn run_query(&self, query: Arc<Query>, env: Rc<dyn Env>) -> Result<Rows<'static>> {
        Transaction::run(self, query, env)
    }

    fn load(&self, target: WriteTarget) -> Result<Loader> {
        Transaction::load(self, target)
    }

    fn workspace(&self) -> &Workspace {
        Transaction::workspace(self)
    }

    fn latest_reader(&self) -> StatementReader {
        Transaction::latest_reader(self)
    }

    fn validate_foreign_key(
        &self,
        child: &Relation,
        key: &ForeignKey,
        env: &dyn Env,
    ) -> Result<()> {
        Transaction::validate(self, child, key, env)
    }

    fn check_nothing_deferred(&self, table: RelationId, command: &str) -> Result<()> {
        Transaction::check_nothing_deferred(self, table, command)
    }

    fn parse_duration(&self, setting: &'static str, text: &str) -> Result<Duration> {
        settings::parse_duration(setting, text)
    }

    fn is_privileged_setting(&self, name: &str) -> bool {
        settings::is_privileged(name)
    }

    fn role_setting(&self, name: &str, values: &[String]) -> Result<(String, Option<String>)> {
        let name = settings::canonical_name(name);
        let text = settings::join_values(name, values)?;
        if let Some(text) = &text
            && name != settings::ROLE_SETTING
        {
            // A session that starts with this value must not fail.
            Settings::new(&[(name.to_owned(), text.clone())])?;
        }
        Ok((name.to_owned(), text))
    }
}
