//! Gives a statement the versions of the views that it reads, all at one epoch.

use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Maintainer;
use super::scheduler::{PinId, PinnedVersion};
use super::state::{JobKind, MaintainerState};
use super::untouched::KeyedRead;
use super::version::{Version, Views};
use super::waiting::{Poll, Wait};
use crate::epoch::Snapshot;
use crate::error::{Result, sql_error};
use crate::format::Bytes;
use crate::plan::RelationId;
use crate::types::Datum;

/// Keeps every view's version at one epoch available to a reader, until it is dropped.
pub struct Pin {
    maintainer: Maintainer,
    id: PinId,
    pub snapshot: Arc<Snapshot>,
}

pub enum Read {
    /// The snapshot of the tables, and the views' versions at the same epoch.
    Ready(Arc<Snapshot>, Views),
    /// This job has no version at the epoch, so its query must be evaluated.
    Unavailable(RelationId),
}

impl Maintainer {
    /// Pins the latest epoch for every finished view.
    pub fn pin(&self) -> Pin {
        let mut state = self.0.lock();
        let id = state.scheduler.pin_all(Instant::now());
        Pin { maintainer: self.clone(), id, snapshot: state.scheduler.snapshot().clone() }
    }

    /// Returns the views' newest versions without waiting, provided that no unapplied change can
    /// affect the keys that are read. Otherwise it returns None.
    ///
    /// The jobs are not marked as read, because stepping them eagerly would not speed up such reads.
    pub fn read_keys(&self, reads: &[KeyedRead]) -> Option<Read> {
        let (mut state, mut views) = (self.0.lock(), Views::default());
        for read in reads {
            let version = state.untouched_version(read.view, &read.values);
            views.insert(read.view, version.filter(|it| !it.is_damaged())?);
        }
        Some(Read::Ready(state.scheduler.snapshot().clone(), views))
    }

    /// Reads one stored key of a view, if that needs no wait and the view holds no error. `value` is
    /// that of the key's first column. The outer option is None if the read cannot be made so, or if
    /// the catalog's version is not the given one.
    pub fn read_key(
        &self,
        (view, catalog_version): (RelationId, u64),
        value: &Datum,
        key: Bytes,
    ) -> Option<Option<Bytes>> {
        let mut state = self.0.lock();
        let version = state.untouched_version(view, slice::from_ref(value)).or_else(|| {
            let PinnedVersion::Ready(version) = state.scheduler.read(None, view) else {
                return None;
            };
            let (version, now) = (version.clone(), Instant::now());
            state.read_at = Some(now);
            state.scheduler.note_read(view, now);
            Some(version)
        })?;
        let is_usable = state.scheduler.snapshot().catalog.version == catalog_version
            && version.error.is_none()
            && !version.is_damaged();
        drop(state);
        is_usable.then(|| version.store.get_through(&self.0.row_cache, key).ok())?
    }

    /// Waits until the jobs have reached a pin or, without one, an epoch no older than this call.
    /// A job that is no more than `staleness` behind is taken as it is.
    pub fn read(
        &self,
        jobs: &[RelationId],
        pin: Option<&Pin>,
        staleness: Option<Duration>,
        wait: Wait<'_>,
    ) -> Result<Read> {
        let (mut state, now, given) = (self.0.lock(), Instant::now(), pin.map(|pin| pin.id));
        state.read_at = Some(now);
        for job in jobs {
            if state.newest(*job).is_some_and(|version| version.is_damaged()) {
                state.fail(*job, sql_error!(DataCorrupted, "a read has found its rows damaged"));
                self.0.announce(&mut state);
            }
            state.scheduler.note_read(*job, now);
        }
        let stale = staleness.map(|most| state.stale_versions(jobs, given, most, now));
        let stale = stale.unwrap_or_default();
        if let Poll::Ready(read) = state.try_read(jobs, given, &stale) {
            return Ok(read);
        }
        let awaited: Vec<_> =
            jobs.iter().copied().filter(|job| stale.get(*job).is_none()).collect();
        let pin = given.unwrap_or_else(|| state.scheduler.pin_jobs(&awaited, now));
        let epoch = state.scheduler.pinned(pin).0;
        awaited.iter().for_each(|job| state.scheduler.hurry(*job, epoch));
        let read = self.0.wait_until(&mut state, wait, |it| it.try_read(jobs, Some(pin), &stale));
        if given.is_none() {
            state.scheduler.release(pin);
        }
        read
    }

