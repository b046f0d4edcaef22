//! An aggregate over a frame that slides down a partition.
//!
//! A frame that only grows is folded as a query would fold it. Otherwise the aggregate's
//! [`Upkeep`] says how rows leave, just as it does for a view.

use std::collections::VecDeque;
use std::ops::Range;

use super::frame::{Frames, Spans};
use super::partition::Partition;
use super::{FrameBound, FrameExclusion, WindowCall};
use crate::error::Result;
use crate::expr::aggregate::{AggregateBody, Fold, Inputs, Retractable, Upkeep, supersedes};
use crate::expr::room::Pace;
use crate::types::{Datum, SortOrder};

/// Floats in a frame of up to this many rows are added afresh, in order, which gives
/// PostgreSQL's digits. In a wider frame they slide exactly, and are rounded once.
const WIDEST_REFOLDED_FRAME: usize = 256;

pub fn aggregate(
    call: &WindowCall,
    body: AggregateBody,
    partition: &Partition,
) -> Result<Vec<Datum>> {
    // Rows that FILTER rejects are left out, and frames are renumbered to match.
    let mut values = Vec::new();
    let mut kept = 0;
    let mut kept_before = partition.map(|row| {
        let (row, before) = (&partition.rows[row], kept);
        if call.filter.as_ref().map_or(Ok(true), |filter| filter.holds(row, partition.env))? {
            kept += 1;
            for arg in &call.args {
                values.push(arg.eval(row, partition.env)?);
            }
        }
        Ok(before)
    })?;
    kept_before.push(kept);
    let width = call.args.len();
    let inputs: Vec<_> = (0..kept).map(|row| &values[row * width..][..width]).collect();

    let mut frames = Frames::new(&call.frame, partition)?;
    let mut slider = Slider::new(call, body);
    let pace = Pace::new(partition.env);
    let mut previous: Option<(Spans, Datum)> = None;
    partition.map(|row| {
        let spans = frames.advance(row)?.0;
        let spans = Spans(spans.map(|span| kept_before[span.start]..kept_before[span.end]));
        if let Some((_, value)) = previous.as_ref().filter(|(same, _)| *same == spans) {
            return Ok(value.clone());
        }
        let value = match slider.slide(&spans, &inputs)? {
            Some(value) => value,
            None => {
                let rows: Vec<_> = spans.rows().map(|row| inputs[row]).collect();
                pace.step(rows.len())?;
                let zone = partition.env.time_zone();
                body.compute(
                    &Inputs { rows: &rows, direct: &[], order_by: &[], zone },
                    partition.env,
                )?
            }
        };
        previous = Some((spans, value.clone()));
        Ok(value)
    })
}

struct Slider {
    state: State,
    /// The rows that the state holds.
    held: Spans,
    heeds_order: bool,
}

enum State {
    Growing(Fold),
    Retracting(Box<dyn Retractable>),
    /// For each span, the rows that no later row of it supersedes. The first is its extreme.
    Extreme(SortOrder, [VecDeque<usize>; 3]),
    /// The result is as large as the frame, so nothing would be gained.
    None,
}

impl Slider {
    fn new(call: &WindowCall, body: AggregateBody) -> Self {
        let only_grows = call.frame.start == FrameBound::UnboundedPreceding
            && call.frame.exclusion == FrameExclusion::NoOthers;
        let fold = Fold::new(body);
        let heeds_order = fold.as_ref().is_some_and(Fold::heeds_order);
        let state = match (fold, body.upkeep()) {
            (Some(fold), _) if only_grows => State::Growing(fold),
            (_, Upkeep::Retractable(state)) => State::Retracting(state),
            (_, Upkeep::Extreme(order)) => State::Extreme(order, Default::default()),
            (_, Upkeep::Recompute) => State::None,
        };
        Self { state, held: Spans::default(), heeds_order }
    }

    /// The aggregate over the next frame, or `None` if it is better computed afresh.
    fn slide(&mut self, spans: &Spans, inputs: &[&[Datum]]) -> Result<Option<Datum>> {
        let moves = self.held.0.iter().zip(&spans.0);
        let value = match &mut self.state {
            State::None => return Ok(None),
            State::Retracting(_)
                if self.heeds_order && spans.row_count() <= WIDEST_REFOLDED_FRAME =>
            {
                return Ok(None);
            }
            State::Growing(fold) => {
                let mut rows = moves.flat_map(|(from, to)| entering(from, to));
                rows.try_for_each(|row| fold.add(inputs[row]))?;
                fold.value()?
            }
            State::Retracting(state) => {
                for (from, to) in moves {
                    entering(from, to).for_each(|row| state.update(inputs[row], 1));
                    leaving(from, to).for_each(|row| state.update(inputs[row], -1));
                }
                state.value()?
            }
            State::Extreme(order, queues) => {
                let beats = |later: usize, earlier: usize| {
                    supersedes(*order, &inputs[later][0], &inputs[earlier][0])
                };
                for ((from, to), queue) in moves.zip(queues.iter_mut()) {
                    while queue.pop_front_if(|row| *row < to.start).is_some() {}
                    for row in entering(from, to) {
                        while queue.pop_back_if(|earlier| beats(row, *earlier)).is_some() {}
                        queue.push_back(row);
                    }
                }
                let extremes = queues.iter().filter_map(|queue| queue.front().copied());
                let best = extremes.reduce(|best, row| if beats(row, best) { row } else { best });
                best.map(|row| inputs[row][0].clone()).into()
            }
        };
        self.held = spans.clone();
        Ok(Some(value))
    }
}

fn entering(from: &Range<usize>, to: &Range<usize>) -> Range<usize> {
    from.end.max(to.start)..to.end
}

fn leaving(from: &Range<usize>, to: &Range<usize>) -> Range<usize> {
    from.start..from.end.min(to.start)
}
