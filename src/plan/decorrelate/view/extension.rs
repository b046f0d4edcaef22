//! A node's input, with the subqueries that have been joined to it so far. A repeated subquery is
//! joined only once.

use super::check_size;
use crate::error::Result;
use crate::expr::Expr;
use crate::plan::decorrelate::lift::Lifted;
use crate::plan::{JoinKind, Plan};

pub struct Extension {
    pub plan: Plan,
    values: Vec<Value>,
}

/// The value of a subquery, which is right for the rows that pass `guards`.
struct Value {
    call: Expr,
    guards: Vec<Expr>,
    value: Expr,
}

impl Extension {
    pub fn new(plan: Plan) -> Self {
        Self { plan, values: Vec::new() }
    }

    /// Joins a subquery, and gives its columns.
    pub fn join(&mut self, kind: JoinKind, lifted: Lifted, args: &[Expr]) -> Result<Vec<Expr>> {
        let (plan, columns) = lifted.join(kind, self.plan.take(), args);
        self.plan = plan;
        check_size(&self.plan).map(|()| columns)
    }

    pub fn value_of(&self, call: &Expr, guards: &[Expr]) -> Option<Expr> {
        let serves = |known: &&Value| {
            known.call == *call && known.guards.iter().all(|guard| guards.contains(guard))
        };
        self.values.iter().find(serves).map(|known| known.value.clone())
    }

    pub fn remember(&mut self, call: Expr, guards: Vec<Expr>, value: Expr) {
        self.values.push(Value { call, guards, value });
    }
}
