//! The extensions that have been created, and what needs them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Catalog, CatalogChange, DatabaseId, Definition, Entry, EntryId, Extension, NamedType, Relation,
    RoleId, SchemaId,
};
use crate::error::{Result, bail};

/// Drawn from the same counter as relation ids, and also the extension's OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ExtensionId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstalledExtension {
    pub id: ExtensionId,
    /// Its schema does not tell, because that may be `pg_catalog`.
    #[serde(default)]
    pub database: DatabaseId,
    pub extension: Extension,
    /// The schema that has its functions, types and operator classes.
    pub schema: SchemaId,
    pub owner: RoleId,
    pub version: String,
    pub comment: Option<String>,
}

impl Relation {
    /// The extensions that its SQL or its operator classes need.
    pub fn extensions(&self) -> BTreeSet<Extension> {
        let of_classes = self.operator_classes().flatten().filter_map(|class| class.extension);
        let named = self.definitions().into_iter().flat_map(Definition::extensions);
        of_classes.chain(named).collect()
    }
}

impl NamedType {
    pub fn extensions(&self) -> impl Iterator<Item = Extension> {
        self.definitions().flat_map(Definition::extensions)
    }
}

impl Catalog {
    pub fn extensions(&self) -> impl Iterator<Item = &Arc<InstalledExtension>> {
        self.extensions.values()
    }

    pub fn extension(&self, extension: Extension) -> Option<&Arc<InstalledExtension>> {
        self.extensions().find(|installed| installed.extension == extension)
    }

    /// Returns `None` unless the extension has been created.
    pub fn extension_schema(&self, extension: Extension) -> Option<SchemaId> {
        self.extension(extension).map(|installed| installed.schema)
    }

    /// Finds the extension in a schema that has this among its [`Extension::built_in_members`].
    pub fn extension_with_built_in(&self, schema: SchemaId, name: &str) -> Option<Extension> {
        let mut there = self.extensions().filter(|it| it.schema == schema).map(|it| it.extension);
        there.find(|extension| extension.built_in_members().contains(&name))
    }

    /// Checks one change for a race with CREATE or DROP EXTENSION. `self` already has the change.
    pub(super) fn check_extensions(&self, before: &Catalog, change: &CatalogChange) -> Result<()> {
        match change {
            CatalogChange::Put(Entry::Extension(installed)) => {
                let name = installed.extension.name();
                if self.installations(installed.database, installed.extension) > 1 {
                    bail!(DuplicateObject, "extension \"{name}\" already exists");
                }
                let is_stored = installed.schema != SchemaId::PG_CATALOG;
                if is_stored && self.schema(installed.schema).is_none() {
                    bail!(InvalidSchemaName, "the schema of extension \"{name}\" does not exist");
                }
            }
            CatalogChange::Put(Entry::Relation(relation)) if relation.is_published => {
                return self.check_are_installed(
                    relation.extensions(),
                    relation.schema,
                    &relation.name,
                );
            }
            CatalogChange::Put(Entry::Type(entry)) => {
                return self.check_are_installed(entry.extensions(), entry.schema, entry.name());
            }
            CatalogChange::Delete(EntryId::Extension(id)) => {
                if let Some(dropped) = before.extensions.get(id)
                    && self.installations(dropped.database, dropped.extension) == 0
                    && self.needs_extension(dropped.database, dropped.extension)
                {
                    let name = dropped.extension.name();
                    bail!(
                        DependentObjectsStillExist,
                        "cannot drop extension {name} because other objects depend on it"
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn installations(&self, database: DatabaseId, extension: Extension) -> usize {
        self.extensions().filter(|it| it.database == database && it.extension == extension).count()
    }

    fn needs_extension(&self, database: DatabaseId, extension: Extension) -> bool {
        let is_inside = |schema| self.database_of(schema) == database;
        let mut relations = self.relations().filter(|it| it.is_published && is_inside(it.schema));
        let mut types = self.types().filter(|it| is_inside(it.schema));
        relations.any(|it| it.extensions().contains(&extension))
            || types.any(|it| it.extensions().any(|needed| needed == extension))
    }

    fn check_are_installed(
        &self,
        needed: impl IntoIterator<Item = Extension>,
        schema: SchemaId,
        user: &str,
    ) -> Result<()> {
        let database = self.database_of(schema);
        if let Some(missing) = needed.into_iter().find(|it| self.installations(database, *it) == 0)
        {
            let name = missing.name();
            bail!(UndefinedObject, "extension \"{name}\", which \"{user}\" needs, does not exist");
        }
        Ok(())
    }
}
