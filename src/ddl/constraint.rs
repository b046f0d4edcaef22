//! Constraints. A unique or a primary key is an index of the same name.

use std::sync::Arc;

use sqlparser::ast;

use super::DdlContext;
use super::alter::rename_relation;
use super::alter_table::drop_parts;
use super::drop::Removal;
use super::foreign_key::{add_foreign_key, validate_foreign_key};
use super::key::{add_key, adopt_index, key_definition};
use super::names::derived_name;
use super::rows::all_rows_satisfy;
use crate::binder::ExpressionRole;
use crate::catalog::{Check, IndexKey, KeyConstraint, Relation, RelationKind};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::Expr;
use crate::parser::{ConstraintDefinition, ConstraintRule};
use crate::plan::{ColumnId, RelationId};
use crate::txn::holds_unless_false;

/// `is_new` is set within CREATE TABLE, where a primary key also becomes the storage key.
pub fn add_constraint(
    ddl: &DdlContext,
    table: RelationId,
    constraint: &ConstraintDefinition,
    is_new: bool,
) -> Result<()> {
    let table = ddl.relation(table)?;
    let name = constraint.name.clone();
    match &constraint.rule {
        ConstraintRule::Check { condition, is_valid } => {
            add_check(ddl, &table, name, condition, *is_valid)
        }
        ConstraintRule::Key { is_primary, columns, nulls_collide } => {
            let mut key = key_definition(&table, key_kind(*is_primary), columns)?;
            key.index.nulls_collide = *nulls_collide;
            key.index.is_storage_key = is_new && *is_primary;
            add_key(ddl, &table, name, key)
        }
        ConstraintRule::Foreign(key) => add_foreign_key(ddl, &table, name, key),
        ConstraintRule::UsingIndex { .. } if is_new => {
            Err(Error::unsupported("USING INDEX in CREATE TABLE"))
        }
        ConstraintRule::UsingIndex { is_primary, index } => {
            adopt_index(ddl, &table, name, key_kind(*is_primary), index)
        }
    }
}

fn add_check(
    ddl: &DdlContext,
    table: &Relation,
    name: Option<String>,
    expr: &ast::Expr,
    is_valid: bool,
) -> Result<()> {
    let catalog = ddl.catalog();
    let (bound, condition) =
        ddl.binder(&catalog).define_expression(expr, table, ExpressionRole::Check)?;
    let name = name.unwrap_or_else(|| {
        let read =
            bound.columns().into_iter().map(|position| table.columns[position].name.as_str());
        let read: Vec<_> = read.collect();
        derived_name(ddl, table, if read.len() == 1 { &read } else { &[] }, "check").name
    });
    check_constraint_name(ddl, table, &name)?;
    if is_valid {
        check_rows(ddl, table, &name, &bound)?;
    }
    let check = Check { name, condition, is_unvalidated: !is_valid, comment: None };
    ddl.edit_table(table.id, |table| table.checks.push(check))
}

pub fn check_rows(ddl: &DdlContext, table: &Relation, name: &str, condition: &Expr) -> Result<()> {
    if !all_rows_satisfy(ddl, table, |row| holds_unless_false(condition, row, &*ddl.env))? {
        let error = sql_error!(
            CheckViolation,
            "check constraint \"{name}\" of relation \"{}\" is violated by some row",
            table.name
        );
        return Err(error.with_constraint(&table.name, name));
    }
    Ok(())
}

pub fn validate_constraint(ddl: &DdlContext, table: &Relation, name: &str) -> Result<()> {
    check_has_constraint(ddl, table, name)?;
    if key_constraint(ddl, table, name).is_some() {
        bail!(
            WrongObjectType,
            "constraint \"{name}\" of relation \"{}\" is not a foreign key or check constraint",
            table.name
        );
    }
    let mut checks = table.as_table().into_iter().flat_map(|table| &table.checks);
    let Some(check) = checks.find(|check| check.name == name) else {
        return validate_foreign_key(ddl, table, name);
    };
    if check.is_unvalidated {
        let (catalog, role) = (ddl.catalog(), ExpressionRole::Check);
        let condition = ddl.binder(&catalog).bind_expression(&check.condition, table, role)?;
        check_rows(ddl, table, name, &condition)?;
    }
    ddl.edit_table(table.id, |table| {
        let named = table.checks.iter_mut().filter(|check| check.name == name);
        named.for_each(|check| check.is_unvalidated = false);
    })
}

