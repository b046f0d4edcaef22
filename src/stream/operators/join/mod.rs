//! Joins of every kind.
//!
//! Both sides are stored by the join key. The right side's changes meet the left side as it was,
//! and are stored; then the left side's changes meet the right side as it now is. Every pair is
//! thereby counted once, even when both of its rows change in one piece.
//!
//! Outer, semi and anti joins must also know which rows have no partner. Such a row is stored
//! with its number of partners, and appears or disappears when that number leaves or reaches zero.
//!
//! Counts multiply here, and wrap rather than overflow: a retraction then still cancels exactly.

mod probe;
mod side_row;
mod widths;

use super::arranged::{Arranged, KeyColumns, NetChange};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::Bytes;
use crate::plan::JoinKind;
use crate::plan::fragment::JoinPlan;
use crate::stream::state::GroupTable;
use crate::stream::{Cause, Change, Group, GroupSpan, Operator, OperatorState, TurnContext};
use crate::types::{Datum, Row, SortOrder};
use side_row::{SideRow, SideShape};
use widths::{WIDTHS, Widths};

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub struct JoinOperator(pub JoinPlan);

/// A stored row of the other side, which the changes may match.
struct Candidate {
    suffix: Bytes,
    row: Row,
    count: i64,
    partners_before: i64,
    partners: i64,
}

impl From<(Bytes, SideRow)> for Candidate {
    fn from((suffix, SideRow { row, partners, count }): (Bytes, SideRow)) -> Self {
        // On a side that does not count partners, both numbers stay at zero.
        let partners = partners.unwrap_or(0);
        Self { suffix, row, count, partners_before: partners, partners }
    }
}

/// A change to one side, which is about to be matched against the other side's rows.
struct Arrival<'a> {
    entry: &'a NetChange,
    suffix: &'a [u8],
    existed: bool,
    /// The row's copies once the change is applied.
    count: i64,
    /// What the change adds to the partners of each row that it matches.
    weight: i64,
}

impl Operator for JoinOperator {
    fn apply(&self, mut inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        for port in [RIGHT, LEFT] {
            self.absorb(port, std::mem::take(&mut inputs[port]), context)?;
        }
        Ok(())
    }
}

impl JoinOperator {
    fn absorb(
        &self,
        port: usize,
        mut changes: Vec<Change>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        // A row that can never match needs no state.
        for change in changes.extract_if(.., |change| !self.can_match(port, &change.row)) {
            self.emit_alone(port, change.vnode, &change.row, change.count, 0, context);
        }
        let side = &self.0.sides[port];
        let order = side.band.as_ref().map(|band| (band.column, SortOrder::default()));
        let key_columns =
            KeyColumns { group: &side.key, order: order.as_slice(), rest: &side.rest };
        let changes = Arranged::new(changes, &key_columns);
        for entries in changes.entries.chunk_by(|a, b| a.vnode == b.vnode) {
            self.absorb_vnode(port, &changes, entries, context)?;
        }
        Ok(())
    }

    fn can_match(&self, port: usize, row: &[Datum]) -> bool {
        let (side, other) = (&self.0.sides[port], &self.0.sides[1 - port]);
        let keys = side.key.iter().zip(&self.0.nulls_match).filter(|(_, matches)| !**matches);
        let bounds = other.band.iter().flat_map(|band| {
            band.lower.iter().chain(&band.upper).filter(|bound| !band.open.contains(bound))
        });
        let mut compared = keys.map(|(column, _)| column).chain(bounds);
        compared.all(|&column| !row[column].is_null())
    }

