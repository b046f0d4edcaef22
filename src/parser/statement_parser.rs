//! A cursor over the tokens, and the choice of a statement by its first words.
//!
//! sqlparser's own statement loop stops in silence at a stray END, which can cost an UPDATE its
//! WHERE. Here a statement ends at a semicolon or at the end of the text, and nowhere else.

use sqlparser::ast;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::dialect::Dialect;
use super::source::Source;
use super::{Name, NamedOption, Parsed, Statement};
use super::{depth, expression, fold, keywords, lexical, position, tokens};
use crate::error::{Error, Result, sql_error};
use crate::limits::MAX_NESTING;

/// Statements of PostgreSQL's that Freshet does not run.
const REFUSED: [&str; 8] =
    ["call", "cluster", "commit prepared", "do", "load", "notify", "reindex", "security label"];

/// Valid clauses at which sqlparser fails, and which are reported as unsupported instead of as
/// syntax errors. An entry has the number of tokens that sqlparser has passed, the tokens, and a
/// name.
const UNREAD: [(usize, &str, &str); 11] = [
    (2, "where current of", "WHERE CURRENT OF"),
    (0, "sequence name", "SEQUENCE NAME in a column's definition"),
    (3, "delete set null (", "a list of columns after SET NULL"),
    (3, "delete set default (", "a list of columns after SET DEFAULT"),
    (0, "compression pglz", "COMPRESSION"),
    (0, "compression lz4", "COMPRESSION"),
    (0, "compression default", "COMPRESSION"),
    (0, "collation for (", "COLLATION FOR"),
    (0, "uescape", "UESCAPE"),
    (1, "uescape", "UESCAPE"),
    (1, "nchar varying", "NCHAR VARYING"),
];

pub struct StatementParser<'a> {
    parser: Parser<'a>,
    dialect: &'a Dialect,
    source: &'a Source<'a>,
}

pub fn error_at(error: Error, location: Location) -> Error {
    match position(location) {
        Some(position) => error.at(position),
        None => error,
    }
}

impl<'a> StatementParser<'a> {
    /// Runs `read` over `sql`, all of which it must consume.
    pub fn read_all<T>(
        sql: &str,
        read: impl FnOnce(&mut StatementParser) -> Result<T>,
    ) -> Result<T> {
        Self::read_metered(sql, |_| Ok(()), read)
    }

    /// Like `read_all`, but calls `admit` with the growing count of tokens, and stops if that
    /// fails.
    pub fn read_metered<T>(
        sql: &str,
        admit: impl FnMut(usize) -> Result<()>,
        read: impl FnOnce(&mut StatementParser) -> Result<T>,
    ) -> Result<T> {
        let (dialect, source) = (Dialect::default(), Source::new(sql));
        let tokens = lexical::tokenize(sql, &source, admit)?;
        lexical::check(&tokens, &source)?;
        let tokens = tokens::restate(tokens, &source);
        depth::check(&tokens)?;
        let parser = Parser::new(&dialect)
            .with_recursion_limit(MAX_NESTING)
            .with_tokens_with_locations(tokens);
        let mut this = StatementParser { parser, dialect: &dialect, source: &source };
        let result = read(&mut this)?;
        if this.peek() == &Token::EOF { Ok(result) } else { Err(this.unexpected()) }
    }

    pub fn parsed(&mut self) -> Result<Parsed> {
        let (statement, text) = self.with_text(Self::statement)?;
        Ok(Parsed { statement, text })
    }

    /// Returns the result of `read`, and the text that it consumed.
    pub fn with_text<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<(T, String)> {
        let start = self.parser.peek_token_ref().span.start;
        let result = read(self)?;
        let end = self.parser.get_current_token().span.end;
        Ok((result, self.source.slice(start.span_to(end)).to_owned()))
    }

