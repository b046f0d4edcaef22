//! CREATE [OR REPLACE] FUNCTION.

use sqlparser::ast;

use super::{describe, invalid, options, replace, require_ownership};
use crate::catalog::{
    Definition, FunctionBody, FunctionId, FunctionType, ObjectClass, Parameter, Privileges,
    RelationKind, SqlFunction,
};
use crate::ddl::DdlContext;
use crate::ddl::authorize::require_on_schema;
use crate::ddl::grant::new_access;
use crate::ddl::names::{column_of, resolve_new_name};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::expr::{FunctionOptions, Param, ParameterMode};
use crate::limits::{MAX_ARGUMENTS, MAX_TARGETS};
use crate::parser::{CreateFunction, ParameterDefinition, WrittenBody, WrittenType, name_parts};
use crate::system::function_type_name;
use crate::types::DataType;

pub fn create_function(ddl: &DdlContext, statement: &CreateFunction) -> Result<()> {
    let CreateFunction { name, or_replace, parameters, returns, returns_set, options, .. } =
        statement;
    let new_name = resolve_new_name(ddl, name)?;
    check_language(statement)?;
    let parameters = define_parameters(ddl, parameters)?;
    let mut function = SqlFunction {
        id: FunctionId(ddl.host.new_id()?),
        schema: new_name.schema,
        access: new_access(ddl, ddl.roles.current, Some(new_name.schema), ObjectClass::Function),
        comment: None,
        returns: result_type(ddl, &parameters, returns.as_ref())?,
        returns_set: *returns_set,
        parameters,
        body: unresolved_body(ddl, statement.body.as_ref(), &new_name.name)?,
        name: new_name.name,
        options: FunctionOptions::default(),
    };
    options::apply(ddl, &mut function, options)?;
    check_polymorphic(&function)?;

    let catalog = ddl.catalog();
    let old = catalog.function_with(function.schema, &function.name, &function.input_types());
    if let Some(old) = old {
        if !or_replace {
            let name = &function.name;
            bail!(DuplicateFunction, "function \"{name}\" already exists with same argument types");
        }
        require_ownership(ddl, old)?;
        check_keeps_signature(old, &function)
            .map_err(|error| error.with_hint(format!("First drop {}.", describe(ddl, old))))?;
        (function.id, function.access) = (old.id, old.access.clone());
        function.comment.clone_from(&old.comment);
    }
    check_body(ddl, &mut function)?;
    replace::stage_version(ddl, function)
}

fn check_language(statement: &CreateFunction) -> Result<()> {
    let is_standard =
        matches!(statement.body, Some(WrittenBody::Return(_) | WrittenBody::Atomic(_)));
    match statement.language.as_deref() {
        Some("sql") => Ok(()),
        None if is_standard => Ok(()),
        None => Err(invalid("no language specified")),
        Some(other) if other.starts_with("pl") || ["c", "internal"].contains(&other) => {
            let error = Error::unsupported(format_args!("a function in the language {other}"));
            Err(error.with_hint("Only functions in LANGUAGE sql can be created."))
        }
        Some(other) => bail!(UndefinedObject, "language \"{other}\" does not exist"),
    }
}

