//! Operators and functions of arrays. An empty array has no dimension, so its bounds and its length
//! are NULL.

use super::string::count;
use super::template::concat;
use crate::error::Error;
use crate::expr::prelude::*;
use crate::types::{Array, Dimension, Dimensions};

const ARRAY: Param = ANY_COMPATIBLE_ARRAY;
const ITEM: Param = ANY_COMPATIBLE;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("array_stack", &[ANY_ARRAY], ANY_ARRAY, stack)
        .variadic()
        .takes_nulls()
        .typmod_from(TypmodSource::AllArguments),
    scalar("||", &[ARRAY, ARRAY], ARRAY, concatenate).takes_nulls(),
    scalar("||", &[ARRAY, ITEM], ARRAY, append).takes_nulls(),
    scalar("||", &[ITEM, ARRAY], ARRAY, prepend).takes_nulls(),
    scalar("array_cat", &[ARRAY, ARRAY], ARRAY, concatenate).takes_nulls(),
    scalar("array_append", &[ARRAY, ITEM], ARRAY, append).takes_nulls(),
    scalar("array_prepend", &[ITEM, ARRAY], ARRAY, prepend).takes_nulls(),
    scalar("@>", &[ANY_ARRAY, ANY_ARRAY], BOOL, |call| ok(!has_item(call, [1, 0], false)?)),
    scalar("<@", &[ANY_ARRAY, ANY_ARRAY], BOOL, |call| ok(!has_item(call, [0, 1], false)?)),
    scalar("&&", &[ANY_ARRAY, ANY_ARRAY], BOOL, |call| ok(has_item(call, [0, 1], true)?)),
    scalar("cardinality", &[ANY_ARRAY], INT4, |call| count(call.array(0)?.items.len()))
        .infallible(),
    scalar("array_ndims", &[ANY_ARRAY], INT4, |call| match call.array(0)?.dimensions().len() {
        0 => Ok(Datum::Null),
        dimensions => count(dimensions),
    }),
    scalar("array_dims", &[ANY_ARRAY], TEXT, |call| {
        ok(Some(call.array(0)?.bounds_text()).filter(|text| !text.is_empty()))
    }),
    scalar("array_lower", &[ANY_ARRAY, INT4], INT4, |call| ok(dimension(call)?.map(|it| it.lower))),
    scalar("array_upper", &[ANY_ARRAY, INT4], INT4, |call| {
        ok(dimension(call)?.map(Dimension::upper))
    }),
    scalar("array_length", &[ANY_ARRAY, INT4], INT4, |call| {
        dimension(call)?.map_or(Ok(Datum::Null), |it| count(it.length))
    }),
    scalar("array_position", &[ARRAY, ITEM, INT4], INT4, position).optional(1).takes_nulls(),
    scalar("array_positions", &[ARRAY, ITEM], INT4_ARRAY, |call| {
        ok(positions(call)?.map(|found| Datum::array(found.map(Datum::Int4).collect())))
    })
    .takes_nulls(),
    scalar("array_remove", &[ARRAY, ITEM], ARRAY, |call| substitute(call, None)).takes_nulls(),
    scalar("array_replace", &[ARRAY, ITEM, ITEM], ARRAY, |call| {
        substitute(call, Some(call.arg(2)))
    })
    .takes_nulls(),
    scalar("array_fill", &[ANY_ELEMENT, INT4_ARRAY, INT4_ARRAY], ANY_ARRAY, fill)
        .optional(1)
        .takes_nulls(),
    scalar("trim_array", &[ANY_ARRAY, INT4], ANY_ARRAY, trim),
    scalar("array_to_string", &[ANY_ARRAY, TEXT, TEXT], TEXT, to_string)
        .optional(1)
        .takes_nulls()
        .zoned(),
    scalar("width_bucket", &[ITEM, ARRAY], INT4, width_bucket),
    set("unnest", &[ANY_ARRAY], &[ANY_ELEMENT], |call| column_of(call.array(0)?.items.clone())),
    set("generate_subscripts", &[ANY_ARRAY, INT4, BOOL], &[INT4], subscripts).optional(1),
    set("_pg_expandarray", &[ANY_ARRAY], &[ANY_ELEMENT, INT4], |call| {
        let numbered = call.array(0)?.items.clone().into_iter().zip(1..);
        Ok(Box::new(numbered.map(|(item, ordinal)| Ok(vec![item, Datum::Int4(ordinal)]))))
    })
    .columns(&["x", "n"]),
];

pub(super) fn wrong_subscript_count() -> Error {
    sql_error!(ArraySubscriptError, "wrong number of array subscripts")
}

/// An array of one dimension.
fn build(lower: i32, items: Vec<Datum>) -> Result<Datum> {
    let length = items.len();
    ok(Array::new(items, &[Dimension { lower, length }])?)
}

