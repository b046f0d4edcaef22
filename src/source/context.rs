//! What a source's thread does to the local database: it commits rows, alters tables, and stops
//! them.

use std::cell::Cell;
use std::sync::Arc;

use super::alteration::{Alteration, Occasion};
use super::describe::Description;
use super::exit::{Trouble, may_pass};
use super::handle::Handle;
use super::options::Config;
use crate::catalog::{CopyKind, Relation, Source, SourceState, Stop};
use crate::epoch::Commit;
use crate::error::{Error, Interrupt, Result};
use crate::maintain::Wait;
use crate::types::{Timestamp, quote_identifier};

pub struct Context {
    pub handle: Arc<Handle>,
    pub interrupt: Arc<Interrupt>,
    /// The store generation from which the running pipeline read its position.
    pub generation: Cell<u64>,
}

impl Context {
    /// Commits, and then waits for the views that slow the writers beneath them.
    pub fn commit(&self, commit: Commit) -> Result<()> {
        let (services, interrupt) = (&self.handle.services, &self.interrupt);
        let tables: Vec<_> = commit.tables.iter().map(|writes| writes.table).collect();
        let commit = Commit { generation: Some(self.generation.get()), ..commit };
        let epoch = services.committer.commit(commit, interrupt)?;
        services.maintainer.throttle(&tables, epoch, Wait { interrupt, notify: &drop });
        Ok(())
    }

    /// Returns how to bring a table into line with the upstream's, if it is not. An error is the
    /// reason to stop it.
    pub fn plan(
        &self,
        table: &Relation,
        upstream: Option<&Description>,
        config: &Config,
        trouble: Option<&Trouble>,
    ) -> Result<Option<Alteration>> {
        let Some(origin) = table.origin() else { return Ok(None) };
        let catalog = self.handle.services.catalog();
        let mut plan = Alteration::plan(&catalog, table, origin, upstream, config, Occasion::Poll)?;
        match trouble {
            _ if plan.shape != origin.shape => {}
            None => return Ok(None),
            Some(Trouble { error, is_in_copy: true, .. }) => return Err(error.clone()),
            Some(Trouble { error, .. }) => {
                tracing::warn!("table \"{}\" is copied again: {error}", table.name);
                plan.require_copy(CopyKind::Repair);
            }
        }
        Ok(Some(plan))
    }

    /// Carries out the result of [`Self::plan`], and stops the table if that is impossible.
    pub fn align(&self, table: &Relation, plan: Result<Option<Alteration>>) -> Result<()> {
        let notify = |notice| tracing::info!("table \"{}\": {notice}", table.name);
        let wait = Wait { interrupt: &self.interrupt, notify: &notify };
        let alter = |plan| self.handle.services.host()?.alter(table.id, &plan, wait);
        match plan.and_then(|plan| plan.map_or(Ok(()), alter)) {
            Err(error) if !may_pass(&error) => self.stop_table(table, error),
            outcome => outcome,
        }
    }

    pub fn stop_table(&self, table: &Relation, error: Error) -> Result<()> {
        tracing::error!("table \"{}\" has stopped: {error}", table.name);
        let resync = format!("ALTER TABLE {} RESYNC", quote_identifier(&table.name));
        let hint = match &error.hint {
            Some(hint) if hint.contains("RESYNC") => hint.clone(),
            Some(hint) => format!("{hint} Then run {resync}."),
            None => format!("Remove the cause, and run {resync}."),
        };
        self.handle.stop_table(table, self.stop(error.with_hint(hint))?, &self.interrupt)
    }

    pub fn stop_source(&self, source: &Source, error: Error) -> Result<()> {
        tracing::error!("the source has stopped: {error}");
        let name = quote_identifier(&source.name);
        let hint = format!(
            "Run ALTER SOURCE {name} RESYNC, which makes a new slot and copies the tables again."
        );
        self.handle
            .set_state(&SourceState::Stopped(self.stop(error.with_hint(hint))?), &self.interrupt)
    }

    fn stop(&self, error: Error) -> Result<Stop> {
        Ok(Stop {
            error: error.without_position(),
            at: Timestamp::now(),
            position: self.handle.stored_position()?,
        })
    }
}
