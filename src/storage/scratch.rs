//! The folder `spill/` in the data folder, which holds all temporary files, and the temporary
//! RocksDB databases in it.
//!
//! Nothing here is durable. Each file is deleted when its owner is dropped, and start-up deletes
//! what a crash has left.

use std::path::PathBuf;
use std::sync::Arc;

use rocksdb::{DB, Options, WriteBufferManager};

use super::database::{Database, OwnedSnapshot};
use super::layer::Contents;
use super::{Batch, Layer, file_error, stall, store_error};
use crate::error::{Error, Result, sql_error};
use crate::format::Bytes;
use crate::memory::Memory;

/// Temporary files must leave this many memtables' worth of the disk free for the stores.
const MEMTABLES_LEFT_FREE: u64 = 4;
/// In a spill, this byte precedes every value. A tombstone is stored without it, as an empty value.
/// RocksDB's own tombstones would not do, because its reads do not reveal them.
const VALUE_TAG: u8 = 1;

/// A handle on the folder for temporary files. It also carries the server's memory budget.
#[derive(Clone)]
pub struct Scratch(Arc<Area>);

struct Area {
    folder: PathBuf,
    options: Options,
    memory: Memory,
}

/// A temporary RocksDB without a WAL, which holds the on-disk parts of one or more overlays. It is
/// deleted once it and all layers that read it have been dropped.
pub struct Spill {
    database: Arc<Database>,
    scratch: Scratch,
}

/// The bytes with which all keys of one overlay begin in a spill.
#[derive(Clone, Copy)]
pub struct SpillPrefix(pub u32);

impl Scratch {
    pub(super) fn new(folder: PathBuf, mut options: Options, memory: Memory) -> Self {
        std::fs::remove_dir_all(&folder).ok();
        options.set_write_buffer_size(memory.memtable_bytes() / 2);
        options.set_max_write_buffer_number(2);
        // Spills write without a WAL, which RocksDB refuses if WAL files are recycled.
        options.set_recycle_log_file_num(0);
        let all_spills =
            WriteBufferManager::new_write_buffer_manager(memory.memtable_bytes(), false);
        options.set_write_buffer_manager(&all_spills);
        // A spill is mostly written once and read once. Universal compaction rewrites less, at the
        // price of more files for a read to look in.
        options.set_compaction_style(rocksdb::DBCompactionStyle::Universal);
        options.set_level_zero_file_num_compaction_trigger(8);
        Self(Arc::new(Area { folder, options, memory }))
    }

    pub fn memory(&self) -> &Memory {
        &self.0.memory
    }

    /// Opens a new, empty spill.
    pub fn spill(&self) -> Result<Spill> {
        let folder = self.folder()?;
        let db =
            DB::open(&self.0.options, folder.path()).map_err(store_error).map_err(spill_error)?;
        Ok(Spill {
            database: Arc::new(Database {
                db,
                gaps: Default::default(),
                read_ahead: self.memory().read_ahead.clone(),
                _temporary_folder: Some(folder),
            }),
            scratch: self.clone(),
        })
    }

    /// Fails while the disk is nearly full. Work that spills without end would otherwise use up the
    /// disk, and that would stop all writers.
    pub fn check_room(&self) -> Result<()> {
        let Area { folder, memory, .. } = &*self.0;
        let free = rustix::fs::statvfs(folder).map_or(u64::MAX, |it| it.f_bavail * it.f_frsize);
        if free < MEMTABLES_LEFT_FREE * memory.memtable_bytes() as u64 {
            return Err(spill_error(sql_error!(DiskFull, "the disk is nearly full")));
        }
        Ok(())
    }

    /// Makes an empty temporary folder.
    pub fn folder(&self) -> Result<tempfile::TempDir> {
        let parent = &self.0.folder;
        std::fs::create_dir_all(parent)
            .and_then(|()| tempfile::tempdir_in(parent))
            .map_err(|error| spill_error(file_error(parent, &error)))
    }
}

impl Spill {
    /// Writes a batch atomically, and returns the size of its keys and values.
    pub fn write(&mut self, prefix: SpillPrefix, batch: Batch<'_>) -> Result<usize> {
        self.scratch.check_room()?;
        let entries = batch.into_sorted();
        let writes = || {
            let (mut writes, mut buffer) = (rocksdb::WriteBatch::default(), Vec::new());
            for (key, value) in &entries {
                buffer.clear();
                buffer.extend_from_slice(&prefix.0.to_be_bytes());
                buffer.extend_from_slice(key);
                let key_bytes = buffer.len();
                if let Some(value) = value {
                    buffer.push(VALUE_TAG);
                    buffer.extend_from_slice(value);
                }
                writes.put(&buffer[..key_bytes], &buffer[key_bytes..]);
            }
            writes
        };
        stall::write(&self.database.db, false, writes).map_err(spill_error)?;
        Ok(entries.iter().map(|(key, value)| key.len() + value.map_or(0, <[u8]>::len)).sum())
    }

    /// The writes that have been made under a prefix so far. Later writes do not change the layer.
    pub fn layer(&self, prefix: SpillPrefix) -> Layer {
        Layer(Contents::Spill(OwnedSnapshot::of(self.database.clone()), prefix))
    }
}

impl SpillPrefix {
    /// The key under which the spill holds an overlay's key.
    pub(super) fn before(self, key: &[u8]) -> Bytes {
        let mut whole = Bytes::with_capacity(size_of::<Self>() + key.len());
        whole.extend_from_slice(&self.0.to_be_bytes());
        whole.extend_from_slice(key);
        whole
    }

    /// The inverse of [`Self::before`].
    #[inline]
    pub(super) fn strip(whole: &[u8]) -> &[u8] {
        &whole[size_of::<Self>()..]
    }
}

/// Decodes a value of a spill. None is a tombstone.
#[inline]
pub(super) fn decode_value(stored: &[u8]) -> Option<&[u8]> {
    stored.split_first().map(|(_tag, value)| value)
}

/// Rewords an error to say that it concerns a temporary file, and not the stored data.
pub fn spill_error(error: Error) -> Error {
    Error::new(error.state, format!("could not write to a temporary file: {error}"))
}
