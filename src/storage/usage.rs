//! How much memory and disk a store takes, as a whole and for a range of keys.

use rocksdb::{ReadOptions, ReadTier, properties};
use serde::Serialize;

use super::{Direction, StoreSnapshot, store_error};
use crate::error::Result;
use crate::format::KeyRange;

#[derive(Default, Serialize)]
pub struct StoreUsage {
    pub cache_bytes: u64,
    pub cache_capacity_bytes: u64,
    pub memtable_bytes: u64,
    pub file_bytes: u64,
}

impl StoreSnapshot {
    /// The store's present use of memory and disk, regardless of when this snapshot was taken.
    pub fn usage(&self) -> StoreUsage {
        let Some(base) = self.base() else { return StoreUsage::default() };
        let property = |name| base.db().property_int_value(name).ok().flatten().unwrap_or_default();
        let files = std::fs::read_dir(base.db().path()).into_iter().flatten();
        StoreUsage {
            cache_bytes: property(properties::BLOCK_CACHE_USAGE),
            cache_capacity_bytes: property(properties::BLOCK_CACHE_CAPACITY),
            memtable_bytes: property(properties::SIZE_ALL_MEM_TABLES),
            file_bytes: files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum(),
        }
    }

    /// The size of a range's data that is not yet in the store's SST files: its deferred writes,
    /// layers and memtable entries. This reads through them, so its cost grows with their size.
    pub fn unflushed_bytes(&self, range: &KeyRange) -> Result<u64> {
        let mut bytes = self.layers().iter().map(|layer| layer.bytes_in(range)).sum::<u64>();
        bytes += self.deferred().encode(range).data_bytes() as u64;
        let Some(base) = self.base() else { return Ok(bytes) };
        let mut options = ReadOptions::default();
        options.set_iterate_range(range.start.as_slice()..range.end.as_slice());
        options.set_read_tier(ReadTier::Memtable);
        let mut entries = base.db().raw_iterator_opt(options);
        entries.seek_to_first();
        while let Some((key, value)) = entries.item() {
            bytes += (key.len() + value.len()) as u64;
            entries.next();
        }
        entries.status().map(|()| bytes).map_err(store_error)
    }

    /// Reads a range to measure its keys and values, and stops once they have reached `most_bytes`.
    pub fn bytes_up_to(&self, range: &KeyRange, most_bytes: u64) -> Result<u64> {
        let (mut cursor, mut bytes) = (self.cursor(range, Direction::Forward), 0);
        while bytes < most_bytes
            && let Some((key, value)) = cursor.next()?
        {
            bytes += (key.len() + value.len()) as u64;
        }
        Ok(bytes)
    }

    /// RocksDB's estimate of what a range takes in SST files.
    pub fn disk_bytes(&self, range: &KeyRange) -> u64 {
        self.base().map_or(0, |base| base.disk_bytes(range))
    }
}
