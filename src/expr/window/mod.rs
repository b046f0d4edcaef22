//! Window functions, computed for a whole sorted partition at a time.
//!
//! Ranks come from the partition's groups of peers. Everything that reads a frame relies on one
//! fact: as the current row moves down, no edge of its frame ever moves up. So a partition costs
//! one pass, however wide its frames are, and whatever is kept for each row can lie in a [`Spool`].

mod frame;
mod partition;
mod range;
mod reach;
mod running;
mod sliding;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use frame::{Frame, FrameBound, FrameExclusion, FrameUnits};
pub use range::range_offset_type;
pub use running::{Carry, Course, Stride};

use super::prelude::*;
use super::{Env, Expr, FunctionRef, SortKey, Spool, Upkeep};
use crate::error::Error;
use frame::{Frames, Spans};
use partition::Partition;

/// `function` is a window function or an aggregate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowCall {
    pub function: FunctionRef,
    pub args: Vec<Expr>,
    pub filter: Option<Expr>,
    pub frame: Frame,
    pub ty: DataType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowBody {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    Lag,
    Lead,
    FirstValue,
    LastValue,
    NthValue,
}

const WITH_DEFAULT: &[Param] = &[ANY_COMPATIBLE, INT4, ANY_COMPATIBLE];

pub(super) static FAMILIES: &[&[Function]] = &[FUNCTIONS];

const FUNCTIONS: &[Function] = &[
    window("row_number", &[], INT8, WindowBody::RowNumber),
    window("rank", &[], INT8, WindowBody::Rank),
    window("dense_rank", &[], INT8, WindowBody::DenseRank),
    window("percent_rank", &[], FLOAT8, WindowBody::PercentRank),
    window("cume_dist", &[], FLOAT8, WindowBody::CumeDist),
    window("ntile", &[INT4], INT4, WindowBody::Ntile),
    window("lag", &[ANY_ELEMENT, INT4], ANY_ELEMENT, WindowBody::Lag).optional(1),
    window("lag", WITH_DEFAULT, ANY_COMPATIBLE, WindowBody::Lag),
    window("lead", &[ANY_ELEMENT, INT4], ANY_ELEMENT, WindowBody::Lead).optional(1),
    window("lead", WITH_DEFAULT, ANY_COMPATIBLE, WindowBody::Lead),
    window("first_value", &[ANY_ELEMENT], ANY_ELEMENT, WindowBody::FirstValue),
    window("last_value", &[ANY_ELEMENT], ANY_ELEMENT, WindowBody::LastValue),
    window("nth_value", &[ANY_ELEMENT, INT4], ANY_ELEMENT, WindowBody::NthValue),
];

const fn window(
    name: &'static str,
    params: &'static [Param],
    returns: Param,
    body: WindowBody,
) -> Function {
    Function::new(name, params, returns, Body::Window(body)).takes_nulls()
}

