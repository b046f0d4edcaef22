//! Sorted writes that do not fit in memory.
//!
//! A spill is a small RocksDB of its own, without a log, under `spill/` in the data folder. It
//! lives as long as it or a snapshot of it does. Nothing in it is durable, so start-up deletes
//! what a crash left.

use std::path::PathBuf;
use std::sync::Arc;

use rocksdb::{DB, Options, WriteBufferManager};

use super::shared_spill::{OpenSpills, SharedSpill};
use super::snapshot::Database;
use super::{Batch, Layer, Memory, StoreSnapshot, Writes, file_error, keys, stall, store_error};
use crate::error::{Error, Result, sql_error};

/// A spill takes over other writes in batches of this size.
const ABSORBED_BYTES: usize = 512 << 10;

const MEMTABLES_LEFT_FREE: u64 = 4;

/// Where spills are made.
#[derive(Clone)]
pub struct Scratch(Arc<Area>);

struct Area {
    folder: PathBuf,
    options: Options,
    memory: Memory,
    of_transactions: OpenSpills,
}

pub struct Spill {
    pub(super) database: Arc<Database>,
    scratch: Scratch,
}

impl Scratch {
    pub(super) fn new(folder: PathBuf, mut options: Options, memory: Memory) -> Self {
        std::fs::remove_dir_all(&folder).ok();
        options.set_write_buffer_size(memory.memtable_bytes() / 2);
        options.set_max_write_buffer_number(2);
        // RocksDB refuses writes that skip a recycled log.
        options.set_recycle_log_file_num(0);
        let all_spills =
            WriteBufferManager::new_write_buffer_manager(memory.memtable_bytes(), false);
        options.set_write_buffer_manager(&all_spills);
        // It is written once and read once, so rewriting less is worth more runs to look in.
        options.set_compaction_style(rocksdb::DBCompactionStyle::Universal);
        options.set_level_zero_file_num_compaction_trigger(8);
        Self(Arc::new(Area { folder, options, memory, of_transactions: OpenSpills::default() }))
    }

    pub fn memory(&self) -> &Memory {
        &self.0.memory
    }

    pub fn spill(&self) -> Result<Spill> {
        let folder = self.folder()?;
        let db =
            DB::open(&self.0.options, folder.path()).map_err(store_error).map_err(spill_error)?;
        Ok(Spill {
            database: Arc::new(Database { db, temporary_folder: Some(folder) }),
            scratch: self.clone(),
        })
    }

    /// Fails while the disk is nearly full. Work that spills without end would otherwise take the
    /// last of it, and with that stop all writers.
    pub(super) fn check_room(&self) -> Result<()> {
        let Area { folder, memory, .. } = &*self.0;
        let free = rustix::fs::statvfs(folder).map_or(u64::MAX, |it| it.f_bavail * it.f_frsize);
        if free < MEMTABLES_LEFT_FREE * memory.memtable_bytes() as u64 {
            return Err(spill_error(sql_error!(DiskFull, "the disk is nearly full")));
        }
        Ok(())
    }

    pub fn spill_for_transaction(&self) -> Result<Arc<SharedSpill>> {
        self.0.of_transactions.join(self)
    }

    pub(super) fn folder(&self) -> Result<tempfile::TempDir> {
        let parent = &self.0.folder;
        std::fs::create_dir_all(parent)
            .and_then(|()| tempfile::tempdir_in(parent))
            .map_err(|error| spill_error(file_error(parent, &error)))
    }
}

impl Spill {
    /// A deletion is kept as an empty value, which no stored value is.
    pub fn write(&mut self, mut batch: Batch<'_>) -> Result<()> {
        self.scratch.check_room()?;
        let entries = batch.sorted();
        let writes = || {
            let mut writes = rocksdb::WriteBatch::default();
            entries.iter().for_each(|(key, value)| writes.put(key, value.unwrap_or_default()));
            writes
        };
        stall::write(&self.database.db, false, writes).map_err(spill_error)
    }

    /// Takes over the writes of later layers.
    pub fn absorb(&mut self, later: &[Layer]) -> Result<()> {
        let (mut cursor, mut writes) =
            (Layer::writes(later, &keys::everything()), Writes::default());
        while let Some((key, value)) = cursor.next()? {
            writes.push(key, Some(value));
            if writes.memory_bytes() >= ABSORBED_BYTES {
                self.write(Batch::from(&std::mem::take(&mut writes)))?;
            }
        }
        self.write(Batch::from(&writes))
    }

    pub fn snapshot(&self) -> StoreSnapshot {
        StoreSnapshot::new(self.database.clone())
    }
}

pub(super) fn spill_error(error: Error) -> Error {
    Error::new(error.state, format!("could not write to a temporary file: {error}"))
}
