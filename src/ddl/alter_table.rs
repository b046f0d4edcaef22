//! ALTER TABLE.
//!
//! Stored rows are left alone where possible: a new column has a value for the rows that lack it,
//! and a dropped column keeps its position. Views and indexes know columns by id, and so stay
//! intact.

use std::sync::Arc;

use sqlparser::ast;

use super::DdlContext;
use super::alter::{rename_column, rename_relation, swap_names};
use super::column::{DefaultValue, check_columns, new_column, reread_labels, set_default};
use super::constraint::{
    add_constraint, drop_constraint, primary_key_of, rename_constraint, set_not_null,
    validate_constraint,
};
use super::drop::{Removal, remove_relations};
use super::foreign_key::{recheck_foreign_keys, switch_foreign_keys};
use super::generated::generated_from;
use super::identity::change_identity;
use super::index::IndexDefinition;
use super::index_form::check_key_type;
use super::names::{check_kind, column_of, describe_column, find_owned, no_relation};
use super::options::{change_options, check_hint};
use super::owner::alter_owner;
use super::partition::{
    alter_with_partitions, attach_partition, check_is_not_in_key, detach_partition,
};
use super::retention::{check_retention, release_column};
use super::retype::{retype_views, used_by, views_to_retype};
use super::rows::rewrite_rows;
use super::view::feeds_a_job;
use crate::binder::ExpressionRole;
use crate::catalog::{Column, IndexKey, Relation, RelationKind};
use crate::error::{Result, bail, refuse, sql_error};
use crate::expr::{CastContext, Expr, ExprKind, Volatility, can_cast};
use crate::parser::{
    AlterTable, ColumnChange, ColumnDefinition, ConstraintDefinition, ConstraintRule,
    IdentityChange, ObjectKind, Refusable, TableChange,
};
use crate::plan::{ColumnId, RelationId};
use crate::types::{DataType, Typmod};

pub fn alter_table(ddl: &DdlContext, statement: &AlterTable) -> Result<()> {
    let AlterTable { name, if_exists, is_only, changes } = statement;
    let Some(table) = find_owned(ddl, name, *if_exists, no_relation)? else { return Ok(()) };
    ddl.lock_exclusively(&table)?;
    ddl.host.check_nothing_deferred(table.id, "ALTER TABLE")?;
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|change| pass(change));
    changes.into_iter().try_for_each(|change| {
        alter_with_partitions(ddl, &*ddl.relation(table.id)?, change, *is_only)
    })
}

pub fn apply_change(
    ddl: &DdlContext,
    table: &Relation,
    change: &Refusable<TableChange>,
) -> Result<()> {
    use TableChange::*;
    let change = change.get();
    // These changes apply to relations of any kind.
    if !matches!(change, Ok(Rename(_) | RenameColumn { .. } | OwnerTo(_) | Storage(_) | Options(_)))
    {
        check_kind(table, ObjectKind::Table)?;
        if !matches!(change, Ok(SwapWith(_))) {
            table.check_is_local("alter")?;
        }
    }
    match change? {
        Rename(name) => rename_relation(ddl, table, name.get()?),
        RenameColumn { from, to } => rename_column(ddl, table, from, to),
        OwnerTo(owner) => alter_owner(ddl, table, owner),
        SwapWith(other) => swap_names(ddl, table, other),
        AddColumn { column, if_not_exists } => add_column(ddl, table, column, *if_not_exists),
        DropColumn { column, if_exists, cascade } => match column_of(table, column) {
            Ok(column) => drop_column(ddl, table, column, *cascade),
            Err(missing) => ddl.skip_if(*if_exists, missing),
        },
        AlterColumn { column, change } => {
            alter_column(ddl, table, column_of(table, column)?, change.get()?)
        }
        AddConstraint(constraint) => add_constraint(ddl, table.id, constraint, false),
        DropConstraint { name, if_exists, cascade } => {
            drop_constraint(ddl, table, name, *if_exists, *cascade)
        }
        RenameConstraint { from, to } => rename_constraint(ddl, table, from, to),
        AllTriggers { are_enabled } => switch_foreign_keys(ddl, table, *are_enabled),
        ValidateConstraint(name) => validate_constraint(ddl, table, name),
        AttachPartition { table: name, bound } => attach_partition(ddl, table, name, bound),
        DetachPartition { table: name, is_concurrent } => {
            detach_partition(ddl, table, name, *is_concurrent)
        }
        Options(change) => change_options(ddl, table, change),
        Storage(hint) => check_hint(ddl, table, hint),
        SetLogging => Ok(()),
    }
}

