//! The unit in which the catalog is stored, announced and edited: one entry, put or deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::extension::{ExtensionId, InstalledExtension};
use super::{
    Catalog, Database, DatabaseId, EndedJob, Fragment, FragmentId, Job, JobState, NamedType,
    Relation, RelationKind, Role, RoleId, Schema, SchemaId, Secret, SecretId, SessionDefaults,
    Source, SourceId, SystemState, VnodeMapping,
};
use super::{Definition, FunctionId, SqlFunction};
use crate::plan::RelationId;
use crate::types::TypeId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    System(SystemState),
    SessionDefaults(Arc<SessionDefaults>),
    Database(Arc<Database>),
    Role(Arc<Role>),
    Schema(Arc<Schema>),
    Type(Arc<NamedType>),
    Relation(Arc<Relation>),
    Extension(Arc<InstalledExtension>),
    Function(Arc<SqlFunction>),
    Job(Arc<Job>),
    EndedJob(Arc<EndedJob>),
    Fragment(Arc<Fragment>),
    Mapping(Arc<VnodeMapping>),
    Source(Arc<Source>),
    Secret(Arc<Secret>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EntryId {
    System,
    SessionDefaults,
    Database(DatabaseId),
    Role(RoleId),
    Schema(SchemaId),
    Type(TypeId),
    Relation(RelationId),
    Extension(ExtensionId),
    Function(FunctionId),
    Job(RelationId),
    EndedJob(RelationId),
    Fragment(FragmentId),
    Mapping(FragmentId),
    Source(SourceId),
    Secret(SecretId),
}

/// Changes apply in any order and any number of times: a put of what exists replaces it, and a
/// delete of what does not exist does nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum CatalogChange {
    Put(Entry),
    Delete(EntryId),
}

impl Entry {
    pub fn id(&self) -> EntryId {
        match self {
            Self::System(_) => EntryId::System,
            Self::SessionDefaults(_) => EntryId::SessionDefaults,
            Self::Database(database) => EntryId::Database(database.id),
            Self::Role(role) => EntryId::Role(role.id),
            Self::Schema(schema) => EntryId::Schema(schema.id),
            Self::Type(entry) => EntryId::Type(entry.id()),
            Self::Relation(relation) => EntryId::Relation(relation.id),
            Self::Extension(installed) => EntryId::Extension(installed.id),
            Self::Function(function) => EntryId::Function(function.id),
            Self::Job(job) => EntryId::Job(job.id),
            Self::EndedJob(ended) => EntryId::EndedJob(ended.job.id),
            Self::Fragment(fragment) => EntryId::Fragment(fragment.id),
            Self::Mapping(mapping) => EntryId::Mapping(mapping.fragment),
            Self::Source(source) => EntryId::Source(source.id),
            Self::Secret(secret) => EntryId::Secret(secret.id),
        }
    }
}

impl CatalogChange {
    pub fn id(&self) -> EntryId {
        match self {
            Self::Put(entry) => entry.id(),
            Self::Delete(id) => *id,
        }
    }
}

macro_rules! put_from {
    ($($variant:ident($value:ty)),+) => {$(
        impl From<$value> for CatalogChange {
            fn from(value: $value) -> Self {
                Self::Put(Entry::$variant(value.into()))
            }
        }
    )+};
}

put_from!(
    System(SystemState),
    SessionDefaults(SessionDefaults),
    Database(Database),
    Role(Role),
    Schema(Schema),
    Type(NamedType),
    Relation(Relation),
    Extension(InstalledExtension),
    Function(SqlFunction),
    Job(Job),
    EndedJob(EndedJob),
    Fragment(Fragment),
    Mapping(VnodeMapping),
    Source(Source),
    Secret(Secret)
);

/// A transaction's private edits. Each remembers the entry that it replaced, so that the commit
/// can tell whether someone else got there first.
#[derive(Clone, Debug, Default)]
pub struct StagedChanges {
    edits: BTreeMap<EntryId, (Option<Entry>, CatalogChange)>,
    /// The committed revision that each type had when a table that holds it was first staged. The
    /// transaction's rows in that table may be of that revision.
    revisions: BTreeMap<TypeId, u32>,
    /// The committed relations against which a new materialized view was planned. Creating a view
    /// takes no lock, so another transaction may redefine them.
    inputs: BTreeMap<RelationId, Arc<Relation>>,
    /// The committed functions that the staged relations and domains call.
    functions: BTreeMap<FunctionId, Arc<SqlFunction>>,
}

