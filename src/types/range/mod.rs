//! Ranges and multiranges.
//!
//! A bound is a *cut*, a place between the values of the element type: `[3` and `3)` both cut just
//! before 3, and `(3` and `3]` just after it. A *span* holds all that lies between two cuts. A
//! range has one span, or none if it is empty, and a multirange has any number. So one
//! representation serves both, and each operator only has to compare cuts.

mod binary;
mod sets;
mod text;

use std::cmp::Ordering;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{DataType, Datum, size};
use crate::error::{Result, bail, sql_error};

/// The element types that have a range type. Rows store the discriminant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RangeKind {
    Int4 = 0,
    Int8 = 1,
    Numeric = 2,
    Timestamp = 3,
    Timestamptz = 4,
    Date = 5,
}

impl RangeKind {
    /// In the order of their discriminants.
    pub const ALL: [Self; 6] =
        [Self::Int4, Self::Int8, Self::Numeric, Self::Timestamp, Self::Timestamptz, Self::Date];

    pub const fn subtype(self) -> DataType {
        match self {
            Self::Int4 => DataType::Int4,
            Self::Int8 => DataType::Int8,
            Self::Numeric => DataType::Numeric,
            Self::Timestamp => DataType::Timestamp,
            Self::Timestamptz => DataType::Timestamptz,
            Self::Date => DataType::Date,
        }
    }

    pub fn over(subtype: DataType) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.subtype() == subtype)
    }
}

impl DataType {
    /// The type of the bounds of a range or a multirange. Any other type gives itself.
    pub fn bound_type(self) -> Self {
        match self {
            Self::Range(kind) | Self::Multirange(kind) => kind.subtype(),
            other => other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cut {
    BelowAll,
    Before(Datum),
    After(Datum),
    AboveAll,
}

impl Cut {
    /// NULL stands for no bound.
    pub fn lower(value: Datum, is_inclusive: bool) -> Self {
        match value {
            Datum::Null => Self::BelowAll,
            value if is_inclusive => Self::Before(value),
            value => Self::After(value),
        }
    }

    /// NULL stands for no bound.
    pub fn upper(value: Datum, is_inclusive: bool) -> Self {
        match value {
            Datum::Null => Self::AboveAll,
            value if is_inclusive => Self::After(value),
            value => Self::Before(value),
        }
    }

    pub fn value(&self) -> Option<&Datum> {
        match self {
            Self::Before(value) | Self::After(value) => Some(value),
            Self::BelowAll | Self::AboveAll => None,
        }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let by_value = self.value().zip(other.value()).map(|(a, b)| a.compare(b));
        by_value.unwrap_or(Ordering::Equal).then(self.rank().cmp(&other.rank()))
    }

    /// Orders the cuts that have no value or the same one. Rows and keys store this number.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::BelowAll => 0,
            Self::Before(_) => 1,
            Self::After(_) => 2,
            Self::AboveAll => 3,
        }
    }

    /// Where a value has a successor, the cut after it is always written as the cut before that.
    fn canonical(self) -> Result<Self> {
        let overflow = |ty: DataType| sql_error!(NumericValueOutOfRange, "{ty} out of range");
        Ok(Self::Before(match self {
            Self::After(Datum::Int4(value)) => {
                value.checked_add(1).ok_or_else(|| overflow(DataType::Int4))?.into()
            }
            Self::After(Datum::Int8(value)) => {
                value.checked_add(1).ok_or_else(|| overflow(DataType::Int8))?.into()
            }
            Self::After(Datum::Date(date)) if date.is_finite() => date.add_days(1)?.into(),
            other => return Ok(other),
        }))
    }
}

/// Its start is below its end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: Cut,
    pub end: Cut,
}

impl Span {
    /// Makes a span from bounds that a user gave. It is `None` if nothing lies between them.
    pub fn checked(start: Cut, end: Cut) -> Result<Option<Self>> {
        if start.value().zip(end.value()).is_some_and(|(low, high)| low.compare(high).is_gt()) {
            bail!(
                DataException,
                "range lower bound must be less than or equal to range upper bound"
            );
        }
        if start.compare(&end).is_ge() {
            return Ok(None);
        }
        Ok(Self::between(&start.canonical()?, &end.canonical()?))
    }

    pub fn includes_start(&self) -> bool {
        matches!(self.start, Cut::Before(_))
    }

    pub fn includes_end(&self) -> bool {
        matches!(self.end, Cut::After(_))
    }

    fn between(start: &Cut, end: &Cut) -> Option<Self> {
        start.compare(end).is_lt().then(|| Self { start: start.clone(), end: end.clone() })
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.start.compare(&other.start).then_with(|| self.end.compare(&other.end))
    }
}

pub type Spans = SmallVec<[Span; 1]>;

/// A range or a multirange.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RangeValue {
    pub kind: RangeKind,
    pub is_multi: bool,
    /// They are in order, and no two of them touch.
    pub spans: Spans,
}

impl RangeValue {
    pub fn single(kind: RangeKind, span: Option<Span>) -> Self {
        Self { kind, is_multi: false, spans: span.into_iter().collect() }
    }

    /// The multirange that covers these spans, which may overlap and be in any order.
    pub fn multi(kind: RangeKind, spans: impl IntoIterator<Item = Span>) -> Result<Self> {
        let mut all = Spans::new();
        for span in spans {
            push_checked(&mut all, span)?;
        }
        Ok(Self { kind, is_multi: true, spans: sets::merged(all) })
    }

    pub fn data_type(&self) -> DataType {
        if self.is_multi { DataType::Multirange(self.kind) } else { DataType::Range(self.kind) }
    }

    pub fn start(&self) -> Option<&Cut> {
        self.spans.first().map(|span| &span.start)
    }

    pub fn end(&self) -> Option<&Cut> {
        self.spans.last().map(|span| &span.end)
    }

    /// The start and the end of each span in turn.
    pub(super) fn cuts(&self) -> impl Iterator<Item = &Cut> {
        self.spans.iter().flat_map(|span| [&span.start, &span.end])
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let mut orders = self.spans.iter().zip(&other.spans).map(|(a, b)| a.compare(b));
        let by_length = self.spans.len().cmp(&other.spans.len());
        orders.find(|order| order.is_ne()).unwrap_or(by_length)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let bounds = self.cuts().filter_map(Cut::value);
        size_of_val(&self.spans[..]) + bounds.map(Datum::heap_bytes).sum::<usize>()
    }
}

impl From<RangeValue> for Datum {
    fn from(range: RangeValue) -> Self {
        Self::Range(Arc::new(range))
    }
}

/// Adds a span, unless there would be more than a value may hold.
fn push_checked(spans: &mut Spans, span: Span) -> Result<()> {
    size::check_bytes((spans.len() + 1) * size_of::<Span>()).map(|()| spans.push(span))
}
