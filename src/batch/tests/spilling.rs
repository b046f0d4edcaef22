//! Operators give the same result on disk as in memory, whenever their memory runs out.

use std::cell::RefCell;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::error::SqlState;
use crate::expr::{Frame, WindowCall};
use crate::memory::Pool;
use crate::plan::{Join, JoinKey, SetOpKind};

thread_local! {
    /// While this is set, requests for memory are refused with this probability.
    static REFUSALS: RefCell<Option<(StdRng, f64)>> = const { RefCell::new(None) };
}

/// Other sessions can empty the pool at any moment, so operators must bear any pattern of refusals.
pub fn refuses_memory() -> bool {
    REFUSALS
        .with_borrow_mut(|it| it.as_mut().is_some_and(|(random, odds)| random.random_bool(*odds)))
}

pub fn run_refused(
    query: &Query,
    source: &Rc<MemorySource>,
    seed: u64,
    odds: f64,
) -> Result<Vec<Row>> {
    REFUSALS.set(Some((StdRng::seed_from_u64(seed), odds)));
    let rows = run(query.clone(), source);
    REFUSALS.set(None);
    rows
}

/// `normalize` removes whatever order the query does not promise.
#[track_caller]
fn assert_same_when_spilled(
    query: impl Into<Query>,
    sizes: &[i32],
    normalize: fn(Vec<Row>) -> Vec<Row>,
) {
    let (query, source) = (query.into(), Rc::new(tables(sizes)));
    let expected = run(query.clone(), &source).map(normalize);
    for (seed, odds) in [(1, 0.02), (2, 0.4)] {
        let found = run_refused(&query, &source, seed, odds).map(normalize);
        assert!(found == expected, "at {odds}: {:#?}", query.explain(&*source));
    }
}

fn in_order(rows: Vec<Row>) -> Vec<Row> {
    rows
}

fn sort(input: Plan, columns: Vec<usize>) -> Plan {
    Plan::Sort { input: Box::new(input), order: order_by(columns) }
}

fn grouped(input: Plan, keys: Vec<Expr>, calls: Vec<AggregateCall>) -> Plan {
    Plan::Aggregate { input: Box::new(input), keys, calls }
}

fn distinct(name: &str, arg: Expr) -> AggregateCall {
    AggregateCall { distinct: true, ..aggregate_call(name, arg) }
}

fn join(kind: JoinKind, key: Option<Expr>, nulls_match: bool, condition: Option<Expr>) -> Plan {
    let keys =
        Vec::from_iter(key.map(|key| JoinKey { left: key.clone(), right: key, nulls_match }));
    Plan::Join(Box::new(Join {
        kind,
        left: scan(0),
        right: scan(1),
        keys,
        condition,
        lookup: None,
    }))
}

#[test]
fn a_sort_keeps_the_order_of_ties() {
    let plans = [
        sort(scan(0), vec![2]),
        top_n(scan(0), vec![], vec![1], 9, 20, false),
        top_n(scan(0), vec![], vec![2], 0, 3, true),
        top_n(scan(0), vec![col(1)], vec![2], 1, 2, false),
    ];
    plans.into_iter().for_each(|plan| assert_same_when_spilled(plan, &[2000], in_order));
}

#[test]
fn joins_of_every_kind_bear_skewed_null_and_missing_keys() {
    let heavy = operator("/", col(0), int(100));
    let rarely = eq(operator("+", col(1), col(2)), operator("*", col(4), int(2)));
    for kind in JOIN_KINDS {
        for sizes in [[120, 150], [150, 120]] {
            for plan in [
                join(kind, Some(col(0)), false, None),
                join(kind, Some(col(2)), false, Some(rarely.clone())),
                join(kind, Some(col(2)), true, None),
                join(kind, Some(heavy.clone()), false, Some(rarely.clone())),
                join(kind, None, false, Some(rarely.clone())),
            ] {
                assert_same_when_spilled(plan, &sizes, sorted);
            }
        }
    }
}

