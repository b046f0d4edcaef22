//! Arrays and records, and their text. Arrays have one dimension.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::Arc;

use smol_str::SmolStr;

use super::text::{is_space, trim_space};
use super::{DataType, Datum, TimeZone, size};
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_VALUE_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub items: Vec<Datum>,
    pub lower_bound: i32,
    /// An `int2vector` or `oidvector`, which prints as `1 2`.
    pub is_vector: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordValue {
    pub fields: Vec<Datum>,
    /// The keys that the record has as a JSON object.
    pub names: Option<Arc<[SmolStr]>>,
}

impl Array {
    pub(super) fn with_lower_bound(items: Vec<Datum>, lower_bound: i32) -> Result<Self> {
        if i64::from(lower_bound) + items.len() as i64 > i32::MAX.into() {
            bail!(ProgramLimitExceeded, "array lower bound is too large: {lower_bound}");
        }
        let lower_bound = if items.is_empty() { 1 } else { lower_bound };
        Ok(Self { items, lower_bound, is_vector: false })
    }

    /// The lower bound, which for an empty array is always 1.
    pub(super) fn first_index(&self) -> i32 {
        if self.items.is_empty() { 1 } else { self.lower_bound }
    }

    /// Reads `{a,"b c",NULL}`, perhaps after bounds such as `[0:2]=`.
    pub(super) fn parse(text: &str, element: DataType, zone: &TimeZone) -> Result<Self> {
        let malformed = |detail: &str| {
            sql_error!(InvalidTextRepresentation, "malformed array literal: \"{text}\"")
                .with_detail(detail)
        };
        let (bounds, body) = match trim_space(text) {
            decorated if decorated.starts_with('[') => {
                let (bounds, body) = decorated
                    .split_once('=')
                    .ok_or_else(|| malformed("Missing \"=\" after array dimensions."))?;
                (Some(parse_bounds(trim_space(bounds), malformed)?), trim_space(body))
            }
            body => (None, body),
        };
        let Some(body) = body.strip_prefix('{') else {
            return Err(malformed("Array value must start with \"{\" or dimension information."));
        };
        let items = match body.trim_start_matches(is_space) {
            "}" => Vec::new(),
            body if body.starts_with('{') => return Err(multidimensional()),
            body => split_items(body).map_err(malformed)?,
        };
        size::check_bytes(items.len() * size_of::<Datum>())?;
        let count = items.len() as i64;
        if bounds.is_some_and(|(lower, upper)| i64::from(upper) - i64::from(lower) + 1 != count) {
            return Err(malformed("Specified array dimensions do not match array contents."));
        }
        let parse = |item: Option<String>| {
            item.map_or(Ok(Datum::Null), |text| Datum::parse(&text, element, zone))
        };
        let items = size::gather(items.into_iter().map(parse), size::check_bytes)?;
        Self::with_lower_bound(items, bounds.map_or(1, |(lower, _)| lower))
    }

    pub(super) fn write_text(&self, zone: &TimeZone, out: &mut Vec<u8>) {
        if self.is_vector {
            return write_separated(&self.items, b' ', out, |item, out| item.write_text(zone, out));
        }
        if self.first_index() != 1 {
            let upper_bound = i64::from(self.lower_bound) + self.items.len() as i64 - 1;
            out.extend_from_slice(format!("[{}:{upper_bound}]=", self.lower_bound).as_bytes());
        }
        out.push(b'{');
        write_separated(&self.items, b',', out, |item, out| match item {
            Datum::Null => out.extend_from_slice(b"NULL"),
            _ => write_quoted(item, Container::Array, zone, out),
        });
        out.push(b'}');
    }
}

impl RecordValue {
    pub(super) fn write_text(&self, zone: &TimeZone, out: &mut Vec<u8>) {
        out.push(b'(');
        write_separated(&self.fields, b',', out, |field, out| {
            if !field.is_null() {
                write_quoted(field, Container::Record, zone, out);
            }
        });
        out.push(b')');
    }
}

pub(super) fn multidimensional() -> Error {
    Error::unsupported("an array of more than one dimension")
}

