//! A set of values of one foreign key, which spills when the transaction's memory runs out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::iter;
use std::rc::Rc;

use super::shelves::{Shelf, Shelves};
use crate::error::Result;
use crate::storage::Claim;
use crate::types::{Datum, Row, row};

/// An entry of the map, and its allocations.
const ENTRY_BYTES: usize = 160;

/// By their [`super::encode_reference`].
pub struct References {
    held: BTreeMap<Vec<u8>, Reference>,
    spilled: Option<Shelf>,
    memory: Claim,
    shelves: Rc<Shelves>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub values: Row,
    /// What an update of the parent has made of them.
    pub successor: Option<Row>,
}

impl References {
    pub(super) fn new(shelves: Rc<Shelves>) -> Self {
        Self { held: BTreeMap::new(), spilled: None, memory: shelves.claim(), shelves }
    }

    /// An empty set of the same transaction.
    pub fn sibling(&self) -> Self {
        Self::new(self.shelves.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.spilled.is_none()
    }

    pub fn insert(&mut self, encoded: Vec<u8>, reference: Reference) -> Result<()> {
        let bytes = reference.memory_bytes(&encoded);
        if self.held.insert(encoded, reference).is_some() || self.memory.grow(bytes) {
            return Ok(());
        }
        self.spill()
    }

    fn spill(&mut self) -> Result<()> {
        let shelf = match &mut self.spilled {
            Some(shelf) => shelf,
            none => none.insert(self.shelves.add()?),
        };
        let mut entries = shelf.entries();
        for (encoded, Reference { values, successor }) in &self.held {
            let rows = iter::once(values).chain(successor);
            entries.put(&[encoded], |out| rows.for_each(|values| row::encode(values, out)));
        }
        shelf.write(entries)?;
        self.held.clear();
        self.memory.release();
        Ok(())
    }

    pub fn get(&self, encoded: &[u8]) -> Result<Option<Cow<'_, Reference>>> {
        match (self.held.get(encoded), &self.spilled) {
            (None, Some(shelf)) => {
                shelf.contents.read(encoded, |value| decode(value).map(Cow::Owned))
            }
            (held, _) => Ok(held.map(Cow::Borrowed)),
        }
    }

    /// Each once, and in order unless the set has spilled.
    pub fn iter(&self) -> impl Iterator<Item = Result<(Vec<u8>, Reference)>> {
        let mut cursor = self.spilled.as_ref().map(|shelf| shelf.contents.cursor(&[], None));
        let mut next_spilled = move || {
            while let Some(cursor) = &mut cursor
                && let Some((encoded, value)) = cursor.next()?
            {
                if !self.held.contains_key(encoded) {
                    return Ok(Some((encoded.to_vec(), decode(value)?)));
                }
            }
            Ok(None)
        };
        let held = self.held.iter().map(|(encoded, it)| Ok((encoded.clone(), it.clone())));
        iter::from_fn(move || next_spilled().transpose()).chain(held)
    }
}

impl Reference {
    /// Roughly: a value's text is taken to be as long as its encoding.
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
    use super::*;
    use crate::storage::Store;

    #[test]
    fn a_value_is_there_once_as_last_inserted_whether_or_not_it_has_spilled() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let (mut set, mut model) =
            (References::new(Shelves::new(store.scratch())), BTreeMap::new());
        for step in 0..30 {
            let successor = (step % 2 == 0).then(|| vec![Datum::Int4(step)]);
            let reference = Reference { values: vec![Datum::Int4(step % 11)], successor };
            let encoded = vec![step as u8 % 11];
            set.insert(encoded.clone(), reference.clone()).unwrap();
            model.insert(encoded, reference);
            if step % 7 == 3 {
                set.spill().unwrap();
            }
            let mut all: Vec<_> = set.iter().map(Result::unwrap).collect();
            all.sort_by(|a, b| a.0.cmp(&b.0));
            assert_eq!(all, Vec::from_iter(model.clone()));
            (0..12).for_each(|key| {
                assert_eq!(set.get(&[key]).unwrap().as_deref(), model.get(&vec![key]))
            });
        }
    }
}
