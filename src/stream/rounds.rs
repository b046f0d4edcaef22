//! Holds the changes that are sent to a recursion, and releases them one round at a time.
//!
//! Each release is a piece of its own, so it reads the writes of those before it. The lowest round
//! goes first. All earlier rounds are final by then, so a row that a change has wrongly derived
//! from an outdated one has met its retraction here, and is not followed any further.
//!
//! Recursions take turns by the numbers of their exits. One that feeds another, or runs inside it,
//! has the lower number and so settles first.

use std::collections::BTreeMap;

use super::parcel::{Packer, Parcel};
use super::{Packet, Payload, Placement, Routes};
use crate::catalog::FragmentId;
use crate::error::{Error, Result};
use crate::format::changes::RECORD_WEIGHT;
use crate::plan::fragment::Hold;
use crate::spill::Overflow;
use crate::types::Datum;
use crate::types::row::RowDecoder;

/// The exit of a recursion, and a round. The exit's own changes come after all rounds.
type Turn = (FragmentId, i64);

pub struct Rounds<'a> {
    routes: &'a Routes,
    overflow: &'a Overflow,
    waiting: BTreeMap<Turn, Waiting<'a>>,
    /// An exit that must not wait any longer, because it holds a piece's worth of changes.
    full_exit: Option<Turn>,
}

struct Waiting<'a> {
    fragment: FragmentId,
    packer: Packer<'a>,
    changes: usize,
    weight: usize,
}

/// The changes that the next piece gives to a fragment.
pub struct Release {
    fragment: FragmentId,
    parcels: Vec<Parcel>,
    pub changes: usize,
}

impl<'a> Rounds<'a> {
    pub fn new(routes: &'a Routes, overflow: &'a Overflow) -> Self {
        Self { routes, overflow, waiting: BTreeMap::new(), full_exit: None }
    }

    /// Takes the parcels that a piece has sent to fragments with a [`Hold`].
    pub fn hold(&mut self, held: Vec<(FragmentId, Parcel)>) -> Result<()> {
        let overflow = self.overflow;
        for (fragment, parcel) in held {
            let receiver = &self.routes.of(fragment).fragment;
            parcel.for_each(overflow, |record| {
                let turn = match receiver.plan.hold {
                    Some(Hold::ByRound { column, exit }) => {
                        (receiver.sibling(exit), round_of(record.0, column)?)
                    }
                    _ => (fragment, i64::MAX),
                };
                let waiting = self.waiting.entry(turn).or_insert_with(|| Waiting {
                    fragment,
                    packer: Packer::new(overflow),
                    changes: 0,
                    weight: 0,
                });
                waiting.changes += 1;
                waiting.weight += record.0.len() + RECORD_WEIGHT;
                if turn.0 == fragment && waiting.weight > overflow.memory().piece_weight() {
                    self.full_exit = Some(turn);
                }
                waiting.packer.push(parcel.vnode, record)
            })?;
        }
        Ok(())
    }

    /// Returns `None` once every recursion has settled.
    pub fn release(&mut self) -> Option<Release> {
        let full = self.full_exit.take().and_then(|turn| self.waiting.remove(&turn));
        let Waiting { fragment, mut packer, changes, .. } =
            full.or_else(|| Some(self.waiting.pop_first()?.1))?;
        Some(Release { fragment, parcels: packer.take(), changes })
    }
}

impl Release {
    pub fn packets(self, routes: &Routes, placement: Placement) -> Vec<Packet> {
        let Self { fragment, parcels, .. } = self;
        let by_worker = placement.split(routes.of(fragment), parcels, |parcel| parcel.vnode);
        let packet = |(worker, parcels)| Packet {
            worker,
            fragment,
            payload: Payload::Changes { port: 0, parcels },
        };
        by_worker.into_iter().map(packet).collect()
    }
}

fn round_of(row: &[u8], column: usize) -> Result<i64> {
    let (mut decoder, mut round) = (RowDecoder::new(row)?, Datum::Null);
    decoder.skip(column)?;
    decoder.read(&mut round)?;
    round.as_i64().ok_or_else(|| Error::internal("a row of a recursion has no round"))
}
