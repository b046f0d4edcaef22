//! One atomic write, borrowed from those who computed it.

use super::{KeyRange, Write};

/// A key with its new value, or None to delete it.
pub(super) type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

/// Ranges are cleared first, and a key's last write wins.
#[derive(Default)]
pub struct Batch<'a> {
    pub(super) cleared: Vec<KeyRange>,
    writes: Vec<Entry<'a>>,
}

impl<'a> Batch<'a> {
    pub fn of(writes: &'a [Write]) -> Self {
        let mut batch = Self::default();
        batch.extend(writes);
        batch
    }

    pub fn clear_range(&mut self, range: KeyRange) {
        self.cleared.push(range);
    }

    pub fn write(&mut self, key: &'a [u8], value: Option<&'a [u8]>) {
        self.writes.push((key, value));
    }

    pub fn extend(&mut self, writes: &'a [Write]) {
        self.writes.extend(writes.iter().map(|(key, value)| (key.as_slice(), value.as_deref())));
    }

    /// Each key once. Sorted keys also enter a memtable much faster.
    pub(super) fn sorted(&mut self) -> Vec<Entry<'a>> {
        let mut writes = std::mem::take(&mut self.writes);
        // The parts come sorted, so this only merges.
        writes.sort_by_key(|(key, _)| *key);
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
