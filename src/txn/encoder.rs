//! Encodes new rows on any thread, so that a load leaves its session only the locking.

use std::sync::Arc;

use crate::catalog::Relation;
use crate::format::{Bytes, keys};
use crate::types::{Datum, row};

/// It only exists for a table whose sole constraints are NOT NULL and the primary key.
pub struct RowEncoder(pub(super) Arc<Relation>);

pub struct EncodedRow {
    /// The locator, or None if the table has row ids.
    pub(super) key: Option<Bytes>,
    pub(super) value: Bytes,
}

impl RowEncoder {
    /// Returns None if the row violates a NOT NULL constraint. `buffer` is scratch space.
    pub fn encode(&self, values: &[Datum], buffer: &mut Vec<u8>) -> Option<EncodedRow> {
        let mut columns = self.0.columns.iter().zip(values);
        if columns
            .any(|(column, value)| column.is_not_null && !column.is_dropped && value.is_null())
        {
            return None;
        }
        let key = &self.0.as_table()?.key;
        let key_values = key.columns.iter().map(|(id, order)| (&values[usize::from(id.0)], *order));
        let key =
            (!key.columns.is_empty()).then(|| keys::locator(self.0.id, key, key_values, buffer));
        buffer.clear();
        row::encode(values, buffer);
        Some(EncodedRow { key, value: Bytes::from_slice(buffer) })
    }
}

impl EncodedRow {
    pub fn memory_bytes(&self) -> usize {
        self.key.as_ref().map_or(0, Bytes::len) + self.value.len()
    }
}
