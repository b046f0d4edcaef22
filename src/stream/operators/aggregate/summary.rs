//! What a combiner keeps of one call's inputs in one group.
//!
//! A [`Retractable`] is large and lies behind a pointer. The commonest calls need only a number or
//! two, which lie side by side for all groups, and which the receiver adds to its own state.

use super::extreme::upkeep_of;
use crate::error::Result;
use crate::expr::{AggregateCall, Dependence, Retractable, Upkeep};
use crate::stream::state::damaged_state;
use crate::types::{DataType, Datum, Numeric, SortOrder, row};

/// The estimated memory of a [`Summary::State`].
const STATE_BYTES: usize = 256;

/// Which summary a call has. The sender and the receiver both derive it from the plan.
#[derive(Clone, Copy)]
pub enum SummaryKind {
    Count,
    Truths,
    Total,
    Extreme(SortOrder),
    State,
}

pub enum Summary {
    Count(i64),
    /// How many inputs are false, and how many are true.
    Truths([i64; 2]),
    /// Inputs that all have one scale, and whose sum fits. Integers have no scale.
    Total {
        count: i64,
        digits: i64,
        scale: Option<u32>,
    },
    Extreme(Datum),
    /// The call's own state, which a total also turns into when it no longer suffices.
    State(Box<dyn Retractable>),
}

impl SummaryKind {
    pub fn of(call: &(AggregateCall, Option<usize>)) -> Self {
        match (call.0.upkeep(), &call.0.args[..]) {
            (Upkeep::Extreme(order), _) => Self::Extreme(order),
            (Upkeep::Retractable(state), args) => match state.dependence() {
                Dependence::Count => Self::Count,
                Dependence::CountAndSum => Self::Total,
                Dependence::Values if matches!(args, [arg] if arg.ty == DataType::Bool) => {
                    Self::Truths
                }
                Dependence::Values => Self::State,
            },
            (Upkeep::Recompute, _) => Self::State,
        }
    }

    /// How many of a partial's values the summary takes.
    pub fn width(self) -> usize {
        if matches!(self, Self::Truths | Self::Total) { 2 } else { 1 }
    }

    /// Returns the summary of no inputs, and adds its heap memory to `bytes`.
    #[inline]
    pub fn start(self, call: &(AggregateCall, Option<usize>), bytes: &mut usize) -> Summary {
        match self {
            Self::Count => Summary::Count(0),
            Self::Truths => Summary::Truths([0; 2]),
            Self::Total => Summary::Total { count: 0, digits: 0, scale: None },
            Self::Extreme(_) => Summary::Extreme(Datum::Null),
            Self::State => Summary::State(new_state(call, bytes)),
        }
    }

    /// Adds the inputs that [`Summary::encode`] has described with `values`. NULLs alone mean none.
    #[inline]
    pub fn merge(self, values: &[Datum], state: &mut dyn Retractable) -> Result<()> {
        match (self, values) {
            (_, [Datum::Null] | [Datum::Null, Datum::Null]) => {}
            (Self::Truths, &[Datum::Int8(falses), Datum::Int8(trues)]) => {
                for (truth, count) in [(false, falses), (true, trues)] {
                    if count != 0 {
                        state.update(&[Datum::Bool(truth)], count);
                    }
                }
            }
            (Self::Total, [Datum::Int8(count), total]) => add_total(state, *count, total),
            (Self::Total, [Datum::Null, saved]) | (_, [saved]) => state.merge(saved)?,
            _ => return Err(damaged_state()),
        }
        Ok(())
    }
}

impl Summary {
    /// Adds `copies` of an input that is not NULL. Returns false if that needs [`Self::state`].
    #[inline(always)]
    pub fn try_add(
        &mut self,
        kind: SummaryKind,
        value: &Datum,
        copies: i64,
        bytes: &mut usize,
    ) -> bool {
        match (self, value, kind) {
            (Self::Count(count), ..) => *count = count.wrapping_add(copies),
            (Self::Truths(counts), Datum::Bool(truth), _) => {
                let count = &mut counts[usize::from(*truth)];
                *count = count.wrapping_add(copies);
            }
            (Self::Total { count, digits, scale }, ..) => {
                let Some((own, own_scale)) = digits_of(value) else { return false };
                let sum = own.checked_mul(copies).and_then(|own| own.checked_add(*digits));
                match sum.zip(count.checked_add(copies)) {
                    Some(added) if *count == 0 || *scale == own_scale => {
                        ((*digits, *count), *scale) = (added, own_scale);
                    }
                    _ => return false,
                }
            }
            (Self::Extreme(best), _, SummaryKind::Extreme(order)) => {
                if best.is_null() || order.compare(value, best).is_lt() {
                    *bytes += value.heap_bytes().saturating_sub(best.heap_bytes());
                    best.clone_from(value);
                }
            }
            _ => return false,
        }
        true
    }

    /// Returns the call's own state with all inputs so far, which from now on is the summary.
    pub fn state(
        &mut self,
        call: &(AggregateCall, Option<usize>),
        bytes: &mut usize,
    ) -> Result<&mut dyn Retractable> {
        if let Self::Total { count, digits, scale } = *self {
            let mut state = new_state(call, bytes);
            add_total(&mut *state, count, &number(digits, scale));
            *self = Self::State(state);
        }
        if let Self::State(state) = self { Ok(&mut **state) } else { Err(damaged_state()) }
    }

    /// Appends [`SummaryKind::width`] values.
    #[inline]
    pub fn encode(&self, kind: SummaryKind, out: &mut Vec<u8>) {
        match self {
            Self::Count(0) => row::put_null(out),
            Self::Count(count) => row::put_int8(*count, out),
            Self::Truths(counts) => counts.iter().for_each(|count| row::put_int8(*count, out)),
            Self::Total { count, digits, scale } => {
                row::put_int8(*count, out);
                row::put_value(&number(*digits, *scale), out);
            }
            Self::Extreme(best) => row::put_value(best, out),
            Self::State(state) => {
                (1..kind.width()).for_each(|_| row::put_null(out));
                state.encode(out);
            }
        }
    }
}

fn new_state(call: &(AggregateCall, Option<usize>), bytes: &mut usize) -> Box<dyn Retractable> {
    *bytes += STATE_BYTES;
    match upkeep_of(call) {
        Upkeep::Retractable(state) => state,
        _ => unreachable!("a call without a bag has a running state"),
    }
}

#[inline(always)]
fn digits_of(value: &Datum) -> Option<(i64, Option<u32>)> {
    match value {
        Datum::Numeric(number) => {
            let (digits, scale) = number.to_small()?;
            Some((digits.try_into().ok()?, Some(scale)))
        }
        _ => Some((value.as_i64()?, None)),
    }
}

fn number(digits: i64, scale: Option<u32>) -> Datum {
    scale.map_or(Datum::Int8(digits), |scale| Numeric::new(digits.into(), scale).into())
}

/// Adds `count` inputs with this sum, as the sum itself and enough zeros of its scale.
fn add_total(state: &mut dyn Retractable, count: i64, total: &Datum) {
    if count > 0 {
        state.update(std::slice::from_ref(total), 1);
    }
    if count > 1 {
        state.update(&[number(0, digits_of(total).and_then(|(_, scale)| scale))], count - 1);
    }
}
