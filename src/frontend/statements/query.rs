//! SELECT, INSERT, UPDATE, DELETE and MERGE: what is bound, planned and run by `batch`.

use std::rc::Rc;

use sqlparser::ast;

use super::Outcome;
use crate::batch::Rows;
use crate::binder::{BindContext, Bound, Command};
use crate::error::{Error, Result};
use crate::frontend::client::Tag;
use crate::frontend::session::{Planned, Prepared, StatementEnv};
use crate::parser::{CursorSource, Statement};
use crate::types::DataType;

pub fn is_query(statement: &ast::Statement) -> bool {
    use ast::Statement::{Delete, Insert, Merge, Query, Update};
    matches!(statement, Query(..) | Insert(..) | Update { .. } | Delete(..) | Merge(..))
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

pub fn run(prepared: &Prepared, env: &Rc<StatementEnv>) -> Result<Outcome> {
    let (plan, mut rows) = start(prepared, env)?;
    let command = match plan.command {
        Command::Select => "SELECT",
        // The zero stands where PostgreSQL once gave the row's OID.
        Command::Insert => "INSERT 0",
        Command::Update => "UPDATE",
        Command::Delete => "DELETE",
        Command::Merge => "MERGE",
    };
    Ok(match &plan.columns {
        Some(columns) => Outcome::rows(columns.clone(), rows, Tag::counting(command, 0)),
        None => Outcome::Done(Tag::counting(command, count(&mut rows)?)),
    })
}

/// A read is lazy. A write has been done on return.
pub fn start(prepared: &Prepared, env: &Rc<StatementEnv>) -> Result<(Rc<Planned>, Rows<'static>)> {
    let transaction = &env.context.transaction;
    transaction.statement(|| {
        let plan = prepared.plan(&env.context)?;
        let rows = transaction.run(plan.query.clone(), env.clone())?;
        Ok((plan, rows))
    })
}

pub fn count(rows: &mut Rows) -> Result<u64> {
    rows.try_fold(0, |count, row| row.map(|_| count + 1))
}
