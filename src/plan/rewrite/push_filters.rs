//! Moves each term of a filter as far down as it can go.
//!
//! Two kinds of term stay where they are. A volatile term must run once for each row that reaches
//! it. A term that reads no column is a *gate*: it gets a filter of its own, which the executor
//! tests once before it reads the input.

use std::mem;

use super::{Context, implied};
use crate::expr::{CompareOp, Expr};
use crate::plan::exprs::{
    can_substitute, conjunction, filtered, is_on_side, onto_side, reads_only,
};
use crate::plan::exprs::{shifted, substitute, take};
use crate::plan::{Join, JoinKind, Plan, Side, as_column, fold, reads_columns};

pub fn rewrite(plan: &mut Plan, context: &Context) {
    push(plan, Vec::new(), context);
}

/// Makes `plan` give only the rows for which all `terms` hold.
fn push(plan: &mut Plan, mut terms: Vec<Expr>, context: &Context) {
    absorb(plan, &mut terms);
    let gates = extract(&mut terms, |term| !reads_columns(term) && !context.is_volatile(term));
    let volatile = extract(&mut terms, |term| context.is_volatile(term));
    push_below(plan, &mut terms, context);
    terms.extend(volatile);
    *plan = filtered(filtered(plan.take(), terms), gates);
}

/// Removes the filters and the inner join's condition at the top of `plan`, and puts their terms at
/// the front of `terms`.
fn absorb(plan: &mut Plan, terms: &mut Vec<Expr>) {
    match plan {
        Plan::Filter { input, predicate } => {
            terms.splice(..0, implied::factored(take(predicate)));
            *plan = input.take();
        }
        Plan::Apply { kind, left, right, args, condition } if args.is_empty() => {
            *plan = Plan::join(*kind, left.take(), right.take(), condition.take());
        }
        Plan::Join(join) if join.kind == JoinKind::Inner => {
            terms.splice(..0, take_condition(join));
            return;
        }
        _ => return,
    }
    absorb(plan, terms);
}

/// Pushes what it can into the node's inputs, and leaves in `terms` what must stay above the node.
fn push_below(plan: &mut Plan, terms: &mut Vec<Expr>, context: &Context) {
    let down = match plan {
        Plan::Join(join) => return push_into_join(join, terms, context),
        Plan::Project { exprs, .. } => through(exprs, terms, context),
        // An aggregate without keys gives a row even for an empty input, so no term may pass it.
        // None does, because `through` takes only terms that read keys.
        Plan::Aggregate { keys, .. } => through(keys, terms, context),
        Plan::Sort { .. } | Plan::Union(_) => mem::take(terms),
        Plan::SetOp { .. } => extract(terms, |term| !term.can_fail()),
        Plan::Window { partition, .. } | Plan::TopN { partition, .. } => {
            let is_key = |column| partition.iter().any(|key| as_column(key) == Some(column));
            extract(terms, |term| reads_only(term, is_key))
        }
        Plan::Expand { input, .. } => return push_into_prefix(input, terms, context),
        Plan::Apply { left, right, .. } => {
            rewrite(right, context);
            return push_into_prefix(left, terms, context);
        }
        _ => Vec::new(),
    };
    plan.inputs_mut().into_iter().for_each(|input| push(input, down.clone(), context));
}

/// Pushes down the terms that read only `input`, whose columns must be the first of its parent's.
fn push_into_prefix(input: &mut Plan, terms: &mut Vec<Expr>, context: &Context) {
    let width = input.width();
    push(input, extract(terms, |term| is_on_side(term, Side::Left, width)), context);
}

/// Removes from `terms` those that read only the outputs computed by `columns`, and returns them
/// rewritten to read the node's input.
fn through(columns: &[Expr], terms: &mut Vec<Expr>, context: &Context) -> Vec<Expr> {
    let is_repeatable = |column| columns.get(column).is_some_and(|it| !context.is_volatile(it));
    extract(terms, |term| reads_only(term, is_repeatable) && can_substitute(term, columns))
        .into_iter()
        .flat_map(|term| implied::factored(fold::folded(substitute(term, columns), &context.env)))
        .collect()
}

fn push_into_join(join: &mut Join, above: &mut Vec<Expr>, context: &Context) {
    let width = join.left.width();
    join.kind = without_rejected_rows(join.kind, above, width);
    let mut on = take_condition(join);
    let volatile = extract(&mut on, |term| context.is_volatile(term));
    if join.kind == JoinKind::Inner {
        on.append(above);
    }
    let mut constants = implied::carried_constants(&on.iter().chain(&*above).collect::<Vec<_>>());

    for (side, input) in [(Side::Right, &mut join.right), (Side::Left, &mut join.left)] {
        let mut down = Vec::new();
        let mut take_from = |terms: &mut Vec<Expr>| {
            down.extend(extract(terms, |term| is_on_side(term, side, width)));
            down.extend(terms.iter().filter_map(|term| implied::on_side(term, side, width)));
        };
        // ON cannot remove a row that is kept without a match, and WHERE must see a padded row.
        if !join.kind.keeps_unmatched(side) {
            take_from(&mut on);
            take_from(&mut constants);
        }
        if !join.kind.keeps_unmatched(side.other()) {
            take_from(above);
        }
        push(input, down.into_iter().map(|term| onto_side(term, side, width)).collect(), context);
    }
    on.extend(volatile);
    join.condition = conjunction(on);
}

/// An outer join need not make the padded rows that a filter above it will remove.
fn without_rejected_rows(kind: JoinKind, above: &[Expr], left_width: usize) -> JoinKind {
    if !kind.gives_right() {
        return kind;
    }
    let keeps = |side: Side| {
        kind.keeps_unmatched(side)
            && !above.iter().any(|term| implied::rejects_nulls(term, side.other(), left_width))
    };
    match (keeps(Side::Left), keeps(Side::Right)) {
        (true, true) => JoinKind::Full,
        (true, false) => JoinKind::Left,
        (false, true) => JoinKind::Right,
        (false, false) => JoinKind::Inner,
    }
}

/// Removes the join's whole condition and returns its terms, with the join keys turned back into
/// equalities.
fn take_condition(join: &mut Join) -> Vec<Expr> {
    let mut terms = Vec::new();
    for key in mem::take(&mut join.keys) {
        let op = if key.nulls_match { CompareOp::NotDistinct } else { CompareOp::Eq };
        terms.push(Expr::compare(op, key.left, shifted(key.right, join.left.width())));
    }
    terms.extend(join.condition.take().into_iter().flat_map(implied::factored));
    terms
}

fn extract(terms: &mut Vec<Expr>, test: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    terms.extract_if(.., |term| test(term)).collect()
}
