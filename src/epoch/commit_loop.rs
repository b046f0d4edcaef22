//! The first half of an epoch: gather the requests, and write them.

mod faults;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::committer::Shared;
use super::journal::Journal;
use super::prepare::Footprint;
use super::request::{Reply, Request};
use super::syncer::Written;
use super::work::Work;
use super::{Command, News, Part, Prepared, Snapshot, Trim, Verdict};
use crate::catalog::{Catalog, CatalogChange, EntryId, JobState};
use crate::error::Result;
use crate::format::{Epoch, RelationRecord, Trimmed, catalog_write, keys};
use crate::plan::RelationId;
use crate::types::Timestamp;

pub(super) struct CommitLoop {
    shared: Arc<Shared>,
    /// The last epoch written, which may be ahead of the last one published.
    written: Arc<Snapshot>,
    /// How many subscribers each table has.
    subscribers: BTreeMap<RelationId, usize>,
    /// Of the tables' indexes that are being created.
    journals: BTreeMap<RelationId, Journal>,
    /// No epoch has been written since the last reload.
    is_reloaded: bool,
    is_reopened: bool,
}

/// An epoch that has been written, or None if the request was outdated.
type Attempt = Result<Option<News>>;

impl CommitLoop {
    pub fn new(shared: Arc<Shared>, written: Arc<Snapshot>) -> Self {
        let (subscribers, journals, is_reloaded, is_reopened) = Default::default();
        Self { shared, written, subscribers, journals, is_reloaded, is_reopened }
    }

    /// Writes small commits, in as few epochs as the size of a WAL record allows.
    pub fn commit_together(&mut self, waiting: impl Iterator<Item = (Arc<Prepared>, Reply)>) {
        let (mut group, mut size) = (Vec::new(), Footprint::default());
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

    /// False after a stop.
    pub fn serve(&mut self, request: Request) -> bool {
        let (attempt, reply) = match request {
            Request::Commit(commit, reply) => (self.commit(commit), Some(reply)),
            Request::Command(command, reply) => {
                (self.resuming(|this| this.command(command)), Some(reply))
            }
            Request::Chunk { index, entries, read_at, reply } => {
                (self.chunk(index, entries, read_at), Some(reply))
            }
            Request::Follow(table, reply) => (self.follow(table, reply.is_some()), reply),
            Request::Tick(ticks) => {
                (self.write(Work { ticks, ..Work::default() }, self.next()).map(Some), None)
            }
            Request::Trim(trims, reply) => (self.trim(trims), Some(reply)),
            Request::Reload(version, reply) => {
                reply.send(self.reopen_and_reload(version)).ok();
                return true;
            }
            Request::Stop => return false,
        };
        self.hand_over(attempt, reply.into_iter().collect());
        true
    }

    fn commit_group(&mut self, group: Vec<(Arc<Prepared>, Reply)>) {
        let (commits, replies): (Vec<_>, _) = group.into_iter().unzip();
        if !commits.is_empty() {
            let attempt = self.write(Work { commits, ..Work::default() }, self.next()).map(Some);
            self.hand_over(attempt, replies);
        }
    }

    /// Leaves the epoch to be synced, or tells those who wait why there is none.
    fn hand_over(&mut self, attempt: Attempt, replies: Vec<Reply>) {
        let Ok(Some(news)) = attempt else {
            let verdict = || attempt.as_ref().map(|_| Verdict::Outdated).map_err(Clone::clone);
            return replies.into_iter().for_each(|reply| reply.send(verdict()));
        };
        self.shared.syncer.add(Written { news, replies });
    }

    /// False if the commit lacks a part that it now needs.
    fn is_writable(&self, commit: &Prepared) -> Result<bool> {
        self.check_generation(commit).map(|()| commit.fulfils(&self.written.duties))
    }

    fn commit(&mut self, commit: Arc<Prepared>) -> Attempt {
        if !self.is_writable(&commit)? {
            return Ok(None);
        }
        self.write(Work { commits: vec![commit], ..Work::default() }, self.next()).map(Some)
    }

    fn command(&mut self, Command { catalog, changes, writes, announce }: Command) -> Attempt {
        let (before, mut next) = (self.written.clone(), self.next_with(catalog)?);
        writes.iter().try_for_each(|commit| self.check_generation(commit))?;
        if writes.as_ref().is_some_and(|commit| !commit.fulfils(&next.duties)) {
            return Ok(None);
        }
        let mut work = Work { commits: writes.into_iter().collect(), ..Work::default() };
        for change in &changes {
            work.records.push(catalog_write(change)?);
            if let CatalogChange::Delete(EntryId::Relation(id)) = change
                && let Some(relation) = before.catalog.relation(*id)
                && before.catalog.keeper_of(relation).is_none()
            {
                work.cleared.push(keys::footprint(*id));
                next.row_counts.remove(id);
            }
        }
        // Writers did not keep an index while it was waiting to be rebuilt.
        let is_rebuilt = |id: &RelationId| next.catalog.job(*id).is_some_and(|job| job.is_rebuild);
        let begun = creating_indexes(&next.catalog).filter(|id| !self.journals.contains_key(id));
        work.cleared.extend(begun.filter(is_rebuilt).map(keys::relation_range));

        let news = self.write(work, next)?;
        announce();
        self.reconcile_journals();
        Ok(Some(News { before_command: Some(before), ..news }))
    }

    fn chunk(&mut self, index: RelationId, entries: Part, read_at: Epoch) -> Attempt {
        let later = self.journals.get_mut(&index).and_then(|journal| journal.since(read_at));
        let Some(later) = later else { return Ok(None) };
        let parts = [entries].into_iter().chain(later).collect();
        self.write(Work { parts, ..Work::default() }, self.next()).map(Some)
    }

    fn follow(&mut self, table: RelationId, has_come: bool) -> Attempt {
        let count = self.subscribers.remove(&table).unwrap_or_default();
        let count = if has_come { count + 1 } else { count - 1 };
        self.subscribers.extend((count > 0).then_some((table, count)));
        self.write(Work::default(), self.next_with(self.written.catalog.clone())?).map(Some)
    }

    fn trim(&mut self, trims: Vec<Trim>) -> Attempt {
        let mut work = Work::default();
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

    /// The point of no return: from here on, memory follows the new epoch.
    fn write(&mut self, work: Work, mut next: Snapshot) -> Result<News> {
        self.shared.outage.get().map_or(Ok(()), Err)?;
        let summary = work.summarize(&mut next);
        fail::fail_point!("epoch-computed");
        let stored = self.shared.store.write(work.batch(&summary, &next));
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

    fn note_index_writes(&mut self, work: &Work, next: &Snapshot) {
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
        // An epoch that was in doubt and has been lost keeps its number.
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
