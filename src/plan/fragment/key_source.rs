//! Finding the column of a table that decides which rows of a view a change can reach.
//!
//! In `SELECT customer, count(*) FROM orders GROUP BY customer`, an order changes only the view's
//! row for its own customer. A read of any other customer need not wait for that change.

use super::{AggregatePlan, FragmentPlan, Head, OperatorPlan, Output, ScanHead, Transform};
use crate::expr::{Expr, ExprKind};
use crate::plan::ColumnId;

/// For each column of a row, the scanned column that it copies. It is `None` unless the row depends
/// only on scanned rows that have the same value there.
type Sources = Vec<Option<ColumnId>>;

/// The job's one scan, and the column that becomes the first of the view's key.
///
/// It is `None` if any change could make the view fail, because a read of any key must raise that
/// error. `has_precision` says whether a numeric column was declared with a precision.
pub fn key_source<'a>(
    mut fragments: impl Iterator<Item = &'a FragmentPlan>,
    has_precision: impl Fn(&ScanHead, ColumnId) -> bool,
) -> Option<(&'a ScanHead, ColumnId)> {
    let mut fragment = fragments.next()?;
    let Head::Scan(scan) = &fragment.head else { return None };
    let mut sources: Sources = scan.columns.iter().map(|(column, _)| Some(*column)).collect();
    // Fragments are numbered upstream first. While each feeds only the next one, no second scan can
    // have joined the chain.
    for number in 0.. {
        sources = fragment.transforms.iter().try_fold(sources, after_transform)?;
        match &fragment.outputs[..] {
            [Output::Materialize { key, .. }] => return Some((scan, sources[key.first()?.0]?)),
            [Output::Exchange { to, .. }] if *to == number + 1 && fragment.forks.is_empty() => {
                fragment = fragments.next()?
            }
            _ => break,
        }
        let Head::Operator(operator) = &fragment.head else { break };
        sources = match operator {
            OperatorPlan::Merge => sources,
            OperatorPlan::Aggregate(plan) => {
                after_aggregate(&sources, plan, |column| has_precision(scan, column))?
            }
            OperatorPlan::TopN(plan) => {
                let is_kept = |column| plan.rows.partition.contains(&column);
                let kept = sources.iter().enumerate().map(|(at, it)| it.filter(|_| is_kept(at)));
                kept.chain(plan.is_numbered.then_some(None)).collect()
            }
            OperatorPlan::Values(_)
            | OperatorPlan::Unique(_)
            | OperatorPlan::Join(_)
            | OperatorPlan::Window(_)
            | OperatorPlan::Clock(_)
            | OperatorPlan::RoundLimit { .. }
            | OperatorPlan::Running(_)
            | OperatorPlan::Temporal(_) => break,
        };
    }
    None
}

fn after_transform(sources: Sources, transform: &Transform) -> Option<Sources> {
    match transform {
        Transform::Filter(predicate) => (!predicate.can_fail()).then_some(sources),
        Transform::Project(exprs) => {
            exprs.iter().map(|it| (!it.can_fail()).then(|| source_of(it, &sources))).collect()
        }
        Transform::Expand { .. } | Transform::Repeat(_) => None,
    }
}

fn after_aggregate(
    sources: &Sources,
    plan: &AggregatePlan,
    has_precision: impl Fn(ColumnId) -> bool,
) -> Option<Sources> {
    let can_fail = plan.calls.iter().any(|(call, bag)| {
        // The arguments of a call that has a bag are the bag's columns, and not the input's.
        call.can_fail(|arg| bag.is_none() && source_of(arg, sources).is_some_and(&has_precision))
    });
    let keys = plan.key.iter().map(|column| sources[*column]);
    (!can_fail).then(|| keys.chain(plan.calls.iter().map(|_| None)).collect())
}

fn source_of(expr: &Expr, sources: &Sources) -> Option<ColumnId> {
    if let ExprKind::Column(column) = expr.kind { sources[column] } else { None }
}
