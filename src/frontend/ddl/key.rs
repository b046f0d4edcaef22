//! The index behind a PRIMARY KEY or UNIQUE constraint.

use super::Ddl;
use super::index::{IndexDefinition, check_comparable};
use super::names::Place;
use crate::catalog::{Index, IndexKey, KeyConstraint, Relation, RelationKind};
use crate::error::{Result, bail};
use crate::types::SortOrder;

impl Ddl<'_> {
    pub(super) fn add_key(
        &self,
        table: &Relation,
        name: Option<String>,
        key: IndexDefinition,
    ) -> Result<()> {
        let place = match name {
            Some(name) => Place { schema: table.schema, name },
            None => self.index_place(table, &key),
        };
        let index = key.index.clone();
        let is_primary = index.constraint == Some(KeyConstraint::PrimaryKey);
        if is_primary {
            self.check_lacks_primary_key(table)?;
        }
        self.claim(&place, false)?;
        self.check_constraint_name(table, &place.name)?;
        self.add_index(place, key)?;
        if is_primary { self.forbid_nulls(&index) } else { Ok(()) }
    }

    /// USING INDEX. The index takes the constraint's name, if that has one.
    pub(super) fn adopt_index(
        &self,
        table: &Relation,
        name: Option<String>,
        kind: KeyConstraint,
        index_name: &str,
    ) -> Result<()> {
        let Some(relation) = self.catalog().relation_named(table.schema, index_name).cloned()
        else {
            bail!(UndefinedObject, "index \"{index_name}\" does not exist");
        };
        let Some(index) = relation.as_index() else {
            bail!(WrongObjectType, "\"{index_name}\" is not an index");
        };
        if index.constraint.is_some() || index.on != table.id {
            bail!(
                ObjectNotInPrerequisiteState,
                "index \"{index_name}\" belongs to a constraint or to another table"
            );
        }
        let is_ascending = index.keys.iter().all(|(_, order)| *order == SortOrder::default());
        if !(index.is_unique && is_ascending && relation.definitions().is_empty()) {
            bail!(WrongObjectType, "\"{index_name}\" is not a unique index on plain columns");
        }
        if kind == KeyConstraint::PrimaryKey {
            self.check_lacks_primary_key(table)?;
            self.forbid_nulls(index)?;
        }
        self.check_constraint_name(table, name.as_deref().unwrap_or(index_name))?;
        if let Some(name) = name.filter(|name| name != index_name) {
            self.rename(&relation, &name)?;
        }
        let index = Index { constraint: Some(kind), ..index.clone() };
        self.edit(relation.id, |relation| relation.kind = RelationKind::Index(index))
    }

    pub(super) fn check_lacks_primary_key(&self, table: &Relation) -> Result<()> {
        if self.primary_key(table.id).is_some() {
            let name = &table.name;
            bail!(
                InvalidTableDefinition,
                "multiple primary keys for table \"{name}\" are not allowed"
            );
        }
        Ok(())
    }

    fn forbid_nulls(&self, index: &Index) -> Result<()> {
        index.key_columns().try_for_each(|(column, _)| self.set_not_null(index.on, column))
    }
}

pub fn key_definition(
    table: &Relation,
    kind: KeyConstraint,
    names: &[String],
) -> Result<IndexDefinition> {
    let (mut keys, mut columns) = (Vec::new(), Vec::new());
    for name in names {
        let Some((id, column)) = table.column_named(name) else {
            bail!(UndefinedColumn, "column \"{name}\" named in key does not exist");
        };
        let key = (IndexKey::Column(id), SortOrder::default());
        if keys.contains(&key) {
            let kind = if kind == KeyConstraint::PrimaryKey { "primary key" } else { "unique" };
            bail!(DuplicateColumn, "column \"{name}\" appears twice in {kind} constraint");
        }
        check_comparable(column.ty)?;
        keys.push(key);
        columns.push(IndexDefinition::key_column(column));
    }
    let index = Index {
        on: table.id,
        keys,
        predicate: None,
        is_unique: true,
        nulls_collide: false,
        constraint: Some(kind),
        is_storage_key: false,
    };
    Ok(IndexDefinition { index, columns })
}
