//! CREATE, ALTER and DROP SCHEMA.

use std::sync::Arc;

use super::DdlContext;
use super::authorize::check_may_name_schemas;
use super::drop::{Removal, remove_relations};
use super::grant::new_access;
use super::names::{existing_schema, is_built_in};
use super::owner::{alter_schema_owner, new_owner};
use super::role::existing_role;
use crate::catalog::{CatalogChange, EntryId, ObjectClass, Schema, SchemaId};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::parser::{AlterAction, CreateSchema, Name, unqualified};

pub fn create_schema(ddl: &DdlContext, statement: &CreateSchema) -> Result<()> {
    let CreateSchema { name, owner, if_not_exists } = statement;
    let name = match name {
        Some(name) => name.clone(),
        None => vec![existing_role(ddl, owner)?.name],
    };
    let access = new_access(ddl, new_owner(ddl, owner)?, None, ObjectClass::Schema);
    let name = unqualified(&name)?;
    if claim_schema_name(ddl, name, *if_not_exists)? {
        let id = SchemaId(ddl.host.new_id()?);
        ddl.stage(Schema { database: ddl.database(), access, ..Schema::new(id, name) });
    }
    Ok(())
}

pub fn alter_schema(ddl: &DdlContext, name: &[String], action: &AlterAction) -> Result<()> {
    let schema = owned_schema(ddl, name)?;
    refuse(schema.is_temporary(), "altering a temporary schema")?;
    match action {
        AlterAction::Rename(name) => {
            claim_schema_name(ddl, name, false)?;
            ddl.stage(Schema { name: name.clone(), ..Arc::unwrap_or_clone(schema) });
            Ok(())
        }
        AlterAction::OwnerTo(role) => alter_schema_owner(ddl, &schema, role),
        _ => Err(Error::unsupported("this form of ALTER SCHEMA")),
    }
}

pub fn drop_schemas(
    ddl: &DdlContext,
    names: &[Name],
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let catalog = ddl.catalog();
    let (mut removal, mut schemas) = (Removal::default(), Vec::new());
    for name in names {
        if let Err(missing) = existing_schema(ddl, unqualified(name)?) {
            ddl.skip_if(if_exists, missing)?;
            continue;
        }
        let schema = owned_schema(ddl, name)?;
        let subject = format!("schema {}", schema.name);
        let members = catalog.relations().filter(|it| it.schema == schema.id && it.is_published);
        let wholes = members.filter(|member| member.parent().is_none());
        removal.dependents.extend(wholes.map(|member| (member.clone(), subject.clone())));
        let types = catalog.types().filter(|it| it.schema == schema.id);
        removal.types.dependents.extend(types.map(|it| (it.id(), subject.clone())));
        let extensions = catalog.extensions().filter(|it| it.schema == schema.id);
        removal.types.extensions.extend(extensions.map(|it| (it.extension, Some(subject.clone()))));
        let functions = catalog.functions().filter(|it| it.schema == schema.id);
        removal.functions.dependents.extend(functions.map(|it| (it.id, subject.clone())));
        removal.subjects.push(subject);
        schemas.push(schema.id);
    }
    remove_relations(ddl, removal, cascade)?;
    for schema in schemas {
        ddl.stage(CatalogChange::Delete(EntryId::Schema(schema)));
    }
    Ok(())
}

/// Finds a schema, and checks that the current role may change it.
pub fn owned_schema(ddl: &DdlContext, name: &[String]) -> Result<Arc<Schema>> {
    let schema = existing_schema(ddl, unqualified(name)?)?;
    if is_built_in(schema.id) {
        bail!(InsufficientPrivilege, "permission denied: \"{}\" is a system schema", schema.name);
    }
    ddl.with_authority(|user| {
        user.require_ownership(&**user.catalog.schema(schema.id).unwrap_or(&schema))
    })?;
    Ok(schema)
}

fn claim_schema_name(ddl: &DdlContext, name: &str, if_not_exists: bool) -> Result<bool> {
    check_may_name_schemas(ddl)?;
    if name.starts_with("pg_") {
        let error = sql_error!(ReservedName, "unacceptable schema name \"{name}\"");
        return Err(error.with_detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    if existing_schema(ddl, name).is_err() {
        return Ok(true);
    }
    let taken = sql_error!(DuplicateSchema, "schema \"{name}\" already exists");
    ddl.skip_if(if_not_exists, taken).map(|()| false)
}
