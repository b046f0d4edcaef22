//! Rows as bytes. This is a stored format.
//!
//! A row is a count and then its values. A value is a tag and then a payload, and decodes to
//! exactly what was encoded, without the help of a type. The top three bits of a tag give the
//! payload's shape, so a [`RowDecoder`] steps over a value without knowing what it is.

mod column;
mod from_text;

use std::sync::Arc;

use num_bigint::BigInt;
use smol_str::SmolStr;

pub use column::{ByteStrings, Column, ColumnBuilder, NULL_WORD, WordKind};
pub use from_text::TextEncoder;

use super::{
    Array, Date, Datum, EnumValue, Interval, Jsonb, Numeric, RecordValue, Reg, Row, Time, Timestamp,
};
use crate::error::{Error, Result, sql_error};

const SHAPE: u8 = 0xE0;

/// No payload.
const EMPTY: u8 = 0x00;
const NULL: u8 = EMPTY;
const FALSE: u8 = EMPTY + 1;
const TRUE: u8 = EMPTY + 2;
const NAN: u8 = EMPTY + 3;
const INFINITY: u8 = EMPTY + 4;
const NEG_INFINITY: u8 = EMPTY + 5;

/// A signed varint.
const VARINT: u8 = 0x20;
const INT2: u8 = VARINT;
const INT4: u8 = VARINT + 1;
const INT8: u8 = VARINT + 2;
const DATE: u8 = VARINT + 3;
const TIME: u8 = VARINT + 4;
const OID: u8 = VARINT + 5;
const FLOAT4: u8 = VARINT + 6;

/// A signed varint, the coefficient of a numeric whose scale is the rest of the tag.
const DECIMAL: u8 = 0x40;

/// Eight bytes.
const WORD: u8 = 0x60;
const FLOAT8: u8 = WORD;
const TIMESTAMP: u8 = WORD + 1;
const TIMESTAMPTZ: u8 = WORD + 2;

/// A length, and that many bytes.
const SIZED: u8 = 0x80;
const TEXT: u8 = SIZED;
const BPCHAR: u8 = SIZED + 1;
const BYTEA: u8 = SIZED + 2;
const BIG_NUMERIC: u8 = SIZED + 3;
const INTERVAL: u8 = SIZED + 4;
const UUID: u8 = SIZED + 5;
const JSON: u8 = SIZED + 6;
const JSONB: u8 = SIZED + 7;
const REG: u8 = SIZED + 8;
const ARRAY: u8 = SIZED + 9;
const VECTOR: u8 = SIZED + 10;
const RECORD: u8 = SIZED + 11;
const ENUM: u8 = SIZED + 12;

/// Within a `jsonb`, a count of items or members. Its scalars are ordinary values.
const JSON_ARRAY: u8 = 0xA0;
const JSON_OBJECT: u8 = 0xA1;

pub fn encode(row: &[Datum], out: &mut Vec<u8>) {
    put_varint(row.len() as u64, out);
    row.iter().for_each(|value| put_value(value, out));
}

/// Encodes the parts as one row.
pub fn encode_parts(parts: &[&[Datum]], out: &mut Vec<u8>) {
    put_varint(parts.iter().map(|part| part.len() as u64).sum(), out);
    parts.iter().copied().flatten().for_each(|value| put_value(value, out));
}

/// What a row takes in memory, beside its `Vec`.
pub fn heap_bytes(row: &[Datum]) -> usize {
    size_of_val(row) + row.iter().map(Datum::heap_bytes).sum::<usize>()
}

/// Advances `input` past the row.
pub fn decode(input: &mut &[u8]) -> Result<Row> {
    let count = take_count(input)?;
    let mut row = nulls(count);
    row.iter_mut().try_for_each(|slot| take_into(input, slot))?;
    Ok(row)
}

/// Decodes `count` values, and appends them to `row`.
#[inline]
pub fn take_values(input: &mut &[u8], count: usize, row: &mut Row) -> Result<()> {
    if count > input.len() {
        return Err(damaged());
    }
    let start = row.len();
    row.resize_with(start + count, Datum::default);
    row[start..].iter_mut().try_for_each(|slot| take_into(input, slot))
}

/// Advances `input` past a `bytea`, and returns its bytes.
#[inline]
pub fn take_bytea<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    if take_byte(input)? == BYTEA { take_sized(input) } else { Err(damaged()) }
}

/// Unlike `vec!`, this clones nothing.
#[inline]
pub fn nulls(count: usize) -> Row {
    std::iter::repeat_with(Datum::default).take(count).collect()
}

/// Walks one encoded row, and decodes only the values that are asked for.
pub struct RowDecoder<'a> {
    input: &'a [u8],
    remaining: usize,
}

