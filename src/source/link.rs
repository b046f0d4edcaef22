//! What a statement does with an existing source and its upstream.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::OwnedMutexGuard;

use super::alteration::Occasion;
use super::describe::describe_exactly;
use super::handle::Handle;
use super::options::{self, Config, PUBLICATION, SLOT};
use super::slot::{Identity, Server, Slot};
use super::{Alteration, Description, Listed, Sources, control, listing, publication};
use crate::catalog::{CopyKind, JobOptions, Relation, SourceState, Stop};
use crate::error::{Error, Result, bail, sql_error};
use crate::maintain::Wait;
use crate::parser::SourceOption;
use crate::plan::RelationId;
use crate::remote::{Connection, Lsn, Purpose};
use crate::types::{Timestamp, quote_identifier, quote_literal, split_names};

const SLOT_NOTICE_DELAY: Duration = Duration::from_secs(1);

pub struct SourceLink<'a> {
    sources: &'a Sources,
    pub(super) handle: Arc<Handle>,
    wait: Wait<'a>,
    /// A connection that is between queries. One that was interrupted is not put back.
    idle: Option<Connection>,
    _lock: OwnedMutexGuard<()>,
}

impl<'a> SourceLink<'a> {
    pub(super) fn new(sources: &'a Sources, handle: Arc<Handle>, wait: Wait<'a>) -> Result<Self> {
        let lock = handle.statement_lock.clone().lock_owned();
        let lock = sources.block_on(wait.interrupt, async { Ok(lock.await) })?;
        Ok(Self { sources, handle, wait, idle: None, _lock: lock })
    }

    pub fn check_is_running(&self) -> Result<()> {
        control::check_is_running(&self.handle, &*self.handle.source()?)
    }

    /// Returns the OID of an upstream table. Its name is read as SQL would read it, and failing that
    /// as it is spelled.
    pub fn find_table(&mut self, name: &str) -> Result<u32> {
        self.query(async |connection, config| {
            let as_spelled = name.splitn(2, '.').map(str::to_owned).collect();
            for parts in split_names(name, '.').into_iter().chain([as_spelled]) {
                let (schema, table) = match &parts[..] {
                    [table] => (&config.schema, table),
                    [schema, table] => (schema, table),
                    _ => continue,
                };
                let sql = format!(
                    "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                     WHERE nspname = {} AND relname = {}",
                    quote_literal(schema),
                    quote_literal(table)
                );
                if let Some(oid) = connection
                    .query(&sql)
                    .await?
                    .into_iter()
                    .flatten()
                    .flatten()
                    .find_map(|oid| oid.parse().ok())
                {
                    return Ok(oid);
                }
            }
            bail!(UndefinedTable, "table \"{name}\" does not exist on the upstream")
        })
    }

    pub fn list_schema(&mut self, schema: &str) -> Result<Vec<Listed>> {
        self.query(async |connection, _| listing::list(connection, schema).await)
    }

    /// Checks that a table can be followed, and makes sure that it is published. Unless a local
    /// table then follows it, the caller must call [`Self::tidy`].
    pub fn publish(&mut self, oid: u32) -> Result<Description> {
        self.query(async |connection, config| {
            let describe = async |connection: &mut Connection| {
                let found = describe_exactly(connection, config, &[oid]).await?.remove(&oid);
                let table = found.ok_or_else(|| {
                    sql_error!(UndefinedTable, "the upstream table has been dropped")
                })?;
                table.check().map(|()| table)
            };
            let mut table = describe(connection).await?;
            if !table.is_published && config.may_publish {
                publication::add(connection, config, &table).await?;
                table = describe(connection).await?;
            }
            table.check_is_published(config).map(|()| table)
        })
    }

    /// Removes the tables that are not followed from the publication. If that fails, the poller will.
    pub fn tidy(&mut self) {
        let handle = self.handle.clone();
        self.query(async |connection, config| publication::tidy(connection, config, &handle).await)
            .ok();
    }

