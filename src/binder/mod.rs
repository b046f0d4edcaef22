//! From syntax to a typed plan.

use std::sync::Arc;

use sqlparser::ast;

use crate::catalog::{Catalog, Definition, Relation, SchemaId};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::plan::{ColumnId, Query, RelationId, WriteTarget};
use crate::types::{DataType, TimeZone, Typmod};

/// What names and literals mean to one statement.
#[derive(Clone, Copy)]
pub struct BindContext<'a> {
    pub catalog: &'a Catalog,
    pub search_path: &'a [SchemaId],
    pub zone: &'a TimeZone,
    /// Whether a materialized view is read by evaluating its query.
    pub evaluates: &'a dyn Fn(RelationId) -> bool,
}

/// A statement that is ready to be optimized.
pub struct Bound {
    pub query: Query,
    pub command: Command,
    /// None for a write without RETURNING.
    pub columns: Option<Vec<OutputColumn>>,
    pub parameter_types: Vec<DataType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Select,
    Insert,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutputColumn {
    pub name: String,
    pub ty: DataType,
    pub typmod: Typmod,
    /// The stored column that this one repeats unchanged.
    pub origin: Option<(RelationId, ColumnId)>,
}

/// What an expression that is stored with a relation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpressionRole {
    Default(ColumnId),
    Check,
    IndexKey,
    IndexPredicate,
}

fn refused<T>() -> Result<T> {
    Err(Error::unsupported("binding"))
}

impl BindContext<'_> {
    pub fn relation(&self, _name: &[String]) -> Result<Arc<Relation>> {
        refused()
    }

    pub fn find_relation(&self, _name: &[String]) -> Result<Option<Arc<Relation>>> {
        refused()
    }

    pub fn bind_type(&self, _ty: &ast::DataType) -> Result<(DataType, Typmod)> {
        refused()
    }

    pub fn bind_query(&self, _query: &ast::Query, _types: Option<&[DataType]>) -> Result<Bound> {
        refused()
    }

    pub fn bind_statement(&self, _: &ast::Statement, _: Option<&[DataType]>) -> Result<Bound> {
        refused()
    }

    pub fn bind_constant(&self, _expr: &ast::Expr, _ty: DataType) -> Result<Expr> {
        refused()
    }

    pub fn bind_expression(&self, _: &Definition, _: &Relation, _: ExpressionRole) -> Result<Expr> {
        refused()
    }

    pub fn define_expression(
        &self,
        _expr: &ast::Expr,
        _on: &Relation,
        _role: ExpressionRole,
    ) -> Result<(Expr, Definition)> {
        refused()
    }

    pub fn define_view(&self, _query: &ast::Query, _sql: &str) -> Result<(Bound, Definition)> {
        refused()
    }

    pub fn defaults(&self, _table: &Relation) -> Result<Vec<Expr>> {
        refused()
    }

    pub fn write_target(&self, _table: &Relation) -> Result<WriteTarget> {
        refused()
    }
}
