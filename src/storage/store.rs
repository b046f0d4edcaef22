//! Opening RocksDB, and the two ways in which a write reaches it: the WAL, or an ingestion.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use rocksdb::{DB, Options, WriteBatch, properties};

use super::instance::Instance;
use super::padding::{Extra, PADDING, Padder};
use super::reclaim::Chore;
use super::reserve::Reserve;
use super::{
    Batch, FileWriter, Files, KeyRange, Memory, Scratch, StoreSnapshot, deferral, file_error,
    folder, options, stall,
};
use crate::error::{Error, Result, SqlState};
use crate::sync::Mutex;

/// From this many writes on, or this many bytes, SST files beat the WAL and the memtable.
pub const INGEST_FROM_WRITES: usize = 40_000;
pub const INGEST_FROM_BYTES: usize = 16 << 20;
/// What a disk must take before opening the store again is worth a try.
const PROBE_BYTES: usize = 1 << 20;
/// An ingestion flushes the memtable while all writes wait. A larger one is flushed beforehand.
const MAX_FLUSHED_IN_INGESTION_BYTES: u64 = 4 << 20;
const COMPACTION_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The table store or the view store.
///
/// After an error that is in doubt, and after any error of [`Self::sync`], nothing may be written
/// or synced until [`Self::reopen`]. Any other has left the store as it was.
pub struct Store {
    instance: ArcSwap<Instance>,
    folder: PathBuf,
    pub(super) options: Options,
    ingestion_options: Options,
    ingestion: parking_lot::Mutex<()>,
    padder: Mutex<Padder>,
    pub(super) shared: Arc<DataFolder>,
}

/// What the two stores of a data folder have in common.
pub(super) struct DataFolder {
    scratch: Scratch,
    reserve: Reserve,
    _claim: File,
}

impl Store {
    /// Claims a data folder, and opens its table store.
    pub fn open(folder: &Path, memory_bytes: u64) -> Result<Self> {
        let claim = folder::claim(folder)?;
        let memory = Memory::new(memory_bytes as usize);
        let (options, reserve) = (options::options(&memory)?, Reserve::new(folder, &memory));
        // A memtable takes more room than its WAL.
        let padder = Padder::new(memory.memtable_bytes() as u64 * 3 / 4);
        // First, because it frees the space that a crash has left in spills.
        let scratch = Scratch::new(folder.join("spill"), options.clone(), memory);
        let shared = Arc::new(DataFolder { scratch, reserve, _claim: claim });
        Ok(Self { padder: Mutex::new(padder), ..Self::open_in(folder, options, shared)? })
    }

    pub(super) fn open_in(
        folder: &Path,
        options: Options,
        shared: Arc<DataFolder>,
    ) -> Result<Self> {
        let instance = shared.reserve.lend(|| open_instance(folder, &options))?;
        Ok(Self {
            instance: ArcSwap::from_pointee(instance),
            folder: folder.into(),
            ingestion_options: options::for_ingestion(&options),
            options,
            ingestion: Default::default(),
            padder: Mutex::new(Padder::new(0)),
            shared,
        })
    }

    /// Goes on from what is in the files, as a restart would. Earlier snapshots stay as they are,
    /// even if this fails.
    pub fn reopen(&self) -> Result<()> {
        self.shared.reserve.lend(|| {
            let probe = tempfile::tempfile_in(&self.folder).and_then(|mut file| {
                file.write_all(&vec![1; PROBE_BYTES])?;
                file.sync_data()
            });
            probe.map_err(|error| file_error(&self.folder, &error))?;
            self.close();
            self.open_again()
        })
    }

    pub(super) fn open_again(&self) -> Result<()> {
        self.instance.store(Arc::new(open_instance(&self.folder, &self.options)?));
        Ok(())
    }

    pub fn snapshot(&self) -> StoreSnapshot {
        StoreSnapshot::new(self.instance.load().database.clone())
    }

    pub fn scratch(&self) -> &Scratch {
        &self.shared.scratch
    }

    /// Fails while the disk has no room beyond the reserve, which only a DROP may use.
    pub fn check_room(&self) -> Result<()> {
        self.shared.reserve.check()
    }

