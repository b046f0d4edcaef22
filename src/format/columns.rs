//! A *column batch* holds consecutive rows of a table, with each column's values side by side.

use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;
use crate::plan::ColumnId;
use crate::types::Datum;
use crate::types::row::{self, ByteStrings, Column, ColumnBuilder, RowDecoder};

/// Some columns of a table, sorted by id. Each comes with the encoded value that it has in the rows
/// that were stored before it was added.
#[derive(Clone, PartialEq, Eq)]
pub struct ColumnSet(Arc<[(ColumnId, Vec<u8>)]>);

pub struct ColumnBatch {
    set: ColumnSet,
    columns: Vec<Column>,
    keys: ByteStrings,
    len: usize,
}

/// Some consecutive rows of a batch.
pub struct BatchRows {
    pub batch: Arc<ColumnBatch>,
    pub rows: Range<usize>,
}

pub struct BatchBuilder {
    set: ColumnSet,
    columns: Vec<ColumnBuilder>,
    keys: ByteStrings,
    len: usize,
    max_rows: usize,
    bytes: usize,
}

impl ColumnSet {
    pub fn new(columns: impl Iterator<Item = (ColumnId, Datum)>) -> Self {
        let encoded = |(id, missing)| {
            let mut encoded = Vec::new();
            row::put_value(&missing, &mut encoded);
            (id, encoded)
        };
        Self::of(columns.map(encoded).collect())
    }

    /// Of two columns with one id, the first is kept.
    fn of(mut columns: Vec<(ColumnId, Vec<u8>)>) -> Self {
        columns.sort_by_key(|(id, _)| *id);
        columns.dedup_by_key(|(id, _)| *id);
        Self(columns.into())
    }

    /// Adds the columns of `other` that it lacks.
    pub fn union(&self, other: &Self) -> Self {
        Self::of([&self.0[..], &other.0].concat())
    }

    pub fn ids(&self) -> impl Iterator<Item = ColumnId> {
        self.0.iter().map(|(id, _)| *id)
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|column| self.0.binary_search(column).is_ok())
    }
}

impl ColumnBatch {
    /// A batch ends after this many rows, so that a filter's work stays in the processor's cache.
    pub const MAX_ROWS: usize = 2048;
    /// A batch also ends with the row that takes it past about this size.
    pub const FULL_BYTES: usize = 128 << 10;

    pub fn row_count(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The position of a column in [`Self::columns`].
    pub fn place_of(&self, id: ColumnId) -> Option<usize> {
        self.set.0.binary_search_by_key(&id, |(id, _)| *id).ok()
    }

    pub fn key(&self, row: usize) -> &[u8] {
        self.keys.get(row)
    }

    /// The first row whose key is not less than `key`.
    pub fn first_from(&self, key: &[u8]) -> usize {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low.midpoint(high);
            if self.key(middle) < key { low = middle + 1 } else { high = middle }
        }
        low
    }

    pub fn memory_bytes(&self) -> usize {
        let columns: usize = self.columns.iter().map(Column::memory_bytes).sum();
        size_of::<Self>() + self.keys.memory_bytes() + columns
    }
}

impl From<Arc<ColumnBatch>> for BatchRows {
    fn from(batch: Arc<ColumnBatch>) -> Self {
        Self { rows: 0..batch.len, batch }
    }
}

impl BatchBuilder {
    pub fn new(set: &ColumnSet, max_rows: usize) -> Self {
        let rows = max_rows.min(ColumnBatch::FULL_BYTES / size_of::<i64>() / set.0.len().max(1));
        let columns = set.0.iter().map(|_| ColumnBuilder::with_capacity(rows)).collect();
        Self { set: set.clone(), columns, keys: ByteStrings::default(), len: 0, max_rows, bytes: 0 }
    }

    /// Appends a stored row of a table.
    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let mut decoder = RowDecoder::new(value)?;
        let width = decoder.remaining();
        for ((id, missing), column) in self.set.0.iter().zip(&mut self.columns) {
            let mut encoded = &missing[..];
            if usize::from(id.0) < width {
                let unwanted = usize::from(id.0) - (width - decoder.remaining());
                if unwanted > 0 {
                    decoder.skip(unwanted)?;
                }
                encoded = decoder.take_encoded()?;
            }
            column.push(encoded);
            self.bytes += encoded.len().max(size_of::<i64>());
        }
        self.keys.push(key);
        self.bytes += key.len();
        self.len += 1;
        Ok(())
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len >= self.max_rows || self.bytes >= ColumnBatch::FULL_BYTES
    }

    /// Returns None if it has no rows.
    pub fn finish(self) -> Option<Arc<ColumnBatch>> {
        let Self { set, columns, keys, len, .. } = self;
        let columns = columns.into_iter().map(ColumnBuilder::finish).collect();
        (len > 0).then(|| Arc::new(ColumnBatch { set, columns, keys: keys.shrunk(), len }))
    }
}
