//! The indexes and keys of partitioned tables. A unique one must include the partition key, so that
//! each leaf can enforce it alone.

use super::inherit::{each_partition, redirected};
use crate::catalog::{Index, IndexKey, KeyConstraint, Relation, RelationKind};
use crate::ddl::DdlContext;
use crate::ddl::index::{IndexDefinition, add_index, default_index_name};
use crate::ddl::key::add_key;
use crate::ddl::names::{QualifiedName, check_kind, create_relation, owned_relation};
use crate::error::{Error, Result, sql_error};
use crate::parser::{LockMode, ObjectKind};
use crate::plan::{ColumnId, RelationId};

/// Stages an index on a partitioned table, and none on its partitions.
pub fn add_partitioned_index(
    ddl: &DdlContext,
    new_name: QualifiedName,
    IndexDefinition { index, columns }: IndexDefinition,
) -> Result<()> {
    let table = ddl.relation(index.on)?;
    ddl.host.lock(&table, LockMode::Share, true)?;
    let mut keys = table.partitioning.key_values().iter().filter(|_| index.is_unique);
    let is_indexed =
        |key: &IndexKey| index.key_columns().any(|(id, _)| *key == IndexKey::Column(id));
    if let Some(lacking) = keys.find(|key| !is_indexed(key)) {
        let is_primary = index.constraint == Some(KeyConstraint::PrimaryKey);
        let (kind, name) = (if is_primary { "PRIMARY KEY" } else { "UNIQUE" }, &table.name);
        let IndexKey::Column(id) = lacking else {
            return Err(sql_error!(
                FeatureNotSupported,
                "unsupported {kind} constraint with partition key definition"
            ));
        };
        let column = &table.columns[usize::from(id.0)].name;
        let error = sql_error!(
            FeatureNotSupported,
            "unique constraint on partitioned table must include all partitioning columns"
        );
        return Err(error.with_detail(format!(
            "{kind} constraint on table \"{name}\" lacks column \"{column}\" which is part of the \
             partition key."
        )));
    }
    let kind = RelationKind::Index(Index { is_storage_key: false, ..index });
    create_relation(ddl, new_name, columns, kind).map(drop)
}

/// Gives the partitions of a table the index that was just staged on it under this name.
pub fn index_partitions(ddl: &DdlContext, table: &Relation, name: &str) -> Result<()> {
    let Some(index) = ddl.catalog().relation_named(table.schema, name).cloned() else {
        return Err(Error::internal("an index was not staged"));
    };
    each_partition(ddl, table.id, |partition| inherit_index(ddl, &index, partition, false))
}

/// Makes a like index of the partition a partition of `theirs`, and creates one if there is none.
pub fn inherit_index(
    ddl: &DdlContext,
    theirs: &Relation,
    table: RelationId,
    is_new: bool,
) -> Result<()> {
    let (catalog, partition) = (ddl.catalog(), ddl.relation(table)?);
    let mut wanted = definition_in(ddl, theirs, &partition)?;
    for (own, index) in catalog.indexes_on(table) {
        let is_unfinished = catalog.job(own.id).is_some_and(|job| job.is_first_backfill());
        let is_free = own.is_published && own.partitioning.parent.is_none() && !is_unfinished;
        if is_free && can_serve(ddl, index, &wanted.index)? {
            return adopt(ddl, theirs, own.id);
        }
    }
    let new_name = default_index_name(ddl, &partition, &wanted);
    let name = new_name.name.clone();
    wanted.index.is_storage_key =
        is_new && wanted.index.constraint == Some(KeyConstraint::PrimaryKey);
    match wanted.index.constraint {
        Some(_) => add_key(ddl, &partition, Some(name.clone()), wanted)?,
        None => add_index(ddl, new_name, wanted)?,
    }
    let own = ddl.catalog().relation_named(partition.schema, &name).map(|own| own.id);
    adopt(ddl, theirs, own.ok_or_else(|| Error::internal("an index was not staged"))?)?;
    index_partitions(ddl, &partition, &name)
}

