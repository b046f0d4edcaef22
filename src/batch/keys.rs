//! Rows are grouped, matched and sorted by the key encoding of their values: bytes that are equal
//! exactly when SQL calls the values equal, and that sort as the values do.

use smallvec::SmallVec;

use super::memory::held_bytes;
use crate::error::Result;
use crate::expr::{self, Env, Expr, SortKey};
use crate::types::{Datum, Row, SortOrder, key};

/// Most keys are an integer or two, and need no allocation.
const INLINE_BYTES: usize = 16;
pub type Key = SmallVec<[u8; INLINE_BYTES]>;
pub type KeyMap<V> = hashbrown::HashMap<Key, V>;

/// A row with the key by which it is sorted or matched.
pub struct KeyedRow {
    pub key: Key,
    /// In a sort by partition and order, this many leading bytes of the key name the partition.
    pub partition_len: usize,
    pub row: Row,
}

impl KeyedRow {
    pub fn new(key: &[u8], row: Row) -> Self {
        Self { key: Key::from_slice(key), partition_len: 0, row }
    }

    pub fn partition(&self) -> &[u8] {
        &self.key[..self.partition_len]
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        held_bytes(&self.row) + heap_bytes(&self.key)
    }
}

/// The memory that a [`Key`] with these bytes allocates.
pub fn heap_bytes(key: &[u8]) -> usize {
    if key.len() > INLINE_BYTES { key.len() } else { 0 }
}

/// Appends the key of `expr`'s value, and tells whether the value is NULL.
#[inline]
pub fn append(
    expr: &Expr,
    order: SortOrder,
    row: &[Datum],
    env: &dyn Env,
    out: &mut Vec<u8>,
) -> Result<bool> {
    let mut encode = |value: &Datum| {
        key::encode(value, order, out);
        expr::check_size(out.len(), env).map(|()| value.is_null())
    };
    match expr.borrowed(row) {
        Some(value) => encode(value),
        None => encode(&expr.eval(row, env)?),
    }
}

/// Replaces `out` with the key of `exprs`, and tells whether any is NULL.
pub fn of_exprs<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    row: &[Datum],
    env: &dyn Env,
    out: &mut Vec<u8>,
) -> Result<bool> {
    out.clear();
    exprs.into_iter().try_fold(false, |has_null, expr| {
        Ok(append(expr, SortOrder::default(), row, env, out)? || has_null)
    })
}

/// Replaces `out` with the key of the values.
pub fn of_values(values: &[Datum], out: &mut Vec<u8>) {
    out.clear();
    key::encode_all(values, out);
}

pub fn append_order(
    order: &[SortKey],
    row: &[Datum],
    env: &dyn Env,
    out: &mut Vec<u8>,
) -> Result<()> {
    order.iter().try_for_each(|key| append(&key.expr, key.order, row, env, out).map(drop))
}
