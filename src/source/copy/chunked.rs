//! A first copy in chunks, each of which is committed with the key at which the next begins.
//!
//! The stream's changes are applied from the start, as upserts. The invariant is that every stored
//! row is as of the source's position. A chunk lands only once the stream has passed its snapshot,
//! so the stream has already brought every later change that it knows of. The chunk then adds just
//! the rows that are absent, except those that a transaction after its snapshot has removed.
//!
//! An update of a row that is not here yet may leave out its TOASTed values. The row is stored with
//! gaps, which its chunk fills. A new key can move a row behind the copy, so the rows that still
//! have gaps at the end are fetched by key.

use std::sync::Arc;

use foldhash::HashSet;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::chunk::Key;
use super::{Chunk, Landing, Request};
use crate::epoch::{Commit, Snapshot, TableRows, TableWrites};
use crate::error::Result;
use crate::format::{CopyProgress, RowWrite, RowWrites, keys};
use crate::remote::Xid;
use crate::source::column_type::LocalType;
use crate::source::row_codec::{RowCodec, fill_gaps, is_gap};
use crate::storage::OpenScan;
use crate::types::TimeZone;

/// Beyond this many, only the transactions that removed keys are remembered.
const MAX_REMOVED_KEYS: usize = 100_000;
const MAX_FETCHED_KEYS: usize = 1_000;
const FILTER_WORDS: usize = 1 << 16;

pub struct ChunkedCopy {
    progress: CopyProgress,
    /// A Bloom filter of the keys that the stream has written, which spares a chunk looking up all
    /// the others. It is `None` if the copy was resumed, and any key may have been written.
    written: Option<Vec<u64>>,
    /// The hashes of removed keys, until a snapshot sees the transaction that removed each.
    removed: Vec<(Xid, u128)>,
    /// The transactions whose removals are not in `removed`. A chunk must see them all.
    untracked: Vec<Xid>,
    may_have_gaps: bool,
}

impl ChunkedCopy {
    /// An extension's type has its operators outside `pg_catalog`, and a domain over an enum has
    /// none, so the upstream could not compare such keys.
    pub fn suits(codec: &RowCodec) -> bool {
        let origin = &codec.origin;
        let key = origin.columns.iter().filter(|column| origin.key.contains(&column.local));
        let mut key = key.filter_map(|it| {
            Some((
                &codec.relation.columns[usize::from(it.local.0)],
                origin.shape.column(it.number)?,
            ))
        });
        !codec.is_bag()
            && key.all(|(local, column)| match LocalType::beneath(local, &column.base) {
                LocalType::BuiltIn(..) => true,
                LocalType::Enum { .. } => column.type_oid == column.base.oid,
                LocalType::Citext { .. } | LocalType::Unknown => false,
            })
    }

    /// The table must be empty.
    pub fn begin(progress: CopyProgress) -> Self {
        Self {
            written: Some(vec![0; FILTER_WORDS]),
            may_have_gaps: false,
            ..Self::resume(progress)
        }
    }

    pub fn resume(progress: CopyProgress) -> Self {
        Self {
            progress,
            written: None,
            removed: Vec::new(),
            untracked: Vec::new(),
            may_have_gaps: true,
        }
    }

    pub fn note_written(&mut self, locator: &[u8], has_gaps: bool) {
        self.may_have_gaps |= has_gaps;
        if let Some(filter) = &mut self.written {
            let (word, bits) = filter_bits(locator);
            filter[word] |= bits;
        }
    }

    pub fn note_removed(&mut self, locator: &[u8], xid: Xid) {
        match self.removed.len() < MAX_REMOVED_KEYS {
            true => self.removed.push((xid, xxh3_128(locator))),
            false => self.note_untracked(xid),
        }
    }

    /// Notes a transaction that has removed unknown keys, as TRUNCATE does.
    pub fn note_untracked(&mut self, xid: Xid) {
        if self.untracked.last() != Some(&xid) {
            self.untracked.push(xid);
        }
    }

