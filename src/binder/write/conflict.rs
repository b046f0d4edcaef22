//! ON CONFLICT, and the unique keys that its target stands for.

use sqlparser::ast::{self, ConflictTarget, OnConflictAction};

use super::Destination;
use crate::binder::clause::Clause;
use crate::binder::position::{self, Blame};
use crate::binder::state::Binder;
use crate::binder::variables::{Var, placed};
use crate::catalog::{Privileges, Relation};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::Expr;
use crate::parser::{ConflictKey, conflict_key, name_parts};
use crate::plan::{ConflictUpdate, OnConflict, RelationId, UniqueIndex, WriteTarget, conjuncts};

impl Binder<'_> {
    /// `row` has the variables of the existing row, whose item is in the level.
    pub fn on_conflict(
        &mut self,
        clause: &ast::OnInsert,
        destination: &Destination,
        target: &WriteTarget,
        row: &[Var],
    ) -> Result<OnConflict> {
        let ast::OnInsert::OnConflict(ast::OnConflict { conflict_target, action }) = clause else {
            return Err(Error::unsupported("ON DUPLICATE KEY UPDATE"));
        };
        let table = &*destination.table;
        let mut keys: Vec<_> = storage_key(table).into_iter().collect();
        keys.extend(target.unique_indexes.iter().cloned());
        let arbiters = match conflict_target {
            None if *action != OnConflictAction::DoNothing => {
                let error = sql_error!(
                    SyntaxError,
                    "ON CONFLICT DO UPDATE requires inference specification or constraint name"
                );
                return Err(error.with_hint("For example, ON CONFLICT (column_name)."));
            }
            None if table.is_partitioned() => vec![table.id],
            None => keys.iter().map(|key| key.id).collect(),
            Some(ConflictTarget::OnConstraint(name)) => {
                self.names.need(table.id, Privileges::SELECT);
                vec![self.constraint_arbiter(table, &name_parts(name)?.join("."))?]
            }
            Some(ConflictTarget::Columns { columns, predicate }) => {
                self.infer_arbiters(&keys, columns, predicate.as_ref(), row)?
            }
        };
        let OnConflictAction::DoUpdate(ast::DoUpdate { assignments, selection }) = action else {
            return Ok(OnConflict { arbiters, update: None });
        };
        self.names.need(table.id, Privileges::UPDATE);
        let both = [row, &self.add_table_row(table, Some("excluded"))].concat();
        let new = self.updated_row(destination, assignments, row)?;
        let filter = self.predicate(selection.as_ref(), Clause::Where)?;
        self.level().items.pop();
        let update = ConflictUpdate {
            row: new.into_iter().map(|value| placed(&both, value)).collect(),
            filter: filter.map(|filter| placed(&both, filter)),
        };
        Ok(OnConflict { arbiters, update: Some(update) })
    }

    fn constraint_arbiter(&self, table: &Relation, name: &str) -> Result<RelationId> {
        let mut indexes = self.context.catalog.indexes_on(table.id);
        let mut checks = table.as_table().into_iter().flat_map(|table| &table.checks);
        match indexes.find(|(it, index)| it.name == name && index.constraint.is_some()) {
            Some((_, index)) if index.is_storage_key => Ok(table.id),
            Some((relation, _)) => Ok(relation.id),
            None if checks.any(|check| check.name == name) => {
                bail!(WrongObjectType, "constraint in ON CONFLICT clause has no associated index")
            }
            None => bail!(
                UndefinedObject,
                "constraint \"{name}\" for table \"{}\" does not exist",
                table.name
            ),
        }
    }

    /// Finds the unique indexes whose keys are exactly these values, in any order, and whose
    /// predicates ON CONFLICT repeats.
    fn infer_arbiters(
        &mut self,
        keys: &[UniqueIndex],
        entries: &[ast::Ident],
        predicate: Option<&ast::Expr>,
        row: &[Var],
    ) -> Result<Vec<RelationId>> {
        let mut values = Vec::new();
        for entry in entries {
            let value = self.in_clause(Clause::IndexKey, |binder| match conflict_key(entry)? {
                ConflictKey::Column(name) => binder.value(&ast::Expr::Identifier(name.clone())),
                ConflictKey::Expression(expr) => {
                    binder.value(&expr).map_err(Error::without_position)
                }
            });
            values.push(placed(row, value.blame(position::of_ident(entry))?));
        }
        let predicate = self.predicate(predicate, Clause::IndexPredicate)?;
        let given = predicate.map(|it| placed(row, it).into_conjuncts()).unwrap_or_default();
        let matches = |key: &&UniqueIndex| {
            key.keys.iter().all(|expr| values.contains(expr))
                && values.iter().all(|value| key.keys.contains(value))
                && key.predicate.iter().flat_map(conjuncts).all(|term| given.contains(term))
        };
        let arbiters: Vec<_> = keys.iter().filter(matches).map(|key| key.id).collect();
        if arbiters.is_empty() {
            bail!(
                InvalidColumnReference,
                "there is no unique or exclusion constraint matching the ON CONFLICT specification"
            );
        }
        Ok(arbiters)
    }
}

/// The primary key that a table is stored by, under the table's own id.
fn storage_key(table: &Relation) -> Option<UniqueIndex> {
    let key = table.storage_key().filter(|key| !key.columns.is_empty())?;
    let places = key.columns.iter().map(|(id, _)| usize::from(id.0));
    let keys = places.map(|place| Expr::column(place, table.columns[place].ty)).collect();
    Some(UniqueIndex { id: table.id, keys, predicate: None })
}
