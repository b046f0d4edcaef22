//! The sorted rows over which a window function runs, and their groups of peers.

use std::ops::Range;

use crate::error::Result;
use crate::expr::{Env, Expr, SortKey, Spool};
use crate::types::Datum;

const ROWS_PER_INTERRUPT_CHECK: usize = 1024;

pub struct Partition<'a, 'd> {
    pub rows: &'a Spool<'d>,
    pub order: &'a [SortKey],
    pub env: &'a dyn Env,
}

impl<'d> Partition<'_, 'd> {
    pub fn eval(&self, expr: &Expr, row: usize) -> Result<Datum> {
        expr.eval(&self.rows.get(row)?, self.env)
    }

    /// Visits the rows in order, by number.
    pub fn for_each(&self, mut visit: impl FnMut(usize) -> Result<()>) -> Result<()> {
        for row in 0..self.rows.len() {
            if (row + 1).is_multiple_of(ROWS_PER_INTERRUPT_CHECK) {
                self.env.check_interrupt()?;
            }
            visit(row)?;
        }
        Ok(())
    }

    pub fn map(&self, mut value: impl FnMut(usize) -> Result<Datum>) -> Result<Spool<'d>> {
        let (mut values, mut last) = (self.rows.sibling(), Datum::Null);
        self.for_each(|row| {
            // Rows with one frame share one result, which can be as large as the partition.
            let value = value(row)?;
            if value.is_shared_with(&last) {
                return values.push_again([value]);
            }
            last = value.clone();
            values.push([value])
        })?;
        Ok(values)
    }

    /// Gives every row the value of its group of peers, from the group's number and its rows.
    pub fn map_peers(&self, value: impl Fn(usize, Range<usize>) -> Datum) -> Result<Spool<'d>> {
        let mut peers = Peers::new(self)?;
        self.map(|row| peers.advance(row).map(|()| value(peers.group, peers.rows.clone())))
    }
}

/// The groups of rows that sort alike.
pub struct Peers<'d> {
    /// The first row of each group, and then the number of rows.
    pub starts: Spool<'d>,
    /// The number of the current row's group, and its rows.
    pub group: usize,
    pub rows: Range<usize>,
}

impl<'d> Peers<'d> {
    pub fn new(partition: &Partition<'_, 'd>) -> Result<Self> {
        let mut starts = partition.rows.sibling();
        let mut keys = vec![Datum::Null; partition.order.len()];
        partition.for_each(|row| {
            let mut is_first = row == 0;
            for (key, previous) in partition.order.iter().zip(&mut keys) {
                let value = partition.eval(&key.expr, row)?;
                is_first = is_first || value.compare(previous).is_ne();
                *previous = value;
            }
            if is_first { starts.push_number(row) } else { Ok(()) }
        })?;
        starts.push_number(partition.rows.len())?;
        Ok(Self { starts, group: 0, rows: 0..0 })
    }

    /// Called for each row in turn.
    pub fn advance(&mut self, row: usize) -> Result<()> {
        if row == self.rows.end {
            self.group += usize::from(row > 0);
            self.rows = row..self.starts.number(self.group + 1)?;
        }
        Ok(())
    }
}
