//! Queries: their bodies, and the clauses that any body may have around it.

mod from;
mod grouping;
mod join;
mod locking;
mod ordering;
mod select;
mod set_operation;
mod stages;
mod table_function;
mod time_window;
mod traversal;
mod values;
mod with;

use sqlparser::ast;

pub use from::table_name;
pub use ordering::{check_equality, check_order, sort_order};
pub use values::{check_length, plain_values, rows_of};
pub use with::Cte;

use super::coerce::Operand;
use super::expression::Target;
use super::position::At;
use super::state::{Binder, Root};
use super::variables::{Field, Rel};
use super::{Command, refuse, with_stack};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::Expr;
use crate::parser::TraversalClauses;
use crate::plan::{Plan, as_column};
use crate::types::DataType;
use locking::Locking;

/// A bound query.
pub struct Output {
    pub plan: Plan,
    pub columns: Vec<OutputField>,
}

pub struct OutputField {
    pub field: Field,
    pub at: At,
    /// The literal or parameter of a column that a UNION or an INSERT has yet to give a type.
    pub untyped: Option<Expr>,
}

/// The clauses that follow a query's body, such as ORDER BY and LIMIT. In `(SELECT ...) LIMIT 1`
/// they apply as if they were inside the parentheses.
#[derive(Clone, Default)]
pub struct Tail<'s> {
    order_by: &'s [ast::OrderByExpr],
    limit: Option<&'s ast::Expr>,
    offset: Option<&'s ast::Expr>,
    fetch: Option<&'s ast::Fetch>,
    locks: Vec<Locking>,
    /// The entry of WITH RECURSIVE that this query defines.
    defines: Option<usize>,
    /// The SEARCH and CYCLE clauses of that entry.
    traversal: Option<&'s TraversalClauses<'s>>,
    /// The entry with such clauses whose recursive term this query is.
    step_of: Option<usize>,
}

impl<'s> Tail<'s> {
    fn has_limit(&self) -> bool {
        self.limit.is_some() || self.fetch.is_some()
    }

    fn is_empty(&self) -> bool {
        self.order_by.is_empty() && !self.has_limit() && self.offset.is_none()
    }

    fn with_clauses_of(mut self, query: &'s ast::Query) -> Result<Self> {
        let ast::Query {
            with: _,
            body: _,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let is_foreign = for_clause.is_some() || settings.is_some() || format_clause.is_some();
        refuse(is_foreign || !pipe_operators.is_empty(), "this clause of a query")?;
        match order_by {
            None => {}
            Some(_) if !self.order_by.is_empty() => return Err(repeated("ORDER BY")),
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), interpolate: None }) => {
                self.order_by = keys;
            }
            Some(other) => return Err(Error::unsupported(other)),
        }
        let (limit, offset) = match limit_clause {
            None => (None, None),
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse(!limit_by.is_empty(), "LIMIT BY")?;
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
            Some(ast::LimitClause::OffsetCommaLimit { offset: _, limit: _ }) => {
                bail!(SyntaxError, "LIMIT #,# syntax is not supported")
            }
        };
        let has_two_counts = limit.is_some() && fetch.iter().any(|it| it.quantity.is_some());
        if has_two_counts || self.has_limit() && (limit.is_some() || fetch.is_some()) {
            return Err(repeated("LIMIT"));
        }
        if self.offset.is_some() && offset.is_some() {
            return Err(repeated("OFFSET"));
        }
        (self.limit, self.offset) = (self.limit.or(limit), self.offset.or(offset));
        self.fetch = self.fetch.or(fetch.as_ref());
        for lock in locks {
            self.locks.push(Locking::new(lock)?);
        }
        Ok(self)
    }
}

fn repeated(clause: &str) -> Error {
    sql_error!(SyntaxError, "multiple {clause} clauses not allowed")
}

impl Output {
    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| column.field.clone()).collect()
    }
}

