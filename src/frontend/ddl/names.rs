//! Finding what a name means, and finding a name for something new.

use std::sync::Arc;

use super::Ddl;
use crate::catalog::{
    Access, Catalog, Column, Privileges, Relation, RelationKind, Schema, SchemaId, Securable,
};
use crate::config;
use crate::error::{Error, Result, bail, sql_error};
use crate::parser::{ObjectKind, TEMPORARY_SCHEMA};
use crate::plan::{ColumnId, RelationId};
use crate::types::{MAX_NAME_BYTES, quote_identifier};

/// Where a new relation goes.
pub struct Place {
    pub schema: SchemaId,
    pub name: String,
}

impl Ddl<'_> {
    pub(super) fn schema(&self, name: &str) -> Result<Arc<Schema>> {
        let missing = || sql_error!(InvalidSchemaName, "schema \"{name}\" does not exist");
        self.binder(&self.catalog()).find_schema(name).cloned().ok_or_else(missing)
    }

    /// Whether or not the name is free.
    pub(super) fn place(&self, name: &[String]) -> Result<Place> {
        let (schema, name) = split(name)?;
        let own = self.session.temporaries.schema();
        let schema = match (schema, self.session.creation_schema) {
            (Some(TEMPORARY_SCHEMA), _) if let Some(own) = own => own,
            (Some(schema), _) => self.schema(schema)?.id,
            (None, Some(schema)) => schema,
            (None, None) => bail!(InvalidSchemaName, "no schema has been selected to create in"),
        };
        if is_built_in(schema) {
            bail!(
                InsufficientPrivilege,
                "permission denied to create \"{name}\" in a system schema"
            );
        }
        if Some(schema) == own {
            self.open_temporary_schema(schema)?;
        } else if self.catalog().is_temporary(schema) {
            bail!(
                InvalidTableDefinition,
                "cannot create relations in temporary schemas of other sessions"
            );
        }
        self.require_on_schema(schema, Privileges::CREATE)?;
        Ok(Place { schema, name: name.to_owned() })
    }

    /// False if the name is taken and `if_not_exists` allows that.
    pub(super) fn claim(&self, place: &Place, if_not_exists: bool) -> Result<bool> {
        if self.catalog().relation_named(place.schema, &place.name).is_none() {
            return Ok(true);
        }
        let taken = sql_error!(DuplicateTable, "relation \"{}\" already exists", place.name);
        self.skip_if(if_not_exists, taken).map(|()| false)
    }

    /// Stages a new relation.
    pub(super) fn create(
        &self,
        place: Place,
        columns: Vec<Column>,
        kind: RelationKind,
    ) -> Result<RelationId> {
        self.require_on_schema(place.schema, Privileges::CREATE)?;
        let id = RelationId(self.transaction.new_id()?);
        let relation = Relation::new(id, place.schema, place.name, columns, kind);
        let owner = match relation.parent() {
            Some(parent) => self.relation(parent)?.access.owner,
            None => self.session.identity.current,
        };
        let access = match relation.takes_grants() {
            true => self.new_access(owner, Some(place.schema), Securable::from(&relation).class),
            false => Access { owner, grants: None },
        };
        self.transaction.stage(Relation { access, ..relation });
        Ok(id)
    }

    /// As [`Self::find_any`], but only one that the current role owns.
    pub(super) fn find(
        &self,
        name: &[String],
        if_exists: bool,
        missing: impl FnOnce(&str) -> Error,
    ) -> Result<Option<Arc<Relation>>> {
        let found = self.find_any(name, if_exists, missing)?;
        found.iter().try_for_each(|relation| self.require_ownership(relation))?;
        Ok(found)
    }

    /// A relation that users may change. `missing` is given its name and makes the error for when
    /// there is none; the result is None if `if_exists` allows that.
    pub(super) fn find_any(
        &self,
        name: &[String],
        if_exists: bool,
        missing: impl FnOnce(&str) -> Error,
    ) -> Result<Option<Arc<Relation>>> {
        let (schema, last) = split(name)?;
        if let Some(Err(error)) = schema.map(|schema| self.schema(schema)) {
            return self.skip_if(if_exists, error).map(|()| None);
        }
        let Some(relation) = self.binder(&self.catalog()).find_relation(name)? else {
            return self.skip_if(if_exists, missing(last)).map(|()| None);
        };
        self.require_on_schema(relation.schema, Privileges::USAGE)?;
        if relation.id.0 < Catalog::FIRST_USER_ID {
            bail!(InsufficientPrivilege, "permission denied: \"{last}\" is a system catalog");
        }
        if matches!(relation.kind, RelationKind::Internal(_)) {
            bail!(WrongObjectType, "\"{last}\" is an internal table of a job");
        }
        Ok(Some(relation))
    }

    pub(super) fn existing(&self, name: &[String]) -> Result<Arc<Relation>> {
        self.find(name, false, no_relation)?.ok_or_else(|| no_relation(&name.join(".")))
    }

    /// Whoever owns it.
    pub(super) fn any_existing(&self, name: &[String]) -> Result<Arc<Relation>> {
        self.find_any(name, false, no_relation)?.ok_or_else(|| no_relation(&name.join(".")))
    }

    /// A name such as `orders_customer_key`, numbered until no relation or constraint has it.
    pub(super) fn derived_place(&self, table: &Relation, columns: &[&str], label: &str) -> Place {
        let catalog = self.catalog();
        let is_taken = |name: &str| {
            catalog.relation_named(table.schema, name).is_some()
                || catalog.has_constraint(table, name)
        };
        let columns = columns.join("_");
        let mut name = joined(&table.name, &columns, label);
        let mut number = 0;
        while is_taken(&name) {
            number += 1;
            name = joined(&table.name, &columns, &format!("{label}{number}"));
        }
        Place { schema: table.schema, name }
    }

    /// `table orders`, or `view reports.sales` where the search path does not lead to it.
    pub(super) fn describe(&self, relation: &Relation) -> String {
        let catalog = self.catalog();
        let mut path = self.session.search_path.iter();
        let found = path.find_map(|schema| catalog.relation_named(*schema, &relation.name));
        let qualifier = (catalog.schema(relation.schema))
            .filter(|_| found.is_none_or(|found| found.id != relation.id))
            .map_or_else(String::new, |schema| format!("{}.", quote_identifier(&schema.name)));
        format!("{} {qualifier}{}", relation.noun(), quote_identifier(&relation.name))
    }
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

pub fn is_built_in(schema: SchemaId) -> bool {
    schema.0 < Catalog::FIRST_USER_ID && schema != SchemaId::PUBLIC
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

/// The schema, if one is named, and the last part.
fn split(name: &[String]) -> Result<(Option<&str>, &str)> {
    match name {
        [name] => Ok((None, name)),
        [schema, name] => Ok((Some(schema), name)),
        [database, schema, name] if database == config::DATABASE => Ok((Some(schema), name)),
        [_, _, _] => Err(Error::unsupported("a reference to another database")),
        _ => bail!(
            SyntaxError,
            "improper qualified name (too many dotted names): {}",
            name.join(".")
        ),
    }
}

/// Shortens the longer of the first two parts until the whole fits.
fn joined(table: &str, columns: &str, label: &str) -> String {
    let separators = if columns.is_empty() { 1 } else { 2 };
    let room = MAX_NAME_BYTES - label.len() - separators;
    let table_bytes = table.len().min(room - columns.len().min(room / 2));
    let cut = |part: &str, bytes| part[..part.floor_char_boundary(bytes)].to_owned();
    let parts = [cut(table, table_bytes), cut(columns, room - table_bytes), label.to_owned()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}
