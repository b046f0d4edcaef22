//! Pins: the epochs at which someone will read.
//!
//! Making a pin does no work on any job. A reader uses the job's newest version for as long as that
//! is valid at the pin. Before the job replaces that version, it leaves a copy with the pin.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::{ScheduledJob, Scheduler, Weighed};
use crate::format::Epoch;
use crate::plan::RelationId;

/// A subscribed job that is this many epochs behind has its next epochs merged.
const MAX_SUBSCRIBED_PINS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PinId(u64);

/// The result of looking up a job's version at a pin.
#[derive(Debug, PartialEq)]
pub enum PinnedVersion<V> {
    Ready(V),
    /// The job has yet to reach the pin.
    Behind,
    /// The job was removed before it reached the pin, or was not readable at its epoch.
    Gone,
}

pub(super) struct PinnedEpoch<S, V> {
    pub epoch: Epoch,
    pub made_at: Instant,
    pub snapshot: S,
    scope: PinScope,
    holders: usize,
    versions: HashMap<RelationId, V>,
}

/// The jobs that a pin covers. Each list is sorted, and includes all the jobs that its members
/// depend on.
#[derive(PartialEq)]
enum PinScope {
    All,
    /// The pin serves statements that have yet to take their snapshot, so it may still move to a
    /// later epoch.
    Statements(Arc<[RelationId]>),
    /// The last job in the list made the pin, to end one of its own steps there.
    Own(Arc<[RelationId]>),
}

pub(super) struct Pins<S, V> {
    by_id: HashMap<PinId, PinnedEpoch<S, V>>,
    by_epoch: BTreeSet<(Epoch, PinId)>,
}

impl<S, V> Default for Pins<S, V> {
    fn default() -> Self {
        Self { by_id: HashMap::default(), by_epoch: BTreeSet::new() }
    }
}

impl<S, V> PinnedEpoch<S, V> {
    fn covers(&self, id: RelationId, job: &ScheduledJob<V>) -> bool {
        job.readable_from.is_some_and(|from| from <= self.epoch)
            && match &self.scope {
                PinScope::All => true,
                PinScope::Statements(jobs) | PinScope::Own(jobs) => jobs.binary_search(&id).is_ok(),
            }
    }
}

impl<S, V> Pins<S, V> {
    pub fn get(&self, id: PinId) -> &PinnedEpoch<S, V> {
        &self.by_id[&id]
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty() && self.by_epoch.is_empty()
    }

    fn get_mut(&mut self, id: PinId) -> &mut PinnedEpoch<S, V> {
        self.by_id.get_mut(&id).expect("a pin is used only while it is held")
    }

    /// The pins from an epoch on that cover a job, oldest first.
    pub fn covering(
        &self,
        (id, job): (RelationId, &ScheduledJob<V>),
        from: Epoch,
    ) -> impl Iterator<Item = PinId> {
        let pins = self.by_epoch.range((from, PinId(0))..).map(|(_, pin)| *pin);
        pins.filter(move |pin| self.get(*pin).covers(id, job) || job.own_pins.front() == Some(pin))
    }

    pub fn release(&mut self, id: PinId) {
        let pin = self.get_mut(id);
        pin.holders -= 1;
        if pin.holders == 0 {
            let epoch = pin.epoch;
            self.by_epoch.remove(&(epoch, id));
            self.by_id.remove(&id);
        }
    }
}

impl<S: Clone, V: Weighed> Scheduler<S, V> {
    /// Pins the latest epoch for every readable job. No job steps sooner until a reader calls
    /// [`Self::hurry`].
    pub fn pin_all(&mut self, now: Instant) -> PinId {
        self.new_pin(PinScope::All, now)
    }

    /// Pins the latest epoch or a later one, for these jobs and all that they depend on.
    ///
    /// Statements that wait for the same jobs share at most two pins, which bounds the number of
    /// steps. The older pin never moves, so that the jobs reach it even under constant writes. The
    /// newer one moves to the latest epoch whenever a statement joins it.
    pub fn pin_jobs(&mut self, ids: &[RelationId], now: Instant) -> PinId {
        let scope = PinScope::Statements(match ids {
            [only] if let Some(job) = self.jobs.get(only) => job.lineage.clone(),
            _ => {
                let jobs = ids.iter().flat_map(|id| self.lineage(*id)).copied();
                jobs.collect::<BTreeSet<_>>().into_iter().collect()
            }
        });
        let pins = self.pins.by_epoch.iter().rev().copied();
        let mut alike = pins.filter(|(_, pin)| self.pins.get(*pin).scope == scope);
        let (epoch, id) = match (alike.next(), alike.next()) {
            (Some(newest), older) if newest.0 == self.latest || older.is_some() => newest,
            _ => return self.new_pin(scope, now),
        };
        let pin = self.pins.get_mut(id);
        pin.holders += 1;
        if epoch != self.latest {
            (pin.epoch, pin.made_at, pin.snapshot) = (self.latest, now, self.snapshot.clone());
            pin.versions.clear();
            self.pins.by_epoch.remove(&(epoch, id));
            self.pins.by_epoch.insert((self.latest, id));
        }
        id
    }

