//! Who may open a session, and with what settings.

use std::sync::Arc;

use hashbrown::HashMap;

use super::identity::role_to_assume;
use super::password::{decoy, matches, verifier_of};
use crate::catalog::{Privileges, Role, RoleId, Verifier};
use crate::config;
use crate::error::{Result, bail, sql_error};
use crate::frontend::settings::{AUTHORIZATION_SETTING, ROLE_SETTING, Settings};
use crate::frontend::transaction::{Isolation, Transaction};
use crate::frontend::{Frontend, Login};
use crate::sync::Mutex;
use crate::types::Timestamp;

/// What a client must prove before it may be the user that it claims to be.
pub struct Challenge {
    /// None if its word is enough.
    pub verifier: Option<Verifier>,
    /// The role that the proof is for. It may lose its name to another meanwhile.
    pub role: Option<RoleId>,
}

/// How many sessions each role has.
#[derive(Default)]
pub struct Logins(Mutex<HashMap<RoleId, u32>>);

/// Counts against a role's connection limit until it is dropped.
pub struct Admission {
    pub role: RoleId,
    frontend: Arc<Frontend>,
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.frontend.logins.0.lock().entry(self.role).and_modify(|count| *count -= 1);
    }
}

impl Frontend {
    /// Does nothing if root has a password already.
    pub fn set_first_password(self: &Arc<Self>, password: &str) -> Result<()> {
        let transaction =
            Transaction::begin(self.clone(), Arc::default(), Isolation::ReadCommitted, false);
        let catalog = transaction.catalog();
        if let Some(root) = catalog.role(RoleId::ROOT).filter(|root| root.verifier.is_none()) {
            transaction.stage(Role { verifier: Some(verifier_of(password)?), ..Role::clone(root) });
        }
        transaction.commit()
    }

    /// A role with a password needs it. Once root has one, no role gets in without.
    pub fn challenge(&self, user: &str) -> Challenge {
        let (_, catalog) = self.catalogs.snapshot();
        let role = catalog.role_named(user);
        let own = role.and_then(|role| role.verifier.as_ref());
        let has_expired =
            role.and_then(|role| role.valid_until).is_some_and(|until| until < Timestamp::now());
        let verifier = match own {
            Some(own) if !has_expired => Some(own.clone()),
            _ => catalog.root_verifier().or(own).map(|secret| decoy(user, secret)),
        };
        Challenge { verifier, role: role.map(|role| role.id) }
    }

    pub fn needs_passwords(&self) -> bool {
        self.catalogs.snapshot().1.root_verifier().is_some()
    }

    /// Whether this login may watch the whole server. One that may not is tried against a decoy,
    /// so that its refusal takes as long as any other.
    pub fn may_monitor(&self, user: &str, password: &str) -> bool {
        let (Challenge { verifier, role }, (_, catalog)) =
            (self.challenge(user), self.catalogs.snapshot());
        let is_entitled = role.and_then(|id| catalog.role(id)).is_some_and(|role| {
            role.can_log_in && catalog.authority(role.id).acts_as(RoleId::READ_ALL_STATS)
        });
        let verifier = verifier.map(|own| if is_entitled { own } else { decoy(user, &own) });
        verifier.is_some_and(|verifier| matches(password, &verifier))
    }

    /// For a client that has met its challenge.
    pub(in crate::frontend) fn admit(
        self: &Arc<Self>,
        login: &Login,
    ) -> Result<(Admission, Settings)> {
        let (Login { user, database, .. }, (_, catalog)) = (login, self.catalogs.snapshot());
        let Some(role) = login.role.and_then(|id| catalog.role(id)) else {
            let error =
                sql_error!(InvalidAuthorizationSpecification, "role \"{user}\" does not exist");
            return Err(error.with_hint(format!("Connect as \"{}\".", config::SUPERUSER)));
        };
        if !role.can_log_in {
            bail!(InvalidAuthorizationSpecification, "role \"{user}\" is not permitted to log in");
        }
        let admission = self.count_in(role)?;
        if database != config::DATABASE {
            let error = sql_error!(InvalidCatalogName, "database \"{database}\" does not exist");
            return Err(error.with_hint(format!("Connect to \"{}\".", config::DATABASE)));
        }
        catalog.authority(role.id).require(catalog.database(), Privileges::CONNECT)?;

        // The client's settings come last, and so overrule the role's.
        let (mut ordinary, mut assumed) = (Vec::new(), None);
        for (place, (name, text)) in role.settings.iter().chain(&login.settings).enumerate() {
            if name.eq_ignore_ascii_case(ROLE_SETTING) {
                assumed = match role_to_assume(&catalog, role.id, text) {
                    // A stored role that is no longer allowed must not lock its user out.
                    Err(_) if place < role.settings.len() => None,
                    found => found?,
                };
            } else if !name.eq_ignore_ascii_case(AUTHORIZATION_SETTING) || text != user {
                ordinary.push((name.clone(), text.clone()));
            }
        }
        let mut settings = Settings::new(&ordinary)?;
        settings.assume(role.id, assumed, &catalog, false)?;
        settings.start_here();
        Ok((admission, settings))
    }

    fn count_in(self: &Arc<Self>, role: &Role) -> Result<Admission> {
        let mut logins = self.logins.0.lock();
        let count = logins.entry(role.id).or_default();
        if !role.is_superuser && role.connection_limit.is_some_and(|limit| *count >= limit) {
            bail!(TooManyConnections, "too many connections for role \"{}\"", role.name);
        }
        *count += 1;
        Ok(Admission { role: role.id, frontend: self.clone() })
    }
}
