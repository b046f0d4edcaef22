//! All that a fragment's head may touch during its turn.

use std::sync::Arc;

use super::materialize::{self, Materialize};
use super::outlet::{Outlet, Target};
use super::parcel::{self, Packer, Parcel};
use super::{Outcome, State};
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::expr::ZoneEnv;
use crate::storage::{Batch, Overflow, RowWrite};
use crate::types::{Datum, Timestamp};

pub struct Context<'a> {
    pub state: State<'a>,
    pub outlet: Outlet<'a>,
    pub env: &'a ZoneEnv,
    pub now: Timestamp,
    /// When to be called again even if nothing changes.
    pub wake_at: Option<Timestamp>,
    pub(super) overflow: &'a Overflow,
    pub(super) outcome: &'a mut Outcome,
    /// The net changes of the fragment's view, if other jobs scan it.
    pub(super) for_scans: Option<Packer<'a>>,
    pub(super) is_subscribed: bool,
}

impl Context<'_> {
    #[inline]
    pub fn emit(&mut self, vnode: Vnode, row: &[Datum], count: i64) {
        self.outlet.emit(vnode, row, count);
    }

    pub fn fail(&mut self, error: Error, count: i64) {
        self.outlet.fail(error, count);
    }

    /// Moves the writes so far to a spill if memory is short. Reads still see them.
    pub fn relieve(&mut self) -> Result<()> {
        self.state.check_wanted()?;
        self.outlet.fault.take().map_or(Ok(()), Err)?;
        let outcome = &mut *self.outcome;
        let held = self.state.write_bytes() + outcome.writes.memory_bytes();
        let added = held.saturating_sub(std::mem::replace(&mut outcome.counted_bytes, held));
        if self.overflow.may_hold_writes(added, held) {
            return Ok(());
        }
        let mut spill = outcome.spills.pop().map_or_else(|| self.overflow.spill(), Ok)?;
        let mut writes = std::mem::take(&mut outcome.writes);
        writes.extend(self.state.take_writes());
        spill.write(Batch::from(&writes))?;
        self.state.read_through(&spill);
        outcome.spills.push(spill);
        outcome.counted_bytes = 0;
        Ok(())
    }

    /// Called when the vnodes touched so far will get no more changes in this epoch.
    pub(super) fn settle(&mut self) -> Result<()> {
        let to_view = self.outlet.outputs.iter_mut().find_map(|(target, packer)| match target {
            Target::View(view) => Some((*view, packer.take())),
            Target::Exchange(_) => None,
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

    fn materialize(&mut self, view: Materialize<'_>, parcel: Parcel) -> Result<()> {
        let (overflow, vnode) = (self.overflow, parcel.vnode);
        let most = overflow.memory().slice_weight();
        parcel::for_each_slice(&[parcel], most, overflow, |mut records| {
            parcel::consolidate(&mut records);
            view.apply(&records, &mut self.state, &mut self.outcome.writes)?;
            self.outcome.rows.push((view.view, records.iter().map(|(_, count)| count).sum()));
            if let Some(packer) = &mut self.for_scans {
                records.iter().try_for_each(|record| packer.push(vnode, *record))?;
            }
            if self.is_subscribed && !records.is_empty() {
                let rows: Vec<_> = materialize::row_writes(&records).collect();
                let outcome = &mut *self.outcome;
                outcome.subscribed_bytes += rows.iter().map(RowWrite::memory_bytes).sum::<usize>();
                let fits = outcome.subscribed_bytes <= overflow.memory().piece_bytes();
                outcome.changed.push((view.view, fits.then(|| Arc::new(rows))));
            }
            self.relieve()
        })
    }
}
