//! The fragments of a plan that has several readers.
//!
//! The shared plan's last fragment gets an output for each reader, and the reader's transforms go
//! into a *fork* that applies to that output alone.

use super::{Branch, Cutter, Stream};
use crate::error::Result;
use crate::plan::SharedScan;
use crate::plan::shared::SharedPart;

/// A reader repeats the forks that its source already has, up to this many branches and transforms.
/// Beyond that, a chain of shared plans would double them with each link.
const MAX_REPEATED: usize = 8;

impl Cutter<'_> {
    pub(super) fn shared_scan(&mut self, scan: &SharedScan, wanted: &[usize]) -> Result<Stream> {
        if let Some(SharedPart { plan, columns }) = self.uncut.remove(&scan.index) {
            let stream = self.cut(plan, &Vec::from_iter(0..columns.len()))?;
            let stream = self.gathered(stream);
            self.shared.insert(scan.index, (stream, columns));
        }
        let (stream, columns) = &self.shared[&scan.index];
        let place = |&at: &usize| columns.partition_point(|column| *column < scan.columns[at]);
        let places: Vec<_> = wanted.iter().map(place).collect();
        Ok(self.tap(stream.clone(), &places))
    }

    /// Gives a stream of its own to one reader of `source`. No transform may be added to `source`
    /// afterwards.
    pub(super) fn tap(&mut self, mut source: Stream, wanted: &[usize]) -> Stream {
        for Branch { fork, .. } in &mut source.branches {
            self.forks.push(fork.map(|fork| self.forks[fork].clone()).unwrap_or_default());
            *fork = Some(self.forks.len() - 1);
        }
        self.select(source, wanted)
    }

    /// Passes the stream through a fragment of its own, if it is too large to repeat.
    fn gathered(&mut self, stream: Stream) -> Stream {
        let size = |branch: &Branch| 1 + branch.fork.map_or(0, |fork| self.forks[fork].len());
        if stream.branches.iter().map(size).sum::<usize>() <= MAX_REPEATED {
            return stream;
        }
        let key = stream.hashed_by.clone().unwrap_or_else(|| (0..stream.types.len()).collect());
        self.merge(stream, &key)
    }
}
