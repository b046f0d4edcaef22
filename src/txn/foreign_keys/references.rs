//! Collects the foreign key values that a statement touches, so that they can be checked when it
//! ends.

use std::cell::RefCell;

use super::{Reference, References};
use crate::catalog::{Catalog, ForeignKey, Relation};
use crate::error::Result;
use crate::plan::{ColumnId, RelationId};
use crate::txn::Workspace;
use crate::types::{Datum, Row, key};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Rows of the referencing table have gained these values, so a parent row must exist.
    Child,
    /// Rows of the referenced table have lost these values, so no child row may keep them.
    Parent,
}

/// The values that a statement has touched on one side of one foreign key.
pub struct Touched {
    pub child: RelationId,
    pub key: ForeignKey,
    pub side: Side,
    pub references: RefCell<References>,
}

/// Encodes values so that those which SQL holds equal get the same bytes, whatever their integer
/// width or numeric scale.
pub fn encode_reference(values: &[Datum]) -> Vec<u8> {
    let mut encoded = Vec::new();
    key::encode_all(values, &mut encoded);
    encoded
}

pub fn values_at(columns: &[ColumnId], row: &[Datum]) -> Row {
    columns.iter().map(|column| row[usize::from(column.0)].clone()).collect()
}

impl Touched {
    pub fn new(child: RelationId, key: &ForeignKey, side: Side, workspace: &Workspace) -> Self {
        let references = References::new(workspace.spill_lease()).into();
        Self { child, key: key.clone(), side, references }
    }

    /// The table that the statement writes.
    pub fn table(&self) -> RelationId {
        if self.side == Side::Child { self.child } else { self.key.parent }
    }

    /// Makes one for each side of a foreign key that `table` is on. The parent sides come first, so
    /// that actions such as CASCADE run before the table's own rows are checked.
    pub fn all_of(table: &Relation, catalog: &Catalog, workspace: &Workspace) -> Vec<Self> {
        let inward =
            catalog.references_to(table.id).map(|(child, key)| (child.id, key, Side::Parent));
        let outward = table.foreign_keys().iter().map(|key| (table.id, key, Side::Child));
        inward
            .chain(outward)
            .map(|(child, key, side)| Self::new(child, key, side, workspace))
            .collect()
    }

    /// Notes the values that one row's change adds to a child or removes from a parent.
    pub fn note(&self, old: Option<&[Datum]>, new: Option<&[Datum]>) -> Result<()> {
        let (columns, row, other) = match self.side {
            Side::Child => (&self.key.columns, new, old),
            Side::Parent => (&self.key.referenced, old, new),
        };
        let Some(values) = row.map(|row| values_at(columns, row)) else { return Ok(()) };
        let nulls = values.iter().filter(|value| value.is_null()).count();
        let forbids_some_nulls = self.key.is_full && self.side == Side::Child;
        if nulls == values.len() || nulls > 0 && !forbids_some_nulls {
            return Ok(());
        }
        let (encoded, other) = (encode_reference(&values), other.map(|it| values_at(columns, it)));
        if other.as_ref().is_none_or(|other| encode_reference(other) != encoded) {
            let successor = other.filter(|_| self.side == Side::Parent);
            self.references.borrow_mut().insert(encoded, Reference { values, successor })?;
        }
        Ok(())
    }
}
