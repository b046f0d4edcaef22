//! Aggregates, for a query that runs once and for a view that is kept.
//!
//! A query feeds rows to an [`Aggregator`]. A view must also take rows out again, and asks the
//! call for its [`Upkeep`]. Counts and sums of exact types are one [`Retractable`] in both roles.
//! Floats have two forms: a query rounds at each step to give PostgreSQL's digits, and a view
//! rounds once at the end, so that a deleted row leaves no trace.

mod aggregator;
mod bits;
mod collect;
mod decimal;
mod entries;
mod exact;
mod exact_float;
mod float;
mod fold;
mod ordered_set;
mod percentile;
mod saved;
mod sums;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use aggregator::Aggregator;
pub(super) use entries::{FAMILIES, aggregate};
pub(super) use fold::{Fold, supersedes};

use super::{Body, Env, Expr, FunctionRef, SortKey, room};
use crate::error::Result;
use crate::types::{DataType, Datum, SortOrder, TimeZone, row};
use exact_float::ExactFloats;
use float::FloatAggregate;
use percentile::Percentile;

/// `count(*)` is `count` with no arguments. An ordered-set call has its direct arguments first
/// in `args`, then the WITHIN GROUP expressions, which are also its `order_by`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AggregateCall {
    pub function: FunctionRef,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub order_by: Vec<SortKey>,
    pub ty: DataType,
}

impl AggregateCall {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let keys = self.order_by.iter().map(|key| &key.expr);
        self.args.iter().chain(&self.filter).chain(keys)
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys = self.order_by.iter_mut().map(|key| &mut key.expr);
        self.args.iter_mut().chain(&mut self.filter).chain(keys)
    }

    /// The state of one group, before its first row.
    pub fn start(&self) -> Aggregator {
        Aggregator::new(self)
    }

    /// How a view keeps the aggregate under deletes, DISTINCT and FILTER aside.
    pub fn upkeep(&self) -> Upkeep {
        self.body().upkeep()
    }

    /// Whether it is a `min` or a `max`.
    pub fn is_extreme(&self) -> bool {
        matches!(self.body(), AggregateBody::Extreme(_))
    }

    /// False only if no rows of one table can make it raise an error. `has_precision` says whether
    /// a numeric argument has at most the 1,000 digits that can be declared.
    pub fn can_fail(&self, has_precision: impl Fn(&Expr) -> bool) -> bool {
        // A sum of integers would take over four billion rows in one group to overflow.
        let is_bounded = |arg: &Expr| match arg.ty {
            DataType::Bool | DataType::Int2 | DataType::Int4 | DataType::Int8 => true,
            ty => ty == DataType::Numeric && has_precision(arg),
        };
        self.exprs().any(Expr::can_fail)
            || match self.body() {
                AggregateBody::Count | AggregateBody::Extreme(_) => false,
                AggregateBody::Exact(_) => !self.args.iter().all(is_bounded),
                AggregateBody::Float(_)
                | AggregateBody::Collect(_)
                | AggregateBody::OrderedSet(_)
                | AggregateBody::Percentile(_) => true,
            }
    }

    fn body(&self) -> AggregateBody {
        match self.function.body {
            Body::Aggregate(body) => body,
            _ => unreachable!("{} is not an aggregate", self.function.name),
        }
    }
}

pub enum Upkeep {
    /// A small state that retracts exactly, in any order.
    Retractable(Box<dyn Retractable>),
    /// The first value in this order that is not NULL.
    Extreme(SortOrder),
    /// The result is recomputed from all the group's inputs.
    Recompute,
}

/// A state that depends only on how many times each input is present.
pub trait Retractable {
    /// Adds `count` copies of an input, or removes them if it is negative. Skips NULLs. Never
    /// fails: an overflow is found by [`Self::value`], so it goes when its cause does.
    fn update(&mut self, args: &[Datum], count: i64);
    fn value(&self) -> Result<Datum>;
    fn save(&self) -> Datum;
    fn load(&mut self, saved: &Datum) -> Result<()>;
    /// Appends the encoding of [`Self::save`].
    fn encode(&self, out: &mut Vec<u8>) {
        row::put_value(&self.save(), out);
    }
    /// Loads what [`Self::encode`] has appended, and advances `input` past it.
    fn decode(&mut self, input: &mut &[u8]) -> Result<()> {
        self.load(&row::take_value(input)?)
    }
    fn dependence(&self) -> Dependence {
        Dependence::Values
    }
    /// Adds all the inputs of another state of the same aggregate.
    fn merge(&mut self, saved: &Datum) -> Result<()>;
    /// Forgets what only a retraction would need, so that states with equal futures are saved
    /// alike.
    fn condense(&mut self) {}
}

/// How much a [`Retractable`] must know of its inputs, which decides how they can be summarized.
pub enum Dependence {
    Count,
    /// Inputs of one scale matter only by their number and their sum.
    CountAndSum,
    Values,
}

/// How an aggregate is computed.
#[derive(Clone, Copy)]
pub enum AggregateBody {
    /// Counts the rows in which no argument is NULL.
    Count,
    Extreme(SortOrder),
    Exact(fn() -> Box<dyn Retractable>),
    Float(FloatAggregate),
    /// A function of all the inputs at once.
    Collect(fn(&Inputs) -> Result<Datum>),
    OrderedSet(fn(&Inputs) -> Result<Datum>),
    /// An ordered-set aggregate that reads only the inputs of a few ranks.
    Percentile(Percentile),
}

/// What a group gave to an aggregate.
pub struct Inputs<'a> {
    /// The aggregated arguments of each row, in the call's order.
    pub rows: &'a [&'a [Datum]],
    /// The direct arguments of an ordered-set aggregate.
    pub direct: &'a [Datum],
    pub order_by: &'a [SortKey],
    pub zone: &'a TimeZone,
}

impl AggregateBody {
    pub fn is_ordered_set(self) -> bool {
        matches!(self, Self::OrderedSet(_) | Self::Percentile(_))
    }

    pub(super) fn upkeep(self) -> Upkeep {
        match self {
            Self::Count => Upkeep::Retractable(Box::new(sums::Count::default())),
            Self::Extreme(order) => Upkeep::Extreme(order),
            Self::Exact(start) => Upkeep::Retractable(start()),
            Self::Float(aggregate) => Upkeep::Retractable(Box::new(ExactFloats::new(aggregate))),
            Self::Collect(_) | Self::OrderedSet(_) | Self::Percentile(_) => Upkeep::Recompute,
        }
    }

    pub(super) fn compute(self, inputs: &Inputs, env: &dyn Env) -> Result<Datum> {
        match (self, Fold::new(self)) {
            (_, Some(mut fold)) => {
                inputs.rows.iter().try_for_each(|args| fold.add(args))?;
                fold.value()
            }
            (Self::Collect(compute), None) => {
                let values = inputs.rows.iter().copied().flatten();
                room::check_size(values.map(Datum::heap_bytes).sum(), env)?;
                room::counted(compute(inputs), env)
            }
            (Self::OrderedSet(compute), None) => room::counted(compute(inputs), env),
            (Self::Percentile(kind), None) => room::counted(kind.over(inputs), env),
            (_, None) => unreachable!("every other aggregate folds"),
        }
    }
}
