//! The errors that rows raise in a view. They are changes too: when the row is corrected, its error
//! comes with the opposite count.
//!
//! A message often quotes a value, so there can be as many errors as rows. They travel in parcels
//! as rows do, and may be larger than memory.

use foldhash::HashMap;

use super::Outcome;
use super::parcel::{self, Packer, Parcel};
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::spill::{Overflow, Overlay};
use crate::storage::{Batch, StoreSnapshot, Writes};

/// Equal errors are summed before they are packed, in a table of at most this size.
const SUMMED_BYTES: usize = 256 << 10;

/// The errors of one fragment's turn.
pub(super) struct Failures<'a> {
    summed: HashMap<Vec<u8>, i64>,
    summed_bytes: usize,
    packer: Packer<'a>,
}

impl<'a> Failures<'a> {
    pub fn new(overflow: &'a Overflow) -> Self {
        Self { summed: HashMap::default(), summed_bytes: 0, packer: Packer::new(overflow) }
    }

    pub fn push(&mut self, error: &Error, count: i64) -> Result<()> {
        let encoded = serde_json::to_vec(error).map_err(malformed)?;
        let total = self.summed.entry(encoded).or_insert_with_key(|encoded| {
            self.summed_bytes += encoded.len();
            0
        });
        *total = total.wrapping_add(count);
        if self.summed_bytes > SUMMED_BYTES { self.pack() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Option<Parcel>> {
        self.pack()?;
        Ok(self.packer.take().pop())
    }

    fn pack(&mut self) -> Result<()> {
        self.summed_bytes = 0;
        let mut summed = self.summed.drain();
        summed.try_for_each(|(encoded, count)| self.packer.push(Vnode::FIRST, (&encoded, count)))
    }
}

impl Outcome {
    /// Turns the errors into writes, on top of those that `state` holds. Gives the change in their number.
    pub fn store_errors(
        &mut self,
        view: RelationId,
        state: &StoreSnapshot,
        overflow: &Overflow,
    ) -> Result<i64> {
        let (parcels, most) = (std::mem::take(&mut self.errors), overflow.memory().slice_weight());
        let (mut net, mut writes, mut spill) = (0, Writes::default(), None);
        parcel::for_each_net(&parcels, most, overflow, |(encoded, count)| {
            writes.extend([state.count_error(view, &decode(encoded)?, count)?]);
            net += count;
            if writes.memory_bytes() < most {
                return Ok(());
            }
            let open = spill.take().map_or_else(|| overflow.spill().map(Overlay::from), Ok)?;
            spill.insert(open).add_on_disk(Batch::from(&std::mem::take(&mut writes)))
        })?;
        self.writes.append(writes);
        self.spills.extend(spill);
        Ok(net)
    }
}

pub(super) fn decode(encoded: &[u8]) -> Result<Error> {
    serde_json::from_slice(encoded).map_err(malformed)
}

fn malformed(cause: serde_json::Error) -> Error {
    Error::internal(format!("a view's error is malformed: {cause}"))
}
