//! Functions of text. Positions count characters from 1. Under the C locale only ASCII has case.

use std::ops::Range;

use hashbrown::HashSet;
use smol_str::{SmolStr, StrExt};

use crate::expr::Expr;
use crate::expr::cast::{cast, out_of_range};
use crate::expr::prelude::*;
use crate::types::Locale;

/// A longer set of characters to trim is hashed.
const SHORT_SET_BYTES: usize = 64;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("||", &[TEXT, TEXT], TEXT, join),
    // Zoned, because the other side may be or may hold a timestamptz.
    scalar("||", &[ANY_NON_ARRAY, TEXT], TEXT, cast_and_join).zoned(),
    scalar("||", &[TEXT, ANY_NON_ARRAY], TEXT, cast_and_join).zoned(),
    scalar("length", &[TEXT], INT4, length).infallible(),
    scalar("char_length", &[TEXT], INT4, length).infallible(),
    scalar("character_length", &[TEXT], INT4, length).infallible(),
    scalar("octet_length", &[TEXT], INT4, |call| count(call.text(0)?.len())).infallible(),
    scalar("octet_length", &[BPCHAR], INT4, |call| count(call.text(0)?.len())).infallible(),
    scalar("bit_length", &[TEXT], INT4, |call| count(call.text(0)?.len() * 8)),
    scalar("lower", &[TEXT], TEXT, lower).infallible(),
    scalar("upper", &[TEXT], TEXT, upper).infallible(),
    scalar("initcap", &[TEXT], TEXT, initcap).infallible(),
    scalar("btrim", &[TEXT, TEXT], TEXT, |call| ok(call.text(0)?.trim_matches(trimmed(call)?)))
        .optional(1)
        .infallible(),
    scalar("ltrim", &[TEXT, TEXT], TEXT, |call| {
        ok(call.text(0)?.trim_start_matches(trimmed(call)?))
    })
    .optional(1)
    .infallible(),
    scalar("rtrim", &[TEXT, TEXT], TEXT, |call| ok(call.text(0)?.trim_end_matches(trimmed(call)?)))
        .optional(1)
        .infallible(),
    scalar("lpad", &[TEXT, INT4, TEXT], TEXT, |call| pad(call, |text, fill| [fill, text]))
        .optional(1),
    scalar("rpad", &[TEXT, INT4, TEXT], TEXT, |call| pad(call, |text, fill| [text, fill]))
        .optional(1),
    scalar("substr", &[TEXT, INT4, INT4], TEXT, substring)
        .optional(1)
        .infallible_if(has_sound_length),
    scalar("substring", &[TEXT, INT4, INT4], TEXT, substring)
        .optional(1)
        .infallible_if(has_sound_length),
    scalar("overlay", &[TEXT, TEXT, INT4, INT4], TEXT, overlay).optional(1),
    scalar("left", &[TEXT, INT4], TEXT, left).infallible(),
    scalar("right", &[TEXT, INT4], TEXT, right).infallible(),
    scalar("position", &[TEXT, TEXT], INT4, position).infallible(),
    scalar("strpos", &[TEXT, TEXT], INT4, position).infallible(),
    scalar("starts_with", &[TEXT, TEXT], BOOL, starts_with)
        .infallible()
        .with_text_prefix(str::to_owned),
    scalar("^@", &[TEXT, TEXT], BOOL, starts_with).infallible().with_text_prefix(str::to_owned),
    scalar("replace", &[TEXT, TEXT, TEXT], TEXT, replace),
    scalar("translate", &[TEXT, TEXT, TEXT], TEXT, translate),
    scalar("reverse", &[TEXT], TEXT, |call| ok(SmolStr::from_iter(call.text(0)?.chars().rev()))),
    scalar("repeat", &[TEXT, INT4], TEXT, repeat),
    scalar("split_part", &[TEXT, TEXT, INT4], TEXT, split_part),
    scalar("string_to_array", &[TEXT, TEXT, TEXT], TEXT_ARRAY, |call| {
        ok(split(call)?.map(Datum::array))
    })
    .optional(1)
    .takes_nulls(),
    set("string_to_table", &[TEXT, TEXT, TEXT], &[TEXT], |call| {
        column_of(split(call)?.unwrap_or_default())
    })
    .optional(1)
    .takes_nulls(),
    scalar("ascii", &[TEXT], INT4, |call| ok(call.text(0)?.chars().next().map_or(0, |c| c as i32))),
    scalar("chr", &[INT4], TEXT, chr).partial(),
    scalar("to_hex", &[INT4], TEXT, |call| ok(format!("{:x}", call.int4(0)?))),
    scalar("to_hex", &[INT8], TEXT, |call| ok(format!("{:x}", call.int8(0)?))),
];

