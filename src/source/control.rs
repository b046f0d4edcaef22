//! The server's sources, and the statements that create, steer and drop them. Each method blocks
//! the session's own thread.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use super::handle::{Handle, Services};
use super::link::SourceLink;
use super::options::{self, Config, Options, PUBLICATION, SLOT};
use super::runner::Runner;
use super::slot::{Identity, Server, Slot};
use super::{SourceStatus, publication};
use crate::catalog::{Catalog, CatalogChange, EntryId, Source, SourceId, SourceState};
use crate::epoch::Commit;
use crate::error::{Error, Interrupt, Result, bail, sql_error};
use crate::maintain::Wait;
use crate::parser::SourceOption;
use crate::remote::Purpose;
use crate::sync::Mutex;
use crate::types::{quote_identifier, quote_literal};

const WAIT_POLL_INTERVAL: Duration = Duration::from_millis(2);
const WAIT_NOTICE_INTERVAL: Duration = Duration::from_secs(3);

pub struct Sources {
    pub(super) services: Services,
    /// Sources have a runtime of their own, so that a copy cannot delay logins or the coprocessor.
    runtime: OnceLock<Runtime>,
    handles: Mutex<BTreeMap<SourceId, Arc<Handle>>>,
    /// This is `None` once the server is shutting down.
    runners: Mutex<Option<BTreeMap<SourceId, Runner>>>,
}

impl Sources {
    pub fn new(services: Services) -> Self {
        let runners = Mutex::new(Some(BTreeMap::new()));
        Self { services, runtime: OnceLock::new(), handles: Mutex::default(), runners }
    }

    pub fn start_all(&self) -> Result<()> {
        self.services.catalog().sources().try_for_each(|source| self.start(&self.handle(source.id)))
    }

    pub fn stop_all(&self) {
        let runners = self.runners.lock().take();
        drop(runners);
    }

    pub fn statuses(&self) -> Vec<SourceStatus> {
        let catalog = self.services.catalog();
        catalog.sources().map(|source| self.handle(source.id).report(source, &catalog)).collect()
    }

    /// Begins a statement about a source. Other such statements wait until the link is dropped.
    pub fn link<'a>(&'a self, source: SourceId, wait: Wait<'a>) -> Result<SourceLink<'a>> {
        SourceLink::new(self, self.handle(source), wait)
    }

    pub fn create(&self, name: &str, given: &[SourceOption], wait: Wait) -> Result<()> {
        let (catalog, mut options) = (self.services.catalog(), Options::new());
        options::merge(&mut options, given, &catalog)?;
        options::add_default_names(&mut options, name);
        let config = Config::new(&options, &catalog)?;
        let id = SourceId(self.services.meta.new_id()?);
        let link = self.link(id, wait)?;
        let (system_id, timeline) = (String::new(), self.services.timeline);
        let state = SourceState::Provisional { owns_slot: false };
        let source = Source {
            id,
            name: name.into(),
            options,
            owns_publication: false,
            system_id,
            timeline,
            state,
        };
        let outcome = self.establish(&link.handle, source, &config, wait);
        match outcome {
            Ok(()) => self.start(&link.handle),
            Err(error) => self.remove(&link.handle, wait).and(Err(error)),
        }
    }

    /// Checks the upstream, stores the source, and only then creates anything there.
    fn establish(
        &self,
        handle: &Handle,
        mut source: Source,
        config: &Config,
        wait: Wait,
    ) -> Result<()> {
        let (mut connection, mut walsender, server, slot) =
            self.block_on(wait.interrupt, async {
                let mut connection = handle.connect(config, Purpose::Queries).await?;
                let server = Server::check(&mut connection).await?;
                let mut walsender = handle.connect(config, Purpose::Replication).await?;
                source.system_id = Identity::read(&mut walsender).await?.system_id;
                source.owns_publication = !publication::exists(&mut connection, config).await?;
                let slot = Slot::find(&mut connection, config).await?;
                Ok((connection, walsender, server, slot))
            })?;
        check_slot_is_available(&source, slot.as_ref(), config, &self.services.catalog())?;
        source.state = SourceState::Provisional { owns_slot: slot.is_none() };
        self.services
            .commit_with(&Commit::default(), wait.interrupt, |_| Some(source.clone().into()))?;
        if source.owns_publication {
            // This is not interrupted, or the publication could appear after the clean-up.
            self.block_on(
                &Interrupt::default(),
                publication::create(&mut connection, config, &server),
            )?;
        }
        let position = match slot.and_then(|slot| slot.confirmed) {
            Some(position) => position,
            None => self.block_on(
                wait.interrupt,
                super::link::create_slot(&mut walsender, &mut connection, config, wait),
            )?,
        };
        fail::fail_point!("source-slot-created");
        handle
            .edit(Some(position), wait.interrupt, |source| source.state = SourceState::Running)?;
        if !server.limits_slots {
            let notice = sql_error!(
                SuccessfulCompletion,
                "the upstream keeps all its WAL while this source is paused or down"
            );
            (wait.notify)(
                notice.with_hint("Set max_slot_wal_keep_size there, so that its disk cannot fill."),
            );
        }
        self.block_on(wait.interrupt, async {
            Ok(futures::join!(connection.close(), walsender.close()))
        })
        .map(drop)
    }

