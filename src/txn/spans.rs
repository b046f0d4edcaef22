//! Translates the values of a lookup into the ranges of encoded keys that hold them.

use std::ops::Bound;

use crate::catalog::Vnode;
use crate::format::{KeyRange, keys, prefix_end};
use crate::plan::{ColumnId, Lookup, RelationId, StorageKey};
use crate::types::{Datum, Row, SortOrder, key};

pub type KeyColumns = [(ColumnId, SortOrder)];

/// A range of encoded keys without their header, from `from` up to but excluding `to`. It has no
/// end if `to` is None.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub from: Vec<u8>,
    pub to: Option<Vec<u8>>,
    /// The vnode that holds the keys, or None if they may be in any vnode.
    pub vnode: Option<Vnode>,
}

impl Span {
    pub fn in_vnode(&self, relation: RelationId, vnode: Vnode) -> KeyRange {
        keys::vnode_range(relation, vnode, &self.from, self.to.as_deref())
    }
}

/// Encodes values of the leading key columns.
pub fn encode_prefix(values: &[Datum], columns: &KeyColumns) -> Vec<u8> {
    let mut encoded = Vec::with_capacity(32);
    for (value, (_, order)) in values.iter().zip(columns) {
        key::encode(value, *order, &mut encoded);
    }
    encoded
}

/// The vnode of the rows whose key begins with these values. It is None unless the values include
/// all columns that are hashed.
pub fn vnode_of(values: &[Datum], key: &StorageKey) -> Option<Vnode> {
    if key.vnode_count == 1 {
        return Some(Vnode::FIRST);
    }
    let hashed = encode_prefix(values.get(..key.hashed_values?)?, &key.columns);
    Some(Vnode::of(&hashed, key.vnode_count))
}

/// Encodes the lookup's prefixes, and returns them sorted and without duplicates, each with its
/// vnode.
pub fn prefixes(
    lookup: &Lookup<Datum>,
    columns: &KeyColumns,
    vnode_of: impl Fn(&[Datum]) -> Option<Vnode>,
) -> Vec<(Vec<u8>, Option<Vnode>)> {
    let placed = |values: &Row| (encode_prefix(values, columns), vnode_of(values));
    let mut all: Vec<_> = lookup.prefixes.iter().map(placed).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// The spans that hold a lookup's keys, in order. They do not overlap, because no encoded value is
/// a prefix of another.
pub fn spans(
    lookup: &Lookup<Datum>,
    columns: &KeyColumns,
    vnode_of: impl Fn(&[Datum]) -> Option<Vnode>,
) -> Vec<Span> {
    let width = lookup.prefixes.first().map_or(0, Vec::len);
    let (order, first, last) = match columns.get(width) {
        Some((_, order)) if order.descending => (*order, &lookup.upper, &lookup.lower),
        Some((_, order)) => (*order, &lookup.lower, &lookup.upper),
        None => (SortOrder::default(), &Bound::Unbounded, &Bound::Unbounded),
    };
    let span = |(prefix, vnode): (Vec<u8>, _)| {
        let extended = |value| {
            let mut encoded = prefix.clone();
            key::encode(value, order, &mut encoded);
            encoded
        };
        let from = match first {
            Bound::Unbounded => prefix.clone(),
            Bound::Included(value) => extended(value),
            Bound::Excluded(value) => prefix_end(&extended(value))?,
        };
        let to = match last {
            Bound::Unbounded => prefix_end(&prefix),
            Bound::Included(value) => prefix_end(&extended(value)),
            Bound::Excluded(value) => Some(extended(value)),
        };
        to.as_ref().is_none_or(|to| from < *to).then_some(Span { from, to, vnode })
    };
    prefixes(lookup, columns, vnode_of).into_iter().filter_map(span).collect()
}

#[cfg(test)]
mod tests {
    use std::ops::RangeBounds;

    use super::*;

    #[test]
    fn spans_hold_exactly_the_values_asked_for_in_either_direction() {
        let bounds = |n| [Bound::Unbounded, Bound::Included(n), Bound::Excluded(n)];
        let ranges = bounds(2).into_iter().flat_map(|lower| bounds(4).map(|upper| (lower, upper)));
        for (range, descending) in ranges.flat_map(|range| [(range, false), (range, true)]) {
            let order = SortOrder { descending, nulls_first: descending };
            let columns = [(ColumnId(0), SortOrder::default()), (ColumnId(1), order)];
            let lookup = Lookup {
                index: None,
                prefixes: vec![vec![Datum::Int4(7)], vec![Datum::Int8(7)]],
                lower: range.0.map(Datum::Int4),
                upper: range.1.map(Datum::Int4),
            };
            let [span] = &spans(&lookup, &columns, |_| None)[..] else {
                panic!("a duplicate was kept")
            };
            for (a, b) in (6..9).flat_map(|a| (0..7).map(move |b| (a, b))) {
                let key = encode_prefix(&[Datum::Int4(a), Datum::Int4(b)], &columns);
                let is_within = span.from <= key && span.to.as_ref().is_none_or(|to| key < *to);
                assert_eq!(is_within, a == 7 && range.contains(&b), "({a}, {b}) in {lookup:?}");
            }
        }
    }
}
