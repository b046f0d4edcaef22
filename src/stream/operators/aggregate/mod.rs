//! GROUP BY and DISTINCT.
//!
//! Each group is one stored row, read and written once however many changes it gets. What a call
//! keeps there, and what a change costs it, follows from its [`Upkeep`]:
//!
//! | upkeep      | in the group's row | in a bag of inputs  | cost of a change              |
//! |-------------|--------------------|---------------------|-------------------------------|
//! | retractable | its running state  | only under DISTINCT | nothing more, or a get        |
//! | extreme     | the extreme        | every value         | a get; a seek if it is lost   |
//! | recompute   | the result         | every row           | a scan of the group           |
//!
//! A group whose result cannot be computed, such as a sum that overflows, gives an error in place
//! of its row.

mod bag;
pub mod combiner;
mod recompute;
mod tally;

use std::cell::OnceCell;

use hashbrown::HashMap;

use super::arranged::{damaged_state, encode_columns};
use super::{ONLY_VNODE, emit_or_fail};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::expr::{AggregateCall, Env, Expr, ExprKind, Retractable, Upkeep};
use crate::format::StateValue;
use crate::plan::fragment::AggregatePlan;
use crate::stream::{Change, Context, Operator};
use crate::types::{Datum, Row, row};
use bag::{GroupBag, Transition};
use combiner::PARTIAL_PORT;
use recompute::{load_outcome, recompute};
use tally::Tally;

const GROUPS: usize = 0;
const FIRST_BAG: usize = 1;

pub struct Aggregate(pub AggregatePlan);

impl Operator for Aggregate {
    fn start(&self, context: &mut Context<'_>) -> Result<()> {
        if self.0.key.is_empty() {
            Updater::new(&self.0)
                .update_vnode(&[(Vec::new(), Changed::new(ONLY_VNODE))], context)?;
        }
        Ok(())
    }

    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut Context<'_>) -> Result<()> {
        let (mut groups, mut key) = (HashMap::<Vec<u8>, Changed<'_>>::new(), Vec::new());
        for (port, changes) in inputs.iter().enumerate() {
            for change in changes {
                key.clear();
                encode_columns(&change.row, &self.0.key, &mut key);
                let group = groups.entry_ref(key.as_slice());
                let group = group.or_insert_with(|| Changed::new(change.vnode));
                if port == PARTIAL_PORT { &mut group.partials } else { &mut group.rows }
                    .push(change);
            }
        }
        // Neighbours in the store share its blocks.
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_unstable_by(|a, b| (a.1.vnode, &a.0).cmp(&(b.1.vnode, &b.0)));
        let mut updater = Updater::new(&self.0);
        let mut runs = groups.chunk_by(|a, b| a.1.vnode == b.1.vnode);
        runs.try_for_each(|run| updater.update_vnode(run, context))
    }

    fn rereads_state(&self) -> bool {
        self.0.calls.iter().any(|(call, _)| matches!(call.upkeep(), Upkeep::Recompute))
    }
}

/// The changes of one group.
struct Changed<'a> {
    vnode: Vnode,
    rows: Vec<&'a Change>,
    partials: Vec<&'a Change>,
}

impl Changed<'_> {
    fn new(vnode: Vnode) -> Self {
        Self { vnode, rows: Vec::new(), partials: Vec::new() }
    }
}

/// What is kept of one group, beside its bags.
#[derive(Clone)]
struct GroupState {
    /// One for each call.
    states: Row,
    key: Tally,
}

impl GroupState {
    fn decode(mut value: &[u8], key_columns: usize) -> Result<Self> {
        let mut states = row::decode(&mut value)?;
        Ok(Self { key: Tally::take_from(&mut states, key_columns)?, states })
    }
}

impl StateValue for GroupState {
    fn encode(&self, out: &mut Vec<u8>) {
        self.key.encode_after(&self.states, out);
    }

    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + row::heap_bytes(&self.states) + self.key.heap_bytes()
    }
}

/// Updates one group after another, reusing the calls' working state.
struct Updater<'a> {
    plan: &'a AggregatePlan,
    upkeeps: Vec<Upkeep>,
    /// The states of a group without rows.
    empty: Row,
    args: Row,
}

impl<'a> Updater<'a> {
    fn new(plan: &'a AggregatePlan) -> Self {
        let upkeeps: Vec<_> = plan.calls.iter().map(|(call, _)| call.upkeep()).collect();
        let empty = upkeeps.iter().map(|upkeep| match upkeep {
            Upkeep::Retractable(state) => state.save(),
            Upkeep::Extreme(_) | Upkeep::Recompute => Datum::Null,
        });
        Self { plan, empty: empty.collect(), upkeeps, args: Row::new() }
    }

