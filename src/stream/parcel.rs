//! Changes travel between fragments encoded, in one *parcel* for each vnode.
//!
//! An encoded row takes a tenth of the memory and no allocation. Its receiver decodes a few vnodes
//! at a time, so the rows that an operator works on fit in the processor's cache, however large
//! the piece is. Parcels that do not fit in memory go to the run file of the piece's [`Overflow`].

use serde::{Deserialize, Serialize};

use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::Changes;
use crate::format::changes::{CountedRecord, RECORD_WEIGHT};
use crate::spill::Overflow;
use crate::storage::Extent;

/// A packer reports to the piece's shared memory account once it has packed this much more.
const COUNT_EVERY_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel {
    pub vnode: Vnode,
    pub weight: usize,
    has_retractions: bool,
    /// The earlier changes are in these blocks of the run file, and the latest are in `held`.
    moved: Vec<Extent>,
    held: Changes,
}

/// Reads a parcel one block at a time.
pub struct ParcelBlocks {
    moved: std::vec::IntoIter<Extent>,
    held: Option<Changes>,
}

impl From<Parcel> for ParcelBlocks {
    fn from(parcel: Parcel) -> Self {
        Self { moved: parcel.moved.into_iter(), held: Some(parcel.held) }
    }
}

impl ParcelBlocks {
    pub fn next(&mut self, overflow: &Overflow) -> Result<Option<Changes>> {
        self.moved
            .next()
            .map_or_else(|| Ok(self.held.take()), |it| read_block(overflow, &it).map(Some))
    }
}

fn read_block(overflow: &Overflow, extent: &Extent) -> Result<Changes> {
    overflow.control.check()?;
    overflow.file.read(extent).map(Changes::from)
}

impl Parcel {
    fn new(vnode: Vnode) -> Self {
        Self {
            vnode,
            weight: 0,
            has_retractions: false,
            moved: Vec::new(),
            held: Changes::default(),
        }
    }

    #[inline]
    fn push(&mut self, (bytes, count): CountedRecord<'_>) {
        self.weight += RECORD_WEIGHT + bytes.len();
        self.has_retractions |= count < 0;
        self.held.push((bytes, count));
    }

    pub fn for_each(
        &self,
        overflow: &Overflow,
        mut take: impl FnMut(CountedRecord<'_>) -> Result<()>,
    ) -> Result<()> {
        for extent in &self.moved {
            read_block(overflow, extent)?.records().try_for_each(|record| take(record?))?;
        }
        self.held.records().try_for_each(|record| take(record?))
    }

    /// Returns one parcel in memory with all the records of `parcels`. It fills `spare` if it must.
    fn gather<'a>(
        parcels: &'a [Self],
        overflow: &Overflow,
        spare: &'a mut Self,
    ) -> Result<&'a Self> {
        if let [only] = parcels
            && only.moved.is_empty()
        {
            return Ok(only);
        }
        for_each(parcels, overflow, |record| {
            spare.push(record);
            Ok(())
        })?;
        Ok(spare)
    }
}

fn for_each(
    parcels: &[Parcel],
    overflow: &Overflow,
    mut take: impl FnMut(CountedRecord<'_>) -> Result<()>,
) -> Result<()> {
    parcels.iter().try_for_each(|parcel| parcel.for_each(overflow, &mut take))
}

pub fn weight(parcels: &[Parcel]) -> usize {
    parcels.iter().map(|parcel| parcel.weight).sum()
}

/// Sorts records into parcels, and moves the parcels to disk when the piece's memory is used up.
pub struct Packer<'a> {
    overflow: &'a Overflow,
    parcels: Vec<Parcel>,
    /// For each vnode, its index in `parcels` plus one, or zero if it has no parcel.
    places: Vec<u32>,
    held_bytes: usize,
    counted_bytes: usize,
}

impl<'a> Packer<'a> {
    pub fn new(overflow: &'a Overflow) -> Self {
        Self { overflow, parcels: Vec::new(), places: Vec::new(), held_bytes: 0, counted_bytes: 0 }
    }

    #[inline]
    pub fn push(&mut self, vnode: Vnode, record: CountedRecord<'_>) -> Result<()> {
        let place = match self.places.get(usize::from(vnode.0)) {
            Some(&place @ 1..) => place as usize,
            _ => self.open(vnode),
        };
        self.parcels[place - 1].push(record);
        self.held_bytes += record.0.len() + 2;
        if self.held_bytes - self.counted_bytes < COUNT_EVERY_BYTES {
            return Ok(());
        }
        self.count()
    }

    fn open(&mut self, vnode: Vnode) -> usize {
        let at = usize::from(vnode.0);
        self.places.resize(self.places.len().max(at + 1), 0);
        self.parcels.push(Parcel::new(vnode));
        self.places[at] = self.parcels.len() as u32;
        self.parcels.len()
    }

    fn count(&mut self) -> Result<()> {
        if !self.overflow.may_hold_changes(self.held_bytes - self.counted_bytes, self.held_bytes) {
            for parcel in self.parcels.iter_mut().filter(|parcel| !parcel.held.is_empty()) {
                let block = std::mem::take(&mut parcel.held);
                parcel.moved.push(self.overflow.file.append(block.as_bytes())?);
            }
            self.held_bytes = 0;
        }
        self.counted_bytes = self.held_bytes;
        Ok(())
    }