/// The dimension that `(array, number)` names.
fn dimension(call: &Call) -> Result<Option<Dimension>> {
    let (dimensions, place) = (call.array(0)?.dimensions(), usize::try_from(call.integer(1)? - 1));
    Ok(place.ok().and_then(|place| dimensions.get(place).copied()))
}

fn check_comparable(call: &Call, index: usize) -> Result<()> {
    match call.arg_type(index).element() {
        Some(ty) if !ty.is_comparable() => {
            bail!(UndefinedFunction, "could not identify an equality operator for type {ty}")
        }
        _ => Ok(()),
    }
}

/// `ARRAY[a, b]` of arrays, where NULL counts as empty.
fn stack(call: &Call) -> Result<Datum> {
    call.check_size_of_args()?;
    let empty = Array::list(Vec::new());
    let part = |index| Ok(call.optional(index, Call::array)?.unwrap_or(&empty));
    let parts = (0..call.args.len()).map(part).collect::<Result<Vec<_>>>()?;
    match Array::stack(&parts)? {
        Some(array) => ok(array),
        None => bail!(
            ArraySubscriptError,
            "multidimensional arrays must have array expressions with matching dimensions"
        ),
    }
}

/// The lower bound and the items of an array of one dimension, where NULL counts as empty.
fn contents<'a>(call: &Call<'a>, index: usize) -> Result<(i32, &'a [Datum])> {
    match call.optional(index, Call::array)? {
        Some(array) if array.is_multidimensional() => {
            bail!(DataException, "argument must be empty or one-dimensional array")
        }
        Some(array) => Ok((array.first_index(), &array.items)),
        None => Ok((1, &[])),
    }
}

/// Joins two arrays along the outermost dimension. An array with one dimension fewer than the other
/// is one element of that dimension.
fn concatenate(call: &Call) -> Result<Datum> {
    let arrays = [call.optional(0, Call::array)?, call.optional(1, Call::array)?];
    if arrays.iter().all(Option::is_none) {
        return Ok(Datum::Null);
    }
    let [first, second] = arrays.map(|array| array.map(Array::dimensions).unwrap_or_default());
    let incompatible = |arrays: &str| {
        sql_error!(ArraySubscriptError, "cannot concatenate incompatible arrays").with_detail(
            format!("Arrays {arrays} dimensions are not compatible for concatenation."),
        )
    };
    let (mut dimensions, other) = if second.len() > first.len() {
        (second.clone(), &first)
    } else {
        (first.clone(), &second)
    };
    match (dimensions.len() - other.len(), &mut dimensions[..]) {
        _ if other.is_empty() => {}
        (0, [outer, inner @ ..]) if *inner == other[1..] => outer.length += other[0].length,
        (0, _) => return Err(incompatible("with differing element")),
        (1, [outer, inner @ ..]) if *inner == other[..] => outer.length += 1,
        (1, _) => return Err(incompatible("with differing")),
        _ => return Err(incompatible(&format!("of {} and {}", first.len(), second.len()))),
    }
    let items = arrays.map(|array| array.map_or(&[][..], |array| &array.items)).concat();
    ok(Array::new(items, &dimensions)?)
}

fn append(call: &Call) -> Result<Datum> {
    let (lower_bound, items) = contents(call, 0)?;
    build(lower_bound, items.iter().chain([call.arg(1)]).cloned().collect())
}

fn prepend(call: &Call) -> Result<Datum> {
    let (lower_bound, items) = contents(call, 1)?;
    build(lower_bound, [call.arg(0)].into_iter().chain(items).cloned().collect())
}

/// Whether one argument has an item that is, or is not, in the other. NULL is in no array.
fn has_item(call: &Call, [needles, haystack]: [usize; 2], is_shared: bool) -> Result<bool> {
    check_comparable(call, haystack)?;
    let (haystack, pace) = (&call.array(haystack)?.items, call.pace());
    pace.any(&call.array(needles)?.items, |needle| {
        pace.step(haystack.len())?;
        let is_equal = |item: &Datum| item.compare(needle).is_eq();
        Ok(is_shared == (!needle.is_null() && haystack.iter().any(is_equal)))
    })
}

/// The subscripts at which `(array, item)` has the item, which may be NULL.
fn positions<'a>(call: &Call<'a>) -> Result<Option<impl Iterator<Item = i32> + use<'a>>> {
    check_comparable(call, 0)?;
    let wanted = call.arg(1);
    let array = call.optional(0, Call::array)?;
    if array.is_some_and(Array::is_multidimensional) {
        bail!(
            FeatureNotSupported,
            "searching for elements in multidimensional arrays is not supported"
        );
    }
    Ok(array.map(|array| {
        let numbered = array.items.iter().zip(array.first_index()..=i32::MAX);
        numbered
            .filter(move |(item, _)| item.compare(wanted).is_eq())
            .map(|(_, subscript)| subscript)
    }))
}

