//! `to_date` and `to_timestamp`.
//!
//! Unless the template starts with `FX`, reading is lenient: spaces around a field are skipped, any
//! separator matches any other, and text may end before the template does.

use super::date_template::{self, Field, Item, Pattern, is_separator};
use super::roman_numeral;
use crate::error::Error;
use crate::expr::prelude::*;
use crate::types::datetime::calendar::{DAY_NAMES, MONTH_NAMES, day_number, iso_year_start};
use crate::types::datetime::{MICROS_PER_SECOND, split_clock};
use crate::types::{Date, Time, Timestamp, Typmod};

pub(super) fn to_date(call: &Call) -> Result<Datum> {
    let text = call.text(0)?;
    ok(Parts::read(text, call.template(1)?)?.resolve(text)?.0)
}

pub(super) fn to_timestamp(call: &Call) -> Result<Datum> {
    let text = call.text(0)?;
    let parts = Parts::read(text, call.template(1)?)?;
    let (date, time) = parts.resolve(text)?;
    let local = Timestamp::from_parts(date, time.0)?;
    let instant = match parts.offset_sign {
        0 => call.zone().to_utc(local)?,
        sign => {
            let seconds = sign * (parts.offset_hour * 3600 + parts.offset_minute * 60);
            local.add_micros((-seconds * MICROS_PER_SECOND).into())?
        }
    };
    parts.precision.apply(Datum::Timestamptz(instant), true)
}

/// What has been read. As in PostgreSQL, zero is the same as not given.
#[derive(Default)]
struct Parts {
    year: i64,
    year_digits: usize,
    century: i64,
    is_bc: i64,
    month: i64,
    week: i64,
    week_of_month: i64,
    day: i64,
    /// 1 for Sunday.
    day_of_week: i64,
    day_of_year: i64,
    julian_day: i64,
    is_iso: Option<bool>,
    hour: i64,
    is_pm: i64,
    has_12_hours: bool,
    minute: i64,
    second: i64,
    second_of_day: i64,
    millisecond: i64,
    microsecond: i64,
    precision: Typmod,
    offset_sign: i64,
    offset_hour: i64,
    offset_minute: i64,
}

struct Input<'a> {
    text: &'a str,
    rest: &'a str,
    /// Spaces skipped beyond those that the template has accounted for.
    slack: isize,
}

impl Input<'_> {
    fn skip_spaces(&mut self) {
        let trimmed = self.rest.trim_ascii_start();
        self.slack += (self.rest.len() - trimmed.len()) as isize;
        self.rest = trimmed;
    }

    fn skip_char(&mut self) {
        self.rest = &self.rest[self.rest.ceil_char_boundary(1)..];
    }

    /// A number, and how many characters it took. One that is followed at once by another takes
    /// exactly `width`.
    fn number(&mut self, pattern: Pattern, width: usize, is_packed: bool) -> Result<(i64, usize)> {
        let (name, rest) = (pattern.spelling.to_ascii_uppercase(), self.rest.trim_ascii_start());
        let window = &rest[..rest.floor_char_boundary(width)];
        let invalid = || invalid_value(window, &name);
        if is_packed && rest.len() < width {
            bail!(InvalidDatetimeFormat, "source string too short for \"{name}\" formatting field");
        }
        let source = if is_packed { window } else { rest };
        let sign = usize::from(source.starts_with(['+', '-']));
        let length = sign + source.bytes().skip(sign).take_while(u8::is_ascii_digit).count();
        if length == sign {
            return Err(invalid().with_detail("Value must be an integer."));
        }
        if is_packed && length < width {
            return Err(invalid().with_detail(format!(
                "Field requires {width} characters, but only {length} could be parsed."
            )));
        }
        let Ok(value) = source[..length].parse::<i32>() else {
            bail!(DatetimeFieldOverflow, "value for \"{name}\" in source string is out of range");
        };
        self.rest = &rest[length..];
        Ok((value.into(), length))
    }

    /// The index of the longest of `words` that comes next.
    fn word(&mut self, pattern: Pattern, words: &[impl AsRef<str>]) -> Result<i64> {
        let comes_next = |word: &str| {
            self.rest.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word))
        };
        let matches = (0..).zip(words.iter().map(AsRef::as_ref)).filter(|(_, w)| comes_next(w));
        let Some((index, word)) = matches.max_by_key(|(_, word)| word.len()) else {
            let next = self.rest.split_ascii_whitespace().next().unwrap_or_default();
            return Err(invalid_value(next, pattern.spelling).with_detail(
                "The given value did not match any of the allowed values for this field.",
            ));
        };
        self.rest = &self.rest[word.len()..];
        Ok(index)
    }

    /// A minus sign may already have been skipped as a separator.
    fn offset_sign(&mut self) -> i64 {
        let was_skipped =
            self.slack > 0 && self.text[..self.text.len() - self.rest.len()].ends_with('-');
        let is_negative = match self.rest.strip_prefix(['+', '-', ' ']) {
            Some(rest) => std::mem::replace(&mut self.rest, rest).starts_with('-'),
            None => was_skipped,
        };
        if is_negative { -1 } else { 1 }
    }
}

