//! A consistent view of a store: *layers* of writes over a RocksDB snapshot, its *base*.

use std::sync::Arc;

use parking_lot::RwLock;
use rocksdb::{DB, DBRawIterator, ReadOptions, ReadTier, properties};
use self_cell::self_cell;
use serde::Serialize;

use super::cursor::Source;
use super::{Bytes, Cursor, Deferred, Direction, KeyRange, Run, Spill, keys, store_error};
use crate::error::Result;

pub(super) struct Database {
    pub db: DB,
    /// A spill's folder, which is deleted once the database has closed.
    pub temporary_folder: Option<tempfile::TempDir>,
}

pub(super) struct Pinned<'a> {
    // Made once, because making them costs a tenth of a read.
    point_reads: ReadOptions,
    /// None if reads see the latest writes.
    snapshot: Option<rocksdb::Snapshot<'a>>,
}

self_cell!(
    pub(super) struct OwnedSnapshot {
        owner: Arc<Database>,
        #[covariant]
        dependent: Pinned,
    }
);

/// Writes that hide what lies beneath them. It never changes.
#[derive(Clone)]
pub struct Layer(Contents);

#[derive(Clone)]
enum Contents {
    Run(Arc<Run>),
    Spill(Arc<OwnedSnapshot>),
}

/// What it reads never changes. But once its layers have been written to the store, a rebase
/// exchanges them for a newer base in all its clones, so that a long read holds no memory.
#[derive(Clone, Default)]
pub struct StoreSnapshot(Arc<RwLock<Stack>>);

#[derive(Clone, Default)]
struct Stack {
    /// Newest first.
    layers: Vec<Layer>,
    /// The base's latest writes, newest first. A read by key finds them quicker here.
    cached: Vec<Arc<Run>>,
    /// Reads do not see these until [`StoreSnapshot::encoded`] has made them a layer.
    deferred: Deferred,
    /// None if nothing lies beneath the layers.
    base: Option<Arc<OwnedSnapshot>>,
}

/// The writes of a job's versions that a checkpoint has taken.
#[derive(Default)]
pub struct WrittenBack {
    /// Newest first.
    pub layers: Vec<Layer>,
    /// They include the deferred writes of all steps before this number.
    deferred_end: usize,
}

#[derive(Default, Serialize)]
pub struct StoreUsage {
    pub cache_bytes: u64,
    pub cache_capacity_bytes: u64,
    pub memtable_bytes: u64,
    pub file_bytes: u64,
}

impl OwnedSnapshot {
    fn of(database: Arc<Database>) -> Arc<Self> {
        Arc::new(Self::new(database, |database| {
            let snapshot = database.db.snapshot();
            let mut point_reads = ReadOptions::default();
            point_reads.set_snapshot(&snapshot);
            Pinned { point_reads, snapshot: Some(snapshot) }
        }))
    }

    fn unpinned(&self) -> Arc<Self> {
        let latest = Self::new(self.borrow_owner().clone(), |_| Pinned {
            point_reads: ReadOptions::default(),
            snapshot: None,
        });
        Arc::new(latest)
    }

    pub fn iterator(&self, mut options: ReadOptions) -> DBRawIterator<'_> {
        self.borrow_dependent().snapshot.iter().for_each(|it| options.set_snapshot(it));
        self.db().raw_iterator_opt(options)
    }

    /// A spill keeps its deletions, as empty values.
    #[inline]
    pub fn is_spill(&self) -> bool {
        self.borrow_owner().temporary_folder.is_some()
    }

    fn db(&self) -> &DB {
        &self.borrow_owner().db
    }

    fn get(&self, key: &[u8]) -> Result<Option<rocksdb::DBPinnableSlice<'_>>> {
        self.db().get_pinned_opt(key, &self.borrow_dependent().point_reads).map_err(store_error)
    }

    fn disk_bytes(&self, range: &KeyRange) -> u64 {
        self.db().get_approximate_sizes(&[rocksdb::Range::new(&range.start, &range.end)])[0]
    }
}

impl Layer {
    /// None for a layer that has spilled to disk.
    pub fn as_run(&self) -> Option<&Arc<Run>> {
        if let Contents::Run(run) = &self.0 { Some(run) } else { None }
    }

    pub fn memory_bytes(&self) -> usize {
        self.as_run().map_or(0, |run| run.memory_bytes())
    }

