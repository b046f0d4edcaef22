//! Containment and existence in `jsonb`.

use std::slice;

use crate::expr::prelude::*;
use crate::expr::room::Pace;
use crate::types::Jsonb;

pub static FUNCTIONS: &[Function] = &[
    test("@>", &[JSONB, JSONB], |call| contains(call, 0, 1)),
    test("<@", &[JSONB, JSONB], |call| contains(call, 1, 0)),
    test("jsonb_contains", &[JSONB, JSONB], |call| contains(call, 0, 1)),
    test("?", &[JSONB, TEXT], |call| ok(has_key(call.jsonb(0)?, call.text(1)?))),
    test("?|", &[JSONB, TEXT_ARRAY], has_any_key),
    test("?&", &[JSONB, TEXT_ARRAY], has_all_keys),
    // For drivers that take a question mark for a parameter.
    test("jsonb_exists", &[JSONB, TEXT], |call| ok(has_key(call.jsonb(0)?, call.text(1)?))),
    test("jsonb_exists_any", &[JSONB, TEXT_ARRAY], has_any_key),
    test("jsonb_exists_all", &[JSONB, TEXT_ARRAY], has_all_keys),
];

const fn test(
    name: &'static str,
    params: &'static [Param],
    body: fn(&Call) -> Result<Datum>,
) -> Function {
    scalar(name, params, BOOL, body).infallible()
}

/// Only at the top level does an array contain a bare scalar.
fn contains(call: &Call, whole: usize, part: usize) -> Result<Datum> {
    let (whole, part, pace) = (call.jsonb(whole)?, call.jsonb(part)?, &call.pace());
    ok(match (whole, part) {
        (_, Jsonb::Array(_) | Jsonb::Object(_)) => includes(whole, part, pace)?,
        (Jsonb::Array(items), scalar) => pace.any(items, |item| includes(item, scalar, pace))?,
        _ => includes(whole, part, pace)?,
    })
}

fn includes(whole: &Jsonb, part: &Jsonb, pace: &Pace) -> Result<bool> {
    match (whole, part) {
        (Jsonb::Object(members), Jsonb::Object(wanted)) => pace.all(wanted, |(key, value)| {
            Jsonb::search(members, key)
                .map_or(Ok(false), |at| includes(&members[at].1, value, pace))
        }),
        (Jsonb::Array(items), Jsonb::Array(wanted)) => {
            pace.all(wanted, |value| pace.any(items, |item| includes(item, value, pace)))
        }
        _ => Ok(whole.compare(part).is_eq()),
    }
}

/// A string counts as a key, alone or as an element of an array.
fn has_key(document: &Jsonb, key: &str) -> bool {
    let items = match document {
        Jsonb::Object(members) => return Jsonb::search(members, key).is_ok(),
        Jsonb::Array(items) => items.as_slice(),
        scalar => slice::from_ref(scalar),
    };
    items.iter().any(|item| matches!(item, Jsonb::String(text) if text == key))
}

fn has_any_key(call: &Call) -> Result<Datum> {
    ok(names_key(call, true)?)
}

fn has_all_keys(call: &Call) -> Result<Datum> {
    ok(!names_key(call, false)?)
}

/// Whether `(document, keys)` names a key that the document has, or one that it lacks.
fn names_key(call: &Call, is_present: bool) -> Result<bool> {
    let (document, keys, pace) = (call.jsonb(0)?, call.array(1)?, call.pace());
    let work = if let Jsonb::Array(items) = document { items.len() } else { 0 };
    pace.any(keys.items.iter().filter_map(Datum::as_str), |key| {
        pace.step(work).map(|()| has_key(document, key) == is_present)
    })
}
