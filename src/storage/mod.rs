//! The storage engine, and the only module that calls RocksDB. [`crate::format`] defines the bytes
//! that it stores.
//!
//! A data folder has two RocksDB databases, the *table store* and the *view store*. Each has one
//! column family, so that an epoch or a checkpoint is one atomic write or one ingestion of SST
//! files. Anyone may read a [`StoreSnapshot`]. Only the commit loop writes the table store, and
//! only the checkpointer writes the view store.
//!
//! | to learn about | read |
//! |---|---|
//! | writing | `store`, `batch`, `ingest`, `stall`, `padding`, `compaction_pause`, `reclaim` |
//! | reading | `snapshot`, `database`, `cursor`, `scanner`, `scattered`, `columns`, `row_cache`, `ordered`, `gaps`, `open_scan`, `log_reader`, `records`, `usage` |
//! | writes held in memory | `layer`, `run`, `writes`, `write_set`, `deferred_writes`, `hot_state` |
//! | opening and recovery | `folder`, `instance`, `options`, `sync_mark`, `manifest`, `reserve`, `view_store`, `upgrade` |
//! | other files | `backup`, `scratch`, `run_file`, `file_run` |

mod backup;
mod batch;
mod columns;
mod compaction_pause;
mod cursor;
mod database;
mod deferred_writes;
mod file_run;
mod folder;
mod gaps;
mod hot_state;
mod ingest;
mod instance;
mod layer;
mod locale;
mod log_reader;
mod manifest;
mod open_scan;
mod options;
mod ordered;
mod padding;
mod reclaim;
mod records;
mod reserve;
mod row_cache;
mod run;
mod run_file;
mod scanner;
mod scattered;
mod scratch;
mod snapshot;
mod stall;
mod store;
mod sync_mark;
mod upgrade;
mod usage;
mod view_store;
mod write_set;
mod writes;

pub use batch::Batch;
pub use columns::{ColumnCache, ColumnScan, KeyFinder, TableColumns, TableEdition, TableRead};
pub use compaction_pause::before_compactions;
pub use cursor::{Cursor, Direction, WriteCursor};
pub use deferred_writes::Deferred;
pub use file_run::{FileRun, FileRunWriter};
pub use hot_state::HotState;
pub use ingest::{FileWriter, Files, divide_among_writers};
pub use layer::{Layer, cache, stack};
pub use log_reader::LogReader;
pub use open_scan::OpenScan;
pub use ordered::{Lane, OrderedScanner};
pub use row_cache::RowCache;
pub use run::Run;
pub use run_file::{Extent, RunFile};
pub use scattered::{ScatteredScan, Targets};
pub use scratch::Scratch;
pub use snapshot::{StoreSnapshot, WrittenBack};
pub use store::{INGEST_FROM_BYTES, INGEST_FROM_WRITES, Store};
pub use usage::StoreUsage;
pub use view_store::JobRecord;
pub use write_set::WriteSet;
pub use writes::Writes;

use crate::error::{Error, SqlState};

fn store_error(error: rocksdb::Error) -> Error {
    let message = instance::without_doors(error.as_ref());
    // RocksDB's C interface passes on only the text of an error, so a full disk is recognized by
    // it.
    let is_full =
        ["No space left on device", "uota exceeded"].iter().any(|it| message.contains(it));
    let state = match error.kind() {
        rocksdb::ErrorKind::Corruption => SqlState::DataCorrupted,
        _ if is_full => SqlState::DiskFull,
        _ => SqlState::IoError,
    };
    Error::new(state, format!("the store failed: {message}"))
}

pub fn file_error(path: &std::path::Path, error: &std::io::Error) -> Error {
    use std::io::ErrorKind::{QuotaExceeded, StorageFull};
    let is_full = matches!(error.kind(), StorageFull | QuotaExceeded);
    let state = if is_full { SqlState::DiskFull } else { SqlState::IoError };
    Error::new(state, format!("cannot use {}: {error}", path.display()))
}
