//! The index behind a PRIMARY KEY or UNIQUE constraint.

use super::DdlContext;
use super::alter::rename_relation;
use super::constraint::{check_constraint_name, primary_key_of, set_not_null};
use super::index::{IndexDefinition, add_index, check_comparable, default_index_name};
use super::names::{QualifiedName, claim_name};
use crate::catalog::{Index, IndexForm, IndexKey, KeyConstraint, Relation, RelationKind};
use crate::error::{Result, bail};
use crate::types::SortOrder;

pub fn add_key(
    ddl: &DdlContext,
    table: &Relation,
    name: Option<String>,
    key: IndexDefinition,
) -> Result<()> {
    let new_name = match name {
        Some(name) => QualifiedName { schema: table.schema, name },
        None => default_index_name(ddl, table, &key),
    };
    let index = key.index.clone();
    let is_primary = index.constraint == Some(KeyConstraint::PrimaryKey);
    if is_primary {
        check_lacks_primary_key(ddl, table)?;
    }
    claim_name(ddl, &new_name, false)?;
    check_constraint_name(ddl, table, &new_name.name)?;
    add_index(ddl, new_name, key)?;
    if is_primary { forbid_nulls(ddl, &index) } else { Ok(()) }
}

/// Adds a constraint USING INDEX. If the constraint has a name, the index is renamed to it.
pub fn adopt_index(
    ddl: &DdlContext,
    table: &Relation,
    name: Option<String>,
    kind: KeyConstraint,
    index_name: &str,
) -> Result<()> {
    let Some(relation) = ddl.catalog().relation_named(table.schema, index_name).cloned() else {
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
    let is_plain = index.form.is_default() && relation.definitions().is_empty();
    if !(index.is_unique && is_ascending && is_plain) {
        bail!(WrongObjectType, "\"{index_name}\" is not a unique index on plain columns");
    }
    if kind == KeyConstraint::PrimaryKey {
        check_lacks_primary_key(ddl, table)?;
        forbid_nulls(ddl, index)?;
    }
    check_constraint_name(ddl, table, name.as_deref().unwrap_or(index_name))?;
    if let Some(name) = name.filter(|name| name != index_name) {
        rename_relation(ddl, &relation, &name)?;
    }
    let index = Index { constraint: Some(kind), ..index.clone() };
    ddl.edit(relation.id, |relation| relation.kind = RelationKind::Index(index))
}

pub fn check_lacks_primary_key(ddl: &DdlContext, table: &Relation) -> Result<()> {
    if primary_key_of(ddl, table.id).is_some() {
        let name = &table.name;
        bail!(InvalidTableDefinition, "multiple primary keys for table \"{name}\" are not allowed");
    }
    Ok(())
}

fn forbid_nulls(ddl: &DdlContext, index: &Index) -> Result<()> {
    index.key_columns().try_for_each(|(column, _)| set_not_null(ddl, index.on, column))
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
        form: IndexForm::default(),
        constraint: Some(kind),
        constraint_comment: None,
        is_storage_key: false,
    };
    Ok(IndexDefinition { index, columns })
}
