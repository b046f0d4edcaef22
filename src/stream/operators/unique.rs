//! Finds the duplicates in a unique index on a materialized view.
//!
//! No write can be refused on a view's behalf, so a duplicated key is an error that the index holds
//! until the key has at most one row again.

use std::collections::BTreeMap;

use super::counted_row::CountedRow;
use super::{ONLY_VNODE, only_input};
use crate::error::{Error, Result, sql_error};
use crate::plan::fragment::UniquePlan;
use crate::stream::state::StateTable;
use crate::stream::{Cause, Change, Operator, TurnContext};
use crate::types::{Datum, TimeZone, key};

/// The values of each key, with its number of rows. Equal values may print differently (1.0 and
/// 1.00), so the first ones are kept, and an error is retracted with the words that it had.
const KEYS: &StateTable<CountedRow> = &StateTable::new(0, ());

pub struct UniqueOperator(pub UniquePlan);

impl Operator for UniqueOperator {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        let mut changed = BTreeMap::new();
        for Change { vnode, mut row, count } in only_input(inputs) {
            context.emit(vnode, &row, count);
            row.truncate(self.0.labels.len());
            if self.0.nulls_collide || !row.iter().any(Datum::is_null) {
                let mut encoded = Vec::new();
                key::encode_all(row.iter(), &mut encoded);
                changed.entry(encoded).or_insert(CountedRow { row, count: 0 }).count += count;
            }
        }
        changed.retain(|_, change| change.count != 0);
        let keys: Vec<_> = changed.keys().map(Vec::as_slice).collect();
        let stored = context.state.get_many(KEYS, ONLY_VNODE, &keys)?;
        for ((key, change), stored) in changed.iter().zip(&stored) {
            let (values, before) =
                stored.as_ref().map_or((&change.row, 0), |it| (&it.row, it.count));
            let after = before + change.count;
            let remaining = CountedRow::remaining(values, after)?;
            context.state.set(KEYS, ONLY_VNODE, key, remaining.as_ref());
            let errors = i64::from(after > 1) - i64::from(before > 1);
            if errors != 0 {
                let error = self.duplicate(values, context.env.time_zone());
                context.fail(error, Cause::Group(key), errors);
            }
        }
        Ok(())
    }
}

impl UniqueOperator {
    /// The error is worded for CREATE INDEX. A reader of the view gets another message.
    fn duplicate(&self, values: &[Datum], zone: &TimeZone) -> Error {
        let shown =
            |value: &Datum| if value.is_null() { "null".into() } else { value.to_text(zone) };
        let values: Vec<_> = values.iter().map(shown).collect();
        let (labels, values) = (self.0.labels.join(", "), values.join(", "));
        sql_error!(UniqueViolation, "could not create unique index \"{}\"", self.0.index)
            .with_detail(format!("Key ({labels})=({values}) is duplicated."))
    }
}
