//! The table option `append_only`.
//!
//! Views keep less state for a table that only grows, so a retraction must never reach them. The
//! option therefore excludes all that removes rows by itself, and ending it rebuilds those views.

use std::collections::BTreeSet;

use super::DdlContext;
use super::retype::rebuild_views;
use crate::catalog::{ReferentialAction, Relation};
use crate::error::{Result, bail, sql_error};
use crate::plan::RelationId;
use crate::plan::fragment::relies_on_growth;
use crate::types::parse_bool;

/// `value` is `None` for RESET.
pub fn set_append_only(ddl: &DdlContext, id: RelationId, value: Option<&str>) -> Result<()> {
    let table = ddl.relation(id)?;
    let Some(is_wanted) = value.map_or(Some(false), parse_bool) else {
        let value = value.unwrap_or_default();
        bail!(InvalidParameterValue, "invalid value for boolean option \"append_only\": {value}");
    };
    if is_wanted == table.is_append_only() {
        return Ok(());
    }
    table.check_is_local("set append_only on")?;
    // A view that this transaction creates receives its writes, which may include deletes.
    if is_wanted && !ddl.host.creates(id) && ddl.host.workspace().has_written(id) {
        let name = &table.name;
        let error = sql_error!(
            ObjectInUse,
            "cannot make table \"{name}\" append-only in a transaction that has written to it"
        );
        return Err(error.with_hint("Commit the writes first."));
    }
    ddl.edit_table(id, |table| table.is_append_only = is_wanted)?;
    if is_wanted { Ok(()) } else { rebuild_views(ddl, &views_to_rebuild(ddl, id)) }
}

/// Returns the views whose plans rely on the table's only growing, and all that are built on them.
fn views_to_rebuild(ddl: &DdlContext, table: RelationId) -> Vec<RelationId> {
    let catalog = ddl.catalog();
    let is_planned_so = |view: &RelationId| {
        ddl.host.planned_job(*view).is_some_and(|job| {
            relies_on_growth(job.graph.fragments.iter().map(|fragment| &fragment.plan), table)
        })
    };
    let planned = catalog.views_built_on(table).into_iter().filter(is_planned_so);
    let relying = catalog.jobs_relying_on_growth(table).into_iter().chain(planned);
    let published = relying.filter(|id| catalog.relation(*id).is_some_and(|it| it.is_published));
    let views = published.flat_map(|view| [view].into_iter().chain(catalog.views_built_on(view)));
    Vec::from_iter(views.collect::<BTreeSet<_>>())
}

/// Fails if the table is append-only, and a retention or a foreign key would change its rows.
pub fn check_only_grows(table: &Relation) -> Result<()> {
    use ReferentialAction::{NoAction, Restrict};
    if !table.is_append_only() {
        return Ok(());
    }
    let name = &table.name;
    if table.retention().is_some() {
        bail!(InvalidTableDefinition, "append-only table \"{name}\" cannot have a retention");
    }
    for key in table.foreign_keys() {
        for (event, action) in [("DELETE", key.on_delete), ("UPDATE", key.on_update)] {
            if !matches!(action, NoAction | Restrict) {
                let action = action.words();
                bail!(
                    InvalidTableDefinition,
                    "append-only table \"{name}\" cannot have a foreign key with ON {event} {action}"
                );
            }
        }
    }
    Ok(())
}
