//! `min` and `max` of values that are never retracted, which need no bag.

use crate::error::Result;
use crate::expr::{AggregateCall, Retractable, Upkeep};
use crate::types::{Datum, SortOrder, row};

/// The best value so far. It cannot take one back, so the operator refuses such a change first.
struct RunningExtreme {
    order: SortOrder,
    best: Datum,
}

/// How the operator keeps a call of its plan. Every call without a bag has a running state.
pub fn upkeep_of((call, bag): &(AggregateCall, Option<usize>)) -> Upkeep {
    match (call.upkeep(), bag) {
        (Upkeep::Extreme(order), None) => {
            Upkeep::Retractable(Box::new(RunningExtreme { order, best: Datum::Null }))
        }
        (upkeep, _) => upkeep,
    }
}

impl RunningExtreme {
    fn offer(&mut self, value: &Datum) {
        if !value.is_null()
            && (self.best.is_null() || self.order.compare(value, &self.best).is_lt())
        {
            self.best = value.clone();
        }
    }
}

impl Retractable for RunningExtreme {
    fn update(&mut self, args: &[Datum], _count: i64) {
        self.offer(&args[0]);
    }

    fn value(&self) -> Result<Datum> {
        Ok(self.save())
    }

    fn save(&self) -> Datum {
        self.best.clone()
    }

    fn load(&mut self, saved: &Datum) -> Result<()> {
        self.best.clone_from(saved);
        Ok(())
    }

    fn encode(&self, out: &mut Vec<u8>) {
        row::put_value(&self.best, out);
    }

    fn merge(&mut self, saved: &Datum) -> Result<()> {
        self.offer(saved);
        Ok(())
    }
}
