//! Views over append-only tables.

use super::distinct_aggregates::{aggregate, distinct, mixed_calls};
use super::*;
use crate::plan::fragment::relies_on_growth;

const GROWING: &TwoTables = &TwoTables { is_append_only: true, ..ORDINARY };

/// Checks that the view equals its query after each epoch of random inserts.
fn check_inserts(plans: impl IntoIterator<Item = Plan>) {
    let value = |limit: i32| proptest::option::weighted(0.85, 0..limit);
    let rows = prop::collection::vec((0..2usize, value(3), value(12)), 1..20);
    let (epochs, bench) =
        (prop::collection::vec(rows, 1..8), std::cell::RefCell::new(Bench::new()));
    for plan in plans {
        let config = Config { cases: 12, failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&epochs, |epochs| {
            let mut bench = bench.borrow_mut();
            let (mut view, mut tables) =
                (TestView::over(GROWING, &plan, &mut bench), TestTables::default());
            for (epoch, rows) in (0..).zip(epochs) {
                let insert =
                    |(at, (table, a, b))| (table, usize::MAX, Some((epoch * 20 + at, a, b)));
                view.run(&write(&mut tables, (0..).zip(rows).map(insert).collect()), false);
                let mut counts = HashMap::new();
                recompute::rows(&plan, &tables)
                    .unwrap()
                    .into_iter()
                    .for_each(|row| add(&mut counts, row, 1));
                prop_assert_eq!(&view.rows, &counts);
            }
            Ok(())
        });
        assert!(outcome.is_ok(), "{plan:?}\n{outcome:?}");
    }
}

fn top(input: Plan, (offset, limit): (i64, i64), with_ties: bool) -> Plan {
    Plan::TopN {
        input: Box::new(input),
        partition: vec![column(1)],
        order: by(if with_ties && offset == 0 { &[2] } else { &[2, 0] }, true),
        offset: Some(number(offset)),
        limit: Some(number(limit)),
        with_ties,
    }
}

fn numbered(table: u32, limit: i64) -> Plan {
    let calls = vec![WindowCall {
        function: resolve_function("row_number", &[]).unwrap().function,
        args: Vec::new(),
        filter: None,
        frame: Frame::default(),
        ty: DataType::Int8,
    }];
    let (input, partition, order) = (Box::new(scan(table)), vec![column(1)], by(&[2, 0], false));
    let is_early = Expr::compare(CompareOp::LtEq, Expr::column(3, DataType::Int8), number(limit));
    Plan::Window { input, partition, order, calls }.filter(is_early)
}

fn extremes(input: Plan) -> Plan {
    aggregate(input, vec![column(1)], ["min", "max"].map(|name| call(name, vec![column(2)])).into())
}

fn join(kind: JoinKind) -> Plan {
    Plan::join(kind, scan(0), scan(1), Some(compare(2, CompareOp::Eq, 5)))
}

#[test]
fn aggregates_equal_their_query() {
    let of_b = |name| call(name, vec![column(2)]);
    let filter = Some(compare(0, CompareOp::Lt, 1));
    let bagged = vec![
        AggregateCall { filter: filter.clone(), ..of_b("min") },
        distinct("sum", column(2), None),
        of_b("max"),
        AggregateCall { order_by: by(&[2], true), ..of_b("array_agg") },
    ];
    let running = ["bit_xor", "bit_and", "sum", "avg", "max"].map(of_b).into();
    check_inserts([
        aggregate(scan(0), vec![column(1)], bagged),
        aggregate(scan(0), Vec::new(), running),
        aggregate(scan(0), vec![column(1)], vec![distinct("count", column(2), filter)]),
        aggregate(scan(0), vec![column(1)], mixed_calls()),
        extremes(aggregate(scan(0), scan(0).column_exprs(), Vec::new())),
    ]);
    let kinds = [JoinKind::Inner, JoinKind::Semi, JoinKind::Anti, JoinKind::Left];
    check_inserts(kinds.map(|kind| extremes(join(kind))));
}

#[test]
fn top_n_equals_its_query() {
    let shapes = [((0, 1), false), ((2, 3), false), ((0, 2), true), ((1, 2), true)];
    for table in [0, 1] {
        check_inserts(shapes.map(|(counts, with_ties)| top(scan(table), counts, with_ties)));
        check_inserts([numbered(table, 3), extremes(top(scan(table), (0, 2), false))]);
    }
}

#[test]
fn a_top_n_numbers_its_own_rows() {
    let graph = TestView::new(&numbered(0, 3), &mut Bench::new()).graph.explain(GROWING).concat();
    assert!(graph.contains("limit 3, numbered") && !graph.contains("Window"), "{graph}");
    check([numbered(0, 3), numbered(1, 1), numbered(1, 4)]);
}

#[test]
fn state_does_not_grow_with_the_input() {
    let mut bench = Bench::new();
    // The top-n stores its three rows, their count and their bounds.
    for (plan, stored) in [(extremes(scan(0)), 1), (top(scan(0), (0, 3), false), 5)] {
        let mut view = TestView::over(GROWING, &plan, &mut bench);
        for epoch in 0..20 {
            view.insert(0, (0..50).map(|n| (ints([0, 0, 50 * epoch + n]), 1)));
        }
        assert!((1..=stored).contains(&view.bench.stored_rows()), "{plan:?}");
    }
}

#[test]
fn only_streams_that_cannot_retract_count_as_growing() {
    let relies = |input: Plan| {
        let graph = plan_view(top(input, (0, 1), false).into(), GROWING, &TimeZone::utc()).unwrap();
        let last = graph.explain(GROWING).into_iter().rfind(|line| line.contains("TopN")).unwrap();
        let plans = || graph.fragments.iter().map(|fragment| &fragment.plan);
        assert!(!relies_on_growth(plans(), RelationId(2)));
        last.ends_with("append-only") && relies_on_growth(plans(), RelationId(0))
    };
    assert!(relies(join(JoinKind::Inner)) && relies(Plan::Union(vec![scan(0), scan(1)])));
    for input in [join(JoinKind::Left), join(JoinKind::Anti), extremes(scan(0)), numbered(0, 2)] {
        assert!(!relies(input));
    }
}

#[test]
#[should_panic(expected = "a row was retracted from an append-only stream")]
fn an_aggregate_refuses_a_retraction() {
    let mut bench = Bench::new();
    TestView::over(GROWING, &extremes(scan(0)), &mut bench).insert(0, [(ints([0, 0, 0]), -1)]);
}

#[test]
#[should_panic(expected = "a row was retracted from an append-only stream")]
fn a_top_n_refuses_a_retraction() {
    let (plan, mut bench) = (top(scan(0), (0, 1), false), Bench::new());
    TestView::over(GROWING, &plan, &mut bench).insert(0, [(ints([0, 0, 0]), -1)]);
}