impl Binder<'_> {
    /// A statement that sqlparser takes for a query. After WITH it may be a write.
    pub fn whole_query(&mut self, query: &ast::Query) -> Result<Root> {
        self.top_query(query, true)
    }

    fn top_query(&mut self, query: &ast::Query, is_statement: bool) -> Result<Root> {
        let tail = Tail::default().with_clauses_of(query)?;
        self.with_queries(query.with.as_ref(), is_statement, |binder| match written(query) {
            Some(_) if !tail.is_empty() || !tail.locks.is_empty() => {
                Err(Error::unsupported("ORDER BY, LIMIT or FOR UPDATE on a write"))
            }
            Some(statement) => binder.write(statement),
            None => {
                let output = binder.body(&query.body, tail)?;
                Ok(Root {
                    command: Command::Select,
                    output: binder.typed(output)?,
                    gives_rows: true,
                })
            }
        })
    }

    pub fn query(&mut self, query: &ast::Query) -> Result<Output> {
        let output = self.open_query(query, Tail::default())?;
        self.typed(output)
    }

    /// Binds a query, but leaves its untyped literals and parameters for the caller to give a type.
    pub fn open_query(&mut self, query: &ast::Query, outer: Tail) -> Result<Output> {
        let tail = outer.with_clauses_of(query)?;
        self.with_queries(query.with.as_ref(), false, |binder| binder.body(&query.body, tail))
    }

    fn body(&mut self, body: &ast::SetExpr, tail: Tail) -> Result<Output> {
        with_stack(|| match body {
            ast::SetExpr::Select(select) => self.select(select, &tail),
            ast::SetExpr::Query(query) => self.open_query(query, tail),
            ast::SetExpr::Values(values) => {
                locking::forbid(&tail.locks, "VALUES")?;
                let output = self.values(values)?;
                self.with_tail(output, &tail, true)
            }
            ast::SetExpr::SetOperation { left, op, set_quantifier, right } => {
                locking::forbid(&tail.locks, "UNION/INTERSECT/EXCEPT")?;
                let output = self.set_operation(left, op, set_quantifier, right, &tail)?;
                self.with_tail(output, &tail, false)
            }
            ast::SetExpr::Insert(_)
            | ast::SetExpr::Update(_)
            | ast::SetExpr::Delete(_)
            | ast::SetExpr::Merge(_) => {
                bail!(SyntaxError, "a data-modifying statement is not allowed here")
            }
            ast::SetExpr::Table(_) => Err(Error::unsupported("this form of TABLE")),
        })
    }

    /// Makes the untyped columns text.
    pub fn typed(&mut self, output: Output) -> Result<Output> {
        if output.columns.iter().all(|column| column.untyped.is_none()) {
            return Ok(output);
        }
        let (rel, mut targets) = self.reopen(output);
        for target in &mut targets {
            target.value.expr = self.settle(target.value.clone())?;
        }
        Ok(self.output(rel, targets))
    }

    /// A query's columns as values to compute with.
    pub fn reopen(&mut self, output: Output) -> (Rel, Vec<Target>) {
        let fields = output.fields();
        let rel = self.introduce(output.plan, fields);
        let target = |(OutputField { field, at, untyped }, var): (_, &_)| Target {
            name: field.name,
            value: Operand { expr: untyped.unwrap_or_else(|| self.read(*var)), at },
        };
        let targets = output.columns.into_iter().zip(&rel.vars).map(target).collect();
        (rel, targets)
    }

    pub fn output(&self, rel: Rel, targets: Vec<Target>) -> Output {
        let columns = targets.iter().map(|target| self.output_field(target)).collect();
        let exprs: Vec<_> = targets.into_iter().map(|it| rel.place(it.value.expr)).collect();
        // RETURNING is always a projection.
        let is_unchanged = exprs.iter().map(as_column).eq((0..rel.vars.len()).map(Some))
            && !matches!(rel.plan, Plan::Write(_));
        Output { plan: if is_unchanged { rel.plan } else { rel.plan.project(exprs) }, columns }
    }

    fn output_field(&self, Target { name, value }: &Target) -> OutputField {
        let untyped = (value.expr.ty == DataType::Unknown).then(|| value.expr.clone());
        OutputField { field: self.describe(&value.expr).named(name), at: value.at, untyped }
    }
}

/// The INSERT, UPDATE, DELETE or MERGE that is the body of `query`, if it has one.
fn written(query: &ast::Query) -> Option<&ast::Statement> {
    use ast::SetExpr::{Delete, Insert, Merge, Update};
    match &*query.body {
        Insert(statement) | Update(statement) | Delete(statement) | Merge(statement) => {
            Some(statement)
        }
        _ => None,
    }
}
