//! A sorted map of writes that moves to disk when memory is short.
//!
//! An overlay holds a step's writes, the index entries that a commit sorts, and the rows and
//! foreign key values of a large transaction. It is a small log-structured merge tree, in which a
//! newer write of a key hides the older ones:
//!
//! ```text
//! newest   buffer   single writes, in a B-tree              Overlay::put
//!          runs     sorted batches, in memory               Overlay::add
//! oldest   disk     key prefixes of temporary RocksDBs      Overlay::add_on_disk, Overlay::spill
//! ```
//!
//! A deletion is kept as a tombstone, the value `None`, so that it still hides the stored key when
//! the overlay's [layers](Overlay::layers) are put on top of a snapshot. Keys must lie within
//! [`keys::everything`].

use std::cell::OnceCell;
use std::sync::Arc;

use super::SpillLease;
use super::shared_spill::SharedSpill;
use crate::error::Result;
use crate::format::{Bytes, KeyRange, keys};
use crate::storage::{
    Batch, Direction, Layer, Run, Scratch, Spill, SpillPrefix, StoreSnapshot, WriteSet, Writes,
};

/// Every read looks in each run, so an overlay that has more runs than this spills.
const MAX_RUNS: usize = 12;
/// Each spill has a memtable, and every read looks in each.
const MAX_SPILLS: usize = 2;
/// Layers are copied to disk in batches of this size.
const COPIED_BATCH_BYTES: usize = 512 << 10;

pub struct Overlay {
    buffer: WriteSet,
    /// The newest run comes first.
    runs: Vec<Layer>,
    disk: Disk,
    /// The writes that are on disk. It is None until there are some.
    spilled: Option<Layer>,
    /// The spills that held the writes before [`Self::append`] took another over, newest first.
    older_spills: Vec<Layer>,
    /// Caches the runs and the spills as a snapshot. It is cleared whenever they change.
    beneath_buffer: OnceCell<StoreSnapshot>,
}

/// Where an overlay spills. Most overlays never do, so the spill is opened by the first write.
enum Disk {
    Private(Scratch),
    Leased(Arc<SpillLease>),
    Open(Arc<SharedSpill>, SpillPrefix),
}

impl Overlay {
    /// An overlay that gets a spill of its own, whose disk space is freed as soon as it is done.
    pub fn new(scratch: Scratch) -> Self {
        Self::on(Disk::Private(scratch))
    }

    /// An overlay that shares its spill with the other overlays of a transaction.
    pub fn leased(lease: Arc<SpillLease>) -> Self {
        Self::on(Disk::Leased(lease))
    }

    fn on(disk: Disk) -> Self {
        let (buffer, runs, spilled, older_spills, beneath_buffer) = Default::default();
        Self { buffer, runs, disk, spilled, older_spills, beneath_buffer }
    }

    /// Whether nothing has been written, not even a tombstone.
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty() && self.frozen_layers().next().is_none()
    }

    /// Writes one key to the buffer. The caller watches [`Self::buffer_bytes`], and calls
    /// [`Self::spill`] when memory runs out.
    pub fn put(&mut self, key: Bytes, value: Option<Bytes>) {
        self.buffer.write(key, value);
    }

    pub fn buffer_bytes(&self) -> usize {
        self.buffer.memory_bytes()
    }

    /// Adds a batch as a run, and spills if all runs together then take more than `most_bytes`.
    pub fn add(&mut self, batch: Batch<'_>, most_bytes: usize) -> Result<()> {
        self.add_run(Run::sorted(batch), most_bytes)
    }

    /// Does what [`Self::add`] does, for writes that are already sorted.
    pub fn add_run(&mut self, run: Run, most_bytes: usize) -> Result<()> {
        self.freeze_buffer();
        if !run.is_empty() {
            self.push_run(run);
            Layer::merge_newest(&mut self.runs, most_bytes)?;
        }
        let bytes: usize = self.runs.iter().map(Layer::memory_bytes).sum();
        if bytes > most_bytes || self.runs.len() > MAX_RUNS { self.spill() } else { Ok(()) }
    }

    /// Writes a batch straight to disk. If that fails, none of the batch has been added.
    pub fn add_on_disk(&mut self, batch: Batch<'_>) -> Result<()> {
        self.spill()?;
        self.write_to_disk(batch)
    }

    /// Adds the writes of a newer overlay, and leaves this one's on disk. It takes the other's spill
    /// over instead of copying it, unless it would then have too many.
    pub fn append(&mut self, newer: Self) -> Result<()> {
        self.spill()?;
        let own: Vec<_> = self.frozen_layers().collect();
        if !own.is_empty() && own.len() + newer.older_spills.len() >= MAX_SPILLS {
            return self.copy_to_disk(&newer.layers());
        }
        *self = newer;
        self.older_spills.extend(own);
        self.beneath_buffer.take();
        Ok(())
    }

    /// Moves all writes that are in memory to disk. If that fails, they can all still be read.
    pub fn spill(&mut self) -> Result<()> {
        self.freeze_buffer();
        if !self.runs.is_empty() {
            self.copy_to_disk(&self.runs.clone())?;
            self.runs.clear();
        }
        Ok(())
    }

    /// Decodes the value of a key. It returns None if the key is absent or deleted.
    pub fn read<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        self.buffer.read(self.beneath_buffer(), key, decode)
    }

    /// Decodes the keys and values in a range, in key order, and skips deleted keys.
    pub fn scan<'a, T, D: Fn(&[u8], &[u8]) -> Result<T>>(
        &'a self,
        range: &KeyRange,
        decode: D,
    ) -> impl Iterator<Item = Result<T>> + use<'a, T, D> {
        self.buffer.scan(self.beneath_buffer(), range, Direction::Forward, decode)
    }

    /// All writes so far, newest layer first. Later writes do not change them. The buffer is copied.
    pub fn layers(&self) -> Vec<Layer> {
        let buffer = (!self.buffer.is_empty()).then(|| self.buffer.to_run().into());
        buffer.into_iter().chain(self.frozen_layers()).collect()
    }

    /// The [layers](Self::layers) as a snapshot that has nothing beneath them.
    pub fn snapshot(&self) -> StoreSnapshot {
        StoreSnapshot::default().under(&self.layers())
    }

    fn frozen_layers(&self) -> impl Iterator<Item = Layer> {
        self.runs.iter().chain(&self.spilled).chain(&self.older_spills).cloned()
    }

    fn beneath_buffer(&self) -> &StoreSnapshot {
        let snapshot = || StoreSnapshot::default().under(&Vec::from_iter(self.frozen_layers()));
        self.beneath_buffer.get_or_init(snapshot)
    }

    fn freeze_buffer(&mut self) {
        if !self.buffer.is_empty() {
            let run = std::mem::take(&mut self.buffer).to_run();
            self.push_run(run);
        }
    }

    fn push_run(&mut self, run: Run) {
        self.runs.insert(0, run.into());
        self.beneath_buffer.take();
    }

    fn copy_to_disk(&mut self, layers: &[Layer]) -> Result<()> {
        let (mut cursor, mut writes) =
            (Layer::writes(layers, &keys::everything()), Writes::default());
        while let Some((key, value)) = cursor.next()? {
            writes.push(key, value);
            if writes.memory_bytes() >= COPIED_BATCH_BYTES {
                self.write_to_disk(Batch::from(&std::mem::take(&mut writes)))?;
            }
        }
        self.write_to_disk(Batch::from(&writes))
    }

    fn write_to_disk(&mut self, batch: Batch<'_>) -> Result<()> {
        self.disk = match &self.disk {
            Disk::Private(scratch) => Disk::open(SharedSpill::private(scratch.spill()?)),
            Disk::Leased(lease) => Disk::open(lease.spill()?),
            Disk::Open(spill, prefix) => {
                self.spilled = Some(spill.write(*prefix, batch)?);
                self.beneath_buffer.take();
                return Ok(());
            }
        };
        self.write_to_disk(batch)
    }
}

