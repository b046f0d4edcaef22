//! Keeps a join's keys from raising errors for rows that have no partner.
//!
//! A view's join computes the key of every row of each input. If a key is
//! [partial](Expr::is_partial), the rows on which it fails take a detour through a second join. That
//! one tells whether the other input has a row that agrees in the remaining keys, and only then is
//! the key computed.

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
            guard_keys(join, side);
            if !join.keys.iter().any(|key| key.expr(side).is_partial())
                || looks_up(join, side, facts)
            {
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

/// Appends a column to `side` that is NULL for the failing rows without a partner, and makes the
/// partial keys wait for it.
fn await_partner(join: &mut Join, side: Side, sharing: &mut LateSharing, facts: &dyn Facts) {
    let (own, other) = side.pick((0, 1), (1, 0));
    let inputs = [&join.left, &join.right].map(|input| sharing.share(input.clone(), input, facts));
    let is_safe = |key: &&JoinKey| !key.left.is_partial() && !key.right.is_partial();
    let safe: Vec<_> = join.keys.iter().filter(is_safe).collect();

    let values = safe.iter().map(|key| key.expr(side.other()).clone());
    let keys = [Expr::boolean(true)].into_iter().chain(values).collect();
    let partners = Plan::Aggregate { input: inputs[other].clone().into(), keys, calls: Vec::new() };
    let key = |(key, right): (&&JoinKey, Expr)| JoinKey {
        left: key.expr(side).clone(),
        right,
        nulls_match: key.nulls_match,
    };
    let keys = safe.iter().zip(partners.column_exprs().split_off(1)).map(key).collect();

    let partial = join.keys.iter().map(|key| key.expr(side)).filter(|key| key.is_partial());
    let fails = Expr::or(partial.cloned().map(Expr::fails).collect());
    let (rows, columns) = (&inputs[own], inputs[own].column_exprs());
    let may_run = Expr::column(columns.len(), DataType::Bool);
    let left = rows.clone().filter(fails.clone());
    let (kind, condition, lookup) = (JoinKind::Left, None, None);
    let failing = Plan::Join(Join { kind, left, right: partners, keys, condition, lookup }.into());
    let both = Plan::Union(vec![
        rows.clone()
            .filter(fails.negated())
            .project([&columns[..], &[Expr::boolean(true)]].concat()),
        failing.project([columns, vec![may_run.clone()]].concat()),
    ]);

    *side.pick(&mut join.left, &mut join.right) = sharing.share(both, rows, facts);
    *side.pick(&mut join.right, &mut join.left) = inputs[other].clone();
    let keys = join.keys.iter_mut().map(|key| side.pick(&mut key.left, &mut key.right));
    keys.filter(|key| key.is_partial()).for_each(|key| *key = only_if(may_run.clone(), take(key)));
}
