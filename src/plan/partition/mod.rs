//! A partitioned table, as plans know it: which partition takes a row, and which may hold the rows
//! that a filter keeps.
//!
//! A partitioned table stores no rows. Its *leaves* do, which are the ordinary tables at the bottom
//! of its tree of partitions. A leaf has the same columns, but perhaps in another order.

mod bound;
mod gate;

use std::collections::BTreeMap;
use std::sync::OnceLock;

pub use bound::{PartitionBound, RangeEdge};
pub(super) use gate::Gates;

use super::{ColumnId, RelationId, WriteTarget};
use crate::error::Result;
use crate::expr::{Env, Expr};
use crate::types::{Datum, Row, partition_hash};

#[derive(Debug, PartialEq)]
pub struct PartitionTree {
    pub root: PartitionNode,
    pub leaves: BTreeMap<RelationId, Leaf>,
}

#[derive(Debug, PartialEq)]
pub struct PartitionNode {
    pub table: RelationId,
    /// The partition key, over a table row of the root. A leaf has none.
    pub keys: Vec<Expr>,
    /// They are in the order of their bounds, so the default partition is the last.
    pub partitions: Vec<(PartitionBound, PartitionNode)>,
    /// The values of all lists in order, each with the place of its partition.
    listed: Vec<(Datum, usize)>,
}

#[derive(Debug, PartialEq)]
pub struct Leaf {
    /// The leaf's column for each column of the root. A dropped column has none.
    pub columns: Vec<Option<ColumnId>>,
    /// The length of the leaf's table rows.
    pub width: usize,
    /// It is bound when the first row arrives, because most statements write few of the leaves.
    pub target: OnceLock<WriteTarget>,
}

impl PartitionNode {
    pub fn new(
        table: RelationId,
        keys: Vec<Expr>,
        mut partitions: Vec<(PartitionBound, Self)>,
    ) -> Self {
        partitions.sort_by(|a, b| a.0.order(&b.0));
        let mut listed = Vec::new();
        for (place, (bound, _)) in partitions.iter().enumerate() {
            listed.extend(bound.listed().iter().map(|value| (value.clone(), place)));
        }
        listed.sort_by(|a, b| a.0.compare(&b.0));
        Self { table, keys, partitions, listed }
    }

    pub fn key_of(&self, row: &[Datum], env: &dyn Env) -> Result<Row> {
        crate::expr::unstyled(env, |env| self.keys.iter().map(|key| key.eval(row, env)).collect())
    }

    /// Returns the leaf that takes a row, or else the table that has no partition for it.
    pub fn route(&self, row: &[Datum], env: &dyn Env) -> Result<&Self> {
        let mut node = self;
        while let Some(partition) = node.partition_for(&node.key_of(row, env)?)? {
            node = partition;
        }
        Ok(node)
    }

    fn partition_for(&self, key: &[Datum]) -> Result<Option<&Self>> {
        let all = &self.partitions;
        let found = match all.first().map(|(bound, _)| bound) {
            None | Some(PartitionBound::Default) => None,
            Some(PartitionBound::List(_)) => {
                let place = self.listed.binary_search_by(|(value, _)| value.compare(&key[0]));
                place.ok().map(|place| &all[self.listed[place].1])
            }
            Some(PartitionBound::Range { .. }) if key.iter().any(Datum::is_null) => None,
            Some(PartitionBound::Range { .. }) => {
                let place = all.binary_search_by(|(bound, _)| bound.range_order(key));
                place.ok().map(|place| &all[place])
            }
            Some(PartitionBound::Hash { .. }) => {
                let hash = partition_hash(key)?;
                all.iter().find(|(bound, _)| bound.takes_hash(hash))
            }
        };
        let default = all.last().filter(|(bound, _)| *bound == PartitionBound::Default);
        Ok(found.or(default).map(|(_, partition)| partition))
    }
}

impl Leaf {
    /// Turns a table row of the root into one of the leaf.
    pub fn own_row(&self, row: &[Datum]) -> Row {
        let mut own = vec![Datum::Null; self.width];
        for (column, value) in self.columns.iter().zip(row) {
            if let Some(column) = column {
                own[usize::from(column.0)] = value.clone();
            }
        }
        own
    }
}

/// Picks these columns of a row, with NULL where there is none.
pub fn rearranged(row: &[Datum], columns: &[Option<ColumnId>]) -> Row {
    columns.iter().map(|id| id.map_or(Datum::Null, |id| row[usize::from(id.0)].clone())).collect()
}
