//! Removes a provisional source, first from the upstream and then from the catalog.

use std::sync::Arc;
use std::time::Duration;

use super::handle::Handle;
use super::options::Config;
use super::slot::Slot;
use super::{Sources, publication};
use crate::catalog::{CatalogChange, EntryId, Source, SourceState};
use crate::epoch::Commit;
use crate::error::{Error, Interrupt, Result, bail, sql_error};
use crate::maintain::Wait;
use crate::remote::Purpose;
use crate::types::{quote_identifier, quote_literal};

/// A cancelled statement must still clean up, so only this ends the wait for a frozen upstream.
const PATIENCE: Duration = Duration::from_secs(30);

/// If the upstream cannot be reached, a warning says what is left there.
pub fn remove(sources: &Sources, handle: &Handle, wait: Wait) -> Result<()> {
    sources.stop(handle.id);
    let uninterrupted = Arc::<Interrupt>::default();
    let attempt = async {
        let outcome = tokio::time::timeout(PATIENCE, dismantle(handle, &uninterrupted)).await;
        outcome.unwrap_or_else(|_| bail!(UnableToConnect, "the upstream does not answer"))
    };
    if let (Ok(source), Ok(config)) = (handle.source(), handle.config())
        && let Err(error) = sources.block_on(&uninterrupted, attempt)
    {
        (wait.notify)(left_behind(&source, &config, &error));
        delete_entry(handle, &uninterrupted)?;
    }
    sources.forget(handle.id);
    Ok(())
}

/// The slot of a restored source stays, because it belongs to the server that was backed up.
pub async fn dismantle(handle: &Handle, interrupt: &Arc<Interrupt>) -> Result<()> {
    let (source, config) = (handle.source()?, handle.config()?);
    if let SourceState::Provisional { owns_slot } = source.state
        && !handle.is_restored(&source)
    {
        let mut connection = handle.connect(&config, Purpose::Queries).await?;
        let sql = "SELECT system_identifier FROM pg_control_system()";
        // Some hosted servers withhold this function.
        let system = connection.query_value::<i64>(sql, 0).await.ok();
        let slot = Slot::find(&mut connection, &config).await?;
        if system.is_some_and(|system| system.cast_unsigned().to_string() != source.system_id)
            || slot.is_some_and(|slot| owns_slot && !slot.is_usable)
        {
            bail!(
                ObjectNotInPrerequisiteState,
                "the source's address now leads to another database"
            );
        }
        if owns_slot {
            Slot::remove(&mut connection, &config, handle).await?;
        }
        match source.owns_publication {
            true => publication::remove(&mut connection, &config).await?,
            false => publication::tidy(&mut connection, &config, handle).await?,
        }
        connection.close().await;
    }
    delete_entry(handle, interrupt)
}

fn delete_entry(handle: &Handle, interrupt: &Arc<Interrupt>) -> Result<()> {
    let deletion = CatalogChange::Delete(EntryId::Source(handle.id));
    handle.services.commit_with(&Commit::default(), interrupt, |_| Some(deletion.clone()))
}

fn left_behind(source: &Source, config: &Config, cause: &Error) -> Error {
    let slot = &config.slot;
    let mut remedy = format!("Run SELECT pg_drop_replication_slot({})", quote_literal(slot));
    if source.owns_publication {
        remedy += &format!(" and DROP PUBLICATION {}", quote_identifier(&config.publication));
    }
    sql_error!(Warning, "replication slot \"{slot}\" may be left on the upstream: {cause}")
        .with_hint(format!("{remedy} there, or its WAL will fill its disk."))
}
