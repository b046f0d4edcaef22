//! A fragment's internal tables, as its operator sees them during one epoch.

use crate::catalog::Vnode;
use crate::error::Result;
use crate::plan::RelationId;
use crate::storage::{Bytes, Direction, StoreSnapshot, Write, WriteSet, keys, prefix_end};
use crate::types::{Datum, Row, row};

/// Tables are named by their slot in the fragment. Reads see this epoch's writes.
pub struct State<'a> {
    snapshot: &'a StoreSnapshot,
    tables: &'a [RelationId],
    writes: WriteSet,
    scratch: Vec<u8>,
}

impl<'a> State<'a> {
    pub(super) fn new(snapshot: &'a StoreSnapshot, tables: &'a [RelationId]) -> Self {
        Self { snapshot, tables, writes: WriteSet::default(), scratch: Vec::new() }
    }

    pub fn get(&self, slot: usize, vnode: Vnode, key: &[u8]) -> Result<Option<Row>> {
        let key = keys::stored(self.tables[slot], vnode, key);
        self.writes.read(self.snapshot, &key, |mut value| row::decode(&mut value))
    }

    pub fn put(&mut self, slot: usize, vnode: Vnode, key: &[u8], row: &[Datum]) {
        self.scratch.clear();
        row::encode(row, &mut self.scratch);
        let key = keys::stored(self.tables[slot], vnode, key);
        self.writes.put(key, Bytes::from_slice(&self.scratch));
    }

    pub fn delete(&mut self, slot: usize, vnode: Vnode, key: &[u8]) {
        self.writes.delete(keys::stored(self.tables[slot], vnode, key));
    }

    pub fn scan_prefix(
        &self,
        slot: usize,
        vnode: Vnode,
        prefix: &[u8],
    ) -> impl Iterator<Item = Result<(Vec<u8>, Row)>> + use<'_> {
        self.scan(slot, vnode, prefix, prefix_end(prefix).as_deref(), Direction::Forward)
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
        self.writes.scan(self.snapshot, &range, direction, |key, mut value| {
            Ok((keys::suffix(key).to_vec(), row::decode(&mut value)?))
        })
    }

    pub(super) fn into_writes(self) -> impl Iterator<Item = Write> + use<> {
        self.writes.into_writes()
    }
}
