//! Restating the names of extensions' functions and operators.

use sqlparser::ast;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, Tokenizer};

use super::mentions::Edits;
use crate::catalog::Definition;
use crate::parser::{name_parts, parse_operator_schema};
use crate::system::names::Names;
use crate::types::quote_identifier;

/// The names of the functions that a text calls.
#[derive(Default)]
pub struct CallPlaces(Vec<(Vec<String>, Span)>);

impl CallPlaces {
    pub fn note(&mut self, name: &ast::ObjectName) {
        let spans = name.0.iter().filter_map(|part| Some(part.as_ident()?.span));
        self.0.extend(name_parts(name).ok().zip(spans.reduce(|a, b| a.union(&b))));
    }

    pub fn restate(&self, names: &Names, definition: &Definition, edits: &mut Edits) {
        if definition.resolved_members.is_empty() {
            return;
        }
        let extension_of = |written: &[String]| {
            Some(definition.resolved_members.iter().find(|it| it.written == written)?.extension)
        };
        for (written, span) in &self.0 {
            if let Some((extension, name)) = extension_of(written).zip(written.last()) {
                edits.replace(*span, names.of_member(extension, name));
            }
        }
        for (written, span) in qualified_operators(&definition.sql) {
            let home = extension_of(&written).and_then(|it| names.catalog.extension_schema(it));
            if let Some(schema) = home.and_then(|id| names.catalog.schema(id)) {
                edits.replace(span, quote_identifier(&schema.name));
            }
        }
    }
}

/// Returns the two parts of each `OPERATOR(schema.symbol)`, and where its schema is.
fn qualified_operators(sql: &str) -> Vec<([String; 2], Span)> {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize_with_location();
    let mut tokens = tokens.unwrap_or_default();
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    let operators = tokens.windows(5).filter(|it| {
        matches!(&it[0].token, Token::Word(word) if word.keyword == Keyword::OPERATOR)
            && (&it[1].token, &it[3].token) == (&Token::LParen, &Token::Period)
    });
    let schema = |token: &Token| parse_operator_schema(&token.to_string());
    operators.map(|it| ([schema(&it[2].token), it[4].token.to_string()], it[2].span)).collect()
}
