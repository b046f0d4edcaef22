//! Conversion between names and OIDs, for the `reg*` types and for SQL that is shown.

use super::pg_catalog::{procedures, roles, types};
use super::{RW_CATALOG, sql_functions};
use crate::binder::{BindContext, catalog_type};
use crate::catalog::{Catalog, Extension, FunctionId, OperatorClass, Relation, SchemaId};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::function_exists;
use crate::parser::{self, Name};
use crate::plan::RelationId;
use crate::types::{DataType, RegKind, Typmod, quote_identifier, split_names};

/// How a session would write the names of relations and types.
pub struct Names<'a> {
    pub catalog: &'a Catalog,
    pub search_path: Vec<SchemaId>,
}

impl<'a> Names<'a> {
    /// The path leaves out `rw_catalog`, whose views tools would otherwise list among the user's
    /// own.
    pub fn of(binder: &BindContext<'a>) -> Self {
        let path = binder.search_path;
        let search_path = path.strip_suffix(&[RW_CATALOG]).unwrap_or(path).to_vec();
        Self { catalog: binder.catalog, search_path }
    }

    /// Tells whether the relation's unqualified name finds it.
    pub fn is_visible(&self, relation: &Relation) -> bool {
        let holds =
            |schema: &&SchemaId| self.catalog.relation_named(**schema, &relation.name).is_some();
        self.search_path.iter().find(holds) == Some(&relation.schema)
    }

    pub fn shortest(&self, relation: &Relation) -> String {
        match self.is_visible(relation) {
            true => quote_identifier(&relation.name).into(),
            false => qualified_name(self.catalog, relation),
        }
    }

    /// Writes the name of an extension's function, type or operator class.
    pub fn of_member(&self, extension: Extension, name: &str) -> String {
        let home = self.catalog.extension_schema(extension);
        let hidden =
            home.filter(|it| *it != SchemaId::PG_CATALOG && !self.search_path.contains(it));
        match hidden.and_then(|schema| self.catalog.schema(schema)) {
            Some(schema) => {
                format!("{}.{}", quote_identifier(&schema.name), quote_identifier(name))
            }
            None => quote_identifier(name).into(),
        }
    }

    /// Tells whether the type's unqualified name finds it.
    pub fn is_type_visible(&self, ty: DataType) -> bool {
        let Some(user) = ty.user_type() else { return true };
        let found = self.search_path.iter().find_map(|it| self.catalog.type_named(*it, &user.name));
        catalog_type(&user.name).is_none() && found.is_some_and(|found| found.id() == user.id)
    }

    /// Writes a type as `format_type` does.
    pub fn of_type(&self, ty: DataType, typmod: Typmod) -> String {
        let entry = ty.user_type().and_then(|user| self.catalog.named_type(user.id));
        match entry.and_then(|entry| self.catalog.schema(entry.schema)) {
            Some(schema) if !self.is_type_visible(ty) => {
                format!("{}.{ty}", quote_identifier(&schema.name))
            }
            _ => typmod.format(ty),
        }
    }
}

pub fn type_name(binder: &BindContext, ty: DataType) -> String {
    Names::of(binder).of_type(ty, Typmod::NONE)
}

pub fn qualified_name(catalog: &Catalog, relation: &Relation) -> String {
    let schema = catalog.schema(relation.schema).map_or("", |schema| &schema.name);
    format!("{}.{}", quote_identifier(schema), quote_identifier(&relation.name))
}

