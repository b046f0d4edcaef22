//! Applies the changes of one group after another to their stored rows.
//!
//! A group's row has the saved state of each call, and then the [forms](ValueForms) of its key. The
//! states are loaded straight from the encoded row into accumulators that all groups share.

use std::cell::OnceCell;

use super::bag::{BagBuffers, GroupBag, Transitions};
use super::extreme::upkeep_of;
use super::forms::ValueForms;
use super::grouping::Changed;
use super::percentile;
use super::recompute::Recomputed;
use super::summary::SummaryKind;
use crate::error::Result;
use crate::expr::{AggregateCall, Env, Expr, ExprKind, Retractable, Upkeep};
use crate::plan::fragment::AggregatePlan;
use crate::stream::state::{EncodedTable, GroupTable, damaged_state};
use crate::stream::{Cause, TurnContext};
use crate::types::{Datum, Row, row};

const GROUPS: &EncodedTable = &EncodedTable::new(0);

pub struct Updater<'a> {
    plan: &'a AggregatePlan,
    /// Whether the piece has no further changes for these groups, and so never reads them again.
    is_final: bool,
    /// A table for each of the plan's bags.
    tables: Vec<GroupTable<ValueForms>>,
    /// The current group's bags, and what its changes have done to each.
    bags: Vec<GroupBag<'a>>,
    transitions: Vec<Transitions>,
    calls: Vec<CallState>,
    key: ValueForms,
    /// The encoded states of a group without rows.
    empty: Vec<u8>,
    /// The group's output row before and after its changes.
    results: [Row; 2],
    encoded: Vec<u8>,
    args: Row,
    buffers: BagBuffers,
}

struct CallState {
    upkeep: Upkeep,
    /// The saved state of a call that has no running one.
    saved: Datum,
    /// The kind of the call's summary in a partial, and where it begins there.
    summary: (SummaryKind, usize),
}

impl<'a> Updater<'a> {
    pub fn new(plan: &'a AggregatePlan, is_final: bool, has_partials: bool) -> Self {
        let (mut empty, mut column) = (Vec::new(), plan.key.len());
        let start = |call| {
            let kind = if has_partials { SummaryKind::of(call) } else { SummaryKind::State };
            let summary = (kind, column);
            column += kind.width();
            let state = CallState { upkeep: upkeep_of(call), saved: Datum::Null, summary };
            state.encode(&mut empty);
            state
        };
        let calls = plan.calls.iter().map(start).collect();
        let tables =
            plan.bags.iter().zip(1..).map(|(bag, slot)| GroupTable::new(slot, bag.columns.len()));
        let (bags, key, results, encoded, args, buffers) = Default::default();
        Self {
            plan,
            is_final,
            tables: tables.collect(),
            bags,
            transitions: plan.bags.iter().map(|_| Transitions::default()).collect(),
            calls,
            key,
            empty,
            results,
            encoded,
            args,
            buffers,
        }
    }

