//! Who may do what. [`crate::catalog::Authority`] has the rules; this module puts them to logins,
//! queries and the statements that define nothing. Definitions check their own, in `ddl`.
//!
//! Every check reads the latest catalog, so a REVOKE counts from the next statement on, even for a
//! cached plan or an old snapshot. For root a check is one comparison.

mod identity;
mod login;
mod password;
mod query;
mod statement;

pub use login::{Admission, Challenge, Logins};
pub use password::verifier_of;
pub use query::{Needs, Permit};

use super::session::Context;
use crate::catalog::{Authority, Privileges, Relation, RelationKind, RoleId};
use crate::error::Result;
use crate::plan::RelationId;

impl Context {
    /// Runs a check, unless the current role is a superuser.
    pub fn check(&self, check: impl FnOnce(&Authority) -> Result<()>) -> Result<()> {
        let role = self.shared.identity().current;
        if role == RoleId::ROOT {
            return Ok(());
        }
        let catalog = self.transaction.latest_catalog();
        let user = catalog.authority(role);
        if user.is_superuser { Ok(()) } else { check(&user) }
    }

    /// For a relation that the statement names. Any one of `wanted` is enough.
    pub fn require(&self, relation: &Relation, wanted: Privileges) -> Result<()> {
        self.check(|user| {
            user.require_path_to(relation)?;
            user.require(user.latest(relation), wanted)
        })
    }

    pub fn require_on_sequence(&self, sequence: u32, wanted: Privileges) -> Result<()> {
        self.check(|user| {
            let seen = self.transaction.catalog();
            let id = RelationId(sequence);
            let Some(sequence) = user.catalog.relation(id).or(seen.relation(id)) else {
                return Ok(());
            };
            user.require(&**sequence, wanted)
        })
    }

    /// An identity column is filled for whoever may write its table.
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
