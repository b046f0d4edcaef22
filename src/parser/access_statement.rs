//! The statements about roles and privileges.

use std::fmt;

use super::Name;

#[derive(Clone, Debug)]
pub enum AccessStatement {
    CreateRole {
        name: String,
        options: Vec<RoleOption>,
    },
    AlterRole {
        role: RoleName,
        change: RoleChange,
    },
    DropRoles {
        roles: Vec<RoleName>,
        if_exists: bool,
    },
    CommentOnRole {
        role: RoleName,
        text: Option<String>,
    },
    /// `GRANT role TO member`, or REVOKE.
    Membership {
        roles: Vec<RoleName>,
        change: GrantChange,
    },
    Privileges {
        target: GrantTarget,
        privileges: PrivilegeNames,
        change: GrantChange,
    },
    DefaultPrivileges(DefaultPrivileges),
    ReassignOwned {
        from: Vec<RoleName>,
        to: RoleName,
    },
    DropOwned {
        roles: Vec<RoleName>,
        cascade: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RoleName {
    Named(String),
    Public,
    CurrentUser,
    SessionUser,
}

#[derive(Clone, Debug)]
pub enum RoleChange {
    Options(Vec<RoleOption>),
    Rename(String),
    /// No values means DEFAULT.
    Set {
        database: Option<String>,
        name: String,
        values: Vec<String>,
    },
    ResetAll {
        database: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub enum RoleOption {
    Superuser(bool),
    Inherit(bool),
    CreateRole(bool),
    CreateDatabase(bool),
    Login(bool),
    Replication(bool),
    BypassRowSecurity(bool),
    ConnectionLimit(i64),
    Password(Option<Password>),
    ValidUntil(String),
    InRoles(Vec<RoleName>),
    Members(Vec<RoleName>),
    Admins(Vec<RoleName>),
}

/// A password in clear text. `Debug` does not print it.
#[derive(Clone)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Password").finish_non_exhaustive()
    }
}

/// `None` is ALL.
pub type PrivilegeNames = Option<Vec<String>>;

/// What GRANT and REVOKE have in common, whatever they give or take.
#[derive(Clone, Debug)]
pub struct GrantChange {
    pub is_grant: bool,
    pub grantees: Vec<RoleName>,
    /// Whether the grant or admin option is named. GRANT then gives it too, and REVOKE takes only
    /// it.
    pub has_option: bool,
    pub granted_by: Option<RoleName>,
    pub cascade: bool,
}

#[derive(Clone, Debug)]
pub enum GrantTarget {
    /// Relations of any kind.
    Tables(Vec<Name>),
    Sequences(Vec<Name>),
    Schemas(Vec<String>),
    Databases(Vec<String>),
    TablesIn(Vec<String>),
    SequencesIn(Vec<String>),
    Functions(Vec<super::FunctionName>),
    FunctionsIn(Vec<String>),
}

/// The kinds of object that can have default privileges.
#[derive(Clone, Copy, Debug)]
pub enum DefaultedKind {
    Tables,
    Sequences,
    Schemas,
    Functions,
}

#[derive(Clone, Debug)]
pub struct DefaultPrivileges {
    /// An empty list means the current role.
    pub creators: Vec<RoleName>,
    /// An empty list means every schema.
    pub schemas: Vec<String>,
    pub kind: DefaultedKind,
    pub privileges: PrivilegeNames,
    pub change: GrantChange,
}

impl AccessStatement {
    pub fn command(&self) -> &'static str {
        match self {
            Self::CreateRole { .. } => "CREATE ROLE",
            Self::AlterRole { .. } => "ALTER ROLE",
            Self::DropRoles { .. } => "DROP ROLE",
            Self::CommentOnRole { .. } => "COMMENT",
            Self::Membership { change, .. } if change.is_grant => "GRANT ROLE",
            Self::Membership { .. } => "REVOKE ROLE",
            Self::Privileges { change, .. } if change.is_grant => "GRANT",
            Self::Privileges { .. } => "REVOKE",
            Self::DefaultPrivileges(_) => "ALTER DEFAULT PRIVILEGES",
            Self::ReassignOwned { .. } => "REASSIGN OWNED",
            Self::DropOwned { .. } => "DROP OWNED",
        }
    }
}
