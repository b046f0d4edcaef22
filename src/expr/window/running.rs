//! Running calls, whose frame is open at one end of the partition: ranks, running totals and the
//! like.
//!
//! Such a call is a fold over the rows from that end. Its state after a row is the *carry*, which a
//! view stores so that it can resume the fold anywhere. A carry holds only what later results
//! depend on, so once two carries are equal, all later results are too.

use std::collections::VecDeque;

use super::reach::row_count;
use super::{FrameBound, FrameExclusion, FrameUnits, WindowBody, WindowCall};
use crate::error::{Error, Result, sql_error};
use crate::expr::aggregate::{Fold, supersedes};
use crate::expr::{Body, Env, Upkeep};
use crate::types::{Datum, Row};

/// A frame may end this many rows short of the current one. The carry holds those rows' arguments.
const MAX_DELAY: usize = 32;

/// How a running call goes through its partition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Course {
    pub stride: Stride,
    /// Whether it starts at the partition's last row.
    pub is_backward: bool,
}

/// The rows that a running call takes in at once, and that therefore share a result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    Row,
    Peers,
    Partition,
}

impl WindowCall {
    /// `None` unless this is a running call.
    pub fn course(&self) -> Option<Course> {
        Some(Carry::new(self)?.course)
    }

    /// The direction in which the frame grows, and by how many rows it stops short of the current
    /// row or its peers.
    fn growth(&self) -> Option<(Course, usize)> {
        use FrameBound::{
            CurrentRow, Following, Preceding, UnboundedFollowing, UnboundedPreceding,
        };
        let frame = &self.frame;
        let stride = if frame.units == FrameUnits::Rows { Stride::Row } else { Stride::Peers };
        let (stride, is_backward, delay) = match (&frame.start, &frame.end) {
            (UnboundedPreceding, UnboundedFollowing) => (Stride::Partition, false, 0),
            (UnboundedPreceding, CurrentRow) => (stride, false, 0),
            (CurrentRow, UnboundedFollowing) => (stride, true, 0),
            _ if stride != Stride::Row => return None,
            (UnboundedPreceding, Preceding(offset)) => (stride, false, row_count(offset)?),
            (Following(offset), UnboundedFollowing) => (stride, true, row_count(offset)?),
            _ => return None,
        };
        let delay = match frame.exclusion {
            FrameExclusion::NoOthers => delay,
            FrameExclusion::CurrentRow if stride == Stride::Row => delay.max(1),
            FrameExclusion::Group if stride == Stride::Peers && self.upkeep().is_some() => 0,
            _ => return None,
        } as usize;
        (delay <= MAX_DELAY).then_some((Course { stride, is_backward }, delay))
    }
}

/// The state of a running call after some rows.
pub struct Carry<'a> {
    call: &'a WindowCall,
    course: Course,
    state: State,
    delay: usize,
    /// The arguments of the rows that have yet to enter the frame. FILTER leaves some out.
    waiting: VecDeque<Option<Row>>,
    /// Under EXCLUDE GROUP, the saved state before the latest stride, which gives the result.
    earlier: Option<Row>,
}

enum State {
    /// The rank of the latest rows, and the number of all rows so far.
    Rank(i64, i64),
    /// The number of strides so far.
    Strides(i64),
    First(Option<Datum>),
    Fold(Fold),
    /// A sum of floats has overflowed, which no later row undoes.
    Overflowed,
}

impl<'a> Carry<'a> {
    /// The state before the first row, or `None` unless the call is a running one.
    pub fn new(call: &'a WindowCall) -> Option<Self> {
        let plain = |stride, is_backward| (Course { stride, is_backward }, 0);
        let (state, (course, delay)) = match call.function.body {
            Body::Window(WindowBody::RowNumber) => (State::Strides(0), plain(Stride::Row, false)),
            Body::Window(WindowBody::Rank) => (State::Rank(0, 0), plain(Stride::Peers, false)),
            Body::Window(WindowBody::DenseRank) => (State::Strides(0), plain(Stride::Peers, false)),
            Body::Window(body @ (WindowBody::FirstValue | WindowBody::LastValue)) => {
                let (is_backward, (course, delay)) =
                    (body == WindowBody::LastValue, call.growth()?);
                if course.stride != Stride::Partition && course.is_backward != is_backward {
                    return None;
                }
                (State::First(None), (Course { stride: Stride::Row, is_backward }, delay))
            }
            Body::Aggregate(body) => {
                let (course, delay) = call.growth()?;
                let fold = match body.upkeep() {
                    // Rounding each step would give other digits than a query's, so none is
                    // rounded.
                    Upkeep::Retractable(state) if course.is_backward => Fold::Exact(state),
                    _ => Fold::new(body)?,
                };
                (State::Fold(fold), (course, delay))
            }
            _ => return None,
        };
        let mut carry =
            Self { call, course, state, delay, waiting: VecDeque::new(), earlier: None };
        if call.frame.exclusion == FrameExclusion::Group && carry.reads_rows() {
            carry.earlier = Some(carry.state.save());
        }
        Some(carry)
    }

    /// Whether the call needs [`Self::add`]. A rank needs only [`Self::advance`].
    pub fn reads_rows(&self) -> bool {
        !matches!(self.state, State::Rank(..) | State::Strides(_))
    }

