//! Compares each operator, as planned for a view, with recomputing its query after every epoch.

use hashbrown::HashMap;
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};

use super::build;
use crate::catalog::Vnode;

use crate::expr::{
    AggregateCall, CompareOp, Expr, Frame, FrameBound, FrameUnits, SortKey, WindowCall,
    resolve_function,
};
use crate::plan::fragment::{Head, JobGraph, Output, plan_view};
use crate::plan::{
    ColumnId, Facts, JoinKind, Plan, RelationFacts, RelationId, Scan, SetOpKind, StorageKey,
};
use crate::stream::Change;
use crate::stream::state::ROWS_READ;
use crate::stream::testing::Bench;
use crate::types::{DataType, Datum, Row, SortOrder, TimeZone, Timestamp, key};

mod append_only;
mod combiner;
mod distinct_aggregates;
mod keyless_joins;
mod lookup_joins;
mod recompute;
mod running;

/// Two tables of `(id, a, b)`. Table 0 has no key and so may repeat rows; `id` is the key of table
/// 1.
type TestTables = [Vec<Row>; 2];

struct TwoTables {
    is_append_only: bool,
    /// Whether a join may look table 1 up by its key.
    is_looked_up: bool,
}

const ORDINARY: TwoTables = TwoTables { is_append_only: false, is_looked_up: false };

impl Facts for TwoTables {
    fn relation(&self, id: RelationId) -> RelationFacts {
        let is_unique = id.0 == 1;
        let columns = Vec::from_iter(is_unique.then_some((ColumnId(0), SortOrder::default())));
        let hashed_values = self.is_looked_up.then_some(1);
        let key = Some(StorageKey { columns, is_unique, hashed_values, vnode_count: 1 });
        RelationFacts {
            name: format!("t{id}"),
            rows: 100,
            key,
            indexes: Vec::new(),
            missing: Vec::new(),
            is_append_only: self.is_append_only,
            is_table: true,
        }
    }
}

/// A view's fragments, and what they have produced.
struct TestView<'a> {
    graph: JobGraph,
    bench: &'a mut Bench,
    rows: HashMap<Row, i64>,
    errors: HashMap<Vec<u8>, i64>,
    wake_at: Option<Timestamp>,
    /// How many changes the last epoch materialized, unconsolidated.
    emitted: usize,
}

impl<'a> TestView<'a> {
    fn new(plan: &Plan, bench: &'a mut Bench) -> Self {
        Self::over(&ORDINARY, plan, bench)
    }

    fn over(tables: &TwoTables, plan: &Plan, bench: &'a mut Bench) -> Self {
        bench.reset();
        let graph = plan_view(plan.clone().into(), tables, &TimeZone::utc()).unwrap();
        let (rows, errors) = Default::default();
        let mut view = Self { graph, bench, rows, errors, wake_at: None, emitted: 0 };
        view.run(&Default::default(), true);
        view
    }

