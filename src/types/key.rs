//! Bytes that sort as values do. This is a stored format.
//!
//! Values that SQL holds equal (1.0 and 1.00, `'1 day'` and `'24 hours'`, one integer at two
//! widths) get the same bytes, so a key can be hashed and grouped by, but not decoded. No key is a
//! prefix of another, so the keys of several columns can simply be joined.
//!
//! NULL is the single byte 0x00 or 0xFF, with which no other key starts. Descending order inverts
//! every byte of a value.

use super::datetime::MICROS_PER_DAY;
use super::order::without_padding;
use super::{Cut, Datum, Jsonb, Locale, Numeric, SortOrder};

/// Starts a value whose own first byte could be anything.
const PRESENT: u8 = 0x01;
/// Ends a string or a list, and sorts before whatever could continue it.
const END: u8 = 0x00;

/// An integer's first byte is the integer itself, if small, or else says how many bytes follow:
///
/// ```text
/// 0x01..=0x08  negative, 8..=1 bytes    0x09..=0xF6  0..=237    0xF7..=0xFE  1..=8 bytes
/// ```
const INTEGER_ZERO: u8 = 0x09;
const INTEGER_LAST_SMALL: u8 = 0xF6;

/// Appends bytes that sort as [`SortOrder::compare`] does.
#[inline]
pub fn encode(value: &Datum, order: SortOrder, out: &mut Vec<u8>) {
    if value.is_null() && order.nulls_first {
        return out.push(0x00);
    }
    let start = out.len();
    put_value(value, out);
    if order.descending && !value.is_null() {
        invert(&mut out[start..]);
    }
}

