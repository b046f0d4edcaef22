//! The key space of both stores. Integers are big-endian.
//!
//! ```text
//! 0         kind    id      a catalog entry, or the record of a job's checkpoint
//! 0         0xFFFF  tag     the last epoch, the timeline, or the locale
//! relation  vnode   key     a row (vnodes are below 0x8000)
//! relation  0xFFFF  tag …   a record about the relation: its row count, its errors, its change
//! log…
//! ```
//!
//! All keys of a relation share their first four bytes, so one range deletion drops the relation.
//! The values under relation 0 are JSON.

use super::{Bytes, damaged};
use crate::catalog::{
    DatabaseId, EntryId, ExtensionId, FragmentId, RoleId, SchemaId, SecretId, SourceId, Vnode,
};
use crate::config::MAX_VNODE_COUNT;
use crate::error::Result;
use crate::plan::{RelationId, StorageKey};
use crate::types::{Datum, SortOrder, TypeId, key};

const CATALOG: RelationId = RelationId(0);
/// Records about a relation are stored under this vnode number, which no real vnode has.
const RECORDS: Vnode = Vnode(u16::MAX);
/// The `kind` of checkpoint records. It is above the kinds of all catalog entries.
const JOB_RECORDS: Vnode = Vnode(0x100);
/// Every key begins with a header: four bytes for the relation and two for the vnode.
pub const HEADER_BYTES: usize = 6;

/// The keys from `start` up to but excluding `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Bytes,
    pub end: Bytes,
}

impl KeyRange {
    pub fn intersection(&self, other: &Self) -> Self {
        let start = (&self.start).max(&other.start);
        Self { start: start.clone(), end: (&self.end).min(&other.end).max(start).clone() }
    }

    /// Removes `inner`, which lies within this range, and returns the parts before and after it.
    pub fn without(self, inner: &Self) -> [Self; 2] {
        [
            Self { start: self.start, end: inner.start.clone() },
            Self { start: inner.end.clone(), end: self.end },
        ]
    }
}

/// The range of all keys. It can have an end because relation ids never reach `u32::MAX`.
pub fn everything() -> KeyRange {
    KeyRange { start: Bytes::new(), end: Bytes::from_slice(&u32::MAX.to_be_bytes()) }
}

/// Builds the whole stored key of a row, which is also the row's locator.
#[inline]
pub fn stored(relation: RelationId, vnode: Vnode, key: &[u8]) -> Bytes {
    let (mut inline, header) = ([0; 24], header_bytes(relation, vnode));
    let length = HEADER_BYTES + key.len();
    let Some(suffix) = inline.get_mut(HEADER_BYTES..length) else {
        return Bytes::from_vec([&header, key].concat());
    };
    suffix.copy_from_slice(key);
    inline[..HEADER_BYTES].copy_from_slice(&header);
    Bytes::from_buf_and_len(inline, length)
}

#[inline]
pub fn header_bytes(relation: RelationId, vnode: Vnode) -> [u8; HEADER_BYTES] {
    let ([a, b, c, d], [e, f]) = (relation.0.to_be_bytes(), vnode.0.to_be_bytes());
    [a, b, c, d, e, f]
}

/// Builds the locator of a table's row from the values of its key. `buffer` is scratch space.
#[inline]
pub fn locator<'a>(
    table: RelationId,
    storage_key: &StorageKey,
    values: impl Iterator<Item = (&'a Datum, SortOrder)>,
    buffer: &mut Vec<u8>,
) -> Bytes {
    buffer.clear();
    put_locator(table, storage_key, values, buffer);
    Bytes::from_slice(buffer)
}

/// Appends what [`locator`] returns.
#[inline]
pub fn put_locator<'a>(
    table: RelationId,
    storage_key: &StorageKey,
    values: impl Iterator<Item = (&'a Datum, SortOrder)>,
    out: &mut Vec<u8>,
) {
    let [a, b, c, d] = table.0.to_be_bytes();
    out.extend_from_slice(&[a, b, c, d, 0, 0]);
    let (start, mut hashed_end) = (out.len(), out.len());
    for (place, (value, order)) in values.enumerate() {
        key::encode(value, order, out);
        if Some(place) < storage_key.hashed_values {
            hashed_end = out.len();
        }
    }
    let vnode = Vnode::of(&out[start..hashed_end], storage_key.vnode_count);
    out[start - size_of::<Vnode>()..start].copy_from_slice(&vnode.0.to_be_bytes());
}

