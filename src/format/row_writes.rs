//! Writes that also carry each key's previous value, as a transaction collects them.

use super::Bytes;

/// The writes are kept in blocks of about this size, so that a long list is never copied to grow it.
const BLOCK_BYTES: usize = 256 << 10;
const MIN_BLOCK_BYTES: usize = 256;
/// Stands in place of the length of a value that is absent.
const ABSENT: u32 = u32::MAX;

/// The row in `old` is retracted, and the row in `new` is inserted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowWrite {
    pub key: Bytes,
    pub old: Option<Bytes>,
    pub new: Option<Bytes>,
}

/// A borrowed [`RowWrite`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowWriteRef<'a> {
    pub key: &'a [u8],
    pub old: Option<&'a [u8]>,
    pub new: Option<&'a [u8]>,
}

/// A list of writes, packed end to end.
#[derive(Clone, Default)]
pub struct RowWrites {
    blocks: Vec<Vec<u8>>,
    extents: Vec<WriteExtent>,
}

/// Where a write begins, and the lengths of its three parts.
#[derive(Clone, Copy)]
struct WriteExtent {
    block: u32,
    start: u32,
    key: u32,
    old: u32,
    new: u32,
}

impl RowWrite {
    #[inline]
    pub fn borrowed(&self) -> RowWriteRef<'_> {
        RowWriteRef { key: &self.key, old: self.old.as_deref(), new: self.new.as_deref() }
    }
}

impl RowWriteRef<'_> {
    pub fn owned(self) -> RowWrite {
        let [old, new] = [self.old, self.new].map(|value| value.map(Bytes::from_slice));
        RowWrite { key: Bytes::from_slice(self.key), old, new }
    }

    /// What it takes in [`RowWrites`].
    #[inline]
    pub fn memory_bytes(self) -> usize {
        size_of::<WriteExtent>() + self.data_bytes()
    }

    #[inline]
    fn data_bytes(self) -> usize {
        self.key.len() + self.old.map_or(0, <[u8]>::len) + self.new.map_or(0, <[u8]>::len)
    }
}

impl RowWrites {
    #[inline]
    pub fn len(&self) -> usize {
        self.extents.len()
    }

    pub fn is_empty(&self) -> bool {
        self.extents.is_empty()
    }

    #[inline]
    pub fn push(&mut self, write: RowWriteRef<'_>) {
        let bytes = write.data_bytes();
        if self.blocks.last().is_none_or(|block| block.capacity() - block.len() < bytes) {
            self.begin_block(bytes);
        }
        // The list grows eightfold. Reserved pages cost nothing until they are touched, whereas
        // each reallocation copies the whole list.
        if self.extents.len() == self.extents.capacity() {
            self.extents.reserve(self.extents.len() * 7);
        }
        let number = self.blocks.len() - 1;
        let block = &mut self.blocks[number];
        let start = block.len() as u32;
        let mut put = |part: Option<&[u8]>| {
            let Some(part) = part else { return ABSENT };
            block.extend_from_slice(part);
            u32::try_from(part.len()).expect("a row is shorter than 4 GB")
        };
        let (key, old, new) = (put(Some(write.key)), put(write.old), put(write.new));
        self.extents.push(WriteExtent { block: number as u32, start, key, old, new });
    }

    #[cold]
    fn begin_block(&mut self, least_bytes: usize) {
        let bytes = self.blocks.last().map_or(MIN_BLOCK_BYTES, |last| 4 * last.capacity());
        self.blocks.push(Vec::with_capacity(bytes.min(BLOCK_BYTES).max(least_bytes)));
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<RowWriteRef<'_>> {
        self.extents.get(place).map(|extent| extent.write(&self.blocks))
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = RowWriteRef<'_>> + Clone {
        self.extents.iter().map(|extent| extent.write(&self.blocks))
    }

    /// Removes the writes from `place` on.
    pub fn truncate(&mut self, place: usize) {
        let Some(&WriteExtent { block, start, .. }) = self.extents.get(place) else { return };
        self.extents.truncate(place);
        self.blocks.truncate(block as usize + 1);
        self.blocks[block as usize].truncate(start as usize);
    }

    /// The writes that it removes keep their memory.
    #[inline]
    pub fn retain(&mut self, mut keeps: impl FnMut(RowWriteRef<'_>) -> bool) {
        self.extents.retain(|extent| keeps(extent.write(&self.blocks)));
    }
}

impl WriteExtent {
    #[inline]
    fn write(self, blocks: &[Vec<u8>]) -> RowWriteRef<'_> {
        let bytes = &blocks[self.block as usize][self.start as usize..];
        let (key, mut rest) = bytes.split_at(self.key as usize);
        let mut take = |length: u32| {
            let (value, after) = (length != ABSENT).then(|| rest.split_at(length as usize))?;
            rest = after;
            Some(value)
        };
        RowWriteRef { key, old: take(self.old), new: take(self.new) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_holds_what_a_plain_list_would(
            steps in vec((0..8usize, any::<u8>(), [0..4usize, 0..4, 0..4]), 0..30),
        ) {
            let (mut packed, mut plain) = (RowWrites::default(), Vec::new());
            for (kind, byte, sizes) in steps {
                if kind == 0 {
                    packed.truncate(usize::from(byte % 16));
                    plain.truncate(usize::from(byte % 16));
                } else {
                    let lengths = [None, Some(0), Some(100), Some(BLOCK_BYTES + 1)];
                    let [key, old, new] = sizes.map(|size| Some(vec![byte; lengths[size]?].into()));
                    let write = RowWrite { key: key.unwrap_or_default(), old, new };
                    packed.push(write.borrowed());
                    plain.push(write);
                }
            }
            packed.retain(|write| write.old != write.new);
            plain.retain(|write| write.old != write.new);
            prop_assert!(packed.iter().eq(plain.iter().map(RowWrite::borrowed)));
        }
    }
}