    /// The net writes of some layers, newest first, with each deletion as an empty value.
    pub fn writes(layers: &[Self], range: &KeyRange) -> Cursor<'static> {
        let sources = layers.iter().filter_map(|layer| layer.source(range));
        Cursor::new(sources.filter(|_| range.start < range.end), Direction::Forward)
            .with_deletions()
    }

    fn source<'a>(&self, range: &KeyRange) -> Option<Source<'a>> {
        match &self.0 {
            Contents::Run(run) => Source::run(run, range),
            Contents::Spill(spill) => Some(Source::stored(spill, range)),
        }
    }
}

impl From<Run> for Layer {
    fn from(run: Run) -> Self {
        Self(Contents::Run(Arc::new(run)))
    }
}

impl From<Arc<Run>> for Layer {
    fn from(run: Arc<Run>) -> Self {
        Self(Contents::Run(run))
    }
}

impl From<&Spill> for Layer {
    fn from(spill: &Spill) -> Self {
        Self(Contents::Spill(OwnedSnapshot::of(spill.database.clone())))
    }
}

/// Layers are compared by identity.
impl PartialEq for Layer {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Contents::Run(a), Contents::Run(b)) => Arc::ptr_eq(a, b),
            (Contents::Spill(a), Contents::Spill(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl WrittenBack {
    /// Takes the job's next version, and gives the writes that are new in it, newest first.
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

    /// A changed copy, which a rebase of this snapshot leaves alone.
    fn with(&self, change: impl FnOnce(&mut Stack)) -> Self {
        let mut stack = self.0.read_recursive().clone();
        change(&mut stack);
        Self::of(stack)
    }

    /// A new snapshot with these layers, newest first, on top of this one.
    pub fn under(&self, layers: &[Layer]) -> Self {
        self.with(|stack| _ = stack.layers.splice(..0, layers.iter().cloned()))
    }

    /// The snapshot after a step that began from this one, which may have been rebased meanwhile.
    /// The step's `layers` include the writes of those in `replaced`.
    pub fn after_step(&self, layers: &[Layer], replaced: &[Layer], mut deferred: Deferred) -> Self {
        self.with(|stack| {
            stack.layers.retain(|layer| !replaced.contains(layer));
            stack.layers.splice(..0, layers.iter().cloned());
            deferred.drop_steps_before(stack.deferred.start());
            stack.deferred = deferred;
        })
    }

    /// What a job's step reads, given its newest version. `cached` has the latest writes to the base.
    ///
    /// The base is not pinned. A checkpoint during the step writes only what the layers and deferred
    /// writes hide anyway, and in a RocksDB snapshot every seek would step over those writes one by one.
    pub fn for_step(&self, cached: Vec<Arc<Run>>) -> Self {
        self.with(|stack| {
            stack.cached = cached;
            stack.base = stack.base.as_deref().map(OwnedSnapshot::unpinned);
        })
    }

    /// A new snapshot in which the deferred writes are the top layer.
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

    /// Newest first.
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

    /// Whether it has a clone.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Takes the base of `stored` and drops the writes in `written`. For the keys that its users
    /// read, that base must be the old one with those writes applied.
    pub fn rebase(&self, stored: &Self, written: &WrittenBack) {
        let base = stored.base();
        let mut stack = self.0.write();
        stack.forget(written);
        stack.base = base;
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.read(key, |value| Ok(Bytes::from_slice(value)))
    }

    /// Decodes a value where it lies.
    pub fn read<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let stack = self.0.read_recursive();
        match stack.find_in_memory(key) {
            Some(value) => decode_present(value, decode),
            None => stack.read_from_disk(key, decode),
        }
    }

    /// The same if memory alone can answer, and otherwise None.
    pub fn read_in_memory<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Option<Result<Option<T>>> {
        self.0.read_recursive().find_in_memory(key).map(|value| decode_present(value, decode))
    }

    /// The same as [`Self::read`], for a key that [`Self::read_in_memory`] could not answer for.
    pub fn read_from_disk<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.read_recursive().read_from_disk(key, decode)
    }

    pub fn cursor(&self, range: &KeyRange, direction: Direction) -> Cursor<'static> {
        self.cursor_under(None, range, direction)
    }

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

    /// As it is now, whatever the snapshot's age.
    pub fn usage(&self) -> StoreUsage {
        let Some(base) = self.base() else { return StoreUsage::default() };
        let property = |name| base.db().property_int_value(name).ok().flatten().unwrap_or_default();
        let files = std::fs::read_dir(base.db().path()).into_iter().flatten();
        StoreUsage {
            cache_bytes: property(properties::BLOCK_CACHE_USAGE),
            cache_capacity_bytes: property(properties::BLOCK_CACHE_CAPACITY),
            memtable_bytes: property(properties::SIZE_ALL_MEM_TABLES),
            file_bytes: files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum(),
        }
    }

    /// The size of what a range has in deferred writes, layers and memtables, all of which it reads.
    pub fn unflushed_bytes(&self, range: &KeyRange) -> Result<u64> {
        let in_layer = |layer: &Layer| match &layer.0 {
            Contents::Run(run) => run.bytes_in(range) as u64,
            Contents::Spill(spill) => spill.disk_bytes(range),
        };
        let mut bytes = self.layers().iter().map(in_layer).sum::<u64>();
        bytes += self.deferred().encode(range).data_bytes() as u64;
        let Some(base) = self.base() else { return Ok(bytes) };
        let mut options = ReadOptions::default();
        options.set_iterate_range(range.start.as_slice()..range.end.as_slice());
        options.set_read_tier(ReadTier::Memtable);
        let mut entries = base.db().raw_iterator_opt(options);
        entries.seek_to_first();
        while let Some((key, value)) = entries.item() {
            bytes += (key.len() + value.len()) as u64;
            entries.next();
        }
        entries.status().map(|()| bytes).map_err(store_error)
    }

    /// Roughly what a range takes on disk, not counting what is still in memory.
    pub fn disk_bytes(&self, range: &KeyRange) -> u64 {
        self.base().map_or(0, |base| base.disk_bytes(range))
    }

    fn base(&self) -> Option<Arc<OwnedSnapshot>> {
        self.0.read_recursive().base.clone()
    }
}