/// Checks that a key which was read from disk has a header, as [`vnode`] and [`suffix`] require.
#[inline]
pub fn checked(stored: &[u8]) -> Result<&[u8]> {
    if stored.len() >= HEADER_BYTES { Ok(stored) } else { Err(damaged("key")) }
}

#[inline]
pub fn relation(stored: &[u8]) -> RelationId {
    RelationId(u32::from_be_bytes([stored[0], stored[1], stored[2], stored[3]]))
}

#[inline]
pub fn vnode(stored: &[u8]) -> Vnode {
    Vnode(u16::from_be_bytes([stored[4], stored[5]]))
}

/// The key's header as a number. Keys with different headers sort as these numbers do.
#[inline]
pub fn header(key: &[u8]) -> u64 {
    match key.first_chunk::<HEADER_BYTES>() {
        Some(&[a, b, c, d, e, f]) => u64::from_be_bytes([0, 0, a, b, c, d, e, f]),
        None => (leading_bytes(key) >> 80) as u64,
    }
}

/// The eight bytes after a key's header as a number, padded with zeros. Keys with one header and
/// different numbers sort as these numbers do, which settles most comparisons without `memcmp`.
#[inline]
pub fn suffix_word(key: &[u8]) -> u64 {
    const END: usize = HEADER_BYTES + size_of::<u64>();
    let within = &key[..key.len().min(END)];
    match within.last_chunk() {
        Some(last) => u64::from_be_bytes(*last) << (8 * (END - within.len())),
        None => (leading_bytes(key) >> 16) as u64,
    }
}

/// The part of a stored key that follows its header.
#[inline]
pub fn suffix(stored: &[u8]) -> &[u8] {
    &stored[HEADER_BYTES..]
}

/// The range of a relation's rows.
pub fn relation_range(relation: RelationId) -> KeyRange {
    let end = Vnode(MAX_VNODE_COUNT as u16);
    KeyRange { start: stored(relation, Vnode::FIRST, &[]), end: stored(relation, end, &[]) }
}

/// The range of everything that is stored for a relation: its rows and the records about it.
pub fn footprint(relation: RelationId) -> KeyRange {
    KeyRange { start: stored(relation, Vnode::FIRST, &[]), end: stored(relation, RECORDS, &[0xFF]) }
}

/// The range of one vnode's rows from `from` up to but excluding `to`, or to the vnode's end.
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

/// The least key that is greater than all keys with this prefix. There is none if the prefix
/// consists only of 0xFF bytes.
pub fn prefix_end(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|byte| *byte != u8::MAX)?;
    let mut end = prefix[..=last].to_vec();
    end[last] += 1;
    Some(end)
}

/// The first 16 bytes of a key as a number. Sorting by it first settles most comparisons without a
/// call to `memcmp` or a pointer to follow.
#[inline]
pub fn leading_bytes(key: &[u8]) -> u128 {
    // Two overlapping words cover a key of any length, without a call to `memcpy`.
    let key = &key[..key.len().min(16)];
    let unused_bits = 8 * (16 - key.len() as u32);
    if let Some((first, last)) = key.first_chunk().zip(key.last_chunk()) {
        let (first, last) = (u64::from_be_bytes(*first), u64::from_be_bytes(*last));
        u128::from(first) << 64 | u128::from(last) << unused_bits
    } else if let Some((first, last)) = key.first_chunk().zip(key.last_chunk()) {
        let (first, last) = (u32::from_be_bytes(*first), u32::from_be_bytes(*last));
        u128::from(first) << 96 | u128::from(last) << unused_bits
    } else {
        let bytes = key.iter().zip([24, 16, 8]).map(|(byte, shift)| u32::from(*byte) << shift);
        u128::from(bytes.sum::<u32>()) << 96
    }
}

/// A key for an overlay that is never written to a store, and whose keys belong to no relation.
/// The header keeps arbitrary bytes within [`everything`], and [`suffix`] removes it.
pub fn temporary(key: &[u8]) -> Bytes {
    stored(CATALOG, Vnode::FIRST, key)
}

