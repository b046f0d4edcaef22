//! ATTACH PARTITION and DETACH PARTITION. Neither moves a row.

use std::sync::Arc;

use super::{bound, inherit};
use crate::binder::{ExpressionRole, over_row_of};
use crate::catalog::{Definition, ForeignKey, Relation};
use crate::ddl::DdlContext;
use crate::ddl::drop::Doomed;
use crate::ddl::names::{check_kind, existing_relation, owned_relation};
use crate::error::{Result, SqlState, bail, sql_error};
use crate::parser::{BoundDefinition, LockMode, ObjectKind};
use crate::plan::RelationId;

pub fn attach_partition(
    ddl: &DdlContext,
    parent: &Relation,
    name: &[String],
    bound: &BoundDefinition,
) -> Result<()> {
    check_is_partitioned(parent)?;
    let table = owned_relation(ddl, name)?;
    check_kind(&table, ObjectKind::Table)?;
    table.check_is_local("attach")?;
    ddl.lock_exclusively(&table)?;
    if table.partitioning.parent.is_some() {
        bail!(WrongObjectType, "\"{}\" is already a partition", table.name);
    }
    if ddl.catalog().with_ancestors(parent.id).any(|ancestor| ancestor.id == table.id) {
        bail!(DuplicateTable, "circular inheritance not allowed");
    }
    check_columns(parent, &table)?;
    check_expressions(ddl, parent, &table)?;
    bound::link(ddl, parent, table.id, bound)?;
    inherit::keys_and_indexes(ddl, parent, table.id, false)
}

fn check_is_partitioned(table: &Relation) -> Result<()> {
    if !table.is_partitioned() {
        bail!(InvalidObjectDefinition, "table \"{}\" is not partitioned", table.name);
    }
    Ok(())
}

fn check_columns(parent: &Relation, table: &Relation) -> Result<()> {
    let child = &table.name;
    if let Some((_, extra)) =
        table.live_columns().find(|it| table.column_in(parent, it.0).is_none())
    {
        let (name, parent) = (&extra.name, &parent.name);
        bail!(
            DatatypeMismatch,
            "table \"{child}\" contains column \"{name}\" not found in parent \"{parent}\""
        );
    }
    for (_, column) in parent.live_columns() {
        let name = &column.name;
        let Some((_, own)) = table.column_named(name) else {
            bail!(DatatypeMismatch, "child table is missing column \"{name}\"");
        };
        if (own.ty.oid(), own.typmod) != (column.ty.oid(), column.typmod) {
            bail!(
                DatatypeMismatch,
                "child table \"{child}\" has different type for column \"{name}\""
            );
        }
        if column.is_not_null && !own.is_not_null {
            bail!(DatatypeMismatch, "column \"{name}\" in child table must be marked NOT NULL");
        }
        // A partition's own generated column could change the key after a row has been routed.
        if column.is_generated != own.is_generated {
            let not = if own.is_generated { "not " } else { "" };
            bail!(
                DatatypeMismatch,
                "column \"{name}\" in child table must {not}be a generated column"
            );
        }
    }
    Ok(())
}

/// Checks that the table has its parent's checks, and computes generated columns as it does.
fn check_expressions(ddl: &DdlContext, parent: &Relation, table: &Relation) -> Result<()> {
    let catalog = ddl.catalog();
    let binder = ddl.binder(&catalog);
    let bind =
        |it: &Definition, on: &Relation| binder.bind_expression(it, on, ExpressionRole::IndexKey);
    let differs = |theirs: &Definition, own: &Definition| -> Result<bool> {
        Ok(over_row_of(bind(theirs, parent)?, parent, table) != bind(own, table)?)
    };
    for (_, column) in parent.live_columns().filter(|(_, column)| column.is_generated) {
        let name = &column.name;
        let own = table.column_named(name).and_then(|(_, own)| own.default.as_ref());
        if let Some((theirs, own)) = column.default.as_ref().zip(own)
            && differs(theirs, own)?
        {
            bail!(
                DatatypeMismatch,
                "column \"{name}\" in child table has a conflicting generation expression"
            );
        }
    }
    for check in inherit::checks_of(parent) {
        let (name, child) = (&check.name, &table.name);
        let Some(own) = inherit::checks_of(table).iter().find(|own| own.name == *name) else {
            bail!(DatatypeMismatch, "child table is missing constraint \"{name}\"");
        };
        if own.is_unvalidated && !check.is_unvalidated {
            bail!(
                InvalidObjectDefinition,
                "constraint \"{name}\" conflicts with NOT VALID constraint on child table \"{child}\""
            );
        }
        if differs(&check.condition, &own.condition)? {
            bail!(
                DatatypeMismatch,
                "child table \"{child}\" has different definition for check constraint \"{name}\""
            );
        }
    }
    Ok(())
}

/// The table keeps its rows, and what it has inherited becomes its own.
pub fn detach_partition(
    ddl: &DdlContext,
    parent: &Relation,
    name: &[String],
    is_concurrent: bool,
) -> Result<()> {
    if is_concurrent && !ddl.is_alone {
        bail!(
            ActiveSqlTransaction,
            "ALTER TABLE ... DETACH CONCURRENTLY cannot run inside a transaction block"
        );
    }
    check_is_partitioned(parent)?;
    let (table, catalog) = (existing_relation(ddl, name)?, ddl.catalog());
    if table.partitioning.parent != Some(parent.id) {
        let (table, parent) = (&table.name, &parent.name);
        bail!(UndefinedTable, "relation \"{table}\" is not a partition of relation \"{parent}\"");
    }
    for leaf in catalog.leaves(table.id) {
        ddl.host.check_nothing_deferred(leaf.id, "ALTER TABLE")?;
    }
    let indexes = catalog.indexes_on(table.id).map(|(index, _)| index);
    for part in indexes.chain([&table]).filter(|it| it.partitioning.parent.is_some()) {
        unlink(ddl, part.id)?;
    }
    for (child, key) in catalog.references_into(parent.id).filter(|(_, key)| key.is_valid) {
        ddl.host.lock(child, LockMode::ShareRowExclusive, true)?;
        ddl.host.validate_foreign_key(child, key, &*ddl.env).map_err(|error| {
            match error.state {
                SqlState::ForeignKeyViolation => sql_error!(
                    ForeignKeyViolation,
                    "removing partition \"{}\" violates foreign key constraint \"{}\"",
                    table.name,
                    key.name
                ),
                _ => error,
            }
        })?;
    }
    Ok(())
}

/// Makes a table or an index stand alone again.
pub(super) fn unlink(ddl: &DdlContext, id: RelationId) -> Result<()> {
    ddl.edit(id, |it| (it.partitioning.parent, it.partitioning.bound) = (None, None))
}

/// Finds the foreign keys that would outlive a DROP of rows that they may refer to, because they name
/// a table above a dropped partition. Each comes with its table and with that partition.
pub fn keys_losing_rows(
    ddl: &DdlContext,
    doomed: &Doomed,
) -> Vec<(Arc<Relation>, ForeignKey, Arc<Relation>)> {
    let (catalog, mut found) = (ddl.catalog(), Vec::new());
    for partition in doomed.values().filter(|it| it.partitioning.bound.is_some()) {
        let keys = catalog.references_into(partition.id).filter(|(child, key)| {
            !doomed.contains_key(&child.id) && !doomed.contains_key(&key.index)
        });
        found.extend(keys.map(|(child, key)| (child.clone(), key.clone(), partition.clone())));
    }
    found
}
