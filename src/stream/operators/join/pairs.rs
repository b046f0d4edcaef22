//! Matches arrivals with the rows of the other side, and emits what the join's kind calls for.

use std::ops::Range;

use super::arrivals::Arrivals;
use super::{LEFT, RIGHT};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::plan::JoinKind;
use crate::plan::fragment::JoinPlan;
use crate::stream::{Cause, TurnContext};
use crate::types::{Datum, Row};

/// Serves the changes of one vnode that arrive at one port.
pub struct Matcher<'a> {
    pub plan: &'a JoinPlan,
    pub port: usize,
    pub vnode: Vnode,
    /// The left and then the right columns, as the conditions read them.
    pair: Row,
    output: Row,
}

impl<'a> Matcher<'a> {
    pub fn new(plan: &'a JoinPlan, port: usize, vnode: Vnode) -> Self {
        Self { plan, port, vnode, pair: Row::new(), output: Row::new() }
    }

    /// Matches a range of the arrivals with `copies` of a row of the other side. It emits the pairs,
    /// adds to the arrivals' partners, and returns the partners that the row has gained.
    pub fn meet(
        &mut self,
        (arrivals, range): (&mut Arrivals<'_>, Range<usize>),
        (other, copies): (&[Datum], i64),
        context: &mut TurnContext<'_>,
    ) -> Result<i64> {
        arrivals.decode()?;
        let (plan, port) = (self.plan, self.port);
        let (weight, mut gained) = (self.weight(1 - port, copies), 0i64);
        if !plan.conditions.is_empty() {
            self.fill_pair(1 - port, other);
        }
        for at in range {
            context.state.check_wanted()?;
            let (own, own_weight) = (arrivals.row(at), arrivals.list[at].weight);
            let count = own_weight.wrapping_mul(weight);
            if !plan.conditions.is_empty() {
                self.fill_pair(port, own);
            }
            let is_match = plan.conditions.iter().enumerate().all(|(index, condition)| {
                condition.holds(&self.pair, context.env).unwrap_or_else(|error| {
                    context.fail(error, Cause::Expression(index, condition, &self.pair), count);
                    false
                })
            });
            if !is_match {
                continue;
            }
            if plan.kind.gives_right() {
                let (left, right) = if port == LEFT { (own, other) } else { (other, own) };
                self.emit((Some(left), Some(right)), count, context);
            }
            gained = gained.wrapping_add(own_weight);
            let partners = &mut arrivals.list[at].partners;
            *partners = partners.wrapping_add(weight);
        }
        Ok(gained)
    }

    /// Emits those of the arrivals that are [shown alone](Self::shows_alone).
    pub fn emit_lone_arrivals(
        &mut self,
        arrivals: &mut Arrivals<'_>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        for at in 0..arrivals.list.len() {
            if self.shows_alone(self.port, arrivals.list[at].partners) {
                arrivals.decode()?;
                self.emit_alone(self.port, arrivals.row(at), arrivals.list[at].change, context);
            }
        }
        Ok(())
    }

    /// Whether the join's kind calls for a row by itself: a semi join's row that has partners, or
    /// an outer or anti join's row that has none.
    #[inline]
    pub fn shows_alone(&self, port: usize, partners: i64) -> bool {
        self.counts_partners(port) && (partners != 0) == (self.plan.kind == JoinKind::Semi)
    }

    pub fn emit_alone(
        &mut self,
        port: usize,
        row: &[Datum],
        count: i64,
        context: &mut TurnContext<'_>,
    ) {
        let sides = if port == LEFT { (Some(row), None) } else { (None, Some(row)) };
        self.emit(sides, count, context);
    }

    /// Returns how many partners `count` copies of a row count as. On the stored right side of a
    /// semi or anti join only presence matters, so further copies touch no row of the left side.
    #[inline]
    pub fn weight(&self, port: usize, count: i64) -> i64 {
        let is_test = port == RIGHT && !self.plan.kind.gives_right() && self.plan.lookup.is_none();
        if is_test { i64::from(count != 0) } else { count }
    }

    #[inline]
    pub fn counts_partners(&self, port: usize) -> bool {
        JoinPlan::counts_partners(self.plan.kind, port)
    }

    #[inline]
    fn fill_pair(&mut self, port: usize, row: &[Datum]) {
        let [left, right] = &self.plan.sides;
        self.pair.resize_with(left.width + right.width, Datum::default);
        self.pair[port * left.width..][..row.len()].clone_from_slice(row);
    }

    #[inline]
    fn emit(
        &mut self,
        (left, right): (Option<&[Datum]>, Option<&[Datum]>),
        count: i64,
        context: &mut TurnContext<'_>,
    ) {
        let value = |&column: &usize| match column.checked_sub(self.plan.sides[LEFT].width) {
            None => left.map_or(Datum::Null, |row| row[column].clone()),
            Some(column) => right.map_or(Datum::Null, |row| row[column].clone()),
        };
        self.output.clear();
        self.output.extend(self.plan.output.iter().map(value));
        context.emit(self.vnode, &self.output, count);
    }
}
