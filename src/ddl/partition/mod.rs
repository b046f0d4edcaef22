//! Partitioned tables: their keys, and CREATE TABLE ... PARTITION OF.
//!
//! These statements only edit the catalog. The commit sees which leaves have joined or left a table,
//! and tells the table's views (`epoch/partitions.rs`). Locking a partitioned table locks all that
//! lies beneath it, so no writer of a leaf is under way while the leaf's place changes.

mod alter;
mod attach;
mod bound;
mod index;
mod inherit;

pub use alter::alter_with_partitions;
pub use attach::{attach_partition, detach_partition, keys_losing_rows};
pub use index::{add_partitioned_index, attach_index, index_partitions};

use super::DdlContext;
use super::column::{DefaultValue, check_collation, set_default};
use super::constraint::add_constraint;
use super::index::check_comparable;
use super::names::{QualifiedName, owned_relation};
use super::options::settings;
use super::retention::change_table_options;
use super::table::{is_primary_key, stage_table, without_repeated_keys};
use crate::binder::{ExpressionRole, reads_styles, zone_use_of_expression};
use crate::catalog::{Check, Column, IndexKey, PartitionKey, PartitionStrategy, Relation};
use crate::error::{Error, Result, bail, refuse};
use crate::expr::{Expr, Volatility};
use crate::limits::MAX_PARTITION_KEYS;
use crate::parser::{
    ColumnDefinition, ColumnOption, ConstraintDefinition, CreateTable, IndexedValue, PartitionBy,
    PartitionOf, TableElement,
};
use crate::plan::{ColumnId, RelationId, as_column};
use crate::types::Datum;

/// Makes a table that has just been staged a partitioned one.
pub fn set_partition_key(ddl: &DdlContext, id: RelationId, by: &PartitionBy) -> Result<()> {
    use PartitionStrategy::*;

    let mut strategies = [Range, List, Hash].into_iter();
    let Some(strategy) = strategies.find(|it| it.name().eq_ignore_ascii_case(&by.strategy)) else {
        bail!(InvalidParameterValue, "unrecognized partitioning strategy \"{}\"", by.strategy);
    };
    if by.keys.len() > MAX_PARTITION_KEYS {
        bail!(TooManyColumns, "cannot partition using more than {MAX_PARTITION_KEYS} columns");
    }
    if strategy == List && by.keys.len() > 1 {
        bail!(
            InvalidObjectDefinition,
            "cannot use \"list\" partition strategy with more than one column"
        );
    }
    let (table, mut values) = (ddl.relation(id)?, Vec::new());
    for key in &by.keys {
        let (value, bound) = key_value(ddl, &table, key)?;
        if bound.columns().into_iter().any(|place| table.columns[place].is_generated) {
            bail!(InvalidObjectDefinition, "cannot use generated column in partition key");
        }
        check_comparable(bound.ty)?;
        let construct = format!("hash partitioning by a value of type {}", bound.ty);
        refuse(strategy == Hash && !bound.ty.has_partition_hash(), &construct)?;
        values.push(value);
    }
    ddl.edit(id, |table| table.partitioning.key = Some(PartitionKey { strategy, values }))
}

fn key_value(ddl: &DdlContext, table: &Relation, value: &IndexedValue) -> Result<(IndexKey, Expr)> {
    let expr = match value {
        IndexedValue::Expression { expr, .. } => expr,
        IndexedValue::Column(name) => {
            let Some((id, column)) = table.column_named(name) else {
                bail!(UndefinedColumn, "column \"{name}\" named in partition key does not exist");
            };
            return Ok((IndexKey::Column(id), Expr::column(id.0.into(), column.ty)));
        }
    };
    let (bound, definition) =
        ddl.binder(&ddl.catalog()).define_expression(expr, table, ExpressionRole::IndexKey)?;
    if bound.volatility() > Volatility::Zoned
        || bound.any(&Expr::reads_user_type)
        || zone_use_of_expression(&definition, &bound).reads_own_zone
        || reads_styles(&bound)
    {
        bail!(
            InvalidObjectDefinition,
            "functions in partition key expression must be marked IMMUTABLE"
        );
    }
    if bound.columns().is_empty() {
        bail!(InvalidObjectDefinition, "cannot use constant expression as partition key");
    }
    // A column may have become an expression only by its COLLATE.
    let column = as_column(&bound).map(|place| IndexKey::Column(ColumnId(place as u16)));
    Ok((column.unwrap_or(IndexKey::Expression(definition)), bound))
}

