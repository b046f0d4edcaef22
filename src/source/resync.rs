//! RESYNC, of one table or of a whole source.

use super::alteration::Occasion;
use super::server::{Identity, Server};
use super::slot::Slot;
use super::{Alteration, SourceLink, publication};
use crate::catalog::{CopyKind, JobOptions, Relation, SourceState, Stop};
use crate::error::{Error, Result, sql_error};
use crate::plan::RelationId;
use crate::remote::Purpose;
use crate::types::{Timestamp, quote_identifier};

impl SourceLink<'_> {
    /// Starts copying a table again, or all of the source's tables, and returns their ids. A
    /// stopped source gets a new slot, and all its tables must then be copied.
    pub fn resync(
        &mut self,
        only: Option<RelationId>,
        options: JobOptions,
    ) -> Result<Vec<RelationId>> {
        let is_lost = matches!(self.handle.source()?.state, SourceState::Stopped(_));
        if !is_lost {
            self.handle.check_is_running()?;
        }
        self.while_stopped(|link| {
            if is_lost {
                renew_slot(link)?;
            }
            let (catalog, mut started) = (link.handle.services.catalog(), Vec::new());
            let mut failure = None;
            let tables = catalog.tables_of(link.handle.id).map(|(table, _)| table);
            for table in tables.filter(|it| is_lost || only.is_none_or(|only| only == it.id)) {
                match resync_table(link, table, options) {
                    Ok(()) => started.push(table.id),
                    Err(error) if only == Some(table.id) => failure = Some(error),
                    Err(error) => {
                        link.wait.interrupt.check()?;
                        let name = &table.name;
                        let warning =
                            sql_error!(Warning, "table \"{name}\" is not copied again: {error}");
                        (link.wait.notify)(warning.with_hint_of(&error));
                    }
                }
            }
            failure.map_or(Ok(started), Err)
        })
    }
}

fn resync_table(link: &mut SourceLink, table: &Relation, options: JobOptions) -> Result<()> {
    let origin = table.origin().ok_or_else(|| Error::internal("the table is not followed"))?;
    // A stopped table may have been dropped and created again, perhaps in another cluster.
    let oid = match origin.stop() {
        Some(_) => link.find_table(&origin.shape.sql_name())?,
        None => origin.shape.oid,
    };
    let (upstream, config) = (link.publish(oid)?, link.handle.config()?);
    let catalog = link.handle.services.catalog();
    let mut plan =
        Alteration::plan(&catalog, table, origin, Some(&upstream), &config, Occasion::Resync)?;
    plan.job_options = Some(options);
    plan.require_copy(if plan.changes_columns { CopyKind::Repair } else { CopyKind::Requested });
    link.handle.services.host()?.alter(table.id, &plan, link.wait)
}

/// Replaces the slot. The tables are stopped first, because the new position is not theirs.
fn renew_slot(link: &mut SourceLink) -> Result<()> {
    let (handle, wait) = (link.handle.clone(), link.wait);
    let (system_id, position) = link.query(async |connection, config| {
        let server = Server::check(connection).await?;
        let mut walsender = handle.connect(config, Purpose::Replication).await?;
        let system_id = Identity::read(&mut walsender).await?.system_id;
        // From here on, DROP SOURCE must find whatever has been created.
        let lacks_publication = !publication::exists(connection, config).await?;
        handle.edit(None, wait.interrupt, |source| source.owns_publication |= lacks_publication)?;
        if lacks_publication {
            publication::create(connection, config, &server).await?;
        }
        Slot::remove(connection, config, &handle).await?;
        let position = Slot::create(&mut walsender, connection, config, wait).await?;
        walsender.close().await;
        Ok((system_id, position))
    })?;
    let catalog = handle.services.catalog();
    for (table, _) in catalog.tables_of(handle.id).filter(|(_, it)| it.stop().is_none()) {
        let hint = format!("Run ALTER TABLE {} RESYNC.", quote_identifier(&table.name));
        let error = sql_error!(ObjectNotInPrerequisiteState, "its source has a new slot");
        let stop = Stop { error: error.with_hint(hint), at: Timestamp::now(), position };
        handle.stop_table(table, stop, wait.interrupt)?;
    }
    handle.edit(Some(position), wait.interrupt, |source| {
        (source.system_id, source.timeline) = (system_id.clone(), handle.services.timeline);
        source.state = SourceState::Running;
    })?;
    // Positions in another cluster's WAL cannot be compared with the earlier ones.
    handle.status.lock().answer.position = position;
    Ok(())
}
