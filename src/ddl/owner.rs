//! Changes of ownership: OWNER TO, REASSIGN OWNED and DROP OWNED.

use super::DdlContext;
use super::authorize::check_may_name_schemas;
use super::drop::{Removal, remove_relations};
use super::role::{check_not_built_in, existing_role};
use crate::catalog::InstalledExtension;
use crate::catalog::{
    Access, Catalog, CatalogChange, Database, DatabaseId, EntryId, FunctionId, NamedType,
    Privileges, Relation, RelationKind, Role, RoleId, Schema, SchemaId, Securable, SqlFunction,
};
use crate::error::{Result, bail, sql_error};
use crate::parser::{LockMode, RoleName};
use crate::plan::RelationId;

/// Something that has an [`Access`].
#[derive(Clone, Copy)]
pub enum OwnedObject {
    Database(DatabaseId),
    Schema(SchemaId),
    Relation(RelationId),
    Function(FunctionId),
}

impl OwnedObject {
    pub fn in_catalog(self, catalog: &Catalog) -> Result<Securable<'_>> {
        let found = match self {
            Self::Database(id) => catalog.database_with_id(id).map(|it| (&**it).into()),
            Self::Schema(id) => catalog.schema(id).map(|schema| (&**schema).into()),
            Self::Function(id) => catalog.function(id).map(|function| (&**function).into()),
            Self::Relation(id) => catalog.relation(id).map(|relation| (&**relation).into()),
        };
        found.ok_or_else(|| sql_error!(UndefinedObject, "the object no longer exists"))
    }

    fn all(catalog: &Catalog) -> impl Iterator<Item = Self> {
        let schemas = catalog.schemas().map(|schema| Self::Schema(schema.id));
        let relations = catalog.relations().filter(|it| it.is_published && it.takes_grants());
        let functions = catalog.functions().map(|function| Self::Function(function.id));
        let relations = relations.map(|relation| Self::Relation(relation.id));
        let databases = catalog.databases().map(|database| Self::Database(database.id));
        schemas.chain(relations).chain(functions).chain(databases)
    }
}

/// Resolves a role, and checks that the current role may make it the owner of something.
pub fn new_owner(ddl: &DdlContext, name: &RoleName) -> Result<RoleId> {
    let role = existing_role(ddl, name)?;
    ddl.with_authority(|user| user.require_membership(&role)).map(|()| role.id)
}

pub fn set_access(ddl: &DdlContext, object: OwnedObject, access: Access) -> Result<()> {
    match object {
        OwnedObject::Database(id) => {
            if let Some(database) = ddl.catalog().database_with_id(id) {
                ddl.stage(Database { access, ..Database::clone(database) });
            }
        }
        OwnedObject::Schema(id) => {
            if let Some(schema) = ddl.catalog().schema(id) {
                ddl.stage(Schema { access, ..Schema::clone(schema) });
            }
        }
        OwnedObject::Function(id) => {
            if let Some(function) = ddl.catalog().function(id) {
                ddl.stage(SqlFunction { access, ..SqlFunction::clone(function) });
            }
        }
        OwnedObject::Relation(id) => {
            ddl.host.lock(&*ddl.relation(id)?, LockMode::ShareUpdateExclusive, true)?;
            ddl.edit(id, |relation| relation.access = access)?;
        }
    }
    Ok(())
}

pub fn alter_schema_owner(ddl: &DdlContext, schema: &Schema, owner: &RoleName) -> Result<()> {
    // Dumps give `public` to this role of PostgreSQL's, whose one member is the database's owner.
    let catalog = ddl.catalog();
    let owner = match (owner, catalog.role(catalog.database().access.owner)) {
        (RoleName::Named(name), Some(role)) if name == "pg_database_owner" => {
            &RoleName::Named(role.name.clone())
        }
        _ => owner,
    };
    if existing_role(ddl, owner)?.id == schema.access.owner {
        return Ok(());
    }
    let owner = new_owner(ddl, owner)?;
    check_may_name_schemas(ddl)?;
    hand_over(ddl, OwnedObject::Schema(schema.id), owner)
}

pub fn alter_owner(ddl: &DdlContext, relation: &Relation, owner: &RoleName) -> Result<()> {
    let name = &relation.name;
    if existing_role(ddl, owner)?.id == relation.access.owner {
        return Ok(());
    }
    if relation.as_index().is_some() {
        let warning = sql_error!(Warning, "cannot change owner of index \"{name}\"");
        ddl.notice(warning.with_hint("Change the ownership of the index's table, instead."));
        return Ok(());
    }
    if relation.parent().is_some() {
        let error = sql_error!(FeatureNotSupported, "cannot change owner of sequence \"{name}\"");
        return Err(error.with_hint("Change the ownership of its table, instead."));
    }
    let owner = new_owner(ddl, owner)?;
    check_may_own_in(ddl, relation.schema, owner)?;
    hand_over(ddl, OwnedObject::Relation(relation.id), owner)
}

/// Unless a superuser hands it over, the new owner of an object needs CREATE on its schema.
pub fn check_may_own_in(ddl: &DdlContext, schema: SchemaId, owner: RoleId) -> Result<()> {
    ddl.with_authority(|user| {
        let schema = OwnedObject::Schema(schema).in_catalog(user.catalog)?;
        let judged = if user.is_superuser { user.role } else { owner };
        user.catalog.authority(judged).require(schema, Privileges::CREATE)
    })
}

