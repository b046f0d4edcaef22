use std::collections::HashSet;

use super::*;
use crate::types::DataType::{self, *};
use crate::types::{Datum, TimeZone};

const ENV: ZoneEnv = ZoneEnv(TimeZone::utc());

#[test]
fn every_entry_is_found_again_from_its_stored_form() {
    let mut stored_forms = HashSet::new();
    for function in all_functions() {
        let stored = serde_json::to_string(&function).unwrap();
        assert_eq!(serde_json::from_str::<FunctionRef>(&stored).unwrap(), function);
        assert!(stored_forms.insert(stored), "{function:?} is listed twice");
    }
}

#[test]
fn overloads_resolve_as_in_postgres() {
    let cases: &[(&str, &[DataType], Result<DataType, &str>)] = &[
        ("+", &[Int2, Int4], Ok(Int4)),
        ("+", &[Int4, Numeric], Ok(Numeric)),
        ("+", &[Float4, Int4], Ok(Float8)),
        ("+", &[Unknown, Int8], Ok(Int8)),
        ("^", &[Int4, Int4], Ok(Float8)),
        ("||", &[Unknown, Unknown], Ok(Text)),
        ("||", &[Int4, Unknown], Ok(Text)),
        ("||", &[Varchar, Bpchar], Ok(Text)),
        ("||", &[Array(&Int4), Unknown], Ok(Array(&Int4))),
        ("||", &[Array(&Int4), Numeric], Ok(Array(&Numeric))),
        ("||", &[Int4, Int4], Err("42883")),
        ("~", &[Unknown], Err("42725")),
        ("round", &[Int4], Ok(Float8)),
        ("round", &[Int4, Int4], Ok(Numeric)),
        ("round", &[Float8, Int4], Err("42883")),
        ("jsonb_path_query", &[Jsonb, Unknown], Ok(Jsonb)),
        ("@?", &[Jsonb, Unknown], Ok(Bool)),
        ("greatest", &[Int4, Unknown, Float4], Ok(Float4)),
        ("unnest", &[Int2Vector], Ok(Int2)),
        ("unnest", &[Unknown], Err("42725")),
        ("cardinality", &[Unknown], Err("42804")),
    ];
    for (name, types, expected) in cases {
        let call = Expr::call(name, types.iter().copied().map(Expr::null).collect());
        let outcome = call.map(|call| call.ty).map_err(|error| error.state.code());
        assert_eq!(outcome, *expected, "{name}{types:?}");
    }
}

#[test]
fn comparisons_cast_no_more_than_they_must() {
    let cases = [
        (Int2, Int8, Some((Int2, Int8))),
        (Int4, Numeric, Some((Numeric, Numeric))),
        (Float4, Numeric, Some((Float8, Float8))),
        (Varchar, Unknown, Some((Varchar, Text))),
        (Bpchar, Text, Some((Text, Text))),
        (Bpchar, Varchar, Some((Bpchar, Bpchar))),
        (Date, Timestamptz, Some((Timestamptz, Timestamptz))),
        (Unknown, Unknown, Some((Text, Text))),
        (Oid, Int4, Some((Oid, Oid))),
        (Text, Int4, None),
        (Json, Json, None),
    ];
    for (left, right, expected) in cases {
        assert_eq!(comparison_types("=", left, right).ok(), expected, "{left} = {right}");
    }
}

#[test]
fn a_searched_list_answers_as_a_scanned_one() {
    for (all, op) in [(false, CompareOp::Eq), (true, CompareOp::NotEq)] {
        for last in [Datum::Null, Datum::Int4(-1)] {
            let list =
                Datum::array((0..100).rev().map(|n| Datum::Int4(n * 2)).chain([last]).collect());
            let membership = |array| {
                let test = Expr::compare(op, Expr::column(0, Int4), Expr::column(1, Int4));
                let (test, value) = (Box::new(test), Box::new(Expr::column(0, Int4)));
                Expr {
                    kind: ExprKind::Quantified { all, test, value, array: Box::new(array) },
                    ty: Bool,
                }
            };
            let searched = membership(Expr::literal(list.clone(), Array(&Int4)));
            let scanned = membership(Expr::column(1, Array(&Int4)));
            for value in (-2..202).map(Datum::Int4).chain([Datum::Null]) {
                let row = [value, list.clone()];
                assert_eq!(searched.eval(&row, &ENV), scanned.eval(&row, &ENV), "{:?}", row[0]);
            }
        }
    }
}

#[test]
fn a_match_can_fail_only_if_its_pattern_may_be_bad() {
    let literal = |pattern: &str| Expr::literal(pattern.into(), Text);
    let cases = [
        ("~~", literal("%a"), false),
        ("~~", literal("%\\"), true),
        ("~~", Expr::column(1, Text), true),
        ("~", literal("a+"), false),
        ("~", literal("("), true),
    ];
    for (name, pattern, expected) in cases {
        let call = Expr::call(name, vec![Expr::column(0, Text), pattern]).unwrap();
        assert_eq!(call.can_fail(), expected, "{call}");
    }
}

#[test]
fn a_null_term_ends_a_filter() {
    let one_over_zero = [1, 0].map(|value| Expr::literal(Datum::Int4(value), Int4));
    let failing = Expr::call("/", one_over_zero.into()).unwrap().is_null();
    let condition = Expr::and(vec![Expr::null(Bool), failing]);
    assert_eq!(condition.holds(&[], &ENV), Ok(false));
    assert_eq!(condition.eval(&[], &ENV).unwrap_err().state.code(), "22012");
}