/// A type modifier, such as the length of a `varchar`, means nothing here.
pub(super) fn function_type(ddl: &DdlContext, written: &WrittenType) -> Result<FunctionType> {
    let catalog = ddl.catalog();
    let binder = ddl.binder(&catalog);
    let written = match written {
        WrittenType::Named(written) => written,
        WrittenType::OfColumn(name) => {
            let [table @ .., _, column] = &name[..] else {
                bail!(SyntaxError, "improper %TYPE reference (too few dotted names)");
            };
            let table = binder.relation(&name[..=table.len()])?;
            let ty = table.columns[usize::from(column_of(&table, column)?.0)].ty;
            let name = name.join(".");
            ddl.notice(sql_error!(
                SuccessfulCompletion,
                "type reference {name}%TYPE converted to {ty}"
            ));
            return Ok(FunctionType::Value(ty));
        }
    };
    let text = written.to_string().to_ascii_lowercase();
    let text = text.strip_prefix("pg_catalog.").unwrap_or(&text);
    match Param::POLYMORPHIC.into_iter().find(|param| param.to_string() == text) {
        Some(Param::Any) => {
            return Err(invalid("SQL functions cannot take or return type \"any\""));
        }
        Some(param) => return Ok(FunctionType::Polymorphic(param.oid())),
        None if DataType::VALUELESS.iter().any(|(_, name)| *name == text) => {
            return Err(invalid(format!("SQL functions cannot take or return type {text}")));
        }
        None => {}
    }
    let error = match binder.bind_type(written) {
        Ok((ty, _)) => return Ok(FunctionType::Value(ty)),
        Err(error) => error,
    };
    let ast::DataType::Custom(name, _) = written else { return Err(error) };
    let relation = binder.find_relation(&name_parts(name)?)?;
    let relation = relation.filter(|it| {
        it.as_table().is_some() || it.query().is_some() || it.kind == RelationKind::System
    });
    relation.map(|relation| FunctionType::Row(relation.id)).ok_or(error)
}

fn define_parameters(ddl: &DdlContext, written: &[ParameterDefinition]) -> Result<Vec<Parameter>> {
    if written.iter().filter(|it| it.mode.is_input()).count() > MAX_ARGUMENTS {
        bail!(TooManyArguments, "functions cannot have more than {MAX_ARGUMENTS} arguments");
    }
    if written.iter().filter(|it| it.mode.is_output()).count() > MAX_TARGETS {
        bail!(TooManyColumns, "functions cannot return more than {MAX_TARGETS} columns");
    }
    let (catalog, mut parameters) = (ddl.catalog(), Vec::<Parameter>::new());
    for ParameterDefinition { name, mode, ty, default } in written {
        let ty = function_type(ddl, ty)?;
        let param = ty.param(&catalog);
        let clashes = |other: &Parameter| {
            other.name == *name
                && (other.mode.is_input() && mode.is_input()
                    || other.mode.is_output() && mode.is_output())
        };
        if let Some(name) = name.as_ref().filter(|_| parameters.iter().any(clashes)) {
            return Err(invalid(format!("parameter name \"{name}\" used more than once")));
        }
        let is_array = matches!(param, Param::AnyArray | Param::AnyCompatibleArray)
            || matches!(param, Param::Exact(ty) if ty.is_array());
        let is_pseudo = matches!(
            ty,
            FunctionType::Value(DataType::Record | DataType::Void | DataType::Unknown)
        );
        let flaws = [
            (
                mode.is_input() && parameters.iter().any(|it| it.mode == ParameterMode::Variadic),
                "VARIADIC parameter must be the last input parameter",
            ),
            (*mode == ParameterMode::Variadic && !is_array, "VARIADIC parameter must be an array"),
            (mode.is_input() && is_pseudo, "SQL functions cannot have arguments of a pseudo-type"),
            (
                !mode.is_input() && default.is_some(),
                "only input parameters can have default values",
            ),
            (
                mode.is_input()
                    && default.is_none()
                    && parameters.iter().any(|it| it.default.is_some()),
                "input parameters after one with a default value must also have defaults",
            ),
        ];
        if let Some((_, flaw)) = flaws.into_iter().find(|flaw| flaw.0) {
            return Err(invalid(flaw));
        }
        let default =
            default.as_ref().map(|it| ddl.binder(&catalog).define_parameter_default(it, ty));
        parameters.push(Parameter {
            name: name.clone(),
            mode: *mode,
            ty,
            default: default.transpose()?,
        });
    }
    Ok(parameters)
}

fn result_type(
    ddl: &DdlContext,
    parameters: &[Parameter],
    written: Option<&WrittenType>,
) -> Result<FunctionType> {
    let outputs: Vec<_> = parameters.iter().filter(|it| it.mode.is_output()).collect();
    let implied = match outputs[..] {
        [] => None,
        [only] => Some(only.ty),
        _ => Some(FunctionType::Value(DataType::Record)),
    };
    match (written.map(|ty| function_type(ddl, ty)).transpose()?, implied) {
        (Some(written), Some(implied)) if written != implied => {
            let ty = function_type_name(&ddl.binder(&ddl.catalog()), implied);
            Err(invalid(format!("function result type must be {ty} because of OUT parameters")))
        }
        (Some(FunctionType::Value(DataType::Unknown)), _) => {
            Err(invalid("SQL functions cannot return type unknown"))
        }
        (written, implied) => {
            written.or(implied).ok_or_else(|| invalid("function result type must be specified"))
        }
    }
}