/// The [`temporary`] keys from `from` up to but excluding `to`. None means that there is no end.
pub fn temporary_range(from: &[u8], to: Option<&[u8]>) -> KeyRange {
    vnode_range(CATALOG, Vnode::FIRST, from, to)
}

/// The key of the record about a relation that has this tag.
pub fn record(relation: RelationId, tag: u8) -> Bytes {
    stored(relation, RECORDS, &[tag])
}

/// The range of a relation's records that have this tag.
pub fn records(relation: RelationId, tag: u8) -> KeyRange {
    KeyRange { start: record(relation, tag), end: record(relation, tag + 1) }
}

/// Returns the range of a view's errors, whose keys and values `stream::failures` describes.
pub fn errors(view: RelationId) -> KeyRange {
    records(view, b'e')
}

pub fn copy_progress(table: RelationId) -> Bytes {
    record(table, b'f')
}

pub fn last_epoch() -> Bytes {
    record(CATALOG, b'E')
}

pub fn locale() -> Bytes {
    record(CATALOG, b'U')
}

pub fn timeline() -> Bytes {
    record(CATALOG, b'T')
}

pub fn job_record(job: RelationId) -> Bytes {
    stored(CATALOG, JOB_RECORDS, &job.0.to_be_bytes())
}

pub fn job_records() -> KeyRange {
    vnode_range(CATALOG, JOB_RECORDS, &[], None)
}

/// A key that never has a value, so deleting it is a write that changes nothing.
pub fn unused() -> Bytes {
    record(CATALOG, 0)
}

pub fn catalog_entry(id: EntryId) -> Bytes {
    let (kind, id) = match id {
        EntryId::System => (0, 0),
        EntryId::SessionDefaults => (0, 1),
        EntryId::Schema(id) => (1, id.0),
        EntryId::Type(id) => (11, id.0),
        EntryId::Function(id) => (20, id.0),
        EntryId::Relation(id) => (2, id.0),
        EntryId::Extension(id) => (14, id.0),
        EntryId::Job(id) => (3, id.0),
        EntryId::EndedJob(id) => (4, id.0),
        EntryId::Fragment(id) => (5, id.0),
        EntryId::Mapping(id) => (6, id.0),
        EntryId::Role(id) => (7, id.0),
        EntryId::Database(DatabaseId::FIRST) => (8, 0),
        EntryId::Database(id) => (8, id.0),
        EntryId::Source(id) => (9, id.0),
        EntryId::Secret(id) => (10, id.0),
    };
    stored(CATALOG, Vnode(kind), &id.to_be_bytes())
}

/// The inverse of [`catalog_entry`].
pub fn entry_id(key: &[u8]) -> Option<EntryId> {
    let id = u32::from_be_bytes(*key.last_chunk()?);
    let candidates = [
        EntryId::System,
        EntryId::SessionDefaults,
        EntryId::Schema(SchemaId(id)),
        EntryId::Type(TypeId(id)),
        EntryId::Function(crate::catalog::FunctionId(id)),
        EntryId::Relation(RelationId(id)),
        EntryId::Extension(ExtensionId(id)),
        EntryId::Job(RelationId(id)),
        EntryId::EndedJob(RelationId(id)),
        EntryId::Fragment(FragmentId(id)),
        EntryId::Mapping(FragmentId(id)),
        EntryId::Role(RoleId(id)),
        EntryId::Database(DatabaseId::FIRST),
        EntryId::Database(DatabaseId(id)),
        EntryId::Source(SourceId(id)),
        EntryId::Secret(SecretId(id)),
    ];
    candidates.into_iter().find(|candidate| *catalog_entry(*candidate) == *key)
}

pub fn job_entries() -> KeyRange {
    let [start, end] = [0, u32::MAX].map(|id| catalog_entry(EntryId::Job(RelationId(id))));
    KeyRange { start, end }
}

pub fn catalog_range() -> KeyRange {
    relation_range(CATALOG)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leading_bytes_of_a_key_of_any_length_are_padded_with_zeros() {
        let key = Vec::from_iter(200..220);
        for length in 0..key.len() {
            let padded = std::array::from_fn(|at| if at < length { key[at] } else { 0 });
            assert_eq!(leading_bytes(&key[..length]), u128::from_be_bytes(padded));
        }
    }
}
