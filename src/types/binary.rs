//! Values in the binary format of the protocol and of COPY.

use std::sync::Arc;

use super::array::{Dimension, Dimensions};
use super::datetime::out_of_range;
use super::text::{anonymous_record, char_byte, utf8};
use super::{
    Array, DataType, Date, Datum, Inet, Interval, Mac, Numeric, RangeValue, RegKind, Time,
    TimeZone, Timestamp, Timetz, size,
};
use crate::error::{Error, Result, bail, sql_error};

const JSONB_VERSION: u8 = 1;

impl Datum {
    pub fn from_binary(bytes: &[u8], ty: DataType) -> Result<Self> {
        use DataType as T;
        let from_text = |bytes| Self::parse(utf8(bytes)?, ty, &TimeZone::utc());
        Ok(match ty {
            T::Bool => Self::Bool(exactly(bytes)? != [0]),
            T::Int2 => Self::Int2(i16::from_be_bytes(exactly(bytes)?)),
            T::Int4 => Self::Int4(i32::from_be_bytes(exactly(bytes)?)),
            T::Xid8 => {
                let id = u64::from_be_bytes(exactly(bytes)?);
                Self::parse(&id.to_string(), ty, &TimeZone::utc())?
            }
            T::Int8 => Self::Int8(i64::from_be_bytes(exactly(bytes)?)),
            T::Float4 => Self::Float4(f32::from_be_bytes(exactly(bytes)?)),
            T::Float8 => Self::Float8(f64::from_be_bytes(exactly(bytes)?)),
            T::Numeric => Self::Numeric(Numeric::from_binary(bytes)?),
            T::Text | T::Varchar | T::Bpchar | T::Name | T::Json | T::Unknown | T::Void => {
                from_text(bytes)?
            }
            T::Char => Self::from_char_byte(u8::from_be_bytes(exactly(bytes)?)),
            T::Bytea => Self::Bytea(bytes.into()),
            T::Date => Self::Date(Date(i32::from_be_bytes(exactly(bytes)?)).add_days(0)?),
            T::Time => {
                let time = Time::from_micros(i64::from_be_bytes(exactly(bytes)?));
                Self::Time(time.ok_or_else(|| out_of_range("time"))?)
            }
            T::Timestamp => Self::Timestamp(read_timestamp(bytes)?),
            T::Timestamptz => Self::Timestamptz(read_timestamp(bytes)?),
            T::Interval => {
                let mut rest = bytes;
                let micros = i64::from_be_bytes(take(&mut rest)?);
                let days = i32::from_be_bytes(take(&mut rest)?);
                Self::Interval(Interval {
                    months: i32::from_be_bytes(exactly(rest)?),
                    days,
                    micros,
                })
            }
            T::Uuid => Self::Uuid(exactly(bytes)?),
            T::Timetz => Timetz::from_binary(bytes)?.into(),
            T::Inet | T::Cidr => Inet::from_binary(bytes, ty)?.into(),
            T::Macaddr => Mac::Six(exactly(bytes)?).into(),
            T::Macaddr8 if bytes.len() == 6 => Mac::Six(exactly(bytes)?).widen().into(),
            T::Macaddr8 => Mac::Eight(exactly(bytes)?).into(),
            T::Range(kind) => RangeValue::from_binary(bytes, kind)?.into(),
            T::Multirange(kind) => RangeValue::multi_from_binary(bytes, kind)?.into(),
            T::Jsonb => match bytes {
                [JSONB_VERSION, text @ ..] => from_text(text)?,
                _ => bail!(InvalidBinaryRepresentation, "unsupported jsonb version number"),
            },
            T::Oid | T::Xid => Self::Oid(u32::from_be_bytes(exactly(bytes)?)),
            T::Reg(_) => Self::unnamed_reg(u32::from_be_bytes(exactly(bytes)?)),
            T::Int2Vector => Self::vector(read_array(bytes, T::Int2)?.items),
            T::OidVector => Self::vector(read_array(bytes, T::Oid)?.items),
            T::Record => return Err(anonymous_record()),
            T::Array(element) => Self::Array(Arc::new(read_array(bytes, *element)?)),
            T::User(user) => match user.over() {
                Some((base, typmod)) => typmod.apply(Self::from_binary(bytes, base)?, false)?,
                None => from_text(bytes)?,
            },
        })
    }

