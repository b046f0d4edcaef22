//! Stored SQL, rewritten so that it means the same under the current names and search path.
//!
//! A definition is kept as it was written, with the id that each name resolved to. Restating edits
//! only those names, so the text stays the author's.

mod members;
mod mentions;
mod types;
mod view;

use sqlparser::ast;

use super::names::Names;
use crate::catalog::{Definition, Relation, RelationKind};
use crate::error::Result;
use crate::parser::{self, identifier};
use crate::types::{DataType, Typmod, quote_identifier};
use mentions::{Edits, Mentions};
pub use view::{function_body, view};

/// A restated expression, without outer parentheses.
pub struct Expression {
    pub text: String,
    /// The expression can stand anywhere without parentheses.
    is_primary: bool,
    pub is_call: bool,
    is_untyped_string: bool,
}

impl Expression {
    pub fn enclosed(self) -> String {
        if self.is_primary { self.text } else { format!("({})", self.text) }
    }
}

/// Restates a check, a default, or an index's key or predicate.
pub fn expression(names: &Names, on: &Relation, definition: &Definition) -> Result<Expression> {
    let whole = parser::parse_expression(&definition.sql)?;
    let (mentions, mut edits) = (Mentions::of(&whole), Edits::new(&definition.sql));
    mentions.restate_literals(names, definition, &mut edits);
    let own = definition.resolved_names.iter().filter(|resolved| resolved.relation == on.id);
    let as_resolved: Vec<_> = own.flat_map(|resolved| &resolved.columns).collect();
    for parts in &mentions.columns {
        let Some(last) = parts.last() else { continue };
        let id = as_resolved.iter().find(|(name, _)| *name == identifier(last)).map(|(_, id)| *id);
        if let Some(column) = id.and_then(|id| on.column(id)) {
            // The only such relation that has expressions stands for a domain's value.
            let is_value = on.kind == RelationKind::System;
            let name = if is_value { "VALUE".into() } else { quote_identifier(&column.name) };
            edits.replace(parts[0].span.union(&last.span), name);
        }
    }
    let text = edits.apply();
    let (mut text, mut expr) = (text.trim(), &whole);
    while let ast::Expr::Nested(inner) = expr
        && let Some(within) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'))
    {
        (text, expr) = (within.trim(), inner);
    }
    use ast::Expr::{Array, Cast, Function, Identifier, TypedString, UnaryOp, Value};
    let is_primary = match expr {
        UnaryOp { op: ast::UnaryOperator::Minus, expr } => matches!(**expr, Value(_)),
        _ => matches!(
            expr,
            Array(_) | Cast { .. } | Function(_) | Identifier(_) | TypedString(_) | Value(_)
        ),
    };
    let is_untyped_string = matches!(expr, Value(_)) && text.ends_with('\'');
    let is_call = matches!(expr, Function(_)) && text.ends_with(')');
    Ok(Expression { text: text.to_owned(), is_primary, is_call, is_untyped_string })
}

/// Tools that read defaults expect a string to carry its type.
pub fn default(
    names: &Names,
    on: &Relation,
    definition: &Definition,
    ty: DataType,
) -> Result<String> {
    let restated = expression(names, on, definition)?;
    Ok(match (restated.is_untyped_string, ty.base()) {
        (true, DataType::Bpchar) => format!("{}::bpchar", restated.text),
        (true, ty) => format!("{}::{}", restated.text, names.of_type(ty, Typmod::NONE)),
        (false, _) => restated.enclosed(),
    })
}