fn add_column(
    ddl: &DdlContext,
    table: &Relation,
    column: &ColumnDefinition,
    if_not_exists: bool,
) -> Result<()> {
    if let Err(taken) = check_column_name(table, &column.name) {
        return ddl.skip_if(if_not_exists, taken);
    }
    let definition = new_column(ddl, &table.name, column)?;
    let column = ColumnId(table.columns.len() as u16);
    ddl.edit(table.id, |table| table.columns.push(definition.column))?;
    check_columns(&ddl.relation(table.id)?.columns)?;
    definition.default.iter().try_for_each(|it| set_default(ddl, table.id, column, it))?;
    fill_column(ddl, table.id, column)?;
    definition.constraints.iter().try_for_each(|it| add_constraint(ddl, table.id, it, false))
}

/// Gives the existing rows their values of a column that has just been added.
pub fn fill_column(ddl: &DdlContext, id: RelationId, column: ColumnId) -> Result<()> {
    let (table, position) = (ddl.relation(id)?, usize::from(column.0));
    let Column { ty, is_not_null, is_generated, ref default, .. } = table.columns[position];
    let mut may_have_nulls = true;
    if default.is_some() || ty.has_domain() {
        let defaults = ddl.binder(&ddl.catalog()).defaults(&table)?;
        let default = &defaults[position];
        if is_generated {
            rewrite_rows(ddl, table.id, |_| Ok(()))?;
        } else if default.volatility() == Volatility::Volatile
            // A domain may refuse its default, which is an error only if the table has rows.
            || (ty.has_domain() && default.eval(&[], &*ddl.env).is_err())
        {
            rewrite_rows(ddl, table.id, |row| {
                default.eval(&[], &*ddl.env).map(|v| row[position] = v)
            })?;
        } else {
            let value = default.eval(&[], &*ddl.env)?;
            may_have_nulls = value.is_null();
            ddl.edit_column(table.id, column, |column| column.missing = value)?;
        }
    }
    if is_not_null && may_have_nulls {
        set_not_null(ddl, table.id, column)?;
    }
    Ok(())
}

pub fn drop_column(
    ddl: &DdlContext,
    table: &Relation,
    column: ColumnId,
    cascade: bool,
) -> Result<()> {
    check_is_not_in_key(table, column, "drop")?;
    let position = usize::from(column.0);
    let subject = format!("column {} of {}", table.columns[position].name, ddl.describe(table));
    if let Some(generated) = generated_from(table, column).first() {
        if !cascade {
            bail!(
                DependentObjectsStillExist,
                "cannot drop {subject} because other objects depend on it"
            );
        }
        drop_column(ddl, table, *generated, true)?;
        return drop_column(ddl, &*ddl.relation(table.id)?, column, true);
    }
    release_column(ddl, table, column, cascade)?;
    let mut removal = Removal::default();
    for user in users_of(ddl, table, column) {
        match user.parent() {
            Some(_) => removal.relations.push(user),
            None => removal.dependents.push((user, subject.clone())),
        }
    }
    for function in ddl.catalog().functions() {
        if function.relations().any(|(id, used)| id == table.id && used.contains(&column)) {
            removal.functions.dependents.push((function.id, subject.clone()));
        }
    }
    removal.subjects.push(subject);
    let checks = ddl.binder(&ddl.catalog()).write_target(table)?.checks;
    let reads_column = |name: &str| {
        checks.iter().any(|(other, check)| other == name && check.columns().contains(&position))
    };
    ddl.edit_table(table.id, |table| {
        table.checks.retain(|check| !reads_column(&check.name));
        table.foreign_keys.retain(|key| !key.columns.contains(&column));
    })?;
    let name = format!("........pg.dropped.{}........", position + 1);
    let dropped = Column { is_dropped: true, ..Column::new(name, DataType::Int4, Typmod::NONE) };
    ddl.edit_column(table.id, column, |column| *column = dropped)?;
    drop_parts(ddl, table, removal, cascade)
}

