//! Containment and existence in `jsonb`.

use std::slice;

use crate::expr::prelude::*;
use crate::types::Jsonb;

pub static FUNCTIONS: &[Function] = &[
    test("@>", &[JSONB, JSONB], |call| ok(contains(call.jsonb(0)?, call.jsonb(1)?))),
    test("<@", &[JSONB, JSONB], |call| ok(contains(call.jsonb(1)?, call.jsonb(0)?))),
    test("jsonb_contains", &[JSONB, JSONB], |call| ok(contains(call.jsonb(0)?, call.jsonb(1)?))),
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
fn contains(whole: &Jsonb, part: &Jsonb) -> bool {
    match (whole, part) {
        (_, Jsonb::Array(_) | Jsonb::Object(_)) => includes(whole, part),
        (Jsonb::Array(items), scalar) => items.iter().any(|item| includes(item, scalar)),
        _ => includes(whole, part),
    }
}

fn includes(whole: &Jsonb, part: &Jsonb) -> bool {
    match (whole, part) {
        (Jsonb::Object(members), Jsonb::Object(wanted)) => wanted.iter().all(|(key, value)| {
            Jsonb::search(members, key).is_ok_and(|at| includes(&members[at].1, value))
        }),
        (Jsonb::Array(items), Jsonb::Array(wanted)) => {
            wanted.iter().all(|value| items.iter().any(|item| includes(item, value)))
        }
        _ => whole.compare(part).is_eq(),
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
    let (document, keys) = (call.jsonb(0)?, call.array(1)?);
    ok(keys.items.iter().filter_map(Datum::as_str).any(|key| has_key(document, key)))
}

fn has_all_keys(call: &Call) -> Result<Datum> {
    let (document, keys) = (call.jsonb(0)?, call.array(1)?);
    ok(keys.items.iter().filter_map(Datum::as_str).all(|key| has_key(document, key)))
}
