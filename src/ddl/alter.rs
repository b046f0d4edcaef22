//! What can be done to a relation of any kind: renaming it, moving it, and commenting on it.

use std::sync::Arc;

use super::DdlContext;
use super::alter_table::check_column_name;
use super::authorize::require_on_schema;
use super::constraint::comment_on_constraint;
use super::names::{
    QualifiedName, check_kind, check_names_no_type, claim_name, column_of, find_owned, no_relation,
    owned_relation, resolve_new_name,
};
use super::options::{change_options, check_hint};
use super::owner::alter_owner;
use super::partition::attach_index;
use super::schema::{alter_schema, owned_schema};
use super::sequence::alter_sequence;
use super::types::comment_on_check;
use crate::catalog::{Privileges, Relation, Schema};
use crate::error::{Error, Result, bail};
use crate::parser::{AlterAction, CommentTarget, LockMode, ObjectKind, is_temporary_name};

pub fn alter_object(
    ddl: &DdlContext,
    kind: ObjectKind,
    name: &[String],
    if_exists: bool,
    action: &AlterAction,
) -> Result<()> {
    if kind == ObjectKind::Schema {
        return alter_schema(ddl, name, action);
    }
    let Some(relation) = find_owned(ddl, name, if_exists, no_relation)? else { return Ok(()) };
    // As in PostgreSQL, ALTER TABLE takes any relation.
    if kind != ObjectKind::Table {
        check_kind(&relation, kind)?;
    }
    ddl.lock_exclusively(&relation)?;
    match action {
        AlterAction::Rename(name) => rename_relation(ddl, &relation, name),
        AlterAction::RenameColumn { from, to } => rename_column(ddl, &relation, from, to),
        AlterAction::SetSchema(schema) => set_schema(ddl, &relation, schema),
        AlterAction::OwnerTo(role) => alter_owner(ddl, &relation, role),
        AlterAction::SwapWith(other) => swap_names(ddl, &relation, other),
        AlterAction::AttachPartition(index) => attach_index(ddl, &relation, index),
        AlterAction::Options(change) => change_options(ddl, &relation, change),
        AlterAction::Hint(hint) => check_hint(ddl, &relation, hint),
        AlterAction::Sequence(options) => alter_sequence(ddl, &relation, options),
        AlterAction::SetRateLimit(_)
        | AlterAction::SetMaxLag(_)
        | AlterAction::SetParallelism { .. } => {
            Err(Error::unsupported(format!("a job setting on {}", ddl.describe(&relation))))
        }
    }
}

pub fn rename_relation(ddl: &DdlContext, relation: &Relation, name: &str) -> Result<()> {
    require_on_schema(ddl, relation.schema, Privileges::CREATE)?;
    claim_name(ddl, &QualifiedName { schema: relation.schema, name: name.to_owned() }, false)?;
    check_names_no_type(ddl, relation, relation.schema, name)?;
    ddl.edit(relation.id, |relation| relation.name = name.to_owned())
}

pub fn rename_column(ddl: &DdlContext, relation: &Relation, from: &str, to: &str) -> Result<()> {
    let column = column_of(relation, from)?;
    check_column_name(relation, to)?;
    ddl.edit_column(relation.id, column, |column| column.name = to.to_owned())
}

/// Exchanges two names. Dependents stay with the relation that they were made on.
pub fn swap_names(ddl: &DdlContext, relation: &Relation, other: &[String]) -> Result<()> {
    let other = owned_relation(ddl, other)?;
    if other.noun() != relation.noun() || other.schema != relation.schema {
        bail!(
            WrongObjectType,
            "cannot swap {} with {}: they must be of one kind and in one schema",
            ddl.describe(relation),
            ddl.describe(&other)
        );
    }
    let catalog = ddl.catalog();
    let is_creating =
        |view: &&Relation| catalog.job(view.id).is_some_and(|job| job.is_first_backfill());
    // Readers of the other name would get errors, which a swap is there to prevent.
    if let Some(view) = [relation, &other].into_iter().find(is_creating) {
        bail!(ObjectNotInPrerequisiteState, "{} is still being created", ddl.describe(view));
    }
    ddl.lock_exclusively(&other)?;
    ddl.edit(relation.id, |relation| relation.name.clone_from(&other.name))?;
    ddl.edit(other.id, |other| other.name.clone_from(&relation.name))
}

fn set_schema(ddl: &DdlContext, relation: &Relation, schema: &str) -> Result<()> {
    if relation.parent().is_some() {
        let part = ddl.describe(relation);
        return Err(Error::unsupported(format!("moving {part} apart from its table")));
    }
    let name = [schema.to_owned(), relation.name.clone()];
    if ddl.is_temporary(relation) || is_temporary_name(&name) {
        bail!(FeatureNotSupported, "cannot move objects into or out of temporary schemas");
    }
    let new_name = resolve_new_name(ddl, &name)?;
    let catalog = ddl.catalog();
    let mut pending = if new_name.schema == relation.schema { vec![] } else { vec![relation] };
    while let Some(moved) = pending.pop() {
        claim_name(
            ddl,
            &QualifiedName { schema: new_name.schema, name: moved.name.clone() },
            false,
        )?;
        check_names_no_type(ddl, moved, new_name.schema, &moved.name)?;
        ddl.edit(moved.id, |moved| moved.schema = new_name.schema)?;
        let parts = catalog.dependents(moved.id).filter(|it| it.parent() == Some(moved.id));
        pending.extend(parts.map(Arc::as_ref));
    }
    Ok(())
}

pub fn set_comment(
    ddl: &DdlContext,
    target: &CommentTarget,
    comment: Option<String>,
) -> Result<()> {
    match target {
        CommentTarget::Object(ObjectKind::Schema, name) => {
            let schema = Arc::unwrap_or_clone(owned_schema(ddl, name)?);
            ddl.stage(Schema { comment, ..schema });
            Ok(())
        }
        CommentTarget::Object(kind, name) => {
            let relation = owned_relation(ddl, name)?;
            check_kind(&relation, *kind)?;
            lock_against_ddl(ddl, &relation)?;
            ddl.edit(relation.id, |relation| relation.comment = comment)
        }
        CommentTarget::Column { relation, column } => {
            let relation = owned_relation(ddl, relation)?;
            let column = column_of(&relation, column)?;
            lock_against_ddl(ddl, &relation)?;
            ddl.edit_column(relation.id, column, |column| column.comment = comment)
        }
        CommentTarget::Constraint { table, name } => {
            let table = owned_relation(ddl, table)?;
            lock_against_ddl(ddl, &table)?;
            comment_on_constraint(ddl, &table, name, comment)
        }
        CommentTarget::DomainConstraint { domain, name } => {
            comment_on_check(ddl, domain, name, comment)
        }
    }
}

fn lock_against_ddl(ddl: &DdlContext, relation: &Relation) -> Result<()> {
    ddl.host.lock(relation, LockMode::ShareUpdateExclusive, true)
}
