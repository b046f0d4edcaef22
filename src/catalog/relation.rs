//! Schemas and the relations in them.

use serde::{Deserialize, Serialize};

use super::{
    Access, DatabaseId, Definition, ForeignKey, FragmentId, IndexForm, Origin, Partitioning,
    Retention,
};
use crate::plan::fragment::OrderColumn;
use crate::plan::{ColumnId, RelationId, StorageKey};
use crate::types::{DataType, Datum, SortOrder, Typmod};

/// Drawn from the same counter as relation ids, and also the schema's OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SchemaId(pub u32);

impl SchemaId {
    /// The ids that PostgreSQL gives these three, on which some clients rely.
    pub const PG_CATALOG: Self = Self(11);
    /// `pg_class` lists internal tables here, where tools do not take them for a user's.
    pub const PG_TOAST: Self = Self(99);
    pub const PUBLIC: Self = Self(2200);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub id: SchemaId,
    /// It means nothing for a built-in schema.
    #[serde(default)]
    pub database: DatabaseId,
    pub name: String,
    pub comment: Option<String>,
    #[serde(default)]
    pub access: Access,
}

impl Schema {
    pub fn new(id: SchemaId, name: impl Into<String>) -> Self {
        let (database, access) = Default::default();
        Self { id, database, name: name.into(), comment: None, access }
    }

