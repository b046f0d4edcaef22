//! Writes to RocksDB without hanging when the disk is full.
//!
//! RocksDB stalls a write that outruns its flushes. If a flush then fails for lack of space, the
//! write stays stalled until space is freed. That may never happen, so a stalled write polls
//! here instead, and watches for errors.

use std::time::Duration;

use rocksdb::{DB, ErrorKind, WriteBatch, WriteOptions, properties};

use super::database::stop_counting;
use super::store_error;
use crate::error::{Result, bail};
use crate::format::keys;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Writes a batch. `batch` is a function because RocksDB consumes a batch even when it refuses
/// it, so each attempt must build its own.
pub(super) fn write(db: &DB, batch: impl Fn() -> WriteBatch) -> Result<()> {
    stop_counting();
    let attempt = |may_wait: bool| {
        let mut options = WriteOptions::default();
        options.set_no_slowdown(!may_wait);
        db.write_opt(batch(), &options)
    };
    match attempt(false) {
        Err(error) if error.kind() == ErrorKind::Incomplete => {}
        outcome => return outcome.map_err(store_error),
    }
    let is_set = |name| db.property_int_value(name).is_ok_and(|value| value > Some(0));
    while is_set(properties::IS_WRITE_STOPPED) {
        // This property also counts past errors, so a write may be refused although the disk has
        // room again. The outage that such a refusal causes is short.
        if is_set(properties::BACKGROUND_ERRORS) {
            return match attempt(false) {
                // Only a full disk leaves the write stalled. RocksDB reports any other background
                // failure as the write's own error.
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

/// Makes a write that changes no data, but takes a sequence number and goes into the WAL.
pub(super) fn touch(db: &DB) -> Result<()> {
    write(db, || {
        let mut batch = WriteBatch::default();
        batch.delete(keys::unused());
        batch
    })
}
