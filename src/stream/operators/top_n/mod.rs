//! ORDER BY with LIMIT and OFFSET, DISTINCT ON, and the first rows of each partition by rank.
//!
//! All rows are stored in order, since any of them may move up. A partition's *head* is its first
//! `offset + limit` rows, and the output is the head less the first `offset` rows. The operator
//! reads the head before and after it stores the changes, and emits the difference.
//!
//! A small partition is packed into one value. A large one also records where its head begins and
//! ends. A change past the end then needs no seek, and a seek never crosses the tombstones of rows
//! that used to come first.
//!
//! If no row is ever retracted, none can move up, and [`growing`] stores only the head.

mod growing;

use super::arranged::{Arranged, KeyColumns, NetChange};
use super::counted_row::CountedRow;
use super::{only_input, unexpected_retraction};
use crate::error::Result;
use crate::expr::Spool;
use crate::format::{StateValue, prefix_end};
use crate::plan::fragment::TopNPlan;
use crate::storage::Direction;
use crate::stream::state::{GroupTable, StateRow, StateTable, damaged_state};
use crate::stream::{Change, Group, GroupSpan, Operator, OperatorState, TurnContext};
use crate::types::{Datum, Row, row};

const ROWS: &GroupTable<CountedRow> = &GroupTable::new(0, ());
const HEADS: &StateTable<Bounds> = &StateTable::new(1, ());
/// Rereading a head of more rows than this costs more than applying a slice of changes.
const LONG_HEAD_ROWS: i64 = 10_000;

pub struct TopNOperator(pub TopNPlan);

/// Where a partition's head begins and ends, as key suffixes. An empty or packed partition stores
/// no bounds.
#[derive(Clone, PartialEq)]
struct Bounds {
    first: Vec<u8>,
    /// The first key that cannot enter the head. There is none while the head has room.
    end: Option<Vec<u8>>,
}

/// The rows that a partition had in the output before the changes, in key order.
struct OldHead<'d> {
    /// Each row is followed by its number of copies in the output, and then by its key suffix.
    rows: Spool<'d>,
    next: usize,
}

impl Operator for TopNOperator {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        let changes = Arranged::new(only_input(inputs), &KeyColumns::from(&self.0.rows));
        if self.0.is_append_only && changes.entries.iter().any(|entry| entry.count < 0) {
            return Err(unexpected_retraction());
        }
        for entries in changes.entries.chunk_by(|a, b| a.vnode == b.vnode) {
            let runs: Vec<_> = changes.groups(entries).collect();
            let keys: Vec<_> = runs.iter().map(|run| changes.group_key(&run[0])).collect();
            let partitions = context.state.groups(ROWS, entries[0].vnode, &keys)?;
            for (run, mut partition) in runs.into_iter().zip(partitions) {
                self.update_partition(&changes, run, &mut partition, context)?;
                partition.save(&mut context.state);
            }
        }
        if self.0.limit.is_none() {
            for NetChange { vnode, row, count, .. } in changes.entries {
                context.emit(vnode, &row, count);
            }
        }
        Ok(())
    }

    fn rereads_state(&self) -> bool {
        self.0.offset.saturating_add(self.0.limit.unwrap_or(0)) > LONG_HEAD_ROWS
    }
}

impl TopNOperator {
    fn update_partition(
        &self,
        changes: &Arranged,
        entries: &[NetChange],
        partition: &mut Group<CountedRow>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (vnode, least) = (entries[0].vnode, changes.suffix(&entries[0]));
        let (key, state) = (changes.group_key(&entries[0]), &mut context.state);
        let old = match partition.is_packed() {
            true => None,
            false => state.values(HEADS, vnode, &[key])?.pop().flatten(),
        };
        let old_end = old.as_ref().and_then(|old| old.end.as_deref());
        if old_end.is_some_and(|end| least >= end) {
            let kept = self.worth_storing(changes, entries, old_end);
            return self.store(changes, kept, partition, state);
        }

        let disk = context.overflow.spool_file();
        let mut head = OldHead { rows: Spool::new(Some(&disk)), next: 0 };
        let first = old.as_ref().map_or(&[][..], |old| &old.first);
        // Beyond the end, an append-only partition has only the tombstones of evicted rows.
        let to = old_end.filter(|_| self.0.is_append_only).map(<[u8]>::to_vec);
        let mut span = GroupSpan { from: first.to_vec(), to };
        let read =
            self.read_head(partition, &span, state, |key, row, shown| head.push(key, row, shown))?;
        let entries =
            self.worth_storing(changes, entries, read.as_ref().and_then(|it| it.end.as_deref()));
        if entries.is_empty() {
            return Ok(());
        }
        self.store(changes, entries, partition, state)?;
        span.from = first.min(least).to_vec();
        let mut emit = |row: &[Datum], count| context.outlet.emit(vnode, row, count);
        let new = self.read_head(partition, &span, state, |key, row, shown| {
            head.replace(Some((key, &row, shown)), &mut emit)
        })?;
        head.replace(None, &mut emit)?;
        if let Some(end) = new.as_ref().and_then(|new| new.end.as_ref())
            && self.0.is_append_only
        {
            growing::evict(partition, GroupSpan { from: end.clone(), to: span.to }, state)?;
        }
        let new = new.filter(|_| !partition.stays_packed());
        if new != old {
            state.set_value(HEADS, vnode, key, new);
        }
        Ok(())
    }

