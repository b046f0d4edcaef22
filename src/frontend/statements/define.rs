//! Handing a definition to [`crate::frontend::ddl`], and deciding whether it commits by itself.

use super::Request;
use crate::client::Tag;
use crate::error::Result;
use crate::frontend::context::TransactionContext;
use crate::frontend::ddl::{DdlContext, creates_temporary};
use crate::frontend::session::{RoundTrip, Session};
use crate::parser::{Parsed, Statement, TEMPORARY_SCHEMA};

pub(super) fn run(session: &mut Session, request: &Request, parsed: &Parsed) -> Result<Tag> {
    // A script that asks for a background job would otherwise wait for it in its commit.
    let is_background = request.env.values.effects.job_options.is_background
        && starts_job(&parsed.statement)
        && matches!(request.round_trip, RoundTrip::Script { .. });
    let is_alone = (is_background && session.block.is_first())
        || session.block.is_alone(request.round_trip)?;
    let path = &request.env.values.effects.search_path;
    if creates_temporary(&parsed.statement) || path.iter().any(|it| it == TEMPORARY_SCHEMA) {
        session.shared.temporaries.reserve_schema(&request.env.context.transaction)?;
    }
    let commits_itself = is_alone && !is_dropped_at_commit(&parsed.statement);
    let command = with_ddl(request, commits_itself, |ddl| ddl.execute(parsed))?;
    if is_alone {
        session.commit()?;
    }
    session.block.note_work();
    Ok(Tag { command: command.into(), rows: None })
}

pub(super) fn with_ddl<T>(
    Request { prepared, env, .. }: &Request,
    is_alone: bool,
    run: impl FnOnce(&DdlContext) -> Result<T>,
) -> Result<T> {
    let TransactionContext { shared, transaction, .. } = &*env.context;
    // The transaction's own catalog may be as old as its previous statement.
    let catalog = transaction.statement(|| Ok(transaction.catalog()))?;
    run(&DdlContext {
        transaction,
        env: env.clone(),
        parameter_types: prepared.parameter_types.as_deref(),
        identity: shared.roles(),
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
        Statement::CreateIndex(_) => true,
        _ => false,
    }
}