    /// Begins a stride of so many rows.
    pub fn advance(&mut self, rows: i64) {
        if let Some(earlier) = &mut self.earlier {
            *earlier = self.state.save();
        }
        match &mut self.state {
            State::Rank(rank, total) => (*rank, *total) = (*total + 1, *total + rows),
            State::Strides(count) => *count += 1,
            State::First(_) | State::Fold(_) | State::Overflowed => {}
        }
    }

    /// Takes in one row. It fails only if an argument does.
    pub fn add(&mut self, row: &[Datum], env: &dyn Env) -> Result<()> {
        self.waiting.push_back(self.args(row, env)?);
        if self.waiting.len() <= self.delay {
            return Ok(());
        }
        let Some(mut args) = self.waiting.pop_front().flatten() else { return Ok(()) };
        match &mut self.state {
            State::First(first @ None) => *first = args.pop(),
            // Going backward, the row that comes in is the earlier of the two.
            State::Fold(Fold::Extreme(order, best)) if self.course.is_backward => {
                if !supersedes(*order, best, &args[0]) {
                    *best = args.swap_remove(0);
                }
            }
            State::Fold(fold) => {
                if fold.add(&args).is_err() {
                    self.state = State::Overflowed;
                }
            }
            State::Rank(..) | State::Strides(_) | State::First(_) | State::Overflowed => {}
        }
        Ok(())
    }

    /// Whether this carry is sure to be the same with and without `row` among the rows taken in.
    pub fn ignores(&self, row: &[Datum], env: &dyn Env) -> Result<bool> {
        Ok(match (&self.state, self.args(row, env)?) {
            (State::Fold(Fold::Extreme(order, best)), Some(args)) => {
                args[0].is_null() || order.compare(best, &args[0]).is_lt()
            }
            (State::Fold(_), Some(args)) => args.iter().any(Datum::is_null),
            (_, args) => args.is_none(),
        })
    }

    fn args(&self, row: &[Datum], env: &dyn Env) -> Result<Option<Row>> {
        let WindowCall { args, filter, .. } = self.call;
        let is_wanted = filter.as_ref().map_or(Ok(true), |filter| filter.holds(row, env))?;
        is_wanted.then(|| args.iter().map(|arg| arg.eval(row, env)).collect()).transpose()
    }

    pub fn value(&self) -> Result<Datum> {
        let Some(earlier) = &self.earlier else { return self.state.value() };
        let mut state = Self::new(self.call).ok_or_else(damaged)?.state;
        state.load(earlier)?;
        state.value()
    }

    /// Gives the number of waiting rows, a flag and the arguments for each, any earlier state after
    /// its length, and then the state.
    pub fn save(&mut self) -> Row {
        let mut saved = vec![Datum::Int8(self.waiting.len() as i64)];
        for args in &self.waiting {
            saved.push(args.is_some().into());
            saved.extend(args.iter().flatten().cloned());
        }
        if let Some(earlier) = &self.earlier {
            saved.push(Datum::Int8(earlier.len() as i64));
            saved.extend_from_slice(earlier);
        }
        saved.extend(self.state.save());
        saved
    }

    pub fn load(call: &'a WindowCall, mut saved: &[Datum]) -> Result<Self> {
        let mut carry = Self::new(call).ok_or_else(damaged)?;
        let mut take = |length: usize| saved.split_off(..length).ok_or_else(damaged);
        let number =
            |taken: &[Datum]| Ok::<_, Error>(taken[0].as_i64().ok_or_else(damaged)? as usize);
        for _ in 0..number(take(1)?)? {
            let is_wanted = take(1)? == [Datum::Bool(true)];
            let args = is_wanted.then(|| take(call.args.len())).transpose()?;
            carry.waiting.push_back(args.map(<[Datum]>::to_vec));
        }
        if let Some(earlier) = &mut carry.earlier {
            let length = number(take(1)?)?;
            *earlier = take(length)?.to_vec();
        }
        carry.state.load(saved)?;
        Ok(carry)
    }
}

impl State {
    fn value(&self) -> Result<Datum> {
        match self {
            Self::Rank(number, _) | Self::Strides(number) => Ok((*number).into()),
            Self::First(first) => Ok(first.clone().into()),
            Self::Fold(fold) => fold.value(),
            Self::Overflowed => {
                Err(sql_error!(NumericValueOutOfRange, "value out of range: overflow"))
            }
        }
    }

    fn save(&mut self) -> Row {
        let mut saved = Row::new();
        match self {
            Self::Rank(rank, total) => saved.extend([Datum::Int8(*rank), Datum::Int8(*total)]),
            Self::Strides(count) => saved.push(Datum::Int8(*count)),
            Self::First(first) => saved.extend(first.clone()),
            Self::Fold(fold) => fold.save(&mut saved),
            Self::Overflowed => {}
        }
        saved
    }

    /// `self` must be the same call's state before its first row.
    fn load(&mut self, saved: &[Datum]) -> Result<()> {
        match (&mut *self, saved) {
            (Self::Rank(..), [Datum::Int8(rank), Datum::Int8(total)]) => {
                *self = Self::Rank(*rank, *total);
            }
            (Self::Strides(count), [Datum::Int8(saved)]) => *count = *saved,
            (Self::First(first), _) => *first = saved.first().cloned(),
            (Self::Fold(_), []) => *self = Self::Overflowed,
            (Self::Fold(fold), _) => fold.load(saved)?,
            _ => return Err(damaged()),
        }
        Ok(())
    }
}

fn damaged() -> Error {
    Error::internal("the stored state of a window function is damaged")
}
