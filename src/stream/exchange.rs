//! The sending end of an exchange. It packs each row for the vnode that its key hashes to.

use super::operators::combiner::Combiner;
use super::parcel::{Packer, Parcel};
use super::picked::{Picks, Sources};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::types::key;

pub(super) struct Exchange<'a> {
    pub key: &'a [usize],
    pub vnode_count: u32,
    pub combiner: Option<Box<Combiner<'a>>>,
}

impl<'a> Exchange<'a> {
    /// `record` is scratch space.
    #[inline]
    pub fn send(
        &mut self,
        (picks, sources): (&Picks<'a>, Sources<'_>),
        count: i64,
        record: &mut Vec<u8>,
        packer: &mut Packer<'_>,
    ) -> Result<()> {
        if let Some(combiner) = &mut self.combiner
            && combiner.absorb(sources, count)?
        {
            return Ok(());
        }
        record.clear();
        key::encode_all(self.key.iter().map(|&at| sources.get(picks.column(at))), record);
        // The row is encoded before the key is hashed. Reading bytes that have only just been
        // written one by one would stall the processor.
        let key_bytes = record.len();
        picks.encode(sources, record);
        let (key, row) = record.split_at(key_bytes);
        packer.push(Vnode::of(key, self.vnode_count), (row, count))
    }

    /// Returns the parcels of the combiner's partials.
    pub fn finish(self) -> Result<Vec<Parcel>> {
        self.combiner.map_or(Ok(Vec::new()), |combiner| combiner.finish())
    }
}
