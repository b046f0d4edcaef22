//! What a fragment's head, which is its scan or operator, may use during one turn.

use super::materialize::{self, Materialize};
use super::outlet::{Destination, Outlet};
use super::parcel::{self, Parcel};
use super::state::EncodedTable;
use super::{Cause, LogTarget, OperatorState, PieceOutcome, Tables};
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::expr::Env;
use crate::format::{Changes, log};
use crate::spill::Overflow;
use crate::storage::{Batch, Writes};
use crate::types::{Datum, Timestamp};

pub struct TurnContext<'a> {
    pub state: OperatorState<'a>,
    pub outlet: Outlet<'a>,
    pub tables: &'a Tables,
    pub env: &'a dyn Env,
    pub now: Timestamp,
    /// An operator that reads the clock sets this to the time at which it must run again, even if
    /// its input does not change.
    pub wake_at: Option<Timestamp>,
    pub(super) overflow: &'a Overflow,
    pub(super) outcome: &'a mut PieceOutcome,
    /// The view's change log and the block that is being filled for it, or None if the view has no
    /// followers.
    pub(super) log: Option<(&'a LogTarget, Changes)>,
}

impl TurnContext<'_> {
    #[inline]
    pub fn emit(&mut self, vnode: Vnode, row: &[Datum], count: i64) {
        self.outlet.emit(vnode, row, count);
    }

    /// Emits an error in place of a row, or retracts it if `count` is negative.
    pub fn fail(&mut self, error: Error, cause: Cause<'_>, count: i64) {
        self.outlet.fail(error, (0, cause), count);
    }

    /// Replaces a key's encoded row, or deletes it. `is_final` promises that this piece neither reads
    /// nor writes the key again, so the write need not be kept where reads would find it.
    #[inline]
    pub fn set_encoded(
        &mut self,
        table: &EncodedTable,
        key: (Vnode, &[u8]),
        row: Option<&[u8]>,
        is_final: bool,
    ) {
        self.state.set_encoded(table, key, row, is_final.then_some(&mut self.outcome.writes));
    }

    /// Runs the last work of this piece on some vnodes. Reads miss the writes that `run` makes to
    /// groups, so those need not be sorted as they come.
    pub(super) fn finally(&mut self, run: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.state.unread = Some(Writes::default());
        run(self)?;
        self.outcome.writes.extend(self.state.take_writes());
        self.outcome.writes.append(self.state.unread.take().unwrap_or_default());
        Ok(())
    }

    /// Spills the writes made so far to disk if memory is short. Reads still see them.
    ///
    /// A hot state cannot spill. If it grows too large, the small step stops and runs again as a
    /// large one.
    pub fn relieve(&mut self) -> Result<()> {
        if self.state.hot_bytes() > 2 * self.overflow.memory().hot_state_bytes() {
            self.overflow.control.outgrow();
        }
        self.state.check_wanted()?;
        self.outlet.fault.take().map_or(Ok(()), Err)?;
        let outcome = &mut *self.outcome;
        let held = self.state.write_bytes() + outcome.writes.memory_bytes();
        let added = held.saturating_sub(std::mem::replace(&mut outcome.counted_bytes, held));
        if self.overflow.may_hold_writes(added, held) {
            return Ok(());
        }
        let mut spill = outcome.spills.pop().unwrap_or_else(|| self.overflow.overlay());
        let mut writes = std::mem::take(&mut outcome.writes);
        writes.extend(self.state.take_writes());
        writes.append(self.state.unread.as_mut().map(std::mem::take).unwrap_or_default());
        spill.add_on_disk(Batch::from(&writes))?;
        self.state.read_through(&spill.layers());
        outcome.spills.push(spill);
        self.overflow.note_spilled(std::mem::take(&mut outcome.counted_bytes));
        Ok(())
    }

    /// Stores the view's rows emitted so far, and moves the operator's writes to the outcome. Later
    /// reads may miss those writes, so the vnodes touched so far must get no more changes in this
    /// piece.
    pub(super) fn settle(&mut self) -> Result<()> {
        let to_view = self.outlet.outputs.iter_mut().find_map(|sink| match &sink.destination {
            Destination::View(view) => Some((*view, sink.packer.take())),
            Destination::Exchange(_) => None,
        });
        if let Some((view, parcels)) = to_view {
            for parcel in parcels {
                self.materialize(view, parcel)?;
                self.outcome.writes.extend(self.state.take_writes());
            }
        }
        self.outcome.writes.extend(self.state.take_writes());
        self.relieve()
    }

    pub(super) fn end_log_block(&mut self) {
        if let Some((target, block)) = self.log.as_mut().filter(|(_, block)| !block.is_empty()) {
            let block = std::mem::take(block);
            self.outcome.logged_bytes += block.as_bytes().len() as u64;
            self.outcome.writes.push(&target.next_key(), Some(block.as_bytes()));
        }
    }

    fn materialize(&mut self, view: Materialize<'_>, parcel: Parcel) -> Result<()> {
        let overflow = self.overflow;
        let most = overflow.memory().slice_weight();
        parcel::for_each_slice(&[parcel], most, overflow, |mut records| {
            parcel::consolidate(&mut records);
            view.apply(&records, &mut self.state, &mut self.outcome.writes)?;
            self.outcome.rows += records.iter().map(|(_, count)| count).sum::<i64>();
            for (_, of_key) in materialize::by_key(&records) {
                let Some((_, block)) = &mut self.log else { break };
                of_key.iter().for_each(|record| block.push(*record));
                if block.as_bytes().len() >= log::BLOCK_BYTES {
                    self.end_log_block();
                }
            }
            self.relieve()
        })
    }
}
