use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::expr::{ZoneEnv, resolve_function};

fn call(name: &str, ty: DataType, arity: usize) -> AggregateCall {
    let resolved = resolve_function(name, &vec![ty; arity]).unwrap();
    let args = (0..arity).map(|index| Expr::column(index, ty)).collect();
    let (function, ty) = (resolved.function, resolved.returns);
    AggregateCall { function, args, distinct: false, filter: None, order_by: Vec::new(), ty }
}

fn datum(text: &str, ty: DataType) -> Datum {
    if text == "NULL" { Datum::Null } else { Datum::parse(text, ty, &TimeZone::utc()).unwrap() }
}

fn once(call: &AggregateCall, rows: &[Vec<Datum>]) -> Result<Datum> {
    let env = ZoneEnv(TimeZone::utc());
    let mut aggregator = call.start();
    rows.iter().try_for_each(|row| aggregator.add(call, row, &env))?;
    aggregator.finish(call, &env)
}

/// Applies the changes as a view would, with the state stored between each two, and also by merging.
fn kept<'a>(
    call: &AggregateCall,
    changes: impl IntoIterator<Item = (&'a Vec<Datum>, i64)>,
) -> Result<Datum> {
    let start = || match call.upkeep() {
        Upkeep::Retractable(state) => state,
        _ => panic!("{} does not retract", call.function.name),
    };
    let (mut state, mut merged) = (start(), start());
    for (args, count) in changes {
        let mut partial = start();
        partial.update(args, count);
        merged.merge(&partial.save())?;
        state.update(args, count);
        let saved = state.save();
        state = start();
        state.load(&saved)?;
    }
    assert_eq!(shown(merged.value()), shown(state.value()));
    state.value()
}

fn shown(result: Result<Datum>) -> String {
    match result {
        Ok(Datum::Null) => "NULL".into(),
        Ok(value) => value.to_text(&TimeZone::utc()),
        Err(error) => error.state.code().into(),
    }
}

#[test]
fn a_query_and_a_view_give_postgresqls_result() {
    use DataType::*;
    for (name, ty, inputs, expected) in [
        ("sum", Int4, "NULL", "NULL"),
        ("sum", Int8, "9223372036854775807,9223372036854775807", "18446744073709551614"),
        ("avg", Int4, "1,2,NULL", "1.5000000000000000"),
        ("sum", Numeric, "1.5,2.250", "3.750"),
        ("avg", Numeric, "1,Infinity", "Infinity"),
        ("sum", Numeric, "-Infinity,Infinity", "NaN"),
        ("variance", Numeric, "2.50,2.5", "0"),
        ("var_pop", Int4, "1,2,4", "1.5555555555555556"),
        ("stddev", Int4, "1,2,4", "1.5275252316519467"),
        ("stddev", Numeric, "7", "NULL"),
        ("sum", Float8, "-0,-0", "-0"),
        ("sum", Float8, "5e-324,5e-324", "1e-323"),
        ("sum", Float8, "1e308,1e308", "22003"),
        ("sum", Float4, "3e38,3e38", "22003"),
        ("var_pop", Float8, "Infinity", "NaN"),
        ("var_samp", Float8, "1e15,1000000000000002", "2"),
        ("avg", Interval, "1 month,0", "15 days"),
        ("bit_and", Int2, "-1,-2", "-2"),
        ("bit_xor", Int8, "-1,5", "-6"),
        ("bool_and", Bool, "t,NULL,f", "f"),
    ] {
        let call = call(name, ty, 1);
        let rows: Vec<_> = inputs.split(',').map(|text| vec![datum(text, ty)]).collect();
        assert_eq!(shown(once(&call, &rows)), expected, "{name}({inputs})");
        let changes = rows.iter().map(|row| (row, 1));
        assert_eq!(shown(kept(&call, changes)), expected, "kept {name}({inputs})");
    }
}

#[test]
fn a_query_rounds_at_each_step_and_a_view_once() {
    let call = call("sum", DataType::Float8, 1);
    let rows = [0.1, 0.2, 0.3].map(|value| vec![Datum::Float8(value)]);
    assert_eq!(shown(once(&call, &rows)), "0.6000000000000001");
    assert_eq!(shown(kept(&call, rows.iter().map(|row| (row, 1)))), "0.6");
}

