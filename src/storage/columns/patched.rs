//! Reads a cached morsel as a snapshot has it, by reading the journal's keys from that snapshot.

use std::sync::Arc;

use super::TableRead;
use super::morsel::{Contents, Journal};
use crate::error::Result;
use crate::format::{BatchBuilder, BatchRows, Bytes};

pub struct PatchedMorsel {
    contents: Arc<Contents>,
    /// The journal's keys that are still to come. The next is last.
    keys: Vec<Bytes>,
    /// The position of the next cached row.
    batch: usize,
    row: usize,
}

impl PatchedMorsel {
    pub fn new(contents: Arc<Contents>, journal: &Journal) -> Self {
        let mut keys: Vec<_> = journal.iter().map(|(_, key)| key.clone()).collect();
        keys.sort_unstable_by(|a, b| b.cmp(a));
        keys.dedup();
        Self { contents, keys, batch: 0, row: 0 }
    }

    pub fn next(&mut self, read: &TableRead) -> Result<Option<BatchRows>> {
        loop {
            if let Some(batch) = self.contents.batches.get(self.batch) {
                let end = self.keys.last().map_or(batch.row_count(), |key| batch.first_from(key));
                if self.row < end {
                    let rows = std::mem::replace(&mut self.row, end)..end;
                    return Ok(Some(BatchRows { batch: batch.clone(), rows }));
                }
                if end == batch.row_count() {
                    (self.batch, self.row) = (self.batch + 1, 0);
                    continue;
                }
                let is_replaced = self.keys.last().is_some_and(|key| **key == *batch.key(end));
                self.row += usize::from(is_replaced);
            }
            let Some(key) = self.keys.pop() else { return Ok(None) };
            let mut builder = BatchBuilder::new(&read.columns, 1);
            read.store.read(&key, |value| builder.push(&key, value))?;
            if let Some(batch) = builder.finish() {
                return Ok(Some(batch.into()));
            }
        }
    }
}
