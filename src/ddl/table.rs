//! CREATE TABLE, CREATE TABLE AS and TRUNCATE.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::authorize::{check_may_run, require_on, require_ownership};
use super::column::{check_columns, columns_of_query, new_column, set_default};
use super::constraint::add_constraint;
use super::foreign_key::with_referencing_tables;
use super::like::{Like, copy_parts};
use super::names::{
    QualifiedName, check_kind, claim_name, create_relation, existing_relation, resolve_new_name,
};
use super::options::settings;
use super::partition::{create_partition, set_partition_key};
use super::retention::change_table_options;
use super::rows::insert_rows;
use super::sequence::alter_sequence;
use super::{DdlContext, DdlOutcome};
use crate::binder::BindContext;
use crate::catalog::{Column, Privileges, RelationKind, Table};
use crate::error::{Result, bail};
use crate::parser::{
    ConstraintDefinition, ConstraintRule, CreateTable, CreateTableAs, ObjectKind, SequenceOption,
    TableElement, Truncate,
};
use crate::plan::{ColumnId, RelationId, StorageKey, optimize};

/// Stages the bare columns, then adds defaults and constraints as ALTER TABLE would.
pub fn create_table(ddl: &DdlContext, statement: &CreateTable) -> Result<()> {
    let new_name = resolve_new_name(ddl, &statement.name)?;
    if !claim_name(ddl, &new_name, statement.if_not_exists)? {
        return Ok(());
    }
    if let Some(of) = &statement.partition_of {
        return create_partition(ddl, statement, of, new_name);
    }
    let (mut columns, mut defaults) = (Vec::new(), Vec::new());
    let (mut constraints, mut likes) = (Vec::new(), Vec::new());
    for element in &statement.elements {
        match element.get()? {
            TableElement::Column(column) => {
                let definition = new_column(ddl, &new_name.name, column)?;
                defaults.extend(definition.default.map(|default| (columns.len(), default)));
                columns.push(definition.column);
                constraints.extend(definition.constraints.into_iter().cloned());
            }
            TableElement::Constraint(constraint) => constraints.push(constraint.clone()),
            TableElement::Like { source, including } => {
                let source = ddl.binder(&ddl.catalog()).relation(source)?;
                require_on(ddl, &source, Privileges::SELECT)?;
                let like = Like { source, including, offset: columns.len() };
                columns.extend(like.columns()?);
                likes.push(like);
            }
        }
    }
    check_columns(&columns)?;
    let table = stage_table(ddl, new_name, columns, statement.is_dropped_at_commit)?;
    statement.partition_by.iter().try_for_each(|by| set_partition_key(ddl, table, by))?;
    change_table_options(ddl, table, &settings(&statement.options)?)?;
    for (position, default) in &defaults {
        set_default(ddl, table, ColumnId(*position as u16), default)?;
    }
    let constraints = without_repeated_keys(constraints);
    // The storage key is settled before any other index is planned.
    let (primary, others) = constraints.split_at(constraints.partition_point(is_primary_key));
    primary.iter().try_for_each(|constraint| add_constraint(ddl, table, constraint, true))?;
    likes.iter().try_for_each(|like| copy_parts(ddl, like, table))?;
    others.iter().try_for_each(|constraint| add_constraint(ddl, table, constraint, true))
}

pub fn create_table_as(ddl: &DdlContext, statement: &CreateTableAs) -> Result<DdlOutcome> {
    let CreateTableAs {
        name,
        is_dropped_at_commit,
        if_not_exists,
        columns,
        options,
        query,
        with_data,
    } = statement;
    let catalog = ddl.catalog();
    let evaluates = |view| ddl.host.evaluates(view);
    let binder = BindContext { evaluates: &evaluates, ..ddl.binder(&catalog) };
    let bound = binder.bind_query(query, ddl.parameter_types)?;
    let new_name = resolve_new_name(ddl, name)?;
    if !claim_name(ddl, &new_name, *if_not_exists)? {
        return Ok(DdlOutcome::Done);
    }
    if *with_data {
        check_may_run(ddl, &bound)?;
    }
    let columns = columns_of_query(bound.columns, columns)?;
    let stage = || {
        let table = stage_table(ddl, new_name, columns, *is_dropped_at_commit)?;
        change_table_options(ddl, table, &settings(options)?).map(|()| table)
    };
    if !with_data {
        return stage().map(|_| DdlOutcome::Done);
    }
    let query = optimize(bound.query, &*ddl.host.facts(), ddl.env.time_zone())?;
    let rows = ddl.host.run_query(Arc::new(query), ddl.env.clone())?;
    insert_rows(ddl, stage()?, rows).map(DdlOutcome::Selected)
}

