//! Dates, times and intervals.
//!
//! As in PostgreSQL and on its wire, dates count days and timestamps count microseconds from
//! 2000-01-01, and the extreme integers stand for the infinities. A `timestamptz` is a
//! [`Timestamp`] in UTC; a [`TimeZone`] turns it into what a wall clock shows, and back.
//! Every conversion to or from text is given a zone, so the zone also carries the [`Styles`].

mod abbreviations;
mod arithmetic;
pub mod calendar;
mod fields;
mod interval;
mod output;
mod parse;
mod parse_interval;
mod styled_output;
mod styles;
mod timetz;
mod unit;
mod zone;

use std::time::SystemTime;

pub use interval::Interval;
pub use output::{write_offset, write_padded};
pub use styles::{DateFormat, DateStyle, FieldOrder, IntervalStyle, Styles};
pub use timetz::Timetz;
pub use unit::Unit;
pub use zone::TimeZone;

use crate::error::{Error, Result, sql_error};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
/// Where an interval's months must be compared with days, or split into them.
pub const DAYS_PER_MONTH: i64 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub i32);

/// Microseconds since midnight, up to and including 24:00:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Timestamp(pub i64);

impl Date {
    pub const INFINITY: Self = Self(i32::MAX);
    pub const NEG_INFINITY: Self = Self(i32::MIN);
    pub const UNIX_EPOCH: Self = Self(-10_957);
    /// 4714-11-24 BC, the first date there is.
    pub const JULIAN_EPOCH: Self = Self(-2_451_545);
    /// 5874897-12-31.
    const LAST: Self = Self(2_145_031_948);

    pub fn from_days(days: i64) -> Option<Self> {
        let date = Self(days.try_into().ok()?);
        (Self::JULIAN_EPOCH..=Self::LAST).contains(&date).then_some(date)
    }

    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEG_INFINITY
    }

    /// Midnight at the start of the day.
    pub fn to_timestamp(self) -> Result<Timestamp> {
        match self {
            Self::INFINITY => Ok(Timestamp::INFINITY),
            Self::NEG_INFINITY => Ok(Timestamp::NEG_INFINITY),
            _ => Timestamp::from_parts(self, 0)
                .map_err(|_| sql_error!(DatetimeFieldOverflow, "date out of range for timestamp")),
        }
    }
}

impl Time {
    pub fn from_micros(micros: i64) -> Option<Self> {
        (0..=MICROS_PER_DAY).contains(&micros).then_some(Self(micros))
    }

    /// `micros` counts from the start of the minute, and may reach into a leap second.
    pub fn from_clock(hour: i64, minute: i64, micros: i64) -> Option<Self> {
        let is_valid = (0..=24).contains(&hour)
            && (0..60).contains(&minute)
            && (0..=61 * MICROS_PER_SECOND - 1).contains(&micros);
        is_valid
            .then(|| hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + micros)
            .and_then(Self::from_micros)
    }
}

/// Whole hours, the minutes left over, and the microseconds left over after those.
pub fn split_clock(micros: i64) -> (i64, i64, i64) {
    (micros / MICROS_PER_HOUR, micros / MICROS_PER_MINUTE % 60, micros % MICROS_PER_MINUTE)
}

impl Timestamp {
    pub const INFINITY: Self = Self(i64::MAX);
    pub const NEG_INFINITY: Self = Self(i64::MIN);
    pub const UNIX_EPOCH: Self = Self(Date::UNIX_EPOCH.0 as i64 * MICROS_PER_DAY);
    const FIRST: Self = Self(Date::JULIAN_EPOCH.0 as i64 * MICROS_PER_DAY);
    /// 294277-01-01, which is just out of range.
    const END: Self = Self(9_223_371_331_200_000_000);

    pub fn now() -> Self {
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(Self::UNIX_EPOCH.0 + elapsed.as_micros() as i64)
    }

    pub fn from_micros(micros: i128) -> Result<Self> {
        let timestamp = i64::try_from(micros).ok().map(Self);
        let in_range = timestamp.filter(|timestamp| (Self::FIRST..Self::END).contains(timestamp));
        in_range.ok_or_else(|| out_of_range("timestamp"))
    }

    /// `micros` after the start of a finite `date`.
    pub fn from_parts(date: Date, micros: i64) -> Result<Self> {
        Self::from_micros(i128::from(date.0) * i128::from(MICROS_PER_DAY) + i128::from(micros))
    }

    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEG_INFINITY
    }

    pub fn date(self) -> Date {
        match self {
            Self::INFINITY => Date::INFINITY,
            Self::NEG_INFINITY => Date::NEG_INFINITY,
            _ => Date(self.0.div_euclid(MICROS_PER_DAY) as i32),
        }
    }

    /// The time of day of a finite timestamp.
    pub fn time(self) -> Time {
        Time(self.0.rem_euclid(MICROS_PER_DAY))
    }
}

pub fn out_of_range(what: &str) -> Error {
    sql_error!(DatetimeFieldOverflow, "{what} out of range")
}
