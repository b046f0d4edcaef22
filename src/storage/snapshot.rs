//! Snapshots: consistent views of a store, with or without writes that have not yet reached it.
//!
//! A snapshot is a stack of [layers](Layer) on top of a RocksDB snapshot, which is called its
//! *base*. A snapshot of the table store has no layers. In a job's version, the layers hold what
//! the job has written since its last checkpoint.

use std::sync::Arc;

use parking_lot::RwLock;

use super::cursor::Source;
use super::database::{Database, OwnedSnapshot};
use super::layer::Contents;
use super::{Cursor, Deferred, Direction, Layer, RowCache, Run};
use crate::error::Result;
use crate::format::{Bytes, KeyRange, keys};
use crate::memory::Claim;

/// The data that a snapshot reads never changes. But once a checkpoint has written its layers to
/// the store, [`Self::rebase`] exchanges them for a newer base. That affects all clones of the
/// snapshot, so a long read does not keep the layers in memory.
#[derive(Clone, Default)]
pub struct StoreSnapshot(Arc<RwLock<Stack>>);

#[derive(Clone, Default)]
struct Stack {
    /// The newest layer comes first.
    layers: Vec<Layer>,
    /// Copies of the latest writes to the base, newest first. A read by key finds them faster here
    /// than in RocksDB.
    cached: Vec<Arc<Run>>,
    /// Reads do not see these writes until [`StoreSnapshot::encoded`] has turned them into a layer.
    deferred: Deferred,
    /// It is None if the snapshot consists only of layers.
    base: Option<Arc<OwnedSnapshot>>,
}

/// The writes of one job that a checkpoint has written to the store.
#[derive(Default)]
pub struct WrittenBack {
    /// The newest layer comes first.
    pub layers: Vec<Layer>,
    /// The layers include the deferred writes of all steps whose numbers are below this one.
    deferred_end: usize,
}

impl WrittenBack {
    /// Adds the job's next version to the checkpoint. It returns the layers of that version which
    /// have not been written yet, with its deferred writes encoded, newest first.
    pub fn add(&mut self, version: &StoreSnapshot) -> Vec<Layer> {
        let layers = version.with(|stack| stack.forget(self)).encoded().layers();
        self.layers.splice(..0, layers.iter().cloned());
        self.deferred_end = version.deferred().end();
        layers
    }
}

impl StoreSnapshot {
    pub(super) fn new(database: Arc<Database>) -> Self {
        Self::of(Stack { base: Some(OwnedSnapshot::of(database)), ..Stack::default() })
    }

    fn of(stack: Stack) -> Self {
        Self(Arc::new(RwLock::new(stack)))
    }

    /// Returns a changed copy. Unlike a clone, it is not affected by a rebase of this snapshot.
    fn with(&self, change: impl FnOnce(&mut Stack)) -> Self {
        let mut stack = self.0.read_recursive().clone();
        change(&mut stack);
        Self::of(stack)
    }

    /// Returns a new snapshot with these layers, newest first, on top of this one.
    pub fn under(&self, layers: &[Layer]) -> Self {
        self.with(|stack| _ = stack.layers.splice(..0, layers.iter().cloned()))
    }

    /// Returns the snapshot that results from a step which began from this one. The step's `layers`
    /// include the writes of the layers in `replaced`, which are therefore removed. If a checkpoint
    /// has rebased this snapshot during the step, the deferred writes that it wrote are dropped.
    pub fn after_step(&self, layers: &[Layer], replaced: &[Layer], mut deferred: Deferred) -> Self {
        self.with(|stack| {
            stack.layers.retain(|layer| !replaced.contains(layer));
            stack.layers.splice(..0, layers.iter().cloned());
            deferred.drop_steps_before(stack.deferred.start());
            stack.deferred = deferred;
        })
    }

