//! A WITH query is computed once, as far as its furthest reader has come.

use super::memory::Reservation;
use super::scope::Scope;
use super::{Rows, rows_from};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::types::Row;

pub struct Spool<'q> {
    rest: std::iter::Fuse<Rows<'q>>,
    rows: Vec<Row>,
    memory: Reservation,
}

pub fn read<'q>(scope: &Scope<'q>, index: usize) -> Rows<'q> {
    let (top, mut position) = (scope.top(), 0);
    scope.ticking(rows_from(move || {
        position += 1;
        with_spool(&top, index, |spool| {
            if position > spool.rows.len()
                && let Some(row) = spool.rest.next().transpose()?
            {
                spool.memory.hold(&row)?;
                spool.rows.push(row);
            }
            Ok(spool.rows.get(position - 1).cloned())
        })
    }))
}

/// Runs to their end the WITH queries that write, last first as in PostgreSQL.
pub fn finish_writes(scope: &Scope) -> Result<()> {
    for (index, plan) in scope.statement.query.ctes.iter().enumerate().rev() {
        if plan.any(&|node| matches!(node, Plan::Write(_))) {
            read(scope, index).try_for_each(|row| row.map(drop))?;
        }
    }
    Ok(())
}

fn with_spool<'q, T>(
    top: &Scope<'q>,
    index: usize,
    f: impl FnOnce(&mut Spool<'q>) -> Result<T>,
) -> Result<T> {
    let mut slot = top.statement.spools[index]
        .try_borrow_mut()
        .map_err(|_| Error::internal("a WITH query reads itself"))?;
    match &mut *slot {
        Some(spool) => f(spool),
        None => {
            let rest = top.open(&top.statement.query.ctes[index])?.fuse();
            f(slot.insert(Spool { rest, rows: Vec::new(), memory: top.reserve() }))
        }
    }
}
