//! The sorted runs that an overlay has on disk, and the merges that keep them few.
//!
//! Merges are size-tiered: [`FAN_IN`] neighbouring runs of about one size become one. So the number
//! of runs, and of copies of a write, grows with the logarithm of the data. Each new run pays for a
//! part of the merges under way, so no call takes much longer than its own writes do.

use std::sync::Arc;

use super::SpillLease;
use super::lease::FULL_FILE_BYTES;
use crate::error::Result;
use crate::format::{KeyRange, keys};
use crate::storage::{FileRun, FileRunWriter, Layer, RunFile};

const FAN_IN: usize = 8;
/// Runs are of the first tier up to [`FAN_IN`] times this size.
const FIRST_TIER_BYTES: u64 = if cfg!(test) { 8 } else { 128 << 10 };
/// For each byte of a new run, each merge copies this many.
const MERGE_PACE: u64 = 2;
/// The runs of another overlay are often read just once, by a checkpoint. So they are merged only
/// if there are more than this.
const MAX_RUNS_AFTER_APPEND: usize = if cfg!(test) { 10 } else { 32 };
const BYTES_PER_CHECK: u64 = 32 * FIRST_TIER_BYTES;

pub(super) struct DiskRuns {
    lease: Arc<SpillLease>,
    /// The newest run comes first.
    runs: Vec<SizedRun>,
    merges: Vec<Merge>,
}

struct SizedRun {
    layer: Layer,
    bytes: u64,
}

struct Merge {
    inputs: Vec<Layer>,
    output: FileRun,
    file: Arc<RunFile>,
}

impl DiskRuns {
    pub fn new(lease: Arc<SpillLease>) -> Self {
        Self { lease, runs: Vec::new(), merges: Vec::new() }
    }

    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.runs.iter().map(|run| &run.layer)
    }

    /// Adds the run that `write` makes. If this fails, none of its writes have been added.
    pub fn add(&mut self, write: impl FnOnce(&mut FileRunWriter) -> Result<()>) -> Result<()> {
        let mut run = FileRun::new(self.lease.scratch());
        let mut writer = run.writer(self.lease.file());
        write(&mut writer)?;
        writer.finish()?;
        if run.last_key().is_some() {
            let run = SizedRun::from(run);
            self.merge(MERGE_PACE * run.bytes.max(FIRST_TIER_BYTES))?;
            self.runs.insert(0, run);
        }
        Ok(())
    }

    /// Takes over the runs of a newer overlay. `check` cancels the merging by failing.
    pub fn append(&mut self, mut newer: Self, check: impl Fn() -> Result<()>) -> Result<()> {
        self.runs.splice(..0, newer.runs);
        self.merges.append(&mut newer.merges);
        while self.runs.len() > MAX_RUNS_AFTER_APPEND && self.merge(BYTES_PER_CHECK)? {
            check()?;
        }
        Ok(())
    }

    /// Advances each merge by about `bytes`, and returns false if there is none. A merge that fails
    /// is dropped, and its inputs stay.
    fn merge(&mut self, bytes: u64) -> Result<bool> {
        self.begin_merges();
        let has_merges = !self.merges.is_empty();
        for mut merge in std::mem::take(&mut self.merges) {
            if merge.advance(bytes)? {
                let first = self.layers().position(|layer| *layer == merge.inputs[0]);
                let first = first.expect("a merge's inputs stay until it ends");
                self.runs.splice(first..first + merge.inputs.len(), [merge.output.into()]);
            } else {
                self.merges.push(merge);
            }
        }
        Ok(has_merges)
    }

    fn begin_merges(&mut self) {
        let busy: Vec<_> = self.merges.iter().flat_map(|merge| merge.inputs.clone()).collect();
        for mut rest in self.runs.split(|run| busy.contains(&run.layer)) {
            while let Some(newest) = rest.first() {
                // A small run beneath a larger one counts as of that tier, or it would stay forever.
                let count = rest.iter().take_while(|run| run.tier() <= newest.tier()).count();
                let group = rest.split_off(..count).expect("the count is of these runs");
                if group.len() >= FAN_IN {
                    self.merges.push(Merge::of(group, &self.lease));
                }
            }
        }
    }
}

impl SizedRun {
    fn tier(&self) -> u32 {
        (self.bytes / FIRST_TIER_BYTES).max(1).ilog(FAN_IN as u64)
    }
}

impl From<FileRun> for SizedRun {
    fn from(run: FileRun) -> Self {
        let layer = Layer::from(run);
        Self { bytes: layer.bytes_in(&keys::everything()), layer }
    }
}

impl Merge {
    fn of(runs: &[SizedRun], lease: &SpillLease) -> Self {
        // In a shared file, a large run would long keep the space of its neighbours from being freed.
        let is_large = runs.iter().map(|run| run.bytes).sum::<u64>() >= FULL_FILE_BYTES / 4;
        Self {
            inputs: runs.iter().map(|run| run.layer.clone()).collect(),
            output: FileRun::new(lease.scratch()),
            file: if is_large {
                RunFile::new(lease.scratch().clone()).into()
            } else {
                lease.file()
            },
        }
    }

    /// Returns true once all writes have been copied.
    fn advance(&mut self, mut bytes: u64) -> Result<bool> {
        let all = keys::everything();
        let start = self.output.last_key().map_or(all.start, keys::successor);
        let mut cursor = Layer::writes(&self.inputs, &KeyRange { start, end: all.end });
        let mut writer = self.output.writer(self.file.clone());
        while bytes > 0 {
            let Some((key, value)) = cursor.next()? else { return writer.finish().map(|()| true) };
            writer.push((key, value))?;
            bytes = bytes.saturating_sub((key.len() + value.map_or(0, <[u8]>::len)) as u64);
        }
        writer.finish().map(|()| false)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::spill::SpillPool;
    use crate::storage::Store;

    #[test]
    fn merges_keep_the_runs_few_and_the_last_write_of_each_key() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let lease = SpillPool::new(store.scratch().clone()).lease();
        let (mut runs, mut model) = (DiskRuns::new(lease.clone()), BTreeMap::new());
        let mut newer = DiskRuns::new(lease.clone());
        for round in 0..2000_u32 {
            let count = if round % 50 == 7 { 90 } else { 1 + round % 4 };
            let key =
                |number: u32| keys::temporary(&((round * 997 + number * 31) % 5000).to_be_bytes());
            let value = (round % 5 > 0).then(|| round.to_be_bytes().to_vec());
            let writes: BTreeMap<_, _> = (0..count).map(|it| (key(it), value.clone())).collect();
            let write = |writer: &mut FileRunWriter| {
                writes.iter().try_for_each(|(key, value)| writer.push((key, value.as_deref())))
            };
            if round < 1000 { &mut runs } else { &mut newer }.add(write).unwrap();
            if round % 20 == 19 {
                runs.append(std::mem::replace(&mut newer, DiskRuns::new(lease.clone())), || Ok(()))
                    .unwrap();
            }
            assert!(runs.runs.len() <= 5 * FAN_IN, "{} runs in round {round}", runs.runs.len());
            model.extend(writes);
        }
        let mut cursor =
            Layer::writes(&Vec::from_iter(runs.layers().cloned()), &keys::everything());
        for (key, value) in &model {
            assert_eq!(cursor.next().unwrap(), Some((&key[..], value.as_deref())));
        }
        assert_eq!(cursor.next().unwrap(), None);
    }
}
