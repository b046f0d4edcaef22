//! Order and row counts, in the form that a view needs.
//!
//! A view's changes have no order, so a `Sort` means nothing by itself. But `array_agg`, LIMIT and
//! `row_number() OVER ()` depend on the order of their input, so they are given the keys of that
//! order (see [`super::input_order`]) as their own ORDER BY.

use super::{Decorrelator, has_subquery};
use crate::error::Result;
use crate::expr::WindowBody::{CumeDist, DenseRank, PercentRank, Rank};
use crate::expr::{AggregateCall, Body, CompareOp, Expr, ExprKind, SortKey, Volatility};
use crate::expr::{Frame, FrameBound, FrameExclusion, FrameUnits, WindowCall};
use crate::plan::exprs::{aggregate_call, int8};
use crate::plan::shapes::literal_count;
use crate::plan::{Plan, reads_outer};
use crate::types::{DataType, Datum};

impl Decorrelator<'_> {
    /// Copies the input's order into a node that depends on it, and turns a top-n's OFFSET and
    /// LIMIT into literals.
    pub(super) fn settle_order(&mut self, mut node: Plan) -> Result<Plan> {
        match &mut node {
            Plan::Aggregate { input, calls, .. } => {
                let is_unordered = |call: &&mut AggregateCall| {
                    call.order_by.is_empty() && !call.distinct && call.function.collects()
                };
                let mut unordered = calls.iter_mut().filter(is_unordered).peekable();
                if unordered.peek().is_some() {
                    let order = self.expose_order(input)?;
                    unordered.for_each(|call| call.order_by = order.clone());
                }
                Ok(node)
            }
            Plan::Window { order, calls, .. } if order.is_empty() => {
                if calls.iter().any(goes_by_position) { self.order_window(node) } else { Ok(node) }
            }
            Plan::TopN { .. } => self.settle_top_n(node),
            _ => Ok(node),
        }
    }

    fn settle_top_n(&mut self, mut node: Plan) -> Result<Plan> {
        let Plan::TopN { input, partition, order, offset, limit, .. } = &mut node else {
            return Ok(node);
        };
        let mut is_constant = true;
        for (count, clause) in [(&mut *offset, "OFFSET"), (&mut *limit, "LIMIT")] {
            let Some(expr) = count else { continue };
            let clause = Expr::literal(Datum::text(clause), DataType::Text);
            *expr = Expr::call("freshet_row_count", vec![expr.clone(), clause])?;
            if reads_outer(expr) || has_subquery(expr) || expr.volatility() > Volatility::Zoned {
                is_constant = false;
            } else {
                *count = expr.eval(&[], &self.env)?.as_i64().map(int8);
            }
        }
        let columns = input.column_exprs();
        if order.is_empty() {
            let skipped = offset.as_ref().map_or(Some(0), literal_count);
            let rows = limit.as_ref().and_then(literal_count).filter(|_| partition.is_empty());
            let rows = rows.zip(skipped).map(|(rows, skipped)| rows.saturating_add(skipped));
            *order = self.expose_order_of_first(input, rows)?;
        }
        Ok(match is_constant {
            false => by_rank(node)?.project(columns),
            true if node.width() > columns.len() => node.project(columns),
            true => node,
        })
    }

    /// Gives a window without ORDER BY the order of its input. All its rows are still peers, so the
    /// calls that go by peers get a window of their own.
    fn order_window(&mut self, mut node: Plan) -> Result<Plan> {
        let mut columns = node.column_exprs();
        let Plan::Window { input, partition, calls, .. } = &mut node else { return Ok(node) };
        let width = input.width();
        let order: Vec<SortKey> = self.expose_order(input)?;
        if order.is_empty() {
            return Ok(node);
        }
        let mut numbered: Vec<_> = std::mem::take(calls).into_iter().enumerate().collect();
        numbered.sort_by_key(|(_, call)| !goes_by_position(call));
        for (place, (number, _)) in numbered.iter().enumerate() {
            columns[width + number].kind = ExprKind::Column(input.width() + place);
        }
        let (mut by_position, by_peers): (Vec<_>, Vec<_>) =
            numbered.into_iter().map(|(_, call)| call).partition(goes_by_position);
        for WindowCall { frame, .. } in &mut by_position {
            if frame.units != FrameUnits::Rows {
                (frame.start, frame.end) =
                    (FrameBound::UnboundedPreceding, FrameBound::UnboundedFollowing);
                frame.units = FrameUnits::Rows;
            }
        }
        let window = |input: Plan, order, calls: Vec<_>| match calls.is_empty() {
            true => input,
            false => {
                Plan::Window { input: input.into(), partition: partition.clone(), order, calls }
            }
        };
        let ordered = window(input.take(), order, by_position);
        Ok(window(ordered, Vec::new(), by_peers).project(columns))
    }
}

/// Whether the call's result depends on the order of rows that are peers.
fn goes_by_position(call: &WindowCall) -> bool {
    let excludes_peers =
        matches!(call.frame.exclusion, FrameExclusion::Group | FrameExclusion::Ties);
    match call.function.body {
        Body::Window(Rank | DenseRank | PercentRank | CumeDist) => false,
        _ if excludes_peers => false,
        Body::Window(_) => true,
        _ => call.frame.units == FrameUnits::Rows || call.function.collects(),
    }
}

/// Rewrites a top-n whose OFFSET or LIMIT is not constant as a filter on `row_number()` and
/// `rank()`, which become two more columns.
fn by_rank(node: Plan) -> Result<Plan> {
    let Plan::TopN { input, partition, order, offset, limit, with_ties } = node else {
        return Ok(node);
    };
    let call = |name| {
        let function = aggregate_call(name, Vec::new())?.function;
        Ok(WindowCall {
            function,
            args: Vec::new(),
            filter: None,
            frame: Frame::default(),
            ty: DataType::Int8,
        })
    };
    let calls = ["row_number", "rank"].into_iter().map(call).collect::<Result<_>>()?;
    let [number, rank] = [0, 1].map(|at| Expr::column(input.width() + at, DataType::Int8));
    let or = |count: Option<Expr>, absent| {
        let values = count.into_iter().chain([int8(absent)]).collect();
        Expr { kind: ExprKind::Coalesce(values), ty: DataType::Int8 }
    };
    let (offset, limit) = (or(offset, 0), or(limit, i64::MAX));
    let place =
        Expr::call("-", vec![if with_ties { rank } else { number.clone() }, offset.clone()])?;
    let terms = vec![
        Expr::compare(CompareOp::Gt, number, offset),
        Expr::compare(CompareOp::Gt, limit.clone(), int8(0)),
        Expr::compare(CompareOp::LtEq, place, limit),
    ];
    Ok(Plan::Window { input, partition, order, calls }.filter(Expr::and(terms)))
}
