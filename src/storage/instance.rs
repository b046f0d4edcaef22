//! An *instance* is one opening of a store's folder by RocksDB.
//!
//! RocksDB cannot go on after a failed write, so the folder is then opened again. The old instance
//! must stay open for the snapshots that are still being read. Left alone, it would delete the new
//! instance's files as obsolete, and put its own MANIFEST back when it closes.
//!
//! So each instance reaches the folder through a *door*: the path `door-XXXXXX/..`, where
//! `door-XXXXXX` is an empty subfolder. Once that subfolder has been removed, the path leads
//! nowhere. The instance can then only read the files that it has open, which are all that it
//! needs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{Builder, ScopedJoinHandle};
use std::time::Duration;

use crossbeam_channel::Sender;
use rocksdb::{DB, FlushOptions, Options, WriteBatch, properties};
use tempfile::TempDir;

use super::database::Database;
use super::reclaim::Chore;
use super::sync_mark::SyncMark;
use super::{Files, compaction_pause, file_error, options, reclaim, stall, store_error};
use crate::error::{Error, Result};
use crate::memory::Pool;
use crate::sync::Mutex;

const DOOR_PREFIX: &str = "door-";
const MEMTABLE_POLL_INTERVAL: Duration = Duration::from_micros(250);

pub(super) struct Instance {
    pub database: Arc<Database>,
    pub reclaim: Sender<Chore>,
    sync_mark: Mutex<SyncMark>,
    door: Mutex<Option<TempDir>>,
}

impl Instance {
    /// Opens a store's folder. Any earlier instance of the folder must have been
    /// [retired](Self::retire).
    pub fn open(folder: &Path, options: &Options, read_ahead: Pool) -> Result<Self> {
        let failed = |error| file_error(folder, &error);
        remove_doors(folder);
        let door =
            tempfile::Builder::new().prefix(DOOR_PREFIX).tempdir_in(folder).map_err(failed)?;
        let path = door.path().join("..");

        // With this option the MANIFEST lists the completed WAL files, so RocksDB notices a missing
        // one.
        let mut tracking = options.clone();
        tracking.set_track_and_verify_wals_in_manifest(true);
        options::purge_tombstones_early(&mut tracking);
        // A backup has neither a sync mark nor WAL files, but its MANIFEST may list some.
        // Recovering without tracking clears that list.
        let recovering = if SyncMark::check(folder, &tracking)? { &tracking } else { options };
        if folder.join("CURRENT").exists() {
            recover(&path, recovering.clone())?;
        }
        let db = DB::open(&tracking, &path).map_err(store_error)?;
        let sync_mark = Mutex::new(SyncMark::begin(folder, &db)?);
        let database = Arc::new(Database { db, gaps: Default::default(), read_ahead });
        let reclaim = reclaim::spawn(Arc::downgrade(&database)).map_err(failed)?;
        compaction_pause::watch(Arc::downgrade(&database));
        Ok(Self { database, reclaim, sync_mark, door: Mutex::new(Some(door)) })
    }

    /// Fsyncs the WAL, and tells the sync mark how far it is durable.
    pub fn sync(&self) -> Result<()> {
        let db = &self.database.db;
        fail::fail_point!("skip-log-sync", |_| db.flush_wal(false).map_err(store_error));
        let sequence = db.latest_sequence_number();
        db.flush_wal(true).map_err(store_error)?;
        self.sync_mark.lock().note_synced(sequence, db);
        Ok(())
    }

    /// Writes a batch, and meanwhile syncs the WAL on another thread.
    ///
    /// RocksDB appends a batch to the WAL before it inserts it into the memtable, so the thread waits
    /// for the memtable to change. If it syncs too early or not at all, the caller's own sync has
    /// all the work, as it would have had anyway.
    pub fn write_while_syncing(&self, batch: impl Fn() -> WriteBatch) -> Result<()> {
        let db = &self.database.db;
        let entries = || db.property_int_value(properties::NUM_ENTRIES_ACTIVE_MEM_TABLE).ok();
        let (before, (writing, ended)) = (entries(), crossbeam_channel::bounded::<()>(0));
        let sync = move || {
            while ended.recv_timeout(MEMTABLE_POLL_INTERVAL).is_err_and(|it| it.is_timeout()) {
                if entries() != before {
                    return self.sync();
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let helper = Builder::new().name("early-sync".into()).spawn_scoped(scope, sync);
            let written = stall::write(db, batch);
            drop(writing);
            let synced = helper.map_or(Ok(Ok(())), ScopedJoinHandle::join);
            written.and(synced.unwrap_or_else(|_| Err(Error::internal("an fsync panicked"))))
        })
    }

    /// Begins to flush the memtable, which makes RocksDB switch to a new WAL file.
    pub fn switch_log(&self) -> Result<()> {
        let mut options = FlushOptions::default();
        options.set_wait(false);
        self.database.db.flush_opt(&options).map_err(store_error)
    }

    pub fn ingest(&self, files: &[&Files]) -> Result<()> {
        let db = &self.database.db;
        // An ingestion uses sequence numbers that never appear in the WAL. If the write after it
        // were the first in a new WAL file, recovery could mistake that gap for the end of a
        // recycled file. This write comes before the gap.
        stall::touch(db)?;
        sync_earlier_epochs(db)?;
        self.sync_mark.lock().begin_ingestion(db);
        Files::ingest(files, db)?;
        self.sync_mark.lock().end_ingestion();
        // The sync mark checks the WAL by the last sequence number that it can recover, so the last
        // number must belong to a write in the WAL.
        stall::touch(db)
    }

    /// Stops this instance from changing anything in the folder. Its snapshots can still be read.
    pub fn retire(&self) {
        let close = || self.database.db.cancel_all_background_work(true);
        compaction_pause::while_closing(&Arc::downgrade(&self.database), close);
        self.sync_mark.lock().sync();
        self.door.lock().take();
    }
}

/// Opens and closes the store once, to repair a torn WAL. After a torn WAL, RocksDB writes to a new
/// one while it opens, and with `manual_wal_flush` it deadlocks if that write fails. So this first
/// opening does without that option.
fn recover(path: &Path, mut options: Options) -> Result<()> {
    options.set_manual_wal_flush(false);
    options.set_disable_auto_compactions(true);
    options.set_max_open_files(32);
    DB::open(&options, path).map(drop).map_err(store_error)
}

/// Fsyncs the WAL, which an ingestion does not do. Otherwise a power cut could keep the ingested
/// epoch and lose the one before it.
fn sync_earlier_epochs(db: &DB) -> Result<()> {
    fail::fail_point!("skip-ingest-sync", |_| Ok(()));
    db.flush_wal(true).map_err(store_error)
}

/// Removes the doors that a crash has left behind.
fn remove_doors(folder: &Path) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_door = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DOOR_PREFIX))
    };
    paths.filter(is_door).for_each(|door| drop(fs::remove_dir(door)));
}

/// Removes `door-XXXXXX/..` from the paths in a RocksDB message, so that users recognize them.
pub(super) fn without_doors(message: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in message.split('/') {
        match part == ".." && parts.last().is_some_and(|last| last.starts_with(DOOR_PREFIX)) {
            true => drop(parts.pop()),
            false => parts.push(part),
        }
    }
    parts.join("/")
}
