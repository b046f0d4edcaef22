//! Helpers that build expressions, and that move them between operators.

use std::mem;

use super::{Plan, Side};
use crate::error::Result;
use crate::expr::{AggregateCall, Expr, ExprKind, Frame, WindowCall, resolve_function};
use crate::types::{DataType, Datum};

/// Inlining one expression into another can double its size each time, so it may add at most this
/// many nodes.
pub const MAX_INLINED_SIZE: usize = 4096;

pub fn take(expr: &mut Expr) -> Expr {
    mem::replace(expr, Expr::boolean(true))
}

pub fn size(expr: &Expr) -> usize {
    1 + expr.children().map(size).sum::<usize>()
}

/// Replaces each column by the expression that computes it.
pub fn substitute(mut expr: Expr, columns: &[Expr]) -> Expr {
    expr.rewrite(&mut |node| {
        if let ExprKind::Column(index) = node.kind {
            *node = columns[index].clone();
        }
    });
    expr
}

/// Whether [`substitute`] would leave `expr` at a reasonable size.
pub fn can_substitute(expr: &Expr, columns: &[Expr]) -> bool {
    let mut added = 0;
    expr.visit(&mut |node| {
        if let ExprKind::Column(index) = node.kind {
            added += size(&columns[index]) - 1;
        }
    });
    added <= MAX_INLINED_SIZE
}

/// Whether every column that `expr` reads passes `test`.
pub fn reads_only(expr: &Expr, test: impl Fn(usize) -> bool) -> bool {
    !expr.any(&|node| matches!(node.kind, ExprKind::Column(index) if !test(index)))
}

/// Whether an expression over a join's row reads no column of the other side.
pub fn is_on_side(expr: &Expr, side: Side, left_width: usize) -> bool {
    reads_only(expr, |column| (column < left_width) == (side == Side::Left))
}

/// Rewrites an expression over a join's row to read the row of one side.
pub fn onto_side(mut expr: Expr, side: Side, left_width: usize) -> Expr {
    if side == Side::Right {
        expr.map_columns(&|column| column - left_width);
    }
    expr
}

pub fn shifted(mut expr: Expr, by: usize) -> Expr {
    expr.map_columns(&|column| column + by);
    expr
}

/// The AND of the terms, or `None` if there are none. Terms that cannot fail come first, so that
/// they guard the others. Then cheap terms come before costly ones, which is PostgreSQL's order.
pub fn conjunction(mut terms: Vec<Expr>) -> Option<Expr> {
    terms.sort_by_cached_key(|term| (term.can_fail(), cost(term)));
    (!terms.is_empty()).then(|| Expr::and(terms))
}

pub fn filtered(plan: Plan, terms: Vec<Expr>) -> Plan {
    match conjunction(terms) {
        Some(predicate) => plan.filter(predicate),
        None => plan,
    }
}

pub fn terms_of(condition: Option<Expr>) -> Vec<Expr> {
    condition.map_or_else(Vec::new, Expr::into_conjuncts)
}

/// Estimates the cost of an expression, as a number of operator calls.
fn cost(expr: &Expr) -> usize {
    let own = match expr.kind {
        ExprKind::Subquery { .. } => 1000,
        ExprKind::Call { .. }
        | ExprKind::Cast { .. }
        | ExprKind::Compare { .. }
        | ExprKind::Quantified { .. } => 1,
        _ => 0,
    };
    own + expr.children().map(cost).sum::<usize>()
}

/// Whether values of this type that are equal are also identical. 1.0 and 1.00 are not.
pub fn has_one_form(ty: DataType) -> bool {
    use DataType::*;
    matches!(
        ty,
        Bool | Int2
            | Int4
            | Int8
            | Oid
            | Text
            | Varchar
            | Name
            | Bytea
            | Uuid
            | Inet
            | Cidr
            | Macaddr
            | Macaddr8
            | Timetz
            | Date
            | Time
            | Timestamp
            | Timestamptz
    ) || matches!(ty, Range(kind) | Multirange(kind) if has_one_form(kind.subtype()))
}

pub fn int8(value: i64) -> Expr {
    Expr::literal(Datum::Int8(value), DataType::Int8)
}

/// `CASE WHEN condition THEN value ELSE otherwise END`.
pub fn choose(condition: Expr, value: Expr, otherwise: Expr) -> Expr {
    let ty = value.ty;
    let branches = vec![(condition, value)];
    Expr { kind: ExprKind::Case { branches, otherwise: Box::new(otherwise) }, ty }
}

/// `CASE WHEN condition THEN value END`, which evaluates `value` only if `condition` holds.
pub fn only_if(condition: Expr, value: Expr) -> Expr {
    let null = Expr::null(value.ty);
    choose(condition, value, null)
}

pub fn aggregate_call(name: &str, args: Vec<Expr>) -> Result<AggregateCall> {
    let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
    let resolved = resolve_function(name, &types)?;
    let args = args.into_iter().zip(resolved.arg_types).map(|(arg, ty)| arg.cast(ty)).collect();
    let (function, ty) = (resolved.function, resolved.returns);
    Ok(AggregateCall { function, args, distinct: false, filter: None, order_by: Vec::new(), ty })
}

/// A call of a window function, with the default frame.
pub fn window_call(name: &str, args: Vec<Expr>) -> Result<WindowCall> {
    let AggregateCall { function, args, ty, .. } = aggregate_call(name, args)?;
    Ok(WindowCall { function, args, filter: None, frame: Frame::default(), ty })
}
