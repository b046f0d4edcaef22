//! Pins: the epochs at which someone will read.
//!
//! Making a pin does no work on any job. A job that is about to leave a pinned epoch behind gives
//! the pin its version, and until then the pin reads the job's own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::{Job, Scheduler, Weighed};
use crate::format::Epoch;
use crate::plan::RelationId;

/// A subscribed job that is this many epochs behind has its next epochs merged.
const MAX_SUBSCRIBED_PINS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PinId(u64);

/// What a pin has of one job.
#[derive(Debug, PartialEq)]
pub enum Reading<V> {
    Ready(V),
    Behind,
    /// The job was removed before it reached the pin, or was not readable at its epoch.
    Gone,
}

pub(super) struct Pin<S, V> {
    pub epoch: Epoch,
    pub made_at: Instant,
    pub snapshot: S,
    scope: Scope,
    holders: usize,
    versions: HashMap<RelationId, V>,
}

/// The jobs that a pin covers. A list is sorted, and has every job beneath its members.
#[derive(PartialEq)]
enum Scope {
    All,
    /// Of statements that have yet to take their snapshot, so the pin may still move.
    Statements(Arc<[RelationId]>),
    /// Of the last job in the list, for itself.
    Own(Arc<[RelationId]>),
}

pub(super) struct Pins<S, V> {
    by_id: HashMap<PinId, Pin<S, V>>,
    by_epoch: BTreeSet<(Epoch, PinId)>,
}

impl<S, V> Default for Pins<S, V> {
    fn default() -> Self {
        Self { by_id: HashMap::default(), by_epoch: BTreeSet::new() }
    }
}

impl<S, V> Pin<S, V> {
    fn covers(&self, id: RelationId, job: &Job<V>) -> bool {
        job.readable_from.is_some_and(|from| from <= self.epoch)
            && match &self.scope {
                Scope::All => true,
                Scope::Statements(jobs) | Scope::Own(jobs) => jobs.binary_search(&id).is_ok(),
            }
    }
}

impl<S, V> Pins<S, V> {
    pub fn get(&self, id: PinId) -> &Pin<S, V> {
        &self.by_id[&id]
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty() && self.by_epoch.is_empty()
    }

    fn get_mut(&mut self, id: PinId) -> &mut Pin<S, V> {
        self.by_id.get_mut(&id).expect("a pin is used only while it is held")
    }

    /// The pins from an epoch on that cover a job, oldest first.
    pub fn covering(
        &self,
        (id, job): (RelationId, &Job<V>),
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
    /// Pins the latest epoch for every readable job, and hurries none of them.
    pub fn pin_all(&mut self, now: Instant) -> PinId {
        self.new_pin(Scope::All, now)
    }

    /// Pins the latest epoch or a later one for these jobs and those beneath them.
    ///
    /// Statements that wait for the same jobs share at most two pins. The older one stays where it
    /// is, so it is reached. The newer one moves to the latest epoch whenever a statement joins it.
    pub fn pin_jobs(&mut self, ids: &[RelationId], now: Instant) -> PinId {
        let scope = Scope::Statements(match ids {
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

    /// The version of a job at a pin, or at the latest epoch if no pin is given.
    pub fn read(&self, pin: Option<PinId>, id: RelationId) -> Reading<&V> {
        let pin = pin.map(|pin| self.pins.get(pin));
        if let Some(kept) = pin.and_then(|pin| pin.versions.get(&id)) {
            return Reading::Ready(kept);
        }
        let is_covered =
            |job: &&Job<V>| pin.map_or(job.readable_from.is_some(), |pin| pin.covers(id, job));
        let Some(job) = self.jobs.get(&id).filter(is_covered) else { return Reading::Gone };
        let epoch = pin.map_or(self.latest, |pin| pin.epoch);
        assert!(job.frontier <= epoch, "job {id} has crossed a pin");
        if job.is_valid_at(epoch) { Reading::Ready(&job.version) } else { Reading::Behind }
    }

    /// Notes that a statement has read the job, which then steps without delay for a while.
    pub fn note_read(&mut self, id: RelationId, now: Instant) {
        self.for_lineage(id, |job| job.read_at = Some(now));
    }

    /// Notes that someone waits for the job to reach an epoch.
    pub fn hurry(&mut self, id: RelationId, epoch: Epoch) {
        self.for_lineage(id, |job| job.awaited_until = job.awaited_until.max(epoch));
    }

    fn for_lineage(&mut self, id: RelationId, mut change: impl FnMut(&mut Job<V>)) {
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
        let pin = self.new_pin(Scope::Own(self.jobs[&id].lineage.clone()), now);
        self.jobs.entry(id).and_modify(|job| job.own_pins.push_back(pin));
        self.hurry(id, self.latest);
    }

    /// Called before a job's version is replaced, is removed or stops being known as valid.
    pub(super) fn keep_version_for_pins(&mut self, id: RelationId) {
        let job = &self.jobs[&id];
        let pins = self.pins.covering((id, job), job.frontier);
        let pins = pins.take_while(|pin| job.is_valid_at(self.pins.get(*pin).epoch));
        for pin in pins.collect::<Vec<_>>() {
            self.pins.get_mut(pin).versions.entry(id).or_insert_with(|| job.version.clone());
        }
    }

    fn new_pin(&mut self, scope: Scope, made_at: Instant) -> PinId {
        let (id, epoch, snapshot) = (PinId(self.new_serial()), self.latest, self.snapshot.clone());
        let pin = Pin { epoch, made_at, snapshot, scope, holders: 1, versions: HashMap::default() };
        self.pins.by_id.insert(id, pin);
        self.pins.by_epoch.insert((epoch, id));
        id
    }
}
