//! A leaf's rows as the followers of a partitioned table above it see them, in that table's change
//! log and in a backfill.
//!
//! ```text
//! key     the table   the leaf's vnode modulo the table's vnode count   the leaf's whole key
//! value   the row, with the table's columns in the table's order
//! ```
//!
//! So within a vnode of the table, the keys are in the order in which the leaves store them.

use smallvec::SmallVec;

use super::{Bytes, keys};
use crate::catalog::{Relation, Vnode};
use crate::error::Result;
use crate::plan::RelationId;
use crate::types::row;

pub struct LeafLayout {
    table: RelationId,
    table_vnodes: u32,
    pub leaf: RelationId,
    leaf_vnodes: u32,
    /// For each column of the table, its place in the leaf's rows, and its encoded value in the rows
    /// that lack it.
    columns: Vec<(Option<usize>, Vec<u8>)>,
    is_in_order: bool,
}

impl LeafLayout {
    pub fn new(table: &Relation, leaf: &Relation) -> Self {
        let mut columns = Vec::new();
        for id in table.columns_in(leaf) {
            let mut missing = Vec::new();
            match id.and_then(|id| leaf.column(id)) {
                Some(column) => row::put_value(&column.missing, &mut missing),
                None => row::put_null(&mut missing),
            }
            columns.push((id.map(|id| usize::from(id.0)), missing));
        }
        let is_in_order = (0..).zip(&columns).all(|(at, it)| it.0.is_none_or(|place| place == at));
        let [table_vnodes, leaf_vnodes] =
            [table, leaf].map(|it| it.storage_key().map_or(1, |key| key.vnode_count));
        Self { table: table.id, table_vnodes, leaf: leaf.id, leaf_vnodes, columns, is_in_order }
    }

    /// The leaf's vnodes whose rows belong to one vnode of the table.
    pub fn vnodes_within(&self, vnode: Vnode) -> impl Iterator<Item = Vnode> {
        Vnode::all(self.leaf_vnodes).skip(vnode.0.into()).step_by(self.table_vnodes as usize)
    }

    pub fn key(&self, locator: &[u8]) -> Bytes {
        let vnode = u32::from(keys::vnode(locator).0) % self.table_vnodes;
        keys::stored(self.table, Vnode(vnode as u16), locator)
    }

    pub fn value<'a>(&self, stored: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let mut decoder = row::RowDecoder::new(stored)?;
        if self.is_in_order && decoder.remaining() == self.columns.len() {
            return Ok(stored);
        }
        let values = (0..decoder.remaining()).map(|_| decoder.take_encoded());
        let values: SmallVec<[&[u8]; 32]> = values.collect::<Result<_>>()?;
        buffer.clear();
        row::put_varint(self.columns.len() as u64, buffer);
        for (place, missing) in &self.columns {
            let value = place.and_then(|place| values.get(place).copied());
            buffer.extend_from_slice(value.unwrap_or(missing));
        }
        Ok(buffer)
    }
}

/// Reads the leaf's id from a key that [`LeafLayout::key`] has made.
pub(super) fn leaf_of(key: &[u8]) -> Result<RelationId> {
    keys::checked(keys::suffix(keys::checked(key)?)).map(keys::relation)
}
