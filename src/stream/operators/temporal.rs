//! A comparison such as `seen > now() - interval '1 hour'`, whose result changes as time passes.
//! The operator appends that result to each row. The side that reads the clock is the *bound*.
//!
//! Rows are stored in the order of the compared column, along with the time up to which the
//! output is right. When the bound has moved since then, only the rows between its old and its new
//! value can have changed sides. That holds whichever way it moved, and however long the server
//! was down.

use std::cmp::{max_by, min_by};

use super::arranged::{Arranged, KeyColumns};
use super::counted_row::CountedRow;
use super::{ONLY_VNODE, only_input};
use crate::error::Result;
use crate::format::prefix_end;
use crate::plan::fragment::{Schedule, TemporalPlan};
use crate::storage::Direction;
use crate::stream::state::{EncodeAs, StateRow, StateTable, damaged_state};
use crate::stream::{Cause, Change, Operator, TurnContext};
use crate::types::{Datum, Row, SortOrder, Timestamp, key, row};

const ROWS: &StateTable<CountedRow> = &StateTable::new(0, ());
/// This table has one row, under the empty key.
const CLOCK: &StateTable<OutputTime> = &StateTable::new(1, ());

const TICK_MICROS: i64 = 250_000;
/// The bound may be any function of the time, so the operator finds when it next crosses a row by
/// evaluating it at each coming tick, up to this many.
const MAX_TICKS_AHEAD: i64 = 240;
/// A bound such as `current_date - 7` moves seldom, and the operator sleeps until it does.
const MAX_STRIDES_AHEAD: usize = 240;

pub struct TemporalOperator(pub TemporalPlan);

/// The time as of which the operator's output is right.
pub struct OutputTime(pub Timestamp);

impl StateRow for OutputTime {
    type Shape = ();

    fn decode(stored: Row, (): ()) -> Result<Self> {
        match stored[..] {
            [Datum::Timestamptz(time)] => Ok(Self(time)),
            _ => Err(damaged_state()),
        }
    }
}

impl EncodeAs<Self> for OutputTime {
    fn encode(&self, out: &mut Vec<u8>) {
        row::encode(&[Datum::Timestamptz(self.0)], out);
    }
}

impl Operator for TemporalOperator {
    fn start(&self, context: &mut TurnContext<'_>) -> Result<()> {
        if let Err(error) = self.bound_at(context.now, context) {
            context.fail(error, Cause::Constant(0), 1);
        }
        store_time(context);
        Ok(())
    }

    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        let mut changes = only_input(inputs);
        let is_idle = changes.is_empty();
        let bound = self.advance(is_idle, context)?;

        for change in changes.extract_if(.., |change| change.row[self.0.column].is_null()) {
            context.emit(ONLY_VNODE, &self.judged(change.row, &bound), change.count);
        }
        let rest: Vec<_> = (0..changes.first().map_or(0, |change| change.row.len())).collect();
        let order = [(self.0.column, SortOrder::default())];
        let changes =
            Arranged::new(changes, &KeyColumns { group: &[], order: &order, rest: &rest });
        changes.store(ROWS, &mut context.state)?;
        for entry in changes.entries {
            context.emit(ONLY_VNODE, &self.judged(entry.row, &bound), entry.count);
        }

        let soon = after_ticks(context.now, 1);
        context.wake_at = Some(if is_idle { self.next_crossing(&bound, context)? } else { soon });
        Ok(())
    }
}

impl TemporalOperator {
    /// Brings the output up to the present, and returns the current bound. A bound whose expression
    /// fails counts as NULL.
    fn advance(&self, is_idle: bool, context: &mut TurnContext<'_>) -> Result<Datum> {
        let OutputTime(then) =
            context.state.get(CLOCK, ONLY_VNODE, &[])?.ok_or_else(damaged_state)?;
        let (old, new) = (self.bound_at(then, context), self.bound_at(context.now, context));
        if old == new {
            return Ok(new.unwrap_or_default());
        }
        // If no row arrives or lies between the two bounds, the old time still describes the
        // output, and an idle view need not write.
        let mut must_store = !is_idle || old.is_err() || new.is_err();
        let [old, new] = [(old, -1), (new, 1)].map(|(bound, count)| {
            bound.unwrap_or_else(|error| {
                context.fail(error, Cause::Constant(0), count);
                Datum::Null
            })
        });

        let (from, to) = if old.is_null() || new.is_null() {
            (Vec::new(), None)
        } else {
            let compare = |a: &&Datum, b: &&Datum| a.compare(b);
            (encode(min_by(&old, &new, compare)), prefix_end(&encode(max_by(&old, &new, compare))))
        };
        for entry in context.state.scan(ROWS, ONLY_VNODE, &from, to.as_deref(), Direction::Forward)
        {
            let (_, CountedRow { row, count }) = entry?;
            if self.verdict(&row, &old) != self.verdict(&row, &new) {
                context.outlet.emit(ONLY_VNODE, &self.judged(row.clone(), &old), -count);
                context.outlet.emit(ONLY_VNODE, &self.judged(row, &new), count);
            }
            must_store = true;
        }
        if must_store {
            store_time(context);
        }
        Ok(new)
    }

    /// Returns a time before which the bound reaches no stored row, and does not change to or from
    /// NULL.
    fn next_crossing(&self, bound: &Datum, context: &TurnContext<'_>) -> Result<Timestamp> {
        let schedule = Schedule::of(std::slice::from_ref(&self.0.bound));
        if !schedule.counts_seconds() {
            return Ok(schedule.next_change(context.now, MAX_STRIDES_AHEAD, context.env));
        }
        let at = encode(bound);
        let mut neighbours = Vec::new();
        for (from, to, direction) in
            [(&[][..], Some(&at[..]), Direction::Backward), (&at[..], None, Direction::Forward)]
        {
            if let Some(entry) = context.state.scan(ROWS, ONLY_VNODE, from, to, direction).next() {
                neighbours.push(entry?.1.row.swap_remove(self.0.column));
            }
        }
        let crosses = |&ticks: &i64| {
            let later = self.bound_at(after_ticks(context.now, ticks), context).unwrap_or_default();
            later.is_null() != bound.is_null()
                || neighbours.iter().any(|value| value.compare(&later) != value.compare(bound))
        };
        Ok(after_ticks(context.now, (1..MAX_TICKS_AHEAD).find(crosses).unwrap_or(MAX_TICKS_AHEAD)))
    }

    fn bound_at(&self, time: Timestamp, context: &TurnContext<'_>) -> Result<Datum> {
        self.0.bound.eval(&[Datum::Timestamptz(time)], context.env)
    }

    fn verdict(&self, row: &[Datum], bound: &Datum) -> Datum {
        let value = &row[self.0.column];
        if value.is_null() || bound.is_null() {
            return Datum::Null;
        }
        Datum::Bool(self.0.op.accepts(value.compare(bound)))
    }

    fn judged(&self, mut row: Row, bound: &Datum) -> Row {
        row.push(self.verdict(&row, bound));
        row
    }
}

fn store_time(context: &mut TurnContext<'_>) {
    context.state.set(CLOCK, ONLY_VNODE, &[], Some(&OutputTime(context.now)));
}

/// Ticks divide each second evenly, so the operator is never behind a clock row of its job.
fn after_ticks(time: Timestamp, ticks: i64) -> Timestamp {
    Timestamp((time.0.div_euclid(TICK_MICROS) + ticks).saturating_mul(TICK_MICROS))
}

fn encode(value: &Datum) -> Vec<u8> {
    let mut bytes = Vec::new();
    key::encode(value, SortOrder::default(), &mut bytes);
    bytes
}
