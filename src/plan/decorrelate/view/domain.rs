//! Evaluates a correlated plan for many outer values at once.
//!
//! The domain is a relation of those values. Each operator is rewritten to carry them as its
//! leading columns, and to keep different values apart: they join the keys of an aggregate, the
//! partition of a window and the condition of a join. Where nothing is correlated any more, the
//! plan is simply joined with the domain.

use crate::expr::{AggregateCall, CompareOp, Env, Expr, ExprKind};
use crate::plan::decorrelate::lift::{Lifted, lift};
use crate::plan::decorrelate::{or_empty, rebind};
use crate::plan::exprs::has_one_form;
use crate::plan::{Join, JoinKind, Plan};
use crate::types::DataType;

pub struct Domain {
    plan: Plan,
    columns: Vec<Expr>,
    /// For each `Outer` value, the expression over `columns` that gives it.
    outers: Vec<Expr>,
    /// For each of `columns`, the expression over the `Outer` values that it equals.
    definitions: Vec<Expr>,
}

impl Domain {
    /// The distinct values that `args` take over `rows`.
    pub fn of_values(rows: &Plan, args: &[Expr]) -> Self {
        let outer =
            |(index, arg): (usize, &Expr)| Expr { kind: ExprKind::Outer(index), ty: arg.ty };
        let mut definitions: Vec<_> = args.iter().enumerate().map(outer).collect();
        // 1.0 and 1.00 are equal, but a subquery may tell them apart.
        let loose = definitions.iter().filter(|outer| !has_one_form(outer.ty));
        let spellings: Vec<_> = loose.map(|outer| outer.clone().cast(DataType::Text)).collect();
        definitions.extend(spellings);

        let keys = definitions.iter().map(|value| rebind(value.clone(), 0, args)).collect();
        let plan = Plan::Aggregate { input: Box::new(rows.clone()), keys, calls: Vec::new() };
        let columns = plan.column_exprs();
        Self { plan, outers: columns.clone(), columns, definitions }
    }

    /// Uses the outer rows themselves as the domain, duplicates included. That is right only for a
    /// plan that handles each row independently.
    pub fn of_rows(plan: Plan, args: Vec<Expr>) -> Self {
        Self { columns: plan.column_exprs(), plan, outers: args, definitions: Vec::new() }
    }

    /// Lifts what it can out of `plan`, and evaluates the rest over this domain.
    pub fn lift(&self, plan: &Plan, env: &dyn Env) -> Lifted {
        lift(plan, &|rest| self.lift_by_evaluating(rest, env))
    }

    /// Evaluates all of `plan` over this domain. The predicates tie its leading columns to the
    /// `Outer` values.
    pub fn lift_by_evaluating(&self, plan: Plan, env: &dyn Env) -> Lifted {
        let tie = |(column, value): (&Expr, &Expr)| same(column.clone(), value.clone());
        let predicates: Vec<_> = self.columns.iter().zip(&self.definitions).map(tie).collect();
        let plan = self.evaluate(plan, env);
        Lifted { columns: plan.column_exprs().split_off(predicates.len()), plan, predicates }
    }

    /// Builds a plan that gives each row of the domain, joined with each row that `plan` gives for
    /// it.
    pub fn evaluate(&self, mut plan: Plan, env: &dyn Env) -> Plan {
        if plan == Plan::unit() {
            return self.plan.clone();
        }
        if !plan.is_correlated() && !matches!(plan, Plan::Expand { .. } | Plan::Project { .. }) {
            return Plan::join(JoinKind::Inner, self.plan.clone(), plan, None);
        }
        if let Plan::Join(join) = plan {
            return self.join(*join, env);
        }
        for expr in plan.exprs_mut() {
            *expr = rebind(expr.clone(), self.columns.len(), &self.outers);
        }
        for input in plan.inputs_mut() {
            *input = self.evaluate(input.take(), env);
        }
        let is_global = matches!(&plan, Plan::Aggregate { keys, .. } if keys.is_empty());
        match &mut plan {
            Plan::Values { rows, .. } => {
                let row =
                    |row: &Vec<Expr>| self.plan.clone().project([&self.columns[..], row].concat());
                return Plan::Union(rows.iter().map(row).collect());
            }
            Plan::Project { exprs: leading, .. }
            | Plan::Aggregate { keys: leading, .. }
            | Plan::Window { partition: leading, .. }
            | Plan::TopN { partition: leading, .. } => {
                leading.splice(..0, self.columns.iter().cloned());
            }
            _ => {}
        }
        if is_global { self.add_empty_groups(plan, env) } else { plan }
    }

    /// An aggregate without keys has a row even for the values that give it no input.
    fn add_empty_groups(&self, groups: Plan, env: &dyn Env) -> Plan {
        let width = self.columns.len();
        let mut columns = self.columns.clone();
        if let Plan::Aggregate { calls, .. } = &groups {
            let value = |(at, call): (usize, &AggregateCall)| {
                or_empty(Expr::column(2 * width + at, call.ty), call, env)
            };
            columns.extend(calls.iter().enumerate().map(value));
        }
        let condition = Expr::and(self.agree_with(width));
        Plan::join(JoinKind::Left, self.plan.clone(), groups, Some(condition)).project(columns)
    }

    fn join(&self, join: Join, env: &dyn Env) -> Plan {
        let Join { kind, left, right, condition, .. } = join;
        let (width, left_width) = (self.columns.len(), left.width());
        let terms = condition.into_iter().map(|term| rebind(term, width, &self.outers));
        if !right.is_correlated() && !matches!(kind, JoinKind::Right | JoinKind::Full) {
            return Plan::join(
                kind,
                self.evaluate(left, env),
                right,
                Some(Expr::and(terms.collect())),
            );
        }

        // Both sides carry the domain; the right side's copy begins at `second`.
        let second = width + left_width;
        let skip_copy = |mut term: Expr| {
            term.map_columns(&|at| if at < second { at } else { at + width });
            term
        };
        let terms = self.agree_with(second).into_iter().chain(terms.map(skip_copy)).collect();
        let (left, right) = (self.evaluate(left, env), self.evaluate(right, env));
        let plan = Plan::join(kind, left, right, Some(Expr::and(terms)));
        if !kind.gives_right() {
            return plan;
        }
        let mut columns = plan.column_exprs();
        let copy: Vec<_> = columns.drain(second..second + width).collect();
        for (column, copy) in columns.iter_mut().zip(copy) {
            match kind {
                JoinKind::Right => *column = copy,
                JoinKind::Full => column.kind = ExprKind::Coalesce(vec![column.clone(), copy]),
                _ => {}
            }
        }
        plan.project(columns)
    }

    /// The conditions that the domain's columns equal their second copy, which begins at column
    /// `start`.
    fn agree_with(&self, start: usize) -> Vec<Expr> {
        let agree = |column: &Expr| same(column.clone(), rebind(column.clone(), start, &[]));
        self.columns.iter().map(agree).collect()
    }
}

fn same(left: Expr, right: Expr) -> Expr {
    Expr::compare(CompareOp::NotDistinct, left, right)
}
