//! Opens a store and writes to it. A small batch goes through the WAL, and a large one is ingested
//! as SST files.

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
    Batch, ColumnCache, FileWriter, Files, Scratch, StoreSnapshot, compaction_pause, file_error,
    folder, options, stall,
};
use crate::error::{Error, Result, SqlState};
use crate::format::{KeyRange, WriteRef};
use crate::memory::Memory;
use crate::sync::Mutex;

/// From this many writes or this many bytes on, ingesting SST files is faster than the WAL and the
/// memtable.
pub const INGEST_FROM_WRITES: usize = 40_000;
pub const INGEST_FROM_BYTES: usize = 16 << 20;
/// This many writes take about as long to enter the memtable as an fsync does.
const MIN_WRITES_TO_SYNC_EARLY: usize = 2048;
/// About what a write takes in a `WriteBatch` beside its key and its value.
const RECORD_OVERHEAD_BYTES: usize = 8;
/// A store is reopened only after a test write of this size has succeeded.
const PROBE_BYTES: usize = 1 << 20;
/// An ingestion flushes the memtable while all other writes wait. A memtable larger than this is
/// flushed beforehand, which blocks no one else.
const MAX_FLUSHED_IN_INGESTION_BYTES: u64 = 4 << 20;
const COMPACTION_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The table store or the view store.
///
/// After an error that is marked [in doubt](Error::in_doubt), and after any error of
/// [`Self::sync`], nothing may be written or synced until [`Self::reopen`]. Any other error has
/// left the store unchanged.
pub struct Store {
    instance: ArcSwap<Instance>,
    folder: PathBuf,
    pub(super) options: Options,
    ingestion_options: Options,
    /// It is held during an ingestion, so that a backup can keep ingestions out.
    ingestion: parking_lot::Mutex<()>,
    padder: Mutex<Padder>,
    pub(super) shared: Arc<DataFolder>,
}

/// What the two stores of a data folder have in common.
pub(super) struct DataFolder {
    scratch: Scratch,
    reserve: Reserve,
    columns: ColumnCache,
    _claim: File,
}

impl Store {
    /// Claims a data folder, and opens its table store.
    pub fn open(folder: &Path, memory_bytes: u64) -> Result<Self> {
        let claim = folder::claim(folder)?;
        let memory = Memory::new(memory_bytes as usize);
        let (options, reserve) = (options::options(&memory)?, Reserve::new(folder, &memory));
        // A full memtable is larger than the WAL of its writes, so WAL files are padded to less.
        let padder = Padder::new(memory.memtable_bytes() as u64 * 3 / 4);
        let columns = ColumnCache::new(memory.column_cache_bytes());
        // This precedes the opening, because it frees the space of temporary files that a crash
        // left.
        let scratch = Scratch::new(folder.join("spill"), memory);
        let shared = Arc::new(DataFolder { scratch, reserve, columns, _claim: claim });
        Ok(Self { padder: Mutex::new(padder), ..Self::open_in(folder, options, shared)? })
    }

    pub(super) fn open_in(
        folder: &Path,
        options: Options,
        shared: Arc<DataFolder>,
    ) -> Result<Self> {
        let instance = shared.reserve.lend(|| open_instance(folder, &options, &shared))?;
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

    /// Closes the store and recovers it from its files, as a restart would. Earlier snapshots can
    /// still be read, even if this fails.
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
        self.instance.store(Arc::new(open_instance(&self.folder, &self.options, &self.shared)?));
        Ok(())
    }

    pub fn snapshot(&self) -> StoreSnapshot {
        StoreSnapshot::new(self.instance.load().database.clone())
    }

    pub fn scratch(&self) -> &Scratch {
        &self.shared.scratch
    }

    pub fn column_cache(&self) -> &ColumnCache {
        &self.shared.columns
    }

    /// Fails while the disk has no room beyond the reserve, which only a DROP may use.
    pub fn check_room(&self) -> Result<()> {
        self.shared.reserve.check()
    }

    /// Writes a batch atomically. New snapshots see it at once, and it is durable after
    /// [`Self::sync`].
    pub fn write(&self, batch: Batch<'_>) -> Result<()> {
        self.write_batch(batch, false)
    }

