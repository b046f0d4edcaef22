//! A transaction's part of a spill, as *shelves*: sorted maps whose keys have a prefix each.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use crate::error::Result;
use crate::storage::{
    Batch, Bytes, Claim, Cursor, Direction, KeyRange, Scratch, SharedSpill, StoreSnapshot,
};

type Prefix = u32;

pub struct Shelves {
    scratch: Scratch,
    /// Joined for the first shelf, and left with the last.
    spill: RefCell<Weak<SharedSpill>>,
}

pub struct Shelf {
    spill: Arc<SharedSpill>,
    pub contents: Contents,
}

/// A shelf as it was after some write.
#[derive(Clone)]
pub struct Contents {
    prefix: Prefix,
    snapshot: StoreSnapshot,
}

/// Keys and values on their way to one shelf. No value is empty.
pub struct Entries {
    prefix: Prefix,
    buffer: Vec<u8>,
    places: Vec<(Range<usize>, Range<usize>)>,
}

pub struct ShelfCursor(Cursor<'static>);

impl Shelves {
    pub fn new(scratch: &Scratch) -> Rc<Self> {
        Rc::new(Self { scratch: scratch.clone(), spill: RefCell::default() })
    }

    /// For what is held in memory until this runs out.
    pub fn claim(&self) -> Claim {
        self.scratch.memory().write_sets.claim()
    }

    pub fn add(&self) -> Result<Shelf> {
        let open = self.spill.borrow().upgrade();
        let spill = match open {
            Some(spill) => spill,
            None => self.scratch.spill_for_transaction()?,
        };
        self.spill.replace(Arc::downgrade(&spill));
        let (prefix, snapshot) = (spill.new_prefix(), spill.snapshot());
        Ok(Shelf { spill, contents: Contents { prefix, snapshot } })
    }
}

impl Shelf {
    pub fn entries(&self) -> Entries {
        Entries { prefix: self.contents.prefix, buffer: Vec::new(), places: Vec::new() }
    }

    pub fn write(&mut self, Entries { buffer, places, .. }: Entries) -> Result<()> {
        let mut batch = Batch::default();
        places.into_iter().for_each(|(key, value)| batch.write(&buffer[key], Some(&buffer[value])));
        self.spill.write(batch, buffer.len())?;
        self.contents.snapshot = self.spill.snapshot();
        Ok(())
    }
}

impl Contents {
    pub fn read<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        self.snapshot.read(&prefixed(self.prefix, key), decode)
    }

    /// From `from` up to `to`, or to the shelf's end.
    pub fn cursor(&self, from: &[u8], to: Option<&[u8]>) -> ShelfCursor {
        let end = to.map_or_else(|| prefixed(self.prefix + 1, &[]), |to| prefixed(self.prefix, to));
        let range = KeyRange { start: prefixed(self.prefix, from), end };
        ShelfCursor(self.snapshot.cursor(&range, Direction::Forward))
    }
}

impl Entries {
    /// The key is given in parts.
    pub fn put(&mut self, key: &[&[u8]], append_value: impl FnOnce(&mut Vec<u8>)) {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(&self.prefix.to_be_bytes());
        key.iter().for_each(|part| self.buffer.extend_from_slice(part));
        let middle = self.buffer.len();
        append_value(&mut self.buffer);
        self.places.push((start..middle, middle..self.buffer.len()));
    }

    pub fn bytes(&self) -> usize {
        self.buffer.len()
    }
}

impl ShelfCursor {
    pub fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        Ok(self.0.next()?.map(|(key, value)| (&key[size_of::<Prefix>()..], value)))
    }
}

fn prefixed(prefix: Prefix, key: &[u8]) -> Bytes {
    let mut whole = Bytes::with_capacity(size_of::<Prefix>() + key.len());
    whole.extend_from_slice(&prefix.to_be_bytes());
    whole.extend_from_slice(key);
    whole
}
