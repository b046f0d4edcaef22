//! Reads many keys, or many spans of keys, by point reads or by one *sweep* of a cursor over all of
//! them, whichever is cheaper.
//!
//! A get or a seek costs as much as stepping over a dozen rows. A backfill asks for most of the keys
//! of a small table, or for many keys of an empty one, and there one sweep beats a read for each.
//! Nothing says in advance how dense the table is, so a sweep is tried, and abandoned once it has
//! stepped over more rows than the reads it saved were worth. The other vnodes of that table are much
//! the same, so they are then swept only for many more keys.

use std::collections::BTreeMap;

use super::{Group, GroupMember, GroupSpan, OperatorState, StateRow};
use crate::error::Result;
use crate::format::keys::{self, successor};
use crate::format::{Bytes, KeyRange};
use crate::plan::RelationId;
use crate::storage::Direction;

const MIN_READS_TO_SWEEP: usize = 8;
const STEPS_PER_READ: usize = 8;
/// How many point reads go to RocksDB in one `multi_get`.
const READS_PER_BATCH: usize = if cfg!(test) { 3 } else { 128 };
/// The most rows of one group that a probe holds in memory at once.
const MAX_MEMBERS: usize = if cfg!(test) { 3 } else { 1024 };

/// For each table, the most keys for which a sweep of this turn was abandoned near its start.
#[derive(Default)]
pub(super) struct FailedSweeps(BTreeMap<RelationId, usize>);

impl FailedSweeps {
    fn is_worth_trying(&self, keys: &[&[u8]]) -> bool {
        keys.len() >= MIN_READS_TO_SWEEP
            && self.0.get(&keys::relation(keys[0])).is_none_or(|failed| keys.len() > 2 * failed)
    }

    fn note(&mut self, keys: &[&[u8]], swept: usize) {
        if swept < keys.len() / 4 {
            self.0.insert(keys::relation(keys[0]), keys.len());
        }
    }
}

fn still_pays(stepped_over: usize, reads_saved: usize) -> bool {
    stepped_over < (reads_saved + 2) * STEPS_PER_READ
}

impl OperatorState<'_> {
    /// Reads the values of whole stored keys, which must be sorted and distinct.
    pub(in crate::stream) fn read_keys<T>(
        &self,
        keys: &[Bytes],
        decode: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        self.check_wanted()?;
        let mut found: Vec<_> = keys.iter().map(|_| None).collect();
        let mut stored: Vec<_> = (0..keys.len()).collect();
        let mut take = |place: usize, value: Option<&[u8]>| {
            found[place] = value.map(&decode).transpose()?;
            Ok(())
        };
        if !self.writes.is_empty() {
            stored.clear();
            for (place, key) in keys.iter().enumerate() {
                match self.writes.written(key) {
                    Some(written) => take(place, written)?,
                    None => stored.push(place),
                }
            }
        }
        self.snapshot.read_many_in_memory(keys, &mut stored, &mut take)?;
        let cold: Vec<_> = stored.iter().map(|place| keys[*place].as_slice()).collect();
        let mut values = Vec::with_capacity(cold.len());
        if self.failed_sweeps.borrow().is_worth_trying(&cold) {
            self.sweep_keys(&cold, &decode, &mut values)?;
            self.failed_sweeps.borrow_mut().note(&cold, values.len());
        }
        for batch in cold[values.len()..].chunks(READS_PER_BATCH) {
            self.snapshot.read_many_from_disk(batch, &decode, &mut values)?;
        }
        stored.into_iter().zip(values).for_each(|(place, value)| found[place] = value);
        Ok(found)
    }

    /// Looks up `keys` with one cursor, and appends the results to `found`. It stops early once the
    /// sweep costs more than point reads would.
    fn sweep_keys<T>(
        &self,
        keys: &[&[u8]],
        decode: impl Fn(&[u8]) -> Result<T>,
        found: &mut Vec<Option<T>>,
    ) -> Result<()> {
        let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return Ok(()) };
        let range = KeyRange { start: Bytes::from_slice(first), end: successor(last) };
        let (mut cursor, mut stepped_over) = (self.snapshot.cursor(&range, Direction::Forward), 0);
        while let Some((key, value)) = cursor.next()? {
            while *keys[found.len()] < *key {
                found.push(None);
            }
            if *keys[found.len()] == *key {
                found.push(Some(decode(value)?));
            } else if still_pays(stepped_over, found.len()) {
                stepped_over += 1;
            } else {
                return Ok(());
            }
        }
        found.resize_with(keys.len(), || None);
        Ok(())
    }
}

impl<T: StateRow> Group<T> {
    /// Reads up to [`MAX_MEMBERS`] rows from `spans`, which must be sorted and disjoint. It removes
    /// what it has read from `spans`, so the caller repeats until they are empty.
    pub fn read_spans(
        &self,
        spans: &mut Vec<GroupSpan>,
        state: &OperatorState<'_>,
    ) -> Result<Vec<GroupMember<T>>> {
        let mut members = Vec::new();
        let tries = spans.len() >= MIN_READS_TO_SWEEP && !self.is_packed();
        let mut finished = if tries { self.sweep_spans(spans, state, &mut members)? } else { 0 };
        while finished < spans.len() && members.len() < MAX_MEMBERS {
            let rows = self.scan(&spans[finished], Direction::Forward, state);
            for member in rows.take(MAX_MEMBERS - members.len()) {
                members.push(member?);
            }
            finished += usize::from(members.len() < MAX_MEMBERS);
        }
        spans.drain(..finished);
        if let Some((span, (last, _))) = spans.first_mut().zip(members.last()) {
            span.from = successor(last).to_vec();
        }
        Ok(members)
    }

    /// Reads spans with one cursor until that costs more than a seek for each would. Returns how
    /// many spans it has finished.
    fn sweep_spans(
        &self,
        spans: &[GroupSpan],
        state: &OperatorState<'_>,
        members: &mut Vec<GroupMember<T>>,
    ) -> Result<usize> {
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else { return Ok(0) };
        let all = GroupSpan { from: first.from.clone(), to: last.to.clone() };
        let (mut finished, mut stepped_over) = (0, 0);
        for member in self.scan(&all, Direction::Forward, state) {
            let (suffix, row) = member?;
            while !spans[finished].ends_after(&suffix) {
                finished += 1;
            }
            if *suffix >= *spans[finished].from {
                members.push((suffix, row));
            } else {
                stepped_over += 1;
            }
            if members.len() == MAX_MEMBERS || !still_pays(stepped_over, finished) {
                return Ok(finished);
            }
        }
        Ok(spans.len())
    }
}
