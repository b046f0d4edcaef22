//! The part of a write log that has been moved to disk.
//!
//! An overlay maps each key to its *history*: the committed value, followed by each version's
//! number and value. A rollback does not rewrite histories. It notes the range of versions as
//! cancelled, and reads skip them.
//!
//! The first read by an index or a range sorts the rows into an *order*, a further overlay that
//! later appends keep up to date. An entry of an order only says that some version of a row had
//! that sort key, so a read checks it against the row's history.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use super::{KeyOf, Span, Version, Written};
use crate::error::{Error, Result, sql_error};
use crate::format::{Bytes, RowWrite, RowWriteRef, RowWrites, keys};
use crate::plan::RelationId;
use crate::spill::{Overlay, SpillLease};
use crate::storage::{Batch, Cursor, Direction, StoreSnapshot, Writes};
use crate::types::row::{put_varint, take_varint};

/// A new order is written in batches of this size.
const SORT_BATCH_BYTES: usize = 1 << 20;

pub struct Spilled {
    lease: Arc<SpillLease>,
    histories: Overlay,
    /// The order for each index that has been read. The key None stands for the table's own key.
    orders: RefCell<BTreeMap<Option<RelationId>, Order>>,
    cancelled: Vec<Range<Version>>,
    /// Whether a version in memory has a key that is already here. If so, the next append must read
    /// each key's history in order to extend it.
    pub is_continued: bool,
}

/// The rows sorted by an index. An entry's key is the row's sort key followed by its stored key,
/// and its value is the length of the sort key.
struct Order {
    entries: Overlay,
    key_of: KeyOf,
}

/// The histories as of one horizon. Later appends and rollbacks do not affect it.
#[derive(Clone)]
struct Moment {
    histories: StoreSnapshot,
    horizon: Version,
    cancelled: Vec<Range<Version>>,
}

/// Iterates over each key's newest version at one moment, in key order.
pub struct NewestWrites {
    moment: Moment,
    /// A cursor keeps RocksDB's memtables alive, so it is not opened before the first read.
    cursor: Option<Cursor<'static>>,
}

impl Iterator for NewestWrites {
    type Item = Result<RowWrite>;

