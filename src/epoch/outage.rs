//! An *outage* lasts from a failed write or fsync until the store has been reopened and recovered.
//!
//! Nothing is written or synced meanwhile: the kernel may have dropped the pages, and a second sync
//! would succeed without them. Sessions go on reading the last snapshot that was published.

use tokio::sync::watch;

use crate::error::Error;

/// Holds the error with which writes are refused.
#[derive(Default)]
pub(super) struct Outage(watch::Sender<Option<Error>>);

impl Outage {
    pub fn get(&self) -> Option<Error> {
        self.0.borrow().clone()
    }

    /// Begins an outage, unless one is under way. Returns the error for the commits that may or may
    /// not have been stored.
    pub fn begin(&self, cause: &Error) -> Error {
        let refusal = cause
            .clone()
            .beyond_doubt()
            .with_hint("Writes resume by themselves once the disk is mended.");
        self.0.send_if_modified(|outage| {
            let is_new = outage.is_none();
            if is_new {
                tracing::error!("{cause}; writes are refused until the disk is mended");
                *outage = Some(refusal.clone());
            }
            is_new
        });
        refusal.in_doubt()
    }

    pub fn end(&self) {
        self.0.send_replace(None);
    }

    /// Waits until there is an outage.
    pub async fn begun(&self) {
        self.0.subscribe().wait_for(Option::is_some).await.ok();
    }
}
