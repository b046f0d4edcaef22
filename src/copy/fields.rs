//! The fields of one line of text or CSV, read and written.

use std::ops::Range;

use super::dialect::Dialect;
use crate::error::{Result, bail};
use crate::types::utf8;

/// The control characters that the text format writes as a backslash and a letter.
const CONTROLS: [(u8, u8); 6] =
    [(8, b'b'), (b'\t', b't'), (b'\n', b'n'), (11, b'v'), (12, b'f'), (b'\r', b'r')];

pub struct Field {
    range: Range<usize>,
    /// The field is the NULL marker, as written and without quotes.
    pub is_null: bool,
    is_quoted: bool,
}

/// Splits lines into fields, and keeps its allocations from line to line.
#[derive(Default)]
pub struct Splitter {
    fields: Vec<Field>,
    unescaped: Vec<u8>,
}

pub struct Fields<'a> {
    text: &'a str,
    fields: &'a [Field],
}

impl<'a> Fields<'a> {
    pub fn count(&self) -> usize {
        self.fields.len()
    }

    /// The bytes of a field's text, and whether that stands for NULL.
    #[inline]
    pub fn get(&self, place: usize) -> (&'a [u8], bool) {
        let field = &self.fields[place];
        (&self.text.as_bytes()[field.range.clone()], field.is_null)
    }

    pub fn text(&self, place: usize) -> &'a str {
        &self.text[self.fields[place].range.clone()]
    }

    #[inline]
    pub fn are_all_quoted(&self) -> bool {
        self.fields.iter().all(|field| field.is_quoted)
    }

    #[inline]
    pub fn are_all_empty(&self) -> bool {
        self.fields.iter().all(|field| field.range.is_empty())
    }

    /// Each field's text, and whether that stands for NULL.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, bool)> {
        self.fields.iter().map(|field| (&self.text[field.range.clone()], field.is_null))
    }
}

impl Splitter {
    pub fn split<'a>(
        &'a mut self,
        line: &'a str,
        is_plain: bool,
        dialect: &Dialect,
    ) -> Result<Fields<'a>> {
        self.fields.clear();
        if is_plain {
            self.split_plain(line.as_bytes(), dialect);
            return Ok(Fields { text: line, fields: &self.fields });
        }
        self.unescaped.clear();
        let mut rest = line.as_bytes();
        loop {
            let start = self.unescaped.len();
            let length = match dialect.is_csv {
                true => unquote(rest, dialect, &mut self.unescaped),
                false => unescape(rest, dialect.delimiter, &mut self.unescaped)?,
            };
            let is_null = &rest[..length] == dialect.null.as_bytes();
            if is_null && !dialect.is_csv {
                self.unescaped.truncate(start);
            }
            let is_quoted = dialect.is_csv && rest.first() == Some(&dialect.quote);
            self.fields.push(Field { range: start..self.unescaped.len(), is_null, is_quoted });
            // With the delimiters in place, no character can lie across two fields.
            self.unescaped.push(dialect.delimiter);
            match rest.get(length + 1..) {
                Some(after) => rest = after,
                None => return Ok(Fields { text: utf8(&self.unescaped)?, fields: &self.fields }),
            }
        }
    }

    fn split_plain(&mut self, line: &[u8], dialect: &Dialect) {
        let (mut start, null) = (0, dialect.null.as_bytes());
        let mut end_field = |end: usize| {
            let is_null = end - start == null.len() && line[start..end].iter().eq(null);
            self.fields.push(Field { range: start..end, is_null, is_quoted: false });
            start = end + 1;
        };
        for offset in (0..line.len()).step_by(u64::BITS as usize) {
            let mut found = places_of(dialect.delimiter, line, offset);
            while found != 0 {
                end_field(offset + found.trailing_zeros() as usize);
                found &= found - 1;
            }
        }
        end_field(line.len());
    }
}