    /// Takes the parcels out, in the order of their vnodes.
    pub fn take(&mut self) -> Vec<Parcel> {
        self.overflow.count_changes(self.held_bytes - self.counted_bytes);
        (self.held_bytes, self.counted_bytes) = (0, 0);
        let mut parcels = std::mem::take(&mut self.parcels);
        parcels.iter().for_each(|parcel| self.places[usize::from(parcel.vnode.0)] = 0);
        parcels.sort_unstable_by_key(|parcel| parcel.vnode);
        parcels
    }
}

/// Hands over the records of one vnode in *slices* of about `most` weight.
///
/// Each slice is valid as a piece of its own: it retracts only what is there, and gives no unique
/// key a second row. If there are only insertions, any order has that property. Otherwise the
/// counts of equal records are summed first, and all retractions are handed over before insertions.
pub fn for_each_slice(
    parcels: &[Parcel],
    most: usize,
    overflow: &Overflow,
    mut take: impl FnMut(Vec<CountedRecord<'_>>) -> Result<()>,
) -> Result<()> {
    let (mut slice, weight) = (Parcel::new(Vnode::FIRST), weight(parcels));
    let mut hand_over = |slice: &Parcel| take(slice.held.records().collect::<Result<_>>()?);
    if weight <= most {
        return hand_over(Parcel::gather(parcels, overflow, &mut slice)?);
    }
    let mut add = |record: CountedRecord<'_>| {
        slice.push(record);
        if slice.weight < most {
            return Ok(());
        }
        hand_over(&std::mem::replace(&mut slice, Parcel::new(Vnode::FIRST)))
    };
    if parcels.iter().any(|parcel| parcel.has_retractions) {
        let buckets = bucketed(parcels, weight.div_ceil(most), overflow)?;
        for sign in [-1, 1] {
            let mut add =
                |it: CountedRecord<'_>| if it.1.signum() == sign { add(it) } else { Ok(()) };
            buckets.chunks(1).try_for_each(|it| for_each_summed(it, overflow, &mut add))?;
        }
    } else {
        for_each(parcels, overflow, add)?;
    }
    hand_over(&slice)
}

/// Hands over each distinct record once, with the sum of its counts, holding about `most` weight.
pub fn for_each_net(
    parcels: &[Parcel],
    most: usize,
    overflow: &Overflow,
    mut take: impl FnMut(CountedRecord<'_>) -> Result<()>,
) -> Result<()> {
    match weight(parcels).div_ceil(most) {
        0 | 1 => for_each_summed(parcels, overflow, take),
        buckets => bucketed(parcels, buckets, overflow)?
            .chunks(1)
            .try_for_each(|bucket| for_each_summed(bucket, overflow, &mut take)),
    }
}

/// Does the work of [`for_each_net`] for parcels that fit in memory together.
fn for_each_summed(
    parcels: &[Parcel],
    overflow: &Overflow,
    take: impl FnMut(CountedRecord<'_>) -> Result<()>,
) -> Result<()> {
    let mut spare = Parcel::new(Vnode::FIRST);
    let all = Parcel::gather(parcels, overflow, &mut spare)?;
    let mut net = all.held.records().collect::<Result<Vec<_>>>()?;
    consolidate(&mut net);
    net.into_iter().try_for_each(take)
}

/// Partitions the records by their hash. Each bucket is a parcel, with its number as the vnode.
fn bucketed(parcels: &[Parcel], buckets: usize, overflow: &Overflow) -> Result<Vec<Parcel>> {
    let (mut packer, buckets) = (Packer::new(overflow), buckets.min(u16::MAX.into()) as u32);
    // The seed differs from the vnode hash's, or rows that are only a key would share a bucket.
    let bucket = |bytes: &[u8]| xxhash_rust::xxh3::xxh3_64_with_seed(bytes, 1) % u64::from(buckets);
    for parcel in parcels {
        parcel.for_each(overflow, |record| packer.push(Vnode(bucket(record.0) as u16), record))?;
    }
    Ok(packer.take())
}

/// Sorts the records, sums the counts of equal ones, and drops those that come to zero.
pub fn consolidate(records: &mut Vec<CountedRecord<'_>>) {
    records.sort_unstable_by_key(|(bytes, _)| *bytes);
    records.dedup_by(|next, kept| {
        let is_same = next.0 == kept.0;
        kept.1 = kept.1.wrapping_add(if is_same { next.1 } else { 0 });
        is_same
    });
    records.retain(|(_, count)| *count != 0);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::storage::Store;

    #[test]
    fn slices_of_a_parcel_larger_than_memory_retract_first_and_add_up() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 1 << 20).unwrap();
        let overflow = Overflow::small(store.scratch().clone());
        let (mut packer, mut expected) = (Packer::new(&overflow), BTreeMap::new());
        for index in 0..30_000_i64 {
            let (bytes, count) = (format!("{:040}", index % 7001).into_bytes(), index % 5 - 2);
            packer.push(Vnode::FIRST, (&bytes, count)).unwrap();
            *expected.entry(bytes).or_insert(0) += count;
        }
        expected.retain(|_, count| *count != 0);
        let parcels = packer.take();
        assert!(!parcels[0].moved.is_empty());

        let mut found = Vec::new();
        for_each_slice(&parcels, 50_000, &overflow, |slice| {
            assert!(slice.len() <= 500);
            found.extend(slice.into_iter().map(|(bytes, count)| (bytes.to_vec(), count)));
            Ok(())
        })
        .unwrap();
        assert!(found.is_sorted_by_key(|(_, count)| *count > 0));
        found.sort();
        assert_eq!(found, Vec::from_iter(expected));
    }
}
