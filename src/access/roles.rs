//! The roles that a session acts as, and who may change them.

use crate::catalog::{Catalog, RoleId};
use crate::error::{Result, bail, sql_error};

/// The value of the setting `role` while the session user is also the current role.
pub const NO_ROLE: &str = "none";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SessionRoles {
    /// The session user, which SET ROLE does not change.
    pub session: RoleId,
    /// The role whose privileges count.
    pub current: RoleId,
}

impl SessionRoles {
    pub fn includes(self, role: RoleId) -> bool {
        self.session == role || self.current == role
    }
}

/// Checks SET SESSION AUTHORIZATION, which only a superuser's login may use to become another user.
/// Without a name, the session goes back to the role that logged in.
pub fn user_to_become(catalog: &Catalog, login: RoleId, name: Option<&str>) -> Result<RoleId> {
    let user = name.map_or(Ok(login), |name| role_named(catalog, name))?;
    if user != login && !catalog.authority(login).is_superuser {
        bail!(InsufficientPrivilege, "permission denied to set session authorization");
    }
    Ok(user)
}

/// Checks SET ROLE. Returns `None` for [`NO_ROLE`].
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
