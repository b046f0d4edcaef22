//! A sorted map of writes that moves to disk when memory is short.
//!
//! An overlay holds a step's writes, the index entries that a commit sorts, and the rows and
//! foreign key values of a large transaction. It is a small log-structured merge tree, in which a
//! newer write of a key hides the older ones:
//!
//! ```text
//! newest   buffer   single writes, in a B-tree              Overlay::put
//!          runs     sorted batches, in memory               Overlay::add
//! oldest   disk     sorted runs in temporary files          Overlay::add_on_disk, Overlay::spill
//! ```
//!
//! A deletion is kept as a tombstone, the value `None`, so that it still hides the stored key when
//! the overlay's [layers](Overlay::layers) are put on top of a snapshot. Keys must lie within
//! [`keys::everything`].

use std::cell::OnceCell;
use std::sync::Arc;

use super::disk_runs::DiskRuns;
use super::{SpillLease, SpillPool};
use crate::error::Result;
use crate::format::{Bytes, KeyRange, keys};
use crate::storage::{Batch, Direction, Layer, Run, Scratch, StoreSnapshot, WriteSet};

/// Every read looks in each run, so an overlay that has more runs than this spills.
const MAX_RUNS: usize = 12;

pub struct Overlay {
    buffer: WriteSet,
    /// The newest run comes first.
    runs: Vec<Layer>,
    disk: DiskRuns,
    /// Caches the runs in memory and on disk as a snapshot. It is cleared whenever they change.
    beneath_buffer: OnceCell<StoreSnapshot>,
}

impl Overlay {
    /// An overlay that gets files of its own, whose disk space is freed as soon as it is done.
    pub fn new(scratch: Scratch) -> Self {
        Self::leased(SpillPool::new(scratch).lease())
    }

    /// An overlay that shares its files with the other overlays of a transaction.
    pub fn leased(lease: Arc<SpillLease>) -> Self {
        let (buffer, runs, beneath_buffer) = Default::default();
        Self { buffer, runs, disk: DiskRuns::new(lease), beneath_buffer }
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
        self.beneath_buffer.take();
        self.disk.add(|writer| batch.into_sorted().into_iter().try_for_each(|it| writer.push(it)))
    }

    /// Adds the writes of a newer overlay, and leaves all on disk. It takes the other's files over
    /// instead of copying them. `check` cancels the work by failing.
    pub fn append(&mut self, mut newer: Self, check: impl Fn() -> Result<()>) -> Result<()> {
        self.spill()?;
        newer.spill()?;
        self.beneath_buffer.take();
        self.disk.append(newer.disk, check)
    }

    /// Moves all writes that are in memory to disk. If that fails, they can all still be read.
    pub fn spill(&mut self) -> Result<()> {
        self.freeze_buffer();
        if self.runs.is_empty() {
            return Ok(());
        }
        let mut cursor = Layer::writes(&self.runs, &keys::everything());
        self.disk.add(|writer| {
            while let Some(write) = cursor.next()? {
                writer.push(write)?;
            }
            Ok(())
        })?;
        self.runs.clear();
        self.beneath_buffer.take();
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
        self.runs.iter().chain(self.disk.layers()).cloned()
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
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;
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
        // Its key must never show in the overlays that share its file.
        let mut neighbour = Overlay::leased(lease.clone());
        neighbour.add_on_disk(Batch::of(&[(keys::temporary(&[3]), Some(Bytes::new()))])).unwrap();

        let key = (0..12u8).prop_map(|key| keys::temporary(&[key]));
        let value = proptest::option::of(vec(any::<u8>(), 0..2).prop_map(Bytes::from_vec));
        let actions = vec((0..6u8, btree_map(key, value, 0..5)), 0..50);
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
                        overlay.append(newer, || Ok(())).unwrap();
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
