//! Layers: immutable sets of sorted writes, which a snapshot stacks on top of a store.
//!
//! A write in a layer hides the writes of the same key in all older layers and in the store. A
//! tombstone hides them too, and makes the key absent. Every list of layers is ordered newest first.

use std::sync::Arc;

use super::cursor::Source;
use super::{Cursor, Direction, FileRun, Run, WriteCursor};
use crate::error::Result;
use crate::format::{KeyRange, keys};

/// [`stack`] builds no run larger than this, because a checkpoint will soon write it anyway.
const MAX_MERGED_BYTES: usize = 2 << 20;
const MAX_CACHE_MERGED_BYTES: usize = 16 << 20;
const MAX_CACHED_RUNS: usize = 6;

/// A clone shares the writes. Layers are equal only if one is a clone of the other.
#[derive(Clone)]
pub struct Layer(pub(super) Contents);

#[derive(Clone)]
pub(super) enum Contents {
    Run(Arc<Run>),
    File(Arc<FileRun>),
}

impl Layer {
    /// Returns None for a layer that is on disk.
    pub fn as_run(&self) -> Option<&Arc<Run>> {
        if let Contents::Run(run) = &self.0 { Some(run) } else { None }
    }

    pub fn memory_bytes(&self) -> usize {
        self.as_run().map_or(0, |run| run.memory_bytes())
    }

    /// Reads the newest write of each key that these layers have in a range, tombstones included.
    pub fn writes(layers: &[Self], range: &KeyRange) -> WriteCursor {
        Self::writes_towards(layers, range, Direction::Forward)
    }

    pub(super) fn writes_towards(
        layers: &[Self],
        range: &KeyRange,
        direction: Direction,
    ) -> WriteCursor {
        let sources = layers.iter().filter_map(|layer| layer.source(range));
        WriteCursor(Cursor::new(sources.filter(|_| range.start < range.end), direction))
    }

    /// Merges the newest run with the runs beneath it that are not much larger, up to `most_bytes`.
    /// Sizes then grow geometrically, so there are few runs and a write is copied only a few times.
    pub fn merge_newest(layers: &mut Vec<Self>, most_bytes: usize) -> Result<()> {
        let (mut count, mut entries, mut bytes) = (0, 0, 0);
        for run in layers.iter().map_while(Layer::as_run) {
            if count > 0 && (run.len() > 2 * entries + 16 || bytes + run.data_bytes() > most_bytes)
            {
                break;
            }
            (count, entries, bytes) = (count + 1, entries + run.len(), bytes + run.data_bytes());
        }
        if count > 1 {
            let mut merged = Run::with_capacity(entries, bytes);
            merged.extend(Layer::writes(&layers[..count], &keys::everything()))?;
            layers.splice(..count, [merged.into()]);
        }
        Ok(())
    }

    pub(super) fn source<'a>(&self, range: &KeyRange) -> Option<Source<'a>> {
        match &self.0 {
            Contents::Run(run) => Source::run(run, range),
            Contents::File(run) => Source::file(run, range),
        }
    }

    /// The size of the keys and values in a range. For a layer on disk it is an estimate.
    pub fn bytes_in(&self, range: &KeyRange) -> u64 {
        match &self.0 {
            Contents::Run(run) => run.bytes_in(range) as u64,
            Contents::File(run) => run.bytes_in(range),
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

impl From<FileRun> for Layer {
    fn from(run: FileRun) -> Self {
        Self(Contents::File(Arc::new(run)))
    }
}

impl PartialEq for Layer {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Contents::Run(a), Contents::Run(b)) => Arc::ptr_eq(a, b),
            (Contents::File(a), Contents::File(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

/// Puts new layers on top of old ones, and merges small runs. It returns the layers to add, and the
/// old layers that were merged into them and must be removed.
pub fn stack(new: Vec<Layer>, old: &[Layer]) -> Result<(Vec<Layer>, Vec<Layer>)> {
    let mut all = [&new, old].concat();
    Layer::merge_newest(&mut all, MAX_MERGED_BYTES)?;
    let replaced = old.iter().filter(|layer| !all.contains(layer)).cloned().collect();
    all.retain(|layer| !old.contains(layer));
    Ok((all, replaced))
}

/// Chooses the runs to keep as a read cache of a store, after the layers in `written` have been
/// written to it. `old` is the previous cache. Only the oldest writes may be left out, because a
/// read would otherwise find a stale value in the cache.
pub fn cache(written: &[Layer], old: &[Arc<Run>], most_bytes: usize) -> Result<Vec<Arc<Run>>> {
    let old = old.iter().cloned().map(Layer::from);
    let mut all: Vec<_> = written.iter().cloned().chain(old).collect();
    Layer::merge_newest(&mut all, MAX_CACHE_MERGED_BYTES.min(most_bytes))?;
    let mut bytes = 0;
    let runs = all.iter().map_while(Layer::as_run).take(MAX_CACHED_RUNS).take_while(|run| {
        bytes += run.memory_bytes();
        bytes <= most_bytes
    });
    Ok(runs.cloned().collect())
}
