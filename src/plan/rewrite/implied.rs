//! What follows from a predicate, in forms that can go further down than the predicate itself.

use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::exprs::is_on_side;
use crate::plan::fold::is_strict;
use crate::plan::shapes::restriction;
use crate::plan::{Side, as_column, conjuncts};

/// The conjuncts of `predicate`, with `(a AND b) OR (a AND c)` as `a` and `b OR c`.
pub fn factored(predicate: Expr) -> Vec<Expr> {
    let mut terms = Vec::new();
    for term in predicate.into_conjuncts() {
        let ExprKind::Or(arms) = &term.kind else {
            terms.push(term);
            continue;
        };
        let is_common = |factor: &&Expr| arms.iter().all(|arm| conjuncts(arm).contains(factor));
        let common: Vec<Expr> =
            arms.iter().take(1).flat_map(conjuncts).filter(is_common).cloned().collect();
        if common.is_empty() {
            terms.push(term);
            continue;
        }
        let rest = arms_reduced_to(arms, |factor| !common.contains(factor));
        terms.extend(common);
        terms.extend(rest);
    }
    terms
}

/// Derives `a1 OR a2` from `(a1 AND b1) OR (a2 AND b2)`, where `a1` and `a2` read only one side of
/// a join.
pub fn on_side(term: &Expr, side: Side, left_width: usize) -> Option<Expr> {
    match &term.kind {
        ExprKind::Or(arms) if !is_on_side(term, side, left_width) => {
            arms_reduced_to(arms, |factor| {
                is_on_side(factor, side, left_width) && !factor.can_fail()
            })
        }
        _ => None,
    }
}

/// The OR of the arms, each reduced to the factors that pass `keeps`. It is `None` if an arm loses
/// every factor, because the OR is then always true.
fn arms_reduced_to(arms: &[Expr], keeps: impl Fn(&Expr) -> bool) -> Option<Expr> {
    let reduced = arms.iter().map(|arm| {
        let factors: Vec<Expr> = conjuncts(arm).iter().filter(|it| keeps(it)).cloned().collect();
        (!factors.is_empty()).then(|| Expr::and(factors))
    });
    reduced.collect::<Option<_>>().map(Expr::or)
}

/// Derives `b = 5` from `a = b` and `a = 5`, and likewise for IN lists. It returns only the terms
/// that are new.
pub fn carried_constants(terms: &[&Expr]) -> Vec<Expr> {
    let mut links = Vec::new();
    for term in terms {
        if let ExprKind::Compare { op: CompareOp::Eq, left, right } = &term.kind
            && let (Some(a), Some(b)) = (as_column(left), as_column(right))
        {
            links.extend([(a, &**right), (b, &**left)]);
        }
    }
    let mut known: Vec<Expr> = terms
        .iter()
        .filter(|term| restriction(term).is_some_and(|it| it.op == CompareOp::Eq))
        .filter(|term| !links.is_empty() && !term.can_fail())
        .map(|term| (*term).clone())
        .collect();
    let (given, mut next) = (known.len(), 0);
    while let Some(term) = known.get(next).cloned() {
        let column = restriction(&term).map(|it| it.column);
        for (_, equal) in links.iter().filter(|(from, _)| Some(*from) == column) {
            let mut carried = term.clone();
            for child in carried.children_mut().filter(|child| as_column(child).is_some()) {
                *child = (*equal).clone();
            }
            if !known.contains(&carried) {
                known.push(carried);
            }
        }
        next += 1;
    }
    known.split_off(given)
}

/// Whether `term` fails to hold for a row whose columns from `side` are all NULL.
pub fn rejects_nulls(term: &Expr, side: Side, left_width: usize) -> bool {
    let is_null = |expr: &Expr| is_null_with(expr, side, left_width);
    match &term.kind {
        ExprKind::And(terms) => terms.iter().any(|term| rejects_nulls(term, side, left_width)),
        ExprKind::Or(arms) => arms.iter().all(|arm| rejects_nulls(arm, side, left_width)),
        ExprKind::Quantified { all: false, test, value, .. } => is_strict(test) && is_null(value),
        ExprKind::Not(inner) => match &inner.kind {
            ExprKind::IsNull(value) => is_null(value),
            _ => is_null(inner),
        },
        _ => is_null(term),
    }
}

fn is_null_with(expr: &Expr, side: Side, left_width: usize) -> bool {
    match expr.kind {
        ExprKind::Column(_) => is_on_side(expr, side, left_width),
        _ => is_strict(expr) && expr.children().any(|child| is_null_with(child, side, left_width)),
    }
}