#[test]
fn each_group_gets_its_rows_once_and_in_order() {
    let filtered = AggregateCall { filter: Some(eq(col(2), int(3))), ..distinct("sum", col(1)) };
    let lists = [
        vec![],
        vec![aggregate_call("sum", col(0))],
        vec![aggregate_call("array_agg", col(0))],
        vec![distinct("count", col(1))],
        vec![filtered, aggregate_call("array_agg", col(0)), distinct("count", col(2))],
    ];
    for calls in lists {
        for keys in [vec![], vec![col(0)], vec![col(1)], vec![col(2)]] {
            assert_same_when_spilled(grouped(scan(0), keys, calls.clone()), &[900], sorted);
        }
    }
}

#[test]
fn a_volatile_key_is_evaluated_once() {
    let random = Expr::call("random", Vec::new()).unwrap();
    let key = operator("*", random, int(300).cast(DataType::Float8)).cast(INT);
    let plan = grouped(scan(0), vec![key], vec![aggregate_call("count", col(0))]);
    let rows = run_refused(&plan.into(), &Rc::new(tables(&[2000])), 1, 0.1).unwrap();
    assert_eq!(rows.iter().map(|row| row[1].as_i64().unwrap()).sum::<i64>(), 2000);
    assert!(first_column(Ok(sorted(rows))).is_sorted_by(|a, b| a < b));
}

#[test]
fn set_operations_count_spilled_duplicates() {
    for kind in [SetOpKind::Intersect, SetOpKind::Except] {
        for (all, sizes) in [(false, [1500, 300]), (true, [1500, 900]), (true, [400, 1500])] {
            let [left, right] = [0, 1].map(|it| Box::new(scan(it).project(vec![col(1), col(2)])));
            assert_same_when_spilled(Plan::SetOp { kind, all, left, right }, &sizes, sorted);
        }
    }
}

#[test]
fn windows_and_with_queries_read_their_spools_from_disk() {
    let call = |name| {
        let AggregateCall { function, args, ty, .. } = aggregate_call(name, col(0));
        WindowCall { function, args, filter: None, frame: Frame::default(), ty }
    };
    let (input, calls) = (Box::new(scan(0)), vec![call("sum"), call("lag")]);
    let window = Plan::Window { input, partition: vec![col(2)], order: order_by(vec![1]), calls };
    assert_same_when_spilled(window, &[1000], in_order);

    let cte = || Plan::Cte { index: 0, types: vec![INT; WIDTH] };
    let root = Plan::Union(vec![top_n(cte(), vec![], vec![], 0, 300, false), cte(), cte()]);
    let query = Query { root, subqueries: Vec::new(), ctes: vec![scan(0)] };
    assert_same_when_spilled(query, &[1000], in_order);
}

#[test]
fn an_error_in_a_spilled_row_is_raised() {
    let failing = operator("/", int(1), operator("-", col(0), int(777)));
    for plan in [
        sort(scan(0).project(vec![failing.clone()]), vec![0]),
        grouped(scan(0), vec![col(1)], vec![aggregate_call("array_agg", failing.clone())]),
        join(JoinKind::Full, Some(col(0)), false, Some(eq(failing, col(3)))),
    ] {
        let rows = run_refused(&plan.into(), &Rc::new(tables(&[1000, 1000])), 1, 0.1);
        assert_eq!(rows.unwrap_err().state, SqlState::DivisionByZero);
    }
}

#[test]
fn only_a_group_that_collects_too_much_fails_when_the_pool_is_empty() {
    let sizes = [20_000, 20_000];
    let (ample, mut starved) = (Rc::new(tables(&sizes)), tables(&sizes));
    starved.memory = Pool::new(0).into();
    let starved = Rc::new(starved);
    for plan in [
        sort(scan(0), vec![1]),
        sort(join(JoinKind::Full, Some(col(0)), false, None), vec![0]),
        sort(grouped(scan(0), vec![col(0)], vec![aggregate_call("min", col(1))]), vec![0]),
        sort(grouped(scan(0), vec![col(1)], vec![aggregate_call("array_agg", col(0))]), vec![0]),
        grouped(scan(0), vec![], vec![distinct("count", col(0))]),
    ] {
        assert!(run(plan.clone(), &starved).unwrap() == run(plan, &ample).unwrap());
    }
    let collected = grouped(scan(0), vec![], vec![aggregate_call("array_agg", col(0))]);
    assert_eq!(run(collected, &starved).unwrap_err().state, SqlState::OutOfMemory);
}
