//! Consolidates a set of changes that may be larger than memory.

use super::parcel::{self, Packer, ParcelBlocks};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::changes::CountedRecord;
use crate::spill::Overflow;
use crate::storage::Scratch;

/// [`Net::of`] sorts the changes into two parcels by sign, and labels them with these vnodes.
const RETRACTED: Vnode = Vnode(0);
const ADDED: Vnode = Vnode(1);

/// Yields each distinct record once, with the sum of its counts. Retractions come first.
pub struct Net {
    overflow: Overflow,
    parcels: std::vec::IntoIter<ParcelBlocks>,
    records: std::vec::IntoIter<(Vec<u8>, i64)>,
}

impl Net {
    /// `fill` passes each change to the callback that it is given. `check` is called while the
    /// changes are summed, and an error from it cancels the work.
    pub fn of(
        scratch: Scratch,
        fill: impl FnOnce(&mut dyn FnMut(CountedRecord<'_>) -> Result<()>) -> Result<()>,
        mut check: impl FnMut() -> Result<()>,
    ) -> Result<Self> {
        let overflow = Overflow::small(scratch);
        let (mut all, mut by_sign) = (Packer::new(&overflow), Packer::new(&overflow));
        fill(&mut |record| all.push(Vnode::FIRST, record))?;
        parcel::for_each_net(&all.take(), overflow.memory().slice_weight(), &overflow, |record| {
            check()?;
            by_sign.push(if record.1 < 0 { RETRACTED } else { ADDED }, record)
        })?;
        let parcels: Vec<_> = by_sign.take().into_iter().map(ParcelBlocks::from).collect();
        Ok(Self { overflow, parcels: parcels.into_iter(), records: Vec::new().into_iter() })
    }

    pub fn next(&mut self) -> Result<Option<(Vec<u8>, i64)>> {
        while self.records.len() == 0
            && let Some(parcel) = self.parcels.as_mut_slice().first_mut()
        {
            let Some(block) = parcel.next(&self.overflow)? else {
                self.parcels.next();
                continue;
            };
            let records =
                block.records().map(|it| it.map(|(bytes, count)| (bytes.to_vec(), count)));
            self.records = records.collect::<Result<Vec<_>>>()?.into_iter();
        }
        Ok(self.records.next())
    }
}
