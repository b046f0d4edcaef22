//! Splits an aggregate with DISTINCT calls in two: first by the group and the value, and then by
//! the group alone.
//!
//! ```text
//! count(DISTINCT user), sum(price) by day    ==>    count(user), sum(price) by day
//!   events                                            union
//!                                                       day, user, NULL  of  DISTINCT day, user
//!                                                       day, NULL, price of  events
//! ```
//!
//! The values of one group are then spread over all workers, and the upper aggregate has no bag of
//! them, so its input can be combined before the exchange. Calls that differ only in their FILTER
//! share one lower aggregate, which notes for each filter whether some row of the value passes it.
//!
//! The price is another exchange, and a stored key for each value. Many small groups are cheaper
//! with their values packed in a bag, so they stay as they are.

use super::cut::Inputs;
use crate::error::Result;
use crate::expr::{AggregateCall, Expr, Upkeep};
use crate::plan::exprs::{aggregate_call, has_one_form, only_if};
use crate::plan::shared::LateSharing;
use crate::plan::{Facts, Plan, as_column};
use crate::types::DataType;

/// Each branch of the union is padded with the columns of all others, so their number is bounded.
const MAX_ARGUMENT_LISTS: usize = 16;

/// The DISTINCT calls that have the same arguments.
struct Family {
    args: Vec<Expr>,
    /// The distinct filters of the calls, with None for a call that has none.
    filters: Vec<Option<Expr>>,
}

pub fn split(plan: &mut Plan, sharing: &mut LateSharing, facts: &dyn Facts) -> Result<()> {
    plan.inputs_mut().into_iter().try_for_each(|input| split(input, sharing, facts))?;
    let Plan::Aggregate { input, keys, calls } = plan else { return Ok(()) };
    let families = families_of(calls);
    if !pays(input, keys, calls, &families, facts) {
        return Ok(());
    }
    // The first columns are the keys, and the plain calls read those that follow them.
    let mut read = Inputs::default();
    let key_columns: Vec<_> = (0..keys.len()).map(|at| Expr::column(at, keys[at].ty)).collect();
    let has_plain_calls = !calls.iter().all(is_split);
    calls
        .iter_mut()
        .filter(|call| !is_split(call))
        .for_each(|call| hoist(call, &mut read, keys.len()));
    read.exprs.splice(..0, keys.iter().cloned());
    let plain_width = read.exprs.len();

    let (mut lower, mut types) = (Vec::new(), read.types());
    for family in &families {
        let mut column = |expr: &Expr| Expr::column(read.add(expr.clone()), expr.ty);
        let args: Vec<_> = family.args.iter().map(&mut column).collect();
        let passes = |filter| aggregate_call("bool_or", vec![column(filter)]);
        let flags = family.filters.iter().flatten().map(passes).collect::<Result<Vec<_>>>()?;
        let start = types.len();
        types.extend(args.iter().map(|arg| arg.ty).chain(flags.iter().map(|flag| flag.ty)));
        calls.iter_mut().for_each(|call| family.redirect(call, start));
        lower.push((start, [key_columns.clone(), args].concat(), flags));
    }

    let mut rows = input.take().project(read.exprs);
    if families.len() + usize::from(has_plain_calls) > 1 {
        rows = sharing.share(rows.clone(), &rows, facts);
    }
    let padded = |branch: Plan, start: usize, width: usize| {
        let mut exprs: Vec<_> = types.iter().copied().map(Expr::null).collect();
        let places = (0..keys.len()).chain(start..).take(width);
        places.zip(branch.column_exprs()).for_each(|(at, column)| exprs[at] = column);
        branch.project(exprs)
    };
    let mut branches = Vec::new();
    for (start, keys, calls) in lower {
        let width = keys.len() + calls.len();
        branches.push(padded(
            Plan::Aggregate { input: rows.clone().into(), keys, calls },
            start,
            width,
        ));
    }
    branches.extend(has_plain_calls.then(|| padded(rows, keys.len(), plain_width)));
    (**input, *keys) = (Plan::Union(branches), key_columns);
    Ok(())
}

fn is_split(call: &AggregateCall) -> bool {
    call.distinct && matches!(call.upkeep(), Upkeep::Retractable(_))
}

