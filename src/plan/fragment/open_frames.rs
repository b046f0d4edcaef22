//! Rewrites an aggregate whose frame is open at one end and has an offset at the other.
//!
//! Such a call is a running total, read at another row than the current one. So one window computes
//! the total, and a second picks it from a bounded frame. For `UNBOUNDED PRECEDING AND x FOLLOWING`
//! it is that of the last row within `x`. For `UNBOUNDED PRECEDING AND x PRECEDING` it is that of
//! the rows exactly `x` back if there are any, and otherwise the total before the first row within
//! `x`.

use super::window_tiers::Window;
use crate::error::Result;
use crate::expr::FrameBound::{
    CurrentRow, Following, Preceding, UnboundedFollowing, UnboundedPreceding,
};
use crate::expr::{CompareOp, Expr, Frame, FrameBound, FrameExclusion, FrameUnits, WindowCall};
use crate::plan::Plan;
use crate::plan::exprs::{choose, int8, window_call};

/// A call with such a frame.
pub struct OpenFrame<'a> {
    call: &'a WindowCall,
    /// The edge that has the offset.
    edge: &'a FrameBound,
    /// Whether the frame is open at its end.
    is_backward: bool,
}

impl<'a> OpenFrame<'a> {
    /// `has_ties` says whether rows may tie, in which case two windows may count them differently.
    pub fn of(call: &'a WindowCall, has_ties: bool) -> Option<Self> {
        let Frame { units, start, end, exclusion: FrameExclusion::NoOthers } = &call.frame else {
            return None;
        };
        let open = match (start, end) {
            (UnboundedPreceding, edge) => Self { call, edge, is_backward: false },
            (edge, UnboundedFollowing) => Self { call, edge, is_backward: true },
            _ => return None,
        };
        let is_supported = match units {
            FrameUnits::Range => open.edge.offset().is_some(),
            FrameUnits::Rows => !has_ties && open.holds_current_row(),
            FrameUnits::Groups => false,
        };
        let is_running = call.upkeep().is_some() && open.total(true).course().is_some();
        (is_supported && is_running).then_some(open)
    }

    /// The call over the part of its frame, or of the gap, between the current row and the edge.
    pub fn bounded(&self) -> WindowCall {
        WindowCall { frame: self.reach(), ..self.call.clone() }
    }

    fn holds_current_row(&self) -> bool {
        matches!((self.edge, self.is_backward), (Following(_), false) | (Preceding(_), true))
    }

    fn frame(&self, start: &FrameBound, end: &FrameBound) -> Frame {
        Frame { start: start.clone(), end: end.clone(), ..self.call.frame.clone() }
    }

    fn reach(&self) -> Frame {
        match self.edge {
            Preceding(_) => self.frame(self.edge, &CurrentRow),
            _ => self.frame(&CurrentRow, self.edge),
        }
    }

    /// The running total, with or without the current row and its peers.
    fn total(&self, is_inclusive: bool) -> WindowCall {
        let mut frame = match self.is_backward {
            true => self.frame(&CurrentRow, &UnboundedFollowing),
            false => self.frame(&UnboundedPreceding, &CurrentRow),
        };
        if !is_inclusive {
            frame.exclusion = FrameExclusion::Group;
        }
        WindowCall { frame, ..self.call.clone() }
    }

    /// Adds calls to the two windows, and gives the result over their columns.
    fn split(&self, [totals, picks]: &mut [Calls; 2]) -> Result<Expr> {
        let farthest = if matches!(self.edge, Preceding(_)) { "first_value" } else { "last_value" };
        let mut pick = |name, args, frame| {
            window_call(name, args).map(|call| picks.add(WindowCall { frame, ..call }))
        };
        let inclusive = vec![totals.add(self.total(true))];
        if self.holds_current_row() {
            return pick(farthest, inclusive, self.reach());
        }
        let at_edge = self.frame(self.edge, self.edge);
        let is_hit =
            Expr::compare(CompareOp::Gt, pick("count", Vec::new(), at_edge.clone())?, int8(0));
        let exclusive = vec![totals.add(self.total(false))];
        Ok(choose(
            is_hit,
            pick(farthest, inclusive, at_edge)?,
            pick(farthest, exclusive, self.reach())?,
        ))
    }

    fn total_count(&self) -> usize {
        if self.holds_current_row() { 1 } else { 2 }
    }
}

/// The calls of a window whose results begin at `first_column`.
struct Calls {
    first_column: usize,
    calls: Vec<WindowCall>,
}

impl Calls {
    fn add(&mut self, call: WindowCall) -> Expr {
        let column = Expr::column(self.first_column + self.calls.len(), call.ty);
        self.calls.push(call);
        column
    }
}

/// Gives a plan with the window's columns. `open` says which of its calls to rewrite.
pub fn split(window: &Window, open: &[Option<OpenFrame<'_>>]) -> Result<Plan> {
    let mut output = window.input.column_exprs();
    let lower: usize = open.iter().map(|it| it.as_ref().map_or(1, OpenFrame::total_count)).sum();
    let starts = [output.len(), output.len() + lower];
    let mut windows = starts.map(|first_column| Calls { first_column, calls: Vec::new() });
    for (call, open) in window.calls.iter().zip(open) {
        output.push(match open {
            Some(open) => open.split(&mut windows)?,
            None => windows[0].add(call.clone()),
        });
    }
    let stack = |input, Calls { calls, .. }| Plan::Window {
        input: Box::new(input),
        partition: window.partition.clone(),
        order: window.order.clone(),
        calls,
    };
    Ok(windows.into_iter().fold(window.input.clone(), stack).project(output))
}