impl<'a> RowDecoder<'a> {
    #[inline]
    pub fn new(mut input: &'a [u8]) -> Result<Self> {
        let remaining = take_count(&mut input)?;
        Ok(Self { input, remaining })
    }

    #[inline]
    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// `slot` holds NULL.
    #[inline]
    pub fn read(&mut self, slot: &mut Datum) -> Result<()> {
        self.remaining = self.remaining.checked_sub(1).ok_or_else(damaged)?;
        take_into(&mut self.input, slot)
    }

    #[inline]
    pub fn skip(&mut self, values: usize) -> Result<()> {
        self.remaining = self.remaining.checked_sub(values).ok_or_else(damaged)?;
        // A copy stays in registers.
        let mut input = self.input;
        for _ in 0..values {
            let (tag, rest) = input.split_first().ok_or_else(damaged)?;
            input = rest;
            let length = match tag & SHAPE {
                EMPTY => 0,
                VARINT | DECIMAL => rest.iter().take_while(|byte| **byte >= 0x80).count() + 1,
                WORD => 8,
                SIZED => take_varint(&mut input)? as usize,
                _ => return Err(damaged()),
            };
            input = input.get(length..).ok_or_else(damaged)?;
        }
        self.input = input;
        Ok(())
    }

    /// The next value as it is encoded.
    #[inline]
    pub fn take_encoded(&mut self) -> Result<&'a [u8]> {
        let before = self.input;
        self.skip(1)?;
        Ok(&before[..before.len() - self.input.len()])
    }

    /// The bytes after the row.
    pub fn rest(mut self) -> Result<&'a [u8]> {
        self.skip(self.remaining)?;
        Ok(self.input)
    }
}

/// Seven bits to a byte, the lowest first.
#[inline]
pub fn put_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn take_varint(input: &mut &[u8]) -> Result<u64> {
    if let [byte @ ..0x80, rest @ ..] = *input {
        *input = rest;
        return Ok((*byte).into());
    }
    let mut value = 0;
    for (index, byte) in input.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7F) << (7 * index);
        if *byte < 0x80 {
            *input = &input[index + 1..];
            return Ok(value);
        }
    }
    Err(damaged())
}

/// The sign goes in the lowest bit, so that small negative numbers are short too.
#[inline]
pub fn put_signed(value: impl Into<i64>, out: &mut Vec<u8>) {
    let value: i64 = value.into();
    put_varint(((value << 1) ^ (value >> 63)) as u64, out);
}

/// A length, and that many bytes.
#[inline]
pub fn put_sized(bytes: &[u8], out: &mut Vec<u8>) {
    put_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

#[inline]
fn put_integer(tag: u8, value: impl Into<i64>, out: &mut Vec<u8>) {
    out.push(tag);
    put_signed(value, out);
}

#[inline]
pub fn put_null(out: &mut Vec<u8>) {
    out.push(NULL);
}

#[inline]
pub fn put_int8(value: i64, out: &mut Vec<u8>) {
    put_integer(INT8, value, out);
}

/// Appends a `bytea` of the bytes that `write` appends.
#[inline]
pub fn put_bytea_with(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    put_nested(BYTEA, out, write);
}

fn put_word(tag: u8, word: i64, out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&word.to_le_bytes());
}

fn put_bytes(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    put_sized(bytes, out);
}

/// For a payload whose length is known only once it is written.
#[inline]
fn put_nested(tag: u8, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    // One byte is kept for the length, which is enough for most.
    out.extend([tag, 0]);
    let start = out.len();
    write(out);
    let length = out.len() - start;
    out[start - 1] = length as u8;
    if length >= 0x80 {
        out[start - 1] |= 0x80;
        put_varint(length as u64 >> 7, out);
        out[start..].rotate_left(length);
    }
}

