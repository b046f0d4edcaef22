//! How RocksDB is tuned.

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, DBCompressionType, LogLevel, Options,
};

use super::store_error;
use crate::config;
use crate::error::Result;
use crate::format::keys;
use crate::memory::Memory;

/// A file's Bloom filter takes megabytes. With a block cache smaller than this, filters are
/// partitioned, which costs a second cache lookup for each read.
const MIN_CACHE_BYTES_FOR_WHOLE_FILTERS: usize = 1 << 30;

/// How many files may gather in L0 while compactions are paused. Every read looks at each of them.
/// A large commit adds up to three: its rows, its change log entry and its records.
pub const MAX_L0_FILES_WHILE_PAUSED: u64 = 64;
/// With more files than this in L0, a large write waits on its own thread for compactions.
pub const MAX_FILES_BEFORE_INGESTION: u64 = 2 * MAX_L0_FILES_WHILE_PAUSED;
/// With this many files in L0, RocksDB slows every writer down. No single ingestion should reach
/// it.
const SLOWDOWN_FILES: i32 = 400;
/// A file is worth compacting if it has this many tombstones, and few other entries among them.
pub const MANY_DELETIONS: usize = 16_384;

/// How many flushes and compactions may run at once.
pub fn background_jobs() -> i32 {
    config::cores().clamp(2, 8) as i32
}

/// The options for SST files that will be ingested. A commit waits for these files, and most are
/// soon compacted, so they use a faster and weaker compression.
pub fn for_ingestion(options: &Options) -> Options {
    const DEFAULT_WINDOW_BITS: i32 = -14;
    const LZ4_ACCELERATION: i32 = 8;
    let mut options = options.clone();
    options.set_compression_options(DEFAULT_WINDOW_BITS, -LZ4_ACCELERATION, 0, 0);
    options
}

/// Makes a store compact files with many tombstones early. Seeks would otherwise have to step over
/// the tombstones of a mass delete for a long time.
///
/// Such a file is compacted all the way down, which rewrites its tables. So one that inserts about
/// as many rows as it deletes is left to the ordinary compactions.
pub fn purge_tombstones_early(options: &mut Options) {
    options.add_compact_on_deletion_collector_factory(MANY_DELETIONS * 4 / 3, MANY_DELETIONS, 0.75);
}

/// The options of the view store, which shares the table store's block cache. Only checkpoints
/// write to it, so it needs smaller memtables and no recycled WAL files.
pub fn for_views(options: &Options, memory: &Memory) -> Options {
    let mut options = options.clone();
    options.set_write_buffer_size(memory.memtable_bytes() / 2);
    options.set_max_write_buffer_number(2);
    options.set_recycle_log_file_num(0);
    options
}

/// The options of the table store, from which all other options are derived.
pub fn options(memory: &Memory) -> Result<Options> {
    let mut table = BlockBasedOptions::default();
    table.set_block_cache(&Cache::new_hyper_clock_cache(memory.block_cache_bytes(), 0));
    // Blocks are small because a read by key that misses the cache decompresses a whole block.
    table.set_block_size(8 << 10);
    table.set_bloom_filter(10.0, false);
    // Filters and indexes live in the cache, so that neither memory nor start-up time grows with
    // the data.
    table.set_cache_index_and_filter_blocks(true);
    table.set_pin_l0_filter_and_index_blocks_in_cache(true);
    if memory.block_cache_bytes() < MIN_CACHE_BYTES_FOR_WHOLE_FILTERS {
        table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
        table.set_partition_filters(true);
        table.set_pin_top_level_index_and_filter(true);
    }

    // With these hints, a put searches the memtable from the previous put of the same relation and
    // vnode, which is often its neighbour.
    let hints = format!("memtable_insert_with_hint_prefix_extractor=capped:{}", keys::HEADER_BYTES);
    // Closing does not flush the memtable: the WAL has its writes.
    let settings = format!("{hints};avoid_flush_during_shutdown=true");
    let mut options = Options::default().get_options_from_string(settings).map_err(store_error)?;
    options.create_if_missing(true);
    options.set_block_based_table_factory(&table);
    options.set_compression_type(DBCompressionType::Lz4);
    options.set_write_buffer_size(memory.memtable_bytes());
    options.set_max_write_buffer_number(3);
    options.set_max_background_jobs(background_jobs());
    // The memtable has a Bloom filter, because most reads are for keys that are not in it.
    options.set_memtable_prefix_bloom_ratio(0.05);
    options.set_memtable_whole_key_filtering(true);
    // A store has one writer. It only buffers the WAL, and the thread that fsyncs writes it out.
    options.set_allow_concurrent_memtable_write(false);
    options.set_manual_wal_flush(true);
    // An fsync of a WAL file that is being overwritten takes half as long as that of a growing one.
    options.set_recycle_log_file_num(2);
    // A flushed file spans all relations. With a small L1 and small files, compacting it rewrites
    // little of the relations that have not changed.
    options.set_target_file_size_base(8 << 20);
    options.set_target_file_size_multiplier(2);
    options.set_max_bytes_for_level_base(2 * memory.memtable_bytes() as u64);
    options.set_level_zero_file_num_compaction_trigger(6);
    options.set_level_zero_slowdown_writes_trigger(SLOWDOWN_FILES);
    options.set_level_zero_stop_writes_trigger(2 * SLOWDOWN_FILES);
    // SST files are synced as they are written, since one large fsync would hold up the WAL's
    // fsyncs.
    options.set_bytes_per_sync(1 << 20);
    // The MANIFEST is kept small because start-up reads all of it.
    options.set_max_manifest_file_size(1 << 20);
    options.set_avoid_unnecessary_blocking_io(true);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(2);
    options.set_stats_dump_period_sec(0);
    Ok(options)
}
