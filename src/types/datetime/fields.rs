//! The first step in reading a date, a time or an interval: cutting the text into fields by their
//! punctuation alone. What a field means depends on the others, and is decided later.

use super::calendar::{DAY_NAMES, MONTH_NAMES};
use crate::error::{Error, sql_error};
use crate::types::DataType;

const MAX_FIELDS: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field<'a> {
    /// `20240229`, `1.5`
    Number(&'a str),
    /// `2024-02-29`, `29-feb-2024`, and also `europe/paris`
    Date(&'a str),
    /// `12:30:00.5`
    Time(&'a str),
    /// `-08:00`, `+1.5`, `-infinity`
    Signed { is_negative: bool, text: &'a str },
    /// `feb`, `pm`, `days`
    Word(&'a str),
}

/// Why text could not be read. It becomes an [`Error`] once the text and its type are at hand.
#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    Syntax,
    FieldOverflow,
    /// The month and the day may have been swapped.
    MonthOrDayOverflow,
    OffsetOverflow,
    OutOfRange,
    UnknownZone(String),
}

impl Fault {
    pub(super) fn into_error(self, ty: DataType, text: &str) -> Error {
        match self {
            Self::Syntax => {
                let has_zone = matches!(ty, DataType::Timetz | DataType::Timestamptz);
                let name = if has_zone { &ty.to_string() } else { ty.name() };
                sql_error!(
                    InvalidDatetimeFormat,
                    "invalid input syntax for type {name}: \"{text}\""
                )
            }
            Self::FieldOverflow if ty == DataType::Interval => {
                sql_error!(IntervalFieldOverflow, "interval field value out of range: \"{text}\"")
            }
            Self::FieldOverflow => {
                sql_error!(DatetimeFieldOverflow, "date/time field value out of range: \"{text}\"")
            }
            Self::MonthOrDayOverflow => Self::FieldOverflow
                .into_error(ty, text)
                .with_hint("Perhaps you need a different \"datestyle\" setting."),
            Self::OffsetOverflow => sql_error!(
                InvalidTimeZoneDisplacementValue,
                "time zone displacement out of range: \"{text}\""
            ),
            Self::OutOfRange if ty == DataType::Interval => super::out_of_range("interval"),
            Self::OutOfRange => {
                let name = if ty == DataType::Date { "date" } else { "timestamp" };
                sql_error!(DatetimeFieldOverflow, "{name} out of range: \"{text}\"")
            }
            Self::UnknownZone(name) => {
                sql_error!(InvalidParameterValue, "time zone \"{name}\" not recognized")
            }
        }
    }
}

/// `text` is in lower case.
pub(super) fn split(mut text: &str) -> Result<Vec<Field<'_>>, Fault> {
    let mut fields = Vec::new();
    while let Some(first) = text.bytes().next() {
        let (field, rest) = match first {
            b'0'..=b'9' | b'.' => numeric_field(text),
            b'a'..=b'z' => word_field(text),
            b'+' | b'-' => signed_field(text)?,
            _ if first.is_ascii_whitespace() || first.is_ascii_punctuation() => {
                text = &text[1..];
                continue;
            }
            _ => return Err(Fault::Syntax),
        };
        if fields.len() == MAX_FIELDS {
            return Err(Fault::Syntax);
        }
        fields.push(field);
        text = rest;
    }
    Ok(fields)
}

/// Where the run of accepted bytes that starts at `from` ends.
fn run(text: &str, from: usize, accepts: impl Fn(u8) -> bool) -> usize {
    from + text.bytes().skip(from).take_while(|byte| accepts(*byte)).count()
}

fn cut<'a>(text: &'a str, end: usize, kind: fn(&'a str) -> Field<'a>) -> (Field<'a>, &'a str) {
    (kind(&text[..end]), &text[end..])
}

fn numeric_field(text: &str) -> (Field<'_>, &str) {
    let digits_from = |from| run(text, from, |byte| byte.is_ascii_digit());
    let end = digits_from(0);
    match text.as_bytes().get(end).copied() {
        Some(b':') => {
            cut(text, run(text, end, |byte| matches!(byte, b'0'..=b':' | b'.')), Field::Time)
        }
        Some(b'.') if end == 0 => cut(text, digits_from(1), Field::Number),
        Some(separator @ (b'-' | b'/' | b'.')) => {
            let second_end = digits_from(end + 1);
            if second_end == end + 1 {
                let end = run(text, end, |byte| byte.is_ascii_alphanumeric() || byte == separator);
                cut(text, end, Field::Date)
            } else if text.as_bytes().get(second_end) == Some(&separator) {
                let end = run(text, end, |byte| byte.is_ascii_digit() || byte == separator);
                cut(text, end, Field::Date)
            } else {
                cut(text, second_end, if separator == b'.' { Field::Number } else { Field::Date })
            }
        }
        _ => cut(text, end, Field::Number),
    }
}

fn word_field(text: &str) -> (Field<'_>, &str) {
    let end = run(text, 0, |byte| byte.is_ascii_alphabetic());
    let word = &text[..end];
    // A digit continues the name of a zone (`est5edt`), but not a keyword (`t1200`, `1h30m`).
    let is_keyword = || {
        matches!(word, "t" | "j" | "y" | "m" | "d" | "h" | "s" | "am" | "pm")
            || month_number(word).is_some()
            || is_day_name(word)
    };
    let continues = match text.as_bytes().get(end) {
        Some(b'-' | b'/' | b'.') => true,
        Some(b'+' | b'0'..=b'9') => !is_keyword(),
        _ => false,
    };
    if !continues {
        return cut(text, end, Field::Word);
    }
    let end = run(text, end, |byte| byte.is_ascii_alphanumeric() || b"+-/_.:".contains(&byte));
    cut(text, end, Field::Date)
}

fn signed_field(text: &str) -> Result<(Field<'_>, &str), Fault> {
    let (is_negative, text) = (text.starts_with('-'), text[1..].trim_ascii_start());
    let end = match text.bytes().next() {
        Some(b'0'..=b'9') => run(text, 0, |byte| matches!(byte, b'0'..=b':' | b'.' | b'-')),
        Some(b'a'..=b'z') => run(text, 0, |byte| byte.is_ascii_alphabetic()),
        _ => return Err(Fault::Syntax),
    };
    Ok((Field::Signed { is_negative, text: &text[..end] }, &text[end..]))
}

fn spells(word: &str, name: &str) -> bool {
    word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3])
}