    fn absorb_vnode(
        &self,
        port: usize,
        changes: &Arranged,
        entries: &[NetChange],
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (vnode, side, state) = (entries[0].vnode, &self.0.sides[port], &mut context.state);
        let runs: Vec<_> = changes.groups(entries).collect();
        let keys: Vec<_> = runs.iter().map(|run| changes.group_key(&run[0])).collect();
        let (own_table, other_table) = (self.table(port), self.table(1 - port));
        let own = if side.is_unique && side.band.is_none() && side.rest.is_empty() {
            keys.iter().map(|key| state.empty_group(&own_table, vnode, key)).collect()
        } else {
            state.groups(&own_table, vnode, &keys)?
        };
        let others = state.groups(&other_table, vnode, &keys)?;
        let mut own_widths = self.widths(port, vnode, &keys, state)?.into_iter();
        let mut other_widths = self.widths(1 - port, vnode, &keys, state)?.into_iter();
        for (((run, key), mut own), mut other) in runs.into_iter().zip(keys).zip(own).zip(others) {
            let arrivals = self.arrivals(port, changes, run, &own, &context.state)?;
            let widths = other_widths.next().flatten().unwrap_or_default();
            self.absorb_key(port, &arrivals, (&mut own, &mut other), &widths, context)?;
            if let Some((band, widths)) = side.band.as_ref().zip(own_widths.next()) {
                let mut widths = widths.unwrap_or_default();
                widths.update(band.column, &arrivals)?;
                let widths = Some(&widths).filter(|widths| !widths.0.is_empty());
                context.state.set(WIDTHS, vnode, &Widths::key(port, key), widths);
            }
            own.save(&mut context.state);
            other.save(&mut context.state);
        }
        Ok(())
    }

    /// Reads a side's widths for each join key. It gives none unless the side is stored as ranges.
    fn widths(
        &self,
        port: usize,
        vnode: Vnode,
        keys: &[&[u8]],
        state: &OperatorState<'_>,
    ) -> Result<Vec<Option<Widths>>> {
        if !self.0.sides[port].has_ranges() {
            return Ok(Vec::new());
        }
        let keys: Vec<_> = keys.iter().map(|key| Widths::key(port, key)).collect();
        state.get_many(WIDTHS, vnode, &Vec::from_iter(keys.iter().map(Vec::as_slice)))
    }

