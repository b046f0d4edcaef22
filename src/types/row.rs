//! Rows as bytes. This is a stored format.
//!
//! A row is a count and then its values. A value is a tag and then a payload, and decodes to
//! exactly what was encoded, without the help of a type. The top three bits of a tag give the
//! payload's shape, so a [`RowDecoder`] steps over a value without knowing what it is.

mod column;
mod decode;
mod from_text;

pub use column::{ByteStrings, Column, ColumnBuilder, NULL_WORD, WordKind};
pub use decode::{
    RowDecoder, decode, is_null, take_bytea, take_signed, take_sized, take_value, take_values,
    take_varint,
};
pub use from_text::TextEncoder;

use super::{Datum, Jsonb, Numeric, Row};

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
const TIMETZ: u8 = SIZED + 13;
const INET: u8 = SIZED + 14;
const MAC: u8 = SIZED + 15;
const RANGE: u8 = SIZED + 16;
const MULTIRANGE: u8 = SIZED + 17;
const CITEXT: u8 = SIZED + 25;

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

/// Unlike `vec!`, this clones nothing.
#[inline]
pub fn nulls(count: usize) -> Row {
    std::iter::repeat_with(Datum::default).take(count).collect()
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
        Datum::Citext(text) => put_bytes(CITEXT, text.as_bytes(), out),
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
        Datum::Timetz(time) => put_nested(TIMETZ, out, |out| {
            put_signed(time.time.0, out);
            put_signed(time.offset, out);
        }),
        Datum::Inet(inet) => put_nested(INET, out, |out| inet.write_binary(out)),
        Datum::Mac(mac) => put_bytes(MAC, mac.bytes(), out),
        Datum::Range(range) => {
            put_nested(if range.is_multi { MULTIRANGE } else { RANGE }, out, |out| {
                out.push(range.kind as u8);
                for cut in range.cuts() {
                    out.push(cut.rank());
                    cut.value().into_iter().for_each(|value| put_value(value, out));
                }
            })
        }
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
                for dimension in &array.inner {
                    put_signed(dimension.lower, out);
                    put_varint(dimension.length as u64, out);
                }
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
