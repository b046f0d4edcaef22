//! The first half of an epoch: gather the requests, and write them.

mod faults;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use crossbeam_channel::Sender;

use super::committer::Shared;
use super::journal::Journal;
use super::prepare::Size;
use super::request::{Reply, Request};
use super::syncer::Written;
use super::work::Work;
use super::{Command, News, Part, Prepared, Snapshot, Trim, Verdict};
use crate::catalog::{Catalog, CatalogChange, EntryId, JobState};
use crate::error::Result;
use crate::plan::RelationId;
use crate::storage::{Epoch, Record, Trimmed, catalog_write, keys};
use crate::types::Timestamp;

pub(super) struct CommitLoop {
    shared: Arc<Shared>,
    to_syncer: Sender<Written>,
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
    pub fn new(shared: Arc<Shared>, written: Arc<Snapshot>, to_syncer: Sender<Written>) -> Self {
        let (subscribers, journals, is_reloaded, is_reopened) = Default::default();
        Self { shared, to_syncer, written, subscribers, journals, is_reloaded, is_reopened }
    }

    /// Does what was asked, up to the first request that needs an epoch to itself. False after a stop.
    pub fn serve(&mut self, mut requests: impl Iterator<Item = Request>) -> bool {
        let (mut commits, mut replies, mut size) = (Vec::new(), Vec::new(), Size::default());
        let other = loop {
            match requests.next() {
                Some(Request::Commit(commit, reply))
                    if self.may_share_epoch(&commit) && size.try_add(commit.held) =>
                {
                    commits.push(commit);
                    replies.push(reply);
                }
                other => break other,
            }
        };
        if !commits.is_empty() {
            let attempt = self.write(Work { commits, ..Work::default() }, self.next()).map(Some);
            self.hand_over(attempt, replies);
        }
        let (attempt, reply) = match other {
            Some(Request::Commit(commit, reply)) => (self.commit(commit), Some(reply)),
            Some(Request::Command(command, reply)) => {
                (self.resuming(|this| this.command(command)), Some(reply))
            }
            Some(Request::Chunk { index, entries, read_at, reply }) => {
                (self.chunk(index, entries, read_at), Some(reply))
            }
            Some(Request::Follow(table, reply)) => (self.follow(table, reply.is_some()), reply),
            Some(Request::Tick(ticks)) => {
                (self.write(Work { ticks, ..Work::default() }, self.next()).map(Some), None)
            }
            Some(Request::Trim(trims, reply)) => (self.trim(trims), Some(reply)),
            Some(Request::Reload(version, reply)) => {
                reply.send(self.reopen_and_reload(version)).ok();
                return true;
            }
            Some(Request::Stop) => return false,
            None => return true,
        };
        self.hand_over(attempt, reply.into_iter().collect());
        true
    }

    /// For a caller that syncs the epoch itself.
    pub fn commit_alone(&mut self, commit: Arc<Prepared>, reply: Reply) -> Option<Written> {
        let attempt = self.commit(commit);
        self.conclude(attempt, vec![reply])
    }

    fn may_share_epoch(&self, commit: &Prepared) -> bool {
        !commit.has_files()
            && commit.fulfils(&self.written.duties)
            && self.check_generation(commit).is_ok()
    }

    fn hand_over(&mut self, attempt: Attempt, replies: Vec<Reply>) {
        if let Some(written) = self.conclude(attempt, replies) {
            self.to_syncer.send(written).ok();
        }
    }

    /// Gives the epoch to be synced, or tells those who wait why there is none.
    fn conclude(&mut self, attempt: Attempt, replies: Vec<Reply>) -> Option<Written> {
        let Ok(Some(news)) = attempt else {
            let verdict = || attempt.as_ref().map(|_| Verdict::Outdated).map_err(Clone::clone);
            replies.into_iter().for_each(|reply| reply.send(verdict()));
            return None;
        };
        self.shared.unsynced_epochs.fetch_add(1, Ordering::SeqCst);
        Some(Written { news, replies })
    }

    fn commit(&mut self, commit: Arc<Prepared>) -> Attempt {
        self.check_generation(&commit)?;
        if !commit.fulfils(&self.written.duties) {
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
