//! Running window functions: ranks, running totals, and their mirror images.
//!
//! The calls fold over a partition in *strides*. A stride is one distinct row ([`rows`]), or a
//! group of peers if those share their results ([`peers`]). Each is stored with the calls'
//! [`Carry`] after it. For frames that are open at the end, the planner reverses the order.
//!
//! A piece first *records* its changes, which makes their strides *pending*, and then *repairs*
//! from each of those. It resumes the fold with the carries of the stride before, and goes on until
//! the new carries equal the stored ones. No later result can have changed. Rows at the end of a
//! partition need no repair, and take the short path of [`append`].
//!
//! ```text
//! value         5   3  [7]  4   9   8
//! running max   5   5  [7]  7   9 | 9      The repair rewrites three strides, and emits two.
//! ```

mod append;
mod peers;
mod rows;
mod stride;

use super::arranged::{Arranged, KeyColumns, encode_columns};
use super::{emit_or_fail, only_input};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::expr::Carry;
use crate::format::prefix_end;
use crate::plan::fragment::RunningPlan;
use crate::storage::Direction;
use crate::stream::state::{Cursor, StateTable, damaged_state};
use crate::stream::{Cause, Change, Operator, Slices, TurnContext};
use crate::types::{Datum, Row, key};
use stride::Stride;

const STRIDES: &StateTable<Stride> = &StateTable::new(0, ());

pub struct RunningOperator(pub RunningPlan);

/// Where a stride is stored.
struct Place {
    vnode: Vnode,
    key: Vec<u8>,
    /// How many bytes of the key name the partition.
    partition_length: usize,
}

/// Folds the strides of one repair in order, and emits the results that have changed.
trait Folder {
    /// `carries` are those before the stride, as they were and as they are. Returns the new carries
    /// after it.
    fn fold(
        &mut self,
        key: &[u8],
        stride: &Stride,
        carries: [&[Row]; 2],
        context: &mut TurnContext<'_>,
    ) -> Result<Vec<Row>>;
}

impl Operator for RunningOperator {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        let (mut changes, mut is_left) = (self.arrange(inputs), Vec::new());
        for entries in changes.groups(&changes.entries) {
            let is_appended = self.append(&changes, entries, context)?;
            is_left.resize(is_left.len() + entries.len(), !is_appended);
        }
        let mut is_left = is_left.into_iter();
        changes.entries.retain(|_| is_left.next() == Some(true));
        let places = self.record(&changes, context)?;
        for places in places.chunk_by(|a, b| a.vnode == b.vnode) {
            let mut repaired = None;
            for place in places {
                if repaired.as_ref().is_none_or(|last| place.key > *last) {
                    repaired = Some(self.repair(place, context)?);
                }
            }
        }
        Ok(())
    }

    /// A repair after each slice would rewrite the same strides again and again. So all slices are
    /// recorded first, and one scan then finds the pending strides.
    fn apply_slices(&self, slices: Slices<'_>, context: &mut TurnContext<'_>) -> Result<()> {
        let (vnode, mut ends) = (slices.vnode, Vec::new());
        slices.for_each(context, |inputs, context| {
            let places = self.record(&self.arrange(inputs), context)?;
            ends.extend(places.first().into_iter().chain(places.last()).map(|it| it.key.clone()));
            Ok(())
        })?;
        let Some((first, last)) = ends.iter().min().zip(ends.iter().max()) else { return Ok(()) };
        let mut strides = Cursor::new(STRIDES, vnode, first, prefix_end(last));
        let mut repaired = None;
        while let Some((key, stride)) = strides.next(&context.state)? {
            if stride.shown.is_some() && repaired.as_ref().is_none_or(|last| key > *last) {
                let place = Place { vnode, key, partition_length: self.partition_length(&stride) };
                repaired = Some(self.repair(&place, context)?);
            }
        }
        Ok(())
    }

    /// A backfill reads rows in no useful order, so each chunk changes nearly every result.
    fn rereads_state(&self) -> bool {
        true
    }
}

impl RunningOperator {
    fn arrange(&self, inputs: Vec<Vec<Change>>) -> Arranged {
        Arranged::new(only_input(inputs), &KeyColumns::from(&self.0.rows))
    }

    /// Stores the changes, and returns the places of the pending strides in order.
    fn record(&self, changes: &Arranged, context: &mut TurnContext<'_>) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        for entries in changes.entries.chunk_by(|a, b| a.vnode == b.vnode) {
            places.extend(match self.0.is_by_peers {
                true => peers::record(self, changes, entries, context)?,
                false => rows::record(changes, entries, &mut context.state)?,
            });
        }
        Ok(places)
    }

    /// Repairs the strides from a pending one on, and returns the key of the last that it has
    /// visited.
    fn repair(&self, place: &Place, context: &mut TurnContext<'_>) -> Result<Vec<u8>> {
        let (vnode, partition) = (place.vnode, &place.key[..place.partition_length]);
        let before = context
            .state
            .scan(STRIDES, vnode, partition, Some(&place.key), Direction::Backward)
            .next();
        let mut old = match before.transpose()? {
            Some((_, stride)) => stride.carries,
            None => self.first_carries()?,
        };
        let (mut new, mut last, end) = (old.clone(), place.key.clone(), prefix_end(partition));
        let mut folder: Box<dyn Folder> = match self.0.is_by_peers {
            true => Box::new(peers::PeersFolder::new(self, place, end.clone())),
            false => Box::new(rows::RowsFolder::new(self, vnode, &old)?),
        };
        let mut strides = Cursor::new(STRIDES, vnode, &place.key, end);
        while let Some((key, stride)) = strides.next(&context.state)? {
            if stride.shown.is_none() && old == new {
                break;
            }
            new = folder.fold(&key, &stride, [&old, &new], context)?;
            let Stride { row, count, carries, .. } = stride;
            if !carries.is_empty() {
                old = carries;
            }
            let repaired = Stride { row, count, carries: new, shown: None };
            context.state.set(STRIDES, vnode, &key, (count > 0).then_some(&repaired));
            context.relieve()?;
            (new, last) = (repaired.carries, key);
        }
        Ok(last)
    }

    fn partition_length(&self, stride: &Stride) -> usize {
        let mut key = Vec::new();
        match self.0.is_by_peers {
            true => key::encode_all(&stride.row, &mut key),
            false => encode_columns(&stride.row, &self.0.rows.partition, &mut key),
        }
        key.len()
    }

    fn first_carries(&self) -> Result<Vec<Row>> {
        let first = |call| Ok(Carry::new(call).ok_or_else(damaged_state)?.save());
        self.0.calls.iter().map(first).collect()
    }

    fn load(&self, carries: &[Row]) -> Result<Vec<Carry<'_>>> {
        if carries.len() != self.0.calls.len() {
            return Err(damaged_state());
        }
        self.0.calls.iter().zip(carries).map(|(call, saved)| Carry::load(call, saved)).collect()
    }
}

/// The calls' results, or the error of the first call that fails.
fn results(carries: &[Carry<'_>]) -> Result<Row> {
    carries.iter().map(Carry::value).collect()
}

/// Emits a row with its results. `copy` tells apart equal rows whose results differ.
fn emit(
    vnode: Vnode,
    (row, copy): (&[Datum], usize),
    results: &Result<Row>,
    count: i64,
    context: &mut TurnContext<'_>,
) {
    let output = results.as_ref().map(|results| [row, results].concat()).map_err(Clone::clone);
    emit_or_fail(output, Cause::WindowRow(copy, row), vnode, count, context);
}
