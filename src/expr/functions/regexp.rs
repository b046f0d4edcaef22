//! The operators and functions of regular expressions.

use std::ops::Range;
use std::rc::Rc;

use super::like::similar_to_regex;
use super::string::{byte_offset, count};
use crate::expr::prelude::*;
use crate::expr::regex::{Match, Options, Regex};

pub(super) static FUNCTIONS: &[Function] = &[
    operator("~", &[TEXT, TEXT], |call| ok(is_match(call, "")?)).with_text_prefix(fixed_prefix),
    operator("~", &[BPCHAR, TEXT], |call| ok(is_match(call, "")?)),
    operator("!~", &[TEXT, TEXT], |call| ok(!is_match(call, "")?)),
    operator("!~", &[BPCHAR, TEXT], |call| ok(!is_match(call, "")?)),
    operator("~*", &[TEXT, TEXT], |call| ok(is_match(call, "i")?)),
    operator("~*", &[BPCHAR, TEXT], |call| ok(is_match(call, "i")?)),
    operator("!~*", &[TEXT, TEXT], |call| ok(!is_match(call, "i")?)),
    operator("!~*", &[BPCHAR, TEXT], |call| ok(!is_match(call, "i")?)),
    scalar("regexp_like", &[TEXT, TEXT, TEXT], BOOL, |call| {
        ok(is_match(call, local_flags(call, 2, "regexp_like")?)?)
    })
    .optional(1),
    scalar("substring", &[TEXT, TEXT], TEXT, |call| substring(call.text(0)?, call.text(1)?)),
    scalar("substring", &[TEXT, TEXT, TEXT], TEXT, |call| {
        substring(call.text(0)?, &similar_to_regex(call.text(1)?, call.text(2)?)?)
    }),
    scalar("regexp_count", &[TEXT, TEXT, INT4, TEXT], INT4, regexp_count).optional(2),
    scalar("regexp_instr", &[TEXT, TEXT, INT4, INT4, INT4, TEXT, INT4], INT4, regexp_instr)
        .optional(5),
    scalar("regexp_substr", &[TEXT, TEXT, INT4, INT4, TEXT, INT4], TEXT, regexp_substr).optional(4),
    scalar("regexp_match", &[TEXT, TEXT, TEXT], TEXT_ARRAY, regexp_match).optional(1),
    set("regexp_matches", &[TEXT, TEXT, TEXT], &[TEXT_ARRAY], regexp_matches).optional(1),
    scalar("regexp_replace", &[TEXT, TEXT, TEXT, TEXT], TEXT, regexp_replace).optional(1),
    scalar("regexp_replace", &[TEXT, TEXT, TEXT, INT4, INT4, TEXT], TEXT, |call| {
        replace(call, flags(call, 5)?, start(call, 3)?, option(call, 4, "n", 0)?.unwrap_or(1))
    })
    .optional(2),
    scalar("regexp_split_to_array", &[TEXT, TEXT, TEXT], TEXT_ARRAY, |call| {
        split(call, "regexp_split_to_array").map(Datum::array)
    })
    .optional(1),
    set("regexp_split_to_table", &[TEXT, TEXT, TEXT], &[TEXT], |call| {
        column_of(split(call, "regexp_split_to_table")?)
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
        let regex = pattern.map(|pattern| Regex::cached(pattern, Options::default()));
        // Only the backtracking engine can give up on a text.
        regex.is_some_and(|regex| matches!(regex.as_deref(), Ok(Regex::Automaton { .. })))
    })
}

/// The pattern of a call that begins `(text, pattern`. In the overloads for `citext` it ignores
/// case, unless the flags say otherwise.
fn regex(call: &Call, flags: &str) -> Result<Rc<Regex>> {
    let options = match call.arg(0) {
        Datum::Citext(_) => Options::parse(&format!("i{flags}"))?,
        _ => Options::parse(flags)?,
    };
    Regex::cached(call.text(1)?, options)
}

pub(super) fn regexp_match(call: &Call) -> Result<Datum> {
    ok(groups_of_matches(call, local_flags(call, 2, "regexp_match")?)?.pop())
}

