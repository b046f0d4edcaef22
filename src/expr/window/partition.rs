//! The sorted rows over which a window function runs, and their groups of peers.

use std::iter;
use std::ops::Range;

use crate::error::Result;
use crate::expr::{Env, Expr, SortKey};
use crate::types::{Datum, Row};

const ROWS_PER_INTERRUPT_CHECK: usize = 1024;

pub struct Partition<'a> {
    pub rows: &'a [Row],
    pub order: &'a [SortKey],
    pub env: &'a dyn Env,
}

impl<'a> Partition<'a> {
    pub fn new(rows: &'a [Row], order: &'a [SortKey], env: &'a dyn Env) -> Self {
        Self { rows, order, env }
    }

    pub fn eval(&self, expr: &Expr, row: usize) -> Result<Datum> {
        expr.eval(&self.rows[row], self.env)
    }

    /// Visits the rows in order, by number.
    pub fn map<T>(&self, mut value: impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.rows.len());
        for row in 0..self.rows.len() {
            if (row + 1).is_multiple_of(ROWS_PER_INTERRUPT_CHECK) {
                self.env.check_interrupt()?;
            }
            values.push(value(row)?);
        }
        Ok(values)
    }

    /// Gives every row the value of its group of peers, from the group's number and its rows.
    pub fn map_peers(&self, value: impl Fn(usize, Range<usize>) -> Datum) -> Result<Vec<Datum>> {
        let starts = self.peer_starts()?;
        let groups = starts.windows(2).map(|pair| pair[0]..pair[1]).enumerate();
        let values =
            groups.flat_map(|(group, rows)| iter::repeat_n(value(group, rows.clone()), rows.len()));
        Ok(values.collect())
    }

    /// The first row of each group of rows that sort alike, and then the number of rows.
    pub fn peer_starts(&self) -> Result<Vec<usize>> {
        let mut starts = Vec::new();
        let mut keys = vec![Datum::Null; self.order.len()];
        self.map(|row| {
            let mut is_first = row == 0;
            for (key, previous) in self.order.iter().zip(&mut keys) {
                let value = self.eval(&key.expr, row)?;
                is_first = is_first || value.compare(previous).is_ne();
                *previous = value;
            }
            starts.extend(is_first.then_some(row));
            Ok(())
        })?;
        starts.push(self.rows.len());
        Ok(starts)
    }
}
