//! Databases. One catalog holds them all, because they share the stores, the commit loop and the
//! roles.
//!
//! A schema, an extension, a source, a secret and a job each name their database, and every other
//! object belongs to that of its schema. A session is given the catalog as it is
//! [seen from](Catalog::seen_from) its database, which is a copy without the other databases'
//! objects. So nothing that binds or lists names needs to know of databases.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Access, Authority, Catalog, CatalogChange, Entry, EntryId, ObjectClass, Privileges,
    RelationKind, Role, RoleId, Schema, SchemaId, Securable,
};
use crate::config;
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_DATABASES;

/// Drawn from the same counter as relation ids, and also the database's OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DatabaseId(pub u32);

impl DatabaseId {
    /// The database of everything that was stored when there was only one.
    pub const FIRST: Self = Self(5);
    /// Tools connect to this one, `postgres`, in order to create and drop the others.
    const MAINTENANCE: Self = Self(6);
}

impl Default for DatabaseId {
    fn default() -> Self {
        Self::FIRST
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Database {
    pub id: DatabaseId,
    pub name: String,
    /// It is flattened because earlier releases stored nothing else of their database.
    #[serde(flatten)]
    pub access: Access,
    pub comment: Option<String>,
    /// A template cannot be dropped.
    pub is_template: bool,
    pub allows_connections: bool,
    pub connection_limit: Option<u32>,
    pub settings: Vec<DatabaseSetting>,
}

/// A value with which the sessions of a database start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatabaseSetting {
    /// The one role to which it applies, if not to all. The role may have been dropped.
    pub role: Option<RoleId>,
    pub name: String,
    pub text: String,
}

impl Default for Database {
    fn default() -> Self {
        Self::new(DatabaseId::FIRST, config::DATABASE)
    }
}

impl Database {
    pub fn new(id: DatabaseId, name: impl Into<String>) -> Self {
        Self {
            id,
            name: name.into(),
            access: Access::default(),
            comment: None,
            is_template: false,
            allows_connections: true,
            connection_limit: None,
            settings: Vec::new(),
        }
    }

    /// Returns the schema that a new database has. Only the database's owner may create in it.
    pub fn public_schema(&self, id: SchemaId) -> Schema {
        let mut access = Access::open_to_all(ObjectClass::Schema, Privileges::USAGE);
        access.set_owner(self.access.owner);
        // This is PostgreSQL's default comment. With any other, or none, pg_dump would emit a
        // COMMENT statement.
        let comment = Some("standard public schema".into());
        Schema { database: self.id, access, comment, ..Schema::new(id, "public") }
    }

    pub fn settings_of(&self, role: Option<RoleId>) -> impl Iterator<Item = (String, String)> {
        let own = self.settings.iter().filter(move |it| it.role == role);
        own.map(|it| (it.name.clone(), it.text.clone()))
    }

    /// Returns the role with the settings that it has in this database. Later ones overrule.
    pub fn applied_to(&self, role: &Role) -> Role {
        let general = self.settings_of(None).chain(role.settings.iter().cloned());
        Role { settings: general.chain(self.settings_of(Some(role.id))).collect(), ..role.clone() }
    }

    pub fn missing(name: &str) -> Error {
        sql_error!(InvalidCatalogName, "database \"{name}\" does not exist")
    }

    pub fn duplicate(name: &str) -> Error {
        sql_error!(DuplicateDatabase, "database \"{name}\" already exists")
    }
}

impl<'a> From<&'a Database> for Securable<'a> {
    fn from(Database { access, name, .. }: &'a Database) -> Self {
        Self { access, class: ObjectClass::Database, noun: "database", name }
    }
}

impl SchemaId {
    const PUBLIC_OF_MAINTENANCE: Self = Self(2201);

    /// Whether this is a system schema, which every database has.
    pub fn is_built_in(self) -> bool {
        self.0 < Catalog::FIRST_USER_ID
            && ![Self::PUBLIC, Self::PUBLIC_OF_MAINTENANCE].contains(&self)
    }
}

impl Authority<'_> {
    pub fn creates_databases(&self) -> bool {
        self.is_superuser || self.catalog.role(self.role).is_some_and(|it| it.creates_databases)
    }

    /// Finds a database, and checks that the role may change it.
    pub fn owned_database(&self, name: &str) -> Result<Arc<Database>> {
        let database = self.catalog.database_named(name)?;
        self.require_ownership(&**database).map(|()| database.clone())
    }
}

impl Catalog {
    /// The database from which this catalog is seen.
    pub fn database(&self) -> &Database {
        &self.current_database
    }

    pub fn databases(&self) -> impl Iterator<Item = &Arc<Database>> {
        self.databases.values()
    }

    pub fn database_with_id(&self, id: DatabaseId) -> Option<&Arc<Database>> {
        self.databases.get(&id)
    }

    pub fn database_named(&self, name: &str) -> Result<&Arc<Database>> {
        self.databases().find(|it| it.name == name).ok_or_else(|| Database::missing(name))
    }

    pub fn database_of(&self, schema: SchemaId) -> DatabaseId {
        self.schema(schema).map_or(self.database().id, |schema| schema.database)
    }

    /// Whether this catalog has the objects of a database.
    pub(super) fn shows(&self, id: DatabaseId) -> bool {
        if self.is_partial { id == self.database().id } else { self.databases.contains_key(&id) }
    }

