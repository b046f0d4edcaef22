//! Adding foreign keys, and keeping them true when their tables change.

use std::sync::Arc;

use super::DdlContext;
use super::append_only::check_only_grows;
use super::authorize::require_on;
use super::constraint::check_constraint_name;
use super::names::{derived_name, existing_relation};
use crate::catalog::{
    CheckTiming, ForeignKey, Index, KeyConstraint, Privileges, ReferentialAction, Relation,
};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::expr::{CastContext, can_cast};
use crate::parser::{ForeignKeyAction, ForeignKeyDefinition, LockMode};
use crate::plan::{ColumnId, RelationId};
use crate::types::DataType;

pub fn add_foreign_key(
    ddl: &DdlContext,
    child: &Relation,
    name: Option<String>,
    written: &ForeignKeyDefinition,
) -> Result<()> {
    let ForeignKeyDefinition {
        columns,
        parent,
        referenced,
        on_delete,
        on_update,
        is_match_full,
        is_deferrable,
        is_initially_deferred,
        is_valid,
    } = written;
    let names: Vec<_> = columns.iter().map(String::as_str).collect();
    let name = name.unwrap_or_else(|| derived_name(ddl, child, &names, "fkey").name);
    check_constraint_name(ddl, child, &name)?;

    let parent = existing_relation(ddl, parent)?;
    require_on(ddl, &parent, Privileges::REFERENCES)?;
    if parent.as_table().is_none() {
        bail!(WrongObjectType, "referenced relation \"{}\" is not a table", parent.name);
    }
    parent.check_is_local("reference")?;
    if ddl.is_temporary(child) != ddl.is_temporary(&parent) {
        let kind = if ddl.is_temporary(child) { "temporary" } else { "permanent" };
        bail!(
            InvalidTableDefinition,
            "constraints on {kind} tables may reference only {kind} tables"
        );
    }
    ddl.host.lock(&parent, LockMode::ShareRowExclusive, true)?;
    let columns = column_ids(child, columns)?;
    let referenced = column_ids(&parent, referenced)?;
    let (index, referenced) = referenced_key(ddl, &parent, referenced)?;
    if columns.len() != referenced.len() {
        bail!(
            InvalidForeignKey,
            "number of referencing and referenced columns for foreign key disagree"
        );
    }
    let key = ForeignKey {
        name,
        columns,
        parent: parent.id,
        referenced,
        index,
        on_delete: action(*on_delete),
        on_update: action(*on_update),
        is_full: *is_match_full,
        timing: match (is_deferrable, is_initially_deferred) {
            (_, true) => CheckTiming::InitiallyDeferred,
            (true, false) => CheckTiming::InitiallyImmediate,
            (false, false) => CheckTiming::NotDeferrable,
        },
        is_valid: *is_valid,
        comment: None,
    };
    check_foreign_key(ddl, child, &key)?;
    ddl.edit_table(child.id, |table| table.foreign_keys.push(key))?;
    check_only_grows(&*ddl.relation(child.id)?)
}

/// Finds the parent's unique index over exactly these columns, or its primary key if there are
/// none. Returns the index and the referenced columns.
fn referenced_key(
    ddl: &DdlContext,
    parent: &Relation,
    columns: Vec<ColumnId>,
) -> Result<(RelationId, Vec<ColumnId>)> {
    let (catalog, name) = (ddl.catalog(), &parent.name);
    let keys = |index: &Index| -> Vec<_> { index.key_columns().map(|(id, _)| id).collect() };
    let mut unique = (catalog.indexes_on(parent.id))
        .filter(|(it, index)| it.is_published && index.is_unique && it.definitions().is_empty())
        .filter(|(it, _)| catalog.covers_all_partitions(it));
    if columns.is_empty() {
        let primary = unique.find(|(_, it)| it.constraint == Some(KeyConstraint::PrimaryKey));
        return primary.map(|(it, index)| (it.id, keys(index))).ok_or_else(|| {
            sql_error!(UndefinedObject, "there is no primary key for referenced table \"{name}\"")
        });
    }
    let covers = |keys: Vec<ColumnId>| {
        keys.len() == columns.len()
            && keys.iter().all(|key| columns.contains(key))
            && columns.iter().all(|column| keys.contains(column))
    };
    match unique.find(|(_, index)| covers(keys(index))) {
        Some((index, _)) => Ok((index.id, columns)),
        None => bail!(
            InvalidForeignKey,
            "there is no unique constraint matching given keys for referenced table \"{name}\""
        ),
    }
}

