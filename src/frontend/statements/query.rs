//! SELECT, INSERT, UPDATE, DELETE and MERGE: what is bound, planned and run by `batch`.

use std::rc::Rc;

use super::Outcome;
use crate::batch::Rows;
use crate::binder::Command;
use crate::client::Tag;
use crate::error::Result;
use crate::frontend::context::StatementEnv;
use crate::frontend::session::{Planned, Prepared};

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

/// Plans and starts the statement. A read is lazy, and a write has finished on return.
pub fn start(prepared: &Prepared, env: &Rc<StatementEnv>) -> Result<(Rc<Planned>, Rows<'static>)> {
    let transaction = &env.context.transaction;
    transaction.statement(|| {
        let plan = prepared.plan(&env.context)?;
        let rows = plan.run(env)?;
        Ok((plan, rows))
    })
}

pub fn count(rows: &mut Rows) -> Result<u64> {
    rows.try_fold(0, |count, row| row.map(|_| count + 1))
}
