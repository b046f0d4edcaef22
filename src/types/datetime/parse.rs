//! Reading dates, times and timestamps.
//!
//! Plain ISO text, which is nearly all that loaders and drivers send, is read by position. Anything
//! else is cut into fields, and each field fills the first part of a [`Moment`] that it could mean:
//! in `Feb 3 99` the 3 is the day because the month is known, and then the 99 is the year.

use super::abbreviations::Dated;
use super::calendar::{day_number, days_in_month};
use super::fields::{self, Fault, Field, fraction_micros, integer, split_fraction, zone_offset};
use super::{
    Date, FieldOrder, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_SECOND, Time, TimeZone,
    Timestamp, Timetz, abbreviations,
};
use crate::error::Result;
use crate::types::DataType;

impl Date {
    /// Reads only `YYYY-MM-DD`.
    #[inline]
    pub fn parse_iso(bytes: &[u8]) -> Option<Self> {
        let [_, _, _, _, b'-', _, _, b'-', _, _] = bytes else { return None };
        let year = digits(&bytes[..4]).filter(|year| *year > 0)?;
        Self::from_ymd(year, digits(&bytes[5..7])?, digits(&bytes[8..])?)
    }

    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self> {
        if let Some(date) = Self::parse_iso(text.as_bytes()) {
            return Ok(date);
        }
        let date = Moment::read(text, zone, false).and_then(|moment| match moment.special {
            Some(timestamp) => Ok(timestamp.date()),
            None => moment.date(),
        });
        date.map_err(|fault| fault.into_error(DataType::Date, text))
    }
}

impl Time {
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self> {
        if let Some((time, [])) = iso_time(text.as_bytes()) {
            return Ok(time);
        }
        let time = Moment::read(text, zone, true).and_then(|moment| {
            moment.time.filter(|_| moment.special.is_none()).ok_or(Fault::Syntax)
        });
        time.map_err(|fault| fault.into_error(DataType::Time, text))
    }
}

impl Timetz {
    /// Text without an offset takes that of `zone`, on its own date or else today.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self> {
        let read = Moment::read(text, zone, true).and_then(|moment| {
            let time = moment.time.filter(|_| moment.special.is_none()).ok_or(Fault::Syntax)?;
            let zone = match &moment.zone {
                Some(Stated::Offset(offset)) => return Ok(Self { time, offset: *offset }),
                Some(Stated::Zone(named)) if moment.has_date() || named.is_fixed() => named,
                Some(Stated::Zone(named)) if Dated::named(named.name()).is_some() => named,
                Some(Stated::Zone(_)) => return Err(Fault::Syntax),
                None => zone,
            };
            let placed = match moment.has_date() {
                true => Timestamp::from_parts(moment.date()?, time.0)
                    .map(|local| Self { time, offset: zone.offset_for(local) }),
                false => Self::today(time, zone, Timestamp::now()),
            };
            placed.map_err(|_| Fault::OutOfRange)
        });
        read.map_err(|fault| fault.into_error(DataType::Timetz, text))
    }
}

impl Timestamp {
    /// Reads only `YYYY-MM-DD HH:MM:SS`, with a fraction of up to six digits.
    #[inline]
    pub fn parse_iso(bytes: &[u8]) -> Option<Self> {
        let (date, [b' ' | b'T', time @ ..]) = bytes.split_at_checked(10)? else { return None };
        let (time, []) = iso_time(time)? else { return None };
        Some(Self(i64::from(Date::parse_iso(date)?.0) * MICROS_PER_DAY + time.0))
    }

    /// Reads a `timestamp`, which ignores any zone in the text. `zone` says when today is.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self> {
        Self::parse_as(DataType::Timestamp, text, zone)
    }

    /// Reads a `timestamptz`, which is in `zone` unless the text says otherwise.
    pub fn parse_zoned(text: &str, zone: &TimeZone) -> Result<Self> {
        Self::parse_as(DataType::Timestamptz, text, zone)
    }

    fn parse_as(ty: DataType, text: &str, zone: &TimeZone) -> Result<Self> {
        // West of Greenwich, the first instant falls on the day before the first date.
        let place = |days: i64, time: Time, stated: Option<Stated>| {
            let local = i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(time.0);
            let wall_clock = Self(local.try_into().map_err(|_| Fault::OutOfRange)?);
            let offset = match stated {
                _ if ty == DataType::Timestamp => 0,
                Some(Stated::Offset(offset)) => offset,
                Some(Stated::Zone(zone)) => zone.offset_for(wall_clock),
                None => zone.offset_for(wall_clock),
            };
            Self::from_micros(local - i128::from(i64::from(offset) * MICROS_PER_SECOND))
                .map_err(|_| Fault::OutOfRange)
        };
        let timestamp = match iso_timestamp(text) {
            Some((date, time, stated)) => place(date.0.into(), time, stated),
            None => Moment::read(text, zone, false).and_then(|moment| match moment.special {
                Some(timestamp) => Ok(timestamp),
                None => place(moment.days()?, moment.time.unwrap_or(Time(0)), moment.zone),
            }),
        };
        timestamp.map_err(|fault| fault.into_error(ty, text))
    }
}

