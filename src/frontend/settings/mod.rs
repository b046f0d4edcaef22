//! A session's settings.
//!
//! [`Values`] are immutable and shared, so a transaction or a savepoint remembers all the settings
//! by keeping a pointer, and a statement that sets nothing pays nothing.

mod defaults;
mod diagnosis;
mod input;
mod roles;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use smol_str::SmolStr;

use crate::access::SessionRoles;
use crate::catalog::{JobOptions, Parallelism};
use crate::client::Severity;
use crate::error::{Result, bail};
use crate::limits::{MAX_CUSTOM_SETTINGS, MAX_SETTING_BYTES};
use crate::parser::IsolationLevel;
use crate::system::ListedSetting;
use crate::types::{Encoding, TimeZone, quote_identifier};
use defaults::Origin;
pub use defaults::{check_default, check_may_set, is_privileged};
use diagnosis::Diagnosis;
pub use diagnosis::LoggedStatements;
use input::Input;
pub use input::{
    isolation_name, parse_bytes, parse_duration, parse_isolation, parse_switch, show_bytes,
};
pub use roles::{AUTHORIZATION_SETTING, ROLE_SETTING};
use table::{Arity, SETTINGS, Setting};

/// The settings that change what Freshet does, in the form in which it uses them.
#[derive(Clone)]
pub struct Effects {
    pub roles: SessionRoles,
    pub zone: TimeZone,
    pub encoding: Encoding,
    pub search_path: Vec<String>,
    pub statement_timeout: Option<Duration>,
    pub lock_timeout: Option<Duration>,
    pub max_view_staleness: Option<Duration>,
    pub idle_in_transaction_timeout: Option<Duration>,
    pub idle_session_timeout: Option<Duration>,
    pub default_isolation: IsolationLevel,
    pub is_read_only_by_default: bool,
    /// The lowest severity that is sent to the client, or `None` if only errors are.
    pub least_severity: Option<Severity>,
    pub diagnosis: Diagnosis,
    pub job_options: JobOptions,
}

#[derive(Clone)]
pub struct Values {
    pub effects: Effects,
    /// The values as SHOW gives them, in the order of [`SETTINGS`].
    texts: Vec<SmolStr>,
    /// Where each of those came from.
    origins: Vec<Origin>,
    /// Applications keep their own values under names with a dot.
    custom: BTreeMap<String, String>,
}

impl Values {
    pub fn defaults() -> Result<Self> {
        // Each of these is overwritten below, from the table.
        let effects = Effects {
            roles: SessionRoles::default(),
            zone: TimeZone::utc(),
            encoding: Encoding::UTF8,
            search_path: Vec::new(),
            statement_timeout: None,
            lock_timeout: None,
            max_view_staleness: None,
            idle_in_transaction_timeout: None,
            idle_session_timeout: None,
            default_isolation: IsolationLevel::ReadCommitted,
            is_read_only_by_default: false,
            least_severity: None,
            diagnosis: Diagnosis::default(),
            job_options: JobOptions {
                is_background: false,
                rate_limit: None,
                parallelism: Parallelism::Adaptive,
                vnode_count: 0,
                max_lag: None,
            },
        };
        let texts = SETTINGS.iter().map(|setting| setting.boot_value().into()).collect();
        let origins = vec![Origin::BuiltIn; SETTINGS.len()];
        let mut values = Self { effects, texts, origins, custom: BTreeMap::new() };
        for setting in SETTINGS.iter().filter(|setting| setting.assign.is_some()) {
            values.assign(setting.name, setting.default, Origin::BuiltIn)?;
        }
        Ok(values)
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        match self.custom.get(&name.to_ascii_lowercase()) {
            Some(text) => Ok(text),
            None => Ok(&self.texts[find(name)?.0]),
        }
    }

    fn assign(&mut self, name: &str, text: &str, origin: Origin) -> Result<()> {
        if name.len() + text.len() > MAX_SETTING_BYTES {
            bail!(ProgramLimitExceeded, "setting is longer than {MAX_SETTING_BYTES} bytes");
        }
        if is_custom(name) {
            if self.custom.len() >= MAX_CUSTOM_SETTINGS && self.get(name).is_err() {
                bail!(
                    ProgramLimitExceeded,
                    "a session cannot have more than {MAX_CUSTOM_SETTINGS} settings of its own"
                );
            }
            self.custom.insert(name.to_ascii_lowercase(), text.to_owned());
            return Ok(());
        }
        let (index, setting) = find(name)?;
        let Some(assign) = setting.assign else {
            bail!(CantChangeRuntimeParam, "parameter \"{}\" cannot be changed", setting.name);
        };
        self.texts[index] = assign(Input { name: setting.name, text }, &mut self.effects)?.into();
        self.origins[index] = origin;
        Ok(())
    }
}

