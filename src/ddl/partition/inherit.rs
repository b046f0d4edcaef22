//! Copying a table's columns, checks and foreign keys to a partition, and on to its partitions.

use super::index::inherit_index;
use crate::binder::ExpressionRole;
use crate::catalog::{Check, Column, Definition, ForeignKey, KeyConstraint, Relation};
use crate::ddl::DdlContext;
use crate::ddl::alter_table::fill_column;
use crate::ddl::append_only::check_only_grows;
use crate::ddl::column::check_columns;
use crate::ddl::constraint::{check_constraint_name, check_rows};
use crate::ddl::foreign_key::check_foreign_key;
use crate::ddl::names::derived_name;
use crate::error::Result;
use crate::plan::{ColumnId, RelationId};

pub fn checks_of(table: &Relation) -> &[Check] {
    table.as_table().map_or(&[], |table| &table.checks)
}

/// Calls `visit` with the id of each partition directly beneath a table.
pub fn each_partition(
    ddl: &DdlContext,
    table: RelationId,
    visit: impl FnMut(RelationId) -> Result<()>,
) -> Result<()> {
    ddl.catalog().partitions_of(table).map(|partition| partition.id).try_for_each(visit)
}

/// Redirects one of a table's expressions to the columns of a partition.
pub fn redirected(definition: &Definition, parent: &Relation, partition: &Relation) -> Definition {
    let mut own = definition.clone();
    for resolved in own.resolved_names.iter_mut().filter(|it| it.relation == parent.id) {
        resolved.relation = partition.id;
        resolved.used = parent.same_columns_in(partition, &resolved.used);
        (resolved.columns)
            .retain_mut(|(_, id)| parent.column_in(partition, *id).map(|own| *id = own).is_some());
    }
    own
}

/// Returns a partition's copy of a column, without its default.
pub fn bare_column(column: &Column) -> Column {
    Column { default: None, identity: None, comment: None, ..column.clone() }
}

/// As in PostgreSQL 15, an identity column draws its values only for rows that go through its table.
pub fn default(ddl: &DdlContext, parent: &Relation, id: ColumnId, table: RelationId) -> Result<()> {
    let (partition, column) = (ddl.relation(table)?, &parent.columns[usize::from(id.0)]);
    let default = column.default.as_ref().filter(|_| column.identity.is_none());
    let Some((default, own)) = default.zip(parent.column_in(&partition, id)) else { return Ok(()) };
    ddl.edit_column(table, own, |own| own.default = Some(redirected(default, parent, &partition)))
}

pub fn column(ddl: &DdlContext, parent: &Relation, id: ColumnId, table: RelationId) -> Result<()> {
    let own = ColumnId(ddl.relation(table)?.columns.len() as u16);
    ddl.edit(table, |table| table.columns.push(bare_column(&parent.columns[usize::from(id.0)])))?;
    check_columns(&ddl.relation(table)?.columns)?;
    default(ddl, parent, id, table)?;
    fill_column(ddl, table, own)?;
    let partition = ddl.relation(table)?;
    each_partition(ddl, table, |below| column(ddl, &partition, own, below))
}

pub fn check(ddl: &DdlContext, parent: &Relation, theirs: &Check, table: RelationId) -> Result<()> {
    let (partition, name) = (ddl.relation(table)?, &theirs.name);
    let own = Check {
        condition: redirected(&theirs.condition, parent, &partition),
        comment: None,
        ..theirs.clone()
    };
    let catalog = ddl.catalog();
    let bind = |it: &Check| {
        ddl.binder(&catalog).bind_expression(&it.condition, &partition, ExpressionRole::Check)
    };
    let (bound, namesake) = (bind(&own)?, checks_of(&partition).iter().find(|it| it.name == *name));
    if namesake.map(bind).transpose()?.as_ref() == Some(&bound) {
        return Ok(());
    }
    check_constraint_name(ddl, &partition, name)?;
    if !own.is_unvalidated {
        check_rows(ddl, &partition, name, &bound)?;
    }
    ddl.edit_table(table, |table| table.checks.push(own.clone()))?;
    each_partition(ddl, table, |below| check(ddl, &partition, &own, below))
}

pub fn foreign_key(
    ddl: &DdlContext,
    parent: &Relation,
    theirs: &ForeignKey,
    table: RelationId,
) -> Result<()> {
    let partition = ddl.relation(table)?;
    let mut own = parent.foreign_key_in(&partition, theirs);
    if partition.foreign_keys().iter().any(|key| key.differs_only_in_name(&own)) {
        return Ok(());
    }
    if ddl.catalog().has_constraint(&partition, &own.name) {
        let names = own.columns.iter().filter_map(|id| Some(&*partition.column(*id)?.name));
        own.name = derived_name(ddl, &partition, &Vec::from_iter(names), "fkey").name;
    }
    check_foreign_key(ddl, &partition, &own)?;
    ddl.edit_table(table, |table| table.foreign_keys.push(own.clone()))?;
    check_only_grows(&*ddl.relation(table)?)?;
    each_partition(ddl, table, |below| foreign_key(ddl, &partition, &own, below))
}

/// Gives a table that has become a partition its parent's indexes and foreign keys. `is_new` is set
/// within CREATE TABLE.
pub fn keys_and_indexes(
    ddl: &DdlContext,
    parent: &Relation,
    table: RelationId,
    is_new: bool,
) -> Result<()> {
    let catalog = ddl.catalog();
    let mut indexes = Vec::from_iter(catalog.indexes_on(parent.id).filter(|it| it.0.is_published));
    // Index entries point at the storage key, so the primary key comes first.
    indexes.sort_by_key(|(_, index)| index.constraint != Some(KeyConstraint::PrimaryKey));
    indexes.into_iter().try_for_each(|(index, _)| inherit_index(ddl, index, table, is_new))?;
    parent.foreign_keys().iter().try_for_each(|key| foreign_key(ddl, parent, key, table))
}
