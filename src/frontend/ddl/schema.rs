//! CREATE, ALTER and DROP SCHEMA.

use std::sync::Arc;

use super::Ddl;
use super::drop::Removal;
use super::names::is_built_in;
use crate::catalog::{CatalogChange, EntryId, ObjectClass, Schema, SchemaId};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::parser::{AlterAction, CreateSchema, Name, unqualified};

impl Ddl<'_> {
    pub(super) fn create_schema(&self, statement: &CreateSchema) -> Result<()> {
        let CreateSchema { name, owner, if_not_exists } = statement;
        let name = match name {
            Some(name) => name.clone(),
            None => vec![self.role(owner)?.name],
        };
        let access = self.new_access(self.new_owner(owner)?, None, ObjectClass::Schema);
        let name = unqualified(&name)?;
        if self.claim_schema_name(name, *if_not_exists)? {
            let id = SchemaId(self.transaction.new_id()?);
            self.transaction.stage(Schema { access, ..Schema::new(id, name) });
        }
        Ok(())
    }

    pub(super) fn alter_schema(&self, name: &[String], action: &AlterAction) -> Result<()> {
        let schema = self.own_schema(name)?;
        refuse(schema.is_temporary(), "altering a temporary schema")?;
        match action {
            AlterAction::Rename(name) => {
                self.claim_schema_name(name, false)?;
                self.transaction
                    .stage(Schema { name: name.clone(), ..Arc::unwrap_or_clone(schema) });
                Ok(())
            }
            AlterAction::OwnerTo(role) => self.alter_schema_owner(&schema, role),
            _ => Err(Error::unsupported("this form of ALTER SCHEMA")),
        }
    }

    pub(super) fn drop_schemas(
        &self,
        names: &[Name],
        if_exists: bool,
        cascade: bool,
    ) -> Result<()> {
        let catalog = self.catalog();
        let (mut removal, mut schemas) = (Removal::default(), Vec::new());
        for name in names {
            if let Err(missing) = self.schema(unqualified(name)?) {
                self.skip_if(if_exists, missing)?;
                continue;
            }
            let schema = self.own_schema(name)?;
            let subject = format!("schema {}", schema.name);
            let members =
                catalog.relations().filter(|it| it.schema == schema.id && it.is_published);
            let wholes = members.filter(|member| member.parent().is_none());
            removal.dependents.extend(wholes.map(|member| (member.clone(), subject.clone())));
            removal.subjects.push(subject);
            schemas.push(schema.id);
        }
        self.remove(removal, cascade)?;
        for schema in schemas {
            self.transaction.stage(CatalogChange::Delete(EntryId::Schema(schema)));
        }
        Ok(())
    }

    /// A schema that the current role may change.
    pub(super) fn own_schema(&self, name: &[String]) -> Result<Arc<Schema>> {
        let schema = self.schema(unqualified(name)?)?;
        if is_built_in(schema.id) {
            bail!(
                InsufficientPrivilege,
                "permission denied: \"{}\" is a system schema",
                schema.name
            );
        }
        self.with_authority(|user| {
            user.require_ownership(&**user.catalog.schema(schema.id).unwrap_or(&schema))
        })?;
        Ok(schema)
    }

    fn claim_schema_name(&self, name: &str, if_not_exists: bool) -> Result<bool> {
        self.check_may_name_schemas()?;
        if name.starts_with("pg_") {
            let error = sql_error!(ReservedName, "unacceptable schema name \"{name}\"");
            return Err(error.with_detail("The prefix \"pg_\" is reserved for system schemas."));
        }
        if self.schema(name).is_err() {
            return Ok(true);
        }
        let taken = sql_error!(DuplicateSchema, "schema \"{name}\" already exists");
        self.skip_if(if_not_exists, taken).map(|()| false)
    }
}