    fn arrivals<'a>(
        &self,
        port: usize,
        changes: &'a Arranged,
        entries: &'a [NetChange],
        own: &Group<SideRow>,
        state: &OperatorState<'_>,
    ) -> Result<Vec<Arrival<'a>>> {
        let arrival = |(entry, before): (&'a NetChange, i64)| {
            let count = before.wrapping_add(entry.count);
            let weight = self.weight(port, count).wrapping_sub(self.weight(port, before));
            Arrival { entry, suffix: changes.suffix(entry), existed: before != 0, count, weight }
        };
        let is_unique = self.0.sides[port].is_unique;
        let counts = changes.counts_in(own, |row| row.count, entries, is_unique, state)?;
        Ok(entries.iter().zip(counts).map(arrival).collect())
    }

    /// Matches the changes of one join key against the other side's rows of that key, and then
    /// stores them.
    fn absorb_key(
        &self,
        port: usize,
        arrivals: &[Arrival<'_>],
        (own, others): (&mut Group<SideRow>, &mut Group<SideRow>),
        widths: &Widths,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (vnode, other) = (arrivals[0].entry.vnode, 1 - port);
        let bands = [port, other].map(|port| self.0.sides[port].band.as_ref());
        let probes = probe::plan(bands.into(), arrivals, widths);
        let mut spans = GroupSpan::union(probes.iter().map(|probe| probe.span.clone()).collect());
        let (mut partners, mut buffer) = (vec![0i64; arrivals.len()], Row::new());
        while !spans.is_empty() {
            let members = others.read_spans(&mut spans, &context.state)?;
            let mut stored: Vec<_> = members.into_iter().map(Candidate::from).collect();
            for probe in &probes {
                let start = stored.partition_point(|row| *row.suffix < *probe.span.from);
                let length =
                    stored[start..].partition_point(|it| probe.span.ends_after(&it.suffix));
                for at in probe.arrivals.clone().filter(|_| length > 0) {
                    context.state.check_wanted()?;
                    let candidates = &mut stored[start..start + length];
                    let met = self.meet(port, &arrivals[at], candidates, &mut buffer, context);
                    partners[at] = partners[at].wrapping_add(met);
                }
            }
            self.update_partners(other, vnode, stored, others, context)?;
            if !spans.is_empty() {
                context.relieve()?;
            }
        }
        for (arrival, partners) in arrivals.iter().zip(partners) {
            let NetChange { row, count, .. } = arrival.entry;
            self.emit_alone(port, vnode, row, *count, partners, context);
            let kept = self.side_row(port, row, partners, arrival.count);
            own.set(arrival.suffix, kept.as_ref(), arrival.existed, &mut context.state)?;
        }
        Ok(())
    }

    /// Stores the rows that have gained or lost partners, and shows or hides them accordingly.
    fn update_partners(
        &self,
        port: usize,
        vnode: Vnode,
        stored: Vec<Candidate>,
        group: &mut Group<SideRow>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        for Candidate { suffix, row, count, partners_before, partners } in stored {
            if partners == partners_before {
                continue;
            }
            if partners == 0 || partners_before == 0 {
                self.emit_alone(port, vnode, &row, count.wrapping_neg(), partners_before, context);
                self.emit_alone(port, vnode, &row, count, partners, context);
            }
            let kept = self.side_row(port, &row, partners, count);
            group.set(&suffix, kept.as_ref(), true, &mut context.state)?;
        }
        Ok(())
    }

    /// Emits a pair for each candidate that a change matches, and returns the change's number of
    /// partners.
    fn meet(
        &self,
        port: usize,
        arrival: &Arrival<'_>,
        candidates: &mut [Candidate],
        pair: &mut Row,
        context: &mut TurnContext<'_>,
    ) -> i64 {
        let mut partners = 0i64;
        for candidate in candidates {
            if !context.overflow.control.may_go_on() {
                break;
            }
            let (own, other) = (&arrival.entry.row, &candidate.row);
            let (left, right) = if port == LEFT { (own, other) } else { (other, own) };
            let weight = self.weight(1 - port, candidate.count);
            let count = arrival.weight.wrapping_mul(weight);
            if !self.0.conditions.is_empty() {
                pair.clear();
                pair.extend(left.iter().chain(right).cloned());
            }
            let is_match = self.0.conditions.iter().enumerate().all(|(index, condition)| {
                condition.holds(pair, context.env).unwrap_or_else(|error| {
                    context.fail(error, Cause::Expression(index, condition, pair), count);
                    false
                })
            });
            if !is_match {
                continue;
            }
            partners = partners.wrapping_add(weight);
            if self.counts_partners(1 - port) {
                candidate.partners = candidate.partners.wrapping_add(arrival.weight);
            }
            if !self.is_filter() {
                context.emit(
                    arrival.entry.vnode,
                    self.output(Some(left), Some(right), pair),
                    count,
                );
            }
        }
        partners
    }

    /// Emits a row by itself if the join's kind calls for that: a semi join's row that has
    /// partners, or an outer or anti join's row that has none.
    fn emit_alone(
        &self,
        port: usize,
        vnode: Vnode,
        row: &Row,
        count: i64,
        partners: i64,
        context: &mut TurnContext<'_>,
    ) {
        if self.counts_partners(port) && (partners != 0) == (self.0.kind == JoinKind::Semi) {
            let (left, right) = if port == LEFT { (Some(row), None) } else { (None, Some(row)) };
            context.emit(vnode, self.output(left, right, &mut Row::new()), count);
        }
    }

    fn output<'a>(&self, left: Option<&Row>, right: Option<&Row>, row: &'a mut Row) -> &'a Row {
        let value = |&column: &usize| match column.checked_sub(self.0.sides[LEFT].width) {
            None => left.map_or(Datum::Null, |row| row[column].clone()),
            Some(column) => right.map_or(Datum::Null, |row| row[column].clone()),
        };
        row.clear();
        row.extend(self.0.output.iter().map(value));
        row
    }

    /// Returns how many partners `count` copies of a row count as. On the right of a semi or anti
    /// join only presence matters, so further copies touch no row of the left side.
    fn weight(&self, port: usize, count: i64) -> i64 {
        if port == RIGHT && self.is_filter() { i64::from(count != 0) } else { count }
    }

    /// Returns the table of one side's rows, whose slot is the side's port.
    fn table(&self, port: usize) -> GroupTable<SideRow> {
        let (width, counts_partners) = (self.0.sides[port].width, self.counts_partners(port));
        GroupTable::new(port, SideShape { width, counts_partners })
    }

    /// Returns what a side stores for a row, or None if no copy of it is left.
    fn side_row<'a>(
        &self,
        port: usize,
        row: &'a [Datum],
        partners: i64,
        count: i64,
    ) -> Option<SideRow<&'a [Datum]>> {
        let partners = self.counts_partners(port).then_some(partners);
        (count != 0).then_some(SideRow { row, partners, count })
    }

    /// Whether this is a semi or anti join, which only filters its left side.
    fn is_filter(&self) -> bool {
        !self.0.kind.gives_right()
    }

    fn counts_partners(&self, port: usize) -> bool {
        JoinPlan::counts_partners(self.0.kind, port)
    }
}
