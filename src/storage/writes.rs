//! An append-only list of writes, packed end to end. It is the cheapest way to collect writes that
//! no one reads before they are sorted into a batch.

use crate::format::{Write, WriteRef};

/// Writes are kept in blocks of about this size, so that a long list is never copied to grow it.
const BLOCK_BYTES: usize = 256 << 10;
/// The memory that a write takes, beyond its key and value, while it is sorted or kept in a map.
const ENTRY_BYTES: usize = 64;
/// Stands in place of a value's length to mark a tombstone.
const TOMBSTONE: u32 = u32::MAX;

/// The writes stay in the order in which they were made, so the last write of a key wins.
#[derive(Default)]
pub struct Writes {
    blocks: Vec<Vec<u8>>,
    memory_bytes: usize,
}

impl Writes {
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
        for part in [Some(key), value] {
            let length = part.map_or(TOMBSTONE, |part| part.len() as u32);
            block.extend_from_slice(&length.to_le_bytes());
            block.extend_from_slice(part.unwrap_or(&[]));
        }
    }

    pub fn append(&mut self, mut later: Self) {
        self.blocks.append(&mut later.blocks);
        self.memory_bytes += later.memory_bytes;
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = WriteRef<'_>> {
        fn take<'a>(block: &mut &'a [u8]) -> Option<&'a [u8]> {
            let (length, rest) = block.split_first_chunk().expect("a block holds whole writes");
            let length = Some(u32::from_le_bytes(*length)).filter(|length| *length != TOMBSTONE);
            let (part, rest) = rest.split_at(length.unwrap_or(0) as usize);
            *block = rest;
            length.map(|_| part)
        }
        self.blocks.iter().map(Vec::as_slice).flat_map(|mut block| {
            std::iter::from_fn(move || {
                (!block.is_empty())
                    .then(|| (take(&mut block).expect("a write has a key"), take(&mut block)))
            })
        })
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
