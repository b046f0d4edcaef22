//! What is stored besides rows and change logs: the catalog as JSON, and a few small records about
//! each relation.

use serde::{Deserialize, Serialize};

use super::{Bytes, Epoch, Write, damaged, keys};
use crate::catalog::{CatalogChange, Entry};
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::remote::Lsn;
use crate::types::Timestamp;

/// A record of two numbers that is stored with a relation, and dropped with it.
pub trait RelationRecord: Sized {
    /// The byte that tells this record's key from those of the relation's other records.
    const TAG: u8;

    fn to_pair(&self) -> (i64, i64);

    fn from_pair(first: i64, second: i64) -> Self;

    fn write(&self, relation: RelationId) -> Write {
        let (first, second) = self.to_pair();
        let value = [first.to_be_bytes(), second.to_be_bytes()];
        (keys::record(relation, Self::TAG), Some(Bytes::from_slice(value.as_flattened())))
    }

    fn decode(value: &[u8]) -> Result<Self> {
        let ([first, second], []) = value.as_chunks() else { return Err(damaged("record")) };
        Ok(Self::from_pair(i64::from_be_bytes(*first), i64::from_be_bytes(*second)))
    }
}

/// The exact size of a relation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowCounts {
    pub rows: i64,
    /// The number of input rows on which a view's query fails.
    pub errors: i64,
}

/// How many rows one scan of a backfill has read, and how many are still ahead of it. The record is
/// stored with the scan's table of positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanTally {
    pub done: i64,
    pub ahead: i64,
}

/// The state of a sequence, or the last row id of a table without a primary key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub last: i64,
    /// As in PostgreSQL, false means that `last` has not been given out yet and comes next.
    pub is_called: bool,
}

/// The last epoch that has been trimmed from a table's change log.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trimmed(pub Epoch);

/// The position in the upstream's WAL up to which a source's tables hold every transaction.
#[derive(Clone, Copy, Debug)]
pub struct SourcePosition(pub Lsn);

/// How far the copy of a followed table has come. It is stored as JSON with the table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyProgress {
    /// The `started_at` of the copy's job. The record of an earlier copy must not be used.
    pub build: Timestamp,
    pub rows_done: u64,
    pub rows_total: u64,
    /// The upstream's text for the key of the last row that was read.
    pub last_key: Option<Vec<String>>,
    pub is_scanned: bool,
}

impl CopyProgress {
    pub fn new(build: Timestamp, rows_total: u64) -> Self {
        Self { build, rows_done: 0, rows_total, last_key: None, is_scanned: false }
    }

    /// The upstream's writers change the total, so it is corrected where the rows prove it wrong.
    pub fn advance(&mut self, rows: u64, counted: Option<u64>, is_last: bool) {
        (self.rows_done, self.is_scanned) = (self.rows_done + rows, is_last);
        let expected = counted.unwrap_or(self.rows_total);
        self.rows_total = if is_last { self.rows_done } else { expected.max(self.rows_done + 1) };
    }

    pub fn write(&self, table: RelationId) -> Result<Write> {
        json_write(keys::copy_progress(table), self)
    }
}

impl RelationRecord for SourcePosition {
    const TAG: u8 = b'p';

    fn to_pair(&self) -> (i64, i64) {
        (self.0.0.cast_signed(), 0)
    }

    fn from_pair(position: i64, _: i64) -> Self {
        Self(Lsn(position.cast_unsigned()))
    }
}

impl RelationRecord for Trimmed {
    const TAG: u8 = b't';

    fn to_pair(&self) -> (i64, i64) {
        (self.0.0 as i64, 0)
    }

    fn from_pair(epoch: i64, _: i64) -> Self {
        Self(Epoch(epoch as u64))
    }
}

impl RelationRecord for RowCounts {
    const TAG: u8 = b'n';

    fn to_pair(&self) -> (i64, i64) {
        (self.rows, self.errors)
    }

    fn from_pair(rows: i64, errors: i64) -> Self {
        Self { rows, errors }
    }
}

impl RelationRecord for ScanTally {
    const TAG: u8 = b's';

    fn to_pair(&self) -> (i64, i64) {
        (self.done, self.ahead)
    }

    fn from_pair(done: i64, ahead: i64) -> Self {
        Self { done, ahead }
    }
}

impl RelationRecord for Counter {
    const TAG: u8 = b'c';

    fn to_pair(&self) -> (i64, i64) {
        (self.last, self.is_called.into())
    }

    fn from_pair(last: i64, is_called: i64) -> Self {
        Self { last, is_called: is_called != 0 }
    }
}

impl std::ops::AddAssign for ScanTally {
    fn add_assign(&mut self, other: Self) {
        self.done += other.done;
        self.ahead += other.ahead;
    }
}

pub fn decode_entry(value: &[u8]) -> Result<Entry> {
    let mut json = serde_json::Deserializer::from_slice(value);
    // The parser has already bounded how deeply an expression nests.
    json.disable_recursion_limit();
    serde::Deserialize::deserialize(&mut json)
        .map_err(|error| damaged(format_args!("catalog entry ({error})")))
}

pub fn catalog_write(change: &CatalogChange) -> Result<Write> {
    let value = match change {
        CatalogChange::Put(entry) => Some(to_json(entry)?.into()),
        CatalogChange::Delete(_) => None,
    };
    Ok((keys::catalog_entry(change.id()), value))
}

pub fn epoch_write(epoch: Epoch) -> Write {
    (keys::last_epoch(), Some(Bytes::from_slice(itoa::Buffer::new().format(epoch.0).as_bytes())))
}

pub fn json_write(key: Bytes, value: &impl serde::Serialize) -> Result<Write> {
    Ok((key, Some(to_json(value)?.into())))
}

pub fn from_json<T: serde::de::DeserializeOwned>(value: &[u8]) -> Result<T> {
    serde_json::from_slice(value).map_err(|error| damaged(format_args!("record ({error})")))
}

fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::internal(format!("cannot encode: {error}")))
}
