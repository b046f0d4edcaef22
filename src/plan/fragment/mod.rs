//! Plans a view as a graph of fragments.
//!
//! ```text
//! query --decorrelate--> plain plan --optimize--> plan --cut--> fragments
//! ```
//!
//! A query may evaluate a subquery anew for each row. A view cannot, so every subquery first
//! becomes a join. The optimized plan is then cut wherever rows must move to the vnode of their key.

mod admit;
mod cut;
mod explain;
mod graph;
mod key_source;
mod operator;
mod ranking;

pub use explain::FragmentText;
pub use graph::{
    Distribution, DraftTable, FragmentDraft, FragmentPlan, Head, JobGraph, Output, ScanHead,
    Transform,
};
pub use key_source::key_source;
pub use operator::{
    AggregatePlan, Arrangement, Bag, Band, JoinPlan, JoinSide, OperatorPlan, TemporalPlan,
    TopNPlan, WindowPlan,
};

use super::rewrite::aggregate_early;
use super::{Facts, Plan, Query, decorrelate, optimize_for_view};
use crate::error::Result;
use crate::types::{SortOrder, TimeZone};

/// Refuses (0A000) what a view may not hold, and plans the rest.
pub fn plan_view(query: Query, facts: &dyn Facts, zone: &TimeZone) -> Result<JobGraph> {
    admit::admit_query(&query)?;
    let plan = decorrelate::for_view(query, facts, zone)?;
    let mut plan = optimize_for_view(plan, facts, zone)?;
    if ranking::limit_ranked_rows(&mut plan) {
        plan = optimize_for_view(plan, facts, zone)?;
    }
    aggregate_early(&mut plan, facts)?;
    cut::view(plan, facts, zone)
}

/// `input` gives the values of the key expressions, then the locator. The index has one vnode, and
/// is keyed by all those columns.
pub fn plan_index(
    input: Plan,
    orders: &[SortOrder],
    facts: &dyn Facts,
    zone: &TimeZone,
) -> Result<JobGraph> {
    cut::index(input, orders, facts, zone)
}