fn invalid_value(value: &str, pattern: &str) -> Error {
    sql_error!(InvalidDatetimeFormat, "invalid value \"{value}\" for \"{pattern}\"")
}

/// The digits that a numeric field takes when nothing separates it from the next.
fn width(field: Field) -> Option<usize> {
    use Field::*;
    match field {
        Year(digits) | IsoYear(digits) | Fraction(digits) => Some(digits),
        Quarter | WeekOfMonth | DayOfWeek | IsoDayOfWeek | JulianDay | YearWithComma => Some(1),
        Century | Month | Week | IsoWeek | Day | Hour12 | Hour24 | Minute | Second => Some(2),
        OffsetHour | OffsetMinute => Some(2),
        DayOfYear | IsoDayOfYear | Millisecond => Some(3),
        SecondOfDay => Some(5),
        Microsecond => Some(6),
        _ => None,
    }
}

/// Whether a field belongs to the ISO week date or to the Gregorian one, if to either.
fn is_iso(field: Field) -> Option<bool> {
    use Field::*;
    match field {
        IsoYear(_) | IsoWeek | IsoDayOfWeek | IsoDayOfYear => Some(true),
        Year(_)
        | YearWithComma
        | Month
        | MonthName { .. }
        | RomanMonth
        | Week
        | WeekOfMonth
        | Day
        | DayOfWeek
        | DayOfYear => Some(false),
        _ => None,
    }
}

fn set(part: &mut i64, value: i64, pattern: Pattern) -> Result<()> {
    if *part != 0 && *part != value {
        let name = pattern.spelling;
        bail!(
            InvalidDatetimeFormat,
            "conflicting values for \"{name}\" field in formatting string"
        );
    }
    *part = value;
    Ok(())
}

/// Completes a short year to the one nearest 2020.
fn full_year(year: i64) -> i64 {
    match year {
        ..70 | 100..520 => year + 2000,
        70..100 => year + 1900,
        520..1000 => year + 1000,
        _ => year,
    }
}

impl Parts {
    fn read(text: &str, template: &str) -> Result<Self> {
        let items = date_template::parse(template);
        let (mut parts, mut input) = (Self::default(), Input { text, rest: text, slack: 0 });
        let mut is_exact = false;
        for (index, item) in items.iter().enumerate() {
            is_exact |= matches!(item, Item::Pattern(Pattern { field: Field::Exact, .. }));
            if input.rest.is_empty() {
                break;
            }
            if !is_exact && (index == 0 || matches!(item, Item::Pattern(_))) {
                input.skip_spaces();
            }
            match *item {
                Item::Pattern(pattern) => {
                    let precedes_digits = match items.get(index + 1) {
                        Some(Item::Pattern(next)) => {
                            width(next.field).is_some() && next.field != Field::OffsetHour
                        }
                        Some(Item::Literal(c)) => c.is_ascii_digit(),
                        _ => false,
                    };
                    parts.read_pattern(pattern, precedes_digits, &mut input)?;
                    if !is_exact {
                        input.slack = 0;
                        input.skip_spaces();
                    }
                }
                _ if is_exact => input.skip_char(),
                Item::Separator(_) if input.rest.starts_with(is_separator) => input.skip_char(),
                Item::Literal(_) if input.slack <= 0 => input.skip_char(),
                _ => input.slack -= 1,
            }
        }
        Ok(parts)
    }

