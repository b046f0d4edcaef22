//! Drops the columns that nothing reads. A volatile expression is kept for its effects.
//!
//! A node is told which of its outputs are needed, and answers with those that it still gives: at
//! least the needed ones, in their old order.

use super::Context;
use crate::expr::{Expr, ExprKind};
use crate::plan::Plan;

/// Column positions as they were before the rewrite, in ascending order.
type Columns = Vec<usize>;

pub fn rewrite(plan: &mut Plan, context: &Context) {
    prune(plan, (0..plan.width()).collect(), context);
}

fn prune(plan: &mut Plan, needed: Columns, context: &Context) -> Columns {
    let is_needed = |column: usize| needed.binary_search(&column).is_ok();
    match plan {
        Plan::Scan(scan) => retain(&mut scan.columns, 0, |column, _| is_needed(column)),
        Plan::Shared(scan) => retain(&mut scan.columns, 0, |column, _| is_needed(column)),
        Plan::Values { rows, types } => {
            let has_effect =
                |column: usize| rows.iter().any(|row| context.is_volatile(&row[column]));
            let kept = retain(types, 0, |column, _| is_needed(column) || has_effect(column));
            if rows.first().is_some_and(|row| row.len() > kept.len()) {
                for row in rows {
                    retain(row, 0, |column, _| kept.binary_search(&column).is_ok());
                }
            }
            kept
        }
        Plan::Project { exprs, .. } => {
            let kept = retain(exprs, 0, |column, it| is_needed(column) || context.is_volatile(it));
            prune_input(plan, Columns::new(), context);
            kept
        }
        Plan::Aggregate { keys, calls, .. } => {
            let calls = retain(calls, keys.len(), |column, call| {
                is_needed(column) || call.exprs().any(|expr| context.is_volatile(expr))
            });
            let kept = (0..keys.len()).chain(calls).collect();
            prune_input(plan, Columns::new(), context);
            kept
        }
        Plan::Window { input, calls, .. } => {
            let width = input.width();
            let added = retain(calls, width, |column, _| is_needed(column));
            if added.is_empty() {
                *plan = input.take();
                return prune(plan, needed, context);
            }
            [prune_input(plan, split(&needed, width).0, context), added].concat()
        }
        Plan::Expand { input, .. } => {
            let (width, full_width) = (input.width(), plan.width());
            let kept = prune_input(plan, split(&needed, width).0, context);
            kept.into_iter().chain(width..full_width).collect()
        }
        Plan::Filter { .. } | Plan::Sort { .. } | Plan::TopN { .. } => {
            prune_input(plan, needed, context)
        }
        Plan::Lock { input, locators, .. } => {
            let needed = needed.iter().chain(locators.iter().map(|(_, column)| column));
            let kept = prune(input, sorted(needed.copied().collect()), context);
            locators.iter_mut().for_each(|(_, column)| *column = position(&kept, *column));
            kept
        }
        Plan::Join(join) => {
            let (keys, gives_right) = (&mut join.keys, join.kind.gives_right());
            let (left_exprs, right_exprs) =
                keys.iter_mut().map(|it| (&mut it.left, &mut it.right)).unzip();
            let sides = [(&mut join.left, left_exprs), (&mut join.right, right_exprs)];
            prune_sides(sides, join.condition.as_mut(), gives_right, needed, context)
        }
        Plan::Apply { kind, left, right, args, condition } => {
            let sides = [(&mut **left, args.iter_mut().collect()), (&mut **right, Vec::new())];
            prune_sides(sides, condition.as_mut(), kind.gives_right(), needed, context)
        }
        Plan::Union(inputs) => {
            inputs.iter_mut().for_each(|input| prune_exactly(input, &needed, context));
            needed
        }
        Plan::Write(write) if write.action.gives_input() => {
            // The locator and the old row stay where the write expects them.
            let width = write.target.types.len();
            let passed = (0..=width).chain(split(&needed, width).1).collect();
            let kept = prune_input(plan, passed, context);
            (0..width).chain(kept.into_iter().map(|column| column + width)).collect()
        }
        Plan::Write(_)
        | Plan::SetOp { .. }
        | Plan::Recursive { .. }
        | Plan::Cte { .. }
        | Plan::WorkTable { .. } => {
            plan.inputs_mut().into_iter().for_each(|input| rewrite(input, context));
            (0..plan.width()).collect()
        }
    }
}

