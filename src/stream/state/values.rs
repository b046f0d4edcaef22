//! Access to the tables that an operator reads only by key, and never scans.
//!
//! In a small step the values come from the job's [`HotState`](crate::storage::HotState) and go
//! back there. A large step touches too many to keep, so it decodes and encodes each.

use super::{EncodedTable, OperatorState, StateRow, StateTable, table};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::{Bytes, StateValue, keys};
use crate::storage::Writes;

/// A row of an [`EncodedTable`].
#[derive(Clone)]
pub struct EncodedRow(Bytes);

impl EncodedRow {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl StateValue for EncodedRow {
    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }

    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + if self.0.spilled() { self.0.len() } else { 0 }
    }
}

impl OperatorState<'_> {
    /// Reads the values of these keys, which must be sorted and distinct.
    pub fn values<T: StateRow + StateValue + Clone>(
        &mut self,
        table: &StateTable<T>,
        vnode: Vnode,
        keys: &[&[u8]],
    ) -> Result<Vec<Option<T>>> {
        self.read_values((table.slot, vnode), keys, |value| table::decode(value, table.shape))
    }

    /// Does what [`Self::values`] does, without decoding the rows.
    pub fn encoded_values(
        &mut self,
        table: &EncodedTable,
        vnode: Vnode,
        keys: &[&[u8]],
    ) -> Result<Vec<Option<EncodedRow>>> {
        self.read_values((table.slot, vnode), keys, |row| Ok(EncodedRow(Bytes::from_slice(row))))
    }

    /// A large step adds the write to `unread` if that is given, and reads then miss it.
    #[inline]
    pub(in crate::stream) fn set_encoded(
        &mut self,
        table: &EncodedTable,
        (vnode, key): (Vnode, &[u8]),
        row: Option<&[u8]>,
        unread: Option<&mut Writes>,
    ) {
        // A write that is buffered could be applied after those in `unread`.
        if let Some(unread) = unread.filter(|_| self.hot.is_none() && self.writes.is_empty()) {
            self.scratch.clear();
            self.scratch.extend(keys::header_bytes(self.tables[table.slot], vnode));
            self.scratch.extend_from_slice(key);
            return unread.push(&self.scratch, row);
        }
        let row = row.map(|row| EncodedRow(Bytes::from_slice(row)));
        self.write_value(self.key((table.slot, vnode), key), row);
    }

    pub(super) fn read_values<T: StateValue + Clone>(
        &mut self,
        table: (usize, Vnode),
        keys: &[&[u8]],
        decode: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let Some(hot) = &self.hot else { return self.read_many(table, keys, decode) };
        self.check_wanted()?;
        let (mut found, mut places, mut cold) = (Vec::with_capacity(keys.len()), vec![], vec![]);
        for key in keys.iter().map(|key| self.key(table, key)) {
            let known = hot.get::<T>(&key);
            if known.is_none() {
                places.push(found.len());
                cold.push(key);
            }
            found.push(known.flatten().cloned());
        }
        let stored = self.read_keys(&cold, decode)?;
        if let Some(hot) = &mut self.hot {
            for ((place, key), value) in places.into_iter().zip(cold).zip(stored) {
                hot.remember(key, value.clone());
                found[place] = value;
            }
        }
        Ok(found)
    }

    /// Replaces a key's value, or deletes it if `value` is None.
    pub fn set_value<T: StateRow + StateValue>(
        &mut self,
        table: &StateTable<T>,
        vnode: Vnode,
        key: &[u8],
        value: Option<T>,
    ) {
        self.write_value(self.key((table.slot, vnode), key), value);
    }

    /// Does what [`Self::set_value`] does, given the whole stored key.
    pub(super) fn write_value<T: StateValue>(&mut self, key: Bytes, value: Option<T>) {
        if let Some(hot) = &mut self.hot {
            return hot.write(key, value);
        }
        self.write_with([&key, &[]], value.map(|value| move |out: &mut _| value.encode(out)));
    }
}
