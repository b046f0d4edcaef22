//! LOCK TABLE.

use super::DdlContext;
use super::authorize::require_on;
use crate::catalog::{Privileges, Relation};
use crate::error::{Result, bail};
use crate::parser::{LockMode, Name};

/// Unless `waits` is set, a lock that is not free at once is an error.
pub fn lock_tables(ddl: &DdlContext, tables: &[Name], mode: LockMode, waits: bool) -> Result<()> {
    tables.iter().try_for_each(|name| {
        let relation = ddl.binder(&ddl.catalog()).relation(name)?;
        if !matches!(relation.noun(), "table" | "view") {
            bail!(WrongObjectType, "cannot lock relation \"{}\"", relation.name);
        }
        check_may_lock(ddl, &relation, mode)?;
        ddl.host.lock(&relation, mode, waits)
    })
}

fn check_may_lock(ddl: &DdlContext, relation: &Relation, mode: LockMode) -> Result<()> {
    let changing = Privileges::UPDATE | Privileges::DELETE | Privileges::TRUNCATE;
    let wanted = match mode {
        LockMode::AccessShare => Privileges::SELECT,
        LockMode::RowExclusive => Privileges::INSERT | changing,
        _ => changing,
    };
    require_on(ddl, relation, wanted)
}
