//! A node's input, with the subqueries that have been joined to it so far.
//!
//! Each subquery's domain needs a copy of the input's plan. That copy includes only the earlier
//! joins that the subquery reads, and a repeated subquery is joined only once. Otherwise the plan
//! would grow exponentially with the number of subqueries.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{MAX_NODES, check_size};
use crate::error::Result;
use crate::expr::Expr;
use crate::plan::decorrelate::lift::Lifted;
use crate::plan::{Join, JoinKind, Plan};

pub struct Extension {
    pub plan: Plan,
    /// The input before any subquery was joined to it.
    base: Plan,
    additions: Vec<Addition>,
    values: Vec<Value>,
}

/// A join that gives each row some more columns.
struct Addition {
    kind: JoinKind,
    right: Plan,
    condition: Option<Expr>,
    columns: Range<usize>,
}

/// The value of a subquery, which is right for the rows that pass `guards`.
struct Value {
    call: Expr,
    guards: Vec<Expr>,
    value: Expr,
}

impl Extension {
    pub fn new(base: Plan) -> Self {
        Self { plan: base.clone(), base, additions: Vec::new(), values: Vec::new() }
    }

    /// Joins a subquery that matches each row at most once, and gives the subquery's columns.
    pub fn join(&mut self, kind: JoinKind, lifted: Lifted, args: &[Expr]) -> Result<Vec<Expr>> {
        let start = self.plan.width();
        let (plan, columns) = lifted.join(kind, self.plan.take(), args);
        check_size(&plan, &mut { MAX_NODES })?;
        if let Plan::Join(join) = &plan
            && kind.gives_right()
        {
            let Join { right, condition, .. } = &**join;
            let (right, condition) = (right.clone(), condition.clone());
            self.additions.push(Addition { kind, right, condition, columns: start..plan.width() });
        }
        self.plan = plan;
        Ok(columns)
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

    pub fn reads_only_base(&self, expr: &Expr) -> bool {
        expr.columns().last().is_none_or(|last| *last < self.base.width())
    }

    /// The input's rows with only the joins that give `needed`. Columns keep their places.
    pub fn rows_with(&self, mut needed: BTreeSet<usize>) -> Plan {
        let mut kept = Vec::new();
        for addition in self.additions.iter().rev() {
            if needed.range(addition.columns.clone()).next().is_some() {
                needed.extend(addition.condition.iter().flat_map(Expr::columns));
                kept.push(addition);
            }
        }
        let types = self.plan.types();
        let mut rows = self.base.clone();
        for Addition { kind, right, condition, columns } in kept.into_iter().rev() {
            let skipped = &types[rows.width()..columns.start];
            if !skipped.is_empty() {
                let padded =
                    rows.column_exprs().into_iter().chain(skipped.iter().copied().map(Expr::null));
                rows = rows.project(padded.collect());
            }
            rows = Plan::join(*kind, rows, right.clone(), condition.clone());
        }
        rows
    }
}
