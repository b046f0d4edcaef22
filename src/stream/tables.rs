//! The tables as a step reads them, for a backfill's chunks and for lookup joins.

use std::sync::Arc;

use super::TurnContext;
use crate::catalog::{Catalog, Vnode};
use crate::error::{Error, Result};
use crate::expr::{ColumnTerm, Env, Expr};
use crate::format::{BatchRows, ColumnBatch, LeafLayout, keys};
use crate::plan::{ColumnId, RelationId, conjuncts};
use crate::storage::{Direction, StoreSnapshot, TableColumns};
use crate::types::{Datum, Row, row};

/// The tables as of the end of a step.
#[derive(Clone, Default)]
pub struct Tables {
    pub store: StoreSnapshot,
    /// The tables that may be read from the column cache, which is faster.
    pub cached: Arc<[TableColumns]>,
    /// The catalog that goes with `store`. Only a step that may backfill needs it.
    pub catalog: Option<Arc<Catalog>>,
}

impl Tables {
    pub fn uncached(store: StoreSnapshot) -> Self {
        Self { store, cached: Arc::default(), catalog: None }
    }

    /// Returns the leaves of a table that may have rows, in order of id, if it is partitioned.
    pub(super) fn leaves_of(&self, table: RelationId) -> Option<Vec<LeafLayout>> {
        let catalog = self.catalog.as_ref()?;
        let table = catalog.relation(table).filter(|table| table.is_partitioned())?;
        let mut leaves = catalog.leaves(table.id);
        // Reading a leaf takes a seek for each of its vnodes, and many leaves wait empty for their time.
        leaves.retain(|leaf| {
            let mut rows = self.store.cursor(&keys::relation_range(leaf.id), Direction::Forward);
            !matches!(rows.next(), Ok(None))
        });
        leaves.sort_by_key(|leaf| leaf.id);
        Some(leaves.into_iter().map(|leaf| LeafLayout::new(table, leaf)).collect())
    }

    pub(super) fn columns_of(&self, table: RelationId) -> Option<&TableColumns> {
        self.cached.iter().find(|cached| cached.read.table == table)
    }
}

/// Makes rows of some columns of column batches.
pub(super) struct BatchDecoder<'a> {
    columns: &'a [(ColumnId, Datum)],
    /// For each of `columns`, its place in a batch.
    places: Vec<usize>,
}

impl<'a> BatchDecoder<'a> {
    pub fn new(columns: &'a [(ColumnId, Datum)]) -> Self {
        Self { columns, places: Vec::new() }
    }

    /// Prepares for the batches that have the same columns as this one.
    pub fn prepare(&mut self, batch: &ColumnBatch) -> Result<()> {
        let places = self.columns.iter().map(|(id, _)| batch.place_of(*id));
        let lacking = || Error::internal("a batch lacks a column");
        self.places = places.collect::<Option<_>>().ok_or_else(lacking)?;
        Ok(())
    }

    pub fn is_prepared(&self) -> bool {
        self.places.len() == self.columns.len()
    }

    #[inline]
    pub fn decode(&self, batch: &ColumnBatch, at: usize, row: &mut Row) -> Result<()> {
        row.clear();
        row.resize_with(self.places.len(), Datum::default);
        let mut slots = self.places.iter().zip(row);
        slots.try_for_each(|(place, slot)| batch.columns()[*place].read(at, slot))
    }
}

/// Emits the rows of column batches for a scan. It leaves out those that the scan's filter is sure
/// to reject, without decoding them.
pub(super) struct BatchEmitter<'a> {
    decoder: BatchDecoder<'a>,
    terms: Vec<ColumnTerm<'a>>,
    selection: Vec<u32>,
    nulls: Row,
    row: Row,
}

impl<'a> BatchEmitter<'a> {
    pub fn new(columns: &'a [(ColumnId, Datum)], filter: Option<&'a Expr>, env: &dyn Env) -> Self {
        let terms = ColumnTerm::all(filter.map_or(&[], conjuncts), env, &|_| false);
        let (decoder, nulls) = (BatchDecoder::new(columns), row::nulls(columns.len()));
        Self { decoder, terms, selection: Vec::new(), nulls, row: Row::new() }
    }

    pub fn emit(
        &mut self,
        vnode: Vnode,
        BatchRows { batch, rows }: &BatchRows,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let Self { decoder, terms, selection, nulls, row } = self;
        context.state.check_wanted()?;
        decoder.prepare(batch)?;
        selection.clear();
        selection.extend(rows.start as u32..rows.end as u32);
        let column = |number: usize| &batch.columns()[decoder.places[number]];
        for term in terms {
            term.narrow(&column, selection, nulls, context.env)?;
        }
        context.outlet.produced += rows.len() - selection.len();
        for &at in &*selection {
            decoder.decode(batch, at as usize, row)?;
            context.emit(vnode, row, 1);
        }
        Ok(())
    }
}
