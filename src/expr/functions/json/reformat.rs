//! A document without its null members, or indented.

use std::iter;

use super::document;
use super::node::tokens;
use crate::expr::prelude::*;
use crate::types::Jsonb;
use crate::types::json::{Quoted, unquote};

pub static FUNCTIONS: &[Function] = &[
    scalar("json_strip_nulls", &[JSON], JSON, strip_nulls_from_text),
    scalar("jsonb_strip_nulls", &[JSONB], JSONB, |call| {
        let mut value = call.jsonb(0)?.clone();
        strip_nulls(&mut value);
        document(value)
    }),
    scalar("jsonb_pretty", &[JSONB], TEXT, pretty),
];

fn strip_nulls(value: &mut Jsonb) {
    match value {
        Jsonb::Array(items) => items.iter_mut().for_each(strip_nulls),
        Jsonb::Object(members) => members.retain_mut(|(_, value)| {
            strip_nulls(value);
            *value != Jsonb::Null
        }),
        _ => {}
    }
}

/// Drops the spaces too, and writes each string with the fewest escapes.
fn strip_nulls_from_text(call: &Call) -> Result<Datum> {
    let tokens: Vec<_> = tokens(call.json(0)?).map(|(_, token)| token).collect();
    let (mut rest, mut out) = (tokens.as_slice(), String::new());
    loop {
        rest = match rest {
            [] => return Ok(Datum::Json(out.into())),
            [_, ":", "null", rest @ ..] | [",", rest @ ..] => rest,
            [token, rest @ ..] => {
                let follows_value = !out.is_empty() && !out.ends_with(['[', '{', ':']);
                if follows_value && !matches!(*token, "]" | "}" | ":") {
                    out.push(',');
                }
                if token.starts_with('"') {
                    out.push_str(&Quoted(&unquote(token)?).to_string());
                } else {
                    out.push_str(token);
                }
                rest
            }
        };
    }
}

fn pretty(call: &Call) -> Result<Datum> {
    const INDENT: usize = 4;
    let text = call.jsonb(0)?.to_string();
    let (mut out, mut depth, mut previous) = (String::new(), 0, "");
    for (_, token) in tokens(&text) {
        let closes = matches!(token, "]" | "}");
        depth -= usize::from(closes);
        if closes || matches!(previous, "[" | "{" | ",") {
            call.check_size(out.len())?;
            out.push('\n');
            out.extend(iter::repeat_n(' ', depth * INDENT));
        } else if previous == ":" {
            out.push(' ');
        }
        out.push_str(token);
        depth += usize::from(matches!(token, "[" | "{"));
        previous = token;
    }
    ok(out)
}
