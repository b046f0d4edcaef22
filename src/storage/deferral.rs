//! Puts compactions off while large epochs follow one another.
//!
//! Each such epoch touches every vnode, so its files overlap all the others. Merging them as they
//! come rewrites a load several times over, and takes more of the processor than the load does.
//!
//! It takes the compactions' threads away. Raising their thresholds would be unsafe: after a failed
//! write of the MANIFEST, a change of options lets RocksDB delete files that the MANIFEST names.

use std::sync::Weak;
use std::time::Duration;

use crossbeam_channel::Sender;
use rocksdb::{Env, properties};

use super::options::{MAX_DEFERRED_FILES, background_jobs};
use super::snapshot::Database;

/// A load is over when nothing has been ingested for this long.
const LULL: Duration = Duration::from_secs(2);
const MAX_DEFERRED_BYTES: u64 = 2 << 30;

/// Takes a message before each ingestion. Dropping the sender lets compactions go on at once.
pub(super) fn spawn(database: Weak<Database>) -> std::io::Result<Sender<()>> {
    let (sender, ingestions) = crossbeam_channel::unbounded();
    let mut env = Env::new().map_err(std::io::Error::other)?;
    let may_defer = move || database.upgrade().is_some_and(|it| has_room(&it));
    std::thread::Builder::new().name("deferral".into()).spawn(move || {
        while ingestions.recv().is_ok() {
            if may_defer() {
                env.set_low_priority_background_threads(0);
                while ingestions.recv_timeout(LULL).is_ok() && may_defer() {}
                env.set_low_priority_background_threads(background_jobs());
            }
        }
    })?;
    Ok(sender)
}

fn has_room(Database { db, .. }: &Database) -> bool {
    let first_level = properties::num_files_at_level(0);
    let is_below = |name, most| db.property_int_value(name).is_ok_and(|it| it < Some(most));
    is_below(&*first_level, MAX_DEFERRED_FILES as u64)
        && is_below(properties::ESTIMATE_PENDING_COMPACTION_BYTES, MAX_DEFERRED_BYTES)
}
