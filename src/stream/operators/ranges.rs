//! Reads many key ranges of one vnode at the least cost.
//!
//! A seek costs as much as stepping over a dozen rows. A backfill asks for most of the keys of a
//! small table, or for many keys of an empty one, and there one sweep beats a seek for each.
//! Nothing says in advance how dense the table is, so a sweep is tried, and abandoned once it has
//! stepped over more rows than the seeks it saved were worth.

use crate::catalog::Vnode;
use crate::error::Result;
use crate::storage::{Direction, prefix_end};
use crate::stream::State;
use crate::types::Row;

const MIN_RANGES_TO_SWEEP: usize = 8;
const STEPS_PER_SEEK: usize = 8;

/// The keys from `from` up to but excluding `to`, or to the end of the vnode.
#[derive(Clone)]
pub struct KeyRange {
    pub from: Vec<u8>,
    pub to: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn with_prefix(prefix: &[u8]) -> Self {
        Self { from: prefix.to_vec(), to: prefix_end(prefix) }
    }

    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.to.as_deref().is_none_or(|to| key < to)
    }

    /// Sorted ranges that do not overlap, and cover the same keys.
    pub fn union(mut ranges: Vec<Self>) -> Vec<Self> {
        ranges.retain(|range| range.ends_after(&range.from));
        ranges.sort_unstable_by(|a, b| a.from.cmp(&b.from));
        ranges.dedup_by(|next, kept| {
            let overlaps = kept.ends_after(&next.from);
            if overlaps {
                kept.to = kept.to.take().zip(next.to.take()).map(|(a, b)| a.max(b));
            }
            overlaps
        });
        ranges
    }
}

/// The rows in `ranges`, which are sorted and do not overlap. With `are_points`, a range can hold
/// only its first key.
pub fn read_ranges(
    state: &State<'_>,
    slot: usize,
    vnode: Vnode,
    ranges: &[&KeyRange],
    are_points: bool,
) -> Result<Vec<(Vec<u8>, Row)>> {
    let mut rows = Vec::new();
    let swept = if ranges.len() < MIN_RANGES_TO_SWEEP {
        0
    } else {
        sweep(state, slot, vnode, ranges, &mut rows)?
    };
    for range in &ranges[swept..] {
        if are_points {
            rows.extend(state.get(slot, vnode, &range.from)?.map(|row| (range.from.clone(), row)));
        } else {
            for row in state.scan(slot, vnode, &range.from, range.to.as_deref(), Direction::Forward)
            {
                rows.push(row?);
            }
        }
    }
    Ok(rows)
}

/// Reads ranges with one iterator for as long as that pays, and says how many it has read.
fn sweep(
    state: &State<'_>,
    slot: usize,
    vnode: Vnode,
    ranges: &[&KeyRange],
    rows: &mut Vec<(Vec<u8>, Row)>,
) -> Result<usize> {
    let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else { return Ok(0) };
    let (mut finished, mut stepped_over) = (0, 0);
    for entry in state.scan(slot, vnode, &first.from, last.to.as_deref(), Direction::Forward) {
        let (key, row) = entry?;
        while !ranges[finished].ends_after(&key) {
            finished += 1;
        }
        if key >= ranges[finished].from {
            rows.push((key, row));
        } else if stepped_over < (finished + 2) * STEPS_PER_SEEK {
            stepped_over += 1;
        } else {
            return Ok(finished);
        }
    }
    Ok(ranges.len())
}