pub(super) fn regexp_matches(call: &Call) -> Result<Rows> {
    column_of(groups_of_matches(call, flags(call, 2)?)?)
}

pub(super) fn regexp_replace(call: &Call) -> Result<Datum> {
    let flags = flags(call, 3)?;
    replace(call, flags, Some(0), usize::from(!flags.contains('g')))
}

fn flags<'a>(call: &Call<'a>, index: usize) -> Result<&'a str> {
    Ok(call.optional(index, Call::text)?.unwrap_or_default())
}

/// The flags of a function that has no use for `g`.
fn local_flags<'a>(call: &Call<'a>, index: usize, function: &str) -> Result<&'a str> {
    let flags = flags(call, index)?;
    if flags.contains('g') {
        bail!(InvalidParameterValue, "{function}() does not support the \"global\" option");
    }
    Ok(flags)
}

fn option(call: &Call, index: usize, name: &str, least: i32) -> Result<Option<usize>> {
    match call.optional(index, Call::int4)? {
        Some(value) if value < least => {
            bail!(InvalidParameterValue, "invalid value for parameter \"{name}\": {value}")
        }
        value => Ok(value.map(|value| value as usize)),
    }
}

/// The byte at which to begin searching, unless that is beyond the text's end.
fn start(call: &Call, index: usize) -> Result<Option<usize>> {
    let (text, skipped) = (call.text(0)?, option(call, index, "start", 1)?.unwrap_or(1) - 1);
    Ok((skipped == 0 || skipped <= text.chars().count()).then(|| byte_offset(text, skipped)))
}

/// The search for each match may read all the rest of the text.
fn matches<'a>(
    call: &Call<'a>,
    regex: &'a Regex,
    text: &'a str,
    start: Option<usize>,
) -> impl Iterator<Item = Result<Match>> + use<'a> {
    let (matches, pace) =
        (start.into_iter().flat_map(|start| regex.matches(text, start)), call.pace());
    matches.map(move |found| pace.step(text.len()).and(found))
}

fn group_text<'a>(text: &'a str, found: &Match, group: usize) -> Option<&'a str> {
    text.get(found.group(group)?)
}

/// The plain characters that follow a pattern's `^`, if it has no alternatives.
fn fixed_prefix(pattern: &str) -> String {
    let Some(rest) = pattern.strip_prefix('^').filter(|it| !it.contains('|')) else {
        return String::new();
    };
    // psql and SIMILAR TO put the whole pattern in a group.
    let group = rest.strip_prefix("(?:").or(rest.strip_prefix('('));
    let group = group.and_then(|it| it.strip_suffix(")$")).filter(|it| !it.contains(['(', ')']));
    let rest = group.unwrap_or(rest);
    let (plain, rest) =
        rest.split_at(rest.find(|it| r"\^$.[](){}*+?".contains(it)).unwrap_or(rest.len()));
    let mut prefix = plain.to_owned();
    // A quantifier applies to the last character, even after a comment.
    if rest.starts_with(['*', '?', '{', '(']) {
        prefix.pop();
    }
    prefix
}

pub(super) fn is_match(call: &Call, flags: &str) -> Result<bool> {
    regex(call, flags)?.is_match(call.text(0)?)
}

fn substring(text: &str, pattern: &str) -> Result<Datum> {
    let regex = Regex::cached(pattern, Options::default())?;
    let found = regex.matches(text, 0).next().transpose()?;
    ok(found.and_then(|found| group_text(text, &found, 1)))
}

fn regexp_count(call: &Call) -> Result<Datum> {
    let regex = regex(call, local_flags(call, 3, "regexp_count")?)?;
    let mut matches = matches(call, &regex, call.text(0)?, start(call, 2)?);
    count(matches.try_fold(0, |total, found| found.map(|_| total + 1))?)
}

/// For `(text, pattern, start, n, ..)` that ends in `flags, subexpr`: the place of that group in
/// the nth match.
fn locate(call: &Call, flags_index: usize, function: &str) -> Result<Option<Range<usize>>> {
    let (start, nth) = (start(call, 2)?, option(call, 3, "n", 1)?.unwrap_or(1));
    let group = option(call, flags_index + 1, "subexpr", 0)?.unwrap_or(0);
    let regex = regex(call, local_flags(call, flags_index, function)?)?;
    for (found, ordinal) in matches(call, &regex, call.text(0)?, start).zip(1..) {
        let found = found?;
        if ordinal == nth {
            return Ok(found.group(group));
        }
    }
    Ok(None)
}