pub fn comment_on_constraint(
    ddl: &DdlContext,
    table: &Relation,
    name: &str,
    comment: Option<String>,
) -> Result<()> {
    check_has_constraint(ddl, table, name)?;
    if let Some(index) = key_constraint(ddl, table, name) {
        return ddl.edit(index.id, |relation| {
            if let RelationKind::Index(index) = &mut relation.kind {
                index.constraint_comment = comment;
            }
        });
    }
    ddl.edit_table(table.id, |table| {
        let checks = table.checks.iter_mut().map(|it| (&it.name, &mut it.comment));
        let keys = table.foreign_keys.iter_mut().map(|it| (&it.name, &mut it.comment));
        if let Some((_, slot)) = checks.chain(keys).find(|(own, _)| *own == name) {
            *slot = comment;
        }
    })
}

pub fn set_not_null(ddl: &DdlContext, table: RelationId, column: ColumnId) -> Result<()> {
    let (table, position) = (ddl.relation(table)?, usize::from(column.0));
    if !all_rows_satisfy(ddl, &table, |row| Ok(!row[position].is_null()))? {
        let (column, table) = (&table.columns[position].name, &table.name);
        bail!(NotNullViolation, "column \"{column}\" of relation \"{table}\" contains null values");
    }
    ddl.edit_column(table.id, column, |column| column.is_not_null = true)
}

pub fn drop_constraint(
    ddl: &DdlContext,
    table: &Relation,
    name: &str,
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    if let Some(index) = key_constraint(ddl, table, name) {
        let subject = format!("constraint {name} on {}", ddl.describe(table));
        let kind = index.as_index().and_then(|index| index.constraint);
        let uses_key = |view: &Relation| {
            let mut resolved_names =
                view.query().into_iter().flat_map(|query| &query.resolved_names);
            kind == Some(KeyConstraint::PrimaryKey)
                && resolved_names.any(|resolved| resolved.relation == table.id && resolved.uses_key)
        };
        let catalog = ddl.catalog();
        let views = catalog.dependents(table.id).filter(|it| it.is_published && uses_key(it));
        let dependents = views.map(|view| (view.clone(), subject.clone())).collect();
        let removal = Removal {
            subjects: vec![subject],
            relations: vec![index],
            dependents,
            ..Removal::default()
        };
        drop_parts(ddl, table, removal, cascade)
    } else if ddl.catalog().has_constraint(table, name) {
        ddl.edit_table(table.id, |table| {
            table.checks.retain(|check| check.name != name);
            table.foreign_keys.retain(|key| key.name != name);
        })
    } else {
        ddl.skip_if(if_exists, no_constraint(table, name))
    }
}

pub fn rename_constraint(ddl: &DdlContext, table: &Relation, from: &str, to: &str) -> Result<()> {
    check_has_constraint(ddl, table, from)?;
    if let Some(index) = key_constraint(ddl, table, from) {
        return rename_relation(ddl, &index, to);
    }
    check_constraint_name(ddl, table, to)?;
    ddl.edit_table(table.id, |table| {
        let checks = table.checks.iter_mut().map(|check| &mut check.name);
        let names = checks.chain(table.foreign_keys.iter_mut().map(|key| &mut key.name));
        names.filter(|name| *name == from).for_each(|name| *name = to.to_owned());
    })
}

fn check_has_constraint(ddl: &DdlContext, table: &Relation, name: &str) -> Result<()> {
    if ddl.catalog().has_constraint(table, name) { Ok(()) } else { Err(no_constraint(table, name)) }
}

/// Returns the columns of the primary key, if there is one.
pub fn primary_key_of(ddl: &DdlContext, table: RelationId) -> Option<Vec<IndexKey>> {
    let catalog = ddl.catalog();
    let mut indexes = catalog.indexes_on(table).map(|(_, index)| index);
    let index = indexes.find(|index| index.constraint == Some(KeyConstraint::PrimaryKey))?;
    Some(index.keys.iter().map(|(key, _)| key.clone()).collect())
}

pub fn key_constraint(ddl: &DdlContext, table: &Relation, name: &str) -> Option<Arc<Relation>> {
    let catalog = ddl.catalog();
    let mut indexes = catalog.indexes_on(table.id);
    let found = indexes.find(|(it, index)| it.name == name && index.constraint.is_some());
    found.map(|(relation, _)| relation.clone())
}

pub fn check_constraint_name(ddl: &DdlContext, table: &Relation, name: &str) -> Result<()> {
    if ddl.catalog().has_constraint(table, name) {
        let table = &table.name;
        bail!(DuplicateObject, "constraint \"{name}\" for relation \"{table}\" already exists");
    }
    Ok(())
}

fn key_kind(is_primary: bool) -> KeyConstraint {
    if is_primary { KeyConstraint::PrimaryKey } else { KeyConstraint::Unique }
}

fn no_constraint(table: &Relation, name: &str) -> Error {
    let table = &table.name;
    sql_error!(UndefinedObject, "constraint \"{name}\" of relation \"{table}\" does not exist")
}
