//! A batch: the contents of one atomic write. It borrows its keys and values from their owners.

use foldhash::HashMap;

use super::{Files, Run, Writes};
use crate::format::{KeyRange, RowWrites, Write, WriteRef, keys};

/// A batch of this many writes is sorted by first putting them into a bucket for each vnode.
const MIN_WRITES_FOR_BUCKETS: usize = 1024;

/// A store applies the range deletions first, then the files, and then the single writes. Of
/// several writes of one key, the last wins.
#[derive(Default)]
pub struct Batch<'a> {
    /// Ranges to delete. They are compacted soon afterwards, to free their disk space.
    pub(super) cleared: Vec<KeyRange>,
    /// Ranges to delete, whose disk space is left for ordinary compactions to free.
    pub(super) trimmed: Vec<KeyRange>,
    /// Ranges in which the batch replaces most values. They too are compacted soon afterwards.
    pub(super) superseded: Vec<KeyRange>,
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

    pub fn note_superseded(&mut self, range: KeyRange) {
        self.superseded.push(range);
    }

    pub fn add_files(&mut self, files: &'a Files) {
        self.files.push(files);
    }

    pub fn add_run(&mut self, run: &'a Run) {
        self.writes.extend(run.entries());
    }

    pub fn add_rows(&mut self, rows: &'a RowWrites) {
        self.writes.extend(rows.iter().map(|row| (row.key, row.new)));
    }

    #[inline]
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
    pub fn into_sorted(mut self) -> Vec<WriteRef<'a>> {
        let has_only_writes =
            self.cleared.is_empty() && self.trimmed.is_empty() && self.files.is_empty();
        assert!(has_only_writes, "the ranges and files of a batch would be lost");
        self.sorted()
    }

    /// Takes the writes out of the batch, and returns the last one of each key in key order. Sorted
    /// keys also enter a memtable much faster.
    pub(super) fn sorted(&mut self) -> Vec<WriteRef<'a>> {
        let mut writes = std::mem::take(&mut self.writes);
        if writes.len() >= MIN_WRITES_FOR_BUCKETS {
            return sorted_in_buckets(writes);
        }
        writes.sort_by_key(|(key, _)| (keys::header(key), *key));
        keep_last_of_each_key(&mut writes);
        writes
    }
}

/// The writes of one relation and vnode.
struct Bucket<'a> {
    header: u64,
    count: usize,
    /// Its latest key, after that key's [`keys::suffix_word`].
    last: (u64, &'a [u8]),
    is_rising: bool,
}

/// The keys of a load or a scan rise within each vnode. That is noted while the keys are read in the
/// order in which they lie in memory, so that such a bucket's keys are not read again.
fn sorted_in_buckets(unsorted: Vec<WriteRef<'_>>) -> Vec<WriteRef<'_>> {
    let (mut buckets, mut numbers) = (Vec::<Bucket>::new(), HashMap::default());
    let choose = |&(key, _): &_| {
        let (header, last) = (keys::header(key), (keys::suffix_word(key), key));
        let number = *numbers.entry(header).or_insert(buckets.len() as u32);
        match buckets.get_mut(number as usize) {
            Some(bucket) => {
                bucket.is_rising = bucket.is_rising && last > bucket.last;
                (bucket.count, bucket.last) = (bucket.count + 1, last);
            }
            None => buckets.push(Bucket { header, count: 1, last, is_rising: true }),
        }
        number
    };
    let choices: Vec<u32> = unsorted.iter().map(choose).collect();
    let mut order: Vec<_> = (0..buckets.len()).collect();
    order.sort_unstable_by_key(|number| buckets[*number].header);
    let (mut ends, mut start) = (vec![0; buckets.len()], 0);
    for number in &order {
        ends[*number] = start;
        start += buckets[*number].count;
    }
    let mut placed = vec![(&[][..], None); unsorted.len()];
    for (write, number) in unsorted.into_iter().zip(choices) {
        placed[ends[number as usize]] = write;
        ends[number as usize] += 1;
    }
    let (mut ranked, mut has_duplicates) = (Vec::new(), false);
    for (bucket, end) in buckets.iter().zip(ends).filter(|(bucket, _)| !bucket.is_rising) {
        let bucket = &mut placed[end - bucket.count..end];
        ranked.extend(bucket.iter().map(|write| (keys::suffix_word(write.0), *write)));
        ranked.sort_by_key(|(word, (key, _))| (*word, *key));
        has_duplicates |= ranked.windows(2).any(|it| (it[0].0, it[0].1.0) == (it[1].0, it[1].1.0));
        bucket.iter_mut().zip(ranked.drain(..)).for_each(|(place, (_, write))| *place = write);
    }
    if has_duplicates {
        keep_last_of_each_key(&mut placed);
    }
    placed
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn buckets_give_the_last_write_of_each_key_in_order(
            keys in vec((0..16usize, vec(0..3u8, 0..4)), 0..60),
        ) {
            let key = |(shared, own): &(usize, Vec<u8>)| [&vec![1; *shared][..], own].concat();
            let owned: Vec<_> = keys.iter().map(key).zip((0u8..).map(|it| [it])).collect();
            let writes: Vec<WriteRef> = owned.iter().map(|(k, v)| (&k[..], Some(&v[..]))).collect();
            let expected: BTreeMap<_, _> = writes.iter().copied().collect();
            prop_assert_eq!(sorted_in_buckets(writes), Vec::from_iter(expected));
        }
    }
}