/// Stages a table that is keyed by row id. A primary key may replace that key afterwards.
pub fn stage_table(
    ddl: &DdlContext,
    new_name: QualifiedName,
    columns: Vec<Column>,
    is_dropped_at_commit: bool,
) -> Result<RelationId> {
    let vnode_count = ddl.job_options.vnode_count;
    let key =
        StorageKey { columns: Vec::new(), is_unique: false, hashed_values: Some(1), vnode_count };
    let table = Table {
        key,
        checks: Vec::new(),
        foreign_keys: Vec::new(),
        ignores_foreign_keys: false,
        origin: None,
        retention: None,
        is_append_only: false,
    };
    let table = create_relation(ddl, new_name, columns, RelationKind::Table(table))?;
    if is_dropped_at_commit {
        ddl.temporaries.mark_for_drop_at_commit(table);
    }
    Ok(table)
}

pub fn truncate(ddl: &DdlContext, statement: &Truncate) -> Result<()> {
    let Truncate { tables: names, restarts_identity, cascade } = statement;
    let catalog = ddl.catalog();
    let mut tables = Vec::new();
    for (name, is_only) in names {
        let table = existing_relation(ddl, name)?;
        check_kind(&table, ObjectKind::Table)?;
        if *is_only && table.is_partitioned() {
            bail!(WrongObjectType, "cannot truncate only a partitioned table");
        }
        tables.extend(catalog.with_descendants(table.id).into_iter().cloned());
    }
    let tables = with_referencing_tables(ddl, tables, *cascade)?;
    let ids: BTreeSet<_> = tables.iter().map(|table| table.id).collect();
    for table in tables {
        // The privilege on a table covers its partitions.
        if table.partitioning.parent.is_none_or(|parent| !ids.contains(&parent)) {
            require_on(ddl, &table, Privileges::TRUNCATE)?;
        }
        table.check_is_local("truncate")?;
        table.check_may_lose_rows("truncate")?;
        ddl.lock_exclusively(&table)?;
        ddl.host.check_nothing_deferred(table.id, "TRUNCATE")?;
        ddl.host.workspace().truncate(table.id, &catalog);
        for part in catalog.dependents(table.id).filter(|_| *restarts_identity) {
            if matches!(part.kind, RelationKind::Sequence(_)) {
                require_ownership(ddl, part)?;
                ddl.lock_exclusively(part)?;
                alter_sequence(ddl, part, &[SequenceOption::Restart(None)])?;
            }
        }
    }
    Ok(())
}

pub fn is_primary_key(constraint: &ConstraintDefinition) -> bool {
    matches!(constraint.rule, ConstraintRule::Key { is_primary: true, .. })
}

/// Puts the primary key first and the foreign keys, which may refer to the other keys, last. A
/// unique constraint that repeats an earlier key is left out, but names that key if it has no name.
pub fn without_repeated_keys(
    mut constraints: Vec<ConstraintDefinition>,
) -> Vec<ConstraintDefinition> {
    constraints
        .sort_by_key(|it| (!is_primary_key(it), matches!(it.rule, ConstraintRule::Foreign(_))));
    let mut kept: Vec<ConstraintDefinition> = Vec::new();
    for constraint in constraints {
        let is_same_key =
            |earlier: &&mut ConstraintDefinition| match (&earlier.rule, &constraint.rule) {
                (
                    ConstraintRule::Key { columns: a, nulls_collide: x, .. },
                    ConstraintRule::Key { is_primary: false, columns: b, nulls_collide: y },
                ) => (a, x) == (b, y),
                _ => false,
            };
        match kept.iter_mut().find(is_same_key) {
            Some(earlier) => earlier.name = earlier.name.take().or(constraint.name),
            None => kept.push(constraint),
        }
    }
    kept
}
