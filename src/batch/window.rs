//! Window functions. The input is sorted, and then computed one partition at a time. A partition's
//! rows and results lie in spools, so it may be larger than memory.

use std::iter;

use self_cell::self_cell;

use super::keys::Key;
use super::scope::Scope;
use super::spool_disk::SpoolDisk;
use super::{Rows, flatten, sort};
use crate::error::Result;
use crate::expr::{Expr, SortKey, Spool, WindowCall};
use crate::plan::Plan;
use crate::types::Row;

self_cell!(
    struct ComputedPartition {
        owner: SpoolDisk,
        #[covariant]
        dependent: PartitionSpools,
    }
);

/// The input rows, and then the results of each call.
type PartitionSpools<'d> = Vec<Spool<'d>>;

pub fn open<'q>(
    scope: Scope<'q>,
    input: &'q Plan,
    partition: &'q [Expr],
    order: &'q [SortKey],
    calls: &'q [WindowCall],
) -> Result<Rows<'q>> {
    let sorted = sort::sorted(&scope, input, partition, order, None)?;
    let (is_sorted_in_memory, mut sorted) = (sorted.is_in_memory, sorted.peekable());
    let mut next_partition = move || -> Result<Option<Rows<'q>>> {
        let Some(first) = sorted.next().transpose()? else { return Ok(None) };
        let (key, width) = (Key::from_slice(first.partition()), first.row.len() + calls.len());
        let mut computed =
            ComputedPartition::try_new(SpoolDisk::new(&scope), |disk| -> Result<_> {
                let mut rows = Spool::new(Some(disk));
                disk.is_counted_elsewhere.set(is_sorted_in_memory);
                rows.push(first.row)?;
                while let Some(keyed) =
                    sorted.next_if(|keyed| !keyed.as_ref().is_ok_and(|it| *it.partition() != *key))
                {
                    rows.push(keyed?.row)?;
                }
                disk.is_counted_elsewhere.set(false);
                let mut spools = Vec::with_capacity(1 + calls.len());
                spools.push(rows);
                for call in calls {
                    scope.tick()?;
                    let results = call.eval(&spools[0], order, &scope)?;
                    spools.push(results);
                }
                Ok(spools)
            })?;
        let count = computed.borrow_dependent()[0].len();
        Ok(Some(scope.ticking((0..count).map(move |position| {
            let mut row = Row::with_capacity(width);
            computed.with_dependent_mut(|_, spools| {
                spools.iter_mut().try_for_each(|spool| spool.move_into(position, &mut row))
            })?;
            Ok(row)
        }))))
    };
    Ok(flatten(iter::from_fn(move || next_partition().transpose())))
}
