//! The rows that a copy has read at once, and when they may land.

use crate::remote::{Frames, Lsn, Visibility};

/// The text of a row's key values, in the order of the upstream's index.
pub type Key = Vec<String>;

pub struct Chunk {
    /// DataRow messages with the columns of `RowCodec::sent`.
    pub rows: Vec<Frames>,
    pub count: u64,
    pub snapshot: Visibility,
    /// A position after every transaction that the snapshot sees, or zero if more of the same
    /// snapshot follows.
    pub(super) due_at: Lsn,
    pub last_key: Option<Key>,
    /// The number of rows in the table, which only a copy's first chunk has.
    pub total: Option<u64>,
    pub is_last: bool,
}

impl Chunk {
    pub(super) fn new(snapshot: Visibility, total: Option<u64>) -> Self {
        let (rows, count, due_at, last_key, is_last) = Default::default();
        Self { rows, count, snapshot, due_at, last_key, total, is_last }
    }

    pub(super) fn push(&mut self, rows: Frames) {
        self.count += rows.bodies().count() as u64;
        self.rows.push(rows);
    }

    pub(super) fn bytes(&self) -> u64 {
        self.rows.iter().map(|rows| rows.size() as u64).sum()
    }

    pub fn bodies(&self) -> impl Iterator<Item = &[u8]> {
        self.rows.iter().flat_map(Frames::bodies)
    }

    /// The chunk may hold a transaction's rows only once the stream has brought that transaction.
    pub fn is_due(&self, position: Lsn) -> bool {
        position >= self.due_at
    }
}
