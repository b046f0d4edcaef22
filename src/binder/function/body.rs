//! Binds a function's body, which sees nothing of the statement around it but its parameters.

use std::mem;
use std::rc::Rc;

use sqlparser::ast;

use super::{BodyScope, CallNeeds, Invocation, Shape};
use crate::binder::names::Names;
use crate::binder::query::{Output, Tail};
use crate::binder::state::Binder;
use crate::binder::variables::Rel;
use crate::binder::{refuse, with_stack};
use crate::catalog::{BodyKey, Definition, FunctionBody, RoleId};
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, ExprKind};
use crate::limits::{MAX_INLINED_CALLS, MAX_NESTED_FUNCTIONS};
use crate::parser::{self, Statement};
use crate::plan::Plan;
use crate::types::DataType;

const TEXT_BYTES_PER_NODE: usize = 16;

/// A bound body: its rows, and the value of each of the result's columns in such a row.
pub(super) struct Body {
    pub rows: Rel,
    pub values: Vec<Expr>,
}

/// Returns `None` for a body without a statement.
pub(super) fn parse_body(sql: &str) -> Result<Option<ast::Query>> {
    use ast::SetExpr::{Delete, Insert, Merge, Update};
    let mut statements = parser::parse(sql)?;
    refuse(statements.len() > 1, "more than one statement in a function")?;
    let Some(only) = statements.pop() else { return Ok(None) };
    let writes =
        |query: &ast::Query| matches!(*query.body, Insert(_) | Update(_) | Delete(_) | Merge(_));
    if let Statement::Sql(statement) = only.statement
        && let ast::Statement::Query(query) = *statement
        && !writes(&query)
        && !query.with.iter().flat_map(|with| &with.cte_tables).any(|cte| writes(&cte.query))
    {
        return Ok(Some(*query));
    }
    Err(Error::unsupported("a function that writes, or that runs anything but a query,"))
}