    fn next(&mut self) -> Option<Self::Item> {
        let Moment { histories, horizon, cancelled } = &self.moment;
        let cursor = self
            .cursor
            .get_or_insert_with(|| histories.cursor(&keys::everything(), Direction::Forward));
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
    pub fn new(lease: Arc<SpillLease>) -> Self {
        Self {
            histories: Overlay::leased(lease.clone()),
            lease,
            orders: RefCell::default(),
            cancelled: Vec::new(),
            is_continued: false,
        }
    }

    /// Appends `writes`, whose versions are numbered from `first` on.
    pub fn append(&mut self, writes: &RowWrites, first: Version) -> Result<()> {
        // The orders are written first. If a write then fails, they only have surplus entries,
        // which reads skip.
        for order in self.orders.get_mut().values_mut() {
            let mut entries = Writes::default();
            for RowWriteRef { key, new, .. } in writes.iter() {
                order.enter(key, new, &mut entries)?;
            }
            order.entries.add_on_disk(Batch::from(&entries))?;
        }
        let mut versions: Vec<_> = writes.iter().zip(first..).collect();
        versions.sort_by_key(|(write, _)| write.key);
        let (mut entries, mut history) = (Writes::default(), Vec::new());
        for same_key in versions.chunk_by(|(a, _), (b, _)| a.key == b.key) {
            let RowWriteRef { key, old, .. } = same_key[0].0;
            history.clear();
            if self.is_continued {
                self.histories.read(key, |earlier| {
                    history.extend_from_slice(earlier);
                    Ok(())
                })?;
            }
            if history.is_empty() {
                put_value(old, &mut history);
            }
            for (write, version) in same_key {
                put_varint((*version).into(), &mut history);
                put_value(write.new, &mut history);
            }
            entries.push(key, Some(&history));
        }
        self.histories.add_on_disk(Batch::from(&entries))?;
        self.is_continued = false;
        Ok(())
    }

    pub fn cancel(&mut self, versions: Range<Version>) {
        self.cancelled.retain(|earlier| earlier.start < versions.start);
        self.cancelled.push(versions);
    }

    pub fn newest_before(&self, key: &[u8], horizon: Version) -> Result<Option<Written>> {
        let newest = |history: &[u8]| newest_in(history, horizon, &self.cancelled);
        self.histories.read(key, newest).map(Option::flatten)
    }

    /// Each key's newest version before `horizon`, in key order.
    pub fn writes_at(&self, horizon: Version) -> NewestWrites {
        NewestWrites { moment: self.moment(horizon), cursor: None }
    }

    /// Returns a function that reads each key's newest version, on any thread and as often as
    /// needed.
    pub fn net_writes(&self) -> impl Fn() -> NewestWrites + Send + Sync + use<> {
        let moment = self.moment(Version::MAX);
        move || NewestWrites { moment: moment.clone(), cursor: None }
    }

    fn moment(&self, horizon: Version) -> Moment {
        let (histories, cancelled) = (self.histories.snapshot(), self.cancelled.clone());
        Moment { histories, horizon, cancelled }
    }

    /// Like [`Self::writes_at`], but only the rows whose sort key in `order` lies in one of the
    /// spans. Deletions are left out.
    pub fn writes_within(
        &self,
        (order, spans): (Option<RelationId>, &[Span]),
        key_of: KeyOf,
        horizon: Version,
    ) -> Result<impl Iterator<Item = Result<RowWrite>> + use<>> {
        let sorted = match self.orders.borrow_mut().entry(order) {
            Entry::Occupied(order) => order.get().entries.snapshot(),
            Entry::Vacant(place) => place.insert(self.sort(key_of.clone())?).entries.snapshot(),
        };
        let moment = self.moment(horizon);
        let mut cursors = Vec::from(spans).into_iter().map(move |span| {
            sorted
                .cursor(&keys::temporary_range(&span.from, span.to.as_deref()), Direction::Forward)
        });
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
        let mut order = Order { entries: Overlay::leased(self.lease.clone()), key_of };
        let mut entries = Writes::default();
        let mut cursor = self.histories.snapshot().cursor(&keys::everything(), Direction::Forward);
        while let Some((key, mut history)) = cursor.next()? {
            take_value(&mut history)?;
            while !history.is_empty() {
                order.enter(key, take_version(&mut history)?.1, &mut entries)?;
            }
            if entries.memory_bytes() >= SORT_BATCH_BYTES {
                order.entries.add_on_disk(Batch::from(&std::mem::take(&mut entries)))?;
            }
        }
        order.entries.add_on_disk(Batch::from(&entries))?;
        Ok(order)
    }
}

impl Order {
    fn enter(&self, key: &[u8], row: Option<&[u8]>, entries: &mut Writes) -> Result<()> {
        let Some(row) = row else { return Ok(()) };
        let leading = (self.key_of)(key, row)?;
        let mut entry = keys::temporary(&leading);
        entry.extend_from_slice(key);
        entries.push(&entry, Some(&(leading.len() as u32).to_le_bytes()));
        Ok(())
    }
}

impl Moment {
    /// Returns the row of the next entry of an order that matches the row's version at this moment.
    fn next_in_order(&self, order: &mut Cursor<'_>, key_of: &KeyOf) -> Result<Option<RowWrite>> {
        while let Some((entry, length)) = order.next()? {
            let length = u32::from_le_bytes(length.try_into().map_err(|_| damaged())?) as usize;
            let (leading, key) =
                keys::suffix(entry).split_at_checked(length).ok_or_else(damaged)?;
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

/// Appends 0 for an absent value, or else the value's length plus one and its bytes.
fn put_value(value: Option<&[u8]>, out: &mut Vec<u8>) {
    put_varint(value.map_or(0, |value| value.len() as u64 + 1), out);
    out.extend_from_slice(value.unwrap_or(&[]));
}

fn take_version<'a>(input: &mut &'a [u8]) -> Result<(Version, Option<&'a [u8]>)> {
    let version = Version::try_from(take_varint(input)?).map_err(|_| damaged())?;
    Ok((version, take_value(input)?))
}

fn take_value<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    let length = take_varint(input)?.checked_sub(1);
    length.map(|length| input.split_off(..length as usize).ok_or_else(damaged)).transpose()
}

fn damaged() -> Error {
    sql_error!(DataCorrupted, "a temporary file of the transaction is damaged")
}
