//! LIKE and ILIKE, and the rewriting of their patterns and of SIMILAR TO's.

use memchr::{memchr, memchr2};

use super::bytea::bytea;
use crate::expr::prelude::*;
use crate::expr::room::Pace;
use crate::types::Locale;

/// `character` has overloads of its own because its padding takes part in the match.
pub(super) static FUNCTIONS: &[Function] = &[
    operator("~~", &[TEXT, TEXT], |call| ok(like(call, Mode::Text)?))
        .with_text_prefix(fixed_prefix),
    operator("~~", &[BPCHAR, TEXT], |call| ok(like(call, Mode::Text)?)),
    scalar("~~", &[BYTEA, BYTEA], BOOL, |call| ok(like(call, Mode::Bytes)?)),
    operator("!~~", &[TEXT, TEXT], |call| ok(!like(call, Mode::Text)?)),
    operator("!~~", &[BPCHAR, TEXT], |call| ok(!like(call, Mode::Text)?)),
    scalar("!~~", &[BYTEA, BYTEA], BOOL, |call| ok(!like(call, Mode::Bytes)?)),
    operator("~~*", &[TEXT, TEXT], |call| ok(like(call, Mode::Caseless)?)),
    operator("~~*", &[BPCHAR, TEXT], |call| ok(like(call, Mode::Caseless)?)),
    operator("!~~*", &[TEXT, TEXT], |call| ok(!like(call, Mode::Caseless)?)),
    operator("!~~*", &[BPCHAR, TEXT], |call| ok(!like(call, Mode::Caseless)?)),
    scalar("like_escape", &[TEXT, TEXT], TEXT, |call| {
        let pattern = with_backslashes(call.text(0)?.chars(), escape_of(call.text(1)?.chars())?);
        ok(String::from_iter(pattern))
    }),
    scalar("like_escape", &[BYTEA, BYTEA], BYTEA, |call| {
        let escape = escape_of(call.bytes(1)?.iter().copied())?;
        bytea(&with_backslashes(call.bytes(0)?.iter().copied(), escape))
    }),
    scalar("similar_to_escape", &[TEXT, TEXT], TEXT, |call| {
        ok(similar_to_regex(call.text(0)?, call.optional(1, Call::text)?.unwrap_or("\\"))?)
    })
    .optional(1),
];

pub(super) const fn operator(
    name: &'static str,
    params: &'static [Param],
    body: ScalarBody,
) -> Function {
    scalar(name, params, BOOL, body).infallible_if(|args| {
        let pattern = args[1].as_literal().and_then(Datum::as_str);
        pattern.is_some_and(|pattern| !pattern.ends_with('\\'))
    })
}

/// The characters before a pattern's first wildcard.
fn fixed_prefix(pattern: &str) -> String {
    let mut chars = pattern.chars();
    let literal = || match chars.next()? {
        '%' | '_' => None,
        '\\' => chars.next(),
        other => Some(other),
    };
    std::iter::from_fn(literal).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Text,
    Caseless,
    Bytes,
}

fn like(call: &Call, mode: Mode) -> Result<bool> {
    if mode == Mode::Bytes {
        return matches(call.bytes(0)?, call.bytes(1)?, mode, call.pace());
    }
    let (text, pattern, locale) = (call.text(0)?, call.text(1)?, Locale::current());
    if mode == Mode::Text || locale.is_ascii_enough(text) && locale.is_ascii_enough(pattern) {
        return matches(text.as_bytes(), pattern.as_bytes(), mode, call.pace());
    }
    let (text, pattern) = (locale.lower(text), locale.lower(pattern));
    matches(text.as_bytes(), pattern.as_bytes(), Mode::Text, call.pace())
}

pub(super) fn caseless_like(call: &Call) -> Result<bool> {
    like(call, Mode::Caseless)
}

