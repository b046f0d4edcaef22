//! Turns the changes that leave a job's last fragment into the view's stored rows.

use super::OperatorState;
use super::parcel::consolidate;
use super::picked::{Picks, Sources};
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::format::changes::{self, CountedRecord};
use crate::format::{Bytes, bag, keys};
use crate::plan::RelationId;
use crate::storage::Writes;
use crate::types::{SortOrder, key, row};

#[derive(Clone, Copy)]
pub struct Materialize<'a> {
    pub view: RelationId,
    pub key: &'a [(usize, SortOrder)],
    /// Whether a key has at most one row. The changes then determine the key's new value, so the
    /// old one is not read.
    pub is_unique: bool,
}

impl Materialize<'_> {
    /// Encodes a row as its stored key, a bag that holds the row once, and the key's length. No key
    /// is a prefix of another, so sorting these records sorts them by key.
    #[inline]
    pub fn encode(
        &self,
        vnode: Vnode,
        (picks, row): (&Picks<'_>, Sources<'_>),
        record: &mut Vec<u8>,
    ) {
        record.extend_from_slice(&keys::header_bytes(self.view, vnode));
        for (column, order) in self.key {
            key::encode(row.get(picks.column(*column)), *order, record);
        }
        let key_bytes = record.len();
        row::put_varint(1, record);
        picks.encode(row, record);
        changes::end_stored(key_bytes, record);
    }

    /// Applies consolidated `records` to the view's rows. A unique view never reads its writes
    /// back, so they go straight to `finished`. Other views write through `state`.
    pub fn apply(
        &self,
        records: &[CountedRecord<'_>],
        state: &mut OperatorState<'_>,
        finished: &mut Writes,
    ) -> Result<()> {
        if self.is_unique {
            for (key, net) in by_key(records) {
                let value = match net {
                    [(_, -1)] => None,
                    [(new, 1)] | [(new, 1), (_, -1)] | [(_, -1), (new, 1)] => Some(split(new).1),
                    _ => return Err(Error::internal("two rows of a view have one unique key")),
                };
                finished.push(key, value);
            }
            return Ok(());
        }
        let keys: Vec<_> = by_key(records).map(|(key, _)| Bytes::from_slice(key)).collect();
        let stored = state.read_keys(&keys, |value| Ok(Bytes::from_slice(value)))?;
        for ((key, stored), (_, net)) in keys.into_iter().zip(stored).zip(by_key(records)) {
            let stored = stored.unwrap_or_default();
            let mut rows = bag::entries(&stored).collect::<Result<Vec<_>>>()?;
            rows.extend(rows_of(net));
            consolidate(&mut rows);
            if rows.iter().any(|(_, count)| *count < 0) {
                return Err(Error::internal(
                    "a row was retracted from a view that does not hold it",
                ));
            }
            state.write(key, bag_of(rows));
        }
        Ok(())
    }
}

/// Returns the key and the value of a record that [`Materialize::encode`] made.
pub fn split(record: &[u8]) -> (&[u8], &[u8]) {
    changes::split_stored(record).expect("a view's record ends with its key's length")
}

/// Groups consolidated records by their stored key.
pub fn by_key<'a>(
    records: &'a [CountedRecord<'a>],
) -> impl Iterator<Item = (&'a [u8], &'a [CountedRecord<'a>])> {
    records.chunk_by(|a, b| split(a.0).0 == split(b.0).0).map(|net| (split(net[0].0).0, net))
}

/// Returns each record's encoded row, without the key and the bag's one-byte count.
fn rows_of<'a>(records: &[CountedRecord<'a>]) -> impl Iterator<Item = CountedRecord<'a>> {
    records.iter().map(|(record, count)| (&split(record).1[1..], *count))
}

fn bag_of(rows: Vec<CountedRecord<'_>>) -> Option<Bytes> {
    let mut bag = Bytes::new();
    rows.into_iter().for_each(|(row, count)| bag::push(&mut bag, row, count.unsigned_abs()));
    (!bag.is_empty()).then_some(bag)
}
