//! The SQL/JSON path language. A path is passed as text, for `jsonpath` is not a type here.

mod parse;
mod tree;
mod walk;

use super::document;
use super::expand::rows;
use crate::expr::prelude::*;
use crate::types::Jsonb;
use walk::{Found, Walk};

const PARAMS: &[Param] = &[JSONB, TEXT, JSONB, BOOL];
const OPTIONS: &[(&str, &str)] = &[("vars", "{}"), ("silent", "false")];

pub static FUNCTIONS: &[Function] = &[
    set("jsonb_path_query", PARAMS, &[JSONB], |call| {
        rows(call, items(call)?, |item| Ok(vec![document(item)?]))
    })
    .named(OPTIONS),
    scalar("jsonb_path_query_array", PARAMS, JSONB, |call| document(Jsonb::Array(items(call)?)))
        .named(OPTIONS),
    scalar("jsonb_path_query_first", PARAMS, JSONB, |call| {
        items(call)?.into_iter().next().map_or(Ok(Datum::Null), document)
    })
    .named(OPTIONS),
    scalar("jsonb_path_exists", PARAMS, BOOL, |call| exists(call, is_silent(call)?)).named(OPTIONS),
    scalar("jsonb_path_match", PARAMS, BOOL, |call| holds(call, is_silent(call)?)).named(OPTIONS),
    scalar("@?", &[JSONB, TEXT], BOOL, |call| exists(call, true)),
    scalar("@@", &[JSONB, TEXT], BOOL, |call| holds(call, true)),
];

fn is_silent(call: &Call) -> Result<bool> {
    Ok(call.optional(3, Call::bool)? == Some(true))
}

fn find(call: &Call) -> Result<Found> {
    let (is_lax, path) = parse::parse(call.text(1)?)?;
    let variables = match call.optional(2, Call::jsonb)? {
        None => &[][..],
        Some(Jsonb::Object(members)) => members.as_slice(),
        Some(_) => bail!(InvalidParameterValue, "\"vars\" argument is not an object"),
    };
    Walk::new(call.jsonb(0)?, variables, is_lax, call.env).find(&path)
}

fn items(call: &Call) -> Result<Vec<Jsonb>> {
    find(call)?.items(is_silent(call)?)
}

fn exists(call: &Call, is_silent: bool) -> Result<Datum> {
    match find(call)?.exists() {
        Err(_) if is_silent => Ok(Datum::Null),
        exists => ok(exists?),
    }
}

fn holds(call: &Call, is_silent: bool) -> Result<Datum> {
    match find(call)?.items(is_silent)?[..] {
        [Jsonb::Bool(holds)] => ok(holds),
        [Jsonb::Null] => Ok(Datum::Null),
        _ if is_silent => Ok(Datum::Null),
        _ => bail!(SingletonSqlJsonItemRequired, "single boolean result is expected"),
    }
}
