//! Keeps statements from reading a followed table that is not as of its source's position, and from
//! reading the views on it. They would see part of an upstream transaction.

use std::time::{Duration, Instant};

use super::{Isolation, Transaction};
use crate::catalog::{Catalog, CopyKind, Relation};
use crate::error::{Error, Interrupt, Result, WaitEvent, sql_error};
use crate::plan::RelationId;

/// A source repairs a table by itself after some DDL. A small table is soon done, so a read waits
/// for this long before it fails.
const REPAIR_PATIENCE: Duration = Duration::from_secs(5);

pub(super) fn check_in_step(
    transaction: &Transaction,
    relation: RelationId,
    catalog: &Catalog,
) -> Result<()> {
    let Some(table) = catalog.out_of_step_beneath(relation) else { return Ok(()) };
    let deadline = Instant::now() + REPAIR_PATIENCE;
    let _waiting = transaction.interrupt.waiting(WaitEvent::Source);
    while transaction.isolation() == Isolation::ReadCommitted && Instant::now() < deadline {
        let latest = transaction.frontend.catalog();
        if latest.out_of_step_beneath(table.id).is_none() {
            return Err(transaction.workspace.run_again());
        }
        if latest.copy(table.id).is_none_or(|copy| copy.kind != CopyKind::Repair) {
            break;
        }
        transaction.interrupt.check()?;
        std::thread::sleep(Interrupt::POLL_INTERVAL);
    }
    Err(out_of_step(transaction, table)?)
}

fn out_of_step(transaction: &Transaction, table: &Relation) -> Result<Error> {
    let name = &table.name;
    if let Some(stop) = table.origin().and_then(|origin| origin.stop()) {
        // The cause may quote a row, which the reader of a view may have no right to see.
        let error = sql_error!(
            ObjectNotInPrerequisiteState,
            "table \"{name}\" has stopped following its source"
        );
        let error = error.with_detail("freshet_catalog.source_errors has the cause.");
        return Ok(error.with_hint_of(&stop.error));
    }
    let jobs = transaction.frontend.meta.jobs()?;
    let status = jobs.iter().find(|status| status.job.id == table.id);
    let progress = status.map_or_else(String::new, |status| format!(": {}", status.progress));
    let error = sql_error!(
        ObjectNotInPrerequisiteState,
        "table \"{name}\" is still being copied{progress}"
    );
    Ok(error
        .with_hint("WAIT FOR SOURCE returns when it is ready, and SHOW JOBS tells how far it is."))
}
