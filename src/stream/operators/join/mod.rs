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

use super::arranged::{Arranged, Entry, Layout, pop_count};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::Bytes;
use crate::plan::JoinKind;
use crate::plan::fragment::JoinPlan;
use crate::stream::{Change, Context, Group, GroupSpan, Operator, State};
use crate::types::{Datum, Row, SortOrder};

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub struct Join(pub JoinPlan);

/// A row of the side that is being probed.
struct Stored {
    suffix: Bytes,
    row: Row,
    count: i64,
    partners_before: i64,
    partners: i64,
}

/// A change of the side that probes.
struct Arrival<'a> {
    entry: &'a Entry,
    suffix: &'a [u8],
    existed: bool,
    /// The row's copies once the change is applied.
    count: i64,
    /// What the change adds to the partners of each row that it matches.
    weight: i64,
}

impl Operator for Join {
    fn apply(&self, mut inputs: Vec<Vec<Change>>, context: &mut Context<'_>) -> Result<()> {
        for port in [RIGHT, LEFT] {
            let changes = inputs.get_mut(port).map(std::mem::take).unwrap_or_default();
            self.absorb(port, changes, context)?;
        }
        Ok(())
    }
}

impl Join {
    fn absorb(
        &self,
        port: usize,
        mut changes: Vec<Change>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        // A row that can never match needs no state.
        for change in changes.extract_if(.., |change| !self.can_match(port, &change.row)) {
            self.emit_alone(port, change.vnode, &change.row, change.count, 0, context);
        }
        let side = &self.0.sides[port];
        let order = side.band.as_ref().map(|band| (band.column, SortOrder::default()));
        let layout = Layout { group: &side.key, order: order.as_slice(), rest: &side.rest };
        let changes = Arranged::new(changes, &layout);
        for entries in changes.entries.chunk_by(|a, b| a.vnode == b.vnode) {
            self.absorb_vnode(port, &changes, entries, context)?;
        }
        Ok(())
    }

    fn can_match(&self, port: usize, row: &[Datum]) -> bool {
        let (side, other) = (&self.0.sides[port], &self.0.sides[1 - port]);
        let keys = side.key.iter().zip(&self.0.nulls_match).filter(|(_, matches)| !**matches);
        let bounds = other.band.iter().flat_map(|band| band.lower.iter().chain(&band.upper));
        let mut compared = keys.map(|(column, _)| column).chain(bounds);
        compared.all(|&column| !row[column].is_null())
    }

    fn absorb_vnode(
        &self,
        port: usize,
        changes: &Arranged,
        entries: &[Entry],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (vnode, side, state) = (entries[0].vnode, &self.0.sides[port], &mut context.state);
        let runs: Vec<_> = changes.groups(entries).collect();
        let keys: Vec<_> = runs.iter().map(|run| changes.group_key(&run[0])).collect();
        let own = if side.is_unique && side.band.is_none() && side.rest.is_empty() {
            keys.iter().map(|key| state.empty_group((port, vnode), key)).collect()
        } else {
            state.groups((port, vnode), &keys)?
        };
        let others = state.groups((1 - port, vnode), &keys)?;
        for ((run, mut own), mut other) in runs.into_iter().zip(own).zip(others) {
            let arrivals = self.arrivals(port, changes, run, &own, &context.state)?;
            self.absorb_key(port, &arrivals, (&mut own, &mut other), context)?;
            own.save(&mut context.state);
            other.save(&mut context.state);
        }
        Ok(())
    }

