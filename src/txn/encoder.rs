//! Encodes new rows on any thread, so that a load leaves its session only the locking.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::catalog::Relation;
use crate::format::keys;
use crate::storage::StoreSnapshot;
use crate::types::{Datum, row};

/// It only exists for a table whose sole constraints are NOT NULL and the primary key.
pub struct RowEncoder {
    pub(super) table: Arc<Relation>,
    /// The statement's snapshot.
    pub(super) seen: StoreSnapshot,
    /// Whether the session would need a point read for most keys, and so wants them looked up here.
    pub(super) wants_lookups: Arc<AtomicBool>,
}

/// New rows of one table, packed end to end.
#[derive(Default)]
pub struct EncodedRows {
    /// Each row's value is followed by its locator, which is empty if the table has row ids.
    bytes: Vec<u8>,
    /// Where each row's value and locator end.
    ends: Vec<(usize, usize)>,
    /// The values of the last row's key.
    key_values: Vec<Datum>,
    /// Whether the statement's snapshot is known to have none of the keys.
    pub(super) were_vacant: bool,
}

impl RowEncoder {
    /// Appends a row. `put_value` must append the [encoding](row) of the column at a place. This
    /// appends nothing and returns false if that gives None, or if a NOT NULL column is NULL.
    #[inline]
    pub fn push(
        &self,
        rows: &mut EncodedRows,
        put_value: impl FnMut(usize, &mut Vec<u8>) -> Option<()>,
    ) -> bool {
        let start = rows.bytes.len();
        let is_encoded = self.try_push(rows, put_value).is_some();
        if !is_encoded {
            rows.bytes.truncate(start);
        }
        is_encoded
    }

    /// Looks for the rows' keys in the statement's snapshot, if that spares the session the reads. No
    /// row may be pushed afterwards.
    pub fn finish(&self, rows: &mut EncodedRows) {
        if self.wants_lookups.load(Relaxed) {
            let mut locators: Vec<_> = (0..rows.count()).map(|place| rows.get(place).0).collect();
            // Neighbouring keys share files and blocks.
            locators.sort_unstable_by_key(|key| keys::header(key));
            // The session meets an error again, and reports it.
            rows.were_vacant = matches!(self.seen.has_any(&locators), Ok(false));
        }
    }

    #[inline]
    fn try_push(
        &self,
        EncodedRows { bytes, ends, key_values, .. }: &mut EncodedRows,
        mut put_value: impl FnMut(usize, &mut Vec<u8>) -> Option<()>,
    ) -> Option<()> {
        let (table, start) = (&*self.table, bytes.len());
        row::put_varint(table.columns.len() as u64, bytes);
        for (place, column) in table.columns.iter().enumerate() {
            let value_start = bytes.len();
            put_value(place, bytes)?;
            if column.is_not_null && !column.is_dropped && row::is_null(&bytes[value_start..]) {
                return None;
            }
        }
        let (key, value_end) = (&table.as_table()?.key, bytes.len());
        if !key.columns.is_empty() {
            key_values.clear();
            key_values.resize_with(key.columns.len(), Datum::default);
            for ((column, _), value) in key.columns.iter().zip(&mut *key_values) {
                let mut decoder = row::RowDecoder::new(&bytes[start..]).ok()?;
                decoder.skip(column.0.into()).and_then(|()| decoder.read(value)).ok()?;
            }
            let orders = key.columns.iter().map(|(_, order)| *order);
            keys::put_locator(table.id, key, key_values.iter().zip(orders), bytes);
        }
        ends.push((value_end, bytes.len()));
        Some(())
    }
}

impl EncodedRows {
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        let (bytes, ends) = (Vec::with_capacity(bytes), Vec::with_capacity(rows));
        Self { bytes, ends, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn data_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The locator and the value of a row.
    #[inline]
    pub(super) fn get(&self, place: usize) -> (&[u8], &[u8]) {
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before].1);
        let (middle, end) = self.ends[place];
        (&self.bytes[middle..end], &self.bytes[start..middle])
    }
}
