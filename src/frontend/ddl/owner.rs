//! Ownership: who may define what, OWNER TO, REASSIGN OWNED and DROP OWNED.

use super::Ddl;
use super::drop::Removal;
use super::role::check_not_built_in;
use crate::access::Needs;
use crate::binder::Bound;
use crate::catalog::{
    Access, Authority, Catalog, CatalogChange, EntryId, Privileges, Relation, RelationKind, Role,
    RoleId, Schema, SchemaId, Securable,
};
use crate::error::{Result, bail, sql_error};
use crate::parser::{LockMode, RoleName};
use crate::plan::RelationId;

/// Something that has an [`Access`].
#[derive(Clone, Copy)]
pub enum Object {
    Database,
    Schema(SchemaId),
    Relation(RelationId),
}

impl Object {
    pub fn in_catalog(self, catalog: &Catalog) -> Result<Securable<'_>> {
        let found = match self {
            Self::Database => Some(catalog.database()),
            Self::Schema(id) => catalog.schema(id).map(|schema| (&**schema).into()),
            Self::Relation(id) => catalog.relation(id).map(|relation| (&**relation).into()),
        };
        found.ok_or_else(|| sql_error!(UndefinedObject, "the object no longer exists"))
    }

    fn all(catalog: &Catalog) -> impl Iterator<Item = Self> {
        let schemas = catalog.schemas().map(|schema| Self::Schema(schema.id));
        let relations = catalog.relations().filter(|it| it.is_published && it.takes_grants());
        schemas.chain(relations.map(|relation| Self::Relation(relation.id))).chain([Self::Database])
    }
}

