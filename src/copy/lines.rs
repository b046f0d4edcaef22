//! Finding where each row of text or CSV ends. A line ending within quotes, or after a backslash
//! in the text format, is data.

use memchr::{memchr_iter, memchr2, memchr3};

use super::dialect::Dialect;
use super::input::Input;
use crate::error::{Result, bail, sql_error};

const END_MARKER: &[u8] = b"\\.";
const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// The line, without its ending.
    pub bytes: &'a [u8],
    /// The line has no quote or backslash, so its fields are just what lies between delimiters.
    pub is_plain: bool,
}

pub struct Lines<'a> {
    input: Input<'a>,
    dialect: &'a Dialect<'a>,
    /// Whether lines end in a carriage return alone. The first line decides.
    ends_in_return: Option<bool>,
    /// An offset in the current line at which a character is known to start.
    boundary: usize,
}

impl<'a> Lines<'a> {
    pub fn new(mut input: Input<'a>, dialect: &'a Dialect) -> Result<Self> {
        input.wait_for(UTF8_MARK.len())?;
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = input.pending() {
            let error = sql_error!(CharacterNotInRepertoire, "COPY data is in UTF-16");
            return Err(error.with_hint("Save the file as UTF-8."));
        }
        if input.pending().starts_with(UTF8_MARK) {
            if dialect.encoding.needs_conversion() {
                let stated = dialect.encoding.name();
                let error =
                    sql_error!(BadCopyFileFormat, "COPY data is marked as UTF-8, not {stated}");
                return Err(error.with_hint(dialect.utf8_hint()));
            }
            input.take(UTF8_MARK.len());
        }
        Ok(Self { input, dialect, ends_in_return: None, boundary: 0 })
    }

    /// Counts in `number` the lines of the file, as an editor would.
    pub fn next(&mut self, number: &mut u64) -> Result<Option<Line<'_>>> {
        if !self.input.wait_for(1)? {
            return Ok(None);
        }
        *number += 1;
        self.boundary = 0;
        let special = if self.dialect.is_csv { self.dialect.quote } else { b'\\' };
        let (mut length, mut is_plain) = (0, true);
        let ending = loop {
            let pending = self.input.pending();
            let Some(found) = memchr3(b'\n', b'\r', special, &pending[length..]) else {
                length = pending.len();
                if self.input.wait_for(length + 1)? { continue } else { break 0 }
            };
            length += found;
            if pending[length] != special {
                break self.ending_at(length)?;
            }
            if self.is_within_character(length) {
                length += 1;
                continue;
            }
            is_plain = false;
            length = match self.dialect.is_csv {
                true => self.skip_quoted(length + 1, number)?,
                false => length + 1 + usize::from(self.input.wait_for(length + 2)?),
            };
        };
        if &self.input.pending()[..length] == END_MARKER {
            return self.input.discard_rest().map(|()| None);
        }
        Ok(Some(Line { bytes: &self.input.take(length + ending)[..length], is_plain }))
    }

    /// Whether the byte at `offset` only looks like ASCII, as the second of `表` does in SJIS.
    #[inline]
    fn is_within_character(&mut self, offset: usize) -> bool {
        let encoding = self.dialect.encoding;
        while encoding.embeds_ascii() && self.boundary < offset {
            self.boundary += encoding.character_length(&self.input.pending()[self.boundary..]);
        }
        self.boundary > offset
    }

    /// The length of the line ending at `offset`.
    fn ending_at(&mut self, offset: usize) -> Result<usize> {
        let is_return = self.input.pending()[offset] == b'\r';
        let is_pair = is_return && self.input.peek(offset + 1)? == Some(b'\n');
        let is_lone_return = is_return && !is_pair;
        if *self.ends_in_return.get_or_insert(is_lone_return) != is_lone_return {
            let (name, escape) =
                if is_return { ("carriage return", 'r') } else { ("newline", 'n') };
            let (state, hint) = match self.dialect.is_csv {
                true => ("unquoted", format!("Use quoted CSV field to represent {name}.")),
                false => ("literal", format!("Use \"\\{escape}\" to represent {name}.")),
            };
            return Err(
                sql_error!(BadCopyFileFormat, "{state} {name} found in data").with_hint(hint)
            );
        }
        Ok(1 + usize::from(is_pair))
    }

    /// Moves from just after an opening quote to just after the closing one. A doubled quote needs
    /// no care here, because it closes the quotation and opens it again.
    fn skip_quoted(&mut self, start: usize, number: &mut u64) -> Result<usize> {
        let &Dialect { quote, escape, .. } = self.dialect;
        let mut offset = start;
        loop {
            let pending = self.input.pending();
            let Some(found) = memchr2(quote, escape, &pending[offset..]) else {
                offset = pending.len();
                if !self.input.wait_for(offset + 1)? {
                    bail!(BadCopyFileFormat, "unterminated CSV quoted field");
                }
                continue;
            };
            offset += found + 1;
            if self.is_within_character(offset - 1) {
                continue;
            }
            let pending = self.input.pending();
            if pending[offset - 1] == quote {
                *number += memchr_iter(b'\n', &pending[start..offset]).count() as u64;
                return Ok(offset);
            }
            let next = self.input.peek(offset)?;
            offset += usize::from(next == Some(quote) || next == Some(escape));
        }
    }
}
