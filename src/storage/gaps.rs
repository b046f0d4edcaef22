//! Remembers the *gaps* of a store: ranges that hold tombstones and no key.
//!
//! RocksDB steps over each tombstone until a compaction removes it, so reading the head of a queue
//! would take time in proportion to the rows that were ever taken from it. A reader that has
//! crossed many tombstones records the gap, and later readers seek past it.
//!
//! A gap is empty in the snapshot that found it, and in every snapshot from a later sequence number
//! on. The second part holds because a write first cuts its keys out of all gaps, and because a new
//! gap is entered between two writes and then checked against the store as it was at that moment.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard, RwLock};
use rocksdb::{DB, ReadOptions};

use super::{Direction, store_error};
use crate::error::Result;
use crate::format::{Bytes, KeyRange, keys};

/// With more gaps than this, or with longer keys, they are forgotten or not learned.
const MAX_GAPS: usize = 32_768;
const MAX_KEY_BYTES: usize = 256;
/// After this many cuts in a row within one vnode, the part between the last two is dropped. A run
/// of inserts would otherwise leave a useless gap between every two keys.
const MAX_CUTS: u8 = 4;
/// Joining gaps hides them from the snapshots that know only one, so they first get this old.
const JOIN_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Gaps {
    /// The gaps by their start. They do not overlap.
    known: RwLock<BTreeMap<Bytes, Gap>>,
    /// It is held during each write.
    turn: Mutex<Turn>,
}

#[derive(Default)]
pub(super) struct Turn {
    tickets: u64,
    /// When gaps were last joined, and the store's sequence number then.
    joined: Option<(Instant, u64)>,
}

#[derive(Clone)]
struct Gap {
    end: Bytes,
    seen_at: u64,
    since: u64,
    /// Names the reader that has yet to check the gap.
    ticket: Option<u64>,
    cuts: u8,
    was_cut_at_start: bool,
}

impl Gap {
    fn holds_at(&self, sequence: u64) -> bool {
        self.ticket.is_none() && (sequence == self.seen_at || sequence >= self.since)
    }
}

impl Gaps {
    /// Must precede a write of these keys, and the guard must outlive the write.
    pub fn before_puts<'k>(&self, puts: impl Iterator<Item = &'k [u8]>) -> MutexGuard<'_, Turn> {
        let turn = self.turn.lock();
        if !self.known.read().is_empty() {
            let mut known = self.known.write();
            puts.for_each(|key| cut(&mut known, key));
            if known.len() > MAX_GAPS {
                known.clear();
            }
        }
        turn
    }

    /// Like [`Self::before_puts`], for a write whose keys are not at hand.
    pub fn before_ingestion(&self) -> MutexGuard<'_, Turn> {
        let turn = self.turn.lock();
        self.known.write().clear();
        turn
    }

    pub fn overlap(&self, range: &KeyRange) -> bool {
        overlap(&self.known.read(), range)
    }

    /// Returns the first part of `range`, in this direction, that lies in no gap of the snapshot
    /// with this sequence number.
    pub fn first_outside(
        &self,
        range: &KeyRange,
        direction: Direction,
        sequence: u64,
    ) -> Option<KeyRange> {
        let known = self.known.read();
        let (mut start, mut end) = (&range.start, &range.end);
        if start >= end {
            return None;
        }
        let before = known.range::<Bytes, _>(..start).next_back();
        let gaps = before.into_iter().chain(known.range::<Bytes, _>(start..end));
        let gaps = gaps.filter(|(_, gap)| gap.end > range.start && gap.holds_at(sequence));
        match direction {
            Direction::Forward => {
                for (first, gap) in gaps {
                    if first > start {
                        end = first;
                        break;
                    }
                    start = &gap.end;
                }
            }
            Direction::Backward => {
                for (first, gap) in gaps.rev() {
                    if gap.end < *end {
                        start = &gap.end;
                        break;
                    }
                    end = first;
                }
            }
        }
        (start < end).then(|| KeyRange { start: start.clone(), end: end.clone() })
    }

    /// Records that the snapshot `seen_at` has no key in `range`. It does nothing during a write,
    /// because a reader must not wait for one.
    pub fn learn(&self, db: &DB, range: KeyRange, seen_at: u64) -> Result<()> {
        if range.start >= range.end || range.start.len().max(range.end.len()) > MAX_KEY_BYTES {
            return Ok(());
        }
        let Some(mut turn) = self.turn.try_lock() else { return Ok(()) };
        let (latest, mut known) = (db.snapshot(), self.known.write());
        let since = latest.sequence_number();
        if turn.joined.is_none_or(|(at, _)| at.elapsed() >= JOIN_INTERVAL) {
            let settled = turn.joined.replace((Instant::now(), since)).map_or(0, |it| it.1);
            join(&mut known, settled);
        }
        if overlap(&known, &range) {
            return Ok(());
        }
        if known.len() >= MAX_GAPS {
            known.clear();
        }
        turn.tickets += 1;
        let (ticket, end) = (Some(turn.tickets), range.end.clone());
        let gap = Gap { end, seen_at, since, ticket, cuts: 0, was_cut_at_start: false };
        known.insert(range.start.clone(), gap);
        drop((known, turn));

        let newer = if since == seen_at { Ok(None) } else { keys_in(db, &latest, &range) };
        let mut known = self.known.write();
        let own: Vec<_> =
            known.extract_if(range.start..range.end, |_, gap| gap.ticket == ticket).collect();
        let newer = newer?;
        for (start, gap) in own {
            let part = KeyRange { start, end: gap.end.clone() };
            let parts = match &newer {
                Some(newer) => part.clone().without(newer).map(|it| it.intersection(&part)).into(),
                None => vec![part],
            };
            for KeyRange { start, end } in parts.into_iter().filter(|it| it.start < it.end) {
                known.insert(start, Gap { end, ticket: None, ..gap.clone() });
            }
        }
        Ok(())
    }
}

