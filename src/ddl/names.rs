//! Finding what a name means, and finding a name for something new.

use std::sync::Arc;

use super::DdlContext;
use super::authorize::{require_on_schema, require_ownership};
use super::grant::new_access;
use super::temporary::open_temporary_schema;
use crate::catalog::{
    Access, Catalog, Column, Privileges, Relation, RelationKind, Schema, SchemaId, Securable,
};
use crate::error::{Error, Result, bail, sql_error};
use crate::parser::{ObjectKind, TEMPORARY_SCHEMA};
use crate::plan::{ColumnId, RelationId};
use crate::types::MAX_NAME_BYTES;

/// The schema and the name that a relation is about to get.
pub struct QualifiedName {
    pub schema: SchemaId,
    pub name: String,
}

pub fn existing_schema(ddl: &DdlContext, name: &str) -> Result<Arc<Schema>> {
    let missing = || sql_error!(InvalidSchemaName, "schema \"{name}\" does not exist");
    ddl.binder(&ddl.catalog()).find_schema(name).cloned().ok_or_else(missing)
}

/// Picks the schema for a new relation, and checks the right to create in it. The name may be
/// taken.
pub fn resolve_new_name(ddl: &DdlContext, name: &[String]) -> Result<QualifiedName> {
    let (schema, name) = split(&ddl.catalog(), name)?;
    let own = ddl.temporaries.schema();
    let schema = match (schema, ddl.creation_schema) {
        (Some(TEMPORARY_SCHEMA), _) if let Some(own) = own => own,
        (Some(schema), _) => existing_schema(ddl, schema)?.id,
        (None, Some(schema)) => schema,
        (None, None) => bail!(InvalidSchemaName, "no schema has been selected to create in"),
    };
    if is_built_in(schema) {
        bail!(InsufficientPrivilege, "permission denied to create \"{name}\" in a system schema");
    }
    if Some(schema) == own {
        open_temporary_schema(ddl, schema)?;
    } else if ddl.catalog().is_temporary(schema) {
        bail!(
            InvalidTableDefinition,
            "cannot create relations in temporary schemas of other sessions"
        );
    }
    require_on_schema(ddl, schema, Privileges::CREATE)?;
    Ok(QualifiedName { schema, name: name.to_owned() })
}

/// Checks that the name is free. Returns false if it is taken and `if_not_exists` allows that.
pub fn claim_name(ddl: &DdlContext, new_name: &QualifiedName, if_not_exists: bool) -> Result<bool> {
    if ddl.catalog().relation_named(new_name.schema, &new_name.name).is_none() {
        return Ok(true);
    }
    let taken = sql_error!(DuplicateTable, "relation \"{}\" already exists", new_name.name);
    ddl.skip_if(if_not_exists, taken).map(|()| false)
}

/// Like [`claim_name`], for a name as it was written.
pub fn is_name_free(ddl: &DdlContext, name: &[String], if_not_exists: bool) -> Result<bool> {
    claim_name(ddl, &resolve_new_name(ddl, name)?, if_not_exists)
}

/// In PostgreSQL a table or a view is a type too, so it cannot take the name of an enum or a
/// domain.
pub fn check_names_no_type(
    ddl: &DdlContext,
    relation: &Relation,
    schema: SchemaId,
    name: &str,
) -> Result<()> {
    let has_row_type = relation.as_table().is_some() || relation.query().is_some();
    if has_row_type && ddl.catalog().type_named(schema, name).is_some() {
        bail!(DuplicateObject, "type \"{name}\" already exists");
    }
    Ok(())
}

/// Stages a new relation.
pub fn create_relation(
    ddl: &DdlContext,
    new_name: QualifiedName,
    columns: Vec<Column>,
    kind: RelationKind,
) -> Result<RelationId> {
    require_on_schema(ddl, new_name.schema, Privileges::CREATE)?;
    let id = RelationId(ddl.host.new_id()?);
    let relation = Relation::new(id, new_name.schema, new_name.name, columns, kind);
    check_names_no_type(ddl, &relation, relation.schema, &relation.name)?;
    let owner = match relation.parent() {
        Some(parent) => ddl.relation(parent)?.access.owner,
        None => ddl.roles.current,
    };
    let access = match relation.takes_grants() {
        true => new_access(ddl, owner, Some(new_name.schema), Securable::from(&relation).class),
        false => Access { owner, grants: None },
    };
    ddl.stage(Relation { access, ..relation });
    Ok(id)
}

/// Like [`find_relation`], but fails unless the current role owns the relation.
pub fn find_owned(
    ddl: &DdlContext,
    name: &[String],
    if_exists: bool,
    missing: impl FnOnce(&str) -> Error,
) -> Result<Option<Arc<Relation>>> {
    let found = find_relation(ddl, name, if_exists, missing)?;
    found.iter().try_for_each(|relation| require_ownership(ddl, relation))?;
    Ok(found)
}

