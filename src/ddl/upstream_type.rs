//! The local counterparts of an upstream's types.

use super::{DdlContext, execute_sql};
use crate::catalog::{BaseType, SchemaId};
use crate::error::{Error, Result, sql_error};
use crate::source::{ListedType, LocalType};
use crate::types::{DataType, TypeId, Typmod, quote_identifier, quote_literal};

/// The types of the `upstream` schema go into the `local` one. Any other type goes into a schema of
/// the name that it has on the upstream, where the text of a view will look for it.
#[derive(Clone, Copy)]
pub struct TypeHome<'a> {
    pub upstream: &'a str,
    pub local: SchemaId,
}

/// Returns the type for `subject`, and creates it if it is an enum or `citext` and is not here yet.
pub fn local_type(
    ddl: &DdlContext,
    base: &BaseType,
    home: TypeHome,
    subject: &str,
) -> Result<(DataType, Typmod)> {
    match LocalType::of(base) {
        LocalType::BuiltIn(ty, typmod) => Ok((ty, typmod)),
        LocalType::Enum { is_array } => {
            let element = local_enum(ddl, base, home)?;
            Ok((element.array().filter(|_| is_array).unwrap_or(element), Typmod::NONE))
        }
        LocalType::Citext { is_array } => {
            let element = local_citext(ddl, base, home)?;
            Ok((element.array().filter(|_| is_array).unwrap_or(element), Typmod::NONE))
        }
        LocalType::Unknown => {
            let ty = format!("{}{}", base.name, "[]".repeat(base.arrays.into()));
            ddl.notice(sql_error!(
                SuccessfulCompletion,
                "{subject} becomes text, because type {ty} is not supported"
            ));
            Ok((DataType::Text, Typmod::NONE))
        }
    }
}

/// Creates a type that a view's query names. A domain gets no constraints, because the upstream
/// has enforced them.
pub fn import_type(ddl: &DdlContext, listed: &ListedType, home: TypeHome) -> Result<()> {
    let (ty, typmod) = local_type(ddl, &listed.base, home, &format!("domain \"{}\"", listed.name))?;
    let schema = local_schema(ddl, &listed.schema, home)?;
    if !listed.is_domain || ddl.catalog().type_named(schema, &listed.name).is_some() {
        return Ok(());
    }
    let base = match ty.user_type() {
        Some(user) => type_sql(ddl, user.id)? + if ty.is_array() { "[]" } else { "" },
        None => typmod.format(ty),
    };
    execute_sql(ddl, &format!("CREATE DOMAIN {} AS {base}", name_sql(ddl, schema, &listed.name)))
        .map(drop)
}

/// A database has the extension only once, so any schema that already has it will do.
fn local_citext(ddl: &DdlContext, base: &BaseType, home: TypeHome) -> Result<DataType> {
    if ddl.catalog().citext().is_none() {
        let (schema, catalog) = (local_schema(ddl, &base.schema, home)?, ddl.catalog());
        let schema = quote_identifier(catalog.schema(schema).map_or("", |schema| &schema.name));
        execute_sql(ddl, &format!("CREATE EXTENSION citext SCHEMA {schema}"))?;
    }
    let catalog = ddl.catalog();
    let ty = catalog.citext().and_then(|entry| catalog.data_type(entry.id().0));
    ty.ok_or_else(|| Error::internal("the extension citext lacks its type"))
}

fn local_enum(ddl: &DdlContext, base: &BaseType, home: TypeHome) -> Result<DataType> {
    let schema = local_schema(ddl, &base.schema, home)?;
    let name = name_sql(ddl, schema, &base.name);
    if ddl.catalog().type_named(schema, &base.name).is_none() {
        let labels: Vec<_> = labels(base).map(|(_, label)| quote_literal(label)).collect();
        execute_sql(ddl, &format!("CREATE TYPE {name} AS ENUM ({})", labels.join(", ")))?;
    }
    let catalog = ddl.catalog();
    let ty = catalog.type_named(schema, &base.name).and_then(|it| catalog.data_type(it.id().0));
    let ty = ty.filter(|ty| ty.is_enum());
    let ty = ty.ok_or_else(|| {
        sql_error!(DuplicateObject, "type {name} already exists, and is not an enum")
    })?;
    relabel(ddl, ty, base, base)?;
    Ok(ddl.catalog().current(ty))
}

