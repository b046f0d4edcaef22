//! A *round* is one atomic write of the view store. It holds some jobs' layers, row counts and
//! frontiers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Checkpointer;
use crate::error::Result;
use crate::format::{Epoch, KeyRange, RelationRecord, keys, log};
use crate::maintain::scheduler::Saved;
use crate::maintain::version::Version;
use crate::memory::Memory;
use crate::plan::RelationId;
use crate::storage::{
    Batch, Files, INGEST_FROM_WRITES, JobRecord, Layer, Run, WrittenBack, divide_among_writers,
};
use crate::threads;

/// What a checkpoint needs besides its cut, copied while the maintainer's lock is held.
pub(super) struct CheckpointPlan {
    /// Each job's relations, and whether it has a change log.
    pub jobs: BTreeMap<RelationId, (Vec<RelationId>, bool)>,
    pub trims: BTreeMap<RelationId, ViewTrim>,
    pub garbage: Vec<(RelationId, Vec<RelationId>)>,
}

/// The epochs of a view's change log that no one needs once the whole cut has been written.
pub(super) struct ViewTrim {
    pub after: Epoch,
    pub through: Epoch,
    /// Whether an earlier checkpoint may have written any of them.
    pub is_stored: bool,
    pub reclaims: bool,
}

#[derive(Clone, Copy)]
pub(super) struct RoundPosition {
    pub is_first: bool,
    pub is_last: bool,
}

/// A range of keys, and the layers that have its writes.
type RangeWrites = (KeyRange, Arc<[Layer]>);

/// Writes one round, and returns false if there was nothing to write. `written` holds what earlier
/// rounds wrote of each job, and this round's writes are added to it.
pub(super) fn write(
    checkpointer: &Checkpointer,
    (round, position): (&[Saved<Arc<Version>>], RoundPosition),
    plan: &CheckpointPlan,
    written: &mut BTreeMap<RelationId, WrittenBack>,
) -> Result<bool> {
    let trim_of =
        |view| plan.trims.get(&view).filter(|it| position.is_last && it.after < it.through);
    let (mut batch, mut has_writes) = (Batch::default(), !round.is_empty());
    for view in plan.trims.keys() {
        let Some(trim) = trim_of(*view).filter(|it| it.is_stored || !position.is_first) else {
            continue;
        };
        let range = log::range(*view, trim.after, trim.through);
        if trim.reclaims {
            batch.clear_range(range)
        } else {
            batch.trim_range(range)
        }
        has_writes = true;
    }
    if !has_writes {
        return Ok(false);
    }
    checkpointer.store.check_room()?;

    let (mut segments, mut records, mut all) = (Vec::<RangeWrites>::new(), Vec::new(), Vec::new());
    for Saved { job, frontier, version } in round {
        let (relations, has_log) = &plan.jobs[job];
        let layers: Arc<[Layer]> = written.entry(*job).or_default().add(&version.store).into();
        all.extend_from_slice(&layers);
        for relation in relations {
            // The change log entries that this round trims are left out, so they never reach the
            // disk.
            let ranges = match trim_of(*relation) {
                Some(trim) => {
                    let unneeded = log::range(*job, Epoch::default(), trim.through);
                    keys::footprint(*job).without(&unneeded).into()
                }
                None => vec![keys::footprint(*relation)],
            };
            segments.extend(ranges.into_iter().map(|range| (range, layers.clone())));
        }
        let record = JobRecord {
            job: *job,
            build: version.build,
            frontier: *frontier,
            relations: relations.clone(),
            is_filled: version.is_filled(),
            has_log: *has_log,
        };
        records.extend([record.write()?, version.tally.write(*job)]);
    }
    segments.sort_unstable_by(|a, b| a.0.start.cmp(&b.0.start));

    let (mut run, files);
    if is_small(&all, checkpointer.store.scratch().memory()) {
        run = Run::default();
        segments.iter().try_for_each(|(range, layers)| run.extend(Layer::writes(layers, range)))?;
        batch.add_run(&run);
    } else {
        files =
            threads::in_background("checkpoint", || write_files(checkpointer, &segments, &all))?;
        checkpointer.store.make_way_for_files(|| checkpointer.control.check())?;
        files.iter().for_each(|files| batch.add_files(files));
    }
    batch.extend(&records);
    checkpointer.store.write(batch)?;
    Ok(true)
}

/// Whether the layers are small enough to go through the WAL, where they are copied about four
/// times. Larger ones are written as SST files, which need no such memory.
fn is_small(layers: &[Layer], memory: &Memory) -> bool {
    let runs: Option<Vec<_>> = layers.iter().map(Layer::as_run).collect();
    runs.is_some_and(|runs| {
        runs.iter().map(|run| run.len()).sum::<usize>() < INGEST_FROM_WRITES
            && runs.iter().map(|run| run.data_bytes()).sum::<usize>() < memory.memtable_bytes()
    })
}

/// Writes the segments to SST files. If there are many writes, several threads each take a range of
/// keys, since the last checkpoint of a backfill has the processor to itself and is waited for.
fn write_files(
    checkpointer: &Checkpointer,
    segments: &[RangeWrites],
    all: &[Layer],
) -> Result<Vec<Files>> {
    threads::in_parallel(divide_among_writers(all), |share| {
        let mut writer = checkpointer.store.file_writer()?;
        for (range, layers) in segments {
            let writes = Layer::writes(layers, &range.intersection(&share));
            writer.put_from(writes, || checkpointer.control.check())?;
        }
        writer.finish()
    })
}
