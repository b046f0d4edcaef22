//! The stored inputs of one group, for the aggregates that a running state cannot maintain, such as
//! `min` and `count(DISTINCT x)`.

use super::forms::ValueForms;
use crate::error::Result;
use crate::expr::Spool;
use crate::format::leading_bytes;
use crate::plan::fragment::Bag;
use crate::spill::SpoolFile;
use crate::storage::Direction;
use crate::stream::operators::arranged::encode_columns;
use crate::stream::operators::check_unfolded;
use crate::stream::operators::counted_row::{CountedRow, checked_copies};
use crate::stream::{Change, Group, GroupSpan, OperatorState};
use crate::types::{Datum, Row, SortOrder, key};

/// One group's rows in a bag, which is a table of distinct input values with their counts, in
/// ascending order.
pub struct GroupBag<'a> {
    pub plan: &'a Bag,
    pub rows: Group<ValueForms>,
}

/// A distinct value that has appeared, has disappeared, or is now shown in another form, such as
/// 1.00 for 1.0.
pub struct Transition {
    pub before: Option<Row>,
    pub after: Option<Row>,
}

impl GroupBag<'_> {
    /// Whether an input row passes the bag's filter.
    pub fn keeps(&self, row: &[Datum]) -> bool {
        self.plan.filter.is_none_or(|at| row[at] == Datum::Bool(true))
    }

    pub fn update(
        &mut self,
        changes: &[&Change],
        state: &mut OperatorState<'_>,
    ) -> Result<Vec<Transition>> {
        let columns = &self.plan.columns;
        let (mut keys, mut keyed) = (Vec::new(), Vec::with_capacity(changes.len()));
        for change in changes {
            if self.keeps(&change.row) {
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

        let mut transitions = Vec::with_capacity(suffixes.len());
        for ((equals, suffix), stored) in values().zip(suffixes.iter()).zip(stored) {
            if self.plan.is_set && stored.is_some() {
                continue;
            }
            let mut forms = stored.unwrap_or_default();
            let before = forms.shown().map(<[Datum]>::to_vec);
            equals.iter().for_each(|(_, change)| forms.add(&change.row, columns, change.count));
            forms.settle();
            self.rows.set(suffix, forms.shown().map(|_| &forms), before.is_some(), state)?;
            let after = forms.into_forms().next().map(|(form, _)| form);
            if before != after {
                transitions.push(Transition { before, after });
            }
        }
        Ok(transitions)
    }

    /// Returns the group's minimum or maximum, which is the first non-NULL value in `order`. `old`
    /// is the result before `transitions`. The bag is scanned only if `old` has been removed and no
    /// better value has arrived.
    pub fn extreme(
        &self,
        old: Datum,
        order: SortOrder,
        transitions: &[Transition],
        state: &OperatorState<'_>,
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
        // The scan starts at the old extreme, to skip the tombstones of earlier extremes.
        let mut at = Vec::new();
        key::encode(&old, SortOrder::default(), &mut at);
        let (span, direction) = if order.descending {
            (GroupSpan { from: Vec::new(), to: Some(at) }, Direction::Backward)
        } else {
            (GroupSpan { from: at, to: None }, Direction::Forward)
        };
        let next = self.rows.scan(&span, direction, state).next().transpose()?;
        Ok(next.and_then(|(_, forms)| forms.shown()?.first().cloned()).unwrap_or(Datum::Null))
    }

    /// Reads all the group's rows into a spool. Each has the columns of a [`CountedRow`].
    pub fn read<'d>(&self, disk: &'d SpoolFile, state: &OperatorState<'_>) -> Result<Spool<'d>> {
        let (mut rows, mut total) = (Spool::new(Some(disk)), 0i64);
        for entry in self.rows.scan(&GroupSpan::default(), Direction::Forward, state) {
            for (row, count) in entry?.1.into_forms() {
                checked_copies(count)?;
                total = total.saturating_add(count);
                rows.push(CountedRow { row, count }.into_columns())?;
            }
        }
        check_unfolded(total, "a group")?;
        Ok(rows)
    }
}