/// On a mismatch only the last `%` need take one more character, so there is no recursion.
fn matches(mut text: &[u8], mut pattern: &[u8], mode: Mode, pace: Pace) -> Result<bool> {
    let mut retry = None;
    loop {
        match (pattern, text) {
            ([b'%'], _) | ([], []) => return Ok(true),
            ([b'%', rest @ ..], _) => {
                (text, pattern) = (seek(text, rest, mode), rest);
                retry = Some((text, pattern));
            }
            (_, []) => return Ok(false),
            ([b'\\'], _) => {
                bail!(InvalidEscapeSequence, "LIKE pattern must not end with escape character")
            }
            ([b'_', rest @ ..], _) => (text, pattern) = (skip_character(text, mode), rest),
            _ => {
                let literal = pattern.strip_prefix(b"\\").unwrap_or(pattern);
                let is_match = literal.first().is_some_and(|wanted| {
                    *wanted == text[0]
                        || (mode == Mode::Caseless && wanted.eq_ignore_ascii_case(&text[0]))
                });
                if is_match {
                    (text, pattern) = (&text[1..], &literal[1..]);
                    continue;
                }
                let Some((tried, rest)) = retry else { return Ok(false) };
                pace.step(tried.len() - text.len() + 1)?;
                (text, pattern) = (seek(skip_character(tried, mode), rest, mode), rest);
                retry = Some((text, pattern));
            }
        }
    }
}

fn skip_character(text: &[u8], mode: Mode) -> &[u8] {
    let width = match text.first() {
        Some(lead) if mode != Mode::Bytes => lead.leading_ones().max(1) as usize,
        _ => 1,
    };
    text.get(width..).unwrap_or_default()
}

/// Skips to where the pattern could begin to match.
fn seek<'a>(text: &'a [u8], pattern: &[u8], mode: Mode) -> &'a [u8] {
    let found = match pattern.first() {
        None | Some(b'%' | b'_' | b'\\') => Some(0),
        Some(first) if mode == Mode::Caseless => {
            memchr2(first.to_ascii_lowercase(), first.to_ascii_uppercase(), text)
        }
        Some(first) => memchr(*first, text),
    };
    &text[found.unwrap_or(text.len())..]
}

fn escape_of<T>(mut units: impl Iterator<Item = T>) -> Result<Option<T>> {
    match (units.next(), units.next()) {
        (escape, None) => Ok(escape),
        _ => Err(sql_error!(InvalidEscapeSequence, "invalid escape string")
            .with_hint("Escape string must be empty or one character.")),
    }
}

/// The same LIKE pattern with the backslash as its escape character.
fn with_backslashes<T: Copy + PartialEq + From<u8>>(
    mut pattern: impl Iterator<Item = T>,
    escape: Option<T>,
) -> Vec<T> {
    let backslash = T::from(b'\\');
    let mut rewritten = Vec::new();
    while let Some(unit) = pattern.next() {
        if Some(unit) == escape {
            rewritten.push(backslash);
            rewritten.extend(pattern.next());
        } else {
            rewritten.extend((unit == backslash).then_some(backslash));
            rewritten.push(unit);
        }
    }
    rewritten
}

/// The regular expression for a SIMILAR TO pattern. What lies between two escaped double quotes
/// becomes its only capturing group, for `substring`.
pub(super) fn similar_to_regex(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_of(escape.chars())?;
    let mut separators = ["){1,1}?(", "){1,1}(?:"].into_iter();
    let mut regex = String::from("^(?:");
    let mut letters = pattern.chars().peekable();
    let mut bracket_depth = 0_usize;
    while let Some(letter) = letters.next() {
        match letter {
            _ if Some(letter) == escape => match letters.next() {
                Some('"') if bracket_depth == 0 => {
                    regex.push_str(separators.next().ok_or_else(|| {
                        sql_error!(
                            InvalidUseOfEscapeCharacter,
                            "SQL regular expression may not contain more than two \
                         escape-double-quote separators"
                        )
                    })?)
                }
                Some(escaped) => regex.extend(['\\', escaped]),
                None => {}
            },
            '\\' => regex.push_str("\\\\"),
            '[' => {
                regex.push('[');
                if bracket_depth == 0 {
                    // Right after the opening, a bracket is a member and does not close.
                    regex.extend(letters.next_if_eq(&'^'));
                    regex.extend(letters.next_if_eq(&']'));
                }
                bracket_depth += 1;
            }
            _ if bracket_depth > 0 => {
                bracket_depth -= usize::from(letter == ']');
                regex.push(letter);
            }
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '(' => regex.push_str("(?:"),
            '.' | '^' | '$' => regex.extend(['\\', letter]),
            _ => regex.push(letter),
        }
    }
    Ok(regex + ")$")
}
