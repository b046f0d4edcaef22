//! The built side of a join: its rows, chained by key in their input order.

use super::JoinInput;
use crate::batch::keys::{self, Key, KeyMap};
use crate::batch::memory::Reservation;
use crate::batch::scope::Scope;
use crate::batch::spilled::SpillReader;
use crate::error::Result;
use crate::plan::{Join, Side};
use crate::types::{Datum, Row, SortOrder};

pub struct JoinTable {
    pub side: Side,
    pub rows: Vec<Row>,
    /// The position of the first row with each key.
    heads: KeyMap<usize>,
    /// For each row, the position of the next row with the same key.
    next: Vec<Option<usize>>,
    _memory: Reservation,
}

impl JoinTable {
    /// Builds a side that has been read to its end. Returns the side if its keys do not fit in
    /// memory beside its rows.
    pub fn build<'q>(
        scope: &Scope,
        join: &Join,
        mut input: JoinInput<'q>,
    ) -> Result<Result<Self, JoinInput<'q>>> {
        let (side, count) = (input.side, input.buffer.len());
        let mut heads = KeyMap::with_capacity(if join.keys.is_empty() { 1 } else { count });
        let (mut next, mut key) = (vec![None; count], Vec::new());
        for position in (0..count).rev() {
            scope.tick()?;
            if encode_key(scope, join, side, &input.buffer[position], &mut key)? {
                next[position] = heads.insert(Key::from_slice(&key), position);
                if next[position].is_none() && !input.memory.try_hold_bytes(keys::heap_bytes(&key))
                {
                    return Ok(Err(input));
                }
            }
        }
        Ok(Ok(Self { side, rows: input.buffer, heads, next, _memory: input.memory }))
    }

    /// Builds as many of the `spilled` rows as fit in memory, and at least one if any is left.
    pub fn load(scope: &Scope, side: Side, spilled: &mut SpillReader) -> Result<Self> {
        let (mut rows, mut keys, mut memory) = (Vec::new(), Vec::new(), scope.reserve());
        for keyed in spilled {
            let keyed = keyed?;
            let fits = memory.try_hold_bytes(keyed.held_bytes() + size_of::<Key>());
            rows.push(keyed.row);
            keys.push(keyed.key);
            if !fits {
                break;
            }
        }
        let (mut heads, mut next) = (KeyMap::with_capacity(rows.len()), vec![None; rows.len()]);
        for (position, key) in keys.into_iter().enumerate().rev() {
            scope.tick()?;
            next[position] = heads.insert(key, position);
        }
        Ok(Self { side, rows, heads, next, _memory: memory })
    }

    /// Tells whether any row has a key that can match.
    pub fn has_keys(&self) -> bool {
        !self.heads.is_empty()
    }

    pub fn first(&self, key: &[u8]) -> Option<usize> {
        self.heads.get(key).copied()
    }

    pub fn next(&self, position: usize) -> Option<usize> {
        self.next[position]
    }
}

/// Replaces `out` with the row's join key. Returns false if a NULL keeps the row from matching.
pub fn encode_key(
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
