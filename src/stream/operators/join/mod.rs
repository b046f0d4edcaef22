//! Joins of every kind.
//!
//! Both sides are stored by the join key. The right side's changes meet the left side as it was,
//! and are stored; then the left side's changes meet the right side as it now is. Every pair is
//! thereby counted once, even when both of its rows change in one piece.
//!
//! A *lookup join* stores only its left side, and reads the right side from a table. That table is
//! as of the end of the step, so all its changes must have arrived by the time the left side's do.
//! `maintain/pass.rs` orders a step's pieces accordingly.
//!
//! Outer, semi and anti joins must also know which rows have no partner. Such a row is stored
//! with its number of partners, and appears or disappears when that number leaves or reaches zero.
//!
//! Counts multiply here, and wrap rather than overflow: a retraction then still cancels exactly.

mod arrivals;
mod lookup;
mod pairs;
mod probe;
mod side_row;
mod widths;

use std::collections::BTreeMap;

use super::unexpected_retraction;
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::changes::CountedRecord;
use crate::format::{Changes, Projection};
use crate::plan::fragment::JoinPlan;
use crate::stream::parcel::consolidate;
use crate::stream::state::{GroupTable, StateTable};
use crate::stream::{Change, Group, GroupSpan, Operator, OperatorState, Slices, TurnContext};
use crate::types::row;
use arrivals::{Arrivals, KeyRun, KeyedChanges};
use lookup::TableReader;
use pairs::Matcher;
use side_row::{SideRow, SideShape, SideWriter};
use widths::Widths;

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub struct JoinOperator {
    plan: JoinPlan,
    /// For each side, the columns in which a NULL keeps a row from matching anything.
    strict: [Vec<usize>; 2],
    /// Decodes the columns that a lookup reads.
    projection: Option<Projection>,
}

impl Operator for JoinOperator {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        for (port, changes) in inputs.into_iter().enumerate().rev() {
            let (mut by_vnode, mut encoded) = (BTreeMap::<_, Changes>::new(), Vec::new());
            for Change { vnode, row, count } in changes {
                encoded.clear();
                row::encode(&row, &mut encoded);
                by_vnode.entry(vnode).or_default().push((&encoded, count));
            }
            for (vnode, changes) in by_vnode {
                self.absorb((port, vnode), changes.records().collect::<Result<_>>()?, context)?;
            }
        }
        Ok(())
    }

    fn apply_slices(&self, slices: Slices<'_>, context: &mut TurnContext<'_>) -> Result<()> {
        slices.for_each_encoded(context, |port, records, context| {
            let absorb =
                |context: &mut TurnContext<'_>| self.absorb((port, slices.vnode), records, context);
            if slices.ends_with_all_of(port) { context.finally(absorb) } else { absorb(context) }
        })
    }

    fn prefers_slices(&self) -> bool {
        true
    }
}

impl JoinOperator {
    pub fn new(plan: JoinPlan) -> Self {
        let strict = [LEFT, RIGHT].map(|port| {
            let (side, other) = (&plan.sides[port], &plan.sides[1 - port]);
            let keys = side.key.iter().zip(&plan.nulls_match).filter(|(_, matches)| !**matches);
            let bounds = other.band.iter().flat_map(|band| {
                band.lower.iter().chain(&band.upper).filter(|bound| !band.open.contains(bound))
            });
            keys.map(|(column, _)| column).chain(bounds).copied().collect()
        });
        Self { projection: plan.lookup.as_ref().map(lookup::projection), plan, strict }
    }

    fn absorb(
        &self,
        (port, vnode): (usize, Vnode),
        mut records: Vec<CountedRecord<'_>>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let is_append_only = self.plan.lookup.as_ref().is_some_and(|it| it.is_append_only);
        if records.iter().any(|(_, count)| *count < 0) {
            if is_append_only {
                return Err(unexpected_retraction());
            }
            consolidate(&mut records);
        }
        let changes = KeyedChanges::new(records, &self.plan.sides[port], &self.strict[port])?;
        let mut matcher = Matcher::new(&self.plan, port, vnode);
        if matcher.shows_alone(port, 0) {
            for &(mut encoded, count) in &changes.unmatched {
                matcher.emit_alone(port, &row::decode(&mut encoded)?, count, context);
            }
        }
        let mut runs = changes.runs();
        if port == LEFT && is_append_only {
            runs = self.settle(runs, &mut matcher, context)?;
        }
        if runs.is_empty() { Ok(()) } else { self.absorb_runs(&runs, &mut matcher, context) }
    }