    pub fn pause(&mut self) -> Result<()> {
        self.check_is_running().or_else(|error| match self.handle.source()?.state {
            SourceState::Paused | SourceState::Running => Ok(()),
            _ => Err(error),
        })?;
        self.while_stopped(|this| {
            this.handle.set_state(&SourceState::Paused, this.wait.interrupt)
        })?;
        let warning =
            sql_error!(Warning, "the upstream keeps its WAL for as long as the source is paused");
        (self.wait.notify)(
            warning.with_hint("Watch retained_wal_bytes in freshet_catalog.sources."),
        );
        Ok(())
    }

    /// A stopped source tries its slot again, which helps if its address has been corrected.
    pub fn resume(&mut self) -> Result<()> {
        let (source, timeline) = (self.handle.source()?, self.sources.services.timeline);
        if matches!(source.state, SourceState::Provisional { .. }) {
            return self.check_is_running();
        }
        if self.check_is_running().is_ok() {
            return Ok(());
        }
        self.while_stopped(|this| {
            this.handle.edit(None, this.wait.interrupt, |it| {
                (it.state, it.timeline) = (SourceState::Running, timeline)
            })
        })
    }

    pub fn set_options(&mut self, given: &[SourceOption]) -> Result<()> {
        let (source, catalog) = (self.handle.source()?, self.sources.services.catalog());
        let mut options = source.options.clone();
        options::merge(&mut options, given, &catalog)?;
        Config::new(&options, &catalog)?;
        // Only a restored source can change its slot and publication, because they are not its own.
        let is_changed = |option: &&str| options.get(*option) != source.options.get(*option);
        if let Some(option) = [SLOT, PUBLICATION].into_iter().find(is_changed)
            && !self.handle.is_restored(&source)
        {
            return Err(Error::unsupported(format!("changing the {option} of a source")));
        }
        self.while_stopped(|this| {
            this.handle.edit(None, this.wait.interrupt, |it| {
                it.owns_publication &= !is_changed(&PUBLICATION);
                it.options = options.clone();
            })
        })
    }

    /// Drops a source that DDL has made provisional.
    pub fn remove(self) -> Result<()> {
        if self.handle.is_restored(&*self.handle.source()?) {
            let notice =
                "the slot stays on the upstream, because the source was restored from a backup";
            (self.wait.notify)(sql_error!(SuccessfulCompletion, "{notice}"));
        }
        self.sources.remove(&self.handle, self.wait)
    }

    /// Starts copying a table again, or all of the source's tables, and returns their ids. A stopped
    /// source gets a new slot, and all its tables must then be copied.
    pub fn resync(
        &mut self,
        only: Option<RelationId>,
        options: JobOptions,
    ) -> Result<Vec<RelationId>> {
        let is_lost = matches!(self.handle.source()?.state, SourceState::Stopped(_));
        if !is_lost {
            self.check_is_running()?;
        }
        self.while_stopped(|this| {
            if is_lost {
                this.renew_slot()?;
            }
            let (catalog, mut started, mut failure) =
                (this.sources.services.catalog(), Vec::new(), None);
            let tables = catalog.tables_of(this.handle.id).map(|(table, _)| table);
            for table in tables.filter(|table| is_lost || only.is_none_or(|only| only == table.id))
            {
                match this.resync_table(table, options) {
                    Ok(()) => started.push(table.id),
                    Err(error) if only == Some(table.id) => failure = Some(error),
                    Err(error) => {
                        this.wait.interrupt.check()?;
                        let warning = sql_error!(
                            Warning,
                            "table \"{}\" is not copied again: {error}",
                            table.name
                        );
                        (this.wait.notify)(
                            error.hint.clone().into_iter().fold(warning, Error::with_hint),
                        );
                    }
                }
            }
            failure.map_or(Ok(started), Err)
        })
    }

