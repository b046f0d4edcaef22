//! The loop that applies the stream, the polls and the copies' chunks, for as long as all goes
//! well.
//!
//! It applies the transactions that have arrived as one batch, and commits that. More arrive during
//! the fsync, so batches grow by themselves under load. Everything else happens between batches,
//! when nothing is uncommitted.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashMap;

use super::context::Context;
use super::exit::Exit;
use super::followed::Followed;
use super::options::Config;
use super::poller::{Poll, Poller};
use crate::catalog::{CopyKind, Relation};
use crate::epoch::Commit;
use crate::error::{Result, sql_error};
use crate::plan::RelationId;
use crate::remote::pgoutput::{self, Begin, Message};
use crate::remote::{Event, Lsn, ReplicationStream};
use crate::txn::UncheckedWrites;
use crate::types::Timestamp;

/// A batch ends with the first transaction that takes it past this many changes.
const BATCH_CHANGES: u64 = 16_000;
/// A position that only keepalives have advanced is stored this often.
const IDLE_STORE_INTERVAL: Duration = Duration::from_millis(500);
/// The pipeline looks this often for DDL on its tables, such as DROP TABLE and CANCEL JOBS.
const TICK: Duration = Duration::from_millis(100);

pub struct Pipeline<'a> {
    context: &'a Context,
    config: Config,
    /// The tables by their upstream OID. Several may follow the same upstream table.
    tables: HashMap<u32, Vec<Followed>>,
    /// The last Relation message for each OID, which a table that joins later will need.
    relations: HashMap<u32, Bytes>,
    catalog_version: Option<u64>,
    admitted: Vec<RelationId>,
    position: Lsn,
    stored: (Lsn, Instant),
}

/// The transactions that will share an epoch.
struct Batch {
    writes: UncheckedWrites,
    open: Option<Begin>,
    changes: u64,
    last_commit_time: Option<Timestamp>,
    /// The OIDs of the Relation messages since the last change.
    described: Vec<u32>,
}

impl<'a> Pipeline<'a> {
    pub fn new(context: &'a Context, config: Config, position: Lsn) -> Self {
        let (tables, relations, catalog_version, admitted) = Default::default();
        let stored = (position, Instant::now());
        Self { context, config, tables, relations, catalog_version, admitted, position, stored }
    }

    pub async fn run(
        mut self,
        mut stream: ReplicationStream,
        mut poller: Poller,
    ) -> Result<Infallible, Exit> {
        let handle = &self.context.handle;
        {
            let mut status = handle.status.lock();
            (status.is_streaming, status.error, status.position) = (true, None, self.position);
            status.is_caught_up = false;
        }
        let takes_changes = self.config.rate_limit != Some(0);
        loop {
            self.context.interrupt.check()?;
            self.follow_catalog()?;
            self.tend_copies()?;
            if self.position > self.stored.0 && self.stored.1.elapsed() >= IDLE_STORE_INTERVAL {
                self.commit(Commit::default())?;
            }
            stream.confirm(self.stored.0);
            tokio::select! {
                ready = stream.ready(), if takes_changes => {
                    ready.map_err(Exit::of_stream)?;
                    self.apply_batch(&mut stream).await?;
                }
                poll = poller.next() => self.apply_poll(&poll?)?,
                () = handle.wake.notified() => {}
                () = tokio::time::sleep(TICK) => {}
            }
        }
    }

    fn follow_catalog(&mut self) -> Result<()> {
        let (id, catalog) = (self.context.handle.id, self.context.handle.services.catalog());
        if self.catalog_version.replace(catalog.version) == Some(catalog.version) {
            return Ok(());
        }
        let earlier = self.tables.drain().flat_map(|(_, tables)| tables);
        let mut earlier: HashMap<_, _> = earlier.map(|it| (it.table().id, it)).collect();
        for (table, origin) in catalog.tables_of(id).filter(|(_, origin)| origin.stop().is_none()) {
            let relation = self.relations.get(&origin.shape.oid).cloned().unwrap_or_default();
            let followed = Followed::new(table, relation, earlier.remove(&table.id), self.context)?;
            self.tables.entry(origin.shape.oid).or_default().push(followed);
        }
        self.admitted = catalog.admitted_copies(id).collect();
        Ok(())
    }

    fn tend_copies(&mut self) -> Result<(), Exit> {
        for followed in self.tables.values_mut().flatten() {
            let is_admitted = self.admitted.contains(&followed.table().id);
            if followed.tend_copy(is_admitted, self.position, self.context, &self.config)? {
                self.context.handle.wake.notify_one();
            }
        }
        // A table whose copy has just ended must take the very next transaction.
        Ok(self.follow_catalog()?)
    }

