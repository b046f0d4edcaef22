//! How the changes of ALTER TABLE reach a table's partitions, and which of them a partition refuses.

use super::attach::unlink;
use super::check_is_not_in_key;
use super::index::inherit_index;
use super::inherit::{self, checks_of, each_partition};
use crate::catalog::Relation;
use crate::ddl::DdlContext;
use crate::ddl::alter_table::apply_change;
use crate::ddl::constraint::{drop_constraint, key_constraint};
use crate::error::{Result, bail, refuse};
use crate::parser::{ColumnChange, ColumnOption, ConstraintRule, Refusable, TableChange};
use crate::plan::RelationId;

/// Applies one change of an ALTER TABLE to any relation.
pub fn alter_with_partitions(
    ddl: &DdlContext,
    table: &Relation,
    change: &Refusable<TableChange>,
    is_only: bool,
) -> Result<()> {
    let is_in_tree = table.as_table().is_some() && !table.partitioning.is_absent();
    let (true, Ok(known)) = (is_in_tree, change.get()) else {
        return apply_change(ddl, table, change);
    };
    if let Some(parent) = ddl.catalog().partition_parent(table) {
        check_keeps_inherited(ddl, (parent, table), known)?;
    }
    if table.is_partitioned() {
        check_suits_partitioned(ddl, table, known, is_only)?;
    }
    match known {
        TableChange::DropConstraint { name, cascade, .. } => {
            drop_from_partitions(ddl, table, name, *cascade)?;
            apply_change(ddl, &*ddl.relation(table.id)?, change)
        }
        _ if is_only => apply_change(ddl, table, change),
        TableChange::AddColumn { .. } | TableChange::AddConstraint(_) => {
            let indexes = Vec::from_iter(ddl.catalog().indexes_on(table.id).map(|it| it.0.id));
            apply_change(ddl, table, change)?;
            each_partition(ddl, table.id, |it| inherit_additions(ddl, (table, &indexes), it))
        }
        _ if is_repeated(table, known) => apply_upwards(ddl, table.id, change),
        _ => apply_change(ddl, table, change),
    }
}

/// Whether the change is made to each partition just as it is written.
fn is_repeated(table: &Relation, change: &TableChange) -> bool {
    match change {
        TableChange::AlterColumn { change, .. }
            if matches!(change.get(), Ok(ColumnChange::Identity(_))) =>
        {
            false
        }
        TableChange::AlterColumn { column, .. }
        | TableChange::DropColumn { column, .. }
        | TableChange::RenameColumn { from: column, .. } => table.column_named(column).is_some(),
        TableChange::RenameConstraint { from: name, .. }
        | TableChange::ValidateConstraint(name) => {
            checks_of(table).iter().any(|check| check.name == *name)
        }
        TableChange::AllTriggers { .. } => true,
        _ => false,
    }
}

/// The partitions go first, so that a foreign key to the table is checked against the final rows.
fn apply_upwards(ddl: &DdlContext, id: RelationId, change: &Refusable<TableChange>) -> Result<()> {
    each_partition(ddl, id, |partition| apply_upwards(ddl, partition, change))?;
    ddl.host.check_nothing_deferred(id, "ALTER TABLE")?;
    apply_change(ddl, &*ddl.relation(id)?, change)
}

/// Gives a partition what its parent has gained since it was `then`, and had these indexes.
fn inherit_additions(
    ddl: &DdlContext,
    (then, indexes): (&Relation, &[RelationId]),
    partition: RelationId,
) -> Result<()> {
    let (catalog, now) = (ddl.catalog(), ddl.relation(then.id)?);
    for (id, _) in now.live_columns().filter(|(id, _)| then.column(*id).is_none()) {
        inherit::column(ddl, &now, id, partition)?;
    }
    for check in checks_of(&now).iter().filter(|it| !checks_of(then).contains(it)) {
        inherit::check(ddl, &now, check, partition)?;
    }
    for (index, _) in catalog.indexes_on(now.id).filter(|it| !indexes.contains(&it.0.id)) {
        inherit_index(ddl, index, partition, false)?;
    }
    let mut keys = now.foreign_keys().iter().filter(|it| !then.foreign_keys().contains(it));
    keys.try_for_each(|key| inherit::foreign_key(ddl, &now, key, partition))
}

/// Drops the partitions' copies of a constraint, which may have other names.
fn drop_from_partitions(
    ddl: &DdlContext,
    table: &Relation,
    name: &str,
    cascade: bool,
) -> Result<()> {
    let (catalog, index) = (ddl.catalog(), key_constraint(ddl, table, name).map(|it| it.id));
    for partition in catalog.partitions_of(table.id) {
        let mut indexes = catalog.indexes_on(partition.id).map(|(own, _)| own);
        let own_index = indexes.find(|own| index.is_some() && own.partitioning.parent == index);
        own_index.iter().try_for_each(|own| unlink(ddl, own.id))?;
        let key = partition.foreign_keys().iter().find(|key| {
            catalog.inherited_from(partition, key).is_some_and(|theirs| theirs.name == name)
        });
        let check = catalog.inherits_check(partition, name).then_some(name);
        let own = own_index.map(|it| &*it.name).or(key.map(|key| &*key.name)).or(check);
        if let Some(own) = own {
            drop_from_partitions(ddl, partition, own, cascade)?;
            drop_constraint(ddl, &*ddl.relation(partition.id)?, own, false, cascade)?;
        }
    }
    Ok(())
}

