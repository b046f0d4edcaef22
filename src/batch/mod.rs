//! One-shot execution of a plan.
//!
//! Each node becomes an iterator over its inputs' iterators. A node is *opened* only when its first
//! row is wanted, so an operator that needs all of its input, such as a sort, does that work as it
//! opens, and a branch that nobody reads costs nothing and raises nothing.
//!
//! Sorts, joins, aggregates, set operations, windows and WITH queries work in memory while
//! [`memory`] grants it, and then spill to run files. Each of their modules describes how.
//!
//! A large table is scanned and filtered a batch at a time ([`column_scan`]), and a join tells that
//! scan which keys can match. Only the rows that pass become rows for the operators above.
//!
//! The executor knows nothing of storage or transactions: rows come from, and go to, a [`Source`].

mod aggregate;
mod column_scan;
mod cte;
mod join;
mod keys;
mod memory;
mod open;
mod ordered;
mod partitions;
mod profile;
mod recursive;
mod scan;
mod scope;
mod set_op;
mod sort;
mod source;
mod spilled;
mod spool_disk;
mod subquery;
mod top_n;
mod window;
mod write;

#[cfg(test)]
mod tests;

use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use self_cell::self_cell;

pub use memory::{Reservation, buffered, out_of_memory};
pub use profile::{NodeFigures, Profile};
pub use source::{Batches, Conflict, OrderedRows, Source};

use crate::error::Result;
use crate::expr::Env;
use crate::plan::Query;
use crate::types::Row;
use scope::Scope;

pub type Rows<'a> = Box<dyn Iterator<Item = Result<Row>> + 'a>;

/// Returns the rows of a query. Nothing runs until the first row is asked for. The iterator borrows
/// nothing, so a portal or a cursor can keep it.
///
/// `env` supplies the zone, parameters, session and interrupts. The caller must read all the rows
/// of a query that writes, and their number goes into the command tag.
pub fn execute(
    query: Arc<Query>,
    source: Rc<dyn Source>,
    env: Rc<dyn Env>,
) -> Result<Rows<'static>> {
    Ok(Box::new(Execution::new(ExecutionInputs { query, source, env }, |inputs| {
        let scope = Scope::new(&inputs.query, &*inputs.source, &*inputs.env);
        RootOperator { scope, state: RootState::Ready }
    })))
}

struct ExecutionInputs {
    query: Arc<Query>,
    source: Rc<dyn Source>,
    env: Rc<dyn Env>,
}

self_cell!(
    struct Execution {
        owner: ExecutionInputs,
        #[not_covariant]
        dependent: RootOperator,
    }
);

impl Iterator for Execution {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        self.with_dependent_mut(|_, root| {
            let next = root.step().transpose();
            if !matches!(next, Some(Ok(_))) {
                root.state = RootState::Ended;
            }
            next
        })
    }
}

struct RootOperator<'q> {
    scope: Scope<'q>,
    state: RootState<'q>,
}

enum RootState<'q> {
    Ready,
    Running(Rows<'q>),
    Ended,
}

impl RootOperator<'_> {
    fn step(&mut self) -> Result<Option<Row>> {
        if matches!(self.state, RootState::Ready) {
            self.state = RootState::Running(self.scope.open(&self.scope.statement.query.root)?);
        }
        let RootState::Running(rows) = &mut self.state else { return Ok(None) };
        let row = rows.next().transpose()?;
        match &row {
            Some(row) => self.scope.check_row(row)?,
            None => {
                cte::finish_writes(&self.scope)?;
                fail::fail_point!("statement-ran");
            }
        }
        Ok(row)
    }
}

impl Drop for RootOperator<'_> {
    fn drop(&mut self) {
        self.scope.close();
    }
}

/// Makes an iterator of a function that returns `Ok(None)` at the end, and so can use `?`.
fn rows_from<'a>(mut next: impl FnMut() -> Result<Option<Row>> + 'a) -> Rows<'a> {
    Box::new(iter::from_fn(move || next().transpose()))
}

/// Maps each row of `input` through `step`, and drops those for which it returns None.
fn filter_map<'a>(
    mut input: Rows<'a>,
    mut step: impl FnMut(Row) -> Result<Option<Row>> + 'a,
) -> Rows<'a> {
    rows_from(move || {
        for row in &mut input {
            if let Some(row) = step(row?)? {
                return Ok(Some(row));
            }
        }
        Ok(None)
    })
}

/// Returns the rows of each part in turn. A part is opened when the one before it has ended.
fn flatten<'a>(mut parts: impl Iterator<Item = Result<Rows<'a>>> + 'a) -> Rows<'a> {
    let mut current = no_rows();
    rows_from(move || {
        loop {
            if let Some(row) = current.next() {
                return row.map(Some);
            }
            // The finished part frees its memory before the next one reserves any.
            current = no_rows();
            match parts.next() {
                Some(part) => current = part?,
                None => return Ok(None),
            }
        }
    })
}

fn no_rows<'a>() -> Rows<'a> {
    Box::new(iter::empty())
}
