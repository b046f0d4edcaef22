//! What a source's runner, its tasks and the statements about it share.

use std::sync::{Arc, Weak};

use tokio::sync::{Notify, watch};

use super::Alteration;
use super::options::Config;
use super::status::LiveStatus;
use crate::catalog::{
    Catalog, CatalogChange, OriginState, Relation, Source, SourceId, SourceState, StagedChanges,
    Stop,
};
use crate::epoch::{Commit, Committer};
use crate::error::{Error, Interrupt, Result, SqlState, bail, sql_error};
use crate::format::{RelationRecord, SourcePosition, Write};
use crate::maintain::{Maintainer, Wait};
use crate::meta::{DdlCommit, MetaClient};
use crate::plan::{RelationId, WriteTarget};
use crate::remote::{Connection, Lsn, Purpose};
use crate::sync::Mutex;
use crate::txn;
use crate::types::quote_identifier;

/// What a source needs from the frontend, which has the binder's catalog and runs DDL.
pub trait Host: Send + Sync {
    fn write_target(&self, table: &Relation) -> Result<WriteTarget>;
    /// Changes a followed table in a transaction of its own.
    fn alter(self: Arc<Self>, table: RelationId, change: &Alteration, wait: Wait) -> Result<()>;
}

#[derive(Clone)]
pub struct Services {
    pub committer: Committer,
    pub maintainer: Maintainer,
    pub meta: MetaClient,
    pub transactions: Arc<txn::Manager>,
    pub host: Weak<dyn Host>,
    /// See [`Source::timeline`].
    pub timeline: u64,
}

pub(super) struct Handle {
    pub id: SourceId,
    pub services: Services,
    pub status: Mutex<LiveStatus>,
    /// A statement holds this while it changes the source. A table is published before it is in the
    /// catalog, so the poller must not tidy the publication meanwhile.
    pub statement_lock: Arc<tokio::sync::Mutex<()>>,
    /// Wakes the pipeline, because the catalog has changed or a copy has read a chunk.
    pub wake: Notify,
    /// Counts the requests of WAIT FOR SOURCE, each of which needs a poll that starts after it.
    pub polls_wanted: watch::Sender<u64>,
}

impl Services {
    pub fn catalog(&self) -> Arc<Catalog> {
        self.committer.snapshot().catalog.clone()
    }

    pub(super) fn host(&self) -> Result<Arc<dyn Host>> {
        self.host.upgrade().ok_or_else(Error::shutting_down)
    }

    /// Commits rows together with the catalog change that `decide` makes of the newest catalog. If
    /// it makes none, nothing is written.
    pub(super) fn commit_with(
        &self,
        writes: &Commit,
        interrupt: &Arc<Interrupt>,
        decide: impl Fn(&Catalog) -> Option<CatalogChange>,
    ) -> Result<()> {
        loop {
            let (catalog, mut staged) = (self.catalog(), StagedChanges::default());
            let Some(change) = decide(&catalog) else { return Ok(()) };
            staged.stage(&catalog, change);
            let commit = DdlCommit { staged, jobs: Vec::new(), writes: writes.clone() };
            match self.meta.commit_ddl(commit, Wait { interrupt, notify: &drop }) {
                Err(error) if error.state == SqlState::SerializationFailure => interrupt.check()?,
                outcome => return outcome.map(drop),
            }
        }
    }
}

impl Handle {
    pub fn new(id: SourceId, services: Services) -> Self {
        let (status, statement_lock, wake, polls_wanted) = Default::default();
        Self { id, services, status, statement_lock, wake, polls_wanted }
    }

    pub fn source(&self) -> Result<Arc<Source>> {
        let source = self.services.catalog().source(self.id).cloned();
        source.ok_or_else(|| sql_error!(UndefinedObject, "the source has been dropped"))
    }

    pub fn config(&self) -> Result<Config> {
        Config::new(&self.source()?.options, &self.services.catalog())
    }

    /// Tells whether the source came with a restored backup, and has not been resumed since.
    pub fn is_restored(&self, source: &Source) -> bool {
        source.timeline != self.services.timeline
    }

    pub fn check_is_running(&self) -> Result<()> {
        let source = &*self.source()?;
        let name = &source.name;
        match &source.state {
            SourceState::Running if !self.is_restored(source) => Ok(()),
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
                Err(error.with_hint_of(&stop.error))
            }
            SourceState::Provisional { .. } => {
                bail!(ObjectNotInPrerequisiteState, "source \"{name}\" is being created or dropped")
            }
        }
    }

    pub fn stored_position(&self) -> Result<Lsn> {
        let stored = self.services.committer.snapshot().store.record(self.id.key_space())?;
        Ok(stored.map_or_else(Lsn::default, |SourcePosition(position)| position))
    }

    /// The name under which the upstream lists this source's sessions. No source of another server
    /// has the same.
    pub fn application_name(&self) -> String {
        format!("freshet source {} {:016x}", self.id.0, self.services.timeline)
    }

    pub async fn connect(&self, config: &Config, purpose: Purpose) -> Result<Connection> {
        let opened = Connection::open(&config.address, purpose, &self.application_name()).await;
        opened.map_err(|error| super::server::with_login_remedy(error, config, purpose))
    }

    /// Changes the source's entry, and stores a new position in the same epoch if one is given.
    pub fn edit(
        &self,
        position: Option<Lsn>,
        interrupt: &Arc<Interrupt>,
        change: impl Fn(&mut Source),
    ) -> Result<()> {
        let records = position.map(|position| self.position_record(position)).into_iter().collect();
        self.services.commit_with(&Commit { records, ..Commit::default() }, interrupt, |catalog| {
            let mut source = Source::clone(catalog.source(self.id)?);
            change(&mut source);
            Some(source.into())
        })
    }

    pub fn set_state(&self, state: &SourceState, interrupt: &Arc<Interrupt>) -> Result<()> {
        self.edit(None, interrupt, |source| source.state = state.clone())
    }

    pub fn position_record(&self, position: Lsn) -> (RelationId, Write) {
        let key_space = self.id.key_space();
        (key_space, SourcePosition(position).write(key_space))
    }

    pub fn stop_table(
        &self,
        table: &Relation,
        stop: Stop,
        interrupt: &Arc<Interrupt>,
    ) -> Result<()> {
        self.set_table_state(table, &OriginState::Stopped(stop), &Commit::default(), interrupt)
    }

    /// Commits `writes` and moves a table to a new state, unless its copy has been cancelled or
    /// replaced since `table` was read from the catalog.
    pub fn set_table_state(
        &self,
        table: &Relation,
        state: &OriginState,
        writes: &Commit,
        interrupt: &Arc<Interrupt>,
    ) -> Result<()> {
        let build = |table: &Relation| Some(table.origin()?.copy()?.job.started_at);
        self.services.commit_with(writes, interrupt, |catalog| {
            let now = catalog.relation(table.id).filter(|now| build(now) == build(table))?;
            let mut now = Relation::clone(now);
            now.origin_mut()?.state = state.clone();
            Some(now.into())
        })
    }
}