fn check_keeps_inherited(
    ddl: &DdlContext,
    (parent, table): (&Relation, &Relation),
    change: &TableChange,
) -> Result<()> {
    let catalog = ddl.catalog();
    let inherited = |column: &str| parent.column_named(column).map(|(_, column)| column);
    match change {
        TableChange::AddColumn { .. } => bail!(WrongObjectType, "cannot add column to a partition"),
        TableChange::DropColumn { column, .. } if inherited(column).is_some() => {
            bail!(InvalidTableDefinition, "cannot drop inherited column \"{column}\"")
        }
        TableChange::RenameColumn { from, .. } if inherited(from).is_some() => {
            bail!(InvalidTableDefinition, "cannot rename inherited column \"{from}\"")
        }
        TableChange::AlterColumn { column, change } => match (inherited(column), change.get()?) {
            (Some(_), ColumnChange::SetType { .. }) => {
                bail!(InvalidTableDefinition, "cannot alter inherited column \"{column}\"")
            }
            (Some(theirs), ColumnChange::DropNotNull) if theirs.is_not_null => bail!(
                InvalidTableDefinition,
                "column \"{column}\" is marked NOT NULL in parent table"
            ),
            _ => Ok(()),
        },
        TableChange::RenameConstraint { from, .. } if catalog.inherits_check(table, from) => {
            bail!(InvalidTableDefinition, "cannot rename inherited constraint \"{from}\"")
        }
        TableChange::DropConstraint { name, .. } => {
            let mut keys = table.foreign_keys().iter().filter(|key| key.name == *name);
            if catalog.inherits_check(table, name)
                || keys.any(|key| catalog.inherited_from(table, key).is_some())
                || key_constraint(ddl, table, name)
                    .is_some_and(|it| it.partitioning.parent.is_some())
            {
                let table = &table.name;
                bail!(
                    InvalidTableDefinition,
                    "cannot drop inherited constraint \"{name}\" of relation \"{table}\""
                );
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn check_suits_partitioned(
    ddl: &DdlContext,
    table: &Relation,
    change: &TableChange,
    is_only: bool,
) -> Result<()> {
    let catalog = ddl.catalog();
    let partitions = &catalog.with_descendants(table.id)[1..];
    let allows_nulls = |name: &String| {
        partitions.iter().any(|it| it.column_named(name).is_some_and(|(_, own)| !own.is_not_null))
    };
    // These changes would leave the partitions unlike their table.
    let needs_partitions = match change {
        TableChange::AddColumn { column, .. } => {
            let is_identity =
                |it: &Refusable<_>| matches!(it.get(), Ok(ColumnOption::Identity { .. }));
            if !partitions.is_empty() && column.options.iter().any(is_identity) {
                bail!(
                    InvalidTableDefinition,
                    "cannot recursively add identity column to table that has child tables"
                );
            }
            true
        }
        TableChange::AlterColumn { column, change } => match change.get()? {
            ColumnChange::SetType { .. } => {
                for table in catalog.with_descendants(table.id) {
                    let mut own = table.column_named(column).into_iter();
                    own.try_for_each(|(id, _)| check_is_not_in_key(table, id, "alter"))?;
                }
                true
            }
            ColumnChange::SetNotNull => allows_nulls(column),
            other => matches!(other, ColumnChange::DropNotNull),
        },
        TableChange::AddConstraint(constraint) => match &constraint.rule {
            ConstraintRule::Key { is_primary, columns, .. } => {
                *is_primary && columns.iter().any(allows_nulls)
            }
            ConstraintRule::Foreign(key) if is_only || !key.is_valid => {
                let clause = if is_only { "ONLY" } else { "NOT VALID" };
                let name = &table.name;
                bail!(
                    WrongObjectType,
                    "cannot use {clause} for foreign key on partitioned table \"{name}\""
                )
            }
            rule => {
                let is_adopted = matches!(rule, ConstraintRule::UsingIndex { .. });
                refuse(is_adopted, "USING INDEX on a partitioned table").map(|()| true)?
            }
        },
        TableChange::DropConstraint { name, .. } => {
            checks_of(table).iter().any(|it| it.name == *name)
        }
        other => is_repeated(table, other),
    };
    if is_only && needs_partitions && !partitions.is_empty() {
        let name = &table.name;
        bail!(
            InvalidTableDefinition,
            "this change of \"{name}\" must be made to its partitions too"
        );
    }
    Ok(())
}
