//! The layout of change logs. A relation's log is stored among the records about the relation,
//! under these keys:
//!
//! ```text
//! 'l'  epoch  number     a block of the epoch's changes
//! 'l'  epoch  BULK       the id of a bulk that holds the epoch's changes
//! 'b'  id     number     a block of a bulk
//! ```
//!
//! A large transaction writes its changes to SST files before its epoch is known. Their blocks are
//! therefore keyed by a random id and are called a *bulk*. The epoch's entry only names it.
//!
//! A block never ends between two changes of the same key. So after any block the relation is in a
//! state that it could have been in, and a follower may apply a long log in pieces.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bytes, KeyRange, Write, damaged, keys};
use crate::error::Result;
use crate::plan::RelationId;

/// Writers end a block at the first opportunity after it has reached this size.
pub const BLOCK_BYTES: usize = 64 << 10;
const ENTRY_TAG: u8 = b'l';
const BULK_TAG: u8 = b'b';
/// The block number that marks an entry as a reference to a bulk.
pub const BULK: u32 = u32::MAX;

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

    /// The log entry which says that this bulk holds the relation's changes in `epoch`.
    pub fn entry(self, relation: RelationId, epoch: Epoch) -> Write {
        (block_key(relation, epoch, BULK), Some(Bytes::from_slice(&self.0.to_be_bytes())))
    }

    /// Decodes the value that [`Self::entry`] writes.
    pub fn decode(value: &[u8]) -> Result<Self> {
        value.try_into().map(|id| Self(u64::from_be_bytes(id))).map_err(|_| damaged("change log"))
    }

    /// The bulk to which the key of a block belongs.
    pub fn of_block(key: &[u8]) -> Result<Self> {
        split_key(key).map(|(id, _)| Self(id))
    }

    pub fn range(self, relation: RelationId) -> KeyRange {
        KeyRange { start: self.block_key(relation, 0), end: self.block_key(relation, u32::MAX) }
    }
}

pub fn block_key(relation: RelationId, epoch: Epoch, number: u32) -> Bytes {
    key(relation, ENTRY_TAG, epoch.0, number)
}

/// The range of the entries of the epochs after `after`, up to and including `through`.
pub fn range(relation: RelationId, after: Epoch, through: Epoch) -> KeyRange {
    let [start, end] = [after, through].map(|epoch| block_key(relation, epoch.next(), 0));
    KeyRange { start, end }
}

/// The entries of all epochs.
pub fn all_entries(relation: RelationId) -> KeyRange {
    keys::records(relation, ENTRY_TAG)
}

/// The blocks of all bulks.
pub fn all_bulks(relation: RelationId) -> KeyRange {
    keys::records(relation, BULK_TAG)
}

/// The epoch and the block number in the key of an entry.
pub fn decode_key(key: &[u8]) -> Result<(Epoch, u32)> {
    split_key(key).map(|(epoch, number)| (Epoch(epoch), number))
}

fn key(relation: RelationId, tag: u8, major: u64, minor: u32) -> Bytes {
    let mut key = keys::record(relation, tag);
    key.extend_from_slice(&major.to_be_bytes());
    key.extend_from_slice(&minor.to_be_bytes());
    key
}

fn split_key(key: &[u8]) -> Result<(u64, u32)> {
    let after_tag = key.get(keys::HEADER_BYTES + 1..);
    let parts = after_tag.and_then(<[u8]>::split_first_chunk);
    let parts = parts.and_then(|(major, minor)| Some((*major, minor.try_into().ok()?)));
    let parts = parts.map(|(major, minor)| (u64::from_be_bytes(major), u32::from_be_bytes(minor)));
    // No epoch or id is this large, and callers add to them.
    parts.filter(|(major, _)| *major <= i64::MAX as u64).ok_or_else(|| damaged("change log"))
}