impl Ddl<'_> {
    pub(super) fn with_authority<T>(&self, decide: impl FnOnce(&Authority) -> T) -> T {
        decide(&self.transaction.latest_catalog().authority(self.session.identity.current))
    }

    pub(super) fn require_on_schema(&self, schema: SchemaId, wanted: Privileges) -> Result<()> {
        self.with_authority(|user| {
            user.require(Object::Schema(schema).in_catalog(user.catalog)?, wanted)
        })
    }

    pub(super) fn require_on(&self, relation: &Relation, wanted: Privileges) -> Result<()> {
        self.with_authority(|user| {
            user.require_path_to(relation)?;
            user.require(user.latest(relation), wanted)
        })
    }

    pub(super) fn require_ownership(&self, relation: &Relation) -> Result<()> {
        self.with_authority(|user| user.require_ownership(user.latest(relation)))
    }

    /// A schema's owner may drop whatever is in it.
    pub(super) fn check_may_drop(&self, relation: &Relation) -> Result<()> {
        let schema = self.catalog().schema(relation.schema).map(|schema| schema.access.owner);
        match schema.is_some_and(|owner| self.with_authority(|user| user.acts_as(owner))) {
            true => Ok(()),
            false => self.require_ownership(relation),
        }
    }

    pub(super) fn check_may_run(&self, bound: &Bound) -> Result<()> {
        self.with_authority(|user| Needs(bound.needs.clone()).check(user, &self.catalog()))
    }

    pub(super) fn check_may_lock(&self, relation: &Relation, mode: LockMode) -> Result<()> {
        let changing = Privileges::UPDATE | Privileges::DELETE | Privileges::TRUNCATE;
        let wanted = match mode {
            LockMode::AccessShare => Privileges::SELECT,
            LockMode::RowExclusive => Privileges::INSERT | changing,
            _ => changing,
        };
        self.require_on(relation, wanted)
    }

    pub(super) fn check_may_name_schemas(&self) -> Result<()> {
        self.with_authority(|user| user.require(user.catalog.database(), Privileges::CREATE))
    }

    /// A role that the current one may make the owner of something.
    pub(super) fn new_owner(&self, name: &RoleName) -> Result<RoleId> {
        let role = self.role(name)?;
        self.with_authority(|user| user.require_membership(&role)).map(|()| role.id)
    }

    pub(super) fn set_access(&self, object: Object, access: Access) -> Result<()> {
        match object {
            Object::Database => self.transaction.stage(access),
            Object::Schema(id) => {
                if let Some(schema) = self.catalog().schema(id) {
                    self.transaction.stage(Schema { access, ..Schema::clone(schema) });
                }
            }
            Object::Relation(id) => {
                self.transaction.lock(
                    &*self.relation(id)?,
                    LockMode::ShareUpdateExclusive,
                    true,
                )?;
                self.edit(id, |relation| relation.access = access)?;
            }
        }
        Ok(())
    }

    pub(super) fn alter_schema_owner(&self, schema: &Schema, owner: &RoleName) -> Result<()> {
        if self.role(owner)?.id == schema.access.owner {
            return Ok(());
        }
        let owner = self.new_owner(owner)?;
        self.check_may_name_schemas()?;
        self.hand_over(Object::Schema(schema.id), owner)
    }

    pub(super) fn alter_owner(&self, relation: &Relation, owner: &RoleName) -> Result<()> {
        let name = &relation.name;
        if self.role(owner)?.id == relation.access.owner {
            return Ok(());
        }
        if relation.as_index().is_some() {
            let warning = sql_error!(Warning, "cannot change owner of index \"{name}\"");
            self.notice(warning.with_hint("Change the ownership of the index's table, instead."));
            return Ok(());
        }
        if relation.parent().is_some() {
            let error =
                sql_error!(FeatureNotSupported, "cannot change owner of sequence \"{name}\"");
            return Err(error.with_hint("Change the ownership of its table, instead."));
        }
        let owner = self.new_owner(owner)?;
        self.with_authority(|user| {
            let schema = Object::Schema(relation.schema).in_catalog(user.catalog)?;
            let judged = if user.is_superuser { user.role } else { owner };
            user.catalog.authority(judged).require(schema, Privileges::CREATE)
        })?;
        self.hand_over(Object::Relation(relation.id), owner)
    }

    /// A relation takes its indexes and sequences along. Its internal tables follow at the commit.
    fn hand_over(&self, object: Object, owner: RoleId) -> Result<()> {
        let catalog = self.catalog();
        let mut access = object.in_catalog(&catalog)?.access.clone();
        access.set_owner(owner);
        self.set_access(object, access)?;
        let Object::Relation(id) = object else { return Ok(()) };
        let is_internal = |it: &Relation| matches!(it.kind, RelationKind::Internal(_));
        let mut parts = catalog.dependents(id).filter(|it| it.is_published && !is_internal(it));
        parts.try_for_each(|part| match part.parent() == Some(id) {
            true => self.hand_over(Object::Relation(part.id), owner),
            false => Ok(()),
        })
    }

    /// Roles whose objects the current one may dispose of.
    fn disposable(&self, names: &[RoleName], action: &str) -> Result<Vec<RoleId>> {
        let id = |name| {
            let role = self.role(name)?;
            if !self.with_authority(|user| user.acts_as(role.id)) {
                bail!(InsufficientPrivilege, "permission denied to {action} objects");
            }
            check_not_built_in(&role, &format!("{action} objects owned by")).map(|()| role.id)
        };
        names.iter().map(id).collect()
    }

    pub(super) fn reassign_owned(&self, from: &[RoleName], to: &RoleName) -> Result<()> {
        let (from, owner) = (self.disposable(from, "reassign")?, self.role(to)?.id);
        if !self.with_authority(|user| user.acts_as(owner)) {
            bail!(InsufficientPrivilege, "permission denied to reassign objects");
        }
        let catalog = self.catalog();
        for object in Object::all(&catalog) {
            if from.contains(&object.in_catalog(&catalog)?.access.owner) {
                self.hand_over(object, owner)?;
            }
        }
        Ok(())
    }

    pub(super) fn drop_owned(&self, names: &[RoleName], cascade: bool) -> Result<()> {
        let (roles, catalog) = (self.disposable(names, "drop")?, self.catalog());
        let is_theirs = |access: &Access| roles.contains(&access.owner);
        let mut removal = Removal::default();
        for relation in catalog.relations().filter(|it| it.is_published && it.parent().is_none()) {
            let schema = catalog.schema(relation.schema).filter(|it| is_theirs(&it.access));
            if is_theirs(&relation.access) {
                removal.relations.push(relation.clone());
            } else if let Some(schema) = schema {
                removal.dependents.push((relation.clone(), format!("schema {}", schema.name)));
            }
        }
        self.remove(removal, cascade)?;
        for schema in catalog.schemas().filter(|schema| is_theirs(&schema.access)) {
            self.transaction.stage(CatalogChange::Delete(EntryId::Schema(schema.id)));
        }
        self.revoke_everything(&roles)
    }

    fn revoke_everything(&self, roles: &[RoleId]) -> Result<()> {
        let catalog = self.catalog();
        for object in Object::all(&catalog) {
            let held = object.in_catalog(&catalog)?.access;
            if held.roles().any(|role| roles.contains(&role)) {
                let mut access = held.clone();
                access.grants.iter_mut().for_each(|it| it.retain(|g| !roles.contains(&g.grantee)));
                access.remove_orphans();
                self.set_access(object, access)?;
            }
        }
        for held in catalog.roles() {
            let mut role = Role::clone(held);
            role.default_grants.retain_mut(|defaults| {
                defaults.grants.retain(|grant| !roles.contains(&grant.grantee));
                let is_void = match defaults.schema {
                    Some(_) => defaults.grants.is_empty(),
                    None => defaults.grants == defaults.class.initial_grants(held.id),
                };
                !is_void && !roles.contains(&held.id)
            });
            if role != **held {
                self.transaction.stage(role);
            }
        }
        Ok(())
    }
}