    /// `groups` are sorted, so that their state is read together.
    fn update_vnode(
        &mut self,
        groups: &[(Vec<u8>, Changed<'_>)],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (vnode, state) = (groups[0].1.vnode, &mut context.state);
        let keys: Vec<_> = groups.iter().map(|(key, _)| key.as_slice()).collect();
        let decode = |value: &[u8]| GroupState::decode(value, self.plan.key.len());
        let stored = state.values((GROUPS, vnode), &keys, decode)?;
        // A new group has nothing in its bags.
        let known = keys.iter().zip(&stored).filter(|(_, stored)| stored.is_some());
        let known: Vec<_> = known.map(|(key, _)| *key).collect();
        let slots = (FIRST_BAG..).take(self.plan.bags.len());
        let read = |slot| state.groups((slot, vnode), &known).map(Vec::into_iter);
        let mut stored_bags = slots.clone().map(read).collect::<Result<Vec<_>>>()?;

        for (group, stored) in groups.iter().zip(stored) {
            let mut bags = Vec::with_capacity(stored_bags.len());
            for ((slot, plan), known) in slots.clone().zip(&self.plan.bags).zip(&mut stored_bags) {
                let rows = stored.as_ref().and_then(|_| known.next());
                let rows =
                    rows.unwrap_or_else(|| context.state.empty_group((slot, vnode), &group.0));
                let mut bag = GroupBag { plan, rows };
                let transitions = bag.update(&group.1.rows, &mut context.state)?;
                bags.push((bag, transitions));
            }
            self.update(group, stored, &bags, context)?;
            bags.into_iter().for_each(|(bag, _)| bag.rows.save(&mut context.state));
        }
        Ok(())
    }

    fn update(
        &mut self,
        (key, changes): &(Vec<u8>, Changed<'_>),
        stored: Option<GroupState>,
        bags: &[(GroupBag<'_>, Vec<Transition>)],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (vnode, is_new) = (changes.vnode, stored.is_none());
        let empty = || GroupState { states: self.empty.clone(), key: Tally::default() };
        let mut group = stored.unwrap_or_else(empty);
        for (upkeep, saved) in self.upkeeps.iter_mut().zip(&group.states) {
            if let Upkeep::Retractable(state) = upkeep {
                state.load(saved)?;
            }
        }
        let old = (!is_new).then(|| self.result(&group));

        for change in changes.partials.iter().chain(&changes.rows) {
            group.key.add(&change.row, &self.plan.key, change.count);
        }
        group.key.settle();
        self.update_calls(&mut group.states, changes, bags, context)?;

        let exists = group.key.shown().is_some() || self.plan.key.is_empty();
        let new = exists.then(|| self.result(&group));
        if exists || !is_new {
            context.state.set_value((GROUPS, vnode), key, exists.then_some(group));
        }
        if old != new {
            old.into_iter().for_each(|row| emit_or_fail(row, vnode, -1, context));
            new.into_iter().for_each(|row| emit_or_fail(row, vnode, 1, context));
        }
        Ok(())
    }

    fn update_calls(
        &mut self,
        states: &mut [Datum],
        changes: &Changed<'_>,
        bags: &[(GroupBag<'_>, Vec<Transition>)],
        context: &Context<'_>,
    ) -> Result<()> {
        // The recomputed calls share one bag.
        let (disk, mut inputs) = (OnceCell::new(), None);
        let calls = self.plan.calls.iter().zip(&mut self.upkeeps);
        for (place, (((call, bag), upkeep), saved)) in calls.zip(states).enumerate() {
            *saved = match (upkeep, bag.map(|index| &bags[index])) {
                (Upkeep::Retractable(state), None) => {
                    for Change { row, .. } in &changes.partials {
                        state.merge(&row[row.len() - self.plan.calls.len() + place])?;
                    }
                    let rows = changes.rows.iter().map(|change| (&*change.row, change.count));
                    accumulate(state.as_mut(), call, rows, &mut self.args, context.env)?;
                    state.save()
                }
                (Upkeep::Retractable(state), Some((_, transitions))) => {
                    let rows = transitions.iter().flat_map(|Transition { before, after }| {
                        [(before, -1), (after, 1)]
                            .into_iter()
                            .filter_map(|(row, count)| Some((row.as_deref()?, count)))
                    });
                    accumulate(state.as_mut(), call, rows, &mut self.args, context.env)?;
                    state.save()
                }
                (Upkeep::Extreme(order), Some((bag, transitions))) => {
                    bag.extreme(std::mem::take(saved), *order, transitions, &context.state)?
                }
                (Upkeep::Recompute, Some((bag, _))) => {
                    let disk = disk.get_or_init(|| context.overflow.spool_file());
                    let rows = match &mut inputs {
                        Some(rows) => rows,
                        unread => unread.insert(bag.read(disk, &context.state)?),
                    };
                    recompute(call, rows, context)?
                }
                (Upkeep::Extreme(_) | Upkeep::Recompute, None) => return Err(damaged_state()),
            };
        }
        Ok(())
    }

    /// The output row of the group whose running states are loaded.
    fn result(&self, group: &GroupState) -> Result<Row> {
        let mut row = Row::with_capacity(self.plan.key.len() + self.upkeeps.len());
        row.extend_from_slice(group.key.shown().unwrap_or_default());
        for (upkeep, saved) in self.upkeeps.iter().zip(&group.states) {
            row.push(match upkeep {
                Upkeep::Retractable(state) => state.value()?,
                Upkeep::Extreme(_) => saved.clone(),
                Upkeep::Recompute => load_outcome(saved)?,
            });
        }
        Ok(row)
    }
}

/// Adds rows to a running state.
#[inline]
fn accumulate<'r>(
    state: &mut dyn Retractable,
    call: &AggregateCall,
    rows: impl Iterator<Item = (&'r [Datum], i64)>,
    args: &mut Row,
    env: &dyn Env,
) -> Result<()> {
    for (row, count) in rows {
        if call.filter.as_ref().map_or(Ok(true), |filter| filter.holds(row, env))? {
            if let [Expr { kind: ExprKind::Column(column), .. }] = call.args[..] {
                state.update(&row[column..=column], count);
                continue;
            }
            args.clear();
            for arg in &call.args {
                args.push(arg.eval(row, env)?);
            }
            state.update(args, count);
        }
    }
    Ok(())
}
