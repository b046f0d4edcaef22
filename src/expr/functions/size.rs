//! Sizes in bytes, to and from the form that people read.

use crate::expr::prelude::*;
use crate::types::Numeric;

const UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("pg_size_pretty", &[INT8], TEXT, |call| {
        ok(pretty_size(&Numeric::new(call.int8(0)?.into(), 0))?)
    }),
    scalar("pg_size_pretty", &[NUMERIC], TEXT, |call| ok(pretty_size(call.numeric(0)?)?)),
    scalar("pg_size_bytes", &[TEXT], INT8, size_bytes),
];

fn unit_bytes(unit: usize) -> Numeric {
    Numeric::new(1 << (10 * unit), 0)
}

/// In the first unit that makes the number less than ten times 1024.
pub fn pretty_size(size: &Numeric) -> Result<String> {
    let (mut amount, mut unit) = (size.clone(), 0);
    while amount.abs().compare(&Numeric::new(10 * 1024, 0)).is_ge() && unit + 1 < UNITS.len() {
        unit += 1;
        amount = size.div_to_scale(&unit_bytes(unit), 0)?;
    }
    Ok(format!("{amount} {}", UNITS[unit]))
}

fn size_bytes(call: &Call) -> Result<Datum> {
    let text = call.text(0)?;
    let invalid = || sql_error!(InvalidParameterValue, "invalid size: \"{text}\"");
    let number = text.trim_ascii().trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = match &text.trim_ascii()[number.len()..] {
        "" => 0,
        name => {
            UNITS.iter().position(|unit| unit.eq_ignore_ascii_case(name)).ok_or_else(invalid)?
        }
    };
    let amount = Numeric::parse(number).map_err(|_| invalid())?;
    ok(amount.mul(&unit_bytes(unit))?.to_integer::<i64>(DataType::Int8)?)
}