/// Finds a relation that users may change. If there is none, `missing` makes the error from the
/// name, and `if_exists` turns that error into a notice and a result of `None`.
pub fn find_relation(
    ddl: &DdlContext,
    name: &[String],
    if_exists: bool,
    missing: impl FnOnce(&str) -> Error,
) -> Result<Option<Arc<Relation>>> {
    let (schema, last) = split(&ddl.catalog(), name)?;
    if let Some(Err(error)) = schema.map(|schema| existing_schema(ddl, schema)) {
        return ddl.skip_if(if_exists, error).map(|()| None);
    }
    let Some(relation) = ddl.binder(&ddl.catalog()).find_relation(name)? else {
        return ddl.skip_if(if_exists, missing(last)).map(|()| None);
    };
    require_on_schema(ddl, relation.schema, Privileges::USAGE)?;
    if relation.id.0 < Catalog::FIRST_USER_ID {
        bail!(InsufficientPrivilege, "permission denied: \"{last}\" is a system catalog");
    }
    if matches!(relation.kind, RelationKind::Internal(_)) {
        bail!(WrongObjectType, "\"{last}\" is an internal table of a job");
    }
    Ok(Some(relation))
}

pub fn owned_relation(ddl: &DdlContext, name: &[String]) -> Result<Arc<Relation>> {
    find_owned(ddl, name, false, no_relation)?.ok_or_else(|| no_relation(&name.join(".")))
}

pub fn existing_relation(ddl: &DdlContext, name: &[String]) -> Result<Arc<Relation>> {
    find_relation(ddl, name, false, no_relation)?.ok_or_else(|| no_relation(&name.join(".")))
}

/// Makes a name such as `orders_customer_key`, numbered until no relation or constraint has it.
pub fn derived_name(
    ddl: &DdlContext,
    table: &Relation,
    columns: &[&str],
    label: &str,
) -> QualifiedName {
    let catalog = ddl.catalog();
    let is_taken = |name: &str| {
        catalog.relation_named(table.schema, name).is_some() || catalog.has_constraint(table, name)
    };
    let columns = columns.join("_");
    let mut name = joined(&table.name, &columns, label);
    let mut number = 0;
    while is_taken(&name) {
        number += 1;
        name = joined(&table.name, &columns, &format!("{label}{number}"));
    }
    QualifiedName { schema: table.schema, name }
}

pub fn no_relation(name: &str) -> Error {
    sql_error!(UndefinedTable, "relation \"{name}\" does not exist")
}

pub fn column_of(relation: &Relation, name: &str) -> Result<ColumnId> {
    relation.column_named(name).map(|(id, _)| id).ok_or_else(|| {
        let relation = &relation.name;
        sql_error!(UndefinedColumn, "column \"{name}\" of relation \"{relation}\" does not exist")
    })
}

pub fn describe_column(table: &Relation, column: &Column) -> String {
    format!("column \"{}\" of relation \"{}\"", column.name, table.name)
}

pub fn is_built_in(schema: SchemaId) -> bool {
    schema.is_built_in()
}

pub fn noun(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::Table => "table",
        ObjectKind::View => "view",
        ObjectKind::MaterializedView => "materialized view",
        ObjectKind::Index => "index",
        ObjectKind::Sequence => "sequence",
        ObjectKind::Schema => "schema",
    }
}

pub fn with_article(noun: &str) -> String {
    format!("{} {noun}", if noun.starts_with('i') { "an" } else { "a" })
}

pub fn check_kind(relation: &Relation, kind: ObjectKind) -> Result<()> {
    if relation.noun() != noun(kind) {
        bail!(WrongObjectType, "\"{}\" is not {}", relation.name, with_article(noun(kind)));
    }
    Ok(())
}

/// Returns the schema, if one is named, and the last part.
fn split<'n>(catalog: &Catalog, name: &'n [String]) -> Result<(Option<&'n str>, &'n str)> {
    match name {
        [name] => Ok((None, name)),
        [schema, name] => Ok((Some(schema), name)),
        [database, schema, name] if *database == catalog.database().name => {
            Ok((Some(schema), name))
        }
        [_, _, _] => Err(Error::unsupported("a reference to another database")),
        _ => bail!(
            SyntaxError,
            "improper qualified name (too many dotted names): {}",
            name.join(".")
        ),
    }
}

/// Shortens the longer of the first two parts until the whole fits.
pub fn joined(table: &str, columns: &str, label: &str) -> String {
    let separators = if columns.is_empty() { 1 } else { 2 };
    let room = MAX_NAME_BYTES - label.len() - separators;
    let table_bytes = table.len().min(room - columns.len().min(room / 2));
    let cut = |part: &str, bytes| part[..part.floor_char_boundary(bytes)].to_owned();
    let parts = [cut(table, table_bytes), cut(columns, room - table_bytes), label.to_owned()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}
