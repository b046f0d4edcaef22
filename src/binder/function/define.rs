//! The binding that DDL needs: of a new function, and of the definitions that pin its body.

use std::mem;
use std::sync::Arc;

use sqlparser::ast;

use super::{BodyScope, Purpose};
use crate::binder::clause::Clause;
use crate::binder::state::Binder;
use crate::binder::stored::with_lowercase_types;
use crate::binder::{BindContext, ExpressionRole};
use crate::catalog::{Definition, FunctionBody, FunctionType, Relation, SqlFunction};
use crate::error::Result;
use crate::expr::{Expr, Param, polymorphic_types};
use crate::parser;
use crate::plan::ColumnId;

impl BindContext<'_> {
    /// Checks a function's body, and returns what its names resolve to.
    pub fn define_body(&self, function: &SqlFunction) -> Result<Definition> {
        let (sql, is_quoted) = match &function.body {
            FunctionBody::Quoted(sql) => (sql, true),
            FunctionBody::Standard { query, .. } => (&query.sql, false),
        };
        // The types in the body of a polymorphic function are known only at a call.
        if function.is_polymorphic() {
            super::body::parse_body(sql)?;
            return Ok(Definition::unresolved(sql.clone(), self.zone.clone()));
        }
        let types = |wanted: &[Param]| polymorphic_types(&[], &[], wanted);
        let inputs: Vec<_> = function.inputs().map(|it| it.ty.param(self.catalog)).collect();
        let args = types(&inputs)?.into_iter().map(Expr::null).collect();
        let mut binder = Binder::with_purpose(*self, Purpose::Define);
        let path = is_quoted.then(|| binder.path_for(function, self.search_path));
        binder.in_level(Clause::Select, |binder| {
            let mut call = binder.prepare(Arc::new(function.clone()), args, Vec::new(), &types)?;
            let scope = BodyScope { path, ..call.scope(&function.name) };
            Ok(binder.bind_body(&mut call, sql, scope)?.1)
        })
    }

    pub fn define_parameter_default(
        &self,
        expr: &ast::Expr,
        ty: FunctionType,
    ) -> Result<Definition> {
        let mut binder = Binder::with_purpose(*self, Purpose::Define);
        binder.parameter_default(expr, ty)?;
        let sql = with_lowercase_types(expr);
        let sql = binder.names.styled.unstyle(expr, sql, crate::parser::parse_expression)?;
        Ok(binder.names.into_definition(expr, sql, self.zone.unstyled()))
    }

    /// Returns a view's definition with all the bodies that it reaches pinned. Those that it has
    /// pinned before keep their meaning.
    pub fn pin_view(&self, definition: &Definition) -> Result<Definition> {
        if self.catalog.functions().next().is_none() {
            return Ok(definition.clone());
        }
        let query = parser::parse_query(&definition.sql)?;
        let (_, names) = Binder::run(*self, None, |binder| {
            binder.inlining.purpose = Purpose::Pin;
            binder.in_definition(definition, |binder| binder.whole_query(&query))
        })?;
        Ok(definition.clone().with_bodies(names.bodies))
    }

    /// Does the same for an expression over a row of `on`, and also returns the bound expression.
    pub fn pin_expression(
        &self,
        definition: &Definition,
        on: &Relation,
        role: ExpressionRole,
    ) -> Result<(Expr, Definition)> {
        let mut binder = Binder::with_purpose(*self, Purpose::Pin);
        let expr = parser::parse_expression(&definition.sql)?;
        let bound = binder.in_definition(definition, |binder| {
            binder.row_expression(&expr, on, definition.resolved_names.first(), role)
        })?;
        Ok((bound, definition.clone().with_bodies(mem::take(&mut binder.names.bodies))))
    }
}

impl<'a> Binder<'a> {
    pub fn with_purpose(context: BindContext<'a>, purpose: Purpose) -> Self {
        let mut binder = Self::new(context, None);
        binder.inlining.purpose = purpose;
        binder
    }

    /// A column's default for an INSERT or an UPDATE. Its functions may run queries.
    pub fn written_default(&mut self, table: &Relation, id: ColumnId) -> Result<Expr> {
        let column = table.column(id).filter(|column| !column.is_generated);
        let default = column.and_then(|column| column.default.as_ref());
        let Some(default) = default.filter(|it| it.functions().next().is_some()) else {
            return self.context.default(table, id);
        };
        let expr = parser::parse_expression(&default.sql)?;
        self.inlining.is_in_written_default = true;
        let value = self.in_definition(default, |binder| {
            binder.row_expression(&expr, table, None, ExpressionRole::Default(id))
        });
        self.inlining.is_in_written_default = false;
        value
    }
}
