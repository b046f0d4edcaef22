//! Strides of one distinct row, for `row_number`, ROWS frames, and any order without ties.
//!
//! Each copy of the row has results of its own. The old ones are found by folding the old rows
//! beside the new ones.

use super::stride::Stride;
use super::{Folder, Place, RunningOperator, STRIDES, emit, results};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::expr::Carry;
use crate::stream::operators::arranged::{Arranged, NetChange};
use crate::stream::operators::check_unfolded;
use crate::stream::operators::counted_row::checked_copies;
use crate::stream::{OperatorState, TurnContext};
use crate::types::Row;

/// Records the changes of one vnode.
pub(super) fn record(
    changes: &Arranged,
    entries: &[NetChange],
    state: &mut OperatorState<'_>,
) -> Result<Vec<Place>> {
    let vnode = entries[0].vnode;
    // A unique key that passes from one row to another has two entries.
    let runs: Vec<_> = entries.chunk_by(|a, b| changes.key(a) == changes.key(b)).collect();
    let keys: Vec<_> = runs.iter().map(|run| changes.key(&run[0])).collect();
    let mut places = Vec::with_capacity(runs.len());
    for (run, stored) in runs.into_iter().zip(state.get_many(STRIDES, vnode, &keys)?) {
        let (mut stride, last) = (stored.unwrap_or_default(), &run[run.len() - 1]);
        stride.make_pending();
        stride.row.clone_from(&last.row);
        stride.count = run.iter().fold(stride.count, |sum, entry| sum.saturating_add(entry.count));
        checked_copies(stride.count)?;
        check_unfolded(stride.count, "a window's partition")?;
        let (key, partition_length) = (changes.key(last).to_vec(), changes.group_key(last).len());
        state.set(STRIDES, vnode, &key, Some(&stride));
        places.push(Place { vnode, key, partition_length });
    }
    Ok(places)
}

pub(super) struct RowsFolder<'a> {
    vnode: Vnode,
    /// The folds over the old rows and over the new rows.
    folds: [Vec<Carry<'a>>; 2],
}

impl<'a> RowsFolder<'a> {
    pub fn new(operator: &'a RunningOperator, vnode: Vnode, carries: &[Row]) -> Result<Self> {
        Ok(Self { vnode, folds: [operator.load(carries)?, operator.load(carries)?] })
    }
}

impl Folder for RowsFolder<'_> {
    fn fold(
        &mut self,
        _key: &[u8],
        stride: &Stride,
        _carries: [&[Row]; 2],
        context: &mut TurnContext<'_>,
    ) -> Result<Vec<Row>> {
        let now = (&stride.row, stride.count);
        let versions = [stride.shown.as_ref().map_or(now, |shown| (&shown.row, shown.count)), now];
        for copy in 0..versions[0].1.max(versions[1].1) {
            context.state.check_wanted()?;
            let mut outputs = [None, None];
            for ((output, fold), (row, count)) in
                outputs.iter_mut().zip(&mut self.folds).zip(versions)
            {
                if copy < count {
                    for carry in fold.iter_mut() {
                        carry.advance(1);
                        carry.add(row, context.env)?;
                    }
                    *output = Some((row, results(fold)));
                }
            }
            if outputs[0] != outputs[1] {
                for (output, count) in outputs.iter().zip([-1, 1]) {
                    let Some((row, results)) = output else { continue };
                    emit(self.vnode, (row, copy as usize), results, count, context);
                }
            }
        }
        Ok(self.folds[1].iter_mut().map(Carry::save).collect())
    }
}
