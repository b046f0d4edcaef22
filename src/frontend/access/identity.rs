//! SET ROLE and SET SESSION AUTHORIZATION.

use crate::catalog::{Catalog, RoleId};
use crate::error::{Result, bail, sql_error};
use crate::frontend::session::{Context, Shared};
use crate::frontend::settings::{Identity, NO_ROLE, ROLE_SETTING};

impl Shared {
    pub fn identity(&self) -> Identity {
        self.settings.borrow().current().effects.identity
    }
}

impl Context {
    /// No name goes back to the role that the session started with.
    pub fn set_role(&self, name: Option<&str>, is_local: bool) -> Result<()> {
        let (catalog, session) =
            (self.transaction.latest_catalog(), self.shared.identity().session);
        let mut settings = self.shared.settings.borrow_mut();
        let role = match name {
            Some(name) => role_to_assume(&catalog, session, name)?,
            None => role_to_assume(&catalog, session, settings.initial().get(ROLE_SETTING)?)
                .unwrap_or_default(),
        };
        settings.assume(session, role, &catalog, is_local)
    }

    /// Only a superuser's login may become another user.
    pub fn set_session_user(&self, name: Option<&str>, is_local: bool) -> Result<()> {
        let (catalog, login) = (self.transaction.latest_catalog(), self.shared.admission.role);
        let user = name.map_or(Ok(login), |name| role_named(&catalog, name))?;
        if user != login && !catalog.authority(login).is_superuser {
            bail!(InsufficientPrivilege, "permission denied to set session authorization");
        }
        self.shared.settings.borrow_mut().assume(user, None, &catalog, is_local)
    }

    /// Empty once the role has been dropped.
    pub fn role_name(&self, role: RoleId) -> String {
        self.transaction.catalog().role(role).map(|role| role.name.clone()).unwrap_or_default()
    }
}

pub fn role_to_assume(catalog: &Catalog, user: RoleId, name: &str) -> Result<Option<RoleId>> {
    if name == NO_ROLE {
        return Ok(None);
    }
    let role = role_named(catalog, name)?;
    if !catalog.authority(user).is_member_of(role) {
        bail!(InsufficientPrivilege, "permission denied to set role \"{name}\"");
    }
    Ok(Some(role))
}

fn role_named(catalog: &Catalog, name: &str) -> Result<RoleId> {
    let missing = || sql_error!(InvalidParameterValue, "role \"{name}\" does not exist");
    catalog.role_named(name).map(|role| role.id).ok_or_else(missing)
}
