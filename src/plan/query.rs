//! A whole statement: its plan, and the plans that its expressions and WITH clauses refer to.

use std::collections::BTreeSet;
use std::iter;

use super::{Plan, RelationId};
use crate::expr::{Expr, ExprKind, Volatility};

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub root: Plan,
    pub subqueries: Vec<Subquery>,
    /// Uncorrelated WITH queries, each computed once. One that writes runs to its end even if
    /// nothing reads its rows.
    pub ctes: Vec<Plan>,
}

/// A subquery, as a function of its arguments. Its plan reads them as `Outer` values.
#[derive(Clone, Debug, PartialEq)]
pub struct Subquery {
    pub kind: SubqueryKind,
    pub plan: Plan,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SubqueryKind {
    Scalar,
    Exists,
    Array,
    /// `(values) op ANY (plan)`, three-valued; ALL is NOT ANY of the negated test. The last
    /// `operands` arguments are the values, and the plan does not use them. `test` reads the plan's
    /// row as columns and all arguments as `Outer` values.
    Any {
        operands: usize,
        test: Expr,
    },
}

impl Query {
    /// Whether it writes or locks rows.
    pub fn writes(&self) -> bool {
        let mut writes = false;
        for plan in self.plans() {
            plan.visit(&mut |node| writes |= matches!(node, Plan::Write(_) | Plan::Lock { .. }));
        }
        writes
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        let subqueries = self.subqueries.iter().map(|subquery| &subquery.plan);
        iter::once(&self.root).chain(subqueries).chain(&self.ctes)
    }

    pub fn plans_mut(&mut self) -> impl Iterator<Item = &mut Plan> {
        let subqueries = self.subqueries.iter_mut().map(|subquery| &mut subquery.plan);
        iter::once(&mut self.root).chain(subqueries).chain(&mut self.ctes)
    }

    /// The relations that are scanned.
    pub fn relations(&self) -> BTreeSet<RelationId> {
        let mut found = BTreeSet::new();
        self.visit(&mut |node| {
            if let Plan::Scan(scan) = node {
                found.insert(scan.relation);
            }
        });
        found
    }

    /// The tables whose rows are written or locked.
    pub fn written(&self) -> BTreeSet<RelationId> {
        let mut found = BTreeSet::new();
        self.visit(&mut |node| match node {
            Plan::Write(write) => found.extend([write.target.table]),
            Plan::Lock { locators, .. } => found.extend(locators.iter().map(|(table, _)| *table)),
            _ => {}
        });
        found
    }

    pub fn visit(&self, f: &mut impl FnMut(&Plan)) {
        self.plans().for_each(|plan| plan.visit(&mut |node| f(node)));
    }
}

impl From<Plan> for Query {
    fn from(root: Plan) -> Self {
        Self { root, subqueries: Vec::new(), ctes: Vec::new() }
    }
}

/// Tells whether an expression or a plan is volatile, which means that it may give another result
/// each time it runs. It looks inside subqueries too.
#[derive(Default)]
pub struct Volatiles {
    subqueries: Vec<bool>,
}

impl Volatiles {
    pub fn new(subqueries: &[Subquery]) -> Self {
        let mut known = Self { subqueries: vec![false; subqueries.len()] };
        // Subqueries call one another in any order, so repeat until nothing is learned.
        loop {
            let found: Vec<bool> = subqueries.iter().map(|it| known.in_plan(&it.plan)).collect();
            if found == known.subqueries {
                return known;
            }
            known.subqueries = found;
        }
    }

    pub fn in_subquery(&self, id: usize) -> bool {
        self.subqueries[id]
    }

    pub fn in_expr(&self, expr: &Expr) -> bool {
        expr.any(&|expr| match &expr.kind {
            ExprKind::Call { function, .. } => function.volatility == Volatility::Volatile,
            // Without arguments, a subquery runs once whatever it holds.
            ExprKind::Subquery { id, args } => !args.is_empty() && self.in_subquery(*id),
            _ => false,
        })
    }

    pub fn in_plan(&self, plan: &Plan) -> bool {
        plan.any(&|node| {
            matches!(node, Plan::Lock { .. } | Plan::Write(_))
                || node.exprs().into_iter().any(|expr| self.in_expr(expr))
        })
    }
}