/// The settings at one point of a transaction.
#[derive(Clone)]
pub struct SettingsMark {
    current: Rc<Values>,
    /// `current` without what SET LOCAL did.
    lasting: Rc<Values>,
}

pub struct Settings {
    now: SettingsMark,
    committed: Rc<Values>,
    /// What RESET goes back to: the defaults, with the options of the connection.
    initial: Rc<Values>,
    reported: Option<Rc<Values>>,
}

impl Settings {
    pub fn new(options: &[(String, String)]) -> Result<Self> {
        let mut values = Values::defaults()?;
        options.iter().try_for_each(|(name, text)| values.assign(name, text, Origin::Client))?;
        Ok(Self::starting_with(values))
    }

    fn starting_with(values: Values) -> Self {
        let initial = Rc::new(values);
        let now = SettingsMark { current: initial.clone(), lasting: initial.clone() };
        Self { now, committed: initial.clone(), initial, reported: None }
    }

    pub fn current(&self) -> &Rc<Values> {
        &self.now.current
    }

    /// Sets a setting, or resets it if there is no text.
    pub fn set(&mut self, name: &str, text: Option<&str>, is_local: bool) -> Result<()> {
        let origin = if text.is_some() { Origin::Session } else { self.initial.origin(name) };
        let text = match text {
            Some(text) => text,
            None if is_custom(name) => self.initial.get(name).unwrap_or_default(),
            None => self.initial.get(name)?,
        };
        Rc::make_mut(&mut self.now.current).assign(name, text, origin)?;
        match is_local {
            true => Ok(()),
            false => Rc::make_mut(&mut self.now.lasting).assign(name, text, origin),
        }
    }

    pub fn reset_all(&mut self) {
        let [current, lasting] =
            [&self.now.current, &self.now.lasting].map(|now| self.initial.with_roles_of(now));
        self.now = SettingsMark { current, lasting };
    }

    pub fn mark(&self) -> SettingsMark {
        self.now.clone()
    }

    pub fn restore(&mut self, mark: SettingsMark) {
        self.now = mark;
    }

    pub fn end_transaction(&mut self, is_committed: bool) {
        if is_committed {
            self.committed = self.now.lasting.clone();
        }
        self.now =
            SettingsMark { current: self.committed.clone(), lasting: self.committed.clone() };
    }

    /// The settings that clients track, and whose values they have not been told yet.
    pub fn take_unreported(&mut self) -> Vec<(&'static str, String)> {
        let current = &self.now.current;
        if self.reported.as_ref().is_some_and(|reported| Rc::ptr_eq(reported, current)) {
            return Vec::new();
        }
        let reported = self.reported.replace(current.clone());
        let is_known = |index: usize| {
            reported.as_ref().is_some_and(|r| r.texts[index] == current.texts[index])
        };
        let settings = SETTINGS.iter().enumerate();
        let changed = settings.filter(|(index, setting)| setting.is_reported && !is_known(*index));
        changed.map(|(index, setting)| (setting.name, current.texts[index].to_string())).collect()
    }
}

/// Joins the values of a SET statement into one text. Returns `None` for DEFAULT.
pub fn join_values(name: &str, values: &[String]) -> Result<Option<String>> {
    let arity = find(name).map_or(Arity::One, |(_, setting)| setting.arity);
    Ok(Some(match (arity, values) {
        (_, []) => return Ok(None),
        (Arity::One, [value]) => value.clone(),
        (Arity::One, _) => bail!(InvalidParameterValue, "SET {name} takes only one argument"),
        (Arity::Words, _) => values.join(", "),
        (Arity::Names, _) => {
            values.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", ")
        }
    }))
}

/// Lists the built-in settings in order of name.
pub fn listed() -> Vec<ListedSetting> {
    let list = |setting: &Setting| ListedSetting {
        name: setting.name,
        default: setting.boot_value(),
        description: setting.description,
        is_fixed: setting.assign.is_none(),
        is_privileged: setting.is_privileged,
        unit: setting.unit,
        in_unit: if setting.unit.is_some() { input::without_unit } else { str::to_owned },
    };
    let mut all: Vec<_> = SETTINGS.iter().map(list).collect();
    all.sort_by_key(|setting| setting.name.to_ascii_lowercase());
    all
}

/// The spelling that heads the column of SHOW: `TimeZone`.
pub fn canonical_name(name: &str) -> &str {
    find(name).map_or(name, |(_, setting)| setting.name)
}

fn is_custom(name: &str) -> bool {
    name.contains('.') && name.split('.').all(|part| !part.is_empty()) && find(name).is_err()
}

fn find(name: &str) -> Result<(usize, &'static Setting)> {
    match SETTINGS.iter().enumerate().find(|(_, setting)| setting.name.eq_ignore_ascii_case(name)) {
        Some(found) => Ok(found),
        None => bail!(UndefinedObject, "unrecognized configuration parameter \"{name}\""),
    }
}
