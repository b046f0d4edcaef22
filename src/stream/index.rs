//! Computes a row's entry in a table's index, for the transaction that writes the row.
//!
//! The encoder runs the filters and projections of the index's own fragments, so a writer and the
//! index's backfill always agree on an entry.

use std::sync::Arc;

use super::materialize::{self, Materialize};
use super::picked::{Picks, Sources};
use crate::catalog::{Catalog, Fragment, Vnode};
use crate::error::{Error, Result};
use crate::expr::ZoneEnv;
use crate::format::{Layout, Projection};
use crate::plan::RelationId;
use crate::plan::fragment::{Head, Output, Transform};
use crate::types::Row;

pub struct IndexEncoder {
    pub index: RelationId,
    /// Whether the index has an expression or a predicate, which may be costly and may fail.
    pub is_computed: bool,
    projection: Projection,
    /// The index's fragments in order. The first scans the table, and the last stores the entry.
    fragments: Vec<Arc<Fragment>>,
    env: ZoneEnv,
}

impl IndexEncoder {
    pub fn new(index: RelationId, catalog: &Catalog) -> Result<Self> {
        let fragments: Vec<_> = catalog.fragments_of(index).cloned().collect();
        let first = fragments.first().map(|fragment| (&fragment.plan.head, &fragment.plan.zone));
        let definition = catalog.relation(index).and_then(|relation| relation.as_index());
        let (Some((Head::Scan(scan), zone)), Some(definition)) = (first, definition) else {
            return Err(malformed());
        };
        let (projection, env) =
            (Projection::new(Layout::Row, &scan.columns), ZoneEnv(zone.clone()));
        Ok(Self { index, is_computed: !definition.is_plain(), projection, fragments, env })
    }

    /// Encodes the entry of a stored row into `buffer`, and returns its key and value. A row has no
    /// entry if the predicate excludes it, or if an expression fails on it.
    pub fn entry<'b>(
        &self,
        (locator, stored): (&[u8], &[u8]),
        buffer: &'b mut Vec<u8>,
    ) -> Result<Option<(&'b [u8], &'b [u8])>> {
        let mut row = Row::new();
        self.projection.decode_into(locator, stored, &mut row, |_, _| {})?;
        for transform in self.fragments.iter().flat_map(|fragment| &fragment.plan.transforms) {
            let next = match transform {
                Transform::Filter(test) => (test.holds(&row, &self.env) == Ok(true)).then_some(row),
                Transform::Project(exprs) => {
                    exprs.iter().map(|it| it.eval(&row, &self.env).ok()).collect()
                }
                Transform::Expand { .. } | Transform::Repeat(_) => return Err(malformed()),
            };
            let Some(next) = next else { return Ok(None) };
            row = next;
        }
        let output = self.fragments.last().and_then(|last| last.plan.outputs.first());
        let Some(Output::Materialize { key, is_unique, .. }) = output else {
            return Err(malformed());
        };
        buffer.clear();
        Materialize { view: self.index, key, is_unique: *is_unique }.encode(
            Vnode::FIRST,
            (&Picks::default(), Sources { input: &row, computed: &[] }),
            buffer,
        );
        Ok(Some(materialize::split(buffer)))
    }
}

fn malformed() -> Error {
    Error::internal("the fragments of an index are not those of an index")
}