fn parse_bounds(text: &str, malformed: impl Fn(&str) -> Error) -> Result<(i32, i32)> {
    if text.matches('[').count() > 1 {
        return Err(multidimensional());
    }
    let inner = text[1..].strip_suffix(']').unwrap_or_default();
    let (lower, upper) = inner.split_once(':').unwrap_or(("1", inner));
    match (lower.parse(), upper.parse()) {
        (Ok(lower), Ok(upper)) if lower <= upper => Ok((lower, upper)),
        (Ok(_), Ok(_)) => bail!(ArraySubscriptError, "upper bound cannot be less than lower bound"),
        _ => Err(malformed("Missing array dimension value.")),
    }
}

const UNEXPECTED_END: &str = "Unexpected end of input.";

/// Splits what follows the opening brace. The error is a message's detail. It stops early at more
/// items than an array may have.
fn split_items(body: &str) -> Result<Vec<Option<String>>, &'static str> {
    let mut chars = body.chars().peekable();
    let mut items = Vec::new();
    loop {
        while chars.next_if(|c| is_space(*c)).is_some() {}
        items.push(match chars.next_if_eq(&'"') {
            Some(_) => Some(quoted_item(&mut chars)?),
            None => bare_item(&mut chars)?,
        });
        match chars.find(|c| !is_space(*c)).ok_or(UNEXPECTED_END)? {
            ',' if items.len() * size_of::<Datum>() >= MAX_VALUE_BYTES => return Ok(items),
            ',' => {}
            '}' if chars.peek().is_none() => return Ok(items),
            '}' => return Err("Junk after closing right brace."),
            '{' => return Err("Unexpected \"{\" character."),
            _ => return Err("Unexpected array element."),
        }
    }
}

fn quoted_item(chars: &mut Peekable<Chars>) -> Result<String, &'static str> {
    let mut item = String::new();
    loop {
        match chars.next().ok_or(UNEXPECTED_END)? {
            '"' => return Ok(item),
            '\\' => item.push(chars.next().ok_or(UNEXPECTED_END)?),
            c => item.push(c),
        }
    }
}

fn bare_item(chars: &mut Peekable<Chars>) -> Result<Option<String>, &'static str> {
    let mut item = String::new();
    // An escaped space at the end stays, and an escape makes NULL an ordinary word.
    let mut escaped_to = 0;
    while let Some(c) = chars.next_if(|c| !matches!(c, ',' | '{' | '}' | '"')) {
        if c == '\\' {
            item.push(chars.next().ok_or(UNEXPECTED_END)?);
            escaped_to = item.len();
        } else {
            item.push(c);
        }
    }
    item.truncate(item.trim_end_matches(is_space).len().max(escaped_to));
    match chars.peek() {
        Some(',') if item.is_empty() => Err("Unexpected \",\" character."),
        Some('}') if item.is_empty() => Err("Unexpected \"}\" character."),
        _ => Ok((escaped_to > 0 || !item.eq_ignore_ascii_case("null")).then_some(item)),
    }
}

fn write_separated(
    values: &[Datum],
    separator: u8,
    out: &mut Vec<u8>,
    write: impl Fn(&Datum, &mut Vec<u8>),
) {
    for (index, value) in values.iter().enumerate() {
        out.extend((index > 0).then_some(separator));
        write(value, out);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Container {
    Array,
    Record,
}

/// Writes `value`, in quotes if it could be mistaken for the container's own syntax.
fn write_quoted(value: &Datum, container: Container, zone: &TimeZone, out: &mut Vec<u8>) {
    let start = out.len();
    value.write_text(zone, out);
    let (text, is_array) = (&out[start..], container == Container::Array);
    let special: &[u8] = if is_array { b"{},\"\\" } else { b"(),\"\\" };
    let needs_quotes = text.is_empty()
        || (is_array && text.eq_ignore_ascii_case(b"null"))
        || text.iter().any(|byte| special.contains(byte) || is_space(char::from(*byte)));
    if needs_quotes {
        let text = out.split_off(start);
        out.push(b'"');
        for byte in text {
            if matches!(byte, b'"' | b'\\') {
                out.push(if is_array { b'\\' } else { byte });
            }
            out.push(byte);
        }
        out.push(b'"');
    }
}
