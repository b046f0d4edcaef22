//! Opening RocksDB, and the two ways in which an epoch reaches it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use rocksdb::{DB, Options, WriteBatch};

use super::ingest::Files;
use super::instance::Instance;
use super::{
    Batch, Direction, KeyRange, Memory, Scratch, Spill, StoreSnapshot, file_error, folder, keys,
    options, stall,
};
use crate::error::{Error, Result};

/// From this size on, writing files beats the log and the memtable, flush included.
const INGEST_FROM_WRITES: usize = 40_000;
/// What a disk must take before opening the store again is worth a try.
const PROBE_BYTES: usize = 1 << 20;

/// After an error that is in doubt, and after any error of [`Self::sync`], nothing may be written
/// or synced until [`Self::reopen`]. Any other has left the store as it was.
pub struct Store {
    instance: ArcSwap<Instance>,
    folder: PathBuf,
    options: Options,
    ingestion_options: Options,
    scratch: Scratch,
    ingestion: Mutex<()>,
    _claim: File,
}

impl Store {
    pub fn open(folder: &Path, memory_bytes: u64) -> Result<Self> {
        let claim = folder::claim(folder)?;
        let memory = Memory::new(memory_bytes as usize);
        let options = options::options(&memory)?;
        // First, because it frees the space that a crash has left in spills.
        let scratch = Scratch::new(folder.join("spill"), options.clone(), memory);
        let instance = ArcSwap::from_pointee(open_instance(folder, &options)?);
        Ok(Self {
            instance,
            folder: folder.into(),
            ingestion_options: options::for_ingestion(&options),
            options,
            scratch,
            ingestion: Mutex::new(()),
            _claim: claim,
        })
    }

    /// Goes on from what is in the files, as a restart would. Earlier snapshots stay as they are,
    /// even if this fails.
    pub fn reopen(&self) -> Result<()> {
        let probe = tempfile::tempfile_in(&self.folder).and_then(|mut file| {
            file.write_all(&vec![1; PROBE_BYTES])?;
            file.sync_data()
        });
        probe.map_err(|error| file_error(&self.folder, &error))?;
        self.instance.load().retire();
        self.instance.store(Arc::new(open_instance(&self.folder, &self.options)?));
        Ok(())
    }

    pub fn snapshot(&self) -> StoreSnapshot {
        StoreSnapshot::new(self.instance.load().database.clone())
    }

    pub fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    /// Readable at once, and durable after [`Self::sync`].
    pub fn write(&self, mut batch: Batch<'_>) -> Result<()> {
        let entries = batch.sorted();
        if entries.len() >= INGEST_FROM_WRITES {
            return self.ingest(batch.cleared, |files| files.add_writes(&entries, batch.gives_way));
        }
        let writes = || {
            let mut writes = WriteBatch::default();
            for range in &batch.cleared {
                writes.delete_range(&range.start, &range.end);
            }
            for (key, value) in &entries {
                match value {
                    Some(value) => writes.put(key, value),
                    None => writes.delete(key),
                }
            }
            writes
        };
        stall::write(&self.instance.load().database.db, true, writes).map_err(Error::in_doubt)?;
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
        self.instance.load().sync()
    }

    /// Stops compactions, so that the process can end promptly.
    pub fn close(&self) {
        self.instance.load().retire();
    }

    fn ingest(
        &self,
        cleared: Vec<KeyRange>,
        fill: impl FnOnce(&mut Files) -> Result<()>,
    ) -> Result<()> {
        let folder = self.scratch.folder()?;
        self.instance.load().expect_ingestion();
        let mut files = Files::clearing(&cleared, &self.ingestion_options, folder.path())?;
        fill(&mut files)?;
        let _alone = self.ingestion.lock();
        self.instance.load().ingest(files).map_err(Error::in_doubt)?;
        self.reclaim(cleared);
        Ok(())
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// No other thread ingests meanwhile.
    pub(super) fn without_ingestion(&self, act: impl FnOnce(&DB) -> Result<()>) -> Result<()> {
        let _alone = self.ingestion.lock();
        act(&self.instance.load().database.db)
    }

    fn reclaim(&self, cleared: Vec<KeyRange>) {
        cleared.into_iter().for_each(|range| drop(self.instance.load().reclaim.send(range)));
    }
}

fn open_instance(folder: &Path, options: &Options) -> Result<Instance> {
    Instance::open(folder, options).map_err(|error| {
        let hint = error.hint.as_ref().map_or(String::new(), |hint| format!(". {hint}"));
        let message = format!("cannot open the data folder {}: {error}{hint}", folder.display());
        Error::new(error.state, message)
    })
}
