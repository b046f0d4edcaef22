//! The stored formats: how keys, rows, changes, change logs and records are laid out as bytes.
//!
//! Nothing here does I/O; `storage` reads and writes these bytes. A decoder never trusts its input,
//! and reports malformed bytes as `DataCorrupted`. Data folders outlive releases, so read
//! `docs/internals/format.md` before you change a format.

pub mod changes;
mod columns;
pub mod keys;
pub mod log;
mod pack;
mod partition;
mod records;
mod row_writes;
mod rows;

use std::any::Any;

pub use changes::{Changes, StoredChange};
pub use columns::{BatchBuilder, BatchRows, ColumnBatch, ColumnSet};
pub use keys::{KeyRange, leading_bytes, prefix_end};
pub use log::Epoch;
pub use pack::{Pack, Packing};
pub use partition::LeafLayout;
pub use records::{
    CopyProgress, Counter, RelationRecord, RowCounts, ScanTally, SourcePosition, Trimmed,
    catalog_write, decode_entry, epoch_write, from_json, json_write,
};
pub use row_writes::{RowWrite, RowWriteRef, RowWrites};
pub use rows::{Layout, Projection, bag};

use crate::error::{Error, SqlState};

/// A key or a value. Short ones, which most keys are, need no allocation.
pub type Bytes = smallvec::SmallVec<[u8; 24]>;

/// A key with its new value. None is a *tombstone*, which deletes the key.
pub type Write = (Bytes, Option<Bytes>);

/// A borrowed [`Write`].
pub type WriteRef<'a> = (&'a [u8], Option<&'a [u8]>);

/// A value of an operator's state that stays in its Rust type until it has to be stored. Only
/// tables that are read by key, and never scanned, can hold such values.
pub trait StateValue: Any + Send + Sync {
    /// Appends the stored form.
    fn encode(&self, out: &mut Vec<u8>);

    fn memory_bytes(&self) -> usize;
}

/// The error for stored bytes that cannot be decoded. `what` names the format.
pub fn damaged(what: impl std::fmt::Display) -> Error {
    Error::new(SqlState::DataCorrupted, format!("the store holds a damaged {what}"))
}
