//! A background thread that compacts deleted data, to free its disk space and to spare scans its
//! tombstones.
//!
//! A range deletion only writes a tombstone, and the rows stay on disk until the range is
//! compacted. Deleting the range's files would be quicker, but would break the snapshots that still
//! read them.

use std::sync::Weak;
use std::time::Duration;

use crossbeam_channel::Sender;
use rocksdb::{BottommostLevelCompaction, CompactOptions, DB, LiveFile};

use super::database::Database;
use super::options::MANY_DELETIONS;
use crate::format::KeyRange;

/// The thread waits this long before it starts work. Meanwhile snapshots from before the deletion
/// can end, and a burst of drops can gather and share one flush.
const DELAY: Duration = Duration::from_secs(1);

pub(super) enum Chore {
    Compact(KeyRange),
    /// Compacts the files that hold mostly tombstones. RocksDB 11.8 does so by itself only for the
    /// files that it has written, and not for ingested ones. See `tests/system/storage.rs`.
    PurgeTombstones,
}

pub(super) fn spawn(database: Weak<Database>) -> std::io::Result<Sender<Chore>> {
    let (sender, chores) = crossbeam_channel::unbounded();
    // A crash may have come between an ingestion and its purge.
    sender.send(Chore::PurgeTombstones).ok();
    std::thread::Builder::new().name("reclaim".into()).spawn(move || {
        while let Ok(first) = chores.recv() {
            std::thread::sleep(DELAY);
            let Some(database) = database.upgrade() else { return };
            let mut must_purge = false;
            for chore in chores.try_iter().chain([first]).collect::<Vec<_>>() {
                match chore {
                    Chore::Compact(range) => database.db.compact_range_opt(
                        Some(&range.start),
                        Some(&range.end),
                        &compact_options(),
                    ),
                    Chore::PurgeTombstones => must_purge = true,
                }
            }
            if must_purge {
                purge_tombstones(&database.db);
            }
        }
    })?;
    Ok(sender)
}

fn purge_tombstones(db: &DB) {
    let is_littered = |file: &LiveFile| {
        file.num_deletions >= MANY_DELETIONS as u64 && file.num_deletions >= file.num_entries / 2
    };
    let files = db.live_files().unwrap_or_default().into_iter().filter(is_littered);
    let mut ranges: Vec<_> = files.filter_map(|file| file.start_key.zip(file.end_key)).collect();
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        // Neighbouring files of one relation, whose id is a key's first four bytes, are compacted
        // together.
        let is_near = next.0.get(..4) <= kept.1.get(..4);
        if is_near && next.1 > kept.1 {
            kept.1 = std::mem::take(&mut next.1);
        }
        is_near
    });
    // Without this option, a file that overlaps no other would move to the last level with its
    // tombstones intact.
    let mut options = compact_options();
    options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
    ranges.iter().for_each(|(start, end)| db.compact_range_opt(Some(start), Some(end), &options));
}

fn compact_options() -> CompactOptions {
    let mut options = CompactOptions::default();
    options.set_exclusive_manual_compaction(false);
    options
}