    /// Joins the changes whose key an append-only table already has. No later change to that table
    /// can affect them, so they need not be stored. Returns the other changes.
    fn settle<'r>(
        &self,
        runs: Vec<KeyRun<'r>>,
        matcher: &mut Matcher<'_>,
        context: &mut TurnContext<'_>,
    ) -> Result<Vec<KeyRun<'r>>> {
        let Some(mut table) = self.reader(LEFT, &runs, context)? else { return Ok(runs) };
        let (mut arrivals, mut waiting) = (Arrivals::new(&self.plan.sides[LEFT]), Vec::new());
        for (at, (key, run)) in runs.into_iter().enumerate() {
            arrivals.take(run);
            match meet_table((&mut table, (at, key)), &mut arrivals, matcher, context)? {
                true => matcher.emit_lone_arrivals(&mut arrivals, context)?,
                false => waiting.push((key, run)),
            }
        }
        Ok(waiting)
    }

    /// Matches the changes of each join key against the other side's rows of that key, and then
    /// stores them.
    fn absorb_runs(
        &self,
        runs: &[KeyRun<'_>],
        matcher: &mut Matcher<'_>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (port, vnode) = (matcher.port, matcher.vnode);
        let (side, keys) = (&self.plan.sides[port], Vec::from_iter(runs.iter().map(|run| run.0)));
        let mut table = self.reader(port, runs, context)?;
        let state = &mut context.state;
        let own = if !self.plan.stores(port) {
            Vec::new()
        } else if side.is_unique && side.band.is_none() && side.rest.is_empty() {
            keys.iter().map(|key| state.empty_group(&self.table(port), vnode, key)).collect()
        } else {
            state.groups(&self.table(port), vnode, &keys)?
        };
        let others = match self.plan.stores(1 - port) {
            true => state.groups(&self.table(1 - port), vnode, &keys)?,
            false => Vec::new(),
        };
        let met = keys.iter().zip(&others).filter(|(_, other)| !other.is_empty());
        let mut other_widths = self.widths(1 - port, vnode, met.map(|(key, _)| *key), state)?;
        let mut own_widths = self.widths(port, vnode, keys.iter().copied(), state)?;

        let (mut own, mut others) = (own.into_iter(), others.into_iter());
        let mut arrivals = Arrivals::new(side);
        let mut writer = SideWriter::new(self.shape(port));
        for (at, &(key, run)) in runs.iter().enumerate() {
            let (own, other) = (own.next(), others.next().filter(|other| !other.is_empty()));
            if own.is_none() && other.is_none() {
                continue;
            }
            context.state.check_wanted()?;
            arrivals.take(run);
            arrivals.arrange()?;
            self.weigh(&mut arrivals, own.as_ref(), matcher, &context.state)?;
            if let Some(table) = &mut table {
                meet_table((table, (at, key)), &mut arrivals, matcher, context)?;
            } else if let Some(mut other) = other {
                let widths = other_widths.next().unwrap_or_default();
                meet_stored((&mut other, &widths), &mut arrivals, matcher, context)?;
                other.save(&mut context.state);
            }
            matcher.emit_lone_arrivals(&mut arrivals, context)?;
            if let Some((band, mut widths)) = side.band.as_ref().zip(own_widths.next()) {
                widths.update(band.column, &mut arrivals)?;
                let widths = Some(&widths).filter(|widths| !widths.0.is_empty());
                context.state.set(&self.widths_table(), vnode, &Widths::key(port, key), widths);
            }
            if let Some(mut own) = own {
                writer.store(&arrivals, &mut own, &mut context.state)?;
                own.save(&mut context.state);
            }
        }
        Ok(())
    }

    /// Finds how many copies of each arrival's row its side holds, and from that its weight.
    fn weigh(
        &self,
        arrivals: &mut Arrivals<'_>,
        own: Option<&Group<SideRow>>,
        matcher: &Matcher<'_>,
        state: &OperatorState<'_>,
    ) -> Result<()> {
        let port = matcher.port;
        match own {
            // With a unique key, a retracted row was there once, and an added row was absent.
            Some(_) if self.plan.sides[port].is_unique => {
                arrivals.list.iter_mut().for_each(|it| it.before = (it.change < 0).into());
            }
            Some(own) if !own.is_empty() => {
                let suffixes: Vec<_> = arrivals.list.iter().map(|it| arrivals.suffix(it)).collect();
                let stored = own.get_many(&suffixes, state)?;
                for (arrival, stored) in arrivals.list.iter_mut().zip(stored) {
                    arrival.before = stored.map_or(0, |stored| stored.count);
                }
            }
            _ => {}
        }
        for arrival in &mut arrivals.list {
            let (before, after) = (arrival.before, arrival.after());
            arrival.weight = matcher.weight(port, after).wrapping_sub(matcher.weight(port, before));
        }
        Ok(())
    }

    /// Returns a reader of the partners of `runs`, if those are looked up in a table.
    fn reader<'a>(
        &'a self,
        port: usize,
        runs: &[KeyRun<'_>],
        context: &TurnContext<'a>,
    ) -> Result<Option<TableReader<'a>>> {
        let lookup = self.plan.lookup.as_ref().zip(self.projection.as_ref());
        let open = |(lookup, projection)| {
            TableReader::new((&self.plan, lookup, projection), runs, context)
        };
        lookup.filter(|_| port == LEFT).map(open).transpose()
    }

    /// Reads a side's widths for each join key. It gives none unless the side is stored as ranges.
    fn widths<'k>(
        &self,
        port: usize,
        vnode: Vnode,
        keys: impl Iterator<Item = &'k [u8]>,
        state: &OperatorState<'_>,
    ) -> Result<std::vec::IntoIter<Widths>> {
        if !self.plan.sides[port].has_ranges() {
            return Ok(Vec::new().into_iter());
        }
        let keys: Vec<_> = keys.map(|key| Widths::key(port, key)).collect();
        let keys: Vec<_> = keys.iter().map(Vec::as_slice).collect();
        let stored = state.get_many(&self.widths_table(), vnode, &keys)?;
        Ok(Vec::from_iter(stored.into_iter().map(Option::unwrap_or_default)).into_iter())
    }

    /// Returns the table of one side's rows, whose slot is the side's port.
    fn table(&self, port: usize) -> GroupTable<SideRow> {
        GroupTable::new(port, self.shape(port))
    }

    /// The table of widths follows those of the sides. Its key is a side's port, and then the join
    /// key.
    fn widths_table(&self) -> StateTable<Widths> {
        StateTable::new(1 + usize::from(self.plan.stores(RIGHT)), ())
    }

    fn shape(&self, port: usize) -> SideShape {
        let counts_partners = JoinPlan::counts_partners(self.plan.kind, port);
        SideShape { width: self.plan.sides[port].width, counts_partners }
    }
}

