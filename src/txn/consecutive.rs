//! Begins a read in the order of an integer key by trying one value after another.
//!
//! Merging the vnodes costs a seek in each before the first row. But no key lies between two
//! consecutive integers, so a page of a densely numbered table takes about one get for each row.

use std::ops::Bound;

use super::log::RowSource;
use super::spans;
use crate::format::keys;
use crate::plan::{Lookup, RelationId, StorageKey};
use crate::storage::StoreSnapshot;
use crate::types::Datum;

/// This many gets cost about a tenth of what beginning a merge does.
const MAX_MISSES: u32 = 64;
/// Beyond this many rows, a merge costs less for each.
const MAX_GETS: u32 = 1024;

/// Returns the rows that `lookup` finds, in its order. `merge` does the same, and takes over once
/// the keys have proved sparse or many. It gets all the work unless the read begins at an integer.
pub fn read(
    store: StoreSnapshot,
    (relation, key): (RelationId, &StorageKey),
    lookup: &Lookup<Datum>,
    merge: impl Fn(&Lookup<Datum>) -> RowSource + 'static,
) -> RowSource {
    let Some((mut next, step)) = start(key, lookup) else { return merge(lookup) };
    let (key, mut rest, mut merged) = (key.clone(), lookup.clone(), None::<RowSource>);
    let (mut gets, mut misses) = (0, 0);
    Box::new(move |take| {
        while merged.is_none() && gets < MAX_GETS && misses < MAX_MISSES {
            let value = [Datum::Int8(next)];
            let Some((vnode, after)) = spans::vnode_of(&value, &key).zip(next.checked_add(step))
            else {
                break;
            };
            let stored = keys::stored(relation, vnode, &spans::encode_prefix(&value, &key.columns));
            (next, gets) = (after, gets + 1);
            if store.read(&stored, |row| take(&stored, row))?.is_some() {
                return Ok(true);
            }
            misses += 1;
        }
        merged.get_or_insert_with(|| {
            let near = if step > 0 { &mut rest.lower } else { &mut rest.upper };
            *near = Bound::Included(Datum::Int8(next));
            merge(&rest)
        })(take)
    })
}

/// The first value that the read may find, and the step to the next.
fn start(key: &StorageKey, lookup: &Lookup<Datum>) -> Option<(i64, i64)> {
    let ([(column, _)], [prefix], (sorted, order)) =
        (&key.columns[..], &lookup.prefixes[..], lookup.order.first()?)
    else {
        return None;
    };
    let (near, step) = if order.descending { (&lookup.upper, -1) } else { (&lookup.lower, 1) };
    let integer = |value: &Datum| match *value {
        Datum::Int2(_) | Datum::Int4(_) | Datum::Int8(_) => value.as_i64(),
        _ => None,
    };
    let first = match near {
        Bound::Included(value) => integer(value)?,
        Bound::Excluded(value) => integer(value)?.checked_add(step)?,
        Bound::Unbounded => return None,
    };
    (prefix.is_empty() && sorted == column).then_some((first, step))
}