#[inline]
fn digits(bytes: &[u8]) -> Option<i64> {
    let push = |sum, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
    bytes.iter().try_fold(0, push)
}

/// The time, and what follows it.
#[inline]
fn iso_time(bytes: &[u8]) -> Option<(Time, &[u8])> {
    let (clock @ [_, _, b':', _, _, b':', _, _], mut rest) = bytes.split_at_checked(8)? else {
        return None;
    };
    let mut micros = digits(&clock[6..])? * MICROS_PER_SECOND;
    if let [b'.', fraction @ ..] = rest {
        let count = fraction.iter().take(6).take_while(|byte| byte.is_ascii_digit()).count();
        micros += digits(&fraction[..count])? * 10i64.pow(6 - count as u32);
        rest = &fraction[count..];
    }
    Some((Time::from_clock(digits(&clock[..2])?, digits(&clock[3..5])?, micros)?, rest))
}

fn iso_timestamp(text: &str) -> Option<(Date, Time, Option<Stated>)> {
    let (date, rest) = text.as_bytes().split_at_checked(10)?;
    let (time, rest) = match rest {
        [] => (Time(0), rest),
        [b' ' | b'T', time @ ..] => iso_time(time)?,
        _ => return None,
    };
    let offset = match rest {
        [] => None,
        [b'Z'] => Some(0),
        [sign @ (b'+' | b'-'), offset @ ..] => {
            Some(zone_offset(*sign == b'-', &text[text.len() - offset.len()..]).ok()?)
        }
        _ => return None,
    };
    Some((Date::parse_iso(date)?, time, offset.map(Stated::Offset)))
}

/// The zone that the text itself gives.
enum Stated {
    Offset(i32),
    Zone(TimeZone),
}

/// What the fields have said so far.
#[derive(Default)]
struct Moment {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    time: Option<Time>,
    zone: Option<Stated>,
    is_bc: Option<bool>,
    is_pm: Option<bool>,
    /// `epoch` or an infinity.
    special: Option<Timestamp>,
    has_short_year: bool,
    has_month_name: bool,
    is_day_first: bool,
    is_year_first: bool,
}

/// Text that says one thing twice is malformed.
fn fill<T>(part: &mut Option<T>, value: T) -> Result<(), Fault> {
    part.replace(value).map_or(Ok(()), |_| Err(Fault::Syntax))
}

impl Moment {
    fn read(text: &str, zone: &TimeZone, is_time: bool) -> Result<Self, Fault> {
        let text = text.to_ascii_lowercase();
        let fields = fields::split(&text)?;
        // A time may follow a date, but otherwise its digits cannot be one.
        let expects_date = !is_time || matches!(fields[..], [Field::Date(_), Field::Time(_), ..]);
        let mut moment = Self {
            is_day_first: zone.styles.date.order == FieldOrder::Dmy,
            is_year_first: zone.styles.date.order == FieldOrder::Ymd,
            ..Self::default()
        };
        let mut fields = fields.into_iter();
        while let Some(field) = fields.next() {
            match field {
                Field::Word("j" | "jd" | "julian") => moment.read_julian_day(fields.next())?,
                Field::Word("t") if !expects_date || moment.has_date() => match fields.next() {
                    Some(Field::Time(text)) => moment.read_clock(text)?,
                    Some(Field::Number(text) | Field::Date(text)) => {
                        moment.read_packed_time(text)?
                    }
                    _ => return Err(Fault::Syntax),
                },
                Field::Word(word) => moment.read_word(word, zone)?,
                Field::Time(text) => moment.read_clock(text)?,
                Field::Signed { is_negative: true, text: "infinity" } => {
                    fill(&mut moment.special, Timestamp::NEG_INFINITY)?;
                }
                Field::Signed { is_negative, text } => {
                    fill(&mut moment.zone, Stated::Offset(zone_offset(is_negative, text)?))?;
                }
                Field::Date(text) if expects_date && moment.month.and(moment.day).is_none() => {
                    moment.read_date(text)?;
                }
                Field::Date(name) if name.starts_with(char::is_alphabetic) => {
                    let zone = TimeZone::named(name).ok_or(Fault::UnknownZone(name.into()))?;
                    fill(&mut moment.zone, Stated::Zone(zone))?;
                }
                Field::Number(text) if expects_date => moment.read_number(text)?,
                Field::Number(text) | Field::Date(text) => moment.read_packed_time(text)?,
            }
        }
        moment.settle()?;
        Ok(moment)
    }

