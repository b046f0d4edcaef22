//! Streams one side of a join against the table of the other, for every kind and either side.

use std::iter;
use std::ops::Range;
use std::rc::Rc;

use super::table::{JoinTable, encode_key};
use crate::batch::scope::Scope;
use crate::batch::{Rows, rows_from};
use crate::error::Result;
use crate::plan::{Join, JoinKind, Side};
use crate::types::{Datum, Row};

/// Tells whether the result depends on which rows of `side` have had a match.
pub fn tracks_matches(kind: JoinKind, side: Side) -> bool {
    kind.keeps_unmatched(side) || (kind == JoinKind::Semi && side == Side::Left)
}

/// The side that probes a table.
pub trait ProbeInput {
    fn next_row(
        &mut self,
        scope: &Scope,
        join: &Join,
        table: &JoinTable,
    ) -> Result<Option<ProbingRow>>;

    /// Records that the latest row has a match.
    fn note_match(&mut self) {}
}

/// A probing row, on its way along the chain of built rows that have its key.
pub struct ProbingRow {
    pub row: Row,
    /// The position of the next built row to try.
    pub candidate: Option<usize>,
    /// This is false once the row has a match, or if it has yet to probe another table.
    pub may_be_unmatched: bool,
}

/// A side that comes straight from its plan, and probes only one table.
pub struct StreamedProbeInput<'q> {
    rows: Rows<'q>,
    key: Vec<u8>,
}

impl<'q> StreamedProbeInput<'q> {
    pub fn new(rows: Rows<'q>) -> Self {
        Self { rows, key: Vec::new() }
    }
}

impl ProbeInput for StreamedProbeInput<'_> {
    #[inline]
    fn next_row(
        &mut self,
        scope: &Scope,
        join: &Join,
        table: &JoinTable,
    ) -> Result<Option<ProbingRow>> {
        let Some(row) = self.rows.next().transpose()? else { return Ok(None) };
        let can_match =
            table.has_keys() && encode_key(scope, join, table.side.other(), &row, &mut self.key)?;
        let candidate = if can_match { table.first(&self.key) } else { None };
        Ok(Some(ProbingRow { row, candidate, may_be_unmatched: true }))
    }
}

pub fn rows<'q>(
    scope: Scope<'q>,
    join: &'q Join,
    table: Rc<JoinTable>,
    input: impl ProbeInput + 'q,
) -> Rows<'q> {
    let tracked = if tracks_matches(join.kind, table.side) { table.rows.len() } else { 0 };
    let mut probe = Prober {
        scope,
        join,
        input: Some(input),
        current: None,
        matched: vec![false; tracked],
        unmatched_count: tracked,
        leftovers: 0..if join.kind.keeps_unmatched(table.side) { tracked } else { 0 },
        padded_width: padded_width(join),
        pair: Row::new(),
        table,
    };
    rows_from(move || probe.next())
}

struct Prober<'q, I> {
    scope: Scope<'q>,
    join: &'q Join,
    table: Rc<JoinTable>,
    /// The input is dropped once none of its remaining rows can change the result.
    input: Option<I>,
    current: Option<ProbingRow>,
    /// Whether each built row has had a match. It is empty unless [`tracks_matches`] holds.
    matched: Vec<bool>,
    unmatched_count: usize,
    /// After the input has ended, the built rows in this range are returned if they have no match.
    leftovers: Range<usize>,
    padded_width: usize,
    /// A buffer for the joined row that the condition reads.
    pair: Row,
}

impl<I: ProbeInput> Prober<'_, I> {
    fn next(&mut self) -> Result<Option<Row>> {
        loop {
            if let Some(current) = self.current.take()
                && let Some(row) = self.advance(current)?
            {
                return Ok(Some(row));
            }
            if let Some(input) = &mut self.input {
                self.current = input.next_row(&self.scope, self.join, &self.table)?;
            }
            if self.current.is_none() {
                self.input = None;
                return self.next_leftover();
            }
        }
    }

    /// Returns the next result that involves `current`, and puts `current` back if there may be more.
    fn advance(&mut self, mut current: ProbingRow) -> Result<Option<Row>> {
        let (kind, built) = (self.join.kind, self.table.side);
        // A semi or anti join asks only whether each left row has a match.
        let asks_of_built = !kind.gives_right() && built == Side::Left;
        while let Some(position) = current.candidate {
            self.scope.tick()?;
            current.candidate = self.table.next(position);
            if (asks_of_built && self.matched[position]) || !self.accepts(&current.row, position)? {
                continue;
            }
            current.may_be_unmatched = false;
            if let Some(input) = &mut self.input {
                input.note_match();
            }
            if let Some(matched @ false) = self.matched.get_mut(position) {
                *matched = true;
                self.unmatched_count -= 1;
            }
            if asks_of_built && self.unmatched_count == 0 {
                self.input = None;
            }
            let row = match (kind, built) {
                (JoinKind::Semi, Side::Right) => return Ok(Some(current.row)),
                (JoinKind::Anti, Side::Right) => return Ok(None),
                (JoinKind::Semi, Side::Left) => self.table.rows[position].clone(),
                (JoinKind::Anti, Side::Left) => continue,
                _ if current.candidate.is_none() => {
                    return Ok(Some(self.joined(current.row, position)));
                }
                _ => self.sides(&current.row, position).concat(),
            };
            self.current = Some(current);
            return Ok(Some(row));
        }
        let is_owed = current.may_be_unmatched && kind.keeps_unmatched(built.other());
        Ok(is_owed.then(|| padded(current.row, built.other(), self.padded_width)))
    }

    fn accepts(&mut self, row: &[Datum], position: usize) -> Result<bool> {
        let Some(condition) = &self.join.condition else { return Ok(true) };
        let mut pair = std::mem::take(&mut self.pair);
        pair.clear();
        self.sides(row, position).into_iter().for_each(|side| pair.extend_from_slice(side));
        self.pair = pair;
        condition.holds(&self.pair, &self.scope)
    }

    /// Returns the probing row and the built row at `position`, with the left side's row first.
    fn sides<'a>(&'a self, row: &'a [Datum], position: usize) -> [&'a [Datum]; 2] {
        let built = &self.table.rows[position][..];
        self.table.side.pick([built, row], [row, built])
    }

    /// Joins a probing row with its last candidate, which lets its values be moved and not copied.
    fn joined(&self, mut row: Row, position: usize) -> Row {
        let built = &self.table.rows[position];
        if self.table.side == Side::Right {
            row.extend_from_slice(built);
            return row;
        }
        let mut joined = Row::with_capacity(built.len() + row.len());
        joined.extend_from_slice(built);
        joined.append(&mut row);
        joined
    }

    fn next_leftover(&mut self) -> Result<Option<Row>> {
        self.scope.tick()?;
        let position = self.leftovers.find(|position| !self.matched[*position]);
        Ok(position.map(|position| {
            padded(self.table.rows[position].clone(), self.table.side, self.padded_width)
        }))
    }
}

/// The width to which the join pads a row without a match. It is 0 unless the join is outer.
pub fn padded_width(join: &Join) -> usize {
    let has_outer_side = matches!(join.kind, JoinKind::Left | JoinKind::Right | JoinKind::Full);
    if has_outer_side { join.left.width() + join.right.width() } else { 0 }
}

/// Adds NULLs to a row of `side`, in place of the other side's columns.
pub fn padded(mut row: Row, side: Side, width: usize) -> Row {
    let at = side.pick(row.len(), 0);
    row.splice(at..at, iter::repeat_n(Datum::Null, width.saturating_sub(row.len())));
    row
}
