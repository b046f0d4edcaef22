//! Reading the value of a setting. Each reader gives back the text that SHOW will print.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::error::{Error, Result, bail, sql_error};
use crate::parser::IsolationLevel;
use crate::types::parse_bool;

/// The units of a setting, largest first, each as a multiple of the unit that a bare number has.
type Units = [(&'static str, f64)];
const TIME_UNITS: &Units =
    &[("d", 864e5), ("h", 36e5), ("min", 6e4), ("s", 1e3), ("ms", 1.0), ("us", 1e-3)];
const MEMORY_UNITS: &Units =
    &[("TB", 1_073_741_824.0), ("GB", 1_048_576.0), ("MB", 1024.0), ("kB", 1.0)];

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub name: &'static str,
    pub text: &'a str,
}

impl Input<'_> {
    pub fn invalid(self) -> Error {
        let Self { name, text } = self;
        sql_error!(InvalidParameterValue, "invalid value for parameter \"{name}\": \"{text}\"")
    }

    /// Refuses a value that PostgreSQL takes, and that cannot be ignored because it changes
    /// results.
    pub fn unsupported(self) -> Error {
        Error::unsupported(format_args!("{} = '{}'", self.name, self.text))
    }

    pub fn boolean(self, effect: &mut bool) -> Result<String> {
        *effect = parse_switch(self.name, self.text)?;
        Ok(if *effect { "on" } else { "off" }.into())
    }

    pub fn choice(self, choices: &[&str]) -> Result<String> {
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(self.text)) {
            Some(choice) => Ok((*choice).into()),
            None => {
                Err(self.invalid().with_hint(format!("Available values: {}.", choices.join(", "))))
            }
        }
    }

    /// Accepts only `value`, which describes what Freshet always does.
    pub fn only(self, value: &str) -> Result<String> {
        if self.text.eq_ignore_ascii_case(value) {
            Ok(value.into())
        } else {
            Err(self.unsupported())
        }
    }

    pub fn integer(self, range: RangeInclusive<i64>) -> Result<i64> {
        self.within(self.text.trim().parse().map_err(|_| self.invalid())?, range)
    }

    /// Reads a number from 0 to 1.
    pub fn fraction(self) -> Result<String> {
        let number = self.text.trim().parse().ok().filter(|it: &f64| !it.is_nan());
        let (number, name) = (number.ok_or_else(|| self.invalid())?, self.name);
        if !(0.0..=1.0).contains(&number) {
            bail!(
                InvalidParameterValue,
                "{number} is outside the valid range for parameter \"{name}\" (0 .. 1)"
            );
        }
        Ok(number.to_string())
    }

    /// Reads a timeout, where zero means no limit.
    pub fn timeout(self, effect: &mut Option<Duration>) -> Result<String> {
        let (milliseconds, shown) = self.milliseconds(0)?;
        *effect = (milliseconds > 0).then(|| Duration::from_millis(milliseconds as u64));
        Ok(shown)
    }

    /// Reads a length of time of at least `least` milliseconds.
    pub fn milliseconds(self, least: i64) -> Result<(i64, String)> {
        self.quantity_from(least, TIME_UNITS)
    }

    pub fn memory(self) -> Result<String> {
        Ok(self.quantity(MEMORY_UNITS)?.1)
    }

    fn quantity(self, units: &Units) -> Result<(i64, String)> {
        self.quantity_from(0, units)
    }

    fn quantity_from(self, least: i64, units: &Units) -> Result<(i64, String)> {
        let text = self.text.trim();
        let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let number: f64 = digits.trim_end().parse().map_err(|_| self.invalid())?;
        let unit = &text[digits.len()..];
        let scale = match units.iter().find(|(name, _)| *name == unit) {
            Some((_, scale)) => *scale,
            None if unit.is_empty() => 1.0,
            None => {
                let names: Vec<_> = units.iter().rev().map(|(name, _)| *name).collect();
                let hint = format!("Valid units for this parameter are {}.", names.join(", "));
                return Err(self.invalid().with_hint(hint));
            }
        };
        let value =
            self.within((number * scale).round_ties_even() as i64, least..=i32::MAX.into())?;
        Ok((value, shown(value, units)))
    }

    fn within(self, value: i64, range: RangeInclusive<i64>) -> Result<i64> {
        if !range.contains(&value) {
            let (name, min, max) = (self.name, range.start(), range.end());
            bail!(
                InvalidParameterValue,
                "{value} is outside the valid range for parameter \"{name}\" ({min} .. {max})"
            );
        }
        Ok(value)
    }
}

/// Formats a value in the largest unit that divides it.
fn shown(value: i64, units: &Units) -> String {
    match units.iter().find(|(_, scale)| value > 0 && value as f64 % scale == 0.0) {
        Some((name, scale)) => format!("{}{name}", value as f64 / scale),
        None => value.to_string(),
    }
}

/// Restates a length of time in milliseconds, or a size in kilobytes.
pub fn without_unit(text: &str) -> String {
    let read = |units| Input { name: "", text }.quantity(units).ok();
    read(TIME_UNITS).or_else(|| read(MEMORY_UNITS)).map_or(text.into(), |it| it.0.to_string())
}

/// A bare number is in milliseconds.
pub fn parse_duration(name: &'static str, text: &str) -> Result<Duration> {
    Input { name, text }
        .quantity(TIME_UNITS)
        .map(|(millis, _)| Duration::from_millis(millis as u64))
}

/// A bare number is in kilobytes.
pub fn parse_bytes(name: &'static str, text: &str, least: u64) -> Result<u64> {
    let input = Input { name, text };
    let kilobytes =
        input.within(input.quantity(MEMORY_UNITS)?.0, least as i64 / 1024..=i32::MAX.into())?;
    Ok(kilobytes as u64 * 1024)
}

pub fn show_bytes(bytes: u64) -> String {
    shown(bytes as i64 / 1024, MEMORY_UNITS)
}

pub fn parse_switch(name: &str, text: &str) -> Result<bool> {
    parse_bool(text).ok_or_else(|| {
        sql_error!(InvalidParameterValue, "parameter \"{name}\" requires a Boolean value")
    })
}

pub fn isolation_name(level: IsolationLevel) -> &'static str {
    match level {
        IsolationLevel::ReadUncommitted => "read uncommitted",
        IsolationLevel::ReadCommitted => "read committed",
        IsolationLevel::RepeatableRead => "repeatable read",
        IsolationLevel::Serializable => "serializable",
    }
}

pub fn parse_isolation(name: &'static str, text: &str) -> Result<IsolationLevel> {
    use IsolationLevel::{ReadCommitted, ReadUncommitted, RepeatableRead, Serializable};
    let mut levels = [ReadUncommitted, ReadCommitted, RepeatableRead, Serializable].into_iter();
    let level = levels.find(|level| isolation_name(*level).eq_ignore_ascii_case(text));
    level.ok_or_else(|| Input { name, text }.invalid())
}
