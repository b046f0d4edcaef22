//! A source's thread, which starts one pipeline after another.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::alteration::{Alteration, Occasion};
use super::describe::{Description, describe_exactly};
use super::handle::Handle;
use super::options::Config;
use super::pipeline::Pipeline;
use super::poller::{Poller, live_tables};
use super::slot::{Identity, Slot};
use crate::catalog::{CopyKind, Relation, Source, SourceState, Stop};
use crate::epoch::Commit;
use crate::error::{Error, Interrupt, Result, SqlState, sql_error};
use crate::maintain::Wait;
use crate::plan::RelationId;
use crate::remote::{Purpose, ReplicationStream};
use crate::threads;
use crate::types::{Timestamp, quote_identifier};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(25);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

/// Dropping this stops the source, and waits until it has stopped.
pub struct Runner {
    interrupt: Arc<Interrupt>,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

/// Why a pipeline has ended.
pub enum Exit {
    /// An upstream table has new columns, and a new pipeline starts at once.
    SchemaChanged,
    /// A table could not take a row. A new pipeline looks for the cause in the upstream's catalog.
    Trouble(Trouble),
    /// The slot cannot go on from the stored position, so the source stops.
    Lost(Error),
    /// The error may pass, and a new pipeline starts after a delay.
    Failed(Error),
}

pub struct Trouble {
    pub table: RelationId,
    pub error: Error,
    /// The row came from a copy, so copying again would not help.
    pub is_in_copy: bool,
}

/// The state of the runner's thread that its pipelines use too.
pub struct Context {
    pub handle: Arc<Handle>,
    pub interrupt: Arc<Interrupt>,
    /// The store generation from which the running pipeline read its position.
    pub generation: Cell<u64>,
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Exit {
    /// Blames a table for an error, unless the network, the disk or a shutdown has caused it.
    pub fn blaming(table: RelationId, is_in_copy: bool, error: Error) -> Self {
        match may_pass(&error) {
            true => Self::Failed(error),
            false => Self::Trouble(Trouble { table, error, is_in_copy }),
        }
    }
}

fn may_pass(error: &Error) -> bool {
    use SqlState::*;
    error.is_of_disk()
        || error.is_in_doubt
        || matches!(
            error.state,
            UnableToConnect
                | InvalidPassword
                | InvalidAuthorizationSpecification
                | AdminShutdown
                | LockNotAvailable
                | DeadlockDetected
                | OutOfMemory
        )
}

impl Runner {
    pub fn start(handle: Arc<Handle>, runtime: tokio::runtime::Handle) -> Result<Self> {
        let (interrupt, stop) = (Arc::<Interrupt>::default(), CancellationToken::new());
        let span = tracing::warn_span!("source", name = handle.source()?.name);
        let (context, stopped) = (
            Context { handle, interrupt: interrupt.clone(), generation: Cell::new(0) },
            stop.clone(),
        );
        let thread = threads::spawn("source", move || {
            runtime.block_on(stopped.run_until_cancelled(context.run().instrument(span)));
            context.handle.status.lock().is_streaming = false;
        })?;
        Ok(Self { interrupt, stop, thread: Some(thread) })
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.interrupt.terminate();
        self.stop.cancel();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Context {
    async fn run(&self) {
        let (mut delay, mut trouble) = (FIRST_RETRY_DELAY, None);
        self.handle.status.lock().error = None;
        while let Ok(source) = self.handle.source() {
            let started = Instant::now();
            let outcome = match source.state {
                SourceState::Provisional { .. } => {
                    super::control::dismantle(&self.handle, &self.interrupt).await
                }
                _ if self.handle.is_restored(&source) => return,
                SourceState::Paused | SourceState::Stopped(_) => self.watch_slot().await,
                SourceState::Running => {
                    let Err(exit) = self.follow(&source, &mut trouble).await;
                    self.handle.status.lock().is_streaming = false;
                    match exit {
                        Exit::SchemaChanged => Ok(()),
                        Exit::Trouble(found) => {
                            trouble = Some(found);
                            Ok(())
                        }
                        Exit::Lost(error) => self.stop_source(&source, error),
                        Exit::Failed(error) => Err(error),
                    }
                }
            };
            if started.elapsed() > MAX_RETRY_DELAY || outcome.is_ok() {
                delay = FIRST_RETRY_DELAY;
            }
            if let Err(error) = outcome {
                self.note_failure(error, delay);
                tokio::time::sleep(delay).await;
                delay = (delay * 2).min(MAX_RETRY_DELAY);
            }
        }
    }

    fn note_failure(&self, error: Error, delay: Duration) {
        // Our own last walsender holds the slot for a moment after we have hung up.
        let is_expected = error.state == SqlState::ObjectInUse && delay < 8 * FIRST_RETRY_DELAY;
        let mut status = self.handle.status.lock();
        if !is_expected && self.interrupt.check().is_ok() && status.error.as_ref() != Some(&error) {
            tracing::warn!("connecting to the upstream again after an error: {error}");
            status.error = Some(error);
        }
    }

    /// A source that does not stream still holds back the upstream's WAL, and must show how much.
    async fn watch_slot(&self) -> Result<()> {
        let config = self.handle.config()?;
        let mut connection = self.handle.connect(&config, Purpose::Queries).await?;
        loop {
            Slot::note(Slot::find(&mut connection, &config).await?.as_ref(), &config, &self.handle);
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    async fn follow(
        &self,
        source: &Source,
        trouble: &mut Option<Trouble>,
    ) -> Result<Infallible, Exit> {
        let (handle, config) = (&self.handle, self.handle.config()?);
        self.generation.set(handle.services.committer.generation());
        let position = handle.stored_position()?;
        let mut connection = handle.connect(&config, Purpose::Queries).await?;
        let mut walsender = handle.connect(&config, Purpose::Replication).await?;
        let identity = Identity::read(&mut walsender).await?;
        let lost = |cause: String| Exit::Lost(sql_error!(ObjectNotInPrerequisiteState, "{cause}"));
        if identity.system_id != source.system_id {
            return Err(lost(
                "the upstream is another cluster, with another system identifier".into(),
            ));
        }
        let slot = Slot::find(&mut connection, &config).await?;
        Slot::note(slot.as_ref(), &config, handle);
        if let Some(gap) = Slot::gap(slot.as_ref(), position) {
            return Err(lost(format!("replication slot \"{}\" {gap}", config.slot)));
        }
        if identity.flushed < position {
            return Err(lost(format!(
                "the upstream has gone back to {}, and this source is at {position}",
                identity.flushed
            )));
        }
        let (tables, oids) = live_tables(handle);
        let descriptions = describe_exactly(&mut connection, &config, &oids).await?;
        for (table, oid) in tables.iter().zip(&oids) {
            let trouble = trouble.as_ref().filter(|trouble| trouble.table == table.id);
            self.align(table, self.plan(table, descriptions.get(oid), &config, trouble))?;
        }
        *trouble = None;
        let stream =
            ReplicationStream::start(walsender, &config.slot, &config.publication, position)
                .await?;
        // Another consumer may have moved the slot between the check and the start.
        if let Some(gap) = Slot::gap(Slot::find(&mut connection, &config).await?.as_ref(), position)
        {
            return Err(lost(format!("replication slot \"{}\" {gap}", config.slot)));
        }
        tracing::info!(%position, "the source is streaming");
        let poller = Poller::start(connection, handle.clone(), config.clone());
        Pipeline::new(self, config, position).run(stream, poller).await
    }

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
        let mut plan = Alteration::plan((table, origin), upstream, config, Occasion::Poll)?;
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

    fn stop_table(&self, table: &Relation, error: Error) -> Result<()> {
        tracing::error!("table \"{}\" has stopped: {error}", table.name);
        let resync = format!("ALTER TABLE {} RESYNC", quote_identifier(&table.name));
        let hint = match &error.hint {
            Some(hint) if hint.contains("RESYNC") => hint.clone(),
            Some(hint) => format!("{hint} Then run {resync}."),
            None => format!("Remove the cause, and run {resync}."),
        };
        self.handle.stop_table(table, self.stop(error.with_hint(hint))?, &self.interrupt)
    }

    fn stop_source(&self, source: &Source, error: Error) -> Result<()> {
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
