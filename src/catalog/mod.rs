//! Immutable descriptions of schemas, relations, roles, jobs and vnode mappings.
//!
//! A [`Catalog`] is one version of them all. Its maps share structure, so a copy with a few
//! [`CatalogChange`]s applied is cheap: that is how the meta coprocessor makes the next version,
//! and how a transaction keeps its private one.
//!
//! Entries are stored as JSON, and but for a job's fragments, mappings and internal tables they
//! last across releases: no field or variant is renamed, and a new field has a default.

mod access;
mod append_only;
mod authority;
mod change;
mod corrections;
mod database;
mod deferred;
mod definition;
mod downstream;
mod extension;
mod foreign_key;
mod function;
mod function_integrity;
mod index_method;
mod integrity;
mod job;
mod job_lookups;
mod layout;
mod named_type;
mod operator_class;
mod origin;
mod partition;
mod pinned_body;
mod relation;
mod retention;
mod role;
mod role_integrity;
mod source;
mod stamps;
mod type_integrity;
mod versions;
mod vnode;

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::{HashMap, OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

pub use access::{Access, Grant, ObjectClass, Privileges};
pub use authority::{Authority, Securable};
pub use change::{CatalogChange, Entry, EntryId, StagedChanges};
pub use corrections::CORRECTION_COUNT;
pub use database::{Database, DatabaseId, DatabaseSetting};
pub use deferred::DeferredRelation;
pub use definition::ResolvedMember;
pub use definition::{
    Definition, ResolvedFunction, ResolvedLiteral, ResolvedName, ResolvedType, ZoneUse,
};
pub use extension::{ExtensionId, InstalledExtension};
pub use foreign_key::{CheckTiming, ForeignKey, ReferentialAction};
pub use function::{FunctionBody, FunctionId, FunctionType, Parameter, SqlFunction};
pub use index_method::{IndexForm, IndexMethod, KeyClass};
pub use job::{
    EndedJob, Ending, Fragment, FragmentFlags, FragmentId, Job, JobOptions, JobState, Parallelism,
};
pub use layout::JOB_LAYOUT;
pub use named_type::{DomainCheck, NamedType};
pub use operator_class::OperatorClass;
pub use origin::{
    BaseType, CopyJob, CopyKind, FollowedColumn, Origin, OriginState, Shape, ShapeColumn,
};
pub use partition::{PartitionKey, PartitionStrategy, Partitioning};
pub use pinned_body::{BodyKey, PinnedBodies};
pub use relation::{
    Check, Column, Identity, Index, IndexKey, InternalTable, KeyConstraint, MaterializedView,
    Relation, RelationKind, Schema, SchemaId, Sequence, Table,
};
pub use retention::Retention;
pub use role::{DefaultGrants, Membership, Role, RoleId, Verifier};
pub use source::{OptionValue, Secret, SecretId, Source, SourceId, SourceState, Stop};
pub use stamps::Stamps;
pub use vnode::{Actor, ActorId, Vnode, VnodeMapping};

use crate::config;
pub use crate::expr::Extension;
use crate::plan::RelationId;
use crate::types::{TypeId, UserType};

/// Settings of the whole server, and the counters that ids are drawn from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SystemState {
    /// How many workers the mappings are made for.
    pub workers: u32,
    /// `workers` comes from ALTER SYSTEM, and holds until a start with an explicit `--workers`.
    pub workers_are_pinned: bool,
    pub max_creating_jobs: u32,
    /// How many bytes of change logs one follower may hold back.
    #[serde(default = "default_max_log_bytes")]
    pub max_log_bytes: u64,
    /// No relation or schema has ever had this id or a greater one.
    pub id_limit: u32,
    /// Sessions have drawn no more transaction ids than this.
    #[serde(default)]
    pub transaction_id_limit: u64,
    pub next_fragment_id: u32,
    pub next_actor_id: u32,
    /// The initial databases have been created. Users may since have dropped them.
    #[serde(default)]
    pub has_databases: bool,
}