    fn apply_poll(&mut self, poll: &Poll) -> Result<(), Exit> {
        let catalog = self.context.handle.services.catalog();
        for asked in &poll.tables {
            let shape_of = |table: &Relation| {
                table.origin().filter(|it| it.stop().is_none()).map(|it| it.shape.clone())
            };
            // The poll may be older than a change that has been made to the table since.
            let table = catalog.relation(asked.id).filter(|now| shape_of(now) == shape_of(asked));
            let Some((table, shape)) = table.zip(shape_of(asked)) else { continue };
            match self.context.plan(table, poll.descriptions.get(&shape.oid), &self.config, None) {
                Ok(Some(plan)) if plan.changes_columns || plan.copy > Some(CopyKind::Verify) => {
                    return Err(Exit::SchemaChanged);
                }
                plan => self.context.align(table, plan)?,
            }
        }
        if let Some(answer) = poll.answer {
            self.context.handle.status.lock().answer = answer;
        }
        Ok(())
    }

    async fn apply_batch(&mut self, stream: &mut ReplicationStream) -> Result<(), Exit> {
        let (handle, started) = (&self.context.handle, tokio::time::Instant::now());
        let writes = UncheckedWrites::new(&handle.services.transactions);
        let mut batch =
            Batch { writes, open: None, changes: 0, last_commit_time: None, described: Vec::new() };
        let most_changes = self
            .config
            .rate_limit
            .map_or(BATCH_CHANGES, |limit| (limit / 10).clamp(1, BATCH_CHANGES));
        let (mut is_drained, mut is_idle) = (false, false);
        while batch.open.is_some() || batch.changes < most_changes {
            match stream.try_next().map_err(Exit::of_stream)? {
                Some(Event::Data(message)) => {
                    is_idle = false;
                    self.apply(&message, &mut batch)?;
                }
                Some(Event::Keepalive { sent }) if batch.open.is_none() => {
                    (self.position, is_idle) = (self.position.max(sent), true)
                }
                Some(Event::Keepalive { .. }) => {}
                None if batch.open.is_some() => stream.ready().await.map_err(Exit::of_stream)?,
                None => {
                    is_drained = true;
                    break;
                }
            }
        }
        let tables = batch.writes.finish()?;
        if !tables.is_empty() {
            self.commit(Commit { tables, ..Commit::default() })?;
        }
        {
            let mut status = handle.status.lock();
            // The upstream sends a keepalive when it has nothing else to send.
            status.is_caught_up = is_drained && is_idle;
            let as_of = if is_idle { Some(Timestamp::now()) } else { batch.last_commit_time };
            (status.position, status.current_as_of) =
                (self.position, as_of.or(status.current_as_of));
            status.changes += batch.changes;
        }
        if let Some(limit) = self.config.rate_limit {
            tokio::time::sleep_until(
                started + Duration::from_secs_f64(batch.changes as f64 / limit.max(1) as f64),
            )
            .await;
        }
        Ok(())
    }

    fn apply(&mut self, bytes: &Bytes, batch: &mut Batch) -> Result<(), Exit> {
        let message = pgoutput::decode(bytes)?;
        let (oids, transaction) = match (&message, batch.open) {
            (Message::Begin(begin), None) => {
                if batch.last_commit_time.is_none() {
                    let mut status = self.context.handle.status.lock();
                    (status.is_caught_up, status.current_as_of) = (false, Some(begin.committed_at));
                }
                batch.open = Some(*begin);
                return Ok(());
            }
            (Message::Commit { end }, Some(begin)) => {
                (batch.open, batch.last_commit_time) = (None, Some(begin.committed_at));
                self.position = self.position.max(*end);
                return Ok(());
            }
            (Message::Other, _) => return Ok(()),
            (Message::Relation { table, .. }, Some(begin)) => {
                batch.described.push(*table);
                self.relations.insert(*table, Bytes::copy_from_slice(bytes));
                (std::slice::from_ref(table), begin)
            }
            (Message::Change { table, .. }, Some(begin)) => (std::slice::from_ref(table), begin),
            (Message::Truncate { tables }, Some(begin)) => (&tables[..], begin),
            _ => {
                return Err(sql_error!(
                    ProtocolViolation,
                    "the upstream sent a message out of order"
                )
                .into());
            }
        };
        // A partition's first change follows the Relation messages of its root and of itself.
        let partition = match (&message, &batch.described[..]) {
            (Message::Change { table, .. }, [.., root, partition]) if root == table => {
                Some(*partition)
            }
            _ => None,
        };
        if !matches!(message, Message::Relation { .. }) {
            batch.changes += 1;
            batch.described.clear();
        }
        self.context.interrupt.check_now_and_then(batch.changes + 1)?;
        for oid in oids {
            for followed in self.tables.get_mut(oid).into_iter().flatten() {
                let taken = (partition
                    .map_or(Ok(()), |it| followed.check_partition(it, &transaction)))
                .and_then(|()| followed.take(&message, bytes, &transaction, &mut batch.writes));
                taken.map_err(|error| Exit::blaming(followed.table().id, false, error))?;
            }
        }
        Ok(())
    }

    /// Commits the rows together with the position that they bring the source to.
    fn commit(&mut self, mut commit: Commit) -> Result<()> {
        commit.records.push(self.context.handle.position_record(self.position));
        self.context.commit(commit)?;
        self.stored = (self.position, Instant::now());
        Ok(())
    }
}
