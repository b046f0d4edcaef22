//! Reading intervals: `1 day 2 hours ago`, SQL's `1-2 3 4:05:06`, and ISO 8601's `P1DT2H`.

use super::fields::{self, Fault, Field, integer, split_fraction};
use super::{DAYS_PER_MONTH, Interval, IntervalStyle, MICROS_PER_DAY, Unit};
use crate::error::Result;
use crate::types::{DataType, IntervalField};

impl Interval {
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_fields(text, None, IntervalStyle::Postgres)
    }

    /// `fields` are the first and last of a qualifier such as `DAY TO HOUR`, which says what a
    /// number without a unit counts.
    pub(in crate::types) fn parse_fields(
        text: &str,
        fields: Option<(IntervalField, IntervalField)>,
        style: IntervalStyle,
    ) -> Result<Self> {
        let sum = match text.strip_prefix('P') {
            Some(designated) => read_iso(designated),
            None => read_words(&text.to_ascii_lowercase(), fields, style),
        };
        sum.and_then(Sum::finish).map_err(|fault| fault.into_error(DataType::Interval, text))
    }
}

/// A whole number and a fraction of the same sign.
#[derive(Clone, Copy)]
struct Amount(i128, f64);

impl Amount {
    fn read(is_negative: bool, text: &str) -> Result<Self, Fault> {
        let (whole, fraction) = split_fraction(text)?;
        let whole = if whole.is_empty() && text.len() > 1 { 0 } else { integer(whole)? };
        let (whole, fraction) = (i128::from(whole), fraction.unwrap_or(0.0));
        Ok(if is_negative { Self(-whole, -fraction) } else { Self(whole, fraction) })
    }
}

#[derive(Default)]
struct Sum {
    years: i128,
    months: i128,
    days: i128,
    micros: i128,
}

impl Sum {
    /// A fraction of a year is rounded to months. Other fractions are handed down to the end.
    fn add(&mut self, Amount(whole, fraction): Amount, unit: Unit) {
        let months = unit.months();
        match unit.micros() {
            Some(micros) if unit < Unit::Day => self.add_micros(Amount(whole, fraction), micros),
            Some(micros) => {
                let days = micros / MICROS_PER_DAY;
                self.days += whole * i128::from(days);
                self.add_days(fraction * days as f64);
            }
            None if unit == Unit::Month => {
                self.months += whole;
                self.add_days(fraction * DAYS_PER_MONTH as f64);
            }
            None => {
                self.years += whole * i128::from(months / 12);
                self.months += (fraction * (months / 12) as f64 * 12.0).round_ties_even() as i128;
            }
        }
    }

    fn add_days(&mut self, days: f64) {
        self.days += days as i128;
        self.add_micros(Amount(0, days.fract()), MICROS_PER_DAY);
    }

    fn add_micros(&mut self, Amount(whole, fraction): Amount, unit_micros: i64) {
        let micros = fraction * unit_micros as f64;
        let rounded = if micros.fract().abs() > 0.5 { micros.round() } else { micros.trunc() };
        self.micros += whole * i128::from(unit_micros) + rounded as i128;
    }

    fn finish(self) -> Result<Interval, Fault> {
        let parts = Interval::new(self.months, self.days, self.micros);
        if parts.is_err() || i32::try_from(self.years).is_err() {
            return Err(Fault::FieldOverflow);
        }
        Interval::new(self.years * 12 + self.months, self.days, self.micros)
            .map_err(|_| Fault::OutOfRange)
    }
}

