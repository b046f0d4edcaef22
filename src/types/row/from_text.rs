//! Encodes the commonest spellings of the commonest types straight from their text.
//!
//! Making a [`Datum`](crate::types::Datum) of a field, fitting it to its column and encoding it takes
//! several times as long. Whatever is unusual or wrong is left to that path.

use super::{BPCHAR, DATE, DECIMAL, INT2, INT4, INT8, SHAPE, TEXT, TIMESTAMP};
use crate::types::{DataType, Date, Timestamp, Typmod};

/// A number of this many digits fits an `i64`.
const MAX_DIGITS: usize = 18;
/// A longer `character(n)` is left to the general path, which counts the padding's memory.
const MAX_PADDED_LENGTH: usize = 1024;

#[derive(Clone, Copy)]
pub enum TextEncoder {
    Integer {
        tag: u8,
        max: i64,
    },
    /// It has the column's precision and scale, if the column states them.
    Decimal(Option<(usize, usize)>),
    Text {
        max_length: usize,
    },
    Padded {
        length: usize,
    },
    Date,
    Timestamp,
}

impl TextEncoder {
    /// Returns None if all values of such a column take the general path.
    pub fn of(ty: DataType, typmod: Typmod) -> Option<Self> {
        let length = typmod.max_length();
        Some(match ty {
            DataType::Int2 => Self::Integer { tag: INT2, max: i16::MAX.into() },
            DataType::Int4 => Self::Integer { tag: INT4, max: i32::MAX.into() },
            DataType::Int8 => Self::Integer { tag: INT8, max: i64::MAX },
            DataType::Numeric => Self::Decimal(match typmod.precision_and_scale() {
                Some((precision, scale @ 0..)) if scale <= precision => {
                    Some((precision as usize, scale as usize))
                }
                Some(_) => return None,
                None => None,
            }),
            DataType::Text | DataType::Varchar => {
                Self::Text { max_length: length.unwrap_or(usize::MAX) }
            }
            DataType::Bpchar => {
                Self::Padded { length: length.filter(|it| *it <= MAX_PADDED_LENGTH)? }
            }
            DataType::Date => Self::Date,
            DataType::Timestamp if typmod.is_none() => Self::Timestamp,
            _ => return None,
        })
    }

    /// Appends the value, or else returns None and appends nothing. `text` must be valid UTF-8.
    #[inline]
    pub fn put(self, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Integer { tag, max } => {
                let (sign, digits) = split_sign(text);
                let has_digits = (1..=MAX_DIGITS).contains(&digits.len());
                let value = has_digits.then(|| append_digits(0, digits))??;
                (value <= max).then(|| put_signed(tag, sign * value, out))
            }
            Self::Decimal(limits) => {
                let (coefficient, scale) = decimal(text, limits)?;
                const { assert!(MAX_DIGITS <= !SHAPE as usize) };
                put_signed(DECIMAL + scale as u8, coefficient, out);
                Some(())
            }
            Self::Text { max_length } => (text.len() <= max_length).then(|| {
                put_unsigned(TEXT, text.len() as u64, out);
                out.extend_from_slice(text);
            }),
            Self::Padded { length } => (text.len() <= length && text.is_ascii()).then(|| {
                put_unsigned(BPCHAR, length as u64, out);
                out.extend_from_slice(text);
                out.resize(out.len() + length - text.len(), b' ');
            }),
            Self::Date => Date::parse_iso(text).map(|date| put_signed(DATE, date.0.into(), out)),
            Self::Timestamp => Timestamp::parse_iso(text).map(|timestamp| {
                out.push(TIMESTAMP);
                out.extend_from_slice(&timestamp.0.to_le_bytes());
            }),
        }
    }
}

#[inline]
fn split_sign(text: &[u8]) -> (i64, &[u8]) {
    match text {
        [b'-', rest @ ..] => (-1, rest),
        _ => (1, text),
    }
}

#[inline]
fn append_digits(mut value: i64, digits: &[u8]) -> Option<i64> {
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        value = value * 10 + i64::from(digit);
    }
    Some(value)
}

