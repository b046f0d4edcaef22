//! `extract`, which gives an exact number, and `date_part`, which gives a float.

use super::{literal_unit_name, unit_name, unknown_unit, unsupported_unit, zone_of};
use crate::expr::Expr;
use crate::expr::prelude::*;
use crate::types::datetime::calendar::era_year;
use crate::types::datetime::{
    DAYS_PER_MONTH, MICROS_PER_DAY, MICROS_PER_SECOND, Unit, split_clock,
};
use crate::types::{Date, Interval, Numeric, TimeZone, Timestamp};

pub(in crate::expr::functions) static FUNCTIONS: &[Function] = &[
    scalar("extract", &[TEXT, DATE], NUMERIC, extract),
    scalar("extract", &[TEXT, TIME], NUMERIC, extract).rounds_time(grain),
    scalar("extract", &[TEXT, TIMETZ], NUMERIC, extract),
    scalar("extract", &[TEXT, TIMESTAMP], NUMERIC, extract).rounds_time(grain),
    scalar("extract", &[TEXT, TIMESTAMPTZ], NUMERIC, extract).zoned().rounds_time(grain),
    scalar("extract", &[TEXT, INTERVAL], NUMERIC, extract),
    scalar("date_part", &[TEXT, DATE], FLOAT8, |call| {
        date_part(call, &Datum::Timestamp(call.date(1)?.to_timestamp()?))
    }),
    scalar("date_part", &[TEXT, TIME], FLOAT8, |call| date_part(call, call.arg(1)))
        .rounds_time(grain),
    scalar("date_part", &[TEXT, TIMETZ], FLOAT8, |call| date_part(call, call.arg(1))),
    scalar("date_part", &[TEXT, TIMESTAMP], FLOAT8, |call| date_part(call, call.arg(1)))
        .rounds_time(grain),
    scalar("date_part", &[TEXT, TIMESTAMPTZ], FLOAT8, |call| date_part(call, call.arg(1)))
        .zoned()
        .rounds_time(grain),
    scalar("date_part", &[TEXT, INTERVAL], FLOAT8, |call| date_part(call, call.arg(1))),
    scalar("isfinite", &[DATE], BOOL, |call| ok(call.date(0)?.is_finite())).infallible(),
    scalar("isfinite", &[TIMESTAMP], BOOL, |call| ok(call.timestamp(0)?.is_finite())).infallible(),
    scalar("isfinite", &[TIMESTAMPTZ], BOOL, |call| ok(call.timestamp(0)?.is_finite()))
        .infallible(),
    scalar("isfinite", &[INTERVAL], BOOL, |_| ok(true)).infallible(),
];

const SECONDS_PER_DAY: i64 = MICROS_PER_DAY / MICROS_PER_SECOND;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Unit(Unit),
    DayOfWeek,
    DayOfYear,
    Epoch,
    IsoDayOfWeek,
    IsoYear,
    Julian,
    Offset,
    OffsetHour,
    OffsetMinute,
}

impl Field {
    fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "dow" => Self::DayOfWeek,
            "doy" => Self::DayOfYear,
            "epoch" => Self::Epoch,
            "isodow" => Self::IsoDayOfWeek,
            "isoyear" => Self::IsoYear,
            "julian" | "jd" | "j" => Self::Julian,
            "timezone" => Self::Offset,
            "timezone_hour" | "timezone_h" => Self::OffsetHour,
            "timezone_minute" | "timezone_m" => Self::OffsetMinute,
            _ => Self::Unit(Unit::from_name(name)?),
        })
    }

    /// An infinite value has infinitely much of a field that only grows, and none of one that cycles.
    fn at_infinity(self, is_negative: bool) -> Part {
        match self {
            Self::Unit(unit) if unit >= Unit::Year => Part::Infinite { is_negative },
            Self::Epoch | Self::IsoYear | Self::Julian => Part::Infinite { is_negative },
            _ => Part::Undefined,
        }
    }
}

fn grain(args: &[Expr]) -> Option<i64> {
    match Field::from_name(&literal_unit_name(args)?)? {
        Field::Unit(unit) => Some(unit.micros().unwrap_or(MICROS_PER_DAY)),
        Field::Epoch | Field::Julian => None,
        _ => Some(MICROS_PER_DAY),
    }
}

/// The value of a field, in the pieces from which both the exact number and the float are made.
enum Part {
    Whole(i64),
    /// `whole + fraction / 10^scale`
    Decimal {
        whole: i64,
        fraction: i128,
        scale: u32,
    },
    Days {
        days: i64,
        micros: i64,
    },
    Infinite {
        is_negative: bool,
    },
    Undefined,
}

fn extract(call: &Call) -> Result<Datum> {
    ok(match part(call, call.arg(1))? {
        Part::Whole(value) => value.into(),
        Part::Decimal { whole, fraction, scale } => {
            Numeric::new(i128::from(whole) * 10i128.pow(scale) + fraction, scale)
        }
        Part::Days { days, micros } => {
            Numeric::from(micros).div(&MICROS_PER_DAY.into())?.add(&days.into())?
        }
        Part::Infinite { is_negative: true } => Numeric::NEG_INFINITY,
        Part::Infinite { is_negative: false } => Numeric::INFINITY,
        Part::Undefined => return Ok(Datum::Null),
    })
}

fn date_part(call: &Call, value: &Datum) -> Result<Datum> {
    ok(match part(call, value)? {
        Part::Whole(value) => value as f64,
        Part::Decimal { whole, fraction, scale } => {
            whole as f64 + fraction as f64 / 10i64.pow(scale) as f64
        }
        Part::Days { days, micros } => days as f64 + micros as f64 / MICROS_PER_DAY as f64,
        Part::Infinite { is_negative: true } => f64::NEG_INFINITY,
        Part::Infinite { is_negative: false } => f64::INFINITY,
        Part::Undefined => return Ok(Datum::Null),
    })
}

