//! Aggregates that are split by the values of their DISTINCT calls.

use super::*;

pub(super) fn distinct(name: &str, arg: Expr, filter: Option<Expr>) -> AggregateCall {
    AggregateCall { distinct: true, filter, ..call(name, vec![arg]) }
}

/// Two lists of arguments with several filters, beside plain calls.
pub(super) fn mixed_calls() -> Vec<AggregateCall> {
    let filter = |left, right| Some(compare(left, CompareOp::Gt, right));
    vec![
        call("count", Vec::new()),
        distinct("count", column(2), None),
        distinct("sum", column(2), filter(0, 1)),
        call("max", vec![column(2)]),
        distinct("count", column(2), filter(1, 0)),
        distinct("avg", column(1), filter(2, 0)),
        AggregateCall { filter: filter(2, 1), ..call("sum", vec![column(1)]) },
    ]
}

pub(super) fn aggregate(input: Plan, keys: Vec<Expr>, calls: Vec<AggregateCall>) -> Plan {
    Plan::Aggregate { input: Box::new(input), keys, calls }
}

fn is_split(plan: &Plan) -> bool {
    let tables = ORDINARY;
    let graph = plan_view(plan.clone().into(), &tables, &TimeZone::utc()).unwrap();
    graph.explain(&tables).iter().filter(|line| line.contains("Aggregate")).count() > 1
}

#[test]
fn split_aggregates_equal_their_query() {
    let ratio = || Expr::call("/", vec![column(2), column(1)]).unwrap();
    let is_safe = Expr::compare(CompareOp::Gt, column(1), Expr::literal(0.into(), DataType::Int4));
    let plans = [
        aggregate(scan(0), vec![column(1)], mixed_calls()),
        aggregate(scan(1), Vec::new(), mixed_calls()),
        aggregate(scan(0), Vec::new(), vec![distinct("count", column(2), None)]),
        aggregate(
            scan(0),
            vec![column(1).is_null()],
            vec![distinct("sum", ratio(), Some(is_safe))],
        ),
        aggregate(scan(0), Vec::new(), vec![distinct("sum", ratio(), None)]),
    ];
    assert!(plans.iter().all(is_split));
    check(plans);
}

#[test]
fn groups_that_may_be_small_keep_their_bags() {
    let once = vec![distinct("count", column(2), None)];
    assert!(!is_split(&aggregate(scan(0), vec![column(1)], once)));
    assert!(!is_split(&aggregate(scan(1), vec![column(0)], mixed_calls())));
}