pub fn object_id(binder: &BindContext, kind: RegKind, text: &str) -> Result<u32> {
    match kind {
        RegKind::Class => Ok(binder.relation(&parse_name(text)?)?.id.0),
        RegKind::Type => type_id(binder, text),
        RegKind::Namespace => {
            let name = parse_name(text)?.join(".");
            match binder.catalog.schema_named(&name) {
                Some(schema) => Ok(schema.id.0),
                None => bail!(InvalidSchemaName, "schema \"{name}\" does not exist"),
            }
        }
        RegKind::Role => {
            let name = parse_name(text)?.join(".");
            let id = roles::id_of(binder.catalog, &name);
            id.ok_or_else(|| sql_error!(UndefinedObject, "role \"{name}\" does not exist"))
        }
        RegKind::Proc => procedure_id(binder, text, text, None),
        RegKind::Procedure => {
            let (name, params) = signature(binder, text)?;
            procedure_id(binder, text, name, Some(&params))
        }
        RegKind::Oper => {
            let name = text.trim().trim_start_matches("pg_catalog.");
            let mut found = procedures::all_operators().filter(|(_, it)| it.name == name);
            match (found.next(), found.next()) {
                (Some((only, _)), None) => Ok(only),
                (Some(_), _) => bail!(AmbiguousFunction, "more than one operator named {text}"),
                (None, _) => bail!(UndefinedFunction, "operator does not exist: {text}"),
            }
        }
        RegKind::Operator => {
            let (name, params) = signature(binder, text)?;
            let found = procedures::all_operators().find(|(_, operator)| {
                operator.name == name.trim().trim_start_matches("pg_catalog.")
                    && operator.params.iter().map(|it| it.oid()).eq(params.iter().copied())
            });
            let missing = || sql_error!(UndefinedFunction, "operator does not exist: {text}");
            Ok(found.ok_or_else(missing)?.0)
        }
    }
}

/// Parses `name(type, …)`. The missing operand of a prefix operator is written NONE.
fn signature<'t>(binder: &BindContext, text: &'t str) -> Result<(&'t str, Vec<u32>)> {
    let call = text.trim_end().strip_suffix(')').and_then(|call| call.split_once('('));
    let Some((name, list)) = call else {
        bail!(InvalidTextRepresentation, "expected a left parenthesis");
    };
    let params = list.split(',').map(str::trim);
    let params = params.filter(|ty| !ty.is_empty() && !ty.eq_ignore_ascii_case("none"));
    let is_row = |ty| parse_name(ty).is_ok_and(|name| binder.relation(&name).is_ok());
    let id = |ty| match type_id(binder, ty) {
        Err(_) if is_row(ty) => Ok(DataType::Record.oid()),
        found => found,
    };
    Ok((name, params.map(id).collect::<Result<_>>()?))
}

fn type_id(binder: &BindContext, text: &str) -> Result<u32> {
    match types::abstract_named(text.trim()) {
        Some(oid) => Ok(oid),
        None => Ok(binder.bind_type(&parser::parse_type(text)?)?.0.oid()),
    }
}

fn procedure_id(
    binder: &BindContext,
    text: &str,
    name: &str,
    params: Option<&[u32]>,
) -> Result<u32> {
    let users = sql_functions::matching(binder, name, params)?;
    let name = parse_name(name)?.join(".");
    let name = name.strip_prefix("pg_catalog.").unwrap_or(&name);
    let found = procedures::all().iter().filter(|procedure| {
        procedure.name == name && params.is_none_or(|params| params == procedure.param_oids())
    });
    let members = procedures::members(binder.catalog).filter(|(of, member)| {
        let qualified =
            || Some(format!("{}.{}", binder.catalog.schema(of.schema)?.name, member.name));
        let is_visible = binder.search_path.contains(&of.schema) && !function_exists(name);
        (is_visible && member.name == name || qualified().as_deref() == Some(name))
            && params.is_none_or(|params| params == member.param_oids())
    });
    let found = found.chain(members.map(|(_, member)| member));
    let mut found = found.map(|procedure| procedure.oid).chain(users);
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => bail!(AmbiguousFunction, "more than one function named \"{text}\""),
        (None, _) => bail!(UndefinedFunction, "function \"{text}\" does not exist"),
    }
}

