//! INTERSECT, EXCEPT and DISTINCT. The right side's rows are counted in a hash table, and the left
//! side streams against the counts. DISTINCT is an EXCEPT with an empty right side.
//!
//! When memory runs out, the table takes no new keys. Rows with other keys, from either side, go to
//! hash partitions, and each pair of partitions is then processed in the same way.

use super::keys::{self, Key, KeyMap};
use super::memory::Reservation;
use super::partitions::HashPartitions;
use super::scope::Scope;
use super::{Rows, flatten, no_rows, rows_from};
use crate::error::Result;
use crate::plan::{Plan, SetOpKind};
use crate::types::Row;

pub fn open<'q>(
    scope: &Scope<'q>,
    kind: SetOpKind,
    all: bool,
    left: &'q Plan,
    right: &'q Plan,
) -> Result<Rows<'q>> {
    let mut counts = SetOpTable::new(scope, kind, all, 0);
    counts.count_right(scope.open(right)?)?;
    Ok(counts.filter_left(scope.open(left)?))
}

pub fn distinct<'q>(scope: &Scope<'q>, rows: Rows<'q>) -> Rows<'q> {
    SetOpTable::new(scope, SetOpKind::Except, false, 0).filter_left(rows)
}

struct SetOpTable<'q> {
    scope: Scope<'q>,
    kind: SetOpKind,
    all: bool,
    /// How often the input has been partitioned.
    depth: u64,
    /// For each distinct row, the number of right rows that a left row can still pair with.
    counts: KeyMap<u64>,
    /// Once the table is full, these take the left and the right rows that it has no entry for.
    partitions: Option<[HashPartitions; 2]>,
    /// The key of the current row.
    key: Vec<u8>,
    memory: Reservation,
}

impl<'q> SetOpTable<'q> {
    fn new(scope: &Scope<'q>, kind: SetOpKind, all: bool, depth: u64) -> Self {
        let (counts, partitions, key) = Default::default();
        let (scope, memory) = (scope.clone(), scope.reserve());
        Self { scope, kind, all, depth, counts, partitions, key, memory }
    }

    fn count_right(&mut self, rows: Rows) -> Result<()> {
        for row in rows {
            let row = row?;
            keys::of_values(&row, &mut self.key);
            match (self.counts.get_mut(&self.key[..]), &mut self.partitions) {
                (Some(count), _) => *count += 1,
                (None, Some([_, right])) => right.push_without_key(&self.key, row)?,
                (None, None) => self.insert_key(),
            }
        }
        Ok(())
    }

    /// The key is inserted even if its memory is refused, so that every pass makes progress.
    fn insert_key(&mut self) {
        self.counts.insert(Key::from_slice(&self.key), 1);
        if !self.memory.try_hold_bytes(size_of::<(Key, u64)>() + keys::heap_bytes(&self.key)) {
            self.partitions = Some([(); 2].map(|()| HashPartitions::new(&self.scope, self.depth)));
        }
    }

    fn filter_left(self, mut rows: Rows<'q>) -> Rows<'q> {
        let mut table = Some(self);
        rows_from(move || {
            while let Some(counts) = &mut table {
                let Some(row) = rows.next().transpose()? else {
                    rows = counts.spilled_results()?;
                    table = None;
                    break;
                };
                if let Some(row) = counts.pair(row)? {
                    return Ok(Some(row));
                }
            }
            rows.next().transpose()
        })
    }

    /// Returns a left row if it is in the result, unless it has to be spilled.
    fn pair(&mut self, row: Row) -> Result<Option<Row>> {
        let is_intersect = self.kind == SetOpKind::Intersect;
        keys::of_values(&row, &mut self.key);
        let is_paired = match (self.counts.get_mut(&self.key[..]), &mut self.partitions) {
            (Some(0), _) => false,
            (Some(count), _) => {
                if self.all {
                    *count -= 1;
                } else if is_intersect {
                    *count = 0;
                }
                true
            }
            (None, Some([left, _])) => return left.push_without_key(&self.key, row).map(|()| None),
            (None, None) => {
                // The row's later copies will pair with this entry, and so be left out.
                if !self.all && !is_intersect {
                    self.insert_key();
                }
                false
            }
        };
        Ok((is_paired == is_intersect).then_some(row))
    }

    fn spilled_results(&mut self) -> Result<Rows<'q>> {
        let Some([left, right]) = self.partitions.take() else { return Ok(no_rows()) };
        let (scope, kind, all, depth) = (self.scope.clone(), self.kind, self.all, self.depth);
        let pairs = left.finish()?.into_iter().zip(right.finish()?);
        Ok(flatten(pairs.filter(|(left, _)| left.count > 0).map(move |(left, right)| {
            let mut counts = Self::new(&scope, kind, all, depth + 1);
            counts.count_right(right.read_without_keys(&scope))?;
            Ok(counts.filter_left(left.read_without_keys(&scope)))
        })))
    }
}