/// Checks the key's types and, unless the key is NOT VALID, the existing rows.
pub fn check_foreign_key(ddl: &DdlContext, child: &Relation, key: &ForeignKey) -> Result<()> {
    let parent = ddl.relation(key.parent)?;
    for (own, theirs) in key.columns.iter().zip(&key.referenced) {
        let own = &child.columns[usize::from(own.0)];
        let theirs = &parent.columns[usize::from(theirs.0)];
        let (from, to) = (own.ty, theirs.ty);
        if widest_of_kind(from.base()) == widest_of_kind(to.base()) {
            continue;
        }
        let is_comparable = can_cast(from, to, CastContext::Implicit);
        refuse(is_comparable, &format!("a foreign key from {from} to {to}"))?;
        let error = sql_error!(
            DatatypeMismatch,
            "foreign key constraint \"{}\" cannot be implemented",
            key.name
        );
        return Err(error.with_detail(format!(
            "Key columns \"{}\" and \"{}\" are of incompatible types: {from} and {to}.",
            own.name, theirs.name
        )));
    }
    if !key.is_valid {
        return Ok(());
    }
    for table in [child, &parent] {
        ddl.host.lock(table, LockMode::ShareRowExclusive, true)?;
    }
    ddl.host.validate_foreign_key(child, key, &*ddl.env)
}

pub fn validate_foreign_key(ddl: &DdlContext, table: &Relation, name: &str) -> Result<()> {
    let mut keys = table.foreign_keys().to_vec();
    for key in keys.iter_mut().filter(|key| key.name == name && !key.is_valid) {
        key.is_valid = true;
        check_foreign_key(ddl, table, key)?;
    }
    ddl.edit_table(table.id, |table| table.foreign_keys = keys)
}

/// Checks the keys on a column again after a change of its type, which may change its values.
pub fn recheck_foreign_keys(ddl: &DdlContext, table: RelationId, column: ColumnId) -> Result<()> {
    let (catalog, table) = (ddl.catalog(), ddl.relation(table)?);
    let outward = table.foreign_keys().iter().filter(|key| key.columns.contains(&column));
    let inward = catalog.references_to(table.id).filter(|it| it.1.referenced.contains(&column));
    let mut keys = outward.map(|key| (&table, key)).chain(inward);
    keys.try_for_each(|(child, key)| check_foreign_key(ddl, child, key))
}

/// Returns the tables that TRUNCATE empties. A table can only be emptied with all that reference
/// it.
pub fn with_referencing_tables(
    ddl: &DdlContext,
    mut tables: Vec<Arc<Relation>>,
    cascade: bool,
) -> Result<Vec<Arc<Relation>>> {
    let (catalog, mut next) = (ddl.catalog(), 0);
    while let Some(parent) = tables.get(next).cloned() {
        next += 1;
        for (child, _) in catalog.references_into(parent.id) {
            if tables.iter().any(|table| table.id == child.id) {
                continue;
            }
            if !cascade {
                return Err(still_referenced(&child.name, &parent.name));
            }
            let name = &child.name;
            ddl.notice(sql_error!(SuccessfulCompletion, "truncate cascades to table \"{name}\""));
            tables.extend(catalog.with_descendants(child.id).into_iter().cloned());
        }
    }
    Ok(tables)
}

fn still_referenced(child: &str, parent: &str) -> Error {
    sql_error!(
        FeatureNotSupported,
        "cannot truncate a table referenced in a foreign key constraint"
    )
    .with_detail(format!("Table \"{child}\" references \"{parent}\"."))
    .with_hint(format!("Truncate table \"{child}\" at the same time, or use TRUNCATE ... CASCADE."))
}

/// Types with the same result here encode equal values alike, so a foreign key may join them.
fn widest_of_kind(ty: DataType) -> DataType {
    match ty {
        DataType::Int2 | DataType::Int4 => DataType::Int8,
        DataType::Varchar => DataType::Text,
        other => other,
    }
}

fn column_ids(table: &Relation, names: &[String]) -> Result<Vec<ColumnId>> {
    let id = |name: &String| match table.column_named(name) {
        Some((id, _)) => Ok(id),
        None => bail!(
            UndefinedColumn,
            "column \"{name}\" referenced in foreign key constraint does not exist"
        ),
    };
    names.iter().map(id).collect()
}

fn action(written: ForeignKeyAction) -> ReferentialAction {
    match written {
        ForeignKeyAction::NoAction => ReferentialAction::NoAction,
        ForeignKeyAction::Restrict => ReferentialAction::Restrict,
        ForeignKeyAction::Cascade => ReferentialAction::Cascade,
        ForeignKeyAction::SetNull => ReferentialAction::SetNull,
        ForeignKeyAction::SetDefault => ReferentialAction::SetDefault,
    }
}

/// Runs ENABLE or DISABLE TRIGGER ALL, by which fixtures and dumps load tables in any order. The
/// rows that are written meanwhile are never checked.
pub fn switch_foreign_keys(ddl: &DdlContext, table: &Relation, are_enabled: bool) -> Result<()> {
    let is_referenced = ddl.catalog().references_into(table.id).next().is_some();
    if is_referenced || !table.foreign_keys().is_empty() {
        ddl.with_authority(|user| user.require_superuser("enable or disable foreign keys"))?;
    } else if !are_enabled {
        // The table's owner must not get around a foreign key that is added later.
        return Ok(());
    }
    ddl.edit_table(table.id, |table| table.ignores_foreign_keys = !are_enabled)
}