/// The least range that holds all of a snapshot's keys within `range`, if it has any there.
fn keys_in(db: &DB, snapshot: &rocksdb::Snapshot, range: &KeyRange) -> Result<Option<KeyRange>> {
    let mut options = ReadOptions::default();
    options.set_snapshot(snapshot);
    options.set_iterate_range(range.start.as_slice()..range.end.as_slice());
    let mut entries = db.raw_iterator_opt(options);
    entries.seek_to_first();
    let Some(start) = entries.key().map(Bytes::from_slice) else {
        return entries.status().map(|()| None).map_err(store_error);
    };
    entries.seek_to_last();
    let end = entries.key().map_or_else(|| range.end.clone(), keys::successor);
    Ok(Some(KeyRange { start, end }))
}

fn overlap(known: &BTreeMap<Bytes, Gap>, range: &KeyRange) -> bool {
    let last = known.range::<[u8], _>((Unbounded, Excluded(&range.end[..]))).next_back();
    last.is_some_and(|(_, gap)| gap.end > range.start)
}

/// Takes a key out of the gap that holds it, if one does.
fn cut(known: &mut BTreeMap<Bytes, Gap>, key: &[u8]) {
    let last = known.range::<[u8], _>((Unbounded, Included(key))).next_back();
    let Some(start) = last.filter(|(_, gap)| *key < *gap.end).map(|it| it.0.clone()) else {
        return;
    };
    let Some(gap) = known.remove(&start).filter(|_| key.len() < MAX_KEY_BYTES) else { return };
    let last_cut = if gap.was_cut_at_start { &start } else { &gap.end };
    let is_near = keys::header(last_cut) == keys::header(key);
    let cuts = if is_near { gap.cuts.saturating_add(1) } else { 0 };
    let keeps_both = cuts <= MAX_CUTS;
    if *start < *key && (keeps_both || !gap.was_cut_at_start) {
        known.insert(start, Gap { end: key.into(), cuts, was_cut_at_start: false, ..gap.clone() });
    }
    let after = keys::successor(key);
    if after < gap.end && (keeps_both || gap.was_cut_at_start) {
        known.insert(after, Gap { cuts, was_cut_at_start: true, ..gap });
    }
}

/// Joins the adjacent gaps that hold from the sequence number `settled` on.
fn join(known: &mut BTreeMap<Bytes, Gap>, settled: u64) {
    let mut joined: Vec<(Bytes, Gap)> = Vec::with_capacity(known.len());
    for (start, gap) in std::mem::take(known) {
        match joined.last_mut() {
            Some((_, last)) if last.end == start && can_join(last, &gap, settled) => {
                let (seen_at, since) = (last.seen_at.max(gap.seen_at), last.since.max(gap.since));
                *last = Gap { seen_at, since, cuts: 0, ..gap };
            }
            _ => joined.push((start, gap)),
        }
    }
    *known = joined.into_iter().collect();
}

fn can_join(a: &Gap, b: &Gap, settled: u64) -> bool {
    let seen_at = a.seen_at.max(b.seen_at);
    [a, b].iter().all(|gap| gap.since <= settled && gap.holds_at(seen_at))
}
