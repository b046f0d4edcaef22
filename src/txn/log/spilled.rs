//! The part of a log that has gone to disk.
//!
//! Each key holds its whole history: what the store had, and then each version with its value.
//! Versions that are rolled back stay where they are, and are passed over.

use std::ops::Range;

use super::{Version, Written};
use crate::error::{Error, Result};
use crate::storage::{Batch, Bytes, Direction, RowWrite, Spill, StoreSnapshot, keys};
use crate::types::row::{put_varint, take_varint};

pub struct Spilled {
    spill: Spill,
    histories: StoreSnapshot,
    cancelled: Vec<Range<Version>>,
    /// Some recent version is of a key that is here, so the next append must read before it writes.
    pub is_continued: bool,
}

impl Spilled {
    pub fn new(spill: Spill) -> Self {
        Self { histories: spill.snapshot(), spill, cancelled: Vec::new(), is_continued: false }
    }

    /// The writes are the versions from `first` on.
    pub fn append(&mut self, writes: &[RowWrite], first: Version) -> Result<()> {
        let mut versions: Vec<_> = writes.iter().zip(first..).collect();
        versions.sort_by_key(|(write, _)| &write.key);
        let (mut buffer, mut histories) = (Vec::new(), Vec::new());
        for same_key in versions.chunk_by(|(a, _), (b, _)| a.key == b.key) {
            let (RowWrite { key, old, .. }, start) = (same_key[0].0, buffer.len());
            match if self.is_continued { self.histories.get(key)? } else { None } {
                Some(history) => buffer.extend_from_slice(&history),
                None => put_value(old.as_deref(), &mut buffer),
            }
            for (write, version) in same_key {
                put_varint((*version).into(), &mut buffer);
                put_value(write.new.as_deref(), &mut buffer);
            }
            histories.push((key, start..buffer.len()));
        }
        let mut batch = Batch::default();
        histories.into_iter().for_each(|(key, place)| batch.write(key, Some(&buffer[place])));
        self.spill.write(batch)?;
        (self.histories, self.is_continued) = (self.spill.snapshot(), false);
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
    pub fn writes_at(&self, horizon: Version) -> impl Iterator<Item = Result<RowWrite>> + use<> {
        let mut cursor = self.histories.cursor(&keys::everything(), Direction::Forward);
        let cancelled = self.cancelled.clone();
        let mut next = move || {
            while let Some((key, history)) = cursor.next()? {
                if let Some(Written { old, new, .. }) = newest_in(history, horizon, &cancelled)? {
                    return Ok(Some(RowWrite { key: key.into(), old, new }));
                }
            }
            Ok(None)
        };
        std::iter::from_fn(move || next().transpose())
    }
}

fn newest_in(
    mut history: &[u8],
    horizon: Version,
    cancelled: &[Range<Version>],
) -> Result<Option<Written>> {
    let (old, mut newest) = (take_value(&mut history)?, None);
    while !history.is_empty() {
        let (version, new) = (take_varint(&mut history)? as Version, take_value(&mut history)?);
        if version < horizon && !cancelled.iter().any(|range| range.contains(&version)) {
            newest = Some((version, new));
        }
    }
    let owned = |value: Option<&[u8]>| value.map(Bytes::from_slice);
    Ok(newest.map(|(version, new)| Written { version, old: owned(old), new: owned(new) }))
}

/// No value is empty, so a length of zero stands for none.
fn put_value(value: Option<&[u8]>, out: &mut Vec<u8>) {
    let value = value.unwrap_or_default();
    put_varint(value.len() as u64, out);
    out.extend_from_slice(value);
}

fn take_value<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    let length = take_varint(input)? as usize;
    let value = input.split_off(..length).ok_or_else(|| Error::internal("a spill is damaged"))?;
    Ok(Some(value).filter(|value| !value.is_empty()))
}
