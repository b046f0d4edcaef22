//! Who a session acts as. It is kept with the settings, so a rollback takes back a SET ROLE.

use std::rc::Rc;

use super::{Mark, Settings, Values, find};
use crate::catalog::{Catalog, RoleId};
use crate::error::Result;

pub const ROLE_SETTING: &str = "role";
pub const AUTHORIZATION_SETTING: &str = "session_authorization";
/// The value of `role` while the session user is also the current one.
pub const NO_ROLE: &str = "none";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub session: RoleId,
    /// The role whose privileges count.
    pub current: RoleId,
}

impl Identity {
    pub fn includes(self, role: RoleId) -> bool {
        self.session == role || self.current == role
    }
}

impl Values {
    fn assume(&mut self, session: RoleId, role: Option<RoleId>, catalog: &Catalog) -> Result<()> {
        let current = role.unwrap_or(session);
        self.effects.identity = Identity { session, current };
        let name = |id| catalog.role(id).map_or("", |role| &role.name);
        let texts = [
            (AUTHORIZATION_SETTING, name(session)),
            (ROLE_SETTING, role.map_or(NO_ROLE, name)),
            ("is_superuser", if catalog.authority(current).is_superuser { "on" } else { "off" }),
        ];
        for (setting, text) in texts {
            self.texts[find(setting)?.0] = text.into();
        }
        Ok(())
    }

    /// RESET ALL leaves the identity alone.
    pub(super) fn with_identity_of(self: &Rc<Self>, other: &Self) -> Rc<Self> {
        let mut values = self.clone();
        if values.effects.identity != other.effects.identity {
            let values = Rc::make_mut(&mut values);
            values.effects.identity = other.effects.identity;
            let settings = [AUTHORIZATION_SETTING, ROLE_SETTING, "is_superuser"];
            for (index, _) in settings.into_iter().flat_map(find) {
                values.texts[index] = other.texts[index].clone();
            }
        }
        values
    }
}

impl Settings {
    /// The caller has checked the right to both roles.
    pub fn assume(
        &mut self,
        session: RoleId,
        role: Option<RoleId>,
        catalog: &Catalog,
        is_local: bool,
    ) -> Result<()> {
        Rc::make_mut(&mut self.now.current).assume(session, role, catalog)?;
        match is_local {
            true => Ok(()),
            false => Rc::make_mut(&mut self.now.lasting).assume(session, role, catalog),
        }
    }

    /// Makes the present values those that the session started with.
    pub fn start_here(&mut self) {
        self.initial = self.now.current.clone();
        self.committed = self.now.current.clone();
    }

    pub fn initial(&self) -> &Values {
        &self.initial
    }

    /// DISCARD ALL, which also goes back to the role that logged in.
    pub fn discard(&mut self) {
        self.now = Mark { current: self.initial.clone(), lasting: self.initial.clone() };
    }
}
