//! Between names and OIDs, for the `reg*` types.

use super::{SUPERUSER_ID, qualified_name};
use crate::binder::BindContext;
use crate::catalog::SchemaId;
use crate::config;
use crate::error::{Error, Result, bail, sql_error};
use crate::frontend::settings::split_names;
use crate::parser::{self, Name};
use crate::plan::RelationId;
use crate::types::{DataType, RegKind, quote_identifier};

pub fn object_id(binder: &BindContext, kind: RegKind, text: &str) -> Result<u32> {
    match kind {
        RegKind::Class => Ok(binder.relation(&parse_name(text)?)?.id.0),
        RegKind::Type => Ok(binder.bind_type(&parser::parse_type(text)?)?.0.oid()),
        RegKind::Namespace => {
            let name = parse_name(text)?.join(".");
            match binder.catalog.schema_named(&name) {
                Some(schema) => Ok(schema.id.0),
                None => bail!(InvalidSchemaName, "schema \"{name}\" does not exist"),
            }
        }
        RegKind::Role => match &*parse_name(text)?.join(".") {
            config::SUPERUSER => Ok(SUPERUSER_ID),
            name => bail!(UndefinedObject, "role \"{name}\" does not exist"),
        },
        RegKind::Proc | RegKind::Procedure => Err(Error::unsupported("the OID of a function")),
    }
}

/// Qualified only if the search path would not find it.
pub fn object_name(binder: &BindContext, kind: RegKind, oid: u32) -> Option<String> {
    match kind {
        RegKind::Class => {
            let relation = binder.catalog.relation(RelationId(oid))?;
            let found = binder.find_relation(std::slice::from_ref(&relation.name)).ok()?;
            Some(match found.is_some_and(|found| found.id == relation.id) {
                true => quote_identifier(&relation.name).into(),
                false => qualified_name(binder.catalog, relation),
            })
        }
        RegKind::Type => DataType::from_oid(oid).map(|ty| ty.to_string()),
        RegKind::Namespace => {
            Some(quote_identifier(&binder.catalog.schema(SchemaId(oid))?.name).into())
        }
        RegKind::Role => (oid == SUPERUSER_ID).then(|| config::SUPERUSER.into()),
        RegKind::Proc | RegKind::Procedure => None,
    }
}

pub(super) fn parse_name(text: &str) -> Result<Name> {
    let name = split_names(text, '.').filter(|parts| !parts.is_empty());
    name.ok_or_else(|| sql_error!(InvalidName, "invalid name syntax"))
}
