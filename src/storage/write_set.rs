//! A mutable, sorted set of writes in memory, which can be read on top of a snapshot.
//!
//! It is the write buffer of an overlay, and of an operator's state during a piece. It never goes
//! to disk by itself.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::cursor::Source;
use super::{Direction, Run, StoreSnapshot, writes};
use crate::error::Result;
use crate::format::{Bytes, KeyRange, Write};

#[derive(Default)]
pub struct WriteSet {
    writes: BTreeMap<Bytes, Option<Bytes>>,
    memory_bytes: usize,
}

impl WriteSet {
    /// Replaces a key's value, or deletes it if `value` is None.
    pub fn write(&mut self, key: Bytes, value: Option<Bytes>) {
        let key_bytes = key.len();
        self.memory_bytes += writes::memory_bytes(&key, value.as_deref());
        if let Some(replaced) = self.writes.insert(key, value) {
            self.memory_bytes -= key_bytes + writes::memory_bytes(&[], replaced.as_deref());
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Returns None if the key has not been written, and `Some(None)` if it has been deleted.
    pub fn written(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        self.writes.get(key).map(Option::as_deref)
    }

    /// Decodes a key's value, as it is with these writes on top of `base`.
    pub fn read<T>(
        &self,
        base: &StoreSnapshot,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.writes.get(key) {
            Some(written) => written.as_deref().map(decode).transpose(),
            None => base.read(key, decode),
        }
    }

    /// Decodes each key and value in a range, as they are with these writes on top of `base`.
    pub fn scan<'a, T, D>(
        &'a self,
        base: &StoreSnapshot,
        range: &KeyRange,
        direction: Direction,
        decode: D,
    ) -> impl Iterator<Item = Result<T>> + use<'a, T, D>
    where
        D: Fn(&[u8], &[u8]) -> Result<T>,
    {
        let end = range.end.as_slice().max(&range.start);
        let bounds = (Bound::Included(range.start.as_slice()), Bound::Excluded(end));
        let own =
            Source::Pending { rest: self.writes.range::<[u8], _>(bounds), entry: (&[], None) };
        let mut cursor = base.cursor_under(Some(own), range, direction);
        std::iter::from_fn(move || {
            let entry = cursor.next().transpose()?;
            Some(entry.and_then(|(key, value)| decode(key, value)))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn to_run(&self) -> Run {
        let mut run = Run::default();
        self.writes.iter().for_each(|(key, value)| run.push(key, value.as_deref()));
        run
    }

    /// Gives the writes in key order.
    pub fn into_writes(self) -> impl Iterator<Item = Write> {
        self.writes.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::*;

    use super::*;
    use crate::storage::{Batch, Store};

    #[test]
    fn a_scan_equals_the_snapshot_with_the_writes_applied() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let byte = |byte: u8| Bytes::from_slice(&[byte]);
        proptest!(|(
            stored in btree_map(0..20u8, any::<u8>(), 0..12),
            own in btree_map(0..20u8, any::<Option<u8>>(), 0..12),
            (start, end) in (0..21u8, 0..21u8),
        )| {
            let writes: Vec<_> = (0..20).map(|k| (byte(k), stored.get(&k).map(|v| byte(*v)))).collect();
            store.write(Batch::of(&writes)).unwrap();

            let (mut set, mut model) = (WriteSet::default(), stored);
            for (key, value) in own {
                set.write(byte(key), value.map(byte));
                match value {
                    Some(value) => model.insert(key, value),
                    None => model.remove(&key),
                };
            }
            let mut expected: Vec<_> = model.into_iter().filter(|(k, _)| (start..end).contains(k)).collect();
            let range = KeyRange { start: byte(start), end: byte(end) };
            for direction in [Direction::Forward, Direction::Backward] {
                let found = set.scan(&store.snapshot(), &range, direction, |k, v| Ok((k[0], v[0])));
                prop_assert_eq!(&found.collect::<Result<Vec<_>>>().unwrap(), &expected);
                expected.reverse();
            }
        });
    }
}
