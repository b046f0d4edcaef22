//! Window functions: sort, then compute one partition at a time.

use std::iter;

use super::keys::Key;
use super::scope::Scope;
use super::{Rows, flatten, sort};
use crate::error::Result;
use crate::expr::{Expr, SortKey, WindowCall};
use crate::plan::Plan;
use crate::types::Datum;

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
        let mut rows = vec![first.row];
        while let Some(entry) =
            entries.next_if(|entry| !entry.as_ref().is_ok_and(|it| *it.partition() != *key))
        {
            rows.push(entry?.row);
        }
        let mut memory = scope.reserve();
        for call in calls {
            scope.tick()?;
            let values = call.eval(&rows, order, &scope)?;
            // Peers share one result.
            let results = values.chunk_by(Datum::is_shared_with).map(|peers| peers[0].heap_bytes());
            memory.hold_bytes(size_of_val(&values[..]) + results.sum::<usize>())?;
            rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
        }
        Ok(Some(scope.ticking(rows.into_iter().map(move |row| {
            let _held = &memory;
            Ok(row)
        }))))
    };
    Ok(flatten(iter::from_fn(move || next_partition().transpose())))
}
