//! What the commit loop does about a disk that fails.
//!
//! An error that occurs before the store is written, such as one in a temporary file, fails only
//! its own epoch. An error from the store itself begins an outage, which the next recovery ends by
//! reopening the store.

use std::sync::Arc;
use std::time::Duration;

use super::{CommitLoop, WriteAttempt};
use crate::catalog::Catalog;
use crate::epoch::{News, PreparedCommit};
use crate::error::{Error, Result, sql_error};

impl CommitLoop {
    /// Refuses a commit that was validated before the store was last reopened. Commits that failed
    /// in doubt have released their locks and may yet be in the store, so that validation no longer
    /// holds.
    pub(super) fn check_generation(&self, prepared: &PreparedCommit) -> Result<()> {
        if prepared.commit.generation.is_none_or(|generation| generation == self.written.generation)
        {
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

    /// Begins a recovery: reopens the store if there is an outage, and reloads the catalog. The
    /// outage lasts until the recovery's command, because only that command tells the sessions
    /// about the reloaded catalog.
    pub(super) fn reopen_and_reload(&mut self, version: u64) -> Result<Arc<Catalog>> {
        if self.shared.outage.get().is_none() {
            return self.reload(version, self.written.generation);
        }
        self.is_reopened = false;
        // Unsynced epochs were written to the old RocksDB instance. They must fail before the
        // reopening, or an fsync of the new instance would acknowledge them.
        while !self.shared.syncer.is_idle() {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.shared.store.reopen()?;
        let catalog = self.reload(version, self.written.generation + 1)?;
        self.is_reopened = true;
        Ok(catalog)
    }

    /// Runs a command. The first command after a reopening is the recovery's, and it ends the
    /// outage.
    pub(super) fn resuming(&mut self, run: impl FnOnce(&mut Self) -> WriteAttempt) -> WriteAttempt {
        if !std::mem::take(&mut self.is_reopened) {
            return run(self);
        }
        let outage = self.shared.outage.get();
        self.shared.outage.end();
        let news = run(self).map_err(|error| self.shared.outage.begin(&error))?;
        Ok(news.map(|news| News { outage, ..news }))
    }
}
