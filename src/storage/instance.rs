//! One opening of the data folder by RocksDB.
//!
//! RocksDB cannot go on after a failed write, so the folder is opened again. The old instance must
//! outlive that, for the snapshots that are still read, and yet it would delete the new one's files
//! as strays and, when it closes, put its own MANIFEST back. So each instance reaches the folder
//! through a *door*, the path `door-XXXXXX/..`. Once that empty folder is removed, the instance can
//! only read the files that it has open, which are all that it needs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam_channel::Sender;
use rocksdb::{DB, FlushOptions, Options};
use tempfile::TempDir;

use super::reclaim::Chore;
use super::snapshot::Database;
use super::witness::Witness;
use super::{Files, deferral, file_error, reclaim, stall, store_error};
use crate::error::Result;
use crate::sync::Mutex;

const DOOR_PREFIX: &str = "door-";

pub(super) struct Instance {
    pub database: Arc<Database>,
    pub reclaim: Sender<Chore>,
    witness: Mutex<Witness>,
    door: Mutex<Option<TempDir>>,
}

impl Instance {
    /// No other instance of the folder may be at work.
    pub fn open(folder: &Path, options: &Options) -> Result<Self> {
        let failed = |error| file_error(folder, &error);
        remove_doors(folder);
        let door =
            tempfile::Builder::new().prefix(DOOR_PREFIX).tempdir_in(folder).map_err(failed)?;
        let path = door.path().join("..");

        // The MANIFEST then lists the logs that are complete, so a missing one is noticed.
        let mut tracking = options.clone();
        tracking.set_track_and_verify_wals_in_manifest(true);
        // A backup has neither a witness nor logs. Recovery without tracking clears its list of them.
        let recovering = if Witness::check(folder, &tracking)? { &tracking } else { options };
        if folder.join("CURRENT").exists() {
            recover(&path, recovering.clone())?;
        }
        let db = DB::open(&tracking, &path).map_err(store_error)?;
        let witness = Mutex::new(Witness::begin(folder, &db)?);
        let database = Arc::new(Database { db, temporary_folder: None });
        let reclaim = reclaim::spawn(Arc::downgrade(&database)).map_err(failed)?;
        deferral::watch(Arc::downgrade(&database));
        Ok(Self { database, reclaim, witness, door: Mutex::new(Some(door)) })
    }

    pub fn sync(&self) -> Result<()> {
        let db = &self.database.db;
        fail::fail_point!("skip-log-sync", |_| db.flush_wal(false).map_err(store_error));
        let sequence = db.latest_sequence_number();
        db.flush_wal(true).map_err(store_error)?;
        self.witness.lock().note_synced(sequence, db);
        Ok(())
    }

    /// Begins a flush, and with it a new WAL.
    pub fn switch_log(&self) -> Result<()> {
        let mut options = FlushOptions::default();
        options.set_wait(false);
        self.database.db.flush_opt(&options).map_err(store_error)
    }

    pub fn ingest(&self, files: &[&Files]) -> Result<()> {
        let db = &self.database.db;
        // Were it the touch below that began a new log, recovery could take the gap in sequence
        // numbers for the end of a recycled one.
        stall::touch(db)?;
        sync_earlier_epochs(db)?;
        self.witness.lock().begin_ingestion(db);
        Files::ingest(files, db)?;
        self.witness.lock().end_ingestion();
        // The witness judges the log by the last sequence number, which must therefore be the log's.
        stall::touch(db)
    }

    /// From now on it changes nothing in the folder. Its snapshots can still be read.
    pub fn retire(&self) {
        let close = || self.database.db.cancel_all_background_work(true);
        deferral::while_closing(&Arc::downgrade(&self.database), close);
        self.witness.lock().sync();
        self.door.lock().take();
    }
}

/// After a torn log RocksDB writes to a new one as it opens. If that is flushed manually and the
/// write fails, it deadlocks. So a first opening, without manual flushes, leaves no torn log.
fn recover(path: &Path, mut options: Options) -> Result<()> {
    options.set_manual_wal_flush(false);
    options.set_disable_auto_compactions(true);
    options.set_max_open_files(32);
    DB::open(&options, path).map(drop).map_err(store_error)
}

/// Ingestion does not sync the log, and a power cut must not keep this epoch and lose the one before.
fn sync_earlier_epochs(db: &DB) -> Result<()> {
    fail::fail_point!("skip-ingest-sync", |_| Ok(()));
    db.flush_wal(true).map_err(store_error)
}

/// Those that a crash has left.
fn remove_doors(folder: &Path) {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_door = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DOOR_PREFIX))
    };
    paths.filter(is_door).for_each(|door| drop(fs::remove_dir(door)));
}

/// A message of RocksDB's, with the paths as the operator knows them.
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
