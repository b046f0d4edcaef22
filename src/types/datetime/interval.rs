//! Spans of time.

use super::{DAYS_PER_MONTH, MICROS_PER_DAY, MICROS_PER_SECOND, Unit, out_of_range};
use crate::error::{Result, bail};

/// Three separate counts, because neither months nor days have a fixed length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub fn new(months: i128, days: i128, micros: i128) -> Result<Self> {
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) => Ok(Self { months, days, micros }),
            _ => Err(out_of_range("interval")),
        }
    }

    pub fn from_micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    /// Months, days and microseconds, with room for arithmetic.
    pub fn parts(self) -> (i128, i128, i128) {
        (self.months.into(), self.days.into(), self.micros.into())
    }

    /// The length in microseconds by which intervals compare: a month is 30 days of 24 hours.
    pub fn span(self) -> i128 {
        let days = i64::from(self.months) * DAYS_PER_MONTH + i64::from(self.days);
        i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(self.micros)
    }

    pub fn add(&self, other: &Self) -> Result<Self> {
        let (a, b) = (self.parts(), other.parts());
        Self::new(a.0 + b.0, a.1 + b.1, a.2 + b.2)
    }

    pub fn sub(&self, other: &Self) -> Result<Self> {
        let (a, b) = (self.parts(), other.parts());
        Self::new(a.0 - b.0, a.1 - b.1, a.2 - b.2)
    }

    pub fn neg(&self) -> Result<Self> {
        Self::default().sub(self)
    }

    pub fn mul(&self, factor: f64) -> Result<Self> {
        self.scale(|count| count * factor)
    }

    pub fn div(&self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 {
            bail!(DivisionByZero, "division by zero");
        }
        self.scale(|count| count / divisor)
    }

    /// Drops what is less than `unit`, within each count.
    pub fn truncate(self, unit: Unit) -> Self {
        match unit.micros() {
            Some(step) if unit < Unit::Day => Self { micros: self.micros / step * step, ..self },
            Some(_) => Self { micros: 0, ..self },
            None => {
                let step = unit.months() as i32;
                Self { months: self.months / step * step, days: 0, micros: 0 }
            }
        }
    }

    /// Moves whole days out of the time, and gives the two one sign.
    pub fn justify_hours(self) -> Result<Self> {
        let (months, days, micros) = self.parts();
        let day = i128::from(MICROS_PER_DAY);
        let total = days * day + micros;
        Self::new(months, total / day, total % day)
    }

    /// Moves whole months out of the days, and gives the two one sign.
    pub fn justify_days(self) -> Result<Self> {
        let (months, days, micros) = self.parts();
        let month = i128::from(DAYS_PER_MONTH);
        let total = months * month + days;
        Self::new(total / month, total % month, micros)
    }

    pub fn justify(self) -> Result<Self> {
        let (day, month) = (i128::from(MICROS_PER_DAY), i128::from(DAYS_PER_MONTH));
        let days = self.span() / day;
        Self::new(days / month, days % month, self.span() % day)
    }

    /// Scales each count, and hands fractions down: from months to days, from days to the time.
    fn scale(&self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        const SECONDS_PER_DAY: f64 = 86_400.0;
        let to_micros = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let month_days = to_micros(months.fract() * DAYS_PER_MONTH as f64);
        let seconds = to_micros((days.fract() + month_days - month_days.trunc()) * SECONDS_PER_DAY);
        let whole_days = days.trunc() + month_days.trunc() + (seconds / SECONDS_PER_DAY).trunc();
        let micros =
            scale(self.micros as f64) + seconds % SECONDS_PER_DAY * MICROS_PER_SECOND as f64;
        if micros.is_nan() {
            return Err(out_of_range("interval"));
        }
        Self::new(months as i128, whole_days as i128, micros.round_ties_even() as i128)
    }
}
