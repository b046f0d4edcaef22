//! The time from a failed write or sync until the store has been opened again and recovered.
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

    /// Gives the error for the commits whose outcome is now unknown.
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

    /// Returns at once during an outage.
    pub async fn begun(&self) {
        self.0.subscribe().wait_for(Option::is_some).await.ok();
    }
}
