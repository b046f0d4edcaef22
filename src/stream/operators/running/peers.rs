//! Strides of a group of peers, for `rank`, `dense_rank` and RANGE frames.
//!
//! The rows lie in a table of their own, and all of a group show the results of its stored carries.
//! Recording keeps that true, by emitting a changed row with the group's old results. A repair then
//! reads a group's rows only if its results change, or if it must aggregate them again.

use super::stride::Stride;
use super::{Folder, Place, RunningOperator, STRIDES, emit, results};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::expr::Carry;
use crate::stream::TurnContext;
use crate::stream::operators::arranged::{Arranged, KeyColumns, NetChange};
use crate::stream::operators::check_unfolded;
use crate::stream::operators::counted_row::{CountedRow, checked_copies};
use crate::stream::state::{Cursor, StateTable};
use crate::types::Row;

pub(super) const ROWS: &StateTable<CountedRow> = &StateTable::new(1, ());

/// Records the changes of one vnode.
pub(super) fn record(
    operator: &RunningOperator,
    changes: &Arranged,
    entries: &[NetChange],
    context: &mut TurnContext<'_>,
) -> Result<Vec<Place>> {
    changes.store_vnode(ROWS, entries, &mut context.state)?;
    let (vnode, columns) = (entries[0].vnode, KeyColumns::from(&operator.0.rows));
    let (mut places, mut groups, mut rest) = (Vec::new(), Vec::new(), entries);
    while let Some(first) = rest.first() {
        let mut key = Vec::new();
        let partition_length = columns.encode_peers(&first.row, &mut key);
        let size = rest.iter().take_while(|entry| changes.key(entry).starts_with(&key)).count();
        groups.extend(rest.split_off(..size));
        places.push(Place { vnode, key, partition_length });
    }
    let keys: Vec<_> = places.iter().map(|place| place.key.as_slice()).collect();
    let stored = context.state.get_many(STRIDES, vnode, &keys)?;
    for ((key, group), stored) in keys.into_iter().zip(groups).zip(stored) {
        let row = columns.group.iter().map(|&at| group[0].row[at].clone()).collect();
        let mut stride = Stride { row, ..stored.unwrap_or_default() };
        let mut aggregates_may_differ =
            stride.make_pending().aggregates_may_differ || stride.carries.is_empty();
        if !stride.carries.is_empty() {
            let carries = operator.load(&stride.carries)?;
            let shown = results(&carries);
            for NetChange { row, count, .. } in group {
                emit(vnode, (row, 0), &shown, *count, context);
                for carry in carries.iter().filter(|carry| carry.reads_rows()) {
                    aggregates_may_differ =
                        aggregates_may_differ || !carry.ignores(row, context.env)?;
                }
            }
        }
        stride.make_pending().aggregates_may_differ = aggregates_may_differ;
        stride.count = group.iter().fold(stride.count, |sum, it| sum.saturating_add(it.count));
        checked_copies(stride.count)?;
        check_unfolded(stride.count, "a window's partition")?;
        context.state.set(STRIDES, vnode, key, Some(&stride));
    }
    Ok(places)
}

pub(super) struct PeersFolder<'a> {
    operator: &'a RunningOperator,
    vnode: Vnode,
    /// A group may not fit in memory, so its rows are read once to fold them and once to emit them.
    to_fold: Cursor<'static, CountedRow>,
    to_emit: Cursor<'static, CountedRow>,
}

impl<'a> PeersFolder<'a> {
    pub fn new(operator: &'a RunningOperator, start: &Place, end: Option<Vec<u8>>) -> Self {
        let rows = || Cursor::new(ROWS, start.vnode, &start.key, end.clone());
        Self { operator, vnode: start.vnode, to_fold: rows(), to_emit: rows() }
    }
}

impl Folder for PeersFolder<'_> {
    fn fold(
        &mut self,
        key: &[u8],
        stride: &Stride,
        [old, new]: [&[Row]; 2],
        context: &mut TurnContext<'_>,
    ) -> Result<Vec<Row>> {
        if stride.count == 0 {
            return Ok(new.to_vec());
        }
        let (calls, mut carries) = (&self.operator.0.calls, self.operator.load(new)?);
        let aggregates_may_differ =
            stride.shown.as_ref().is_some_and(|shown| shown.aggregates_may_differ);
        let mut folded = Vec::new();
        for (at, carry) in carries.iter_mut().enumerate() {
            carry.advance(stride.count);
            match stride.carries.get(at).filter(|_| !aggregates_may_differ && old[at] == new[at]) {
                _ if !carry.reads_rows() => {}
                Some(saved) => *carry = Carry::load(&calls[at], saved)?,
                None => folded.push(carry),
            }
        }
        while !folded.is_empty()
            && let Some((_, stored)) = self.to_fold.next_within(key, &context.state)?
        {
            for _ in 0..stored.count {
                context.state.check_wanted()?;
                folded.iter_mut().try_for_each(|carry| carry.add(&stored.row, context.env))?;
            }
        }

        let shown = (!stride.carries.is_empty()).then(|| self.operator.load(&stride.carries));
        let (before, after) = (shown.transpose()?.map(|it| results(&it)), results(&carries));
        if before.as_ref() != Some(&after) {
            while let Some((_, stored)) = self.to_emit.next_within(key, &context.state)? {
                if let Some(before) = &before {
                    emit(self.vnode, (&stored.row, 0), before, -stored.count, context);
                }
                emit(self.vnode, (&stored.row, 0), &after, stored.count, context);
            }
        }
        Ok(carries.iter_mut().map(Carry::save).collect())
    }
}
