//! Hybrid hash aggregation. The groups in memory come out in the order in which they were first seen.
//!
//! When memory runs out, the table takes no new groups. The rows of other groups go to hash
//! partitions, each of which is then aggregated in the same way. If the states of the groups in the
//! table also keep growing, as those of `array_agg` do, their further rows are [`postponed`].
//! Either way, each group gets its rows in their input order.

mod postponed;

use std::iter;

use super::keys::{self, Key, KeyMap};
use super::memory::{Reservation, held_bytes};
use super::partitions::HashPartitions;
use super::scope::Scope;
use super::{Rows, flatten, set_op};
use crate::error::Result;
use crate::expr::{AggregateCall, Aggregator, Expr};
use crate::plan::Plan;
use crate::types::Row;
use postponed::PostponedWriter;

pub fn open<'q>(
    scope: Scope<'q>,
    input: &'q Plan,
    keys: &'q [Expr],
    calls: &'q [AggregateCall],
) -> Result<Rows<'q>> {
    let (mut rows, inner) = (scope.open(input)?, scope.clone());
    if calls.is_empty() && !keys.is_empty() {
        let values = rows.map(move |row| inner.eval_all(keys, &row?));
        return Ok(set_op::distinct(&scope, Box::new(values)));
    }
    let has_appended_keys = keys.iter().any(|key| scope.statement.volatiles.in_expr(key));
    if has_appended_keys {
        rows = Box::new(rows.map(move |row| {
            let mut row = row?;
            row.extend(inner.eval_all(keys, &row)?);
            Ok(row)
        }));
    }
    aggregate(&scope, Grouping { keys, calls, has_appended_keys, depth: 0 }, rows)
}

#[derive(Clone, Copy)]
struct Grouping<'q> {
    keys: &'q [Expr],
    calls: &'q [AggregateCall],
    /// Volatile keys may be evaluated only once, so their values are appended to each input row.
    has_appended_keys: bool,
    /// How often the input has been partitioned.
    depth: u64,
}

fn aggregate<'q>(scope: &Scope<'q>, grouping: Grouping<'q>, rows: Rows<'q>) -> Result<Rows<'q>> {
    let Grouping { keys, has_appended_keys, .. } = grouping;
    let (mut table, mut key) = (GroupHashTable::new(scope, grouping), Vec::new());
    if keys.is_empty() {
        table.add_group(&[], Row::new());
    }
    for row in rows {
        let row = row?;
        if keys.is_empty() {
            table.add_row(0, row)?;
            continue;
        }
        let appended = has_appended_keys.then(|| &row[row.len() - keys.len()..]);
        if let Some(values) = appended {
            keys::of_values(values, &mut key);
        } else {
            keys::of_exprs(keys, &row, scope, &mut key)?;
        }
        let group = match (table.numbers.get(&key[..]), &mut table.partitions, appended) {
            (Some(group), ..) => *group,
            (None, Some(partitions), _) => {
                partitions.push_without_key(&key, row)?;
                continue;
            }
            (None, None, Some(values)) => table.add_group(&key, values.to_vec()),
            (None, None, None) => table.add_group(&key, scope.eval_all(keys, &row)?),
        };
        table.add_row(group, row)?;
    }
    let partitions = table.partitions.take().map(HashPartitions::finish).transpose()?;
    let held = table.finish()?;
    let Some(partitions) = partitions else { return Ok(held) };
    let (scope, deeper) = (scope.clone(), Grouping { depth: grouping.depth + 1, ..grouping });
    let spilled = (partitions.into_iter().filter(|partition| partition.count > 0))
        .map(move |partition| aggregate(&scope, deeper, partition.read_without_keys(&scope)));
    Ok(flatten(iter::once(Ok(held)).chain(spilled)))
}