    fn read_pattern(
        &mut self,
        pattern: Pattern,
        precedes_digits: bool,
        input: &mut Input,
    ) -> Result<()> {
        if let Some(is_iso) = is_iso(pattern.field)
            && self.is_iso.replace(is_iso) == Some(!is_iso)
        {
            return Err(sql_error!(
                InvalidDatetimeFormat,
                "invalid combination of date conventions"
            )
            .with_hint(
                "Do not mix Gregorian and ISO week date conventions in a formatting template.",
            ));
        }
        let Some(width) = width(pattern.field) else { return self.read_word(pattern, input) };
        if pattern.field == Field::OffsetHour {
            self.offset_sign = input.offset_sign();
        }
        let is_packed = precedes_digits && !pattern.is_compact && pattern.ordinal.is_none();
        let (mut value, length) = input.number(pattern, width, is_packed)?;
        if pattern.field == Field::YearWithComma {
            input.skip_char();
            value = value * 1000 + input.number(pattern, 3, false)?.0;
        }
        if pattern.ordinal.is_some() {
            input.skip_char();
            input.skip_char();
        }
        self.store_number(pattern, value, length)
    }

    fn store_number(&mut self, pattern: Pattern, value: i64, length: usize) -> Result<()> {
        let fraction = |digits: usize| value * 10i64.pow(digits.saturating_sub(length) as u32);
        let (part, value) = match pattern.field {
            Field::Year(digits) | Field::IsoYear(digits) => {
                self.year_digits = digits;
                (&mut self.year, if digits < 4 && length < 4 { full_year(value) } else { value })
            }
            Field::YearWithComma => {
                self.year_digits = 4;
                (&mut self.year, value)
            }
            Field::Century => (&mut self.century, value),
            Field::Month => (&mut self.month, value),
            Field::Week | Field::IsoWeek => (&mut self.week, value),
            Field::WeekOfMonth => (&mut self.week_of_month, value),
            Field::Day => (&mut self.day, value),
            Field::DayOfWeek => (&mut self.day_of_week, value),
            Field::IsoDayOfWeek => (&mut self.day_of_week, if value >= 7 { 1 } else { value + 1 }),
            Field::DayOfYear | Field::IsoDayOfYear => (&mut self.day_of_year, value),
            Field::JulianDay => (&mut self.julian_day, value),
            Field::Hour12 | Field::Hour24 => {
                self.has_12_hours |= pattern.field == Field::Hour12;
                (&mut self.hour, value)
            }
            Field::Minute => (&mut self.minute, value),
            Field::Second => (&mut self.second, value),
            Field::SecondOfDay => (&mut self.second_of_day, value),
            Field::Millisecond => (&mut self.millisecond, fraction(3)),
            Field::Microsecond => (&mut self.microsecond, fraction(6)),
            Field::Fraction(digits) => {
                self.precision = Typmod(digits as i32);
                (&mut self.microsecond, fraction(6))
            }
            Field::OffsetHour => (&mut self.offset_hour, value),
            Field::OffsetMinute => {
                self.offset_sign |= 1;
                (&mut self.offset_minute, value)
            }
            // A quarter does not say which date is meant.
            _ => return Ok(()),
        };
        set(part, value, pattern)
    }

    fn read_word(&mut self, pattern: Pattern, input: &mut Input) -> Result<()> {
        let cut = |is_short| move |name: &'static str| if is_short { &name[..3] } else { name };
        let (part, value) = match pattern.field {
            Field::Era { has_dots } => {
                let words = if has_dots { ["A.D.", "B.C."] } else { ["AD", "BC"] };
                (&mut self.is_bc, input.word(pattern, &words)?)
            }
            Field::Meridiem { has_dots } => {
                self.has_12_hours = true;
                let words = if has_dots { ["A.M.", "P.M."] } else { ["AM", "PM"] };
                (&mut self.is_pm, input.word(pattern, &words)?)
            }
            Field::MonthName { is_short } => {
                (&mut self.month, input.word(pattern, &MONTH_NAMES.map(cut(is_short)))? + 1)
            }
            Field::RomanMonth => {
                let numerals: Vec<_> = (1..=12).map(roman_numeral).collect();
                (&mut self.month, input.word(pattern, &numerals)? + 1)
            }
            Field::DayName { is_short } => {
                (&mut self.day_of_week, input.word(pattern, &DAY_NAMES.map(cut(is_short)))? + 1)
            }
            Field::Exact => return Ok(()),
            _ => {
                let name = pattern.spelling;
                bail!(
                    FeatureNotSupported,
                    "formatting field \"{name}\" is only supported in to_char"
                )
            }
        };
        set(part, value, pattern)
    }