    /// NULL writes nothing.
    pub fn write_binary(&self, ty: DataType, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => out.push((*value).into()),
            Self::Int2(value) => out.extend(value.to_be_bytes()),
            Self::Int4(value) | Self::Date(Date(value)) => out.extend(value.to_be_bytes()),
            Self::Int8(value)
            | Self::Time(Time(value))
            | Self::Timestamp(Timestamp(value))
            | Self::Timestamptz(Timestamp(value)) => out.extend(value.to_be_bytes()),
            Self::Float4(value) => out.extend(value.to_be_bytes()),
            Self::Float8(value) => out.extend(value.to_be_bytes()),
            Self::Numeric(value) => value.write_binary(out),
            Self::Text(text) if ty.base() == DataType::Char => out.push(char_byte(text)),
            Self::Text(text) | Self::Bpchar(text) | Self::Citext(text) => {
                out.extend_from_slice(text.as_bytes())
            }
            Self::Enum(value) => out.extend_from_slice(value.label.as_bytes()),
            Self::Bytea(bytes) => out.extend_from_slice(bytes),
            Self::Interval(interval) => {
                out.extend(interval.micros.to_be_bytes());
                out.extend(interval.days.to_be_bytes());
                out.extend(interval.months.to_be_bytes());
            }
            Self::Uuid(bytes) => out.extend_from_slice(bytes),
            Self::Timetz(time) => time.write_binary(out),
            Self::Inet(inet) => inet.write_binary(out),
            Self::Mac(mac) => out.extend_from_slice(mac.bytes()),
            Self::Range(range) => range.write_binary(out),
            Self::Json(text) => out.extend_from_slice(text.as_bytes()),
            Self::Jsonb(_) => {
                out.push(JSONB_VERSION);
                self.write_text(&TimeZone::utc(), out);
            }
            Self::Oid(oid) => out.extend(oid.to_be_bytes()),
            Self::Reg(reg) => out.extend(reg.oid.to_be_bytes()),
            Self::Array(array) => write_array(array, ty.element().unwrap_or(DataType::Text), out),
            Self::Record(record) => {
                out.extend((record.fields.len() as i32).to_be_bytes());
                for field in &record.fields {
                    let ty = field.natural_type();
                    out.extend(ty.oid().to_be_bytes());
                    write_with_length(field, ty, out);
                }
            }
        }
    }

    /// The plainest type that holds this value. A record does not know the types of its fields.
    fn natural_type(&self) -> DataType {
        match self {
            Self::Null | Self::Text(_) | Self::Citext(_) | Self::Enum(_) => DataType::Text,
            Self::Bool(_) => DataType::Bool,
            Self::Int2(_) => DataType::Int2,
            Self::Int4(_) => DataType::Int4,
            Self::Int8(_) => DataType::Int8,
            Self::Float4(_) => DataType::Float4,
            Self::Float8(_) => DataType::Float8,
            Self::Numeric(_) => DataType::Numeric,
            Self::Bpchar(_) => DataType::Bpchar,
            Self::Bytea(_) => DataType::Bytea,
            Self::Date(_) => DataType::Date,
            Self::Time(_) => DataType::Time,
            Self::Timestamp(_) => DataType::Timestamp,
            Self::Timestamptz(_) => DataType::Timestamptz,
            Self::Interval(_) => DataType::Interval,
            Self::Uuid(_) => DataType::Uuid,
            Self::Timetz(_) => DataType::Timetz,
            Self::Inet(inet) if inet.is_cidr => DataType::Cidr,
            Self::Inet(_) => DataType::Inet,
            Self::Mac(Mac::Six(_)) => DataType::Macaddr,
            Self::Mac(Mac::Eight(_)) => DataType::Macaddr8,
            Self::Range(range) => range.data_type(),
            Self::Json(_) => DataType::Json,
            Self::Jsonb(_) => DataType::Jsonb,
            Self::Oid(_) => DataType::Oid,
            Self::Reg(_) => DataType::Reg(RegKind::Class),
            Self::Array(array) => {
                let item = array.items.iter().find(|item| !item.is_null());
                let ty = item.and_then(|item| item.natural_type().array());
                ty.unwrap_or(DataType::Array(&DataType::Text))
            }
            Self::Record(_) => DataType::Record,
        }
    }
}

