//! Gives a hash table to a subquery that runs for each row and has no suitable index.
//!
//! A filter `column = outer value` that no lookup serves becomes a join with the single row of
//! those values. The executor keeps a repeated join's hash table, so the input is read twice in all
//! rather than once for each outer row. The subquery stays correlated, so whatever can fail in it
//! still sees only the rows that were asked for.

use super::Context;
use crate::expr::Expr;
use crate::plan::exprs::{filtered, shifted, take};
use crate::plan::{Join, JoinKey, JoinKind, Plan, conjuncts, correlated_equality, reads_outer};

pub fn rewrite(plan: &mut Plan, context: &Context) {
    plan.rewrite(&mut |node| {
        let Plan::Filter { input, predicate } = node else { return };
        if !conjuncts(predicate).iter().any(|term| as_key(term).is_some())
            || input.is_correlated()
            || context.volatiles.in_plan(input)
            || context.is_volatile(predicate)
        {
            return;
        }
        let (mut values, mut keys) = (Vec::new(), Vec::new());
        let (mut below, mut above) = (Vec::new(), Vec::new());
        for term in take(predicate).into_conjuncts() {
            if let Some((inner, outer)) = as_key(&term) {
                let left = Expr::column(values.len(), outer.ty);
                keys.push(JoinKey { left, right: inner.clone(), nulls_match: false });
                values.push(outer.clone());
            } else if reads_outer(&term) || term.can_fail() {
                above.push(term);
            } else {
                below.push(term);
            }
        }
        let outputs =
            input.column_exprs().into_iter().map(|it| shifted(it, values.len())).collect();
        let left =
            Plan::Values { types: values.iter().map(|it| it.ty).collect(), rows: vec![values] };
        let right = filtered(input.take(), below);
        let join = Join { kind: JoinKind::Inner, left, right, keys, condition: None, lookup: None };
        *node = filtered(Plan::Join(Box::new(join)).project(outputs), above);
    });
}

fn as_key(term: &Expr) -> Option<(&Expr, &Expr)> {
    correlated_equality(term).filter(|_| !term.can_fail())
}