    fn resolve(&self, text: &str) -> Result<(Date, Time)> {
        let (time, date) = (self.time()?, self.date()?);
        if !(0..=15).contains(&self.offset_hour) || !(0..60).contains(&self.offset_minute) {
            bail!(
                InvalidTimeZoneDisplacementValue,
                "time zone displacement out of range: \"{text}\""
            );
        }
        date.zip(time).ok_or_else(|| {
            sql_error!(DatetimeFieldOverflow, "date/time field value out of range: \"{text}\"")
        })
    }

    fn time(&self) -> Result<Option<Time>> {
        let or = |given: i64, otherwise: i64| if given == 0 { otherwise } else { given };
        let (hour, minute, micros) = split_clock(self.second_of_day * MICROS_PER_SECOND);
        let (mut hour, minute) = (or(self.hour, hour), or(self.minute, minute));
        let second = or(self.second, micros / MICROS_PER_SECOND);
        if self.has_12_hours {
            if !(1..=12).contains(&hour) {
                let message = format!("hour \"{hour}\" is invalid for the 12-hour clock");
                return Err(sql_error!(InvalidDatetimeFormat, "{message}")
                    .with_hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.is_pm;
        }
        let micros = self.millisecond * 1000 + self.microsecond;
        let fits = hour < 24 && second < 60 && (0..MICROS_PER_SECOND).contains(&micros);
        Ok(Time::from_clock(hour, minute, second * MICROS_PER_SECOND + micros).filter(|_| fits))
    }

    /// The year, in which 0 stands for 1 BC. That is also the year of a date that gives none.
    fn year(&self) -> i64 {
        let sign = 1 - 2 * self.is_bc;
        let year = if self.century != 0 && (self.year == 0 || self.year_digits <= 2) {
            let within = if self.year == 0 { 1 } else { (self.year + 99) % 100 + 1 };
            let within = if self.year == 0 && sign * self.century < 0 { 100 } else { within };
            sign * self.century.signum() * ((self.century.abs() - 1) * 100 + within)
        } else {
            sign * self.year
        };
        year + i64::from(year < 0)
    }

    fn date(&self) -> Result<Option<Date>> {
        let (mut year, mut month, mut day) = (self.year(), 1, 1);
        let is_iso = self.is_iso == Some(true);
        let mut day_of_year = self.day_of_year;
        let mut whole =
            (self.julian_day != 0).then(|| self.julian_day + i64::from(Date::JULIAN_EPOCH.0));
        if self.week != 0 && is_iso {
            let from_monday = if self.day_of_week == 0 { 0 } else { (self.day_of_week + 5) % 7 };
            whole = Some(iso_year_start(year) + (self.week - 1) * 7 + from_monday);
        } else if self.week != 0 {
            day_of_year = (self.week - 1) * 7 + 1;
        }
        if day_of_year != 0 && year == 0 && self.is_bc == 0 {
            bail!(InvalidDatetimeFormat, "cannot calculate day of year without year information");
        }
        if day_of_year != 0 && (self.month <= 1 || self.day <= 1) {
            let first = if is_iso { iso_year_start(year) } else { day_number(year, 1, 1) };
            if !is_iso && !(first..day_number(year + 1, 1, 1)).contains(&(first + day_of_year - 1))
            {
                return Ok(None);
            }
            whole = Some(first + day_of_year - 1);
        }
        if let Some(days) = whole {
            let Some(date) = Date::from_days(days) else { return Ok(None) };
            (year, month, day) = date.ymd();
        }
        if self.week_of_month != 0 {
            day = (self.week_of_month - 1) * 7 + 1;
        } else if self.day != 0 {
            day = self.day;
        }
        Ok(Date::from_ymd(year, if self.month == 0 { month } else { self.month }, day))
    }
}
