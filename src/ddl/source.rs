//! Secrets, and the part of DROP SOURCE that changes the catalog.

use super::DdlContext;
use super::drop::{Removal, remove_relations};
use crate::catalog::{CatalogChange, EntryId, Secret, SecretId, Source, SourceId, SourceState};
use crate::error::{Result, bail, sql_error};
use crate::limits::MAX_SOURCE_OPTION_BYTES;
use crate::parser::SecretStatement;
use crate::types::quote_identifier;

pub fn change_secret(ddl: &DdlContext, statement: &SecretStatement) -> Result<()> {
    ddl.with_authority(|user| user.require_superuser(statement.command()))?;
    let catalog = ddl.catalog();
    let (id, name, value) = match statement {
        SecretStatement::Create { name, if_not_exists, .. }
            if catalog.secret_named(name).is_ok() =>
        {
            let taken = sql_error!(DuplicateObject, "secret \"{name}\" already exists");
            return ddl.skip_if(*if_not_exists, taken);
        }
        SecretStatement::Create { name, value, .. } => (SecretId(ddl.host.new_id()?), name, value),
        SecretStatement::Alter { name, value } => (catalog.secret_named(name)?.id, name, value),
        SecretStatement::Drop { names, if_exists } => {
            return names.iter().try_for_each(|name| drop_secret(ddl, name, *if_exists));
        }
    };
    if value.len() > MAX_SOURCE_OPTION_BYTES {
        bail!(
            ProgramLimitExceeded,
            "a secret cannot be longer than {MAX_SOURCE_OPTION_BYTES} bytes"
        );
    }
    ddl.stage(Secret { id, database: ddl.database(), name: name.clone(), value: value.clone() });
    Ok(())
}

fn drop_secret(ddl: &DdlContext, name: &str, if_exists: bool) -> Result<()> {
    let catalog = ddl.catalog();
    let secret = match catalog.secret_named(name) {
        Ok(secret) => secret.id,
        Err(missing) => return ddl.skip_if(if_exists, missing),
    };
    if let Some(source) = catalog.sources().find(|source| source.uses(secret)) {
        let (secret, source) = (quote_identifier(name), quote_identifier(&source.name));
        bail!(
            DependentObjectsStillExist,
            "cannot drop secret {secret} because source {source} depends on it"
        );
    }
    ddl.stage(CatalogChange::Delete(EntryId::Secret(secret)));
    Ok(())
}

/// Drops a source's tables, and leaves the source provisional until its slot has been dropped.
pub fn retire_source(ddl: &DdlContext, id: SourceId, cascade: bool) -> Result<()> {
    let catalog = ddl.catalog();
    let Some(source) = catalog.source(id) else { return Ok(()) };
    let subject = format!("source {}", quote_identifier(&source.name));
    let dependents =
        catalog.tables_of(id).map(|(table, _)| (table.clone(), subject.clone())).collect();
    remove_relations(
        ddl,
        Removal { subjects: vec![subject], dependents, ..Removal::default() },
        cascade,
    )?;
    if !matches!(source.state, SourceState::Provisional { .. }) {
        ddl.stage(Source {
            state: SourceState::Provisional { owns_slot: true },
            ..Source::clone(source)
        });
    }
    Ok(())
}