    /// Returns what a job's step reads, given its newest version. Keys are looked up in `cached`
    /// before the base, so those runs must hold the latest writes to the base.
    ///
    /// The base is not pinned. A checkpoint during the step writes only what the layers and deferred
    /// writes hide anyway, and in a RocksDB snapshot every seek would step over those writes one by one.
    pub fn for_step(&self, cached: Vec<Arc<Run>>) -> Self {
        self.with(|stack| {
            stack.cached = cached;
            stack.base = stack.base.as_deref().map(OwnedSnapshot::unpinned);
        })
    }

    /// Returns a new snapshot in which the deferred writes have been encoded as the top layer.
    pub fn encoded(&self) -> Self {
        self.with(|stack| {
            let run = stack.deferred.encode(&keys::everything());
            stack.layers.splice(..0, (!run.is_empty()).then(|| run.into()));
            stack.deferred.drop_steps_before(stack.deferred.end());
        })
    }

    pub fn deferred(&self) -> Deferred {
        self.0.read_recursive().deferred.clone()
    }

    /// Returns the layers, newest first.
    pub fn layers(&self) -> Vec<Layer> {
        self.0.read_recursive().layers.clone()
    }

    pub fn memory_bytes(&self) -> usize {
        let stack = self.0.read_recursive();
        stack.layers.iter().map(Layer::memory_bytes).sum::<usize>() + stack.deferred.memory_bytes()
    }

    pub fn has_base(&self) -> bool {
        self.0.read_recursive().base.is_some()
    }

    /// Whether any clone of this snapshot is alive.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Replaces the base by that of `stored`, and drops the writes in `written`, here and in all
    /// clones. For every key that is read through this snapshot, the new base must equal the old
    /// one with those writes applied.
    pub fn rebase(&self, stored: &Self, written: &WrittenBack) {
        let base = stored.base();
        let mut stack = self.0.write();
        stack.forget(written);
        stack.base = base;
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.read(key, |value| Ok(Bytes::from_slice(value)))
    }

    /// Like [`Self::get`], with `cache` in front of RocksDB.
    pub fn get_through(&self, cache: &RowCache, key: Bytes) -> Result<Option<Bytes>> {
        let stack = self.0.read_recursive();
        match (stack.find_in_memory(&key), &stack.base) {
            (Some(value), _) => Ok(value.map(Bytes::from_slice)),
            (_, Some(base))
                if base.is_pinned() && stack.layers.iter().all(|it| it.as_run().is_some()) =>
            {
                cache.get(base, key)
            }
            _ => stack.read_from_disk(&key, |value| Ok(Bytes::from_slice(value))),
        }
    }

