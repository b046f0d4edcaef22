//! What can be done to a relation of any kind: renaming it, moving it, and commenting on it.

use std::sync::Arc;

use super::Ddl;
use super::alter_table::check_column_name;
use super::names::{Place, check_kind, column_of, no_relation};
use crate::catalog::{Privileges, Relation, Schema};
use crate::error::{Error, Result, bail};
use crate::parser::{AlterAction, CommentTarget, LockMode, ObjectKind, is_temporary_name};

impl Ddl<'_> {
    pub(super) fn alter(
        &self,
        kind: ObjectKind,
        name: &[String],
        if_exists: bool,
        action: &AlterAction,
    ) -> Result<()> {
        if kind == ObjectKind::Schema {
            return self.alter_schema(name, action);
        }
        let Some(relation) = self.find(name, if_exists, no_relation)? else { return Ok(()) };
        // As in PostgreSQL, ALTER TABLE takes any relation.
        if kind != ObjectKind::Table {
            check_kind(&relation, kind)?;
        }
        self.lock_alone(&relation)?;
        match action {
            AlterAction::Rename(name) => self.rename(&relation, name),
            AlterAction::RenameColumn { from, to } => self.rename_column(&relation, from, to),
            AlterAction::SetSchema(schema) => self.set_schema(&relation, schema),
            AlterAction::OwnerTo(role) => self.alter_owner(&relation, role),
            AlterAction::SwapWith(other) => self.swap(&relation, other),
            AlterAction::Sequence(options) => self.alter_sequence(&relation, options),
            AlterAction::SetRateLimit(_)
            | AlterAction::SetMaxLag(_)
            | AlterAction::SetParallelism { .. } => {
                Err(Error::unsupported(format!("a job setting on {}", self.describe(&relation))))
            }
        }
    }

    pub(super) fn rename(&self, relation: &Relation, name: &str) -> Result<()> {
        self.require_on_schema(relation.schema, Privileges::CREATE)?;
        self.claim(&Place { schema: relation.schema, name: name.to_owned() }, false)?;
        self.edit(relation.id, |relation| relation.name = name.to_owned())
    }

    pub(super) fn rename_column(&self, relation: &Relation, from: &str, to: &str) -> Result<()> {
        let column = column_of(relation, from)?;
        check_column_name(relation, to)?;
        self.edit_column(relation.id, column, |column| column.name = to.to_owned())
    }

    /// Exchanges two names. Dependents stay with the relation that they were made on.
    pub(super) fn swap(&self, relation: &Relation, other: &[String]) -> Result<()> {
        let other = self.existing(other)?;
        if other.noun() != relation.noun() || other.schema != relation.schema {
            bail!(
                WrongObjectType,
                "cannot swap {} with {}: they must be of one kind and in one schema",
                self.describe(relation),
                self.describe(&other)
            );
        }
        let catalog = self.catalog();
        let is_creating =
            |view: &&Relation| catalog.job(view.id).is_some_and(|job| job.is_first_backfill());
        // Readers of the other name would get errors, which a swap is there to prevent.
        if let Some(view) = [relation, &other].into_iter().find(is_creating) {
            bail!(ObjectNotInPrerequisiteState, "{} is still being created", self.describe(view));
        }
        self.lock_alone(&other)?;
        self.edit(relation.id, |relation| relation.name.clone_from(&other.name))?;
        self.edit(other.id, |other| other.name.clone_from(&relation.name))
    }

    fn set_schema(&self, relation: &Relation, schema: &str) -> Result<()> {
        if relation.parent().is_some() {
            let part = self.describe(relation);
            return Err(Error::unsupported(format!("moving {part} apart from its table")));
        }
        let name = [schema.to_owned(), relation.name.clone()];
        if self.is_temporary(relation) || is_temporary_name(&name) {
            bail!(FeatureNotSupported, "cannot move objects into or out of temporary schemas");
        }
        let place = self.place(&name)?;
        let catalog = self.catalog();
        let mut pending = if place.schema == relation.schema { vec![] } else { vec![relation] };
        while let Some(moved) = pending.pop() {
            self.claim(&Place { schema: place.schema, name: moved.name.clone() }, false)?;
            self.edit(moved.id, |moved| moved.schema = place.schema)?;
            let parts = catalog.dependents(moved.id).filter(|it| it.parent() == Some(moved.id));
            pending.extend(parts.map(Arc::as_ref));
        }
        Ok(())
    }

    pub(super) fn comment(&self, target: &CommentTarget, comment: Option<String>) -> Result<()> {
        match target {
            CommentTarget::Object(ObjectKind::Schema, name) => {
                let schema = Arc::unwrap_or_clone(self.own_schema(name)?);
                self.transaction.stage(Schema { comment, ..schema });
                Ok(())
            }
            CommentTarget::Object(kind, name) => {
                let relation = self.existing(name)?;
                check_kind(&relation, *kind)?;
                self.lock_against_ddl(&relation)?;
                self.edit(relation.id, |relation| relation.comment = comment)
            }
            CommentTarget::Column { relation, column } => {
                let relation = self.existing(relation)?;
                let column = column_of(&relation, column)?;
                self.lock_against_ddl(&relation)?;
                self.edit_column(relation.id, column, |column| column.comment = comment)
            }
        }
    }

    fn lock_against_ddl(&self, relation: &Relation) -> Result<()> {
        self.transaction.lock(relation, LockMode::ShareUpdateExclusive, true)
    }
}
