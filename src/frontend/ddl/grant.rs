//! GRANT and REVOKE of privileges, and ALTER DEFAULT PRIVILEGES.

use super::Ddl;
use super::names::{check_kind, is_built_in, noun};
use super::owner::Object;
use crate::catalog::{
    Access, DefaultGrants, Grant, ObjectClass, Privileges, Role, RoleId, SchemaId, Securable,
};
use crate::config;
use crate::error::{Result, bail, sql_error};
use crate::parser::{
    DefaultPrivileges, GrantChange, GrantTarget, Name, ObjectKind, PrivilegeNames, RoleName,
};

impl Ddl<'_> {
    pub(super) fn grant(
        &self,
        target: &GrantTarget,
        names: &PrivilegeNames,
        change: &GrantChange,
    ) -> Result<()> {
        let (objects, grantees) = (self.objects(target)?, self.grantees(change)?);
        for object in objects {
            let catalog = self.catalog();
            let securable = object.in_catalog(&catalog)?;
            // ON TABLE also takes a sequence, which then gets what it can have.
            let allowed = match (target, securable.class) {
                (GrantTarget::Tables(_), ObjectClass::Sequence) => {
                    ObjectClass::Table.privileges() | Privileges::USAGE
                }
                (_, class) => class.privileges(),
            };
            let wanted = privileges(names, allowed, securable.noun)? & securable.class.privileges();
            let (grantor, possible) = self.grantor(securable, wanted)?;
            if possible.is_empty() || (possible != wanted && names.is_some()) {
                let (name, share) =
                    (securable.name, if possible.is_empty() { "no" } else { "not all" });
                self.notice(match change.is_grant {
                    true => sql_error!(
                        WarningPrivilegeNotGranted,
                        "{share} privileges were granted for \"{name}\""
                    ),
                    false => sql_error!(
                        WarningPrivilegeNotRevoked,
                        "{share} privileges could be revoked for \"{name}\""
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
            self.set_access(object, access)?;
        }
        Ok(())
    }

    /// One who has no privilege at all on the object is refused; others at worst get a warning.
    fn grantor(&self, object: Securable, wanted: Privileges) -> Result<(RoleId, Privileges)> {
        self.with_authority(|user| {
            if !user.acts_as(object.access.owner) {
                user.require(object, object.class.privileges())?;
            }
            Ok(user.grantor(object, wanted))
        })
    }

    fn grantees(&self, change: &GrantChange) -> Result<Vec<RoleId>> {
        if let Some(grantor) = &change.granted_by
            && self.role(grantor)?.id != self.session.identity.current
        {
            bail!(FeatureNotSupported, "grantor must be current user");
        }
        let id = |name: &RoleName| match name {
            RoleName::Public if change.is_grant && change.has_option => {
                bail!(InvalidGrantOperation, "grant options can only be granted to roles")
            }
            RoleName::Public => Ok(RoleId::PUBLIC),
            name => Ok(self.role(name)?.id),
        };
        change.grantees.iter().map(id).collect()
    }

    fn objects(&self, target: &GrantTarget) -> Result<Vec<Object>> {
        let relation = |name: &Name| {
            let relation = self.any_existing(name)?;
            if matches!(target, GrantTarget::Sequences(_)) {
                check_kind(&relation, ObjectKind::Sequence)?;
            }
            if !relation.takes_grants() {
                bail!(WrongObjectType, "\"{}\" is an index", relation.name);
            }
            Ok(Object::Relation(relation.id))
        };
        match target {
            GrantTarget::Tables(names) | GrantTarget::Sequences(names) => {
                names.iter().map(relation).collect()
            }
            GrantTarget::Schemas(names) => {
                names.iter().map(|name| self.user_schema(name).map(Object::Schema)).collect()
            }
            GrantTarget::Databases(names) => {
                names.iter().map(|name| check_database(name).map(|()| Object::Database)).collect()
            }
            GrantTarget::TablesIn(schemas) => self.all_in(schemas, ObjectClass::Table),
            GrantTarget::SequencesIn(schemas) => self.all_in(schemas, ObjectClass::Sequence),
        }
    }

    fn user_schema(&self, name: &str) -> Result<SchemaId> {
        let id = self.schema(name)?.id;
        if is_built_in(id) {
            bail!(InsufficientPrivilege, "permission denied: \"{name}\" is a system schema");
        }
        Ok(id)
    }

    fn all_in(&self, schemas: &[String], class: ObjectClass) -> Result<Vec<Object>> {
        let (catalog, mut objects) = (self.catalog(), Vec::new());
        for name in schemas {
            let schema = self.user_schema(name)?;
            self.require_on_schema(schema, Privileges::USAGE)?;
            let members = catalog.relations().filter(|it| it.schema == schema && it.is_published);
            let members =
                members.filter(|it| it.takes_grants() && Securable::from(&***it).class == class);
            objects.extend(members.map(|member| Object::Relation(member.id)));
        }
        Ok(objects)
    }

    pub(super) fn alter_default_privileges(&self, statement: &DefaultPrivileges) -> Result<()> {
        let DefaultPrivileges { creators, schemas, kind, privileges: names, change } = statement;
        let class = match kind {
            ObjectKind::Schema if !schemas.is_empty() => bail!(
                InvalidGrantOperation,
                "cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS"
            ),
            ObjectKind::Schema => ObjectClass::Schema,
            ObjectKind::Sequence => ObjectClass::Sequence,
            _ => ObjectClass::Table,
        };
        let wanted = privileges(names, class.privileges(), noun(*kind))?;
        let grantees = self.grantees(change)?;
        let schemas = schemas.iter().map(|name| Ok(Some(self.schema(name)?.id)));
        let mut schemas = schemas.collect::<Result<Vec<_>>>()?;
        if schemas.is_empty() {
            schemas.push(None);
        }
        for creator in if creators.is_empty() { &[RoleName::CurrentUser][..] } else { creators } {
            let mut creator = self.role(creator)?;
            self.with_authority(|user| user.require_membership(&creator))?;
            for &schema in &schemas {
                let mut grants = default_grants(&creator, schema, class);
                apply(change, &grantees, creator.id, wanted, &mut grants);
                creator.default_grants.retain(|held| (held.schema, held.class) != (schema, class));
                if grants != default_grants(&creator, schema, class) {
                    let id = self.transaction.new_id()?;
                    creator.default_grants.push(DefaultGrants { id, schema, class, grants });
                }
            }
            self.transaction.stage(creator);
        }
        Ok(())
    }

    /// What a new object starts with.
    pub(super) fn new_access(
        &self,
        owner: RoleId,
        schema: Option<SchemaId>,
        class: ObjectClass,
    ) -> Access {
        let grants = self.catalog().role(owner).map(|role| {
            let mut grants = default_grants(role, None, class);
            let added = schema.iter().flat_map(|_| default_grants(role, schema, class));
            added.for_each(|grant| grant.add_to(&mut grants));
            grants
        });
        Access { owner, grants: grants.filter(|grants| *grants != class.initial_grants(owner)) }
    }
}

fn default_grants(creator: &Role, schema: Option<SchemaId>, class: ObjectClass) -> Vec<Grant> {
    match creator.default_grants.iter().find(|held| (held.schema, held.class) == (schema, class)) {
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
        None if name != "execute" => bail!(SyntaxError, "unrecognized privilege type \"{name}\""),
        _ => {
            let name = name.to_uppercase();
            bail!(InvalidGrantOperation, "invalid privilege type {name} for {noun}")
        }
    };
    names.as_ref().map_or(Ok(allowed), |names| names.iter().map(named).collect())
}

pub fn check_database(name: &str) -> Result<()> {
    if name != config::DATABASE {
        bail!(InvalidCatalogName, "database \"{name}\" does not exist");
    }
    Ok(())
}
