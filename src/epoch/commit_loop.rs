//! The first half of an epoch: gather the requests, and write them.

mod faults;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::committer::CommitterCore;
use super::forecast::{MIN_FORECAST_WRITES, Promise};
use super::journal::Journal;
use super::prepare::WriteSize;
use super::request::{CommitReply, CommitRequest};
use super::syncer::UnsyncedEpoch;
use super::work::EpochWork;
use super::{CatalogCommand, CommitPart, News, PreparedCommit, Snapshot, Trim, Verdict};
use crate::catalog::{Catalog, CatalogChange, EntryId, JobState};
use crate::error::Result;
use crate::format::{Epoch, RelationRecord, Trimmed, catalog_write, keys};
use crate::plan::RelationId;
use crate::types::Timestamp;

pub(super) struct CommitLoop {
    shared: Arc<CommitterCore>,
    /// The last epoch written, which may be ahead of the last one published.
    written: Arc<Snapshot>,
    /// How many subscribers each table has.
    subscribers: BTreeMap<RelationId, usize>,
    /// A journal for each table index that is being created.
    journals: BTreeMap<RelationId, Journal>,
    /// The forecast of the epoch that is being written, until that is handed to the syncer.
    promise: Option<Promise>,
    /// True from a reload until the next epoch is written.
    is_reloaded: bool,
    /// True from the reopening of the store until the command that ends the outage.
    is_reopened: bool,
}

/// The news of the epoch that was written, or None if the request was outdated and wrote nothing.
type WriteAttempt = Result<Option<News>>;

impl CommitLoop {
    pub fn new(shared: Arc<CommitterCore>, written: Arc<Snapshot>) -> Self {
        let (subscribers, journals, promise, is_reloaded, is_reopened) = Default::default();
        Self { shared, written, subscribers, journals, promise, is_reloaded, is_reopened }
    }

    /// Writes small commits, in as few epochs as the size limit of a WAL record allows.
    pub fn commit_together(
        &mut self,
        waiting: impl Iterator<Item = (Arc<PreparedCommit>, CommitReply)>,
    ) {
        let (mut group, mut size) = (Vec::new(), WriteSize::default());
        for (commit, reply) in waiting {
            if !matches!(self.is_writable(&commit), Ok(true)) {
                let refusal = self.commit(commit);
                self.hand_over(refusal, vec![reply]);
                continue;
            }
            if !size.try_add(commit.held) {
                self.commit_group(std::mem::take(&mut group));
                size = commit.held;
            }
            group.push((commit, reply));
        }
        self.commit_group(group);
    }

    /// Handles one request. Returns false if it was [`CommitRequest::Stop`].
    pub fn serve(&mut self, request: CommitRequest) -> bool {
        let (attempt, reply) = match request {
            CommitRequest::Commit(commit, reply) => (self.commit(commit), Some(reply)),
            CommitRequest::Command(command, reply) => {
                (self.resuming(|this| this.command(command)), Some(reply))
            }
            CommitRequest::Chunk { index, entries, read_at, reply } => {
                (self.chunk(index, entries, read_at), Some(reply))
            }
            CommitRequest::Follow(table, reply) => (self.follow(table, reply.is_some()), reply),
            CommitRequest::Tick(ticks) => (
                self.write(EpochWork { ticks, ..EpochWork::default() }, self.next()).map(Some),
                None,
            ),
            CommitRequest::Trim(trims, reply) => (self.trim(trims), Some(reply)),
            CommitRequest::Reload(version, reply) => {
                reply.send(self.reopen_and_reload(version)).ok();
                return true;
            }
            CommitRequest::Stop => return false,
        };
        self.hand_over(attempt, reply.into_iter().collect());
        true
    }

    fn commit_group(&mut self, group: Vec<(Arc<PreparedCommit>, CommitReply)>) {
        let (commits, replies): (Vec<_>, _) = group.into_iter().unzip();
        if !commits.is_empty() {
            let writes: usize = commits.iter().map(|commit| commit.held.writes).sum();
            let is_sizable = writes >= MIN_FORECAST_WRITES;
            let work = EpochWork { commits, is_sizable, ..EpochWork::default() };
            let attempt = self.write(work, self.next()).map(Some);
            self.hand_over(attempt, replies);
        }
    }

