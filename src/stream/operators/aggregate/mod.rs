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
//! | percentile  | the result, marks  | every value         | a get and two seeks           |
//!
//! An extreme whose values are never retracted is a running state too. If no row is ever retracted,
//! the counts do not matter, and a group is written only when a state changes.
//!
//! A group whose result cannot be computed, such as a sum that overflows, gives an error in place
//! of its row.

mod bag;
pub mod combiner;
mod extreme;
mod forms;
mod percentile;
mod recompute;

use std::cell::OnceCell;

use hashbrown::HashMap;

use super::arranged::encode_columns;
use super::{ONLY_VNODE, emit_or_fail, unexpected_retraction};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::expr::{AggregateCall, Env, Expr, ExprKind, Retractable, Upkeep};
use crate::format::StateValue;
use crate::plan::fragment::AggregatePlan;
use crate::stream::state::{GroupTable, StateRow, StateTable, damaged_state};
use crate::stream::{Cause, Change, Operator, TurnContext};
use crate::types::{Datum, Row, row};
use bag::{GroupBag, Transition};
use combiner::{PARTIAL_PORT, partial_state};
use extreme::upkeep_of;
use forms::ValueForms;
use recompute::Recomputed;

pub struct AggregateOperator(pub AggregatePlan);

impl Operator for AggregateOperator {
    fn start(&self, context: &mut TurnContext<'_>) -> Result<()> {
        if self.0.key.is_empty() {
            Updater::new(&self.0)
                .update_vnode(&[(Vec::new(), Changed::new(ONLY_VNODE))], context)?;
        }
        Ok(())
    }

    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        let (mut groups, mut key) = (HashMap::<Vec<u8>, Changed<'_>>::new(), Vec::new());
        let extremes: Vec<_> = self.0.bagless_extremes().collect();
        for (port, changes) in inputs.iter().enumerate() {
            for change in changes {
                if change.count < 0
                    && (self.0.is_append_only
                        || extremes.iter().any(|&at| !change.row[at].is_null()))
                {
                    return Err(unexpected_retraction());
                }
                key.clear();
                encode_columns(&change.row, &self.0.key, &mut key);
                let group = groups.entry_ref(key.as_slice());
                let group = group.or_insert_with(|| Changed::new(change.vnode));
                if port == PARTIAL_PORT { &mut group.partials } else { &mut group.rows }
                    .push(change);
            }
        }
        // The groups are visited in key order, because adjacent keys share RocksDB blocks.
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_unstable_by(|a, b| (a.1.vnode, &a.0).cmp(&(b.1.vnode, &b.0)));
        let mut updater = Updater::new(&self.0);
        let mut runs = groups.chunk_by(|a, b| a.1.vnode == b.1.vnode);
        runs.try_for_each(|run| updater.update_vnode(run, context))
    }

