//! Plans a view as a graph of fragments.
//!
//! ```text
//! query --decorrelate--> plain plan --optimize--> plan --cut--> fragments
//! ```
//!
//! A query may evaluate a subquery anew for each row. A view cannot, so every subquery first
//! becomes a join. The optimized plan is then cut wherever rows must move to the vnode of their key.

mod admit;
mod alternatives;
mod clock;
mod cut;
mod distances;
mod distinct_aggregates;
mod explain;
mod graph;
mod growth;
mod inequality;
mod join_errors;
mod key_errors;
mod key_source;
mod open_frames;
mod operator;
mod ranking;
mod table_side;
mod view_order;
mod window_tiers;

pub use clock::{Schedule, costly_clock};
pub use explain::FragmentText;
pub use graph::{
    Distribution, DraftTable, FragmentDraft, FragmentPlan, Head, Hold, JobGraph, Output, ScanHead,
    Transform,
};
pub use growth::relies_on_growth;
pub use key_source::key_source;
pub use operator::{
    AggregatePlan, Arrangement, Bag, Band, ClockPlan, JoinPlan, JoinSide, OperatorPlan,
    RunningPlan, TableLookup, TemporalPlan, TopNPlan, UniquePlan, WindowPlan,
};
pub(super) use table_side::TableSide;
pub use view_order::OrderColumn;

use super::rewrite::aggregate_early;
use super::shared::SharedPlans;
use super::{Facts, Plan, Query, decorrelate, optimize_for_view};
use crate::error::Result;
use crate::types::{SortOrder, TimeZone};

/// Refuses (0A000) what a view may not hold, and plans the rest.
pub fn plan_view(mut query: Query, facts: &dyn Facts, zone: &TimeZone) -> Result<JobGraph> {
    admit::admit_query(&query)?;
    let shown = query.root.width();
    let order = view_order::expose(&mut query.root);
    let shared = SharedPlans::new(facts);
    let root = decorrelate::for_view(query, &shared, facts, zone)?;
    let mut view = shared.settle(root, |plan| {
        let mut plan = optimize_for_view(plan, facts, zone)?;
        if ranking::limit_ranked_rows(&mut plan) {
            plan = optimize_for_view(plan, facts, zone)?;
        }
        Ok(plan)
    })?;
    view.rewrite(|plan, sharing| {
        aggregate_early(plan, facts)?;
        clock::join_with_clock(plan)?;
        key_errors::put_off(plan, sharing, facts);
        join_errors::put_off(plan, zone);
        distinct_aggregates::split(plan, sharing, facts)
    })?;
    let mut graph = JobGraph { order, ..cut::view(view, shown, facts, zone)? };
    growth::drop_needless_state(&mut graph, facts);
    clock::synchronize(&mut graph).map(|()| graph)
}

/// `input` gives the values of the key expressions, then the locator. The index has one vnode, and
/// is keyed by all those columns. With `check`, its job holds an error for each duplicated key.
pub fn plan_index(
    input: Plan,
    orders: &[SortOrder],
    check: Option<UniquePlan>,
    facts: &dyn Facts,
    zone: &TimeZone,
) -> Result<JobGraph> {
    cut::index(input, orders, check, facts, zone)
}
