//! All access to RocksDB: the layout of keys and values, snapshots, and the write set.
//!
//! Everything is in one column family, so that an epoch is one atomic write or one ingestion.
//! Anyone may read a [`StoreSnapshot`]; only the commit loop holds the [`Store`].

mod backup;
mod batch;
mod deferral;
mod folder;
mod ingest;
mod instance;
pub mod keys;
mod manifest;
mod memory;
mod open_scan;
mod options;
mod overflow;
mod pack;
mod reclaim;
mod records;
mod rows;
mod scanner;
mod scratch_file;
mod shared_spill;
mod snapshot;
mod spill;
mod stall;
mod store;
mod upgrade;
mod witness;
mod write_set;
mod writes;

pub use batch::Batch;
pub use keys::{KeyRange, leading_bytes, prefix_end};
pub use memory::{Claim, Memory, Pool};
pub use open_scan::OpenScan;
pub use overflow::{Extent, Overflow};
pub use pack::{Pack, Packing};
pub use records::{Counter, Record, ScanTally, Tally, catalog_write};
pub use rows::{Layout, Projection, RowWrite, bag};
pub use scratch_file::SpoolFile;
pub use shared_spill::SharedSpill;
pub use snapshot::{Cursor, Direction, StoreSnapshot, StoreUsage};
pub use spill::{Scratch, Spill};
pub use store::Store;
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