    /// Returns when these jobs, or all finished views, have applied every commit so far.
    pub fn flush(&self, jobs: Option<&[RelationId]>, wait: Wait<'_>) -> Result<()> {
        let mut state = self.0.lock();
        let all = state.slots.values().map(|slot| &slot.job).filter(|job| !job.is_unfinished());
        // The runners take jobs in rising order. This thread starts from the last, so that it runs
        // steps beside them instead of waiting for theirs.
        let mut behind: Vec<_> = all.map(|job| job.id).collect();
        behind.retain(|job| jobs.is_none_or(|jobs| jobs.contains(job)));
        let epoch = state.scheduler.latest();
        behind.iter().for_each(|job| state.scheduler.hurry(*job, epoch));
        self.0.wait_until(&mut state, wait, |state| {
            let has_arrived =
                |job: &mut _| state.scheduler.valid_through(*job).is_none_or(|it| it >= epoch);
            while behind.pop_if(has_arrived).is_some() {}
            behind.last().map_or(Poll::Ready(()), |job| Poll::Behind(*job, epoch))
        })
    }
}

impl MaintainerState {
    pub fn try_read(&self, jobs: &[RelationId], pin: Option<PinId>, stale: &Views) -> Poll<Read> {
        let latest = (self.scheduler.latest(), self.scheduler.snapshot());
        let (epoch, snapshot) = pin.map_or(latest, |pin| self.scheduler.pinned(pin));
        let mut views = stale.clone();
        for job in jobs.iter().filter(|job| stale.get(**job).is_none()) {
            match self.scheduler.read(pin, *job) {
                PinnedVersion::Ready(version) => views.insert(*job, version.clone()),
                PinnedVersion::Behind => return Poll::Behind(*job, epoch),
                PinnedVersion::Gone => return Poll::Ready(Read::Unavailable(*job)),
            }
        }
        Poll::Ready(Read::Ready(snapshot.clone(), views))
    }

    /// Returns the versions of the views among `jobs` that are behind by no more than `most`, and
    /// so are read without waiting. A view is included only together with all of its indexes among
    /// `jobs`.
    fn stale_versions(
        &self,
        jobs: &[RelationId],
        pin: Option<PinId>,
        most: Duration,
        now: Instant,
    ) -> Views {
        let mut stale = Views::default();
        let slot_is =
            |job: &RelationId, kind| self.slots.get(job).is_some_and(|it| it.kind == kind);
        for view in jobs.iter().filter(|job| slot_is(job, JobKind::View)) {
            let is_its_index =
                |job: &&_| slot_is(job, JobKind::IndexOnView) && self.slots[job].inputs == [*view];
            let group: Vec<_> = jobs.iter().filter(is_its_index).chain([view]).copied().collect();
            let is_behind =
                |job: &_| matches!(self.scheduler.read(pin, *job), PinnedVersion::Behind);
            let recent = |job: &RelationId| match self.scheduler.read(pin, *job) {
                PinnedVersion::Ready(version) => Some(version),
                PinnedVersion::Behind
                    if !self.slots[job].is_replaying && self.scheduler.lag(*job, now) <= most =>
                {
                    self.newest(*job)
                }
                PinnedVersion::Behind | PinnedVersion::Gone => None,
            };
            let versions: Option<Vec<_>> = group.iter().map(recent).collect();
            if let Some(versions) =
                versions.filter(|_| group.iter().any(is_behind)).and_then(aligned)
            {
                group.into_iter().zip(versions).for_each(|(job, it)| stale.insert(job, it.clone()));
            }
        }
        stale
    }
}

/// `versions` holds the versions of some indexes, and last that of their view. An index matches the
/// view only at the index's own frontier, so this replaces the last version by the one that the
/// indexes were built from. Returns None if they disagree.
fn aligned(mut versions: Vec<&Arc<Version>>) -> Option<Vec<&Arc<Version>>> {
    let newest = versions.pop()?;
    let view = versions.first().map_or(Some(newest), |index| index.indexed.as_ref())?;
    let is_of_view =
        |index: &&Arc<Version>| index.indexed.as_ref().is_some_and(|it| Arc::ptr_eq(it, view));
    versions.iter().all(is_of_view).then(|| [versions, vec![view]].concat())
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.maintainer.0.state.lock().scheduler.release(self.id);
    }
}
