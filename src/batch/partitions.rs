//! Grace partitioning: rows are spilled by the hash of their key, so that equal keys meet in one
//! partition, in their input order, and each partition can be processed alone.

use std::rc::Rc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::keys::KeyedRow;
use super::memory::Reservation;
use super::scope::Scope;
use super::spilled::{BLOCK_BYTES, SpillWriter, SpilledRows};
use crate::error::Result;
use crate::types::Row;

const FAN_OUT: usize = 32;
const MIN_BLOCK_BYTES: usize = 4 << 10;

pub struct HashPartitions {
    writers: Vec<SpillWriter>,
    depth: u64,
    _buffers: Reservation,
}

impl HashPartitions {
    /// `depth` is how often the rows have been partitioned before. It seeds the hash, because the
    /// rows of one partition would otherwise all fall into one partition again.
    pub fn new(scope: &Scope, depth: u64) -> Self {
        let (mut buffers, mut block_bytes) = (scope.reserve(), BLOCK_BYTES);
        while !buffers.try_hold_bytes(FAN_OUT * block_bytes) && block_bytes > MIN_BLOCK_BYTES {
            block_bytes /= 2;
        }
        let file = Rc::new(scope.run_file());
        let writers = (0..FAN_OUT).map(|_| SpillWriter::new(&file, block_bytes)).collect();
        Self { writers, depth, _buffers: buffers }
    }

    pub fn push(&mut self, keyed: &KeyedRow) -> Result<()> {
        self.writer(&keyed.key).push(keyed)
    }

    /// Stores only the row, for an operator that can compute `key` from it again.
    pub fn push_without_key(&mut self, key: &[u8], row: Row) -> Result<()> {
        self.writer(key).push(&KeyedRow::new(&[], row))
    }

    /// Returns every partition, even if it is empty, so that those of two inputs can be zipped.
    pub fn finish(self) -> Result<Vec<SpilledRows>> {
        self.writers.into_iter().map(SpillWriter::finish).collect()
    }

    fn writer(&mut self, key: &[u8]) -> &mut SpillWriter {
        &mut self.writers[xxh3_64_with_seed(key, self.depth) as usize % FAN_OUT]
    }
}