    /// Like [`Self::write`], for a batch that is about to be synced. If it has many writes, another
    /// thread syncs the WAL while they enter the memtable, which leaves [`Self::sync`] little to do.
    pub fn write_and_begin_sync(&self, batch: Batch<'_>) -> Result<()> {
        self.write_batch(batch, true)
    }

    fn write_batch(&self, mut batch: Batch<'_>, begins_sync: bool) -> Result<()> {
        let entries = batch.sorted();
        let ranges = || batch.cleared.iter().chain(&batch.trimmed);
        if batch.files.is_empty() {
            let (instance, extra) = (self.instance.load(), self.padder.lock().next(&self.folder));
            if extra == Extra::SwitchFirst {
                instance.switch_log().map_err(Error::in_doubt)?;
            }
            let bytes = |(key, value): &WriteRef<'_>| {
                RECORD_OVERHEAD_BYTES + key.len() + value.map_or(0, <[u8]>::len)
            };
            let writes = || {
                let mut writes = WriteBatch::with_capacity_bytes(entries.iter().map(bytes).sum());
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
            let puts = entries.iter().filter_map(|(key, value)| value.map(|_| *key));
            let _turn = instance.database.gaps.before_puts(puts);
            let written = match begins_sync && entries.len() >= MIN_WRITES_TO_SYNC_EARLY {
                true => instance.write_while_syncing(writes),
                false => stall::write(&instance.database.db, writes),
            };
            written.map_err(Error::in_doubt)?;
        } else {
            let (mut before, mut after) = (self.file_writer()?, self.file_writer()?);
            before.clear_ranges(ranges())?;
            after.put_sorted(&entries)?;
            let (before, after) = (before.finish()?, after.finish()?);
            let files = [&[&before], &batch.files[..], &[&after]].concat();
            let _alone = self.ingestion.lock();
            let instance = self.instance.load();
            let _turn = instance.database.gaps.before_ingestion();
            instance.ingest(&files).map_err(Error::in_doubt)?;
            self.ask_for(Chore::PurgeTombstones);
        }
        batch.cleared.into_iter().chain(batch.superseded).for_each(|range| self.reclaim(range));
        Ok(())
    }

    /// Returns a writer of SST files, for a [`Batch`] that is too large for the WAL.
    pub fn file_writer(&self) -> Result<FileWriter<'_>> {
        compaction_pause::expect_ingestion();
        Ok(FileWriter::new(&self.ingestion_options, self.scratch().folder()?))
    }

    /// Sorts a batch's writes into SST files. The batch must have no range deletions and no files.
    pub fn files_of(&self, batch: Batch<'_>) -> Result<Files> {
        let mut writer = self.file_writer()?;
        writer.put_sorted(&batch.into_sorted())?;
        writer.finish()
    }

    /// Prepares for an ingestion, which would otherwise make all writers wait for this work: it
    /// waits for compactions to make room in L0, and flushes the memtable. `check` cancels the wait
    /// by failing.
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
            // If the flush fails, the next write reports the error.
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

    /// Compacts a range that has been deleted or overwritten, in the background.
    pub fn reclaim(&self, range: KeyRange) {
        self.ask_for(Chore::Compact(range));
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs `act` while no thread can ingest files.
    pub(super) fn without_ingestion(&self, act: impl FnOnce(&DB) -> Result<()>) -> Result<()> {
        let _alone = self.ingestion.lock();
        act(&self.instance.load().database.db)
    }

    fn ask_for(&self, chore: Chore) {
        self.instance.load().reclaim.send(chore).ok();
    }
}

fn open_instance(folder: &Path, options: &Options, shared: &DataFolder) -> Result<Instance> {
    Instance::open(folder, options, shared.scratch.memory().read_ahead.clone()).map_err(|error| {
        let hint = error.hint.as_ref().map_or(String::new(), |hint| format!(". {hint}"));
        let message = format!("cannot open the data folder {}: {error}{hint}", folder.display());
        let is_missing = error.message.contains("No such file");
        Error::new(if is_missing { SqlState::DataCorrupted } else { error.state }, message)
    })
}
