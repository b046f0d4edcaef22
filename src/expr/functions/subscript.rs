//! Reading and assigning an array's items and slices. The binder writes subscripts as these calls.
//!
//! A slice is a pair of bounds for each of the leading dimensions. A bound that was left out is the
//! least or the greatest value of its type. An assignment must tell that from any bound that can be
//! written, so its bounds are `bigint`.

use super::array::wrong_subscript_count;
use crate::expr::prelude::*;
use crate::types::{Array, Dimension, Dimensions, MAX_NAME_BYTES};

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("array_get", &[ANY_ARRAY, INT4], ANY_ELEMENT, get)
        .variadic()
        .infallible()
        .typmod_from(TypmodSource::FirstArgument),
    scalar("name_get", &[NAME, INT4], CHAR, byte_of_name).infallible(),
    scalar("array_slice", &[ANY_ARRAY, INT4, INT4], ANY_ARRAY, slice)
        .variadic()
        .infallible()
        .typmod_from(TypmodSource::FirstArgument),
    scalar("array_set_item", &[ANY_ARRAY, ANY_ELEMENT, INT4], ANY_ARRAY, set_item)
        .variadic()
        .takes_nulls(),
    scalar("array_set_slice", &[ANY_ARRAY, ANY_ARRAY, INT8, INT8], ANY_ARRAY, set_slice)
        .variadic()
        .takes_nulls(),
];

/// A lower and an upper subscript.
type Bounds = [i64; 2];

const WHOLE: Bounds = [i64::MIN, i64::MAX];

fn get(call: &Call) -> Result<Datum> {
    let (array, subscripts) = (call.array(0)?, &call.args[1..]);
    let dimensions = array.dimensions();
    if subscripts.len() != dimensions.len() {
        return Ok(Datum::Null);
    }
    let place = dimensions.iter().zip(subscripts).try_fold(0, |place, (dimension, subscript)| {
        Some(place * dimension.length + dimension.offset_of(subscript.as_i64()?)?)
    });
    ok(place.map(|place| array.items[place].clone()))
}

/// A name is an array of bytes from 0, padded with zeros.
fn byte_of_name(call: &Call) -> Result<Datum> {
    let bytes = call.text(0)?.as_bytes();
    let offset = usize::try_from(call.integer(1)?).ok().filter(|offset| *offset <= MAX_NAME_BYTES);
    ok(offset.map(|offset| Datum::from_char_byte(bytes.get(offset).copied().unwrap_or(0))))
}

/// The slice is cut down to what the array has, and its lower bounds become 1.
fn slice(call: &Call) -> Result<Datum> {
    let (array, subscripts) = (call.array(0)?, subscripts(call, 1)?);
    let (dimensions, bounds) = (array.dimensions(), subscripts.as_chunks::<2>().0);
    let overlap = |(dimension, [lower, upper]): (&Dimension, Bounds)| {
        let (lower, upper) =
            (lower.max(dimension.lower.into()), upper.min(dimension.upper().into()));
        (lower <= upper).then(|| Dimension::between(lower as i32, upper as i32))
    };
    let region: Option<Dimensions> = dimensions.iter().zip(padded(bounds)).map(overlap).collect();
    let Some(region) = region.filter(|_| bounds.len() <= dimensions.len()) else {
        return Ok(Datum::array(Vec::new()));
    };
    let items = places(&region, &dimensions).map(|place| array.items[place].clone()).collect();
    let renumbered: Dimensions = region.iter().map(|it| Dimension::from_one(it.length)).collect();
    ok(Array::new(items, &renumbered)?)
}

fn set_item(call: &Call) -> Result<Datum> {
    let bounds: Vec<Bounds> = subscripts(call, 2)?.into_iter().map(|at| [at, at]).collect();
    let dimensions = call.optional(0, Call::array)?.map(Array::dimensions).unwrap_or_default();
    if !dimensions.is_empty() && dimensions.len() != bounds.len() {
        return Err(wrong_subscript_count());
    }
    assign(call, &bounds, std::slice::from_ref(call.arg(1)))
}

/// Assigning NULL to a slice changes nothing, except that a NULL array becomes an empty one.
fn set_slice(call: &Call) -> Result<Datum> {
    let subscripts = subscripts(call, 2)?;
    match call.optional(1, Call::array)? {
        Some(source) => assign(call, subscripts.as_chunks::<2>().0, &source.items),
        None if call.arg(0).is_null() => Ok(Datum::array(Vec::new())),
        None => Ok(call.arg(0).clone()),
    }
}

