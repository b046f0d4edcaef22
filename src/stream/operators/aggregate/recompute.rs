//! The aggregates that must be recomputed from all of a group's rows after each change, such as
//! `array_agg`.
//!
//! The result or error is stored, so that exactly the same one is retracted later. Computing it
//! again might not give the same outcome, as after an out-of-memory error.

use crate::error::{Error, Result, sql_error};
use crate::expr::{AggregateCall, Spool};
use crate::stream::TurnContext;
use crate::stream::operators::counted_row::CountedRow;
use crate::stream::operators::unless_of_disk;
use crate::stream::state::damaged_state;
use crate::types::{self, Datum};

/// A call's result for one group, or the error that the call raised.
pub struct Recomputed(pub Result<Datum>);

impl Recomputed {
    /// Computes a call over `rows`, which have the columns of a [`CountedRow`].
    pub fn over(call: &AggregateCall, rows: &Spool<'_>, context: &TurnContext<'_>) -> Result<Self> {
        unless_of_disk(aggregate(call, rows, context)).map(Self)
    }

    /// Returns the call's saved state, which is a `bytea` of the row `(result)` or `(NULL, error)`.
    pub fn save(self) -> Datum {
        self.save_with(&[])
    }

    /// Does what [`Self::save`] does, and appends the caller's own bytes.
    pub fn save_with(self, notes: &[u8]) -> Datum {
        let row = match self.0 {
            Ok(value) => vec![value],
            Err(error) => {
                let json = serde_json::to_string(&error).expect("an error is plain data");
                vec![Datum::Null, Datum::text(json)]
            }
        };
        let mut bytes = Vec::new();
        types::row::encode(&row, &mut bytes);
        bytes.extend_from_slice(notes);
        Datum::Bytea(bytes.into())
    }

    /// Returns the bytes that were given to [`Self::save_with`].
    pub fn notes(saved: &Datum) -> Result<&[u8]> {
        let mut bytes = saved.as_bytes().ok_or_else(damaged_state)?;
        types::row::decode(&mut bytes)?;
        Ok(bytes)
    }

    pub fn load(saved: &Datum) -> Result<Self> {
        match types::row::decode(&mut saved.as_bytes().ok_or_else(damaged_state)?)?.as_slice() {
            [value] => Ok(Self(Ok(value.clone()))),
            [Datum::Null, Datum::Text(json)] => {
                Ok(Self(Err(serde_json::from_str(json).map_err(|_| damaged_state())?)))
            }
            _ => Err(damaged_state()),
        }
    }
}

fn aggregate(call: &AggregateCall, rows: &Spool<'_>, context: &TurnContext<'_>) -> Result<Datum> {
    let (memory, mut turn) = (context.overflow.memory(), None);
    let mut aggregator = call.start();
    for at in 0..rows.len() {
        let columns = rows.get(at)?;
        let CountedRow { row, count } = CountedRow::from_columns(&columns)?;
        for _ in 0..count {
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
