//! The fragments of a plan that has several readers.
//!
//! A fragment's transforms apply to all its outputs. So the shared plan's last fragment sends its
//! rows to one more fragment for each reader, and the reader's transforms go there.

use super::{Cutter, Stream};
use crate::error::Result;
use crate::plan::SharedScan;
use crate::plan::shared::SharedPart;

impl Cutter<'_> {
    pub(super) fn shared_scan(&mut self, scan: &SharedScan, wanted: &[usize]) -> Result<Stream> {
        if let Some(SharedPart { plan, columns }) = self.uncut.remove(&scan.index) {
            let stream = self.cut(plan, &Vec::from_iter(0..columns.len()))?;
            self.shared.insert(scan.index, (stream, columns));
        }
        let (stream, columns) = &self.shared[&scan.index];
        let place = |&at: &usize| columns.partition_point(|column| *column < scan.columns[at]);
        let places: Vec<_> = wanted.iter().map(place).collect();
        Ok(self.tap(stream.clone(), &places))
    }

    /// Gives a stream of its own to one reader of `source`. No transform may be added to `source`
    /// afterwards.
    pub(super) fn tap(&mut self, source: Stream, wanted: &[usize]) -> Stream {
        let key = match &source.hashed_by {
            Some(key) => key.clone(),
            None if self.has_one_vnode(&source) => Vec::new(),
            None => (0..source.types.len()).collect(),
        };
        let stream = self.merge(source, &key);
        self.select(stream, wanted)
    }
}
