//! Finds when expressions of the time next change.
//!
//! An expression can change only when one of its *roundings* does, such as `now()::date` or
//! `date_trunc('hour', now() - interval '5 minutes')`. A rounding keeps each value for its *grain*,
//! here a day and an hour, but where the grains begin depends on the time zone and on any shifts.
//! So the search evaluates the roundings a stride apart until one differs, and then bisects. A use
//! of the time that is not rounded counts as a rounding to the second.

use crate::error::Result;
use crate::expr::{Env, Expr, ExprKind, TimeUse};
use crate::types::datetime::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_SECOND};
use crate::types::{DataType, Datum, Timestamp, row};

pub struct Schedule {
    /// The expressions, which read the time as column 0.
    readings: Vec<Expr>,
    roundings: Vec<Expr>,
    /// The finest grain of the roundings in microseconds, from a second to a day.
    pub grain: i64,
}

impl Schedule {
    pub fn of(readings: &[Expr]) -> Self {
        let mut schedule =
            Self { readings: readings.to_vec(), roundings: Vec::new(), grain: MICROS_PER_DAY };
        readings.iter().for_each(|reading| schedule.add_roundings(reading));
        schedule
    }

    /// Whether the readings may change with every second.
    pub fn counts_seconds(&self) -> bool {
        self.grain == MICROS_PER_SECOND
    }

    /// Whether some reading has another value, or another error, at one time than at the other.
    pub fn differs(&self, times: [Timestamp; 2], env: &dyn Env) -> bool {
        differs(&self.readings, times.map(|time| time.0), env)
    }

    /// The first whole second after `now` at which a reading differs. If there is none within
    /// `strides`, it is the time at which the search stopped.
    pub fn next_change(&self, now: Timestamp, strides: usize, env: &dyn Env) -> Timestamp {
        // A change of offset can bring a date back, but not within an hour.
        let stride = whole_second(self.grain.min(MICROS_PER_HOUR));
        let mut time = whole_second(now.0);
        for _ in 0..strides {
            let (start, mut same) = (time, time);
            time += stride;
            if !differs(&self.roundings, [start, time], env) {
                continue;
            }
            while time - same > MICROS_PER_SECOND {
                let middle = same + whole_second((time - same) / 2);
                match differs(&self.roundings, [start, middle], env) {
                    true => time = middle,
                    false => same = middle,
                }
            }
            if differs(&self.readings, [now.0, time], env) {
                break;
            }
        }
        Timestamp(time)
    }

    fn add_roundings(&mut self, expr: &Expr) {
        let Some(grain) = grain_of(expr) else {
            return expr.children().for_each(|child| self.add_roundings(child));
        };
        self.grain = self.grain.min(grain.max(MICROS_PER_SECOND));
        self.roundings.push(expr.clone());
    }
}

fn whole_second(micros: i64) -> i64 {
    micros - micros.rem_euclid(MICROS_PER_SECOND)
}

/// Values are compared in their encoding, because equal values may print differently.
fn differs(exprs: &[Expr], times: [i64; 2], env: &dyn Env) -> bool {
    let encoded = |expr: &Expr, time| -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        row::encode(&[expr.eval(&[Datum::Timestamptz(Timestamp(time))], env)?], &mut bytes);
        Ok(bytes)
    };
    exprs.iter().any(|expr| encoded(expr, times[0]) != encoded(expr, times[1]))
}

/// The grain of the expression, if it is a rounding.
fn grain_of(expr: &Expr) -> Option<i64> {
    match &expr.kind {
        ExprKind::Column(_) => Some(MICROS_PER_SECOND),
        _ if !has_running_operand(expr) => None,
        ExprKind::Cast { .. } => (expr.ty == DataType::Date).then_some(MICROS_PER_DAY),
        ExprKind::Call { function, args } => match function.time_use? {
            TimeUse::Rounds(grain) => grain(args),
            TimeUse::Shifts => None,
        },
        _ => None,
    }
}

/// Whether one operand runs with the time, and the others are literals.
fn has_running_operand(expr: &Expr) -> bool {
    let mut operands = expr.children().filter(|child| child.as_literal().is_none());
    operands.next().is_some_and(is_running) && operands.next().is_none()
}

/// Whether the expression is the time, perhaps shifted or as some zone's wall clock shows it.
fn is_running(expr: &Expr) -> bool {
    // Adding months maps several days to one. A further shift could then cross one midnight
    // several times, and for moments only.
    let is_uneven = |arg: &Expr| match arg.as_literal() {
        Some(Datum::Interval(interval)) => interval.months != 0 && interval.micros != 0,
        _ => false,
    };
    let keeps_running = match &expr.kind {
        ExprKind::Column(_) => return true,
        ExprKind::Cast { .. } => {
            matches!(expr.ty, DataType::Timestamptz | DataType::Timestamp | DataType::Time)
        }
        ExprKind::Call { function, args } => {
            matches!(function.time_use, Some(TimeUse::Shifts)) && !args.iter().any(is_uneven)
        }
        _ => false,
    };
    keeps_running && has_running_operand(expr)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::{ZoneEnv, parse_value};
    use crate::types::TimeZone;

    #[test]
    fn the_next_change_is_found_to_the_second() {
        let env = ZoneEnv(TimeZone::parse("America/New_York").unwrap());
        let literal = |text, ty| Expr::literal(parse_value(text, ty, &env).unwrap(), ty);
        let time = |text| match literal(text, DataType::Timestamptz).as_literal() {
            Some(Datum::Timestamptz(time)) => *time,
            other => panic!("{other:?}"),
        };
        let call = |name, args: &[&Expr]| {
            Expr::call(name, args.iter().copied().cloned().collect()).unwrap()
        };
        let text = |text| literal(text, DataType::Text);
        let now = Expr::column(0, DataType::Timestamptz);
        let today = now.clone().cast(DataType::Date);
        let shifted = call("-", &[&now, &literal("10 minutes 7 seconds", DataType::Interval)]);
        let in_nepal = call("timezone", &[&text("Asia/Kathmandu"), &now]);
        let epoch = call("extract", &[&text("epoch"), &now]);
        // That day has 23 hours, because 02:00 is skipped.
        for (reading, change) in [
            (now.clone(), "2024-03-10 01:20:31"),
            (today.clone(), "2024-03-11 00:00"),
            (call("date_trunc", &[&text("hour"), &now]), "2024-03-10 03:00"),
            (call("date_trunc", &[&text("hour"), &shifted]), "2024-03-10 03:10:07"),
            (call("extract", &[&text("hour"), &in_nepal]), "2024-03-10 03:15"),
            (call("extract", &[&text("year"), &today]), "2025-01-01 00:00"),
            (call("to_char", &[&now, &text("YYYY-MM")]), "2024-04-01 00:00"),
            (call("div", &[&epoch, &literal("600", DataType::Numeric)]), "2024-03-10 01:30"),
        ] {
            let schedule = Schedule::of(std::slice::from_ref(&reading));
            let next = schedule.next_change(time("2024-03-10 01:20:30.5"), 10_000, &env);
            assert_eq!(next, time(change), "{reading}");
        }
    }
}
