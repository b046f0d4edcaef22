//! What the commit loop does about a disk that fails.
//!
//! An error before the store is touched, as in a temporary file, costs only its epoch. One from
//! the store begins an outage, which the next recovery ends by opening the store again.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::CommitLoop;
use crate::catalog::Catalog;
use crate::epoch::{Commit, Snapshot, TableRows};
use crate::error::{Error, Result, sql_error};
use crate::types::Timestamp;

/// From this size on a commit may need temporary files.
const LARGE_COMMIT_ROWS: usize = 4096;
/// How long chunks and alarms rest after their epoch has failed.
const RETRY_AFTER: Duration = Duration::from_secs(1);

impl CommitLoop {
    /// A commit that may well fail gets an epoch to itself, so that it takes no other with it.
    pub(super) fn may_share_epoch(&self, commit: &Commit) -> bool {
        let rows = commit.tables.iter().map(|writes| match &writes.rows {
            TableRows::Held(rows) => rows.len(),
            TableRows::Spilled(_) => LARGE_COMMIT_ROWS,
        });
        rows.sum::<usize>() < LARGE_COMMIT_ROWS && self.check_generation(commit).is_ok()
    }

    /// Commits whose outcome was unknown have given up their locks, and may have landed. So what
    /// was validated before the store was opened again may no longer be valid.
    pub(super) fn check_generation(&self, commit: &Commit) -> Result<()> {
        if commit.generation.is_none_or(|generation| generation == self.written.generation) {
            return Ok(());
        }
        Err(self.shared.outage.get().unwrap_or_else(|| {
            sql_error!(SerializationFailure, "the transaction began before the disk was mended")
                .with_hint("Run it again.")
        }))
    }

    pub(super) fn note_failed_write(&self, error: Error) -> Error {
        if error.is_in_doubt { self.shared.outage.begin(&error) } else { error }
    }

    /// Keeps an epoch that the disk did not allow from being tried again at once.
    pub(super) fn note_lost_epoch(&mut self, error: &Error) {
        if !error.is_of_disk() || self.shared.outage.get().is_some() {
            return;
        }
        tracing::warn!("an epoch was given up: {error}");
        self.rewind_backfills(Instant::now() + RETRY_AFTER);
        let until = Timestamp(Timestamp::now().0 + RETRY_AFTER.as_micros() as i64);
        self.alarms.values_mut().for_each(|alarm| *alarm = until.max(*alarm));
    }

    /// Takes the backfills back to what is stored, and has them rest.
    pub(super) fn rewind_backfills(&mut self, until: Instant) {
        if let Err(error) = self.backfills.rewind(&self.graph.catalog, &self.written.store, until) {
            self.shared.outage.begin(&error);
        }
        self.graph.failed.iter().for_each(|job| self.backfills.forget(*job));
    }

    /// The first step of a recovery. The outage lasts until its second, which is a command: till
    /// then no one has been told of the catalog that is now in the store.
    pub(super) fn reopen_and_reload(&mut self, version: u64) -> Result<Arc<Catalog>> {
        let Some(refusal) = self.shared.outage.get() else { return self.reload(version) };
        self.is_reopened = false;
        // They are of the old instance, and must be refused rather than synced with the new one.
        while self.shared.unsynced_epochs.load(Ordering::SeqCst) > 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
        // No one can tell them which of the last epochs have landed.
        self.subscribers.end_all(&refusal.with_hint("Subscribe again once the disk is mended."));
        self.shared.store.reopen()?;
        // The epoch that gave a job's view its error may be lost. If not, the catalog will say so.
        self.graph.failed.clear();
        let catalog = self.reload(version)?;
        let generation = self.written.generation + 1;
        self.written = Arc::new(Snapshot { generation, ..Snapshot::clone(&self.written) });
        self.is_reopened = true;
        Ok(catalog)
    }

    /// Runs a command. If it is the recovery's that follows a reopening, it ends the outage.
    pub(super) fn resuming<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !std::mem::take(&mut self.is_reopened) {
            return run(self);
        }
        self.shared.outage.end();
        run(self).map_err(|error| self.shared.outage.begin(&error))
    }
}
