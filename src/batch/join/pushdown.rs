//! Pushes the keys of one side of a join down into the column scans of the other, as [`KeyFilter`]s.
//!
//! A filter is known only once its side has ended. A side that merely scans loses little by
//! starting without it. But a side that joins or aggregates does much of its work as it opens, so
//! the other side gets a *head start*.

use std::cell::OnceCell;
use std::ptr;
use std::rc::Rc;

use super::JoinInput;
use crate::batch::column_scan::{self, KeyFilter};
use crate::batch::scan;
use crate::batch::scope::{Binding, Scope};
use crate::error::Result;
use crate::plan::{Join, Plan, Scan, Side};

/// Reading a row ahead takes about as long as filtering this many in a column batch. A head start
/// that turns out to be useless therefore costs about as much as the scan that it was to narrow.
const FILTERED_ROWS_PER_ROW: u64 = 32;
/// A filtered scan of cached columns costs about this share of a plain scan.
const CACHED_SCAN_SHARE: f64 = 1.0 / 128.0;

#[derive(Default)]
pub struct Pushdown<'q> {
    targets: Vec<Target<'q>>,
    /// It is only known if there are targets.
    sides: [SideCost; 2],
}

/// A scanned column whose values become one of the join's keys.
struct Target<'q> {
    side: Side,
    key: usize,
    scan: &'q Scan,
    column: usize,
    filter: Rc<OnceCell<KeyFilter>>,
}

#[derive(Clone, Copy, Default)]
struct SideCost {
    /// The size of the largest table that it reads in column batches.
    scanned_rows: u64,
    /// Whether it has a target, and joins or aggregates.
    gains_by_waiting: bool,
}

impl<'q> Pushdown<'q> {
    pub fn new(scope: &Scope<'q>, join: &'q Join) -> Self {
        let (volatiles, mut targets) = (&scope.statement.volatiles, Vec::new());
        for side in [Side::Left, Side::Right] {
            for (number, key) in join.keys.iter().enumerate() {
                let (own, other) = (key.expr(side), key.expr(side.other()));
                // Skipping rows must not change how often a volatile function runs.
                if !join.kind.keeps_unmatched(side)
                    && !key.nulls_match
                    && own.ty.is_integer()
                    && other.ty.is_integer()
                    && let Some((scan, column)) = join.input(side).origin(own, &mut Vec::new())
                    && column_scan::rows_of(scope, scan).is_some()
                    && !other.can_fail()
                    && !volatiles.in_plan(join.input(side))
                {
                    targets.push(Target { side, key: number, scan, column, filter: Rc::default() });
                }
            }
        }
        if targets.is_empty() {
            return Self::default();
        }
        let sides = [Side::Left, Side::Right].map(|side| {
            let (mut scanned_rows, mut blocks) = (None, false);
            join.input(side).visit(&mut |node| match node {
                Plan::Scan(scan) => {
                    scanned_rows = scanned_rows.max(column_scan::rows_of(scope, scan))
                }
                _ => blocks |= matches!(node, Plan::Join(_) | Plan::Aggregate { .. }),
            });
            let gains_by_waiting = blocks && targets.iter().any(|target| target.side == side);
            SideCost { scanned_rows: scanned_rows.unwrap_or(0), gains_by_waiting }
        });
        Self { targets, sides }
    }

    fn cost(&self, side: Side) -> SideCost {
        side.pick(self.sides[0], self.sides[1])
    }

    /// The side that is best opened after the other's head start, if that is clear.
    pub fn last_side(&self) -> Option<Side> {
        [Side::Left, Side::Right].into_iter().find(|side| {
            let (own, other) = (self.cost(*side), self.cost(side.other()));
            own.gains_by_waiting && own.scanned_rows > other.scanned_rows
        })
    }

    /// How many rows of the other side to read before `side` is opened.
    pub fn head_start(&self, side: Side) -> usize {
        let SideCost { scanned_rows, gains_by_waiting } = self.cost(side);
        if gains_by_waiting { (scanned_rows / FILTERED_ROWS_PER_ROW) as usize } else { 0 }
    }

    /// The scope in which to open a side.
    pub fn bind(&self, scope: &Scope<'q>, side: Side) -> Scope<'q> {
        let targets = self.targets.iter().filter(|target| target.side == side);
        targets.fold(scope.clone(), |scope, Target { scan, column, filter, .. }| {
            scope.with(Binding::Filtered { scan, column: *column, filter: filter.clone() })
        })
    }

    /// If `input` has ended, gives its keys to the scans of the other side.
    pub fn publish(&self, scope: &Scope, join: &Join, input: &JoinInput) -> Result<()> {
        for Target { side, key, filter, .. } in &self.targets {
            if input.rest.is_none() && *side != input.side && filter.get().is_none() {
                let (expr, mut keys) = (join.keys[*key].expr(input.side), Vec::new());
                for row in &input.buffer {
                    scope.tick()?;
                    keys.extend(expr.eval_ref(row, scope)?.as_i64());
                }
                filter.get_or_init(|| KeyFilter::new(&keys));
            }
        }
        Ok(())
    }

    /// Whether a filtered scan is better than lookups that cost this `share` of a plain one.
    pub fn beats_lookup(&self, scope: &Scope, scan: &Scan, share: f64) -> bool {
        let source = scope.statement.source;
        share > CACHED_SCAN_SHARE
            && self.targets.iter().any(|target| ptr::eq(target.scan, scan))
            && source.prefers_column_scan(scan.relation, &scan::column_ids(scan), share)
    }
}
