//! Who a session acts as. It is kept with the settings, so a rollback takes back a SET ROLE.

use std::rc::Rc;

use super::{Origin, Settings, SettingsMark, Values, check_may_set, find};
use crate::access::{Login, NO_ROLE, SessionRoles, role_to_assume};
use crate::catalog::{Catalog, Role, RoleId};
use crate::error::Result;

pub const ROLE_SETTING: &str = "role";
pub const AUTHORIZATION_SETTING: &str = "session_authorization";

impl Values {
    fn assume(&mut self, session: RoleId, role: Option<RoleId>, catalog: &Catalog) -> Result<()> {
        let current = role.unwrap_or(session);
        self.effects.roles = SessionRoles { session, current };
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

    /// RESET ALL leaves the roles alone.
    pub(super) fn with_roles_of(self: &Rc<Self>, other: &Self) -> Rc<Self> {
        let mut values = self.clone();
        if values.effects.roles != other.effects.roles {
            let values = Rc::make_mut(&mut values);
            values.effects.roles = other.effects.roles;
            let settings = [AUTHORIZATION_SETTING, ROLE_SETTING, "is_superuser"];
            for (index, _) in settings.into_iter().flat_map(find) {
                values.texts[index] = other.texts[index].clone();
            }
        }
        values
    }
}

impl Settings {
    /// Returns the settings with which a session of `role` starts. The role has its database's
    /// settings too, as `Database::applied_to` orders them.
    pub fn for_login(catalog: &Catalog, role: &Role, login: &Login) -> Result<Self> {
        let (mut values, mut assumed) = (Values::defaults()?, None);
        values.adopt(&catalog.session_defaults);
        let database = catalog.database_named(&login.database)?;
        let [general, own] = [None, Some(role.id)].map(|of| database.settings_of(of).count());
        let origin_at = |index: usize| match index {
            _ if index < general => Origin::Database,
            _ if index + own < role.settings.len() => Origin::Role,
            _ if index < role.settings.len() => Origin::RoleInDatabase,
            _ => Origin::Client,
        };
        // The client's settings come last, and so overrule the role's.
        for (index, (name, text)) in role.settings.iter().chain(&login.settings).enumerate() {
            if name.eq_ignore_ascii_case(ROLE_SETTING) {
                assumed = match role_to_assume(catalog, role.id, text) {
                    // A stored role that is no longer allowed must not lock its user out.
                    Err(_) if index < role.settings.len() => None,
                    found => found?,
                };
            } else if !name.eq_ignore_ascii_case(AUTHORIZATION_SETTING) || *text != login.user {
                let origin = origin_at(index);
                check_may_set(name, || origin != Origin::Client || role.is_superuser)?;
                values.assign(name, text, origin)?;
            }
        }
        let mut settings = Self::starting_with(values);
        settings.assume(role.id, assumed, catalog, false)?;
        settings.initial = settings.now.current.clone();
        settings.committed = settings.now.current.clone();
        Ok(settings)
    }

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

    pub fn initial(&self) -> &Values {
        &self.initial
    }

    /// DISCARD ALL, which also goes back to the role that logged in.
    pub fn discard(&mut self) {
        self.now = SettingsMark { current: self.initial.clone(), lasting: self.initial.clone() };
    }
}
