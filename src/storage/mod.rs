//! All access to RocksDB: the layout of keys and values, snapshots, change logs and spills.
//!
//! A data folder has two stores, each with one column family, so that an epoch or a checkpoint is
//! one atomic write or one ingestion. Anyone may read a [`StoreSnapshot`]. Only the commit loop
//! writes the table store, and only the checkpointer writes the view store.

mod backup;
mod batch;
pub mod changes;
mod cursor;
mod deferral;
mod deferred_writes;
mod folder;
mod hot_state;
mod ingest;
mod instance;
pub mod keys;
pub mod log;
mod manifest;
mod memory;
mod open_scan;
mod options;
mod overflow;
mod overlay;
mod pack;
mod padding;
mod reclaim;
mod records;
mod reserve;
mod rows;
mod run;
mod scanner;
mod scratch_file;
mod shared_spill;
mod snapshot;
mod spill;
mod stall;
mod store;
mod upgrade;
mod view_store;
mod witness;
mod write_set;
mod writes;

pub use batch::Batch;
pub use changes::{Changes, StoredChange};
pub use cursor::{Cursor, Direction};
pub use deferred_writes::{Deferred, StateValue};
pub use hot_state::HotState;
pub use ingest::{FileWriter, Files};
pub use keys::{KeyRange, leading_bytes, prefix_end};
pub use log::Epoch;
pub use memory::{Claim, Memory, Pool};
pub use open_scan::OpenScan;
pub use overflow::{Extent, Overflow};
pub use overlay::{Overlay, cache, stack};
pub use pack::{Pack, Packing};
pub use records::{Counter, Record, ScanTally, Tally, Trimmed, catalog_write, epoch_write};
pub use rows::{Layout, Projection, RowWrite, bag};
pub use run::Run;
pub use scratch_file::SpoolFile;
pub use shared_spill::SharedSpill;
pub use snapshot::{Layer, StoreSnapshot, StoreUsage, WrittenBack};
pub use spill::{Scratch, Spill};
pub use store::{INGEST_FROM_BYTES, INGEST_FROM_WRITES, Store};
pub use view_store::JobRecord;
pub use write_set::WriteSet;
pub use writes::Writes;

use crate::error::{Error, SqlState};

/// A key or a value. Short ones, which most keys are, need no allocation.
pub type Bytes = smallvec::SmallVec<[u8; 24]>;

/// A key with its new value, or None to delete it.
pub type Write = (Bytes, Option<Bytes>);

fn store_error(error: rocksdb::Error) -> Error {
    let message = instance::without_doors(error.as_ref());
    // RocksDB's C interface passes on only the text of an error.
    let is_full =
        ["No space left on device", "uota exceeded"].iter().any(|it| message.contains(it));
    let state = match error.kind() {
        rocksdb::ErrorKind::Corruption => SqlState::DataCorrupted,
        _ if is_full => SqlState::DiskFull,
        _ => SqlState::IoError,
    };
    Error::new(state, format!("the store failed: {message}"))
}

fn file_error(path: &std::path::Path, error: &std::io::Error) -> Error {
    use std::io::ErrorKind::{QuotaExceeded, StorageFull};
    let is_full = matches!(error.kind(), StorageFull | QuotaExceeded);
    let state = if is_full { SqlState::DiskFull } else { SqlState::IoError };
    Error::new(state, format!("cannot use {}: {error}", path.display()))
}

fn damaged(what: impl std::fmt::Display) -> Error {
    Error::new(SqlState::DataCorrupted, format!("the store holds a damaged {what}"))
}
