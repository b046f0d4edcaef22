//! A source's thread, which starts one pipeline after another.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::context::Context;
use super::describe::{describe, describe_exactly};
use super::exit::{Exit, Trouble};
use super::handle::Handle;
use super::options::Config;
use super::pipeline::Pipeline;
use super::poller::{POLL_INTERVAL, Poller, live_tables};
use super::server::Identity;
use super::slot::Slot;
use super::{publication, teardown};
use crate::catalog::{Source, SourceState};
use crate::error::{Error, Interrupt, Result, SqlState};
use crate::remote::{Connection, Lsn, Purpose, ReplicationStream};
use crate::threads;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(25);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

/// Dropping this stops the source, and waits until it has stopped.
pub struct Runner {
    interrupt: Arc<Interrupt>,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Runner {
    pub fn start(handle: Arc<Handle>, runtime: tokio::runtime::Handle) -> Result<Self> {
        let (interrupt, stop) = (Arc::<Interrupt>::default(), CancellationToken::new());
        let span = tracing::warn_span!(parent: None, "source", name = handle.source()?.name);
        let (context, stopped) = (
            Context { handle, interrupt: interrupt.clone(), generation: Cell::new(0) },
            stop.clone(),
        );
        let thread = threads::spawn("source", move || {
            runtime.block_on(stopped.run_until_cancelled(run(&context).instrument(span)));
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

async fn run(context: &Context) {
    let Context { handle, interrupt, .. } = context;
    let (mut delay, mut trouble) = (FIRST_RETRY_DELAY, None);
    handle.status.lock().error = None;
    while let Ok(source) = handle.source() {
        let started = Instant::now();
        let outcome = match source.state {
            SourceState::Provisional { .. } => teardown::dismantle(handle, interrupt).await,
            _ if handle.is_restored(&source) => return,
            SourceState::Paused | SourceState::Stopped(_) => watch(context).await,
            SourceState::Running => {
                let Err(exit) = follow(context, &source, &mut trouble).await;
                handle.status.lock().is_streaming = false;
                match exit {
                    Exit::SchemaChanged => Ok(()),
                    Exit::Trouble(found) => {
                        trouble = Some(found);
                        Ok(())
                    }
                    Exit::Lost(error) => context.stop_source(&source, error),
                    Exit::Failed(error) => Err(error),
                }
            }
        };
        if started.elapsed() > MAX_RETRY_DELAY || outcome.is_ok() {
            delay = FIRST_RETRY_DELAY;
        }
        if let Err(error) = outcome {
            note_failure(context, error, delay);
            tokio::time::sleep(delay).await;
            delay = (delay * 2).min(MAX_RETRY_DELAY);
        }
    }
}

fn note_failure(context: &Context, error: Error, delay: Duration) {
    // Our own last walsender holds the slot for a moment after we have hung up.
    let is_expected = error.state == SqlState::ObjectInUse && delay < 8 * FIRST_RETRY_DELAY;
    let mut status = context.handle.status.lock();
    if !is_expected && context.interrupt.check().is_ok() && status.error.as_ref() != Some(&error) {
        tracing::warn!("connecting to the upstream again after an error: {error}");
        status.error = Some(error);
    }
}

/// A source that does not stream can still harm the upstream. Its slot holds back WAL, and a table
/// that loses its replica identity cannot be updated until it has left the publication.
async fn watch(context: &Context) -> Result<()> {
    let (handle, config) = (&context.handle, context.handle.config()?);
    let mut connection = handle.connect(&config, Purpose::Queries).await?;
    loop {
        let slot = Slot::find(&mut connection, &config).await?;
        Slot::note(slot.as_ref(), &config, handle);
        // The tables' OIDs mean nothing in a database that lacks the slot.
        if slot.is_some_and(|slot| slot.is_usable) {
            let (tables, oids) = live_tables(handle);
            let descriptions = describe(&mut connection, &config, handle, &oids).await?;
            for (table, oid) in tables.iter().zip(&oids) {
                if let Some(Err(error)) = descriptions.get(oid).map(|it| it.check_identity()) {
                    context.stop_table(table, error)?;
                }
            }
            publication::tidy_when_free(&mut connection, &config, handle).await;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Runs one pipeline. `trouble` is what ended the last one, and is cleared once it has been
/// handled.
async fn follow(
    context: &Context,
    source: &Source,
    trouble: &mut Option<Trouble>,
) -> Result<Infallible, Exit> {
    let (handle, config) = (&context.handle, context.handle.config()?);
    context.generation.set(handle.services.committer.generation());
    let position = handle.stored_position()?;
    let mut connection = handle.connect(&config, Purpose::Queries).await?;
    let mut walsender = handle.connect(&config, Purpose::Replication).await?;
    let Identity { system_id, flushed } = Identity::read(&mut walsender).await?;
    if system_id != source.system_id {
        return Err(lost("the upstream is another cluster, with another system identifier"));
    }
    check_slot(&mut connection, &config, handle, position).await?;
    if flushed < position {
        return Err(lost(&format!("the upstream has gone back from {position} to {flushed}")));
    }
    let (tables, oids) = live_tables(handle);
    let descriptions = describe_exactly(&mut connection, &config, handle, &oids).await?;
    for (table, oid) in tables.iter().zip(&oids) {
        let trouble = trouble.as_ref().filter(|trouble| trouble.table == table.id);
        context.align(table, context.plan(table, descriptions.get(oid), &config, trouble))?;
    }
    *trouble = None;
    let stream = ReplicationStream::start(walsender, &config.slot, &config.publication, position);
    let stream = stream.await.map_err(Exit::of_stream)?;
    // Another consumer may have moved the slot between the first check and the start.
    check_slot(&mut connection, &config, handle, position).await?;
    tracing::info!(%position, "the source is streaming");
    let poller = Poller::start(connection, handle.clone(), config.clone());
    Pipeline::new(context, config, position).run(stream, poller).await
}

async fn check_slot(
    connection: &mut Connection,
    config: &Config,
    handle: &Handle,
    position: Lsn,
) -> Result<(), Exit> {
    let slot = Slot::find(connection, config).await?;
    Slot::note(slot.as_ref(), config, handle);
    let gap = Slot::gap(slot.as_ref(), position);
    gap.map_or(Ok(()), |gap| Err(lost(&format!("replication slot \"{}\" {gap}", config.slot))))
}

fn lost(cause: &str) -> Exit {
    Exit::Lost(Error::new(SqlState::ObjectNotInPrerequisiteState, cause))
}
