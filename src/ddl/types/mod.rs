//! Enums and domains: finding them, and the statements that apply to both.

mod citext;
mod domains;
mod drop;
mod enums;

use std::sync::Arc;

pub use citext::place_citext;
pub use drop::{DoomedTypes, TypeRemoval};

use super::DdlContext;
use super::authorize::require_on_schema;
use super::names::{QualifiedName, existing_schema, resolve_new_name};
use super::owner::{check_may_own_in, new_owner};
use super::role::existing_role;
use crate::binder::catalog_type;
use crate::catalog::{NamedType, Privileges, Relation};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::parser::{LockMode, TypeAction, TypeChange, TypeStatement, is_temporary_name};
use crate::system::type_name;
use crate::types::{DataType, TypeDescription, TypeId, TypeShape};

pub fn execute(ddl: &DdlContext, statement: &TypeStatement) -> Result<()> {
    let says_domain = statement.says_domain;
    match &statement.action {
        TypeAction::CreateEnum { name, labels } => enums::create_enum(ddl, name, labels),
        TypeAction::CreateDomain(domain) => domains::create_domain(ddl, domain),
        TypeAction::Alter { name, change } => {
            alter(ddl, owned_type(ddl, name, says_domain)?, change)
        }
        TypeAction::Drop { names, if_exists, cascade } => {
            drop::drop_types(ddl, names, says_domain, *if_exists, *cascade)
        }
        TypeAction::Comment { name, text } => {
            ddl.stage(NamedType { comment: text.clone(), ..owned_type(ddl, name, says_domain)? });
            Ok(())
        }
    }
}

fn alter(ddl: &DdlContext, mut entry: NamedType, change: &TypeChange) -> Result<()> {
    refuse(entry.is_citext(), "altering the type of an extension")?;
    match change {
        TypeChange::AddValue { label, if_not_exists, neighbour } => {
            return enums::add_value(ddl, entry, label, *if_not_exists, neighbour.as_ref());
        }
        TypeChange::RenameValue { from, to } => return enums::rename_value(ddl, entry, from, to),
        TypeChange::Domain(change) => return domains::alter_domain(ddl, entry, change),
        TypeChange::Rename(name) => {
            claim_type_name(ddl, &QualifiedName { schema: entry.schema, name: name.clone() })?;
            entry.description.name.clone_from(name);
        }
        TypeChange::SetSchema(schema) => {
            let name = [schema.clone(), entry.name().to_owned()];
            if ddl.catalog().is_temporary(entry.schema) || is_temporary_name(&name) {
                bail!(FeatureNotSupported, "cannot move objects into or out of temporary schemas");
            }
            let new_name = resolve_new_name(ddl, &name)?;
            if new_name.schema != entry.schema && claim_type_name(ddl, &new_name).is_err() {
                let name = entry.name();
                bail!(DuplicateObject, "type \"{name}\" already exists in schema \"{schema}\"");
            }
            entry.schema = new_name.schema;
        }
        TypeChange::OwnerTo(role) if existing_role(ddl, role)?.id == entry.owner => {}
        TypeChange::OwnerTo(role) => {
            entry.owner = new_owner(ddl, role)?;
            check_may_own_in(ddl, entry.schema, entry.owner)?;
        }
    }
    ddl.stage(entry);
    Ok(())
}

/// COMMENT ON CONSTRAINT ... ON DOMAIN.
pub fn comment_on_check(
    ddl: &DdlContext,
    domain: &[String],
    name: &str,
    comment: Option<String>,
) -> Result<()> {
    let mut entry = owned_type(ddl, domain, true)?;
    let domain = shown_name(ddl, &entry);
    let Some(check) = entry.checks.iter_mut().find(|check| check.name == name) else {
        bail!(UndefinedObject, "constraint \"{name}\" for domain {domain} does not exist");
    };
    check.comment = comment;
    ddl.stage(entry);
    Ok(())
}

/// Returns an entry that has no default and no constraints, and has not been staged.
fn new_type(ddl: &DdlContext, name: &[String], shape: TypeShape) -> Result<NamedType> {
    new_type_at(ddl, resolve_new_name(ddl, name)?, shape)
}

