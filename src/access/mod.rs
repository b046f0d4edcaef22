//! Who may do what. [`crate::catalog::Authority`] has the rules, and this module applies them to
//! logins, to queries and to the statements that define nothing. DDL makes its own checks.
//!
//! Every check reads the latest catalog, so a REVOKE counts from the next statement on, even for a
//! cached plan or an old snapshot. For root a check is one comparison.

mod login;
mod password;
mod query;
mod roles;
mod statement;

use std::sync::Arc;

pub use login::{Admission, Challenge, Login, Logins, may_monitor};
pub use password::verifier_of;
pub use query::{Needs, Permit};
pub use roles::{NO_ROLE, SessionRoles, role_to_assume, user_to_become};
pub use statement::{check_may_signal, jobs_seen_by};

use crate::catalog::{Authority, Catalog, Privileges, Relation, RelationKind, RoleId};
use crate::error::Result;
use crate::expr::Env;
use crate::plan::RelationId;

/// The two versions of the catalog that a check consults. Both include the transaction's own DDL.
pub trait Catalogs {
    /// Returns the version in which the current statement resolves its names.
    fn bound(&self) -> Arc<Catalog>;
    /// Returns the newest version, whose grants decide.
    fn latest(&self) -> Arc<Catalog>;
}

/// Checks the privileges of one role in one transaction.
#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub role: RoleId,
    pub catalogs: &'a dyn Catalogs,
}

impl<'a> Checker<'a> {
    /// Checks for the current role of `env`, or for PUBLIC if `env` has no session.
    pub fn for_env(catalogs: &'a dyn Catalogs, env: &dyn Env) -> Self {
        let role = env.session().map_or(RoleId::PUBLIC, |session| RoleId(session.user_id()));
        Self { role, catalogs }
    }

    /// Runs `check`, unless the role is a superuser.
    fn check(&self, check: impl FnOnce(&Authority) -> Result<()>) -> Result<()> {
        if self.role == RoleId::ROOT {
            return Ok(());
        }
        let catalog = self.catalogs.latest();
        let user = catalog.authority(self.role);
        if user.is_superuser { Ok(()) } else { check(&user) }
    }

    /// Requires any one of `wanted` on a relation that the statement names, and USAGE on its
    /// schema.
    pub fn require(&self, relation: &Relation, wanted: Privileges) -> Result<()> {
        self.check(|user| {
            user.require_path_to(relation)?;
            user.require(user.latest(relation), wanted)
        })
    }

    pub fn require_on_sequence(&self, sequence: u32, wanted: Privileges) -> Result<()> {
        self.check(|user| {
            let seen = self.catalogs.bound();
            let id = RelationId(sequence);
            let Some(sequence) = user.catalog.relation(id).or(seen.relation(id)) else {
                return Ok(());
            };
            user.require(&**sequence, wanted)
        })
    }

    /// Checks a call of `nextval`. Whoever may write a table may draw for its identity column.
    pub fn check_may_draw(&self, sequence: u32) -> Result<()> {
        let writes_its_table = |user: &Authority| {
            let RelationKind::Sequence(it) = &user.catalog.relation(RelationId(sequence))?.kind
            else {
                return None;
            };
            let (table, column) = it.owned_by?;
            let table = user.catalog.relation(table)?;
            table.column(column)?.identity?;
            user.require(&**table, Privileges::INSERT | Privileges::UPDATE).ok()
        };
        self.check(|user| match writes_its_table(user) {
            Some(()) => Ok(()),
            None => self.require_on_sequence(sequence, Privileges::USAGE | Privileges::UPDATE),
        })
    }
}
