//! What a statement does with an existing source and its upstream.

use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::OwnedMutexGuard;

use super::describe::describe_exactly;
use super::handle::Handle;
use super::options::{self, Config, PUBLICATION, SLOT};
use super::{Description, Listed, Sources, listing, publication, teardown};
use crate::catalog::SourceState;
use crate::error::{Error, Result, bail, sql_error};
use crate::maintain::Wait;
use crate::parser::SourceOption;
use crate::remote::{Connection, Purpose};
use crate::types::{quote_literal, split_names};

pub struct SourceLink<'a> {
    sources: &'a Sources,
    pub(super) handle: Arc<Handle>,
    pub(super) wait: Wait<'a>,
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
        self.handle.check_is_running()
    }

    /// Returns the OID of an upstream table. Its name is read as SQL would read it, and failing
    /// that as it is spelled.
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
                if let Some(Ok(oid)) =
                    connection.query_texts(&sql).await?.pop().map(|it| it.parse())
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
        let (handle, interrupt) = (self.handle.clone(), self.wait.interrupt);
        self.query(async |connection, config| {
            let describe = async |connection: &mut Connection| {
                let found =
                    describe_exactly(connection, config, &handle, &[oid]).await?.remove(&oid);
                let table = found.ok_or_else(|| {
                    sql_error!(UndefinedTable, "the upstream table has been dropped")
                })?;
                table.check().map(|()| table)
            };
            let mut table = describe(connection).await?;
            if !table.is_published && config.may_publish {
                if !handle.source()?.owns_publication {
                    handle.edit(None, interrupt, |source| _ = source.added_tables.insert(oid))?;
                }
                publication::add(connection, config, &table).await?;
                table = describe(connection).await?;
            }
            table.check_is_published(config).map(|()| table)
        })
    }

    /// Removes the tables that are not followed from the publication. If that fails, the poller
    /// will.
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
        options::merge(&mut options, given, &catalog.seen_from(source.database))?;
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
        teardown::remove(self.sources, &self.handle, self.wait)
    }

    pub(super) fn while_stopped<T>(
        &mut self,
        change: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.sources.stop(self.handle.id);
        let outcome = change(self);
        self.sources.start(&self.handle).and(outcome)
    }

    pub(super) fn query<T>(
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
