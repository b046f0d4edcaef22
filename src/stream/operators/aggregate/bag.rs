//! The inputs of one group, for the aggregates that cannot do with a running state.

use super::tally::Tally;
use crate::error::Result;
use crate::expr::Spool;
use crate::format::{Bytes, leading_bytes};
use crate::plan::fragment::Bag;
use crate::spill::SpoolFile;
use crate::storage::Direction;
use crate::stream::operators::arranged::encode_columns;
use crate::stream::operators::check_unfolded;
use crate::stream::{Change, Group, GroupSpan, State};
use crate::types::{Datum, Row, SortOrder, key};

/// One group's part of a bag: a tally for each distinct value, in ascending order.
pub struct GroupBag<'a> {
    pub plan: &'a Bag,
    pub rows: Group,
}

/// A distinct value that came, went or changed its form.
pub struct Transition {
    pub before: Option<Row>,
    pub after: Option<Row>,
}

impl GroupBag<'_> {
    pub fn update(
        &mut self,
        changes: &[&Change],
        state: &mut State<'_>,
    ) -> Result<Vec<Transition>> {
        let Bag { columns, filter } = self.plan;
        let (mut keys, mut keyed) = (Vec::new(), Vec::with_capacity(changes.len()));
        for change in changes {
            if filter.is_none_or(|at| change.row[at] == Datum::Bool(true)) {
                let start = keys.len();
                encode_columns(&change.row, columns, &mut keys);
                keyed.push((leading_bytes(&keys[start..]), start..keys.len(), *change));
            }
        }
        let mut keyed: Vec<_> = keyed
            .into_iter()
            .map(|(leading, key, change)| ((leading, &keys[key]), change))
            .collect();
        keyed.sort_by_key(|(key, _)| *key);
        let values = || keyed.chunk_by(|a, b| a.0 == b.0);
        let suffixes: Vec<_> = values().map(|equals| equals[0].0.1).collect();
        let stored = self.rows.get_many(&suffixes, state)?;

        let (mut transitions, mut buffer) = (Vec::with_capacity(suffixes.len()), Vec::new());
        for ((equals, suffix), stored) in values().zip(suffixes.iter()).zip(stored) {
            let mut tally = stored.map(|row| self.tally(row)).transpose()?.unwrap_or_default();
            let before = tally.shown().map(<[Datum]>::to_vec);
            equals.iter().for_each(|(_, change)| tally.add(&change.row, columns, change.count));
            tally.settle();
            buffer.clear();
            tally.encode_after(&[], &mut buffer);
            let row = tally.shown().map(|_| Bytes::from_slice(&buffer));
            self.rows.set_encoded(suffix, row, before.is_some(), state);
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
        let mut at = Vec::new();
        key::encode(&old, SortOrder::default(), &mut at);
        let (span, direction) = if order.descending {
            (GroupSpan { from: Vec::new(), to: Some(at) }, Direction::Backward)
        } else {
            (GroupSpan { from: at, to: None }, Direction::Forward)
        };
        let next = self.rows.scan(&span, direction, state).next().transpose()?;
        Ok(next.and_then(|(_, row)| row.into_iter().next()).unwrap_or_default())
    }

    /// All the rows, each followed by its count.
    pub fn read<'d>(&self, disk: &'d SpoolFile, state: &State<'_>) -> Result<Spool<'d>> {
        let (mut rows, mut total) = (Spool::new(Some(disk)), 0i64);
        for entry in self.rows.scan(&GroupSpan::default(), Direction::Forward, state) {
            for (form, count) in self.tally(entry?.1)?.into_forms() {
                total = total.saturating_add(count);
                rows.push(form.into_iter().chain([Datum::Int8(count)]))?;
            }
        }
        check_unfolded(total, "a group")?;
        Ok(rows)
    }

    fn tally(&self, mut stored: Row) -> Result<Tally> {
        Tally::take_from(&mut stored, self.plan.columns.len())
    }
}
