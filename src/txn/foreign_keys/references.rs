//! Collects the foreign key values that a statement touches, so that they can be checked when it
//! ends.

use std::cell::RefCell;

use super::{Reference, References};
use crate::catalog::{Catalog, ForeignKey, ReferentialAction, Relation};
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
    /// Where the written rows have the values. A partition may not have them where its table does.
    pub columns: Vec<ColumnId>,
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
        let columns = if side == Side::Child { &key.columns } else { &key.referenced }.clone();
        Self { child, key: key.clone(), side, columns, references }
    }

    /// The table that the statement writes.
    pub fn table(&self) -> RelationId {
        if self.side == Side::Child { self.child } else { self.key.parent }
    }

    /// Makes one for each side of a foreign key that `table` is on. The parent sides come first, so
    /// that actions such as CASCADE run before the table's own rows are checked.
    pub fn all_of(table: &Relation, catalog: &Catalog, workspace: &Workspace) -> Vec<Self> {
        if table.as_table().is_some_and(|table| table.ignores_foreign_keys) {
            return Vec::new();
        }
        // A partitioned child is searched as a whole, so its partitions' copies of a key are left out.
        let inward = catalog.references_into(table.id);
        let inward = inward.filter(|(child, key)| catalog.inherited_from(child, key).is_none());
        let inward = inward.filter_map(|(child, key)| {
            let columns = catalog.relation(key.parent)?.same_columns_in(table, &key.referenced);
            Some(Self { columns, ..Self::new(child.id, key, Side::Parent, workspace) })
        });
        let outward = table.foreign_keys().iter();
        inward.chain(outward.map(|key| Self::new(table.id, key, Side::Child, workspace))).collect()
    }

    /// Notes the values that one row's change adds to a child or removes from a parent.
    pub fn note(&self, old: Option<&[Datum]>, new: Option<&[Datum]>) -> Result<()> {
        let columns = &self.columns;
        let (row, other) = if self.side == Side::Child { (new, old) } else { (old, new) };
        let Some(values) = row.map(|row| values_at(columns, row)) else { return Ok(()) };
        let nulls = values.iter().filter(|value| value.is_null()).count();
        let forbids_some_nulls = self.key.is_full && self.side == Side::Child;
        if nulls == values.len() || nulls > 0 && !forbids_some_nulls {
            return Ok(());
        }
        let (encoded, other) = (encode_reference(&values), other.map(|it| values_at(columns, it)));
        // CASCADE also passes on a value that is equal but not identical, such as a citext's new case.
        let cascades =
            self.side == Side::Parent && self.key.on_update == ReferentialAction::Cascade;
        let differs = |other: &Row| match cascades {
            true => *other != values,
            false => encode_reference(other) != encoded,
        };
        if other.as_ref().is_none_or(differs) {
            let successor = other.filter(|_| self.side == Side::Parent);
            self.references.borrow_mut().insert(encoded, Reference { values, successor })?;
        }
        Ok(())
    }
}
