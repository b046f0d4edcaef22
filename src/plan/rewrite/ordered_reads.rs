//! Offers a sort under a limit to read its rows in the order of a key or an index, and so to stop
//! early. The sort stays in the plan: the key may give only the first columns of its order, and the
//! executor goes back to sorting everything if a filter lets too few rows through.
//!
//! `min` and `max` without GROUP BY become such sorts, with a limit of one.

use std::mem;

use super::Context;
use super::lookups::{AccessPath, Candidate};
use crate::expr::{AggregateCall, Expr, FunctionKind, SortKey, Upkeep};
use crate::plan::exprs::{filtered, int8, substitute, take};
use crate::plan::{ColumnId, Plan, Scan};
use crate::types::SortOrder;

/// Fewer rows are sorted in about the time of a few seeks.
const FEWEST_ROWS: u64 = 64;

pub fn rewrite(plan: &mut Plan, context: &Context) {
    visit(plan, false, context);
}

/// `is_cut` says that only the first rows of the plan are likely to be read.
fn visit(plan: &mut Plan, is_cut: bool, context: &Context) {
    let cuts_input = match plan {
        Plan::TopN { input, partition, order, limit: Some(_), .. } if partition.is_empty() => {
            if offer_order(input, order, context) {
                return;
            }
            order.is_empty() || matches!(**input, Plan::Lock { .. })
        }
        Plan::Sort { input, order } if is_cut => {
            if offer_order(input, order, context) {
                return;
            }
            false
        }
        Plan::Aggregate { input, keys, calls } if keys.is_empty() && !calls.is_empty() => {
            // The aggregate stays, and finds each extreme among these few rows.
            let firsts = calls.iter().map(|call| first_row(input, call, context));
            if let Some(mut firsts) = firsts.collect::<Option<Vec<_>>>() {
                **input = if firsts.len() == 1 { firsts.remove(0) } else { Plan::Union(firsts) };
                return;
            }
            false
        }
        Plan::Filter { .. } | Plan::Project { .. } | Plan::Lock { .. } => is_cut,
        _ => false,
    };
    plan.inputs_mut().into_iter().for_each(|input| visit(input, cuts_input, context));
}

/// The plan that gives the row with the call's result, if it is a `min` or `max` of a key.
fn first_row(input: &Plan, call: &AggregateCall, context: &Context) -> Option<Plan> {
    let is_plain = call.function.kind() == FunctionKind::Aggregate && call.filter.is_none();
    let [value] = &call.args[..] else { return None };
    let Upkeep::Extreme(order) = is_plain.then(|| call.upkeep())? else { return None };
    let order = vec![SortKey { expr: value.clone(), order }];
    input.scanned_order(&order).filter(|(_, columns)| !columns.is_empty())?;
    let mut rows = input.clone();
    exclude_nulls(&mut rows, value.clone());
    offer_order(&mut rows, &order, context).then(|| Plan::TopN {
        input: rows.into(),
        partition: Vec::new(),
        order,
        offset: None,
        limit: Some(int8(1)),
        with_ties: false,
    })
}

/// Adds `value IS NOT NULL` to the filter of the scan, where a lookup can use it.
fn exclude_nulls(plan: &mut Plan, value: Expr) {
    let test = |value: Expr| value.is_null().negated();
    match plan {
        Plan::Project { input, exprs } => exclude_nulls(input, substitute(value, exprs)),
        Plan::Filter { input, predicate } if matches!(**input, Plan::Scan(_)) => {
            *predicate = Expr::and(vec![take(predicate), test(value)]);
        }
        Plan::Filter { input, .. } => exclude_nulls(input, value),
        _ => *plan = filtered(plan.take(), vec![test(value)]),
    }
}

/// Gives the scan under `input` a lookup in this order, and tells whether there is one.
fn offer_order(input: &mut Plan, order: &[SortKey], context: &Context) -> bool {
    let Some((_, wanted)) = input.scanned_order(order) else { return false };
    // Going back to a plain sort evaluates the input's expressions again.
    if wanted.is_empty() || context.volatiles.in_plan(input) {
        return false;
    }
    let Some((scan, predicate)) = filtered_scan(input) else { return false };
    let relation = context.facts.relation(scan.relation);
    if relation.rows < FEWEST_ROWS {
        return false;
    }
    let mut candidates: Vec<_> = AccessPath::all(&relation)
        .map(|path| Candidate::new(path, scan, predicate, context))
        .collect();
    if candidates.iter().any(Candidate::finds_one_row) {
        return false;
    }
    for candidate in &mut candidates {
        candidate.lookup.order = wanted[..given_keys(candidate, &wanted)].to_vec();
    }
    candidates.retain(|it| !it.lookup.order.is_empty());
    let merit = |it: &Candidate| {
        let lookup = &it.lookup;
        let is_whole = lookup.order.len() == order.len();
        let seeks = it.path.seeks(lookup.prefix_len());
        (is_whole, lookup.prefix_len(), lookup.order.len(), lookup.bound_count(), u64::MAX - seeks)
    };
    let Some(Candidate { mut lookup, .. }) = candidates.into_iter().max_by_key(merit) else {
        return false;
    };
    if let Some(mut unordered) = scan.lookup.take().map(|lookup| *lookup) {
        let others = mem::take(&mut unordered.alternatives);
        let all = [unordered].into_iter().chain(others);
        lookup.alternatives = all.filter(|it| it.index != lookup.index).collect();
    }
    scan.lookup = Some(lookup.into());
    true
}

fn filtered_scan(plan: &mut Plan) -> Option<(&mut Scan, Option<&Expr>)> {
    match plan {
        Plan::Scan(scan) => Some((scan, None)),
        Plan::Project { input, .. } => filtered_scan(input),
        Plan::Filter { input, predicate } => {
            let is_above_scan = matches!(**input, Plan::Scan(_));
            let (scan, below) = filtered_scan(input)?;
            Some((scan, if is_above_scan { Some(&*predicate) } else { below }))
        }
        _ => None,
    }
}

/// How many of the wanted keys a read of the candidate's path can sort by. The prefixes can be
/// visited in any order. The columns after them must be read all forward or all backward, and only
/// the first of those can have its NULLs moved to the other end.
fn given_keys(candidate: &Candidate, wanted: &[(ColumnId, SortOrder)]) -> usize {
    let (prefix, rest) = candidate.path.columns.split_at(candidate.lookup.prefix_len());
    let (mut rest, mut is_backward) = (rest.iter().peekable(), None);
    let is_given = |(column, order): &&(ColumnId, SortOrder)| {
        if let Some(place) = prefix.iter().position(|(id, _)| id == column) {
            return is_backward.is_none() || !candidate.lists[place];
        }
        let Some((_, stored)) = rest.next_if(|(id, _)| id == column) else { return false };
        let is_reversed = stored.descending != order.descending;
        let reverses_nulls = stored.nulls_first != order.nulls_first;
        match is_backward {
            Some(is_backward) => is_reversed == is_backward && reverses_nulls == is_backward,
            None => {
                is_backward = Some(is_reversed);
                true
            }
        }
    };
    let count = wanted.iter().take_while(is_given).count();
    if is_backward.is_some() { count } else { 0 }
}