fn regexp_instr(call: &Call) -> Result<Datum> {
    let wants_end = match option(call, 4, "endoption", 0)? {
        Some(value @ 2..) => {
            bail!(InvalidParameterValue, "invalid value for parameter \"endoption\": {value}")
        }
        value => value == Some(1),
    };
    let Some(place) = locate(call, 5, "regexp_instr")? else { return count(0) };
    count(call.text(0)?[..if wants_end { place.end } else { place.start }].chars().count() + 1)
}

fn regexp_substr(call: &Call) -> Result<Datum> {
    let text = call.text(0)?;
    ok(locate(call, 4, "regexp_substr")?.map(|place| &text[place]))
}

/// An array for the first match or, with `g`, for each.
fn groups_of_matches(call: &Call, flags: &str) -> Result<Vec<Datum>> {
    let (text, regex) = (call.text(0)?, regex(call, flags)?);
    let groups = |found: Match| {
        let numbers = 1..=found.groups.len().max(1);
        Datum::array(numbers.map(|number| group_text(text, &found, number).into()).collect())
    };
    let limit = if flags.contains('g') { usize::MAX } else { 1 };
    call.gather(matches(call, &regex, text, Some(0)).take(limit).map(|found| found.map(groups)))
}

/// Replaces the nth match, or every match if `nth` is 0.
pub(super) fn replace(call: &Call, flags: &str, start: Option<usize>, nth: usize) -> Result<Datum> {
    let (text, regex, replacement) = (call.text(0)?, regex(call, flags)?, call.text(2)?);
    let mut output = String::new();
    let mut copied = 0;
    let limit = if nth == 0 { usize::MAX } else { nth };
    for (found, ordinal) in matches(call, &regex, text, start).take(limit).zip(1..) {
        let found = found?;
        if ordinal >= nth {
            output.push_str(&text[copied..found.whole.start]);
            expand(call, replacement, text, &found, &mut output)?;
            copied = found.whole.end;
        }
    }
    ok(output + &text[copied..])
}

/// Appends a replacement, in which `\1` to `\9` are groups and `\&` is the whole match.
fn expand(
    call: &Call,
    mut replacement: &str,
    text: &str,
    found: &Match,
    output: &mut String,
) -> Result<()> {
    while let Some((plain, escape)) = replacement.split_once('\\') {
        let (inserted, escape_length) = match escape.as_bytes().first() {
            Some(b'1'..=b'9') if found.groups.is_empty() => (None, 1),
            Some(digit @ b'1'..=b'9') => (group_text(text, found, (digit - b'0').into()), 1),
            Some(b'&') => (group_text(text, found, 0), 1),
            Some(b'\\') => (Some("\\"), 1),
            _ => (Some("\\"), 0),
        };
        output.extend([plain, inserted.unwrap_or_default()]);
        call.check_size(output.len())?;
        replacement = &escape[escape_length..];
    }
    output.push_str(replacement);
    call.check_size(output.len())
}

/// An empty match does not cut at either end of the text, or right after another match.
pub(super) fn split(call: &Call, function: &str) -> Result<Vec<Datum>> {
    split_with(call, local_flags(call, 2, function)?)
}

pub(super) fn split_with(call: &Call, flags: &str) -> Result<Vec<Datum>> {
    let (text, regex) = (call.text(0)?, regex(call, flags)?);
    let mut parts = Vec::new();
    let mut part_start = 0;
    for found in matches(call, &regex, text, Some(0)) {
        let cut = found?.whole;
        if cut.start < text.len() && cut.end > part_start {
            parts.push(Datum::text(&text[part_start..cut.start]));
            call.check_size(size_of_val(&parts[..]))?;
            part_start = cut.end;
        }
    }
    parts.push(Datum::text(&text[part_start..]));
    Ok(parts)
}
