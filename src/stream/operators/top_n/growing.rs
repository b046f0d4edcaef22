//! A top-n over an append-only stream. A row that is past the head will never enter it, so it is
//! not stored, and a row that is pushed out of the head is *evicted*.

use super::TopNOperator;
use crate::error::Result;
use crate::format::keys::successor;
use crate::storage::Direction;
use crate::stream::operators::arranged::{Arranged, NetChange};
use crate::stream::operators::counted_row::CountedRow;
use crate::stream::{Group, GroupSpan, OperatorState};
use crate::types::Datum;

/// One new row can push out any number of tied rows, so they are read this many at a time.
const EVICTED_AT_ONCE: usize = if cfg!(test) { 2 } else { 1024 };

impl TopNOperator {
    /// Returns the entries of one partition that must be stored, given the `end` of its head.
    pub(super) fn worth_storing<'e>(
        &self,
        changes: &Arranged,
        entries: &'e [NetChange],
        end: Option<&[u8]>,
    ) -> &'e [NetChange] {
        let Some(limit) = self.0.limit.filter(|_| self.0.is_append_only) else { return entries };
        // The entries may fill a head by themselves.
        let mut room = self.0.offset.saturating_add(limit);
        let last = entries.iter().find(|entry| {
            room = room.saturating_sub(entry.count);
            room <= 0
        });
        let own_end = last.and_then(|last| self.end_after(changes.suffix(last), &last.row));
        let end = end.into_iter().chain(own_end.as_deref()).min();
        &entries[..entries.partition_point(|it| end.is_none_or(|end| changes.suffix(it) < end))]
    }
}

/// Deletes the partition's rows in `span`.
pub(super) fn evict(
    partition: &mut Group<CountedRow>,
    mut span: GroupSpan,
    state: &mut OperatorState<'_>,
) -> Result<()> {
    loop {
        let rows = partition.scan(&span, Direction::Forward, state).take(EVICTED_AT_ONCE);
        let suffixes = rows.map(|row| Ok(row?.0)).collect::<Result<Vec<_>>>()?;
        for suffix in &suffixes {
            partition.set(suffix, None::<&CountedRow<&[Datum]>>, true, state)?;
        }
        let Some(last) = suffixes.get(EVICTED_AT_ONCE - 1) else { return Ok(()) };
        span.from = successor(last).to_vec();
    }
}