    fn run(&mut self, changes: &[Vec<(Row, i64)>; 2], is_first: bool) {
        let mut inboxes = vec![vec![Vec::new(); 2]; self.graph.fragments.len()];
        let mut first_slot = 0;
        self.bench.write_table(RelationId(1), &changes[1]);
        for (number, fragment) in self.graph.fragments.iter().enumerate() {
            let inputs = std::mem::take(&mut inboxes[number]);
            let outcome = self.bench.epoch(first_slot, &fragment.plan.transforms, |context| {
                match &fragment.plan.head {
                    Head::Scan(scan) => {
                        for (row, count) in &changes[scan.relation.0 as usize] {
                            let read =
                                scan.columns.iter().map(|(id, _)| row[id.0 as usize].clone());
                            context.emit(Vnode(0), &read.collect::<Row>(), *count);
                        }
                    }
                    Head::Operator(plan) if is_first => {
                        build(plan).start(context)?;
                        build(plan).apply(inputs, context)?;
                    }
                    Head::Operator(plan) => build(plan).apply(inputs, context)?,
                }
                Ok(())
            });
            first_slot += fragment.tables.len();
            self.wake_at = outcome.wake_at.or(self.wake_at);
            outcome
                .errors
                .into_iter()
                .for_each(|(error, count)| add(&mut self.errors, error, count));
            self.emitted = outcome.output.len();
            for (at, output) in fragment.plan.outputs.iter().enumerate() {
                let mut rows = outcome.output.clone();
                if let Some(fork) = fragment.plan.forks.get(&at) {
                    let forked = self.bench.epoch(first_slot, fork, |context| {
                        rows.iter().for_each(|(row, count)| context.emit(Vnode(0), row, *count));
                        Ok(())
                    });
                    forked
                        .errors
                        .into_iter()
                        .for_each(|(error, count)| add(&mut self.errors, error, count));
                    rows = forked.output;
                }
                for (row, count) in rows {
                    match output {
                        Output::Materialize { .. } => add(&mut self.rows, row, count),
                        Output::Exchange { to, port, key } => {
                            inboxes[*to][*port].push(Change {
                                vnode: vnode(&row, key),
                                row,
                                count,
                            });
                        }
                    }
                }
            }
        }
    }

    fn insert(&mut self, table: usize, rows: impl IntoIterator<Item = (Row, i64)>) {
        let mut changes: [Vec<_>; 2] = Default::default();
        changes[table].extend(rows);
        self.run(&changes, false);
    }
}

fn vnode(row: &[Datum], columns: &[usize]) -> Vnode {
    let mut bytes = Vec::new();
    columns.iter().for_each(|&at| key::encode(&row[at], SortOrder::default(), &mut bytes));
    Vnode(bytes.iter().map(|&byte| u16::from(byte)).sum::<u16>() % 2)
}

fn add<T: std::hash::Hash + Eq + Clone>(counts: &mut HashMap<T, i64>, item: T, count: i64) {
    let total = counts.entry(item.clone()).or_default();
    *total += count;
    if *total == 0 {
        counts.remove(&item);
    }
}

/// A table's number, the position of a row to delete if there is one, and a row to insert.
type RandomWrite = (usize, usize, Option<(i32, Option<i32>, Option<i32>)>);

fn write(tables: &mut TestTables, writes: Vec<RandomWrite>) -> [Vec<(Row, i64)>; 2] {
    let mut changes: [Vec<_>; 2] = Default::default();
    for (table, deleted, inserted) in writes {
        let rows = &mut tables[table];
        if deleted < rows.len() {
            changes[table].push((rows.remove(deleted), -1));
        }
        let Some((id, a, b)) = inserted else { continue };
        let row: Row = vec![(if table == 0 { id % 2 } else { id }).into(), a.into(), b.into()];
        if let Some(at) = rows.iter().position(|old| table == 1 && old[0] == row[0]) {
            changes[table].push((rows.remove(at), -1));
        }
        rows.push(row.clone());
        changes[table].push((row, 1));
    }
    changes
}

/// Checks that the view equals its query after each random epoch, and that it has no more state
/// than it began with once the tables are emptied.
fn check(plans: impl IntoIterator<Item = Plan>) {
    check_over(&ORDINARY, plans);
}

fn check_over(facts: &TwoTables, plans: impl IntoIterator<Item = Plan>) {
    let value = |limit: i32| proptest::option::weighted(0.85, 0..limit);
    let row = proptest::option::weighted(0.8, (0..24, value(3), value(12)));
    let epochs =
        prop::collection::vec(prop::collection::vec((0..2usize, 0..30usize, row), 1..25), 1..10);
    let bench = std::cell::RefCell::new(Bench::new());
    for plan in plans {
        let mut runner =
            TestRunner::new(Config { cases: 12, failure_persistence: None, ..Config::default() });
        let outcome = runner.run(&epochs, |epochs| {
            let mut bench = bench.borrow_mut();
            let mut view = TestView::over(facts, &plan, &mut bench);
            let initial_state = view.bench.stored_rows();
            let mut tables = TestTables::default();
            for writes in epochs {
                view.run(&write(&mut tables, writes), false);
                let expected = recompute::rows(&plan, &tables);
                prop_assert!(view.errors.values().all(|count| *count > 0));
                prop_assert_eq!(expected.is_err(), !view.errors.is_empty());
                if let Ok(rows) = expected {
                    let mut counts = HashMap::new();
                    rows.into_iter().for_each(|row| add(&mut counts, row, 1));
                    prop_assert_eq!(&view.rows, &counts);
                }
            }
            view.run(&tables.map(|rows| rows.into_iter().map(|row| (row, -1)).collect()), false);
            prop_assert!(view.errors.is_empty());
            prop_assert_eq!(view.bench.stored_rows(), initial_state);
            Ok(())
        });
        assert!(outcome.is_ok(), "{plan:?}\n{outcome:?}");
    }
}

