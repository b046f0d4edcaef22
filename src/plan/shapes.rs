//! The shapes of expression that planning and execution look for.

use crate::expr::{CompareOp, Expr, ExprKind};
use crate::types::{DataType, Typmod};

pub fn as_column(expr: &Expr) -> Option<usize> {
    match expr.kind {
        ExprKind::Column(index) => Some(index),
        _ => None,
    }
}

/// Like [`as_column`], but also looks through a cast to text that keeps each value as it is.
pub fn stored_column(expr: &Expr) -> Option<usize> {
    match &expr.kind {
        ExprKind::Cast { arg, typmod: Typmod::NONE, .. }
            if expr.ty == DataType::Text
                && matches!(arg.ty, DataType::Varchar | DataType::Name) =>
        {
            as_column(arg)
        }
        _ => as_column(expr),
    }
}

pub fn literal_count(expr: &Expr) -> Option<i64> {
    expr.as_literal()?.as_i64()
}

pub fn reads_outer(expr: &Expr) -> bool {
    expr.any(&|expr| matches!(expr.kind, ExprKind::Outer(_)))
}

pub fn reads_columns(expr: &Expr) -> bool {
    expr.any(&|expr| matches!(expr.kind, ExprKind::Column(_)))
}

/// Whether ordinary values can make it fail: it is partial, or an integer in it can overflow.
pub fn is_risky(expr: &Expr) -> bool {
    expr.is_partial() || expr.any(&|node| node.ty.is_integer() && node.can_fail())
}

/// The operands of AND, or else the expression itself.
pub fn conjuncts(expr: &Expr) -> &[Expr] {
    match &expr.kind {
        ExprKind::And(terms) => terms,
        _ => std::slice::from_ref(expr),
    }
}

/// The sides of `inner = outer`, where `inner` reads only columns and `outer` only `Outer` values.
pub fn correlated_equality(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let ExprKind::Compare { op: CompareOp::Eq, left, right } = &expr.kind else { return None };
    [(&**left, &**right), (&**right, &**left)].into_iter().find(|(inner, outer)| {
        reads_columns(inner) && !reads_outer(inner) && reads_outer(outer) && !reads_columns(outer)
    })
}

/// The sides of `=` or of IS NOT DISTINCT FROM.
pub fn equality(expr: &Expr) -> Option<(&Expr, &Expr)> {
    match &expr.kind {
        ExprKind::Compare { op: CompareOp::Eq | CompareOp::NotDistinct, left, right } => {
            Some((left, right))
        }
        _ => None,
    }
}

/// A column compared with something that is the same for every row.
pub struct Restriction<'a> {
    pub column: usize,
    /// The operator, as if the column were its left operand.
    pub op: CompareOp,
    /// What the column is compared with. For `= ANY` it is the array, and `is_list` is set.
    pub value: &'a Expr,
    pub is_list: bool,
}

pub fn restriction(expr: &Expr) -> Option<Restriction<'_>> {
    let (column, op, value, is_list) = match &expr.kind {
        ExprKind::Compare { op, left, right } if as_column(left).is_some() => {
            (left, *op, right, false)
        }
        ExprKind::Compare { op, left, right } => (right, op.mirrored(), left, false),
        ExprKind::Quantified { all: false, test, value, array } => {
            let ExprKind::Compare { op: CompareOp::Eq, left, right } = &test.kind else {
                return None;
            };
            as_column(left).and(as_column(right))?;
            (value, CompareOp::Eq, array, true)
        }
        _ => return None,
    };
    let column = as_column(column).filter(|_| !reads_columns(value))?;
    Some(Restriction { column, op, value, is_list })
}
