//! Derives inequalities between the sides of a join from a limit on their distance.
//!
//! `abs(a.x - b.x) < c` compares no value of `a` with one of `b`, so it gives no band. But it
//! implies that `a.x` lies between `b.x - c` and `b.x + c`. Those sums could overflow or round, so
//! the derived terms compare [positions](Datum::position), and err on the safe side. The original
//! term stays, and decides.

use crate::expr::{CompareOp, Expr, ExprKind, Volatility};
use crate::plan::exprs::is_on_side;
use crate::plan::shapes::is_risky;
use crate::plan::{Side, conjuncts, reads_columns};
use crate::types::datetime::MICROS_PER_SECOND;
use crate::types::{DataType, Datum, Typmod};

/// Puts the implied inequalities before the other terms of a join's condition.
pub fn with_implied_bounds(condition: Expr, left_width: usize) -> Expr {
    let implied = conjuncts(&condition).iter().filter_map(|term| implied(term, left_width));
    let mut terms: Vec<_> = implied.flatten().collect();
    terms.push(condition);
    Expr::and(terms)
}

fn implied(term: &Expr, left_width: usize) -> Option<Vec<Expr>> {
    let ExprKind::Compare { op, left, right } = &term.kind else { return None };
    [(left, *op, right), (right, op.mirrored(), left)].into_iter().find_map(
        |(measure, op, limit)| {
            let is_upper = match op {
                CompareOp::Lt | CompareOp::LtEq => true,
                CompareOp::Gt | CompareOp::GtEq => false,
                _ => return None,
            };
            let Difference { operands: [a, b], is_absolute, unit } = Difference::of(measure)?;
            let is_plain = |expr: &Expr| !is_risky(expr) && expr.volatility() <= Volatility::Zoned;
            if ![a, b, limit].into_iter().all(is_plain) || (is_absolute && !is_upper) {
                return None;
            }
            // The limits are computed on the side of `base`, so that side must have all that they
            // read.
            let is_split = |&(point, base): &(&Expr, &Expr)| {
                [Side::Left, Side::Right].into_iter().any(|side| {
                    let is_on = |expr, side| is_on_side(expr, side, left_width);
                    is_on(point, side) && is_on(base, side.other()) && is_on(limit, side.other())
                })
            };
            let roles = [(a, b)].into_iter().chain(is_absolute.then_some((b, a)));
            let (point, base) =
                roles.filter(|_| reads_columns(a) && reads_columns(b)).find(is_split)?;
            let bound = |(factor, is_upper): (f64, bool)| {
                let factor = Expr::literal(Datum::Float8(factor), DataType::Float8);
                let args = vec![base.clone(), Expr::clone(limit), factor, Expr::boolean(is_upper)];
                let position = Expr::call("freshet_position", vec![point.clone()]).ok()?;
                let op = if is_upper { CompareOp::LtEq } else { CompareOp::GtEq };
                Some(Expr::compare(op, position, Expr::call("freshet_limit", args).ok()?))
            };
            [(unit, is_upper)]
                .into_iter()
                .chain(is_absolute.then_some((-unit, false)))
                .map(bound)
                .collect()
        },
    )
}

/// An expression that is the difference of two positions, or the size of that difference.
struct Difference<'a> {
    operands: [&'a Expr; 2],
    is_absolute: bool,
    /// The distance between positions for which the expression is 1.
    unit: f64,
}

impl<'a> Difference<'a> {
    fn of(expr: &'a Expr) -> Option<Self> {
        let is_number = |ty: DataType| {
            use DataType::{Float4, Float8, Numeric};
            ty.is_integer() || matches!(ty, Numeric | Float4 | Float8)
        };
        let (function, args) = match &expr.kind {
            ExprKind::Cast { arg, typmod: Typmod::NONE, .. }
                if is_number(arg.ty) && matches!(expr.ty, DataType::Numeric | DataType::Float8) =>
            {
                return Self::of(arg);
            }
            ExprKind::Call { function, args } => (function, &args[..]),
            _ => return None,
        };
        match (function.name, args) {
            ("abs" | "@", [inner]) => Some(Self { is_absolute: true, ..Self::of(inner)? }),
            ("extract" | "date_part", [field, inner])
                if inner.ty == DataType::Interval && field.as_literal()?.as_str()? == "epoch" =>
            {
                Some(Self { unit: MICROS_PER_SECOND as f64, ..Self::of(inner)? })
            }
            ("-", [a, b])
                if function.is_time_difference || (is_number(a.ty) && is_number(b.ty)) =>
            {
                Some(Self { operands: [a, b], is_absolute: false, unit: 1.0 })
            }
            _ => None,
        }
    }
}
