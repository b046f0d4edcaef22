//! The aggregates that need all of a group's rows again.
//!
//! The outcome is stored, so it is retracted as it was, even if it is a lack of memory.

use crate::error::{Error, Result, sql_error};
use crate::expr::{AggregateCall, Spool};
use crate::stream::Context;
use crate::stream::operators::arranged::damaged_state;
use crate::stream::operators::unless_of_disk;
use crate::types::{self, Datum};

/// `rows` end in their counts. Gives the outcome in its stored form.
pub fn recompute(call: &AggregateCall, rows: &Spool<'_>, context: &Context<'_>) -> Result<Datum> {
    save_outcome(unless_of_disk(aggregate(call, rows, context))?)
}

fn aggregate(call: &AggregateCall, rows: &Spool<'_>, context: &Context<'_>) -> Result<Datum> {
    let (memory, mut turn) = (context.overflow.memory(), None);
    let mut aggregator = call.start();
    for at in 0..rows.len() {
        let row = rows.get(at)?;
        let (count, row) = row.split_last().ok_or_else(damaged_state)?;
        for _ in 0..count.as_i64().unwrap_or(0) {
            context.state.check_wanted()?;
            aggregator.add(call, row, context.env)?;
            if aggregator.held_bytes() > memory.group_bytes() {
                return Err(too_large(call));
            }
            if aggregator.held_bytes() > memory.spool_bytes() {
                turn.get_or_insert_with(|| context.overflow.turn_for_large_group());
            }
        }
    }
    aggregator.finish(call, context.env)
}

fn too_large(call: &AggregateCall) -> Error {
    let name = call.function.name;
    sql_error!(OutOfMemory, "out of memory")
        .with_detail(format!("A group is too large for {name} in a materialized view."))
        .with_hint("Raise --memory. The group is computed again when one of its rows changes.")
}

/// Stores a result or an error as the encoded row `(result)` or `(NULL, error)`.
fn save_outcome(outcome: Result<Datum>) -> Result<Datum> {
    let row = match outcome {
        Ok(value) => vec![value],
        Err(error) => {
            let json = serde_json::to_string(&error).map_err(|_| damaged_state())?;
            vec![Datum::Null, Datum::text(json)]
        }
    };
    let mut bytes = Vec::new();
    types::row::encode(&row, &mut bytes);
    Ok(Datum::Bytea(bytes.into()))
}

pub fn load_outcome(saved: &Datum) -> Result<Datum> {
    match types::row::decode(&mut saved.as_bytes().unwrap_or_default())?.as_slice() {
        [value] => Ok(value.clone()),
        [_, Datum::Text(json)] => {
            Err(serde_json::from_str::<Error>(json).map_err(|_| damaged_state())?)
        }
        _ => Err(damaged_state()),
    }
}
