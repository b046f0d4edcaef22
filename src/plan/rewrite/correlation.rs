//! Takes a subquery apart into a plan that is the same for every outer row, and the rest.

use super::exprs::{can_substitute, filtered, substitute};
use super::{Context, fold};
use crate::expr::{Expr, ExprKind};
use crate::plan::{JoinKind, Plan, reads_outer};

/// `SELECT outputs FROM plan WHERE conditions`, where `plan` reads no outer value.
pub struct Correlation {
    pub plan: Plan,
    pub conditions: Vec<Expr>,
    pub outputs: Vec<Expr>,
}

impl Correlation {
    /// None if an outer value is read below anything but filters, projections and an inner join.
    pub fn of(mut plan: Plan, context: &Context) -> Option<Self> {
        fold::leniently(&mut plan, context);
        Self::split(plan)
    }

    fn split(plan: Plan) -> Option<Self> {
        match plan {
            Plan::Project { input, exprs } => {
                let below = Self::split(*input)?;
                Some(Self { outputs: below.over_plan(exprs)?, ..below })
            }
            Plan::Filter { input, predicate } => Self::split(*input)?.restricted(predicate),
            Plan::Join(mut join) if join.kind == JoinKind::Inner && join.condition.is_some() => {
                let condition = join.condition.take()?;
                Self::split(Plan::Join(join))?.restricted(condition)
            }
            plan if plan.is_correlated() => None,
            plan => Some(Self { outputs: plan.column_exprs(), plan, conditions: Vec::new() }),
        }
    }

    /// Expressions over the outputs, as expressions over `plan`.
    pub fn over_plan(&self, exprs: Vec<Expr>) -> Option<Vec<Expr>> {
        let inline =
            |expr| can_substitute(&expr, &self.outputs).then(|| substitute(expr, &self.outputs));
        exprs.into_iter().map(inline).collect()
    }

    fn restricted(mut self, predicate: Expr) -> Option<Self> {
        let terms = self.over_plan(predicate.into_conjuncts())?;
        let (correlated, local): (Vec<_>, _) = terms.into_iter().partition(reads_outer);
        self.conditions.extend(correlated);
        Some(Self { plan: filtered(self.plan, local), ..self })
    }
}

/// Moves an expression out of a subquery, onto a join of the outer rows with the subquery's plan.
pub fn lifted(mut expr: Expr, args: &[Expr], left_width: usize) -> Expr {
    expr.rewrite(&mut |node| match &mut node.kind {
        ExprKind::Column(index) => *index += left_width,
        ExprKind::Outer(index) => *node = args[*index].clone(),
        _ => {}
    });
    expr
}

/// A join runs the plan over rows that no outer row asks for, which must not raise an error.
pub fn can_fail(plan: &Plan) -> bool {
    plan.any(&|node| node.exprs().into_iter().any(Expr::can_fail))
}