pub(super) fn count(count: usize) -> Result<Datum> {
    ok(i32::try_from(count).map_err(|_| out_of_range(DataType::Int4))?)
}

/// The byte at which the first `chars` characters end, or the end of the text.
pub(super) fn byte_offset(text: &str, chars: usize) -> usize {
    let prefix = &text.as_bytes()[..chars.min(text.len())];
    if prefix.is_ascii() {
        return prefix.len();
    }
    text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset)
}

fn non_negative(value: impl Into<i64>) -> usize {
    value.into().try_into().unwrap_or(0)
}

fn concatenate(call: &Call, parts: &[&str]) -> Result<Datum> {
    call.check_size(parts.iter().map(|part| part.len()).sum())?;
    ok(SmolStr::from_iter(parts.iter().copied()))
}

fn join(call: &Call) -> Result<Datum> {
    concatenate(call, &[call.text(0)?, call.text(1)?])
}

fn cast_and_join(call: &Call) -> Result<Datum> {
    let side =
        |index| cast(call.arg(index).clone(), call.arg_type(index), DataType::Text, call.env);
    concatenate(
        call,
        &[side(0)?.as_str().unwrap_or_default(), side(1)?.as_str().unwrap_or_default()],
    )
}

fn length(call: &Call) -> Result<Datum> {
    count(call.text(0)?.chars().count())
}

fn lower(call: &Call) -> Result<Datum> {
    match (Locale::current(), call.text(0)?) {
        (locale, text) if locale.is_ascii_enough(text) => ok(text.to_ascii_lowercase_smolstr()),
        (locale, text) => ok(&*locale.lower(text)),
    }
}

fn upper(call: &Call) -> Result<Datum> {
    match (Locale::current(), call.text(0)?) {
        (locale, text) if locale.is_ascii_enough(text) => ok(text.to_ascii_uppercase_smolstr()),
        (locale, text) => ok(locale.upper(text)),
    }
}

fn initcap(call: &Call) -> Result<Datum> {
    let (locale, mut is_in_word) = (Locale::current(), false);
    let recase = |letter: char| {
        let was_in_word = std::mem::replace(&mut is_in_word, locale.is_alphanumeric(letter));
        if was_in_word { locale.lower_char(letter) } else { locale.upper_char(letter) }
    };
    ok(SmolStr::from_iter(call.text(0)?.chars().map(recase)))
}

fn trimmed<'a>(call: &Call<'a>) -> Result<impl Fn(char) -> bool + use<'a>> {
    let unwanted = call.optional(1, Call::text)?.unwrap_or(" ");
    let set = (unwanted.len() > SHORT_SET_BYTES).then(|| {
        unwanted.chars().fold(HashSet::new(), |mut set, letter| {
            set.insert(letter);
            set
        })
    });
    Ok(move |letter| {
        set.as_ref().map_or_else(|| unwanted.contains(letter), |set| set.contains(&letter))
    })
}

fn pad(call: &Call, arrange: for<'a> fn(&'a str, &'a str) -> [&'a str; 2]) -> Result<Datum> {
    let (text, width) = (call.text(0)?, non_negative(call.int4(1)?));
    let fill = call.optional(2, Call::text)?.unwrap_or(" ");
    call.check_size(width * fill.chars().map(char::len_utf8).max().unwrap_or(1))?;
    let text = &text[..byte_offset(text, width)];
    let fill: String = fill.chars().cycle().take(width - text.chars().count()).collect();
    concatenate(call, &arrange(text, &fill))
}

/// What `substring(value, start [, length])` keeps, counted from 0. It may pass the value's end.
pub(super) fn substring_range(call: &Call) -> Result<Range<usize>> {
    let start = call.integer(1)? - 1;
    let end = match call.optional(2, Call::integer)? {
        Some(..0) => bail!(SubstringError, "negative substring length not allowed"),
        Some(length) => non_negative(start + length),
        None => usize::MAX,
    };
    Ok(non_negative(start)..end)
}

fn has_sound_length(args: &[Expr]) -> bool {
    args.get(2).is_none_or(|length| matches!(length.as_literal(), Some(Datum::Int4(0..))))
}

fn substring(call: &Call) -> Result<Datum> {
    let (text, range) = (call.text(0)?, substring_range(call)?);
    let rest = &text[byte_offset(text, range.start)..];
    ok(&rest[..byte_offset(rest, range.len())])
}

