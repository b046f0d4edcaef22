//! No object names a role that does not exist, and no two roles share a name.

use super::{Access, Catalog, CatalogChange, Entry, EntryId, Role, RoleId, Securable};
use crate::error::{Result, bail, sql_error};

impl Catalog {
    /// `self` already has the change.
    pub(super) fn check_roles(&self, before: &Catalog, change: &CatalogChange) -> Result<()> {
        match change {
            // An unpublished one may name a role that its own transaction has yet to commit.
            CatalogChange::Put(Entry::Relation(relation)) if relation.is_published => {
                self.check_access(&relation.access)
            }
            CatalogChange::Put(Entry::Schema(schema)) => self.check_access(&schema.access),
            CatalogChange::Put(Entry::Function(it)) => self.check_access(&it.access),
            CatalogChange::Put(Entry::Type(it)) => self.check_exist([it.owner].into_iter()),
            CatalogChange::Put(Entry::Database(database)) => self.check_access(&database.access),
            CatalogChange::Put(Entry::Extension(it)) => self.check_exist([it.owner].into_iter()),
            CatalogChange::Put(Entry::Role(role)) => {
                if self.roles().any(|other| other.name == role.name && other.id != role.id) {
                    bail!(DuplicateObject, "role \"{}\" already exists", role.name);
                }
                let grants = self.default_grants(role).flat_map(|defaults| &defaults.grants);
                let groups = role.memberships.iter().map(|membership| membership.of);
                self.check_exist(grants.map(|grant| grant.grantee).chain(groups))
            }
            CatalogChange::Delete(EntryId::Role(id)) => {
                before.role(*id).map_or(Ok(()), |role| self.check_is_unused(role))?;
                let memberships = self.roles().flat_map(|role| &role.memberships);
                self.check_exist(memberships.map(|membership| membership.of))
            }
            _ => Ok(()),
        }
    }

    fn check_access(&self, access: &Access) -> Result<()> {
        self.check_exist(access.roles())
    }

    fn check_exist(&self, roles: impl Iterator<Item = RoleId>) -> Result<()> {
        let mut stored = roles.filter(|role| ![RoleId::PUBLIC, RoleId::ROOT].contains(role));
        match stored.find(|role| self.role(*role).is_none()) {
            Some(RoleId(id)) => bail!(UndefinedObject, "role {id} was concurrently dropped"),
            None => Ok(()),
        }
    }

    /// Refuses a role that still owns something, or has privileges.
    pub fn check_is_unused(&self, role: &Role) -> Result<()> {
        let schemas = self.schemas().map(|schema| Securable::from(&**schema));
        let relations = self.relations().filter(|it| it.takes_grants());
        let databases = self.databases().map(|it| Securable::from(&**it));
        let objects = schemas.chain(relations.map(|it| (&**it).into())).chain(databases);
        let objects = objects.chain(self.functions().map(|it| (&**it).into()));
        let mut uses = Vec::new();
        for Securable { access, noun, name, .. } in objects {
            if access.roles().any(|named| named == role.id) {
                let tie = if access.owner == role.id { "owner of" } else { "privileges for" };
                uses.push(format!("{tie} {noun} {name}"));
            }
        }
        let types = self.types().filter(|it| it.owner == role.id);
        uses.extend(types.map(|it| format!("owner of type {}", it.name())));
        let extensions = self.extensions().filter(|it| it.owner == role.id);
        uses.extend(extensions.map(|it| format!("owner of extension {}", it.extension.name())));
        for creator in self.roles() {
            let mut defaults = self.default_grants(creator);
            if defaults.any(|it| {
                creator.id == role.id || it.grants.iter().any(|grant| grant.grantee == role.id)
            }) {
                uses.push(format!("default privileges belonging to role {}", creator.name));
            }
        }
        if uses.is_empty() {
            return Ok(());
        }
        let error = sql_error!(
            DependentObjectsStillExist,
            "role \"{}\" cannot be dropped because some objects depend on it",
            role.name
        );
        Err(error.with_detail(uses.join("\n")))
    }
}
