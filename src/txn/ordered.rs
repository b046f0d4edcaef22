//! Reads in the order of a key or an index, and the costs by which the executor chooses a lookup.
//!
//! Costs are in rows of a plain scan.

use std::collections::BTreeMap;

use super::consecutive;
use super::index_scan::{self, ROWS_PER_FETCH};
use super::log::RowSource;
use super::reader::{Locators, Path, ROWS_PER_SEEK, StatementReader, fetch, lookup_columns};
use super::spans::{self, KeyColumns, Span};
use crate::batch::OrderedRows;
use crate::catalog::{Relation, Vnode};
use crate::error::Result;
use crate::format::keys;
use crate::plan::{ColumnId, Lookup, RelationId, StorageKey};
use crate::storage::{Direction, Lane, OpenScan, OrderedScanner, StoreSnapshot};
use crate::types::{Datum, Row, key};

/// Merging a row from the vnodes takes about as long as scanning this many.
const ROWS_PER_MERGED_ROW: u64 = 3;

/// Spans whose rows are merged, each with the length of its encoded prefix.
type Stage = Vec<(Span, usize)>;

impl StatementReader {
    /// Estimates what it costs to read the rows that `lookup` finds, or all rows. It counts keys to
    /// find out, and stops once the cost has reached `limit`.
    pub fn cost(
        &self,
        relation: &Relation,
        lookup: Option<&Lookup<Datum>>,
        limit: u64,
    ) -> Result<u64> {
        let Some((store, rows)) = self.store_of(relation) else { return Ok(0) };
        let path = lookup.map_or(Ok(Path::All), |lookup| self.path(relation, lookup))?;
        let (id, spans, vnode_count, row_cost) = match path {
            Path::All => return Ok(rows),
            Path::Keys(keys) => return Ok(keys.len() as u64 * ROWS_PER_FETCH),
            Path::KeySpans { spans, vnode_count } => (relation.id, spans, vnode_count, 1),
            Path::Index { id, spans, .. } => (id, spans, 1, ROWS_PER_FETCH),
        };
        let seeking = seek_cost(&spans, vnode_count);
        if seeking >= limit {
            return Ok(seeking);
        }
        let ranges: Vec<_> = spans.iter().flat_map(|span| span.ranges(id, vnode_count)).collect();
        let store = if id == relation.id { store } else { self.index_store(id, &store) };
        let most = (limit - seeking).div_ceil(row_cost);
        Ok(index_scan::count(&store, &ranges, most)?
            .saturating_mul(row_cost)
            .saturating_add(seeking))
    }

    /// Reads the rows that `lookup` finds, in its order. No stored row is read before it is wanted.
    pub fn scan_in_order(
        &self,
        relation: &Relation,
        columns: &[ColumnId],
        lookup: &Lookup<Datum>,
    ) -> Result<Option<OrderedRows>> {
        let written = self.own.log(relation.id);
        let is_replaced = written.is_some_and(|it| it.log.borrow().replaces_stored);
        let Some((store, _)) = self.store_of(relation).filter(|_| !is_replaced) else {
            return Ok(None);
        };
        let (stored, start_cost, row_cost): (RowSource, _, _) = if let Some(id) = lookup.index {
            let index = self.relation(id)?.as_index().and_then(lookup_columns);
            let Some(key) = index else { return Ok(None) };
            let (stages, direction) = stages(lookup, &key, |_| Some(Vnode::FIRST));
            let start_cost = start_cost(&stages, 1);
            let entries = open(self.index_store(id, &store), (id, 1), stages, direction);
            let locators = Locators::new(key.len());
            let rows: RowSource = Box::new(move |take| {
                entries.next(|key, value| {
                    fetch(&store, &locators.of_entry(key, value)?, take).map(drop)
                })
            });
            (rows, start_cost, ROWS_PER_FETCH)
        } else {
            let Some(key) = relation.storage_key() else { return Ok(None) };
            let staged = |lookup: &Lookup<Datum>, key: &StorageKey| {
                stages(lookup, &key.columns, |it| spans::vnode_of(it, key))
            };
            let start_cost = start_cost(&staged(lookup, key).0, key.vnode_count);
            let (id, own_key, merged) = (relation.id, key.clone(), store.clone());
            let ends = self.snapshot.key_ends(id);
            let rows = consecutive::read((store, ends), (relation, key), lookup, move |lookup| {
                let (stages, direction) = staged(lookup, &own_key);
                let entries = open(merged.clone(), (id, own_key.vnode_count), stages, direction);
                Box::new(move |take| entries.next(|key, value| take(keys::checked(key)?, value)))
            });
            (rows, start_cost, ROWS_PER_MERGED_ROW)
        };
        let stored = self.noting_failures(relation, stored);
        let own = self.own_rows(relation, &self.path(relation, lookup)?)?;
        Ok(Some(OrderedRows {
            sorted: self.decoded(relation, columns, Some(stored), None),
            unsorted: own.map(|own| self.decoded(relation, columns, None, Some(own))),
            start_cost,
            row_cost,
        }))
    }
}