/// Prunes a node's only input to the columns in `passed` and those that the node's expressions
/// read.
fn prune_input(plan: &mut Plan, mut passed: Columns, context: &Context) -> Columns {
    plan.exprs().into_iter().for_each(|expr| add_columns(expr, &mut passed));
    let needed = sorted(passed);
    let holds_rows = matches!(plan, Plan::Sort { .. } | Plan::TopN { .. } | Plan::Window { .. });
    let kept = match plan.inputs_mut().pop() {
        Some(input) if !holds_rows => prune(input, needed, context),
        input => {
            input.into_iter().for_each(|input| prune_exactly(input, &needed, context));
            needed
        }
    };
    plan.exprs_mut().into_iter().for_each(|expr| renumber(expr, &kept));
    kept
}

/// Prunes both inputs of a join. Each side comes with the expressions that read its row alone,
/// while `condition` reads both rows.
fn prune_sides(
    sides: [(&mut Plan, Vec<&mut Expr>); 2],
    condition: Option<&mut Expr>,
    gives_right: bool,
    mut needed: Columns,
    context: &Context,
) -> Columns {
    let width = sides[0].0.width();
    condition.iter().for_each(|condition| add_columns(condition, &mut needed));
    let (left, right) = split(&needed, width);
    let mut kept = Columns::new();
    for ((input, exprs), (mut needed, offset)) in sides.into_iter().zip([(left, 0), (right, width)])
    {
        exprs.iter().for_each(|expr| add_columns(expr, &mut needed));
        let needed = sorted(needed);
        prune_exactly(input, &needed, context);
        exprs.into_iter().for_each(|expr| renumber(expr, &needed));
        kept.extend(needed.into_iter().map(|column| column + offset));
    }
    condition.into_iter().for_each(|condition| renumber(condition, &kept));
    kept.retain(|column| gives_right || *column < width);
    kept
}

/// Prunes to exactly the `needed` columns, adding a projection if necessary. That pays where rows
/// are held or copied.
fn prune_exactly(plan: &mut Plan, needed: &[usize], context: &Context) {
    let kept = prune(plan, needed.to_vec(), context);
    if kept != needed {
        let types = plan.types();
        let positions = needed.iter().map(|column| position(&kept, *column));
        *plan = plan.take().project(positions.map(|at| Expr::column(at, types[at])).collect());
    }
}

/// Keeps the items that pass `keeps`, and returns their column numbers. The first item is column
/// `first`.
fn retain<T>(items: &mut Vec<T>, first: usize, keeps: impl Fn(usize, &T) -> bool) -> Columns {
    let (mut kept, mut column) = (Columns::with_capacity(items.len()), first);
    items.retain(|item| {
        let is_kept = keeps(column, item);
        kept.extend(is_kept.then_some(column));
        column += 1;
        is_kept
    });
    kept
}

/// Splits `columns` into those before `width` and the rest, which are renumbered from 0.
fn split(columns: &[usize], width: usize) -> (Columns, Columns) {
    let before = columns.iter().copied().filter(|column| *column < width).collect();
    (before, columns.iter().filter_map(|column| column.checked_sub(width)).collect())
}

pub(super) fn add_columns(expr: &Expr, columns: &mut Columns) {
    expr.visit(&mut |node| {
        if let ExprKind::Column(column) = node.kind {
            columns.push(column);
        }
    });
}

pub(super) fn sorted(mut columns: Columns) -> Columns {
    columns.sort_unstable();
    columns.dedup();
    columns
}

fn position(kept: &[usize], column: usize) -> usize {
    kept.partition_point(|earlier| *earlier < column)
}

pub(super) fn renumber(expr: &mut Expr, kept: &[usize]) {
    expr.map_columns(&|column| position(kept, column));
}
