//! What one role may do, by one version of the catalog.

use smallvec::{SmallVec, smallvec};

use super::{
    Access, Catalog, Grant, Job, ObjectClass, Privileges, Relation, RelationKind, Role, RoleId,
    Schema,
};
use crate::error::{Error, Result, bail, sql_error};

type Roles = SmallVec<[RoleId; 8]>;

/// Anything that has an owner and privileges.
#[derive(Clone, Copy)]
pub struct Securable<'a> {
    pub access: &'a Access,
    pub class: ObjectClass,
    pub noun: &'static str,
    pub name: &'a str,
}

impl Securable<'_> {
    pub fn denied(self) -> Error {
        sql_error!(InsufficientPrivilege, "permission denied for {} {}", self.noun, self.name)
    }
}

impl<'a> From<&'a Schema> for Securable<'a> {
    fn from(Schema { access, name, .. }: &'a Schema) -> Self {
        Self { access, class: ObjectClass::Schema, noun: "schema", name }
    }
}

impl<'a> From<&'a Relation> for Securable<'a> {
    fn from(relation: &'a Relation) -> Self {
        let class = match relation.kind {
            RelationKind::Sequence(_) => ObjectClass::Sequence,
            _ => ObjectClass::Table,
        };
        Self { access: &relation.access, class, noun: relation.noun(), name: &relation.name }
    }
}

impl Catalog {
    /// A role that has been dropped is left with what everyone may do.
    pub fn authority(&self, role: RoleId) -> Authority<'_> {
        let is_superuser =
            role == RoleId::ROOT || self.role(role).is_some_and(|role| role.is_superuser);
        let inherited =
            if is_superuser { Roles::new() } else { self.reach(role, |role| role.inherits) };
        Authority { catalog: self, role, is_superuser, inherited }
    }

    /// A role and all that it is a member of, directly or not.
    pub fn memberships(&self, role: RoleId) -> Roles {
        self.reach(role, |_| true)
    }

    fn reach(&self, start: RoleId, goes_on: fn(&Role) -> bool) -> Roles {
        let mut found: Roles = smallvec![start];
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            let role = self.role(id).filter(|role| goes_on(role));
            for membership in role.iter().flat_map(|role| &role.memberships) {
                if !found.contains(&membership.of) {
                    found.push(membership.of);
                }
            }
            next += 1;
        }
        found
    }
}

pub struct Authority<'a> {
    pub catalog: &'a Catalog,
    pub role: RoleId,
    pub is_superuser: bool,
    /// The roles whose privileges it has, itself first. A superuser needs none.
    inherited: Roles,
}

impl Authority<'_> {
    /// Whether it has the other role's privileges as it is.
    pub fn acts_as(&self, other: RoleId) -> bool {
        self.is_superuser || self.inherited.contains(&other)
    }

    /// Whether it may SET ROLE to the other.
    pub fn is_member_of(&self, other: RoleId) -> bool {
        self.is_superuser || self.catalog.memberships(self.role).contains(&other)
    }

    pub fn is_admin_of(&self, other: RoleId) -> bool {
        let roles = self.catalog.memberships(self.role);
        let roles = roles.iter().filter_map(|id| self.catalog.role(*id));
        let mut memberships = roles.flat_map(|role| &role.memberships);
        self.is_superuser || memberships.any(|it| it.of == other && it.is_admin)
    }

    /// A statement may have found the relation in an older catalog.
    pub fn latest<'r>(&'r self, relation: &'r Relation) -> &'r Relation {
        self.catalog.relation(relation.id).map_or(relation, |latest| latest)
    }

    pub fn owns_job(&self, job: &Job) -> bool {
        self.acts_as(self.catalog.relation(job.id).map_or(job.first_owner, |it| it.access.owner))
    }

    pub fn creates_roles(&self) -> bool {
        self.is_superuser || self.catalog.role(self.role).is_some_and(|role| role.creates_roles)
    }

    pub fn privileges(&self, object: Securable) -> Privileges {
        use Privileges as P;
        if self.is_superuser {
            return object.class.privileges();
        }
        // As in PostgreSQL, these two open the schemas as well.
        let predefined = [
            (RoleId::READ_ALL_DATA, P::SELECT),
            (RoleId::WRITE_ALL_DATA, P::INSERT | P::UPDATE | P::DELETE),
        ];
        let predefined = predefined.into_iter().filter(|(role, _)| self.acts_as(*role));
        let implied = predefined.map(|(_, privileges)| match object.class {
            ObjectClass::Schema => P::USAGE,
            class => privileges & class.privileges(),
        });
        implied.chain([self.received(object, |grant| grant.privileges)]).collect()
    }

    /// The privileges that it may pass on.
    pub fn grantable(&self, object: Securable) -> Privileges {
        match self.acts_as(object.access.owner) {
            true => object.class.privileges(),
            false => self.received(object, |grant| grant.grantable),
        }
    }

    fn received(&self, object: Securable, part: fn(&Grant) -> Privileges) -> Privileges {
        let applies = |it: &&Grant| it.grantee == RoleId::PUBLIC || self.acts_as(it.grantee);
        let sum = |grants: &[Grant]| grants.iter().filter(applies).map(part).collect();
        match &object.access.grants {
            Some(grants) => sum(grants),
            None => sum(&object.class.initial_grants(object.access.owner)),
        }
    }

    /// In whose name it grants or revokes `wanted`, and how much of that the grantor can.
    pub fn grantor(&self, object: Securable, wanted: Privileges) -> (RoleId, Privileges) {
        if self.acts_as(object.access.owner) {
            return (object.access.owner, wanted);
        }
        let options = |role: &RoleId| {
            let held = object.access.grants.iter().flatten().filter(|it| it.grantee == *role);
            (*role, held.map(|grant| grant.grantable & wanted).collect::<Privileges>())
        };
        let candidates = self.inherited.iter().rev().map(options);
        let best = candidates.max_by_key(|(_, options)| options.members().count());
        best.unwrap_or((self.role, Privileges::NONE))
    }

    /// Any one of `wanted` is enough.
    pub fn require<'o>(&self, object: impl Into<Securable<'o>>, wanted: Privileges) -> Result<()> {
        let object = object.into();
        let is_allowed = self.is_superuser || self.privileges(object).overlaps(wanted);
        if is_allowed { Ok(()) } else { Err(object.denied()) }
    }

    pub fn require_all(&self, relation: &Relation, wanted: Privileges) -> Result<()> {
        wanted.members().try_for_each(|(privilege, ..)| self.require(relation, privilege))
    }

    pub fn require_ownership<'o>(&self, object: impl Into<Securable<'o>>) -> Result<()> {
        let Securable { access, noun, name, .. } = object.into();
        if !self.acts_as(access.owner) {
            bail!(InsufficientPrivilege, "must be owner of {noun} {name}");
        }
        Ok(())
    }

    /// To name a relation takes USAGE on its schema.
    pub fn require_path_to(&self, relation: &Relation) -> Result<()> {
        let schema = self.catalog.schema(self.latest(relation).schema);
        schema.map_or(Ok(()), |schema| self.require(&**schema, Privileges::USAGE))
    }

    pub fn require_membership(&self, role: &Role) -> Result<()> {
        if !self.is_member_of(role.id) {
            bail!(InsufficientPrivilege, "must be member of role \"{}\"", role.name);
        }
        Ok(())
    }

    pub fn require_superuser(&self, action: &str) -> Result<()> {
        if !self.is_superuser {
            bail!(InsufficientPrivilege, "must be superuser to {action}");
        }
        Ok(())
    }
}