    /// Readable at once, and durable after [`Self::sync`].
    pub fn write(&self, mut batch: Batch<'_>) -> Result<()> {
        let entries = batch.sorted();
        let ranges = || batch.cleared.iter().chain(&batch.trimmed);
        if batch.files.is_empty() {
            let (instance, extra) = (self.instance.load(), self.padder.lock().next(&self.folder));
            if extra == Extra::SwitchFirst {
                instance.switch_log().map_err(Error::in_doubt)?;
            }
            let writes = || {
                let mut writes = WriteBatch::default();
                if extra == Extra::Pad {
                    writes.put_log_data(&PADDING[..]);
                }
                ranges().for_each(|range| writes.delete_range(&range.start, &range.end));
                for (key, value) in &entries {
                    match value {
                        Some(value) => writes.put(key, value),
                        None => writes.delete(key),
                    }
                }
                writes
            };
            stall::write(&instance.database.db, true, writes).map_err(Error::in_doubt)?;
        } else {
            let (mut before, mut after) = (self.file_writer()?, self.file_writer()?);
            before.clear_ranges(ranges())?;
            after.put_sorted(&entries)?;
            let (before, after) = (before.finish()?, after.finish()?);
            let files = [&[&before], &batch.files[..], &[&after]].concat();
            let _alone = self.ingestion.lock();
            self.instance.load().ingest(&files).map_err(Error::in_doubt)?;
            self.ask_for(Chore::PurgeTombstones);
        }
        batch.cleared.into_iter().for_each(|range| self.reclaim(range));
        Ok(())
    }

    /// For a [`Batch`] that is too large for the WAL.
    pub fn file_writer(&self) -> Result<FileWriter<'_>> {
        deferral::expect_ingestion();
        Ok(FileWriter::new(&self.ingestion_options, self.scratch().folder()?))
    }

    /// Sorts writes into files. The batch has neither ranges nor files of its own.
    pub fn files_of(&self, mut batch: Batch<'_>) -> Result<Files> {
        let mut writer = self.file_writer()?;
        writer.put_sorted(&batch.sorted())?;
        writer.finish()
    }

    /// Does on this thread what an ingestion would otherwise make all writers wait for: it lets
    /// compactions make room in L0, and flushes the memtable. `check` may end the wait.
    pub fn make_way_for_files(&self, check: impl Fn() -> Result<()>) -> Result<()> {
        let instance = self.instance.load_full();
        let db = &instance.database.db;
        let property = |name: &_| db.property_int_value(name).ok().flatten().unwrap_or_default();
        while property(&*properties::num_files_at_level(0)) > options::MAX_FILES_BEFORE_INGESTION
            && property(properties::BACKGROUND_ERRORS) == 0
        {
            check()?;
            std::thread::sleep(COMPACTION_POLL_INTERVAL);
        }
        check()?;
        if property(properties::CUR_SIZE_ACTIVE_MEM_TABLE) > MAX_FLUSHED_IN_INGESTION_BYTES {
            // The next write reports a failure.
            db.flush().ok();
        }
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.instance.load().sync()
    }

    /// Stops compactions, so that the process can end promptly.
    pub fn close(&self) {
        self.instance.load().retire();
    }

    /// Compacts a range that has been deleted, in the background.
    pub fn reclaim(&self, range: KeyRange) {
        self.ask_for(Chore::Compact(range));
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// No other thread ingests meanwhile.
    pub(super) fn without_ingestion(&self, act: impl FnOnce(&DB) -> Result<()>) -> Result<()> {
        let _alone = self.ingestion.lock();
        act(&self.instance.load().database.db)
    }

    fn ask_for(&self, chore: Chore) {
        self.instance.load().reclaim.send(chore).ok();
    }
}

fn open_instance(folder: &Path, options: &Options) -> Result<Instance> {
    Instance::open(folder, options).map_err(|error| {
        let hint = error.hint.as_ref().map_or(String::new(), |hint| format!(". {hint}"));
        let message = format!("cannot open the data folder {}: {error}{hint}", folder.display());
        let is_missing = error.message.contains("No such file");
        Error::new(if is_missing { SqlState::DataCorrupted } else { error.state }, message)
    })
}
