//! Opening RocksDB, and the two ways in which an epoch reaches it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use crossbeam_channel::Sender;
use rocksdb::{DB, Options, WriteBatch};

use super::ingest::Files;
use super::snapshot::Database;
use super::{
    Batch, Direction, KeyRange, Memory, Scratch, Spill, StoreSnapshot, folder, keys, options,
    reclaim, store_error,
};
use crate::error::{Result, sql_error};

/// From this size on, writing files beats the log and the memtable, flush included.
const INGEST_FROM_WRITES: usize = 40_000;

pub struct Store {
    database: Arc<Database>,
    options: Options,
    scratch: Scratch,
    reclaim: Sender<KeyRange>,
    _claim: File,
}

impl Store {
    pub fn open(folder: &Path, memory_bytes: u64) -> Result<Self> {
        let claim = folder::claim(folder)?;
        let memory = Memory::new(memory_bytes as usize);
        let options = options::options(&memory);
        let cannot_open = |error: &dyn std::fmt::Display| {
            sql_error!(IoError, "cannot open the data folder {}: {error}", folder.display())
        };
        let db = DB::open(&options, folder).map_err(|error| cannot_open(&error))?;
        let database = Arc::new(Database { db, _folder: None });
        let reclaim =
            reclaim::spawn(Arc::downgrade(&database)).map_err(|error| cannot_open(&error))?;
        let scratch = Scratch::new(folder.join("spill"), options.clone(), memory);
        Ok(Self { database, options, scratch, reclaim, _claim: claim })
    }

    pub fn snapshot(&self) -> StoreSnapshot {
        StoreSnapshot::new(self.database.clone())
    }

    pub fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    /// Readable at once, and durable after [`Self::sync`].
    pub fn write(&self, mut batch: Batch<'_>) -> Result<()> {
        let entries = batch.sorted();
        if entries.len() >= INGEST_FROM_WRITES {
            return self.ingest(batch.cleared, |files| files.add_writes(&entries));
        }
        let mut writes = WriteBatch::default();
        for range in &batch.cleared {
            writes.delete_range(&range.start, &range.end);
        }
        for (key, value) in entries {
            match value {
                Some(value) => writes.put(key, value),
                None => writes.delete(key),
            }
        }
        self.database.db.write(writes).map_err(store_error)?;
        self.reclaim(batch.cleared);
        Ok(())
    }

    /// Writes all the batches that the spill was given, and a last one, at once.
    pub fn write_spilled(&self, mut spill: Spill, last: Batch<'_>) -> Result<()> {
        spill.write(last)?;
        let spilled = spill.snapshot().cursor(&keys::everything(), Direction::Forward);
        self.ingest(spill.cleared, |files| files.add_spilled(spilled))
    }

    pub fn sync(&self) -> Result<()> {
        self.database.db.flush_wal(true).map_err(store_error)
    }

    /// Stops compactions, so that the process can end promptly.
    pub fn close(&self) {
        self.database.db.cancel_all_background_work(true);
    }

    fn ingest(
        &self,
        cleared: Vec<KeyRange>,
        fill: impl FnOnce(&mut Files) -> Result<()>,
    ) -> Result<()> {
        let folder = self.scratch.folder()?;
        let mut files = Files::clearing(&cleared, &self.options, folder.path())?;
        fill(&mut files)?;
        files.ingest(&self.database.db)?;
        self.reclaim(cleared);
        Ok(())
    }

    fn reclaim(&self, cleared: Vec<KeyRange>) {
        cleared.into_iter().for_each(|range| drop(self.reclaim.send(range)));
    }
}
