//! The part of a log that has gone to disk.
//!
//! Each key holds its whole history: what the store had, and then each version with its value.
//! Versions that are rolled back stay where they are, and are passed over.
//!
//! The first read by an index or a range sorts the versions into an *order*, which later appends
//! keep up. An entry there only says that some version of a row had that key, so a read checks it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::iter;
use std::ops::Range;
use std::rc::Rc;

use super::{KeyOf, Span, Version, Written};
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::storage::{Bytes, RowWrite};
use crate::txn::shelves::{Contents, Entries, Shelf, ShelfCursor, Shelves};
use crate::types::row::{put_sized, put_varint, take_sized, take_varint};

/// An order is first written in batches of this size.
const SORT_STEP_BYTES: usize = 1 << 20;

pub struct Spilled {
    shelves: Rc<Shelves>,
    histories: Shelf,
    /// By index, or `None` for the storage key.
    orders: RefCell<BTreeMap<Option<RelationId>, Order>>,
    cancelled: Vec<Range<Version>>,
    /// Some recent version is of a key that is here, so the next append must read before it writes.
    pub is_continued: bool,
}

/// From a row's key in the order, followed by its stored key, to the length of the former.
struct Order {
    shelf: Shelf,
    key_of: KeyOf,
}

/// The histories as they are at one moment of the transaction.
#[derive(Clone)]
struct Moment {
    histories: Contents,
    horizon: Version,
    cancelled: Vec<Range<Version>>,
}

pub struct Writes {
    moment: Moment,
    /// A cursor holds on to memtables, so it is opened only by the first read.
    cursor: Option<ShelfCursor>,
}

impl Iterator for Writes {
    type Item = Result<RowWrite>;

    fn next(&mut self) -> Option<Self::Item> {
        let Moment { histories, horizon, cancelled } = &self.moment;
        let cursor = self.cursor.get_or_insert_with(|| histories.cursor(&[], None));
        let mut next = || {
            while let Some((key, history)) = cursor.next()? {
                if let Some(Written { old, new, .. }) = newest_in(history, *horizon, cancelled)? {
                    return Ok(Some(RowWrite { key: key.into(), old, new }));
                }
            }
            Ok(None)
        };
        next().transpose()
    }
}

impl Spilled {
    pub fn new(shelves: &Rc<Shelves>) -> Result<Self> {
        Ok(Self {
            shelves: shelves.clone(),
            histories: shelves.add()?,
            orders: RefCell::default(),
            cancelled: Vec::new(),
            is_continued: false,
        })
    }

    /// The writes are the versions from `first` on.
    pub fn append(&mut self, writes: &[RowWrite], first: Version) -> Result<()> {
        // These go first, since after a failure an entry too many does no harm.
        for order in self.orders.get_mut().values_mut() {
            let mut entries = order.shelf.entries();
            for RowWrite { key, new, .. } in writes {
                order.enter(key, new.as_deref(), &mut entries)?;
            }
            order.shelf.write(entries)?;
        }
        let mut versions: Vec<_> = writes.iter().zip(first..).collect();
        versions.sort_by_key(|(write, _)| &write.key);
        let mut entries = self.histories.entries();
        for same_key in versions.chunk_by(|(a, _), (b, _)| a.key == b.key) {
            let RowWrite { key, old, .. } = same_key[0].0;
            let earlier = match self.is_continued {
                true => self.histories.contents.read(key, |history| Ok(history.to_vec()))?,
                false => None,
            };
            entries.put(&[key], |out| {
                match earlier {
                    Some(history) => out.extend_from_slice(&history),
                    None => put_value(old.as_deref(), out),
                }
                for (write, version) in same_key {
                    put_varint((*version).into(), out);
                    put_value(write.new.as_deref(), out);
                }
            });
        }
        self.histories.write(entries)?;
        self.is_continued = false;
        Ok(())
    }

    pub fn cancel(&mut self, versions: Range<Version>) {
        self.cancelled.retain(|earlier| earlier.start < versions.start);
        self.cancelled.push(versions);
    }

    pub fn newest_before(&self, key: &[u8], horizon: Version) -> Result<Option<Written>> {
        let newest = |history: &[u8]| newest_in(history, horizon, &self.cancelled);
        self.histories.contents.read(key, newest).map(Option::flatten)
    }

    /// Each key's newest version before `horizon`, in key order.
    pub fn writes_at(&self, horizon: Version) -> Writes {
        Writes { moment: self.moment(horizon), cursor: None }
    }