    /// Removes a provisional source, from the upstream and then from the catalog. If the upstream
    /// cannot be reached, a warning says what is left there.
    pub(super) fn remove(&self, handle: &Handle, wait: Wait) -> Result<()> {
        self.stop(handle.id);
        let uninterrupted = Arc::<Interrupt>::default();
        if let (Ok(source), Ok(config)) = (handle.source(), handle.config())
            && let Err(error) = self.block_on(&uninterrupted, dismantle(handle, &uninterrupted))
        {
            let mut remedy =
                format!("Run SELECT pg_drop_replication_slot({})", quote_literal(&config.slot));
            if source.owns_publication {
                remedy +=
                    &format!(" and DROP PUBLICATION {}", quote_identifier(&config.publication));
            }
            let warning = sql_error!(
                Warning,
                "replication slot \"{}\" may be left on the upstream: {error}",
                config.slot
            );
            (wait.notify)(
                warning.with_hint(format!("{remedy} there, or its WAL will fill its disk.")),
            );
            forget(handle, &uninterrupted)?;
        }
        self.handles.lock().remove(&handle.id);
        Ok(())
    }

    /// Returns once the copies have ended and all that the upstream has committed by now is here.
    pub fn wait_for(&self, id: SourceId, wait: Wait) -> Result<()> {
        let (handle, mut request, mut noticed) = (self.handle(id), 0, Instant::now());
        handle.polls_wanted.send_modify(|wanted| (*wanted, request) = (*wanted + 1, *wanted + 1));
        loop {
            let is_here = {
                let status = handle.status.lock();
                status.answered.0 >= request && status.position >= status.answered.1
            };
            // The catalog is read second, because the poll may have started a copy.
            let (catalog, source) = (self.services.catalog(), handle.source()?);
            check_is_running(&handle, &source)?;
            if is_here && catalog.tables_of(id).all(|(_, origin)| origin.copy().is_none()) {
                for (table, stop) in catalog
                    .tables_of(id)
                    .filter_map(|(table, origin)| Some((table, origin.stop()?)))
                {
                    let warning =
                        sql_error!(Warning, "table \"{}\" has stopped: {}", table.name, stop.error);
                    (wait.notify)(warning.with_hint(stop.error.hint.clone().unwrap_or_default()));
                }
                return Ok(());
            }
            if noticed.elapsed() >= WAIT_NOTICE_INTERVAL {
                noticed = Instant::now();
                let SourceStatus { state, error, warning, .. } = handle.report(&source, &catalog);
                let notice = sql_error!(
                    SuccessfulCompletion,
                    "waiting for source \"{}\", which is {state}",
                    source.name
                );
                (wait.notify)(
                    error
                        .map(|it| it.to_string())
                        .or(warning)
                        .into_iter()
                        .fold(notice, Error::with_detail),
                );
            }
            wait.interrupt.check()?;
            std::thread::sleep(WAIT_POLL_INTERVAL);
        }
    }

    fn handle(&self, id: SourceId) -> Arc<Handle> {
        let new = || Arc::new(Handle::new(id, self.services.clone()));
        self.handles.lock().entry(id).or_insert_with(new).clone()
    }

    pub(super) fn start(&self, handle: &Arc<Handle>) -> Result<()> {
        if let Some(runners) = &mut *self.runners.lock() {
            runners.insert(
                handle.id,
                Runner::start(handle.clone(), self.runtime()?.handle().clone())?,
            );
        }
        Ok(())
    }

