//! Arrays and records.
//!
//! An array keeps its items in one flat list, in which the last subscript changes fastest. Its type
//! says nothing of its dimensions, and an empty array has none.

use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Datum;
use crate::error::{Result, bail};
use crate::limits::{MAX_ARRAY_DIMENSIONS, MAX_ARRAY_ITEMS};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub items: Vec<Datum>,
    /// The first subscript of the outermost dimension, whose length follows from the items.
    pub(super) lower_bound: i32,
    /// The dimensions within the outermost one.
    pub(super) inner: Box<[Dimension]>,
    /// An `int2vector` or `oidvector`, which prints as `1 2`.
    pub is_vector: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dimension {
    pub lower: i32,
    pub length: usize,
}

/// The outermost dimension comes first.
pub type Dimensions = SmallVec<[Dimension; MAX_ARRAY_DIMENSIONS]>;

/// An array, or the part of one that its leading subscripts select.
#[derive(Clone, Copy)]
pub struct Subarray<'a> {
    pub items: &'a [Datum],
    inner: &'a [Dimension],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordValue {
    pub fields: Vec<Datum>,
    /// The keys that the record has as a JSON object.
    pub names: Option<Arc<[SmolStr]>>,
}

impl Dimension {
    pub fn from_one(length: usize) -> Self {
        Self { lower: 1, length }
    }

    /// If `upper` is far below `lower`, the length is one that [`Self::item_count`] refuses.
    pub fn between(lower: i32, upper: i32) -> Self {
        let length = usize::try_from(i64::from(upper) - i64::from(lower) + 1);
        Self { lower, length: length.unwrap_or(usize::MAX) }
    }

    pub fn upper(self) -> i32 {
        self.lower.saturating_add(self.length as i32 - 1)
    }

    /// How far a subscript is from the lower bound, unless it is out of range.
    pub fn offset_of(self, subscript: i64) -> Option<usize> {
        let offset = usize::try_from(subscript.checked_sub(self.lower.into())?).ok()?;
        (offset < self.length).then_some(offset)
    }

    pub fn check_count(count: usize) -> Result<()> {
        if count > MAX_ARRAY_DIMENSIONS {
            bail!(
                ProgramLimitExceeded,
                "number of array dimensions ({count}) exceeds the maximum allowed \
                 ({MAX_ARRAY_DIMENSIONS})"
            );
        }
        Ok(())
    }

    /// The number of items in an array of these dimensions. It fails if there can be no such array.
    pub fn item_count(dimensions: &[Self]) -> Result<usize> {
        Self::check_count(dimensions.len())?;
        let mut count = usize::from(!dimensions.is_empty());
        for &Self { lower, length } in dimensions {
            count = count.saturating_mul(length);
            if count.max(length) > MAX_ARRAY_ITEMS {
                bail!(
                    ProgramLimitExceeded,
                    "array size exceeds the maximum allowed ({MAX_ARRAY_ITEMS})"
                );
            }
            if lower.checked_add(length as i32).is_none() {
                bail!(ProgramLimitExceeded, "array lower bound is too large: {lower}");
            }
        }
        Ok(count)
    }
}

impl Array {
    /// An array of one dimension, whose first subscript is 1.
    pub fn list(items: Vec<Datum>) -> Self {
        Self { items, lower_bound: 1, inner: Box::default(), is_vector: false }
    }

    /// The dimensions must be those of so many items.
    pub fn new(items: Vec<Datum>, dimensions: &[Dimension]) -> Result<Self> {
        if Dimension::item_count(dimensions)? != items.len() {
            bail!(ArraySubscriptError, "array dimensions do not match array contents");
        }
        Ok(match dimensions {
            [outer, inner @ ..] if !items.is_empty() => {
                Self { items, lower_bound: outer.lower, inner: inner.into(), is_vector: false }
            }
            _ => Self::list(items),
        })
    }

    /// An array of the same shape. There must be as many items as this one has.
    pub fn with_items(&self, items: Vec<Datum>) -> Self {
        Self { items, inner: self.inner.clone(), ..*self }
    }

