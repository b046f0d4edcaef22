//! One-shot execution of a plan.
//!
//! Each node becomes an iterator over its inputs' iterators. A node is *opened* only when its first
//! row is wanted, so an operator that needs all of its input, such as a sort, does that work as it
//! opens, and a branch that nobody reads costs nothing and raises nothing.
//!
//! The executor knows nothing of storage or transactions: rows come from, and go to, a [`Source`].

mod aggregate;
mod join;
mod keys;
mod memory;
mod open;
mod recursive;
mod scan;
mod scope;
mod set_op;
mod sort;
mod source;
mod spool;
mod subquery;
mod window;
mod write;

#[cfg(test)]
mod tests;

use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use self_cell::self_cell;

pub use memory::{Reservation, buffered, out_of_memory};
pub use source::{Conflict, Source};

use crate::error::Result;
use crate::expr::Env;
use crate::plan::Query;
use crate::types::Row;
use scope::Scope;

pub type Rows<'a> = Box<dyn Iterator<Item = Result<Row>> + 'a>;

/// The rows of a query. Nothing runs until the first is asked for, and they borrow nothing, so a
/// portal or a cursor can keep them.
///
/// `env` supplies the zone, parameters, session and interrupts. The caller drains a query that
/// writes; the count of rows is the command tag's.
pub fn execute(
    query: Arc<Query>,
    source: Rc<dyn Source>,
    env: Rc<dyn Env>,
) -> Result<Rows<'static>> {
    Ok(Box::new(Execution::new(Inputs { query, source, env }, |inputs| {
        let scope = Scope::new(&inputs.query, &*inputs.source, &*inputs.env);
        Run { scope, state: State::Ready }
    })))
}

struct Inputs {
    query: Arc<Query>,
    source: Rc<dyn Source>,
    env: Rc<dyn Env>,
}

self_cell!(
    struct Execution {
        owner: Inputs,
        #[not_covariant]
        dependent: Run,
    }
);

impl Iterator for Execution {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        self.with_dependent_mut(|_, run| {
            let next = run.step().transpose();
            if !matches!(next, Some(Ok(_))) {
                run.state = State::Ended;
            }
            next
        })
    }
}

struct Run<'q> {
    scope: Scope<'q>,
    state: State<'q>,
}

enum State<'q> {
    Ready,
    Running(Rows<'q>),
    Ended,
}

impl Run<'_> {
    fn step(&mut self) -> Result<Option<Row>> {
        if matches!(self.state, State::Ready) {
            self.state = State::Running(self.scope.open(&self.scope.statement.query.root)?);
        }
        let State::Running(rows) = &mut self.state else { return Ok(None) };
        let row = rows.next().transpose()?;
        match &row {
            Some(row) => self.scope.check_row(row)?,
            None => {
                spool::finish_writes(&self.scope)?;
                fail::fail_point!("statement-ran");
            }
        }
        Ok(row)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.scope.close();
    }
}

/// Rows from a function that gives `None` at the end, so that it can use `?`.
fn rows_from<'a>(mut next: impl FnMut() -> Result<Option<Row>> + 'a) -> Rows<'a> {
    Box::new(iter::from_fn(move || next().transpose()))
}

/// The rows of `input` for which `step` gives one.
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

/// The rows of each part in turn. A part is opened when the one before it has ended.
fn flatten<'a>(mut parts: impl Iterator<Item = Result<Rows<'a>>> + 'a) -> Rows<'a> {
    let mut current = no_rows();
    rows_from(move || {
        loop {
            if let Some(row) = current.next() {
                return row.map(Some);
            }
            // Lets go of what the last part holds before the next one takes its share.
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
