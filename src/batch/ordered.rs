//! A sort whose input can be read in the order of a key, so that its first rows come cheaply.
//!
//! The scan gives its rows sorted by the first keys of the order. If those are not all the keys,
//! each *group* of rows that agree on them is sorted by the rest.
//!
//! Reading in order costs more for each row than a scan does, and nobody knows how many rows the
//! filter will reject. So the read is an *attempt*, whose cost is counted. Once another way to find
//! the rows is no longer much dearer than what has been spent, the attempt is given up, and the rows
//! that come after those already given are sorted as usual.

use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;

use super::keys::{self, Key, KeyedRow};
use super::scope::{Binding, Scope};
use super::sort::{self, KeyedRows, SortBound, Sorter};
use super::{OrderedRows, Rows, rows_from, scan};
use crate::error::{Error, Result};
use crate::expr::{Expr, SortKey};
use crate::plan::{Lookup, Plan, RelationId, Scan};
use crate::types::{Datum, Row};

/// An attempt is given up for a way that costs less than this many times what it has spent.
const PATIENCE: u64 = 4;

/// Sorts `input` by `order`. Rows past the `bound` may be missing.
pub fn sorted<'q>(
    scope: &Scope<'q>,
    input: &'q Plan,
    order: &'q [SortKey],
    bound: Option<SortBound>,
) -> Result<KeyedRows<'q>> {
    match Attempt::start(scope, input, order, bound)? {
        Some(mut attempt) => Ok(Box::new(iter::from_fn(move || attempt.next().transpose()))),
        None => Ok(Box::new(sort::sorted(scope, input, &[], order, bound)?)),
    }
}

struct Attempt<'q> {
    scope: Scope<'q>,
    input: &'q Plan,
    order: &'q [SortKey],
    bound: Option<SortBound>,
    /// How many keys of the order the scan sorts by.
    given_keys: usize,
    /// The input's rows, whose `partition` is their group's key. It is None once they have ended.
    rows: Option<iter::Peekable<KeyedRows<'q>>>,
    is_given_up: Rc<Cell<bool>>,
    /// The key of the latest group that has been read whole.
    last_group: Option<Key>,
    ready: KeyedRows<'q>,
}

impl<'q> Attempt<'q> {
    fn start(
        scope: &Scope<'q>,
        input: &'q Plan,
        order: &'q [SortKey],
        bound: Option<SortBound>,
    ) -> Result<Option<Self>> {
        let Some((scan, wanted)) = input.scanned_order(order) else { return Ok(None) };
        let is_offered = |it: &&Lookup<_>| !it.order.is_empty() && wanted.starts_with(&it.order);
        let Some(offered) = scan.lookup.as_deref().filter(is_offered) else { return Ok(None) };
        let Some(lookup) = scan::evaluate(scope, offered)? else { return Ok(None) };
        let source = scope.statement.source;
        let Some(read) = source.scan_in_order(scan.relation, &scan::column_ids(scan), &lookup)?
        else {
            return Ok(None);
        };
        let alternatives = scan::evaluate_all(scope, &offered.alternatives)?;
        let rivals = Rivals { scope: scope.clone(), relation: scan.relation, alternatives };
        let wanted_rows = bound.map_or(1, |bound| bound.rows as u64);
        let least = read.start_cost.saturating_add(wanted_rows.saturating_mul(read.row_cost));
        if rivals.cost_less_than(least)? {
            return Ok(None);
        }
        let (given_keys, is_given_up) = (lookup.order.len(), Rc::new(Cell::new(false)));
        let mut budget = Budget {
            rivals,
            spent: read.start_cost,
            row_cost: read.row_cost,
            next_check: least.saturating_mul(2),
            must_end_group: given_keys == order.len(),
            final_group: None,
        };
        let (mut scanned, flag) =
            (merged(scope, read, scan_keys(scan, &lookup)?)?, is_given_up.clone());
        let rows = rows_from(move || {
            let Some(keyed) = scanned.next().transpose()? else { return Ok(None) };
            flag.set(!budget.allows(&keyed.key)?);
            Ok((!flag.get()).then_some(keyed.row))
        });
        let supplied = Binding::Supplied { scan, rows: RefCell::new(Some(rows)) };
        let rows = keyed(scope, scope.with(supplied).open(input)?, order, given_keys);
        Ok(Some(Self {
            scope: scope.clone(),
            input,
            order,
            bound,
            given_keys,
            rows: Some(rows.peekable()),
            is_given_up,
            last_group: None,
            ready: Box::new(iter::empty()),
        }))
    }