/// Removes indexes or sequences of a table. If its storage key goes, row ids take over.
pub fn drop_parts(
    ddl: &DdlContext,
    table: &Relation,
    removal: Removal,
    cascade: bool,
) -> Result<()> {
    let mut indexes = removal.relations.iter().filter_map(|part| part.as_index());
    let loses_key = indexes.any(|index| index.is_storage_key);
    remove_relations(ddl, removal, cascade)?;
    if !loses_key {
        return Ok(());
    }
    // The plans of materialized views rely on the key being unique.
    refuse(feeds_a_job(ddl, table.id), "dropping the primary key under a materialized view")?;
    ddl.edit_table(table.id, |table| (table.key.columns, table.key.is_unique) = (vec![], false))?;
    rewrite_rows(ddl, table.id, |_| Ok(()))
}

fn alter_column(
    ddl: &DdlContext,
    table: &Relation,
    id: ColumnId,
    change: &ColumnChange,
) -> Result<()> {
    use ColumnChange::*;
    let column = &table.columns[usize::from(id.0)];
    let subject = describe_column(table, column);
    match change {
        SetDefault(_) | DropDefault | DropNotNull if column.identity.is_some() => {
            bail!(SyntaxError, "{subject} is an identity column")
        }
        SetDefault(_) | DropDefault if column.is_generated => {
            bail!(SyntaxError, "{subject} is a generated column")
        }
        SetDefault(value) => set_default(ddl, table.id, id, &DefaultValue::Expression(value)),
        DropDefault => ddl.edit_column(table.id, id, |column| column.default = None),
        SetNotNull => set_not_null(ddl, table.id, id),
        DropNotNull => {
            if primary_key_of(ddl, table.id).is_some_and(|key| key.contains(&IndexKey::Column(id)))
            {
                bail!(InvalidTableDefinition, "column \"{}\" is in a primary key", column.name);
            }
            ddl.edit_column(table.id, id, |column| column.is_not_null = false)
        }
        SetType { data_type, using } => retype_column(ddl, table, id, data_type, using.as_deref()),
        Identity(change) => change_identity(ddl, table, id, change),
    }
}