impl WindowCall {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let offsets = self.frame.start.offset().into_iter().chain(self.frame.end.offset());
        self.args.iter().chain(&self.filter).chain(offsets)
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let Frame { start, end, .. } = &mut self.frame;
        let offsets = start.offset_mut().into_iter().chain(end.offset_mut());
        self.args.iter_mut().chain(&mut self.filter).chain(offsets)
    }

    /// How an aggregate takes rows out again. A window function has no such thing.
    pub fn upkeep(&self) -> Option<Upkeep> {
        if let Body::Aggregate(body) = self.function.body { Some(body.upkeep()) } else { None }
    }

    /// Whether the result can depend on the order of rows that tie, in more than its rounding or
    /// its spelling.
    pub fn heeds_order_of_ties(&self) -> bool {
        match self.function.body {
            Body::Window(body) => !matches!(body, WindowBody::Rank | WindowBody::DenseRank),
            _ => {
                self.frame.units == FrameUnits::Rows
                    || matches!(self.upkeep(), Some(Upkeep::Recompute))
            }
        }
    }

    /// For each row of a sorted partition, the numbers of its frame's first row and of the row
    /// after its last. Both are NULL where an edge cannot be computed. The frame must have no hole.
    pub fn frames<'d>(
        &self,
        rows: &Spool<'d>,
        order: &[SortKey],
        env: &dyn Env,
    ) -> Result<Spool<'d>> {
        let partition = Partition { rows, order, env };
        let (mut frames, mut edges) = (Frames::new(&self.frame, &partition)?, rows.sibling());
        partition.for_each(|row| match frames.advance(row) {
            Ok(Spans([span, ..])) => {
                edges.push([span.start, span.end].map(|at| Datum::Int8(at as i64)))
            }
            Err(error) if error.is_of_disk() => Err(error),
            Err(_) => edges.push([Datum::Null, Datum::Null]),
        })?;
        Ok(edges)
    }

    /// One value for each row of a partition that is sorted by `order`.
    pub fn eval<'d>(
        &self,
        rows: &Spool<'d>,
        order: &[SortKey],
        env: &dyn Env,
    ) -> Result<Spool<'d>> {
        let partition = Partition { rows, order, env };
        match self.function.body {
            Body::Window(body) => self.eval_function(body, &partition),
            Body::Aggregate(body) => sliding::aggregate(self, body, &partition),
            _ => Err(Error::internal(format!("{} is not a window function", self.function.name))),
        }
    }

    fn eval_function<'d>(
        &self,
        body: WindowBody,
        partition: &Partition<'_, 'd>,
    ) -> Result<Spool<'d>> {
        let size = partition.rows.len();
        let ordinal = |ahead: usize| Datum::Int8(ahead as i64 + 1);
        let share = |part: usize, whole: usize| Datum::Float8(part as f64 / whole.max(1) as f64);
        match body {
            WindowBody::RowNumber => partition.map(|row| Ok(ordinal(row))),
            WindowBody::Rank => partition.map_peers(|_, peers| ordinal(peers.start)),
            WindowBody::DenseRank => partition.map_peers(|group, _| ordinal(group)),
            WindowBody::PercentRank => partition.map_peers(|_, peers| share(peers.start, size - 1)),
            WindowBody::CumeDist => partition.map_peers(|_, peers| share(peers.end, size)),
            WindowBody::Ntile => self.ntile(partition),
            WindowBody::Lag => self.neighbor(partition, -1),
            WindowBody::Lead => self.neighbor(partition, 1),
            WindowBody::FirstValue => self.pick(partition, |_, spans| Ok(spans.rows().next())),
            WindowBody::LastValue => self.pick(partition, |_, spans| Ok(spans.rows().next_back())),
            WindowBody::NthValue => self.pick(partition, |row, spans| {
                match partition.eval(&self.args[1], row)?.as_i64() {
                    Some(..=0) => bail!(
                        InvalidArgumentForNthValueFunction,
                        "argument of nth_value must be greater than zero"
                    ),
                    nth => Ok(nth.and_then(|nth| spans.rows().nth(nth as usize - 1))),
                }
            }),
        }
    }

    /// The first row that names a number of buckets decides it, and the buckets begin there.
    fn ntile<'d>(&self, partition: &Partition<'_, 'd>) -> Result<Spool<'d>> {
        let size = partition.rows.len();
        let mut decision = None;
        partition.map(|row| {
            if decision.is_none() {
                decision = partition.eval(&self.args[0], row)?.as_i64().map(|count| (row, count));
            }
            let Some((first, buckets)) = decision else { return Ok(Datum::Null) };
            if buckets <= 0 {
                bail!(
                    InvalidArgumentForNtileFunction,
                    "argument of ntile must be greater than zero"
                );
            }
            // The rows that are left over go one each to the first buckets.
            let (each, left_over) = (size / buckets as usize, size % buckets as usize);
            let bucket = match row - first {
                row if row < left_over * (each + 1) => row / (each + 1),
                row => (row - left_over) / each,
            };
            Ok(Datum::Int4(bucket as i32 + 1))
        })
    }

    fn neighbor<'d>(&self, partition: &Partition<'_, 'd>, direction: i64) -> Result<Spool<'d>> {
        partition.map(|row| {
            let distance = match self.args.get(1) {
                Some(distance) => partition.eval(distance, row)?.as_i64(),
                None => Some(1),
            };
            let Some(distance) = distance else { return Ok(Datum::Null) };
            match (usize::try_from(row as i64 + direction * distance), self.args.get(2)) {
                (Ok(other), _) if other < partition.rows.len() => {
                    partition.eval(&self.args[0], other)
                }
                (_, Some(default)) => partition.eval(default, row),
                (_, None) => Ok(Datum::Null),
            }
        })
    }

    /// The first argument's value at the row that `choose` takes from each frame.
    fn pick<'d>(
        &self,
        partition: &Partition<'_, 'd>,
        choose: impl Fn(usize, &Spans) -> Result<Option<usize>>,
    ) -> Result<Spool<'d>> {
        let mut frames = Frames::new(&self.frame, partition)?;
        partition.map(|row| match choose(row, &frames.advance(row)?)? {
            Some(chosen) => partition.eval(&self.args[0], chosen),
            None => Ok(Datum::Null),
        })
    }
}
