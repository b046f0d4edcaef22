//! The backfill of a partitioned table, which reads the leaves that the table has at each chunk.
//!
//! The table's keys are those that [`LeafLayout`] describes. A leaf that comes or goes between two
//! chunks is in the table's change log as inserts or deletes, so the invariant needs nothing more.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Ahead, UpstreamScan};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::{Bytes, KeyRange, LeafLayout, keys};
use crate::storage::{Direction, StoreSnapshot};
use crate::stream::TurnContext;
use crate::types::Row;

impl UpstreamScan {
    /// Does what [`Self::read_stored`] does, for one vnode of a partitioned table.
    pub(super) fn read_leaves(
        &self,
        (snapshot, leaves): (&StoreSnapshot, &[LeafLayout]),
        ahead: &Ahead,
        left: &mut i64,
        context: &mut TurnContext<'_>,
    ) -> Result<Option<Arc<[u8]>>> {
        let start = ahead.position.as_deref().map(keys::successor).unwrap_or_default();
        let unread = KeyRange { start, end: keys::successor(&ahead.last) };
        let (mut row, mut buffer) = (Row::new(), Vec::new());
        for layout in leaves {
            let ranges = layout.vnodes_within(ahead.vnode);
            let ranges = ranges
                .map(|it| keys::vnode_range(layout.leaf, it, &[], None).intersection(&unread));
            for range in ranges.filter(|range| range.start < range.end) {
                context.state.check_wanted()?;
                let mut cursor = snapshot.cursor(&range, Direction::Forward);
                while let Some((locator, stored)) = cursor.next()? {
                    context.state.check_wanted()?;
                    let (key, value) = (layout.key(locator), layout.value(stored, &mut buffer)?);
                    let emit = |row: &mut Row, count| context.emit(ahead.vnode, row, count);
                    self.projection.decode_into(&key, value, &mut row, emit)?;
                    *left -= 1;
                    if *left <= 0 {
                        return Ok(Some(locator.into()));
                    }
                }
            }
        }
        Ok(None)
    }
}

/// Finds the last key of each of the table's `vnode_count` vnodes that has a row.
pub(super) fn last_keys(
    snapshot: &StoreSnapshot,
    leaves: &[LeafLayout],
    vnode_count: u32,
) -> Result<Vec<Bytes>> {
    let mut found = BTreeMap::<Vnode, Bytes>::new();
    for layout in leaves.iter().rev() {
        let mut remaining = keys::relation_range(layout.leaf);
        while found.len() < vnode_count as usize
            && let Some((locator, _)) = snapshot.cursor(&remaining, Direction::Backward).next()?
        {
            let key = layout.key(locator);
            found.entry(keys::vnode(&key)).or_insert(key);
            remaining.end = keys::stored(layout.leaf, keys::vnode(locator), &[]);
        }
    }
    Ok(found.into_values().collect())
}