struct GroupHashTable<'q> {
    scope: Scope<'q>,
    grouping: Grouping<'q>,
    /// Groups are numbered in the order of their first rows.
    numbers: KeyMap<usize>,
    /// The values of each group's key.
    key_values: Vec<Row>,
    /// Each group in turn has one aggregator for each call.
    aggregators: Vec<Aggregator>,
    /// The sum of the aggregators' `held_bytes`.
    state_bytes: usize,
    memory: Reservation,
    /// Once the table is full, these take the rows of the groups that it lacks.
    partitions: Option<HashPartitions>,
    /// Once the states may not grow, this takes the rows of the groups in the table.
    postponed: Option<PostponedWriter<'q>>,
}

impl<'q> GroupHashTable<'q> {
    fn new(scope: &Scope<'q>, grouping: Grouping<'q>) -> Self {
        Self {
            scope: scope.clone(),
            grouping,
            numbers: KeyMap::default(),
            key_values: Vec::new(),
            aggregators: Vec::new(),
            state_bytes: 0,
            memory: scope.reserve(),
            partitions: None,
            postponed: None,
        }
    }

    /// Returns the group's number. The group is added even if its memory is refused, so that every
    /// pass makes progress.
    fn add_group(&mut self, key: &[u8], values: Row) -> usize {
        let (group, calls) = (self.key_values.len(), self.grouping.calls);
        let bytes =
            keys::heap_bytes(key) + held_bytes(&values) + calls.len() * size_of::<Aggregator>();
        if !self.memory.try_hold_bytes(bytes) {
            self.refuse_new_groups();
        }
        if !key.is_empty() {
            self.numbers.insert(Key::from_slice(key), group);
        }
        self.aggregators.extend(calls.iter().map(AggregateCall::start));
        self.key_values.push(values);
        group
    }

    fn refuse_new_groups(&mut self) {
        if self.partitions.is_none() && !self.grouping.keys.is_empty() {
            self.partitions = Some(HashPartitions::new(&self.scope, self.grouping.depth));
        }
    }

    #[inline(always)]
    fn add_row(&mut self, group: usize, row: Row) -> Result<()> {
        let calls = self.grouping.calls;
        let aggregators = &mut self.aggregators[group * calls.len()..];
        if let Some(postponed) = &mut self.postponed {
            return postponed.push(group, aggregators, row);
        }
        for (aggregator, call) in aggregators.iter_mut().zip(calls) {
            self.state_bytes -= aggregator.held_bytes();
            aggregator.add(call, &row, &self.scope)?;
            self.state_bytes += aggregator.held_bytes();
        }
        if self.memory.try_cover(self.state_bytes) { Ok(()) } else { self.stop_growing() }
    }

    #[cold]
    fn stop_growing(&mut self) -> Result<()> {
        self.refuse_new_groups();
        // A lone group would need the same memory for its postponed rows later.
        if self.key_values.len() == 1 && !self.aggregators.iter().any(Aggregator::is_distinct_fold)
        {
            return self.memory.cover(self.state_bytes);
        }
        self.postponed = Some(PostponedWriter::new(&self.scope, self.grouping.calls));
        Ok(())
    }

    fn finish(self) -> Result<Rows<'q>> {
        let Self { scope, grouping, key_values, aggregators, memory, .. } = self;
        let postponed = self.postponed.map(PostponedWriter::finish).transpose()?;
        let mut postponed = postponed.map(|reader| (reader, scope.reserve()));
        let (mut aggregators, mut freed_bytes) = (aggregators.into_iter(), 0);
        Ok(Box::new(key_values.into_iter().enumerate().map(move |(group, mut row)| {
            let _held = &memory;
            scope.tick()?;
            if let Some((postponed, growth)) = &mut postponed {
                // The group first grows into the memory of the groups that were finished before it.
                let own = &mut aggregators.as_mut_slice()[..grouping.calls.len()];
                freed_bytes += state_bytes(own);
                while postponed.add_next(group, own)? {
                    growth.cover(state_bytes(own).saturating_sub(freed_bytes))?;
                }
            }
            for (call, aggregator) in grouping.calls.iter().zip(&mut aggregators) {
                row.push(aggregator.finish(call, &scope)?);
            }
            Ok(row)
        })))
    }
}

fn state_bytes(aggregators: &[Aggregator]) -> usize {
    aggregators.iter().map(Aggregator::held_bytes).sum()
}
