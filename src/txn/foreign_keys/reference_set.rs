//! A set of values of one foreign key. It spills when the memory for transactions runs out.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::Result;
use crate::format::{Bytes, keys};
use crate::memory::Claim;
use crate::spill::{Overlay, SpillLease};
use crate::types::{Datum, Row, row};

/// What a decoded reference takes in a map beside its values: the entry and its allocations.
const ENTRY_BYTES: usize = 160;

/// A map from the [`super::encode_reference`] of each reference to the reference.
pub struct References {
    overlay: Overlay,
    memory: Claim,
    lease: Arc<SpillLease>,
    /// It is reused to encode each reference.
    buffer: Vec<u8>,
}

/// The values of a foreign key's columns in one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub values: Row,
    /// The new values, if an UPDATE of the parent row has replaced `values`.
    pub successor: Option<Row>,
}

impl References {
    pub(super) fn new(lease: Arc<SpillLease>) -> Self {
        let (overlay, memory) = (Overlay::leased(lease.clone()), lease.claim());
        Self { overlay, memory, lease, buffer: Vec::new() }
    }

    /// Returns a new, empty set that belongs to the same transaction.
    pub fn sibling(&self) -> Self {
        Self::new(self.lease.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.overlay.is_empty()
    }

    pub fn insert(&mut self, encoded: Vec<u8>, reference: Reference) -> Result<()> {
        self.buffer.clear();
        row::encode(&reference.values, &mut self.buffer);
        reference.successor.iter().for_each(|values| row::encode(values, &mut self.buffer));
        let before = self.overlay.buffer_bytes();
        self.overlay.put(keys::temporary(&encoded), Some(Bytes::from_slice(&self.buffer)));
        // Half of a B-tree's slots are empty if its keys come in order, so growth counts twice.
        let grown = 2 * self.overlay.buffer_bytes().saturating_sub(before);
        if grown == 0 || self.memory.grow(grown) { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> Result<()> {
        self.overlay.spill()?;
        self.memory.release();
        Ok(())
    }

    pub fn get(&self, encoded: &[u8]) -> Result<Option<Cow<'_, Reference>>> {
        self.overlay.read(&keys::temporary(encoded), |value| decode(value).map(Cow::Owned))
    }

    /// Gives each reference once, with its encoding, in the order of the encodings.
    pub fn iter(&self) -> impl Iterator<Item = Result<(Vec<u8>, Reference)>> {
        let entry = |key: &[u8], value: &[u8]| Ok((keys::suffix(key).to_vec(), decode(value)?));
        self.overlay.scan(&keys::temporary_range(&[], None), entry)
    }
}

impl Reference {
    /// Estimates the size of the decoded reference. It assumes that the values' heap data is about
    /// as long as their encoding.
    pub fn memory_bytes(&self, encoded: &[u8]) -> usize {
        let rows = 1 + usize::from(self.successor.is_some());
        ENTRY_BYTES
            + encoded.len()
            + rows * (encoded.len() + self.values.len() * size_of::<Datum>())
    }
}

fn decode(mut value: &[u8]) -> Result<Reference> {
    let values = row::decode(&mut value)?;
    let successor = (!value.is_empty()).then(|| row::decode(&mut value)).transpose()?;
    Ok(Reference { values, successor })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::spill::SpillPool;
    use crate::storage::Store;
    use crate::txn::foreign_keys::encode_reference;

    #[test]
    fn a_value_is_there_once_as_last_inserted_whether_or_not_it_has_spilled() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let (mut set, mut model) =
            (References::new(SpillPool::new(store.scratch().clone()).lease()), BTreeMap::new());
        for step in 0..30 {
            let successor = (step % 2 == 0).then(|| vec![Datum::Int4(step)]);
            let reference = Reference { values: vec![Datum::Int4(step % 11)], successor };
            let encoded = vec![step as u8 % 11];
            set.insert(encoded.clone(), reference.clone()).unwrap();
            model.insert(encoded, reference);
            if step % 7 == 3 {
                set.spill().unwrap();
            }
            let all: Vec<_> = set.iter().map(Result::unwrap).collect();
            assert_eq!(all, Vec::from_iter(model.clone()));
            (0..12).for_each(|key| {
                assert_eq!(set.get(&[key]).unwrap().as_deref(), model.get(&vec![key]))
            });
        }
        let nulls = Reference { values: vec![Datum::Null; 5], successor: None };
        set.insert(encode_reference(&nulls.values), nulls.clone()).unwrap();
        set.spill().unwrap();
        assert_eq!(set.iter().last().unwrap().unwrap().1, nulls);
    }
}
