//! Constraints. A unique or a primary key is an index of the same name.

use std::sync::Arc;

use sqlparser::ast;

use super::Ddl;
use super::drop::Removal;
use super::key::key_definition;
use crate::binder::ExpressionRole;
use crate::catalog::{Check, IndexKey, KeyConstraint, Relation, RelationKind, Table};
use crate::error::{Error, Result, bail, sql_error};
use crate::parser::{Constraint, ConstraintRule};
use crate::plan::{ColumnId, RelationId};
use crate::txn::holds_unless_false;

impl Ddl<'_> {
    /// The primary key of a table that `is_new` becomes its storage key.
    pub(super) fn add_constraint(
        &self,
        table: RelationId,
        constraint: &Constraint,
        is_new: bool,
    ) -> Result<()> {
        let table = self.relation(table)?;
        let name = constraint.name.clone();
        match &constraint.rule {
            ConstraintRule::Check(condition) => self.add_check(&table, name, condition),
            ConstraintRule::Key { is_primary, columns, nulls_collide } => {
                let mut key = key_definition(&table, key_kind(*is_primary), columns)?;
                key.index.nulls_collide = *nulls_collide;
                key.index.is_storage_key = is_new && *is_primary;
                self.add_key(&table, name, key)
            }
            ConstraintRule::Foreign(key) => self.add_foreign_key(&table, name, key),
            ConstraintRule::UsingIndex { .. } if is_new => {
                Err(Error::unsupported("USING INDEX in CREATE TABLE"))
            }
            ConstraintRule::UsingIndex { is_primary, index } => {
                self.adopt_index(&table, name, key_kind(*is_primary), index)
            }
        }
    }

    fn add_check(&self, table: &Relation, name: Option<String>, expr: &ast::Expr) -> Result<()> {
        let catalog = self.catalog();
        let (bound, condition) =
            self.binder(&catalog).define_expression(expr, table, ExpressionRole::Check)?;
        let name = name.unwrap_or_else(|| {
            let read = bound.columns().into_iter().map(|place| table.columns[place].name.as_str());
            let read: Vec<_> = read.collect();
            self.derived_place(table, if read.len() == 1 { &read } else { &[] }, "check").name
        });
        self.check_constraint_name(table, &name)?;
        if !self.all_rows(table, |row| holds_unless_false(&bound, row, self.env))? {
            let error = sql_error!(
                CheckViolation,
                "check constraint \"{name}\" of relation \"{}\" is violated by some row",
                table.name
            );
            return Err(error.with_constraint(&table.name, &name));
        }
        self.edit_table(table.id, |table| table.checks.push(Check { name, condition }))
    }

    pub(super) fn set_not_null(&self, table: RelationId, column: ColumnId) -> Result<()> {
        let (table, place) = (self.relation(table)?, usize::from(column.0));
        if !self.all_rows(&table, |row| Ok(!row[place].is_null()))? {
            let (column, table) = (&table.columns[place].name, &table.name);
            bail!(
                NotNullViolation,
                "column \"{column}\" of relation \"{table}\" contains null values"
            );
        }
        self.edit_column(table.id, column, |column| column.is_not_null = true)
    }

    pub(super) fn drop_constraint(
        &self,
        table: &Relation,
        name: &str,
        if_exists: bool,
        cascade: bool,
    ) -> Result<()> {
        if let Some(index) = self.key_constraint(table, name) {
            let subject = format!("constraint {name} on {}", self.describe(table));
            let kind = index.as_index().and_then(|index| index.constraint);
            let uses_key = |view: &Relation| {
                let mut pins = view.query().into_iter().flat_map(|query| &query.pins);
                kind == Some(KeyConstraint::PrimaryKey)
                    && pins.any(|pin| pin.relation == table.id && pin.uses_key)
            };
            let catalog = self.catalog();
            let views = catalog.dependents(table.id).filter(|it| it.is_published && uses_key(it));
            let dependents = views.map(|view| (view.clone(), subject.clone())).collect();
            let removal = Removal { subjects: vec![subject], relations: vec![index], dependents };
            self.drop_parts(table, removal, cascade)
        } else if self.has_constraint(table, name) {
            self.edit_table(table.id, |table| {
                table.checks.retain(|check| check.name != name);
                table.foreign_keys.retain(|key| key.name != name);
            })
        } else {
            self.skip_if(if_exists, no_constraint(table, name))
        }
    }

    pub(super) fn rename_constraint(&self, table: &Relation, from: &str, to: &str) -> Result<()> {
        self.check_has_constraint(table, from)?;
        if let Some(index) = self.key_constraint(table, from) {
            return self.rename(&index, to);
        }
        self.check_constraint_name(table, to)?;
        self.edit_table(table.id, |table| {
            let checks = table.checks.iter_mut().map(|check| &mut check.name);
            let names = checks.chain(table.foreign_keys.iter_mut().map(|key| &mut key.name));
            names.filter(|name| *name == from).for_each(|name| *name = to.to_owned());
        })
    }

    pub(super) fn check_has_constraint(&self, table: &Relation, name: &str) -> Result<()> {
        if self.has_constraint(table, name) { Ok(()) } else { Err(no_constraint(table, name)) }
    }

    /// The columns of the primary key, if there is one.
    pub(super) fn primary_key(&self, table: RelationId) -> Option<Vec<IndexKey>> {
        let catalog = self.catalog();
        let mut indexes = catalog.indexes_on(table).map(|(_, index)| index);
        let index = indexes.find(|index| index.constraint == Some(KeyConstraint::PrimaryKey))?;
        Some(index.keys.iter().map(|(key, _)| key.clone()).collect())
    }

    pub(super) fn edit_table(&self, id: RelationId, change: impl FnOnce(&mut Table)) -> Result<()> {
        self.edit(id, |relation| {
            if let RelationKind::Table(table) = &mut relation.kind {
                change(table);
                // They are tested in this order, as in PostgreSQL.
                table.checks.sort_by(|a, b| a.name.cmp(&b.name));
            }
        })
    }

    fn key_constraint(&self, table: &Relation, name: &str) -> Option<Arc<Relation>> {
        let catalog = self.catalog();
        let mut indexes = catalog.indexes_on(table.id);
        let found = indexes.find(|(it, index)| it.name == name && index.constraint.is_some());
        found.map(|(relation, _)| relation.clone())
    }

    fn has_constraint(&self, table: &Relation, name: &str) -> bool {
        self.catalog().has_constraint(table, name)
    }

    pub(super) fn check_constraint_name(&self, table: &Relation, name: &str) -> Result<()> {
        if self.has_constraint(table, name) {
            let table = &table.name;
            bail!(DuplicateObject, "constraint \"{name}\" for relation \"{table}\" already exists");
        }
        Ok(())
    }
}

fn key_kind(is_primary: bool) -> KeyConstraint {
    if is_primary { KeyConstraint::PrimaryKey } else { KeyConstraint::Unique }
}

fn no_constraint(table: &Relation, name: &str) -> Error {
    let table = &table.name;
    sql_error!(UndefinedObject, "constraint \"{name}\" of relation \"{table}\" does not exist")
}
