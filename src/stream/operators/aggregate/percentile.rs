//! Percentiles, which follow their group's changes without rereading it.
//!
//! The group's values lie in a bag, in ascending order. For each fraction the call keeps a *mark*:
//! a value, and the number of values below it. A change adjusts that number by one comparison, and
//! moves the wanted rank by at most one, so the new result is a few steps from the mark.

use super::bag::GroupBag;
use super::recompute::Recomputed;
use crate::error::{Error, Result};
use crate::expr::AggregateCall;
use crate::storage::Direction;
use crate::stream::state::damaged_state;
use crate::stream::{ChangeRef, GroupSpan, OperatorState};
use crate::types::{Datum, Row, key, row};

#[derive(Default)]
struct Marks {
    /// The number of the group's values that are not NULL.
    total: i64,
    marks: Vec<Mark>,
}

#[derive(Clone)]
struct Mark {
    /// The group need not hold this value any more.
    value: Datum,
    below: i64,
}

/// Returns a call's next saved state, once `changes` have been applied to its bag. The state is
/// that of a [`Recomputed`], with the marks as its notes.
pub fn update(
    call: &AggregateCall,
    saved: &Datum,
    (bag, changes): (&GroupBag<'_>, &[&ChangeRef<'_>]),
    state: &OperatorState<'_>,
) -> Result<Datum> {
    let Marks { mut total, mut marks } =
        if saved.is_null() { Marks::default() } else { Marks::load(Recomputed::notes(saved)?)? };
    for change in changes.iter().filter(|change| bag.keeps(change.row)) {
        let value = &change.row[bag.plan.columns[0]];
        if !value.is_null() {
            total = total.wrapping_add(change.count);
            let above = marks.iter_mut().filter(|mark| value.compare(&mark.value).is_lt());
            above.for_each(|mark| mark.below = mark.below.wrapping_add(change.count));
        }
    }
    let count = usize::try_from(total).map_err(|_| damaged_state())?;
    let mut fault = None;
    let result = call.percentiles(count, &mut |fraction, rank| {
        // A fraction without a mark starts from the previous one's.
        let (value, mark) = find(bag, marks.get(fraction).or(marks.last()), rank as i64, state)
            .inspect_err(|error: &Error| fault = Some(error.clone()))?;
        match marks.get_mut(fraction) {
            Some(known) => *known = mark,
            None => marks.resize(fraction + 1, mark),
        }
        Ok(value)
    });
    // An error of the store ends the step, while one of the call is the group's result.
    fault.map_or_else(|| Ok(Recomputed(result).save_with(&Marks { total, marks }.save())), Err)
}

/// Walks from a mark, or else from the least value, to the value that has `rank` others before it.
fn find(
    bag: &GroupBag<'_>,
    mark: Option<&Mark>,
    rank: i64,
    state: &OperatorState<'_>,
) -> Result<(Datum, Mark)> {
    let (mut start, mut below) = (Vec::new(), mark.map_or(0, |mark| mark.below));
    key::encode_all(mark.map(|mark| &mark.value), &mut start);
    let (span, direction) = match rank < below {
        true => (GroupSpan { from: Vec::new(), to: Some(start) }, Direction::Backward),
        false => (GroupSpan { from: start, to: None }, Direction::Forward),
    };
    for entry in bag.rows.scan(&span, direction, state) {
        let forms: Vec<_> = entry?.1.into_forms().collect();
        let count: i64 = forms.iter().map(|(_, count)| count).sum();
        if direction == Direction::Backward {
            below -= count;
        }
        let mut end = below;
        for (mut form, count) in forms.into_iter().filter(|_| rank >= below) {
            end += count;
            if rank < end {
                let value = form.swap_remove(0);
                return Ok((value.clone(), Mark { value, below }));
            }
        }
        if direction == Direction::Forward {
            below += count;
        }
    }
    Err(damaged_state())
}

impl Marks {
    fn save(self) -> Vec<u8> {
        let marks = self.marks.into_iter().flat_map(|mark| [mark.value, Datum::Int8(mark.below)]);
        let mut bytes = Vec::new();
        row::encode(
            &[Datum::Int8(self.total)].into_iter().chain(marks).collect::<Row>(),
            &mut bytes,
        );
        bytes
    }

    fn load(mut saved: &[u8]) -> Result<Self> {
        let saved = row::decode(&mut saved)?;
        let [Datum::Int8(total), marks @ ..] = &saved[..] else { return Err(damaged_state()) };
        let mark = |pair: &[Datum]| match pair {
            [value, Datum::Int8(below)] => Ok(Mark { value: value.clone(), below: *below }),
            _ => Err(damaged_state()),
        };
        Ok(Self { total: *total, marks: marks.chunks(2).map(mark).collect::<Result<_>>()? })
    }
}
