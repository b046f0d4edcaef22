//! The window functions and percentiles that must not reread their partition or their group.

use super::{by, call, check, check_cheap, column, compare, number, rows_read, scan};
use crate::expr::FrameBound::{
    CurrentRow, Following, Preceding, UnboundedFollowing, UnboundedPreceding,
};
use crate::expr::FrameUnits::{Range, Rows};
use crate::expr::{
    AggregateCall, CompareOp, Expr, Frame, FrameBound, FrameUnits, SortKey, WindowCall,
};
use crate::plan::Plan;
use crate::stream::testing::Bench;
use crate::types::{DataType, Datum};

type Edges = (FrameUnits, FrameBound, FrameBound);

fn over(name: &str, args: &[Expr], (units, start, end): Edges) -> WindowCall {
    let AggregateCall { function, args, ty, .. } = call(name, args.to_vec());
    let frame = Frame { units, start, end, ..Frame::default() };
    WindowCall { function, args, filter: None, frame, ty }
}

fn so_far(units: FrameUnits) -> Edges {
    (units, UnboundedPreceding, CurrentRow)
}

fn to_come(units: FrameUnits) -> Edges {
    (units, CurrentRow, UnboundedFollowing)
}

fn rank(name: &str) -> WindowCall {
    over(name, &[], so_far(Range))
}

fn window(table: u32, partition: &[usize], order: Vec<SortKey>, calls: Vec<WindowCall>) -> Plan {
    let partition = partition.iter().copied().map(column).collect();
    Plan::Window { input: Box::new(scan(table)), partition, order, calls }
}

fn percentile(name: &str, fractions: Expr, descending: bool) -> AggregateCall {
    let call = call(name, vec![fractions, column(2)]);
    let key = SortKey { expr: call.args[1].clone(), ..by(&[2], descending).remove(0) };
    AggregateCall { order_by: vec![key], ..call }
}

fn fraction(value: f64) -> Expr {
    Expr::literal(Datum::Float8(value), DataType::Float8)
}

#[test]
fn calls_that_peers_share_equal_their_query() {
    let (id, a) = ([column(0)], [column(1)]);
    let filter = Some(compare(0, CompareOp::Gt, 1));
    let lists = [
        vec![rank("rank"), rank("dense_rank")],
        vec![over("max", &id, so_far(Range)), rank("dense_rank")],
        vec![
            WindowCall { filter, ..over("avg", &a, so_far(Range)) },
            over("min", &a, so_far(Range)),
        ],
        vec![over("sum", &[column(1).cast(DataType::Float8)], so_far(Range))],
        vec![over("sum", &a, to_come(Range)), over("bit_or", &id, so_far(Range))],
        vec![over("min", &id, (Rows, UnboundedPreceding, UnboundedFollowing))],
    ];
    check(lists.clone().map(|calls| window(0, &[0], by(&[2], true), calls)));
    check(lists.map(|calls| window(1, &[], by(&[2], false), calls)));
}

#[test]
fn calls_that_count_rows_equal_their_query() {
    let (a, b) = ([column(1)], [column(2)]);
    let lists = [
        vec![rank("row_number"), over("max", &a, so_far(Rows))],
        vec![over("sum", &a, (Rows, UnboundedPreceding, Preceding(number(2))))],
        vec![over("min", &b, (Rows, Following(number(1)), UnboundedFollowing))],
        vec![over("first_value", &a, so_far(Range)), over("last_value", &b, to_come(Range))],
        vec![
            over("lag", &b, so_far(Range)),
            over("sum", &b, to_come(Rows)),
            rank("row_number"),
            rank("rank"),
        ],
    ];
    check(lists.clone().map(|calls| window(0, &[0], by(&[1, 2], true), calls)));
    check(lists.map(|calls| window(1, &[1], by(&[2, 0], false), calls)));
}

#[test]
fn range_frames_equal_their_query() {
    let named = [column(1).cast(DataType::Text), number(1)];
    let lists = [
        vec![over("sum", &[column(0)], (Range, Preceding(number(2)), CurrentRow))],
        vec![
            over("max", &[column(1)], (Range, Preceding(number(3)), Preceding(number(1)))),
            over("count", &[], (Range, CurrentRow, Following(number(1)))),
        ],
        vec![
            over("sum", &[column(1)], (Range, UnboundedPreceding, Preceding(number(2)))),
            over("count", &[], (Range, Following(number(1)), UnboundedFollowing)),
        ],
        vec![
            over("avg", &[column(1)], (Range, Preceding(number(2)), UnboundedFollowing)),
            rank("rank"),
        ],
        // This call fails for the rows whose frames have a NULL key.
        vec![over("jsonb_object_agg", &named, (Range, Following(number(4)), Following(number(4))))],
    ];
    check(lists.clone().map(|calls| window(0, &[0], by(&[2], true), calls)));
    check(lists.map(|calls| window(1, &[], by(&[2], false), calls)));
}

#[test]
fn a_row_that_changes_few_results_costs_few_rows() {
    let (a, b) = ([column(1)], [column(2)]);
    let sorted = |order, call| window(0, &[], order, vec![call]);
    let appended = [
        sorted(by(&[2], false), over("sum", &b, so_far(Range))),
        sorted(by(&[2], false), rank("row_number")),
        sorted(by(&[2], true), over("avg", &b, to_come(Rows))),
        sorted(
            by(&[2], false),
            over("sum", &b, (Range, UnboundedPreceding, Preceding(number(25)))),
        ),
        // All rows tie in this order.
        sorted(by(&[1], false), rank("rank")),
        sorted(by(&[1], false), over("min", &b, so_far(Range))),
    ];
    check_cheap(appended, 0, [0, 0, 20_000]);
    let in_the_middle = [
        sorted(by(&[2], false), over("sum", &a, so_far(Rows))),
        sorted(by(&[2], true), over("max", &b, so_far(Range))),
        sorted(by(&[2], false), rank("dense_rank")),
        sorted(by(&[2], false), over("sum", &b, (Range, Preceding(number(30)), CurrentRow))),
    ];
    check_cheap(in_the_middle, 0, [0, 0, 5_000]);
    let renumbered = sorted(by(&[2], false), rank("row_number"));
    assert!(rows_read(&renumbered, 0, [0, 0, 5_000], &mut Bench::new()) >= 1000);
}

#[test]
fn percentiles_equal_their_query_and_cost_few_rows() {
    let fractions = [Datum::Float8(1.0), Datum::Null, Datum::Float8(0.3), Datum::Float8(0.0)];
    let array = Expr::literal(Datum::array(fractions.to_vec()), DataType::Array(&DataType::Float8));
    let filter = Some(compare(0, CompareOp::LtEq, 2));
    let calls = vec![
        percentile("percentile_cont", fraction(0.5), false),
        percentile("percentile_cont", array.clone(), true),
        AggregateCall { filter, ..percentile("percentile_disc", array, false) },
    ];
    let aggregate = |keys, calls| Plan::Aggregate { input: Box::new(scan(0)), keys, calls };
    let plans = [aggregate(vec![column(1)], calls.clone()), aggregate(Vec::new(), calls)];
    check(plans.clone());
    check([aggregate(vec![column(1)], vec![percentile("percentile_disc", fraction(2.0), false)])]);
    check_cheap(plans, 0, [0, 0, 2_005]);
}
