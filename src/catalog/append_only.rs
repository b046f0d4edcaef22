//! Tables to which rows can only be added, and the views whose plans rely on that.

use std::collections::BTreeSet;

use super::{Catalog, Relation};
use crate::error::{Result, sql_error};
use crate::plan::RelationId;
use crate::plan::fragment::relies_on_growth;

impl Relation {
    pub fn is_append_only(&self) -> bool {
        self.as_table().is_some_and(|table| table.is_append_only)
    }

    /// Fails for an append-only table. `action` completes the message, as "delete from" does.
    pub fn check_may_lose_rows(&self, action: &str) -> Result<()> {
        if !self.is_append_only() {
            return Ok(());
        }
        let name = &self.name;
        let error =
            sql_error!(WrongObjectType, "cannot {action} table \"{name}\", which is append-only");
        Err(error.with_hint(
            "Use ALTER TABLE ... RESET (append_only) first, which rebuilds the views that rely on it.",
        ))
    }

    /// Whether the table was append-only when it was `then`, and no longer is.
    pub fn has_left_append_only(&self, then: &Self) -> bool {
        then.is_append_only() && !self.is_append_only()
    }
}

impl Catalog {
    /// The jobs that could not take a retraction from this table.
    pub fn jobs_relying_on_growth(&self, table: RelationId) -> BTreeSet<RelationId> {
        let relies = |job: &RelationId| {
            relies_on_growth(self.fragments_of(*job).map(|fragment| &fragment.plan), table)
        };
        self.jobs().map(|job| job.id).filter(relies).collect()
    }
}