impl StagedChanges {
    /// `seen` is the catalog that the change was decided on, earlier edits included.
    pub fn stage(&mut self, seen: &Catalog, change: impl Into<CatalogChange>) {
        let change = change.into();
        if let CatalogChange::Put(Entry::Relation(table)) = &change
            && table.as_table().is_some()
        {
            for held in table.columns.iter().flat_map(|column| column.ty.user_types()) {
                if !self.edits.contains_key(&EntryId::Type(held.id)) {
                    self.revisions.entry(held.id).or_insert(held.revision);
                }
            }
        }
        if let CatalogChange::Put(Entry::Relation(view)) = &change
            && matches!(view.kind, RelationKind::MaterializedView(_))
            && seen.relation(view.id).is_none()
        {
            self.note_inputs(seen, view);
        }
        self.note_functions(seen, &change);
        let id = change.id();
        let before = self.edits.remove(&id).map_or_else(|| seen.entry(id), |(before, _)| before);
        self.edits.insert(id, (before, change));
    }

    fn note_functions(&mut self, seen: &Catalog, change: &CatalogChange) {
        let called = match change {
            CatalogChange::Put(Entry::Relation(relation)) => relation.functions(),
            CatalogChange::Put(Entry::Type(it)) => {
                it.definitions().flat_map(Definition::functions).collect()
            }
            _ => return,
        };
        for function in called.into_iter().filter_map(|id| seen.function(id)) {
            if !self.edits.contains_key(&EntryId::Function(function.id)) {
                self.functions.entry(function.id).or_insert_with(|| function.clone());
            }
        }
    }

    fn note_inputs(&mut self, seen: &Catalog, view: &Relation) {
        let (mut pending, mut visited) = (view.dependencies(), BTreeSet::new());
        while let Some((id, _)) = pending.pop() {
            let Some(input) = seen.relation(id).filter(|_| visited.insert(id)) else { continue };
            if matches!(input.kind, RelationKind::View(_)) {
                pending.extend(input.dependencies());
            }
            if !self.edits.contains_key(&EntryId::Relation(id)) {
                self.inputs.entry(id).or_insert_with(|| input.clone());
            }
        }
    }

    pub fn changes(&self) -> impl Iterator<Item = &CatalogChange> {
        self.edits.values().map(|(_, change)| change)
    }

    /// Whether the relation exists only in these edits.
    pub fn creates(&self, relation: RelationId) -> bool {
        matches!(self.edits.get(&EntryId::Relation(relation)), Some((None, CatalogChange::Put(_))))
    }

    pub fn drops(&self, relation: RelationId) -> bool {
        matches!(self.edits.get(&EntryId::Relation(relation)), Some((_, CatalogChange::Delete(_))))
    }

    /// Whether these edits leave the job without a plan.
    pub fn unplans(&self, job: RelationId) -> bool {
        matches!(
            self.edits.get(&EntryId::Job(job)),
            Some((_, CatalogChange::Put(Entry::Job(job))))
                if matches!(job.state, JobState::Unplanned { .. })
        )
    }

    /// Whether these edits change an enum or a domain that existed before them.
    pub fn alters_type(&self) -> bool {
        self.edits.values().any(|it| matches!(it, (Some(Entry::Type(_)), CatalogChange::Put(_))))
    }

    /// Whether another transaction has since changed an entry that these edits replace, has revised
    /// a type that one of their tables holds, or has redefined an input of one of their new views.
    pub fn is_overtaken_in(&self, latest: &Catalog) -> bool {
        let mut replaced = self.edits.values().filter_map(|(before, _)| before.as_ref());
        let is_revised = |(id, seen): (&TypeId, &u32)| {
            latest.named_type(*id).is_some_and(|it| it.description.revision != *seen)
        };
        replaced.any(|seen| latest.entry(seen.id()).as_ref() != Some(seen))
            || self.revisions.iter().any(is_revised)
            || (self.functions.values())
                .any(|then| latest.function(then.id).is_some_and(|now| !now.behaves_as(then)))
            || self.inputs.values().any(|then| {
                latest.relation(then.id).is_some_and(|now| {
                    now.has_other_query_than(then)
                        || now.has_left_append_only(then)
                        || now.retyped_since(then).next().is_some()
                })
            })
    }
}