    /// Decodes a key's value without copying it. It returns None if the key is absent or deleted.
    pub fn read<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let stack = self.0.read_recursive();
        match stack.find_in_memory(key) {
            Some(value) => value.map(decode).transpose(),
            None => stack.read_from_disk(key, decode),
        }
    }

    /// Looks up the keys at `places` of `keys`, which must be sorted, without a read of RocksDB. It
    /// gives each write that it finds to `take`, and leaves the places that must be read from disk.
    pub fn read_many_in_memory(
        &self,
        keys: &[Bytes],
        places: &mut Vec<usize>,
        take: &mut impl FnMut(usize, Option<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        let stack = self.0.read_recursive();
        for run in stack.layers.iter().map(Layer::as_run).chain(stack.cached.iter().map(Some)) {
            match run {
                Some(run) if !places.is_empty() => run.get_many(keys, places, take)?,
                _ => return Ok(()),
            }
        }
        if stack.base.is_none() {
            places.clear();
        }
        Ok(())
    }

    /// Finishes the reads of keys that [`Self::read_many_in_memory`] has left, and appends
    /// the results to `found`.
    pub fn read_many_from_disk<T>(
        &self,
        keys: &[&[u8]],
        decode: impl Fn(&[u8]) -> Result<T>,
        found: &mut Vec<Option<T>>,
    ) -> Result<()> {
        let stack = self.0.read_recursive();
        let (start, mut unwritten) = (found.len(), Vec::with_capacity(keys.len()));
        for (place, key) in keys.iter().enumerate() {
            let written = stack.find_in_spilled(key, &mut &decode)?;
            unwritten.extend(written.is_none().then_some(place));
            found.push(written.flatten());
        }
        let Some(base) = &stack.base else { return Ok(()) };
        if let [only] = unwritten[..] {
            found[start + only] = base.get(keys[only])?.as_deref().map(decode).transpose()?;
        } else if !unwritten.is_empty() {
            let keys: Vec<_> = unwritten.iter().map(|place| keys[*place]).collect();
            for (place, value) in unwritten.into_iter().zip(base.multi_get(&keys)) {
                found[start + place] = value?.as_deref().map(&decode).transpose()?;
            }
        }
        Ok(())
    }

    /// Whether any of the keys has a value in a snapshot of the table store.
    pub fn has_any(&self, keys: &[&[u8]]) -> Result<bool> {
        let (layers, base) = self.parts();
        assert!(layers.is_empty(), "a snapshot of the table store has no layers");
        base.map_or(Ok(false), |base| base.has_any(keys))
    }

    pub fn cursor(&self, range: &KeyRange, direction: Direction) -> Cursor<'static> {
        self.cursor_under(None, range, direction)
    }

    /// Like [`Self::cursor`], with one more source that is newer than all layers.
    pub(super) fn cursor_under<'a>(
        &self,
        top: Option<Source<'a>>,
        range: &KeyRange,
        direction: Direction,
    ) -> Cursor<'a> {
        if range.start >= range.end {
            return Cursor::new(std::iter::empty(), direction);
        }
        let stack = self.0.read_recursive();
        let layers = stack.layers.iter().filter_map(|layer| layer.source(range));
        let base = stack.base.iter().map(|base| Source::stored(base, range));
        Cursor::new(top.into_iter().chain(layers).chain(base), direction)
    }

    /// Claims memory for a scan to read ahead. A scan that gets None must do without.
    pub(super) fn claim_read_ahead(&self, bytes: usize) -> Option<Claim> {
        let mut claim = self.base()?.borrow_owner().read_ahead.claim();
        claim.try_grow(bytes).then_some(claim)
    }

    /// The layers and the base, as of one moment between rebases.
    pub(super) fn parts(&self) -> (Vec<Layer>, Option<Arc<OwnedSnapshot>>) {
        let stack = self.0.read_recursive();
        (stack.layers.clone(), stack.base.clone())
    }

    pub(super) fn base(&self) -> Option<Arc<OwnedSnapshot>> {
        self.0.read_recursive().base.clone()
    }
}

impl Stack {
    /// Searches the runs above the first layer on disk, or all runs and then the cache if there is
    /// no such layer. It returns None if the search must go on, and `Some(None)` if the key is
    /// absent.
    #[inline]
    fn find_in_memory(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        for run in self.layers.iter().map(Layer::as_run).chain(self.cached.iter().map(Some)) {
            if let Some(value) = run?.get(key) {
                return Some(value);
            }
        }
        self.base.is_none().then_some(None)
    }

