//! Sorting, and the first rows of an order.
//!
//! Rows are sorted in runs, which are merged as they are read, so no step is too long to interrupt.
//! Ties keep their input order. Under a limit, each run is cut to the rows that can still be in the
//! result, and later rows that sort after those are dropped on arrival.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::{mem, vec};

use super::keys::{self, Key};
use super::memory::Reservation;
use super::scope::Scope;
use super::{Rows, no_rows, rows_from};
use crate::error::{Result, bail};
use crate::expr::{Expr, SortKey};
use crate::plan::Plan;
use crate::types::Row;

const RUN_ROWS: usize = 1 << 18;
/// Under a small limit, how many rows gather between two cuts.
const MIN_ROWS_BETWEEN_CUTS: usize = 256;

pub struct Entry {
    /// The partition's key, then the order's.
    key: Key,
    partition_len: usize,
    pub row: Row,
}

impl Entry {
    fn hold(&self, memory: &mut Reservation) -> Result<()> {
        memory.hold(&self.row)?;
        memory.hold_bytes(keys::heap_bytes(&self.key))
    }

    pub fn partition(&self) -> &[u8] {
        &self.key[..self.partition_len]
    }
}

/// OFFSET and LIMIT, evaluated.
#[derive(Clone, Copy)]
pub struct Cut {
    offset: usize,
    limit: usize,
    with_ties: bool,
}

impl Cut {
    pub fn new(
        scope: &Scope,
        offset: Option<&Expr>,
        limit: Option<&Expr>,
        with_ties: bool,
    ) -> Result<Self> {
        let count = |expr: Option<&Expr>| -> Result<Option<i64>> {
            Ok(expr.map(|expr| expr.eval(&[], scope)).transpose()?.and_then(|n| n.as_i64()))
        };
        let Ok(offset) = count(offset)?.map_or(Ok(0), usize::try_from) else {
            bail!(InvalidRowCountInResultOffsetClause, "OFFSET must not be negative");
        };
        let Ok(limit) = count(limit)?.map_or(Ok(usize::MAX), usize::try_from) else {
            bail!(InvalidRowCountInLimitClause, "LIMIT must not be negative");
        };
        Ok(Self { offset, limit, with_ties })
    }

    fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }
}

pub fn top_n<'q>(
    scope: &Scope<'q>,
    input: &'q Plan,
    partition: &[Expr],
    order: &[SortKey],
    cut: Cut,
) -> Result<Rows<'q>> {
    if cut.limit == 0 {
        return Ok(no_rows());
    }
    let is_global = partition.is_empty();
    if is_global && order.is_empty() && !cut.with_ties {
        // `skip` would swallow an error among the skipped rows.
        let rows = scope.open(input)?.take(cut.end()).enumerate();
        let kept = rows.filter(move |(rank, row)| *rank >= cut.offset || row.is_err());
        return Ok(Box::new(kept.map(|(_, row)| row)));
    }
    let mut entries = sorted(scope, input, partition, order, is_global.then_some(cut))?;
    // The key of the last row within the limit, and how many rows its partition has had.
    let (mut last, mut rank) = (Key::new(), 0);
    Ok(rows_from(move || {
        for entry in &mut entries {
            let entry = entry?;
            rank = if last.starts_with(entry.partition()) { rank + 1 } else { 1 };
            if rank > cut.end() && !(cut.with_ties && entry.key == last) {
                continue;
            }
            last = entry.key;
            if rank > cut.offset {
                return Ok(Some(entry.row));
            }
        }
        Ok(None)
    }))
}

/// The rows of `input` by partition and order. With a `cut`, rows past its end may be missing.
pub fn sorted<'q>(
    scope: &Scope<'q>,
    input: &'q Plan,
    partition: &[Expr],
    order: &[SortKey],
    cut: Option<Cut>,
) -> Result<Merge<'q>> {
    let cut = cut.filter(|cut| cut.end() <= RUN_ROWS / 2);
    let run_rows = cut.map_or(RUN_ROWS, |cut| cut.end() + cut.end().max(MIN_ROWS_BETWEEN_CUTS));
    let (mut runs, mut run) = (Vec::new(), Vec::new());
    let (mut memory, mut key) = (scope.reserve(), Vec::new());
    let mut cutoff: Option<Key> = None;
    let mut full_at = run_rows;
    for row in scope.open(input)? {
        let row = row?;
        keys::of_exprs(partition, &row, scope, &mut key)?;
        let partition_len = key.len();
        keys::append_order(order, &row, scope, &mut key)?;
        if cutoff.as_ref().is_some_and(|cutoff| key[..] > cutoff[..]) {
            continue;
        }
        let entry = Entry { key: Key::from_slice(&key), partition_len, row };
        entry.hold(&mut memory)?;
        run.push(entry);
        if run.len() < full_at {
            continue;
        }
        sort_run(&mut run);
        let Some(cut) = cut else {
            runs.push(mem::take(&mut run).into_iter());
            continue;
        };
        let last = run[cut.end() - 1].key.clone();
        let with_ties = run.partition_point(|entry| entry.key <= last);
        run.truncate(if cut.with_ties { with_ties } else { cut.end() });
        (cutoff, full_at) = (Some(last), run_rows.max(2 * run.len()));
        memory.release();
        run.iter().try_for_each(|entry| entry.hold(&mut memory))?;
    }
    sort_run(&mut run);
    runs.push(run.into_iter());
    let heads = runs.iter().enumerate().filter_map(|(number, run)| head(run, number)).collect();
    Ok(Merge { scope: scope.clone(), runs, heads, _memory: memory })
}

fn sort_run(run: &mut [Entry]) {
    run.sort_by(|a, b| a.key[..].cmp(&b.key[..]));
}

pub struct Merge<'q> {
    scope: Scope<'q>,
    runs: Vec<vec::IntoIter<Entry>>,
    /// The next key of each run that has one, and the run's number.
    heads: BinaryHeap<Reverse<(Key, usize)>>,
    _memory: Reservation,
}

impl Iterator for Merge<'_> {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Result<Entry>> {
        let entry = if let [only] = &mut self.runs[..] {
            only.next()?
        } else {
            let mut first = self.heads.peek_mut()?;
            let Reverse((_, number)) = *first;
            let entry = self.runs[number].next()?;
            match head(&self.runs[number], number) {
                Some(next) => *first = next,
                None => drop(PeekMut::pop(first)),
            }
            entry
        };
        Some(self.scope.tick().map(|()| entry))
    }
}

fn head(run: &vec::IntoIter<Entry>, number: usize) -> Option<Reverse<(Key, usize)>> {
    run.as_slice().first().map(|entry| Reverse((entry.key.clone(), number)))
}