/// A bit for each of the 64 bytes from `offset` on, which is set if the byte is `wanted`. Fields are
/// too short for `memchr` to pay, so this tests eight bytes at a time with ordinary arithmetic.
#[inline]
fn places_of(wanted: u8, line: &[u8], offset: usize) -> u64 {
    const LOW_BITS: u64 = 0x7F7F_7F7F_7F7F_7F7F;
    const GATHER_HIGH_BITS: u64 = 0x0002_0408_1020_4081;
    let in_word = |word: &[u8; 8]| {
        let differing = u64::from_le_bytes(*word) ^ u64::from_le_bytes([wanted; 8]);
        let equal = !(((differing & LOW_BITS) + LOW_BITS) | differing | LOW_BITS);
        equal.wrapping_mul(GATHER_HIGH_BITS) >> 56
    };
    let through = &line[..line.len().min(offset + 64)];
    let (words, rest) = through[offset..].as_chunks();
    let last = match through.last_chunk() {
        Some(overlapping) => in_word(overlapping) >> (8 - rest.len()),
        None => rest.iter().rfold(0, |bits, byte| bits << 1 | u64::from(*byte == wanted)),
    };
    words.iter().rfold(last, |bits, word| bits << 8 | in_word(word))
}

/// Appends the value of the CSV field that `line` starts with, and gives its length as written.
fn unquote(line: &[u8], dialect: &Dialect, out: &mut Vec<u8>) -> usize {
    let &Dialect { delimiter, quote, escape, .. } = dialect;
    let (mut rest, mut is_quoted) = (line, false);
    loop {
        rest = match *rest {
            [first, next, ref after @ ..]
                if is_quoted && first == escape && (next == quote || next == escape) =>
            {
                out.push(next);
                after
            }
            [first, ref after @ ..] if first == quote => {
                is_quoted = !is_quoted;
                after
            }
            [first, ref after @ ..] if is_quoted || first != delimiter => {
                let stop = if is_quoted { escape } else { delimiter };
                let plain = after.iter().take_while(|it| **it != quote && **it != stop).count();
                out.extend_from_slice(&rest[..=plain]);
                &after[plain..]
            }
            _ => return line.len() - rest.len(),
        };
    }
}

/// Appends the value of the text-format field that `line` starts with, and gives its length as
/// written.
fn unescape(line: &[u8], delimiter: u8, out: &mut Vec<u8>) -> Result<usize> {
    let mut rest = line;
    loop {
        let (byte, after) = match *rest {
            [b'\\', b'.', ..] => bail!(BadCopyFileFormat, "end-of-copy marker corrupt"),
            [b'\\', b'0'..=b'7', ..] => number(&rest[1..], 8, 3),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => number(&rest[2..], 16, 2),
            [b'\\', letter, ref after @ ..] => {
                let control = CONTROLS.iter().find(|(_, name)| *name == letter);
                (control.map_or(letter, |(control, _)| *control), after)
            }
            [b'\\'] => return Ok(line.len()),
            [first, ref after @ ..] if first != delimiter => (first, after),
            _ => return Ok(line.len() - rest.len()),
        };
        out.push(byte);
        rest = after;
    }
}

/// The byte that the leading digits spell, and what follows them.
fn number(text: &[u8], radix: u32, max_digits: usize) -> (u8, &[u8]) {
    let digits = text.iter().take(max_digits).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) =
        digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
    (value as u8, &text[count..])
}

/// Appends a value that is not NULL.
pub fn write(value: &[u8], is_forced: bool, dialect: &Dialect, out: &mut Vec<u8>) {
    let &Dialect { is_csv, delimiter, quote, escape, null, .. } = dialect;
    if !is_csv {
        for &byte in value {
            match byte {
                8..=13 => out.extend([b'\\', CONTROLS[usize::from(byte - 8)].1]),
                _ if byte == b'\\' || byte == delimiter => out.extend([b'\\', byte]),
                _ => out.push(byte),
            }
        }
        return;
    }
    let is_special = |byte: &u8| [delimiter, quote, b'\n', b'\r'].contains(byte);
    if !(is_forced || value == null.as_bytes() || value.iter().any(is_special)) {
        return out.extend_from_slice(value);
    }
    out.push(quote);
    for &byte in value {
        out.extend((byte == quote || byte == escape).then_some(escape));
        out.push(byte);
    }
    out.push(quote);
}
