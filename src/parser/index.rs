//! CREATE INDEX, converted from sqlparser's node.

use sqlparser::ast;

use super::{Name, Refusable, identifier, name_parts};
use crate::error::{Error, Result, bail, refuse};
use crate::types::SortOrder;

/// Under the C collation these operator classes order values as the default classes do.
const PATTERN_CLASSES: [&str; 3] =
    ["text_pattern_ops", "varchar_pattern_ops", "bpchar_pattern_ops"];

#[derive(Clone, Debug)]
pub struct CreateIndex {
    pub name: Option<Name>,
    pub relation: Name,
    pub keys: Vec<Refusable<(IndexedValue, SortOrder)>>,
    /// The columns of INCLUDE. They must exist, but the index does not store them.
    pub included: Vec<String>,
    pub predicate: Option<ast::Expr>,
    pub is_unique: bool,
    /// NULLS NOT DISTINCT.
    pub nulls_collide: bool,
    pub is_concurrent: bool,
    pub if_not_exists: bool,
}

#[derive(Clone, Debug)]
pub enum IndexedValue {
    Column(String),
    /// `label` names the index's column for the expression.
    Expression {
        expr: Box<ast::Expr>,
        label: String,
    },
}

pub fn create_index(statement: ast::CreateIndex) -> Result<CreateIndex> {
    // The storage parameters in `with` change no result.
    let ast::CreateIndex {
        name,
        table_name,
        using,
        columns,
        unique,
        concurrently,
        r#async,
        if_not_exists,
        include,
        nulls_distinct,
        with: _,
        predicate,
        index_options,
        alter_options,
    } = statement;
    let has_options = r#async || !index_options.is_empty() || !alter_options.is_empty();
    refuse(has_options, "this form of CREATE INDEX")?;
    match using {
        None | Some(ast::IndexType::BTree | ast::IndexType::Hash) => {}
        Some(ast::IndexType::Custom(name)) => {
            bail!(UndefinedObject, "access method \"{}\" does not exist", identifier(&name))
        }
        Some(method) => return Err(Error::unsupported(format!("the index method {method}"))),
    }
    Ok(CreateIndex {
        name: name.as_ref().map(name_parts).transpose()?,
        relation: name_parts(&table_name)?,
        keys: columns.into_iter().map(|key| Refusable(index_key(key))).collect(),
        included: include.iter().map(identifier).collect(),
        predicate,
        is_unique: unique,
        nulls_collide: nulls_distinct == Some(false),
        is_concurrent: concurrently,
        if_not_exists,
    })
}

fn index_key(key: ast::IndexColumn) -> Result<(IndexedValue, SortOrder)> {
    let ast::IndexColumn { column, operator_class } = key;
    let ast::OrderByExpr { mut expr, options, with_fill } = column;
    if let Some(class) = operator_class {
        let is_known = name_parts(&class)?.last().is_some_and(|c| PATTERN_CLASSES.contains(&&**c));
        refuse(!is_known, &format!("the operator class {class}"))?;
    }
    let has_operator = matches!(options.sort, Some(ast::OrderBySort::Using(_)));
    refuse(has_operator || with_fill.is_some(), "this order of an index column")?;
    let descending = options.sort == Some(ast::OrderBySort::Desc);
    let order = SortOrder { descending, nulls_first: options.nulls_first.unwrap_or(descending) };

    while let ast::Expr::Nested(inner) = expr {
        expr = *inner;
    }
    let label = match &expr {
        ast::Expr::Identifier(name) => return Ok((IndexedValue::Column(identifier(name)), order)),
        ast::Expr::Function(function) => name_parts(&function.name)?.pop(),
        _ => None,
    };
    let label = label.unwrap_or_else(|| "expr".into());
    Ok((IndexedValue::Expression { expr: Box::new(expr), label }, order))
}
