//! The input that a hash aggregation postpones because the states of its groups have filled memory.
//!
//! The input is sorted by group on disk, and each group gets its part just before it is finished.
//! Only one group at a time then grows. The arguments of a call such as `count(DISTINCT x)` are
//! sorted as well, which makes duplicates adjacent, so the state of that call does not grow at all.
//!
//! ```text
//! sort key                              row
//! group                                 an input row, for all the other calls
//! group  call  the arguments as a key   the arguments of one DISTINCT call
//! ```

use crate::batch::keys::{Key, KeyedRow};
use crate::batch::scope::Scope;
use crate::batch::sort::{SortedRows, Sorter};
use crate::error::Result;
use crate::expr::{AggregateCall, Aggregator};
use crate::types::{Row, key};

pub struct PostponedWriter<'q> {
    scope: Scope<'q>,
    calls: &'q [AggregateCall],
    sorter: Sorter<'q>,
    key: Vec<u8>,
}

impl<'q> PostponedWriter<'q> {
    pub fn new(scope: &Scope<'q>, calls: &'q [AggregateCall]) -> Self {
        Self { scope: scope.clone(), calls, sorter: Sorter::new(scope, None), key: Vec::new() }
    }

    /// `aggregators` begins with those of the group.
    pub fn push(&mut self, group: usize, aggregators: &[Aggregator], row: Row) -> Result<()> {
        let (group, mut is_row_needed) = (group.to_be_bytes(), false);
        for (number, (call, aggregator)) in self.calls.iter().zip(aggregators).enumerate() {
            if !aggregator.is_distinct_fold() {
                is_row_needed = true;
            } else if self.scope.holds(call.filter.as_ref(), &row)? {
                let args = self.scope.eval_all(&call.args, &row)?;
                self.key.clear();
                self.key.extend(group);
                self.key.extend((number as u32).to_be_bytes());
                key::encode_all(&args, &mut self.key);
                self.sorter.push(KeyedRow::new(&self.key, args))?;
            }
        }
        if is_row_needed { self.sorter.push(KeyedRow::new(&group, row)) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<PostponedReader<'q>> {
        // The groups will need the memory that the sorter holds.
        self.sorter.spill()?;
        let mut rest = self.sorter.finish()?;
        let next = rest.next().transpose()?;
        Ok(PostponedReader { scope: self.scope, calls: self.calls, last: Key::new(), next, rest })
    }
}

pub struct PostponedReader<'q> {
    scope: Scope<'q>,
    calls: &'q [AggregateCall],
    /// The sort key of the row before `next`.
    last: Key,
    next: Option<KeyedRow>,
    rest: SortedRows<'q>,
}

impl PostponedReader<'_> {
    /// Adds one postponed row to the aggregators of `group`, or returns false if it has no more.
    /// Groups must be asked for in the order of their numbers.
    pub fn add_next(&mut self, group: usize, aggregators: &mut [Aggregator]) -> Result<bool> {
        let group = group.to_be_bytes();
        let Some(keyed) = self.next.take_if(|next| next.key.starts_with(&group)) else {
            return Ok(false);
        };
        match keyed.key[group.len()..].first_chunk() {
            Some(_) if keyed.key == self.last => {}
            Some(call) => {
                aggregators[u32::from_be_bytes(*call) as usize].add_distinct(&keyed.row)?
            }
            None => {
                for (aggregator, call) in aggregators.iter_mut().zip(self.calls) {
                    if !aggregator.is_distinct_fold() {
                        aggregator.add(call, &keyed.row, &self.scope)?;
                    }
                }
            }
        }
        (self.last, self.next) = (keyed.key, self.rest.next().transpose()?);
        Ok(true)
    }
}
