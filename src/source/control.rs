//! The server's sources: their runners, and the runtime that their connections share.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use tokio::runtime::Runtime;

use super::SourceStatus;
use super::handle::{Handle, Services};
use super::link::SourceLink;
use super::runner::Runner;
use crate::catalog::SourceId;
use crate::error::{Error, Interrupt, Result, WaitEvent};
use crate::maintain::Wait;
use crate::sync::Mutex;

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

    /// Returns once the copies have ended and all that the upstream has committed by now is here.
    pub fn wait_for(&self, source: SourceId, wait: Wait) -> Result<()> {
        super::wait::until_current(&self.handle(source), wait)
    }

    pub(super) fn forget(&self, id: SourceId) {
        self.handles.lock().remove(&id);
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
        let _waiting = interrupt.waiting(WaitEvent::Source);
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
