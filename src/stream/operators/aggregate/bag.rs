//! The stored inputs of one group, for the aggregates that a running state cannot maintain, such as
//! `min` and `count(DISTINCT x)`.

use std::ops::Range;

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
use crate::stream::{ChangeRef, Group, GroupSpan, OperatorState};
use crate::types::{Datum, Row, SortOrder, key, row};

/// One group's rows in a bag, which is a table of distinct input values with their counts, in
/// ascending order.
pub struct GroupBag<'a> {
    pub plan: &'a Bag,
    pub rows: Group<ValueForms>,
}

/// The distinct values that have appeared and disappeared, in ascending order, one's columns after
/// another's. A value that is now shown in another form, such as 1.00 for 1.0, has done both.
#[derive(Default)]
pub struct Transitions {
    arrived: Row,
    departed: Row,
}

/// The scratch space of [`GroupBag::update`], which all groups share.
#[derive(Default)]
pub struct BagBuffers {
    /// The suffixes of the changes, and then the bag's new rows.
    bytes: Vec<u8>,
    keyed: Vec<Keyed>,
    /// The suffix and the row of each write, and whether the value was there before.
    writes: Vec<(Range<usize>, Option<Range<usize>>, bool)>,
}

struct Keyed {
    /// The first bytes of the suffix, which decide most comparisons.
    leading: u64,
    suffix: Range<usize>,
    change: usize,
}

impl Transitions {
    /// Gives each value of `width` columns with a count of -1 or 1.
    pub fn rows(&self, width: usize) -> impl Iterator<Item = (&[Datum], i64)> {
        let departed = self.departed.chunks(width).map(|row| (row, -1));
        departed.chain(self.arrived.chunks(width).map(|row| (row, 1)))
    }
}

impl GroupBag<'_> {
    /// Whether an input row passes the bag's filter.
    pub fn keeps(&self, row: &[Datum]) -> bool {
        self.plan.filter.is_none_or(|at| matches!(row[at], Datum::Bool(true)))
    }

    /// Applies the changes, and replaces `transitions` by their effect.
    pub fn update(
        &mut self,
        changes: &[&ChangeRef<'_>],
        (buffers, transitions): (&mut BagBuffers, &mut Transitions),
        state: &mut OperatorState<'_>,
    ) -> Result<()> {
        self.sort(changes, buffers);
        let (BagBuffers { bytes, keyed, writes }, columns) = (buffers, &self.plan.columns);
        let Transitions { arrived, departed } = transitions;
        let suffix = |keyed: &Keyed| &bytes[keyed.suffix.clone()];
        let is_equal = |a: &Keyed, b: &Keyed| a.leading == b.leading && suffix(a) == suffix(b);
        let values: Vec<_> = keyed.chunk_by(is_equal).collect();
        let mut stored = Vec::new().into_iter();
        if !self.rows.is_empty() {
            let suffixes: Vec<_> = values.iter().map(|equals| suffix(&equals[0])).collect();
            stored = self.rows.get_many(&suffixes, state)?.into_iter();
        }
        arrived.clear();
        departed.clear();
        writes.clear();
        for equals in values {
            let form = |keyed: &Keyed| {
                let row = changes[keyed.change].row;
                columns.iter().map(move |&at| &row[at])
            };
            let start = bytes.len();
            row::put_varint(ValueForms::stored_width(columns.len()) as u64, bytes);
            let (existed, exists) = match (stored.next().flatten(), equals) {
                (Some(_), _) if self.plan.is_set => continue,
                (None, [only]) if changes[only.change].count != 0 => {
                    ValueForms::encode_single(form(only), changes[only.change].count, bytes);
                    arrived.extend(form(only).cloned());
                    (false, true)
                }
                (stored, _) => {
                    let mut forms = stored.unwrap_or_default();
                    let before = forms.shown().map(<[Datum]>::to_vec);
                    equals.iter().for_each(|it| forms.add(form(it), changes[it.change].count));
                    forms.encode_values(bytes);
                    let presence = (before.is_some(), forms.shown().is_some());
                    if before.as_deref() != forms.shown() {
                        arrived.extend_from_slice(forms.shown().unwrap_or_default());
                        departed.extend(before.unwrap_or_default());
                    }
                    presence
                }
            };
            if existed || exists {
                let row = exists.then_some(start..bytes.len());
                writes.push((equals[0].suffix.clone(), row, existed));
            }
        }
        if writes.is_empty() {
            return Ok(());
        }
        let writes = writes.iter().map(|(suffix, row, existed)| {
            (&bytes[suffix.clone()], row.clone().map(|row| &bytes[row]), *existed)
        });
        self.rows.set_sorted(writes, state)
    }

    /// Fills `buffers.keyed` with the changes that the bag keeps. Equal values stay in their order.
    fn sort(&self, changes: &[&ChangeRef<'_>], BagBuffers { bytes, keyed, .. }: &mut BagBuffers) {
        bytes.clear();
        keyed.clear();
        for (place, change) in changes.iter().enumerate().filter(|(_, it)| self.keeps(it.row)) {
            let start = bytes.len();
            encode_columns(change.row, &self.plan.columns, bytes);
            keyed.push(Keyed { leading: 0, suffix: start..bytes.len(), change: place });
        }
        for keyed in keyed.iter_mut() {
            keyed.leading = (leading_bytes(&bytes[keyed.suffix.clone()]) >> 64) as u64;
        }
        let rest = |keyed: &Keyed| (&bytes[keyed.suffix.clone()], keyed.change);
        keyed.sort_unstable_by_key(|keyed| keyed.leading);
        for alike in keyed.chunk_by_mut(|a, b| a.leading == b.leading) {
            alike.sort_unstable_by(|a, b| rest(a).cmp(&rest(b)));
        }
    }

    /// Returns the group's minimum or maximum, which is the first non-NULL value in `order`. `old`
    /// is the result before `transitions`. The bag is scanned only if `old` has been removed and no
    /// better value has arrived.
    pub fn extreme(
        &self,
        old: Datum,
        order: SortOrder,
        transitions: &Transitions,
        state: &OperatorState<'_>,
    ) -> Result<Datum> {
        let mut arrivals = transitions.arrived.iter().filter(|value| !value.is_null());
        let best = if order.descending { arrivals.next_back() } else { arrivals.next() };
        if let Some(best) = best.filter(|best| old.is_null() || order.compare(best, &old).is_le()) {
            return Ok(best.clone());
        }
        if old.is_null() || !transitions.departed.contains(&old) {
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
