//! A fragment's internal tables, as its operator sees them during one piece.

mod group;
mod sweep;
mod values;

use std::borrow::Cow;

use crate::catalog::Vnode;
use crate::error::{Control, Result};
use crate::format::{Bytes, KeyRange, Write, keys};
use crate::plan::RelationId;
use crate::storage::{Direction, HotState, Layer, StoreSnapshot, WriteSet};
use crate::types::{Datum, Row, row};
pub use group::{Group, GroupSpan, Member};

/// One vnode of the table in a slot.
pub type Table = (usize, Vnode);

/// Tables are named by their slot in the fragment. Reads see this piece's writes.
pub struct State<'a> {
    base: &'a StoreSnapshot,
    /// The base, under what has been spilled.
    snapshot: Cow<'a, StoreSnapshot>,
    tables: &'a [RelationId],
    /// Present in a small step.
    hot: Option<&'a mut HotState>,
    writes: WriteSet,
    scratch: Vec<u8>,
    control: &'a Control,
}

impl<'a> State<'a> {
    pub(super) fn new(
        snapshot: &'a StoreSnapshot,
        tables: &'a [RelationId],
        control: &'a Control,
    ) -> Self {
        let (hot, writes, scratch) = Default::default();
        let (base, snapshot) = (snapshot, Cow::Borrowed(snapshot));
        Self { base, snapshot, tables, hot, writes, scratch, control }
    }

    pub(super) fn with_hot(self, hot: Option<&'a mut HotState>) -> Self {
        Self { hot, ..self }
    }

    /// For scans of the same tables, without this piece's writes.
    pub fn before_piece(&self) -> Self {
        Self::new(self.base, self.tables, self.control)
    }

    pub fn get(&self, slot: usize, vnode: Vnode, key: &[u8]) -> Result<Option<Row>> {
        self.check_wanted()?;
        let key = self.key((slot, vnode), key);
        self.writes.read(&self.snapshot, &key, |mut value| row::decode(&mut value))
    }

    /// `keys` are sorted, each once.
    pub fn get_many(&self, table: Table, keys: &[&[u8]]) -> Result<Vec<Option<Row>>> {
        self.read_many(table, keys, |mut value| row::decode(&mut value))
    }

    pub fn put(&mut self, slot: usize, vnode: Vnode, key: &[u8], row: &[Datum]) {
        let value = self.encode(|out| row::encode(row, out));
        self.writes.put(self.key((slot, vnode), key), value);
    }

    pub fn delete(&mut self, slot: usize, vnode: Vnode, key: &[u8]) {
        self.writes.delete(self.key((slot, vnode), key));
    }

    /// The rows from `from` up to but excluding `to`, or to the end of the vnode.
    pub fn scan(
        &self,
        slot: usize,
        vnode: Vnode,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
    ) -> impl Iterator<Item = Result<(Vec<u8>, Row)>> + use<'_> {
        let range = keys::vnode_range(self.tables[slot], vnode, from, to);
        self.scan_keys(&range, direction, |key, mut value| {
            Ok((keys::suffix(key).to_vec(), row::decode(&mut value)?))
        })
    }

    /// Counts a unit of work, and fails if the step has been stopped.
    #[inline]
    pub fn check_wanted(&self) -> Result<()> {
        self.control.check()
    }

    /// By its whole key.
    pub(super) fn write(&mut self, key: Bytes, value: Option<Bytes>) {
        self.writes.write(key, value);
    }

    pub(super) fn hot_bytes(&self) -> usize {
        self.hot.as_ref().map_or(0, |hot| hot.memory_bytes())
    }

    pub(super) fn write_bytes(&self) -> usize {
        self.writes.memory_bytes()
    }

    /// Reads no longer see them.
    pub(super) fn take_writes(&mut self) -> impl Iterator<Item = Write> + use<> {
        std::mem::take(&mut self.writes).into_writes()
    }

    pub(super) fn read_through(&mut self, spilled: &[Layer]) {
        self.snapshot = Cow::Owned(self.base.under(spilled));
    }

    fn key(&self, (slot, vnode): Table, key: &[u8]) -> Bytes {
        keys::stored(self.tables[slot], vnode, key)
    }

    fn encode(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> Bytes {
        self.scratch.clear();
        encode(&mut self.scratch);
        Bytes::from_slice(&self.scratch)
    }

    fn read_many<T>(
        &self,
        table: Table,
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
