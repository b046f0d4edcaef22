//! Tracks the sizes of the change logs, and caches the recent entries of the tables' logs.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::format::{Changes, Epoch, Trimmed};
use crate::memory::Memory;
use crate::plan::RelationId;

/// Sizes are tracked for *spans* of consecutive epochs. A span takes in further entries up to this
/// size.
const SPAN_BYTES: u64 = 64 << 10;
/// The memory that a cached block takes besides its bytes.
const BLOCK_OVERHEAD_BYTES: usize = 96;

pub(super) struct Logs {
    by_relation: BTreeMap<RelationId, Log>,
    bytes: u64,
    recent_bytes: usize,
    most_recent_bytes: usize,
}

#[derive(Default)]
pub(super) struct Log {
    /// The last epoch and the size in bytes of each span, oldest first.
    spans: VecDeque<(Epoch, u64)>,
    bytes: u64,
    pub trimmed: Epoch,
    /// How many bytes have been trimmed since a compaction last freed their space.
    pub unreclaimed_bytes: u64,
    /// Whether the view store may hold entries of this view's log. If not, they are all still in
    /// the view's layers.
    pub is_stored: bool,
    /// The cached blocks. They include every block of the epochs after `recent_after`.
    recent: VecDeque<(Epoch, Arc<Changes>)>,
    recent_after: Epoch,
}

impl Logs {
    pub fn new(memory: &Memory) -> Self {
        let most_recent_bytes = memory.recent_log_bytes();
        Self { by_relation: BTreeMap::new(), bytes: 0, recent_bytes: 0, most_recent_bytes }
    }

    pub fn get(&self, relation: RelationId) -> Option<&Log> {
        self.by_relation.get(&relation)
    }

    pub fn get_mut(&mut self, relation: RelationId) -> Option<&mut Log> {
        self.by_relation.get_mut(&relation)
    }

    pub fn iter(&self) -> impl Iterator<Item = (RelationId, &Log)> {
        self.by_relation.iter().map(|(relation, log)| (*relation, log))
    }

    /// The size of all logs together.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Replaces a log's sizes by those that were read from the store.
    pub fn load(&mut self, relation: RelationId, spans: &[(Epoch, u64)], trimmed: Trimmed) {
        self.remove(relation);
        if !spans.is_empty() {
            self.by_relation
                .insert(relation, Log { trimmed: trimmed.0, is_stored: true, ..Log::default() });
        }
        spans.iter().for_each(|(last, bytes)| self.append(relation, *last, *bytes, None));
    }

    pub fn retain(&mut self, is_kept: impl Fn(RelationId) -> bool) {
        let gone: Vec<_> = self.by_relation.keys().copied().filter(|it| !is_kept(*it)).collect();
        gone.into_iter().for_each(|relation| self.remove(relation));
    }

    /// Adds an entry's size to its log, and caches its blocks if they are given and there is room.
    pub fn append(
        &mut self,
        relation: RelationId,
        epoch: Epoch,
        bytes: u64,
        blocks: Option<Vec<Arc<Changes>>>,
    ) {
        let log = self.by_relation.entry(relation).or_default();
        match log.spans.back_mut().filter(|(_, size)| size + bytes <= SPAN_BYTES) {
            Some(span) => *span = (epoch, span.1 + bytes),
            None => log.spans.push_back((epoch, bytes)),
        }
        (log.bytes, self.bytes) = (log.bytes + bytes, self.bytes + bytes);
        let is_kept = blocks.is_some();
        for block in blocks.into_iter().flatten() {
            self.recent_bytes += memory_bytes(&block);
            log.recent.push_back((epoch, block));
        }
        if !is_kept {
            self.forget_recent(relation, epoch);
        }
        // The log with the most cached blocks is evicted, because its follower is furthest behind.
        while self.recent_bytes > self.most_recent_bytes
            && let Some((fullest, _)) = self.iter().max_by_key(|(_, log)| log.recent.len())
        {
            self.forget_recent(fullest, epoch);
        }
    }

    /// Evicts the cached blocks up to an epoch. A follower that needs them later reads the store.
    pub fn forget_recent(&mut self, relation: RelationId, through: Epoch) {
        let Some(log) = self.by_relation.get_mut(&relation) else { return };
        while let Some((_, block)) = log.recent.pop_front_if(|(epoch, _)| *epoch <= through) {
            self.recent_bytes -= memory_bytes(&block);
        }
        log.recent_after = log.recent_after.max(through.min(log.last()));
    }

