//! Rewrites `value op ANY (subquery)` in terms of EXISTS.
//!
//! ANY is true if the test is true for some row, and otherwise NULL if the test is NULL for some
//! row. Looking for a NULL result directly would pair every outer row with every inner one. But a
//! comparison is NULL only if an operand is NULL, and each side can be checked for that alone.

use super::Decorrelator;
use super::expression::extreme;
use super::extension::Extension;
use crate::error::{Error, Result};
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::decorrelate::{as_join_test, rebind};
use crate::plan::{JoinKind, Plan, Subquery, SubqueryKind, reads_outer};
use crate::types::DataType;

/// The EXISTS tests that decide an ANY. `is_true` holds if the test is true for some row. One of
/// `is_unknown` holds if the test is NULL for some row.
struct Cases {
    is_true: Expr,
    is_unknown: Vec<Expr>,
}

impl Decorrelator<'_> {
    /// Gives the value of an ANY subquery, which may be true, false or NULL.
    pub(super) fn unquantify(
        &mut self,
        id: usize,
        args: &[Expr],
        guards: &mut Vec<Expr>,
        extension: &mut Extension,
    ) -> Result<Expr> {
        let Cases { mut is_true, mut is_unknown } = self.cases(id, args, true)?;
        // All the cases evaluate the same rows, so none of them needs another as a guard.
        for case in is_unknown.iter_mut().chain([&mut is_true]) {
            self.replace_subqueries(case, guards, extension)?;
        }
        let ty = DataType::Bool;
        let branches = vec![(is_true, Expr::boolean(true)), (Expr::or(is_unknown), Expr::null(ty))];
        Ok(Expr {
            kind: ExprKind::Case { branches, otherwise: Box::new(Expr::boolean(false)) },
            ty,
        })
    }

    /// If a filter's term is an ANY or its negation, replaces it by EXISTS terms that all hold
    /// exactly when it does.
    pub(super) fn unquantify_term(&mut self, term: Expr) -> Result<Vec<Expr>> {
        let (kind, tested) = as_join_test(&term);
        let ExprKind::Subquery { id, args } = &tested.kind else { return Ok(vec![term]) };
        if !matches!(self.subqueries[*id].kind, SubqueryKind::Any { .. }) {
            return Ok(vec![term]);
        }
        let Cases { is_true, is_unknown } = self.cases(*id, args, kind != JoinKind::Semi)?;
        if kind == JoinKind::Semi {
            return Ok(vec![is_true]);
        }
        Ok([is_true].into_iter().chain(is_unknown).map(Expr::negated).collect())
    }

    /// `needs_unknown` says whether the caller reads more than `is_true`.
    fn cases(&mut self, id: usize, args: &[Expr], needs_unknown: bool) -> Result<Cases> {
        let Subquery { kind: SubqueryKind::Any { operands, test }, mut plan } =
            self.subqueries[id].clone()
        else {
            return Err(Error::internal("not a quantified subquery"));
        };
        if needs_unknown {
            plan = self.flatten_shared(plan)?;
        }
        let matching = plan.clone().filter(test.clone());
        let (own_args, values) = args.split_at(args.len() - operands);

        if let Some((outer, op, inner)) = single_comparison(&test) {
            // Of all the values that could satisfy an inequality, the extreme one does.
            let witnesses = match op {
                CompareOp::Eq | CompareOp::NotEq | CompareOp::NotDistinct => matching,
                _ => {
                    let is_greatest = matches!(op, CompareOp::Lt | CompareOp::LtEq);
                    let calls = vec![extreme(inner.clone(), is_greatest)?];
                    let test = Expr::compare(op, outer.clone(), Expr::column(0, inner.ty));
                    Plan::Aggregate { input: Box::new(plan.clone()), keys: Vec::new(), calls }
                        .filter(test)
                }
            };
            let keys = vec![inner.clone().is_null()];
            let nullness = Plan::Aggregate { input: Box::new(plan), keys, calls: Vec::new() };
            let outer_is_null = Expr { kind: ExprKind::Outer(own_args.len()), ty: DataType::Bool };
            let either = Expr::or(vec![outer_is_null, Expr::column(0, DataType::Bool)]);
            let null_args = [own_args, &[rebind(outer.clone(), 0, args).is_null()]].concat();
            let is_unknown = vec![self.exists(nullness.filter(either), &null_args)];
            return Ok(Cases { is_true: self.exists(witnesses, args), is_unknown });
        }

        let unknown = |plan: Plan| plan.filter(test.clone().is_null());
        let any_null = |exprs: Vec<Expr>| Expr::or(exprs.into_iter().map(Expr::is_null).collect());
        let is_unknown = if is_null_only_for_nulls(&test) {
            let with_nulls = plan.clone().filter(any_null(plan.column_exprs()));
            let for_null_value = vec![any_null(values.to_vec()), self.exists(unknown(plan), args)];
            vec![self.exists(unknown(with_nulls), args), Expr::and(for_null_value)]
        } else {
            vec![self.exists(unknown(plan), args)]
        };
        Ok(Cases { is_true: self.exists(matching, args), is_unknown })
    }

    fn exists(&mut self, plan: Plan, args: &[Expr]) -> Expr {
        self.subqueries.push(Subquery { kind: SubqueryKind::Exists, plan });
        let kind = ExprKind::Subquery { id: self.subqueries.len() - 1, args: args.to_vec() };
        Expr { kind, ty: DataType::Bool }
    }
}

/// A test of the form `outer op inner`, or NOT that, which is NULL just when an operand is.
fn single_comparison(test: &Expr) -> Option<(&Expr, CompareOp, &Expr)> {
    match &test.kind {
        ExprKind::Not(test) => {
            let (outer, op, inner) = single_comparison(test)?;
            let opposite = match op {
                CompareOp::Eq => CompareOp::NotEq,
                CompareOp::NotEq => CompareOp::Eq,
                CompareOp::Lt => CompareOp::GtEq,
                CompareOp::LtEq => CompareOp::Gt,
                CompareOp::Gt => CompareOp::LtEq,
                CompareOp::GtEq => CompareOp::Lt,
                CompareOp::NotDistinct => return None,
            };
            Some((outer, opposite, inner))
        }
        ExprKind::Compare { op, left, right }
            if *op != CompareOp::NotDistinct
                && left.columns().is_empty()
                && !reads_outer(right) =>
        {
            Some((left, *op, right))
        }
        _ => None,
    }
}

fn is_null_only_for_nulls(test: &Expr) -> bool {
    use ExprKind::{And, Cast, Column, Compare, Not, Or, Outer};
    !test.any(&|node| {
        !matches!(
            node.kind,
            And(_) | Or(_) | Not(_) | Compare { .. } | Cast { .. } | Column(_) | Outer(_)
        )
    })
}