/// Matches the arrivals with a table's rows, and returns whether the table has their key.
fn meet_table(
    (table, key): (&mut TableReader<'_>, (usize, &[u8])),
    arrivals: &mut Arrivals<'_>,
    matcher: &mut Matcher<'_>,
    context: &mut TurnContext<'_>,
) -> Result<bool> {
    let all = 0..arrivals.list.len();
    table.read(key, |row| matcher.meet((arrivals, all.clone()), (row, 1), context).map(drop))
}

/// Matches the arrivals with the other side's stored rows. It stores those that have gained or lost
/// partners, and shows or hides them accordingly.
fn meet_stored(
    (others, widths): (&mut Group<SideRow>, &Widths),
    arrivals: &mut Arrivals<'_>,
    matcher: &mut Matcher<'_>,
    context: &mut TurnContext<'_>,
) -> Result<()> {
    let other = 1 - matcher.port;
    let [own_band, band] = [matcher.port, other].map(|port| matcher.plan.sides[port].band.as_ref());
    if band.is_some() {
        arrivals.decode()?;
    }
    let probes = probe::plan((own_band, band), arrivals, widths);
    let mut spans = GroupSpan::union(probes.iter().map(|probe| probe.span.clone()).collect());
    while !spans.is_empty() {
        let stored = others.read_spans(&mut spans, &context.state)?;
        let mut gains = vec![0i64; stored.len()];
        for probe in &probes {
            let start = stored.partition_point(|(suffix, _)| **suffix < *probe.span.from);
            let within = stored[start..].iter().take_while(|it| probe.span.ends_after(&it.0));
            for ((_, SideRow { row, count, .. }), gain) in within.zip(&mut gains[start..]) {
                let met = matcher.meet((arrivals, probe.arrivals.clone()), (row, *count), context);
                *gain = gain.wrapping_add(met?);
            }
        }
        for ((suffix, SideRow { row, partners, count }), gain) in stored.into_iter().zip(gains) {
            let Some(before) = partners.filter(|_| gain != 0) else { continue };
            let after = before.wrapping_add(gain);
            let is_shown = matcher.shows_alone(other, after);
            if is_shown != matcher.shows_alone(other, before) {
                let count = if is_shown { count } else { count.wrapping_neg() };
                matcher.emit_alone(other, &row, count, context);
            }
            let kept = SideRow { row: &row[..], partners: Some(after), count };
            others.set(&suffix, Some(&kept), true, &mut context.state)?;
        }
        if !spans.is_empty() {
            context.relieve()?;
        }
    }
    Ok(())
}
