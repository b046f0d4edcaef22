//! From syntax to a typed plan.
//!
//! A plan reads columns by position, and a position is only known once the operator's input is.
//! So while a statement is bound, every column is a *variable*, numbered across the statement:
//!
//! ```text
//! name --resolve--> Column(variable) --place--> Column(position)    the input has the variable
//!                                           \-> Outer(variable)     an enclosing query has it
//!                                                 --close--> Outer(argument)
//! ```
//!
//! A call of an aggregate, of a window function or of a set-returning function is a variable too.
//! The call waits in its query's level until the operator that computes it is built.

mod clause;
mod coerce;
mod domain;
mod expression;
mod extension;
mod function;
mod growth;
mod names;
mod partition;
mod position;
mod query;
mod refresh;
mod scope;
mod state;
mod stored;
mod styled;
mod type_name;
mod user_type;
mod variables;
mod view_order;
mod write;
mod xmin;
mod zone_use;

use smallvec::SmallVec;
use sqlparser::ast;

use crate::catalog::{Catalog, Privileges, SchemaId};
use crate::error::{Result, refuse};
use crate::expr::Expr;
use crate::plan::{ColumnId, Query, RelationId};
use crate::types::{DataType, TimeZone, Typmod};
use clause::Clause;
pub use function::{CallNeeds, calls_in};
pub use partition::over_row_of;
pub use refresh::refreshed;
use state::Binder;
pub use styled::reads_styles;
pub use type_name::catalog_type;
pub use user_type::strings_in;
pub use zone_use::zone_use_of_expression;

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
    /// The relations that its own text names, and all the privileges that it takes on each.
    pub needs: SmallVec<[(RelationId, Privileges); 4]>,
    pub calls: Vec<CallNeeds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Select,
    Insert,
    Update,
    Delete,
    Merge,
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
    Generated(ColumnId),
    Check,
    IndexKey,
    IndexPredicate,
}

impl BindContext<'_> {
    /// `parameters` has the declared types, `Unknown` where one is to be inferred. Without it,
    /// `$1` is an error.
    pub fn bind_query(&self, query: &ast::Query, parameters: Option<&[DataType]>) -> Result<Bound> {
        Binder::run(*self, parameters, |binder| binder.whole_query(query)).map(|(bound, _)| bound)
    }

    pub fn bind_statement(
        &self,
        statement: &ast::Statement,
        parameters: Option<&[DataType]>,
    ) -> Result<Bound> {
        if let ast::Statement::Query(query) = statement {
            return self.bind_query(query, parameters);
        }
        Binder::run(*self, parameters, |binder| binder.write(statement)).map(|(bound, _)| bound)
    }

    /// Binds an argument of EXECUTE.
    pub fn bind_constant(&self, expr: &ast::Expr, ty: DataType) -> Result<Expr> {
        let (mut binder, ty) = (Binder::new(*self, None), self.catalog.current(ty));
        binder.in_level(Clause::Execute, |binder| {
            let value = binder.operand(expr)?;
            binder.assign(value, ty, Typmod::NONE, |given| {
                format!("parameter of type {given} cannot be coerced to the expected type {ty}")
            })
        })
    }
}

/// Runs one step of a recursion that is as deep as the syntax tree.
fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 16 << 20, step)
}
