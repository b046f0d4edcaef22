//! A batch: the contents of one atomic write. It borrows its keys and values from their owners.

use foldhash::HashMap;

use super::{Files, Run, Writes};
use crate::format::{KeyRange, Write, WriteRef, keys};

/// A batch of this many writes is sorted by first putting them into a bucket for each vnode.
const MIN_WRITES_FOR_BUCKETS: usize = 16_384;

/// A store applies the range deletions first, then the files, and then the single writes. Of
/// several writes of one key, the last wins.
#[derive(Default)]
pub struct Batch<'a> {
    /// Ranges to delete. They are compacted soon afterwards, to free their disk space.
    pub(super) cleared: Vec<KeyRange>,
    /// Ranges to delete, whose disk space is left for ordinary compactions to free.
    pub(super) trimmed: Vec<KeyRange>,
    /// SST files to ingest. If there are any, the rest of the batch is turned into SST files too.
    pub(super) files: Vec<&'a Files>,
    writes: Vec<WriteRef<'a>>,
}

impl<'a> Batch<'a> {
    #[cfg(test)]
    pub fn of(writes: &'a [Write]) -> Self {
        let mut batch = Self::default();
        batch.extend(writes);
        batch
    }

    pub fn clear_range(&mut self, range: KeyRange) {
        self.cleared.push(range);
    }

    pub fn trim_range(&mut self, range: KeyRange) {
        self.trimmed.push(range);
    }

    pub fn add_files(&mut self, files: &'a Files) {
        self.files.push(files);
    }

    pub fn add_run(&mut self, run: &'a Run) {
        self.writes.extend(run.entries());
    }

    pub fn write(&mut self, key: &'a [u8], value: Option<&'a [u8]>) {
        self.writes.push((key, value));
    }

    pub fn extend(&mut self, writes: &'a [Write]) {
        self.writes.extend(writes.iter().map(|(key, value)| (key.as_slice(), value.as_deref())));
    }

    /// The keys that it writes in a range, or None if its files or range deletions may change more.
    pub(super) fn keys_in(&self, range: &KeyRange) -> Option<impl Iterator<Item = &[u8]>> {
        let mut deleted = self.cleared.iter().chain(&self.trimmed);
        let overlaps = |other: &KeyRange| other.start < range.end && range.start < other.end;
        let keys = self.writes.iter().map(|(key, _)| *key);
        (self.files.is_empty() && !deleted.any(overlaps))
            .then(|| keys.filter(|key| *range.start <= **key && **key < *range.end))
    }

    /// Like [`Self::sorted`], for a destination that takes neither range deletions nor files.
    pub(super) fn into_sorted(mut self) -> Vec<WriteRef<'a>> {
        let has_only_writes =
            self.cleared.is_empty() && self.trimmed.is_empty() && self.files.is_empty();
        assert!(has_only_writes, "the ranges and files of a batch would be lost");
        self.sorted()
    }

    /// Takes the writes out of the batch, and returns the last one of each key in key order. Sorted
    /// keys also enter a memtable much faster.
    pub(super) fn sorted(&mut self) -> Vec<WriteRef<'a>> {
        // Writes mostly come in groups of one relation and vnode, each nearly sorted. Ordering the
        // groups first and then sorting within them is quicker than one large sort.
        let unsorted = std::mem::take(&mut self.writes);
        let is_alike = |a: &WriteRef<'_>, b: &WriteRef<'_>| keys::header(a.0) == keys::header(b.0);
        let groups = unsorted.chunk_by(is_alike).map(|group| (keys::header(group[0].0), group));
        let mut writes = Vec::with_capacity(unsorted.len());
        if unsorted.len() < MIN_WRITES_FOR_BUCKETS {
            let mut groups: Vec<_> = groups.collect();
            groups.sort_by_key(|(header, _)| *header);
            groups.into_iter().for_each(|(_, group)| writes.extend_from_slice(group));
            writes.chunk_by_mut(is_alike).for_each(|group| group.sort_by_key(|(key, _)| *key));
            keep_last_of_each_key(&mut writes);
            return writes;
        }
        // The rows of a load go from vnode to vnode, so each is a group of its own. Its keys lie
        // scattered in memory, so each bucket is finished while they are in the processor's cache.
        let mut buckets = HashMap::<_, Vec<_>>::default();
        groups.for_each(|(header, group)| {
            buckets.entry(header).or_default().extend_from_slice(group)
        });
        drop(unsorted);
        let mut buckets = Vec::from_iter(buckets);
        buckets.sort_unstable_by_key(|(header, _)| *header);
        for (_, mut bucket) in buckets {
            bucket.sort_by_key(|(key, _)| *key);
            keep_last_of_each_key(&mut bucket);
            writes.append(&mut bucket);
        }
        writes
    }
}

fn keep_last_of_each_key(sorted: &mut Vec<WriteRef<'_>>) {
    sorted.dedup_by(|later, kept| {
        let is_same = later.0 == kept.0;
        if is_same {
            *kept = *later;
        }
        is_same
    });
}

impl<'a> From<&'a Writes> for Batch<'a> {
    fn from(writes: &'a Writes) -> Self {
        Self { writes: writes.entries().collect(), ..Self::default() }
    }
}
