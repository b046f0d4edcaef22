//! The running state of an aggregate to which rows are only ever added.

use super::float::RoundedFloats;
use super::saved::damaged;
use super::sums::Count;
use super::{AggregateBody, Retractable};
use crate::error::Result;
use crate::types::{Datum, Row, SortOrder};

/// The commonest states are held in place, since a query has one for each group.
pub enum Fold {
    Count(Count),
    Extreme(SortOrder, Datum),
    Exact(Box<dyn Retractable>),
    Float(Box<RoundedFloats>),
}

impl Fold {
    /// `None` for an aggregate that needs all its inputs at once.
    pub fn new(body: AggregateBody) -> Option<Self> {
        Some(match body {
            AggregateBody::Count => Self::Count(Count::default()),
            AggregateBody::Extreme(order) => Self::Extreme(order, Datum::Null),
            AggregateBody::Exact(start) => Self::Exact(start()),
            AggregateBody::Float(aggregate) => Self::Float(Box::new(RoundedFloats::new(aggregate))),
            AggregateBody::Collect(_)
            | AggregateBody::OrderedSet(_)
            | AggregateBody::Percentile(_) => return None,
        })
    }

    /// Whether the result depends on the order of the inputs.
    pub fn heeds_order(&self) -> bool {
        matches!(self, Self::Float(_))
    }

    #[inline]
    pub fn add(&mut self, args: &[Datum]) -> Result<()> {
        match self {
            Self::Count(count) => count.update(args, 1),
            Self::Extreme(order, best) => {
                if supersedes(*order, &args[0], best) {
                    *best = args[0].clone();
                }
            }
            Self::Exact(state) => state.update(args, 1),
            Self::Float(state) => state.add(args)?,
        }
        Ok(())
    }

    pub fn value(&self) -> Result<Datum> {
        match self {
            Self::Count(count) => count.value(),
            Self::Extreme(_, best) => Ok(best.clone()),
            Self::Exact(state) => state.value(),
            Self::Float(state) => Ok(state.value()),
        }
    }

    /// Appends at least one value to `saved`: what later results depend on, and no more.
    pub fn save(&mut self, saved: &mut Row) {
        match self {
            Self::Count(count) => saved.push(count.save()),
            Self::Extreme(_, best) => saved.push(best.clone()),
            Self::Exact(state) => {
                state.condense();
                saved.push(state.save());
            }
            Self::Float(state) => state.save(saved),
        }
    }

    pub fn load(&mut self, saved: &[Datum]) -> Result<()> {
        match (self, saved) {
            (Self::Count(count), [saved]) => count.load(saved),
            (Self::Extreme(_, best), [saved]) => {
                best.clone_from(saved);
                Ok(())
            }
            (Self::Exact(state), [saved]) => state.load(saved),
            (Self::Float(state), _) => state.load(saved),
            _ => Err(damaged()),
        }
    }
}

/// Whether `min` or `max` prefers a later value to an earlier one. Equal values may print
/// differently, and then PostgreSQL keeps the later, unless they are of type `character`.
#[inline]
pub fn supersedes(order: SortOrder, later: &Datum, earlier: &Datum) -> bool {
    match (later, earlier) {
        (Datum::Null, _) => false,
        (_, Datum::Null) => true,
        (Datum::Bpchar(_), _) => order.compare(later, earlier).is_lt(),
        _ => order.compare(later, earlier).is_le(),
    }
}