    /// Searches the layers that [`Self::find_in_memory`] does not reach, and then the base.
    fn read_from_disk<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut decode = Some(decode);
        let mut decode = |value: &[u8]| decode.take().expect("a key has one value")(value);
        match (self.find_in_spilled(key, &mut decode)?, &self.base) {
            (None, Some(base)) => base.get(key)?.as_deref().map(decode).transpose(),
            (written, _) => Ok(written.flatten()),
        }
    }

    /// Searches the layers from the first one on disk down.
    fn find_in_spilled<T>(
        &self,
        key: &[u8],
        decode: &mut impl FnMut(&[u8]) -> Result<T>,
    ) -> Result<Option<Option<T>>> {
        for layer in self.layers.iter().skip_while(|layer| layer.as_run().is_some()) {
            let written = match &layer.0 {
                Contents::Run(run) => {
                    run.get(key).map(|it| it.map(&mut *decode).transpose()).transpose()
                }
                Contents::File(run) => run.read(key, decode),
            };
            if let Some(value) = written? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    fn forget(&mut self, written: &WrittenBack) {
        self.layers.retain(|layer| !written.layers.contains(layer));
        self.deferred.drop_steps_before(written.deferred_end);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::storage::{Batch, FileRun, RunFile, Store};

    #[test]
    fn a_step_reads_the_same_rows_after_a_checkpoint_has_written_its_layers() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let write = |key: &[u8], value: Option<&[u8]>| [(key.into(), value.map(Bytes::from_slice))];
        let (older, newer) = (write(b"a", Some(b"1")), write(b"a", None));
        let layers = [&newer, &older].map(|writes| Run::sorted(Batch::of(writes)).into());
        let step = store.snapshot().under(&layers).for_step(Vec::new());
        store.write(Batch::of(&older)).unwrap();
        assert_eq!(step.get(b"a").unwrap(), None);
        // No checkpoint writes such a key. It shows that no RocksDB snapshot is in the way.
        store.write(Batch::of(&write(b"b", Some(b"2")))).unwrap();
        let range = KeyRange { start: b"a"[..].into(), end: b"c"[..].into() };
        let mut cursor = step.cursor(&range, Direction::Forward);
        assert_eq!(cursor.next().unwrap(), Some((&b"b"[..], &b"2"[..])));
    }

    #[test]
    fn layers_hide_what_is_beneath_them_before_and_after_a_rebase() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let file = Arc::new(RunFile::new(store.scratch().clone()));
        let byte = |byte: u8| Bytes::from_slice(&[byte]);
        let writes_of = |map: &BTreeMap<u8, Option<u8>>| -> Vec<_> {
            map.iter().map(|(key, value)| (byte(*key), value.map(byte))).collect()
        };
        let maps = vec(btree_map(0..150u8, any::<Option<u8>>(), 0..100), 1..4);
        proptest!(ProptestConfig::with_cases(60), |(maps in maps, (start, end) in (0..151u8, 0..151u8))| {
            let mut model: BTreeMap<_, _> = (0..150).map(|key| (key, (key % 3 > 0).then_some(key))).collect();
            store.write(Batch::of(&writes_of(&model))).unwrap();
            let mut snapshot = store.snapshot();
            if start % 2 == 0 {
                model.extend(maps[0].iter().map(|(key, value)| (*key, value.map(|it| !it))));
                let (writes, mut run) = (writes_of(&model), FileRun::new(store.scratch()));
                let mut writer = run.writer(file.clone());
                writes.iter().for_each(|(key, value)| writer.push((key, value.as_deref())).unwrap());
                writer.finish().unwrap();
                snapshot = snapshot.under(&[run.into()]);
            }
            for map in &maps {
                snapshot = snapshot.under(&[Run::sorted(Batch::of(&writes_of(map))).into()]);
                model.extend(map);
            }
            for _ in 0..2 {
                let rows = model.iter().filter_map(|(key, value)| Some((*key, (*value)?)));
                let mut expected: Vec<_> = rows.filter(|(key, _)| (start..end).contains(key)).collect();
                let range = KeyRange { start: byte(start), end: byte(end) };
                for direction in [Direction::Forward, Direction::Backward] {
                    let mut cursor = snapshot.cursor(&range, direction);
                    let found = std::iter::from_fn(|| cursor.next().unwrap().map(|(k, v)| (k[0], v[0])));
                    prop_assert_eq!(&found.collect::<Vec<_>>(), &expected);
                    expected.reverse();
                }
                let mut cursor = snapshot.cursor(&range, Direction::Forward);
                if let (Some(_), [_, .., (last, _)]) = (cursor.next().unwrap(), &expected[..]) {
                    prop_assert!(cursor.seek(&[*last]).unwrap());
                    prop_assert_eq!(cursor.entry().unwrap().0, &[*last]);
                }
                for (key, value) in &model {
                    prop_assert_eq!(snapshot.get(&[*key]).unwrap(), value.map(byte));
                }
                store.write(Batch::of(&writes_of(&model))).unwrap();
                let mut written = WrittenBack::default();
                written.add(&snapshot);
                snapshot.rebase(&store.snapshot(), &written);
                prop_assert_eq!(snapshot.memory_bytes(), 0);
            }
        });
    }
}
