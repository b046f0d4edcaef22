//! Streams one side of a join against the table of the other, for every kind and either side.

use std::iter;
use std::ops::Range;
use std::rc::Rc;

use super::table::Table;
use crate::batch::scope::Scope;
use crate::batch::{Rows, rows_from};
use crate::error::Result;
use crate::plan::{Join, JoinKind, Side};
use crate::types::{Datum, Row};

/// Whether the result depends on which rows of a built `side` have had a match.
pub fn tracks_matches(kind: JoinKind, side: Side) -> bool {
    kind.keeps_unmatched(side) || (kind == JoinKind::Semi && side == Side::Left)
}

pub fn rows<'q>(scope: Scope<'q>, join: &'q Join, table: Rc<Table>, input: Rows<'q>) -> Rows<'q> {
    let tracked = if tracks_matches(join.kind, table.side) { table.rows.len() } else { 0 };
    let has_outer_side = matches!(join.kind, JoinKind::Left | JoinKind::Right | JoinKind::Full);
    let mut probe = Probe {
        scope,
        join,
        input: Some(input),
        current: None,
        matched: vec![false; tracked],
        unmatched_count: tracked,
        leftovers: 0..if join.kind.keeps_unmatched(table.side) { tracked } else { 0 },
        padded_width: if has_outer_side { join.left.width() + join.right.width() } else { 0 },
        key: Vec::new(),
        pair: Row::new(),
        table,
    };
    rows_from(move || probe.next())
}

struct Probe<'q> {
    scope: Scope<'q>,
    join: &'q Join,
    table: Rc<Table>,
    /// None once no further row of it can matter.
    input: Option<Rows<'q>>,
    current: Option<Current>,
    /// By built row, if [`tracks_matches`].
    matched: Vec<bool>,
    unmatched_count: usize,
    /// The built rows still to be looked at for a lack of matches, after the input has ended.
    leftovers: Range<usize>,
    padded_width: usize,
    key: Vec<u8>,
    /// Scratch space for the row that the condition reads.
    pair: Row,
}

/// A probing row, part of the way along its chain.
struct Current {
    row: Row,
    candidate: Option<usize>,
    has_match: bool,
}

impl Probe<'_> {
    fn next(&mut self) -> Result<Option<Row>> {
        loop {
            if let Some(current) = self.current.take()
                && let Some(row) = self.advance(current)?
            {
                return Ok(Some(row));
            }
            let Some(row) = self.input.as_mut().and_then(Iterator::next).transpose()? else {
                self.input = None;
                return self.next_leftover();
            };
            let candidate = self.table.first(&self.scope, self.join, &row, &mut self.key)?;
            self.current = Some(Current { row, candidate, has_match: false });
        }
    }

    /// The next result that involves `current`, which is put back if there may be more.
    fn advance(&mut self, mut current: Current) -> Result<Option<Row>> {
        let (kind, built) = (self.join.kind, self.table.side);
        // A semi or anti join asks only whether each left row has a match.
        let asks_of_built = !kind.gives_right() && built == Side::Left;
        while let Some(position) = current.candidate {
            self.scope.tick()?;
            current.candidate = self.table.next(position);
            if (asks_of_built && self.matched[position]) || !self.accepts(&current.row, position)? {
                continue;
            }
            current.has_match = true;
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
        let is_owed = !current.has_match && kind.keeps_unmatched(built.other());
        Ok(is_owed.then(|| self.padded(current.row, built.other())))
    }

    fn accepts(&mut self, row: &[Datum], position: usize) -> Result<bool> {
        let Some(condition) = &self.join.condition else { return Ok(true) };
        let mut pair = std::mem::take(&mut self.pair);
        pair.clear();
        self.sides(row, position).into_iter().for_each(|side| pair.extend_from_slice(side));
        self.pair = pair;
        condition.holds(&self.pair, &self.scope)
    }

    /// Left, then right.
    fn sides<'a>(&'a self, row: &'a [Datum], position: usize) -> [&'a [Datum]; 2] {
        let built = &self.table.rows[position][..];
        self.table.side.pick([built, row], [row, built])
    }

    /// Moves the probing row's values rather than copying them.
    fn joined(&self, mut row: Row, position: usize) -> Row {
        let at = self.table.side.pick(0, row.len());
        row.splice(at..at, self.table.rows[position].iter().cloned());
        row
    }

    fn padded(&self, mut row: Row, side: Side) -> Row {
        let at = side.pick(row.len(), 0);
        row.splice(
            at..at,
            iter::repeat_n(Datum::Null, self.padded_width.saturating_sub(row.len())),
        );
        row
    }

    fn next_leftover(&mut self) -> Result<Option<Row>> {
        self.scope.tick()?;
        let position = self.leftovers.find(|position| !self.matched[*position]);
        Ok(position.map(|position| self.padded(self.table.rows[position].clone(), self.table.side)))
    }
}
