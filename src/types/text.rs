//! Values as text: each type's input and output function.

use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;
use std::sync::Arc;

use super::{
    Array, DataType, Date, Datum, Inet, Interval, Jsonb, Mac, Numeric, RangeValue, Reg, Time,
    TimeZone, Timestamp, Timetz, float, json, size,
};
use crate::error::{Error, Result, bail, sql_error};
use crate::types::Encoding;

pub const MAX_NAME_BYTES: usize = 63;

impl Datum {
    /// Looking up the name in a `regclass` or one of its kin takes a catalog, so here they are
    /// read only as numbers.
    pub fn parse(text: &str, ty: DataType, zone: &TimeZone) -> Result<Self> {
        Ok(match ty {
            DataType::Bool => Self::Bool(parse_bool(text).ok_or_else(|| invalid_syntax(ty, text))?),
            DataType::Int2 => Self::Int2(parse_integer(text, ty)?),
            DataType::Int4 => Self::Int4(parse_integer(text, ty)?),
            DataType::Int8 => Self::Int8(parse_integer(text, ty)?),
            DataType::Float4 => Self::Float4(float::parse(text)?),
            DataType::Float8 => Self::Float8(float::parse(text)?),
            DataType::Numeric => Self::Numeric(Numeric::parse(text)?),
            DataType::Text | DataType::Varchar | DataType::Unknown => Self::text(text),
            DataType::Bpchar => Self::Bpchar(text.into()),
            DataType::Name => Self::text(&text[..text.floor_char_boundary(MAX_NAME_BYTES)]),
            DataType::Char => Self::from_char_byte(char_byte(text)),
            DataType::Bytea => Self::Bytea(parse_bytea(text)?.into()),
            DataType::Date => Self::Date(Date::parse(text, zone)?),
            DataType::Time => Self::Time(Time::parse(text, zone)?),
            DataType::Timestamp => Self::Timestamp(Timestamp::parse(text, zone)?),
            DataType::Timestamptz => Self::Timestamptz(Timestamp::parse_zoned(text, zone)?),
            DataType::Interval => {
                Self::Interval(Interval::parse_fields(text, None, zone.styles.interval)?)
            }
            DataType::Uuid => Self::Uuid(parse_uuid(text).ok_or_else(|| invalid_syntax(ty, text))?),
            DataType::Timetz => Timetz::parse(text, zone)?.into(),
            DataType::Inet | DataType::Cidr => Inet::parse(text, ty)?.into(),
            DataType::Macaddr | DataType::Macaddr8 => Mac::parse(text, ty)?.into(),
            DataType::Range(kind) => RangeValue::parse(text, kind, zone)?.into(),
            DataType::Multirange(kind) => RangeValue::parse_multi(text, kind, zone)?.into(),
            DataType::Json => json::validate(text).map(|()| Self::Json(text.into()))?,
            DataType::Jsonb => Self::Jsonb(Arc::new(Jsonb::parse(text)?)),
            DataType::Oid => Self::Oid(parse_oid(text)?),
            DataType::Xid => Self::Oid(parse_integer::<i64>(text, ty)? as u32),
            DataType::Xid8 => Self::Int8(parse_xid8(text)?),
            DataType::Reg(_) if text == "-" => Self::unnamed_reg(0),
            DataType::Reg(_) => Self::unnamed_reg(
                text.parse().map_err(|_| Error::unsupported(format!("a {ty} by name here")))?,
            ),
            DataType::Int2Vector => parse_vector(text, DataType::Int2, zone)?,
            DataType::OidVector => parse_vector(text, DataType::Oid, zone)?,
            DataType::Record => return Err(anonymous_record()),
            DataType::Void => Self::text(""),
            DataType::Array(element) => Self::Array(Arc::new(Array::parse(text, *element, zone)?)),
            DataType::User(user) => user.parse(text, zone)?,
        })
    }

