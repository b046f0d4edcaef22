//! Checks that an executor makes as it goes, for a view's plan to make in an expression.

use crate::error::Error;
use crate::expr::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("freshet_single_value", &[INT8, ANY_ELEMENT], ANY_ELEMENT, single_value)
        .partial()
        .takes_nulls(),
    scalar("freshet_row_count", &[INT8, TEXT], INT8, row_count).partial(),
    // It stands for a default that cannot be computed, in a statement that may never need it.
    scalar("freshet_unsupported", &[TEXT], TEXT, |call| Err(Error::unsupported(call.text(0)?)))
        .volatile(),
];

/// The value of a scalar subquery, from its number of rows and any one of their values.
fn single_value(call: &Call) -> Result<Datum> {
    if call.arg(0).as_i64().is_some_and(|rows| rows > 1) {
        bail!(
            CardinalityViolation,
            "more than one row returned by a subquery used as an expression"
        );
    }
    ok(call.arg(1).clone())
}

/// The argument of a LIMIT or an OFFSET.
fn row_count(call: &Call) -> Result<Datum> {
    match (call.int8(0)?, call.text(1)?) {
        (..0, "OFFSET") => {
            bail!(InvalidRowCountInResultOffsetClause, "OFFSET must not be negative")
        }
        (..0, _) => bail!(InvalidRowCountInLimitClause, "LIMIT must not be negative"),
        (count, _) => ok(count),
    }
}
