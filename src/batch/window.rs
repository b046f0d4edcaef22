//! Window functions: sort, then compute one partition at a time.

use std::iter;

use super::keys::Key;
use super::scope::Scope;
use super::{Rows, flatten, sort};
use crate::error::Result;
use crate::expr::{Expr, SortKey, Spool, WindowCall};
use crate::plan::Plan;
use crate::types::{Datum, Row};

pub fn open<'q>(
    scope: Scope<'q>,
    input: &'q Plan,
    partition: &'q [Expr],
    order: &'q [SortKey],
    calls: &'q [WindowCall],
) -> Result<Rows<'q>> {
    let mut entries = sort::sorted(&scope, input, partition, order, None)?.peekable();
    let mut next_partition = move || -> Result<Option<Rows<'q>>> {
        let Some(first) = entries.next().transpose()? else { return Ok(None) };
        let key = Key::from_slice(first.partition());
        let (mut rows, width) = (Spool::new(None), first.row.len());
        rows.push(first.row)?;
        while let Some(entry) =
            entries.next_if(|entry| !entry.as_ref().is_ok_and(|it| *it.partition() != *key))
        {
            rows.push(entry?.row)?;
        }
        let mut memory = scope.reserve();
        let mut columns = Vec::with_capacity(calls.len());
        for call in calls {
            scope.tick()?;
            let values = call.eval(&rows, order, &scope)?.into_values();
            // Peers share one result.
            let results = values.chunk_by(Datum::is_shared_with).map(|peers| peers[0].heap_bytes());
            memory.hold_bytes(size_of_val(&values[..]) + results.sum::<usize>())?;
            columns.push(values.into_iter());
        }
        let (count, mut inputs) = (rows.len(), rows.into_values().into_iter());
        Ok(Some(scope.ticking((0..count).map(move |_| {
            let _held = &memory;
            let mut row = Row::with_capacity(width + columns.len());
            row.extend(inputs.by_ref().take(width));
            row.extend(columns.iter_mut().filter_map(Iterator::next));
            Ok(row)
        }))))
    };
    Ok(flatten(iter::from_fn(move || next_partition().transpose())))
}
