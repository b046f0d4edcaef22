//! GRANT and REVOKE of privileges, and ALTER DEFAULT PRIVILEGES.

use super::DdlContext;
use super::authorize::require_on_schema;
use super::functions::existing_function;
use super::names::{check_kind, existing_relation, existing_schema, is_built_in};
use super::owner::{OwnedObject, set_access};
use super::role::existing_role;
use crate::catalog::{
    Access, DefaultGrants, Grant, ObjectClass, Privileges, Role, RoleId, SchemaId, Securable,
};
use crate::error::{Result, bail, sql_error};
use crate::parser::{
    DefaultPrivileges, DefaultedKind, GrantChange, GrantTarget, Name, ObjectKind, PrivilegeNames,
    RoleName,
};

pub fn change_privileges(
    ddl: &DdlContext,
    target: &GrantTarget,
    names: &PrivilegeNames,
    change: &GrantChange,
) -> Result<()> {
    let (objects, grantees) = (target_objects(ddl, target)?, grantee_ids(ddl, change)?);
    for object in objects {
        let catalog = ddl.catalog();
        let securable = object.in_catalog(&catalog)?;
        // ON TABLE also accepts a sequence, which gets only the privileges that apply to it.
        let allowed = match (target, securable.class) {
            (GrantTarget::Tables(_), ObjectClass::Sequence) => {
                ObjectClass::Table.privileges() | Privileges::USAGE
            }
            (_, class) => class.privileges(),
        };
        let wanted = privileges(names, allowed, securable.noun)? & securable.class.privileges();
        let (grantor, possible) = choose_grantor(ddl, securable, wanted)?;
        if possible.is_empty() || (possible != wanted && names.is_some()) {
            let (name, extent) =
                (securable.name, if possible.is_empty() { "no" } else { "not all" });
            ddl.notice(match change.is_grant {
                true => sql_error!(
                    WarningPrivilegeNotGranted,
                    "{extent} privileges were granted for \"{name}\""
                ),
                false => sql_error!(
                    WarningPrivilegeNotRevoked,
                    "{extent} privileges could be revoked for \"{name}\""
                ),
            });
        }
        if possible.is_empty() {
            continue;
        }
        let mut access = securable.access.clone();
        apply(change, &grantees, grantor, possible, access.grants_mut(securable.class));
        if access.remove_orphans() && !change.cascade {
            let error = sql_error!(DependentObjectsStillExist, "dependent privileges exist");
            return Err(error.with_hint("Use CASCADE to revoke them too."));
        }
        set_access(ddl, object, access)?;
    }
    Ok(())
}

/// Returns the role to grant as, and which of the wanted privileges it may grant. A user with no
/// privilege at all on the object is refused.
fn choose_grantor(
    ddl: &DdlContext,
    object: Securable,
    wanted: Privileges,
) -> Result<(RoleId, Privileges)> {
    ddl.with_authority(|user| {
        if !user.acts_as(object.access.owner) {
            user.require(object, object.class.privileges())?;
        }
        Ok(user.grantor(object, wanted))
    })
}

fn grantee_ids(ddl: &DdlContext, change: &GrantChange) -> Result<Vec<RoleId>> {
    if let Some(grantor) = &change.granted_by
        && existing_role(ddl, grantor)?.id != ddl.roles.current
    {
        bail!(FeatureNotSupported, "grantor must be current user");
    }
    let id = |name: &RoleName| match name {
        RoleName::Public if change.is_grant && change.has_option => {
            bail!(InvalidGrantOperation, "grant options can only be granted to roles")
        }
        RoleName::Public => Ok(RoleId::PUBLIC),
        name => Ok(existing_role(ddl, name)?.id),
    };
    change.grantees.iter().map(id).collect()
}

fn target_objects(ddl: &DdlContext, target: &GrantTarget) -> Result<Vec<OwnedObject>> {
    let relation = |name: &Name| {
        let relation = existing_relation(ddl, name)?;
        if matches!(target, GrantTarget::Sequences(_)) {
            check_kind(&relation, ObjectKind::Sequence)?;
        }
        if !relation.takes_grants() {
            bail!(WrongObjectType, "\"{}\" is an index", relation.name);
        }
        Ok(OwnedObject::Relation(relation.id))
    };
    match target {
        GrantTarget::Tables(names) | GrantTarget::Sequences(names) => {
            names.iter().map(relation).collect()
        }
        GrantTarget::Schemas(names) => {
            names.iter().map(|name| user_schema(ddl, name).map(OwnedObject::Schema)).collect()
        }
        GrantTarget::Databases(names) => {
            let catalog = ddl.catalog();
            names
                .iter()
                .map(|it| Ok(OwnedObject::Database(catalog.database_named(it)?.id)))
                .collect()
        }
        GrantTarget::Functions(names) => names
            .iter()
            .map(|it| Ok(OwnedObject::Function(existing_function(ddl, it)?.id)))
            .collect(),
        GrantTarget::FunctionsIn(schemas) => all_in(ddl, schemas, ObjectClass::Function),
        GrantTarget::TablesIn(schemas) => all_in(ddl, schemas, ObjectClass::Table),
        GrantTarget::SequencesIn(schemas) => all_in(ddl, schemas, ObjectClass::Sequence),
    }
}

