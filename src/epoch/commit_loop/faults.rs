//! What the commit loop does about a disk that fails.
//!
//! An error before the store is touched, as in a temporary file, costs only its epoch. One from
//! the store begins an outage, which the next recovery ends by opening the store again.

use std::sync::Arc;
use std::time::Duration;

use super::{Attempt, CommitLoop};
use crate::catalog::Catalog;
use crate::epoch::{News, Prepared};
use crate::error::{Error, Result, sql_error};

impl CommitLoop {
    /// Commits whose outcome was unknown have given up their locks, and may have landed. So what
    /// was validated before the store was opened again may no longer be valid.
    pub(super) fn check_generation(&self, prepared: &Prepared) -> Result<()> {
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

    /// The first step of a recovery. The outage lasts until its second, which is a command: till
    /// then no one has been told of the catalog that is now in the store.
    pub(super) fn reopen_and_reload(&mut self, version: u64) -> Result<Arc<Catalog>> {
        if self.shared.outage.get().is_none() {
            return self.reload(version, self.written.generation);
        }
        self.is_reopened = false;
        // They are of the old instance, and must be refused rather than synced with the new one.
        while !self.shared.syncer.is_idle() {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.shared.store.reopen()?;
        let catalog = self.reload(version, self.written.generation + 1)?;
        self.is_reopened = true;
        Ok(catalog)
    }

    /// Runs a command. If it is the recovery's that follows a reopening, it ends the outage.
    pub(super) fn resuming(&mut self, run: impl FnOnce(&mut Self) -> Attempt) -> Attempt {
        if !std::mem::take(&mut self.is_reopened) {
            return run(self);
        }
        let outage = self.shared.outage.get();
        self.shared.outage.end();
        let news = run(self).map_err(|error| self.shared.outage.begin(&error))?;
        Ok(news.map(|news| News { outage, ..news }))
    }
}
