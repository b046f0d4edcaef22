//! The short path for rows that arrive at the end of their partition, as events in order of time do.
//!
//! No stored result changes, so their strides are folded and written once, and are never pending.

use super::stride::Stride;
use super::{RunningOperator, STRIDES, emit, peers, results};
use crate::error::Result;
use crate::expr::Carry;
use crate::format::prefix_end;
use crate::storage::Direction;
use crate::stream::TurnContext;
use crate::stream::operators::arranged::{Arranged, KeyColumns, NetChange};
use crate::stream::operators::check_unfolded;
use crate::stream::operators::counted_row::CountedRow;
use crate::types::Row;

impl RunningOperator {
    /// Applies the changes of one partition, which must have no pending stride. It does nothing and
    /// returns false unless they all add rows after the last stride.
    pub(super) fn append(
        &self,
        changes: &Arranged,
        entries: &[NetChange],
        context: &mut TurnContext<'_>,
    ) -> Result<bool> {
        if entries.iter().any(|entry| entry.count < 0) {
            return Ok(false);
        }
        let (first, partition) = (&entries[0], changes.group_key(&entries[0]));
        let end = prefix_end(partition);
        let last = (context.state)
            .scan(STRIDES, first.vnode, partition, end.as_deref(), Direction::Backward)
            .next();
        let mut key = Vec::new();
        self.stride_key(changes, first, &mut key);
        let saved = match last.transpose()? {
            Some((last, _)) if last >= key => return Ok(false),
            Some((_, stride)) => stride.carries,
            None => self.first_carries()?,
        };
        let (mut carries, mut rest) = (self.load(&saved)?, entries);
        while let Some(first) = rest.first() {
            self.stride_key(changes, first, &mut key);
            let size = rest.iter().take_while(|it| changes.key(it).starts_with(&key)).count();
            let stride = rest.split_off(..size.max(1)).expect("the stride is part of the rest");
            let count = stride.iter().fold(0i64, |sum, entry| sum.saturating_add(entry.count));
            check_unfolded(count, "a window's partition")?;
            let row = match self.0.is_by_peers {
                true => self.append_peers(changes, (stride, count), &mut carries, context)?,
                false => append_copies(first, count, &mut carries, context)?,
            };
            let carries = carries.iter_mut().map(Carry::save).collect();
            let stride = Stride { row, count, carries, shown: None };
            context.state.set(STRIDES, first.vnode, &key, Some(&stride));
        }
        context.relieve().map(|()| true)
    }

    fn stride_key(&self, changes: &Arranged, entry: &NetChange, key: &mut Vec<u8>) {
        key.clear();
        match self.0.is_by_peers {
            true => _ = KeyColumns::from(&self.0.rows).encode_peers(&entry.row, key),
            false => key.extend_from_slice(changes.key(entry)),
        }
    }

    /// Stores, folds and emits a group of `count` peers. Returns the row of its stride.
    fn append_peers(
        &self,
        changes: &Arranged,
        (group, count): (&[NetChange], i64),
        carries: &mut [Carry<'_>],
        context: &mut TurnContext<'_>,
    ) -> Result<Row> {
        carries.iter_mut().for_each(|carry| carry.advance(count));
        for entry in group {
            let stored = CountedRow::remaining(&entry.row, entry.count)?;
            context.state.set(peers::ROWS, entry.vnode, changes.key(entry), stored.as_ref());
            for carry in carries.iter_mut().filter(|carry| carry.reads_rows()) {
                for _ in 0..entry.count {
                    context.state.check_wanted()?;
                    carry.add(&entry.row, context.env)?;
                }
            }
        }
        let shown = results(carries);
        group.iter().for_each(|it| emit(it.vnode, (&it.row, 0), &shown, it.count, context));
        Ok(self.0.rows.partition.iter().map(|&at| group[0].row[at].clone()).collect())
    }
}

/// Folds and emits `count` copies of a row, and returns that row.
fn append_copies(
    entry: &NetChange,
    count: i64,
    carries: &mut [Carry<'_>],
    context: &mut TurnContext<'_>,
) -> Result<Row> {
    for copy in 0..count as usize {
        context.state.check_wanted()?;
        for carry in carries.iter_mut() {
            carry.advance(1);
            carry.add(&entry.row, context.env)?;
        }
        emit(entry.vnode, (&entry.row, copy), &results(carries), 1, context);
    }
    Ok(entry.row.clone())
}
