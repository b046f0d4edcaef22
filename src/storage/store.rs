//! Opening RocksDB, and the two ways in which an epoch reaches it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam_channel::Sender;
use rocksdb::{
    BlockBasedOptions, Cache, DB, DBCompressionType, IngestExternalFileOptions, LogLevel, Options,
    SstFileWriter, WriteBatch,
};

use super::{KeyRange, StoreSnapshot, Write, folder, reclaim, store_error};
use crate::error::{Result, sql_error};

/// From this size on, writing a file beats the log and the memtable, flush included.
const INGEST_FROM_WRITES: usize = 200_000;
/// Start-up replays at most about two memtables of log.
const MEMTABLE_BYTES: usize = 32 << 20;

pub struct Store {
    db: Arc<DB>,
    options: Options,
    staging_file: PathBuf,
    reclaim: Sender<KeyRange>,
    _claim: File,
}

/// One atomic write. Ranges are cleared first, and a key's last write wins.
#[derive(Default)]
pub struct Batch<'a> {
    cleared: Vec<KeyRange>,
    writes: Vec<(&'a [u8], Option<&'a [u8]>)>,
}

impl<'a> Batch<'a> {
    pub fn clear_range(&mut self, range: KeyRange) {
        self.cleared.push(range);
    }

    pub fn write(&mut self, key: &'a [u8], value: Option<&'a [u8]>) {
        self.writes.push((key, value));
    }

    pub fn extend(&mut self, writes: &'a [Write]) {
        self.writes.extend(writes.iter().map(|(key, value)| (key.as_slice(), value.as_deref())));
    }
}

impl Store {
    pub fn open(folder: &Path, memory_bytes: u64) -> Result<Self> {
        let claim = folder::claim(folder)?;
        let options = options(memory_bytes);
        let cannot_open = |error: &dyn std::fmt::Display| {
            sql_error!(IoError, "cannot open the data folder {}: {error}", folder.display())
        };
        let db = Arc::new(DB::open(&options, folder).map_err(|error| cannot_open(&error))?);
        let reclaim = reclaim::spawn(Arc::downgrade(&db)).map_err(|error| cannot_open(&error))?;
        Ok(Self { db, options, staging_file: folder.join("epoch.staging"), reclaim, _claim: claim })
    }

    pub fn snapshot(&self) -> StoreSnapshot {
        StoreSnapshot::new(self.db.clone())
    }

    /// Readable at once, and durable after [`Self::sync`].
    pub fn write(&self, mut batch: Batch<'_>) -> Result<()> {
        // The parts come sorted, so this only merges. Sorted keys insert much faster.
        batch.writes.sort_by_key(|(key, _)| *key);
        if batch.writes.len() >= INGEST_FROM_WRITES && batch.cleared.is_empty() {
            return self.ingest(&batch).map_err(store_error);
        }
        let mut writes = WriteBatch::default();
        for range in &batch.cleared {
            writes.delete_range(&range.start, &range.end);
        }
        for (key, value) in batch.writes {
            match value {
                Some(value) => writes.put(key, value),
                None => writes.delete(key),
            }
        }
        self.db.write(writes).map_err(store_error)?;
        for range in batch.cleared {
            self.reclaim.send(range).ok();
        }
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.db.flush_wal(true).map_err(store_error)
    }

    /// Stops compactions, so that the process can end promptly.
    pub fn close(&self) {
        self.db.cancel_all_background_work(true);
    }

    fn ingest(&self, batch: &Batch<'_>) -> Result<(), rocksdb::Error> {
        // RocksDB keeps the file it was given by a link, so a leftover must not be written into.
        std::fs::remove_file(&self.staging_file).ok();
        let mut file = SstFileWriter::create(&self.options);
        file.open(&self.staging_file)?;
        for writes in batch.writes.chunk_by(|a, b| a.0 == b.0) {
            match writes[writes.len() - 1] {
                (key, Some(value)) => file.put(key, value)?,
                (key, None) => file.delete(key)?,
            }
        }
        file.finish()?;
        // Ingestion does not sync the log, and a power cut must not keep this epoch and lose
        // the one before.
        self.db.flush_wal(true)?;
        let mut options = IngestExternalFileOptions::default();
        options.set_move_files(true);
        self.db.ingest_external_file_opts(&options, vec![&self.staging_file])
    }
}

fn options(memory_bytes: u64) -> Options {
    let mut table = BlockBasedOptions::default();
    table.set_block_cache(&Cache::new_lru_cache((memory_bytes / 3) as usize));
    table.set_bloom_filter(10.0, false);

    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_block_based_table_factory(&table);
    options.set_compression_type(DBCompressionType::Lz4);
    options.set_write_buffer_size(MEMTABLE_BYTES.min((memory_bytes / 16) as usize));
    options.set_max_write_buffer_number(3);
    // Most reads of the memtable are for keys that are not in it.
    options.set_memtable_prefix_bloom_ratio(0.05);
    options.set_memtable_whole_key_filtering(true);
    // There is one writer, and it leaves the log's system calls to the thread that syncs.
    options.set_allow_concurrent_memtable_write(false);
    options.set_manual_wal_flush(true);
    // Seeks would otherwise cross the remains of a mass delete for a long time.
    options.add_compact_on_deletion_collector_factory(32_768, 16_384, 0.5);
    options.set_avoid_unnecessary_blocking_io(true);
    options.set_skip_stats_update_on_db_open(true);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(2);
    options.set_stats_dump_period_sec(0);
    options
}
