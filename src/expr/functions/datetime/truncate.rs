//! Rounding down: to a unit of the calendar with `date_trunc`, or to any stride with `date_bin`.

use super::{like, literal_unit_name, unit_name, unknown_unit, unsupported_unit, zone_of};
use crate::expr::Expr;
use crate::expr::prelude::*;
use crate::types::datetime::{MICROS_PER_DAY, Unit, out_of_range};
use crate::types::{Date, TimeZone};

pub(in crate::expr::functions) static FUNCTIONS: &[Function] = &[
    scalar("date_trunc", &[TEXT, TIMESTAMP], TIMESTAMP, |call| truncate(call, zone_of(call, 1)))
        .rounds_time(grain_of_unit),
    scalar("date_trunc", &[TEXT, TIMESTAMPTZ], TIMESTAMPTZ, |call| truncate(call, call.zone()))
        .zoned()
        .rounds_time(grain_of_unit),
    scalar("date_trunc", &[TEXT, TIMESTAMPTZ, TEXT], TIMESTAMPTZ, |call| {
        truncate(call, &TimeZone::lookup(call.text(2)?)?)
    })
    .rounds_time(grain_of_unit),
    scalar("date_trunc", &[TEXT, INTERVAL], INTERVAL, |call| match unit(call)? {
        Unit::Week => Err(unsupported_unit(&unit_name(call)?, DataType::Interval)
            .with_detail("Months usually have fractional weeks.")),
        unit => ok(call.interval(1)?.truncate(unit)),
    }),
    scalar("date_bin", &[INTERVAL, TIMESTAMP, TIMESTAMP], TIMESTAMP, date_bin)
        .rounds_time(grain_of_stride),
    scalar("date_bin", &[INTERVAL, TIMESTAMPTZ, TIMESTAMPTZ], TIMESTAMPTZ, date_bin)
        .rounds_time(grain_of_stride),
];

fn grain_of_unit(args: &[Expr]) -> Option<i64> {
    Some(Unit::from_name(&literal_unit_name(args)?)?.micros().unwrap_or(MICROS_PER_DAY))
}

fn grain_of_stride(args: &[Expr]) -> Option<i64> {
    let Datum::Interval(stride) = args[0].as_literal()? else { return None };
    stride.span().try_into().ok()
}

fn unit(call: &Call) -> Result<Unit> {
    let (name, ty) = (unit_name(call)?, call.arg_type(1));
    Unit::from_name(&name).ok_or_else(|| {
        let is_field = name.starts_with("timezone");
        if is_field { unsupported_unit(&name, ty) } else { unknown_unit(&name, ty) }
    })
}

fn truncate(call: &Call, zone: &TimeZone) -> Result<Datum> {
    let instant = call.timestamp(1)?;
    if !instant.is_finite() {
        return Ok(call.arg(1).clone());
    }
    let (unit, local) = (unit(call)?, zone.to_local(instant)?);
    let truncated = match unit.micros() {
        // Within a day the offset is kept, so an hour that the clock shows twice stays two hours.
        Some(step) if unit < Unit::Day => instant.add_micros((-(local.time().0 % step)).into())?,
        _ => {
            let date = first_day(local.date(), unit).ok_or_else(|| out_of_range("timestamp"))?;
            zone.to_utc(date.to_timestamp()?)?
        }
    };
    Ok(like(call.arg(1), truncated))
}

fn first_day(date: Date, unit: Unit) -> Option<Date> {
    match unit {
        Unit::Day => Some(date),
        Unit::Week => date.add_days(1 - date.iso_weekday()).ok(),
        _ => {
            let (year, month, _) = date.ymd();
            // Decades start at years that end in 0, but centuries and millennia a year later.
            let origin = if unit >= Unit::Century { 12 } else { 0 };
            let months = year * 12 + month - 1;
            let months = months - (months - origin).rem_euclid(unit.months());
            Date::from_ymd(months.div_euclid(12), months.rem_euclid(12) + 1, 1)
        }
    }
}

fn date_bin(call: &Call) -> Result<Datum> {
    let (stride, source, origin) = (call.interval(0)?, call.timestamp(1)?, call.timestamp(2)?);
    if !source.is_finite() {
        return Ok(call.arg(1).clone());
    }
    if !origin.is_finite() {
        bail!(DatetimeFieldOverflow, "origin out of range");
    }
    if stride.months != 0 {
        bail!(
            FeatureNotSupported,
            "timestamps cannot be binned into intervals containing months or years"
        );
    }
    let days = i64::from(stride.days).checked_mul(MICROS_PER_DAY);
    let stride = days.and_then(|days| days.checked_add(stride.micros));
    let (Some(stride), Some(distance)) = (stride, source.0.checked_sub(origin.0)) else {
        return Err(out_of_range("interval"));
    };
    if stride <= 0 {
        bail!(DatetimeFieldOverflow, "stride must be greater than zero");
    }
    Ok(like(call.arg(1), source.add_micros((-distance.rem_euclid(stride)).into())?))
}
