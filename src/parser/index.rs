//! CREATE INDEX. It is read by hand, because sqlparser lacks the options of an operator class.

use sqlparser::ast;
use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{Name, NamedOption, identifier, name_parts};
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct CreateIndex {
    pub name: Option<String>,
    pub relation: Name,
    /// ON ONLY leaves the table's partitions without the index.
    pub is_only: bool,
    pub method: Option<String>,
    pub keys: Vec<IndexElement>,
    /// The columns of INCLUDE. They must exist, but the index does not store them.
    pub included: Vec<String>,
    pub parameters: Vec<NamedOption>,
    pub predicate: Option<ast::Expr>,
    pub is_unique: bool,
    /// NULLS NOT DISTINCT.
    pub nulls_collide: bool,
    pub is_concurrent: bool,
    pub if_not_exists: bool,
}

/// One key. Each clause is `None` if it was not written.
#[derive(Clone, Debug)]
pub struct IndexElement {
    pub value: IndexedValue,
    /// That of a plain column. An expression keeps its own.
    pub collation: Option<Name>,
    pub class: Option<Name>,
    pub class_options: Vec<NamedOption>,
    pub descending: Option<bool>,
    pub nulls_first: Option<bool>,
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

impl StatementParser<'_> {
    /// Reads what follows `CREATE [UNIQUE] INDEX`.
    pub fn create_index(&mut self, is_unique: bool) -> Result<CreateIndex> {
        let (is_concurrent, if_not_exists) = (self.eat("concurrently"), self.eat("if not exists"));
        let name = (if_not_exists || !self.follows("on")).then(|| self.identifier()).transpose()?;
        self.expect("on")?;
        let (is_only, relation) = (self.eat("only"), self.name()?);
        let method = self.eat("using").then(|| self.identifier()).transpose()?;
        self.expect_token(&Token::LParen)?;
        let keys = self.list(Self::index_element)?;
        self.expect_token(&Token::RParen)?;
        let included =
            if self.eat("include") { self.optional_list(Self::identifier)? } else { Vec::new() };
        let nulls_collide = !self.eat("nulls distinct") && self.eat("nulls not distinct");
        let parameters = if self.eat("with") { self.options()? } else { Vec::new() };
        if !self.eat("tablespace pg_default") && self.follows("tablespace") {
            return Err(Error::unsupported("TABLESPACE"));
        }
        Ok(CreateIndex {
            name,
            relation,
            is_only,
            method,
            keys,
            included,
            parameters,
            predicate: self.eat("where").then(|| self.expression()).transpose()?,
            is_unique,
            nulls_collide,
            is_concurrent,
            if_not_exists,
        })
    }

    fn index_element(&mut self) -> Result<IndexElement> {
        let (value, collation) = match self.expression()? {
            ast::Expr::Collate { expr, collation } if matches!(*expr, ast::Expr::Identifier(_)) => {
                (indexed_value(*expr)?, Some(name_parts(&collation)?))
            }
            other => (indexed_value(other)?, None),
        };
        let has_class = matches!(self.peek(), Token::Word(_))
            && !["asc", "desc", "nulls first", "nulls last"].iter().any(|it| self.follows(it));
        let class = has_class.then(|| self.name()).transpose()?;
        Ok(IndexElement {
            value,
            collation,
            class,
            class_options: if has_class { self.options()? } else { Vec::new() },
            descending: self.choose(&[("asc", false), ("desc", true)]),
            nulls_first: self.choose(&[("nulls first", true), ("nulls last", false)]),
        })
    }
}

pub(super) fn indexed_value(mut expr: ast::Expr) -> Result<IndexedValue> {
    while let ast::Expr::Nested(inner) = expr {
        expr = *inner;
    }
    let label = match &expr {
        ast::Expr::Identifier(name) => return Ok(IndexedValue::Column(identifier(name))),
        ast::Expr::Function(function) => name_parts(&function.name)?.pop(),
        _ => None,
    };
    let label = label.unwrap_or_else(|| "expr".into());
    Ok(IndexedValue::Expression { expr: Box::new(expr), label })
}