    /// Gives a function that reads each key's newest version, on any thread and as often as needed.
    pub fn net_writes(&self) -> impl Fn() -> Writes + Send + Sync + use<> {
        let moment = self.moment(Version::MAX);
        move || Writes { moment: moment.clone(), cursor: None }
    }

    fn moment(&self, horizon: Version) -> Moment {
        let (histories, cancelled) = (self.histories.contents.clone(), self.cancelled.clone());
        Moment { histories, horizon, cancelled }
    }

    /// Those of [`Self::writes_at`] that leave a row whose key in `order` is in one of the spans.
    pub fn writes_within(
        &self,
        (order, spans): (Option<RelationId>, &[Span]),
        key_of: KeyOf,
        horizon: Version,
    ) -> Result<impl Iterator<Item = Result<RowWrite>> + use<>> {
        let sorted = match self.orders.borrow_mut().entry(order) {
            Entry::Occupied(order) => order.get().shelf.contents.clone(),
            Entry::Vacant(place) => place.insert(self.sort(key_of.clone())?).shelf.contents.clone(),
        };
        let moment = self.moment(horizon);
        let mut cursors = Vec::from(spans)
            .into_iter()
            .map(move |span| sorted.cursor(&span.from, span.to.as_deref()));
        let mut cursor = None;
        let mut next = move || {
            loop {
                if let Some(cursor) = &mut cursor
                    && let Some(write) = moment.next_in_order(cursor, &key_of)?
                {
                    return Ok(Some(write));
                }
                cursor = cursors.next();
                if cursor.is_none() {
                    return Ok(None);
                }
            }
        };
        Ok(iter::from_fn(move || next().transpose()))
    }

    fn sort(&self, key_of: KeyOf) -> Result<Order> {
        let mut order = Order { shelf: self.shelves.add()?, key_of };
        let mut entries = order.shelf.entries();
        let mut cursor = self.histories.contents.cursor(&[], None);
        while let Some((key, mut history)) = cursor.next()? {
            take_value(&mut history)?;
            while !history.is_empty() {
                order.enter(key, take_version(&mut history)?.1, &mut entries)?;
            }
            if entries.bytes() >= SORT_STEP_BYTES {
                order.shelf.write(entries)?;
                entries = order.shelf.entries();
            }
        }
        order.shelf.write(entries)?;
        Ok(order)
    }
}

impl Order {
    fn enter(&self, key: &[u8], row: Option<&[u8]>, entries: &mut Entries) -> Result<()> {
        let Some(row) = row else { return Ok(()) };
        let leading = (self.key_of)(key, row)?;
        entries.put(&[&leading, key], |out| put_varint(leading.len() as u64, out));
        Ok(())
    }
}

impl Moment {
    fn next_in_order(&self, order: &mut ShelfCursor, key_of: &KeyOf) -> Result<Option<RowWrite>> {
        while let Some((entry, mut length)) = order.next()? {
            let length = take_varint(&mut length)? as usize;
            let (leading, key) = entry.split_at_checked(length).ok_or_else(damaged)?;
            let newest = |history: &[u8]| newest_in(history, self.horizon, &self.cancelled);
            if let Some(Written { old, new: Some(row), .. }) =
                self.histories.read(key, newest)?.flatten()
                && key_of(key, &row)? == leading
            {
                return Ok(Some(RowWrite { key: key.into(), old, new: Some(row) }));
            }
        }
        Ok(None)
    }
}

fn newest_in(
    mut history: &[u8],
    horizon: Version,
    cancelled: &[Range<Version>],
) -> Result<Option<Written>> {
    let (old, mut newest) = (take_value(&mut history)?, None);
    while !history.is_empty() {
        let (version, new) = take_version(&mut history)?;
        if version < horizon && !cancelled.iter().any(|range| range.contains(&version)) {
            newest = Some((version, new));
        }
    }
    let owned = |value: Option<&[u8]>| value.map(Bytes::from_slice);
    Ok(newest.map(|(version, new)| Written { version, old: owned(old), new: owned(new) }))
}

/// No value is empty, so a length of zero stands for none.
fn put_value(value: Option<&[u8]>, out: &mut Vec<u8>) {
    put_sized(value.unwrap_or_default(), out);
}

fn take_version<'a>(input: &mut &'a [u8]) -> Result<(Version, Option<&'a [u8]>)> {
    Ok((take_varint(input)? as Version, take_value(input)?))
}

fn take_value<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    Ok(Some(take_sized(input)?).filter(|value| !value.is_empty()))
}

fn damaged() -> Error {
    Error::internal("a spill is damaged")
}
