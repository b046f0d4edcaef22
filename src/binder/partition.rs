//! The keys and bounds of partitioned tables, as expressions.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::{BindContext, ExpressionRole};
use crate::catalog::{IndexKey, Relation};
use crate::error::Result;
use crate::expr::{Expr, ExprKind};
use crate::plan::{ColumnId, Leaf, PartitionBound, PartitionNode, PartitionTree, RelationId};
use crate::types::{DataType, Datum};

impl BindContext<'_> {
    /// Binds the partition key of `table` over a row of `over`, which is in the same tree.
    pub fn partition_keys(&self, table: &Relation, over: &Relation) -> Result<Vec<Expr>> {
        let bind = |value: &IndexKey| {
            let key = match value {
                IndexKey::Column(id) => {
                    Expr::column(id.0.into(), table.columns[usize::from(id.0)].ty)
                }
                IndexKey::Expression(it) => {
                    self.bind_expression(it, table, ExpressionRole::IndexKey)?
                }
            };
            Ok(over_row_of(key, table, over))
        };
        table.partitioning.key_values().iter().map(bind).collect()
    }

    /// Binds the condition that a row lies within the bounds of a partition and of its ancestors.
    pub fn partition_constraint(&self, table: &Relation) -> Result<Option<Expr>> {
        let (mut tests, mut level) = (Vec::new(), table);
        while let Some(bound) = &level.partitioning.bound
            && let Some(parent) = self.catalog.partition_parent(level)
        {
            let mut siblings = Vec::new();
            if level.is_default_partition() {
                let all = self.catalog.partitions_of(parent.id);
                siblings.extend(all.flat_map(|it| &it.partitioning.bound));
            }
            tests.push(bound.test(&self.partition_keys(parent, table)?, &siblings)?);
            level = parent;
        }
        Ok((!tests.is_empty()).then(|| Expr::and(tests)))
    }

    /// Binds the id of the table that stores a row of `over`, which is `table` or one beneath it.
    pub(super) fn holder_of_row(&self, table: &Relation, over: &Relation) -> Result<Expr> {
        let mut otherwise = Expr::literal(Datum::Oid(table.id.0), DataType::Oid);
        let (keys, mut branches) = (self.partition_keys(table, over)?, Vec::new());
        for partition in self.catalog.partitions_of(table.id) {
            let holder = self.holder_of_row(partition, over)?;
            match &partition.partitioning.bound {
                None | Some(PartitionBound::Default) => otherwise = holder,
                Some(bound) => branches.push((bound.test(&keys, &[])?, holder)),
            }
        }
        if branches.is_empty() {
            return Ok(otherwise);
        }
        Ok(Expr {
            kind: ExprKind::Case { branches, otherwise: otherwise.into() },
            ty: DataType::Oid,
        })
    }

    /// Returns None unless the table is partitioned.
    pub fn partition_tree(&self, table: &Relation) -> Result<Option<PartitionTree>> {
        let mut leaves = BTreeMap::new();
        let root = table.is_partitioned().then(|| self.partition_node(table, table, &mut leaves));
        Ok(root.transpose()?.map(|root| PartitionTree { root, leaves }))
    }

    fn partition_node(
        &self,
        table: &Relation,
        root: &Relation,
        leaves: &mut BTreeMap<RelationId, Leaf>,
    ) -> Result<PartitionNode> {
        if !table.is_partitioned() {
            let (columns, width) = (root.columns_in(table), table.columns.len());
            leaves.insert(table.id, Leaf { columns, width, target: OnceLock::new() });
        }
        let mut partitions = Vec::new();
        for partition in self.catalog.partitions_of(table.id) {
            let Some(bound) = partition.partitioning.bound.clone() else { continue };
            partitions.push((bound, self.partition_node(partition, root, leaves)?));
        }
        Ok(PartitionNode::new(table.id, self.partition_keys(table, root)?, partitions))
    }
}

/// Rewrites an expression over a row of `from` to read the columns of the same names in `to`.
pub fn over_row_of(mut expr: Expr, from: &Relation, to: &Relation) -> Expr {
    expr.map_columns(&|at| from.column_in(to, ColumnId(at as u16)).map_or(at, |id| id.0.into()));
    expr
}