fn new_type_at(ddl: &DdlContext, new_name: QualifiedName, shape: TypeShape) -> Result<NamedType> {
    claim_type_name(ddl, &new_name)?;
    let (id, array_oid) = (TypeId(ddl.host.new_id()?), ddl.host.new_id()?);
    Ok(NamedType {
        description: TypeDescription { id, array_oid, name: new_name.name, revision: 0, shape },
        schema: new_name.schema,
        owner: ddl.roles.current,
        comment: None,
        default: None,
        is_not_null: false,
        checks: Vec::new(),
    })
}

/// In PostgreSQL a table or a view is a type too, so a type cannot share its name with one.
fn claim_type_name(ddl: &DdlContext, QualifiedName { schema, name }: &QualifiedName) -> Result<()> {
    let catalog = ddl.catalog();
    let relation = catalog.relation_named(*schema, name);
    if catalog.type_named(*schema, name).is_some()
        || relation.is_some_and(|it| it.as_table().is_some() || it.query().is_some())
    {
        bail!(DuplicateObject, "type \"{name}\" already exists");
    }
    Ok(())
}

/// Returns `None` if there is no such type.
fn find_type(ddl: &DdlContext, name: &[String], says_domain: bool) -> Result<Option<NamedType>> {
    let built_in = match name {
        [name] => catalog_type(name),
        [schema, name] if schema == "pg_catalog" => catalog_type(name),
        [.., schema, _] => existing_schema(ddl, schema).map(|_| None)?,
        [] => None,
    };
    if let Some(ty) = built_in {
        bail!(InsufficientPrivilege, "permission denied: \"{ty}\" is a system type");
    }
    let catalog = ddl.catalog();
    let binder = ddl.binder(&catalog);
    let Some(entry) = binder.find_type(name) else { return Ok(None) };
    require_on_schema(ddl, entry.schema, Privileges::USAGE)?;
    if says_domain && !entry.is_domain() {
        bail!(WrongObjectType, "{} is not a domain", shown_name(ddl, entry));
    }
    Ok(Some(NamedType::clone(entry)))
}

fn owned_type(ddl: &DdlContext, name: &[String], says_domain: bool) -> Result<NamedType> {
    let entry = find_type(ddl, name, says_domain)?.ok_or_else(|| no_type(name))?;
    require_ownership(ddl, &entry).map(|()| entry)
}

fn require_ownership(ddl: &DdlContext, entry: &NamedType) -> Result<()> {
    let is_owner = ddl.with_authority(|user| {
        user.acts_as(user.catalog.named_type(entry.id()).map_or(entry.owner, |it| it.owner))
    });
    if !is_owner {
        bail!(InsufficientPrivilege, "must be owner of type {}", shown_name(ddl, entry));
    }
    Ok(())
}

fn no_type(name: &[String]) -> Error {
    sql_error!(UndefinedObject, "type \"{}\" does not exist", name.join("."))
}

/// Names a type for a message, with its schema if the search path does not lead to it.
fn shown_name(ddl: &DdlContext, entry: &NamedType) -> String {
    let catalog = ddl.catalog();
    let ty = catalog.data_type(entry.id().0).unwrap_or(DataType::Unknown);
    type_name(&ddl.binder(&catalog), ty)
}

/// Stages a change that the type's stored values must follow, and returns the tables that hold
/// such values, with their writers locked out. Each table is staged too, which tells the commit
/// that it has not been missed.
fn stage_revision(ddl: &DdlContext, mut entry: NamedType) -> Result<Vec<Arc<Relation>>> {
    let (id, before) = (entry.id(), ddl.catalog());
    entry.description.revision += 1;
    ddl.stage(entry);
    let hold = |table: &Arc<Relation>| {
        ddl.host.lock(table, LockMode::Exclusive, true)?;
        ddl.edit(table.id, |_| ())?;
        ddl.relation(table.id)
    };
    before.tables_holding(id).map(hold).collect()
}
