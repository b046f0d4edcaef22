//! A job's state and rows at one frontier.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::scheduler::Weighed;
use crate::catalog::{FragmentId, Relation, RelationKind};
use crate::error::{Error, Result, SqlState};
use crate::format::RowCounts;
use crate::plan::RelationId;
use crate::storage::StoreSnapshot;
use crate::stream::Routes;
use crate::stream::backfill::Standing;
use crate::types::Timestamp;

/// Where each scan of a backfill stands, in the order in which they read.
pub type Standings = Vec<(FragmentId, Standing)>;

#[derive(Clone)]
pub struct Version {
    /// The job's relation, its internal tables and its change log. The layers are what no
    /// checkpoint has written yet.
    pub store: StoreSnapshot,
    /// What reading the view raises: an error of a view that it is built on, or its own.
    pub error: Option<Error>,
    pub(super) tally: RowCounts,
    /// The job's `started_at`.
    pub(super) build: Timestamp,
    /// None before the job's first step. They may be left out once nothing is ahead.
    pub(super) scans: Option<Arc<Standings>>,
    /// When each fragment that reads the clock wants to run next.
    pub(super) alarms: BTreeMap<FragmentId, Timestamp>,
    /// For an index on a view: the view at the same frontier, unless that is unknown.
    pub(super) indexed: Option<Arc<Version>>,
    /// Shared by all versions of one build.
    pub(super) is_damaged: Arc<AtomicBool>,
}

/// The versions that a statement reads, by job.
#[derive(Clone, Default)]
pub struct Views(Vec<(RelationId, Arc<Version>)>);

impl Version {
    /// It has no base, so it cannot see what an earlier build has left in the view store.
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
        Ok(Self {
            store: stored.under(&[]),
            tally: stored.record(job)?.unwrap_or_default(),
            scans: Some(Arc::new(scans.collect::<Result<_>>()?)),
            alarms: clocks.map(|route| (route.fragment.id, Timestamp(i64::MIN))).collect(),
            ..Self::unstarted(build)
        })
    }

    /// Works out [`Self::error`], given the views that the job scans at the same frontier.
    pub(super) fn find_error<'a>(
        &mut self,
        job: RelationId,
        upstreams: impl IntoIterator<Item = &'a Arc<Self>>,
    ) -> Result<()> {
        self.error = match upstreams.into_iter().find_map(|upstream| upstream.error.clone()) {
            None if self.tally.errors > 0 => self.store.first_error(job)?,
            inherited => inherited,
        };
        Ok(())
    }

    /// Where to read the job's own relation, or one of its internal tables.
    pub fn store_of(&self, relation: &Relation) -> StoreSnapshot {
        match relation.kind {
            RelationKind::Internal(_) => self.store.encoded(),
            _ => self.store.clone(),
        }
    }

    pub fn row_count(&self) -> u64 {
        self.tally.rows as u64
    }

    /// Takes an error from reading this version. After damage, the next read has the job rebuilt.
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