    fn resync_table(&mut self, table: &Relation, options: JobOptions) -> Result<()> {
        let origin = table.origin().ok_or_else(|| Error::internal("the table is not followed"))?;
        // A stopped table may have been dropped and created again, perhaps in another cluster.
        let oid = match origin.stop() {
            Some(_) => self.find_table(&origin.shape.sql_name())?,
            None => origin.shape.oid,
        };
        let (upstream, config) = (self.publish(oid)?, self.handle.config()?);
        let mut plan =
            Alteration::plan((table, origin), Some(&upstream), &config, Occasion::Resync)?;
        plan.job_options = Some(options);
        if plan.changes_columns {
            plan.require_copy(CopyKind::Repair);
        }
        self.sources.services.host()?.alter(table.id, &plan, self.wait)
    }

    /// Replaces the slot. The tables are stopped first, because the new position is not theirs.
    fn renew_slot(&mut self) -> Result<()> {
        let (handle, wait) = (self.handle.clone(), self.wait);
        let (system_id, has_made_publication, position) =
            self.query(async |connection, config| {
                let server = Server::check(connection).await?;
                let mut walsender = handle.connect(config, Purpose::Replication).await?;
                let identity = Identity::read(&mut walsender).await?;
                let lacks_publication = !publication::exists(connection, config).await?;
                if lacks_publication {
                    publication::create(connection, config, &server).await?;
                }
                Slot::remove(connection, config, &handle).await?;
                let position = create_slot(&mut walsender, connection, config, wait).await?;
                walsender.close().await;
                Ok((identity.system_id, lacks_publication, position))
            })?;
        let catalog = self.sources.services.catalog();
        for (table, _) in
            catalog.tables_of(handle.id).filter(|(_, it)| it.is_in_step() || it.copy().is_some())
        {
            let hint = format!("Run ALTER TABLE {} RESYNC.", quote_identifier(&table.name));
            let error = sql_error!(ObjectNotInPrerequisiteState, "its source has a new slot")
                .with_hint(hint);
            handle.stop_table(
                table,
                Stop { error, at: Timestamp::now(), position },
                wait.interrupt,
            )?;
        }
        handle.edit(Some(position), wait.interrupt, |source| {
            source.owns_publication |= has_made_publication;
            (source.system_id, source.timeline) = (system_id.clone(), handle.services.timeline);
            source.state = SourceState::Running;
        })?;
        // Positions in another cluster's WAL cannot be compared with the earlier ones.
        handle.status.lock().answered.1 = position;
        Ok(())
    }

    fn while_stopped<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.sources.stop(self.handle.id);
        let outcome = change(self);
        self.sources.start(&self.handle).and(outcome)
    }

    fn query<T>(
        &mut self,
        run: impl AsyncFnOnce(&mut Connection, &Config) -> Result<T>,
    ) -> Result<T> {
        let config = self.handle.config()?;
        self.sources.block_on(self.wait.interrupt, async {
            let mut connection = match self.idle.take() {
                Some(connection) => connection,
                None => self.handle.connect(&config, Purpose::Queries).await?,
            };
            let outcome = run(&mut connection, &config).await;
            self.idle = Some(connection);
            outcome
        })
    }
}

impl Drop for SourceLink<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.idle.take() {
            self.sources.block_on(self.wait.interrupt, connection.close().map(Ok)).ok();
        }
        self.handle.wake.notify_one();
    }
}

/// Creates the slot. If that takes long, a notice names the transactions that it waits for.
pub(super) async fn create_slot(
    walsender: &mut Connection,
    connection: &mut Connection,
    config: &Config,
    wait: Wait<'_>,
) -> Result<Lsn> {
    let mut creation = std::pin::pin!(Slot::create(walsender, config));
    if let Ok(outcome) = tokio::time::timeout(SLOT_NOTICE_DELAY, &mut creation).await {
        return outcome;
    }
    let sql = "SELECT pid FROM pg_locks WHERE locktype = 'transactionid' AND granted AND mode = 'ExclusiveLock'";
    let pids: Vec<_> = connection.query(sql).await?.into_iter().flatten().flatten().collect();
    let notice = sql_error!(
        SuccessfulCompletion,
        "creating the slot is waiting for the upstream's open transactions to end"
    );
    (wait.notify)(notice.with_detail(format!("Their processes are: {}.", pids.join(", "))));
    creation.await
}