    /// NULL writes nothing.
    pub fn write_text(&self, zone: &TimeZone, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => out.push(if *value { b't' } else { b'f' }),
            Self::Int2(value) => write_integer(*value, out),
            Self::Int4(value) => write_integer(*value, out),
            Self::Int8(value) => write_integer(*value, out),
            Self::Float4(value) => float::write(*value, out),
            Self::Float8(value) => float::write(*value, out),
            Self::Numeric(value) => write_display(value, out),
            Self::Text(text) | Self::Bpchar(text) | Self::Citext(text) => {
                out.extend_from_slice(text.as_bytes())
            }
            Self::Bytea(bytes) => write_display(format_args!("\\x{}", hex::encode(bytes)), out),
            Self::Date(date) => date.write_styled(zone.styles.date, out),
            Self::Time(time) => time.write_text(out),
            Self::Timestamp(timestamp) => timestamp.write_styled(None, zone.styles.date, out),
            Self::Timestamptz(timestamp) => {
                timestamp.write_styled(Some(zone), zone.styles.date, out)
            }
            Self::Interval(interval) => interval.write_styled(zone.styles.interval, out),
            Self::Uuid(bytes) => write_display(uuid::Uuid::from_bytes(*bytes), out),
            Self::Timetz(time) => time.write_text(out),
            Self::Inet(inet) => write_display(inet, out),
            Self::Mac(mac) => write_display(mac, out),
            Self::Range(range) => range.write_text(zone, out),
            Self::Json(text) => out.extend_from_slice(text.as_bytes()),
            Self::Jsonb(document) => write_display(document, out),
            Self::Oid(oid) => write_integer(*oid, out),
            Self::Reg(reg) => out.extend_from_slice(reg.name.as_bytes()),
            Self::Array(array) => array.write_text(zone, out),
            Self::Record(record) => record.write_text(zone, out),
            Self::Enum(value) => out.extend_from_slice(value.label.as_bytes()),
        }
    }

    pub fn to_text(&self, zone: &TimeZone) -> String {
        let mut bytes = Vec::new();
        self.write_text(zone, &mut bytes);
        String::from_utf8(bytes).expect("output functions write UTF-8")
    }

    pub(super) fn unnamed_reg(oid: u32) -> Self {
        let name = if oid == 0 { "-".into() } else { itoa::Buffer::new().format(oid).into() };
        Self::Reg(Arc::new(Reg { oid, name }))
    }

    /// A `"char"` is held as it prints: empty for zero, and in octal beyond ASCII.
    pub fn from_char_byte(byte: u8) -> Self {
        match byte {
            0 => Self::text(""),
            1..0x80 => Self::text(char::from(byte).encode_utf8(&mut [0; 4])),
            _ => Self::text(format!("\\{byte:03o}")),
        }
    }
}

pub(super) fn char_byte(text: &str) -> u8 {
    match text.as_bytes() {
        [b'\\', digits @ ..] => octal_byte(digits).unwrap_or(b'\\'),
        bytes => bytes.first().copied().unwrap_or(0),
    }
}

/// Checks text that comes from a client, which may not hold a zero byte.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    match str::from_utf8(bytes) {
        Ok(text) if memchr::memchr(0, bytes).is_none() => Ok(text),
        Ok(_) => Err(Encoding::UTF8.invalid_sequence(&[0])),
        Err(error) => Err(Encoding::UTF8.invalid_sequence(&bytes[error.valid_up_to()..])),
    }
}

/// Takes any unambiguous start of `true`, `yes`, `on` or their opposites, and `1` and `0`.
pub fn parse_bool(text: &str) -> Option<bool> {
    let text = trim_space(text);
    let starts = |word: &&str| word.get(..text.len()).is_some_and(|s| s.eq_ignore_ascii_case(text));
    let is_true = ["true", "yes", "on", "1"].iter().any(starts);
    let is_false = ["false", "no", "off", "0"].iter().any(starts);
    (is_true != is_false).then_some(is_true)
}

pub(super) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

