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
mod decorrelate;
mod explain;
mod graph;
mod guards;
mod key_source;
mod operator;
mod ranking;

pub use explain::FragmentText;
pub use graph::{
    Distribution, DraftTable, FragmentDraft, FragmentPlan, Head, JobGraph, Output, ScanHead, Step,
};
pub use key_source::key_source;
pub use operator::{
    AggregatePlan, Arrangement, Bag, Band, JoinPlan, JoinSide, OperatorPlan, TemporalPlan,
    TopNPlan, WindowPlan,
};

use super::rewrite::{aggregate_early, substitute};
use super::{Facts, Plan, Query, optimize_for_view};
use crate::error::Result;
use crate::expr::{AggregateCall, Expr, ExprKind, resolve_function};
use crate::types::{DataType, Datum, SortOrder, TimeZone};

/// Refuses (0A000) what a view may not hold, and plans the rest.
pub fn plan_view(query: Query, facts: &dyn Facts, zone: &TimeZone) -> Result<JobGraph> {
    let plan = decorrelate::decorrelate(query, facts, zone)?;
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

/// Whether values of this type that are equal are also identical. 1.0 and 1.00 are not.
pub(super) fn has_one_form(ty: DataType) -> bool {
    use DataType::*;
    matches!(
        ty,
        Bool | Int2
            | Int4
            | Int8
            | Oid
            | Text
            | Varchar
            | Name
            | Bytea
            | Uuid
            | Date
            | Time
            | Timestamp
            | Timestamptz
    )
}

fn int8(value: i64) -> Expr {
    Expr::literal(Datum::Int8(value), DataType::Int8)
}

/// `CASE WHEN condition THEN value ELSE otherwise END`.
fn choose(condition: Expr, value: Expr, otherwise: Expr) -> Expr {
    let ty = value.ty;
    let branches = vec![(condition, value)];
    Expr { kind: ExprKind::Case { branches, otherwise: Box::new(otherwise) }, ty }
}

/// `value`, but NULL, and not evaluated, unless `condition` holds.
fn only_if(condition: Expr, value: Expr) -> Expr {
    let null = Expr::null(value.ty);
    choose(condition, value, null)
}

pub(super) fn aggregate_call(name: &str, args: Vec<Expr>) -> Result<AggregateCall> {
    let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
    let resolved = resolve_function(name, &types)?;
    let args = args.into_iter().zip(resolved.arg_types).map(|(arg, ty)| arg.cast(ty)).collect();
    let (function, ty) = (resolved.function, resolved.returns);
    Ok(AggregateCall { function, args, distinct: false, filter: None, order_by: Vec::new(), ty })
}