/// The coefficient and the scale of a number that fits its column without rounding.
#[inline]
fn decimal(text: &[u8], limits: Option<(usize, usize)>) -> Option<(i64, usize)> {
    let (sign, text) = split_sign(text);
    let (whole, rest) = text.split_at(text.iter().take_while(|byte| **byte != b'.').count());
    let fraction = rest.get(1..).unwrap_or_default();
    let (precision, scale) = limits.unwrap_or((MAX_DIGITS, fraction.len()));
    let zeros = scale.checked_sub(fraction.len())?;
    if whole.is_empty() || whole.len() + scale > precision.min(MAX_DIGITS) {
        return None;
    }
    let digits = append_digits(append_digits(0, whole)?, fraction)?;
    Some((sign * digits * 10i64.pow(zeros as u32), scale))
}

#[inline]
fn put_signed(tag: u8, value: i64, out: &mut Vec<u8>) {
    put_unsigned(tag, ((value << 1) ^ (value >> 63)) as u64, out);
}

/// Appends a tag and a varint. Those that fit one word are put together without a loop, whose
/// varying length the processor would mispredict.
#[inline]
fn put_unsigned(tag: u8, value: u64, out: &mut Vec<u8>) {
    if value >> 49 != 0 {
        out.push(tag);
        return super::put_varint(value, out);
    }
    let mut spread = (value & 0xFFF_FFFF) | (value >> 28) << 32;
    spread = (spread & 0x3FFF_0000_3FFF) | (spread & 0x0FFF_C000_0FFF_C000) << 2;
    spread = (spread & 0x007F_007F_007F_007F) | (spread & 0x3F80_3F80_3F80_3F80) << 1;
    let continued = (spread | 1).ilog2() / 8;
    let marks = 0x8080_8080_8080_8080 & ((1 << (8 * continued)) - 1);
    let end = out.len() + 2 + continued as usize;
    out.extend_from_slice(&((spread | marks) << 8 | u64::from(tag)).to_le_bytes());
    out.truncate(end);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::types::{Datum, TimeZone, row};

    /// Returns whether the text was encoded directly.
    fn agrees(text: &str, ty: DataType, arguments: &[i64]) -> bool {
        let typmod = Typmod::new(ty, arguments).unwrap();
        let (mut direct, mut general) = (Vec::new(), Vec::new());
        let encoder = TextEncoder::of(ty, typmod);
        let is_direct = encoder.and_then(|it| it.put(text.as_bytes(), &mut direct)).is_some();
        if is_direct {
            let value = Datum::parse(text, ty, &TimeZone::utc()).unwrap();
            row::put_value(&typmod.apply(value, false).unwrap(), &mut general);
        }
        assert_eq!(direct, general, "{text} as {}", typmod.format(ty));
        is_direct
    }

    #[test]
    fn ordinary_values_are_encoded_directly() {
        for power in 0..59 {
            for number in [(1i64 << power) - 1, 1 << power, -(1 << power)] {
                assert!(agrees(&number.to_string(), DataType::Int8, &[]));
            }
        }
        assert!(agrees("-12.5", DataType::Numeric, &[10, 2]));
        assert!(agrees("0.010", DataType::Numeric, &[]));
        assert!(agrees(&"é".repeat(100), DataType::Text, &[]));
        assert!(agrees("ab", DataType::Bpchar, &[200]));
        assert!(agrees("1999-12-31", DataType::Date, &[]));
        assert!(agrees("2024-02-29 23:59:59.25", DataType::Timestamp, &[]));
    }

    proptest! {
        #[test]
        fn it_gives_the_bytes_of_the_general_path_or_none(
            number in "[-+ ]?(0{0,3}[0-9]{0,6}|[0-9]{9,20}|3276[78])(\\.[0-9]{0,4})?( |e1|\\.)?",
            text in "[aé ]{0,5}",
            moment in "(0000|0001|2023|9999)-[01][0-3]-[0-3][019]([ T](00|23|24):[056]0:[06]0(\\.[0-9]{0,7})?(Z|\\+02| )?)?",
        ) {
            for ty in [DataType::Int2, DataType::Int4, DataType::Int8, DataType::Numeric] {
                agrees(&number, ty, &[]);
            }
            for arguments in [[5, 2], [3, 3], [4, 0], [30, 10], [2, 3], [4, -1]] {
                agrees(&number, DataType::Numeric, &arguments);
            }
            for ty in [DataType::Varchar, DataType::Bpchar] {
                agrees(&text, ty, &[]);
                agrees(&text, ty, &[3]);
            }
            agrees(&moment, DataType::Date, &[]);
            agrees(&moment, DataType::Timestamp, &[]);
            agrees(&moment, DataType::Timestamp, &[2]);
        }
    }
}