    pub fn note_trimmed(&mut self, relation: RelationId, through: Epoch) {
        self.forget_recent(relation, through);
        let Some(log) = self.by_relation.get_mut(&relation) else { return };
        while let Some((_, bytes)) = log.spans.pop_front_if(|(last, _)| *last <= through) {
            (log.bytes, self.bytes) = (log.bytes - bytes, self.bytes - bytes);
            log.unreclaimed_bytes += bytes;
        }
        log.trimmed = log.trimmed.max(through);
    }

    fn remove(&mut self, relation: RelationId) {
        self.forget_recent(relation, Epoch(u64::MAX));
        self.bytes -= self.by_relation.remove(&relation).map_or(0, |log| log.bytes);
    }
}

impl Log {
    /// The last epoch that has an entry.
    pub fn last(&self) -> Epoch {
        self.spans.back().map_or(self.trimmed, |(last, _)| *last)
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn recent_blocks(&self) -> usize {
        self.recent.len()
    }

    /// Returns the blocks of the epochs after `after` and up to `through`, or None unless all are
    /// cached.
    pub fn recent(
        &self,
        after: Epoch,
        through: Epoch,
    ) -> Option<impl Iterator<Item = &Arc<Changes>>> {
        let end = |epoch| self.recent.partition_point(|(other, _)| *other <= epoch);
        let blocks = self.recent.range(end(after)..end(through)).map(|(_, block)| block);
        (self.recent_after <= after).then_some(blocks)
    }

    /// Returns the size of the entries up to an epoch, rounded down to whole spans.
    pub fn bytes_through(&self, epoch: Epoch) -> u64 {
        self.spans.iter().take_while(|(last, _)| *last <= epoch).map(|(_, bytes)| bytes).sum()
    }

    /// Returns how many bytes a follower at epoch `after` keeps from being trimmed. The largest
    /// span is left out, so that no single transaction exceeds `max_log_size`.
    pub fn backlog_bytes(&self, after: Epoch) -> u64 {
        let sizes = self.spans_after(after).map(|(_, bytes)| bytes);
        sizes.clone().sum::<u64>() - sizes.max().unwrap_or_default()
    }

    /// Returns the end of the first span by which the entries after `after` exceed `bytes`.
    pub fn epoch_beyond(&self, after: Epoch, bytes: u64) -> Option<Epoch> {
        let mut sum = 0;
        self.spans_after(after).find_map(|(last, size)| {
            sum += size;
            (sum > bytes).then_some(last)
        })
    }

    fn spans_after(&self, epoch: Epoch) -> impl Iterator<Item = (Epoch, u64)> + Clone {
        self.spans.range(self.spans.partition_point(|(last, _)| *last <= epoch)..).copied()
    }
}

fn memory_bytes(block: &Changes) -> usize {
    block.as_bytes().len() + BLOCK_OVERHEAD_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: RelationId = RelationId(1);

    #[test]
    fn recent_blocks_are_given_only_if_none_of_the_range_is_missing() {
        let mut logs = Logs::new(&Memory::new(64 << 20));
        let block = |bytes| Some(vec![Arc::new(Changes::from(vec![0; bytes]))]);
        let recent = |logs: &Logs, after, through| {
            logs.get(TABLE).unwrap().recent(Epoch(after), Epoch(through)).map(Iterator::count)
        };
        logs.append(TABLE, Epoch(3), 10, block(10));
        logs.append(TABLE, Epoch(5), 10, block(10));
        assert_eq!([recent(&logs, 0, 5), recent(&logs, 3, 9)], [Some(2), Some(1)]);
        logs.append(TABLE, Epoch(6), 2 << 20, block(2 << 20));
        logs.append(TABLE, Epoch(8), 10, block(10));
        assert_eq!([recent(&logs, 5, 8), recent(&logs, 6, 8)], [None, Some(1)]);
    }

    #[test]
    fn one_transaction_is_no_backlog() {
        let mut logs = Logs::new(&Memory::new(64 << 20));
        logs.append(TABLE, Epoch(1), 1 << 40, None);
        assert_eq!(logs.get(TABLE).unwrap().backlog_bytes(Epoch(0)), 0);
        logs.append(TABLE, Epoch(2), 1 << 20, None);
        assert_eq!(logs.get(TABLE).unwrap().backlog_bytes(Epoch(0)), 1 << 20);
        logs.note_trimmed(TABLE, Epoch(1));
        assert_eq!(logs.bytes(), 1 << 20);
    }
}
