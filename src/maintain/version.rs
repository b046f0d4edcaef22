//! A job's state and rows at one frontier.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::scheduler::Weighed;
use crate::catalog::{FragmentId, Relation, RelationKind};
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::format::RowCounts;
use crate::plan::RelationId;
use crate::storage::StoreSnapshot;
use crate::stream::backfill::Standing;
use crate::stream::{Routes, first_error};
use crate::types::Timestamp;

/// The progress of each scan of a backfill, in the order in which the scans run.
pub type Standings = Vec<(FragmentId, Standing)>;

#[derive(Clone)]
pub struct Version {
    /// The job's relation, its internal tables and its change log. The snapshot's layers hold the
    /// writes that no checkpoint has stored yet.
    pub store: StoreSnapshot,
    /// The error that reading the view raises. It is that of an upstream view, or else the view's
    /// own.
    pub error: Option<Error>,
    pub(super) tally: RowCounts,
    /// The job's `started_at`, which distinguishes this build from earlier ones.
    pub(super) build: Timestamp,
    /// The progress of the scans, or None before the job's first step. The list may be empty once
    /// the backfill has ended.
    pub(super) scans: Option<Arc<Standings>>,
    /// When each fragment that reads the clock wants to run next.
    pub(super) alarms: BTreeMap<FragmentId, Timestamp>,
    /// If the job is an index on a view, this is the view's version at the same frontier. It is
    /// None until the index has stepped since start-up.
    pub(super) indexed: Option<Arc<Version>>,
    /// Whether a read has found the stored rows damaged. All versions of one build share the flag.
    pub(super) is_damaged: Arc<AtomicBool>,
}

/// The versions that a statement reads, by job.
#[derive(Clone, Default)]
pub struct Views(Vec<(RelationId, Arc<Version>)>);

impl Version {
    /// Returns the empty version of a new job. It has no RocksDB snapshot beneath it, so it cannot
    /// see what an earlier build has left in the view store.
    pub(super) fn unstarted(build: Timestamp) -> Self {
        let (store, error, tally, scans, alarms, indexed, is_damaged) = Default::default();
        Self { store, error, tally, build, scans, alarms, indexed, is_damaged }
    }

    /// The version that a job's last checkpoint wrote.
    pub(super) fn load(
        (job, build): (RelationId, Timestamp),
        routes: &Routes,
        stored: &StoreSnapshot,
        is_creating: bool,
    ) -> Result<Self> {
        let scans = routes.scans().into_iter().map(|(route, _)| &route.fragment);
        let scans =
            scans.filter(|_| is_creating).map(|it| Ok((it.id, Standing::load(it, stored)?)));
        let clocks = routes.iter().filter(|route| route.fragment.flags.reads_clock);
        let version = Self {
            store: stored.under(&[]),
            tally: stored.record(job)?.unwrap_or_default(),
            scans: Some(Arc::new(scans.collect::<Result<_>>()?)),
            alarms: clocks.map(|route| (route.fragment.id, Timestamp(i64::MIN))).collect(),
            ..Self::unstarted(build)
        };
        version.check_counts().map(|()| version)
    }

    /// Fails if the view has lost more rows or errors than it had, so that its job is rebuilt.
    pub(super) fn check_counts(&self) -> Result<()> {
        if self.tally.rows < 0 || self.tally.errors < 0 {
            bail!(DataCorrupted, "its count of rows or of errors is negative");
        }
        Ok(())
    }

    /// Works out [`Self::error`], given the views that the job scans at the same frontier.
    pub(super) fn find_error<'a>(
        &mut self,
        job: RelationId,
        upstreams: impl IntoIterator<Item = &'a Arc<Self>>,
    ) -> Result<()> {
        self.error = match upstreams.into_iter().find_map(|upstream| upstream.error.clone()) {
            None if self.tally.errors > 0 => {
                let missing = || sql_error!(DataCorrupted, "the errors that it counts are missing");
                Some(first_error(job, &self.store)?.ok_or_else(missing)?.in_view(job.0))
            }
            inherited => inherited,
        };
        Ok(())
    }

    /// Returns the snapshot from which to read the job's own relation or one of its internal
    /// tables. The latter needs the deferred writes to be encoded first.
    pub fn store_of(&self, relation: &Relation) -> StoreSnapshot {
        match relation.kind {
            RelationKind::Internal(_) => self.store.encoded(),
            _ => self.store.clone(),
        }
    }

    pub fn row_count(&self) -> u64 {
        self.tally.rows.try_into().expect("`check_counts` refuses a negative count")
    }

    /// Notes an error that a read of this version met. If it shows damage, the next read has the
    /// job rebuilt.
    pub fn note_failed_read(&self, error: &Error) {
        self.is_damaged.fetch_or(error.state == SqlState::DataCorrupted, Ordering::Relaxed);
    }

    pub(super) fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    /// The scan that reads the next chunk.
    pub(super) fn reading_scan(&self) -> Option<&(FragmentId, Standing)> {
        self.scans.as_ref()?.iter().find(|(_, standing)| !standing.unfinished.is_empty())
    }

    pub(super) fn is_filled(&self) -> bool {
        self.scans.is_some() && self.reading_scan().is_none()
    }
}

impl Weighed for Arc<Version> {
    fn is_shared(&self) -> bool {
        Self::strong_count(self) > 1 || self.store.is_shared()
    }

    fn dirty_bytes(&self) -> usize {
        self.store.memory_bytes()
    }
}

impl Views {
    pub fn get(&self, job: RelationId) -> Option<&Arc<Version>> {
        self.0.iter().find(|(id, _)| *id == job).map(|(_, version)| version)
    }

    pub fn insert(&mut self, job: RelationId, version: Arc<Version>) {
        self.0.retain(|(id, _)| *id != job);
        self.0.push((job, version));
    }
}