    /// This is for a copy without a reader. The next reader's snapshots will see all removals so
    /// far.
    pub fn forget_removals(&mut self) {
        (self.removed, self.untracked) = Default::default();
    }

    /// Returns what a new reader must read, or `None` if the table is complete.
    pub fn next_request(&mut self, codec: &RowCodec, stored: &Snapshot) -> Result<Option<Request>> {
        if !self.progress.is_scanned {
            return Ok(Some(Request::After(self.progress.last_key.clone())));
        }
        let keys = if self.may_have_gaps { keys_with_gaps(codec, stored)? } else { Vec::new() };
        Ok((!keys.is_empty()).then_some(Request::Keys(keys)))
    }

    pub fn land(
        &mut self,
        chunk: &Chunk,
        codec: &mut RowCodec,
        stored: &Snapshot,
    ) -> Result<Landing> {
        self.untracked.retain(|xid| !chunk.snapshot.sees(*xid));
        self.removed.retain(|(xid, _)| !chunk.snapshot.sees(*xid));
        if !self.untracked.is_empty() {
            return Ok(Landing::ReadAgain(Commit::default()));
        }
        let removed: HashSet<_> = self.removed.iter().map(|(_, hash)| *hash).collect();
        let (mut writes, mut row) = (RowWrites::default(), codec.missing().clone());
        for body in chunk.bodies() {
            codec.read_copied(body, &mut row)?;
            let key = codec.locator(&row);
            if !removed.is_empty() && removed.contains(&xxh3_128(&key)) {
                continue;
            }
            let old = if self.may_be_stored(&key) { stored.store.get(&key)? } else { None };
            let new = match old.as_ref().map(|old| codec.decode(old)).transpose()? {
                None => codec.encode(&mut row)?,
                Some(mut newer) if newer.iter().any(is_gap) => {
                    fill_gaps(&mut newer, &row);
                    codec.encode(&mut newer)?
                }
                Some(_) => continue,
            };
            writes.push(RowWrite { key, old, new: Some(new) }.borrowed());
        }
        if !self.progress.is_scanned {
            self.progress.advance(chunk.count, chunk.total, chunk.is_last);
            self.progress.last_key.clone_from(&chunk.last_key);
        }
        let (table, made) = (codec.table(), writes.len() as u64);
        let commit = Commit {
            tables: vec![TableWrites {
                leaves: Vec::new(),
                table,
                truncate: false,
                rows: TableRows::Held(Arc::new(writes)),
                made,
            }],
            records: vec![(table, self.progress.write(table)?)],
            ..Commit::default()
        };
        Ok(if chunk.is_last { Landing::ReadAgain(commit) } else { Landing::Progress(commit) })
    }

    fn may_be_stored(&self, locator: &[u8]) -> bool {
        let (word, bits) = filter_bits(locator);
        self.written.as_ref().is_none_or(|filter| filter[word] & bits == bits)
    }
}

/// Returns a word of the filter, and two bits within it.
fn filter_bits(locator: &[u8]) -> (usize, u64) {
    let hash = xxh3_64(locator);
    ((hash >> 12) as usize % FILTER_WORDS, 1 << (hash & 63) | 1 << (hash >> 6 & 63))
}

fn keys_with_gaps(codec: &RowCodec, stored: &Snapshot) -> Result<Vec<Key>> {
    let scan = OpenScan::new(stored.store.clone(), vec![keys::relation_range(codec.table())]);
    let (mut keys, utc) = (Vec::new(), TimeZone::utc());
    while keys.len() < MAX_FETCHED_KEYS
        && scan.next(|_, value| {
            let row = codec.decode(value)?;
            let key =
                codec.origin.key.iter().map(|column| row[usize::from(column.0)].to_text(&utc));
            keys.extend(row.iter().any(is_gap).then(|| key.collect()));
            Ok(())
        })?
    {}
    Ok(keys)
}