impl Binder<'_> {
    pub(super) fn count_call(&mut self, sql: &str) -> Result<()> {
        self.inlining.calls += 1;
        if self.inlining.calls > MAX_INLINED_CALLS {
            bail!(
                StatementTooComplex,
                "statement has more than {MAX_INLINED_CALLS} calls of SQL functions"
            );
        }
        self.grow(sql.len() / TEXT_BYTES_PER_NODE)
    }

    pub(super) fn body_of(&mut self, call: &mut Invocation) -> Result<Body> {
        let function = call.function.clone();
        let mut pinning = self.names.body.as_ref().map_or(Vec::new(), |it| it.pinning.clone());
        let stored = self.names.stored.iter().filter(|it| it.pins_any_body());
        pinning.extend(stored.cloned().map(Rc::new));
        let path = self.path_for(&function, &call.search_path);
        let key = BodyKey::new(function.id, &path.label);
        let pinned = pinning.iter().rev().find_map(|definition| definition.pinned_body(&key));
        let is_pinned = pinned.is_some();
        let (sql, qualifier, resolved, path) = match &function.body {
            FunctionBody::Quoted(sql) => (sql, &function.name, pinned, Some(path)),
            FunctionBody::Standard { query, qualifier, .. } => {
                let path = function.options.search_path().map(|_| path);
                (&query.sql, qualifier, Some((**query).clone()), path)
            }
        };
        let scope = BodyScope { resolved, path, pinning, ..call.scope(qualifier) };
        let (caller, is_looked_up) = (self.inlining.definer, self.names.resolved().is_none());
        match self.bind_body(call, sql, scope) {
            Ok((body, resolved)) => {
                let relations = resolved.resolved_names.iter().map(|it| (it.relation, it.needs));
                let needs = CallNeeds {
                    function: function.id,
                    caller,
                    is_looked_up,
                    reader: call.definer().or(caller),
                    relations: relations.collect(),
                };
                // What a materialized view has pinned is checked against the view's owner.
                if !is_pinned && !self.inlining.needs.contains(&needs) {
                    self.inlining.needs.push(needs);
                }
                self.names.bodies.add(&key, resolved);
                Ok(body)
            }
            Err(error) if self.inlining.purpose.forgives(&error) => {
                // A bare NULL would pass for the absence of a default.
                let unknown = |ty| Expr { kind: ExprKind::Coalesce(vec![Expr::null(ty)]), ty };
                let values = call.fields.iter().map(|field| unknown(field.ty)).collect();
                Ok(Body { rows: Rel::unit(), values })
            }
            Err(error) => Err(error),
        }
    }

    /// Also returns what the body's names resolved to.
    pub(super) fn bind_body(
        &mut self,
        call: &mut Invocation,
        sql: &str,
        scope: BodyScope,
    ) -> Result<(Body, Definition)> {
        let (id, name) = (call.function.id, call.function.name.clone());
        if self.inlining.stack.contains(&id) {
            let error = Error::unsupported(format_args!("the recursive function {name}"));
            return Err(error.with_hint("Use WITH RECURSIVE in the function's body."));
        }
        if self.inlining.stack.len() == MAX_NESTED_FUNCTIONS {
            bail!(
                StatementTooComplex,
                "functions are nested more than {MAX_NESTED_FUNCTIONS} deep"
            );
        }
        self.count_call(sql)?;
        let in_context = |error: Error| {
            let is_innermost = error.context.is_none();
            let error = error.without_position();
            if is_innermost {
                error.with_context(format!("SQL function \"{name}\""))
            } else {
                error
            }
        };
        let query = parse_body(sql).map_err(in_context)?;

        let zone = scope.resolved.as_ref().map_or(&self.zone, |it| &it.zone).clone();
        let outer_zone = mem::replace(&mut self.zone, zone.clone());
        let outer_names = mem::replace(&mut self.names, Names::of_body(scope));
        let (levels, ctes) = (mem::take(&mut self.levels), mem::take(&mut self.ctes));
        let (places, definer) = (mem::take(&mut self.field_places), self.inlining.definer);
        self.inlining.definer = call.definer().or(definer);
        self.inlining.stack.push(id);
        let body = with_stack(|| self.final_statement(call, query.as_ref()));
        self.inlining.stack.pop();
        (self.levels, self.ctes, self.zone) = (levels, ctes, outer_zone);
        (self.field_places, self.inlining.definer) = (places, definer);
        let mut names = mem::replace(&mut self.names, outer_names);

        self.names.bodies.merge(mem::take(&mut names.bodies));
        Ok((body.map_err(in_context)?, names.into_definition(&query, sql.to_owned(), zone)))
    }

    fn final_statement(
        &mut self,
        call: &mut Invocation,
        query: Option<&ast::Query>,
    ) -> Result<Body> {
        let returns_void =
            matches!(call.shape, Shape::Value { .. }) && call.fields[0].ty == DataType::Void;
        let Some(query) = query else {
            if returns_void {
                return Ok(Body { rows: Rel::unit(), values: vec![Expr::null(DataType::Void)] });
            }
            return Err(self
                .mismatch(call)
                .with_detail("Function's final statement must be SELECT."));
        };
        let output = self.open_query(query, Tail::default())?;
        let (rows, given) = self.body_columns(output)?;
        if returns_void && !matches!(&given[..], [(_, only)] if only.ty == DataType::Void) {
            let effects = given.into_iter().map(|(_, value)| value).collect();
            return Ok(Body { values: vec![self.discarding(rows, effects)?], rows: Rel::unit() });
        }
        Ok(Body { values: self.fit_result(call, given)?, rows })
    }

    /// The columns of a SELECT without FROM stay expressions, so that they can replace a call.
    fn body_columns(&mut self, mut output: Output) -> Result<(Rel, Vec<(String, Expr)>)> {
        let lifted = match &mut output.plan {
            Plan::Project { input, exprs } if **input == Plan::unit() => Some(mem::take(exprs)),
            _ => None,
        };
        let (rows, mut columns) = match lifted {
            Some(mut exprs) => {
                for expr in &mut exprs {
                    expr.rewrite(&mut |node| {
                        if let ExprKind::Outer(var) = node.kind {
                            node.kind = ExprKind::Column(var);
                        }
                    });
                }
                let names = output.columns.into_iter().map(|column| column.field.name);
                (Rel::unit(), names.zip(exprs).collect::<Vec<_>>())
            }
            None => {
                let (rows, targets) = self.reopen(output);
                (rows, targets.into_iter().map(|it| (it.name, it.value.expr)).collect())
            }
        };
        for (_, value) in columns.iter_mut().filter(|(_, it)| it.ty == DataType::Unknown) {
            *value = self.settle(value.clone().into())?;
        }
        Ok((rows, columns))
    }
}

impl Invocation {
    /// The scope of a body whose names are looked up in the statement's search path.
    pub(super) fn scope(&self, qualifier: &str) -> BodyScope {
        let names = self.function.inputs().map(|parameter| parameter.name.clone());
        BodyScope {
            qualifier: qualifier.to_owned(),
            parameters: names.zip(self.params.iter().copied()).collect(),
            resolved: None,
            path: None,
            pinning: Vec::new(),
        }
    }

    fn definer(&self) -> Option<RoleId> {
        self.function.options.is_security_definer.then_some(self.function.access.owner)
    }
}
