//! Computes constant expressions once.
//!
//! CASE, COALESCE, AND and OR are folded from left to right, and what a constant makes unreachable
//! is dropped unseen: `CASE WHEN true THEN 1 ELSE 1/0 END` raises nothing.

use std::mem;

use super::Plan;
use super::exprs::take;
use crate::error::{Error, Result, SqlState};
use crate::expr::{CompareOp, Env, Expr, ExprKind, Volatility};
use crate::types::datetime::MICROS_PER_DAY;
use crate::types::{DataType, Date, Datum, Typmod};

/// Folds all that it can, then raises the first error that it met.
pub fn strictly(plan: &mut Plan, env: &dyn Env) -> Result<()> {
    fold_plan(plan, env).map_or(Ok(()), Err)
}

/// Folds all that it can, and leaves an expression that fails unfolded.
pub fn leniently(plan: &mut Plan, env: &dyn Env) {
    fold_plan(plan, env);
}

pub fn folded(mut expr: Expr, env: &dyn Env) -> Expr {
    Folder { env, error: None }.fold(&mut expr);
    expr
}

fn fold_plan(plan: &mut Plan, env: &dyn Env) -> Option<Error> {
    let mut folder = Folder { env, error: None };
    plan.rewrite(&mut |node| node.exprs_mut().into_iter().for_each(|expr| folder.fold(expr)));
    folder.error
}

struct Folder<'a> {
    env: &'a dyn Env,
    error: Option<Error>,
}

impl Folder<'_> {
    fn fold(&mut self, expr: &mut Expr) {
        match &mut expr.kind {
            ExprKind::Literal(_)
            | ExprKind::Column(_)
            | ExprKind::Outer(_)
            | ExprKind::Parameter(_) => {}
            ExprKind::And(terms) => *expr = Expr::and(self.connective(mem::take(terms), false)),
            ExprKind::Or(terms) => *expr = Expr::or(self.connective(mem::take(terms), true)),
            ExprKind::Case { branches, otherwise } => {
                self.case(branches, otherwise);
                if branches.is_empty() {
                    *expr = take(otherwise);
                }
            }
            ExprKind::Coalesce(choices) => {
                self.coalesce(choices);
                if choices.len() <= 1 {
                    *expr = choices.pop().unwrap_or(Expr::null(expr.ty));
                }
            }
            ExprKind::Subquery { args, .. } => args.iter_mut().for_each(|arg| self.fold(arg)),
            _ => {
                expr.children_mut().for_each(|child| self.fold(child));
                self.compute(expr);
            }
        }
    }

    fn connective(&mut self, terms: Vec<Expr>, decisive: bool) -> Vec<Expr> {
        let mut kept = Vec::with_capacity(terms.len());
        for mut term in terms {
            self.fold(&mut term);
            if term.as_literal().and_then(Datum::as_bool) == Some(decisive) {
                return vec![term];
            }
            kept.push(term);
        }
        kept
    }

    fn case(&mut self, branches: &mut Vec<(Expr, Expr)>, otherwise: &mut Expr) {
        for (mut condition, mut result) in mem::take(branches) {
            self.fold(&mut condition);
            match condition.as_literal() {
                Some(Datum::Bool(true)) => {
                    *otherwise = result;
                    break;
                }
                Some(_) => {}
                None => {
                    self.fold(&mut result);
                    branches.push((condition, result));
                }
            }
        }
        self.fold(otherwise);
    }

    fn coalesce(&mut self, choices: &mut Vec<Expr>) {
        for mut choice in mem::take(choices) {
            self.fold(&mut choice);
            match choice.as_literal() {
                Some(Datum::Null) => {}
                Some(_) => return choices.push(choice),
                None => choices.push(choice),
            }
        }
    }

    /// Replaces a node by its value, if it is constant. Its children must already be folded.
    fn compute(&mut self, expr: &mut Expr) {
        if is_strict(expr) && expr.children().any(|child| child.as_literal() == Some(&Datum::Null))
        {
            *expr = Expr::null(expr.ty);
            return;
        }
        if let ExprKind::Cast { arg, typmod: Typmod::NONE, .. } = &mut expr.kind
            && arg.ty != expr.ty
            && arg.ty.base() == expr.ty
        {
            // A cast from a domain to its base does nothing, but would hide a key column.
            expr.kind = take(arg).kind;
            return;
        }
        if !expr.children().all(|child| child.as_literal().is_some()) {
            return compare_as_dates(expr);
        }
        // A view's plan must still show these nodes when the type is altered.
        if expr.reads_user_type() || matches!(expr.kind, ExprKind::Checked { .. }) {
            return;
        }
        let volatility = expr.volatility();
        if volatility > Volatility::Zoned {
            return;
        }
        match expr.eval(&[], self.env) {
            Ok(value) => expr.kind = ExprKind::Literal(value),
            Err(error) if error.state == SqlState::OutOfMemory => {}
            // PostgreSQL leaves what depends on the zone until a row needs it.
            Err(error) if volatility == Volatility::Immutable => {
                _ = self.error.get_or_insert(error)
            }
            Err(_) => {}
        }
    }
}

/// Whether the node is NULL whenever one of its children is.
pub fn is_strict(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Call { function, .. } => function.is_strict,
        ExprKind::Compare { op, .. } => *op != CompareOp::NotDistinct,
        ExprKind::Cast { .. } | ExprKind::Not(_) => true,
        _ => false,
    }
}

/// `day < date '2024-01-01' + interval '1 month'` compares timestamps. If the constant is a
/// midnight it can compare dates, which needs no cast for each row and can use a key.
fn compare_as_dates(expr: &mut Expr) {
    if let ExprKind::Compare { left, right, .. } = &mut expr.kind
        && let Some(Datum::Timestamp(instant)) = right.as_literal()
        && instant.0 % MICROS_PER_DAY == 0
        && let Ok(days) = i32::try_from(instant.0 / MICROS_PER_DAY)
        && let ExprKind::Cast { arg, typmod, .. } = &mut left.kind
        && arg.ty == DataType::Date
        && *typmod == Typmod::NONE
    {
        **left = take(arg);
        **right = Expr::literal(Datum::Date(Date(days)), DataType::Date);
    }
}