/// Reads from right to left, so that a unit is known before its number.
fn read_words(
    text: &str,
    range: Option<(IntervalField, IntervalField)>,
    style: IntervalStyle,
) -> Result<Sum, Fault> {
    let bit = |unit: Unit| 1u16 << unit as u16;
    let second_bits = bit(Unit::Microsecond) | bit(Unit::Millisecond) | bit(Unit::Second);
    let mut unit = range.map_or(Unit::Second, |(_, last)| last.unit());
    let (mut sum, mut seen, mut is_ago) = (Sum::default(), 0, false);
    let fields = fields::split(text)?;
    let is_all_negative = style == IntervalStyle::SqlStandard
        && matches!(fields.first(), Some(Field::Signed { is_negative: true, .. }))
        && !fields[1..].iter().any(|field| matches!(field, Field::Signed { .. }));
    for field in fields.into_iter().rev() {
        let (is_negative, text) = match field {
            Field::Word("ago") => {
                is_ago = true;
                continue;
            }
            Field::Word(word) => {
                unit = Unit::from_name(word).ok_or(Fault::Syntax)?;
                continue;
            }
            Field::Signed { is_negative, text } => (is_negative, text),
            Field::Number(text) | Field::Date(text) | Field::Time(text) => (is_all_negative, text),
        };
        let sign = if is_negative { -1 } else { 1 };
        let given = if text.contains(':') {
            let prefers_minutes = range == Some((IntervalField::Minute, IntervalField::Second));
            let (hours, minutes, micros) = fields::clock(text, prefers_minutes)?;
            sum.add(
                Amount(sign * (i128::from(hours) * 60 + i128::from(minutes)), 0.0),
                Unit::Minute,
            );
            sum.micros += sign * i128::from(micros);
            unit = Unit::Day;
            second_bits | bit(Unit::Minute) | bit(Unit::Hour)
        } else if let Some((years, months)) = text.split_once('-') {
            let (years, months @ 0..12) = (integer(years)?, integer(months)?) else {
                return Err(Fault::FieldOverflow);
            };
            sum.months += sign * (i128::from(years) * 12 + i128::from(months));
            unit = Unit::Month;
            bit(Unit::Month)
        } else {
            let amount = Amount::read(is_negative, text)?;
            sum.add(amount, unit);
            match unit {
                Unit::Quarter => return Err(Fault::Syntax),
                Unit::Second if amount.1 != 0.0 => second_bits,
                Unit::Hour => bit(std::mem::replace(&mut unit, Unit::Day)),
                _ => bit(unit),
            }
        };
        if seen & given != 0 {
            return Err(Fault::Syntax);
        }
        seen |= given;
    }
    if seen == 0 {
        return Err(Fault::Syntax);
    }
    if is_ago {
        sum = Sum { years: -sum.years, months: -sum.months, days: -sum.days, micros: -sum.micros };
    }
    Ok(sum)
}

/// What follows the `P` of `P1Y2M3DT4H5M6S`, `P0001-02-03T04:05:06` or `P00010203T040506`.
fn read_iso(text: &str) -> Result<Sum, Fault> {
    const DATE: [(char, Unit); 4] =
        [('Y', Unit::Year), ('M', Unit::Month), ('D', Unit::Day), ('W', Unit::Week)];
    const TIME: [(char, Unit); 3] = [('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)];
    if text.is_empty() {
        return Err(Fault::Syntax);
    }
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut sum = Sum::default();
    read_iso_half(date, &DATE, '-', 8, &mut sum)?;
    read_iso_half(time, &TIME, ':', 6, &mut sum)?;
    Ok(sum)
}

fn read_iso_half(
    text: &str,
    units: &[(char, Unit)],
    separator: char,
    packed_width: usize,
    sum: &mut Sum,
) -> Result<(), Fault> {
    let amount =
        |text: &str| Amount::read(text.starts_with('-'), text.strip_prefix('-').unwrap_or(text));
    if text.is_empty() || text.ends_with(|c: char| c.is_ascii_uppercase()) {
        for part in text.split_inclusive(|c: char| c.is_ascii_uppercase()) {
            let (number, unit) = units
                .iter()
                .find_map(|(letter, unit)| Some((part.strip_suffix(*letter)?, *unit)))
                .ok_or(Fault::Syntax)?;
            sum.add(amount(number)?, unit);
        }
        return Ok(());
    }
    let parts: Vec<&str> = if text.len() == packed_width && integer(text).is_ok() {
        let (first, rest) = text.split_at(packed_width - 4);
        vec![first, &rest[..2], &rest[2..]]
    } else {
        text.splitn(3, separator).collect()
    };
    for (part, (_, unit)) in parts.into_iter().zip(units) {
        sum.add(amount(part)?, *unit);
    }
    Ok(())
}
