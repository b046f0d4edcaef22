//! The model of the view store, which checks each atomic write that it is given.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::tables::Tables;
use super::views::{ModelState, Version};
use crate::format::Epoch;
use crate::maintain::scheduler::Saved;
use crate::plan::RelationId;

#[derive(Default)]
pub struct ViewStore {
    /// Each job's frontier and state. They are copies, so the store does not count as a reader of a
    /// version.
    jobs: BTreeMap<RelationId, (Epoch, ModelState)>,
    /// How far each view's change log has been trimmed.
    trimmed: BTreeMap<RelationId, Epoch>,
}

impl ViewStore {
    pub fn get(&self, id: RelationId) -> Option<&(Epoch, ModelState)> {
        self.jobs.get(&id)
    }

    /// The job's checkpoint as recovery finds it, with nothing dirty.
    pub fn load(&self, id: RelationId) -> Option<(Epoch, ModelState)> {
        let (frontier, mut state) = self.get(id)?.clone();
        state.log.trim(self.trimmed_through(id));
        state.freed_bytes = Rc::new(Cell::new(state.bytes));
        Some((frontier, state))
    }

    pub fn trimmed_through(&self, id: RelationId) -> Epoch {
        self.trimmed.get(&id).copied().unwrap_or_default()
    }

    pub fn trim(&mut self, id: RelationId, through: Epoch) {
        self.trimmed.insert(id, through.max(self.trimmed_through(id)));
    }

    pub fn delete(&mut self, id: RelationId) {
        self.jobs.remove(&id);
        self.trimmed.remove(&id);
    }

    pub fn write(&mut self, round: &[Saved<Version>], tables: &Tables) {
        for Saved { job, frontier, version: Version(state) } in round {
            let old = self.jobs.insert(*job, (*frontier, ModelState::clone(state)));
            let Some((old_frontier, old)) = old else { continue };
            assert!(old_frontier <= *frontier, "the stored frontier of job {job} went back");
            assert!(old.keys_ahead() >= state.keys_ahead(), "the backfill of job {job} went back");
        }
        for Saved { job, frontier, version: Version(state) } in round {
            for upstream in state.query.upstreams() {
                let (stored, _) = self.get(upstream.id).expect("a readable view has a checkpoint");
                assert!(
                    tables.first_change(&upstream.sources, *stored).is_none_or(|it| *frontier < it),
                    "job {job} is stored at epoch {frontier}, ahead of {} at {stored}",
                    upstream.id
                );
            }
        }
    }
}