pub fn put_value(value: &Datum, out: &mut Vec<u8>) {
    match value {
        Datum::Null => out.push(NULL),
        Datum::Bool(value) => out.push(if *value { TRUE } else { FALSE }),
        Datum::Int2(value) => put_integer(INT2, *value, out),
        Datum::Int4(value) => put_integer(INT4, *value, out),
        Datum::Int8(value) => put_integer(INT8, *value, out),
        // All NaNs are one value, so they must be one string of bytes.
        Datum::Float4(value) => {
            put_integer(FLOAT4, if value.is_nan() { f32::NAN } else { *value }.to_bits(), out);
        }
        Datum::Float8(value) => {
            put_word(FLOAT8, if value.is_nan() { f64::NAN } else { *value }.to_bits() as i64, out);
        }
        Datum::Numeric(value) => put_numeric(value, out),
        Datum::Text(text) => put_bytes(TEXT, text.as_bytes(), out),
        Datum::Bpchar(text) => put_bytes(BPCHAR, text.as_bytes(), out),
        Datum::Bytea(bytes) => put_bytes(BYTEA, bytes, out),
        Datum::Date(date) => put_integer(DATE, date.0, out),
        Datum::Time(time) => put_integer(TIME, time.0, out),
        Datum::Timestamp(timestamp) => put_word(TIMESTAMP, timestamp.0, out),
        Datum::Timestamptz(timestamp) => put_word(TIMESTAMPTZ, timestamp.0, out),
        Datum::Interval(interval) => put_nested(INTERVAL, out, |out| {
            put_signed(interval.months, out);
            put_signed(interval.days, out);
            put_signed(interval.micros, out);
        }),
        Datum::Uuid(bytes) => put_bytes(UUID, bytes, out),
        Datum::Json(text) => put_bytes(JSON, text.as_bytes(), out),
        Datum::Jsonb(document) => put_nested(JSONB, out, |out| put_jsonb(document, out)),
        Datum::Oid(oid) => put_integer(OID, *oid, out),
        Datum::Reg(reg) => put_nested(REG, out, |out| {
            put_signed(reg.oid, out);
            out.extend_from_slice(reg.name.as_bytes());
        }),
        Datum::Enum(value) => put_nested(ENUM, out, |out| {
            put_numeric(&value.position, out);
            out.extend_from_slice(value.label.as_bytes());
        }),
        Datum::Array(array) => {
            put_nested(if array.is_vector { VECTOR } else { ARRAY }, out, |out| {
                put_signed(array.lower_bound, out);
                encode(&array.items, out);
            })
        }
        Datum::Record(record) => put_nested(RECORD, out, |out| {
            encode(&record.fields, out);
            if let Some(names) = &record.names {
                put_varint(names.len() as u64, out);
                names.iter().for_each(|name| put_bytes(TEXT, name.as_bytes(), out));
            }
        }),
    }
}

fn put_numeric(value: &Numeric, out: &mut Vec<u8>) {
    if let Some((coefficient, scale)) = value.to_small()
        && let Ok(coefficient) = i64::try_from(coefficient)
        && scale <= u32::from(!SHAPE)
    {
        return put_integer(DECIMAL + scale as u8, coefficient, out);
    }
    match value.to_big() {
        Some((coefficient, scale)) => put_nested(BIG_NUMERIC, out, |out| {
            put_signed(scale, out);
            out.extend(coefficient.to_signed_bytes_le());
        }),
        None if value.is_nan() => out.push(NAN),
        None => out.push(if value.is_negative() { NEG_INFINITY } else { INFINITY }),
    }
}

fn put_jsonb(document: &Jsonb, out: &mut Vec<u8>) {
    match document {
        Jsonb::Null => out.push(NULL),
        Jsonb::Bool(value) => put_value(&Datum::Bool(*value), out),
        Jsonb::Number(value) => put_numeric(value, out),
        Jsonb::String(text) => put_bytes(TEXT, text.as_bytes(), out),
        Jsonb::Array(items) => {
            out.push(JSON_ARRAY);
            put_varint(items.len() as u64, out);
            items.iter().for_each(|item| put_jsonb(item, out));
        }
        Jsonb::Object(members) => {
            out.push(JSON_OBJECT);
            put_varint(members.len() as u64, out);
            for (key, value) in members {
                put_bytes(TEXT, key.as_bytes(), out);
                put_jsonb(value, out);
            }
        }
    }
}

#[cold]
fn damaged() -> Error {
    sql_error!(DataCorrupted, "a stored row is damaged")
}

#[inline]
fn take_byte(input: &mut &[u8]) -> Result<u8> {
    input.split_off_first().copied().ok_or_else(damaged)
}

#[inline]
pub fn take_signed<T: TryFrom<i64>>(input: &mut &[u8]) -> Result<T> {
    let value = take_varint(input)?;
    T::try_from((value >> 1) as i64 ^ -((value & 1) as i64)).map_err(|_| damaged())
}

#[inline]
fn take_word(input: &mut &[u8]) -> Result<i64> {
    let (word, rest) = input.split_first_chunk().ok_or_else(damaged)?;
    *input = rest;
    Ok(i64::from_le_bytes(*word))
}

/// A count of things that each take at least a byte of what is left.
#[inline]
fn take_count(input: &mut &[u8]) -> Result<usize> {
    let count = take_varint(input)? as usize;
    if count <= input.len() { Ok(count) } else { Err(damaged()) }
}

#[inline]
pub fn take_sized<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = take_varint(input)? as usize;
    input.split_off(..length).ok_or_else(damaged)
}

#[inline]
fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| damaged())
}

fn take_name(input: &mut &[u8]) -> Result<SmolStr> {
    match take_value(input)? {
        Datum::Text(name) => Ok(name),
        _ => Err(damaged()),
    }
}

