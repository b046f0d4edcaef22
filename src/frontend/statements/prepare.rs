//! PREPARE, EXECUTE and DEALLOCATE. They share their names with the protocol's statements.

use std::rc::Rc;

use sqlparser::ast;

use super::{Outcome, Request, is_query};
use crate::error::{Error, Result, bail, sql_error};
use crate::frontend::session::{Prepared, Session, StatementEnv};
use crate::parser::{Parsed, Statement};

impl Session {
    pub(super) fn prepare_by_sql(
        &mut self,
        request: &Request,
        name: &str,
        types: &[ast::DataType],
        parsed: &Parsed,
    ) -> Result<&'static str> {
        if !matches!(&parsed.statement, Statement::Sql(sql) if is_query(sql)) {
            bail!(SyntaxError, "only SELECT, INSERT, UPDATE and DELETE can be prepared");
        }
        let context = &request.env.context;
        let types =
            context.bind(|binder| types.iter().map(|ty| Ok(binder.bind_type(ty)?.0)).collect())?;
        let sql = request.prepared.sql.clone();
        self.add_statement(name, Prepared::new(context, Some(parsed.clone()), sql, types)?, true)?;
        Ok("PREPARE")
    }

    pub(super) fn execute_by_sql(
        &mut self,
        request: &Request,
        name: &str,
        arguments: &[ast::Expr],
    ) -> Result<Outcome> {
        let (prepared, env) = self.apply(&request.env, name, arguments)?;
        // One that the protocol prepared could be an EXECUTE of itself.
        if matches!(prepared.statement(), None | Some(Statement::Execute { .. })) {
            return Err(Error::unsupported("EXECUTE of this kind of statement"));
        }
        let request = Request { prepared: &prepared, env, place: request.place };
        self.run(request).map_err(Error::without_position)
    }

    /// Finds a statement, and evaluates the arguments for it.
    pub(super) fn apply(
        &self,
        env: &StatementEnv,
        name: &str,
        arguments: &[ast::Expr],
    ) -> Result<(Rc<Prepared>, Rc<StatementEnv>)> {
        let prepared = self.statement(name)?;
        let (types, given) = (prepared.parameters(), arguments.len());
        if types.len() != given {
            let error = sql_error!(
                SyntaxError,
                "wrong number of parameters for prepared statement \"{name}\""
            );
            let detail = format!("Expected {} parameters but got {given}.", types.len());
            return Err(error.with_detail(detail));
        }
        let values = env.context.look_up(|binder| {
            let value =
                |(argument, ty): (_, &_)| binder.bind_constant(argument, *ty)?.eval(&[], env);
            arguments.iter().zip(types).map(value).collect()
        })?;
        Ok((prepared, env.context.clone().env(values)))
    }

    /// No name deallocates them all.
    pub(super) fn deallocate(&mut self, name: Option<&str>) -> Result<&'static str> {
        let Some(name) = name else {
            self.close_named_statements();
            return Ok("DEALLOCATE ALL");
        };
        self.statement(name)?;
        self.close_statement(name);
        Ok("DEALLOCATE")
    }
}
