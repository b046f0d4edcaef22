//! Handing a definition to [`crate::frontend::ddl`], and deciding whether it commits by itself.

use sqlparser::ast;

use super::Request;
use crate::error::Result;
use crate::frontend::client::Tag;
use crate::frontend::ddl::{DdlContext, creates_temporary};
use crate::frontend::session::{Context, Place, Session};
use crate::parser::{Parsed, Statement, TEMPORARY_SCHEMA};

impl Session {
    pub(super) fn define(&mut self, request: &Request, parsed: &Parsed) -> Result<Tag> {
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

pub(super) fn with_ddl<T>(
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
        notify: &|notice| shared.notice(notice),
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
        Statement::Sql(sql) => matches!(**sql, ast::Statement::CreateIndex(_)),
        _ => false,
    }
}