/// Appends the values in the default order: the key by which rows are grouped, matched and placed.
#[inline]
pub fn encode_all<'a>(values: impl IntoIterator<Item = &'a Datum>, out: &mut Vec<u8>) {
    values.into_iter().for_each(|value| encode(value, SortOrder::default(), out));
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

fn put_value(value: &Datum, out: &mut Vec<u8>) {
    match value {
        Datum::Null => out.push(0xFF),
        Datum::Bool(value) => put_integer((*value).into(), out),
        Datum::Int2(value) => put_integer((*value).into(), out),
        Datum::Int4(value) => put_integer((*value).into(), out),
        Datum::Int8(value) => put_integer(*value, out),
        Datum::Float4(value) => put_float((*value).into(), out),
        Datum::Float8(value) => put_float(*value, out),
        Datum::Numeric(value) => put_numeric(value, out),
        Datum::Text(text) => put_bytes(text.as_bytes(), out),
        Datum::Bpchar(text) => put_bytes(without_padding(text).as_bytes(), out),
        Datum::Citext(text) => put_bytes(Locale::current().lower(text).as_bytes(), out),
        Datum::Bytea(bytes) => put_bytes(bytes, out),
        Datum::Date(date) => put_integer(date.0.into(), out),
        Datum::Time(time) => put_integer(time.0, out),
        Datum::Timetz(time) => time.rank().into_iter().for_each(|part| put_integer(part, out)),
        Datum::Timestamp(timestamp) | Datum::Timestamptz(timestamp) => {
            put_integer(timestamp.0, out)
        }
        Datum::Interval(interval) => {
            put_integer(interval.span().div_euclid(MICROS_PER_DAY.into()) as i64, out);
            put_integer(interval.micros.rem_euclid(MICROS_PER_DAY), out);
        }
        Datum::Uuid(bytes) => {
            out.push(PRESENT);
            out.extend_from_slice(bytes);
        }
        Datum::Inet(inet) => inet.write_key(out),
        Datum::Mac(mac) => {
            out.push(PRESENT);
            out.extend_from_slice(mac.bytes());
        }
        Datum::Range(range) => {
            out.push(PRESENT);
            range.cuts().for_each(|cut| put_cut(cut, out));
            out.push(END);
        }
        Datum::Json(text) => put_bytes(text.as_bytes(), out),
        Datum::Jsonb(document) => match &**document {
            Jsonb::Array(items) if items.is_empty() => out.push(PRESENT),
            document => put_jsonb(document, out),
        },
        Datum::Oid(oid) => put_integer((*oid).into(), out),
        Datum::Reg(reg) => put_integer(reg.oid.into(), out),
        Datum::Array(array) => {
            put_list(&array.items, out);
            array.shape_order().into_iter().for_each(|number| put_integer(number, out));
        }
        Datum::Record(record) => put_list(&record.fields, out),
        Datum::Enum(value) => put_numeric(&value.position, out),
    }
}

#[inline]
fn put_integer(value: i64, out: &mut Vec<u8>) {
    if (0..=i64::from(INTEGER_LAST_SMALL - INTEGER_ZERO)).contains(&value) {
        return out.push(INTEGER_ZERO + value as u8);
    }
    let magnitude = if value < 0 { !value } else { value };
    let length = 8 - ((magnitude | 1).leading_zeros() / 8) as u8;
    out.push(if value < 0 { INTEGER_ZERO - length } else { INTEGER_LAST_SMALL + length });
    // Copying a whole word and cutting it is faster than copying a varying number of bytes.
    let end = out.len() + usize::from(length);
    out.extend_from_slice(&(value << (64 - 8 * length)).to_be_bytes());
    out.truncate(end);
}

fn put_float(value: f64, out: &mut Vec<u8>) {
    const SIGN: u64 = 1 << 63;
    let bits = match value {
        _ if value.is_nan() => u64::MAX,
        _ if value < 0.0 => !value.to_bits(),
        _ => value.to_bits() | SIGN,
    };
    out.push(PRESENT);
    out.extend(bits.to_be_bytes());
}

/// A class, the exponent, then the significant digits in pairs.
fn put_numeric(value: &Numeric, out: &mut Vec<u8>) {
    const ZERO_CLASS: i32 = 3;
    let distance = if value.is_nan() { 3 } else { value.signum() << u8::from(value.is_infinite()) };
    out.push((ZERO_CLASS + distance) as u8);
    if distance.abs() != 1 {
        return;
    }
    let start = out.len();
    match value.to_small().map(|(digits, scale)| (digits.unsigned_abs(), scale)) {
        Some((digits @ ..10_000_000_000_000_000, scale)) => {
            put_few_digits(digits as u64, scale, out)
        }
        _ => value.with_digits(|digits| put_digits(digits, value.scale(), out)),
    }
    out.push(END);
    if value.is_negative() {
        invert(&mut out[start..]);
    }
}

fn put_digits(digits: &str, scale: u32, out: &mut Vec<u8>) {
    put_integer(digits.len() as i64 - i64::from(scale), out);
    let pairs = digits.trim_end_matches('0').as_bytes().chunks(2);
    out.extend(pairs.map(|pair| 1 + (pair[0] - b'0') * 10 + pair.get(1).map_or(0, |d| d - b'0')));
}

/// Does what [`put_digits`] does, for a positive number of up to 16 digits, without printing it.
#[inline]
fn put_few_digits(number: u64, scale: u32, out: &mut Vec<u8>) {
    let length = number.ilog10() + 1;
    put_integer(i64::from(length) - i64::from(scale), out);
    let (mut rest, mut word, mut end) =
        (number * if length % 2 == 1 { 10 } else { 1 }, 0, out.len());
    while rest.is_multiple_of(100) {
        rest /= 100;
    }
    while rest > 0 {
        (word, rest, end) = (word << 8 | (1 + rest % 100), rest / 100, end + 1);
    }
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(end);
}

/// 0x00 and 0x01 become 0x01 0x01 and 0x01 0x02, which leaves 0x00 free to end the string.
fn put_bytes(mut bytes: &[u8], out: &mut Vec<u8>) {
    /// Up to this length, a loop is faster than calling `memchr` and `memcpy`.
    const SHORT_BYTES: usize = 4;
    out.push(PRESENT);
    if bytes.len() <= SHORT_BYTES && bytes.iter().all(|byte| *byte > 0x01) {
        bytes.iter().for_each(|byte| out.push(*byte));
        return out.push(END);
    }
    while let Some(index) = memchr::memchr2(0x00, 0x01, bytes) {
        out.extend_from_slice(&bytes[..index]);
        out.extend([0x01, bytes[index] + 1]);
        bytes = &bytes[index + 1..];
    }
    out.extend_from_slice(bytes);
    out.push(END);
}

fn put_list(items: &[Datum], out: &mut Vec<u8>) {
    out.push(PRESENT);
    items.iter().for_each(|item| put_value(item, out));
    out.push(END);
}

/// Both cuts at a value have the same first byte, so that the value decides before the side.
fn put_cut(cut: &Cut, out: &mut Vec<u8>) {
    if let Some(value) = cut.value() {
        out.push(PRESENT + 1);
        put_value(value, out);
    }
    out.push(PRESENT + cut.rank());
}

fn put_jsonb(document: &Jsonb, out: &mut Vec<u8>) {
    out.push(PRESENT + 1 + document.rank());
    match document {
        Jsonb::Null => {}
        Jsonb::Bool(value) => out.push((*value).into()),
        Jsonb::Number(value) => put_numeric(value, out),
        Jsonb::String(text) => put_bytes(text.as_bytes(), out),
        Jsonb::Array(items) => {
            put_integer(items.len() as i64, out);
            items.iter().for_each(|item| put_jsonb(item, out));
        }
        Jsonb::Object(members) => {
            put_integer(members.len() as i64, out);
            for (key, value) in members {
                put_bytes(key.as_bytes(), out);
                put_jsonb(value, out);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn few_digits_are_encoded_as_their_text_is(
            (digits, dropped, zeros) in (0..10_u64.pow(16), 0..16_u32, 0..16_u32),
            scale in 0..20_u32,
        ) {
            let number = (digits / 10_u64.pow(dropped)).max(1) * 10_u64.pow(zeros.min(dropped));
            let (mut quick, mut printed) = (Vec::new(), Vec::new());
            put_few_digits(number, scale, &mut quick);
            put_digits(&number.to_string(), scale, &mut printed);
            prop_assert_eq!(quick, printed);
        }
    }
}
