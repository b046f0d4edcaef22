//! Functions that choose among their arguments, or count them.

use std::cmp::Ordering;

use crate::expr::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("greatest", &[ANY_COMPATIBLE], ANY_COMPATIBLE, |call| extreme(call, Ordering::Greater))
        .variadic()
        .takes_nulls()
        .infallible()
        .typmod_from(TypmodSource::AllArguments),
    scalar("least", &[ANY_COMPATIBLE], ANY_COMPATIBLE, |call| extreme(call, Ordering::Less))
        .variadic()
        .takes_nulls()
        .infallible()
        .typmod_from(TypmodSource::AllArguments),
    scalar("num_nulls", &[ANY], INT4, |call| count(call, true)).variadic().takes_nulls(),
    scalar("num_nonnulls", &[ANY], INT4, |call| count(call, false)).variadic().takes_nulls(),
];

/// Ignores NULLs. Of equal values, the first wins.
fn extreme(call: &Call, wanted: Ordering) -> Result<Datum> {
    let values = call.args.iter().copied().filter(|value| !value.is_null());
    ok(values.reduce(|best, next| if next.compare(best) == wanted { next } else { best }).cloned())
}

fn count(call: &Call, is_null: bool) -> Result<Datum> {
    ok(call.args.iter().filter(|value| value.is_null() == is_null).count() as i32)
}
