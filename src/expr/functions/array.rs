//! Operators and functions of one-dimensional arrays. An empty array has no dimension, so its
//! bounds and its length are NULL.

use std::sync::Arc;

use super::string::count;
use super::template::concat;
use crate::error::Error;
use crate::expr::prelude::*;
use crate::types::{Array, MAX_NAME_BYTES};

/// PostgreSQL's limit.
const MAX_ITEMS: usize = (1 << 27) - 1;

const ARRAY: Param = ANY_COMPATIBLE_ARRAY;
const ITEM: Param = ANY_COMPATIBLE;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("array_get", &[ANY_ARRAY, INT4], ANY_ELEMENT, get)
        .infallible()
        .typmod_from(TypmodSource::FirstArgument),
    scalar("name_get", &[NAME, INT4], CHAR, byte_of_name).infallible(),
    scalar("array_set", &[ANY_ARRAY, INT4, ANY_ELEMENT], ANY_ARRAY, set_item).takes_nulls(),
    scalar("array_slice", &[ANY_ARRAY, INT4, INT4], ANY_ARRAY, slice)
        .infallible()
        .typmod_from(TypmodSource::FirstArgument),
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
    scalar("array_ndims", &[ANY_ARRAY], INT4, |call| ok(bounds(call)?.map(|_| 1))),
    scalar("array_dims", &[ANY_ARRAY], TEXT, |call| {
        ok(bounds(call)?.map(|(lower, upper)| format!("[{lower}:{upper}]")))
    }),
    scalar("array_lower", &[ANY_ARRAY, INT4], INT4, |call| ok(bounds(call)?.map(|ends| ends.0))),
    scalar("array_upper", &[ANY_ARRAY, INT4], INT4, |call| ok(bounds(call)?.map(|ends| ends.1))),
    scalar("array_length", &[ANY_ARRAY, INT4], INT4, |call| {
        ok(bounds(call)?.map(|(lower, upper)| upper - lower + 1))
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

fn check_extent(lower_bound: i32, length: usize) -> Result<()> {
    if length > MAX_ITEMS {
        bail!(ProgramLimitExceeded, "array size exceeds the maximum allowed ({MAX_ITEMS})");
    }
    if lower_bound.checked_add(length as i32).is_none() {
        bail!(ProgramLimitExceeded, "array lower bound is too large: {lower_bound}");
    }
    Ok(())
}

fn build(lower_bound: i32, items: Vec<Datum>) -> Result<Datum> {
    check_extent(lower_bound, items.len())?;
    let lower_bound = if items.is_empty() { 1 } else { lower_bound };
    Ok(Datum::Array(Arc::new(Array { items, lower_bound, is_vector: false })))
}

/// The first and last subscripts of `(array [, dimension])`.
fn bounds(call: &Call) -> Result<Option<(i32, i32)>> {
    let array = call.array(0)?;
    let exists = call.optional(1, Call::int4)?.unwrap_or(1) == 1 && !array.items.is_empty();
    let upper = || array.lower_bound.saturating_add(array.items.len() as i32 - 1);
    Ok(exists.then(|| (array.lower_bound, upper())))
}

fn check_comparable(call: &Call, index: usize) -> Result<()> {
    match call.arg_type(index).element() {
        Some(ty) if !ty.is_comparable() => {
            bail!(UndefinedFunction, "could not identify an equality operator for type {ty}")
        }
        _ => Ok(()),
    }
}

fn get(call: &Call) -> Result<Datum> {
    let array = call.array(0)?;
    let offset = usize::try_from(call.integer(1)? - i64::from(array.lower_bound));
    ok(offset.ok().and_then(|offset| array.items.get(offset)).cloned())
}

/// A name is an array of bytes from 0, padded with zeros.
fn byte_of_name(call: &Call) -> Result<Datum> {
    let bytes = call.text(0)?.as_bytes();
    let offset = usize::try_from(call.integer(1)?).ok().filter(|offset| *offset <= MAX_NAME_BYTES);
    ok(offset.map(|offset| Datum::from_char_byte(bytes.get(offset).copied().unwrap_or(0))))
}

/// The array grows at either end to hold the subscript, with NULLs in the gap.
fn set_item(call: &Call) -> Result<Datum> {
    let Some(subscript) = call.optional(1, Call::int4)? else {
        bail!(NullValueNotAllowed, "array subscript in assignment must not be null");
    };
    let (first, items) = contents(call, 0)?;
    let first = if items.is_empty() { subscript } else { first };
    let lower_bound = first.min(subscript);
    let [padding, place] = [first, subscript].map(|at| at.abs_diff(lower_bound) as usize);
    let length = (padding + items.len()).max(place + 1);
    check_extent(lower_bound, length)?;
    call.check_size(length * size_of::<Datum>())?;
    let mut all = vec![Datum::Null; length];
    all[padding..][..items.len()].clone_from_slice(items);
    all[place] = call.arg(2).clone();
    build(lower_bound, all)
}

fn slice(call: &Call) -> Result<Datum> {
    let array = call.array(0)?;
    let offset = |subscript: i64| {
        (subscript - i64::from(array.lower_bound)).clamp(0, array.items.len() as i64) as usize
    };
    let range = offset(call.integer(1)?)..offset(call.integer(2)? + 1);
    Ok(Datum::array(array.items.get(range).unwrap_or_default().to_vec()))
}

/// The lower bound and the items of an array argument, where NULL counts as empty.
fn contents<'a>(call: &Call<'a>, index: usize) -> Result<(i32, &'a [Datum])> {
    let array = call.optional(index, Call::array)?.filter(|array| !array.items.is_empty());
    Ok(array.map_or((1, &[]), |array| (array.lower_bound, &array.items)))
}

fn concatenate(call: &Call) -> Result<Datum> {
    if call.args.iter().all(|arg| arg.is_null()) {
        return Ok(Datum::Null);
    }
    let ((first_bound, first), (second_bound, second)) = (contents(call, 0)?, contents(call, 1)?);
    build(if first.is_empty() { second_bound } else { first_bound }, [first, second].concat())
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
    Ok(call.optional(0, Call::array)?.map(|array| {
        let numbered = array.items.iter().zip(array.lower_bound..=i32::MAX);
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
    let old = call.arg(1);
    let items =
        array.items.iter().map(|item| if item.compare(old).is_eq() { new } else { Some(item) });
    build(array.lower_bound, call.gather(items.flatten().cloned().map(Ok))?)
}

fn fill(call: &Call) -> Result<Datum> {
    if call.args[1..].iter().any(|arg| arg.is_null()) {
        bail!(NullValueNotAllowed, "dimension array or low bound array cannot be null");
    }
    let lengths = &call.array(1)?.items[..];
    let lower_bounds = call.optional(2, Call::array)?.map(|array| &array.items[..]);
    if lower_bounds.is_some_and(|bounds| bounds.len() != lengths.len()) {
        bail!(ArraySubscriptError, "wrong number of array subscripts");
    }
    match (lengths, lower_bounds.unwrap_or(&[Datum::Int4(1)])) {
        ([], _) => build(1, Vec::new()),
        (&[Datum::Int4(length)], &[Datum::Int4(lower_bound)]) => {
            let length = length.cast_unsigned() as usize;
            check_extent(lower_bound, length)?;
            call.check_size(length.saturating_mul(size_of::<Datum>() + call.arg(0).heap_bytes()))?;
            build(lower_bound, vec![call.arg(0).clone(); length])
        }
        ([_], _) => bail!(NullValueNotAllowed, "dimension values cannot be null"),
        _ => Err(Error::unsupported("a multidimensional array")),
    }
}

fn trim(call: &Call) -> Result<Datum> {
    let items = &call.array(0)?.items;
    let removed = usize::try_from(call.int4(1)?).ok();
    match removed.and_then(|removed| items.len().checked_sub(removed)) {
        Some(kept) => build(1, items[..kept].to_vec()),
        None => bail!(
            ArraySubscriptError,
            "number of elements to trim must be between 0 and {}",
            items.len()
        ),
    }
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
    let thresholds = &call.array(1)?.items;
    if thresholds.iter().any(Datum::is_null) {
        bail!(NullValueNotAllowed, "thresholds array must not contain NULLs");
    }
    count(thresholds.partition_point(|threshold| threshold.compare(call.arg(0)).is_le()))
}

fn subscripts(call: &Call) -> Result<Rows> {
    let (lower, upper) = bounds(call)?.unwrap_or((1, 0));
    let ascending = (lower..=upper).map(Datum::Int4);
    match call.optional(2, Call::bool)? {
        Some(true) => column_of(ascending.rev()),
        _ => column_of(ascending),
    }
}
