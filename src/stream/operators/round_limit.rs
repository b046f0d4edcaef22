//! Ends a recursion that would not end by itself.
//!
//! The operator knows the size of each round. While a round is larger than its number allows, the
//! view holds an error, and the changes to that round are stored here and not passed on. When the
//! round shrinks again, the error is retracted and the stored changes go on, so the recursion
//! continues from where it was stopped.
//!
//! What lies beyond a stopped round may be outdated. No reader can see that, because the rounds
//! before the first stopped one are exact, and so the error is real.

use super::arranged::{Arranged, KeyColumns, NetChange};
use super::only_input;
use crate::catalog::Vnode;
use crate::error::{Error, Result, sql_error};
use crate::format::prefix_end;
use crate::limits::{MAX_ROUND_ROWS, RECURSION_BUDGET, ROUND_ROW_BYTES};
use crate::storage::Direction;
use crate::stream::state::{EncodeAs, StateRow, StateTable, damaged_state};
use crate::stream::{Cause, Change, Operator, TurnContext};
use crate::types::{Datum, Row, row};

/// The size of each round that has rows, as a count without a row.
const SIZES: &StateTable<Counted> = &StateTable::new(0, ());
/// The net changes to the rounds that are stopped.
const HELD: &StateTable<Counted> = &StateTable::new(1, ());
const RELEASED_AT_ONCE: usize = 1024;

pub struct RoundLimit {
    pub column: usize,
}

/// A row with a count, which is not zero but may be negative.
struct Counted<R = Row>(R, i64);

impl StateRow for Counted {
    type Shape = ();

    fn decode(mut stored: Row, (): ()) -> Result<Self> {
        let count = stored.pop().and_then(|count| count.as_i64()).ok_or_else(damaged_state)?;
        Ok(Self(stored, count))
    }
}

impl EncodeAs<Counted> for Counted<&[Datum]> {
    fn encode(&self, out: &mut Vec<u8>) {
        row::encode_parts(&[self.0, &[Datum::Int8(self.1)]], out);
    }
}

impl Operator for RoundLimit {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        let changes = only_input(inputs);
        let all: Vec<_> = (0..changes.first().map_or(0, |change| change.row.len())).collect();
        let changes =
            Arranged::new(changes, &KeyColumns { group: &[self.column], order: &[], rest: &all });
        changes.groups(&changes.entries).try_for_each(|it| self.apply_round(&changes, it, context))
    }
}

impl RoundLimit {
    fn apply_round(
        &self,
        changes: &Arranged,
        entries: &[NetChange],
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (vnode, key) = (entries[0].vnode, changes.group_key(&entries[0]));
        let number = entries[0].row[self.column].as_i64().ok_or_else(damaged_state)?;
        let added = entries.iter().fold(0i64, |size, entry| {
            let weight = 1 + changes.suffix(entry).len() / ROUND_ROW_BYTES;
            size.wrapping_add(entry.count.wrapping_mul(weight as i64))
        });
        let before = add(SIZES, (vnode, key), Counted(&[], added), context)?;
        // The seed is as large as it is, and cannot be endless.
        let is_over = |size: i64| number > 0 && !(0..=most_rows(number)).contains(&size);
        let (was_stopped, is_stopped) = (is_over(before), is_over(before.wrapping_add(added)));

        for entry in entries {
            if was_stopped || is_stopped {
                add(HELD, (vnode, changes.key(entry)), Counted(&entry.row, entry.count), context)?;
            } else {
                context.emit(vnode, &entry.row, entry.count);
            }
        }
        if was_stopped != is_stopped {
            context.fail(endless(number), Cause::Group(key), if is_stopped { 1 } else { -1 });
        }
        if was_stopped && !is_stopped { release(vnode, key, context) } else { Ok(()) }
    }
}

/// Adds to the count under a key, and returns the count that was there.
fn add(
    table: &StateTable<Counted>,
    (vnode, key): (Vnode, &[u8]),
    Counted(row, added): Counted<&[Datum]>,
    context: &mut TurnContext<'_>,
) -> Result<i64> {
    let before = context.state.get(table, vnode, key)?.map_or(0, |stored| stored.1);
    let after = Some(Counted(row, before.wrapping_add(added))).filter(|after| after.1 != 0);
    context.state.set(table, vnode, key, after.as_ref());
    Ok(before)
}

fn release(vnode: Vnode, round: &[u8], context: &mut TurnContext<'_>) -> Result<()> {
    let (mut from, end) = (round.to_vec(), prefix_end(round));
    loop {
        let held = context.state.scan(HELD, vnode, &from, end.as_deref(), Direction::Forward);
        let held = held.take(RELEASED_AT_ONCE).collect::<Result<Vec<_>>>()?;
        if held.is_empty() {
            return Ok(());
        }
        for (key, Counted(row, count)) in held {
            context.emit(vnode, &row, count);
            context.state.set(HELD, vnode, &key, None::<&Counted<&[Datum]>>);
            from = key;
        }
        context.relieve()?;
    }
}

fn most_rows(round: i64) -> i64 {
    (RECURSION_BUDGET / round.saturating_mul(round)).min(MAX_ROUND_ROWS)
}

fn endless(round: i64) -> Error {
    let excess = match most_rows(round) {
        0 => format!("it has run for {} rounds", round - 1),
        most => format!("round {round} has more than {most} rows"),
    };
    sql_error!(ProgramLimitExceeded, "recursive query does not end: {excess}").with_hint(
        "Look for a cycle in the data. UNION, or a check of the path so far, stops at one.",
    )
}
