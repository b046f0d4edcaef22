//! `generate_series` over numbers.

use std::iter;

use crate::expr::cast::fit_integer;
use crate::expr::prelude::*;
use crate::types::Numeric;

pub(super) static FUNCTIONS: &[Function] = &[
    set("generate_series", &[INT4, INT4, INT4], &[INT4], integers).optional(1),
    set("generate_series", &[INT8, INT8, INT8], &[INT8], integers).optional(1),
    set("generate_series", &[NUMERIC, NUMERIC, NUMERIC], &[NUMERIC], numerics).optional(1),
];

fn integers(call: &Call) -> Result<Rows> {
    let (start, stop, ty) = (call.integer(0)?, call.integer(1)?, call.arg_type(0));
    let step = call.optional(2, Call::integer)?.unwrap_or(1);
    check_step(step == 0)?;
    let values = iter::successors(Some(start), move |value| value.checked_add(step))
        .take_while(move |&value| if step > 0 { value <= stop } else { value >= stop });
    Ok(Box::new(values.map(move |value| Ok(vec![fit_integer(value, ty)?]))))
}

fn numerics(call: &Call) -> Result<Rows> {
    let (start, stop) = (call.numeric(0)?.clone(), call.numeric(1)?.clone());
    let step = call.optional(2, Call::numeric)?.cloned().unwrap_or(Numeric::ONE);
    for (role, number) in [("start value", &start), ("stop value", &stop), ("step size", &step)] {
        if !number.is_finite() {
            let what = if number.is_nan() { "NaN" } else { "infinity" };
            bail!(InvalidParameterValue, "{role} cannot be {what}");
        }
    }
    check_step(step.is_zero())?;
    let beyond = step.compare(&Numeric::ZERO);
    let values = iter::successors(Some(start), move |value| value.add(&step).ok());
    column_of(values.take_while(move |value| value.compare(&stop) != beyond).map(Datum::from))
}

fn check_step(is_zero: bool) -> Result<()> {
    if is_zero {
        bail!(InvalidParameterValue, "step size cannot equal zero");
    }
    Ok(())
}