/// Fails if a column is read by its table's partition key. `verb` is `drop` or `alter`.
pub fn check_is_not_in_key(table: &Relation, column: ColumnId, verb: &str) -> Result<()> {
    let reads = |value: &IndexKey| match value {
        IndexKey::Column(id) => *id == column,
        IndexKey::Expression(it) => {
            it.resolved_names.first().is_some_and(|it| it.used.contains(&column))
        }
    };
    if table.partitioning.key_values().iter().any(reads) {
        let (column, table) = (&table.columns[usize::from(column.0)].name, &table.name);
        bail!(
            InvalidTableDefinition,
            "cannot {verb} column \"{column}\" because it is part of the partition key of \
             relation \"{table}\""
        );
    }
    Ok(())
}

/// Runs CREATE TABLE ... PARTITION OF. The caller has claimed the name.
pub fn create_partition(
    ddl: &DdlContext,
    statement: &CreateTable,
    of: &PartitionOf,
    new_name: QualifiedName,
) -> Result<()> {
    let parent = owned_relation(ddl, &of.parent)?;
    if parent.as_table().is_none() {
        bail!(WrongObjectType, "inherited relation \"{}\" is not a table", parent.name);
    }
    if !parent.is_partitioned() {
        bail!(InvalidObjectDefinition, "\"{}\" is not partitioned", parent.name);
    }
    ddl.lock_exclusively(&parent)?;
    let columns = parent
        .live_columns()
        .map(|(_, column)| Column { missing: Datum::Null, ..inherit::bare_column(column) });
    let id = stage_table(ddl, new_name, columns.collect(), statement.is_dropped_at_commit)?;
    statement.partition_by.iter().try_for_each(|by| set_partition_key(ddl, id, by))?;
    change_table_options(ddl, id, &settings(&statement.options)?)?;
    parent.live_columns().try_for_each(|(column, _)| inherit::default(ddl, &parent, column, id))?;
    for check in inherit::checks_of(&parent) {
        inherit::check(ddl, &parent, &Check { is_unvalidated: false, ..check.clone() }, id)?;
    }

    let mut constraints = Vec::new();
    for element in &statement.elements {
        match element.get()? {
            TableElement::Column(column) => constraints.extend(add_options(ddl, id, column)?),
            TableElement::Constraint(constraint) => constraints.push(constraint.clone()),
            TableElement::Like { .. } => return Err(Error::unsupported("LIKE in a partition")),
        }
    }
    bound::link(ddl, &parent, id, &of.bound)?;
    let constraints = without_repeated_keys(constraints);
    // The storage key is settled before any other index is planned.
    let (primary, others) = constraints.split_at(constraints.partition_point(is_primary_key));
    primary.iter().try_for_each(|constraint| add_constraint(ddl, id, constraint, true))?;
    inherit::keys_and_indexes(ddl, &parent, id, true)?;
    others.iter().try_for_each(|constraint| add_constraint(ddl, id, constraint, true))
}

/// Applies a new partition's own options for one of its columns, and returns the constraints among
/// them.
fn add_options(
    ddl: &DdlContext,
    table: RelationId,
    ColumnDefinition { name, options, .. }: &ColumnDefinition,
) -> Result<Vec<ConstraintDefinition>> {
    let (relation, mut constraints) = (ddl.relation(table)?, Vec::new());
    let Some((id, column)) = relation.column_named(name) else {
        bail!(UndefinedColumn, "column \"{name}\" does not exist");
    };
    for option in options {
        match option.get()? {
            ColumnOption::Null => {}
            ColumnOption::NotNull => ddl.edit_column(table, id, |it| it.is_not_null = true)?,
            ColumnOption::Default(expr) if !column.is_generated => {
                set_default(ddl, table, id, &DefaultValue::Expression(expr))?;
            }
            ColumnOption::Collation(collation) => check_collation(collation)?,
            ColumnOption::Constraint(constraint) => constraints.push(constraint.clone()),
            ColumnOption::Default(_)
            | ColumnOption::Generated(_)
            | ColumnOption::Identity { .. } => {
                return Err(Error::unsupported("a partition's own generated or identity column"));
            }
        }
    }
    Ok(constraints)
}