impl Disk {
    fn open(spill: Arc<SharedSpill>) -> Self {
        let prefix = spill.new_prefix();
        Self::Open(spill, prefix)
    }
}

impl From<Spill> for Overlay {
    /// An empty overlay that has a new spill to itself.
    fn from(spill: Spill) -> Self {
        Self::on(Disk::open(SharedSpill::private(spill)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::spill::SpillPool;
    use crate::storage::Store;

    type Model = BTreeMap<Bytes, Option<Bytes>>;

    fn writes_in(layers: &[Layer]) -> Model {
        let mut cursor = Layer::writes(layers, &keys::everything());
        let own = |(key, value): (&[u8], Option<&[u8]>)| (key.into(), value.map(Bytes::from));
        std::iter::from_fn(|| cursor.next().unwrap().map(own)).collect()
    }

    #[test]
    fn the_last_write_wins_wherever_it_is_and_an_empty_value_is_no_tombstone() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let lease = SpillPool::new(store.scratch().clone()).lease();
        // Its key must never show in the overlays that share its spill.
        let mut neighbour = Overlay::leased(lease.clone());
        neighbour.add_on_disk(Batch::of(&[(keys::temporary(&[3]), Some(Bytes::new()))])).unwrap();

        let key = (0..12u8).prop_map(|key| keys::temporary(&[key]));
        let value = proptest::option::of(vec(any::<u8>(), 0..2).prop_map(Bytes::from_vec));
        let actions = vec((0..6u8, btree_map(key, value, 0..5)), 0..20);
        proptest!(ProptestConfig::with_cases(60), |(actions in actions)| {
            let (mut overlay, mut model) = (Overlay::leased(lease.clone()), Model::new());
            let mut moments = Vec::new();
            for (action, writes) in actions {
                let writes = Vec::from_iter(writes);
                match action {
                    0 | 1 => writes.iter().cloned().for_each(|(key, value)| overlay.put(key, value)),
                    2 => overlay.add(Batch::of(&writes), usize::MAX).unwrap(),
                    3 => overlay.add(Batch::of(&writes), 0).unwrap(),
                    4 => overlay.add_on_disk(Batch::of(&writes)).unwrap(),
                    _ => {
                        let mut newer = Overlay::leased(lease.clone());
                        newer.add_on_disk(Batch::of(&writes)).unwrap();
                        overlay.append(newer).unwrap();
                    }
                }
                model.extend(writes);
                for (key, value) in &model {
                    prop_assert_eq!(&overlay.read(key, |it| Ok(Bytes::from(it))).unwrap(), value);
                }
                let own = |key: &[u8], value: &[u8]| Ok((key.into(), Some(value.into())));
                let scanned = overlay.scan(&keys::everything(), own).collect::<Result<Model>>();
                let mut present = model.clone();
                present.retain(|_, value| value.is_some());
                prop_assert_eq!(scanned.unwrap(), present);
                moments.push((overlay.layers(), model.clone()));
            }
            for (layers, model) in moments {
                prop_assert_eq!(writes_in(&layers), model);
            }
        });
    }
}
