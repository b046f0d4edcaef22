//! A stable external merge sort.
//!
//! Rows are sorted in runs of bounded length, so that no single sort is too long to interrupt, and
//! the runs are merged as the result is read. When memory runs out, the runs in memory are merged
//! into one run on disk. If there are finally more runs on disk than can be read at once, adjacent
//! ones are merged in further passes. Runs stay in input order, and the earlier run wins a tie.
//!
//! If only the first rows are wanted, the current run is regularly truncated to those, and later
//! rows that sort after them are dropped on arrival.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::rc::Rc;
use std::{iter, mem};

use super::keys::{self, Key, KeyedRow};
use super::memory::Reservation;
use super::scope::Scope;
use super::spilled::{BLOCK_BYTES, SpillWriter, SpilledRows};
use crate::error::Result;
use crate::expr::{Expr, SortKey};
use crate::plan::Plan;
use crate::storage::RunFile;

const RUN_ROWS: usize = 1 << 18;
/// Under a small bound, at least this many rows gather between two truncations.
const MIN_ROWS_BETWEEN_TRUNCATIONS: usize = 256;
/// One merge reads at most this many runs from disk.
const MAX_FAN_IN: usize = 64;

pub type KeyedRows<'q> = Box<dyn Iterator<Item = Result<KeyedRow>> + 'q>;

/// Says that only the first `rows` rows are wanted, and perhaps those that tie with the last.
#[derive(Clone, Copy)]
pub struct SortBound {
    pub rows: usize,
    pub with_ties: bool,
}

/// Sorts `input` by partition and then by `order`. Rows past the `bound` may be missing.
pub fn sorted<'q>(
    scope: &Scope<'q>,
    input: &'q Plan,
    partition: &[Expr],
    order: &[SortKey],
    bound: Option<SortBound>,
) -> Result<SortedRows<'q>> {
    let (mut sorter, mut key) = (Sorter::new(scope, bound), Vec::new());
    for row in scope.open(input)? {
        let row = row?;
        keys::of_exprs(partition, &row, scope, &mut key)?;
        let partition_len = key.len();
        keys::append_order(order, &row, scope, &mut key)?;
        if sorter.admits(&key) {
            sorter.push(KeyedRow { key: Key::from_slice(&key), partition_len, row })?;
        }
    }
    sorter.finish()
}

pub struct Sorter<'q> {
    scope: Scope<'q>,
    /// The oldest rows are in `spilled_runs`, the next in `held_runs`, and the newest in `current`,
    /// which is not yet sorted.
    spilled_runs: Vec<SpilledRows>,
    held_runs: Vec<Vec<KeyedRow>>,
    current: Vec<KeyedRow>,
    /// The length at which `current` is sorted.
    full_at: usize,
    bound: Option<SortBound>,
    /// A row with a greater key than this is known to lie past the bound.
    cutoff: Option<Key>,
    file: Option<Rc<RunFile>>,
    memory: Reservation,
}

impl<'q> Sorter<'q> {
    pub fn new(scope: &Scope<'q>, bound: Option<SortBound>) -> Self {
        let bound = bound.filter(|bound| bound.rows <= RUN_ROWS / 2);
        Self {
            scope: scope.clone(),
            spilled_runs: Vec::new(),
            held_runs: Vec::new(),
            current: Vec::new(),
            full_at: bound.map_or(RUN_ROWS, |bound| truncation_length(bound.rows)),
            bound,
            cutoff: None,
            file: None,
            memory: scope.reserve(),
        }
    }

    /// Whether a row with this key may lie within the bound.
    #[inline]
    pub fn admits(&self, key: &[u8]) -> bool {
        self.cutoff.as_ref().is_none_or(|cutoff| *key <= cutoff[..])
    }

    #[inline]
    pub fn push(&mut self, keyed: KeyedRow) -> Result<()> {
        let bytes = keyed.held_bytes();
        if !self.memory.try_hold_bytes(bytes) {
            self.spill()?;
            if !self.memory.try_hold_bytes(bytes) {
                // Others hold the memory, so this row becomes a run of its own.
                self.current.push(keyed);
                return self.spill();
            }
        }
        self.current.push(keyed);
        match self.bound {
            _ if self.current.len() < self.full_at => {}
            Some(bound) => self.truncate(bound)?,
            None => self.end_run(),
        }
        Ok(())
    }

    /// Moves all the rows in memory to one run on disk.
    #[cold]
    pub fn spill(&mut self) -> Result<()> {
        self.end_run();
        if !self.held_runs.is_empty() {
            let rows = self.merge_held_runs()?;
            let file = self.file.get_or_insert_with(|| Rc::new(self.scope.run_file()));
            self.spilled_runs.push(write_run(&self.scope, file, rows)?);
        }
        self.memory.release();
        Ok(())
    }

