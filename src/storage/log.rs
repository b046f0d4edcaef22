//! Change logs as they are stored: each among the records of its relation.
//!
//! ```text
//! 'l'  epoch  number     a block of the epoch's changes
//! 'l'  epoch  BULK       the id of a bulk that holds the epoch's changes
//! 'b'  id     number     a block of a bulk
//! ```
//!
//! A large transaction writes its files before its epoch is known, so its blocks go by an id.
//! A block ends only between two keys of the relation. So after any block the relation is in a
//! state that it could have been in, and a follower may apply a long log in pieces.

use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bytes, Changes, Direction, KeyRange, StoreSnapshot, Write, damaged, keys};
use crate::error::Result;
use crate::plan::RelationId;

/// A block is ended once it is this large.
pub const BLOCK_BYTES: usize = 64 << 10;
/// How much a reader takes with one cursor. It keeps none, since a cursor holds on to memtables.
const READ_BYTES: usize = 512 << 10;
/// How finely the size of a stored log is measured.
const STRETCHES: u64 = 16;
const ENTRY_TAG: u8 = b'l';
const BULK_TAG: u8 = b'b';
const BULK: u32 = u32::MAX;

/// The number of one atomic write of the table store. It only rises, and is never used twice.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Epoch(pub u64);

#[derive(Clone, Copy)]
pub struct BulkId(u64);

impl Epoch {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl fmt::Display for Epoch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl BulkId {
    pub fn random() -> Self {
        Self(rand::random::<u64>() >> 1)
    }

    pub fn block_key(self, relation: RelationId, number: u32) -> Bytes {
        key(relation, BULK_TAG, self.0, number)
    }

    /// The write that makes the bulk the relation's changes in an epoch.
    pub fn entry(self, relation: RelationId, epoch: Epoch) -> Write {
        (block_key(relation, epoch, BULK), Some(Bytes::from_slice(&self.0.to_be_bytes())))
    }

    fn decode(value: &[u8]) -> Result<Self> {
        value.try_into().map(|id| Self(u64::from_be_bytes(id))).map_err(|_| damaged("change log"))
    }

    fn range(self, relation: RelationId) -> KeyRange {
        KeyRange { start: self.block_key(relation, 0), end: self.block_key(relation, u32::MAX) }
    }
}

pub fn block_key(relation: RelationId, epoch: Epoch, number: u32) -> Bytes {
    key(relation, ENTRY_TAG, epoch.0, number)
}

/// The entries of the epochs after `after`, up to and including `through`.
pub fn range(relation: RelationId, after: Epoch, through: Epoch) -> KeyRange {
    let [start, end] = [after, through].map(|epoch| block_key(relation, epoch.next(), 0));
    KeyRange { start, end }
}

fn key(relation: RelationId, tag: u8, major: u64, minor: u32) -> Bytes {
    let mut key = keys::record(relation, tag);
    key.extend_from_slice(&major.to_be_bytes());
    key.extend_from_slice(&minor.to_be_bytes());
    key
}

fn decode_key(key: &[u8]) -> Result<(Epoch, u32)> {
    let parts = key.split_last_chunk().and_then(|(rest, minor)| Some((rest.last_chunk()?, minor)));
    let (major, minor) = parts.ok_or_else(|| damaged("change log"))?;
    Ok((Epoch(u64::from_be_bytes(*major)), u32::from_be_bytes(*minor)))
}

/// The blocks of some epochs, in order.
pub struct LogReader {
    snapshot: StoreSnapshot,
    relation: RelationId,
    /// The entries that are yet to be read.
    entries: KeyRange,
    /// The rest of a bulk, which comes before them.
    bulk: Option<(Epoch, KeyRange)>,
    ready: VecDeque<(Epoch, Changes)>,
}

impl StoreSnapshot {
    pub fn read_log(&self, relation: RelationId, after: Epoch, through: Epoch) -> LogReader {
        let (snapshot, entries) = (self.clone(), range(relation, after, through));
        LogReader { snapshot, relation, entries, bulk: None, ready: VecDeque::new() }
    }

    /// Divides a relation's log into stretches, and gives the last epoch of each and roughly its size.
    /// It does not read the log through, so each bulk is a stretch at the log's last epoch.
    pub fn log_stretches(&self, relation: RelationId) -> Result<Vec<(Epoch, u64)>> {
        let [entries, mut bulks] = [ENTRY_TAG, BULK_TAG].map(|tag| keys::records(relation, tag));
        let end = |range: &KeyRange, direction| -> Result<Option<u64>> {
            let mut cursor = self.cursor(range, direction);
            cursor.next()?.map(|(key, _)| Ok(decode_key(key)?.0.0)).transpose()
        };
        let Some(first) = end(&entries, Direction::Forward)? else { return Ok(Vec::new()) };
        let last = end(&entries, Direction::Backward)?.unwrap_or(first);
        let epochs = (last - first) / STRETCHES + 1;
        let stretch = |from: u64| {
            let through = Epoch(last.min(from + epochs - 1));
            (through, self.disk_bytes(&range(relation, Epoch(from).previous(), through)))
        };
        let mut stretches: Vec<_> = (first..=last).step_by(epochs as usize).map(stretch).collect();
        while let Some(id) = end(&bulks, Direction::Forward)? {
            let bulk = BulkId(id).range(relation);
            stretches.push((Epoch(last), self.disk_bytes(&bulk)));
            bulks.start = bulk.end;
        }
        Ok(stretches)
    }

    /// The ranges that hold a table's log of these epochs, its bulks included.
    pub fn log_ranges(
        &self,
        table: RelationId,
        after: Epoch,
        through: Epoch,
    ) -> Result<Vec<KeyRange>> {
        let mut ranges = vec![range(table, after, through)];
        let mut cursor = self.cursor(&ranges[0], Direction::Forward);
        while let Some((key, value)) = cursor.next()? {
            if decode_key(key)?.1 == BULK {
                ranges.push(BulkId::decode(value)?.range(table));
            }
        }
        Ok(ranges)
    }
}

impl LogReader {
    fn read_more(&mut self) -> Result<()> {
        let (bulk_epoch, range) = match &mut self.bulk {
            Some((epoch, range)) => (Some(*epoch), range),
            None => (None, &mut self.entries),
        };
        let (mut cursor, mut bytes) = (self.snapshot.cursor(range, Direction::Forward), 0);
        while let Some((key, value)) = cursor.next()? {
            let (epoch, number) = decode_key(key)?;
            bytes += value.len();
            if number == BULK || bytes >= READ_BYTES {
                range.start = keys::successor(key);
            }
            if number == BULK {
                self.bulk = Some((epoch, BulkId::decode(value)?.range(self.relation)));
                return Ok(());
            }
            self.ready.push_back((bulk_epoch.unwrap_or(epoch), value.to_vec().into()));
            if bytes >= READ_BYTES {
                return Ok(());
            }
        }
        range.start = range.end.clone();
        self.bulk = None;
        Ok(())
    }
}

impl Iterator for LogReader {
    type Item = Result<(Epoch, Changes)>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty()
            && (self.bulk.is_some() || self.entries.start < self.entries.end)
        {
            if let Err(error) = self.read_more() {
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
