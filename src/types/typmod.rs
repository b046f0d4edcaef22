//! Type modifiers: the `(8,2)` of `numeric(8,2)`, packed as in `pg_attribute.atttypmod`.

use serde::{Deserialize, Serialize};

use super::datetime::Unit;
use super::{DataType, Datum, Interval, Numeric, Time, Timestamp, Timetz};
use crate::error::{Result, bail, sql_error};

/// PostgreSQL adds the size of its length word to lengths and precisions.
const HEADER: i32 = 4;
const MAX_LENGTH: i64 = 10_485_760;
const MAX_NUMERIC_PRECISION: i64 = 1000;
const MAX_SECOND_DIGITS: i32 = 6;
/// An interval's modifier has a mask of fields in its high half and a precision in its low half.
const ALL_FIELDS: i32 = 0x7FFF;
const ANY_PRECISION: i32 = 0xFFFF;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Typmod(pub i32);

/// A field of a qualifier such as `INTERVAL DAY TO SECOND`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IntervalField {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

impl IntervalField {
    const ALL: [Self; 6] =
        [Self::Year, Self::Month, Self::Day, Self::Hour, Self::Minute, Self::Second];

    pub(super) fn unit(self) -> Unit {
        [Unit::Year, Unit::Month, Unit::Day, Unit::Hour, Unit::Minute, Unit::Second][self as usize]
    }

    fn name(self) -> &'static str {
        ["year", "month", "day", "hour", "minute", "second"][self as usize]
    }

    fn mask(self) -> i32 {
        1 << [2, 1, 3, 10, 11, 12][self as usize]
    }
}

impl Default for Typmod {
    fn default() -> Self {
        Self::NONE
    }
}

impl Typmod {
    pub const NONE: Self = Self(-1);

    pub fn new(ty: DataType, arguments: &[i64]) -> Result<Self> {
        use DataType::*;
        match (ty, arguments) {
            (_, []) => Ok(Self::NONE),
            (Array(element), _) => Self::new(*element, arguments),
            (Varchar | Bpchar, [length]) => Self::length(ty, *length),
            (Numeric, [precision]) => Self::numeric(*precision, 0),
            (Numeric, [precision, scale]) => Self::numeric(*precision, *scale),
            (Numeric, _) => bail!(InvalidParameterValue, "invalid NUMERIC type modifier"),
            (Time | Timetz | Timestamp | Timestamptz, [digits]) => {
                Ok(Self(second_digits(ty, *digits)?))
            }
            (Interval, [digits]) => Ok(Self((ALL_FIELDS << 16) | second_digits(ty, *digits)?)),
            (Varchar | Bpchar | Time | Timetz | Timestamp | Timestamptz | Interval, _) => {
                bail!(InvalidParameterValue, "invalid type modifier")
            }
            _ => bail!(SyntaxError, "type modifier is not allowed for type \"{}\"", ty.name()),
        }
    }

    /// `INTERVAL first TO last (digits)`. For a single field, `first` and `last` are the same.
    pub fn interval(
        first: IntervalField,
        last: IntervalField,
        digits: Option<i64>,
    ) -> Result<Self> {
        if first > last || (first <= IntervalField::Month && last > IntervalField::Month) {
            bail!(SyntaxError, "invalid INTERVAL type modifier");
        }
        let fields = IntervalField::ALL.into_iter().filter(|field| (first..=last).contains(field));
        let mask: i32 = fields.map(IntervalField::mask).sum();
        let digits = digits.map(|digits| second_digits(DataType::Interval, digits)).transpose()?;
        Ok(Self((mask << 16) | digits.unwrap_or(ANY_PRECISION)))
    }

    fn length(ty: DataType, length: i64) -> Result<Self> {
        let name = if ty == DataType::Bpchar { "char" } else { "varchar" };
        match length {
            ..1 => bail!(InvalidParameterValue, "length for type {name} must be at least 1"),
            1..=MAX_LENGTH => Ok(Self(length as i32 + HEADER)),
            _ => bail!(InvalidParameterValue, "length for type {name} cannot exceed {MAX_LENGTH}"),
        }
    }

    fn numeric(precision: i64, scale: i64) -> Result<Self> {
        const MAX: i64 = MAX_NUMERIC_PRECISION;
        if !(1..=MAX).contains(&precision) {
            bail!(
                InvalidParameterValue,
                "NUMERIC precision {precision} must be between 1 and {MAX}"
            );
        }
        if !(-MAX..=MAX).contains(&scale) {
            bail!(InvalidParameterValue, "NUMERIC scale {scale} must be between -{MAX} and {MAX}");
        }
        Ok(Self(((precision << 16) | (scale & 0x7FF)) as i32 + HEADER))
    }

    pub fn is_none(self) -> bool {
        self.0 < 0
    }

    /// Of `varchar(n)` or `character(n)`.
    pub fn max_length(self) -> Option<usize> {
        usize::try_from(self.0.checked_sub(HEADER)?).ok()
    }

    /// Of `numeric(p, s)`. The scale is a signed number of 11 bits.
    pub fn precision_and_scale(self) -> Option<(i32, i32)> {
        let packed = self.max_length()? as i32;
        Some((packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400))
    }

    fn interval_fields(self) -> Option<(IntervalField, IntervalField)> {
        let mask = Some(self.0 >> 16).filter(|mask| (0..ALL_FIELDS).contains(mask))?;
        let mut fields = IntervalField::ALL.into_iter().filter(|field| mask & field.mask() != 0);
        let first = fields.next()?;
        Some((first, fields.next_back().unwrap_or(first)))
    }