    fn store(
        &self,
        changes: &Arranged,
        entries: &[NetChange],
        partition: &mut Group<CountedRow>,
        state: &mut OperatorState<'_>,
    ) -> Result<()> {
        let is_unique = self.0.rows.is_unique;
        let counts = changes.counts_in(partition, |row| row.count, entries, is_unique, state)?;
        for (entry, before) in entries.iter().zip(counts) {
            let row = CountedRow::remaining(&entry.row, before + entry.count)?;
            partition.set(changes.suffix(entry), row.as_ref(), before != 0, state)?;
        }
        Ok(())
    }

    /// Calls `visit` with the key suffix, the row and the number of output copies of each row in
    /// the head, and returns the head's bounds.
    ///
    /// Without a LIMIT those numbers are negative, because `apply` emits every row and the rows
    /// before the OFFSET must be retracted again. A numbered row is visited once for each copy,
    /// with its number as a further column and in place of the suffix.
    fn read_head(
        &self,
        partition: &Group<CountedRow>,
        span: &GroupSpan,
        state: &OperatorState<'_>,
        mut visit: impl FnMut(&[u8], Row, i64) -> Result<()>,
    ) -> Result<Option<Bounds>> {
        let TopNPlan { offset, limit, with_ties, .. } = self.0;
        let size = offset.saturating_add(limit.unwrap_or(0));
        let mut bounds = None;
        let mut seen = 0i64;
        for entry in partition.scan(span, Direction::Forward, state) {
            let (key, CountedRow { row, count }) = entry?;
            let bounds = bounds.get_or_insert_with(|| Bounds { first: key.to_vec(), end: None });
            if bounds.end.as_ref().is_some_and(|end| *key >= **end) {
                break;
            }
            let copies_before = |place: i64| place.saturating_sub(seen).clamp(0, count);
            let taken = match limit {
                None => 0,
                Some(_) if with_ties => count,
                Some(_) => copies_before(size),
            };
            let shown = taken - copies_before(offset);
            let numbers = seen.saturating_add(1)..=seen.saturating_add(shown);
            seen = seen.saturating_add(count);
            let is_full = seen >= size;
            if is_full {
                bounds.end = self.end_after(&key, &row);
            }
            if self.0.is_numbered {
                for number in numbers {
                    visit(&number.to_be_bytes(), [&row[..], &[Datum::Int8(number)]].concat(), 1)?;
                }
            } else if shown != 0 {
                visit(&key, row, shown)?;
            }
            if is_full && !with_ties {
                break;
            }
        }
        Ok(bounds)
    }

    /// Returns the first key suffix that lies outside a head whose last row is `row`.
    fn end_after(&self, key: &[u8], row: &[Datum]) -> Option<Vec<u8>> {
        if !self.0.with_ties {
            return Some([key, &[0]].concat());
        }
        let mut peers = Vec::new();
        let partition_end = KeyColumns::from(&self.0.rows).encode_peers(row, &mut peers);
        prefix_end(&peers[partition_end..])
    }
}

impl OldHead<'_> {
    fn push(&mut self, suffix: &[u8], row: Row, shown: i64) -> Result<()> {
        self.rows.push(row.into_iter().chain([Datum::Int8(shown), Datum::Bytea(suffix.into())]))
    }

    /// Merges the next row of the new head with the old head, and emits the differences up to that
    /// row. None marks the end of the new head.
    fn replace(
        &mut self,
        mut new: Option<(&[u8], &[Datum], i64)>,
        emit: &mut impl FnMut(&[Datum], i64),
    ) -> Result<()> {
        while self.next < self.rows.len() {
            let [row @ .., Datum::Int8(shown), Datum::Bytea(suffix)] =
                &*self.rows.get(self.next)?
            else {
                return Err(damaged_state());
            };
            match &mut new {
                Some((next, ..)) if **next < **suffix => break,
                // The rows are compared as well as their suffixes, because a unique key may have
                // passed from one row to another.
                Some((next, same, count)) if **next == **suffix && *same == row => *count -= shown,
                _ => emit(row, -shown),
            }
            self.next += 1;
        }
        if let Some((_, row, count)) = new.filter(|(.., count)| *count != 0) {
            emit(row, count);
        }
        Ok(())
    }
}

impl StateRow for Bounds {
    type Shape = ();

    fn decode(stored: Row, (): ()) -> Result<Self> {
        let [Datum::Bytea(first), end @ (Datum::Null | Datum::Bytea(_))] = &stored[..] else {
            return Err(damaged_state());
        };
        Ok(Self { first: first.to_vec(), end: end.as_bytes().map(<[u8]>::to_vec) })
    }
}

impl StateValue for Bounds {
    fn encode(&self, out: &mut Vec<u8>) {
        let datum = |bytes: &[u8]| Datum::Bytea(bytes.into());
        row::encode(&[datum(&self.first), self.end.as_deref().map_or(Datum::Null, datum)], out);
    }

    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.first.len() + self.end.as_ref().map_or(0, Vec::len)
    }
}