/// A relation takes its indexes and sequences along. Its internal tables follow at the commit.
fn hand_over(ddl: &DdlContext, object: OwnedObject, owner: RoleId) -> Result<()> {
    let catalog = ddl.catalog();
    let mut access = object.in_catalog(&catalog)?.access.clone();
    access.set_owner(owner);
    set_access(ddl, object, access)?;
    let OwnedObject::Relation(id) = object else { return Ok(()) };
    let is_internal = |it: &Relation| matches!(it.kind, RelationKind::Internal(_));
    let mut parts = catalog.dependents(id).filter(|it| it.is_published && !is_internal(it));
    parts.try_for_each(|part| match part.parent() == Some(id) {
        true => hand_over(ddl, OwnedObject::Relation(part.id), owner),
        false => Ok(()),
    })
}

/// Resolves roles, and checks that the current role may reassign or drop their objects.
fn disposable_roles(ddl: &DdlContext, names: &[RoleName], action: &str) -> Result<Vec<RoleId>> {
    let id = |name| {
        let role = existing_role(ddl, name)?;
        if !ddl.with_authority(|user| user.acts_as(role.id)) {
            bail!(InsufficientPrivilege, "permission denied to {action} objects");
        }
        check_not_built_in(&role, &format!("{action} objects owned by")).map(|()| role.id)
    };
    names.iter().map(id).collect()
}

pub fn reassign_owned(ddl: &DdlContext, from: &[RoleName], to: &RoleName) -> Result<()> {
    let (from, owner) = (disposable_roles(ddl, from, "reassign")?, existing_role(ddl, to)?.id);
    if !ddl.with_authority(|user| user.acts_as(owner)) {
        bail!(InsufficientPrivilege, "permission denied to reassign objects");
    }
    let catalog = ddl.catalog();
    for object in OwnedObject::all(&catalog) {
        if from.contains(&object.in_catalog(&catalog)?.access.owner) {
            hand_over(ddl, object, owner)?;
        }
    }
    for installed in catalog.extensions().filter(|it| from.contains(&it.owner)) {
        ddl.stage(InstalledExtension { owner, ..InstalledExtension::clone(installed) });
    }
    for entry in catalog.types().filter(|it| from.contains(&it.owner)) {
        ddl.stage(NamedType { owner, ..NamedType::clone(entry) });
    }
    Ok(())
}

pub fn drop_owned(ddl: &DdlContext, names: &[RoleName], cascade: bool) -> Result<()> {
    let (roles, catalog) = (disposable_roles(ddl, names, "drop")?, ddl.catalog());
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
    for entry in catalog.types() {
        let schema = catalog.schema(entry.schema).filter(|it| is_theirs(&it.access));
        if roles.contains(&entry.owner) {
            removal.types.named.push(entry.id());
        } else if let Some(schema) = schema {
            removal.types.dependents.push((entry.id(), format!("schema {}", schema.name)));
        }
    }
    for installed in catalog.extensions() {
        let schema = catalog.schema(installed.schema).filter(|it| is_theirs(&it.access));
        let cause = schema.map(|schema| format!("schema {}", schema.name));
        if roles.contains(&installed.owner) {
            removal.types.extensions.push((installed.extension, None));
        } else if cause.is_some() {
            removal.types.extensions.push((installed.extension, cause));
        }
    }
    for function in catalog.functions() {
        let schema = catalog.schema(function.schema).filter(|it| is_theirs(&it.access));
        if is_theirs(&function.access) {
            removal.functions.named.push(function.id);
        } else if let Some(schema) = schema {
            removal.functions.dependents.push((function.id, format!("schema {}", schema.name)));
        }
    }
    remove_relations(ddl, removal, cascade)?;
    for schema in catalog.schemas().filter(|schema| is_theirs(&schema.access)) {
        ddl.stage(CatalogChange::Delete(EntryId::Schema(schema.id)));
    }
    revoke_everything(ddl, &roles)
}

fn revoke_everything(ddl: &DdlContext, roles: &[RoleId]) -> Result<()> {
    let catalog = ddl.catalog();
    for object in OwnedObject::all(&catalog) {
        let held = object.in_catalog(&catalog)?.access;
        // A database is not dropped with its owner's objects, so the owner keeps its privileges.
        if held.roles().any(|role| roles.contains(&role))
            && !(matches!(object, OwnedObject::Database(_)) && roles.contains(&held.owner))
        {
            let mut access = held.clone();
            access.grants.iter_mut().for_each(|it| it.retain(|g| !roles.contains(&g.grantee)));
            access.remove_orphans();
            set_access(ddl, object, access)?;
        }
    }
    for held in catalog.roles() {
        let mut role = Role::clone(held);
        role.default_grants.retain_mut(|defaults| {
            if defaults.database != catalog.database().id {
                return true;
            }
            defaults.grants.retain(|grant| !roles.contains(&grant.grantee));
            let is_void = match defaults.schema {
                Some(_) => defaults.grants.is_empty(),
                None => defaults.grants == defaults.class.initial_grants(held.id),
            };
            !is_void && !roles.contains(&held.id)
        });
        if role != **held {
            ddl.stage(role);
        }
    }
    Ok(())
}
