//! CREATE TABLE, CREATE TABLE AS and TRUNCATE.

use std::sync::Arc;

use sqlparser::ast;
use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;

use super::column::{check_columns, columns_of_query};
use super::constraint::{Constraint, Rule};
use super::names::{Place, check_kind};
use super::{Ddl, refuse};
use crate::binder::BindContext;
use crate::catalog::{Column, KeyConstraint, RelationKind, Table};
use crate::error::Result;
use crate::parser::{CreateTableAs, ObjectKind, SequenceOption, name_parts};
use crate::plan::{ColumnId, RelationId, StorageKey, optimize};

impl Ddl<'_> {
    /// Stages the bare columns, then adds defaults and constraints as ALTER TABLE would.
    pub(super) fn create_table(&self, statement: &ast::CreateTable) -> Result<()> {
        refuse_other_clauses(statement)?;
        let place = self.place(&name_parts(&statement.name)?)?;
        if !self.claim(&place, statement.if_not_exists)? {
            return Ok(());
        }
        let (mut columns, mut defaults, mut constraints) = (Vec::new(), Vec::new(), Vec::new());
        for column in &statement.columns {
            let definition = self.column_definition(&place.name, column)?;
            columns.push(definition.column);
            defaults.push(definition.default);
            constraints.extend(definition.constraints);
        }
        for constraint in &statement.constraints {
            constraints.push(Constraint::of_table(constraint)?);
        }
        check_columns(&columns)?;
        let table = self.stage_table(place, columns)?;
        for (column, default) in (0..).map(ColumnId).zip(&defaults) {
            default.iter().try_for_each(|default| self.set_default(table, column, default))?;
        }
        let constraints = without_repeated_keys(constraints);
        constraints.iter().try_for_each(|constraint| self.add_constraint(table, constraint, true))
    }

    /// Gives the count of rows, unless none were asked for.
    pub(super) fn create_table_as(&self, statement: &CreateTableAs) -> Result<Option<u64>> {
        let CreateTableAs { name, temporary, if_not_exists, columns, query, with_data } = statement;
        refuse(*temporary, "a temporary table")?;
        let (catalog, transaction) = (self.catalog(), self.transaction);
        let evaluates = |view| transaction.evaluates(view);
        let binder = BindContext { evaluates: &evaluates, ..self.binder(&catalog) };
        let bound = binder.bind_query(query, None)?;
        let place = self.place(name)?;
        if !self.claim(&place, *if_not_exists)? {
            return Ok(None);
        }
        let columns = columns_of_query(bound.columns, columns)?;
        if !with_data {
            return self.stage_table(place, columns).map(|_| None);
        }
        let query = optimize(bound.query, &transaction.facts(), self.env.time_zone())?;
        let rows = transaction.run(Arc::new(query), self.session.env.clone())?;
        self.fill(self.stage_table(place, columns)?, rows).map(Some)
    }

    /// A table keyed by row id.
    fn stage_table(&self, place: Place, columns: Vec<Column>) -> Result<RelationId> {
        let vnode_count = self.session.job_options.vnode_count;
        let key =
            StorageKey { columns: Vec::new(), is_unique: false, is_hashed: true, vnode_count };
        self.create(place, columns, RelationKind::Table(Table { key, checks: Vec::new() }))
    }

    /// With no foreign keys, CASCADE has nothing to reach.
    pub(super) fn truncate(&self, statement: &ast::Truncate) -> Result<()> {
        let ast::Truncate {
            table_names,
            partitions,
            table: _,
            if_exists,
            identity,
            cascade: _,
            on_cluster,
        } = statement;
        refuse(
            *if_exists || partitions.is_some() || on_cluster.is_some(),
            "this form of TRUNCATE",
        )?;
        let restarts = *identity == Some(ast::TruncateIdentityOption::Restart);
        let catalog = self.catalog();
        for target in table_names {
            let table = self.existing(&name_parts(&target.name)?)?;
            check_kind(&table, ObjectKind::Table)?;
            self.lock_alone(&table)?;
            self.transaction.workspace().truncate(table.id, &catalog);
            for part in catalog.dependents(table.id).filter(|_| restarts) {
                if matches!(part.kind, RelationKind::Sequence(_)) {
                    self.lock_alone(part)?;
                    self.alter_sequence(part, &[SequenceOption::Restart(None)])?;
                }
            }
        }
        Ok(())
    }
}

fn refuse_other_clauses(statement: &ast::CreateTable) -> Result<()> {
    refuse(statement.temporary, "a temporary table")?;
    refuse(statement.inherits.is_some(), "table inheritance")?;
    refuse(statement.partition_by.is_some(), "a partitioned table")?;
    refuse(statement.like.is_some(), "CREATE TABLE LIKE")?;
    // sqlparser knows some sixty clauses, so the statement is compared with one that has none.
    let mut understood = CreateTableBuilder::new(statement.name.clone())
        .if_not_exists(statement.if_not_exists)
        .columns(statement.columns.clone())
        .constraints(statement.constraints.clone())
        .build();
    // These ask for less durability, or tune PostgreSQL's heap.
    understood.unlogged = statement.unlogged;
    if let ast::CreateTableOptions::With(_) = statement.table_options {
        understood.table_options = statement.table_options.clone();
    }
    refuse(understood != *statement, "this form of CREATE TABLE")
}

/// The primary key comes first, and a unique constraint that repeats a key only lends it its name.
fn without_repeated_keys(mut constraints: Vec<Constraint>) -> Vec<Constraint> {
    constraints.sort_by_key(|it| !matches!(it.rule, Rule::Key(KeyConstraint::PrimaryKey, _)));
    let mut kept: Vec<Constraint> = Vec::new();
    for constraint in constraints {
        let is_same_key = |earlier: &&mut Constraint| match (&earlier.rule, &constraint.rule) {
            (Rule::Key(_, a), Rule::Key(KeyConstraint::Unique, b)) => a == b,
            _ => false,
        };
        match kept.iter_mut().find(is_same_key) {
            Some(earlier) => earlier.name = earlier.name.take().or(constraint.name),
            None => kept.push(constraint),
        }
    }
    kept
}