/// Fills a region of the call's first argument with the leading items of `source`. An array of one
/// dimension grows at either end to hold the region, with NULLs in the gap.
fn assign(call: &Call, bounds: &[Bounds], source: &[Datum]) -> Result<Datum> {
    let (old, old_items) = match call.optional(0, Call::array)? {
        Some(array) => (array.dimensions(), &array.items[..]),
        None => (Dimensions::new(), &[][..]),
    };
    let region = if old.is_empty() { new_region(bounds)? } else { region_of(&old, bounds)? };
    let covering = |(a, b): (&Dimension, &Dimension)| {
        Dimension::between(a.lower.min(b.lower), a.upper().max(b.upper()))
    };
    let new: Dimensions = match old.len() {
        0 => region.clone(),
        _ => old.iter().zip(&region).map(covering).collect(),
    };
    if old.len() > 1 && new != old {
        bail!(ArraySubscriptError, "array subscript out of range");
    }
    let count = Dimension::item_count(&new)?;
    if source.len() < Dimension::item_count(&region)? {
        bail!(ArraySubscriptError, "source array too small");
    }
    call.check_size(count * size_of::<Datum>())?;
    let mut items = vec![Datum::Null; count];
    for (place, item) in places(&old, &new).zip(old_items).chain(places(&region, &new).zip(source))
    {
        items[place] = item.clone();
    }
    ok(Array::new(items, &new)?)
}

/// The region that an assignment to an empty array names.
fn new_region(bounds: &[Bounds]) -> Result<Dimensions> {
    let dimension = |&[lower, upper]: &Bounds| match (lower.try_into(), upper.try_into()) {
        (Ok(lower), Ok(upper)) => Ok(Dimension::between(lower, upper)),
        _ => Err(sql_error!(
            ArraySubscriptError,
            "array slice subscript must provide both boundaries"
        )
        .with_detail("An empty array has no bounds that could stand for those left out.")),
    };
    bounds.iter().map(dimension).collect()
}

/// The region that an assignment names, with the array's own bounds for those left out.
fn region_of(dimensions: &[Dimension], bounds: &[Bounds]) -> Result<Dimensions> {
    if bounds.len() > dimensions.len() {
        return Err(wrong_subscript_count());
    }
    let completed = |(dimension, [lower, upper]): (&Dimension, Bounds)| {
        let lower = i32::try_from(lower).unwrap_or(dimension.lower);
        let upper = i32::try_from(upper).unwrap_or(dimension.upper());
        if upper < lower {
            bail!(ArraySubscriptError, "upper bound cannot be less than lower bound");
        }
        // A length that is out of range must be refused before `upper` is computed from it.
        let region = Dimension::between(lower, upper);
        Dimension::item_count(&[Dimension::from_one(region.length)]).map(|_| region)
    };
    dimensions.iter().zip(padded(bounds)).map(completed).collect()
}

/// The arguments from `first` on. Only the functions that assign are ever given a NULL.
fn subscripts(call: &Call, first: usize) -> Result<Vec<i64>> {
    let null = || sql_error!(NullValueNotAllowed, "array subscript in assignment must not be null");
    call.args[first..].iter().map(|arg| arg.as_i64().ok_or_else(null)).collect()
}

/// A slice takes the whole of the dimensions that it does not mention.
fn padded(bounds: &[Bounds]) -> impl Iterator<Item = Bounds> {
    bounds.iter().copied().chain(std::iter::repeat(WHOLE))
}

/// Where the items of a region are, among those of an array whose dimensions contain the region.
fn places(region: &[Dimension], dimensions: &[Dimension]) -> impl Iterator<Item = usize> {
    let count = region.iter().map(|part| part.length).reduce(|a, b| a * b).unwrap_or(0);
    (0..count).map(move |mut rest| {
        let (mut place, mut stride) = (0, 1);
        for (part, whole) in region.iter().zip(dimensions).rev() {
            place += (part.lower.abs_diff(whole.lower) as usize + rest % part.length) * stride;
            (rest, stride) = (rest / part.length, stride * whole.length);
        }
        place
    })
}