    /// Updates the changed groups of one vnode. `groups` must be sorted, because their states are
    /// read in one pass.
    pub fn update_vnode(
        &mut self,
        groups: &[Changed<'_>],
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (vnode, state) = (groups[0].vnode, &mut context.state);
        let keys: Vec<_> = groups.iter().map(|group| group.key).collect();
        let stored = state.encoded_values(GROUPS, vnode, &keys)?;
        // A new group has nothing in its bags.
        let known = keys.iter().zip(&stored).filter(|(_, stored)| stored.is_some());
        let known: Vec<_> =
            known.map(|(key, _)| *key).take_while(|_| !self.tables.is_empty()).collect();
        let read = |table| state.groups(table, vnode, &known).map(Vec::into_iter);
        let mut stored_bags = self.tables.iter().map(read).collect::<Result<Vec<_>>>()?;

        for (group, stored) in groups.iter().zip(stored) {
            for (number, plan) in self.plan.bags.iter().enumerate() {
                let rows = stored.as_ref().and_then(|_| stored_bags[number].next());
                let empty = || context.state.empty_group(&self.tables[number], vnode, group.key);
                let mut bag = GroupBag { plan, rows: rows.unwrap_or_else(empty) };
                let buffers = (&mut self.buffers, &mut self.transitions[number]);
                bag.update(group.rows, buffers, &mut context.state)?;
                self.bags.push(bag);
            }
            self.update(group, stored.as_ref().map(|row| row.as_bytes()), context)?;
            self.bags.drain(..).for_each(|bag| bag.rows.save(&mut context.state));
        }
        Ok(())
    }

    fn update(
        &mut self,
        changes: &Changed<'_>,
        stored: Option<&[u8]>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let Changed { vnode, key, .. } = *changes;
        let states_end = self.load(stored)?;
        let old = stored.map(|_| self.compute_result(0)).transpose()?;

        for partial in changes.partials {
            self.key.add(partial.row[..self.plan.key.len()].iter(), partial.count);
        }
        for change in changes.rows {
            self.key.add(self.plan.key.iter().map(|&at| &change.row[at]), change.count);
        }
        let exists = self.key.shown().is_some() || self.plan.key.is_empty();
        self.update_calls(changes, context)?;
        self.encoded.clear();
        row::put_varint(self.stored_width() as u64, &mut self.encoded);
        self.calls.iter().for_each(|call| call.encode(&mut self.encoded));
        if self.plan.is_append_only && stored.is_some_and(|it| it[..states_end] == self.encoded) {
            return Ok(());
        }

        let new = exists.then(|| self.compute_result(1)).transpose()?;
        if exists || stored.is_some() {
            self.key.encode_values(&mut self.encoded);
            let value = exists.then_some(&self.encoded[..]);
            context.set_encoded(GROUPS, (vnode, key), value, self.is_final);
        }
        if old == new && (old != Some(Ok(())) || self.results[0] == self.results[1]) {
            return Ok(());
        }
        for ((outcome, row), count) in [old, new].into_iter().zip(&self.results).zip([-1, 1]) {
            match outcome {
                Some(Ok(())) => context.emit(vnode, row, count),
                Some(Err(error)) => context.fail(error, Cause::Group(key), count),
                None => {}
            }
        }
        Ok(())
    }

    fn stored_width(&self) -> usize {
        self.calls.len() + ValueForms::stored_width(self.plan.key.len())
    }

    /// Loads a group's states and key, or those of a new group. Returns where the states end in the
    /// stored row.
    fn load(&mut self, stored: Option<&[u8]>) -> Result<usize> {
        let mut input = stored.unwrap_or(&self.empty);
        if stored.is_some() && row::take_varint(&mut input)? != self.stored_width() as u64 {
            return Err(damaged_state());
        }
        for call in &mut self.calls {
            match &mut call.upkeep {
                Upkeep::Retractable(state) => state.decode(&mut input)?,
                Upkeep::Extreme(_) | Upkeep::Recompute => call.saved = row::take_value(&mut input)?,
            }
        }
        let Some(stored) = stored else {
            self.key.clear();
            return Ok(0);
        };
        self.key.decode_values(input, self.plan.key.len())?;
        Ok(stored.len() - input.len())
    }

    fn update_calls(&mut self, changes: &Changed<'_>, context: &TurnContext<'_>) -> Result<()> {
        // The recomputed calls share one bag.
        let (disk, mut inputs) = (OnceCell::new(), None);
        for ((call, bag), CallState { upkeep, saved, summary }) in
            self.plan.calls.iter().zip(&mut self.calls)
        {
            match (upkeep, bag.map(|at| (&self.bags[at], &self.transitions[at]))) {
                (Upkeep::Retractable(state), None) => {
                    let (kind, column) = *summary;
                    for partial in changes.partials {
                        kind.merge(&partial.row[column..column + kind.width()], &mut **state)?;
                    }
                    let rows = changes.rows.iter().map(|change| (change.row, change.count));
                    accumulate(&mut **state, call, rows, &mut self.args, context.env)?;
                    if self.plan.is_append_only {
                        state.condense();
                    }
                }
                (Upkeep::Retractable(state), Some((bag, transitions))) => {
                    let rows = transitions.rows(bag.plan.columns.len());
                    accumulate(&mut **state, call, rows, &mut self.args, context.env)?;
                }
                (Upkeep::Extreme(order), Some((bag, transitions))) => {
                    let old = std::mem::take(saved);
                    *saved = bag.extreme(old, *order, transitions, &context.state)?;
                }
                (Upkeep::Recompute, Some((bag, _))) if bag.plan.is_ranked => {
                    *saved = percentile::update(call, saved, (bag, changes.rows), &context.state)?;
                }
                (Upkeep::Recompute, Some((bag, _))) => {
                    let disk = disk.get_or_init(|| context.overflow.spool_file());
                    let rows = match &mut inputs {
                        Some(rows) => rows,
                        unread => unread.insert(bag.read(disk, &context.state)?),
                    };
                    *saved = Recomputed::over(call, rows, context)?.save();
                }
                (Upkeep::Extreme(_) | Upkeep::Recompute, None) => return Err(damaged_state()),
            }
        }
        Ok(())
    }

    /// Computes the group's output row into one of `self.results`.
    ///
    /// The inner error is that of a call, which the view stores. The outer one means damaged state.
    fn compute_result(&mut self, place: usize) -> Result<Result<()>> {
        let row = &mut self.results[place];
        row.clear();
        row.extend_from_slice(self.key.shown().unwrap_or_default());
        for CallState { upkeep, saved, .. } in &self.calls {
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
        Ok(Ok(()))
    }
}

impl CallState {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        match &self.upkeep {
            Upkeep::Retractable(state) => state.encode(out),
            Upkeep::Extreme(_) | Upkeep::Recompute => row::put_value(&self.saved, out),
        }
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
        let is_wanted = match &call.filter {
            None => true,
            Some(Expr { kind: ExprKind::Column(at), .. }) => matches!(row[*at], Datum::Bool(true)),
            Some(filter) => filter.holds(row, env)?,
        };
        match call.args[..] {
            _ if !is_wanted => {}
            [] => state.update(&[], count),
            [Expr { kind: ExprKind::Column(at), .. }] => state.update(&row[at..=at], count),
            _ => {
                args.clear();
                for arg in &call.args {
                    args.push(arg.eval(row, env)?);
                }
                state.update(args, count);
            }
        }
    }
    Ok(())
}