    /// As `format_type` writes it.
    pub fn format(self, ty: DataType) -> String {
        match (ty, self.max_length(), self.precision_and_scale()) {
            _ if self.is_none() => ty.to_string(),
            (DataType::Array(element), ..) => self.format(*element) + "[]",
            (DataType::Varchar | DataType::Bpchar, Some(length), _) => format!("{ty}({length})"),
            (DataType::Numeric, _, Some((precision, scale))) => {
                format!("{ty}({precision},{scale})")
            }
            (
                DataType::Time | DataType::Timetz | DataType::Timestamp | DataType::Timestamptz,
                ..,
            ) => ty.to_string().replacen(' ', &format!("({}) ", self.0), 1),
            (DataType::Interval, ..) => {
                let fields = match self.interval_fields() {
                    None => String::new(),
                    Some((first, last)) if first == last => format!(" {}", first.name()),
                    Some((first, last)) => format!(" {} to {}", first.name(), last.name()),
                };
                match self.0 & ANY_PRECISION {
                    ANY_PRECISION => format!("{ty}{fields}"),
                    digits => format!("{ty}{fields}({digits})"),
                }
            }
            _ => ty.to_string(),
        }
    }

    /// Reads an interval literal, whose qualifier gives a bare number its unit: `'3' DAY`.
    pub fn parse_interval(self, text: &str, zone: &super::TimeZone) -> Result<Datum> {
        self.apply(
            Interval::parse_fields(text, self.interval_fields(), zone.styles.interval)?.into(),
            true,
        )
    }

    /// Makes `value` fit. Only an explicit cast may cut more than spaces off a string.
    pub fn apply(self, value: Datum, is_explicit: bool) -> Result<Datum> {
        if self.is_none() {
            return Ok(value);
        }
        Ok(match value {
            Datum::Text(ref text) => match self.fit(text, DataType::Varchar, is_explicit)? {
                fitted if fitted.len() == text.len() => value,
                fitted => Datum::text(fitted),
            },
            Datum::Bpchar(text) => {
                let fitted = self.fit(&text, DataType::Bpchar, is_explicit)?;
                match self.max_length().unwrap_or(0).saturating_sub(fitted.chars().count()) {
                    0 if fitted.len() == text.len() => Datum::Bpchar(text),
                    padding => Datum::Bpchar([fitted, &" ".repeat(padding)].concat().into()),
                }
            }
            Datum::Numeric(number) => self.round_numeric(number)?.into(),
            Datum::Time(time) => Time(round_micros(time.0, self.0)).into(),
            Datum::Timetz(it) => {
                Timetz { time: Time(round_micros(it.time.0, self.0)), ..it }.into()
            }
            Datum::Timestamp(timestamp) => Datum::Timestamp(self.round_timestamp(timestamp)),
            Datum::Timestamptz(timestamp) => Datum::Timestamptz(self.round_timestamp(timestamp)),
            Datum::Interval(interval) => self.round_interval(interval).into(),
            Datum::Array(array) => {
                let items = array.items.iter().map(|item| self.apply(item.clone(), is_explicit));
                let items = super::size::gather(items, super::size::check_bytes)?;
                array.with_items(items).into()
            }
            other => other,
        })
    }

    fn fit(self, text: &str, ty: DataType, is_explicit: bool) -> Result<&str> {
        let too_many_bytes = self.max_length().filter(|length| text.len() > *length);
        let Some((end, _)) = too_many_bytes.and_then(|length| text.char_indices().nth(length))
        else {
            return Ok(text);
        };
        if !is_explicit && text[end..].bytes().any(|byte| byte != b' ') {
            bail!(StringDataRightTruncation, "value too long for type {}", self.format(ty));
        }
        Ok(&text[..end])
    }

    fn round_numeric(self, number: Numeric) -> Result<Numeric> {
        let Some((precision, scale)) = self.precision_and_scale() else { return Ok(number) };
        let (rounded, whole_digits) = (number.round(scale), precision - scale);
        let demand = if rounded.is_infinite() {
            "cannot hold an infinite value".to_owned()
        } else if rounded.signum() == 0 || rounded.exponent() < whole_digits.into() {
            return Ok(rounded);
        } else if whole_digits == 0 {
            "must round to an absolute value less than 1".to_owned()
        } else {
            format!("must round to an absolute value less than 10^{whole_digits}")
        };
        Err(sql_error!(NumericValueOutOfRange, "numeric field overflow")
            .with_detail(format!("A field with precision {precision}, scale {scale} {demand}.")))
    }

    fn round_timestamp(self, timestamp: Timestamp) -> Timestamp {
        if timestamp.is_finite() { Timestamp(round_micros(timestamp.0, self.0)) } else { timestamp }
    }

    fn round_interval(self, mut interval: Interval) -> Interval {
        if let Some((_, last)) = self.interval_fields()
            && last != IntervalField::Second
        {
            interval = interval.truncate(last.unit());
        }
        Interval { micros: round_micros(interval.micros, self.0 & ANY_PRECISION), ..interval }
    }
}

fn second_digits(ty: DataType, digits: i64) -> Result<i32> {
    if digits < 0 {
        let name = ty.name().to_uppercase();
        bail!(InvalidParameterValue, "{name}({digits}) precision must not be negative");
    }
    Ok(digits.min(MAX_SECOND_DIGITS.into()) as i32)
}

/// Rounds half away from zero to `digits` after the point of the seconds.
fn round_micros(micros: i64, digits: i32) -> i64 {
    let unit = 10i64.pow((MAX_SECOND_DIGITS - digits).max(0) as u32);
    micros.saturating_add(micros.signum() * (unit / 2)) / unit * unit
}
