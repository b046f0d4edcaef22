//! How far from the current row a call reads, for the calls that do not read a whole partition.

use super::{FrameBound, FrameExclusion, FrameUnits, WindowBody, WindowCall};
use crate::expr::{Body, Expr};
use crate::types::datetime::MICROS_PER_DAY;
use crate::types::{DataType, Datum, TimeZone};

/// The first and the last row that a call reads, counted from the current row.
#[derive(Clone, Copy)]
pub struct RowReach(pub i64, pub i64);

impl WindowCall {
    /// `None` if the call may read any number of rows, or can fail for its arguments alone.
    pub fn row_reach(&self) -> Option<RowReach> {
        let edge = |bound: &FrameBound| match bound {
            FrameBound::Preceding(offset) => row_count(offset).map(|offset| -offset),
            FrameBound::CurrentRow => Some(0),
            FrameBound::Following(offset) => row_count(offset),
            FrameBound::UnboundedPreceding | FrameBound::UnboundedFollowing => None,
        };
        match self.function.body {
            Body::Window(WindowBody::Lag) => Some(RowReach(-self.distance()?, 0)),
            Body::Window(WindowBody::Lead) => Some(RowReach(0, self.distance()?)),
            _ if self.reads_only_frame(FrameUnits::Rows) => {
                Some(RowReach(edge(&self.frame.start)?, edge(&self.frame.end)?))
            }
            _ => None,
        }
    }

    /// For a RANGE frame with an offset, how far before and after the current row's sort key the
    /// keys that it reads can lie, as distances between [positions](Datum::position).
    pub fn key_reach(&self, key: DataType, zone: &TimeZone) -> Option<[f64; 2]> {
        let (start, end) = (&self.frame.start, &self.frame.end);
        start.offset().or(end.offset()).filter(|_| self.reads_only_frame(FrameUnits::Range))?;
        let mut reach = [0f64; 2];
        for bound in [start, end].into_iter().filter(|bound| **bound != FrameBound::CurrentRow) {
            let (distance, slack) = key_distance(bound.offset()?.as_literal()?, key, zone)?;
            let side = usize::from(matches!(bound, FrameBound::Following(_)));
            reach[side] = reach[side].max(distance + slack);
            reach[1 - side] = reach[1 - side].max(slack);
        }
        Some(reach)
    }

    /// The second argument of `lag`, `lead` or `nth_value`, if it is constant.
    fn distance(&self) -> Option<i64> {
        self.args.get(1).map_or(Some(1), row_count)
    }

    /// Whether the result follows from the rows of a frame that has these units and no hole.
    fn reads_only_frame(&self, units: FrameUnits) -> bool {
        self.frame.units == units
            && self.frame.exclusion == FrameExclusion::NoOthers
            && match self.function.body {
                Body::Window(WindowBody::FirstValue | WindowBody::LastValue) => true,
                Body::Window(WindowBody::NthValue) => self.distance().is_some_and(|nth| nth > 0),
                Body::Window(_) => false,
                _ => true,
            }
    }
}

pub(super) fn row_count(expr: &Expr) -> Option<i64> {
    expr.as_literal()?.as_i64().filter(|count| (0..=i64::from(i32::MAX)).contains(count))
}

/// The most that a valid offset moves a key, and some slack.
///
/// Adding months, or days across a change of the clocks, can map a later key to an earlier limit. A
/// frame's edge never moves back, so it then depends on the keys within the slack as well.
fn key_distance(offset: &Datum, key: DataType, zone: &TimeZone) -> Option<(f64, f64)> {
    let distance = offset.position().filter(|distance| (0.0..f64::INFINITY).contains(distance))?;
    let Datum::Interval(interval) = offset else {
        // A tiny negative `numeric` has the position of zero.
        let is_negative = matches!(offset, Datum::Numeric(number) if number.is_negative());
        return (!is_negative).then_some((distance, 0.0));
    };
    let (months, days) = (f64::from(interval.months), f64::from(interval.days));
    if months < 0.0 || days < 0.0 || interval.micros < 0 {
        return None;
    }
    let has_summers = key.base() == DataType::Timestamptz && zone.name() != "UTC";
    let slack =
        f64::from(u8::from(months > 0.0) * 4 + u8::from(has_summers && months + days > 0.0));
    let day = if key.base() == DataType::Date { 1.0 } else { MICROS_PER_DAY as f64 };
    let days = months * 31.0 + days + interval.micros as f64 / MICROS_PER_DAY as f64;
    Some((days * day, slack * day))
}