/// How many stored rows it takes to insert a row and to delete it again, where each table has the
/// rows `(n, 0, 10 * n)` for `n` up to 1,000.
fn rows_read(plan: &Plan, table: usize, row: [i32; 3], bench: &mut Bench) -> usize {
    let mut view = TestView::new(plan, bench);
    for table in [1, 0] {
        view.insert(table, (1..=1000).map(|n| (ints([n, 0, 10 * n]), 1)));
    }
    ROWS_READ.set(0);
    for count in [1, -1] {
        view.insert(table, [(ints(row), count)]);
    }
    ROWS_READ.get()
}

fn check_cheap(plans: impl IntoIterator<Item = Plan>, table: usize, row: [i32; 3]) {
    let mut bench = Bench::new();
    for plan in plans {
        let read = rows_read(&plan, table, row, &mut bench);
        assert!(read < 150, "{read} rows for {plan:?}");
    }
}

fn scan(table: u32) -> Plan {
    let columns = (0..3).map(|id| (ColumnId(id), DataType::Int4)).collect();
    Plan::Scan(Scan { relation: RelationId(table), columns, lookup: None })
}

fn column(index: usize) -> Expr {
    Expr::column(index, DataType::Int4)
}

fn number(value: i64) -> Expr {
    Expr::literal(Datum::Int8(value), DataType::Int8)
}

fn compare(left: usize, op: CompareOp, right: usize) -> Expr {
    Expr::compare(op, column(left), column(right))
}

fn by(columns: &[usize], descending: bool) -> Vec<SortKey> {
    let order = SortOrder { descending, nulls_first: descending };
    columns.iter().map(|&at| SortKey { expr: column(at), order }).collect()
}

fn call(name: &str, args: Vec<Expr>) -> AggregateCall {
    let resolved = resolve_function(name, &Vec::from_iter(args.iter().map(|arg| arg.ty))).unwrap();
    let args = args.into_iter().zip(resolved.arg_types).map(|(arg, ty)| arg.cast(ty)).collect();
    let (function, ty) = (resolved.function, resolved.returns);
    AggregateCall { function, args, distinct: false, filter: None, order_by: Vec::new(), ty }
}

fn ints(values: [i32; 3]) -> Row {
    values.map(Datum::Int4).to_vec()
}

#[test]
fn steps_retract_their_errors() {
    let ratio = Expr::call("/", vec![column(1), column(2)]).unwrap();
    check([scan(0).filter(compare(0, CompareOp::LtEq, 1)).project(vec![ratio])]);
}

#[test]
fn an_error_is_retracted_by_its_cause_after_a_threshold_has_moved() {
    let as_date = column(1).cast(DataType::Text).cast(DataType::Date);
    let fails =
        Expr::compare(CompareOp::Eq, as_date, column(4).cast(DataType::Text).cast(DataType::Date));
    let fails = Expr::or(vec![compare(1, CompareOp::GtEq, 4), fails]);
    let condition = Expr::and(vec![compare(2, CompareOp::Gt, 5), fails]);
    let plan =
        Plan::join(JoinKind::Inner, scan(0), scan(1), Some(condition)).project(vec![column(2)]);
    let mut bench = Bench::new();
    let mut view = TestView::new(&plan, &mut bench);
    view.insert(1, [(ints([0, 2, 10]), 1)]);
    view.insert(0, [(ints([0, 1, 50]), 1)]);
    assert_eq!(view.errors.len(), 1);
    view.insert(1, [(ints([0, 2, 10]), -1), (ints([0, 2, 12]), 1)]);
    view.insert(1, [(ints([0, 2, 12]), -1)]);
    assert!(view.errors.is_empty());
}

