//! Enums and domains as the catalog keeps them.
//!
//! A column's [`DataType`] refers to one version of a type. Whenever a type or a relation is put
//! into the catalog, the columns are *linked* to the newest version again. So ALTER TYPE changes
//! one entry, and the `Column` of any catalog is enough to read that catalog's labels.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, Column, Definition, Relation, RelationKind, RoleId, SchemaId};
use crate::plan::RelationId;
use crate::types::{DataType, TypeDescription, TypeId, TypeShape, UserType};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedType {
    pub description: TypeDescription,
    pub schema: SchemaId,
    pub owner: RoleId,
    pub comment: Option<String>,
    /// An enum has no default and no constraints.
    pub default: Option<Definition>,
    pub is_not_null: bool,
    /// Sorted by name, which is the order in which they are tested.
    pub checks: Vec<DomainCheck>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DomainCheck {
    pub name: String,
    pub condition: Definition,
    /// NOT VALID clears this. The stored values may then violate the condition.
    pub is_valid: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

impl NamedType {
    pub fn id(&self) -> TypeId {
        self.description.id
    }

    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn is_domain(&self) -> bool {
        self.description.over().is_some()
    }

    pub fn is_citext(&self) -> bool {
        self.description.shape == TypeShape::Citext
    }

    /// The type that a domain is directly over, if a user defined it.
    pub fn base_id(&self) -> Option<TypeId> {
        Some(self.description.over()?.0.user_type()?.id)
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.default.iter().chain(self.checks.iter().map(|check| &check.condition))
    }

    /// The other types that must exist for this one to.
    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        self.definitions().flat_map(Definition::types).chain(self.base_id())
    }
}

impl Relation {
    /// The users' types that its columns have or that its SQL mentions. An internal table needs
    /// none of its own, because it goes with its job.
    pub fn types(&self) -> BTreeSet<TypeId> {
        if matches!(self.kind, RelationKind::Internal(_)) {
            return BTreeSet::new();
        }
        let of_columns = self.columns.iter().filter_map(|column| Some(column.ty.user_type()?.id));
        of_columns.chain(self.definitions().into_iter().flat_map(Definition::types)).collect()
    }
}

impl Column {
    /// Whether its values are of the type, even if only beneath a domain or within an array.
    pub fn holds(&self, id: TypeId) -> bool {
        self.ty.user_types().any(|user| user.id == id)
    }
}

impl Catalog {
    /// In order of id, so a domain comes after its base.
    pub fn types(&self) -> impl Iterator<Item = &Arc<NamedType>> {
        self.types.values().map(|(entry, _)| entry)
    }

    pub fn named_type(&self, id: TypeId) -> Option<&Arc<NamedType>> {
        self.types.get(&id).map(|(entry, _)| entry)
    }

    pub fn type_named(&self, schema: SchemaId, name: &str) -> Option<&Arc<NamedType>> {
        self.types().find(|it| it.schema == schema && it.name() == name)
    }

    /// The type that the extension `citext` has made, if it is installed.
    pub fn citext(&self) -> Option<&Arc<NamedType>> {
        self.types().find(|it| it.is_citext())
    }

    /// Finds any type by its OID, whether it is built in, a user's, or an array of either.
    pub fn data_type(&self, oid: u32) -> Option<DataType> {
        if oid < Self::FIRST_USER_ID {
            return DataType::from_oid(oid);
        }
        if let Some((_, user)) = self.types.get(&TypeId(oid)) {
            return Some(DataType::User(*user));
        }
        let (_, element) = self.types.values().find(|(_, user)| user.array_oid == oid)?;
        DataType::User(*element).array()
    }

    /// This catalog's version of a type. A type that it does not know is returned as it is.
    pub fn current(&self, ty: DataType) -> DataType {
        let Some((_, user)) = ty.user_type().and_then(|old| self.types.get(&old.id)) else {
            return ty;
        };
        let element = DataType::User(*user);
        element.array().filter(|_| ty.is_array()).unwrap_or(element)
    }

    /// The relations that have the type among their [`Relation::types`].
    pub fn users_of_type(&self, id: TypeId) -> impl Iterator<Item = &Arc<Relation>> {
        let pairs = self.type_users.range((id, RelationId(0))..=(id, RelationId(u32::MAX)));
        pairs.filter_map(|(_, relation)| self.relation(*relation))
    }

    /// The published tables that store values of the type.
    pub fn tables_holding(&self, id: TypeId) -> impl Iterator<Item = &Arc<Relation>> {
        let tables = self.relations().filter(|it| it.is_published && it.as_table().is_some());
        tables.filter(move |table| table.columns.iter().any(|column| column.holds(id)))
    }

    /// A relation with the one column `value`, over which a domain's checks and default are bound.
    pub fn value_relation(&self, domain: &NamedType) -> Relation {
        let over = domain.description.over();
        let column = over.map(|(base, typmod)| Column::new("value", self.current(base), typmod));
        let (id, columns) = (RelationId(domain.id().0), column.into_iter().collect());
        Relation::new(id, domain.schema, domain.name(), columns, RelationKind::System)
    }

    /// Puts a type, and links all that is built on it to the new version.
    pub(super) fn insert_type(&mut self, entry: Arc<NamedType>) {
        let (id, mut description) = (entry.id(), entry.description.clone());
        if let TypeShape::Domain { base, .. } = &mut description.shape {
            *base = self.current(*base);
        }
        self.types.insert(id, (entry, UserType::intern(description)));
        let users: Vec<_> = self.users_of_type(id).cloned().collect();
        for user in users {
            self.relations.insert(user.id, self.with_current_types(user));
        }
        let domains: Vec<_> = self.types().filter(|it| it.base_id() == Some(id)).cloned().collect();
        domains.into_iter().for_each(|domain| self.insert_type(domain));
    }

    pub(super) fn with_current_types(&self, mut relation: Arc<Relation>) -> Arc<Relation> {
        let is_outdated = |column: &Column| {
            let versions = column.ty.user_type().zip(self.current(column.ty).user_type());
            versions.is_some_and(|(own, current)| !own.is_same_version(current))
        };
        if relation.columns.iter().any(is_outdated) {
            let columns = &mut Arc::make_mut(&mut relation).columns;
            columns.iter_mut().for_each(|column| column.ty = self.current(column.ty));
        }
        relation
    }
}
