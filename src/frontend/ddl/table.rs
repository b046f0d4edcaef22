//! CREATE TABLE, CREATE TABLE AS and TRUNCATE.

use std::sync::Arc;

use super::Ddl;
use super::column::{check_columns, columns_of_query};
use super::like::Like;
use super::names::{Place, check_kind};
use crate::binder::BindContext;
use crate::catalog::{Column, Privileges, RelationKind, Table};
use crate::error::Result;
use crate::parser::{
    Constraint, ConstraintRule, CreateTable, CreateTableAs, ObjectKind, SequenceOption,
    TableElement, Truncate,
};
use crate::plan::{ColumnId, RelationId, StorageKey, optimize};

impl Ddl<'_> {
    /// Stages the bare columns, then adds defaults and constraints as ALTER TABLE would.
    pub(super) fn create_table(&self, statement: &CreateTable) -> Result<()> {
        let place = self.place(&statement.name)?;
        if !self.claim(&place, statement.if_not_exists)? {
            return Ok(());
        }
        let (mut columns, mut defaults) = (Vec::new(), Vec::new());
        let (mut constraints, mut likes) = (Vec::new(), Vec::new());
        for element in &statement.elements {
            match element.get()? {
                TableElement::Column(column) => {
                    let definition = self.column_definition(&place.name, column)?;
                    defaults.extend(definition.default.map(|default| (columns.len(), default)));
                    columns.push(definition.column);
                    constraints.extend(definition.constraints.into_iter().cloned());
                }
                TableElement::Constraint(constraint) => constraints.push(constraint.clone()),
                TableElement::Like { source, including } => {
                    let source = self.binder(&self.catalog()).relation(source)?;
                    self.require_on(&source, Privileges::SELECT)?;
                    let like = Like { source, including, offset: columns.len() };
                    columns.extend(like.columns()?);
                    likes.push(like);
                }
            }
        }
        check_columns(&columns)?;
        let table = self.stage_table(place, columns, statement.is_dropped_at_commit)?;
        for (place, default) in &defaults {
            self.set_default(table, ColumnId(*place as u16), default)?;
        }
        let constraints = without_repeated_keys(constraints);
        // The storage key is settled before any other index is planned.
        let (primary, others) = constraints.split_at(constraints.partition_point(is_primary_key));
        primary.iter().try_for_each(|constraint| self.add_constraint(table, constraint, true))?;
        likes.iter().try_for_each(|like| self.copy_parts(like, table))?;
        others.iter().try_for_each(|constraint| self.add_constraint(table, constraint, true))
    }

    /// Gives the count of rows, unless none were asked for.
    pub(super) fn create_table_as(&self, statement: &CreateTableAs) -> Result<Option<u64>> {
        let CreateTableAs { name, is_dropped_at_commit, if_not_exists, columns, query, with_data } =
            statement;
        let (catalog, transaction) = (self.catalog(), self.transaction);
        let evaluates = |view| transaction.evaluates(view);
        let binder = BindContext { evaluates: &evaluates, ..self.binder(&catalog) };
        let bound = binder.bind_query(query, self.session.parameter_types)?;
        let place = self.place(name)?;
        if !self.claim(&place, *if_not_exists)? {
            return Ok(None);
        }
        if *with_data {
            self.check_may_run(&bound)?;
        }
        let columns = columns_of_query(bound.columns, columns)?;
        let stage = || self.stage_table(place, columns, *is_dropped_at_commit);
        if !with_data {
            return stage().map(|_| None);
        }
        let query = optimize(bound.query, &transaction.facts(), self.env.time_zone())?;
        let rows = transaction.run(Arc::new(query), self.session.env.clone())?;
        self.fill(stage()?, rows).map(Some)
    }

    /// A table keyed by row id.
    fn stage_table(
        &self,
        place: Place,
        columns: Vec<Column>,
        is_dropped_at_commit: bool,
    ) -> Result<RelationId> {
        let vnode_count = self.session.job_options.vnode_count;
        let key = StorageKey {
            columns: Vec::new(),
            is_unique: false,
            hashed_values: Some(1),
            vnode_count,
        };
        let table = Table { key, checks: Vec::new(), foreign_keys: Vec::new() };
        let table = self.create(place, columns, RelationKind::Table(table))?;
        if is_dropped_at_commit {
            self.drop_at_commit(table);
        }
        Ok(table)
    }

    pub(super) fn truncate(&self, statement: &Truncate) -> Result<()> {
        let Truncate { tables: names, restarts_identity, cascade } = statement;
        let catalog = self.catalog();
        let mut tables = Vec::new();
        for name in names {
            let table = self.any_existing(name)?;
            check_kind(&table, ObjectKind::Table)?;
            tables.push(table);
        }
        for table in self.with_children(tables, *cascade)? {
            self.require_on(&table, Privileges::TRUNCATE)?;
            self.lock_alone(&table)?;
            self.transaction.check_nothing_deferred(table.id, "TRUNCATE")?;
            self.transaction.workspace().truncate(table.id, &catalog);
            for part in catalog.dependents(table.id).filter(|_| *restarts_identity) {
                if matches!(part.kind, RelationKind::Sequence(_)) {
                    self.require_ownership(part)?;
                    self.lock_alone(part)?;
                    self.alter_sequence(part, &[SequenceOption::Restart(None)])?;
                }
            }
        }
        Ok(())
    }
}

fn is_primary_key(constraint: &Constraint) -> bool {
    matches!(constraint.rule, ConstraintRule::Key { is_primary: true, .. })
}

/// The primary key comes first, and foreign keys, which may refer to the others, last. A unique
/// constraint that repeats a key only lends it its name.
fn without_repeated_keys(mut constraints: Vec<Constraint>) -> Vec<Constraint> {
    constraints
        .sort_by_key(|it| (!is_primary_key(it), matches!(it.rule, ConstraintRule::Foreign(_))));
    let mut kept: Vec<Constraint> = Vec::new();
    for constraint in constraints {
        let is_same_key = |earlier: &&mut Constraint| match (&earlier.rule, &constraint.rule) {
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
