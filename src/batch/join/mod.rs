//! Joins. One side is *built* into a hash table, and the other *probes* it. Without keys every row
//! falls into one bucket, which makes it a nested loop.
//!
//! Estimates of size are often wrong, so the choices that depend on them are made here, from the
//! rows themselves:
//!
//! - Both sides are read in step, and the one that ends first is built. If neither fits in
//!   memory, both are spilled for a [`grace`] hash join.
//! - If the plan offers a lookup and the other side ends soon enough, only the rows with that
//!   side's keys are read.
//! - Once one side has ended, the scans of large tables on the other side skip the rows whose keys
//!   it lacks ([`pushdown`]).
//! - A join that runs again and again, in a subquery or a recursion, keeps the table of a side that
//!   does not change. That makes a correlated subquery linear even without an index.

mod grace;
mod kept;
mod probe;
mod pushdown;
mod table;

use std::rc::Rc;

pub use kept::KeptTables;

use super::memory::{Reservation, held_bytes};
use super::scope::{Binding, Scope};
use super::{Rows, no_rows};
use crate::error::{Error, Result};
use crate::plan::{Join, JoinLookup, Lookup, Plan, Scan, Side};
use crate::types::{Datum, Row};
use probe::StreamedProbeInput;
use pushdown::Pushdown;
use table::JoinTable;

/// A right side of up to this many rows is built whatever the left's size, so that small joins
/// keep the left side's order.
const HEAD_START_ROWS: usize = 1024;

pub fn open<'q>(scope: Scope<'q>, join: &'q Join) -> Result<Rows<'q>> {
    let kept_side = kept::side_to_keep(&scope, join);
    let pushdown = kept_side.map_or_else(|| Pushdown::new(&scope, join), |_| Pushdown::default());
    let last_side = pushdown.last_side().or(join.lookup.as_ref().map(|it| it.side)).or(kept_side);
    let first_side = last_side.map_or(Side::Left, Side::other);
    let mut first = JoinInput::open(&pushdown.bind(&scope, first_side), join, first_side)?;
    first.read_ahead(1)?;
    if first.leaves_no_result(join) {
        return Ok(no_rows());
    }

    let lookup = join.lookup.as_ref().filter(|lookup| lookup.side != first_side);
    let lookup_rows = lookup.map_or(0, |lookup| lookup.max_rows.saturating_add(1));
    let has_ended = first.read_ahead(lookup_rows.max(pushdown.head_start(first_side.other())))?;
    pushdown.publish(&scope, join, &first)?;
    let second_scope = pushdown.bind(&scope, first_side.other());
    let mut second = if let Some(lookup) = lookup
        && has_ended
        && first.buffer.len() < lookup_rows
        && let scan = scan_of(join, lookup)?
        && !pushdown.beats_lookup(&scope, scan, first.buffer.len() as f64 / lookup_rows as f64)
    {
        let narrowed = narrowing(&scope, join, (lookup, scan), &first.buffer)?;
        let mut narrowed = second_scope.with(narrowed);
        for branch in &lookup.branches {
            let scan = scan_of(join, branch)?;
            narrowed = narrowed.with(narrowing(&scope, join, (branch, scan), &first.buffer)?);
        }
        JoinInput::open(&narrowed, join, lookup.side)?
    } else if kept_side == Some(first_side.other())
        && let Some(table) = kept::table(&scope, join, first_side.other())?
    {
        return Ok(probe::rows(scope, join, table, StreamedProbeInput::new(first.into_rows())));
    } else {
        JoinInput::open(&second_scope, join, first_side.other())?
    };

    let (left, right) = match first_side {
        Side::Left => (&mut first, &mut second),
        Side::Right => (&mut second, &mut first),
    };
    let (build, probe) = match smaller_side(left, right)? {
        Some(side) if side == first_side => (first, second),
        Some(_) => (second, first),
        None => return grace::rows(scope, join, [first, second]),
    };
    if build.leaves_no_result(join) {
        return Ok(no_rows());
    }
    if probe.rest.is_some() {
        pushdown.publish(&scope, join, &build)?;
    }
    match JoinTable::build(&scope, join, build)? {
        Ok(table) => {
            Ok(probe::rows(scope, join, Rc::new(table), StreamedProbeInput::new(probe.into_rows())))
        }
        Err(build) => grace::rows(scope, join, [build, probe]),
    }
}

/// Reads both sides in step until one has ended. Returns None if memory runs out for both first.
fn smaller_side(left: &mut JoinInput, right: &mut JoinInput) -> Result<Option<Side>> {
    let mut rows = HEAD_START_ROWS;
    while !(left.is_full && right.is_full) {
        if right.read_ahead(rows)? {
            return Ok(Some(Side::Right));
        }
        if left.read_ahead(rows)? {
            return Ok(Some(Side::Left));
        }
        rows += HEAD_START_ROWS;
    }
    Ok(None)
}

fn scan_of<'q>(join: &'q Join, lookup: &JoinLookup) -> Result<&'q Scan> {
    match lookup.path.iter().fold(join.input(lookup.side), |plan, input| plan.inputs()[*input]) {
        Plan::Scan(scan) => Ok(scan),
        _ => Err(Error::internal("a join's lookup does not lead to a scan")),
    }
}

/// Limits the lookup's scan to the keys of `rows`, which are all the rows of the other side.
fn narrowing<'q>(
    scope: &Scope<'q>,
    join: &'q Join,
    (lookup, scan): (&JoinLookup, &'q Scan),
    rows: &[Row],
) -> Result<Binding<'q>> {
    let mut prefixes = Vec::with_capacity(rows.len());
    for row in rows {
        let exprs = lookup.keys.iter().map(|key| join.keys[*key].expr(lookup.side.other()));
        let prefix = exprs.map(|expr| expr.eval(row, scope)).collect::<Result<Row>>()?;
        if !prefix.iter().any(Datum::is_null) {
            prefixes.push(prefix);
        }
    }
    Ok(Binding::Narrowed { scan, lookup: Lookup::new(lookup.index, prefixes).into() })
}

/// One side of a join, with the rows that were read ahead to learn its size.
struct JoinInput<'q> {
    side: Side,
    buffer: Vec<Row>,
    /// The rows after the buffer, or None once the side has ended.
    rest: Option<Rows<'q>>,
    /// Memory was refused for the last row in the buffer, so no more are read ahead.
    is_full: bool,
    memory: Reservation,
}

impl<'q> JoinInput<'q> {
    fn open(scope: &Scope<'q>, join: &'q Join, side: Side) -> Result<Self> {
        let rest = Some(scope.open(join.input(side))?);
        Ok(Self { side, buffer: Vec::new(), rest, is_full: false, memory: scope.reserve() })
    }

    /// Fills the buffer to `rows` as far as memory allows, and tells whether the side has ended.
    fn read_ahead(&mut self, rows: usize) -> Result<bool> {
        while self.buffer.len() < rows
            && !self.is_full
            && let Some(rest) = &mut self.rest
        {
            match rest.next().transpose()? {
                Some(row) => {
                    self.is_full = !self.memory.try_hold_bytes(held_bytes(&row));
                    self.buffer.push(row);
                }
                None => self.rest = None,
            }
        }
        Ok(self.rest.is_none())
    }

    fn leaves_no_result(&self, join: &Join) -> bool {
        self.rest.is_none()
            && self.buffer.is_empty()
            && !join.kind.keeps_unmatched(self.side.other())
    }

    fn into_rows(self) -> Rows<'q> {
        Box::new(self.buffer.into_iter().map(Ok).chain(self.rest.unwrap_or_else(no_rows)))
    }
}
