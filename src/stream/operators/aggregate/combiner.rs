//! Pre-aggregates rows before an exchange, so that each worker sends one row for each group.
//!
//! Such a row is a *partial*. It consists of one of the group's input rows, followed by the state
//! of each aggregate call. Its count is that of all the rows that it stands for.
//!
//! Only insertions are combined. Partials go to a port of their own, which is fed first, so a
//! retraction always follows the insertion that it cancels, however the input is sliced.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::accumulate;
use super::extreme::upkeep_of;
use crate::error::Result;
use crate::expr::{Env, Retractable, Upkeep};
use crate::format::Bytes;
use crate::plan::fragment::{AggregatePlan, Head, OperatorPlan};
use crate::types::{Datum, Row, row};

pub const PARTIAL_PORT: usize = 1;
/// The estimated memory of a group's entry, and of each of its states.
const GROUP_BYTES: usize = 256;
/// A combiner gives up if it reaches this many groups while fewer than [`MIN_SHARED_IN_TRIAL`] rows
/// have joined an existing group.
const TRIAL_GROUPS: usize = 4096;
const MIN_SHARED_IN_TRIAL: usize = TRIAL_GROUPS / 50;

pub struct Combiner<'a> {
    plan: &'a AggregatePlan,
    /// The map's key is the row encoding of the group's key, which keeps 1.0 apart from 1.00.
    groups: HashMap<Bytes, Partial>,
    free_bytes: usize,
    /// The input columns whose values a state may come to hold.
    extremes: Vec<usize>,
    /// How many rows have joined an existing group.
    shared: usize,
    key: Vec<u8>,
    args: Row,
}

struct Partial {
    row: Row,
    count: i64,
    /// The calls' states, or None while the group has only one row.
    states: Option<SmallVec<[Box<dyn Retractable>; 2]>>,
}

/// Returns the head's plan if its input can be combined, which requires an aggregate that keeps
/// only running states.
pub fn combinable(head: &Head) -> Option<&AggregatePlan> {
    match head {
        Head::Operator(OperatorPlan::Aggregate(plan)) if plan.bags.is_empty() => Some(plan),
        _ => None,
    }
}

/// Returns the state that a partial holds for the call with this index.
pub(super) fn partial_state<'r>(
    plan: &AggregatePlan,
    partial: &'r [Datum],
    call: usize,
) -> &'r Datum {
    &partial[partial.len() - plan.calls.len() + call]
}

impl<'a> Combiner<'a> {
    pub fn new(plan: &'a AggregatePlan, memory_bytes: usize) -> Self {
        let (groups, shared, key, args) = Default::default();
        let extremes = plan.bagless_extremes().collect();
        Self { plan, groups, free_bytes: memory_bytes, extremes, shared, key, args }
    }

    /// Adds a change to its group. Returns false if it was not combined, and the caller must send
    /// it.
    #[inline]
    pub fn absorb(&mut self, row: &[Datum], count: i64, env: &dyn Env) -> Result<bool> {
        let has_failed_trial =
            self.groups.len() == TRIAL_GROUPS && self.shared < MIN_SHARED_IN_TRIAL;
        let outgrows_state = |&at: &usize| row[at].heap_bytes() > GROUP_BYTES;
        if count < 0 || has_failed_trial || self.extremes.iter().any(outgrows_state) {
            return Ok(false);
        }
        self.key.clear();
        for &column in &self.plan.key {
            row::encode(std::slice::from_ref(&row[column]), &mut self.key);
        }
        let Some(partial) = self.groups.get_mut(self.key.as_slice()) else {
            return Ok(self.open_group(row, count));
        };
        let is_second = partial.states.is_none();
        let states = partial.states.get_or_insert_with(|| {
            let start = |upkeep| if let Upkeep::Retractable(it) = upkeep { Some(it) } else { None };
            self.plan.calls.iter().map(upkeep_of).filter_map(start).collect()
        });
        for ((call, _), state) in self.plan.calls.iter().zip(states) {
            let first = is_second.then_some((partial.row.as_slice(), partial.count));
            let rows = first.into_iter().chain([(row, count)]);
            accumulate(state.as_mut(), call, rows, &mut self.args, env)?;
        }
        partial.count = partial.count.wrapping_add(count);
        self.shared += 1;
        Ok(true)
    }

    fn open_group(&mut self, row: &[Datum], count: i64) -> bool {
        let bytes =
            row::heap_bytes(row) + self.key.len() + GROUP_BYTES * (1 + self.plan.calls.len());
        let Some(free_bytes) = self.free_bytes.checked_sub(bytes) else { return false };
        self.free_bytes = free_bytes;
        self.groups.insert(
            Bytes::from_slice(&self.key),
            Partial { row: row.to_vec(), count, states: None },
        );
        true
    }

    /// Yields `(is_partial, row, count)` for each group. A group of one row is sent as that row.
    pub fn finish(self) -> impl Iterator<Item = (bool, Row, i64)> {
        self.groups.into_values().map(|Partial { mut row, count, states }| {
            row.extend(states.iter().flatten().map(|state| state.save()));
            (states.is_some(), row, count)
        })
    }
}
