//! Keeps a join's inequalities from raising errors for rows that have no partner.
//!
//! A view's join computes their operands for every row of each input, in order to store the rows by
//! them. A query evaluates an inequality only for pairs of rows.

use super::inequality::Inequality;
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::exprs::{choose, is_on_side, only_if, onto_side, take, terms_of};
use crate::plan::shapes::is_risky;
use crate::plan::{Join, Plan, Side, reads_columns};
use crate::types::{DataType, Datum, TimeZone};

/// It must be the last rewrite, because any other would move the conditions that it adds.
pub fn put_off(plan: &mut Plan, zone: &TimeZone) {
    plan.rewrite(&mut |node| {
        let columns = node.column_exprs();
        let Plan::Join(join) = node else { return };
        let width = join.left.width();
        put_off_inequalities(join, zone);
        let gained = join.left.width() - width;
        if node.width() > columns.len() {
            let moved = |mut column: Expr| {
                column.map_columns(&|at| if at < width { at } else { at + gained });
                column
            };
            *node = node.take().project(columns.into_iter().map(moved).collect());
        }
    });
}

fn put_off_inequalities(join: &mut Join, zone: &TimeZone) {
    let (mut terms, mut checks) = (terms_of(join.condition.take()), Vec::new());
    let echoes: Vec<_> = terms.iter().map(|term| is_echo(term, &terms)).collect();
    for (at, is_echo) in echoes.into_iter().enumerate() {
        for is_left_operand in [true, false] {
            let width = join.left.width();
            let Some((side, operand, is_lesser)) =
                risky_operand(comparison(&mut terms[at], is_echo), is_left_operand, width)
            else {
                continue;
            };
            // With a key, a partial operand is simply left to the pairs of that key.
            let is_exact = !join.keys.is_empty() && operand.is_partial();
            let Some(extreme) = extreme(operand.ty, is_lesser, zone).filter(|_| !is_exact) else {
                let term = vec![take(&mut terms[at]), Expr::boolean(false)];
                terms[at] = Expr { kind: ExprKind::Coalesce(term), ty: DataType::Bool };
                break;
            };
            let input = side.pick(&mut join.left, &mut join.right);
            let (mut bound, mut check) = lenient(input, onto_side(operand, side, width), extreme);
            let gained = join.left.width() - width;
            for term in terms.iter_mut().chain(&mut checks) {
                term.map_columns(&|column| if column < width { column } else { column + gained });
            }
            for expr in [&mut bound, &mut check] {
                expr.map_columns(&|column| column + side.pick(0, width));
            }
            if let ExprKind::Compare { left, right, .. } =
                &mut comparison(&mut terms[at], is_echo).kind
            {
                **(if is_left_operand { left } else { right }) = bound;
            }
            checks.push(check);
        }
    }
    terms.append(&mut checks);
    join.condition = (!terms.is_empty()).then(|| Expr::and(terms));
}

/// Whether `term` is like `until IS NULL OR x < until`, where only `x` can fail, and another
/// inequality evaluates `x` in any case.
fn is_echo(term: &Expr, terms: &[Expr]) -> bool {
    Inequality::among(term, terms)
        .is_some_and(|it| !it.is_loose && it.open.is_some_and(|open| !is_risky(open)))
}

/// The comparison within an [echo](is_echo), and otherwise the term itself.
fn comparison(term: &mut Expr, is_echo: bool) -> &mut Expr {
    let is_comparison = |child: &Expr| matches!(child.kind, ExprKind::Compare { .. });
    let place = term.children().position(is_comparison);
    match place.filter(|_| is_echo) {
        Some(place) => term.children_mut().nth(place).expect("the child was just found"),
        None => term,
    }
}

/// If `term` is an inequality between the sides, and ordinary values can make the chosen operand
/// fail, gives that operand's side, the operand, and whether it must be the lesser one.
fn risky_operand(term: &Expr, is_left: bool, left_width: usize) -> Option<(Side, Expr, bool)> {
    let ExprKind::Compare { op, left, right } = &term.kind else { return None };
    let is_less = match op {
        CompareOp::Lt | CompareOp::LtEq => true,
        CompareOp::Gt | CompareOp::GtEq => false,
        _ => return None,
    };
    let (operand, other) = if is_left { (left, right) } else { (right, left) };
    let reads = |expr: &Expr, side| reads_columns(expr) && is_on_side(expr, side, left_width);
    let is_between = |side: &Side| reads(operand, *side) && reads(other, side.other());
    let side = [Side::Left, Side::Right].into_iter().find(is_between)?;
    let overflows = matches!(operand.ty, DataType::Int2 | DataType::Int4 | DataType::Int8);
    (operand.is_partial() || (overflows && operand.can_fail()))
        .then(|| (side, Expr::clone(operand), is_less == is_left))
}

/// Appends columns to `input`, and gives two expressions over them. The first is `operand`, or
/// `extreme` where that fails, so that such a row meets every row of the other side. The second is
/// a condition that then raises the error, and otherwise holds.
///
/// The condition's columns are constant for the rows that do not fail. A join can therefore still
/// see that only a threshold has moved.
fn lenient(input: &mut Plan, operand: Expr, extreme: Expr) -> (Expr, Expr) {
    let mut columns = input.column_exprs();
    let fails = Expr::column(columns.len(), DataType::Bool);
    let flagged = [columns.clone(), vec![operand.clone().fails()]].concat();
    columns.push(fails.clone());

    let bound = Expr::column(columns.len(), operand.ty);
    columns.push(choose(fails.clone(), extreme, operand.clone()));
    let mut retried = operand;
    retried.rewrite(&mut |node| {
        if matches!(node.kind, ExprKind::Column(_)) {
            columns.push(only_if(fails.clone(), node.clone()));
            node.kind = ExprKind::Column(columns.len() - 1);
        }
    });
    *input = input.take().project(flagged).project(columns);
    (bound, choose(fails, retried.is_null(), Expr::boolean(true)))
}

/// The least or the greatest value of a type, if it has one.
fn extreme(ty: DataType, is_least: bool, zone: &TimeZone) -> Option<Expr> {
    let (least, greatest) = match ty {
        DataType::Int2 => (i16::MIN.into(), i16::MAX.into()),
        DataType::Int4 => (i32::MIN.into(), i32::MAX.into()),
        DataType::Int8 => (i64::MIN.into(), i64::MAX.into()),
        DataType::Float4 | DataType::Float8 | DataType::Numeric => {
            (Datum::parse("-Infinity", ty, zone).ok()?, Datum::parse("NaN", ty, zone).ok()?)
        }
        DataType::Date | DataType::Timestamp | DataType::Timestamptz => {
            (Datum::parse("-infinity", ty, zone).ok()?, Datum::parse("infinity", ty, zone).ok()?)
        }
        _ => return None,
    };
    Some(Expr::literal(if is_least { least } else { greatest }, ty))
}
