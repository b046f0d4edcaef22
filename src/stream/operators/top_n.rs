//! ORDER BY with LIMIT and OFFSET, DISTINCT ON, and the first rows of each partition by rank.
//!
//! All rows are stored in order, since any of them may move up. The output is the first
//! `offset + limit` rows less the first `offset`, so its change is found by reading that head
//! before and after the changes are stored.
//!
//! Each partition also records where its head begins and ends. A change past the end costs no
//! seek at all, and a seek never crosses the tombstones of former leaders.

use std::collections::BTreeMap;

use super::arranged::{Arranged, Entry, Layout, damaged_state, pop_count};
use super::only_input;
use crate::catalog::Vnode;
use crate::error::Result;
use crate::plan::fragment::TopNPlan;
use crate::storage::{Direction, prefix_end};
use crate::stream::{Change, Context, Operator, State};
use crate::types::{Datum, Row};

const ROWS: usize = 0;
const HEADS: usize = 1;

pub struct TopN(pub TopNPlan);

/// The keys of a partition's head. A partition without rows has none.
#[derive(PartialEq)]
struct Bounds {
    first: Vec<u8>,
    /// The first key that cannot enter the head. There is none while the head has room.
    end: Option<Vec<u8>>,
}

/// Net counts by key. A unique key may have belonged to two rows.
type Difference = BTreeMap<Vec<u8>, Vec<(Row, i64)>>;

impl Operator for TopN {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut Context<'_>) -> Result<()> {
        let changes = Arranged::new(only_input(inputs), &Layout::from(&self.0.rows));
        for entries in changes.groups(&changes.entries) {
            self.update_partition(&changes, entries, context)?;
        }
        if self.0.limit.is_none() {
            for Entry { vnode, row, count, .. } in changes.entries {
                context.emit(vnode, row, count);
            }
        }
        Ok(())
    }
}

impl TopN {
    fn update_partition(
        &self,
        changes: &Arranged,
        entries: &[Entry],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (vnode, least) = (entries[0].vnode, changes.key(&entries[0]));
        let partition = changes.group_key(&entries[0]);
        let state = &mut context.state;
        let old = state.get(HEADS, vnode, partition)?.map(Bounds::from_row).transpose()?;
        if old.as_ref().and_then(|old| old.end.as_deref()).is_some_and(|end| least >= end) {
            return changes.store(entries, self.0.rows.is_unique, ROWS, state);
        }

        let mut difference = Difference::new();
        let mut first = least;
        if let Some(old) = &old {
            self.read_head(state, vnode, partition, &old.first, -1, &mut difference)?;
            first = first.min(old.first.as_slice());
        }
        changes.store(entries, self.0.rows.is_unique, ROWS, state)?;
        let new = self.read_head(state, vnode, partition, first, 1, &mut difference)?;
        match new {
            _ if new == old => {}
            Some(new) => state.put(HEADS, vnode, partition, &new.into_row()),
            None => state.delete(HEADS, vnode, partition),
        }
        for (row, count) in difference.into_values().flatten().filter(|(_, count)| *count != 0) {
            context.emit(vnode, row, count);
        }
        Ok(())
    }

    /// Adds `sign` times the head's part in the output to `difference`. Without a limit that part
    /// is negative: all rows are passed on, and those before the offset are taken back.
    fn read_head(
        &self,
        state: &State<'_>,
        vnode: Vnode,
        partition: &[u8],
        first: &[u8],
        sign: i64,
        difference: &mut Difference,
    ) -> Result<Option<Bounds>> {
        let TopNPlan { offset, limit, with_ties, .. } = self.0;
        let size = offset.saturating_add(limit.unwrap_or(0));
        let partition_end = prefix_end(partition);
        let mut bounds = None;
        let mut seen = 0i64;
        for entry in state.scan(ROWS, vnode, first, partition_end.as_deref(), Direction::Forward) {
            let (key, mut row) = entry?;
            let count = pop_count(&mut row)?;
            let bounds = bounds.get_or_insert_with(|| Bounds { first: key.clone(), end: None });
            if bounds.end.as_ref().is_some_and(|end| key >= *end) {
                break;
            }
            let copies_before = |place: i64| place.saturating_sub(seen).clamp(0, count.max(0));
            let taken = match limit {
                None => 0,
                Some(_) if with_ties => count,
                Some(_) => copies_before(size),
            };
            let shown = taken - copies_before(offset);
            seen = seen.saturating_add(count);
            let is_full = seen >= size;
            if is_full {
                bounds.end = self.end_after(&key, &row);
            }
            add(difference.entry(key).or_default(), row, sign * shown);
            if is_full && !with_ties {
                break;
            }
        }
        Ok(bounds)
    }

    fn end_after(&self, key: &[u8], row: &[Datum]) -> Option<Vec<u8>> {
        if !self.0.with_ties {
            return Some([key, &[0]].concat());
        }
        let mut peers = Vec::new();
        Layout::from(&self.0.rows).encode_position(row, &mut peers);
        prefix_end(&peers)
    }
}

fn add(rows: &mut Vec<(Row, i64)>, row: Row, count: i64) {
    match rows.iter_mut().find(|(known, _)| *known == row) {
        Some((_, total)) => *total += count,
        None => rows.push((row, count)),
    }
}

impl Bounds {
    fn from_row(row: Row) -> Result<Self> {
        let bytes = |index: usize| row.get(index).and_then(Datum::as_bytes).map(<[u8]>::to_vec);
        Ok(Self { first: bytes(0).ok_or_else(damaged_state)?, end: bytes(1) })
    }

    fn into_row(self) -> Row {
        let datum = |bytes: Vec<u8>| Datum::Bytea(bytes.into());
        vec![datum(self.first), self.end.map_or(Datum::Null, datum)]
    }
}
