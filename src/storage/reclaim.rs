//! Gives back the disk space of dropped and truncated relations.
//!
//! A range deletion only writes a tombstone. Compacting the range removes the rows, and unlike
//! deleting its files it respects the snapshots that still read them.

use std::sync::Weak;
use std::time::Duration;

use crossbeam_channel::Sender;
use rocksdb::CompactOptions;

use super::KeyRange;
use super::snapshot::Database;

/// Lets the snapshots from before the deletion go, and gathers a burst of drops into one flush.
const DELAY: Duration = Duration::from_secs(1);

pub(super) fn spawn(database: Weak<Database>) -> std::io::Result<Sender<KeyRange>> {
    let (sender, ranges) = crossbeam_channel::unbounded::<KeyRange>();
    std::thread::Builder::new().name("reclaim".into()).spawn(move || {
        while let Ok(first) = ranges.recv() {
            std::thread::sleep(DELAY);
            let Some(database) = database.upgrade() else { return };
            let mut options = CompactOptions::default();
            options.set_exclusive_manual_compaction(false);
            let burst: Vec<_> = ranges.try_iter().chain([first]).collect();
            for range in burst {
                database.db.compact_range_opt(Some(&range.start), Some(&range.end), &options);
            }
        }
    })?;
    Ok(sender)
}
