//! The values of foreign keys that a statement has touched, noted for when it ends.

use std::cell::RefCell;

use super::{Reference, References, Workspace};
use crate::catalog::{Catalog, ForeignKey, Relation};
use crate::error::Result;
use crate::plan::{ColumnId, RelationId};
use crate::types::{Datum, Row, key};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Children have taken these values.
    Child,
    /// The parent has given them up.
    Parent,
}

/// One end of a foreign key, at a table that is being written.
pub struct Touched {
    pub child: RelationId,
    pub key: ForeignKey,
    pub side: Side,
    pub references: RefCell<References>,
}

/// Equal values have one encoding, whatever their width or scale.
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
        let references = References::new(workspace.shelves()).into();
        Self { child, key: key.clone(), side, references }
    }

    /// The one that is being written.
    pub fn table(&self) -> RelationId {
        if self.side == Side::Child { self.child } else { self.key.parent }
    }

    /// Parents first, so that their actions come before the checks of a table's own rows.
    pub(super) fn all_of(table: &Relation, catalog: &Catalog, workspace: &Workspace) -> Vec<Self> {
        let inward =
            catalog.references_to(table.id).map(|(child, key)| (child.id, key, Side::Parent));
        let outward = table.foreign_keys().iter().map(|key| (table.id, key, Side::Child));
        inward
            .chain(outward)
            .map(|(child, key, side)| Self::new(child, key, side, workspace))
            .collect()
    }

    /// Follows one row's change.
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
