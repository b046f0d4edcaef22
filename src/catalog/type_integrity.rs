//! What must hold of enums and domains in every catalog version.
//!
//! A statement that changes what a type's stored values must be, such as RENAME VALUE, locks and
//! stages every table that holds the type. It cannot lock a table that another transaction has yet
//! to commit, so whichever of the two commits second is refused: the type's transaction here, and
//! the table's by [`super::StagedChanges::is_overtaken_in`].

use super::{Catalog, CatalogChange, Entry, EntryId, NamedType};
use crate::error::{Error, Result, bail, sql_error};
use crate::types::TypeId;

impl Catalog {
    /// `self` is `before` with `changes` applied.
    pub(super) fn check_types(&self, before: &Catalog, changes: &[CatalogChange]) -> Result<()> {
        changes.iter().try_for_each(|change| match change {
            CatalogChange::Put(Entry::Relation(relation)) if relation.is_published => {
                self.check_types_exist(relation.types(), &relation.name)
            }
            CatalogChange::Put(Entry::Type(entry)) => {
                self.check_type(entry)?;
                let old = before.named_type(entry.id()).map(|old| old.description.revision);
                let is_staged = |id| changes.iter().any(|it| it.id() == EntryId::Relation(id));
                let is_missed = old.is_some_and(|old| old != entry.description.revision)
                    && !self.tables_holding(entry.id()).all(|table| is_staged(table.id));
                if is_missed { Err(concurrent_change()) } else { Ok(()) }
            }
            CatalogChange::Delete(EntryId::Type(id)) => {
                let is_used = self.users_of_type(*id).any(|user| user.is_published)
                    || self.types().any(|other| other.types().any(|needed| needed == *id));
                let name = before.named_type(*id).map_or("", |dropped| dropped.name());
                if is_used { Err(still_needed(format!("type {name}"))) } else { Ok(()) }
            }
            CatalogChange::Delete(EntryId::Schema(id))
                if self.types().any(|member| member.schema == *id) =>
            {
                let name = before.schema(*id).map_or("", |schema| &schema.name);
                Err(still_needed(format!("schema {name}")))
            }
            _ => Ok(()),
        })
    }

    fn check_type(&self, entry: &NamedType) -> Result<()> {
        let name = entry.name();
        if self.schema(entry.schema).is_none() {
            bail!(InvalidSchemaName, "the schema of \"{name}\" does not exist");
        }
        if self.types().filter(|it| it.schema == entry.schema && it.name() == name).count() > 1 {
            bail!(DuplicateObject, "type \"{name}\" already exists");
        }
        self.check_types_exist(entry.types(), name)
    }

    fn check_types_exist(&self, ids: impl IntoIterator<Item = TypeId>, user: &str) -> Result<()> {
        if ids.into_iter().any(|id| self.named_type(id).is_none()) {
            bail!(UndefinedObject, "a type that \"{user}\" needs does not exist");
        }
        Ok(())
    }
}

fn concurrent_change() -> Error {
    sql_error!(SerializationFailure, "could not serialize access due to concurrent DDL")
}

fn still_needed(object: String) -> Error {
    sql_error!(
        DependentObjectsStillExist,
        "cannot drop {object} because other objects depend on it"
    )
}