impl Default for SystemState {
    fn default() -> Self {
        Self {
            workers: 1,
            workers_are_pinned: false,
            max_creating_jobs: config::DEFAULT_MAX_CREATING_JOBS,
            max_log_bytes: default_max_log_bytes(),
            id_limit: Catalog::FIRST_USER_ID,
            transaction_id_limit: 0,
            next_fragment_id: 1,
            next_actor_id: 1,
            has_databases: false,
        }
    }
}

fn default_max_log_bytes() -> u64 {
    config::DEFAULT_MAX_LOG_BYTES
}

/// The values that ALTER SYSTEM has given to the settings of sessions, by the settings' names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionDefaults(pub BTreeMap<String, String>);

/// Pairs of a relation and another that is tied to it.
type Links = OrdSet<(RelationId, RelationId)>;

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// Counts up within one run of the process, and is not stored.
    pub version: u64,
    pub stamps: Stamps,
    pub system: SystemState,
    pub session_defaults: Arc<SessionDefaults>,
    pub deferred: &'static [DeferredRelation],
    /// Whether it lacks the objects of all databases but `current_database`.
    is_partial: bool,
    current_database: Arc<Database>,
    databases: OrdMap<DatabaseId, Arc<Database>>,
    extensions: OrdMap<ExtensionId, Arc<InstalledExtension>>,
    roles: OrdMap<RoleId, Arc<Role>>,
    schemas: OrdMap<SchemaId, Arc<Schema>>,
    /// Each entry with the version of its type that columns are linked to.
    types: OrdMap<TypeId, (Arc<NamedType>, UserType)>,
    relations: OrdMap<RelationId, Arc<Relation>>,
    functions: OrdMap<FunctionId, Arc<SqlFunction>>,
    jobs: OrdMap<RelationId, Arc<Job>>,
    ended_jobs: OrdMap<RelationId, Arc<EndedJob>>,
    fragments: OrdMap<FragmentId, Arc<Fragment>>,
    mappings: OrdMap<FragmentId, Arc<VnodeMapping>>,
    sources: OrdMap<SourceId, Arc<Source>>,
    secrets: OrdMap<SecretId, Arc<Secret>>,
    // Derived from the above.
    names: HashMap<SchemaId, HashMap<String, RelationId>>,
    function_names: HashMap<String, OrdSet<FunctionId>>,
    dependents: Links,
    indexes: Links,
    type_users: OrdSet<(TypeId, RelationId)>,
    job_fragments: OrdSet<(RelationId, FragmentId)>,
    /// Each source's id, paired with each table that follows it.
    followed: Links,
    out_of_step: OrdSet<RelationId>,
}

