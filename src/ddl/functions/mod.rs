//! SQL functions: finding them, and ALTER FUNCTION and COMMENT ON FUNCTION.

mod create;
mod drop;
mod options;
mod replace;

pub use drop::{FunctionRemoval, doom_functions, goes_whole};

use super::DdlContext;
use super::authorize::require_on_schema;
use super::names::{existing_schema, resolve_new_name};
use super::owner::{check_may_own_in, new_owner};
use super::role::existing_role;
use crate::catalog::{FunctionType, Privileges, SqlFunction};
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr::function_exists;
use crate::parser::{
    FunctionAction, FunctionChange, FunctionName, FunctionStatement, WrittenType, is_temporary_name,
};
use crate::system::{function_signature, function_type_name, is_built_in_function};

pub fn execute(ddl: &DdlContext, statement: &FunctionStatement) -> Result<()> {
    match &statement.action {
        FunctionAction::Create(create) => create::create_function(ddl, create),
        FunctionAction::Alter { function, change } => {
            alter(ddl, owned_function(ddl, function)?, change)
        }
        FunctionAction::Drop { functions, if_exists, cascade } => {
            drop::drop_functions(ddl, functions, *if_exists, *cascade)
        }
        FunctionAction::Comment { function, text } => {
            ddl.stage(SqlFunction { comment: text.clone(), ..owned_function(ddl, function)? });
            Ok(())
        }
    }
}

fn alter(ddl: &DdlContext, mut function: SqlFunction, change: &FunctionChange) -> Result<()> {
    match change {
        FunctionChange::Rename(name) => {
            require_on_schema(ddl, function.schema, Privileges::CREATE)?;
            function.name.clone_from(name);
            check_is_free(ddl, &function)?;
        }
        FunctionChange::SetSchema(schema) => {
            let name = [schema.clone(), function.name.clone()];
            if ddl.catalog().is_temporary(function.schema) || is_temporary_name(&name) {
                bail!(FeatureNotSupported, "cannot move objects into or out of temporary schemas");
            }
            let schema = resolve_new_name(ddl, &name)?.schema;
            if std::mem::replace(&mut function.schema, schema) != schema {
                check_is_free(ddl, &function)?;
            }
        }
        FunctionChange::OwnerTo(role) if existing_role(ddl, role)?.id == function.access.owner => {}
        FunctionChange::OwnerTo(role) => {
            function.access.set_owner(new_owner(ddl, role)?);
            check_may_own_in(ddl, function.schema, function.access.owner)?;
        }
        FunctionChange::Options(list) => {
            options::apply(ddl, &mut function, list)?;
            return replace::stage_version(ddl, function);
        }
    }
    ddl.stage(function);
    Ok(())
}

fn check_is_free(ddl: &DdlContext, function: &SqlFunction) -> Result<()> {
    let (catalog, inputs) = (ddl.catalog(), function.input_types());
    if catalog.function_with(function.schema, &function.name, &inputs).is_some() {
        let schema = catalog.schema(function.schema).map_or("", |schema| &schema.name);
        let signature = written_signature(ddl, &function.name, &inputs);
        bail!(DuplicateFunction, "function {signature} already exists in schema \"{schema}\"");
    }
    Ok(())
}

/// Fails with 42883 or 3F000 if there is no such function.
pub fn existing_function(ddl: &DdlContext, written: &FunctionName) -> Result<SqlFunction> {
    let FunctionName { name, inputs } = written;
    if let [.., schema, _] = &name[..] {
        require_on_schema(ddl, existing_schema(ddl, schema)?.id, Privileges::USAGE)?;
    }
    let resolve = |types: &Vec<WrittenType>| -> Result<Vec<FunctionType>> {
        types.iter().map(|ty| create::function_type(ddl, ty)).collect()
    };
    let (catalog, inputs) = (ddl.catalog(), inputs.as_ref().map(resolve).transpose()?);
    let mut found = ddl.binder(&catalog).find_functions(name);
    found.retain(|it| inputs.as_ref().is_none_or(|inputs| it.input_types() == *inputs));
    let whole = name.join(".");
    let Some(first) = found.first() else {
        let bare = whole.strip_prefix("pg_catalog.").unwrap_or(&whole);
        let is_built_in = |inputs: &Vec<_>| is_built_in_function(&catalog, bare, inputs);
        return Err(match &inputs {
            _ if inputs.as_ref().map_or(function_exists(bare), is_built_in) => {
                sql_error!(InsufficientPrivilege, "permission denied: {bare} is a system function")
            }
            Some(inputs) => {
                let signature = written_signature(ddl, &whole, inputs);
                sql_error!(UndefinedFunction, "function {signature} does not exist")
            }
            None => sql_error!(UndefinedFunction, "could not find a function named \"{whole}\""),
        });
    };
    if found.iter().any(|other| other.input_types() != first.input_types()) {
        let error = sql_error!(AmbiguousFunction, "function name \"{whole}\" is not unique");
        return Err(error.with_hint("Give the function's list of arguments."));
    }
    Ok(SqlFunction::clone(first))
}

fn owned_function(ddl: &DdlContext, written: &FunctionName) -> Result<SqlFunction> {
    let function = existing_function(ddl, written)?;
    require_ownership(ddl, &function).map(|()| function)
}

fn require_ownership(ddl: &DdlContext, function: &SqlFunction) -> Result<()> {
    ddl.with_authority(|user| {
        user.require_ownership(user.catalog.function(function.id).map_or(function, |it| it))
    })
}

fn written_signature(ddl: &DdlContext, name: &str, inputs: &[FunctionType]) -> String {
    let catalog = ddl.catalog();
    let types = inputs.iter().map(|ty| function_type_name(&ddl.binder(&catalog), *ty));
    format!("{name}({})", types.collect::<Vec<_>>().join(", "))
}

/// Names a function for a message: `function euros(bigint)`.
fn describe(ddl: &DdlContext, function: &SqlFunction) -> String {
    format!("function {}", function_signature(&ddl.binder(&ddl.catalog()), function))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::InvalidFunctionDefinition, message)
}
