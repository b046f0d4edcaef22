//! Joins of every kind.
//!
//! Both sides are stored by the join key. The right side's changes meet the left side as it was,
//! and are stored; then the left side's changes meet the right side as it now is. Every pair is
//! thereby counted once, even when both of its rows change in one epoch.
//!
//! Outer, semi and anti joins must also know which rows have no partner. Such a row is stored
//! with its number of partners, and appears or disappears when that number leaves or reaches zero.
//!
//! Counts multiply here, and wrap rather than overflow: a retraction then still cancels exactly.

mod probe;

use super::arranged::{Arranged, Entry, Layout, RowWriter, pop_count};
use super::ranges::{KeyRange, read_ranges};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::plan::JoinKind;
use crate::plan::fragment::JoinPlan;
use crate::stream::{Change, Context, Operator};
use crate::types::{Datum, Row, SortOrder};

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub struct Join(pub JoinPlan);

/// A row of the side that is being probed.
struct Stored {
    key: Vec<u8>,
    row: Row,
    count: i64,
    partners_before: i64,
    partners: i64,
}

/// A change of the side that probes.
struct Arrival<'a> {
    entry: &'a Entry,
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
        let (vnode, other) = (entries[0].vnode, 1 - port);
        let mut arrivals = Vec::with_capacity(entries.len());
        for entry in entries {
            let is_unique = self.0.sides[port].is_unique;
            let before = changes.stored_count(entry, is_unique, port, &context.state)?;
            let count = before.wrapping_add(entry.count);
            let weight = self.weight(port, count).wrapping_sub(self.weight(port, before));
            arrivals.push(Arrival { entry, count, weight });
        }
        let band = self.0.sides[other].band.as_ref();
        let probes = probe::plan(band, changes, &arrivals);
        let mut stored = self.read(other, vnode, &probes, context)?;

        let mut writer = RowWriter::new(port);
        let mut pair = Row::new();
        for probe in &probes {
            let start = stored.partition_point(|row| row.key < probe.range.from);
            let length = stored[start..].partition_point(|row| probe.range.ends_after(&row.key));
            for arrival in &arrivals[probe.arrivals.clone()] {
                let Entry { row, count, .. } = arrival.entry;
                let candidates = &mut stored[start..start + length];
                let partners = self.meet(port, arrival, candidates, &mut pair, context);
                self.emit_alone(port, vnode, row, *count, partners, context);
                let (key, counters) = (changes.key(arrival.entry), [partners, arrival.count]);
                writer.write(&mut context.state, vnode, key, row, self.kept(port, &counters));
            }
        }

        let mut writer = RowWriter::new(other);
        for Stored { key, row, count, partners_before, partners } in stored {
            if partners == partners_before {
                continue;
            }
            if partners == 0 || partners_before == 0 {
                self.emit_alone(other, vnode, &row, count.wrapping_neg(), partners_before, context);
                self.emit_alone(other, vnode, &row, count, partners, context);
            }
            writer.write(&mut context.state, vnode, &key, &row, &[partners, count]);
        }
        Ok(())
    }

    /// The rows of a side that some probe asks for, in key order.
    fn read(
        &self,
        port: usize,
        vnode: Vnode,
        probes: &[probe::Probe],
        context: &Context<'_>,
    ) -> Result<Vec<Stored>> {
        let side = &self.0.sides[port];
        let ranges = probes.iter().map(|probe| &probe.range);
        let merged;
        let ranges: Vec<_> = if side.band.is_some() {
            merged = KeyRange::union(ranges.cloned().collect());
            merged.iter().collect()
        } else {
            ranges.filter(|range| range.ends_after(&range.from)).collect()
        };
        let are_points = side.band.is_none() && side.rest.is_empty();
        let rows = read_ranges(&context.state, port, vnode, &ranges, are_points)?;
        let decode = |(key, mut row)| {
            let count = pop_count(&mut row)?;
            let partners = if self.counts_partners(port) { pop_count(&mut row)? } else { 0 };
            Ok(Stored { key, row, count, partners_before: partners, partners })
        };
        rows.into_iter().map(decode).collect()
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
                context.emit(arrival.entry.vnode, self.output(Some(left), Some(right)), count);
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
            context.emit(vnode, self.output(left, right), count);
        }
    }

    fn output(&self, left: Option<&Row>, right: Option<&Row>) -> Row {
        let value = |&column: &usize| match column.checked_sub(self.0.sides[LEFT].width) {
            None => left.map_or(Datum::Null, |row| row[column].clone()),
            Some(column) => right.map_or(Datum::Null, |row| row[column].clone()),
        };
        self.0.output.iter().map(value).collect()
    }

    /// How many partners `count` copies of a row are. On the right of a semi or anti join only
    /// presence matters, so further copies touch no row of the left side.
    fn weight(&self, port: usize, count: i64) -> i64 {
        if port == RIGHT && self.is_filter() { i64::from(count != 0) } else { count }
    }

    /// Those of a row's partners and copies that its side stores.
    fn kept<'a>(&self, port: usize, counters: &'a [i64; 2]) -> &'a [i64] {
        if self.counts_partners(port) { counters } else { &counters[1..] }
    }

    fn is_filter(&self) -> bool {
        matches!(self.0.kind, JoinKind::Semi | JoinKind::Anti)
    }

    fn counts_partners(&self, port: usize) -> bool {
        JoinPlan::counts_partners(self.0.kind, port)
    }
}
