//! From text to statements: sqlparser, plus what it lacks.
//!
//! The text is tokenized once. `tokens` then restates the few constructs that sqlparser's query
//! grammar cannot be taught, and `depth` refuses chains too long to walk. `reader` runs the
//! statement loop: it hands queries, writes and column definitions to sqlparser, whose expression
//! grammar `dialect` and `expression` turn into PostgreSQL's, and reads the other statements itself.

mod access;
mod access_statement;
mod backup;
mod copy;
mod definition;
mod depth;
mod dialect;
mod expression;
mod jobs;
mod keywords;
mod lexical;
mod reader;
mod role;
mod session;
mod source;
mod statement;
mod subscribe;
mod table;
mod template;
#[cfg(test)]
mod tests;
mod tokens;
mod transaction;

use sqlparser::ast;
use sqlparser::tokenizer::{Location, Token};

pub use access_statement::*;
pub use expression::{BETWEEN_SYMMETRIC, NOT_BETWEEN_SYMMETRIC};
pub use role::without_passwords;
pub use source::Source;
pub use statement::*;
pub use table::{AlterTable, Copied, CreateTable, IdentityChange, TableChange, TableElement};
pub use template::{Template, template};
pub use tokens::{
    ROWS_FROM, conflict_expression, distinct_grouping, frame_exclusion, is_star, subscripted_target,
};

use crate::error::{Position, Result, bail};
use crate::types::MAX_NAME_BYTES;
use reader::Reader;

/// Stands for the session's own temporary schema.
pub const TEMPORARY_SCHEMA: &str = "pg_temp";

/// Positions in errors and spans are within `sql`.
pub fn parse(sql: &str) -> Result<Vec<Parsed>> {
    parse_metered(sql, |_| Ok(()))
}

/// `admit` is told the count of tokens as it grows, and may refuse it.
pub fn parse_metered(sql: &str, admit: impl FnMut(usize) -> Result<()>) -> Result<Vec<Parsed>> {
    Reader::read_metered(sql, admit, |reader| {
        let mut statements = Vec::new();
        loop {
            while reader.eat_token(&Token::SemiColon) {}
            if reader.is_at_statement_end() {
                return Ok(statements);
            }
            statements.push(reader.parsed()?);
            if !reader.is_at_statement_end() {
                return Err(reader.unexpected());
            }
        }
    })
}

pub fn parse_query(sql: &str) -> Result<ast::Query> {
    Reader::read_all(sql, |reader| {
        let query = reader.query()?;
        reader.eat_token(&Token::SemiColon);
        Ok(query)
    })
}

pub fn parse_expression(sql: &str) -> Result<ast::Expr> {
    Reader::read_all(sql, |reader| reader.expression())
}

pub fn parse_type(sql: &str) -> Result<ast::DataType> {
    Reader::read_all(sql, |reader| reader.data_type())
}

/// The name that an identifier stands for: folded unless quoted, and truncated.
pub fn identifier(ident: &ast::Ident) -> String {
    fold(&ident.value, ident.quote_style.is_some())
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

pub fn is_temporary_name(name: &[String]) -> bool {
    let is_temporary = |schema: &str| schema == TEMPORARY_SCHEMA || schema.starts_with("pg_temp_");
    matches!(name, [.., schema, _] if is_temporary(schema))
}

/// What a name means after TEMPORARY.
pub fn temporary_name(mut name: Name) -> Result<Name> {
    if name.len() == 1 {
        name.insert(0, TEMPORARY_SCHEMA.into());
    }
    if !is_temporary_name(&name) {
        bail!(InvalidTableDefinition, "cannot create temporary relation in non-temporary schema");
    }
    Ok(name)
}

/// `None` for a node that sqlparser keeps no place for.
pub fn position(location: Location) -> Option<Position> {
    (location.line > 0).then_some(Position { line: location.line, column: location.column })
}