    fn rereads_state(&self) -> bool {
        self.0.calls.iter().any(|(call, bag)| {
            matches!(call.upkeep(), Upkeep::Recompute)
                && bag.is_some_and(|at| !self.0.bags[at].is_ranked)
        })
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

/// The stored state of one group, apart from its bags.
#[derive(Clone)]
struct GroupState {
    /// The saved state of each aggregate call.
    states: Row,
    key: ValueForms,
}

#[derive(Clone, Copy)]
struct GroupShape {
    calls: usize,
    key_columns: usize,
}

impl StateRow for GroupState {
    type Shape = GroupShape;

    fn decode(mut states: Row, shape: GroupShape) -> Result<Self> {
        let key = ValueForms::take_from(&mut states, shape.key_columns)?;
        if states.len() == shape.calls { Ok(Self { states, key }) } else { Err(damaged_state()) }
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

/// Updates one group after another, and reuses the calls' accumulators for all of them.
struct Updater<'a> {
    plan: &'a AggregatePlan,
    groups: StateTable<GroupState>,
    /// A table for each of the plan's bags.
    bags: Vec<GroupTable<ValueForms>>,
    upkeeps: Vec<Upkeep>,
    /// The states of a group without rows.
    empty: Row,
    args: Row,
}

impl<'a> Updater<'a> {
    fn new(plan: &'a AggregatePlan) -> Self {
        let upkeeps: Vec<_> = plan.calls.iter().map(upkeep_of).collect();
        let empty = upkeeps.iter().map(|upkeep| match upkeep {
            Upkeep::Retractable(state) => state.save(),
            Upkeep::Extreme(_) | Upkeep::Recompute => Datum::Null,
        });
        let shape = GroupShape { calls: plan.calls.len(), key_columns: plan.key.len() };
        let groups = StateTable::new(0, shape);
        let bags =
            plan.bags.iter().zip(1..).map(|(bag, slot)| GroupTable::new(slot, bag.columns.len()));
        Self {
            plan,
            groups,
            bags: bags.collect(),
            empty: empty.collect(),
            upkeeps,
            args: Row::new(),
        }
    }

    /// Updates the changed groups of one vnode. `groups` must be sorted, because their states are
    /// read in one pass.
    fn update_vnode(
        &mut self,
        groups: &[(Vec<u8>, Changed<'_>)],
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (vnode, state) = (groups[0].1.vnode, &mut context.state);
        let keys: Vec<_> = groups.iter().map(|(key, _)| key.as_slice()).collect();
        let stored = state.values(&self.groups, vnode, &keys)?;
        // A new group has nothing in its bags.
        let known = keys.iter().zip(&stored).filter(|(_, stored)| stored.is_some());
        let known: Vec<_> = known.map(|(key, _)| *key).collect();
        let read = |table| state.groups(table, vnode, &known).map(Vec::into_iter);
        let mut stored_bags = self.bags.iter().map(read).collect::<Result<Vec<_>>>()?;

        for (group, stored) in groups.iter().zip(stored) {
            let mut bags = Vec::with_capacity(stored_bags.len());
            for ((table, plan), known) in
                self.bags.iter().zip(&self.plan.bags).zip(&mut stored_bags)
            {
                let rows = stored.as_ref().and_then(|_| known.next());
                let rows =
                    rows.unwrap_or_else(|| context.state.empty_group(table, vnode, &group.0));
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
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (vnode, is_new) = (changes.vnode, stored.is_none());
        let empty = || GroupState { states: self.empty.clone(), key: ValueForms::default() };
        let mut group = stored.unwrap_or_else(empty);
        for (upkeep, saved) in self.upkeeps.iter_mut().zip(&group.states) {
            if let Upkeep::Retractable(state) = upkeep {
                state.load(saved)?;
            }
        }
        let old = (!is_new).then(|| self.result(&group)).transpose()?;

        for change in changes.partials.iter().chain(&changes.rows) {
            group.key.add(&change.row, &self.plan.key, change.count);
        }
        group.key.settle();
        let before = (self.plan.is_append_only && !is_new).then(|| group.states.clone());
        self.update_calls(&mut group.states, changes, bags, context)?;
        if before.is_some_and(|before| before == group.states) {
            return Ok(());
        }

        let exists = group.key.shown().is_some() || self.plan.key.is_empty();
        let new = exists.then(|| self.result(&group)).transpose()?;
        if exists || !is_new {
            context.state.set_value(&self.groups, vnode, key, exists.then_some(group));
        }
        if old != new {
            let cause = Cause::Group(key);
            old.into_iter().for_each(|row| emit_or_fail(row, cause, vnode, -1, context));
            new.into_iter().for_each(|row| emit_or_fail(row, cause, vnode, 1, context));
        }
        Ok(())
    }

    fn update_calls(
        &mut self,
        states: &mut [Datum],
        changes: &Changed<'_>,
        bags: &[(GroupBag<'_>, Vec<Transition>)],
        context: &TurnContext<'_>,
    ) -> Result<()> {
        // The recomputed calls share one bag.
        let (disk, mut inputs) = (OnceCell::new(), None);
        let calls = self.plan.calls.iter().zip(&mut self.upkeeps);
        for (place, (((call, bag), upkeep), saved)) in calls.zip(states).enumerate() {
            *saved = match (upkeep, bag.map(|index| &bags[index])) {
                (Upkeep::Retractable(state), None) => {
                    for Change { row, .. } in &changes.partials {
                        state.merge(partial_state(self.plan, row, place))?;
                    }
                    let rows = changes.rows.iter().map(|change| (&*change.row, change.count));
                    accumulate(state.as_mut(), call, rows, &mut self.args, context.env)?;
                    if self.plan.is_append_only {
                        state.condense();
                    }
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
                (Upkeep::Recompute, Some((bag, _))) if bag.plan.is_ranked => {
                    percentile::update(call, saved, (bag, &changes.rows), &context.state)?
                }
                (Upkeep::Recompute, Some((bag, _))) => {
                    let disk = disk.get_or_init(|| context.overflow.spool_file());
                    let rows = match &mut inputs {
                        Some(rows) => rows,
                        unread => unread.insert(bag.read(disk, &context.state)?),
                    };
                    Recomputed::over(call, rows, context)?.save()
                }
                (Upkeep::Extreme(_) | Upkeep::Recompute, None) => return Err(damaged_state()),
            };
        }
        Ok(())
    }

    /// Computes a group's output row. Its running states must have been loaded into `self.upkeeps`.
    ///
    /// The inner error is that of a call, which the view stores. The outer one means damaged state.
    fn result(&self, group: &GroupState) -> Result<Result<Row>> {
        let mut row = Row::with_capacity(self.plan.key.len() + self.upkeeps.len());
        row.extend_from_slice(group.key.shown().unwrap_or_default());
        for (upkeep, saved) in self.upkeeps.iter().zip(&group.states) {
            let value = match upkeep {
                Upkeep::Retractable(state) => state.value(),
                Upkeep::Extreme(_) => Ok(saved.clone()),
                Upkeep::Recompute => Recomputed::load(saved)?.0,
            };
            match value {
                Ok(value) => row.push(value),
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(Ok(row))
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
