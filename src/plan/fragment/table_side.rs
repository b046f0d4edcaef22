//! Finds the side of a join that need not be stored, because a table already holds its rows under
//! the join key.
//!
//! Such a side filters and projects one table, and the join equates the first columns of that
//! table's primary key. None of its expressions may fail, because the table is never backfilled,
//! and so most of its rows are never seen.

use super::clock::reads_clock;
use crate::expr::{Expr, ExprKind};
use crate::plan::exprs::{can_substitute, substitute};
use crate::plan::{Facts, Join, JoinKind, Plan, Scan, Side, stored_column};
use crate::types::SortOrder;

/// A lookup by part of a primary key reads all the rows that share that part, whether they match or
/// not. It may waste up to this many.
const MAX_ROWS_PER_PREFIX: usize = 64;

pub struct TableSide {
    pub scan: Scan,
    /// The terms of the side's filter, over the scan's columns.
    pub filter: Vec<Expr>,
    /// The side's columns, over the scan's.
    pub columns: Vec<Expr>,
    /// For each leading column of the primary key, the position in [`Join::keys`] of the key that
    /// gives its value.
    pub keys: Vec<usize>,
    pub is_whole_key: bool,
    /// Whether a key is known to have few rows.
    pub is_narrow: bool,
}

impl TableSide {
    pub fn of(join: &Join, side: Side, facts: &dyn Facts) -> Option<Self> {
        // A table has no place for the partners of its rows. In a recursion, changes come back to
        // a join in an order that a step cannot choose.
        let is_counted = match side {
            Side::Left => !matches!(join.kind, JoinKind::Inner | JoinKind::Right),
            Side::Right => matches!(join.kind, JoinKind::Right | JoinKind::Full),
        };
        let mut table = Self::flatten(join.input(side)).filter(|_| !is_counted)?;
        let relation = facts.relation(table.scan.relation);
        let key = relation.key.filter(|key| relation.is_table && key.hashed_values == Some(1))?;
        let equated: Vec<_> =
            join.keys.iter().map(|key| table.over_scan(key.expr(side))).collect::<Option<_>>()?;
        let is_equated = |expr: &Expr, id| {
            key_column(expr).is_some_and(|column| table.scan.columns[column].0 == id)
        };
        let ascending = key.columns.iter().take_while(|(_, order)| *order == SortOrder::default());
        let keys = ascending.map_while(|(id, _)| equated.iter().position(|it| is_equated(it, *id)));
        table.keys = keys.collect();
        if table.keys.is_empty() || !join.input(side.other()).work_tables().is_empty() {
            return None;
        }
        table.is_whole_key = table.keys.len() == key.columns.len();
        // A stored side finds its rows by all the join's keys, however many share the prefix.
        if !table.is_whole_key && table.keys.len() < join.keys.len() {
            return None;
        }
        let most_rows = || facts.most_rows_per_first_key_value(table.scan.relation);
        table.is_narrow =
            table.is_whole_key || most_rows().is_some_and(|rows| rows <= MAX_ROWS_PER_PREFIX);
        let gives_every_row =
            join.kind.gives_right() && table.filter.is_empty() && join.condition.is_none();
        (table.is_narrow || gives_every_row).then_some(table)
    }

    /// Rewrites an expression over the side's columns to read the scan's. It is None if a lookup
    /// may not evaluate it.
    pub fn over_scan(&self, expr: &Expr) -> Option<Expr> {
        let expr =
            can_substitute(expr, &self.columns).then(|| substitute(expr.clone(), &self.columns))?;
        (!expr.can_fail() && !reads_clock(&expr)).then_some(expr)
    }

    fn flatten(plan: &Plan) -> Option<Self> {
        match plan {
            Plan::Scan(scan) => {
                let (scan, columns) = (scan.clone(), plan.column_exprs());
                let (filter, keys, is_whole_key, is_narrow) = Default::default();
                Some(Self { scan, filter, columns, keys, is_whole_key, is_narrow })
            }
            // A constant filter may leave the plan without a scan.
            Plan::Filter { input, predicate } if predicate.as_literal().is_none() => {
                let mut table = Self::flatten(input)?;
                table.filter.extend(table.over_scan(predicate)?.into_conjuncts());
                Some(table)
            }
            Plan::Project { input, exprs } => {
                let table = Self::flatten(input)?;
                let columns = exprs.iter().map(|it| table.over_scan(it)).collect::<Option<_>>()?;
                Some(Self { columns, ..table })
            }
            _ => None,
        }
    }
}

/// The column whose values have the same keys as those of `expr`.
fn key_column(expr: &Expr) -> Option<usize> {
    match &expr.kind {
        ExprKind::Cast { arg, .. } if expr.ty.is_integer() && arg.ty.is_integer() => {
            key_column(arg)
        }
        _ => stored_column(expr),
    }
}
