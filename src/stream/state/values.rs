//! Access to the tables that an operator reads only by key, and never scans.
//!
//! In a small step the values come from the job's [`HotState`](crate::storage::HotState) and go
//! back there. A large step touches too many to keep, so it decodes and encodes each.

use super::{OperatorState, StateRow, StateTable, table};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::{Bytes, StateValue};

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
        let encoded = value.map(|value| self.encode(|out| value.encode(out)));
        self.writes.write(key, encoded);
    }
}
