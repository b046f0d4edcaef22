//! Turns chunks of ordinary lines into rows, on any thread.
//!
//! This parser reports nothing. It leaves a line *unparsed* if it would raise an error or a warning,
//! or if its meaning depends on the session or on other lines. The session then loads that line
//! itself, in its turn, so a load's messages do not depend on how it was divided.

use std::ops::Range;

use super::dates::{self, Dates};
use super::diagnose;
use super::dialect::Dialect;
use super::fields::{Fields, Splitter};
use super::from::Target;
use super::lines::Line;
use crate::error::{Error, Result};
use crate::expr::{self, Env};
use crate::txn::{EncodedRow, RowEncoder};
use crate::types::{DataType, Datum, Row, TimeZone, Typmod, row};

/// A chunk ends after this many lines or bytes.
const CHUNK_LINES: usize = 1024;
pub const CHUNK_BYTES: usize = 64 << 10;
/// Padding can make rows far larger than their lines. Once a chunk's rows take this much, its
/// remaining lines are left unparsed.
const MAX_PARSED_BYTES: usize = 1 << 20;

/// Consecutive lines of the data.
#[derive(Default)]
pub struct Chunk {
    bytes: Vec<u8>,
    /// Each line's number, its place in `bytes`, and its [`Line::is_plain`].
    lines: Vec<(u64, Range<usize>, bool)>,
}

pub enum Parsed {
    Encoded(EncodedRow),
    /// The values of the line's fields.
    Values(Row),
    Unparsed,
}

pub struct ChunkParser<'a> {
    pub dialect: &'a Dialect<'a>,
    pub columns: Vec<Target>,
    pub zone: TimeZone,
    /// It is set if the fields alone make up the row, and comes with the table's width.
    pub encoder: Option<(RowEncoder, usize)>,
}

impl Chunk {
    pub fn push(&mut self, number: u64, line: Line) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(line.bytes);
        self.lines.push((number, start..self.bytes.len(), line.is_plain));
    }

    pub fn is_full(&self) -> bool {
        self.lines.len() >= CHUNK_LINES || self.bytes.len() >= CHUNK_BYTES
    }

    pub fn lines(&self) -> impl ExactSizeIterator<Item = (u64, Line<'_>)> {
        self.lines.iter().map(|(number, range, is_plain)| {
            (*number, Line { bytes: &self.bytes[range.clone()], is_plain: *is_plain })
        })
    }
}

impl ChunkParser<'_> {
    /// Returns one result for each line.
    pub fn parse(&self, chunk: &Chunk) -> Vec<Parsed> {
        let (mut splitter, mut converted) = (Splitter::default(), String::new());
        let mut whole = vec![Datum::Null; self.encoder.as_ref().map_or(0, |(_, width)| *width)];
        let (mut buffer, mut bytes) = (Vec::new(), 0);
        let mut parse = |line: Line| {
            if bytes > MAX_PARSED_BYTES {
                return None;
            }
            let text = self.dialect.encoding.decode(line.bytes, &mut converted).ok()?;
            let fields = splitter.split(text, line.is_plain, self.dialect).ok()?;
            if !self.is_ordinary(line, &fields) {
                return None;
            }
            let values = fields.iter().zip(&self.columns).map(|(field, it)| self.value(field, it));
            let Some((encoder, _)) = &self.encoder else {
                let values: Row = values.collect::<Option<_>>()?;
                bytes += row::heap_bytes(&values);
                return Some(Parsed::Values(values));
            };
            for (value, target) in values.zip(&self.columns) {
                whole[target.index] = value?;
            }
            let encoded = encoder.encode(&whole, &mut buffer)?;
            bytes += encoded.memory_bytes();
            Some(Parsed::Encoded(encoded))
        };
        chunk.lines().map(|(_, line)| parse(line).unwrap_or(Parsed::Unparsed)).collect()
    }

    fn is_ordinary(&self, line: Line, fields: &Fields) -> bool {
        fields.count() == self.columns.len()
            && !fields.are_all_empty()
            && diagnose::oddity(line.bytes, fields, self.dialect).is_none()
    }

    fn value(&self, (field, is_marker): (&str, bool), target: &Target) -> Option<Datum> {
        let order = self.dialect.options.date_order;
        let value = match target.ty.base() {
            _ if target.is_null(field, is_marker, self.dialect) => Ok(Datum::Null),
            DataType::Date | DataType::Timestamp | DataType::Timestamptz => {
                if order.is_none() && dates::has_open_order(field) {
                    return None;
                }
                expr::parse_value(&Dates::new(order).read(field, |it| it), target.ty, self)
            }
            ty => expr::parse_value(field, ty, self),
        };
        let (value, typmod) = (value.ok()?, target.typmod);
        if typmod == Typmod::NONE { Some(value) } else { typmod.apply(value, false).ok() }
    }
}

impl Env for ChunkParser<'_> {
    fn time_zone(&self) -> &TimeZone {
        &self.zone
    }

    /// A large value is left to the session, which counts it against the memory for queries.
    fn make_room(&self, _bytes: usize) -> Result<()> {
        Err(Error::unsupported("a large value in this context"))
    }
}