pub(super) fn too_short() -> Error {
    sql_error!(ProtocolViolation, "insufficient data left in message")
}

pub(super) fn take<const N: usize>(input: &mut &[u8]) -> Result<[u8; N]> {
    let (bytes, rest) = input.split_first_chunk().ok_or_else(too_short)?;
    *input = rest;
    Ok(*bytes)
}

pub(super) fn exactly<const N: usize>(mut input: &[u8]) -> Result<[u8; N]> {
    let bytes = take(&mut input)?;
    if !input.is_empty() {
        bail!(InvalidBinaryRepresentation, "incorrect binary data format");
    }
    Ok(bytes)
}

fn read_timestamp(bytes: &[u8]) -> Result<Timestamp> {
    // Adding nothing checks the range, and lets the infinities pass.
    Timestamp(i64::from_be_bytes(exactly(bytes)?)).add_micros(0)
}

fn read_array(mut input: &[u8], element: DataType) -> Result<Array> {
    let word = |input: &mut &[u8]| take(input).map(i32::from_be_bytes);
    let (count, _has_nulls, oid) = (word(&mut input)?, word(&mut input)?, word(&mut input)?);
    if oid as u32 != element.oid() {
        let expected = element.oid();
        bail!(
            DatatypeMismatch,
            "binary data has array element type {oid} instead of expected {expected} ({element})"
        );
    }
    if count < 0 {
        bail!(InvalidBinaryRepresentation, "invalid number of dimensions: {count}");
    }
    Dimension::check_count(count as usize)?;
    let mut dimensions = Dimensions::new();
    for _ in 0..count {
        let length = word(&mut input)?.cast_unsigned() as usize;
        dimensions.push(Dimension { lower: word(&mut input)?, length });
    }
    let items = (0..Dimension::item_count(&dimensions)?).map(|_| match word(&mut input)? {
        -1 => Ok(Datum::Null),
        length => {
            Datum::from_binary(input.split_off(..length as usize).ok_or_else(too_short)?, element)
        }
    });
    let items = size::gather(items, size::check_bytes)?;
    exactly::<0>(input)?;
    Array::new(items, &dimensions)
}

fn write_array(array: &Array, element: DataType, out: &mut Vec<u8>) {
    let mut dimensions = array.dimensions();
    if array.is_vector && dimensions.is_empty() {
        dimensions.push(Dimension { lower: 0, length: 0 });
    }
    let has_nulls = array.items.iter().any(Datum::is_null);
    let header = [dimensions.len() as u32, has_nulls.into(), element.oid()];
    out.extend(header.into_iter().flat_map(u32::to_be_bytes));
    for dimension in dimensions {
        out.extend((dimension.length as i32).to_be_bytes());
        out.extend(dimension.lower.to_be_bytes());
    }
    array.items.iter().for_each(|item| write_with_length(item, element, out));
}

pub(super) fn write_with_length(value: &Datum, ty: DataType, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend((-1i32).to_be_bytes());
    if !value.is_null() {
        value.write_binary(ty, out);
        let length = (out.len() - start - 4) as i32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}
