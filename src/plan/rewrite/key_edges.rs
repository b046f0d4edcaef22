//! Finds where in a key the rows that pass a filter begin and end.
//!
//! Paging by several columns is written as `(a, b) > (x, y)` or as `a > x OR (a = x AND b > y)`.
//! Both imply `a >= x`, and then `b >= y` for the rows in which `a` equals `x`.

use std::cmp::Ordering;
use std::ops::Bound;

use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::shapes::restriction;
use crate::plan::{ColumnId, Scan, conjuncts};
use crate::types::SortOrder;

pub struct EdgeFinder<'a> {
    pub scan: &'a Scan,
    /// Whether a lookup may compare the scan's column at this position with this value.
    pub is_usable: &'a dyn Fn(usize, &Expr) -> bool,
}

impl EdgeFinder<'_> {
    /// Returns the lower bound of the first column if `op` is `>`, or its upper bound if it is `<`,
    /// and the values of the other columns that continue it.
    pub fn edge(
        &self,
        terms: &[Expr],
        columns: &[(ColumnId, SortOrder)],
        op: CompareOp,
    ) -> (Bound<Expr>, Vec<Expr>) {
        let [(column, order), rest @ ..] = columns else { return (Bound::Unbounded, Vec::new()) };
        let implied = terms.iter().filter_map(|term| self.implied(term, *column, op));
        let Some((value, is_strict)) = implied.reduce(|a, b| tighter(a, b, op)) else {
            return (Bound::Unbounded, Vec::new());
        };
        if is_strict {
            return (Bound::Excluded(value.clone()), Vec::new());
        }
        let Some((_, next)) = rest.first() else {
            return (Bound::Included(value.clone()), Vec::new());
        };
        let at_edge = |term: &Expr| {
            let ExprKind::Or(arms) = &term.kind else { return vec![term.clone()] };
            let is_beyond = |arm| self.implied_by_all(arm, *column, op) == Some((value, true));
            Expr::or(arms.iter().filter(|arm| !is_beyond(arm)).cloned().collect()).into_conjuncts()
        };
        let terms: Vec<_> = terms.iter().flat_map(at_edge).collect();
        let next_op = if next.descending == order.descending { op } else { op.mirrored() };
        let (bound, mut tail) = self.edge(&terms, rest, next_op);
        if let Bound::Included(first) | Bound::Excluded(first) = bound {
            tail.insert(0, first);
        }
        (Bound::Included(value.clone()), tail)
    }

    /// The value that `term` keeps the column from passing, and whether it excludes the value too.
    fn implied<'e>(
        &self,
        term: &'e Expr,
        column: ColumnId,
        op: CompareOp,
    ) -> Option<(&'e Expr, bool)> {
        if let ExprKind::Or(arms) = &term.kind {
            let mut bounds = arms.iter().map(|arm| self.implied_by_all(arm, column, op));
            let first = bounds.next()??;
            return bounds.try_fold(first, |(value, is_strict), bound| {
                bound.filter(|it| it.0 == value).map(|it| (value, is_strict && it.1))
            });
        }
        let it = restriction(term).filter(|it| self.scan.columns[it.column].0 == column)?;
        let inclusive = if op == CompareOp::Gt { CompareOp::GtEq } else { CompareOp::LtEq };
        let is_bound = !it.is_list && [op, inclusive, CompareOp::Eq].contains(&it.op);
        (is_bound && (self.is_usable)(it.column, it.value)).then_some((it.value, it.op == op))
    }

    fn implied_by_all<'e>(
        &self,
        arm: &'e Expr,
        column: ColumnId,
        op: CompareOp,
    ) -> Option<(&'e Expr, bool)> {
        conjuncts(arm).iter().find_map(|term| self.implied(term, column, op))
    }
}

/// Of a literal and a value that is not yet known, the latter is usually a page's position.
fn tighter<'e>(a: (&'e Expr, bool), b: (&'e Expr, bool), op: CompareOp) -> (&'e Expr, bool) {
    let prefers_b = match (a.0.as_literal(), b.0.as_literal()) {
        (Some(first), Some(second)) => match second.compare(first) {
            Ordering::Equal => b.1,
            ordering => op.accepts(ordering),
        },
        (first, _) => first.is_some(),
    };
    if prefers_b { b } else { a }
}