#[test]
fn joins_equal_their_query() {
    use CompareOp::{Eq, Gt, LtEq, NotDistinct, NotEq};
    use JoinKind::{Anti, Full, Inner, Left, Right, Semi};
    let conditions = [
        vec![compare(1, Eq, 4)],
        vec![compare(2, Eq, 3)],
        vec![compare(2, NotDistinct, 5), compare(1, NotEq, 4)],
        vec![compare(1, Eq, 4), compare(2, Gt, 5)],
        vec![compare(2, Gt, 4), compare(2, LtEq, 5)],
        vec![compare(2, Gt, 5)],
    ];
    for kind in [Inner, Left, Right, Full, Semi, Anti] {
        let join = |terms: &Vec<Expr>, right| {
            Plan::join(kind, scan(0), scan(right), Some(Expr::and(terms.clone())))
        };
        // Without the right side's columns, its changes can cancel.
        let narrow =
            conditions.iter().map(|terms| join(terms, 0).project(vec![column(0), column(2)]));
        check(conditions.iter().map(|terms| join(terms, 1)).chain(narrow));
    }
}

#[test]
fn a_moving_threshold_touches_only_the_rows_it_passes() {
    let condition = compare(2, CompareOp::Gt, 5);
    let plan =
        Plan::join(JoinKind::Inner, scan(0), scan(1), Some(condition)).project(vec![column(2)]);
    let mut bench = Bench::new();
    let mut view = TestView::new(&plan, &mut bench);
    view.insert(1, [(ints([0, 0, 10]), 1)]);
    view.insert(0, (0..1000).map(|value| (ints([0, 0, value]), 1)));
    view.insert(1, [(ints([0, 0, 10]), -1), (ints([0, 0, 12]), 1)]);
    assert_eq!((view.rows.len(), view.emitted), (987, 2));
}

#[test]
fn aggregates_equal_their_query() {
    let of_b = |name| call(name, vec![column(2)]);
    let calls = vec![
        call("count", Vec::new()),
        of_b("avg"),
        of_b("min"),
        of_b("max"),
        AggregateCall { distinct: true, ..of_b("sum") },
        AggregateCall { filter: Some(compare(2, CompareOp::Gt, 0)), ..of_b("min") },
        AggregateCall { order_by: by(&[0, 2], true), ..of_b("array_agg") },
    ];
    // This call fails for as long as its group has a NULL key.
    let object = call("jsonb_object_agg", vec![column(2).cast(DataType::Text), number(1)]);
    let aggregate = |keys, calls| Plan::Aggregate { input: Box::new(scan(0)), keys, calls };
    check([
        aggregate(vec![column(1)], calls.clone()),
        aggregate(Vec::new(), calls),
        aggregate(vec![column(1), column(2)], Vec::new()),
        aggregate(vec![column(1)], vec![object]),
    ]);
}

#[test]
fn a_group_is_shown_by_a_form_that_is_present() {
    let numeric = |text| vec![Datum::parse(text, DataType::Numeric, &TimeZone::utc()).unwrap()];
    let columns = vec![(ColumnId(0), DataType::Numeric)];
    let input = Box::new(Plan::Scan(Scan { relation: RelationId(0), columns, lookup: None }));
    let plan = Plan::Aggregate { keys: input.column_exprs(), input, calls: Vec::new() };
    let mut bench = Bench::new();
    let mut view = TestView::new(&plan, &mut bench);
    for (form, count, shown) in [("1.0", 1, "1.0"), ("1.00", 1, "1.0"), ("1.0", -1, "1.00")] {
        view.insert(0, [(numeric(form), count)]);
        assert_eq!(Vec::from_iter(view.rows.clone()), [(numeric(shown), 1)]);
    }
}