    /// Queues a written epoch for the next fsync. If nothing was written, it replies at once with
    /// the reason.
    fn hand_over(&mut self, attempt: WriteAttempt, replies: Vec<CommitReply>) {
        let promise = self.promise.take();
        let Ok(Some(news)) = attempt else {
            let verdict = || attempt.as_ref().map(|_| Verdict::Outdated).map_err(Clone::clone);
            return replies.into_iter().for_each(|reply| reply.send(verdict()));
        };
        self.shared.syncer.add(UnsyncedEpoch { news, replies, promise });
    }

    /// Returns false if an index or a follower has appeared since the commit was prepared, so that
    /// it lacks index entries or a change log entry.
    fn is_writable(&self, commit: &PreparedCommit) -> Result<bool> {
        self.check_generation(commit).map(|()| commit.fulfils(&self.written.duties))
    }

    fn commit(&mut self, commit: Arc<PreparedCommit>) -> WriteAttempt {
        if !self.is_writable(&commit)? {
            return Ok(None);
        }
        self.write(EpochWork { commits: vec![commit], ..EpochWork::default() }, self.next())
            .map(Some)
    }

    fn command(
        &mut self,
        CatalogCommand { catalog, changes, writes, announce }: CatalogCommand,
    ) -> WriteAttempt {
        let (before, mut next) = (self.written.clone(), self.next_with(catalog)?);
        writes.iter().try_for_each(|commit| self.check_generation(commit))?;
        if writes.as_ref().is_some_and(|commit| !commit.fulfils(&next.duties)) {
            return Ok(None);
        }
        let mut work = EpochWork { commits: writes.into_iter().collect(), ..EpochWork::default() };
        for change in &changes {
            work.records.push(catalog_write(change)?);
            if let CatalogChange::Delete(EntryId::Source(id)) = change {
                work.cleared.push(keys::footprint(id.key_space()));
            }
            if let CatalogChange::Delete(EntryId::Relation(id)) = change
                && let Some(relation) = before.catalog.relation(*id)
                && before.catalog.keeper_of(relation).is_none()
            {
                work.cleared.push(keys::footprint(*id));
                next.row_counts.remove(id);
                self.shared.store.column_cache().forget(*id);
            }
        }
        // Writers did not maintain an index while it waited to be rebuilt, so its old entries are
        // stale.
        let is_rebuilt = |id: &RelationId| next.catalog.job(*id).is_some_and(|job| job.is_rebuild);
        let begun = creating_indexes(&next.catalog).filter(|id| !self.journals.contains_key(id));
        work.cleared.extend(begun.filter(is_rebuilt).map(keys::relation_range));

        let news = self.write(work, next)?;
        announce();
        self.reconcile_journals();
        Ok(Some(News { before_command: Some(before), ..news }))
    }

    fn chunk(&mut self, index: RelationId, entries: CommitPart, read_at: Epoch) -> WriteAttempt {
        let later = self.journals.get_mut(&index).and_then(|journal| journal.since(read_at));
        let Some(later) = later else { return Ok(None) };
        let parts = [entries].into_iter().chain(later).collect();
        self.write(EpochWork { parts, ..EpochWork::default() }, self.next()).map(Some)
    }

    fn follow(&mut self, table: RelationId, has_come: bool) -> WriteAttempt {
        let count = self.subscribers.remove(&table).unwrap_or_default();
        let count = count.checked_add_signed(if has_come { 1 } else { -1 });
        let count = count.expect("only a subscriber that has come can go");
        self.subscribers.extend((count > 0).then_some((table, count)));
        self.write(EpochWork::default(), self.next_with(self.written.catalog.clone())?).map(Some)
    }

    fn trim(&mut self, trims: Vec<Trim>) -> WriteAttempt {
        let mut work = EpochWork::default();
        for Trim { table, through, ranges, reclaims } in trims {
            if self.written.catalog.relation(table).is_some() {
                work.records.push(Trimmed(through).write(table));
                if reclaims { &mut work.cleared } else { &mut work.trimmed }.extend(ranges);
            }
        }
        self.write(work, self.next()).map(Some)
    }