fn retype_column(
    ddl: &DdlContext,
    table: &Relation,
    id: ColumnId,
    data_type: &ast::DataType,
    using: Option<&ast::Expr>,
) -> Result<()> {
    let (catalog, position) = (ddl.catalog(), usize::from(id.0));
    let binder = ddl.binder(&catalog);
    let (ty, typmod) = binder.bind_type(data_type)?;
    let old = &table.columns[position];
    let is_read = !generated_from(table, id).is_empty();
    refuse(is_read, "altering the type of a column that is used by a generated column")?;
    let value = match using {
        Some(expr) => binder.define_expression(expr, table, ExpressionRole::IndexKey)?.0,
        None => Expr::column(position, old.ty),
    };
    if !can_cast(value.ty, ty, CastContext::Assignment) {
        let name = &old.name;
        let error = sql_error!(
            DatatypeMismatch,
            "column \"{name}\" cannot be cast automatically to type {ty}"
        );
        return Err(error.with_hint("You might need to specify USING, with an explicit cast."));
    }
    let fitted = if ty.has_domain() { ty.domain_typmod() } else { typmod };
    let kind = ExprKind::Cast { arg: value.into(), typmod: fitted, is_explicit: false };
    let value = binder.checked(Expr { kind, ty })?;
    let new = Column { ty, typmod, ..old.clone() };
    let views = views_to_retype(ddl, table, id)?;
    for user in users_of(ddl, table, id) {
        retype_in(ddl, &user, id, &new)?;
    }
    ddl.edit_column(table.id, id, |column| *column = new)?;
    if old.ty.enum_within() != ty.enum_within() {
        reread_labels(ddl, table.id, id)?;
    }
    let retyped = ddl.relation(table.id)?;
    check_columns(&retyped.columns)?;
    check_retention(&retyped)?;
    retype_views(ddl, table.id, &views)?;
    ddl.binder(&ddl.catalog()).defaults(&retyped)?;
    rewrite_rows(ddl, table.id, |row| {
        value.eval(row, &*ddl.env).map(|value| row[position] = value)
    })?;
    recheck_foreign_keys(ddl, table.id, id)
}

/// Passes a change of type on to a relation that uses the column. A plain index can follow it, but
/// the entries of any other would change their meaning. The caller sees to the views.
fn retype_in(ddl: &DdlContext, user: &Relation, id: ColumnId, column: &Column) -> Result<()> {
    match &user.kind {
        RelationKind::Sequence(_) | RelationKind::View(_) | RelationKind::MaterializedView(_) => {
            Ok(())
        }
        RelationKind::Index(index) if user.definitions().is_empty() => {
            let keys = index.keys.iter().enumerate();
            for (place, _) in keys.filter(|(_, (key, _))| *key == IndexKey::Column(id)) {
                check_key_type(&ddl.catalog(), &index.form, place, column.ty)?;
            }
            ddl.edit(user.id, |relation| {
                let keys = index.keys.iter().zip(&mut relation.columns);
                for (_, key) in keys.filter(|((key, _), _)| *key == IndexKey::Column(id)) {
                    *key = IndexDefinition::key_column(column);
                }
            })
        }
        _ => Err(used_by(ddl, user)),
    }
}

/// Returns the views and indexes that read a column, and the sequences that it owns.
pub fn users_of(ddl: &DdlContext, table: &Relation, column: ColumnId) -> Vec<Arc<Relation>> {
    let uses = |user: &Relation| match &user.kind {
        RelationKind::Sequence(sequence) => sequence.owned_by == Some((table.id, column)),
        _ => (user.dependencies().iter())
            .any(|(relation, columns)| *relation == table.id && columns.contains(&column)),
    };
    let catalog = ddl.catalog();
    catalog.dependents(table.id).filter(|it| it.is_published && uses(it)).cloned().collect()
}

/// Orders the changes of one statement. As in PostgreSQL, drops go first and new constraints last.
fn pass(change: &Refusable<TableChange>) -> u8 {
    use ColumnChange::*;
    use TableChange::*;
    match change.get() {
        Ok(DropColumn { .. } | DropConstraint { .. }) => 0,
        Ok(AlterColumn { column: _, change }) => match change.get() {
            Ok(DropDefault | DropNotNull | Identity(IdentityChange::Drop { .. })) => 0,
            Ok(SetType { .. }) => 1,
            Ok(Identity(_)) => 4,
            _ => 3,
        },
        Ok(AddColumn { .. }) => 2,
        Ok(AddConstraint(ConstraintDefinition { rule: ConstraintRule::Foreign(_), .. })) => 5,
        _ => 4,
    }
}

pub fn check_column_name(relation: &Relation, name: &str) -> Result<()> {
    if relation.column_named(name).is_some() {
        let relation = &relation.name;
        bail!(DuplicateColumn, "column \"{name}\" of relation \"{relation}\" already exists");
    }
    Ok(())
}
