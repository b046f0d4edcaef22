//! Scans of whole large tables, which give column batches and not rows.
//!
//! RocksDB's iterator costs far more for each row than a query's filter does. So a table is divided
//! into *morsels*, which are ranges of vnodes. A scan reads them on all cores (`load`), and the
//! *column cache* keeps their batches for later scans (`cache`).
//!
//! A cached morsel holds the rows of one edition of its table, and outlives small commits. The
//! commit loop adds the keys that it writes to the morsel's *journal* (`morsel`). A scan at another
//! edition gives the cached rows whose keys are not in the journal, and reads those that are from
//! its own snapshot (`patched`). That is exact if the journal has every key that was written
//! between the two editions, whichever of them is the older, and further keys do no harm.
//!
//! Cached or not, a scan gives its rows in the order of their stored keys.

mod budget;
mod cache;
mod load;
mod morsel;
mod patched;
mod ranges;
mod scan;
#[cfg(test)]
mod tests;

pub use cache::ColumnCache;
pub use ranges::{KeyFinder, TableColumns};
pub use scan::ColumnScan;

use super::StoreSnapshot;
use crate::format::{ColumnSet, Epoch};
use crate::plan::RelationId;

/// Two snapshots with the same edition of a table have the same rows in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TableEdition {
    pub generation: u64,
    pub changed_at: Epoch,
}

/// A table as one snapshot has it, and the columns that are wanted of it.
#[derive(Clone)]
pub struct TableRead {
    pub store: StoreSnapshot,
    pub table: RelationId,
    pub edition: TableEdition,
    pub rows: u64,
    pub vnode_count: u32,
    pub columns: ColumnSet,
}
