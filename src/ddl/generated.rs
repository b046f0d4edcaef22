//! Generated columns.

use sqlparser::ast;

use super::DdlContext;
use crate::binder::ExpressionRole;
use crate::catalog::{Definition, Relation};
use crate::error::{Result, bail};
use crate::expr::{Expr, Volatility};
use crate::plan::ColumnId;

pub fn define_generated(
    ddl: &DdlContext,
    table: &Relation,
    column: ColumnId,
    expr: &ast::Expr,
) -> Result<Definition> {
    let role = ExpressionRole::Generated(column);
    let (bound, definition) = ddl.binder(&ddl.catalog()).define_expression(expr, table, role)?;
    let mut read = bound.columns().into_iter().map(|position| &table.columns[position]);
    if let Some(other) = read.find(|column| column.is_generated) {
        bail!(
            InvalidObjectDefinition,
            "cannot use generated column \"{}\" in column generation expression",
            other.name
        );
    }
    if bound.volatility() > Volatility::Zoned || bound.any(&Expr::reads_user_type) {
        bail!(InvalidObjectDefinition, "generation expression is not immutable");
    }
    Ok(definition)
}

/// Returns the generated columns that read a column.
pub fn generated_from(table: &Relation, source: ColumnId) -> Vec<ColumnId> {
    let reads = |value: &Definition| {
        value
            .resolved_names
            .iter()
            .any(|resolved| resolved.relation == table.id && resolved.used.contains(&source))
    };
    let readers = table.live_columns().filter(|(_, it)| it.default.as_ref().is_some_and(reads));
    readers.map(|(id, _)| id).collect()
}
