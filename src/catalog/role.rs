//! Roles: who may log in, and who is a member of whom.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::{DatabaseId, Grant, ObjectClass, SchemaId};
use crate::config;
use crate::types::Timestamp;

/// Drawn from the same counter as relation ids, and also the role's OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RoleId(pub u32);

impl RoleId {
    /// Stands for every role in a grant.
    pub const PUBLIC: Self = Self(0);
    /// Always a superuser. This id and the next are PostgreSQL's.
    pub const ROOT: Self = Self(10);
    pub const READ_ALL_STATS: Self = Self(3375);
    pub const SIGNAL_BACKEND: Self = Self(4200);
    pub const READ_ALL_DATA: Self = Self(6181);
    pub const WRITE_ALL_DATA: Self = Self(6182);
}

impl Default for RoleId {
    fn default() -> Self {
        Self::ROOT
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub id: RoleId,
    pub name: String,
    pub is_superuser: bool,
    /// It has the privileges of the roles that it is a member of, without SET ROLE.
    pub inherits: bool,
    pub creates_roles: bool,
    pub can_log_in: bool,
    pub creates_databases: bool,
    /// These two are only shown: there is no replication and no row security.
    pub replicates: bool,
    pub bypasses_row_security: bool,
    pub connection_limit: Option<u32>,
    pub verifier: Option<Verifier>,
    /// When the password expires.
    pub valid_until: Option<Timestamp>,
    pub memberships: Vec<Membership>,
    /// What its sessions start with.
    pub settings: Vec<(String, String)>,
    pub default_grants: Vec<DefaultGrants>,
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    pub of: RoleId,
    pub grantor: RoleId,
    /// The member may add and remove others.
    pub is_admin: bool,
}

/// What is granted on the objects that a role creates. Without a schema these are all of the
/// grants, the owner's included; those of a schema come on top.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefaultGrants {
    /// Its OID.
    pub id: u32,
    #[serde(default)]
    pub database: DatabaseId,
    pub schema: Option<SchemaId>,
    pub class: ObjectClass,
    pub grants: Vec<Grant>,
}

impl Role {
    pub fn new(id: RoleId, name: impl Into<String>) -> Self {
        let is_root = id == RoleId::ROOT;
        Self {
            id,
            name: name.into(),
            is_superuser: is_root,
            inherits: true,
            creates_roles: is_root,
            can_log_in: is_root,
            creates_databases: is_root,
            replicates: is_root,
            bypasses_row_security: is_root,
            connection_limit: None,
            verifier: None,
            valid_until: None,
            memberships: Vec::new(),
            settings: Vec::new(),
            default_grants: Vec::new(),
            comment: None,
        }
    }

    /// The roles that every server has.
    pub fn built_in() -> [Self; 5] {
        [
            Self::new(RoleId::ROOT, config::SUPERUSER),
            Self::new(RoleId::READ_ALL_STATS, "pg_read_all_stats"),
            Self::new(RoleId::SIGNAL_BACKEND, "pg_signal_backend"),
            Self::new(RoleId::READ_ALL_DATA, "pg_read_all_data"),
            Self::new(RoleId::WRITE_ALL_DATA, "pg_write_all_data"),
        ]
    }
}

/// What SCRAM-SHA-256 needs to check a password. It is not enough to log in with.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verifier {
    pub iterations: u32,
    pub salt: Vec<u8>,
    pub stored_key: [u8; 32],
    pub server_key: [u8; 32],
}

impl Verifier {
    /// Reads PostgreSQL's form, which clients send to keep the password itself off the wire.
    pub fn parse(text: &str) -> Option<Self> {
        let (salting, keys) = text.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
        let ((iterations, salt), (stored, server)) =
            (salting.split_once(':')?, keys.split_once(':')?);
        let key = |text| STANDARD.decode(text).ok()?.try_into().ok();
        Some(Self {
            iterations: iterations.parse().ok().filter(|count| *count > 0)?,
            salt: STANDARD.decode(salt).ok()?,
            stored_key: key(stored)?,
            server_key: key(server)?,
        })
    }

    pub fn to_text(&self) -> String {
        let [salt, stored, server] =
            [&self.salt[..], &self.stored_key, &self.server_key].map(|it| STANDARD.encode(it));
        format!("SCRAM-SHA-256${}:{salt}${stored}:{server}", self.iterations)
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Verifier").finish_non_exhaustive()
    }
}