#[test]
fn set_operations_equal_their_query() {
    let side = |table| Box::new(scan(table).project(vec![column(1)]));
    let both =
        |kind| [false, true].map(|all| Plan::SetOp { kind, all, left: side(0), right: side(1) });
    check([SetOpKind::Intersect, SetOpKind::Except].into_iter().flat_map(both));
}

#[test]
fn top_n_equals_its_query() {
    let shapes = [
        (0, Some(1), false),
        (2, Some(3), false),
        (2, None, false),
        (0, Some(2), true),
        (1, Some(2), true),
    ];
    for table in [0, 1] {
        check(shapes.map(|(offset, limit, with_ties)| {
            // Ties would make the result ambiguous, so the order is total unless all tied rows are
            // shown.
            let is_total = !with_ties || offset > 0;
            Plan::TopN {
                input: Box::new(scan(table)),
                partition: vec![column(1)],
                order: by(if is_total { &[2, 0] } else { &[2] }, table == 0),
                offset: Some(number(offset)),
                limit: limit.map(number),
                with_ties,
            }
        }));
    }
}

#[test]
fn windows_equal_their_query() {
    let over = |name, args, start, end| {
        let AggregateCall { function, args, ty, .. } = call(name, args);
        let frame = Frame { units: FrameUnits::Rows, start, end, ..Frame::default() };
        WindowCall { function, args, filter: None, frame, ty }
    };
    let (preceding, following) =
        (|n| FrameBound::Preceding(number(n)), |n| FrameBound::Following(number(n)));
    let so_far =
        |name, args| over(name, args, FrameBound::UnboundedPreceding, FrameBound::CurrentRow);
    let named = vec![column(1).cast(DataType::Text), number(1)];
    let two = Expr::literal(Datum::Int4(2), DataType::Int4);
    let lists = [
        vec![so_far("lag", vec![column(0)])],
        vec![
            so_far("lead", vec![column(2), two]),
            over("min", vec![column(1)], preceding(2), preceding(1)),
        ],
        vec![over("sum", vec![column(2)], preceding(1), following(1))],
        vec![over("jsonb_object_agg", named, following(1), following(2))],
        vec![so_far("row_number", Vec::new()), so_far("sum", vec![column(2)])],
    ];
    for (table, partition) in [(0, vec![column(0)]), (1, Vec::new())] {
        check(lists.clone().map(|calls| Plan::Window {
            input: Box::new(scan(table)),
            partition: partition.clone(),
            order: by(&[2, 1, 0], false),
            calls,
        }));
    }
}

#[test]
fn rows_enter_and_leave_as_time_passes() {
    const SECOND: i64 = 1_000_000;
    let at = |seconds: i64| vec![Datum::Timestamptz(Timestamp(seconds * SECOND))];
    let columns = vec![(ColumnId(0), DataType::Timestamptz)];
    let input = Plan::Scan(Scan { relation: RelationId(0), columns, lookup: None });
    for (op, shown) in [(CompareOp::Gt, [3, 2, 0, 3]), (CompareOp::LtEq, [0, 1, 3, 0])] {
        let now = Expr::call("now", Vec::new()).unwrap();
        let plan = input.clone().filter(Expr::compare(op, input.column_exprs().remove(0), now));
        let mut bench = Bench::new();
        let mut view = TestView::new(&plan, &mut bench);
        view.insert(0, [10, 20, 30].map(|seconds| (at(seconds), 1)));
        for (seconds, shown) in [5, 10, 100, 0].into_iter().zip(shown) {
            view.bench.now = Timestamp(seconds * SECOND);
            view.insert(0, []);
            assert_eq!(view.rows.len(), shown, "{op:?} at {seconds}");
        }
        assert_eq!(view.wake_at, Some(Timestamp(10 * SECOND)));
    }
}