    fn has_date(&self) -> bool {
        self.year.is_some() && (self.day_of_year.is_some() || self.month.and(self.day).is_some())
    }

    fn set_date(&mut self, date: Date) -> Result<(), Fault> {
        let (year, month, day) = date.ymd();
        if year <= 0 {
            fill(&mut self.is_bc, true)?;
        }
        fill(&mut self.year, if year > 0 { year } else { 1 - year })?;
        fill(&mut self.month, month)?;
        fill(&mut self.day, day)
    }

    fn read_word(&mut self, word: &str, zone: &TimeZone) -> Result<(), Fault> {
        let now = || zone.to_local(Timestamp::now()).map_err(|_| Fault::OutOfRange);
        match word {
            "at" | "on" => Ok(()),
            "am" | "pm" => fill(&mut self.is_pm, word == "pm"),
            "ad" | "bc" => fill(&mut self.is_bc, word == "bc"),
            "epoch" => fill(&mut self.special, Timestamp::UNIX_EPOCH),
            "infinity" => fill(&mut self.special, Timestamp::INFINITY),
            "today" => self.set_date(now()?.date()),
            "tomorrow" => self.set_date(Date(now()?.date().0 + 1)),
            "yesterday" => self.set_date(Date(now()?.date().0 - 1)),
            "now" => {
                let now = now()?;
                self.set_date(now.date())?;
                fill(&mut self.time, now.time())?;
                fill(&mut self.zone, Stated::Offset(zone.offset_at(Timestamp::now())))
            }
            "allballs" => {
                fill(&mut self.time, Time(0))?;
                fill(&mut self.zone, Stated::Offset(0))
            }
            _ if fields::is_day_name(word) => Ok(()),
            _ => match (fields::month_number(word), abbreviations::offset(word)) {
                (Some(month), _) => self.read_month_name(month),
                (_, Some(offset)) => fill(&mut self.zone, Stated::Offset(offset)),
                _ => {
                    let zone = TimeZone::lookup(word).map_err(|_| Fault::Syntax)?;
                    fill(&mut self.zone, Stated::Zone(zone))
                }
            },
        }
    }

    fn read_month_name(&mut self, month: i64) -> Result<(), Fault> {
        // In `3 Feb`, the number that was taken for the month is the day.
        if !self.has_month_name && self.day.is_none() {
            self.day = self.month.take_if(|day| (1..=31).contains(day));
        }
        self.has_month_name = true;
        fill(&mut self.month, month)
    }

    fn read_julian_day(&mut self, field: Option<Field>) -> Result<(), Fault> {
        let Some(Field::Number(text)) = field else { return Err(Fault::Syntax) };
        let (day, fraction) = split_fraction(text)?;
        let date = Date::from_days(integer(day)? + i64::from(Date::JULIAN_EPOCH.0));
        self.set_date(date.ok_or(Fault::OutOfRange)?)?;
        fraction
            .map_or(Ok(()), |day| fill(&mut self.time, Time((day * MICROS_PER_DAY as f64) as i64)))
    }

    /// A date with separators.
    fn read_date(&mut self, text: &str) -> Result<(), Fault> {
        let parts =
            text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
        let is_name = |part: &&str| part.starts_with(char::is_alphabetic);
        for name in parts.clone().filter(is_name) {
            self.read_month_name(fields::month_number(name).ok_or(Fault::Syntax)?)?;
        }
        parts.filter(|part| !is_name(part)).try_for_each(|part| self.read_date_part(part))?;
        if self.has_date() && self.time.is_none() { Ok(()) } else { Err(Fault::Syntax) }
    }

    fn read_number(&mut self, text: &str) -> Result<(), Fault> {
        if self.has_date() {
            self.read_packed_time(text)
        } else if text.contains('.') {
            self.read_date(text)
        } else if text.len() >= 6 && self.month.or(self.day).is_none() {
            let (year, month_and_day) = text.split_at(text.len() - 4);
            self.read_year(year)?;
            self.month = Some(integer(&month_and_day[..2])?);
            fill(&mut self.day, integer(&month_and_day[2..])?)
        } else {
            self.read_date_part(text)
        }
    }

