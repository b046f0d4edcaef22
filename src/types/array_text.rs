//! The text of arrays and records.

use std::iter::Peekable;
use std::str::Chars;

use super::text::{is_space, trim_space};
use super::{Array, DataType, Datum, Dimension, Dimensions, RecordValue, Subarray, TimeZone, size};
use crate::error::{Error, Result, bail, sql_error};

const UNEXPECTED_END: &str = "Unexpected end of input.";

impl Array {
    /// Reads `{a,"b c",NULL}` or `{{1,2},{3,4}}`, perhaps after bounds such as `[0:2]=`.
    pub(super) fn parse(text: &str, element: DataType, zone: &TimeZone) -> Result<Self> {
        let (bounds, body) = match trim_space(text) {
            decorated if decorated.starts_with('[') => {
                let (bounds, body) = decorated
                    .split_once('=')
                    .ok_or_else(|| malformed(text, "Missing \"=\" after array dimensions."))?;
                (Some(parse_bounds(trim_space(bounds), text)?), trim_space(body))
            }
            body => (None, body),
        };
        let Some(body) = body.strip_prefix('{') else {
            let detail = "Array value must start with \"{\" or dimension information.";
            return Err(malformed(text, detail));
        };
        let (items, found) = Splitter::split(body, text)?;
        let dimensions = bounds.as_ref().unwrap_or(&found);
        if !dimensions.iter().map(|it| it.length).eq(found.iter().map(|it| it.length)) {
            return Err(malformed(text, "Specified array dimensions do not match array contents."));
        }
        let parse = |item: Option<String>| {
            item.map_or(Ok(Datum::Null), |text| Datum::parse(&text, element, zone))
        };
        Self::new(size::gather(items.into_iter().map(parse), size::check_bytes)?, dimensions)
    }

    pub(super) fn write_text(&self, zone: &TimeZone, out: &mut Vec<u8>) {
        if self.is_vector {
            return write_separated(&self.items, b' ', out, |item, out| item.write_text(zone, out));
        }
        if self.first_index() != 1 || self.inner.iter().any(|dimension| dimension.lower != 1) {
            out.extend_from_slice(self.bounds_text().as_bytes());
            out.push(b'=');
        }
        write_braced(self.whole(), zone, out);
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

fn write_braced(array: Subarray, zone: &TimeZone, out: &mut Vec<u8>) {
    out.push(b'{');
    match array.parts() {
        Some(parts) => write_separated(parts, b',', out, |part, out| write_braced(part, zone, out)),
        None => write_separated(array.items, b',', out, |item, out| match item {
            Datum::Null => out.extend_from_slice(b"NULL"),
            _ => write_quoted(item, Container::Array, zone, out),
        }),
    }
    out.push(b'}');
}

fn malformed(literal: &str, detail: &str) -> Error {
    sql_error!(InvalidTextRepresentation, "malformed array literal: \"{literal}\"")
        .with_detail(detail)
}

/// Reads `[0:2][3]`, in which a lone number is an upper bound.
fn parse_bounds(text: &str, literal: &str) -> Result<Dimensions> {
    let mut dimensions = Dimensions::new();
    for bracketed in text.split_inclusive(']') {
        Dimension::check_count(dimensions.len() + 1)?;
        let inner = trim_space(bracketed).strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let inner = inner.unwrap_or_default();
        let (lower, upper) = inner.split_once(':').unwrap_or(("1", inner));
        match (lower.parse::<i32>(), upper.parse::<i32>()) {
            (Ok(lower), Ok(upper)) if lower <= upper => {
                dimensions.push(Dimension::between(lower, upper));
            }
            (Ok(_), Ok(_)) => {
                bail!(ArraySubscriptError, "upper bound cannot be less than lower bound")
            }
            _ => return Err(malformed(literal, "Missing array dimension value.")),
        }
    }
    Ok(dimensions)
}

/// Splits a literal into the texts of its items, and measures its dimensions.
struct Splitter<'a> {
    literal: &'a str,
    chars: Peekable<Chars<'a>>,
    items: Vec<Option<String>>,
    /// The opening braces before the first item tell how many there are. A length is 0 until the
    /// first list of that depth has ended.
    dimensions: Dimensions,
}

impl<'a> Splitter<'a> {
    /// `body` is what follows the literal's opening brace.
    fn split(body: &'a str, literal: &'a str) -> Result<(Vec<Option<String>>, Dimensions)> {
        if body.trim_start_matches(is_space) == "}" {
            return Ok(Default::default());
        }
        let leading = body.chars().filter(|c| !is_space(*c)).take_while(|c| *c == '{');
        let count = 1 + leading.count();
        Dimension::check_count(count)?;
        let dimensions = Dimensions::from_elem(Dimension::from_one(0), count);
        let mut this = Self { literal, chars: body.chars().peekable(), items: vec![], dimensions };
        this.list(0)?;
        match this.chars.next() {
            None => Ok((this.items, this.dimensions)),
            Some(_) => Err(malformed(literal, "Junk after closing right brace.")),
        }
    }

    /// Reads a list whose opening brace has been read.
    fn list(&mut self, depth: usize) -> Result<()> {
        let mut length = 0;
        loop {
            if depth + 1 == self.dimensions.len() {
                self.item()?;
            } else {
                self.punctuation("{")?;
                self.list(depth + 1)?;
            }
            length += 1;
            if self.punctuation(",}")? == '}' {
                break;
            }
        }
        let earlier = std::mem::replace(&mut self.dimensions[depth].length, length);
        if earlier != 0 && earlier != length {
            let detail = "Multidimensional arrays must have sub-arrays with matching dimensions.";
            return Err(malformed(self.literal, detail));
        }
        Ok(())
    }

    /// Reads the next character that is not a space, which must be one of `expected`.
    fn punctuation(&mut self, expected: &str) -> Result<char> {
        let detail = match self.chars.find(|c| !is_space(*c)) {
            Some(found) if expected.contains(found) => return Ok(found),
            Some(found @ ('{' | '}' | ',')) => &format!("Unexpected \"{found}\" character."),
            Some(_) => "Unexpected array element.",
            None => UNEXPECTED_END,
        };
        Err(malformed(self.literal, detail))
    }

    fn item(&mut self) -> Result<()> {
        while self.chars.next_if(|c| is_space(*c)).is_some() {}
        let item = match self.chars.next_if_eq(&'"') {
            Some(_) => quoted_item(&mut self.chars).map(Some),
            None => bare_item(&mut self.chars),
        };
        self.items.push(item.map_err(|detail| malformed(self.literal, detail))?);
        size::check_bytes(self.items.len() * size_of::<Datum>())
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

fn write_separated<T>(
    values: impl IntoIterator<Item = T>,
    separator: u8,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    for (index, value) in values.into_iter().enumerate() {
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
