//! The clock as an input of one row, which holds a time in whole seconds.
//!
//! The row is replaced only when one of the plan's readings has changed, and the operator asks to
//! be woken only then. It stores the time that it has emitted, in order to retract it.

use super::ONLY_VNODE;
use super::temporal::OutputTime;
use crate::error::Result;
use crate::plan::fragment::{ClockPlan, Schedule};
use crate::stream::state::StateTable;
use crate::stream::{Change, Operator, TurnContext};
use crate::types::datetime::MICROS_PER_SECOND;
use crate::types::{Datum, Timestamp};

/// This table has one row, under the empty key.
const CLOCK: &StateTable<OutputTime> = &StateTable::new(0, ());

/// How far the operator looks for the next change. That is over a year if the strides are hours.
const MAX_STRIDES_AHEAD: usize = 10_000;

pub struct ClockOperator(Schedule);

impl ClockOperator {
    pub fn new(plan: &ClockPlan) -> Self {
        Self(Schedule::of(&plan.readings))
    }
}

impl Operator for ClockOperator {
    fn apply(&self, _inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        let now = Timestamp(context.now.0 - context.now.0.rem_euclid(MICROS_PER_SECOND));
        let then = context.state.get(CLOCK, ONLY_VNODE, &[])?.map(|OutputTime(then)| then);
        if then.is_none_or(|then| self.0.differs([then, now], context.env)) {
            for (time, count) in then.map(|then| (then, -1)).into_iter().chain([(now, 1)]) {
                context.emit(ONLY_VNODE, &[Datum::Timestamptz(time)], count);
            }
            context.state.set(CLOCK, ONLY_VNODE, &[], Some(&OutputTime(now)));
        }
        context.wake_at = Some(self.0.next_change(now, MAX_STRIDES_AHEAD, context.env));
        Ok(())
    }
}