    fn next(&mut self) -> Result<Option<KeyedRow>> {
        loop {
            if let Some(keyed) = self.ready.next().transpose()? {
                return Ok(Some(KeyedRow { partition_len: 0, ..keyed }));
            }
            self.ready = Box::new(iter::empty());
            let Some(rows) = &mut self.rows else { return Ok(None) };
            let Some(first) = rows.next().transpose()? else {
                self.finish()?;
                continue;
            };
            let group = Key::from_slice(first.partition());
            if self.given_keys == self.order.len() {
                self.last_group = Some(group);
                return Ok(Some(KeyedRow { partition_len: 0, ..first }));
            }
            let mut sorter = Sorter::new(&self.scope, self.bound);
            sorter.push(first)?;
            let is_later = |it: &KeyedRow| *it.partition() != *group;
            while let Some(keyed) = rows.next_if(|it| !it.as_ref().is_ok_and(is_later)) {
                sorter.push(keyed?)?;
            }
            if !self.is_given_up.get() {
                self.last_group = Some(group);
                self.ready = Box::new(sorter.finish()?);
            }
        }
    }

    /// Ends the attempt, and sorts the remaining rows if it was given up.
    fn finish(&mut self) -> Result<()> {
        self.rows = None;
        if self.is_given_up.get() {
            let (mut sorter, scope) = (Sorter::new(&self.scope, self.bound), &self.scope);
            for keyed in keyed(scope, scope.open(self.input)?, self.order, self.given_keys) {
                let keyed = keyed?;
                let is_new = self.last_group.as_ref().is_none_or(|it| **it < *keyed.partition());
                if is_new && sorter.admits(&keyed.key) {
                    sorter.push(keyed)?;
                }
            }
            self.ready = Box::new(sorter.finish()?);
        }
        Ok(())
    }
}

/// The other ways to find the rows: a scan of them all, and the lookup's alternatives.
struct Rivals<'q> {
    scope: Scope<'q>,
    relation: RelationId,
    alternatives: Vec<Lookup<Datum>>,
}

impl Rivals<'_> {
    fn cost_less_than(&self, limit: u64) -> Result<bool> {
        for lookup in iter::once(None).chain(self.alternatives.iter().map(Some)) {
            if self.scope.statement.source.cost(self.relation, lookup, limit)? < limit {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Decides when an attempt is given up.
struct Budget<'q> {
    rivals: Rivals<'q>,
    spent: u64,
    row_cost: u64,
    next_check: u64,
    /// Rows are passed on before their group has ended, so the attempt must not stop within one.
    must_end_group: bool,
    final_group: Option<Key>,
}

impl Budget<'_> {
    /// Pays for a scanned row of this group, or returns false to give up before it.
    fn allows(&mut self, group: &Key) -> Result<bool> {
        self.spent += self.row_cost;
        if self.final_group.is_none() && self.spent >= self.next_check {
            self.next_check = 2 * self.spent;
            if self.rivals.cost_less_than(PATIENCE * self.spent)? {
                self.final_group = Some(group.clone());
            }
        }
        Ok(self.final_group.as_ref().is_none_or(|last| self.must_end_group && last == group))
    }
}

/// The lookup's order, as keys over the scan's own rows.
fn scan_keys(scan: &Scan, lookup: &Lookup<Datum>) -> Result<Rc<[SortKey]>> {
    let key = |(id, order): &(_, _)| {
        let at = scan.columns.iter().position(|(column, _)| column == id)?;
        Some(SortKey { expr: Expr::column(at, scan.columns[at].1), order: *order })
    };
    let keys = lookup.order.iter().map(key).collect::<Option<_>>();
    keys.ok_or_else(|| Error::internal("a scan is ordered by a column that it does not read"))
}

/// Gives each row its key, of which the first `given_keys` keys are the partition.
fn keyed<'q>(
    scope: &Scope<'q>,
    rows: Rows<'q>,
    order: impl AsRef<[SortKey]> + 'q,
    given_keys: usize,
) -> KeyedRows<'q> {
    let (scope, mut key) = (scope.clone(), Vec::new());
    Box::new(rows.map(move |row| {
        let (row, (given, rest)): (Row, _) = (row?, order.as_ref().split_at(given_keys));
        key.clear();
        keys::append_order(given, &row, &scope, &mut key)?;
        let partition_len = key.len();
        keys::append_order(rest, &row, &scope, &mut key)?;
        Ok(KeyedRow { key: Key::from_slice(&key), partition_len, row })
    }))
}

/// Sorts the rows that the source could not, and merges them with the others.
fn merged<'q>(scope: &Scope<'q>, read: OrderedRows, order: Rc<[SortKey]>) -> Result<KeyedRows<'q>> {
    let sorted = keyed(scope, scope.ticking(read.sorted), order.clone(), 0);
    let Some(unsorted) = read.unsorted else { return Ok(sorted) };
    let mut sorter = Sorter::new(scope, None);
    keyed(scope, scope.ticking(unsorted), order, 0).try_for_each(|keyed| sorter.push(keyed?))?;
    sort::merge(vec![sorted, Box::new(sorter.finish()?)])
}