    pub fn release(&mut self, pin: PinId) {
        self.pins.release(pin);
    }

    /// The pin's epoch, and the tables as they were then.
    pub fn pinned(&self, pin: PinId) -> (Epoch, &S) {
        let pin = self.pins.get(pin);
        (pin.epoch, &pin.snapshot)
    }

    /// Looks up a job's version at a pin, or at the latest epoch if no pin is given.
    pub fn read(&self, pin: Option<PinId>, id: RelationId) -> PinnedVersion<&V> {
        let pin = pin.map(|pin| self.pins.get(pin));
        if let Some(kept) = pin.and_then(|pin| pin.versions.get(&id)) {
            return PinnedVersion::Ready(kept);
        }
        let is_covered = |job: &&ScheduledJob<V>| {
            pin.map_or(job.readable_from.is_some(), |pin| pin.covers(id, job))
        };
        let Some(job) = self.jobs.get(&id).filter(is_covered) else { return PinnedVersion::Gone };
        let epoch = pin.map_or(self.latest, |pin| pin.epoch);
        assert!(job.frontier <= epoch, "job {id} has crossed a pin");
        if job.is_valid_at(epoch) {
            PinnedVersion::Ready(&job.version)
        } else {
            PinnedVersion::Behind
        }
    }

    /// Notes that a statement has read the job, which then steps without delay for a while.
    pub fn note_read(&mut self, id: RelationId, now: Instant) {
        self.for_lineage(id, |job| job.read_at = Some(now));
    }

    /// Notes that someone waits for the job to reach an epoch.
    pub fn hurry(&mut self, id: RelationId, epoch: Epoch) {
        self.for_lineage(id, |job| job.awaited_until = job.awaited_until.max(epoch));
    }

    fn for_lineage(&mut self, id: RelationId, mut change: impl FnMut(&mut ScheduledJob<V>)) {
        let Some(lineage) = self.jobs.get(&id).map(|job| job.lineage.clone()) else { return };
        for id in lineage.iter() {
            change(self.jobs.get_mut(id).expect("a job is removed with its followers"));
        }
    }

    pub(super) fn pin_for_subscribers(&mut self, id: RelationId, now: Instant) {
        if self.jobs[&id].own_pins.len() < MAX_SUBSCRIBED_PINS {
            self.pin_for_itself(id, now);
        }
    }

    /// Pins the latest epoch until the job has reached it.
    pub(super) fn pin_for_itself(&mut self, id: RelationId, now: Instant) {
        let pin = self.new_pin(PinScope::Own(self.jobs[&id].lineage.clone()), now);
        self.jobs.entry(id).and_modify(|job| job.own_pins.push_back(pin));
        self.hurry(id, self.latest);
    }

    /// Gives the job's version to every pin at which it is valid. This must be called before the
    /// version is replaced or removed, and before its range of validity is shortened.
    pub(super) fn keep_version_for_pins(&mut self, id: RelationId) {
        let job = &self.jobs[&id];
        let pins = self.pins.covering((id, job), job.frontier);
        let pins = pins.take_while(|pin| job.is_valid_at(self.pins.get(*pin).epoch));
        for pin in pins.collect::<Vec<_>>() {
            self.pins.get_mut(pin).versions.entry(id).or_insert_with(|| job.version.clone());
        }
    }

    fn new_pin(&mut self, scope: PinScope, made_at: Instant) -> PinId {
        let (id, epoch, snapshot) = (PinId(self.new_serial()), self.latest, self.snapshot.clone());
        let pin = PinnedEpoch {
            epoch,
            made_at,
            snapshot,
            scope,
            holders: 1,
            versions: HashMap::default(),
        };
        self.pins.by_id.insert(id, pin);
        self.pins.by_epoch.insert((epoch, id));
        id
    }
}
