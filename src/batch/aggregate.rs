//! Hash aggregation. Groups come out in the order in which they were first seen.

use super::keys::{self, Key, KeyMap};
use super::memory::Reservation;
use super::scope::Scope;
use super::{Rows, filter_map};
use crate::error::Result;
use crate::expr::{AggregateCall, Aggregator, Expr};
use crate::plan::Plan;
use crate::types::{Datum, Row};

pub fn open<'q>(
    scope: Scope<'q>,
    input: &'q Plan,
    keys: &'q [Expr],
    calls: &'q [AggregateCall],
) -> Result<Rows<'q>> {
    let input = scope.open(input)?;
    if calls.is_empty() && !keys.is_empty() {
        let mut seen = Seen::new(&scope);
        return Ok(filter_map(input, move |row| {
            let values = scope.eval_all(keys, &row)?;
            Ok(seen.is_first(&values)?.then_some(values))
        }));
    }

    let mut groups = Groups::new(&scope, calls);
    if keys.is_empty() {
        groups.add(Row::new())?;
    }
    let is_volatile = keys.iter().any(|key| scope.statement.volatiles.in_expr(key));
    let (mut key, mut held_bytes) = (Vec::new(), 0);
    for row in input {
        let row = row?;
        let group = if keys.is_empty() {
            0
        } else if is_volatile {
            let values = scope.eval_all(keys, &row)?;
            keys::of_values(&values, &mut key);
            groups.find(&key, || Ok(values))?
        } else {
            keys::of_exprs(keys, &row, &scope, &mut key)?;
            groups.find(&key, || scope.eval_all(keys, &row))?
        };
        for (aggregator, call) in groups.aggregators[group * calls.len()..].iter_mut().zip(calls) {
            held_bytes -= aggregator.held_bytes();
            aggregator.add(call, &row, &scope)?;
            held_bytes += aggregator.held_bytes();
        }
        groups.memory.cover(held_bytes)?;
    }
    Ok(groups.finish(scope))
}

struct Groups<'q> {
    calls: &'q [AggregateCall],
    numbers: KeyMap<usize>,
    /// The key's values, by group.
    rows: Vec<Row>,
    /// One for each call, group after group.
    aggregators: Vec<Aggregator>,
    memory: Reservation,
}

impl<'q> Groups<'q> {
    fn new(scope: &Scope, calls: &'q [AggregateCall]) -> Self {
        let (numbers, memory) = (KeyMap::default(), scope.reserve());
        Self { calls, numbers, rows: Vec::new(), aggregators: Vec::new(), memory }
    }

    fn find(&mut self, key: &[u8], values: impl FnOnce() -> Result<Row>) -> Result<usize> {
        if let Some(number) = self.numbers.get(key) {
            return Ok(*number);
        }
        self.memory.hold_bytes(keys::heap_bytes(key))?;
        self.numbers.insert(Key::from_slice(key), self.rows.len());
        self.add(values()?)
    }

    fn add(&mut self, values: Row) -> Result<usize> {
        self.memory.hold(&values)?;
        self.memory.hold_bytes(self.calls.len() * size_of::<Aggregator>())?;
        self.aggregators.extend(self.calls.iter().map(AggregateCall::start));
        self.rows.push(values);
        Ok(self.rows.len() - 1)
    }

    fn finish(self, scope: Scope<'q>) -> Rows<'q> {
        let Self { calls, rows, aggregators, memory, .. } = self;
        let mut aggregators = aggregators.into_iter();
        Box::new(rows.into_iter().map(move |mut row| {
            let _held = &memory;
            scope.tick()?;
            for (call, aggregator) in calls.iter().zip(&mut aggregators) {
                row.push(aggregator.finish(call, &scope)?);
            }
            Ok(row)
        }))
    }
}

/// The distinct rows so far.
pub struct Seen {
    keys: KeyMap<()>,
    key: Vec<u8>,
    memory: Reservation,
}

impl Seen {
    pub fn new(scope: &Scope) -> Self {
        Self { keys: KeyMap::default(), key: Vec::new(), memory: scope.reserve() }
    }

    pub fn is_first(&mut self, row: &[Datum]) -> Result<bool> {
        keys::of_values(row, &mut self.key);
        let is_first = !self.keys.contains_key(&self.key[..]);
        if is_first {
            self.memory.hold_bytes(size_of::<Key>() + self.key.len())?;
            self.keys.insert(Key::from_slice(&self.key), ());
        }
        Ok(is_first)
    }
}
