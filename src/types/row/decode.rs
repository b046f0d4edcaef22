//! Decodes the rows and values that [`super`] encodes. Damaged bytes give an error, never a panic.

use std::sync::Arc;

use num_bigint::BigInt;
use smol_str::SmolStr;

use super::{
    ARRAY, BIG_NUMERIC, BPCHAR, BYTEA, CITEXT, DATE, DECIMAL, EMPTY, ENUM, FALSE, FLOAT4, FLOAT8,
    INET, INFINITY, INT2, INT4, INT8, INTERVAL, JSON, JSON_ARRAY, JSON_OBJECT, JSONB, MAC,
    MULTIRANGE, NAN, NEG_INFINITY, NULL, OID, RANGE, RECORD, REG, SHAPE, SIZED, TEXT, TIME,
    TIMESTAMP, TIMESTAMPTZ, TIMETZ, TRUE, UUID, VARINT, VECTOR, WORD, nulls,
};
use crate::error::{Error, Result, sql_error};
use crate::limits::MAX_ARRAY_DIMENSIONS;
use crate::types::array::{Dimension, stride};
use crate::types::{
    Array, Cut, Date, Datum, EnumValue, Inet, Interval, Jsonb, Mac, Numeric, RangeKind, RangeValue,
    RecordValue, Reg, Row, Span, Spans, Time, Timestamp, Timetz,
};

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
pub(super) fn take_word(input: &mut &[u8]) -> Result<i64> {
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
pub(super) fn take_into(input: &mut &[u8], slot: &mut Datum) -> Result<()> {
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
        CITEXT => Datum::Citext(text(input)?.into()),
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
        TIMETZ => Timetz { time: Time(take_signed(input)?), offset: take_signed(input)? }.into(),
        INET => Inet::from_stored(input).ok_or_else(damaged)?.into(),
        MAC => Mac::from_bytes(input).ok_or_else(damaged)?.into(),
        RANGE | MULTIRANGE => take_range(input, tag == MULTIRANGE)?.into(),
        JSON => Datum::Json(text(input)?.into()),
        JSONB => Datum::Jsonb(Arc::new(take_jsonb(input)?)),
        REG => Datum::Reg(Arc::new(Reg { oid: take_signed(input)?, name: text(input)?.into() })),
        ENUM => {
            let Datum::Numeric(position) = take_value(input)? else { return Err(damaged()) };
            Datum::Enum(Arc::new(EnumValue { position, label: text(input)?.into() }))
        }
        ARRAY | VECTOR => take_array(input, tag == VECTOR)?.into(),
        RECORD => {
            let fields = decode(input)?;
            let names = (!input.is_empty())
                .then(|| (0..take_count(input)?).map(|_| take_name(input)).collect::<Result<_>>());
            Datum::Record(Arc::new(RecordValue { fields, names: names.transpose()? }))
        }
        _ => return Err(damaged()),
    })
}

/// The inner dimensions come last, so an array of one dimension ends with its items.
fn take_array(input: &mut &[u8], is_vector: bool) -> Result<Array> {
    let (lower_bound, items, mut inner) = (take_signed(input)?, decode(input)?, Vec::new());
    while !input.is_empty() {
        inner.push(Dimension { lower: take_signed(input)?, length: take_varint(input)? as usize });
        let fits = !items.is_empty() && items.len().is_multiple_of(stride(&inner));
        if !fits || inner.len() == MAX_ARRAY_DIMENSIONS {
            return Err(damaged());
        }
    }
    Ok(Array { items, lower_bound, inner: inner.into(), is_vector })
}

fn take_range(input: &mut &[u8], is_multi: bool) -> Result<RangeValue> {
    let kind = *RangeKind::ALL.get(usize::from(take_byte(input)?)).ok_or_else(damaged)?;
    let mut spans = Spans::new();
    while !input.is_empty() {
        spans.push(Span { start: take_cut(input)?, end: take_cut(input)? });
    }
    Ok(RangeValue { kind, is_multi, spans })
}

/// The first byte is the cut's rank.
fn take_cut(input: &mut &[u8]) -> Result<Cut> {
    Ok(match take_byte(input)? {
        0 => Cut::BelowAll,
        1 => Cut::Before(take_value(input)?),
        2 => Cut::After(take_value(input)?),
        3 => Cut::AboveAll,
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
