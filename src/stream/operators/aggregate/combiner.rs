//! Summing an aggregate's input before the exchange, so that each worker sends a row for a group.
//!
//! A *partial* is one of the group's rows, then the calls' states, with the count of all the rows
//! that it stands for. Only insertions are combined, and partials go to a port of their own, which
//! is fed first. So a retraction still finds its row, however the input is sliced.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::accumulate;
use crate::error::Result;
use crate::expr::{Env, Retractable, Upkeep};
use crate::format::Bytes;
use crate::plan::fragment::{AggregatePlan, Head, OperatorPlan};
use crate::types::{Datum, Row, row};

pub const PARTIAL_PORT: usize = 1;
/// What a group is taken to weigh beside its row, and each of its states.
const GROUP_BYTES: usize = 256;
/// Once there are this many groups, it is judged whether rows share them often enough to go on.
const TRIAL_GROUPS: usize = 4096;
const MIN_SHARED_IN_TRIAL: usize = TRIAL_GROUPS / 50;

pub struct Combiner<'a> {
    plan: &'a AggregatePlan,
    /// By the key's row encoding, which keeps 1.0 apart from 1.00.
    groups: HashMap<Bytes, Partial>,
    free_bytes: usize,
    /// How many rows have found their group.
    shared: usize,
    key: Vec<u8>,
    args: Row,
}

struct Partial {
    row: Row,
    count: i64,
    /// None until a second row comes.
    states: Option<SmallVec<[Box<dyn Retractable>; 2]>>,
}

/// The plan of an aggregate that keeps nothing but running states.
pub fn combinable(head: &Head) -> Option<&AggregatePlan> {
    match head {
        Head::Operator(OperatorPlan::Aggregate(plan)) if plan.bags.is_empty() => Some(plan),
        _ => None,
    }
}

impl<'a> Combiner<'a> {
    pub fn new(plan: &'a AggregatePlan, memory_bytes: usize) -> Self {
        let (groups, shared, key, args) = Default::default();
        Self { plan, groups, free_bytes: memory_bytes, shared, key, args }
    }

    /// False if the change must be sent as it is.
    #[inline]
    pub fn absorb(&mut self, row: &[Datum], count: i64, env: &dyn Env) -> Result<bool> {
        let has_failed_trial =
            self.groups.len() == TRIAL_GROUPS && self.shared < MIN_SHARED_IN_TRIAL;
        if count < 0 || has_failed_trial {
            return Ok(false);
        }
        self.key.clear();
        for &column in &self.plan.key {
            row::encode(std::slice::from_ref(&row[column]), &mut self.key);
        }
        let Some(partial) = self.groups.get_mut(self.key.as_slice()) else {
            return Ok(self.open_group(row, count));
        };
        let calls = || self.plan.calls.iter().map(|(call, _)| call);
        let is_second = partial.states.is_none();
        let states = partial.states.get_or_insert_with(|| {
            let start = |upkeep| if let Upkeep::Retractable(it) = upkeep { Some(it) } else { None };
            calls().filter_map(|call| start(call.upkeep())).collect()
        });
        for (call, state) in calls().zip(states) {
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

    /// Each row and its count, after whether it is a partial.
    pub fn finish(self) -> impl Iterator<Item = (bool, Row, i64)> {
        self.groups.into_values().map(|Partial { mut row, count, states }| {
            row.extend(states.iter().flatten().map(|state| state.save()));
            (states.is_some(), row, count)
        })
    }
}
