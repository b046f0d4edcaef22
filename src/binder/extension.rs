//! The functions and operators of extensions: found by the search path for a statement, and already
//! resolved for a stored definition.
//!
//! An operator is found in whichever schema its extension is. The syntax tree does not say where an
//! operator is written, so a dump could not qualify a `%` of pg_trgm without also touching those
//! that take a remainder.

use super::state::Binder;
use crate::catalog::{Extension, ResolvedMember};
use crate::error::{Error, Result, bail};
use crate::expr::{Resolved, function_exists, resolve_in_extension};
use crate::parser::{Name, parse_operator_schema};
use crate::types::DataType;

impl Binder<'_> {
    /// `name` has the schema too, if the call names one other than `pg_catalog`.
    pub fn extension_function(&mut self, name: &str, args: &[DataType]) -> Option<Resolved> {
        self.context.catalog.extensions().next()?;
        let path = self.body_path();
        let context = self.context.searching(path.as_deref());
        let (qualifier, bare) = match name.rsplit_once('.') {
            Some((schema, bare)) => (Some(schema), bare),
            None if function_exists(name) => return None,
            None => (None, name),
        };
        let written: Name = qualifier.into_iter().chain([bare]).map(str::to_owned).collect();
        if let Some(stored) = self.names.resolved() {
            let mut members = stored.resolved_members.iter().filter(|it| it.written == written);
            let (extension, resolved) = members.find_map(|it| {
                Some((it.extension, resolve_in_extension(it.extension, bare, args)?))
            })?;
            self.note_member(written, extension);
            return Some(resolved);
        }
        let mut visible = context.catalog.extensions().filter(|installed| match qualifier {
            Some(name) => context.find_schema(name).is_some_and(|it| it.id == installed.schema),
            None => context.search_path.contains(&installed.schema),
        });
        let (extension, resolved) = visible
            .find_map(|it| Some((it.extension, resolve_in_extension(it.extension, bare, args)?)))?;
        self.note_member(written, extension);
        Some(resolved)
    }

    /// Returns the bare name of a built-in function that a call names under its extension's schema.
    pub fn built_in_member(&mut self, written: &[String]) -> Option<String> {
        let [schema, name] = written else { return None };
        let extension = match self.names.resolved() {
            Some(stored) => {
                let member = stored.resolved_members.iter().find(|it| it.written == written)?;
                Some(member.extension)
                    .filter(|it| it.built_in_members().contains(&name.as_str()))?
            }
            None => {
                let context = self.context;
                context.catalog.extension_with_built_in(context.find_schema(schema)?.id, name)?
            }
        };
        self.note_member(written.to_vec(), extension);
        Some(name.clone())
    }

    /// Refuses a function that a created extension has in PostgreSQL, but not here.
    pub fn refuse_lacking_member(&self, written: &[String]) -> Result<()> {
        let name = written.last().map_or("", String::as_str);
        match self.context.catalog.extensions().find(|it| it.extension.lacks(name)) {
            Some(it) => Err(Error::unsupported(format!("{}'s {name}()", it.extension.name()))),
            None => Ok(()),
        }
    }

    pub fn extension_operator(&mut self, symbol: &str, args: &[DataType]) -> Option<Resolved> {
        let catalog = self.context.catalog;
        let (extension, resolved) = catalog.extensions().find_map(|installed| {
            Some((installed.extension, resolve_in_extension(installed.extension, symbol, args)?))
        })?;
        self.note_member(vec![symbol.to_owned()], extension);
        Some(resolved)
    }

    /// Checks the schema in `OPERATOR(schema.symbol)`. A stored definition's may have been renamed.
    pub fn check_operator_schema(&mut self, schema: &str, symbol: &str) -> Result<()> {
        let schema = parse_operator_schema(schema);
        if schema == "pg_catalog" || self.names.resolved().is_some() {
            return Ok(());
        }
        let Some(id) = self.context.find_schema(&schema).map(|it| it.id) else {
            bail!(InvalidSchemaName, "schema \"{schema}\" does not exist");
        };
        let there = self.context.catalog.extensions().filter(|it| it.schema == id);
        let there: Vec<_> = there.map(|installed| installed.extension).collect();
        let own = there.iter().find(|it| it.functions().any(|operator| operator.name == symbol));
        // The operators of `citext` overload built-in ones.
        let Some(extension) = own.or(there.iter().find(|it| **it == Extension::Citext)) else {
            bail!(UndefinedFunction, "operator does not exist: {schema}.{symbol}");
        };
        self.note_member(vec![schema, symbol.to_owned()], *extension);
        Ok(())
    }

    /// Records that the text depends on an extension, and by which name.
    pub fn note_member(&mut self, written: Name, extension: Extension) {
        let member = ResolvedMember { written, extension };
        if self.names.stored.is_empty() && !self.names.members.contains(&member) {
            self.names.members.push(member);
        }
    }
}
