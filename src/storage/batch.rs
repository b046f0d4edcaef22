//! One atomic write, borrowed from those who computed it.

use super::{Files, KeyRange, Run, Write, Writes, keys};

/// A key with its new value, or None to delete it.
pub(super) type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

/// Ranges are deleted first, then files are applied, and then the writes, of which a key's last wins.
#[derive(Default)]
pub struct Batch<'a> {
    pub(super) cleared: Vec<KeyRange>,
    /// Unlike a cleared range, one of these is left for ordinary compactions to remove.
    pub(super) trimmed: Vec<KeyRange>,
    /// With any, the whole batch is ingested.
    pub(super) files: Vec<&'a Files>,
    writes: Vec<Entry<'a>>,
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
        let write = |(key, value): (_, &'a [u8])| (key, Some(value).filter(|it| !it.is_empty()));
        self.writes.extend(run.entries().map(write));
    }

    pub fn write(&mut self, key: &'a [u8], value: Option<&'a [u8]>) {
        self.writes.push((key, value));
    }

    pub fn extend(&mut self, writes: &'a [Write]) {
        self.writes.extend(writes.iter().map(|(key, value)| (key.as_slice(), value.as_deref())));
    }

    /// Each key once. Sorted keys also enter a memtable much faster.
    pub(super) fn sorted(&mut self) -> Vec<Entry<'a>> {
        // Most writes come in runs of one relation and vnode, which mostly need only be put in order.
        let is_alike = |a: &Entry<'_>, b: &Entry<'_>| keys::header(a.0) == keys::header(b.0);
        let runs = self.writes.chunk_by(is_alike);
        let mut runs: Vec<_> = runs.map(|run| (keys::header(run[0].0), run)).collect();
        runs.sort_by_key(|(header, _)| *header);
        let mut writes = Vec::with_capacity(self.writes.len());
        runs.into_iter().for_each(|(_, run)| writes.extend_from_slice(run));
        self.writes = Vec::new();
        writes.chunk_by_mut(is_alike).for_each(|run| run.sort_by_key(|(key, _)| *key));
        writes.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            if is_same {
                *kept = *later;
            }
            is_same
        });
        writes
    }
}

impl<'a> From<&'a Writes> for Batch<'a> {
    fn from(writes: &'a Writes) -> Self {
        Self { writes: writes.entries().collect(), ..Self::default() }
    }
}
