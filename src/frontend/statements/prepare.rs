//! PREPARE, EXECUTE and DEALLOCATE. They share their names with the protocol's statements.

use std::rc::Rc;

use sqlparser::ast;

use super::{Outcome, Request};
use crate::error::{Error, Result, bail, sql_error};
use crate::frontend::context::StatementEnv;
use crate::frontend::session::{Prepared, Session};
use crate::parser::{Parsed, Statement};

pub fn prepare(
    session: &mut Session,
    request: &Request,
    name: &str,
    types: &[ast::DataType],
    parsed: &Parsed,
) -> Result<&'static str> {
    if !matches!(parsed.statement, Statement::Sql(_)) {
        bail!(SyntaxError, "only SELECT, INSERT, UPDATE and DELETE can be prepared");
    }
    let context = &request.env.context;
    let types =
        context.bind(|binder| types.iter().map(|ty| Ok(binder.bind_type(ty)?.0)).collect())?;
    let sql = request.prepared.sql.clone();
    let prepared = Prepared::new(context, Some(parsed.clone()), sql, types)?;
    session.statements.add(name, prepared, &session.text, true)?;
    Ok("PREPARE")
}

pub fn execute(
    session: &mut Session,
    request: &Request,
    name: &str,
    arguments: &[ast::Expr],
) -> Result<Outcome> {
    let (prepared, env) = apply(session, &request.env, name, arguments)?;
    // A statement that the Parse message prepared could be an EXECUTE of itself.
    if matches!(prepared.statement(), None | Some(Statement::Execute { .. })) {
        return Err(Error::unsupported("EXECUTE of this kind of statement"));
    }
    let request = Request { prepared: &prepared, env, round_trip: request.round_trip };
    super::run(session, request).map_err(Error::without_position)
}

/// Finds a statement, and evaluates the arguments for it.
pub fn apply(
    session: &Session,
    env: &StatementEnv,
    name: &str,
    arguments: &[ast::Expr],
) -> Result<(Rc<Prepared>, Rc<StatementEnv>)> {
    let prepared = session.statements.get(name)?;
    let (types, given) = (prepared.parameters(), arguments.len());
    if types.len() != given {
        let error =
            sql_error!(SyntaxError, "wrong number of parameters for prepared statement \"{name}\"");
        let detail = format!("Expected {} parameters but got {given}.", types.len());
        return Err(error.with_detail(detail));
    }
    let values = env.context.look_up(|binder| {
        let value = |(argument, ty): (_, &_)| binder.bind_constant(argument, *ty)?.eval(&[], env);
        arguments.iter().zip(types).map(value).collect()
    })?;
    Ok((prepared, env.context.clone().env(values)))
}

/// Without a name, this deallocates every named statement.
pub fn deallocate(session: &mut Session, name: Option<&str>) -> Result<&'static str> {
    let Some(name) = name else {
        session.statements.close_named();
        return Ok("DEALLOCATE ALL");
    };
    session.statements.get(name)?;
    session.statements.close(name);
    Ok("DEALLOCATE")
}