    pub(super) fn stop(&self, id: SourceId) {
        let runner = self.runners.lock().as_mut().and_then(|runners| runners.remove(&id));
        drop(runner);
    }

    fn runtime(&self) -> Result<&Runtime> {
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime);
        }
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("source-io").enable_all().build();
        let runtime =
            runtime.map_err(|error| Error::internal(format!("cannot start a runtime: {error}")))?;
        Ok(self.runtime.get_or_init(|| runtime))
    }

    /// Runs a future on the calling thread, and drops it if the statement is interrupted.
    pub(super) fn block_on<T>(
        &self,
        interrupt: &Interrupt,
        future: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.runtime()?.block_on(async {
            let mut future = std::pin::pin!(future);
            loop {
                match tokio::time::timeout(Interrupt::POLL_INTERVAL, &mut future).await {
                    Ok(outcome) => return outcome,
                    Err(_) => interrupt.check()?,
                }
            }
        })
    }
}

impl Drop for Sources {
    /// An ordinary drop would block, which panics on a thread of the server's own runtime.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn check_slot_is_available(
    source: &Source,
    slot: Option<&Slot>,
    config: &Config,
    catalog: &Catalog,
) -> Result<()> {
    // A paused source's slot looks free, and a source tidies the publication that it owns.
    for other in catalog.sources().filter(|other| other.system_id == source.system_id) {
        let is_shared = |option: &&str| other.options.get(*option) == source.options.get(*option);
        let options = if other.owns_publication { &[SLOT, PUBLICATION][..] } else { &[SLOT] };
        if let Some(option) = options.iter().copied().find(is_shared) {
            let error =
                sql_error!(ObjectInUse, "the {option} is in use by source \"{}\"", other.name);
            return Err(error.with_hint(format!("Give the source another {option}, or none.")));
        }
    }
    let Some(slot) = slot else { return Ok(()) };
    slot.check_is_free(config)?;
    if source.owns_publication {
        let error = sql_error!(
            ObjectNotInPrerequisiteState,
            "replication slot \"{}\" exists, but publication \"{}\" does not",
            config.slot,
            config.publication
        );
        return Err(error.with_hint("A slot must be newer than its publication. Drop the slot, or name an older publication."));
    }
    Ok(())
}

pub(super) fn check_is_running(handle: &Handle, source: &Source) -> Result<()> {
    let name = &source.name;
    match &source.state {
        SourceState::Running if !handle.is_restored(source) => Ok(()),
        SourceState::Running | SourceState::Paused => {
            let error = sql_error!(ObjectNotInPrerequisiteState, "source \"{name}\" is paused");
            Err(error.with_hint(format!("Run ALTER SOURCE {} RESUME.", quote_identifier(name))))
        }
        SourceState::Stopped(stop) => {
            let error = sql_error!(
                ObjectNotInPrerequisiteState,
                "source \"{name}\" has stopped: {}",
                stop.error
            );
            Err(error.with_hint(stop.error.hint.clone().unwrap_or_default()))
        }
        SourceState::Provisional { .. } => {
            bail!(ObjectNotInPrerequisiteState, "source \"{name}\" is being created or dropped")
        }
    }
}

/// Drops what a provisional source owns on the upstream, and then its entry. The slot of a restored
/// source belongs to the server from which the backup was taken.
pub(super) async fn dismantle(handle: &Handle, interrupt: &Arc<Interrupt>) -> Result<()> {
    let (source, config) = (handle.source()?, handle.config()?);
    if let SourceState::Provisional { owns_slot } = source.state
        && !handle.is_restored(&source)
    {
        let mut connection = handle.connect(&config, Purpose::Queries).await?;
        if owns_slot {
            Slot::remove(&mut connection, &config, handle).await?;
        }
        if source.owns_publication {
            publication::remove(&mut connection, &config).await?;
        }
        connection.close().await;
    }
    forget(handle, interrupt)
}

fn forget(handle: &Handle, interrupt: &Arc<Interrupt>) -> Result<()> {
    let deletion = CatalogChange::Delete(EntryId::Source(handle.id));
    handle.services.commit_with(&Commit::default(), interrupt, |_| Some(deletion.clone()))
}
