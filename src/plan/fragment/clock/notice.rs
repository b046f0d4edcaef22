//! Tells the user when a view will recompute many rows as time passes.

use super::Schedule;
use crate::error::{Error, sql_error};
use crate::plan::Facts;
use crate::plan::fragment::{Head, JobGraph, JoinPlan, OperatorPlan, Output};
use crate::types::datetime::{
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
};

/// Recomputing once a day is worth a notice only if an input has this many rows.
const MANY_ROWS: u64 = 100_000;

/// The notice for a view whose clock rows make it costly, if they do.
pub fn costly_clock(graph: &JobGraph, facts: &dyn Facts, view: &str) -> Option<Error> {
    let heads = || graph.fragments.iter().map(|fragment| &fragment.plan.head);
    let rows = heads().filter_map(|head| match head {
        Head::Scan(scan) => Some(facts.relation(scan.relation).rows),
        Head::Operator(_) => None,
    });
    let rows = rows.max()?;
    let grains = heads().enumerate().filter_map(|(number, head)| {
        let Head::Operator(OperatorPlan::Clock(plan)) = head else { return None };
        let schedule = Schedule::of(&plan.readings);
        // A join on a key meets only the partners of the rows that have changed, which is a
        // burden only if they change all the time.
        let is_costly = |join: &&JoinPlan| join.nulls_match.is_empty() || schedule.counts_seconds();
        first_joins(graph, number).iter().any(is_costly).then_some(schedule.grain)
    });
    let grain = grains.min().filter(|grain| *grain < MICROS_PER_DAY || rows >= MANY_ROWS)?;
    let period = describe(grain);
    let notice = sql_error!(
        SuccessfulCompletion,
        "materialized view \"{view}\" recomputes its rows as often as every {period}"
    );
    let notice = notice.with_detail(
        "It computes with the clock, so the rows that it reads are processed again whenever the \
         clock's value changes.",
    );
    Some(notice.with_hint(
        "A plain comparison such as at > now() - interval '1 hour' costs only the rows that cross \
         it. Otherwise use a coarser time, such as current_date, or compute the value when you \
         read the view.",
    ))
}

/// The first joins with more than one row that a fragment's changes reach.
fn first_joins(graph: &JobGraph, fragment: usize) -> Vec<&JoinPlan> {
    let mut is_reached = vec![false; graph.fragments.len()];
    let (mut pending, mut joins) = (vec![fragment], Vec::new());
    while let Some(number) = pending.pop() {
        for output in &graph.fragments[number].plan.outputs {
            let &Output::Exchange { to, port, .. } = output else { continue };
            match &graph.fragments[to].plan.head {
                Head::Operator(OperatorPlan::Join(join)) if !has_one_row(join, 1 - port) => {
                    joins.push(&**join);
                }
                _ if std::mem::replace(&mut is_reached[to], true) => {}
                _ => pending.push(to),
            }
        }
    }
    joins
}

fn has_one_row(join: &JoinPlan, port: usize) -> bool {
    let side = &join.sides[port];
    side.is_unique && side.key.is_empty() && side.band.is_none() && side.rest.is_empty()
}

fn describe(micros: i64) -> String {
    let units = [(MICROS_PER_DAY, "day"), (MICROS_PER_HOUR, "hour"), (MICROS_PER_MINUTE, "minute")];
    let unit = units.into_iter().find(|(length, _)| micros % length == 0);
    let (length, name) = unit.unwrap_or((MICROS_PER_SECOND, "second"));
    match micros / length {
        1 => name.to_owned(),
        count => format!("{count} {name}s"),
    }
}
