//! `SET document[a][b] = value`, which unlike `jsonb_set` creates all that is missing on the way.

use super::{document, parse_index, position};
use crate::expr::prelude::*;
use crate::types::Jsonb;

const MAX_STEPS: usize = 1_000;

/// It takes the document, the path, whether each step was written as an integer, and the value.
pub static FUNCTIONS: &[Function] =
    &[scalar("jsonb_assign", &[JSONB, TEXT_ARRAY, ANY_ARRAY, JSONB], JSONB, assign).takes_nulls()];

fn assign(call: &Call) -> Result<Datum> {
    let steps = call.array(1)?.items.iter().map(|step| {
        let null =
            || sql_error!(NullValueNotAllowed, "jsonb subscript in assignment must not be null");
        step.as_str().ok_or_else(null)
    });
    let steps = steps.collect::<Result<Vec<_>>>()?;
    if steps.len() > MAX_STEPS {
        bail!(StatementTooComplex, "too many jsonb subscripts");
    }
    let empty =
        |is_array| if is_array { Jsonb::Array(Vec::new()) } else { Jsonb::object(Vec::new()) };
    let mut root = match call.optional(0, Call::jsonb)? {
        Some(root) => root.clone(),
        None => empty(call.array(2)?.items.first() == Some(&Datum::Bool(true))),
    };
    let (mut node, mut padded_bytes) = (&mut root, 0);
    for (number, step) in (1..).zip(&steps) {
        let missing = empty(steps.get(number).is_some_and(|next| parse_index(next).is_some()));
        if let (Jsonb::Array(_), Some(index @ 0..)) = (&*node, parse_index(step)) {
            padded_bytes += index as usize * size_of::<Jsonb>();
            call.check_size(padded_bytes)?;
        }
        node = child(node, step, number, missing)?;
    }
    *node = call.optional(3, Call::jsonb)?.cloned().unwrap_or(Jsonb::Null);
    document(root)
}

fn child<'a>(
    node: &'a mut Jsonb,
    step: &str,
    number: usize,
    missing: Jsonb,
) -> Result<&'a mut Jsonb> {
    match node {
        Jsonb::Object(members) => {
            let at = Jsonb::search(members, step).unwrap_or_else(|at| {
                members.insert(at, (step.into(), missing));
                at
            });
            Ok(&mut members[at].1)
        }
        Jsonb::Array(items) => {
            let Some(index) = parse_index(step) else {
                bail!(
                    InvalidTextRepresentation,
                    "path element at position {number} is not an integer: \"{step}\""
                );
            };
            let at = match (position(index, items.len()), usize::try_from(index)) {
                (Some(at), _) => at,
                (None, Ok(at)) => {
                    items.resize(at, Jsonb::Null);
                    items.push(missing);
                    at
                }
                (None, Err(_)) => bail!(
                    InvalidParameterValue,
                    "path element at position {number} is out of range: {index}"
                ),
            };
            Ok(&mut items[at])
        }
        _ => bail!(InvalidParameterValue, "cannot replace existing key"),
    }
}