fn adopt(ddl: &DdlContext, parent: &Relation, index: RelationId) -> Result<()> {
    ddl.edit(index, |index| index.partitioning.parent = Some(parent.id))
}

/// Runs ALTER INDEX ... ATTACH PARTITION.
pub fn attach_index(ddl: &DdlContext, parent: &Relation, name: &[String]) -> Result<()> {
    let (catalog, own) = (ddl.catalog(), owned_relation(ddl, name)?);
    check_kind(&own, ObjectKind::Index)?;
    let theirs = parent.as_index().filter(|_| catalog.is_partitioned_index(parent));
    let Some((theirs, index)) = theirs.zip(own.as_index()) else {
        return Err(sql_error!(WrongObjectType, "\"{}\" is not a partitioned index", parent.name));
    };
    if own.partitioning.parent == Some(parent.id) {
        return Ok(());
    }
    let (table, partition) = (ddl.relation(theirs.on)?, ddl.relation(index.on)?);
    ddl.lock_exclusively(&table)?;
    let is_taken = catalog.partitions_of(parent.id).any(|it| it.parent() == Some(partition.id));
    let message =
        format!("cannot attach index \"{}\" as a partition of index \"{}\"", own.name, parent.name);
    let misplaced = sql_error!(ObjectNotInPrerequisiteState, "{message}");
    if partition.partitioning.parent != Some(table.id) {
        Err(misplaced.with_detail(format!("It is not on a partition of table \"{}\".", table.name)))
    } else if is_taken || own.partitioning.parent.is_some() {
        Err(misplaced.with_detail("One of the two is already attached to another index."))
    } else if catalog.job(own.id).is_some_and(|job| job.is_first_backfill()) {
        Err(misplaced.with_detail("The index is still being created."))
    } else if !can_serve(ddl, index, &definition_in(ddl, parent, &partition)?.index)? {
        let error = sql_error!(InvalidObjectDefinition, "{message}");
        Err(error.with_detail("The index definitions do not match."))
    } else {
        adopt(ddl, parent, own.id)
    }
}

/// Returns the definition of a partitioned index as it would be on one of the table's partitions.
fn definition_in(
    ddl: &DdlContext,
    theirs: &Relation,
    partition: &Relation,
) -> Result<IndexDefinition> {
    let mut index = theirs.as_index().ok_or_else(|| Error::internal("not an index"))?.clone();
    let (parent, mut columns) = (ddl.relation(index.on)?, theirs.columns.clone());
    for ((key, _), column) in index.keys.iter_mut().zip(&mut columns) {
        match key {
            IndexKey::Column(id) => {
                *id = parent.column_in(partition, *id).unwrap_or(*id);
                *column = IndexDefinition::key_column(&partition.columns[usize::from(id.0)]);
            }
            IndexKey::Expression(it) => *it = redirected(it, &parent, partition),
        }
    }
    index.predicate = index.predicate.map(|it| redirected(&it, &parent, partition));
    (index.on, index.constraint_comment) = (partition.id, None);
    Ok(IndexDefinition { index, columns })
}

/// Whether an index is the one that is wanted on its table. Their texts may differ.
fn can_serve(ddl: &DdlContext, own: &Index, wanted: &Index) -> Result<bool> {
    let (catalog, on) = (ddl.catalog(), ddl.relation(own.on)?);
    let bind = |index| ddl.binder(&catalog).bind_index(on.id, index, &on);
    let rest = |index: &Index| Index {
        keys: index.keys.iter().map(|key| (IndexKey::Column(ColumnId(0)), key.1)).collect(),
        predicate: None,
        constraint: None,
        is_storage_key: false,
        constraint_comment: None,
        ..index.clone()
    };
    Ok((wanted.constraint.is_none() || own.constraint.is_some())
        && rest(own) == rest(wanted)
        && bind(own)? == bind(wanted)?)
}
