use crate::expr::prelude::*;
use crate::expr::{Expr, ZoneEnv};
use crate::types::TimeZone;

/// Arguments are written `type:text`.
fn run(name: &str, args: &[&str]) -> String {
    let zone = TimeZone::utc();
    let literal = |arg: &&str| {
        let (ty, text) = arg.split_once(':').unwrap();
        let ty = DataType::from_name(ty).unwrap();
        Expr::literal(Datum::parse(text, ty, &zone).unwrap(), ty)
    };
    let call = Expr::call(name, args.iter().map(literal).collect()).unwrap();
    match call.eval(&[], &ZoneEnv(zone.clone())) {
        Ok(Datum::Null) => "NULL".into(),
        Ok(value) => value.to_text(&zone),
        Err(error) => error.state.code().into(),
    }
}

#[test]
fn functions_give_postgresqls_results() {
    let cases: &[(&str, &[&str], &str)] = &[
        ("->", &[r#"json: {"a": 1, "a" : [ {"]": 2} ] } "#, "text:a"], r#"[ {"]": 2} ]"#),
        ("->>", &[r#"json:[[], "x\ty", null]"#, "int4:-2"], "x\ty"),
        ("->", &["json:1", "int4:0"], "NULL"),
        ("->", &["jsonb:1", "int4:0"], "1"),
        ("#>>", &[r#"jsonb:{"a": [1, 2.50]}"#, "_text:{a,-1}"], "2.50"),
        ("@>", &["jsonb:[1, [2]]", "jsonb:1.0"], "t"),
        ("@>", &["jsonb:[1, [2]]", "jsonb:[2]"], "f"),
        ("||", &[r#"jsonb:{"a": 1}"#, r#"jsonb:{"a": 2}"#], r#"{"a": 2}"#),
        ("#-", &["jsonb:[1]", "_text:{x}"], "22P02"),
        ("jsonb_set", &["jsonb:[[1]]", "_text:{0,-9}", "jsonb:0"], "[[0, 1]]"),
        ("jsonb_insert", &["jsonb:[1, 2]", "_text:{0}", "jsonb:0", "bool:t"], "[1, 0, 2]"),
        ("json_strip_nulls", &[r#"json:{"a": null, "b": [null, 1]}"#], r#"{"b":[null,1]}"#),
        ("jsonb_pretty", &[r#"jsonb:{"a": []}"#], "{\n    \"a\": [\n    ]\n}"),
        ("to_json", &["timestamptz:2024-02-29 01:02+05:30"], r#""2024-02-28T19:32:00+00:00""#),
        ("to_jsonb", &["_float8:{1e20,NaN}"], r#"[100000000000000000000, "NaN"]"#),
        ("json_build_object", &["bool:t", "_int4:{1,NULL}"], r#"{"true" : [1,null]}"#),
        ("jsonb_build_object", &[], "{}"),
        ("jsonb_object", &["_text:{a}"], "2202E"),
    ];
    for (name, args, expected) in cases {
        assert_eq!(run(name, args), *expected, "{name}{args:?}");
    }
}

#[test]
fn builders_keep_to_the_limit_on_depth() {
    let deepest =
        "[".repeat(crate::limits::MAX_JSON_DEPTH) + &"]".repeat(crate::limits::MAX_JSON_DEPTH);
    let arg = format!("jsonb:{deepest}");
    assert_eq!(run("to_jsonb", &[&arg]), deepest);
    assert_eq!(run("jsonb_build_array", &[&arg]), "54001");
}
