//! The built side of a join: its rows, chained by key in their input order.

use crate::batch::keys::{self, Key, KeyMap};
use crate::batch::memory::Reservation;
use crate::batch::scope::Scope;
use crate::error::Result;
use crate::plan::{Join, Side};
use crate::types::{Datum, Row, SortOrder};

pub struct Table {
    pub side: Side,
    pub rows: Vec<Row>,
    /// The first row with each key.
    heads: KeyMap<usize>,
    /// For each row, the next one with its key.
    next: Vec<Option<usize>>,
    _memory: Reservation,
}

impl Table {
    pub fn new(
        scope: &Scope,
        join: &Join,
        side: Side,
        rows: Vec<Row>,
        mut memory: Reservation,
    ) -> Result<Self> {
        let mut heads = KeyMap::with_capacity(if join.keys.is_empty() { 1 } else { rows.len() });
        let (mut next, mut key) = (vec![None; rows.len()], Vec::new());
        for (position, row) in rows.iter().enumerate().rev() {
            scope.tick()?;
            if encode_key(scope, join, side, row, &mut key)? {
                next[position] = heads.insert(Key::from_slice(&key), position);
                if next[position].is_none() {
                    memory.hold_bytes(keys::heap_bytes(&key))?;
                }
            }
        }
        Ok(Self { side, rows, heads, next, _memory: memory })
    }

    /// The first row whose key equals that of `row`, which is from the other side.
    pub fn first(
        &self,
        scope: &Scope,
        join: &Join,
        row: &[Datum],
        key: &mut Vec<u8>,
    ) -> Result<Option<usize>> {
        let can_match =
            !self.heads.is_empty() && encode_key(scope, join, self.side.other(), row, key)?;
        Ok(if can_match { self.heads.get(&key[..]).copied() } else { None })
    }

    pub fn next(&self, position: usize) -> Option<usize> {
        self.next[position]
    }
}

/// False if a NULL keeps the row from matching any.
fn encode_key(
    scope: &Scope,
    join: &Join,
    side: Side,
    row: &[Datum],
    out: &mut Vec<u8>,
) -> Result<bool> {
    out.clear();
    for key in &join.keys {
        if keys::append(key.expr(side), SortOrder::default(), row, scope, out)? && !key.nulls_match
        {
            return Ok(false);
        }
    }
    Ok(true)
}