/// Whether an encoded value is NULL.
#[inline]
pub fn is_null(encoded: &[u8]) -> bool {
    matches!(encoded, [NULL])
}

#[inline]
pub fn take_value(input: &mut &[u8]) -> Result<Datum> {
    let mut value = Datum::Null;
    take_into(input, &mut value).map(|()| value)
}

/// Each arm writes straight to the slot, which holds NULL. Copying a value that has only just been
/// put together stalls the processor for longer than decoding it takes.
#[inline]
fn take_into(input: &mut &[u8], slot: &mut Datum) -> Result<()> {
    let mut put = |value| std::mem::forget(std::mem::replace(slot, value));
    match take_byte(input)? {
        NULL => {}
        FALSE => put(Datum::Bool(false)),
        TRUE => put(Datum::Bool(true)),
        NAN => put(Datum::Numeric(Numeric::NAN)),
        INFINITY => put(Datum::Numeric(Numeric::INFINITY)),
        NEG_INFINITY => put(Datum::Numeric(Numeric::NEG_INFINITY)),
        INT2 => put(Datum::Int2(take_signed(input)?)),
        INT4 => put(Datum::Int4(take_signed(input)?)),
        INT8 => put(Datum::Int8(take_signed(input)?)),
        DATE => put(Datum::Date(Date(take_signed(input)?))),
        TIME => put(Datum::Time(Time(take_signed(input)?))),
        OID => put(Datum::Oid(take_signed(input)?)),
        FLOAT4 => put(Datum::Float4(f32::from_bits(take_signed(input)?))),
        tag @ DECIMAL..WORD => {
            put(Datum::Numeric(Numeric::new(take_signed(input)?, (tag - DECIMAL).into())));
        }
        FLOAT8 => put(Datum::Float8(f64::from_bits(take_word(input)? as u64))),
        TIMESTAMP => put(Datum::Timestamp(Timestamp(take_word(input)?))),
        TIMESTAMPTZ => put(Datum::Timestamptz(Timestamp(take_word(input)?))),
        TEXT => put(Datum::Text(text(take_sized(input)?)?.into())),
        BPCHAR => put(Datum::Bpchar(text(take_sized(input)?)?.into())),
        tag => put(sized_value(tag, take_sized(input)?)?),
    }
    Ok(())
}

fn sized_value(tag: u8, mut payload: &[u8]) -> Result<Datum> {
    let input = &mut payload;
    Ok(match tag {
        BYTEA => Datum::Bytea((*input).into()),
        BIG_NUMERIC => {
            let scale: u16 = take_signed(input)?;
            Numeric::from_big(BigInt::from_signed_bytes_le(input), scale.into()).into()
        }
        INTERVAL => Datum::Interval(Interval {
            months: take_signed(input)?,
            days: take_signed(input)?,
            micros: take_signed(input)?,
        }),
        UUID => Datum::Uuid((*input).try_into().map_err(|_| damaged())?),
        JSON => Datum::Json(text(input)?.into()),
        JSONB => Datum::Jsonb(Arc::new(take_jsonb(input)?)),
        REG => Datum::Reg(Arc::new(Reg { oid: take_signed(input)?, name: text(input)?.into() })),
        ENUM => {
            let Datum::Numeric(position) = take_value(input)? else { return Err(damaged()) };
            Datum::Enum(Arc::new(EnumValue { position, label: text(input)?.into() }))
        }
        ARRAY | VECTOR => Datum::Array(Arc::new(Array {
            lower_bound: take_signed(input)?,
            items: decode(input)?,
            is_vector: tag == VECTOR,
        })),
        RECORD => {
            let fields = decode(input)?;
            let names = (!input.is_empty())
                .then(|| (0..take_count(input)?).map(|_| take_name(input)).collect::<Result<_>>());
            Datum::Record(Arc::new(RecordValue { fields, names: names.transpose()? }))
        }
        _ => return Err(damaged()),
    })
}

fn take_jsonb(input: &mut &[u8]) -> Result<Jsonb> {
    if let [tag @ (JSON_ARRAY | JSON_OBJECT), rest @ ..] = *input {
        *input = rest;
        let count = 0..take_count(input)?;
        return if *tag == JSON_ARRAY {
            count.map(|_| take_jsonb(input)).collect::<Result<_>>().map(Jsonb::Array)
        } else {
            let members = count.map(|_| Ok((take_name(input)?, take_jsonb(input)?)));
            members.collect::<Result<_>>().map(Jsonb::Object)
        };
    }
    match take_value(input)? {
        Datum::Null => Ok(Jsonb::Null),
        Datum::Bool(value) => Ok(Jsonb::Bool(value)),
        Datum::Numeric(value) => Ok(Jsonb::Number(value)),
        Datum::Text(text) => Ok(Jsonb::String(text)),
        _ => Err(damaged()),
    }
}
