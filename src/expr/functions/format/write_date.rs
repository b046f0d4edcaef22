//! `to_char` of a timestamp or an interval.

use super::date_template::{self, Field, Item, Pattern};
use super::{ordinal_suffix, roman_numeral};
use crate::expr::prelude::*;
use crate::types::datetime::calendar::{DAY_NAMES, MONTH_NAMES, day_number, era_year};
use crate::types::datetime::{DAYS_PER_MONTH, MICROS_PER_SECOND, split_clock};
use crate::types::{Date, Interval, TimeZone, Timestamp};

/// Names are padded to the longest, `September` and `Wednesday`.
const NAME_WIDTH: usize = 9;

/// `zone` is that of a `timestamptz`.
pub(in crate::expr::functions) fn format_timestamp(
    timestamp: Timestamp,
    zone: Option<&TimeZone>,
    template: &str,
) -> Result<Datum> {
    if !timestamp.is_finite() || template.is_empty() {
        return Ok(Datum::Null);
    }
    let local = zone.map_or(Ok(timestamp), |zone| zone.to_local(timestamp))?;
    let zone = zone.map(|zone| (zone, timestamp));
    let offset = zone.map(|_| local.0 - timestamp.0);
    date_template::with_items(template, |items, memo| {
        memo.text_at(local.0, offset, || {
            let (date, micros) = (local.date(), local.time().0);
            Subject { ymd: date.ymd(), date, micros, zone, is_interval: false }.format(items)
        })
    })
}

pub(super) fn format_interval(interval: Interval, template: &str) -> Result<Datum> {
    if template.is_empty() {
        return Ok(Datum::Null);
    }
    let months = i64::from(interval.months);
    let ymd @ (year, month, day) = (months / 12, months % 12, interval.days.into());
    let date = Date::from_days(day_number(year, month, day)).unwrap_or(Date::JULIAN_EPOCH);
    let subject = Subject { ymd, date, micros: interval.micros, zone: None, is_interval: true };
    date_template::with_items(template, |items, _| subject.format(items))
}

/// An interval's counts stand in for a date's fields, and may be zero or negative.
struct Subject<'a> {
    ymd: (i64, i64, i64),
    date: Date,
    micros: i64,
    zone: Option<(&'a TimeZone, Timestamp)>,
    is_interval: bool,
}

/// What a pattern shows.
enum Shown {
    /// A number, and the fewest digits to show.
    Number(i64, usize),
    /// A word, and the width to pad it to.
    Word(String, usize),
    Digits(String),
    Nothing,
}

