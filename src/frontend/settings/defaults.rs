//! Where a setting's value comes from, and the defaults that ALTER SYSTEM stores.

use std::rc::Rc;

use super::table::SETTINGS;
use super::{Settings, SettingsMark, Values, find};
use crate::catalog::SessionDefaults;
use crate::error::{Result, bail};

/// The origins of a value. Each overrules those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    BuiltIn,
    System,
    Database,
    Role,
    RoleInDatabase,
    Client,
    Session,
}

impl Origin {
    /// Returns the name that `pg_settings.source` has for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::BuiltIn => "default",
            Self::System => "configuration file",
            Self::Database => "database",
            Self::Role => "user",
            Self::RoleInDatabase => "database user",
            Self::Client => "client",
            Self::Session => "session",
        }
    }
}

impl Values {
    pub fn origin(&self, name: &str) -> Origin {
        find(name).map_or(Origin::Session, |(index, _)| self.origins[index])
    }

    /// Brings each setting that nothing has overruled in line with ALTER SYSTEM.
    pub(super) fn adopt(&mut self, defaults: &SessionDefaults) {
        for (index, setting) in SETTINGS.iter().enumerate() {
            let (text, origin) = match (self.origins[index], defaults.0.get(setting.name)) {
                (Origin::BuiltIn | Origin::System, Some(text)) => (&**text, Origin::System),
                (Origin::System, None) => (setting.default, Origin::BuiltIn),
                _ => continue,
            };
            // A value that only an earlier release accepted must not lock everyone out.
            if let Err(error) = self.assign(setting.name, text, origin) {
                tracing::warn!("a default of ALTER SYSTEM is ignored: {error}");
            }
        }
    }
}

impl Settings {
    /// Obeys `pg_reload_conf`. Call this between transactions.
    pub fn reload(&mut self, defaults: &SessionDefaults) {
        Rc::make_mut(&mut self.initial).adopt(defaults);
        Rc::make_mut(&mut self.committed).adopt(defaults);
        self.now =
            SettingsMark { current: self.committed.clone(), lasting: self.committed.clone() };
    }
}

/// Checks that ALTER SYSTEM may give a setting this default, or remove its default. Returns the name
/// under which it is stored.
pub fn check_default(name: &str, text: Option<&str>) -> Result<&'static str> {
    let (_, setting) = find(name)?;
    Values::defaults()?.assign(name, text.unwrap_or(setting.default), Origin::System)?;
    Ok(setting.name)
}

/// Tells whether only a superuser may change the setting.
pub fn is_privileged(name: &str) -> bool {
    find(name).is_ok_and(|(_, setting)| setting.is_privileged)
}

/// `is_superuser` is only called for a privileged setting.
pub fn check_may_set(name: &str, is_superuser: impl FnOnce() -> bool) -> Result<()> {
    if is_privileged(name) && !is_superuser() {
        bail!(InsufficientPrivilege, "permission denied to set parameter \"{name}\"");
    }
    Ok(())
}