pub(super) fn month_number(word: &str) -> Option<i64> {
    let word = if word == "sept" { "sep" } else { word };
    MONTH_NAMES.iter().position(|name| spells(word, name)).map(|index| index as i64 + 1)
}

pub(super) fn is_day_name(word: &str) -> bool {
    matches!(word, "tues" | "weds" | "thur" | "thurs")
        || DAY_NAMES.iter().any(|name| spells(word, name))
}

/// Digits and nothing else.
pub(super) fn integer(text: &str) -> Result<i64, Fault> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Fault::Syntax);
    }
    text.parse().map_err(|_| Fault::FieldOverflow)
}

/// Splits `12.5` into `12` and 0.5.
pub(super) fn split_fraction(text: &str) -> Result<(&str, Option<f64>), Fault> {
    match text.find('.').map(|point| text.split_at(point)) {
        None => Ok((text, None)),
        Some((whole, ".")) => Ok((whole, Some(0.0))),
        Some((whole, fraction)) => Ok((whole, Some(fraction.parse().map_err(|_| Fault::Syntax)?))),
    }
}

pub(super) fn fraction_micros(fraction: Option<f64>) -> i64 {
    (fraction.unwrap_or(0.0) * 1e6).round_ties_even() as i64
}

/// Reads `h:m`, `h:m:s.f` or `m:s.f` as hours, minutes and microseconds. The hours have no limit.
pub(super) fn clock(text: &str, prefers_minutes: bool) -> Result<(i64, i64, i64), Fault> {
    let (text, fraction) = split_fraction(text)?;
    let number = |part: &str| if part.is_empty() { Ok(0) } else { integer(part) };
    let parts: Vec<i64> = text.split(':').map(number).collect::<Result<_, _>>()?;
    let (hours, minutes, seconds) = match parts[..] {
        [minutes, seconds] if fraction.is_some() || prefers_minutes => (0, minutes, seconds),
        [hours, minutes] => (hours, minutes, 0),
        [hours, minutes, seconds] => (hours, minutes, seconds),
        _ => return Err(Fault::Syntax),
    };
    if minutes > 59 || seconds > 60 {
        return Err(Fault::FieldOverflow);
    }
    Ok((hours, minutes, seconds * super::MICROS_PER_SECOND + fraction_micros(fraction)))
}

/// Reads `8`, `0800`, `08:00` or `08:00:00` as seconds.
pub(super) fn zone_offset(is_negative: bool, text: &str) -> Result<i32, Fault> {
    let mut parts = text.splitn(3, ':').map(integer);
    let mut next = || parts.next().unwrap_or(Ok(0));
    let (mut hours, mut minutes, seconds) = (next()?, next()?, next()?);
    if text.len() > 2 && !text.contains(':') {
        (hours, minutes) = (hours / 100, hours % 100);
    }
    if hours > 15 || minutes > 59 || seconds > 59 {
        return Err(Fault::OffsetOverflow);
    }
    let offset = (hours * 3600 + minutes * 60 + seconds) as i32;
    Ok(if is_negative { -offset } else { offset })
}