/// A polymorphic result needs an input of the same family to take its type from.
fn check_polymorphic(function: &SqlFunction) -> Result<()> {
    let is_compatible =
        |oid| [Param::AnyCompatible, Param::AnyCompatibleArray].iter().any(|it| it.oid() == oid);
    let family = |ty| match ty {
        FunctionType::Polymorphic(oid) => Some(is_compatible(oid)),
        _ => None,
    };
    let mut results =
        function.outputs().map(|it| it.ty).chain([function.returns]).filter_map(family);
    if !results.all(|result| function.inputs().any(|input| family(input.ty) == Some(result))) {
        let error = invalid("cannot determine result data type");
        return Err(
            error.with_detail("A polymorphic result needs a polymorphic input of its family.")
        );
    }
    if function.is_polymorphic() && matches!(function.body, FunctionBody::Standard { .. }) {
        return Err(invalid(
            "SQL function with unquoted function body cannot have polymorphic arguments",
        ));
    }
    Ok(())
}

fn unresolved_body(
    ddl: &DdlContext,
    body: Option<&WrittenBody>,
    name: &str,
) -> Result<FunctionBody> {
    let (sql, is_return) = match body {
        None => return Err(invalid("no function body specified")),
        Some(WrittenBody::Quoted(sql)) => return Ok(FunctionBody::Quoted(sql.clone())),
        Some(WrittenBody::Return(expr)) => (format!("SELECT {expr}"), true),
        Some(WrittenBody::Atomic(statements)) => {
            refuse(statements.len() != 1, "BEGIN ATOMIC with other than one statement")?;
            (statements.concat(), false)
        }
    };
    let query = Definition::unresolved(sql, ddl.env.time_zone().clone());
    Ok(FunctionBody::Standard { query: query.into(), is_return, qualifier: name.to_owned() })
}

/// Checks the body, and resolves its names for good unless it is quoted.
fn check_body(ddl: &DdlContext, function: &mut SqlFunction) -> Result<()> {
    if matches!(function.body, FunctionBody::Quoted(_)) {
        // A dump turns this off, because it creates a function before the tables that it reads.
        if ddl.env.session()?.setting("check_function_bodies")? != "off" {
            let catalog = ddl.catalog().with([&function.clone().into()]);
            ddl.binder(&catalog).define_body(function)?;
        }
        return Ok(());
    }
    let resolved = ddl.binder(&ddl.catalog()).define_body(function)?;
    for name in &resolved.resolved_names {
        require_on_schema(ddl, ddl.relation(name.relation)?.schema, Privileges::USAGE)?;
    }
    if let FunctionBody::Standard { query, .. } = &mut function.body {
        **query = resolved;
    }
    Ok(())
}

/// Stored calls rely on the result, on the parameters' names and on their having defaults.
fn check_keeps_signature(old: &SqlFunction, new: &SqlFunction) -> Result<()> {
    let result = |function: &SqlFunction| {
        let columns: Vec<_> = function.outputs().map(|it| (it.name.clone(), it.ty)).collect();
        (function.returns, function.returns_set, Some(columns).filter(|it| it.len() > 1))
    };
    if result(old) != result(new) {
        return Err(invalid("cannot change return type of existing function"));
    }
    for (old, new) in old.inputs().zip(new.inputs()) {
        if let Some(name) = old.name.as_ref().filter(|_| old.name != new.name) {
            return Err(invalid(format!("cannot change name of input parameter \"{name}\"")));
        }
        if old.default.is_some() && new.default.is_none() {
            return Err(invalid("cannot remove parameter defaults from existing function"));
        }
    }
    Ok(())
}