fn position(call: &Call) -> Result<Datum> {
    let Some(mut positions) = positions(call)? else { return Ok(Datum::Null) };
    let start = call.optional(2, Call::int4)?;
    if start.is_none() && call.args.len() > 2 {
        bail!(NullValueNotAllowed, "initial position must not be null");
    }
    ok(positions.find(|&subscript| Some(subscript) >= start))
}

/// Replaces or removes every occurrence of the item in `(array, item)`.
fn substitute(call: &Call, new: Option<&Datum>) -> Result<Datum> {
    let Some(array) = call.optional(0, Call::array)? else { return Ok(Datum::Null) };
    check_comparable(call, 0)?;
    if new.is_none() && array.is_multidimensional() {
        bail!(
            FeatureNotSupported,
            "removing elements from multidimensional arrays is not supported"
        );
    }
    let old = call.arg(1);
    let items =
        array.items.iter().map(|item| if item.compare(old).is_eq() { new } else { Some(item) });
    let items = call.gather(items.flatten().cloned().map(Ok))?;
    match new {
        Some(_) => ok(Array::new(items, &array.dimensions())?),
        None => build(array.first_index(), items),
    }
}

fn fill(call: &Call) -> Result<Datum> {
    if call.args[1..].iter().any(|arg| arg.is_null()) {
        bail!(NullValueNotAllowed, "dimension array or low bound array cannot be null");
    }
    let lengths = integers(call.array(1)?)?;
    let lower_bounds = match call.optional(2, Call::array)? {
        Some(bounds) => integers(bounds)?,
        None => vec![1; lengths.len()],
    };
    if lower_bounds.len() != lengths.len() {
        let detail = "Low bound array has different size than dimensions array.";
        return Err(wrong_subscript_count().with_detail(detail));
    }
    let dimension =
        |(lower, length): (i32, i32)| Dimension { lower, length: length.cast_unsigned() as usize };
    let dimensions: Dimensions = lower_bounds.into_iter().zip(lengths).map(dimension).collect();
    let count = Dimension::item_count(&dimensions)?;
    call.check_size(count.saturating_mul(size_of::<Datum>() + call.arg(0).heap_bytes()))?;
    ok(Array::new(vec![call.arg(0).clone(); count], &dimensions)?)
}

/// The lengths or the lower bounds that `array_fill` is given.
fn integers(array: &Array) -> Result<Vec<i32>> {
    if array.is_multidimensional() {
        return Err(wrong_subscript_count().with_detail("Dimension array must be one dimensional."));
    }
    let integer = |item: &Datum| match item {
        Datum::Int4(integer) => Ok(*integer),
        _ => bail!(NullValueNotAllowed, "dimension values cannot be null"),
    };
    array.items.iter().map(integer).collect()
}

/// Shortens the outermost dimension. As in any slice, the lower bounds become 1.
fn trim(call: &Call) -> Result<Datum> {
    let array = call.array(0)?;
    let mut dimensions: Dimensions =
        array.dimensions().iter().map(|it| Dimension::from_one(it.length)).collect();
    let length = dimensions.first().map_or(0, |outer| outer.length);
    let removed = usize::try_from(call.int4(1)?).ok();
    let Some(kept) = removed.and_then(|removed| length.checked_sub(removed)) else {
        bail!(ArraySubscriptError, "number of elements to trim must be between 0 and {length}");
    };
    if let Some(outer) = dimensions.first_mut() {
        outer.length = kept;
    }
    ok(Array::new(array.items[..Dimension::item_count(&dimensions)?].to_vec(), &dimensions)?)
}

fn to_string(call: &Call) -> Result<Datum> {
    let (Datum::Array(array), Some(separator)) = (call.arg(0), call.arg(1).as_str()) else {
        return Ok(Datum::Null);
    };
    let items = array.items.iter().map(|item| if item.is_null() { call.arg(2) } else { item });
    concat(call, &items.collect::<Vec<_>>(), separator)
}

fn width_bucket(call: &Call) -> Result<Datum> {
    check_comparable(call, 1)?;
    if call.array(1)?.is_multidimensional() {
        bail!(ArraySubscriptError, "thresholds must be one-dimensional array");
    }
    let thresholds = &call.array(1)?.items;
    if thresholds.iter().any(Datum::is_null) {
        bail!(NullValueNotAllowed, "thresholds array must not contain NULLs");
    }
    count(thresholds.partition_point(|threshold| threshold.compare(call.arg(0)).is_le()))
}

fn subscripts(call: &Call) -> Result<Rows> {
    let (lower, upper) = dimension(call)?.map_or((1, 0), |it| (it.lower, it.upper()));
    let ascending = (lower..=upper).map(Datum::Int4);
    match call.optional(2, Call::bool)? {
        Some(true) => column_of(ascending.rev()),
        _ => column_of(ascending),
    }
}
