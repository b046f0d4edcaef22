//! The key space of both stores. Integers are big-endian.
//!
//! ```text
//! 0         kind    id      a catalog entry, or the record of a job's checkpoint
//! 0         0xFFFF  tag     the last epoch, or the timeline
//! relation  vnode   key     a row (vnodes are below 0x8000)
//! relation  0xFFFF  tag …   a record about the relation: its row count, its errors, its change log…
//! ```
//!
//! All that belongs to a relation shares its first four bytes, so one range deletion drops it. The
//! values of relation 0 are JSON.

use super::Bytes;
use crate::catalog::{EntryId, FragmentId, RoleId, SchemaId, Vnode};
use crate::config::MAX_VNODE_COUNT;
use crate::plan::RelationId;

const CATALOG: RelationId = RelationId(0);
const RECORDS: Vnode = Vnode(u16::MAX);
/// The kind that follows those of the catalog's entries.
const JOB_RECORDS: Vnode = Vnode(0x100);
pub(super) const HEADER_BYTES: usize = 6;

/// From `start` up to but excluding `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Bytes,
    pub end: Bytes,
}

impl KeyRange {
    /// The parts before and after a range that lies within this one.
    pub fn without(self, inner: &Self) -> [Self; 2] {
        [
            Self { start: self.start, end: inner.start.clone() },
            Self { start: inner.end.clone(), end: self.end },
        ]
    }
}

/// Relation ids never reach `u32::MAX`.
pub fn everything() -> KeyRange {
    KeyRange { start: Bytes::new(), end: Bytes::from_slice(&u32::MAX.to_be_bytes()) }
}

/// The whole key of a row, which is also its locator.
pub fn stored(relation: RelationId, vnode: Vnode, key: &[u8]) -> Bytes {
    let mut stored = Bytes::with_capacity(HEADER_BYTES + key.len());
    stored.extend_from_slice(&relation.0.to_be_bytes());
    stored.extend_from_slice(&vnode.0.to_be_bytes());
    stored.extend_from_slice(key);
    stored
}

pub fn vnode(stored: &[u8]) -> Vnode {
    Vnode(u16::from_be_bytes([stored[4], stored[5]]))
}

/// The relation and the vnode, as a number that orders keys as far as they go.
#[inline]
pub(super) fn header(key: &[u8]) -> u64 {
    match key.first_chunk::<HEADER_BYTES>() {
        Some(&[a, b, c, d, e, f]) => u64::from_be_bytes([0, 0, a, b, c, d, e, f]),
        None => (leading_bytes(key) >> 80) as u64,
    }
}

/// The key within its vnode.
pub fn suffix(stored: &[u8]) -> &[u8] {
    &stored[HEADER_BYTES..]
}

/// A relation's rows.
pub fn relation_range(relation: RelationId) -> KeyRange {
    let end = Vnode(MAX_VNODE_COUNT as u16);
    KeyRange { start: stored(relation, Vnode::FIRST, &[]), end: stored(relation, end, &[]) }
}

/// A relation's rows and the records about it.
pub fn footprint(relation: RelationId) -> KeyRange {
    KeyRange { start: stored(relation, Vnode::FIRST, &[]), end: stored(relation, RECORDS, &[0xFF]) }
}

/// The rows of one vnode from `from` up to `to`, or to the vnode's end.
pub fn vnode_range(relation: RelationId, vnode: Vnode, from: &[u8], to: Option<&[u8]>) -> KeyRange {
    let end = match to {
        Some(to) => stored(relation, vnode, to),
        None => stored(relation, Vnode(vnode.0 + 1), &[]),
    };
    KeyRange { start: stored(relation, vnode, from), end }
}

/// The least key that is greater than `key`.
pub fn successor(key: &[u8]) -> Bytes {
    key.iter().copied().chain([0]).collect()
}

/// The least key above all that begin with `prefix`, if there is one.
pub fn prefix_end(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|byte| *byte != u8::MAX)?;
    let mut end = prefix[..=last].to_vec();
    end[last] += 1;
    Some(end)
}

/// Orders keys as their first 16 bytes do, without a call or a pointer to follow.
#[inline]
pub fn leading_bytes(key: &[u8]) -> u128 {
    let mut leading = [0; 16];
    let length = key.len().min(leading.len());
    leading[..length].copy_from_slice(&key[..length]);
    u128::from_be_bytes(leading)
}

pub(super) fn record(relation: RelationId, tag: u8) -> Bytes {
    stored(relation, RECORDS, &[tag])
}

/// All of a relation's records with one tag.
pub(super) fn records(relation: RelationId, tag: u8) -> KeyRange {
    KeyRange { start: record(relation, tag), end: record(relation, tag + 1) }
}

pub(super) fn last_epoch() -> Bytes {
    record(CATALOG, b'E')
}

pub(super) fn timeline() -> Bytes {
    record(CATALOG, b'T')
}

pub(super) fn job_record(job: RelationId) -> Bytes {
    stored(CATALOG, JOB_RECORDS, &job.0.to_be_bytes())
}

pub(super) fn job_records() -> KeyRange {
    vnode_range(CATALOG, JOB_RECORDS, &[], None)
}

/// Never has a value.
pub(super) fn unused() -> Bytes {
    record(CATALOG, 0)
}

pub(super) fn catalog_entry(id: EntryId) -> Bytes {
    let (kind, id) = match id {
        EntryId::System => (0, 0),
        EntryId::Schema(id) => (1, id.0),
        EntryId::Relation(id) => (2, id.0),
        EntryId::Job(id) => (3, id.0),
        EntryId::EndedJob(id) => (4, id.0),
        EntryId::Fragment(id) => (5, id.0),
        EntryId::Mapping(id) => (6, id.0),
        EntryId::Role(id) => (7, id.0),
        EntryId::Database => (8, 0),
    };
    stored(CATALOG, Vnode(kind), &id.to_be_bytes())
}

/// The inverse of [`catalog_entry`].
pub(super) fn entry_id(key: &[u8]) -> Option<EntryId> {
    let id = u32::from_be_bytes(*key.last_chunk()?);
    let candidates = [
        EntryId::System,
        EntryId::Schema(SchemaId(id)),
        EntryId::Relation(RelationId(id)),
        EntryId::Job(RelationId(id)),
        EntryId::EndedJob(RelationId(id)),
        EntryId::Fragment(FragmentId(id)),
        EntryId::Mapping(FragmentId(id)),
        EntryId::Role(RoleId(id)),
        EntryId::Database,
    ];
    candidates.into_iter().find(|candidate| *catalog_entry(*candidate) == *key)
}

pub(super) fn job_entries() -> KeyRange {
    let [start, end] = [0, u32::MAX].map(|id| catalog_entry(EntryId::Job(RelationId(id))));
    KeyRange { start, end }
}

pub(super) fn catalog_range() -> KeyRange {
    relation_range(CATALOG)
}