    pub fn finish(mut self) -> Result<SortedRows<'q>> {
        let is_in_memory = self.spilled_runs.is_empty();
        let rows = if is_in_memory {
            self.end_run();
            self.merge_held_runs()?
        } else {
            self.spill()?;
            self.merge_spilled_runs()?
        };
        Ok(SortedRows { scope: self.scope, rows, is_in_memory, _memory: self.memory })
    }

    fn sort_current(&mut self) {
        self.current.sort_by(|a, b| a.key[..].cmp(&b.key[..]));
    }

    fn end_run(&mut self) {
        if !self.current.is_empty() {
            self.sort_current();
            self.held_runs.push(mem::take(&mut self.current));
        }
    }

    /// Drops the rows of the current run that lie past the bound.
    fn truncate(&mut self, bound: SortBound) -> Result<()> {
        self.sort_current();
        let last = self.current[bound.rows - 1].key.clone();
        let with_ties = self.current.partition_point(|keyed| keyed.key <= last);
        self.current.truncate(if bound.with_ties { with_ties } else { bound.rows });
        (self.cutoff, self.full_at) = (Some(last), truncation_length(self.current.len()));
        self.memory.release();
        let bytes = self.current.iter().map(KeyedRow::held_bytes).sum();
        if self.memory.try_hold_bytes(bytes) { Ok(()) } else { self.spill() }
    }

    fn merge_held_runs(&mut self) -> Result<KeyedRows<'q>> {
        let runs = mem::take(&mut self.held_runs);
        merge(runs.into_iter().map(|run| run.into_iter().map(Ok)).collect())
    }

    fn merge_spilled_runs(&mut self) -> Result<KeyedRows<'q>> {
        // Each pass writes a new file, so that the space of the one before is freed.
        self.file = None;
        loop {
            let mut runs = mem::take(&mut self.spilled_runs).into_iter();
            let file = Rc::new(self.scope.run_file());
            while !runs.as_slice().is_empty() {
                let fan_in = self.reserve_readers(runs.as_slice())?;
                let readers = runs.by_ref().take(fan_in).map(|run| run.read(&self.scope));
                let rows = merge(readers.collect())?;
                if self.spilled_runs.is_empty() && runs.as_slice().is_empty() {
                    return Ok(rows);
                }
                self.spilled_runs.push(write_run(&self.scope, &file, rows)?);
            }
        }
    }

    /// Reserves memory to read as many of the first `runs` as possible, and returns their number.
    fn reserve_readers(&mut self, runs: &[SpilledRows]) -> Result<usize> {
        self.memory.release();
        // A merge of fewer than two runs would make no progress.
        let (needed, optional) = runs[..runs.len().min(MAX_FAN_IN)].split_at(runs.len().min(2));
        self.memory.hold_bytes(needed.iter().map(SpilledRows::reader_bytes).sum())?;
        let fits = |run: &&SpilledRows| self.memory.try_hold_bytes(run.reader_bytes());
        Ok(needed.len() + optional.iter().take_while(fits).count())
    }
}

/// The length at which a run that has been truncated to `kept` rows is next truncated.
fn truncation_length(kept: usize) -> usize {
    kept + kept.max(MIN_ROWS_BETWEEN_TRUNCATIONS)
}

fn write_run(scope: &Scope, file: &Rc<RunFile>, rows: KeyedRows) -> Result<SpilledRows> {
    let mut writer = SpillWriter::new(file, BLOCK_BYTES);
    for keyed in rows {
        scope.tick()?;
        writer.push(&keyed?)?;
    }
    writer.finish()
}

pub struct SortedRows<'q> {
    scope: Scope<'q>,
    rows: KeyedRows<'q>,
    /// If this is set, the memory of all the rows stays reserved until the iterator is dropped.
    pub is_in_memory: bool,
    _memory: Reservation,
}

impl Iterator for SortedRows<'_> {
    type Item = Result<KeyedRow>;

    fn next(&mut self) -> Option<Result<KeyedRow>> {
        self.rows.next().map(|keyed| self.scope.tick().and(keyed))
    }
}

pub fn merge<'q, R>(mut runs: Vec<R>) -> Result<KeyedRows<'q>>
where
    R: Iterator<Item = Result<KeyedRow>> + 'q,
{
    if runs.len() == 1 {
        return Ok(Box::new(runs.remove(0)));
    }
    let mut heads = BinaryHeap::with_capacity(runs.len());
    for (run, rows) in runs.iter_mut().enumerate() {
        heads.extend(rows.next().transpose()?.map(|keyed| RunHead { keyed, run }));
    }
    Ok(Box::new(iter::from_fn(move || {
        let mut first = heads.peek_mut()?;
        Some(match runs[first.run].next() {
            Some(next) => next.map(|next| mem::replace(&mut first.keyed, next)),
            None => Ok(PeekMut::pop(first).keyed),
        })
    })))
}

/// The next row of one run. Its order is reversed, because `BinaryHeap` yields the greatest first.
struct RunHead {
    keyed: KeyedRow,
    run: usize,
}

impl Ord for RunHead {
    fn cmp(&self, other: &Self) -> Ordering {
        (&other.keyed.key[..], other.run).cmp(&(&self.keyed.key[..], self.run))
    }
}

impl PartialOrd for RunHead {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RunHead {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for RunHead {}
