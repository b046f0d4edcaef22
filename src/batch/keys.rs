//! Rows are grouped, matched and sorted by the key encoding of their values: bytes that are equal
//! exactly when SQL calls the values equal, and that sort as the values do.

use smallvec::SmallVec;

use crate::error::Result;
use crate::expr::{self, Env, Expr, SortKey};
use crate::types::{Datum, SortOrder, key};

/// Most keys are an integer or two, and need no allocation.
const INLINE_BYTES: usize = 16;
pub type Key = SmallVec<[u8; INLINE_BYTES]>;
pub type KeyMap<V> = hashbrown::HashMap<Key, V>;

/// What a copy of `key` takes besides its slot.
pub fn heap_bytes(key: &[u8]) -> usize {
    if key.len() > INLINE_BYTES { key.len() } else { 0 }
}

/// Appends the value of `expr`, and tells whether it is NULL.
pub fn append(
    expr: &Expr,
    order: SortOrder,
    row: &[Datum],
    env: &dyn Env,
    out: &mut Vec<u8>,
) -> Result<bool> {
    let value = expr.eval_ref(row, env)?;
    key::encode(&value, order, out);
    expr::check_size(out.len(), env)?;
    Ok(value.is_null())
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