impl Subject<'_> {
    fn format(&self, items: &[Item<'_>]) -> Result<Datum> {
        let mut out = String::with_capacity(4 * items.len());
        for item in items {
            match *item {
                Item::Pattern(pattern) => self.write(pattern, &mut out)?,
                Item::Separator(c) | Item::Literal(c) => out.push(c),
            }
        }
        ok(out)
    }

    fn write(&self, pattern: Pattern, out: &mut String) -> Result<()> {
        let digits = match self.show(pattern)? {
            Shown::Number(value, _) if pattern.is_compact => value.to_string(),
            // Most numbers fit their width, and need no string of their own.
            Shown::Number(value, width @ 1..=4)
                if pattern.ordinal.is_none() && (0..10i64.pow(width as u32)).contains(&value) =>
            {
                let digits = [value / 1000, value / 100 % 10, value / 10 % 10, value % 10];
                out.extend(digits[4 - width..].iter().map(|&digit| char::from(b'0' + digit as u8)));
                return Ok(());
            }
            Shown::Number(value, width) => {
                format!("{value:00$}", width + usize::from(value < 0))
            }
            Shown::Digits(digits) => digits,
            Shown::Word(word, width) => {
                let is_padded = !pattern.is_compact && !pattern.is_translated;
                let padding = if is_padded { width.saturating_sub(word.len()) } else { 0 };
                out.extend([pattern.case.apply(&word), " ".repeat(padding)]);
                return Ok(());
            }
            Shown::Nothing => return Ok(()),
        };
        out.push_str(&digits);
        out.extend(pattern.ordinal.map(|case| ordinal_suffix(&digits, case)));
        Ok(())
    }

    fn show(&self, pattern: Pattern) -> Result<Shown> {
        use Shown::{Digits, Nothing, Number, Word};
        let (year, month, day) = self.ymd;
        let (hour, minute, micros) = split_clock(self.micros);
        let fraction = |digits: usize| {
            let value = micros % MICROS_PER_SECOND / 10i64.pow(6 - digits as u32);
            Digits(format!("{value:0digits$}"))
        };
        Ok(match pattern.field {
            Field::Year(digits) => self.year(year, digits),
            Field::IsoYear(digits) => self.year(self.date.iso_week().0, digits),
            Field::YearWithComma => {
                let year = self.year_of_era(year);
                Digits(format!("{},{:03}", year / 1000, year % 1000))
            }
            Field::Century if self.is_interval => Number(year / 100, 2),
            Field::Century => Number(era_year((year - 1).div_euclid(100) + 1), 2),
            Field::Quarter if month == 0 => Nothing,
            Field::Quarter => Number((month - 1) / 3 + 1, 1),
            Field::Month => Number(month, 2),
            Field::RomanMonth => match (month, year) {
                (0, 0) => Nothing,
                (0, _) => Word(roman_numeral(if year > 0 { 12 } else { 1 }), 4),
                _ => Word(roman_numeral(month.rem_euclid(13)), 4),
            },
            Field::Week => day_count((self.day_of_year() - 1) / 7 + 1, 2),
            Field::IsoWeek => Number(self.date.iso_week().1, 2),
            Field::WeekOfMonth => Number((day - 1) / 7 + 1, 1),
            Field::Day => day_count(day, 2),
            Field::DayOfYear => day_count(self.day_of_year(), 3),
            Field::IsoDayOfYear => {
                Number((self.date.iso_week().1 - 1) * 7 + self.date.iso_weekday(), 3)
            }
            Field::JulianDay => Number(self.date.julian_day(), 1),
            Field::Hour12 => Number(if hour % 12 == 0 { 12 } else { hour % 12 }, 2),
            Field::Hour24 => Number(hour, 2),
            Field::Meridiem { has_dots } => {
                initials(if hour % 24 >= 12 { "P.M." } else { "A.M." }, has_dots)
            }
            Field::Minute => Number(minute, 2),
            Field::Second => Number(micros / MICROS_PER_SECOND, 2),
            Field::SecondOfDay => Number(self.micros / MICROS_PER_SECOND, 1),
            Field::Millisecond => fraction(3),
            Field::Microsecond => fraction(6),
            Field::Fraction(digits) => fraction(digits),
            Field::Exact => Nothing,
            _ if self.is_interval => {
                let message = "invalid format specification for an interval value";
                return Err(sql_error!(InvalidDatetimeFormat, "{message}")
                    .with_hint("Intervals are not tied to specific calendar dates."));
            }
            Field::Era { has_dots } => initials(if year > 0 { "A.D." } else { "B.C." }, has_dots),
            Field::MonthName { is_short } => name(MONTH_NAMES[month as usize - 1], is_short),
            Field::DayName { is_short } => name(DAY_NAMES[self.date.weekday() as usize], is_short),
            Field::DayOfWeek => Number(self.date.weekday() + 1, 1),
            Field::IsoDayOfWeek => Number(self.date.iso_weekday(), 1),
            Field::ZoneName => {
                self.zone.map_or(Nothing, |(zone, at)| Word(zone.abbreviation_at(at), 0))
            }
            Field::Offset | Field::OffsetHour | Field::OffsetMinute => {
                Word(self.offset(pattern), 0)
            }
        })
    }

    fn year_of_era(&self, year: i64) -> i64 {
        if self.is_interval { year } else { era_year(year).abs() }
    }

    fn year(&self, year: i64, digits: usize) -> Shown {
        let year = self.year_of_era(year);
        Shown::Number(if digits < 4 { year % 10i64.pow(digits as u32) } else { year }, digits)
    }

    fn day_of_year(&self) -> i64 {
        let (years, months, days) = self.ymd;
        if self.is_interval {
            (years * 12 + months) * DAYS_PER_MONTH + days
        } else {
            self.date.day_of_year()
        }
    }

    fn offset(&self, pattern: Pattern) -> String {
        let seconds = self.zone.map_or(0, |(zone, at)| zone.offset_at(at));
        let sign = if seconds < 0 { '-' } else { '+' };
        let (hours, minutes) = (seconds.abs() / 3600, seconds.abs() / 60 % 60);
        let width = if pattern.is_compact && pattern.field == Field::Offset { 1 } else { 2 };
        match pattern.field {
            Field::OffsetMinute => format!("{minutes:02}"),
            Field::Offset if seconds % 3600 != 0 => format!("{sign}{hours:0width$}:{minutes:02}"),
            _ => format!("{sign}{hours:0width$}"),
        }
    }
}

/// In counts of days and weeks, a minus sign takes the place of a digit.
fn day_count(count: i64, width: usize) -> Shown {
    Shown::Number(count, width - usize::from(count < 0))
}

fn name(name: &str, is_short: bool) -> Shown {
    if is_short { Shown::Word(name[..3].into(), 0) } else { Shown::Word(name.into(), NAME_WIDTH) }
}

fn initials(dotted: &str, has_dots: bool) -> Shown {
    Shown::Word(if has_dots { dotted.into() } else { dotted.replace('.', "") }, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_repeats_its_last_text_only_for_the_same_local_time_and_offset() {
        let (utc, york) = (TimeZone::utc(), TimeZone::lookup("America/New_York").unwrap());
        for (time, zone, expected) in [
            ("1999-12-31 23:59:59.999999", &utc, "23:59 +00"),
            ("2000-01-01 00:00:00", &utc, "00:00 +00"),
            ("1999-12-31 23:59:00", &utc, "23:59 +00"),
            ("1999-12-31 23:59:30", &utc, "23:59 +00"),
            ("1999-12-31 23:58:59.999999", &utc, "23:58 +00"),
            ("2024-11-03 05:30:00", &york, "01:30 -04"),
            ("2024-11-03 06:30:00", &york, "01:30 -05"),
        ] {
            let time = Datum::parse(time, DataType::Timestamp, &utc).unwrap();
            let Datum::Timestamp(time) = time else { panic!() };
            assert_eq!(format_timestamp(time, Some(zone), "HH24:MI OF"), Ok(expected.into()));
        }
    }
}
