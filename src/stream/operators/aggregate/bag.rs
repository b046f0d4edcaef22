//! The inputs of one group, for the aggregates that cannot do with a running state.

use std::cmp::Ordering;

use super::tally::Tally;
use crate::catalog::Vnode;
use crate::error::Result;
use crate::plan::fragment::Bag;
use crate::storage::{Direction, prefix_end};
use crate::stream::operators::arranged::encode_columns;
use crate::stream::operators::check_unfolded;
use crate::stream::{Change, State};
use crate::types::{Datum, Row, SortOrder, key};

/// One group's part of a bag: a tally for each distinct value, in ascending order.
pub struct GroupBag<'a> {
    pub plan: &'a Bag,
    pub slot: usize,
    pub vnode: Vnode,
    pub group: &'a [u8],
}

/// A distinct value that came, went or changed its form.
pub struct Transition {
    pub before: Option<Row>,
    pub after: Option<Row>,
}

impl GroupBag<'_> {
    /// Stores the changes. A group that `is_new` has nothing stored that would have to be read.
    pub fn update(
        &self,
        changes: &[&Change],
        is_new: bool,
        state: &mut State<'_>,
    ) -> Result<Vec<Transition>> {
        let Bag { columns, filter } = self.plan;
        let is_kept =
            |change: &&Change| filter.is_none_or(|at| change.row[at] == Datum::Bool(true));
        let compare = |a: &&Change, b: &&Change| {
            let mut orderings = columns.iter().map(|&at| a.row[at].compare(&b.row[at]));
            orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
        };
        let mut changes: Vec<_> = changes.iter().copied().filter(is_kept).collect();
        changes.sort_by(compare);

        let mut transitions = Vec::new();
        let (mut key, mut buffer) = (self.group.to_vec(), Row::new());
        for equals in changes.chunk_by(|a, b| compare(a, b).is_eq()) {
            key.truncate(self.group.len());
            encode_columns(&equals[0].row, columns, &mut key);
            let stored = if is_new { None } else { state.get(self.slot, self.vnode, &key)? };
            let mut tally = stored.map(|row| self.tally(row)).transpose()?.unwrap_or_default();
            let before = tally.shown().map(<[Datum]>::to_vec);
            equals.iter().for_each(|change| tally.add(&change.row, columns, change.count));
            tally.settle();
            if tally.shown().is_some() {
                buffer.clear();
                tally.append_to(&mut buffer);
                state.put(self.slot, self.vnode, &key, &buffer);
            } else if before.is_some() {
                state.delete(self.slot, self.vnode, &key);
            }
            let after = tally.into_forms().next().map(|(form, _)| form);
            if before != after {
                transitions.push(Transition { before, after });
            }
        }
        Ok(transitions)
    }

    /// The first value in `order` that is not NULL, given what it was before the transitions.
    /// Only its loss, with nothing better to replace it, costs a seek.
    pub fn extreme(
        &self,
        old: Datum,
        order: SortOrder,
        transitions: &[Transition],
        state: &State<'_>,
    ) -> Result<Datum> {
        let arrivals =
            transitions.iter().filter_map(|transition| transition.after.as_ref()?.first());
        let best = arrivals.filter(|value| !value.is_null()).min_by(|a, b| order.compare(a, b));
        if let Some(best) = best.filter(|best| old.is_null() || order.compare(best, &old).is_le()) {
            return Ok(best.clone());
        }
        let was_old = |transition: &Transition| transition.before.iter().any(|row| row[0] == old);
        if old.is_null() || !transitions.iter().any(was_old) {
            return Ok(old);
        }
        // Starting from the old extreme spares the tombstones of those before it.
        let mut at = self.group.to_vec();
        key::encode(&old, SortOrder::default(), &mut at);
        let end = prefix_end(self.group);
        let (from, to, direction) = if order.descending {
            (self.group, Some(at.as_slice()), Direction::Backward)
        } else {
            (at.as_slice(), end.as_deref(), Direction::Forward)
        };
        let next = state.scan(self.slot, self.vnode, from, to, direction).next().transpose()?;
        Ok(next.and_then(|(_, row)| row.into_iter().next()).unwrap_or_default())
    }

    /// All the rows, with their counts.
    pub fn read(&self, state: &State<'_>) -> Result<Vec<(Row, i64)>> {
        let mut rows = Vec::new();
        for entry in state.scan_prefix(self.slot, self.vnode, self.group) {
            rows.extend(self.tally(entry?.1)?.into_forms());
        }
        let total = rows.iter().fold(0i64, |total, (_, count)| total.saturating_add(*count));
        check_unfolded(total, "a group")?;
        Ok(rows)
    }

    fn tally(&self, mut stored: Row) -> Result<Tally> {
        Tally::take_from(&mut stored, self.plan.columns.len())
    }
}
