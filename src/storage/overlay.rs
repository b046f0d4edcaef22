//! Sorted writes that gather in layers, and go to a spill when memory is short.

use std::sync::Arc;

use super::{Batch, Layer, Run, Scratch, Spill, keys};
use crate::error::Result;

/// A run of this size is never merged in memory: a checkpoint will write it soon enough.
const MAX_MERGED_BYTES: usize = 2 << 20;
/// Every read looks in each run, so more than this many go to the spill.
const MAX_RUNS: usize = 12;
const MAX_CACHE_MERGED_BYTES: usize = 16 << 20;
const MAX_CACHED_RUNS: usize = 6;

pub struct Overlay {
    scratch: Scratch,
    /// Newest first, and all newer than the spill.
    runs: Vec<Layer>,
    spill: Option<Spill>,
}

impl Overlay {
    pub fn new(scratch: Scratch) -> Self {
        Self { scratch, runs: Vec::new(), spill: None }
    }

    /// Adds writes. With those held so far they may take up to `most_bytes` of memory.
    pub fn add(&mut self, batch: Batch<'_>, most_bytes: usize) -> Result<()> {
        let run = Run::sorted(batch);
        if !run.is_empty() {
            self.runs.insert(0, run.into());
            merge_newest(&mut self.runs, most_bytes)?;
        }
        let bytes: usize = self.runs.iter().map(Layer::memory_bytes).sum();
        if bytes > most_bytes || self.runs.len() > MAX_RUNS { self.spill_runs() } else { Ok(()) }
    }

    /// Adds writes that have already spilled.
    pub fn add_spill(&mut self, later: Spill) -> Result<()> {
        if !self.runs.is_empty() {
            self.spill_runs()?;
        }
        match &mut self.spill {
            Some(spill) => spill.absorb(&[Layer::from(&later)])?,
            none => *none = Some(later),
        }
        Ok(())
    }

    /// Newest first.
    pub fn layers(&self) -> Vec<Layer> {
        self.runs.iter().cloned().chain(self.spill.as_ref().map(Layer::from)).collect()
    }

    fn spill_runs(&mut self) -> Result<()> {
        let spill = self.spill.take().map_or_else(|| self.scratch.spill(), Ok)?;
        self.spill.insert(spill).absorb(&std::mem::take(&mut self.runs))
    }
}

/// Stacks new layers on old ones, both newest first. Gives the layers to add, and the old ones that
/// were merged into them.
pub fn stack(new: Vec<Layer>, old: &[Layer]) -> Result<(Vec<Layer>, Vec<Layer>)> {
    let mut all = [&new, old].concat();
    merge_newest(&mut all, MAX_MERGED_BYTES)?;
    let replaced = old.iter().filter(|layer| !all.contains(layer)).cloned().collect();
    all.retain(|layer| !old.contains(layer));
    Ok((all, replaced))
}

/// The runs to keep as a cache of a store, once these layers have been written to it. Both lists
/// are newest first. Only the oldest writes may be left out, or a read would find an old value.
pub fn cache(written: &[Layer], old: &[Arc<Run>], most_bytes: usize) -> Result<Vec<Arc<Run>>> {
    let old = old.iter().cloned().map(Layer::from);
    let mut all: Vec<_> = written.iter().cloned().chain(old).collect();
    merge_newest(&mut all, MAX_CACHE_MERGED_BYTES.min(most_bytes))?;
    let mut bytes = 0;
    let runs = all.iter().map_while(Layer::as_run).take(MAX_CACHED_RUNS).take_while(|run| {
        bytes += run.memory_bytes();
        bytes <= most_bytes
    });
    Ok(runs.cloned().collect())
}

/// Merges the newest run with those beneath it that are not much larger. Sizes then grow
/// geometrically, so there are few runs and a write is copied only a few times.
fn merge_newest(layers: &mut Vec<Layer>, most_bytes: usize) -> Result<()> {
    let (mut count, mut entries, mut bytes) = (0, 0, 0);
    for run in layers.iter().map_while(Layer::as_run) {
        if count > 0 && (run.len() > 2 * entries + 16 || bytes + run.data_bytes() > most_bytes) {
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
