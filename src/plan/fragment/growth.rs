//! Finds the streams that only grow, and drops the state that their readers would keep for
//! retractions.
//!
//! A stream *only grows* if none of its changes is a retraction. That begins at the scan of an
//! append-only table, whose backfill and change log hold nothing but committed inserts. No transform
//! changes the sign of a count, so it is enough to look at each fragment's head.

use std::collections::BTreeSet;

use super::{
    AggregatePlan, DraftTable, FragmentDraft, FragmentPlan, Head, JobGraph, OperatorPlan, Output,
    Transform,
};
use crate::expr::{Expr, Upkeep};
use crate::plan::{Facts, JoinKind, RelationId};
use crate::types::{DataType, Datum};

/// What is known of the retractions that reach a fragment.
#[derive(Clone)]
enum Retractions {
    Never,
    /// Each retracted row is NULL in these columns.
    NullIn(BTreeSet<usize>),
}

pub fn drop_needless_state(graph: &mut JobGraph, facts: &dyn Facts) {
    let mut arriving = vec![Retractions::Never; graph.fragments.len()];
    for (number, fragment) in graph.fragments.iter_mut().enumerate() {
        // A later fragment may feed one that has a hold.
        if fragment.plan.hold.is_some() {
            arriving[number].add(BTreeSet::new());
        }
        simplify(fragment, &arriving[number]);
        if only_grows(&fragment.plan.head, &arriving[number], facts) {
            continue;
        }
        for (at, output) in fragment.plan.outputs.iter().enumerate() {
            if let Output::Exchange { to, .. } = output {
                arriving[*to].add(null_columns(&fragment.plan, at));
            }
        }
    }
}

/// Whether the job with these fragments may fail on a retraction from `table`.
pub fn relies_on_growth<'a>(
    fragments: impl Iterator<Item = &'a FragmentPlan>,
    table: RelationId,
) -> bool {
    let (mut scans_table, mut relies) = (false, false);
    for fragment in fragments {
        match &fragment.head {
            Head::Scan(scan) => scans_table |= scan.relation == table,
            Head::Operator(OperatorPlan::TopN(plan)) => relies |= plan.is_append_only,
            Head::Operator(OperatorPlan::Aggregate(plan)) => {
                relies |= plan.is_append_only || plan.bagless_extremes().next().is_some();
            }
            Head::Operator(OperatorPlan::Join(plan)) => {
                relies |= plan.lookup.as_ref().is_some_and(|lookup| lookup.is_append_only);
            }
            Head::Operator(_) => {}
        }
    }
    scans_table && relies
}

impl Retractions {
    fn add(&mut self, null_columns: BTreeSet<usize>) {
        *self = Self::NullIn(match self {
            Self::Never => null_columns,
            Self::NullIn(known) => &*known & &null_columns,
        });
    }

    fn are_none(&self) -> bool {
        matches!(self, Self::Never)
    }

    /// Whether no value of this column is ever retracted, NULL aside.
    fn spare(&self, column: usize) -> bool {
        match self {
            Self::Never => true,
            Self::NullIn(columns) => columns.contains(&column),
        }
    }
}

fn only_grows(head: &Head, arriving: &Retractions, facts: &dyn Facts) -> bool {
    let operator = match head {
        Head::Scan(scan) => return facts.relation(scan.relation).is_append_only,
        Head::Operator(operator) => operator,
    };
    arriving.are_none()
        && match operator {
            OperatorPlan::Values(_) | OperatorPlan::Merge => true,
            OperatorPlan::Join(plan) => matches!(plan.kind, JoinKind::Inner | JoinKind::Semi),
            // DISTINCT goes on showing the first form of a value that it has seen.
            OperatorPlan::Aggregate(plan) => plan.calls.is_empty(),
            OperatorPlan::Unique(_)
            | OperatorPlan::TopN(_)
            | OperatorPlan::Window(_)
            | OperatorPlan::Running(_)
            | OperatorPlan::Temporal(_)
            | OperatorPlan::Clock(_)
            | OperatorPlan::RoundLimit { .. } => false,
        }
}

/// The columns of an output that are always NULL. A split DISTINCT aggregate pads its rows so.
fn null_columns(fragment: &FragmentPlan, output: usize) -> BTreeSet<usize> {
    let transforms = fragment.forks.get(&output).unwrap_or(&fragment.transforms);
    let Some(Transform::Project(exprs)) = transforms.last() else { return BTreeSet::new() };
    (0..exprs.len()).filter(|&at| exprs[at].as_literal().is_some_and(Datum::is_null)).collect()
}

fn simplify(fragment: &mut FragmentDraft, arriving: &Retractions) {
    match &mut fragment.plan.head {
        Head::Operator(OperatorPlan::TopN(plan)) => {
            plan.is_append_only = arriving.are_none() && plan.limit.is_some();
        }
        Head::Operator(OperatorPlan::Aggregate(plan)) => {
            plan.is_append_only = arriving.are_none();
            for bag in (0..plan.bags.len()).rev() {
                simplify_bag(plan, bag, &mut fragment.tables, arriving);
            }
        }
        Head::Operator(OperatorPlan::Join(plan)) => {
            if let Some(lookup) = &mut plan.lookup {
                lookup.is_append_only = arriving.are_none() && lookup.is_whole_key;
            }
        }
        _ => {}
    }
}

fn simplify_bag(
    plan: &mut AggregatePlan,
    number: usize,
    tables: &mut Vec<DraftTable>,
    arriving: &Retractions,
) {
    let readers = || plan.calls.iter().filter(|(_, bag)| *bag == Some(number)).map(|it| &it.0);
    let bag = &mut plan.bags[number];
    if !(readers().all(|call| call.is_extreme()) && arriving.spare(bag.columns[0])) {
        let counts_copies = readers().any(|call| matches!(call.upkeep(), Upkeep::Recompute));
        bag.is_set = arriving.are_none() && !counts_copies;
        return;
    }
    let dropped = plan.bags.remove(number);
    tables.remove(1 + number);
    for (call, bag) in &mut plan.calls {
        match *bag {
            Some(own) if own == number => {
                call.args[0] = Expr::column(dropped.columns[0], call.args[0].ty);
                call.filter = dropped.filter.map(|at| Expr::column(at, DataType::Bool));
                (call.distinct, *bag) = (false, None);
            }
            Some(later) if later > number => *bag = Some(later - 1),
            _ => {}
        }
    }
}
