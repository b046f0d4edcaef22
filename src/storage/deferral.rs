//! Puts compactions off while large epochs follow one another.
//!
//! Each such epoch touches every vnode, so its files overlap all the others. Merging them as they
//! come rewrites a load several times over, and takes more of the processor than the load does.

use std::sync::Weak;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::options::{self, EAGER, Merging, PATIENT};
use super::snapshot::Database;

/// A load is over when nothing has been ingested for this long.
const LULL: Duration = Duration::from_secs(2);

/// Takes a message before each ingestion.
pub(super) fn spawn(database: Weak<Database>) -> std::io::Result<Sender<()>> {
    let (sender, ingestions) = crossbeam_channel::unbounded();
    let apply = move |merging: Merging| {
        // RocksDB also records its options in a file. Nothing depends on that succeeding.
        database.upgrade().map(|database| options::change_merging(&database.db, merging))
    };
    std::thread::Builder::new().name("deferral".into()).spawn(move || {
        while ingestions.recv().is_ok() {
            apply(PATIENT);
            while ingestions.recv_timeout(LULL).is_ok() {}
            apply(EAGER);
        }
    })?;
    Ok(sender)
}
