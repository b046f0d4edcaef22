//! All access to RocksDB: the layout of keys and values, snapshots, and the write set.
//!
//! Everything is in one column family, so that an epoch is one atomic write or one ingestion.
//! Anyone may read a [`StoreSnapshot`]; only the commit loop holds the [`Store`].

mod batch;
mod folder;
mod ingest;
pub mod keys;
mod memory;
mod options;
mod pack;
mod reclaim;
mod records;
mod rows;
mod scanner;
mod snapshot;
mod spill;
mod store;
mod write_set;

pub use batch::Batch;
pub use keys::{KeyRange, leading_bytes, prefix_end};
pub use memory::{Claim, Memory, Pool};
pub use pack::{Pack, Packing};
pub use records::{Counter, Record, ScanTally, Tally, catalog_write};
pub use rows::{Layout, Projection, RowWrite, bag};
pub use scanner::Scanner;
pub use snapshot::{Cursor, Direction, StoreSnapshot, StoreUsage};
pub use spill::{Scratch, Spill};
pub use store::Store;
pub use write_set::WriteSet;

use crate::error::{Error, SqlState};

/// A key or a value. Short ones, which most keys are, need no allocation.
pub type Bytes = smallvec::SmallVec<[u8; 24]>;

/// A key with its new value, or None to delete it.
pub type Write = (Bytes, Option<Bytes>);

fn store_error(error: rocksdb::Error) -> Error {
    let state = match error.kind() {
        rocksdb::ErrorKind::Corruption => SqlState::DataCorrupted,
        _ => SqlState::IoError,
    };
    Error::new(state, format!("the store failed: {error}"))
}

fn damaged(what: impl std::fmt::Display) -> Error {
    Error::new(SqlState::DataCorrupted, format!("the store holds a damaged {what}"))
}
