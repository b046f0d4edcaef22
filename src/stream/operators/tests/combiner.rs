//! Compares an aggregate that gets a combiner's partials with one that gets the rows themselves.

use super::*;
use crate::plan::fragment::{AggregatePlan, OperatorPlan};
use crate::spill::Overflow;
use crate::storage::Store;
use crate::stream::operators::combiner::{Combiner, PARTIAL_PORT};
use crate::stream::picked::{Picks, Sources};
use crate::types::row;

/// An aggregate by the first of the columns `(int4, int8, numeric, bool, float8)`.
fn plan() -> AggregatePlan {
    let types = [DataType::Int8, DataType::Numeric, DataType::Bool, DataType::Float8];
    let [integer, numeric, truth, float] =
        std::array::from_fn(|at| Expr::column(at + 1, types[at]));
    let of = |names: &[&str], arg: &Expr| {
        Vec::from_iter(names.iter().map(|name| call(name, vec![arg.clone()])))
    };
    let mut calls = [
        of(&["count", "sum", "avg", "max", "bit_xor"], &integer),
        of(&["sum", "avg", "min", "variance"], &numeric),
        of(&["bool_or", "bool_and"], &truth),
        of(&["sum"], &float),
        vec![call("count", Vec::new()), call("regr_count", vec![float.clone(), float])],
    ]
    .concat();
    calls.push(AggregateCall { filter: Some(truth), ..calls[1].clone() });
    calls.insert(2, AggregateCall { filter: Some(Expr::null(DataType::Bool)), ..calls[1].clone() });
    let calls = calls.into_iter().map(|call| (call, None)).collect();
    AggregatePlan { key: vec![0], calls, bags: Vec::new(), is_append_only: false }
}

fn input(key: i32, values: [&str; 4]) -> Row {
    let types = [DataType::Int8, DataType::Numeric, DataType::Bool, DataType::Float8];
    let parse = |(text, ty)| match text {
        "" => Datum::Null,
        _ => Datum::parse(text, ty, &TimeZone::utc()).unwrap(),
    };
    [key.into()].into_iter().chain(values.into_iter().zip(types).map(parse)).collect()
}

/// Checks the aggregate's result, and returns how many plain rows and partials were sent.
fn combine(rows: &[(Row, i64)], bench: &mut Bench, store: &Store) -> [usize; 2] {
    let (plan, overflow) = (plan(), Overflow::new(store.scratch().clone(), Default::default()));
    let change =
        |(row, count): &(Row, i64)| Change { vnode: Vnode(0), row: row.clone(), count: *count };
    let mut combiner = Combiner::new(&plan, &Picks::default(), 1, &overflow).unwrap();
    let mut inputs = vec![Vec::new(); 2];
    for it in rows {
        if !combiner.absorb(Sources { input: &it.0, computed: &[] }, it.1).unwrap() {
            inputs[0].push(change(it));
        }
    }
    for parcel in combiner.finish().unwrap() {
        let read = parcel.for_each(&overflow, |(mut bytes, count)| {
            row::decode(&mut bytes).map(|row| inputs[PARTIAL_PORT].push(change(&(row, count))))
        });
        read.unwrap();
    }
    let sent = [inputs[0].len(), inputs[PARTIAL_PORT].len()];
    let operator = build(&OperatorPlan::Aggregate(plan.clone()));
    let [combined, plain] = [inputs, vec![rows.iter().map(change).collect()]].map(|inputs| {
        bench.reset();
        bench.epoch(0, &[], |context| operator.apply(inputs, context)).output
    });
    assert!(combined == plain && plain.is_empty() == rows.is_empty());
    sent
}

#[test]
fn partials_give_the_same_groups_as_their_rows() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), 64 << 20).unwrap();
    let one_of = |values: &'static [&'static str]| proptest::sample::select(values);
    let values = [
        one_of(&["", "1", "-7", "9223372036854775807"]),
        one_of(&["", "1.50", "-2.25", "3.125", "92233720368547758.07", "1e40", "NaN"]),
        one_of(&["", "t", "f"]),
        one_of(&["", "0.1", "1e100"]),
    ];
    let bench = std::cell::RefCell::new(Bench::new());
    proptest!(|(rows in prop::collection::vec((0..4, values, 1..4i64), 0..16))| {
        let rows = rows.into_iter().map(|(key, values, count)| (input(key, values), count));
        let [plain, partials] = combine(&Vec::from_iter(rows), &mut bench.borrow_mut(), &store);
        prop_assert!(plain == 0 && partials <= 4);
    });
}

#[test]
fn a_combiner_adapts_to_the_order_of_its_keys_and_to_its_memory() {
    let (folder, mut bench) = (tempfile::tempdir().unwrap(), Bench::new());
    let store = Store::open(&folder.path().join("large"), 8 << 30).unwrap();
    let rows = |count, key: fn(i32) -> i32| {
        Vec::from_iter((0..count).map(|n| (input(key(n), ["1", "1.5", "t", ""]), 1)))
    };
    assert_eq!(combine(&rows(5000, |n| n), &mut bench, &store), [904, 4096]);
    // The group that is opened last before the others are sent is split in two.
    assert_eq!(combine(&rows(10_000, |n| n / 2), &mut bench, &store), [0, 5001]);
    // The even rows make new groups, and each odd one joins a group that is far older.
    let recurring = rows(12_000, |n| if n % 2 == 0 { n / 2 } else { n / 5 });
    assert_eq!(combine(&recurring, &mut bench, &store), [0, 6000]);

    let small = Store::open(&folder.path().join("small"), 32 << 20).unwrap();
    let [plain, partials] = combine(&rows(12_000, |n| n / 4), &mut bench, &small);
    assert!(plain == 0 && (3005..3100).contains(&partials), "{partials}");
}
