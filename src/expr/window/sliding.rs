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
use crate::expr::{Env, Spool};
use crate::types::{Datum, Row, SortOrder, size};

/// Floats in a frame of up to this many rows are added afresh, in order, which gives
/// PostgreSQL's digits. In a wider frame they slide exactly, and are rounded once.
const WIDEST_REFOLDED_FRAME: usize = 256;

pub fn aggregate<'d>(
    call: &WindowCall,
    body: AggregateBody,
    partition: &Partition<'_, 'd>,
) -> Result<Spool<'d>> {
    // Rows that FILTER rejects are left out, and frames are renumbered to match.
    let (mut inputs, mut kept_before) = (partition.rows.sibling(), partition.rows.sibling());
    let (env, mut args) = (partition.env, Row::new());
    partition.for_each(|row| {
        let row = partition.rows.get(row)?;
        if let Some(filter) = &call.filter {
            kept_before.push_number(inputs.len())?;
            if !filter.holds(&row, env)? {
                return Ok(());
            }
        }
        for arg in &call.args {
            args.push(arg.eval(&row, env)?);
        }
        inputs.push(args.drain(..))
    })?;
    kept_before.push_number(inputs.len())?;

    let mut frames = Frames::new(&call.frame, partition)?;
    let mut slider = Slider::new(call, body);
    let pace = Pace::new(env);
    let mut previous: Option<(Spans, Datum)> = None;
    partition.map(|row| {
        let mut spans = frames.advance(row)?;
        for span in spans.0.iter_mut().filter(|_| call.filter.is_some()) {
            *span = kept_before.number(span.start)?..kept_before.number(span.end)?;
        }
        if let Some((_, value)) = previous.as_ref().filter(|(same, _)| *same == spans) {
            return Ok(value.clone());
        }
        let value = match slider.slide(&spans, &inputs)? {
            Some(value) => value,
            None => {
                pace.step(spans.row_count())?;
                compute_afresh(body, &spans, &inputs, env)?
            }
        };
        previous = Some((spans, value.clone()));
        Ok(value)
    })
}

fn compute_afresh(
    body: AggregateBody,
    spans: &Spans,
    inputs: &Spool,
    env: &dyn Env,
) -> Result<Datum> {
    let (mut frame, mut bytes) = (Vec::new(), 0);
    for row in spans.rows() {
        let args = inputs.get(row)?;
        // A result that would be too large fails before its frame has all come from the disk.
        bytes += args.iter().map(Datum::heap_bytes).sum::<usize>();
        size::check_bytes(bytes)?;
        frame.push(args);
    }
    let rows: Vec<&[Datum]> = frame.iter().map(|args| &**args).collect();
    body.compute(&Inputs { rows: &rows, direct: &[], order_by: &[], zone: env.time_zone() }, env)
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
    /// The aggregate does not slide. Its result is as large as the frame, so sliding would save
    /// nothing.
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
    fn slide(&mut self, spans: &Spans, inputs: &Spool) -> Result<Option<Datum>> {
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
                rows.try_for_each(|row| fold.add(&inputs.get(row)?))?;
                fold.value()?
            }
            State::Retracting(state) => {
                for (from, to) in moves {
                    for (mut rows, count) in [(entering(from, to), 1), (leaving(from, to), -1)] {
                        rows.try_for_each(|row| {
                            inputs.get(row).map(|args| state.update(&args, count))
                        })?;
                    }
                }
                state.value()?
            }
            State::Extreme(order, queues) => {
                let mut best: Option<Datum> = None;
                for ((from, to), queue) in moves.zip(queues) {
                    while queue.pop_front_if(|row| *row < to.start).is_some() {}
                    for row in entering(from, to) {
                        let later = inputs.get(row)?;
                        while let Some(&earlier) = queue.back()
                            && supersedes(*order, &later[0], &inputs.get(earlier)?[0])
                        {
                            queue.pop_back();
                        }
                        queue.push_back(row);
                    }
                    let Some(&first) = queue.front() else { continue };
                    let extreme = &inputs.get(first)?[0];
                    if best.as_ref().is_none_or(|best| supersedes(*order, extreme, best)) {
                        best = Some(extreme.clone());
                    }
                }
                best.into()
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
