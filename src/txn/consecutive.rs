//! Begins a read in the order of an integer key by trying one value after another.
//!
//! Merging the vnodes costs a seek in each before the first row. But no key lies between two
//! consecutive integers, so a page of a densely numbered table takes about one get for each row.
//!
//! A read from an end of a table learns from the merge where that is. Later reads begin there, until
//! the table changes.

use std::ops::Bound;
use std::sync::{Arc, OnceLock};

use super::log::RowSource;
use super::{reader, spans};
use crate::catalog::Relation;
use crate::epoch::KeyEnds;
use crate::format::keys;
use crate::plan::{ColumnId, Lookup, StorageKey};
use crate::storage::StoreSnapshot;
use crate::types::Datum;

/// This many gets cost about a tenth of what beginning a merge does.
const MAX_MISSES: u32 = 64;
/// Beyond this many rows, a merge costs less for each.
const MAX_GETS: u32 = 1024;

/// Returns the rows that `lookup` finds, in its order. `merge` does the same, and takes over once
/// the keys have proved sparse or many. It gets all the work unless the read begins at an integer.
pub fn read(
    (store, ends): (StoreSnapshot, Option<Arc<KeyEnds>>),
    (relation, key): (&Relation, &StorageKey),
    lookup: &Lookup<Datum>,
    merge: impl Fn(&Lookup<Datum>) -> RowSource + 'static,
) -> RowSource {
    let Some((column, step)) = course(key, lookup) else { return merge(lookup) };
    let is_whole = matches!((&lookup.lower, &lookup.upper), (Bound::Unbounded, Bound::Unbounded));
    let ends = ends.filter(|_| is_whole);
    let known = ends.as_ref().and_then(|ends| near_end(ends, step).get().copied());
    let Some(mut next) = known.or_else(|| start(lookup, step)) else {
        let Some(ends) = ends else { return merge(lookup) };
        return noting_end(merge(lookup), (relation, column), (ends, step));
    };
    let relation = relation.id;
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

/// The key's only column and the step from one value to the next, if the read is in its order.
fn course(key: &StorageKey, lookup: &Lookup<Datum>) -> Option<(ColumnId, i64)> {
    let ([(column, _)], [prefix], (sorted, order)) =
        (&key.columns[..], &lookup.prefixes[..], lookup.order.first()?)
    else {
        return None;
    };
    let step = if order.descending { -1 } else { 1 };
    (prefix.is_empty() && sorted == column).then_some((*column, step))
}

/// The first value that the lookup's bounds admit.
fn start(lookup: &Lookup<Datum>, step: i64) -> Option<i64> {
    match if step > 0 { &lookup.lower } else { &lookup.upper } {
        Bound::Included(value) => integer(value),
        Bound::Excluded(value) => integer(value)?.checked_add(step),
        Bound::Unbounded => None,
    }
}

fn integer(value: &Datum) -> Option<i64> {
    match *value {
        Datum::Int2(_) | Datum::Int4(_) | Datum::Int8(_) => value.as_i64(),
        _ => None,
    }
}

fn near_end(ends: &KeyEnds, step: i64) -> &OnceLock<i64> {
    if step > 0 { &ends.least } else { &ends.greatest }
}

/// Passes on all the rows of a table, and notes the first one's key if that is an integer.
fn noting_end(
    mut rows: RowSource,
    (table, column): (&Relation, ColumnId),
    (ends, step): (Arc<KeyEnds>, i64),
) -> RowSource {
    let mut projection = Some(reader::projection(table, [column].into_iter()));
    Box::new(move |take| {
        rows(&mut |key, value| {
            if let Some(projection) = projection.take()
                && let Some(first) = integer(&reader::decode_one(&projection, key, value)?[0])
            {
                near_end(&ends, step).set(first).ok();
            }
            take(key, value)
        })
    })
}
