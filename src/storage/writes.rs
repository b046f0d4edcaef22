//! Writes that are finished and wait to be sorted, packed end to end.

use super::Write;
use super::batch::Entry;

/// A block is never copied to grow it beyond this.
const BLOCK_BYTES: usize = 256 << 10;
/// What sorting a write, or keeping it sorted, takes beside its bytes.
const ENTRY_BYTES: usize = 64;

/// In the order in which they were made, so the last write of a key wins.
#[derive(Default)]
pub struct Writes {
    blocks: Vec<Vec<u8>>,
    memory_bytes: usize,
}

impl Writes {
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.memory_bytes += memory_bytes(key, value);
        let value = value.unwrap_or_default();
        let length = 2 * size_of::<u32>() + key.len() + value.len();
        match self.blocks.last() {
            None => self.blocks.push(Vec::with_capacity(length.max(1024))),
            Some(block) if block.len() + length > BLOCK_BYTES => {
                self.blocks.push(Vec::with_capacity(length.max(BLOCK_BYTES)));
            }
            Some(_) => {}
        }
        let Some(block) = self.blocks.last_mut() else { return };
        for part in [key, value] {
            block.extend_from_slice(&(part.len() as u32).to_le_bytes());
            block.extend_from_slice(part);
        }
    }

    pub fn append(&mut self, mut later: Self) {
        self.blocks.append(&mut later.blocks);
        self.memory_bytes += later.memory_bytes;
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// No stored value is empty, so an empty one stands for a deletion.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        fn take<'a>(block: &mut &'a [u8]) -> Option<&'a [u8]> {
            let (length, rest) = block.split_first_chunk()?;
            *block = rest;
            block.split_off(..u32::from_le_bytes(*length) as usize)
        }
        self.blocks.iter().map(Vec::as_slice).flat_map(|mut block| {
            std::iter::from_fn(move || {
                let (key, value) = (take(&mut block)?, take(&mut block)?);
                Some((key, Some(value).filter(|value| !value.is_empty())))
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
