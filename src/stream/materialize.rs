//! The end of a job: turning its last fragment's changes into the view's stored rows.

use super::State;
use super::parcel::consolidate;
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::format::changes::{self, CountedRecord};
use crate::format::{Bytes, bag, keys};
use crate::plan::RelationId;
use crate::storage::Writes;
use crate::types::{Datum, SortOrder, key, row};

#[derive(Clone, Copy)]
pub struct Materialize<'a> {
    pub view: RelationId,
    pub key: &'a [(usize, SortOrder)],
    /// With one row to a key, the changes say all that is stored under it, so nothing is read.
    pub is_unique: bool,
}

impl Materialize<'_> {
    /// Makes a record of the stored key, a bag of one row, and the key's length. Such records sort
    /// by their keys, of which none begins another.
    pub fn encode(&self, vnode: Vnode, row: &[Datum], record: &mut Vec<u8>) {
        record.extend_from_slice(&keys::stored(self.view, vnode, &[]));
        self.key.iter().for_each(|(column, order)| key::encode(&row[*column], *order, record));
        let key_bytes = record.len();
        row::put_varint(1, record);
        row::encode(row, record);
        changes::end_stored(key_bytes, record);
    }

    /// `records` are consolidated. What need not be read again goes straight to `finished`.
    pub fn apply(
        &self,
        records: &[CountedRecord<'_>],
        state: &mut State<'_>,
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

/// The key and the value in a record that [`Materialize::encode`] made.
fn split(record: &[u8]) -> (&[u8], &[u8]) {
    changes::split_stored(record).unwrap_or_default()
}

/// Cuts consolidated records into the runs of one key.
pub fn by_key<'a>(
    records: &'a [CountedRecord<'a>],
) -> impl Iterator<Item = (&'a [u8], &'a [CountedRecord<'a>])> {
    records.chunk_by(|a, b| split(a.0).0 == split(b.0).0).map(|net| (split(net[0].0).0, net))
}

/// The encoded rows, without the count of one that is before each.
fn rows_of<'a>(records: &[CountedRecord<'a>]) -> impl Iterator<Item = CountedRecord<'a>> {
    records.iter().map(|(record, count)| (split(record).1.get(1..).unwrap_or_default(), *count))
}

fn bag_of(rows: Vec<CountedRecord<'_>>) -> Option<Bytes> {
    let mut bag = Bytes::new();
    rows.into_iter().for_each(|(row, count)| bag::push(&mut bag, row, count.unsigned_abs()));
    (!bag.is_empty()).then_some(bag)
}
