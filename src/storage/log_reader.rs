//! Reads change logs from a snapshot. [`crate::format::log`] describes their layout.

use std::collections::VecDeque;

use super::{Direction, StoreSnapshot};
use crate::error::Result;
use crate::format::log::{self, BULK, BulkId, decode_key};
use crate::format::{Changes, Epoch, KeyRange, damaged, keys};
use crate::plan::RelationId;

/// A reader buffers about this much with one cursor and then drops the cursor, which would
/// otherwise keep RocksDB's memtables alive between reads.
const READ_BYTES: usize = 512 << 10;
/// The size of a stored log is estimated for up to this many ranges of epochs.
const MEASURED_RANGES: u64 = 16;

/// Iterates over the blocks of a range of epochs, in order, each with its epoch.
pub struct LogReader {
    snapshot: StoreSnapshot,
    relation: RelationId,
    /// The entries that are yet to be read.
    entries: KeyRange,
    /// The unread blocks of the bulk that is being read, and its epoch. They precede `entries`.
    bulk: Option<(Epoch, KeyRange)>,
    ready: VecDeque<(Epoch, Changes)>,
}

impl StoreSnapshot {
    /// Reads a relation's log of the epochs after `after`, up to and including `through`.
    pub fn read_log(&self, relation: RelationId, after: Epoch, through: Epoch) -> LogReader {
        let (snapshot, entries) = (self.clone(), log::range(relation, after, through));
        LogReader { snapshot, relation, entries, bulk: None, ready: VecDeque::new() }
    }

    /// Estimates the size of a relation's log without reading it through. The result has the last
    /// epoch and the bytes of each of a few ranges of epochs, in order. Finding a bulk's epoch
    /// would take a full read, so each bulk is listed under the log's last epoch.
    pub fn log_sizes(&self, relation: RelationId) -> Result<Vec<(Epoch, u64)>> {
        let outermost_epoch = |direction| -> Result<Option<u64>> {
            let mut cursor = self.cursor(&log::all_entries(relation), direction);
            cursor.next()?.map(|(key, _)| Ok(decode_key(key)?.0.0)).transpose()
        };
        let Some(first) = outermost_epoch(Direction::Forward)? else { return Ok(Vec::new()) };
        let last = outermost_epoch(Direction::Backward)?.expect("the log has a first entry");
        let epochs = (last - first) / MEASURED_RANGES + 1;
        let measure = |from: u64| {
            let through = Epoch(last.min(from + epochs - 1));
            (through, self.disk_bytes(&log::range(relation, Epoch(from).previous(), through)))
        };
        let mut sizes: Vec<_> = (first..=last).step_by(epochs as usize).map(measure).collect();
        let mut bulks = log::all_bulks(relation);
        while let Some((key, _)) = self.cursor(&bulks, Direction::Forward).next()? {
            let bulk = BulkId::of_block(key)?.range(relation);
            if *key >= *bulk.end {
                return Err(damaged("change log"));
            }
            sizes.push((Epoch(last), self.disk_bytes(&bulk)));
            bulks.start = bulk.end;
        }
        Ok(sizes)
    }

    /// The key ranges that hold a table's log of these epochs, including the bulks that it names.
    pub fn log_ranges(
        &self,
        table: RelationId,
        after: Epoch,
        through: Epoch,
    ) -> Result<Vec<KeyRange>> {
        let mut ranges = vec![log::range(table, after, through)];
        let mut cursor = self.cursor(&ranges[0], Direction::Forward);
        while let Some((key, value)) = cursor.next()? {
            if decode_key(key)?.1 == BULK {
                ranges.push(BulkId::decode(value)?.range(table));
            }
        }
        Ok(ranges)
    }
}

impl LogReader {
    fn read_more(&mut self) -> Result<()> {
        let (bulk_epoch, range) = match &mut self.bulk {
            Some((epoch, range)) => (Some(*epoch), range),
            None => (None, &mut self.entries),
        };
        let (mut cursor, mut bytes) = (self.snapshot.cursor(range, Direction::Forward), 0);
        while let Some((key, value)) = cursor.next()? {
            let (epoch, number) = decode_key(key)?;
            bytes += value.len();
            if number == BULK || bytes >= READ_BYTES {
                range.start = keys::successor(key);
            }
            if number == BULK {
                self.bulk = Some((epoch, BulkId::decode(value)?.range(self.relation)));
                return Ok(());
            }
            self.ready.push_back((bulk_epoch.unwrap_or(epoch), value.to_vec().into()));
            if bytes >= READ_BYTES {
                return Ok(());
            }
        }
        range.start = range.end.clone();
        self.bulk = None;
        Ok(())
    }
}

impl Iterator for LogReader {
    type Item = Result<(Epoch, Changes)>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty()
            && (self.bulk.is_some() || self.entries.start < self.entries.end)
        {
            if let Err(error) = self.read_more() {
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
