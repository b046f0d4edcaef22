//! Compares what the scheduler says of its jobs with what the model knows.

use std::time::Duration;

use super::server::{Server, Status};
use super::views::Version;
use crate::maintain::scheduler::{PinnedVersion, Weighed};

/// Checks the invariants that hold at every moment.
pub fn check_jobs(server: &Server) {
    let Server { scheduler, tables, store, now, .. } = server;
    for (id, view) in &server.views {
        let Some((Version(state), frontier)) = scheduler.version(*id) else { continue };
        let Some(valid_through) = scheduler.valid_through(*id) else { continue };
        if !scheduler.is_dirty(*id) {
            let stored_steps = store.get(*id).map(|(_, stored)| stored.steps);
            assert_eq!(stored_steps, Some(state.steps), "job {id} is clean but not stored");
        }
        let Some(first) = tables.first_change(&view.query.sources, frontier) else { continue };
        // A scheduler knows no times from before its recovery, nor the ticks that were lost then.
        let first = first.max(server.recovered_at.next());
        assert!(valid_through < first, "job {id} is not valid at epoch {valid_through}");
        if first <= scheduler.latest() {
            let age = *now - tables.committed_at(first);
            assert!(age <= scheduler.lag(*id, *now), "job {id} understates its lag");
        }
    }
}

/// Checks the invariants that hold once there are no readers and the scheduler has nothing more to
/// do.
pub fn check_at_rest(server: &Server) {
    let Server { scheduler, tables, now, .. } = server;
    for (id, view) in &server.views {
        assert!(view.status == Status::Readable, "view {id} was never finished");
        let PinnedVersion::Ready(version) = scheduler.read(None, *id) else {
            panic!("view {id} never became current");
        };
        assert_eq!(version.0.rows, view.query.evaluate(&tables.latest()), "view {id} is wrong");
        assert_eq!(scheduler.lag(*id, *now), Duration::ZERO, "view {id} is current but lags");
        assert!(!scheduler.is_dirty(*id), "view {id} was never checkpointed");
        assert!(!version.is_shared(), "something still holds the version of view {id}");
    }
    assert!(scheduler.pins.is_empty(), "a pin has leaked");
    assert!(scheduler.running.is_empty(), "a step has leaked");
    assert!(scheduler.active.is_empty(), "an idle job is still searched for work");
    assert_eq!(scheduler.checkpoints.dirty_bytes, 0, "dirty bytes have leaked");
    assert_eq!(scheduler.versions().count(), server.views.len(), "an older version has leaked");
}
