//! A fragment's internal tables, as its operator sees them during one piece.

mod cursor;
mod group;
mod sweep;
mod table;
mod values;

use std::borrow::Cow;
use std::cell::RefCell;

use crate::catalog::Vnode;
use crate::error::{Control, Result};
use crate::format::{Bytes, KeyRange, Write, keys};
use crate::plan::RelationId;
use crate::storage::{Direction, HotState, Layer, StoreSnapshot, WriteSet, Writes};

pub use cursor::Cursor;
pub use group::{Group, GroupMember, GroupSpan};
#[cfg(test)]
pub use table::ROWS_READ;
pub use table::{EncodeAs, EncodedTable, GroupTable, StateRow, StateTable, damaged_state};

/// Reads and writes a fragment's internal tables. Reads see this piece's writes.
pub struct OperatorState<'a> {
    base: &'a StoreSnapshot,
    /// `base` with this piece's spilled writes on top.
    snapshot: Cow<'a, StoreSnapshot>,
    tables: &'a [RelationId],
    /// The job's hot state, which only a small step has.
    hot: Option<&'a mut HotState>,
    writes: WriteSet,
    /// Takes the writes to groups in place of `writes`, while no read needs them.
    pub(super) unread: Option<Writes>,
    scratch: Vec<u8>,
    failed_sweeps: RefCell<sweep::FailedSweeps>,
    control: &'a Control,
}

impl<'a> OperatorState<'a> {
    pub(super) fn new(
        snapshot: &'a StoreSnapshot,
        tables: &'a [RelationId],
        control: &'a Control,
    ) -> Self {
        let (hot, writes, scratch, failed_sweeps) = Default::default();
        let (base, snapshot) = (snapshot, Cow::Borrowed(snapshot));
        Self { base, snapshot, tables, hot, writes, unread: None, scratch, failed_sweeps, control }
    }

    pub(super) fn with_hot(self, hot: Option<&'a mut HotState>) -> Self {
        Self { hot, ..self }
    }

    /// Returns the same tables without this piece's writes. It is only for scans, because it lacks
    /// the hot state.
    pub fn before_piece(&self) -> Self {
        Self::new(self.base, self.tables, self.control)
    }

    pub fn get<T: StateRow>(
        &self,
        table: &StateTable<T>,
        vnode: Vnode,
        key: &[u8],
    ) -> Result<Option<T>> {
        self.check_wanted()?;
        let key = self.key((table.slot, vnode), key);
        self.writes.read(&self.snapshot, &key, |value| table::decode(value, table.shape))
    }

    /// Reads the rows with these keys, which must be sorted and distinct.
    pub fn get_many<T: StateRow>(
        &self,
        table: &StateTable<T>,
        vnode: Vnode,
        keys: &[&[u8]],
    ) -> Result<Vec<Option<T>>> {
        self.read_many((table.slot, vnode), keys, |value| table::decode(value, table.shape))
    }

    /// Replaces a key's row, or deletes it if `row` is None.
    pub fn set<T: StateRow>(
        &mut self,
        table: &StateTable<T>,
        vnode: Vnode,
        key: &[u8],
        row: Option<&impl EncodeAs<T>>,
    ) {
        let value = row.map(|row| self.encode(|out| row.encode(out)));
        self.writes.write(self.key((table.slot, vnode), key), value);
    }

    /// Scans the keys from `from` up to but excluding `to`, or to the end of the vnode.
    pub fn scan<'s, T: StateRow>(
        &'s self,
        table: &StateTable<T>,
        vnode: Vnode,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
    ) -> impl Iterator<Item = Result<(Vec<u8>, T)>> + use<'s, T> {
        let (range, shape) =
            (keys::vnode_range(self.tables[table.slot], vnode, from, to), table.shape);
        self.scan_keys(&range, direction, move |key, value| {
            Ok((keys::suffix(key).to_vec(), table::decode(value, shape)?))
        })
    }

    /// Counts a unit of work, and fails if the step has been stopped.
    #[inline]
    pub fn check_wanted(&self) -> Result<()> {
        self.control.check()
    }

    /// Writes or deletes a value by its whole stored key, which includes the relation and the
    /// vnode.
    pub(super) fn write(&mut self, key: Bytes, value: Option<Bytes>) {
        self.writes.write(key, value);
    }

    pub(super) fn hot_bytes(&self) -> usize {
        self.hot.as_ref().map_or(0, |hot| hot.memory_bytes())
    }

    pub(super) fn write_bytes(&self) -> usize {
        self.writes.memory_bytes() + self.unread.as_ref().map_or(0, Writes::memory_bytes)
    }

    /// Removes the buffered writes and returns them. Later reads do not see them.
    pub(super) fn take_writes(&mut self) -> impl Iterator<Item = Write> + use<> {
        std::mem::take(&mut self.writes).into_writes()
    }

    pub(super) fn read_through(&mut self, spilled: &[Layer]) {
        self.snapshot = Cow::Owned(self.base.under(spilled));
    }

    fn key(&self, (slot, vnode): (usize, Vnode), key: &[u8]) -> Bytes {
        keys::stored(self.tables[slot], vnode, key)
    }

    /// Writes what `encode` appends under a stored key, which comes in two parts, or deletes the key.
    #[inline]
    fn write_with(&mut self, key: [&[u8]; 2], encode: Option<impl FnOnce(&mut Vec<u8>)>) {
        self.scratch.clear();
        key.iter().for_each(|part| self.scratch.extend_from_slice(part));
        let key_bytes = self.scratch.len();
        let is_kept = encode.map(|encode| encode(&mut self.scratch));
        let (key, value) = self.scratch.split_at(key_bytes);
        let value = is_kept.map(|()| value);
        match &mut self.unread {
            Some(unread) => unread.push(key, value),
            None => self.writes.write(Bytes::from_slice(key), value.map(Bytes::from_slice)),
        }
    }

    fn encode(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> Bytes {
        self.scratch.clear();
        encode(&mut self.scratch);
        Bytes::from_slice(&self.scratch)
    }

    fn read_many<T>(
        &self,
        table: (usize, Vnode),
        keys: &[&[u8]],
        decode: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let keys: Vec<_> = keys.iter().map(|key| self.key(table, key)).collect();
        self.read_keys(&keys, decode)
    }

    fn scan_keys<'s, T, D: Fn(&[u8], &[u8]) -> Result<T>>(
        &'s self,
        range: &KeyRange,
        direction: Direction,
        decode: D,
    ) -> impl Iterator<Item = Result<T>> + use<'s, T, D> {
        let control = self.control;
        self.writes.scan(&self.snapshot, range, direction, move |key, value| {
            control.check()?;
            decode(key, value)
        })
    }
}