    /// No user can give a schema such a name.
    pub fn is_temporary(&self) -> bool {
        self.name.starts_with("pg_temp_")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relation {
    pub id: RelationId,
    pub schema: SchemaId,
    pub name: String,
    /// Indexed by [`ColumnId`]. A dropped column keeps its place, so stored rows stay readable.
    pub columns: Vec<Column>,
    pub kind: RelationKind,
    pub comment: Option<String>,
    #[serde(default)]
    pub access: Access,
    /// False while a committing transaction fills it: it then has no name, and recovery drops it.
    pub is_published: bool,
    /// Parameters of PostgreSQL's heap or of an index, such as `fillfactor`. They are kept only for
    /// dumps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub heap_parameters: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Partitioning::is_absent")]
    pub partitioning: Partitioning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RelationKind {
    Table(Table),
    View(Definition),
    MaterializedView(MaterializedView),
    Index(Index),
    Sequence(Sequence),
    Internal(InternalTable),
    /// Rows that the frontend computes. Never stored.
    System,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub ty: DataType,
    pub typmod: Typmod,
    pub is_not_null: bool,
    pub default: Option<Definition>,
    pub identity: Option<Identity>,
    /// Its `default` reads the rest of the row, and is its only value.
    pub is_generated: bool,
    /// The value in rows that were stored before the column was added.
    pub missing: Datum,
    pub is_dropped: bool,
    pub comment: Option<String>,
}

/// The column's `default` draws from its sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Identity {
    Always,
    ByDefault,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// The primary key that the table was created with, or no columns and a hidden row id.
    pub key: StorageKey,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
    /// DISABLE TRIGGER ALL sets it. Writes to this table then neither check nor act on any foreign key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_foreign_keys: bool,
    /// It is set if the table follows a source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Box<Origin>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
    /// Whether its rows can be neither changed nor removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_append_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub condition: Definition,
    /// It was added NOT VALID, so older rows may break it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unvalidated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MaterializedView {
    pub definition: Definition,
    /// None while the job has no plan.
    pub key: Option<StorageKey>,
    /// What a plain read is sorted by. It is the `order` of the job's graph.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub order: Vec<OrderColumn>,
    /// A replacement is a new relation. This is the id that the view had before its first one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_id: Option<RelationId>,
}

/// An index is stored like a view of one vnode, whose rows are its keys and then a locator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// A table or a materialized view.
    pub on: RelationId,
    pub keys: Vec<(IndexKey, SortOrder)>,
    pub predicate: Option<Definition>,
    pub is_unique: bool,
    /// NULLS NOT DISTINCT.
    pub nulls_collide: bool,
    #[serde(default, skip_serializing_if = "IndexForm::is_default")]
    pub form: IndexForm,
    pub constraint: Option<KeyConstraint>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constraint_comment: Option<String>,
    /// This only names the table's storage key, and has neither rows nor a job.
    pub is_storage_key: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum IndexKey {
    Column(ColumnId),
    Expression(Definition),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyConstraint {
    PrimaryKey,
    Unique,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sequence {
    pub ty: DataType,
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cycles: bool,
    /// Dropping this column drops the sequence.
    pub owned_by: Option<(RelationId, ColumnId)>,
}

/// A fragment's state. Its draft is [`crate::plan::fragment::DraftTable`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InternalTable {
    pub job: RelationId,
    pub fragment: FragmentId,
    pub vnode_count: u32,
    pub is_packed: bool,
}

impl Table {
    /// Whether a check or a foreign key has this name.
    pub fn has_rule(&self, name: &str) -> bool {
        self.checks.iter().any(|check| check.name == name)
            || self.foreign_keys.iter().any(|key| key.name == name)
    }
}

impl Index {
    /// Whether it is on plain columns, and over all rows.
    pub fn is_plain(&self) -> bool {
        self.predicate.is_none() && self.key_columns().count() == self.keys.len()
    }

    /// The keys that are plain columns.
    pub fn key_columns(&self) -> impl Iterator<Item = (ColumnId, SortOrder)> {
        self.keys.iter().filter_map(|(key, order)| match key {
            IndexKey::Column(column) => Some((*column, *order)),
            IndexKey::Expression(_) => None,
        })
    }
}

impl Column {
    pub fn new(name: impl Into<String>, ty: DataType, typmod: Typmod) -> Self {
        Self {
            name: name.into(),
            ty,
            typmod,
            is_not_null: false,
            default: None,
            identity: None,
            is_generated: false,
            missing: Datum::Null,
            is_dropped: false,
            comment: None,
        }
    }
}

impl Relation {
    pub fn new(
        id: RelationId,
        schema: SchemaId,
        name: impl Into<String>,
        columns: Vec<Column>,
        kind: RelationKind,
    ) -> Self {
        Self {
            id,
            schema,
            name: name.into(),
            columns,
            kind,
            comment: None,
            access: Access::default(),
            is_published: true,
            heap_parameters: Vec::new(),
            partitioning: Partitioning::default(),
        }
    }

    /// The columns that have not been dropped.
    pub fn live_columns(&self) -> impl Iterator<Item = (ColumnId, &Column)> {
        (0..).map(ColumnId).zip(&self.columns).filter(|(_, column)| !column.is_dropped)
    }

    pub fn column_named(&self, name: &str) -> Option<(ColumnId, &Column)> {
        self.live_columns().find(|(_, column)| column.name == name)
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.get(usize::from(id.0)).filter(|column| !column.is_dropped)
    }

    pub fn as_table(&self) -> Option<&Table> {
        if let RelationKind::Table(table) = &self.kind { Some(table) } else { None }
    }

    pub fn as_index(&self) -> Option<&Index> {
        if let RelationKind::Index(index) = &self.kind { Some(index) } else { None }
    }

    /// That of a view of either kind.
    pub fn query(&self) -> Option<&Definition> {
        match &self.kind {
            RelationKind::View(definition) => Some(definition),
            RelationKind::MaterializedView(view) => Some(&view.definition),
            _ => None,
        }
    }

    /// How a table or a placed materialized view is stored.
    pub fn storage_key(&self) -> Option<&StorageKey> {
        match &self.kind {
            RelationKind::Table(table) => Some(&table.key),
            RelationKind::MaterializedView(view) => view.key.as_ref(),
            _ => None,
        }
    }

    /// The word for this kind of relation in messages.
    pub fn noun(&self) -> &'static str {
        match self.kind {
            RelationKind::Table(_) | RelationKind::System => "table",
            RelationKind::View(_) => "view",
            RelationKind::MaterializedView(_) => "materialized view",
            RelationKind::Index(_) => "index",
            RelationKind::Sequence(_) => "sequence",
            RelationKind::Internal(_) => "internal table",
        }
    }

    /// The relation that this one is a part of, and is dropped with.
    pub fn parent(&self) -> Option<RelationId> {
        match &self.kind {
            RelationKind::Index(index) => Some(index.on),
            RelationKind::Sequence(sequence) => sequence.owned_by.map(|(table, _)| table),
            RelationKind::Internal(internal) => Some(internal.job),
            _ => None,
        }
    }

    /// An index or an internal table has its parent's owner, and is for no one else.
    pub fn takes_grants(&self) -> bool {
        !matches!(self.kind, RelationKind::Index(_) | RelationKind::Internal(_))
    }

    /// All the SQL that is stored with this relation.
    pub fn definitions(&self) -> Vec<&Definition> {
        let mut all: Vec<_> = self.live_columns().flat_map(|(_, column)| &column.default).collect();
        all.extend(self.partitioning.definitions());
        match &self.kind {
            RelationKind::Table(table) => all.extend(table.checks.iter().map(|c| &c.condition)),
            RelationKind::View(definition) => all.push(definition),
            RelationKind::MaterializedView(view) => all.push(&view.definition),
            RelationKind::Index(index) => {
                all.extend(&index.predicate);
                all.extend(index.keys.iter().filter_map(|(key, _)| match key {
                    IndexKey::Expression(definition) => Some(definition),
                    IndexKey::Column(_) => None,
                }));
            }
            RelationKind::Sequence(_) | RelationKind::Internal(_) | RelationKind::System => {}
        }
        all
    }

    /// The same SQL as [`Self::definitions`].
    pub fn definitions_mut(&mut self) -> Vec<&mut Definition> {
        let mut all: Vec<_> = self.columns.iter_mut().flat_map(|it| &mut it.default).collect();
        all.extend(self.partitioning.definitions_mut());
        match &mut self.kind {
            RelationKind::Table(table) => {
                all.extend(table.checks.iter_mut().map(|check| &mut check.condition));
            }
            RelationKind::View(definition) => all.push(definition),
            RelationKind::MaterializedView(view) => all.push(&mut view.definition),
            RelationKind::Index(index) => {
                all.extend(&mut index.predicate);
                all.extend(index.keys.iter_mut().filter_map(|(key, _)| match key {
                    IndexKey::Expression(definition) => Some(definition),
                    IndexKey::Column(_) => None,
                }));
            }
            RelationKind::Sequence(_) | RelationKind::Internal(_) | RelationKind::System => {}
        }
        all
    }

    /// The other relations that must exist for this one to, each with the columns it reads.
    /// A relation may be listed more than once.
    pub fn dependencies(&self) -> Vec<(RelationId, Vec<ColumnId>)> {
        let resolved_names =
            self.definitions().into_iter().flat_map(|definition| &definition.resolved_names);
        let mut all: Vec<_> =
            resolved_names.map(|resolved| (resolved.relation, resolved.used.clone())).collect();
        let key_columns = self.as_index().into_iter().flat_map(Index::key_columns).map(|key| key.0);
        all.extend(self.parent().map(|parent| (parent, key_columns.collect())));
        all.extend(self.foreign_keys().iter().map(|key| (key.index, Vec::new())));
        all.extend(self.partitioning.parent.map(|parent| (parent, Vec::new())));
        all.retain(|(relation, _)| *relation != self.id);
        all
    }
}
