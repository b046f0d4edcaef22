//! Places values on a number line, so that a view can bound the distance between two of them.

use super::{Datum, key};

impl Datum {
    /// A number that never falls as the value rises, and is never NaN. Unequal values may share
    /// one.
    ///
    /// A number's position is itself, rounded. A date's counts days, and that of a time, a
    /// timestamp or an interval counts microseconds. Other types get theirs from the first bytes of
    /// their key, so its distances mean nothing. NULL has none.
    pub fn position(&self) -> Option<f64> {
        let position = match self {
            Self::Null => return None,
            Self::Int2(value) => (*value).into(),
            Self::Int4(value) => (*value).into(),
            Self::Int8(value) => *value as f64,
            Self::Float4(value) => (*value).into(),
            Self::Float8(value) => *value,
            Self::Numeric(value) => value.to_f64(),
            Self::Date(date) => date.0.into(),
            Self::Time(time) => time.0 as f64,
            Self::Timetz(time) => time.utc_micros() as f64,
            Self::Timestamp(timestamp) | Self::Timestamptz(timestamp) => timestamp.0 as f64,
            Self::Interval(interval) => interval.span() as f64,
            _ => {
                let mut bytes = Vec::new();
                key::encode_all([self], &mut bytes);
                bytes.resize(9, 0);
                bytes.iter().fold(0, |number, byte| number << 8 | u128::from(*byte)) as f64
            }
        };
        Some(if position.is_nan() { f64::INFINITY } else { position })
    }
}

/// The ranges whose widths, measured between positions, round up to one power of two.
///
/// Ranges that are sorted by class and then by start can be searched for a point: within a class,
/// only those that start less than its width before the point can contain it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WidthClass(u16);

impl WidthClass {
    const NARROWEST: Self = Self(0);
    /// A class is the exponent field of its width as an `f64`, so this one is infinitely wide.
    const WIDEST: Self = Self(0x7FF);
    const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

    pub fn of(start: f64, end: f64) -> Self {
        let exponent = ((end - start).to_bits() >> Self::MANTISSA_BITS) as u16;
        if start < end { Self(Self::WIDEST.0.min(exponent + 1)) } else { Self::NARROWEST }
    }

    /// The least start of a range of this class that ends at or after `position`.
    pub fn earliest_start(self, position: f64) -> f64 {
        if self == Self::WIDEST {
            return f64::NEG_INFINITY;
        }
        position - f64::from_bits(u64::from(self.0) << Self::MANTISSA_BITS)
    }

    /// A `bytea` that sorts by the class and then by `start`. This is a stored format.
    pub fn key(self, start: f64) -> Datum {
        let mut bytes = self.0.to_be_bytes().to_vec();
        key::encode_all([&Datum::Float8(start)], &mut bytes);
        Datum::Bytea(bytes.into())
    }

    pub fn of_key(key: &Datum) -> Option<Self> {
        let class = u16::from_be_bytes(*key.as_bytes()?.first_chunk()?);
        (class <= Self::WIDEST.0).then_some(Self(class))
    }
}
