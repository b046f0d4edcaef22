use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Frame, FrameBound, FrameExclusion, FrameUnits, WindowCall};
use crate::expr::spool::tests::{FakeDisk, spool};
use crate::expr::{Expr, SortKey, ZoneEnv, resolve_function};
use crate::types::{DataType, Datum, Row, SortOrder, TimeZone};

const KEY: usize = 0;
const VALUE: usize = 1;

fn eval(name: &str, args: Vec<Expr>, frame: &Frame, rows: &[Row], order: SortOrder) -> Vec<Datum> {
    let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
    let resolved = resolve_function(name, &types).unwrap();
    let (function, ty) = (resolved.function, resolved.returns);
    let call = WindowCall { function, args, filter: None, frame: frame.clone(), ty };
    let order = [SortKey { expr: Expr::column(KEY, DataType::Int8), order }];
    let (env, disk) = (ZoneEnv(TimeZone::utc()), FakeDisk::default());
    let values = call.eval(&spool(rows, None), &order, &env).unwrap().into_values();
    let paged = call.eval(&spool(rows, Some(&disk)), &order, &env).unwrap();
    assert_eq!(
        Vec::from_iter((0..paged.len()).map(|at| paged.get(at).unwrap()[0].clone())),
        values
    );
    values
}

#[test]
fn ranks_follow_the_peers() {
    let rows = [10i64, 10, 20, 30, 30].map(|key| vec![key.into()]);
    let integer = |value: i32| Expr::literal(value.into(), DataType::Int4);
    let key = Expr::column(KEY, DataType::Int8);
    for (name, args, expected) in [
        ("row_number", vec![], "1 2 3 4 5"),
        ("rank", vec![], "1 1 3 4 4"),
        ("dense_rank", vec![], "1 1 2 3 3"),
        ("percent_rank", vec![], "0 0 0.5 0.75 0.75"),
        ("cume_dist", vec![], "0.4 0.4 0.6 1 1"),
        ("ntile", vec![integer(3)], "1 1 2 2 3"),
        ("ntile", vec![integer(9)], "1 2 3 4 5"),
        ("lead", vec![key.clone(), integer(2), key], "20 30 30 30 30"),
    ] {
        let values = eval(name, args, &Frame::default(), &rows, SortOrder::default());
        let values: Vec<_> = values.iter().map(|value| value.to_text(&TimeZone::utc())).collect();
        assert_eq!(values.join(" "), expected, "{name}");
    }
}

/// `None` is unbounded, and a negative distance precedes.
fn bound(distance: Option<i64>, unbounded: FrameBound) -> FrameBound {
    let offset = |distance: i64| Expr::literal(distance.abs().into(), DataType::Int8);
    match distance {
        None => unbounded,
        Some(0) => FrameBound::CurrentRow,
        Some(distance @ ..0) => FrameBound::Preceding(offset(distance)),
        Some(distance) => FrameBound::Following(offset(distance)),
    }
}

/// Each row's place in the given units, such that a frame is an interval of places.
fn places(rows: &[Row], units: FrameUnits, order: SortOrder) -> Vec<i64> {
    let place = |row: usize| match (units, rows[row][KEY].as_i64()) {
        (FrameUnits::Rows, _) => row as i64,
        (FrameUnits::Groups, _) => rows[..=row].chunk_by(|a, b| a[KEY] == b[KEY]).count() as i64,
        (FrameUnits::Range, Some(key)) if order.descending => -key,
        (FrameUnits::Range, Some(key)) => key,
        (FrameUnits::Range, None) if order.nulls_first => -1000,
        (FrameUnits::Range, None) => 1000,
    };
    (0..rows.len()).map(place).collect()
}

proptest! {
    #[test]
    fn sliding_equals_the_definition_of_a_frame(
        rows in vec((option::weighted(0.9, 0..8i64), option::weighted(0.8, -9..9i32)), 0..14),
        (descending, nulls_first) in any::<(bool, bool)>(),
        units in select(&[FrameUnits::Rows, FrameUnits::Range, FrameUnits::Groups][..]),
        (start, end) in (option::weighted(0.8, -3..3i64), option::weighted(0.8, -3..4i64)),
        exclusion in select(&[
            FrameExclusion::NoOthers,
            FrameExclusion::CurrentRow,
            FrameExclusion::Group,
            FrameExclusion::Ties,
        ][..]),
    ) {
        let order = SortOrder { descending, nulls_first };
        let row = |(key, value)| vec![Datum::from(key), Datum::from(value)];
        let mut rows: Vec<Row> = rows.into_iter().map(row).collect();
        rows.sort_by(|a, b| order.compare(&a[KEY], &b[KEY]));
        let places = places(&rows, units, order);
        let is_in_frame = |current: usize, other: usize| {
            let distance = places[other] - places[current];
            let is_peer = rows[other][KEY] == rows[current][KEY];
            let is_excluded = match exclusion {
                FrameExclusion::NoOthers => false,
                FrameExclusion::CurrentRow => other == current,
                FrameExclusion::Group => is_peer,
                FrameExclusion::Ties => is_peer && other != current,
            };
            let reach = start.unwrap_or(i64::MIN)..=end.unwrap_or(i64::MAX);
            // No offset takes a NULL away from the other NULLs.
            let are_both_null = units == FrameUnits::Range && is_peer && rows[other][KEY].is_null();
            (reach.contains(&distance) || are_both_null) && !is_excluded
        };
        let frame = Frame {
            units,
            start: bound(start, FrameBound::UnboundedPreceding),
            end: bound(end, FrameBound::UnboundedFollowing),
            exclusion,
        };
        for name in ["sum", "max", "array_agg", "last_value"] {
            let args = vec![Expr::column(VALUE, DataType::Int4)];
            let actual = eval(name, args, &frame, &rows, order);
            for (current, actual) in actual.into_iter().enumerate() {
                let others = (0..rows.len()).filter(|&other| is_in_frame(current, other));
                let values: Vec<_> = others.map(|other| rows[other][VALUE].clone()).collect();
                let numbers = values.iter().filter_map(Datum::as_i64);
                let expected: Datum = match name {
                    "sum" => numbers.reduce(|a, b| a + b).into(),
                    "max" => numbers.max().map(|max| max as i32).into(),
                    "array_agg" if !values.is_empty() => Datum::array(values),
                    _ => values.last().cloned().into(),
                };
                prop_assert_eq!(actual, expected, "{} at row {}", name, current);
            }
        }
    }
}
