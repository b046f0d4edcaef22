//! What the rewrites achieve, judged by the rows that are read and the errors that are raised.

use super::*;
use crate::error::SqlState;

const LARGE: i32 = 2000;

fn with_subquery(kind: SubqueryKind, plan: Plan, root: impl Fn(Expr) -> Plan) -> Query {
    let mut subqueries = Vec::new();
    let root = root(subquery(&mut subqueries, kind, plan, vec![col(0)]));
    Query { root, subqueries, ctes: Vec::new() }
}

#[test]
fn few_rows_are_read() {
    let joined = |left, right, on| Plan::join(JoinKind::Inner, scan(left), scan(right), Some(on));
    let matching = |column| scan(1).filter(eq(col(column), outer(0)));
    let calls = vec![aggregate_call("count", col(0))];
    let counted = Plan::Aggregate { input: Box::new(matching(1)), keys: Vec::new(), calls };
    let first = top_n(matching(2), vec![], vec![0], 0, 1, false).project(vec![col(0)]);
    let cases: [(Query, i32); 8] = [
        (scan(1).filter(eq(col(0), operator("+", int(3), int(4)))).into(), 1),
        (scan(1).filter(eq(int(7), col(1))).into(), 20),
        (scan(1).filter(Expr::compare(CompareOp::Gt, int(10), col(0))).into(), 10),
        (joined(1, 0, eq(col(0), col(3))).into(), 5 + 5),
        (joined(1, 1, eq(col(0), col(3))).filter(eq(col(3), int(9))).into(), 1 + 1),
        (with_subquery(SubqueryKind::Exists, matching(0), |it| scan(0).filter(it)), 5 + 5),
        (with_subquery(SubqueryKind::Scalar, counted, |it| scan(0).project(vec![it])), 5 + 80),
        (with_subquery(SubqueryKind::Scalar, first, |it| scan(1).project(vec![it])), 3 * LARGE),
    ];
    for (query, expected) in cases {
        let source = Rc::new(tables(&[5, LARGE]));
        let query = optimized(query, &source);
        run(query.clone(), &source).unwrap();
        assert_eq!(source.rows_read.get(), expected as usize, "{:#?}", query.explain(&*source));
    }
}

#[test]
fn twenty_tables_join_without_a_cross_product() {
    let source = Rc::new(tables(&[50]));
    let product = (1..20).fold(scan(0), |left, _| Plan::join(JoinKind::Inner, left, scan(0), None));
    // A chain through the tables in an order other than the written one.
    let key = |link: usize| col(link * 7 % 20 * WIDTH);
    let chain = (1..20).map(|link| eq(key(link - 1), key(link))).collect();
    let query = optimized(product.filter(Expr::and(chain)), &source);
    assert!(!query.root.any(&|node| matches!(node, Plan::Join(join) if join.keys.is_empty())));
    assert_eq!(run(query, &source).unwrap().len(), 50);
}

#[test]
fn errors_are_raised_where_postgres_raises_them() {
    let divided = |by| operator("/", int(1), by);
    let case = |condition| {
        let (branches, otherwise) = (vec![(condition, divided(int(0)))], Box::new(int(0)));
        Expr { kind: ExprKind::Case { branches, otherwise }, ty: INT }
    };
    let is_positive = Expr::compare(CompareOp::Gt, col(0), int(0));
    let guarded = Plan::join(
        JoinKind::Inner,
        scan(1).project(vec![col(0), divided(col(0))]),
        scan(1),
        Some(eq(col(0), col(3))),
    );
    let cases = [
        (scan(0).project(vec![divided(int(0))]), true),
        (scan(0).project(vec![case(is_positive.clone())]), true),
        (scan(1).project(vec![case(Expr::boolean(false))]), false),
        (scan(1).project(vec![col(0), divided(int(0))]).project(vec![col(0)]), false),
        (scan(1).filter(Expr::and(vec![eq(divided(col(0)), int(1)), is_positive])), false),
        (
            scan(1)
                .filter(Expr::and(vec![col(1).is_null().negated(), eq(divided(col(0)), int(1))])),
            false,
        ),
        (guarded, false),
    ];
    let source = Rc::new(tables(&[0, 5]));
    for (number, (plan, fails)) in cases.into_iter().enumerate() {
        let rows =
            optimize(plan.into(), &*source, &TimeZone::utc()).and_then(|it| run(it, &source));
        let expected = fails.then_some(SqlState::DivisionByZero);
        assert_eq!(rows.err().map(|error| error.state), expected, "case {number}");
    }
}
