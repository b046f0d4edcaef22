//! The overloads for `citext`, which match without regard to case. Any other function of text takes
//! a `citext` by an implicit cast.

use super::like::{self, caseless_like};
use super::regexp::{self, is_match};
use super::string::{count, translated};
use crate::expr::prelude::*;
use crate::types::Locale;

/// The flag that makes a regular expression stand for its own text.
const LITERAL: &str = "q";

pub(super) static FUNCTIONS: &[Function] = &[
    like::operator("~~", &[CITEXT, CITEXT], is_like),
    like::operator("~~", &[CITEXT, TEXT], is_like),
    like::operator("~~*", &[CITEXT, CITEXT], is_like),
    like::operator("~~*", &[CITEXT, TEXT], is_like),
    like::operator("!~~", &[CITEXT, CITEXT], is_unlike),
    like::operator("!~~", &[CITEXT, TEXT], is_unlike),
    like::operator("!~~*", &[CITEXT, CITEXT], is_unlike),
    like::operator("!~~*", &[CITEXT, TEXT], is_unlike),
    regexp::operator("~", &[CITEXT, CITEXT], matches),
    regexp::operator("~", &[CITEXT, TEXT], matches),
    regexp::operator("~*", &[CITEXT, CITEXT], matches),
    regexp::operator("~*", &[CITEXT, TEXT], matches),
    regexp::operator("!~", &[CITEXT, CITEXT], does_not_match),
    regexp::operator("!~", &[CITEXT, TEXT], does_not_match),
    regexp::operator("!~*", &[CITEXT, CITEXT], does_not_match),
    regexp::operator("!~*", &[CITEXT, TEXT], does_not_match),
    scalar("regexp_match", &[CITEXT, CITEXT, TEXT], TEXT_ARRAY, regexp::regexp_match).optional(1),
    set("regexp_matches", &[CITEXT, CITEXT, TEXT], &[TEXT_ARRAY], regexp::regexp_matches)
        .optional(1),
    scalar("regexp_replace", &[CITEXT, CITEXT, TEXT, TEXT], TEXT, regexp::regexp_replace)
        .optional(1),
    scalar("regexp_split_to_array", &[CITEXT, CITEXT, TEXT], TEXT_ARRAY, |call| {
        regexp::split(call, "regexp_split_to_array").map(Datum::array)
    })
    .optional(1),
    set("regexp_split_to_table", &[CITEXT, CITEXT, TEXT], &[TEXT], |call| {
        column_of(regexp::split(call, "regexp_split_to_table")?)
    })
    .optional(1),
    scalar("strpos", &[CITEXT, CITEXT], INT4, position).infallible(),
    scalar("replace", &[CITEXT, CITEXT, CITEXT], TEXT, |call| {
        regexp::replace(call, LITERAL, Some(0), 0)
    }),
    scalar("split_part", &[CITEXT, CITEXT, INT4], TEXT, split_part),
    scalar("translate", &[CITEXT, CITEXT, TEXT], TEXT, translate),
];

fn is_like(call: &Call) -> Result<Datum> {
    ok(caseless_like(call)?)
}

fn is_unlike(call: &Call) -> Result<Datum> {
    ok(!caseless_like(call)?)
}

fn matches(call: &Call) -> Result<Datum> {
    ok(is_match(call, "")?)
}

fn does_not_match(call: &Call) -> Result<Datum> {
    ok(!is_match(call, "")?)
}

fn position(call: &Call) -> Result<Datum> {
    let locale = Locale::current();
    let (text, wanted) = (locale.lower(call.text(0)?), locale.lower(call.text(1)?));
    count(text.find(&*wanted).map_or(0, |offset| text[..offset].chars().count() + 1))
}

/// Unlike that of text, this gives NULL for a part that does not exist.
fn split_part(call: &Call) -> Result<Datum> {
    let (parts, place) = (regexp::split_with(call, LITERAL)?, call.integer(2)? - 1);
    ok(usize::try_from(place).ok().and_then(|place| parts.into_iter().nth(place)))
}

/// The lower case is translated first, and the upper case in what that gives.
fn translate(call: &Call) -> Result<Datum> {
    let (locale, from) = (Locale::current(), call.text(1)?);
    let halfway = translated(call, call.text(0)?, &locale.lower(from))?;
    ok(translated(call, &halfway, &locale.upper(from))?)
}