    fn statement(&mut self) -> Result<Statement> {
        if self.is_at_query_or_write() {
            return self.query_or_write().and_then(Self::select_into);
        }
        if let Some(refused) = REFUSED.iter().find(|phrase| self.follows(phrase)) {
            return Err(Error::unsupported(refused.to_uppercase()));
        }
        let families = [
            Self::transaction_statement,
            Self::type_statement,
            Self::session_statement,
            Self::access_statement,
            Self::function_statement,
            Self::connector_statement,
            Self::extension_statement,
            Self::database_statement,
            Self::definition_statement,
            Self::job_statement,
            Self::copy_statement,
            Self::subscribe_statement,
            Self::backup_statement,
        ];
        for family in families {
            if let Some(statement) = family(self)? {
                return Ok(statement);
            }
        }
        Err(self.unexpected())
    }

    pub fn is_at_query_or_write(&self) -> bool {
        let starts = ["insert", "select", "update", "delete", "merge", "with", "values"];
        self.peek() == &Token::LParen || starts.iter().any(|word| self.follows(word))
    }

    pub fn query_or_write(&mut self) -> Result<ast::Statement> {
        if !self.is_at_query_or_write() {
            return Err(self.unexpected());
        }
        self.sqlparser(Parser::parse_statement)
    }

    pub fn query(&mut self) -> Result<ast::Query> {
        self.sqlparser(Parser::parse_query).map(|query| *query)
    }

    pub fn expression(&mut self) -> Result<ast::Expr> {
        self.sqlparser(Parser::parse_expr)
    }

    pub fn data_type(&mut self) -> Result<ast::DataType> {
        self.sqlparser(Parser::parse_data_type)
    }

    /// Lets sqlparser read on from here, and turns its error into PostgreSQL's.
    pub fn sqlparser<T>(
        &mut self,
        parse: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>,
    ) -> Result<T> {
        let message = match parse(&mut self.parser) {
            Ok(result) => return Ok(result),
            Err(ParserError::RecursionLimitExceeded) => return Err(depth::too_deep()),
            Err(ParserError::ParserError(text) | ParserError::TokenizerError(text)) => text,
        };
        let location = message.rsplit_once(" at Line: ").and_then(|(_, place)| {
            let (line, column) = place.split_once(", Column: ")?;
            Some(Location::new(line.parse().ok()?, column.parse().ok()?))
        });
        let is_blamed = |index: &usize| {
            let token = self.parser.token_at(*index);
            token.token == Token::EOF || location.is_some_and(|place| token.span.start >= place)
        };
        let index = match location.is_some() || message.ends_with("EOF") {
            true => (self.dialect.furthest_token.get()..).find(is_blamed),
            false => None,
        };
        Err(self.syntax_error(index.unwrap_or(self.parser.index())))
    }

    pub fn unexpected(&self) -> Error {
        self.syntax_error(self.parser.index())
    }

    fn syntax_error(&self, index: usize) -> Error {
        let TokenWithSpan { token, span } = self.parser.token_at(index);
        if *token == Token::EOF {
            let error = sql_error!(SyntaxError, "syntax error at end of input");
            return error_at(error, self.source.end());
        }
        let is_at = |(back, phrase, _): &&(usize, &str, &str)| {
            let start = index.saturating_sub(*back);
            tokens::spells((start..).map(|index| &self.parser.token_at(index).token), phrase)
        };
        if let Some((_, _, clause)) = UNREAD.iter().find(is_at) {
            return error_at(Error::unsupported(clause), span.start);
        }
        let near = self.source.slice(*span);
        error_at(sql_error!(SyntaxError, "syntax error at or near \"{near}\""), span.start)
    }

    pub fn peek(&self) -> &Token {
        &self.parser.peek_token_ref().token
    }

    pub fn is_at_statement_end(&self) -> bool {
        matches!(self.peek(), Token::SemiColon | Token::EOF)
    }

    pub fn mark(&self) -> usize {
        self.parser.index()
    }

    pub fn rewind(&mut self, mark: usize) {
        while self.parser.index() > mark {
            self.parser.prev_token();
        }
    }