const FLOATS: &str = "NULL,0,-0,1,0.1,-2.5,1e38,-1e38,1e-300,1.7e308,NaN,Infinity,-Infinity";

/// Aggregates, their type and number of arguments, and awkward values of that type.
const RETRACTABLE: &[(&str, DataType, usize, &str)] = &[
    ("count sum avg stddev bit_and bit_or bit_xor", DataType::Int4, 1, "NULL,0,1,6,-7,2147483647"),
    ("sum avg var_pop", DataType::Int8, 1, "NULL,3,9223372036854775807,-9223372036854775808"),
    ("sum avg variance", DataType::Numeric, 1, "NULL,1,1.0,-2.250,9e37,1e-50,NaN,-Infinity"),
    ("sum avg", DataType::Interval, 1, "NULL,1 month,-3 days,1.5 seconds"),
    ("bool_and bool_or", DataType::Bool, 1, "NULL,t,f"),
    ("sum avg", DataType::Float4, 1, "NULL,0.1,1,3e38,-3e38,1e-45,NaN"),
    ("sum avg stddev var_pop", DataType::Float8, 1, FLOATS),
    ("corr regr_count regr_intercept covar_samp", DataType::Float8, 2, FLOATS),
];

proptest! {
    /// Each row is inserted, and some are deleted as well: before or after, it makes no odds.
    #[test]
    fn retraction_equals_recomputation(
        (names, ty, arity, values) in select(RETRACTABLE),
        rows in vec((any::<[u8; 2]>(), 1..3i64, any::<bool>(), any::<bool>()), 0..8),
    ) {
        let values: Vec<_> = values.split(',').map(|text| datum(text, ty)).collect();
        let (mut changes, mut deletes, mut survivors) = (Vec::new(), Vec::new(), Vec::new());
        for (picks, count, survives, is_deleted_early) in rows {
            let value = |pick| values[usize::from(pick) % values.len()].clone();
            let args = picks.map(value)[..arity].to_vec();
            changes.push((args.clone(), count));
            match (survives, is_deleted_early) {
                (true, _) => survivors.extend(vec![args; count as usize]),
                (false, true) => changes.insert(0, (args, -count)),
                (false, false) => deletes.push((args, -count)),
            }
        }
        changes.extend(deletes);
        for name in names.split(' ') {
            let call = call(name, ty, arity);
            let expected = match call.body() {
                AggregateBody::Float(_) => kept(&call, survivors.iter().rev().map(|row| (row, 1))),
                _ => once(&call, &survivors),
            };
            let actual = kept(&call, changes.iter().map(|(args, count)| (args, *count)));
            prop_assert_eq!(actual, expected, "{}", name);
        }
    }

    /// The hardware rounds the sum of two floats correctly, so the exact sum must agree with it.
    #[test]
    fn an_exact_sum_is_rounded_correctly(a: f64, b: f64, c: f32, d: f32) {
        for (ty, rows) in [
            (DataType::Float8, [a, b].map(|value| vec![value.into()])),
            (DataType::Float4, [c, d].map(|value| vec![value.into()])),
        ] {
            let call = call("sum", ty, 1);
            prop_assert_eq!(kept(&call, rows.iter().map(|row| (row, 1))), once(&call, &rows));
        }
    }

    #[test]
    fn exact_statistics_are_close_to_rounded_ones(
        points in vec((-1e3..1e3f64, -1e3..1e3f64), 2..20),
    ) {
        let rows: Vec<_> = points.iter().map(|&(y, x)| vec![y.into(), x.into()]).collect();
        for name in ["regr_avgy", "regr_sxx", "regr_syy", "covar_pop"] {
            let call = call(name, DataType::Float8, 2);
            let exact = kept(&call, rows.iter().map(|row| (row, 1))).unwrap().as_f64().unwrap();
            let rounded = once(&call, &rows).unwrap().as_f64().unwrap();
            prop_assert!((exact - rounded).abs() < 1e-6, "{}: {} and {}", name, exact, rounded);
        }
    }
}
