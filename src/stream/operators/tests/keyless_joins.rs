//! The joins that have no plain equality to hash on, and yet must not pair all rows.

use super::{by, call, check, check_cheap, column, compare, number, scan};
use crate::expr::CompareOp::{self, Eq, Gt, GtEq, Lt, LtEq};
use crate::expr::{Expr, ExprKind};
use crate::plan::JoinKind::{self, Anti, Full, Inner, Left, Right, Semi};
use crate::plan::Plan;
use crate::types::DataType;

fn any_of(value: usize, elements: &[usize]) -> Expr {
    let array = ExprKind::Array(elements.iter().copied().map(column).collect());
    let kind = ExprKind::Quantified {
        all: false,
        test: Box::new(compare(0, Eq, 1)),
        value: Box::new(column(value)),
        array: Box::new(Expr { kind: array, ty: DataType::Array(&DataType::Int4) }),
    };
    Expr { kind, ty: DataType::Bool }
}

fn arithmetic(name: &str, args: &[Expr]) -> Expr {
    Expr::call(name, args.to_vec()).unwrap()
}

fn is_near(a: usize, b: usize) -> Expr {
    let distance = arithmetic("abs", &[arithmetic("-", &[column(a), column(b)])]);
    Expr::compare(Lt, distance, number(3))
}

fn joins(kinds: &[JoinKind], conditions: &[Expr], right: u32) -> Vec<Plan> {
    let join =
        |kind, condition: &Expr| Plan::join(kind, scan(0), scan(right), Some(condition.clone()));
    kinds.iter().flat_map(|&kind| conditions.iter().map(move |it| join(kind, it))).collect()
}

/// The first row of table 1 in an order, or else its extreme, among those for which `b op outer b`.
fn as_of(kind: JoinKind, op: CompareOp, is_aggregate: bool) -> Plan {
    let outer = |index| Expr { kind: ExprKind::Outer(index), ty: DataType::Int4 };
    let terms =
        vec![Expr::compare(Eq, column(1), outer(0)), Expr::compare(op, column(2), outer(1))];
    let (input, is_latest) = (Box::new(scan(1).filter(Expr::and(terms))), matches!(op, Lt | LtEq));
    let right = if is_aggregate {
        let calls = vec![call(if is_latest { "max" } else { "min" }, vec![column(2)])];
        Plan::Aggregate { input, keys: Vec::new(), calls }
    } else {
        let (order, limit) = (by(&[2, 0], is_latest), Some(number(1)));
        Plan::TopN { input, partition: Vec::new(), order, offset: None, limit, with_ties: false }
    };
    let (left, args) = (Box::new(scan(0)), vec![column(1), column(2)]);
    Plan::Apply { kind, left, right: Box::new(right), args, condition: None }
}

#[test]
fn joins_on_alternatives_equal_their_query() {
    let guarded = Expr::and(vec![compare(1, Eq, 4), compare(2, Gt, 5)]);
    let conditions = [
        Expr::or(vec![compare(2, Eq, 5), guarded, compare(2, Eq, 3)]),
        any_of(5, &[1, 2, 1]),
        Expr::and(vec![compare(1, Eq, 4), Expr::or(vec![any_of(2, &[3, 5]), compare(0, Eq, 5)])]),
    ];
    check(joins(&[Inner, Left, Right, Full, Semi, Anti], &conditions, 0));
}

#[test]
fn joins_on_ranges_equal_their_query() {
    let until = |end, op| Expr::or(vec![column(end).is_null(), compare(2, op, end)]);
    let conditions = [
        Expr::and(vec![compare(2, GtEq, 3), until(5, Lt)]),
        Expr::and(vec![until(4, Gt), compare(2, LtEq, 5)]),
        Expr::and(vec![compare(1, LtEq, 5), compare(4, LtEq, 2)]),
        is_near(2, 5),
    ];
    let plans = joins(&[Inner, Left, Full, Anti], &conditions, 1);
    // Without the right side's columns, a change to an open end only moves a bound.
    let narrow =
        joins(&[Left], &conditions[..2], 1).into_iter().map(|it| it.project(vec![column(2)]));
    check(plans.into_iter().chain(narrow));
}

#[test]
fn as_of_lookups_equal_their_query() {
    for op in [Lt, LtEq, Gt, GtEq] {
        check([as_of(Inner, op, false), as_of(Left, op, false), as_of(Inner, op, true)]);
    }
}

#[test]
fn a_change_to_either_side_costs_few_rows() {
    let soon = Expr::compare(LtEq, column(5), arithmetic("+", &[column(2), number(25)]));
    let conditions = [
        Expr::or(vec![compare(2, Eq, 5), compare(0, Eq, 5)]),
        Expr::or(vec![
            Expr::compare(Eq, arithmetic("-", &[column(2), number(1)]), column(5)),
            compare(0, Eq, 5),
        ]),
        any_of(5, &[0, 2]),
        Expr::and(vec![compare(5, Gt, 2), soon]),
        is_near(2, 5),
    ];
    let mut plans = joins(&[Inner, Full, Semi], &conditions, 1);
    plans.extend([as_of(Left, LtEq, false), as_of(Inner, Gt, true)]);
    for table in [0, 1] {
        check_cheap(plans.clone(), table, [0, 0, 5_001]);
    }
}
