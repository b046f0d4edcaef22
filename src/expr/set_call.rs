//! Calls of set-returning functions.

use std::iter;

use serde::{Deserialize, Serialize};

use super::eval::invoke;
use super::function::Rows;
use super::{Body, Env, Expr, FunctionRef, Resolved};
use crate::error::{Error, Result};
use crate::types::{DataType, Datum, Row};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetCall {
    pub function: FunctionRef,
    pub args: Vec<Expr>,
    /// The type of each column of the result. Functions such as `jsonb_each` give several.
    pub types: Vec<DataType>,
}

impl SetCall {
    pub fn new(resolved: &Resolved, args: Vec<Expr>) -> Self {
        Self { function: resolved.function, args, types: resolved.column_types.clone() }
    }

    /// Empty unless the function names its columns.
    pub fn column_names(&self) -> &'static [&'static str] {
        self.function.column_names
    }

    pub fn eval(&self, row: &[Datum], env: &dyn Env) -> Result<Rows> {
        let Body::Set(body, _) = self.function.body else {
            return Err(Error::internal(format!("{} does not return a set", self.function.name)));
        };
        invoke(&self.function, &self.args, row, env, body, || -> Rows { Box::new(iter::empty()) })
    }
}

/// Advances the calls together, padding the shorter with NULLs. Yields only the new columns.
pub fn expand(
    calls: &[SetCall],
    ordinality: bool,
    row: &[Datum],
    env: &dyn Env,
) -> Result<impl Iterator<Item = Result<Row>> + use<>> {
    let sets = calls.iter().map(|call| Ok((call.eval(row, env)?.fuse(), call.types.len())));
    let mut sets = sets.collect::<Result<Vec<_>>>()?;
    let mut ordinal = 0;
    Ok(iter::from_fn(move || {
        let mut output = Row::new();
        let mut is_exhausted = true;
        for (rows, width) in &mut sets {
            let next = rows.next();
            is_exhausted &= next.is_none();
            match next {
                Some(Ok(values)) if output.is_empty() => output = values,
                Some(Ok(values)) => output.extend(values),
                Some(Err(error)) => return Some(Err(error)),
                None => output.extend(iter::repeat_n(Datum::Null, *width)),
            }
        }
        if is_exhausted {
            return None;
        }
        if ordinality {
            ordinal += 1;
            output.push(Datum::Int8(ordinal));
        }
        Some(Ok(output))
    }))
}
