//! An append-only list of writes, packed end to end. It is the cheapest way to collect writes that
//! no one reads before they are sorted into a batch.

use super::run::WriteExtent;
use crate::format::{Write, WriteRef};

/// Writes are kept in blocks of about this size, so that a long list is never copied to grow it.
const BLOCK_BYTES: usize = 256 << 10;
/// The memory that a write takes, beyond its key and value, while it is sorted or kept in a map.
const ENTRY_BYTES: usize = 64;
/// Stands in place of a value's length to mark a tombstone.
pub(super) const TOMBSTONE: u32 = u32::MAX;

/// The writes stay in the order in which they were made, so the last write of a key wins.
#[derive(Default)]
pub struct Writes {
    blocks: Vec<Vec<u8>>,
    memory_bytes: usize,
}

impl Writes {
    #[inline]
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.memory_bytes += memory_bytes(key, value);
        let length = 2 * size_of::<u32>() + key.len() + value.map_or(0, <[u8]>::len);
        match self.blocks.last() {
            None => self.blocks.push(Vec::with_capacity(length.max(1024))),
            Some(block) if block.len() + length > BLOCK_BYTES => {
                self.blocks.push(Vec::with_capacity(length.max(BLOCK_BYTES)));
            }
            Some(_) => {}
        }
        let block = self.blocks.last_mut().expect("there is a block with room");
        let value_bytes = value.map_or(TOMBSTONE, |value| value.len() as u32);
        block.extend_from_slice(&(key.len() as u64 | u64::from(value_bytes) << 32).to_le_bytes());
        block.extend_from_slice(key);
        block.extend_from_slice(value.unwrap_or_default());
    }

    pub fn append(&mut self, mut later: Self) {
        self.blocks.append(&mut later.blocks);
        self.memory_bytes += later.memory_bytes;
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = WriteRef<'_>> {
        self.extents().map(|extent| extent.entry(&self.blocks))
    }

    /// Locates each write in [`Self::into_blocks`].
    pub(super) fn extents(&self) -> impl Iterator<Item = WriteExtent> {
        self.blocks.iter().zip(0..).flat_map(|(bytes, block)| {
            let mut end = 0;
            std::iter::from_fn(move || {
                let lengths = u64::from_le_bytes(*bytes[end..].first_chunk()?);
                let (key_bytes, value_bytes) = (lengths as u32, (lengths >> 32) as u32);
                let start = end + size_of::<u64>();
                let extent = WriteExtent { block, start: start as u32, key_bytes, value_bytes };
                end = start + extent.data_bytes();
                Some(extent)
            })
        })
    }

    pub(super) fn into_blocks(self) -> Vec<Vec<u8>> {
        self.blocks
    }
}

impl Extend<Write> for Writes {
    fn extend<I: IntoIterator<Item = Write>>(&mut self, writes: I) {
        writes.into_iter().for_each(|(key, value)| self.push(&key, value.as_deref()));
    }
}

pub(super) fn memory_bytes(key: &[u8], value: Option<&[u8]>) -> usize {
    ENTRY_BYTES + key.len() + value.map_or(0, <[u8]>::len)
}
