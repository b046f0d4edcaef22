//! From text to statements: sqlparser, plus what it lacks.
//!
//! The text is tokenized once. `tokens` then restates the few constructs that sqlparser's query
//! grammar cannot be taught, and `depth` refuses operator chains that are too long to walk.
//! `statement_parser` runs the statement loop. It hands queries and writes to sqlparser, whose
//! expression grammar `dialect` and `expression` turn into PostgreSQL's. Other statements become
//! Freshet's own types, whether they are read by hand or converted from sqlparser's nodes.
//!
//! Some syntax has no node in sqlparser's tree. `markers` explains how the tree carries it, and has
//! the functions through which the binder reads it.

mod access;
mod access_statement;
mod alter_table;
mod backup;
mod column;
mod connector;
mod constraint;
mod copy;
mod database;
mod definition;
mod depth;
mod dialect;
mod expression;
mod extension;
mod functions;
mod index;
mod jobs;
mod keywords;
mod lexical;
mod markers;
mod normalize;
mod partition;
mod refusal;
mod role;
mod session;
mod source;
mod statement;
mod statement_parser;
mod storage_hint;
mod subscribe;
mod table;
mod template;
#[cfg(test)]
mod tests;
mod tokens;
mod transaction;
mod traversal;
mod types;

use std::ops::ControlFlow;

use sqlparser::ast;
use sqlparser::tokenizer::{Location, Token};

pub use access_statement::*;
pub use alter_table::{AlterTable, ColumnChange, IdentityChange, TableChange};
pub use column::{ColumnDefinition, ColumnOption};
pub use connector::{
    FollowTable, GivenValue, Import, SecretStatement, SourceChange, SourceOption, SourceStatement,
};
pub use constraint::{
    ConstraintDefinition, ConstraintRule, ForeignKeyAction, ForeignKeyDefinition,
};
pub use database::{DatabaseAction, DatabaseStatement};
pub use extension::ExtensionStatement;
pub use functions::{
    CreateFunction, FunctionAction, FunctionChange, FunctionName, FunctionOption,
    FunctionStatement, ParameterDefinition, WrittenBody, WrittenType,
};
pub use index::{CreateIndex, IndexElement, IndexedValue};
pub use markers::*;
pub use normalize::{Constants, loggable, normalized, query_id};
pub use partition::{BoundDefinition, PartitionBy, PartitionOf};
pub use refusal::Refusable;
pub use role::without_passwords;
pub use source::Source;
pub use statement::*;
pub use storage_hint::StorageHint;
pub use table::{Copied, CreateTable, TableElement};
pub use template::{Template, template};
pub use traversal::{TraversalClauses, is_traversal_marker, traversal_clauses};
pub use types::{
    CreateDomain, DomainChange, DomainCheckDefinition, Placement, TypeAction, TypeChange,
    TypeStatement,
};

use crate::error::{Position, Result, bail};
use crate::types::MAX_NAME_BYTES;
use statement_parser::StatementParser;

/// This schema name stands for the session's own temporary schema.
pub const TEMPORARY_SCHEMA: &str = "pg_temp";

/// Parses a script. The positions in errors and spans are relative to `sql`.
pub fn parse(sql: &str) -> Result<Vec<Parsed>> {
    parse_metered(sql, |_| Ok(()))
}

/// Like [`parse`], but calls `admit` with the growing count of tokens, and stops if that fails.
pub fn parse_metered(sql: &str, admit: impl FnMut(usize) -> Result<()>) -> Result<Vec<Parsed>> {
    StatementParser::read_metered(sql, admit, |parser| {
        let mut statements = Vec::new();
        loop {
            while parser.eat_token(&Token::SemiColon) {}
            if parser.is_at_statement_end() {
                return Ok(statements);
            }
            statements.push(parser.parsed()?);
            if !parser.is_at_statement_end() {
                return Err(parser.unexpected());
            }
        }
    })
}

pub fn parse_query(sql: &str) -> Result<ast::Query> {
    StatementParser::read_all(sql, |parser| {
        let query = parser.query()?;
        parser.eat_token(&Token::SemiColon);
        Ok(query)
    })
}

pub fn parse_expression(sql: &str) -> Result<ast::Expr> {
    StatementParser::read_all(sql, |parser| parser.expression())
}

pub fn parse_type(sql: &str) -> Result<ast::DataType> {
    StatementParser::read_all(sql, |parser| parser.data_type())
}

/// Tells whether a statement is an INSERT, UPDATE, DELETE or MERGE, or has one in its WITH clause.
pub fn modifies(statement: &ast::Statement) -> bool {
    let visited = ast::visit_statements(statement, |part| match part {
        ast::Statement::Query(_) => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    });
    visited.is_break()
}

/// The name that an identifier stands for: folded unless quoted, and truncated.
pub fn identifier(ident: &ast::Ident) -> String {
    fold(&ident.value, ident.quote_style.is_some())
}

/// The name that the schema in `OPERATOR(schema.symbol)` stands for. sqlparser keeps it as text,
/// with any quotes.
pub fn parse_operator_schema(written: &str) -> String {
    match written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => fold(quoted, true),
        None => fold(written, false),
    }
}

fn fold(word: &str, is_quoted: bool) -> String {
    let word = &word[..word.floor_char_boundary(MAX_NAME_BYTES)];
    if is_quoted { word.to_owned() } else { word.to_ascii_lowercase() }
}

pub fn name_parts(name: &ast::ObjectName) -> Result<Name> {
    let part = |part: &ast::ObjectNamePart| match part.as_ident() {
        Some(ident) if ident.quote_style != Some('\'') => Ok(identifier(ident)),
        _ => bail!(SyntaxError, "syntax error at or near \"{part}\""),
    };
    name.0.iter().map(part).collect()
}

/// Returns the only part of a name that may not have a schema.
pub fn unqualified(name: &[String]) -> Result<&str> {
    match name {
        [name] => Ok(name),
        _ => bail!(SyntaxError, "syntax error at or near \".\""),
    }
}

pub fn is_temporary_name(name: &[String]) -> bool {
    let is_temporary = |schema: &str| schema == TEMPORARY_SCHEMA || schema.starts_with("pg_temp_");
    matches!(name, [.., schema, _] if is_temporary(schema))
}

/// Qualifies the name that CREATE TEMPORARY gives with the temporary schema.
pub fn temporary_name(mut name: Name) -> Result<Name> {
    if name.len() == 1 {
        name.insert(0, TEMPORARY_SCHEMA.into());
    }
    if !is_temporary_name(&name) {
        bail!(InvalidTableDefinition, "cannot create temporary relation in non-temporary schema");
    }
    Ok(name)
}

/// Returns `None` for a node whose location sqlparser does not record.
pub fn position(location: Location) -> Option<Position> {
    (location.line > 0).then_some(Position { line: location.line, column: location.column })
}
