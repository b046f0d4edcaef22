//! Rows that an operator has moved to a run file, to read them back in the same order.
//!
//! Rows are packed into blocks, so several sequences of rows can grow in one file at once. The
//! file is deleted when the last sequence in it is dropped.

use std::rc::Rc;

use super::Rows;
use super::keys::{Key, KeyedRow};
use super::scope::Scope;
use crate::error::Result;
use crate::storage::{Extent, RunFile};
use crate::types::row;

/// A block ends with the row that takes it to this size.
pub const BLOCK_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub struct SpilledRows {
    file: Rc<RunFile>,
    blocks: Vec<Extent>,
    pub count: usize,
    /// The memory that all the rows would take, by [`KeyedRow::held_bytes`].
    pub held_bytes: usize,
    largest_row_bytes: usize,
}

impl SpilledRows {
    /// The most memory that a reader of these rows takes.
    pub fn reader_bytes(&self) -> usize {
        BLOCK_BYTES + self.largest_row_bytes
    }

    pub fn read<'q>(self, scope: &Scope<'q>) -> SpillReader<'q> {
        SpillReader {
            scope: scope.clone(),
            file: self.file,
            blocks: self.blocks.into_iter(),
            block: Vec::new(),
            position: 0,
        }
    }

    pub fn read_without_keys<'q>(self, scope: &Scope<'q>) -> Rows<'q> {
        Box::new(self.read(scope).map(|keyed| Ok(keyed?.row)))
    }
}

pub struct SpillWriter {
    rows: SpilledRows,
    block: Vec<u8>,
    block_bytes: usize,
}

impl SpillWriter {
    pub fn new(file: &Rc<RunFile>, block_bytes: usize) -> Self {
        let (blocks, count, held_bytes, largest_row_bytes) = Default::default();
        let rows = SpilledRows { file: file.clone(), blocks, count, held_bytes, largest_row_bytes };
        Self { rows, block: Vec::new(), block_bytes }
    }

    pub fn push(&mut self, keyed: &KeyedRow) -> Result<()> {
        let bytes = keyed.held_bytes();
        self.rows.count += 1;
        self.rows.held_bytes += bytes;
        self.rows.largest_row_bytes = self.rows.largest_row_bytes.max(bytes);
        row::put_sized(&keyed.key, &mut self.block);
        row::put_varint(keyed.partition_len as u64, &mut self.block);
        row::encode(&keyed.row, &mut self.block);
        if self.block.len() >= self.block_bytes { self.write_block() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<SpilledRows> {
        if !self.block.is_empty() {
            self.write_block()?;
        }
        Ok(self.rows)
    }

    fn write_block(&mut self) -> Result<()> {
        self.rows.blocks.push(self.rows.file.append(&self.block)?);
        self.block.clear();
        // One large row must not leave a large buffer behind.
        self.block.shrink_to(2 * self.block_bytes);
        Ok(())
    }
}

/// Yields spilled rows, and checks for interrupts as it does.
pub struct SpillReader<'q> {
    scope: Scope<'q>,
    file: Rc<RunFile>,
    blocks: std::vec::IntoIter<Extent>,
    /// The block being decoded. It is empty between blocks.
    block: Vec<u8>,
    position: usize,
}

impl SpillReader<'_> {
    pub fn has_ended(&self) -> bool {
        self.block.is_empty() && self.blocks.as_slice().is_empty()
    }

    fn next_row(&mut self) -> Result<Option<KeyedRow>> {
        self.scope.tick()?;
        if self.block.is_empty() {
            let Some(extent) = self.blocks.next() else { return Ok(None) };
            (self.block, self.position) = (self.file.read(&extent)?, 0);
        }
        let mut rest = &self.block[self.position..];
        let key = Key::from_slice(row::take_sized(&mut rest)?);
        let partition_len = row::take_varint(&mut rest)? as usize;
        let row = row::decode(&mut rest)?;
        self.position = self.block.len() - rest.len();
        if self.position == self.block.len() {
            self.block = Vec::new();
        }
        Ok(Some(KeyedRow { key, partition_len, row }))
    }
}

impl Iterator for SpillReader<'_> {
    type Item = Result<KeyedRow>;

    fn next(&mut self) -> Option<Result<KeyedRow>> {
        self.next_row().transpose()
    }
}
