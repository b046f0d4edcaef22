//! The functions that list an enum's values. They read the type of their argument, not its value.

use std::sync::Arc;

use crate::expr::prelude::*;
use crate::types::{EnumValue, UserType};

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("enum_first", &[ANY_ENUM], ANY_ENUM, |call| end(call, <[_]>::first))
        .takes_nulls()
        .reading_types(),
    scalar("enum_last", &[ANY_ENUM], ANY_ENUM, |call| end(call, <[_]>::last))
        .takes_nulls()
        .reading_types(),
    scalar("enum_range", &[ANY_ENUM], ANY_ARRAY, range).takes_nulls().reading_types(),
    scalar("enum_range", &[ANY_ENUM, ANY_ENUM], ANY_ARRAY, range).takes_nulls().reading_types(),
    scalar("freshet_relabel", &[ANY_ELEMENT], ANY_ELEMENT, relabel).reading_types(),
];

fn enum_of(call: &Call) -> Result<UserType> {
    let missing = || sql_error!(FeatureNotSupported, "could not determine actual enum type");
    call.arg_type(0).enum_within().ok_or_else(missing)
}

fn end(call: &Call, pick: fn(&[Arc<EnumValue>]) -> Option<&Arc<EnumValue>>) -> Result<Datum> {
    match pick(enum_of(call)?.values()) {
        Some(value) => Ok(Datum::Enum(value.clone())),
        None => bail!(ObjectNotInPrerequisiteState, "enum {} contains no values", call.arg_type(0)),
    }
}

/// With two arguments these are the bounds, and a NULL leaves its end open.
fn range(call: &Call) -> Result<Datum> {
    let ty = enum_of(call)?;
    let mut values: Vec<_> = ty.values().iter().cloned().map(Datum::Enum).collect();
    if let [low, high] = call.args {
        // NULL compares above every value, which already leaves the upper end open.
        values.retain(|it| (low.is_null() || it.compare(low).is_ge()) && it.compare(high).is_le());
    }
    Ok(Datum::array(values))
}

/// Brings the label of a parameter up to date, in case it has been renamed since the client bound
/// the parameter.
fn relabel(call: &Call) -> Result<Datum> {
    Ok(call.arg_type(0).relabel(call.arg(0)))
}