/// Returns a call's arguments and what is left of its filter. The filter moves into an argument
/// that must not be computed for other rows, or that those rows could show in another form.
fn guarded(call: &AggregateCall) -> (Vec<Expr>, Option<Expr>) {
    let needs_guard = |arg: &Expr| arg.can_fail() || !has_one_form(arg.ty);
    match &call.filter {
        Some(filter) if call.args.iter().any(needs_guard) => {
            (call.args.iter().map(|arg| only_if(filter.clone(), arg.clone())).collect(), None)
        }
        filter => (call.args.clone(), filter.clone()),
    }
}

fn families_of(calls: &[AggregateCall]) -> Vec<Family> {
    let mut families = Vec::<Family>::new();
    for (args, filter) in calls.iter().filter(|call| is_split(call)).map(guarded) {
        match families.iter_mut().find(|family| family.args == args) {
            Some(family) if family.filters.contains(&filter) => {}
            Some(family) => family.filters.push(filter),
            None => families.push(Family { args, filters: vec![filter] }),
        }
    }
    families
}

impl Family {
    /// Makes a call of this family a plain one over the union, in which the family's columns begin
    /// at `start`. Its arguments are NULL in the other branches, and so it skips their rows.
    fn redirect(&self, call: &mut AggregateCall, start: usize) {
        let Some((args, filter)) = is_split(call).then(|| guarded(call)) else { return };
        if args != self.args {
            return;
        }
        let flag = self.filters.iter().flatten().position(|known| Some(known) == filter.as_ref());
        call.filter = flag.map(|at| Expr::column(start + args.len() + at, DataType::Bool));
        call.args = args.iter().zip(start..).map(|(arg, at)| Expr::column(at, arg.ty)).collect();
        call.order_by.clear();
        call.distinct = false;
    }
}

/// Makes a plain call read columns that only its own branch fills, which begin at `start`. It
/// shares none with the keys, because all branches fill those.
fn hoist(call: &mut AggregateCall, plain: &mut Inputs, start: usize) {
    let filter = call.filter.take();
    let order = call.order_by.iter_mut().map(|key| &mut key.expr);
    call.args.iter_mut().chain(order).for_each(|expr| plain.hoist(expr, filter.as_ref()));
    let filter = plain.add(filter.unwrap_or_else(|| Expr::boolean(true)));
    call.filter = Some(Expr::column(filter, DataType::Bool));
    call.exprs_mut().for_each(|expr| expr.map_columns(&|at| start + at));
}

/// The split pays if it stores a value once in place of once for each filter, or if the groups are
/// few and all calls can then be combined.
fn pays(
    input: &Plan,
    keys: &[Expr],
    calls: &[AggregateCall],
    families: &[Family],
    facts: &dyn Facts,
) -> bool {
    let has_one_row_each = || {
        let columns = keys.iter().filter_map(as_column).collect();
        input.unique_keys(facts).iter().any(|key| key.is_subset(&columns))
    };
    let shares_values = families.iter().any(|family| family.filters.len() > 1);
    let has_few_groups = || keys.iter().all(|key| has_few_values(key, input));
    (1..=MAX_ARGUMENT_LISTS).contains(&families.len())
        && !calls.iter().any(|call| matches!(call.upkeep(), Upkeep::Recompute))
        && (shares_values || (has_few_groups() && !calls.iter().any(AggregateCall::is_extreme)))
        && !has_one_row_each()
}

/// Whether the rows that arrive together probably have few values of this key. A value that is
/// computed from a time counts, because it is usually the day or the hour.
fn has_few_values(key: &Expr, input: &Plan) -> bool {
    if let (Some(at), Plan::Project { input, exprs }) = (as_column(key), input) {
        return has_few_values(&exprs[at], input);
    }
    let types = input.types();
    let is_time = |at: usize| {
        matches!(types[at].base(), DataType::Date | DataType::Timestamp | DataType::Timestamptz)
    };
    matches!(key.ty.base(), DataType::Bool | DataType::Date)
        || key.ty.enum_within().is_some()
        || (as_column(key).is_none() && key.columns().into_iter().all(is_time))
}
