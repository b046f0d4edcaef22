//! The journal keeps an index's backfill from undoing the work of concurrent writers.
//!
//! Writers maintain an index from the moment that its job begins, whether or not the scan has
//! reached their rows. A chunk is computed from an older snapshot, so it may hold an entry that a
//! writer has deleted since. The commit loop therefore remembers the index's recent writes, and
//! replays on top of the chunk those that came after its snapshot. If it no longer has them all,
//! the chunk is refused and read again.

use std::collections::VecDeque;
use std::sync::Arc;

use super::CommitPart;
use super::prepare::WriteSize;
use crate::format::Epoch;
use crate::storage::Run;

pub(super) struct Journal {
    /// All writes after this epoch are in `runs`.
    floor: Epoch,
    runs: VecDeque<(Epoch, Arc<Run>)>,
    size: WriteSize,
}

impl Journal {
    pub fn new(floor: Epoch) -> Self {
        Self { floor, runs: VecDeque::new(), size: WriteSize::default() }
    }

    pub fn note(&mut self, epoch: Epoch, part: &CommitPart) {
        let CommitPart::Run(run) = part else { return *self = Self::new(epoch) };
        while !self.size.try_add(size_of(run)) {
            if !self.forget_oldest() {
                return *self = Self::new(epoch);
            }
        }
        self.runs.extend((!run.is_empty()).then(|| (epoch, run.clone())));
    }

    /// Returns the writes to replay on top of a chunk that was read at `epoch`, or None if some of
    /// them have been forgotten.
    pub fn since(&mut self, epoch: Epoch) -> Option<Vec<CommitPart>> {
        while self.runs.front().is_some_and(|(written, _)| *written <= epoch) {
            self.forget_oldest();
        }
        (self.floor <= epoch)
            .then(|| self.runs.iter().map(|it| CommitPart::Run(it.1.clone())).collect())
    }

    fn forget_oldest(&mut self) -> bool {
        let Some((epoch, run)) = self.runs.pop_front() else { return false };
        self.floor = epoch;
        self.size.writes -= size_of(&run).writes;
        self.size.bytes -= size_of(&run).bytes;
        true
    }
}

fn size_of(run: &Run) -> WriteSize {
    WriteSize { writes: run.len(), bytes: run.data_bytes() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Bytes;
    use crate::storage::{Batch, INGEST_FROM_WRITES};

    fn deletions(count: usize) -> CommitPart {
        let writes: Vec<_> =
            (0..count).map(|it| (Bytes::from_slice(&it.to_be_bytes()), None)).collect();
        CommitPart::Run(Arc::new(Run::sorted(Batch::of(&writes))))
    }

    #[test]
    fn a_chunk_gets_the_writes_since_its_snapshot_or_is_refused() {
        let mut journal = Journal::new(Epoch(10));
        let since = |journal: &mut Journal, epoch| journal.since(Epoch(epoch)).map(|it| it.len());
        journal.note(Epoch(11), &deletions(1));
        journal.note(Epoch(12), &deletions(2));
        assert_eq!([9, 10, 11].map(|epoch| since(&mut journal, epoch)), [None, Some(2), Some(1)]);
        journal.note(Epoch(13), &deletions(INGEST_FROM_WRITES - 1));
        assert_eq!([11, 12].map(|epoch| since(&mut journal, epoch)), [None, Some(1)]);
    }
}
