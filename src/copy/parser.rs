//! Turns chunks of ordinary lines into rows, on any thread.
//!
//! This parser reports nothing. It leaves a line *unparsed* if it would raise an error or a warning,
//! or if its meaning depends on the session or on other lines. The session then loads that line
//! itself, in its turn, so a load's messages do not depend on how it was divided.

use std::ops::Range;

use super::dates::Dates;
use super::diagnose;
use super::dialect::Dialect;
use super::fields::{Fields, Splitter};
use super::from::Target;
use super::lines::Line;
use crate::error::{Error, Result};
use crate::expr::{self, Env};
use crate::txn::{EncodedRows, RowEncoder};
use crate::types::row::TextEncoder;
use crate::types::{DataType, Datum, Row, TimeZone, Typmod, row, utf8};

/// A chunk ends after this many lines or bytes.
const CHUNK_LINES: usize = 2048;
pub const CHUNK_BYTES: usize = 64 << 10;
/// This many chunks at the start are smaller, so that the threads share a short COPY evenly.
const SMALL_CHUNKS: usize = 32;
/// Padding can make rows far larger than their lines. Once a chunk's rows take this much, its
/// remaining lines are left unparsed.
const MAX_PARSED_BYTES: usize = 1 << 20;

/// Consecutive lines of the data.
pub struct Chunk {
    bytes: Vec<u8>,
    /// Each line's number, its place in `bytes`, and its [`Line::is_plain`].
    lines: Vec<(u64, Range<usize>, bool)>,
}

/// What a chunk's lines have become.
pub struct ParsedChunk {
    /// The outcomes, in the lines' order.
    pub parts: Vec<Parsed>,
    pub encoded: EncodedRows,
}

pub enum Parsed {
    /// Consecutive lines, and the places of their rows in [`ParsedChunk::encoded`].
    Encoded(Range<usize>),
    /// The values of the line's fields.
    Values(Row),
    Unparsed,
}

pub struct ChunkParser<'a> {
    pub dialect: &'a Dialect<'a>,
    pub columns: Vec<Target>,
    pub zone: TimeZone,
    pub dates: Dates,
    /// It is set if the fields alone make up the row.
    pub encoder: Option<LineEncoder>,
}

pub struct LineEncoder {
    rows: RowEncoder,
    /// For each column of the table, the place of its field, unless it is always NULL.
    sources: Vec<Option<(usize, Option<TextEncoder>)>>,
}

impl LineEncoder {
    pub fn new(rows: RowEncoder, width: usize, columns: &[Target]) -> Self {
        let mut sources = vec![None; width];
        for (place, target) in columns.iter().enumerate() {
            let direct = TextEncoder::of(target.ty, target.typmod).filter(|_| !target.forces_null);
            sources[target.index] = Some((place, direct));
        }
        Self { rows, sources }
    }
}

impl Default for Chunk {
    fn default() -> Self {
        // The last line may exceed the limit.
        let bytes = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8);
        Self { bytes, lines: Vec::with_capacity(CHUNK_LINES) }
    }
}

impl Chunk {
    #[inline]
    pub fn push(&mut self, number: u64, line: Line) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(line.bytes);
        self.lines.push((number, start..self.bytes.len(), line.is_plain));
    }

    #[inline]
    pub fn is_full(&self, earlier_chunks: usize) -> bool {
        let most_bytes = if earlier_chunks < SMALL_CHUNKS { CHUNK_BYTES / 4 } else { CHUNK_BYTES };
        self.lines.len() >= CHUNK_LINES || self.bytes.len() >= most_bytes
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// A line, after its number.
    #[inline]
    pub fn line(&self, place: usize) -> (u64, Line<'_>) {
        let (number, range, is_plain) = &self.lines[place];
        (*number, Line { bytes: &self.bytes[range.clone()], is_plain: *is_plain })
    }
}

impl ChunkParser<'_> {
    pub fn parse(&self, chunk: &Chunk) -> ParsedChunk {
        let (mut splitter, mut converted) = (Splitter::default(), String::new());
        let mut encoded = match self.encoder {
            Some(_) => EncodedRows::with_capacity(chunk.lines.len(), 2 * chunk.bytes.len()),
            None => EncodedRows::default(),
        };
        // Checking the whole chunk's characters is faster than checking each line's.
        let encoding = self.dialect.encoding;
        let whole = (!encoding.needs_conversion()).then(|| utf8(&chunk.bytes).ok()).flatten();
        let (mut parts, mut value_bytes) = (Vec::new(), 0);
        for (_, range, is_plain) in &chunk.lines {
            let line = Line { bytes: &chunk.bytes[range.clone()], is_plain: *is_plain };
            let text = match whole {
                _ if value_bytes + encoded.data_bytes() > MAX_PARSED_BYTES => None,
                Some(whole) => whole.get(range.clone()),
                None => encoding.decode(line.bytes, &mut converted).ok(),
            };
            let fields = text.and_then(|text| splitter.split(text, *is_plain, self.dialect).ok());
            match (fields.filter(|fields| self.is_ordinary(line, fields)), &self.encoder) {
                (Some(fields), Some(encoder)) if self.encode(&fields, encoder, &mut encoded) => {
                    match parts.last_mut() {
                        Some(Parsed::Encoded(places)) => places.end += 1,
                        _ => parts.push(Parsed::Encoded(encoded.count() - 1..encoded.count())),
                    }
                }
                (Some(fields), None) if let Some(values) = self.values(&fields) => {
                    value_bytes += row::heap_bytes(&values);
                    parts.push(Parsed::Values(values));
                }
                _ => parts.push(Parsed::Unparsed),
            }
        }
        self.encoder.iter().for_each(|encoder| encoder.rows.finish(&mut encoded));
        ParsedChunk { parts, encoded }
    }

    fn values(&self, fields: &Fields) -> Option<Row> {
        fields.iter().zip(&self.columns).map(|(field, it)| self.value(field, it)).collect()
    }

    fn encode(&self, fields: &Fields, encoder: &LineEncoder, rows: &mut EncodedRows) -> bool {
        encoder.rows.push(rows, |column, out| {
            let Some((place, direct)) = encoder.sources[column] else {
                row::put_null(out);
                return Some(());
            };
            let (text, is_marker) = fields.get(place);
            direct.filter(|_| !is_marker).and_then(|direct| direct.put(text, out)).or_else(|| {
                let value = self.value((fields.text(place), is_marker), &self.columns[place])?;
                row::put_value(&value, out);
                Some(())
            })
        })
    }

    fn is_ordinary(&self, line: Line, fields: &Fields) -> bool {
        fields.count() == self.columns.len()
            && !fields.are_all_empty()
            && diagnose::oddity(line.bytes, fields, self.dialect).is_none()
    }

    #[inline(never)]
    fn value(&self, (field, is_marker): (&str, bool), target: &Target) -> Option<Datum> {
        let value = match target.ty.base() {
            _ if target.is_null(field, is_marker, self.dialect) => Ok(Datum::Null),
            DataType::Date | DataType::Timestamp | DataType::Timestamptz => {
                if self.dates.is_evidence(field) {
                    return None;
                }
                self.dates.parse(field, target.ty)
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