/// Returns an object's name, with its schema only if the search path would not find it.
pub fn object_name(binder: &BindContext, kind: RegKind, oid: u32) -> Option<String> {
    let catalog = binder.catalog;
    Some(match kind {
        RegKind::Class => Names::of(binder).shortest(catalog.relation(RelationId(oid))?),
        RegKind::Type if let Some(ty) = catalog.data_type(oid) => type_name(binder, ty),
        RegKind::Type => types::name_of(oid)?,
        RegKind::Namespace => quote_identifier(&catalog.schema(SchemaId(oid))?.name).into(),
        RegKind::Role => quote_identifier(&roles::name_of(catalog, oid)?).into(),
        RegKind::Proc if let Some(function) = catalog.function(FunctionId(oid)) => {
            let is_unique = binder.find_functions(std::slice::from_ref(&function.name)).len() == 1;
            let names = Names::of(binder);
            if is_unique { names.of_function(function) } else { names.qualified_function(function) }
        }
        RegKind::Procedure if let Some(function) = catalog.function(FunctionId(oid)) => {
            Names::of(binder).signature_of(function)
        }
        RegKind::Proc => quote_identifier(&procedures::find(oid)?.name).into(),
        RegKind::Procedure => {
            let procedure = procedures::find(oid)?;
            let params: Vec<_> =
                procedure.param_oids().into_iter().filter_map(types::name_of).collect();
            format!("{}({})", quote_identifier(&procedure.name), params.join(","))
        }
        RegKind::Oper => procedures::all_operators().find(|(id, _)| *id == oid)?.1.name.into(),
        RegKind::Operator => {
            let (_, operator) = procedures::all_operators().find(|(id, _)| *id == oid)?;
            let (right, left) = operator.params.split_last()?;
            let left = left.first().map_or("NONE".into(), ToString::to_string);
            format!("{}({left},{right})", operator.name)
        }
    })
}

/// `class` is the table of the catalog that lists the object.
pub(super) fn describe_object(
    binder: &BindContext,
    class: u32,
    oid: u32,
    column: i32,
) -> Result<Option<String>> {
    let catalog = binder.catalog;
    let relation = catalog.relation(RelationId(oid));
    let (noun, kind) = match catalog.relation(RelationId(class)).map_or("", |it| &it.name) {
        "pg_class" => (relation.map_or("", |it| it.noun()), RegKind::Class),
        "pg_namespace" => ("schema", RegKind::Namespace),
        "pg_authid" => ("role", RegKind::Role),
        "pg_type" => ("type", RegKind::Type),
        "pg_proc" => ("function", RegKind::Procedure),
        "pg_operator" => ("operator", RegKind::Operator),
        "pg_extension" => {
            let installed = catalog.extensions().find(|it| it.id.0 == oid);
            return Ok(installed.map(|it| format!("extension {}", it.extension.name())));
        }
        table @ ("pg_opclass" | "pg_opfamily") => {
            let noun = if table == "pg_opclass" { "class" } else { "family" };
            return Ok(OperatorClass::all().iter().find(|it| it.oid == oid).map(|it| {
                format!("operator {noun} {} for access method {}", it.name, it.method.name())
            }));
        }
        _ => return Err(Error::unsupported(format!("describing an object of class {class}"))),
    };
    let whole = object_name(binder, kind, oid).map(|name| format!("{noun} {name}"));
    if column == 0 {
        return Ok(whole);
    }
    let place = usize::try_from(column).ok().map(|number| number - 1);
    let column = relation.zip(place).and_then(|(relation, place)| relation.columns.get(place));
    Ok(column.zip(whole).map(|(column, whole)| format!("column {} of {whole}", column.name)))
}

pub(super) fn parse_name(text: &str) -> Result<Name> {
    let name = split_names(text, '.').filter(|parts| !parts.is_empty());
    name.ok_or_else(|| sql_error!(InvalidName, "invalid name syntax"))
}