    /// Makes the arrays the elements of a new outermost dimension. It returns `None` if their
    /// dimensions differ.
    pub fn stack(parts: &[&Self]) -> Result<Option<Self>> {
        let mut dimensions = parts.first().map(|first| first.dimensions()).unwrap_or_default();
        if parts.iter().any(|part| part.dimensions() != dimensions) {
            return Ok(None);
        }
        if !dimensions.is_empty() {
            dimensions.insert(0, Dimension::from_one(parts.len()));
        }
        let count = Dimension::item_count(&dimensions)?;
        super::size::check_bytes(count * size_of::<Datum>())?;
        let items = parts.iter().flat_map(|part| &part.items).cloned().collect();
        Self::new(items, &dimensions).map(Some)
    }

    /// Stacks the inputs of `array_agg`, or the rows of `ARRAY(subquery)`, which are arrays.
    pub fn accumulate<'a>(values: impl IntoIterator<Item = &'a Datum>) -> Result<Self> {
        let mut parts: Vec<&Self> = Vec::new();
        for value in values {
            match value {
                Datum::Array(part) if parts.is_empty() && part.items.is_empty() => {
                    bail!(ArraySubscriptError, "cannot accumulate empty arrays")
                }
                Datum::Array(part) => parts.push(part),
                _ => bail!(NullValueNotAllowed, "cannot accumulate null arrays"),
            }
        }
        match Self::stack(&parts)? {
            Some(array) => Ok(array),
            None => {
                bail!(ArraySubscriptError, "cannot accumulate arrays of different dimensionality")
            }
        }
    }

    pub fn dimensions(&self) -> Dimensions {
        let mut dimensions = Dimensions::new();
        if !self.items.is_empty() {
            let length = self.items.len() / stride(&self.inner);
            dimensions.push(Dimension { lower: self.lower_bound, length });
            dimensions.extend_from_slice(&self.inner);
        }
        dimensions
    }

    pub fn is_multidimensional(&self) -> bool {
        !self.inner.is_empty()
    }

    /// The lower bound of the outermost dimension, which for an empty array is always 1.
    pub fn first_index(&self) -> i32 {
        if self.items.is_empty() { 1 } else { self.lower_bound }
    }

    /// The dimensions as `array_dims` shows them, such as `[1:2][0:4]`.
    pub fn bounds_text(&self) -> String {
        self.dimensions().iter().map(|it| format!("[{}:{}]", it.lower, it.upper())).collect()
    }

    pub fn whole(&self) -> Subarray<'_> {
        Subarray { items: &self.items, inner: &self.inner }
    }

    /// The numbers that order arrays whose items are equal: the count of dimensions, their lengths,
    /// and their lower bounds. With one dimension that is only the lower bound, as stored keys have
    /// it, so a count is moved above all bounds.
    pub(super) fn shape_order(&self) -> SmallVec<[i64; 1]> {
        const ABOVE_ALL_BOUNDS: i64 = 1 << 32;
        if !self.is_multidimensional() {
            return SmallVec::from_buf([self.first_index().into()]);
        }
        let dimensions = self.dimensions();
        let lengths = dimensions.iter().map(|it| it.length as i64);
        let bounds = dimensions.iter().map(|it| i64::from(it.lower));
        let count = ABOVE_ALL_BOUNDS + dimensions.len() as i64;
        [count].into_iter().chain(lengths).chain(bounds).collect()
    }
}

impl From<Array> for Datum {
    fn from(array: Array) -> Self {
        Self::Array(Arc::new(array))
    }
}

impl<'a> Subarray<'a> {
    /// What one more subscript selects. It is `None` where that is an item.
    pub fn parts(self) -> Option<impl Iterator<Item = Subarray<'a>>> {
        let (_, inner) = self.inner.split_first()?;
        Some(self.items.chunks(stride(self.inner)).map(move |items| Self { items, inner }))
    }
}

/// How many items one step of a subscript passes, given the dimensions within its own.
pub(super) fn stride(inner: &[Dimension]) -> usize {
    inner.iter().fold(1, |count, dimension| count.saturating_mul(dimension.length))
}