pub(super) fn trim_space(text: &str) -> &str {
    text.trim_matches(is_space)
}

pub(super) fn invalid_syntax(ty: DataType, text: &str) -> Error {
    sql_error!(InvalidTextRepresentation, "invalid input syntax for type {ty}: \"{text}\"")
}

pub(super) fn anonymous_record() -> Error {
    sql_error!(FeatureNotSupported, "input of anonymous composite types is not implemented")
}

fn value_out_of_range(ty: DataType, text: &str) -> Error {
    sql_error!(NumericValueOutOfRange, "value \"{text}\" is out of range for type {ty}")
}

fn parse_integer<T: FromStr<Err = ParseIntError>>(text: &str, ty: DataType) -> Result<T> {
    text.parse().or_else(|_| trim_space(text).parse()).map_err(|error: ParseIntError| {
        match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => value_out_of_range(ty, text),
            _ => invalid_syntax(ty, text),
        }
    })
}

/// A negative number stands for the OID with the same bits.
fn parse_oid(text: &str) -> Result<u32> {
    let value: i64 = parse_integer(text, DataType::Oid)?;
    let fits = (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&value);
    if fits { Ok(value as u32) } else { Err(value_out_of_range(DataType::Oid, text)) }
}

fn parse_xid8(text: &str) -> Result<i64> {
    let id = parse_integer(text, DataType::Xid8)?;
    if id >= 0 { Ok(id) } else { Err(value_out_of_range(DataType::Xid8, text)) }
}

fn parse_vector(text: &str, element: DataType, zone: &TimeZone) -> Result<Datum> {
    let items = text.split_ascii_whitespace().map(|item| Datum::parse(item, element, zone));
    Ok(Datum::vector(size::gather(items, size::check_bytes)?))
}

/// Braces are optional, and a hyphen may follow any group of four digits.
fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let unbraced = text.strip_prefix('{').map_or(Some(text), |rest| rest.strip_suffix('}'))?;
    let (mut rest, mut bytes) = (unbraced.as_bytes(), [0; 16]);
    for (index, pair) in bytes.chunks_mut(2).enumerate() {
        if index > 0 {
            rest = rest.strip_prefix(b"-").unwrap_or(rest);
        }
        hex::decode_to_slice(rest.split_off(..4)?, pair).ok()?;
    }
    rest.is_empty().then_some(bytes)
}

fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    if let Some(digits) = text.strip_prefix("\\x") {
        return parse_hex(digits);
    }
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::with_capacity(text.len()));
    while let Some(first) = rest.first() {
        let (byte, length) = match rest {
            [b'\\', b'\\', ..] => (Some(b'\\'), 2),
            [b'\\', ..] => (rest.get(1..4).and_then(octal_byte), 4),
            _ => (Some(*first), 1),
        };
        let Some(byte) = byte else {
            bail!(InvalidTextRepresentation, "invalid input syntax for type bytea");
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Ok(bytes)
}

fn parse_hex(text: &str) -> Result<Vec<u8>> {
    let digit = |c: char| {
        c.to_digit(16)
            .ok_or_else(|| sql_error!(InvalidParameterValue, "invalid hexadecimal digit: \"{c}\""))
    };
    let (mut chars, mut bytes) = (text.chars(), Vec::with_capacity(text.len() / 2));
    while let Some(high) = chars.find(|c| !c.is_ascii_whitespace()) {
        let high = digit(high)?;
        let Some(low) = chars.next() else {
            bail!(InvalidParameterValue, "invalid hexadecimal data: odd number of digits");
        };
        bytes.push((high * 16 + digit(low)?) as u8);
    }
    Ok(bytes)
}

fn octal_byte(digits: &[u8]) -> Option<u8> {
    let [high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7'] = digits else { return None };
    Some((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'))
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn write_display(value: impl std::fmt::Display, out: &mut Vec<u8>) {
    use std::io::Write;
    write!(out, "{value}").expect("a vector takes every write");
}
