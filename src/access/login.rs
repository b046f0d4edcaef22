//! Who may open a session.

use std::sync::Arc;

use hashbrown::HashMap;

use super::password::{decoy, matches};
use crate::catalog::{Catalog, Database, DatabaseId, Privileges, Role, RoleId, Verifier};
use crate::config;
use crate::error::{Result, bail, sql_error};
use crate::sync::Mutex;
use crate::types::Timestamp;

/// A client's request for a session.
pub struct Login {
    pub user: String,
    /// The role that the client has proved itself to be. It is `None` if no role has that name.
    pub role: Option<RoleId>,
    pub database: String,
    pub settings: Vec<(String, String)>,
}

/// What a client must prove before it may be the user that it claims to be.
pub struct Challenge {
    /// The password's verifier, or `None` if the client needs no password.
    pub verifier: Option<Verifier>,
    /// The role that the proof is for. Another role may take its name during the login.
    pub role: Option<RoleId>,
}

impl Challenge {
    /// A role that has a password must give it. Once root has one, every role needs one.
    pub fn new(catalog: &Catalog, user: &str) -> Self {
        let role = catalog.role_named(user);
        let own = role.and_then(|role| role.verifier.as_ref());
        let has_expired =
            role.and_then(|role| role.valid_until).is_some_and(|until| until < Timestamp::now());
        let verifier = match own {
            Some(own) if !has_expired => Some(own.clone()),
            _ => catalog.root_verifier().or(own).map(|secret| decoy(user, secret)),
        };
        Self { verifier, role: role.map(|role| role.id) }
    }
}

/// Tells whether a user may watch the whole server. The password of a user who may not is tried
/// against a decoy, so that every refusal takes equally long.
pub fn may_monitor(catalog: &Catalog, user: &str, password: &str) -> bool {
    let Challenge { verifier, role } = Challenge::new(catalog, user);
    let is_entitled = role.and_then(|id| catalog.role(id)).is_some_and(|role| {
        role.can_log_in && catalog.authority(role.id).acts_as(RoleId::READ_ALL_STATS)
    });
    let verifier = verifier.map(|own| if is_entitled { own } else { decoy(user, &own) });
    verifier.is_some_and(|verifier| matches(password, &verifier))
}

/// Counts the sessions of each role.
#[derive(Clone, Default)]
pub struct Logins(Arc<Mutex<HashMap<RoleId, u32>>>);

/// Counts against a role's connection limit until it is dropped.
pub struct Admission {
    pub role: RoleId,
    pub database: DatabaseId,
    logins: Logins,
}

impl Admission {
    /// Completes the admission once the session is among the `sessions` of its database. Until
    /// then, DROP DATABASE could not have seen it.
    pub fn confirm(
        &self,
        catalog: &Catalog,
        login: &Login,
        sessions: impl FnOnce() -> usize,
    ) -> Result<()> {
        let name = &login.database;
        let database =
            catalog.database_with_id(self.database).ok_or_else(|| Database::missing(name))?;
        let is_full = database.connection_limit.is_some_and(|limit| sessions() > limit as usize);
        if is_full && !catalog.authority(self.role).is_superuser {
            bail!(TooManyConnections, "too many connections for database \"{name}\"");
        }
        Ok(())
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.logins.0.lock().entry(self.role).and_modify(|count| *count -= 1);
    }
}

impl Logins {
    /// Admits a client that has met its [`Challenge`], if its role may connect. The role is returned
    /// with the settings that it has in the database.
    pub fn admit(&self, catalog: &Catalog, login: &Login) -> Result<(Admission, Role)> {
        let Login { user, database, .. } = login;
        let Some(role) = login.role.and_then(|id| catalog.role(id)) else {
            let error =
                sql_error!(InvalidAuthorizationSpecification, "role \"{user}\" does not exist");
            return Err(error.with_hint(format!("Connect as \"{}\".", config::SUPERUSER)));
        };
        if !role.can_log_in {
            bail!(InvalidAuthorizationSpecification, "role \"{user}\" is not permitted to log in");
        }
        let database = catalog.database_named(database).map_err(|missing| {
            match catalog.database_named(config::DATABASE) {
                Ok(_) => missing.with_hint(format!("Connect to \"{}\".", config::DATABASE)),
                Err(_) => missing,
            }
        })?;
        let admission = self.count_in(role, database.id)?;
        if !database.allows_connections {
            let name = &database.name;
            bail!(
                ObjectNotInPrerequisiteState,
                "database \"{name}\" is not currently accepting connections"
            );
        }
        catalog.authority(role.id).require(&**database, Privileges::CONNECT)?;
        Ok((admission, database.applied_to(role)))
    }

    fn count_in(&self, role: &Role, database: DatabaseId) -> Result<Admission> {
        let mut counts = self.0.lock();
        let count = counts.entry(role.id).or_default();
        if !role.is_superuser && role.connection_limit.is_some_and(|limit| *count >= limit) {
            bail!(TooManyConnections, "too many connections for role \"{}\"", role.name);
        }
        *count += 1;
        Ok(Admission { role: role.id, database, logins: self.clone() })
    }
}