fn part(call: &Call, value: &Datum) -> Result<Part> {
    let name = unit_name(call)?;
    let ty =
        if matches!(value, Datum::Timestamp(_)) { DataType::Timestamp } else { call.arg_type(1) };
    let field = Field::from_name(&name).ok_or_else(|| unknown_unit(&name, ty))?;
    let part = match *value {
        Datum::Date(date) if date.is_finite() => of_date(field, date),
        Datum::Date(date) => of_date(field, Date(0)).map(|_| field.at_infinity(date.0 < 0)),
        Datum::Time(time) if field == Field::Epoch => Some(seconds(0, time.0.into())),
        Datum::Time(time) => of_clock(field, time.0),
        Datum::Timetz(it) if field == Field::Epoch => Some(seconds(0, it.utc_micros().into())),
        Datum::Timetz(it) => of_clock(field, it.time.0).or(of_offset(field, it.offset.into())),
        Datum::Timestamp(timestamp) | Datum::Timestamptz(timestamp) => {
            of_timestamp(field, timestamp, zone_of(call, 1), ty == DataType::Timestamptz)?
        }
        _ => of_interval(field, call.interval(1)?),
    };
    part.ok_or_else(|| unsupported_unit(&name, ty))
}

fn seconds(whole: i64, micros: i128) -> Part {
    Part::Decimal { whole, fraction: micros, scale: 6 }
}

fn of_date(field: Field, date: Date) -> Option<Part> {
    let (year, month, day) = date.ymd();
    // The first century is the years 1 to 100, and the one before it is -1.
    let era = |length: i64| era_year((year - 1).div_euclid(length) + 1);
    Some(Part::Whole(match field {
        Field::Unit(Unit::Day) => day,
        Field::Unit(Unit::Week) => date.iso_week().1,
        Field::Unit(Unit::Month) => month,
        Field::Unit(Unit::Quarter) => (month + 2) / 3,
        Field::Unit(Unit::Year) => era(1),
        Field::Unit(Unit::Decade) => year.div_euclid(10),
        Field::Unit(Unit::Century) => era(100),
        Field::Unit(Unit::Millennium) => era(1000),
        Field::DayOfWeek => date.weekday(),
        Field::DayOfYear => date.day_of_year(),
        Field::Epoch => (date.julian_day() - Date::UNIX_EPOCH.julian_day()) * SECONDS_PER_DAY,
        Field::IsoDayOfWeek => date.iso_weekday(),
        Field::IsoYear => era_year(date.iso_week().0),
        Field::Julian => date.julian_day(),
        Field::Unit(_) | Field::Offset | Field::OffsetHour | Field::OffsetMinute => return None,
    }))
}

fn of_clock(field: Field, micros: i64) -> Option<Part> {
    let (hours, minutes, micros) = split_clock(micros);
    let (whole, fraction) = (micros / MICROS_PER_SECOND, (micros % MICROS_PER_SECOND).into());
    Some(match field {
        Field::Unit(Unit::Microsecond) => Part::Whole(micros),
        Field::Unit(Unit::Millisecond) => Part::Decimal { whole: whole * 1000, fraction, scale: 3 },
        Field::Unit(Unit::Second) => seconds(whole, fraction),
        Field::Unit(Unit::Minute) => Part::Whole(minutes),
        Field::Unit(Unit::Hour) => Part::Whole(hours),
        _ => return None,
    })
}

fn of_offset(field: Field, seconds_east: i64) -> Option<Part> {
    Some(Part::Whole(match field {
        Field::Offset => seconds_east,
        Field::OffsetHour => seconds_east / 3600,
        Field::OffsetMinute => seconds_east / 60 % 60,
        _ => return None,
    }))
}

fn of_timestamp(
    field: Field,
    instant: Timestamp,
    zone: &TimeZone,
    has_offset: bool,
) -> Result<Option<Part>> {
    if !instant.is_finite() {
        return Ok(Some(field.at_infinity(instant.0 < 0)));
    }
    let local = zone.to_local(instant)?;
    let offset = has_offset.then_some((local.0 - instant.0) / MICROS_PER_SECOND);
    Ok(match field {
        Field::Epoch => {
            Some(seconds(0, i128::from(instant.0) - i128::from(Timestamp::UNIX_EPOCH.0)))
        }
        Field::Julian => {
            Some(Part::Days { days: local.date().julian_day(), micros: local.time().0 })
        }
        Field::Offset | Field::OffsetHour | Field::OffsetMinute => {
            offset.and_then(|offset| of_offset(field, offset))
        }
        _ => of_clock(field, local.time().0).or_else(|| of_date(field, local.date())),
    })
}

fn of_interval(field: Field, interval: Interval) -> Option<Part> {
    /// 365.25 days.
    const SECONDS_PER_YEAR: i64 = 31_557_600;
    let (months, days) = (i64::from(interval.months), i64::from(interval.days));
    Some(match field {
        Field::Unit(Unit::Day) => Part::Whole(days),
        Field::Unit(Unit::Month) => Part::Whole(months % 12),
        Field::Unit(Unit::Quarter) => Part::Whole(months % 12 / 3 + 1),
        Field::Unit(unit) if unit >= Unit::Year => Part::Whole(months / unit.months()),
        Field::Epoch => {
            let days = months % 12 * DAYS_PER_MONTH + days;
            seconds(months / 12 * SECONDS_PER_YEAR + days * SECONDS_PER_DAY, interval.micros.into())
        }
        _ => return of_clock(field, interval.micros),
    })
}
