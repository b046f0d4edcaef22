//! `RANGE n PRECEDING` and `RANGE n FOLLOWING`: edges that lie at a distance from the sort key.

use std::cmp::Ordering;

use super::frame::Side;
use super::partition::Partition;
use crate::error::{Error, Result, bail};
use crate::expr::{CastContext, Env, Expr, ExprKind, Spool, can_cast, cast};
use crate::types::{DataType, Datum, SortOrder, Timestamp};

/// The type to which a RANGE offset is cast, given that of the sort key.
pub fn range_offset_type(key: DataType, offset: DataType) -> Result<DataType> {
    let refusal =
        format!("RANGE with offset PRECEDING/FOLLOWING is not supported for column type {key}");
    let wanted = match key.base() {
        DataType::Int2 | DataType::Int4 | DataType::Int8 => DataType::Int8,
        DataType::Float4 | DataType::Float8 => DataType::Float8,
        DataType::Numeric => DataType::Numeric,
        DataType::Date | DataType::Time | DataType::Timetz | DataType::Interval => {
            DataType::Interval
        }
        DataType::Timestamp | DataType::Timestamptz => DataType::Interval,
        _ => bail!(FeatureNotSupported, "{refusal}"),
    };
    if offset != DataType::Unknown && !can_cast(offset, wanted, CastContext::Implicit) {
        bail!(FeatureNotSupported, "{refusal} and offset type {offset}");
    }
    Ok(wanted)
}

/// How the limit of a frame follows from the current row's key.
enum Shift {
    /// For integers and times of day, whose `+` would overflow or wrap around.
    Linear(i128),
    /// The key plus or minus the offset.
    Computed(Expr),
}

enum Limit {
    Linear(i128),
    At(Datum),
    /// The limit is infinity minus infinity, which every number is taken to be within.
    AnyNumber,
}

pub struct RangeEdge<'a> {
    keys: Spool<'a>,
    order: SortOrder,
    side: Side,
    shift: Shift,
    place: usize,
    env: &'a dyn Env,
}

impl<'a> RangeEdge<'a> {
    /// `offset` is a literal, and not NULL.
    pub fn new(
        partition: &Partition<'a, 'a>,
        side: Side,
        offset: Expr,
        is_preceding: bool,
    ) -> Result<Self> {
        let ([key], ExprKind::Literal(distance)) = (partition.order, &offset.kind) else {
            return Err(Error::internal("a RANGE offset needs exactly one sort key"));
        };
        let env = partition.env;
        let ty = match key.expr.ty.base() {
            DataType::Float4 => DataType::Float8,
            DataType::Date => DataType::Timestamp,
            other => other,
        };
        let is_subtracted = is_preceding != key.order.descending;
        let linear_distance = match distance {
            Datum::Interval(interval) if matches!(ty, DataType::Time | DataType::Timetz) => {
                Some(interval.micros)
            }
            other => other.as_i64(),
        };
        let (shift, is_valid) = match linear_distance.map(i128::from) {
            Some(by) => (Shift::Linear(if is_subtracted { -by } else { by }), by >= 0),
            None => {
                let zero = Datum::parse("0", offset.ty, env.time_zone())?;
                let is_valid = distance.compare(&zero).is_ge() && !is_nan(distance);
                let operator = if is_subtracted { "-" } else { "+" };
                (
                    Shift::Computed(Expr::call(operator, vec![Expr::column(0, ty), offset])?),
                    is_valid,
                )
            }
        };
        if !is_valid {
            bail!(
                InvalidPrecedingOrFollowingSize,
                "invalid preceding or following size in window function"
            );
        }
        // A date beyond all timestamps fails only when its own frame is asked for.
        let keys = partition.map(|row| {
            let value = partition.eval(&key.expr, row)?;
            Ok(cast(value.clone(), key.expr.ty, ty, env).unwrap_or(value))
        })?;
        Ok(Self { keys, order: key.order, side, shift, place: 0, env })
    }

    /// Moves on to where the edge of `row`'s frame is.
    pub fn advance(&mut self, row: usize) -> Result<usize> {
        let limit = self.limit(&self.keys.get(row)?[0])?;
        let is_passed = if self.side == Side::Start { Ordering::is_lt } else { Ordering::is_le };
        while self.place < self.keys.len()
            && is_passed(self.compare(&self.keys.get(self.place)?[0], &limit))
        {
            self.place += 1;
        }
        Ok(self.place)
    }

    /// NULL and NaN are at no distance from their own kind, and out of reach of anything else.
    fn limit(&self, key: &Datum) -> Result<Limit> {
        if let Datum::Date(date) = key {
            date.to_timestamp()?;
        }
        Ok(match (&self.shift, linear(key)) {
            (Shift::Linear(distance), Some(key)) => Limit::Linear(key + distance),
            (Shift::Linear(_), None) => Limit::At(Datum::Null),
            (Shift::Computed(shifted), _) => {
                match shifted.eval(std::slice::from_ref(key), self.env)? {
                    limit if is_nan(&limit) && !is_nan(key) => Limit::AnyNumber,
                    limit => Limit::At(limit),
                }
            }
        })
    }

    /// Compares a key with a limit, in the partition's sort order.
    fn compare(&self, key: &Datum, limit: &Limit) -> Ordering {
        let ascending = match limit {
            Limit::At(limit) if matches!(key, Datum::Date(_)) => {
                return self.order.compare(&Datum::Timestamp(Timestamp(i64::MAX - 1)), limit);
            }
            Limit::At(limit) => return self.order.compare(key, limit),
            _ if key.is_null() && self.order.nulls_first => return Ordering::Less,
            _ if key.is_null() => return Ordering::Greater,
            Limit::Linear(limit) => linear(key).cmp(&Some(*limit)),
            Limit::AnyNumber if is_nan(key) => Ordering::Greater,
            Limit::AnyNumber => Ordering::Equal,
        };
        if self.order.descending { ascending.reverse() } else { ascending }
    }
}

fn linear(key: &Datum) -> Option<i128> {
    match key {
        Datum::Time(time) => Some(time.0.into()),
        Datum::Timetz(time) => Some(time.utc_micros().into()),
        other => other.as_i64().map(i128::from),
    }
}

fn is_nan(value: &Datum) -> bool {
    match value {
        Datum::Float8(value) => value.is_nan(),
        Datum::Numeric(value) => value.is_nan(),
        _ => false,
    }
}