fn seek_cost<'a>(spans: impl IntoIterator<Item = &'a Span>, vnode_count: u32) -> u64 {
    let seeks = spans.into_iter().map(|span| span.vnode.map_or(vnode_count.into(), |_| 1u64));
    seeks.sum::<u64>() * ROWS_PER_SEEK
}

/// The cost of beginning the widest stage.
fn start_cost(stages: &[Stage], vnode_count: u32) -> u64 {
    let cost = |stage: &Stage| seek_cost(stage.iter().map(|(span, _)| span), vnode_count);
    stages.iter().map(cost).max().unwrap_or_default()
}

fn open(
    store: StoreSnapshot,
    (id, vnode_count): (RelationId, u32),
    stages: Vec<Stage>,
    direction: Direction,
) -> OpenScan<OrderedScanner> {
    let lanes = move |(span, prefix_bytes): (Span, usize)| {
        let shared_bytes = keys::HEADER_BYTES + prefix_bytes;
        let ranges = span.ranges(id, vnode_count).into_iter();
        ranges.map(move |range| Lane { range, shared_bytes })
    };
    let stages = stages.into_iter().map(move |stage| stage.into_iter().flat_map(lanes).collect());
    OpenScan::of(OrderedScanner::new(store, stages, direction))
}

/// Arranges the lookup's spans so that reading them in the returned direction gives its order.
/// Prefixes that the order does not tell apart share a stage. NULLs that are stored at the other
/// end from where they are wanted get a stage of their own.
fn stages(
    lookup: &Lookup<Datum>,
    columns: &KeyColumns,
    vnode_of: impl Fn(&[Datum]) -> Option<Vnode>,
) -> (Vec<Stage>, Direction) {
    let (fixed, rest) = columns.split_at(lookup.prefix_len());
    let place = |(id, order): &(_, _)| Some((fixed.iter().position(|it| it.0 == *id)?, *order));
    let leading: Vec<_> = lookup.order.iter().map_while(place).collect();
    let [stored, wanted] =
        [rest.first(), lookup.order.get(leading.len())].map(|it| it.map(|it| it.1));
    let (stored, wanted) = (stored.unwrap_or_default(), wanted.unwrap_or_default());
    let is_backward = stored.descending != wanted.descending;
    let moves_nulls = (stored.nulls_first != wanted.nulls_first) != is_backward;

    let encoded = |values: &'_ Row| spans::encode_prefix(values, columns);
    let prefixes: BTreeMap<_, _> = lookup.prefixes.iter().map(|it| (encoded(it), it)).collect();
    let mut stages = BTreeMap::<_, Stage>::new();
    for (prefix, values) in prefixes {
        let mut lead = Vec::new();
        leading.iter().for_each(|(at, order)| key::encode(&values[*at], *order, &mut lead));
        let Some(span) = spans::span(lookup, columns, (prefix.clone(), vnode_of(values))) else {
            continue;
        };
        let parts = if moves_nulls {
            let (nulls, others) = span.split_off_nulls(&prefix, stored);
            if wanted.nulls_first { [nulls, others] } else { [others, nulls] }
        } else {
            [Some(span), None]
        };
        for (rank, part) in parts.into_iter().enumerate() {
            let part = part.map(|span| (span, prefix.len()));
            stages.entry((lead.clone(), rank)).or_default().extend(part);
        }
    }
    let direction = if is_backward { Direction::Backward } else { Direction::Forward };
    (stages.into_values().collect(), direction)
}
