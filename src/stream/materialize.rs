//! The end of a job: turning its last fragment's changes into the view's stored rows.

use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::storage::{Bytes, RowWrite, StoreSnapshot, Write, bag, keys};
use crate::stream::Change;
use crate::types::{SortOrder, key, row};

pub struct Materialize<'a> {
    pub view: RelationId,
    pub key: &'a [(usize, SortOrder)],
    /// With one row to a key, the changes say all that is stored under it, so nothing is read.
    pub is_unique: bool,
}

/// An encoded row and its count.
type Entry<'a> = (&'a [u8], i64);

impl Materialize<'_> {
    /// Appends the view's writes in key order, and hands each key's net change to `changed`.
    pub fn apply(
        &self,
        changes: Vec<Change>,
        snapshot: &StoreSnapshot,
        writes: &mut Vec<Write>,
        mut changed: Option<&mut Vec<RowWrite>>,
    ) -> Result<()> {
        let mut encoded = self.encode(changes);
        encoded.sort_unstable();
        let mut net = Vec::new();
        for same_key in encoded.chunk_by(|a, b| a.0 == b.0) {
            net.clear();
            net.extend(same_key.iter().map(|(_, row, count)| (row.as_slice(), *count)));
            consolidate(&mut net);
            if net.is_empty() {
                continue;
            }
            let key = &same_key[0].0;
            writes.push((key.clone(), self.merge(key, &net, snapshot)?));
            if let Some(changed) = &mut changed {
                let (old, new) = (bag_of(&net, -1), bag_of(&net, 1));
                changed.push(RowWrite { key: key.clone(), old, new });
            }
        }
        Ok(())
    }

    fn encode(&self, changes: Vec<Change>) -> Vec<(Bytes, Bytes, i64)> {
        let mut scratch = Vec::new();
        let encode = |change: Change| {
            scratch.clear();
            for (column, order) in self.key {
                key::encode(&change.row[*column], *order, &mut scratch);
            }
            let key = keys::stored(self.view, change.vnode, &scratch);
            scratch.clear();
            row::encode(&change.row, &mut scratch);
            (key, Bytes::from_slice(&scratch), change.count)
        };
        changes.into_iter().map(encode).collect()
    }

    /// What is stored under `key` once `net` is applied.
    fn merge(
        &self,
        key: &[u8],
        net: &[Entry<'_>],
        snapshot: &StoreSnapshot,
    ) -> Result<Option<Bytes>> {
        if self.is_unique {
            return match net {
                [(_, 1 | -1)] | [(_, 1), (_, -1)] | [(_, -1), (_, 1)] => Ok(bag_of(net, 1)),
                _ => Err(Error::internal("two rows of a view have one unique key")),
            };
        }
        let stored = snapshot.get(key)?.unwrap_or_default();
        let mut entries = bag::entries(&stored).collect::<Result<Vec<_>>>()?;
        entries.extend(net);
        entries.sort_unstable();
        consolidate(&mut entries);
        if entries.iter().any(|(_, count)| *count < 0) {
            return Err(Error::internal("a row was retracted from a view that does not hold it"));
        }
        Ok(bag_of(&entries, 1))
    }
}

/// Sums the counts of equal neighbours, and drops those that come to zero.
fn consolidate(entries: &mut Vec<Entry<'_>>) {
    entries.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
        next.0 == kept.0
    });
    entries.retain(|(_, count)| *count != 0);
}

/// The entries whose count has this sign.
fn bag_of(entries: &[Entry<'_>], sign: i64) -> Option<Bytes> {
    let mut bag = Bytes::new();
    for (row, count) in entries.iter().filter(|(_, count)| count.signum() == sign) {
        bag::push(&mut bag, row, count.unsigned_abs());
    }
    (!bag.is_empty()).then_some(bag)
}
