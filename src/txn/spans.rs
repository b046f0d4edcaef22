//! Translates the values of a lookup into the ranges of encoded keys that hold them.

use std::ops::Bound;

use crate::catalog::Vnode;
use crate::format::{KeyRange, keys, prefix_end};
use crate::plan::{ColumnId, Lookup, RelationId, StorageKey};
use crate::types::{Datum, Row, SortOrder, key};

pub type KeyColumns = [(ColumnId, SortOrder)];

/// An encoded value begins with a byte from the first of these up to but excluding the second.
const FIRST_VALUE: u8 = 0x01;
const LAST_NULL: u8 = 0xFF;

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

    /// Its range in each vnode that may hold its keys.
    pub fn ranges(&self, relation: RelationId, vnode_count: u32) -> Vec<KeyRange> {
        match self.vnode {
            Some(vnode) => vec![self.in_vnode(relation, vnode)],
            None => Vnode::all(vnode_count).map(|vnode| self.in_vnode(relation, vnode)).collect(),
        }
    }

    /// Divides it into the keys that have a NULL after `prefix`, and the others. `order` is that of
    /// the column there.
    pub fn split_off_nulls(self, prefix: &[u8], order: SortOrder) -> (Option<Self>, Option<Self>) {
        let middle = [prefix, &[if order.nulls_first { FIRST_VALUE } else { LAST_NULL }]].concat();
        let end = self.to.clone().map_or(middle.clone(), |to| to.min(middle.clone()));
        let before = Self { to: Some(end), ..self.clone() }.unless_empty();
        let after = Self { from: self.from.max(middle), ..self }.unless_empty();
        if order.nulls_first { (before, after) } else { (after, before) }
    }

    fn unless_empty(self) -> Option<Self> {
        self.to.as_ref().is_none_or(|to| self.from < *to).then_some(self)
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
    let prefixes = prefixes(lookup, columns, vnode_of).into_iter();
    prefixes.filter_map(|prefix| span(lookup, columns, prefix)).collect()
}

/// The span of a lookup's keys under one of its encoded prefixes, unless it is empty.
pub fn span(
    lookup: &Lookup<Datum>,
    columns: &KeyColumns,
    (prefix, vnode): (Vec<u8>, Option<Vnode>),
) -> Option<Span> {
    let rest = columns.get(lookup.prefix_len()..).unwrap_or_default();
    let skips_nulls = lookup.skips_nulls || lookup.bound_count() > 0;
    let Some((_, order)) = rest.first().filter(|_| skips_nulls) else {
        return Some(Span { to: prefix_end(&prefix), from: prefix, vnode });
    };
    let (lower, upper) = ((&lookup.lower, &lookup.lower_tail), (&lookup.upper, &lookup.upper_tail));
    let (first, last) = if order.descending { (upper, lower) } else { (lower, upper) };
    let extended = |value: &Datum, tail: &[Datum]| {
        let mut encoded = prefix.clone();
        key::encode(value, *order, &mut encoded);
        encoded.extend(encode_prefix(tail, &rest[1..]));
        encoded
    };
    let from = match first {
        (Bound::Unbounded, _) => [&prefix[..], &[FIRST_VALUE]].concat(),
        (Bound::Included(value), tail) => extended(value, tail),
        (Bound::Excluded(value), _) => prefix_end(&extended(value, &[]))?,
    };
    let to = match last {
        (Bound::Unbounded, _) => Some([&prefix[..], &[LAST_NULL]].concat()),
        (Bound::Included(value), tail) => prefix_end(&extended(value, tail)),
        (Bound::Excluded(value), _) => Some(extended(value, &[])),
    };
    Span { from, to, vnode }.unless_empty()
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
                lower: range.0.map(Datum::Int4),
                upper: range.1.map(Datum::Int4),
                ..Lookup::new(None, vec![vec![Datum::Int4(7)], vec![Datum::Int8(7)]])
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
