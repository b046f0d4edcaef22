//! Keeps a join's keys, and the filters beneath it, from raising errors for rows without a partner.
//!
//! A view computes those for every row of each input. Where they are [partial](Expr::is_partial),
//! the rows on which they fail take a detour through a second join, which tells whether the query
//! would evaluate them. For a key, that takes a row of the other input that satisfies the rest of
//! the condition. For a filter, it takes any row of the other input.

use crate::expr::Expr;
use crate::plan::exprs::{conjunction, is_on_side, only_if, onto_side, take, terms_of};
use crate::plan::shared::LateSharing;
use crate::plan::{Facts, Join, JoinKey, JoinKind, Plan, Side, as_column};
use crate::types::DataType;

pub fn put_off(plan: &mut Plan, sharing: &mut LateSharing, facts: &dyn Facts) {
    plan.rewrite(&mut |node| {
        let mut columns = node.column_exprs();
        let Plan::Join(join) = node else { return };
        for side in [Side::Left, Side::Right] {
            hold_filter(join, side, sharing, facts);
            guard_keys(join, side);
            let is_partial = join.keys.iter().any(|key| key.expr(side).is_partial());
            if !is_partial || looks_up(join, side, facts) {
                continue;
            }
            let end = join.left.width() + side.pick(0, join.right.width());
            await_partner(join, side, sharing, facts);
            for expr in columns.iter_mut().chain(&mut join.condition) {
                expr.map_columns(&|at| at + usize::from(at >= end));
            }
        }
        if node.width() > columns.len() {
            *node = node.take().project(columns);
        }
    });
}

/// Computes a key that can fail only for the rows that pass the terms on its own side.
fn guard_keys(join: &mut Join, side: Side) {
    let (width, terms) = (join.left.width(), terms_of(join.condition.clone()));
    let guards =
        terms.into_iter().filter(|term| is_on_side(term, side, width) && !term.is_partial());
    let Some(guard) = conjunction(guards.map(|term| onto_side(term, side, width)).collect()) else {
        return;
    };
    let keys = join.keys.iter_mut().map(|key| side.pick(&mut key.left, &mut key.right));
    keys.filter(|key| key.can_fail()).for_each(|key| *key = only_if(guard.clone(), take(key)));
}

/// Whether each row of `side` looks up a row of a table by its primary key. A query then computes
/// the key first, and fails even if the table is empty.
fn looks_up(join: &Join, side: Side, facts: &dyn Facts) -> bool {
    let table = join.input(side.other());
    let is_derived =
        |node: &Plan| !matches!(node, Plan::Scan(_) | Plan::Filter { .. } | Plan::Project { .. });
    let equated = join.keys.iter().filter_map(|key| as_column(key.expr(side.other()))).collect();
    join.kind.keeps_unmatched(side)
        && !table.any(&is_derived)
        && table.unique_keys(facts).iter().any(|key| key.is_subset(&equated))
}

/// A query pushes a filter down to its table too, but stops as soon as it finds the other input
/// empty.
fn hold_filter(join: &mut Join, side: Side, sharing: &mut LateSharing, facts: &dyn Facts) {
    let Join { kind, left, right, .. } = join;
    let (mut filter, other) = if side == Side::Left { (left, right) } else { (right, left) };
    while let Plan::Project { input, .. } = filter {
        filter = input;
    }
    let Plan::Filter { input, predicate } = filter else { return };
    if predicate.is_partial() && !kind.keeps_unmatched(side) {
        let (columns, fails) = (input.column_exprs(), predicate.clone().fails());
        let may_run;
        (**input, may_run) = detour(input, fails, (other, Vec::new(), None), sharing, facts);
        *predicate = Expr::and(vec![may_run, take(predicate)]);
        *filter = filter.take().project(columns);
    }
}

/// Makes the partial keys of `side` wait for a partner. The side gains a column.
fn await_partner(join: &mut Join, side: Side, sharing: &mut LateSharing, facts: &dyn Facts) {
    let Join { left, right, keys, condition, .. } = join;
    let (mut condition, widths) = (condition.clone(), [left.width(), right.width()]);
    if let Some(condition) = condition.as_mut().filter(|_| side == Side::Right) {
        condition.map_columns(&|at| if at < widths[0] { at + widths[1] } else { at - widths[0] });
    }
    let (own, other) = if side == Side::Left { (left, right) } else { (right, left) };
    let safe = keys.iter().filter(|key| !key.left.is_partial() && !key.right.is_partial());
    let safe = safe.map(|key| JoinKey {
        left: key.expr(side).clone(),
        right: key.expr(side.other()).clone(),
        nulls_match: key.nulls_match,
    });
    let partial = keys.iter().map(|key| key.expr(side)).filter(|key| key.is_partial());
    let fails = Expr::or(partial.cloned().map(Expr::fails).collect());
    let may_run;
    (*own, may_run) = detour(own, fails, (other, safe.collect(), condition), sharing, facts);
    let keys = keys.iter_mut().map(|key| side.pick(&mut key.left, &mut key.right));
    keys.filter(|key| key.is_partial()).for_each(|key| *key = only_if(may_run.clone(), take(key)));
}

/// Gives `rows` with one more column, and that column. It is true unless the row `fails` and has no
/// partner in `other` by these keys and this condition. `other` is replaced by a shared plan.
fn detour(
    rows: &Plan,
    fails: Expr,
    (other, mut keys, mut condition): (&mut Plan, Vec<JoinKey>, Option<Expr>),
    sharing: &mut LateSharing,
    facts: &dyn Facts,
) -> (Plan, Expr) {
    *other = sharing.share(other.clone(), other, facts);
    let mut values = vec![Expr::boolean(true)];
    for JoinKey { right, .. } in &mut keys {
        values.push(std::mem::replace(right, Expr::column(values.len(), right.ty)));
    }
    let (width, read) = (rows.width(), other.column_exprs());
    if let Some(condition) = &mut condition {
        let columns = Vec::from_iter(condition.columns().split_off(&width));
        let place = |at| width + values.len() + columns.partition_point(|column| *column < at);
        condition.map_columns(&|at| if at < width { at } else { place(at) });
        values.extend(columns.iter().map(|at| read[at - width].clone()));
    }
    let right = Plan::Aggregate { input: other.clone().into(), keys: values, calls: Vec::new() };

    let (shared, columns) = (sharing.share(rows.clone(), rows, facts), rows.column_exprs());
    let may_run = Expr::column(columns.len(), DataType::Bool);
    let (kind, left) = (JoinKind::Left, shared.clone().filter(fails.clone()));
    let failing = Plan::Join(Join { kind, left, right, keys, condition, lookup: None }.into());
    let both = Plan::Union(vec![
        shared.filter(fails.negated()).project([&columns[..], &[Expr::boolean(true)]].concat()),
        failing.project([columns, vec![may_run.clone()]].concat()),
    ]);
    (sharing.share(both, rows, facts), may_run)
}
