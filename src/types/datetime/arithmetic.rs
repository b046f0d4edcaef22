//! Moving dates and times by intervals.

use super::calendar::days_in_month;
use super::{Date, Interval, MICROS_PER_DAY, Time, TimeZone, Timestamp, out_of_range};
use crate::error::{Result, bail};

impl Date {
    pub fn add_days(self, days: i64) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        Self::from_days(days.saturating_add(self.0.into())).ok_or_else(|| out_of_range("date"))
    }
}

impl Time {
    /// Wraps around midnight.
    pub fn add_micros(self, micros: i64) -> Self {
        Self((self.0 + micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY))
    }
}

impl Timestamp {
    /// Adds the months and then the days on the wall clock of `zone`, and the rest as elapsed time.
    pub fn add_interval_in(self, interval: Interval, zone: &TimeZone) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let mut result = self;
        if interval.months != 0 {
            result = zone.to_utc(zone.to_local(result)?.add_months(interval.months)?)?;
        }
        if interval.days != 0 {
            let micros = i128::from(interval.days) * i128::from(MICROS_PER_DAY);
            result = zone.to_utc(zone.to_local(result)?.add_micros(micros)?)?;
        }
        result.add_micros(interval.micros.into())
    }

    pub fn add_micros(self, micros: i128) -> Result<Self> {
        if self.is_finite() { Self::from_micros(i128::from(self.0) + micros) } else { Ok(self) }
    }

    /// The time from `earlier` to `self`, in days and less.
    pub fn since(self, earlier: Self) -> Result<Interval> {
        if !self.is_finite() || !earlier.is_finite() {
            bail!(DatetimeFieldOverflow, "cannot subtract infinite timestamps");
        }
        Interval::new(0, 0, i128::from(self.0) - i128::from(earlier.0))?.justify_hours()
    }

    /// A day past the end of the new month becomes its last day.
    fn add_months(self, months: i32) -> Result<Self> {
        let (year, month, day) = self.date().ymd();
        let total = year * 12 + month - 1 + i64::from(months);
        let (year, month) = (total.div_euclid(12), total.rem_euclid(12) + 1);
        let date = Date::from_ymd(year, month, day.min(days_in_month(year, month)));
        Self::from_parts(date.ok_or_else(|| out_of_range("timestamp"))?, self.time().0)
    }
}
