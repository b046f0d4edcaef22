//! A forward scan that does not borrow the state, so that an operator can write while it reads.

use std::collections::VecDeque;

use super::{OperatorState, StateRow, StateTable};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::keys::successor;
use crate::storage::Direction;

/// Batches double from the first size to the last, so a short scan reads little that it does not
/// use.
const FIRST_BATCH: usize = 2;
const LARGEST_BATCH: usize = if cfg!(test) { 4 } else { 512 };

/// Reads rows in batches. It may miss a write to a key that lies ahead of it.
pub struct Cursor<'t, T: StateRow> {
    table: &'t StateTable<T>,
    vnode: Vnode,
    batch: VecDeque<(Vec<u8>, T)>,
    batch_size: usize,
    /// Where the next batch begins, or None if there is no further row.
    from: Option<Vec<u8>>,
    to: Option<Vec<u8>>,
}

impl<'t, T: StateRow> Cursor<'t, T> {
    /// Covers the keys from `from` up to but excluding `to`, or to the end of the vnode.
    pub fn new(table: &'t StateTable<T>, vnode: Vnode, from: &[u8], to: Option<Vec<u8>>) -> Self {
        let from = Some(from.to_vec());
        Self { table, vnode, batch: VecDeque::new(), batch_size: FIRST_BATCH, from, to }
    }

    pub fn next(&mut self, state: &OperatorState<'_>) -> Result<Option<(Vec<u8>, T)>> {
        self.next_within(&[], state)
    }

    /// Gives the next row whose key starts with `prefix`, and skips any rows before those.
    pub fn next_within(
        &mut self,
        prefix: &[u8],
        state: &OperatorState<'_>,
    ) -> Result<Option<(Vec<u8>, T)>> {
        while self.batch.pop_front_if(|(key, _)| key.as_slice() < prefix).is_some() {
            self.batch_size = FIRST_BATCH;
        }
        if self.batch.is_empty()
            && let Some(from) = self.from.take()
        {
            let (from, to) = (prefix.max(&from), self.to.as_deref());
            let rows = state.scan(self.table, self.vnode, from, to, Direction::Forward);
            self.batch = rows.take(self.batch_size).collect::<Result<_>>()?;
            let last = self.batch.get(self.batch_size - 1);
            self.from = last.map(|(key, _)| successor(key).to_vec());
            self.batch_size = LARGEST_BATCH.min(2 * self.batch_size);
        }
        Ok(self.batch.pop_front_if(|(key, _)| key.starts_with(prefix)))
    }
}