/// Gives the enum within a type the labels that have replaced the `old` ones. Another table of the
/// same type may have done so already, and a column that was declared as text needs nothing.
pub fn relabel(ddl: &DdlContext, ty: DataType, old: &BaseType, new: &BaseType) -> Result<()> {
    let Some(id) = ty.enum_within().map(|user| user.id) else { return Ok(()) };
    let local = || -> Vec<String> {
        let catalog = ddl.catalog();
        let values = catalog.named_type(id).into_iter().flat_map(|it| it.description.values());
        values.map(|value| value.label.to_string()).collect()
    };
    let wanted: Vec<_> = labels(new).map(|(_, label)| label).collect();
    let is_in_line =
        || local().iter().filter(|label| wanted.contains(label)).eq(wanted.iter().copied());
    if is_in_line() {
        return Ok(());
    }
    let name = type_sql(ddl, id)?;
    let alter = |action: String| execute_sql(ddl, &format!("ALTER TYPE {name} {action}")).map(drop);
    let rename = |from: &str, to: &str| {
        alter(format!("RENAME VALUE {} TO {}", quote_literal(from), quote_literal(to)))
    };

    // Labels may have taken one another's names, so each goes by way of a name that none can have.
    let before = local();
    let new_label = |oid: &u32| labels(new).find(|it| it.0 == *oid).map(|it| &it.1);
    let renamed =
        labels(old).filter_map(|(oid, from)| Some((format!("\u{1}{oid}"), from, new_label(oid)?)));
    let mut renamed: Vec<_> =
        renamed.filter(|(_, from, to)| from != to && before.contains(from)).collect();
    let vacated: Vec<_> = renamed.iter().map(|(_, from, _)| *from).collect();
    renamed.retain(|(_, _, to)| !before.contains(to) || vacated.contains(to));
    renamed.iter().try_for_each(|(via, from, _)| rename(from, via))?;
    renamed.iter().try_for_each(|(via, _, to)| rename(via, to))?;

    let present = local();
    for (place, label) in wanted.iter().enumerate().filter(|(_, label)| !present.contains(label)) {
        let position = match (wanted[..place].last(), present.first()) {
            (Some(previous), _) => format!("AFTER {}", quote_literal(previous)),
            (None, Some(first)) => format!("BEFORE {}", quote_literal(first)),
            (None, None) => String::new(),
        };
        alter(format!("ADD VALUE {} {position}", quote_literal(label)))?;
    }
    if is_in_line() {
        return Ok(());
    }
    let error = sql_error!(
        DuplicateObject,
        "type {name} has its labels in another order than the upstream's"
    );
    Err(error.with_hint("Rename or drop the type here."))
}

fn labels(base: &BaseType) -> impl Iterator<Item = &(u32, String)> {
    base.labels.iter().flatten()
}

fn local_schema(ddl: &DdlContext, upstream: &str, home: TypeHome) -> Result<SchemaId> {
    if upstream == home.upstream {
        return Ok(home.local);
    }
    if ddl.catalog().schema_named(upstream).is_none() {
        execute_sql(ddl, &format!("CREATE SCHEMA {}", quote_identifier(upstream)))?;
    }
    super::names::existing_schema(ddl, upstream).map(|schema| schema.id)
}

fn type_sql(ddl: &DdlContext, id: TypeId) -> Result<String> {
    let catalog = ddl.catalog();
    let entry =
        catalog.named_type(id).ok_or_else(|| Error::internal("a column's type is missing"))?;
    Ok(name_sql(ddl, entry.schema, entry.name()))
}

fn name_sql(ddl: &DdlContext, schema: SchemaId, name: &str) -> String {
    let catalog = ddl.catalog();
    let schema = catalog.schema(schema).map_or("", |schema| &schema.name);
    format!("{}.{}", quote_identifier(schema), quote_identifier(name))
}