    fn read_year(&mut self, text: &str) -> Result<(), Fault> {
        self.has_short_year = text.len() <= 2;
        let year = i32::try_from(integer(text)?).map_err(|_| Fault::FieldOverflow)?;
        fill(&mut self.year, year.into())
    }

    fn read_date_part(&mut self, text: &str) -> Result<(), Fault> {
        let (value, is_long) = (integer(text)?, text.len() >= 3);
        let may_be_year = is_long || self.is_year_first;
        match (self.year, self.month, self.day) {
            _ if self.has_date() => self.read_packed_time(text),
            (Some(_), None, None) if text.len() == 3 && (1..=366).contains(&value) => {
                fill(&mut self.day_of_year, value)
            }
            (None, None, None) if may_be_year => self.read_year(text),
            (None, None, None) if self.is_day_first => fill(&mut self.day, value),
            (None, Some(_), None) if may_be_year && self.has_month_name => self.read_year(text),
            // In `08-Jan-1999`, the number that was taken for the year is the day.
            (Some(_), Some(_), None) if is_long && self.has_month_name && self.has_short_year => {
                self.day = self.year.take();
                self.read_year(text)
            }
            (_, None, _) => fill(&mut self.month, value),
            (_, _, None) => fill(&mut self.day, value),
            _ => self.read_year(text),
        }
    }

    fn read_clock(&mut self, text: &str) -> Result<(), Fault> {
        let (hour, minute, micros) = fields::clock(text, false)?;
        fill(&mut self.time, Time::from_clock(hour, minute, micros).ok_or(Fault::FieldOverflow)?)
    }

    /// `hhmm` or `hhmmss`, perhaps with a fraction or a westward offset.
    fn read_packed_time(&mut self, mut text: &str) -> Result<(), Fault> {
        if let Some((time, offset)) = text.split_once('-') {
            fill(&mut self.zone, Stated::Offset(zone_offset(true, offset)?))?;
            text = time;
        }
        let (text, fraction) = split_fraction(text)?;
        let packed = match text.len() {
            4 => integer(text)? * 100,
            6 => integer(text)?,
            _ => return Err(Fault::Syntax),
        };
        let micros = packed % 100 * MICROS_PER_SECOND + fraction_micros(fraction);
        let time = Time::from_clock(packed / 10_000, packed / 100 % 100, micros);
        fill(&mut self.time, time.ok_or(Fault::FieldOverflow)?)
    }

    /// Applies the era and the half of the day, and checks each part against the others.
    fn settle(&mut self) -> Result<(), Fault> {
        if let Some(year) = &mut self.year {
            *year = match *year {
                1.. if self.is_bc == Some(true) => 1 - *year,
                0..100 if self.has_short_year && self.is_bc != Some(true) => {
                    *year + if *year < 70 { 2000 } else { 1900 }
                }
                0 => return Err(Fault::FieldOverflow),
                year => year,
            };
        }
        if self.month.is_some_and(|month| !(1..=12).contains(&month))
            || self.day.is_some_and(|day| !(1..=31).contains(&day))
        {
            return Err(Fault::MonthOrDayOverflow);
        }
        if let (Some(year), Some(month), Some(day)) = (self.year, self.month, self.day)
            && day > days_in_month(year, month)
        {
            return Err(Fault::FieldOverflow);
        }
        if let (Some(Time(micros)), Some(is_pm)) = (&mut self.time, self.is_pm) {
            const HALF_DAY: i64 = 12 * MICROS_PER_HOUR;
            if *micros >= HALF_DAY + MICROS_PER_HOUR {
                return Err(Fault::FieldOverflow);
            }
            *micros = *micros % HALF_DAY + if is_pm { HALF_DAY } else { 0 };
        }
        Ok(())
    }

    fn days(&self) -> Result<i64, Fault> {
        match (self.year, self.month, self.day, self.day_of_year) {
            (Some(year), Some(month), Some(day), None) => Ok(day_number(year, month, day)),
            (Some(year), None, None, Some(day)) => Ok(day_number(year, 1, day)),
            _ => Err(Fault::Syntax),
        }
    }

    fn date(&self) -> Result<Date, Fault> {
        Date::from_days(self.days()?).ok_or(Fault::OutOfRange)
    }
}