    fn arrivals<'a>(
        &self,
        port: usize,
        changes: &'a Arranged,
        entries: &'a [Entry],
        own: &Group,
        state: &State<'_>,
    ) -> Result<Vec<Arrival<'a>>> {
        let arrival = |(entry, before): (&'a Entry, i64)| {
            let count = before.wrapping_add(entry.count);
            let weight = self.weight(port, count).wrapping_sub(self.weight(port, before));
            Arrival { entry, suffix: changes.suffix(entry), existed: before != 0, count, weight }
        };
        let counts = changes.counts_in(own, entries, self.0.sides[port].is_unique, state)?;
        Ok(entries.iter().zip(counts).map(arrival).collect())
    }

    /// The changes of one join key meet the other side's rows of that key, and are stored.
    fn absorb_key(
        &self,
        port: usize,
        arrivals: &[Arrival<'_>],
        (own, others): (&mut Group, &mut Group),
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (vnode, other) = (arrivals[0].entry.vnode, 1 - port);
        let probes = probe::plan(self.0.sides[other].band.as_ref(), arrivals);
        let mut spans = GroupSpan::union(probes.iter().map(|probe| probe.span.clone()).collect());
        let (mut partners, mut buffer) = (vec![0i64; arrivals.len()], Row::new());
        while !spans.is_empty() {
            let mut stored = self.read(other, others, &mut spans, &context.state)?;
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
            self.update_partners(other, vnode, stored, others, context);
            if !spans.is_empty() {
                context.relieve()?;
            }
        }
        for (arrival, partners) in arrivals.iter().zip(partners) {
            let Entry { row, count, .. } = arrival.entry;
            self.emit_alone(port, vnode, row, *count, partners, context);
            let kept = self.kept(port, row, [partners, arrival.count], &mut buffer);
            own.set(arrival.suffix, kept, arrival.existed, &mut context.state);
        }
        Ok(())
    }

    /// Stores the rows that have gained or lost partners, and shows or hides them accordingly.
    fn update_partners(
        &self,
        port: usize,
        vnode: Vnode,
        stored: Vec<Stored>,
        group: &mut Group,
        context: &mut Context<'_>,
    ) {
        let mut buffer = Row::new();
        for Stored { suffix, row, count, partners_before, partners } in stored {
            if partners == partners_before {
                continue;
            }
            if partners == 0 || partners_before == 0 {
                self.emit_alone(port, vnode, &row, count.wrapping_neg(), partners_before, context);
                self.emit_alone(port, vnode, &row, count, partners, context);
            }
            let kept = self.kept(port, &row, [partners, count], &mut buffer);
            group.set(&suffix, kept, true, &mut context.state);
        }
    }

    fn read(
        &self,
        port: usize,
        group: &Group,
        spans: &mut Vec<GroupSpan>,
        state: &State<'_>,
    ) -> Result<Vec<Stored>> {
        let decode = |(suffix, mut row)| {
            let count = pop_count(&mut row)?;
            let partners = if self.counts_partners(port) { pop_count(&mut row)? } else { 0 };
            Ok(Stored { suffix, row, count, partners_before: partners, partners })
        };
        group.read_spans(spans, state)?.into_iter().map(decode).collect()
    }

    /// Pairs a change with the candidates that it matches, and gives its number of partners.
    fn meet(
        &self,
        port: usize,
        arrival: &Arrival<'_>,
        candidates: &mut [Stored],
        pair: &mut Row,
        context: &mut Context<'_>,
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
            let is_match = self.0.conditions.iter().all(|condition| {
                condition.holds(pair, context.env).unwrap_or_else(|error| {
                    context.fail(error, count);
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

    /// Emits a row without a partner's columns, if with so many partners it belongs in the output.
    fn emit_alone(
        &self,
        port: usize,
        vnode: Vnode,
        row: &Row,
        count: i64,
        partners: i64,
        context: &mut Context<'_>,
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

    /// How many partners `count` copies of a row are. On the right of a semi or anti join only
    /// presence matters, so further copies touch no row of the left side.
    fn weight(&self, port: usize, count: i64) -> i64 {
        if port == RIGHT && self.is_filter() { i64::from(count != 0) } else { count }
    }

    /// A row as its side stores it: followed by its partners, if they matter, and its copies.
    fn kept<'a>(
        &self,
        port: usize,
        row: &[Datum],
        [partners, count]: [i64; 2],
        buffer: &'a mut Row,
    ) -> Option<&'a [Datum]> {
        buffer.clear();
        buffer.extend_from_slice(row);
        buffer.extend(self.counts_partners(port).then_some(Datum::Int8(partners)));
        buffer.push(Datum::Int8(count));
        (count != 0).then_some(buffer)
    }

    fn is_filter(&self) -> bool {
        !self.0.kind.gives_right()
    }

    fn counts_partners(&self, port: usize) -> bool {
        JoinPlan::counts_partners(self.0.kind, port)
    }
}