    /// Returns a copy without the objects of the other databases. It takes time in proportion to
    /// their number.
    pub fn seen_from(&self, id: DatabaseId) -> Self {
        let mut part = self.clone();
        self.contents(|other| other != id).into_iter().for_each(|entry| part.remove(entry));
        let dropped = || Arc::new(Database::new(id, ""));
        part.current_database = self.database_with_id(id).cloned().unwrap_or_else(dropped);
        part.is_partial = true;
        part
    }

    /// Lists the entries that are in the chosen databases. A new kind of object must be added here.
    pub fn contents(&self, is_chosen: impl Fn(DatabaseId) -> bool) -> Vec<EntryId> {
        let schemas = self.schemas().filter(|it| !it.id.is_built_in() && is_chosen(it.database));
        let schemas: BTreeSet<_> = schemas.map(|it| it.id).collect();
        let jobs = self.jobs().filter(|it| is_chosen(it.database));
        let jobs: BTreeSet<_> = jobs.map(|it| it.id).collect();
        // The schema of an unpublished relation may not have been committed yet.
        let relations = self.relations().filter(|it| match &it.kind {
            RelationKind::Internal(table) => jobs.contains(&table.job),
            _ => schemas.contains(&it.schema) || jobs.contains(&it.id),
        });
        let mut entries: Vec<_> = relations.map(|it| EntryId::Relation(it.id)).collect();
        let types = self.types().filter(|it| schemas.contains(&it.schema));
        entries.extend(types.map(|it| EntryId::Type(it.id())));
        let functions = self.functions().filter(|it| schemas.contains(&it.schema));
        entries.extend(functions.map(|it| EntryId::Function(it.id)));
        let extensions = self.extensions().filter(|it| is_chosen(it.database));
        entries.extend(extensions.map(|it| EntryId::Extension(it.id)));
        let sources = self.sources().filter(|it| is_chosen(it.database));
        entries.extend(sources.map(|it| EntryId::Source(it.id)));
        let secrets = self.secrets().filter(|it| is_chosen(it.database));
        entries.extend(secrets.map(|it| EntryId::Secret(it.id)));
        let ended = self.ended_jobs().filter(|it| is_chosen(it.job.database));
        entries.extend(ended.map(|it| EntryId::EndedJob(it.job.id)));
        let fragments = jobs.iter().flat_map(|job| self.fragments_of(*job));
        entries
            .extend(fragments.flat_map(|it| [EntryId::Fragment(it.id), EntryId::Mapping(it.id)]));
        entries.extend(jobs.into_iter().map(EntryId::Job));
        entries.extend(schemas.into_iter().map(EntryId::Schema));
        entries
    }

    pub(super) fn insert_database(&mut self, database: Arc<Database>) {
        if database.id == self.database().id {
            self.current_database = database.clone();
        }
        self.databases.insert(database.id, database);
    }

    /// Returns what a data folder needs that has never had `dev` and `postgres`. One from an
    /// earlier release has the schemas of `dev`, and perhaps its entry.
    pub fn initial_databases(&self, is_new: bool) -> Vec<CatalogChange> {
        let (first, maintenance) =
            (self.database(), Database::new(DatabaseId::MAINTENANCE, "postgres"));
        let schemas = is_new.then(|| first.public_schema(SchemaId::PUBLIC)).into_iter();
        let schemas = schemas.chain([maintenance.public_schema(SchemaId::PUBLIC_OF_MAINTENANCE)]);
        schemas.map(CatalogChange::from).chain([first.clone().into(), maintenance.into()]).collect()
    }

    /// Returns the changes by which `public` follows its database to a new owner, as it does in
    /// PostgreSQL. The transaction that alters a database cannot see that schema to stage them.
    pub fn handovers_since(&self, before: &Catalog) -> Vec<CatalogChange> {
        let handover = |schema: &Arc<Schema>| {
            let owner = |catalog: &Catalog| {
                catalog.database_with_id(schema.database).map(|it| it.access.owner)
            };
            let (old, new) = (owner(before)?, owner(self)?);
            (old != new && schema.access.owner == old).then(|| {
                let mut schema = Schema::clone(schema);
                schema.access.set_owner(new);
                schema.into()
            })
        };
        self.schemas().filter(|it| it.name == "public").filter_map(handover).collect()
    }

    /// Checks that no two databases share a name, and that nothing outlives its database. `self`
    /// already has the changes.
    pub(super) fn check_databases(&self, changes: &[CatalogChange]) -> Result<()> {
        for change in changes {
            let home = match change {
                CatalogChange::Put(Entry::Schema(schema)) => schema.database,
                CatalogChange::Put(Entry::Source(source)) => source.database,
                CatalogChange::Put(Entry::Secret(secret)) => secret.database,
                CatalogChange::Put(Entry::Database(database)) => {
                    self.check_database_names()?;
                    database.id
                }
                CatalogChange::Delete(EntryId::Database(id)) => {
                    let contents = self.contents(|other| other == *id);
                    if contents.iter().any(|it| !matches!(it, EntryId::EndedJob(_))) {
                        bail!(SerializationFailure, "the database was changed concurrently");
                    }
                    continue;
                }
                _ => continue,
            };
            if self.database_with_id(home).is_none() {
                bail!(InvalidCatalogName, "database {} was concurrently dropped", home.0);
            }
        }
        Ok(())
    }

    fn check_database_names(&self) -> Result<()> {
        if self.databases.len() > MAX_DATABASES {
            bail!(ProgramLimitExceeded, "a server cannot have more than {MAX_DATABASES} databases");
        }
        let mut names = HashSet::new();
        let twin = self.databases().find(|it| !names.insert(&it.name));
        twin.map_or(Ok(()), |twin| Err(Database::duplicate(&twin.name)))
    }
}
