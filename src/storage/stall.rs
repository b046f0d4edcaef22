//! Writing to RocksDB without waiting for a disk that is full.
//!
//! A write that outruns the flushes waits for them. If one then fails for lack of space, RocksDB
//! goes on waiting until there is some, and a spill may itself be what fills the disk.

use std::time::Duration;

use rocksdb::{DB, ErrorKind, WriteBatch, WriteOptions, properties};

use super::{keys, store_error};
use crate::error::{Result, bail};

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// RocksDB consumes a batch even when it refuses it, so this one may be made again.
pub(super) fn write(db: &DB, is_logged: bool, batch: impl Fn() -> WriteBatch) -> Result<()> {
    let attempt = |may_wait: bool| {
        let mut options = WriteOptions::default();
        options.disable_wal(!is_logged);
        options.set_no_slowdown(!may_wait);
        db.write_opt(batch(), &options)
    };
    match attempt(false) {
        Err(error) if error.kind() == ErrorKind::Incomplete => {}
        outcome => return outcome.map_err(store_error),
    }
    let is_set = |name| db.property_int_value(name).is_ok_and(|value| value > Some(0));
    while is_set(properties::IS_WRITE_STOPPED) {
        // It also counts errors that have passed. The outage that follows one of those is short.
        if is_set(properties::BACKGROUND_ERRORS) {
            return match attempt(false) {
                // Every other failure of a flush or a compaction comes back as itself.
                Err(error) if error.kind() == ErrorKind::Incomplete => {
                    bail!(DiskFull, "the store failed: there is no space left to merge its files")
                }
                outcome => outcome.map_err(store_error),
            };
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    attempt(true).map_err(store_error)
}

/// A logged write that changes nothing.
pub(super) fn touch(db: &DB) -> Result<()> {
    write(db, true, || {
        let mut batch = WriteBatch::default();
        batch.delete(keys::unused());
        batch
    })
}
