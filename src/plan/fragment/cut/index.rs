//! The fragments of an index: a scan, and one vnode that stores the entries in order.

use super::Cutter;
use crate::error::Result;
use crate::plan::fragment::{DraftTable, JobGraph, OperatorPlan, Output, UniquePlan};
use crate::plan::{Facts, Plan};
use crate::types::{DataType, SortOrder, TimeZone};

pub fn index(
    plan: Plan,
    orders: &[SortOrder],
    check: Option<UniquePlan>,
    facts: &dyn Facts,
    zone: &TimeZone,
) -> Result<JobGraph> {
    let mut cutter = Cutter::new(facts, zone);
    let all: Vec<_> = (0..plan.width()).collect();
    // The copies of a view's repeated row share one locator.
    let is_unique = !plan.any(&|node| {
        let Plan::Scan(scan) = node else { return false };
        facts
            .relation(scan.relation)
            .key
            .is_none_or(|key| !key.is_unique && !key.columns.is_empty())
    });
    let stream = cutter.cut(plan, &all)?;
    let stream = match check {
        Some(check) => {
            let (types, count) = (stream.types.clone(), [("count", DataType::Int8)]);
            let keys = DraftTable::new("keys", &types[..orders.len()], &count);
            cutter.operator(
                OperatorPlan::Unique(check),
                vec![(stream, &[])],
                vec![keys],
                types,
                None,
            )
        }
        None => cutter.merge(stream, &[]),
    };
    let key = all.iter().map(|&at| (at, orders.get(at).copied().unwrap_or_default())).collect();
    Ok(cutter.finish(&stream, Output::Materialize { key, is_unique, is_hashed: false }))
}