    /// Whether these words, separated by single spaces, come next.
    pub fn follows(&self, phrase: &str) -> bool {
        expression::follows(&self.parser, phrase)
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        expression::eat(&mut self.parser, phrase)
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Consumes the first phrase that comes next, and gives its meaning.
    pub fn choose<T: Clone>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, meaning)| meaning.clone())
    }

    pub fn expect_choice<T: Clone>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.choose(choices).ok_or_else(|| self.unexpected())
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        self.expect_choice(&[(phrase, ())])
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    pub fn expect_token(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Consumes `TO` or `=`.
    pub fn expect_assignment(&mut self) -> Result<()> {
        if self.eat("to") { Ok(()) } else { self.expect_token(&Token::Eq) }
    }

    /// Consumes the next token if `accept` makes something of it.
    fn token<T>(&mut self, accept: impl FnOnce(&Token) -> Option<T>) -> Result<T> {
        let result = accept(self.peek()).ok_or_else(|| self.unexpected())?;
        self.parser.advance_token();
        Ok(result)
    }

    /// Reads any word, reserved or not.
    pub fn word(&mut self) -> Result<String> {
        self.token(|token| match token {
            Token::Word(word) => Some(fold(&word.value, word.quote_style.is_some())),
            _ => None,
        })
    }

    pub fn identifier(&mut self) -> Result<String> {
        match self.peek() {
            Token::Word(word) if keywords::is_reserved(word.keyword) => Err(self.unexpected()),
            _ => self.word(),
        }
    }

    pub fn name(&mut self) -> Result<Name> {
        let mut parts = vec![self.identifier()?];
        while self.eat_token(&Token::Period) {
            parts.push(self.word()?);
        }
        Ok(parts)
    }

    pub fn string(&mut self) -> Result<String> {
        self.token(|token| match token {
            Token::SingleQuotedString(text)
            | Token::EscapedStringLiteral(text)
            | Token::UnicodeStringLiteral(text) => Some(text.clone()),
            Token::DollarQuotedString(quoted) => Some(quoted.value.clone()),
            _ => None,
        })
    }

    pub fn is_at_number(&self) -> bool {
        matches!(self.peek(), Token::Number(..) | Token::Minus | Token::Plus)
    }

    fn number(&mut self) -> Result<String> {
        let sign = if self.eat_token(&Token::Minus) { "-" } else { "" };
        self.eat_token(&Token::Plus);
        self.token(|token| match token {
            Token::Number(digits, _) => Some(format!("{sign}{digits}")),
            _ => None,
        })
    }

    pub fn integer(&mut self) -> Result<i64> {
        let text = self.number()?;
        text.parse().map_err(|_| match text.contains(['.', 'e', 'E']) {
            true => sql_error!(
                InvalidTextRepresentation,
                "invalid input syntax for type bigint: \"{text}\""
            ),
            false => sql_error!(
                NumericValueOutOfRange,
                "value \"{text}\" is out of range for type bigint"
            ),
        })
    }

    /// The value of a setting or an option: a word, a string or a number.
    pub fn value(&mut self) -> Result<String> {
        match self.peek() {
            Token::Word(_) => self.word(),
            _ if self.is_at_number() => self.number(),
            _ => self.string(),
        }
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a list in parentheses. Without an opening parenthesis, the list is empty.
    pub fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.eat_token(&Token::LParen) {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.expect_token(&Token::RParen)?;
        Ok(items)
    }

    pub fn is_at_item_end(&self) -> bool {
        matches!(self.peek(), Token::Comma | Token::RParen)
    }

    pub fn options(&mut self) -> Result<Vec<NamedOption>> {
        self.optional_list(|parser| {
            let mut name = parser.word()?;
            if parser.eat_token(&Token::Period) {
                name = format!("{name}.{}", parser.word()?);
            }
            let has_value = parser.eat_token(&Token::Eq) || !parser.is_at_item_end();
            Ok(NamedOption { name, value: has_value.then(|| parser.value()).transpose()? })
        })
    }
}