impl Catalog {
    /// Lower ids belong to built-in schemas and relations, which only the frontend knows.
    pub const FIRST_USER_ID: u32 = config::FIRST_USER_OID;

    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.roles.values()
    }

    pub fn role(&self, id: RoleId) -> Option<&Arc<Role>> {
        self.roles.get(&id)
    }

    pub fn role_named(&self, name: &str) -> Option<&Arc<Role>> {
        self.roles().find(|role| role.name == name)
    }

    pub fn root_verifier(&self) -> Option<&Verifier> {
        self.role(RoleId::ROOT)?.verifier.as_ref()
    }

    /// Without those for schemas and databases that this catalog lacks.
    pub fn default_grants<'a>(&'a self, role: &'a Role) -> impl Iterator<Item = &'a DefaultGrants> {
        let shown = role.default_grants.iter().filter(|it| self.shows(it.database));
        shown.filter(|it| it.schema.is_none_or(|id| self.schema(id).is_some()))
    }

    pub fn schemas(&self) -> impl Iterator<Item = &Arc<Schema>> {
        self.schemas.values()
    }

    pub fn schema(&self, id: SchemaId) -> Option<&Arc<Schema>> {
        self.schemas.get(&id)
    }

    pub fn is_temporary(&self, schema: SchemaId) -> bool {
        self.schema(schema).is_some_and(|schema| schema.is_temporary())
    }

    pub fn schema_named(&self, name: &str) -> Option<&Arc<Schema>> {
        self.schemas().find(|schema| schema.name == name)
    }

    /// In order of id, unpublished ones included.
    pub fn relations(&self) -> impl Iterator<Item = &Arc<Relation>> {
        self.relations.values()
    }

    pub fn relation(&self, id: RelationId) -> Option<&Arc<Relation>> {
        self.relations.get(&id).or_else(|| self.deferred.iter().find(|it| it.id == id)?.get())
    }

    pub fn relation_named(&self, schema: SchemaId, name: &str) -> Option<&Arc<Relation>> {
        match self.names.get(&schema).and_then(|names| names.get(name)) {
            Some(id) => self.relation(*id),
            None => self.deferred.iter().find(|it| it.schema == schema && it.name == name)?.get(),
        }
    }

    /// The relations that directly depend on this one, its parts included.
    pub fn dependents(&self, id: RelationId) -> impl Iterator<Item = &Arc<Relation>> {
        self.linked(&self.dependents, id)
    }

    /// Unfinished and unpublished ones included.
    pub fn indexes_on(&self, id: RelationId) -> impl Iterator<Item = (&Arc<Relation>, &Index)> {
        self.linked(&self.indexes, id).filter_map(|relation| Some((relation, relation.as_index()?)))
    }

    pub fn has_constraint(&self, table: &Relation, name: &str) -> bool {
        let mut indexes = self.indexes_on(table.id);
        table.as_table().is_some_and(|table| table.has_rule(name))
            || indexes.any(|(it, index)| it.name == name && index.constraint.is_some())
    }

    fn linked<'a>(
        &'a self,
        links: &'a Links,
        id: RelationId,
    ) -> impl Iterator<Item = &'a Arc<Relation>> {
        let pairs = links.range((id, RelationId(0))..=(id, RelationId(u32::MAX)));
        pairs.filter_map(|(_, other)| self.relation(*other))
    }

    pub fn entry(&self, id: EntryId) -> Option<Entry> {
        match id {
            EntryId::System => Some(Entry::System(self.system)),
            EntryId::SessionDefaults => Some(Entry::SessionDefaults(self.session_defaults.clone())),
            EntryId::Database(id) => self.database_with_id(id).cloned().map(Entry::Database),
            EntryId::Role(id) => self.roles.get(&id).cloned().map(Entry::Role),
            EntryId::Type(id) => self.named_type(id).cloned().map(Entry::Type),
            EntryId::Schema(id) => self.schemas.get(&id).cloned().map(Entry::Schema),
            EntryId::Relation(id) => self.relations.get(&id).cloned().map(Entry::Relation),
            EntryId::Extension(id) => self.extensions.get(&id).cloned().map(Entry::Extension),
            EntryId::Function(id) => self.function(id).cloned().map(Entry::Function),
            EntryId::Job(id) => self.jobs.get(&id).cloned().map(Entry::Job),
            EntryId::EndedJob(id) => self.ended_jobs.get(&id).cloned().map(Entry::EndedJob),
            EntryId::Fragment(id) => self.fragments.get(&id).cloned().map(Entry::Fragment),
            EntryId::Mapping(id) => self.mappings.get(&id).cloned().map(Entry::Mapping),
            EntryId::Source(id) => self.source(id).cloned().map(Entry::Source),
            EntryId::Secret(id) => self.secret(id).cloned().map(Entry::Secret),
        }
    }

    /// A copy with the changes applied, and the same version.
    pub fn with<'a>(&self, changes: impl IntoIterator<Item = &'a CatalogChange>) -> Self {
        let mut next = self.clone();
        changes.into_iter().for_each(|change| next.apply(change));
        next
    }

    pub fn apply(&mut self, change: &CatalogChange) {
        self.stamps.note(change);
        self.remove(change.id());
        if let CatalogChange::Put(entry) = change {
            self.insert(entry.clone());
        }
    }

    fn insert(&mut self, entry: Entry) {
        match entry {
            Entry::System(system) => self.system = system,
            Entry::SessionDefaults(defaults) => self.session_defaults = defaults,
            Entry::Database(database) => self.insert_database(database),
            Entry::Role(role) => drop(self.roles.insert(role.id, role)),
            Entry::Type(entry) => self.insert_type(entry),
            Entry::Schema(schema) => drop(self.schemas.insert(schema.id, schema)),
            Entry::Extension(it) => drop(self.extensions.insert(it.id, it)),
            Entry::Function(function) => self.insert_function(function),
            Entry::Job(job) => drop(self.jobs.insert(job.id, job)),
            Entry::EndedJob(ended) => drop(self.ended_jobs.insert(ended.job.id, ended)),
            Entry::Mapping(mapping) => drop(self.mappings.insert(mapping.fragment, mapping)),
            Entry::Source(source) => drop(self.sources.insert(source.id, source)),
            Entry::Secret(secret) => drop(self.secrets.insert(secret.id, secret)),
            Entry::Fragment(fragment) => {
                self.job_fragments.insert((fragment.job, fragment.id));
                self.fragments.insert(fragment.id, fragment);
            }
            Entry::Relation(relation) => {
                let id = relation.id;
                if let Some(origin) = relation.origin() {
                    self.followed.insert((origin.source.key_space(), id));
                    self.out_of_step.extend((!origin.is_in_step()).then_some(id));
                }
                if relation.is_published {
                    self.names
                        .entry(relation.schema)
                        .or_default()
                        .insert(relation.name.clone(), id);
                }
                self.dependents.extend(relation.dependencies().iter().map(|(on, _)| (*on, id)));
                self.indexes.extend(relation.as_index().map(|index| (index.on, id)));
                self.type_users.extend(relation.types().into_iter().map(|ty| (ty, id)));
                self.relations.insert(id, self.with_current_types(relation));
            }
        }
    }

    fn remove(&mut self, id: EntryId) {
        match id {
            EntryId::System | EntryId::SessionDefaults => {}
            EntryId::Database(id) => drop(self.databases.remove(&id)),
            EntryId::Role(id) => drop(self.roles.remove(&id)),
            EntryId::Type(id) => drop(self.types.remove(&id)),
            EntryId::Schema(id) => drop(self.schemas.remove(&id)),
            EntryId::Extension(id) => drop(self.extensions.remove(&id)),
            EntryId::Function(id) => self.remove_function(id),
            EntryId::Job(id) => drop(self.jobs.remove(&id)),
            EntryId::EndedJob(id) => drop(self.ended_jobs.remove(&id)),
            EntryId::Mapping(id) => drop(self.mappings.remove(&id)),
            EntryId::Source(id) => drop(self.sources.remove(&id)),
            EntryId::Secret(id) => drop(self.secrets.remove(&id)),
            EntryId::Fragment(id) => {
                if let Some(fragment) = self.fragments.remove(&id) {
                    self.job_fragments.remove(&(fragment.job, id));
                }
            }
            EntryId::Relation(id) => {
                let Some(relation) = self.relations.remove(&id) else { return };
                if let Some(origin) = relation.origin() {
                    self.followed.remove(&(origin.source.key_space(), id));
                    self.out_of_step.remove(&id);
                }
                // In a swap the name may already have its next holder.
                if let Some(names) = self.names.get_mut(&relation.schema)
                    && names.get(&relation.name) == Some(&id)
                {
                    names.remove(&relation.name);
                }
                for ty in relation.types() {
                    self.type_users.remove(&(ty, id));
                }
                for (on, _) in relation.dependencies() {
                    self.dependents.remove(&(on, id));
                    self.indexes.remove(&(on, id));
                }
            }
        }
    }
}