fn user_schema(ddl: &DdlContext, name: &str) -> Result<SchemaId> {
    let id = existing_schema(ddl, name)?.id;
    if is_built_in(id) {
        bail!(InsufficientPrivilege, "permission denied: \"{name}\" is a system schema");
    }
    Ok(id)
}

fn all_in(ddl: &DdlContext, schemas: &[String], class: ObjectClass) -> Result<Vec<OwnedObject>> {
    let (catalog, mut objects) = (ddl.catalog(), Vec::new());
    for name in schemas {
        let schema = user_schema(ddl, name)?;
        require_on_schema(ddl, schema, Privileges::USAGE)?;
        let members = catalog.relations().filter(|it| it.schema == schema && it.is_published);
        let members =
            members.filter(|it| it.takes_grants() && Securable::from(&***it).class == class);
        objects.extend(members.map(|member| OwnedObject::Relation(member.id)));
        let functions = catalog.functions().filter(|_| class == ObjectClass::Function);
        let functions = functions.filter(|function| function.schema == schema);
        objects.extend(functions.map(|function| OwnedObject::Function(function.id)));
    }
    Ok(objects)
}

pub fn alter_default_privileges(ddl: &DdlContext, statement: &DefaultPrivileges) -> Result<()> {
    let DefaultPrivileges { creators, schemas, kind, privileges: names, change } = statement;
    let (class, noun) = match kind {
        DefaultedKind::Schemas if !schemas.is_empty() => bail!(
            InvalidGrantOperation,
            "cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS"
        ),
        DefaultedKind::Schemas => (ObjectClass::Schema, "schema"),
        DefaultedKind::Sequences => (ObjectClass::Sequence, "sequence"),
        DefaultedKind::Functions => (ObjectClass::Function, "function"),
        DefaultedKind::Tables => (ObjectClass::Table, "table"),
    };
    let wanted = privileges(names, class.privileges(), noun)?;
    let grantees = grantee_ids(ddl, change)?;
    let schemas = schemas.iter().map(|name| Ok(Some(existing_schema(ddl, name)?.id)));
    let mut schemas = schemas.collect::<Result<Vec<_>>>()?;
    if schemas.is_empty() {
        schemas.push(None);
    }
    for creator in if creators.is_empty() { &[RoleName::CurrentUser][..] } else { creators } {
        let mut creator = existing_role(ddl, creator)?;
        ddl.with_authority(|user| user.require_membership(&creator))?;
        for &schema in &schemas {
            let mut grants = default_grants(ddl, &creator, schema, class);
            apply(change, &grantees, creator.id, wanted, &mut grants);
            let database = ddl.database();
            (creator.default_grants)
                .retain(|it| (it.database, it.schema, it.class) != (database, schema, class));
            if grants != default_grants(ddl, &creator, schema, class) {
                let id = ddl.host.new_id()?;
                creator.default_grants.push(DefaultGrants { id, database, schema, class, grants });
            }
        }
        ddl.stage(creator);
    }
    Ok(())
}

/// Returns the owner and the grants of a new object, following the owner's default privileges.
pub fn new_access(
    ddl: &DdlContext,
    owner: RoleId,
    schema: Option<SchemaId>,
    class: ObjectClass,
) -> Access {
    let grants = ddl.catalog().role(owner).map(|role| {
        let mut grants = default_grants(ddl, role, None, class);
        let added = schema.iter().flat_map(|_| default_grants(ddl, role, schema, class));
        added.for_each(|grant| grant.add_to(&mut grants));
        grants
    });
    Access { owner, grants: grants.filter(|grants| *grants != class.initial_grants(owner)) }
}

fn default_grants(
    ddl: &DdlContext,
    creator: &Role,
    schema: Option<SchemaId>,
    class: ObjectClass,
) -> Vec<Grant> {
    let wanted = (ddl.database(), schema, class);
    match creator.default_grants.iter().find(|it| (it.database, it.schema, it.class) == wanted) {
        Some(held) => held.grants.clone(),
        None if schema.is_some() => Vec::new(),
        None => class.initial_grants(creator.id),
    }
}

fn apply(
    change: &GrantChange,
    grantees: &[RoleId],
    grantor: RoleId,
    privileges: Privileges,
    grants: &mut Vec<Grant>,
) {
    let grantable = if change.has_option { privileges } else { Privileges::NONE };
    for &grantee in grantees {
        let grant = Grant { grantee, grantor, privileges, grantable };
        match change.is_grant {
            true => grant.add_to(grants),
            false => Grant { privileges: privileges - grantable, ..grant }.remove_from(grants),
        }
    }
}

fn privileges(names: &PrivilegeNames, allowed: Privileges, noun: &str) -> Result<Privileges> {
    let named = |name: &String| match Privileges::named(name) {
        Some(privilege) if allowed.overlaps(privilege) => Ok(privilege),
        None => bail!(SyntaxError, "unrecognized privilege type \"{name}\""),
        _ => {
            let name = name.to_uppercase();
            bail!(InvalidGrantOperation, "invalid privilege type {name} for {noun}")
        }
    };
    names.as_ref().map_or(Ok(allowed), |names| names.iter().map(named).collect())
}