    /// The snapshot to publish. Its `store` field is filled in once the batch has been written.
    fn next(&self) -> Snapshot {
        let (epoch, time) = (self.written.epoch.next(), Timestamp::now());
        Snapshot { epoch, time, ..Snapshot::clone(&self.written) }
    }

    fn next_with(&self, catalog: Arc<Catalog>) -> Result<Snapshot> {
        let duties = self.written.duties.rebuilt(&catalog, self.subscribers.keys().copied())?;
        Ok(Snapshot { catalog, duties: Arc::new(duties), ..self.next() })
    }

    /// Writes one epoch to the store, without an fsync. Once the write has succeeded, the loop's
    /// state moves to that epoch and cannot go back.
    fn write(&mut self, work: EpochWork, mut next: Snapshot) -> Result<News> {
        self.shared.outage.get().map_or(Ok(()), Err)?;
        let summary = work.summarize(&mut next)?;
        if work.is_sizable && !self.is_reloaded && !summary.logged.is_empty() {
            let promise = Promise::new(self.written.clone(), &next, summary.logged.clone());
            self.shared.bulletin.foretell(&self.promise.insert(promise).0);
        }
        fail::fail_point!("epoch-computed");
        let (batch, columns) = (work.batch(&summary, &next), self.shared.store.column_cache());
        for table in summary.changed_tables.iter().copied() {
            columns.note_writes(table, self.written.edition(table), next.epoch, &batch);
        }
        let store = &self.shared.store;
        let stored =
            if work.is_sizable { store.write_and_begin_sync(batch) } else { store.write(batch) };
        stored.map_err(|error| self.note_failed_write(error))?;
        fail::fail_point!("epoch-written");
        next.store = self.shared.store.snapshot();
        if !self.journals.is_empty() {
            self.note_index_writes(&work, &next);
        }
        self.written = Arc::new(next);
        Ok(News {
            snapshot: self.written.clone(),
            written_at: Instant::now(),
            logged: summary.logged,
            ticks: work.ticks,
            before_command: None,
            outage: None,
            follows_reload: std::mem::take(&mut self.is_reloaded),
        })
    }

    fn note_index_writes(&mut self, work: &EpochWork, next: &Snapshot) {
        for (writes, parts) in work.tables(next) {
            for (index, part) in &parts.indexes {
                match self.journals.get_mut(index) {
                    Some(journal) if writes.truncate => *journal = Journal::new(next.epoch),
                    Some(journal) => journal.note(next.epoch, part),
                    None => {}
                }
            }
        }
    }

    fn reconcile_journals(&mut self) {
        let (mut known, epoch) = (std::mem::take(&mut self.journals), self.written.epoch);
        for index in creating_indexes(&self.written.catalog) {
            self.journals
                .insert(index, known.remove(&index).unwrap_or_else(|| Journal::new(epoch)));
        }
    }

    fn reload(&mut self, version: u64, generation: u64) -> Result<Arc<Catalog>> {
        let store = self.shared.store.snapshot();
        let mut catalog = store.catalog()?;
        catalog.version = version;
        let loaded = Snapshot::load(store, Arc::new(catalog))?;
        let duties = loaded.duties.rebuilt(&loaded.catalog, self.subscribers.keys().copied())?;
        // An epoch whose write or fsync failed may be missing from the store. Its number must still
        // never be used again.
        let epoch = loaded.epoch.max(self.written.epoch);
        self.written = Arc::new(Snapshot { epoch, generation, duties: Arc::new(duties), ..loaded });
        self.journals.clear();
        self.reconcile_journals();
        self.is_reloaded = true;
        Ok(self.written.catalog.clone())
    }
}

fn creating_indexes(catalog: &Catalog) -> impl Iterator<Item = RelationId> {
    let creating = catalog.jobs().filter(|job| job.state == JobState::Creating);
    creating.map(|job| job.id).filter(|id| catalog.indexed_table(*id).is_some())
}
