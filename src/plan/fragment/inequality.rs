//! The terms of a join's condition that can bound one side by the other.

use crate::expr::{CompareOp, Expr, ExprKind};

/// A term `less < greater` or `less <= greater`.
pub struct Inequality<T> {
    pub less: T,
    pub greater: T,
    pub op: CompareOp,
    /// The operand for which NULL means no bound, as in `until IS NULL OR at < until`.
    pub open: Option<T>,
    /// Whether the other operand may be NULL too, in a pair that the join keeps.
    pub is_loose: bool,
}

impl<'a> Inequality<&'a Expr> {
    /// Reads `term`, which is one of a join's `terms`.
    pub fn among(term: &'a Expr, terms: &[Expr]) -> Option<Self> {
        let found = Self::of(term)?;
        Some(Self { is_loose: !found.rejects_nulls(terms), ..found })
    }

    fn of(term: &'a Expr) -> Option<Self> {
        match &term.kind {
            ExprKind::Compare { op, left, right } => match op {
                CompareOp::Lt | CompareOp::LtEq => {
                    Some(Self { less: left, greater: right, op: *op, open: None, is_loose: false })
                }
                CompareOp::Gt | CompareOp::GtEq => Some(Self {
                    less: right,
                    greater: left,
                    op: op.mirrored(),
                    open: None,
                    is_loose: false,
                }),
                _ => None,
            },
            ExprKind::Or(terms) => {
                let [a, b] = &terms[..] else { return None };
                [(a, b), (b, a)].into_iter().find_map(|(test, compare)| {
                    let ExprKind::IsNull(open) = &test.kind else { return None };
                    let plain =
                        Self::of(compare).filter(|it| it.open.is_none() && it.reads(open))?;
                    Some(Self { open: Some(open), ..plain })
                })
            }
            _ => None,
        }
    }

    /// Whether no pair satisfies all of `terms` while an operand of this one, other than the open
    /// one, is NULL.
    fn rejects_nulls(&self, terms: &[Expr]) -> bool {
        let Some(open) = self.open else { return true };
        let other = if open == self.less { self.greater } else { self.less };
        terms.iter().filter_map(Inequality::of).any(|it| it.open.is_none() && it.reads(other))
    }

    fn reads(&self, operand: &Expr) -> bool {
        self.less == operand || self.greater == operand
    }
}