/// For `overlay(value, new, start [, length])`: where the kept head ends and the kept tail starts.
pub(super) fn overlay_bounds(call: &Call, new_length: usize) -> Result<(usize, usize)> {
    let start = call.integer(2)?;
    if start <= 0 {
        bail!(SubstringError, "negative substring length not allowed");
    }
    let end = start + call.optional(3, Call::integer)?.unwrap_or(new_length as i64);
    i32::try_from(end).map_err(|_| out_of_range(DataType::Int4))?;
    Ok((non_negative(start - 1), non_negative(end - 1)))
}

fn overlay(call: &Call) -> Result<Datum> {
    let (text, new) = (call.text(0)?, call.text(1)?);
    let (head, tail) = overlay_bounds(call, new.chars().count())?;
    concatenate(call, &[&text[..byte_offset(text, head)], new, &text[byte_offset(text, tail)..]])
}

fn left(call: &Call) -> Result<Datum> {
    let (text, wanted) = (call.text(0)?, call.integer(1)?);
    let kept = if wanted < 0 { text.chars().count() as i64 + wanted } else { wanted };
    ok(&text[..byte_offset(text, non_negative(kept))])
}

fn right(call: &Call) -> Result<Datum> {
    let (text, wanted) = (call.text(0)?, call.integer(1)?);
    let skipped = if wanted < 0 { -wanted } else { text.chars().count() as i64 - wanted };
    ok(&text[byte_offset(text, non_negative(skipped))..])
}

fn position(call: &Call) -> Result<Datum> {
    let text = call.text(0)?;
    count(text.find(call.text(1)?).map_or(0, |offset| text[..offset].chars().count() + 1))
}

fn starts_with(call: &Call) -> Result<Datum> {
    ok(call.text(0)?.starts_with(call.text(1)?))
}

fn replace(call: &Call) -> Result<Datum> {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    if old.is_empty() {
        return ok(text);
    }
    if new.len() > old.len() {
        call.check_size(text.len() + text.matches(old).count() * (new.len() - old.len()))?;
    }
    ok(text.replace(old, new))
}

fn translate(call: &Call) -> Result<Datum> {
    ok(translated(call, call.text(0)?, call.text(1)?)?)
}

/// Replaces the characters of `from` by those of the call's third argument.
pub(super) fn translated(call: &Call, text: &str, from: &str) -> Result<String> {
    let (to, pace, mut translated) = (call.text(2)?, call.pace(), String::new());
    for letter in text.chars() {
        pace.step(from.len())?;
        translated.extend(match from.chars().position(|candidate| candidate == letter) {
            Some(index) => to.chars().nth(index),
            None => Some(letter),
        });
    }
    Ok(translated)
}

fn repeat(call: &Call) -> Result<Datum> {
    let (text, times) = (call.text(0)?, non_negative(call.int4(1)?));
    call.check_size(text.len().saturating_mul(times))?;
    ok(text.repeat(times))
}

fn split_part(call: &Call) -> Result<Datum> {
    let (text, delimiter, field) = (call.text(0)?, call.text(1)?, call.integer(2)?);
    let part = match field {
        0 => bail!(InvalidParameterValue, "field position must not be zero"),
        _ if delimiter.is_empty() => (field.abs() == 1).then_some(text),
        1.. => text.split(delimiter).nth(non_negative(field - 1)),
        // Splitting from the end would cut elsewhere if the delimiter overlaps itself.
        _ => usize::try_from(text.split(delimiter).count() as i64 + field)
            .ok()
            .and_then(|index| text.split(delimiter).nth(index)),
    };
    ok(part.unwrap_or_default())
}

/// `(text, delimiter [, null_text])`. A NULL delimiter cuts after every character.
fn split(call: &Call) -> Result<Option<Vec<Datum>>> {
    let Some(text) = call.optional(0, Call::text)? else { return Ok(None) };
    let null_text = call.optional(2, Call::text)?;
    let field = |part: &str| ok((Some(part) != null_text).then_some(part));
    Ok(Some(match call.optional(1, Call::text)? {
        _ if text.is_empty() => Vec::new(),
        None => call.gather(text.split_inclusive(|_: char| true).map(field))?,
        Some("") => vec![field(text)?],
        Some(delimiter) => call.gather(text.split(delimiter).map(field))?,
    }))
}

fn chr(call: &Call) -> Result<Datum> {
    let code = call.int4(0)?;
    match char::from_u32(code.cast_unsigned()) {
        _ if code < 0 => bail!(InvalidParameterValue, "character number must be positive"),
        Some('\0') => bail!(ProgramLimitExceeded, "null character not permitted"),
        Some(letter) => ok(SmolStr::from_iter([letter])),
        None if code > char::MAX as i32 => {
            bail!(ProgramLimitExceeded, "requested character too large for encoding: {code}")
        }
        None => bail!(ProgramLimitExceeded, "requested character not valid for encoding: {code}"),
    }
}
