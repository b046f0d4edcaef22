//! ALTER TABLE.
//!
//! Stored rows are left alone where possible: a new column has a value for the rows that lack it,
//! and a dropped column keeps its place. Views and indexes know columns by id, and so stay intact.

use std::sync::Arc;

use sqlparser::ast;

use super::Ddl;
use super::column::{DefaultValue, check_columns};
use super::drop::Removal;
use super::generated::generated_from;
use super::index::{IndexDefinition, check_comparable};
use super::names::{check_kind, column_of, no_relation};
use crate::binder::ExpressionRole;
use crate::catalog::{Column, IndexKey, Relation, RelationKind};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::expr::{CastContext, Expr, ExprKind, Volatility, can_cast};
use crate::parser::{
    AlterTable, ColumnChange, ColumnDefinition, Constraint, ConstraintRule, IdentityChange,
    ObjectKind, Refusable, TableChange,
};
use crate::plan::ColumnId;
use crate::types::{DataType, Typmod};

impl Ddl<'_> {
    pub(super) fn alter_table(&self, statement: &AlterTable) -> Result<()> {
        let AlterTable { name, if_exists, changes } = statement;
        let Some(table) = self.find(name, *if_exists, no_relation)? else { return Ok(()) };
        self.lock_alone(&table)?;
        self.transaction.check_nothing_deferred(table.id, "ALTER TABLE")?;
        let mut changes: Vec<_> = changes.iter().collect();
        changes.sort_by_key(|change| pass(change));
        changes
            .into_iter()
            .try_for_each(|change| self.apply_change(&*self.relation(table.id)?, change))
    }

    fn apply_change(&self, table: &Relation, change: &Refusable<TableChange>) -> Result<()> {
        use TableChange::*;
        let change = change.get();
        // These changes apply to relations of any kind.
        if !matches!(change, Ok(Rename(_) | RenameColumn { .. } | OwnerTo(_) | Storage { .. })) {
            check_kind(table, ObjectKind::Table)?;
        }
        match change? {
            Rename(name) => self.rename(table, name.get()?),
            RenameColumn { from, to } => self.rename_column(table, from, to),
            OwnerTo(owner) => self.alter_owner(table, owner),
            SwapWith(other) => self.swap(table, other),
            AddColumn { column, if_not_exists } => self.add_column(table, column, *if_not_exists),
            DropColumn { column, if_exists, cascade } => match column_of(table, column) {
                Ok(column) => self.drop_column(table, column, *cascade),
                Err(missing) => self.skip_if(*if_exists, missing),
            },
            AlterColumn { column, change } => {
                self.alter_column(table, column_of(table, column)?, change.get()?)
            }
            AddConstraint(constraint) => self.add_constraint(table.id, constraint, false),
            DropConstraint { name, if_exists, cascade } => {
                self.drop_constraint(table, name, *if_exists, *cascade)
            }
            RenameConstraint { from, to } => self.rename_constraint(table, from, to),
            ValidateConstraint(name) => self.validate_constraint(table, name),
            Storage { column: Some(column) } => column_of(table, column).map(drop),
            Storage { column: None } | SetLogging => Ok(()),
        }
    }

    fn add_column(
        &self,
        table: &Relation,
        column: &ColumnDefinition,
        if_not_exists: bool,
    ) -> Result<()> {
        if let Err(taken) = check_column_name(table, &column.name) {
            return self.skip_if(if_not_exists, taken);
        }
        let definition = self.column_definition(&table.name, column)?;
        let Column { is_not_null, is_generated, .. } = definition.column;
        let place = table.columns.len();
        self.edit(table.id, |table| table.columns.push(definition.column))?;
        check_columns(&self.relation(table.id)?.columns)?;
        let column = ColumnId(place as u16);
        let mut may_have_nulls = true;
        if let Some(default) = &definition.default {
            self.set_default(table.id, column, default)?;
            let defaults = self.binder(&self.catalog()).defaults(&*self.relation(table.id)?)?;
            let default = &defaults[place];
            if is_generated {
                self.rewrite(table.id, |_| Ok(()))?;
            } else if default.volatility() == Volatility::Volatile {
                self.rewrite(table.id, |row| default.eval(&[], self.env).map(|v| row[place] = v))?;
            } else {
                let value = default.eval(&[], self.env)?;
                may_have_nulls = value.is_null();
                self.edit_column(table.id, column, |column| column.missing = value)?;
            }
        }
        if is_not_null && may_have_nulls {
            self.set_not_null(table.id, column)?;
        }
        definition.constraints.iter().try_for_each(|it| self.add_constraint(table.id, it, false))
    }

    fn drop_column(&self, table: &Relation, column: ColumnId, cascade: bool) -> Result<()> {
        let place = usize::from(column.0);
        let subject = format!("column {} of {}", table.columns[place].name, self.describe(table));
        if let Some(generated) = generated_from(table, column).first() {
            if !cascade {
                bail!(
                    DependentObjectsStillExist,
                    "cannot drop {subject} because other objects depend on it"
                );
            }
            self.drop_column(table, *generated, true)?;
            return self.drop_column(&*self.relation(table.id)?, column, true);
        }
        let mut removal = Removal::default();
        for user in self.users_of(table, column) {
            match user.parent() {
                Some(_) => removal.relations.push(user),
                None => removal.dependents.push((user, subject.clone())),
            }
        }
        removal.subjects.push(subject);
        let checks = self.binder(&self.catalog()).write_target(table)?.checks;
        let reads_column = |name: &str| {
            checks.iter().any(|(other, check)| other == name && check.columns().contains(&place))
        };
        self.edit_table(table.id, |table| {
            table.checks.retain(|check| !reads_column(&check.name));
            table.foreign_keys.retain(|key| !key.columns.contains(&column));
        })?;
        let name = format!("........pg.dropped.{}........", place + 1);
        let dropped =
            Column { is_dropped: true, ..Column::new(name, DataType::Int4, Typmod::NONE) };
        self.edit_column(table.id, column, |column| *column = dropped)?;
        self.drop_parts(table, removal, cascade)
    }

    /// Removes indexes or sequences of a table. If its storage key goes, row ids take over.
    pub(super) fn drop_parts(
        &self,
        table: &Relation,
        removal: Removal,
        cascade: bool,
    ) -> Result<()> {
        let mut indexes = removal.relations.iter().filter_map(|part| part.as_index());
        let loses_key = indexes.any(|index| index.is_storage_key);
        self.remove(removal, cascade)?;
        if !loses_key {
            return Ok(());
        }
        // Their plans count on the key being unique.
        refuse(self.feeds_a_job(table.id), "dropping the primary key under a materialized view")?;
        self.edit_table(table.id, |table| {
            (table.key.columns, table.key.is_unique) = (vec![], false)
        })?;
        self.rewrite(table.id, |_| Ok(()))
    }

    fn alter_column(&self, table: &Relation, id: ColumnId, change: &ColumnChange) -> Result<()> {
        use ColumnChange::*;
        let column = &table.columns[usize::from(id.0)];
        let subject = format!("column \"{}\" of relation \"{}\"", column.name, table.name);
        match change {
            SetDefault(_) | DropDefault | DropNotNull if column.identity.is_some() => {
                bail!(SyntaxError, "{subject} is an identity column")
            }
            SetDefault(_) | DropDefault if column.is_generated => {
                bail!(SyntaxError, "{subject} is a generated column")
            }
            SetDefault(value) => self.set_default(table.id, id, &DefaultValue::Expression(value)),
            DropDefault => self.edit_column(table.id, id, |column| column.default = None),
            SetNotNull => self.set_not_null(table.id, id),
            DropNotNull => {
                if self.primary_key(table.id).is_some_and(|key| key.contains(&IndexKey::Column(id)))
                {
                    bail!(InvalidTableDefinition, "column \"{}\" is in a primary key", column.name);
                }
                self.edit_column(table.id, id, |column| column.is_not_null = false)
            }
            SetType { data_type, using } => {
                self.retype_column(table, id, data_type, using.as_deref())
            }
            Identity(change) => self.change_identity(table, id, change),
        }
    }

    fn retype_column(
        &self,
        table: &Relation,
        id: ColumnId,
        data_type: &ast::DataType,
        using: Option<&ast::Expr>,
    ) -> Result<()> {
        let (catalog, place) = (self.catalog(), usize::from(id.0));
        let binder = self.binder(&catalog);
        let (ty, typmod) = binder.bind_type(data_type)?;
        let old = &table.columns[place];
        let is_read = !generated_from(table, id).is_empty();
        refuse(is_read, "altering the type of a column that is used by a generated column")?;
        let value = match using {
            Some(expr) => binder.define_expression(expr, table, ExpressionRole::IndexKey)?.0,
            None => Expr::column(place, old.ty),
        };
        if !can_cast(value.ty, ty, CastContext::Assignment) {
            let name = &old.name;
            let error = sql_error!(
                DatatypeMismatch,
                "column \"{name}\" cannot be cast automatically to type {ty}"
            );
            return Err(error.with_hint("You might need to specify USING, with an explicit cast."));
        }
        let value =
            Expr { kind: ExprKind::Cast { arg: value.into(), typmod, is_explicit: false }, ty };
        let new = Column { ty, typmod, ..old.clone() };
        for user in self.users_of(table, id) {
            self.retype_in(&user, id, &new)?;
        }
        self.edit_column(table.id, id, |column| *column = new)?;
        let retyped = self.relation(table.id)?;
        check_columns(&retyped.columns)?;
        self.binder(&self.catalog()).defaults(&retyped)?;
        self.rewrite(table.id, |row| value.eval(row, self.env).map(|value| row[place] = value))?;
        self.recheck_foreign_keys(table.id, id)
    }

    /// A plain index passes values of any type along. Other stored SQL would change its meaning.
    fn retype_in(&self, user: &Relation, id: ColumnId, column: &Column) -> Result<()> {
        match &user.kind {
            RelationKind::Sequence(_) => Ok(()),
            RelationKind::Index(index) if user.definitions().is_empty() => {
                check_comparable(column.ty)?;
                self.edit(user.id, |relation| {
                    let keys = index.keys.iter().zip(&mut relation.columns);
                    for (_, key) in keys.filter(|((key, _), _)| *key == IndexKey::Column(id)) {
                        *key = IndexDefinition::key_column(column);
                    }
                })
            }
            _ => Err(Error::unsupported(format!(
                "altering the type of a column that is used by {}",
                self.describe(user)
            ))),
        }
    }

    /// The views and indexes that read a column, and the sequences that it owns.
    fn users_of(&self, table: &Relation, column: ColumnId) -> Vec<Arc<Relation>> {
        let uses = |user: &Relation| match &user.kind {
            RelationKind::Sequence(sequence) => sequence.owned_by == Some((table.id, column)),
            _ => (user.dependencies().iter())
                .any(|(relation, columns)| *relation == table.id && columns.contains(&column)),
        };
        let catalog = self.catalog();
        catalog.dependents(table.id).filter(|it| it.is_published && uses(it)).cloned().collect()
    }
}

/// As in PostgreSQL, what a statement drops goes first and its new constraints come last.
fn pass(change: &Refusable<TableChange>) -> u8 {
    use ColumnChange::*;
    use TableChange::*;
    match change.get() {
        Ok(DropColumn { .. } | DropConstraint { .. }) => 0,
        Ok(AlterColumn { column: _, change }) => match change.get() {
            Ok(DropDefault | DropNotNull | Identity(IdentityChange::Drop { .. })) => 0,
            Ok(SetType { .. }) => 1,
            Ok(Identity(_)) => 4,
            _ => 3,
        },
        Ok(AddColumn { .. }) => 2,
        Ok(AddConstraint(Constraint { rule: ConstraintRule::Foreign(_), .. })) => 5,
        _ => 4,
    }
}

pub fn check_column_name(relation: &Relation, name: &str) -> Result<()> {
    if relation.column_named(name).is_some() {
        let relation = &relation.name;
        bail!(DuplicateColumn, "column \"{name}\" of relation \"{relation}\" already exists");
    }
    Ok(())
}