impl Stack {
    /// Searches the runs above the first spill, or all runs and the cache if there is no spill.
    #[inline]
    fn find_in_memory(&self, key: &[u8]) -> Option<&[u8]> {
        for run in self.layers.iter().map(Layer::as_run).chain(self.cached.iter().map(Some)) {
            if let Some(value) = run?.get(key) {
                return Some(value);
            }
        }
        self.base.is_none().then_some(&[])
    }

    /// Searches what [`Self::find_in_memory`] does not reach.
    fn read_from_disk<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        for layer in self.layers.iter().skip_while(|layer| layer.as_run().is_some()) {
            match &layer.0 {
                Contents::Run(run) if let Some(value) = run.get(key) => {
                    return decode_present(value, decode);
                }
                Contents::Spill(spill) if let Some(value) = spill.get(key)? => {
                    return decode_present(&value, decode);
                }
                _ => {}
            }
        }
        let Some(base) = &self.base else { return Ok(None) };
        decode_present(base.get(key)?.as_deref().unwrap_or_default(), decode)
    }

    fn forget(&mut self, written: &WrittenBack) {
        self.layers.retain(|layer| !written.layers.contains(layer));
        self.deferred.drop_steps_before(written.deferred_end);
    }
}

/// An empty value is a deletion.
#[inline]
fn decode_present<T>(value: &[u8], decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
    (!value.is_empty()).then(|| decode(value)).transpose()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::storage::{Batch, Store};

    #[test]
    fn layers_hide_what_is_beneath_them_before_and_after_a_rebase() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let spill = std::cell::RefCell::new(store.scratch().spill().unwrap());
        let byte = |byte: u8| Bytes::from_slice(&[byte]);
        let writes_of = |map: &BTreeMap<u8, Option<u8>>| -> Vec<_> {
            map.iter().map(|(key, value)| (byte(*key), value.map(byte))).collect()
        };
        let maps = vec(btree_map(0..150u8, any::<Option<u8>>(), 0..100), 1..4);
        proptest!(ProptestConfig::with_cases(60), |(maps in maps, (start, end) in (0..151u8, 0..151u8))| {
            let mut model: BTreeMap<_, _> = (0..150).map(|key| (key, (key % 3 > 0).then_some(key))).collect();
            store.write(Batch::of(&writes_of(&model))).unwrap();
            let mut snapshot = store.snapshot();
            if start % 4 == 0 {
                model.extend(maps[0].iter().map(|(key, value)| (*key, value.map(|it| !it))));
                spill.borrow_mut().write(Batch::of(&writes_of(&model))).unwrap();
                snapshot = snapshot.under(&[Layer::from(&*spill.borrow())]);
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
