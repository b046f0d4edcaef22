//! The SEARCH and CYCLE clauses of a WITH query, which travel as [`markers`](super::markers).
//!
//! Each clause becomes a WITH query of its own, in front of the query that it follows:
//!
//! | written | marker |
//! |---|---|
//! | `SEARCH DEPTH FIRST BY a, b SET s` | `search depth first by (s, a, b) AS (SELECT true, false)` |
//! | `CYCLE a, b SET m TO 1 DEFAULT 0 USING p` | `cycle by (m, p, a, b) AS (SELECT 1, 0)` |

use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::keywords;
use super::tokens::{spells, unwritable_name, words};

const DEPTH_FIRST: &str = "search depth first by";
const BREADTH_FIRST: &str = "search breadth first by";
const CYCLE: &str = "cycle by";

pub struct SearchClause<'s> {
    pub is_depth_first: bool,
    pub by: Vec<&'s ast::Ident>,
    pub sequence: &'s ast::Ident,
}

pub struct CycleClause<'s> {
    pub by: Vec<&'s ast::Ident>,
    pub mark: &'s ast::Ident,
    pub path: &'s ast::Ident,
    /// The mark of a row that closes a cycle, and that of any other row.
    pub values: [&'s ast::Expr; 2],
}

#[derive(Default)]
pub struct TraversalClauses<'s> {
    pub search: Option<SearchClause<'s>>,
    pub cycle: Option<CycleClause<'s>>,
}

/// Returns the clauses that follow the body of a WITH query, and the body without their markers.
pub fn traversal_clauses(query: &ast::Query) -> Option<(TraversalClauses<'_>, &ast::Query)> {
    let ast::SetExpr::Query(body) = &*query.body else { return None };
    let mut clauses = TraversalClauses::default();
    for marker in &query.with.as_ref()?.cte_tables {
        let kind = marker_kind(marker)?;
        let mut names = marker.alias.columns.iter().map(|column| &column.name);
        let first = names.next()?;
        if kind == CYCLE {
            let ast::SetExpr::Select(select) = &*marker.query.body else { return None };
            use ast::SelectItem::UnnamedExpr;
            let [UnnamedExpr(to), UnnamedExpr(default)] = &select.projection[..] else {
                return None;
            };
            let (path, values) = (names.next()?, [to, default]);
            clauses.cycle = Some(CycleClause { by: names.collect(), mark: first, path, values });
        } else {
            let (is_depth_first, by) = (kind == DEPTH_FIRST, names.collect());
            clauses.search = Some(SearchClause { is_depth_first, by, sequence: first });
        }
    }
    Some((clauses, body))
}

pub fn is_traversal_marker(cte: &ast::Cte) -> bool {
    marker_kind(cte).is_some()
}

fn marker_kind(cte: &ast::Cte) -> Option<&'static str> {
    let name = Some(&cte.alias.name).filter(|name| name.quote_style.is_none())?;
    [DEPTH_FIRST, BREADTH_FIRST, CYCLE].into_iter().find(|kind| *kind == name.value)
}

/// If `tokens` starts with these clauses, returns the WITH that stands for them, and how many tokens
/// they have. A malformed clause is left for the parser to reject.
pub(super) fn mark_clauses(tokens: &[TokenWithSpan]) -> Option<(Vec<TokenWithSpan>, usize)> {
    let mut reader = ClauseReader { rest: tokens, span: tokens.first()?.span };
    let mut markers = Vec::new();
    if let Some(kind) = [DEPTH_FIRST, BREADTH_FIRST].into_iter().find(|it| reader.eat(it)) {
        markers.push(reader.search(kind)?);
    }
    if reader.eat("cycle") {
        markers.push(reader.cycle()?);
    }
    let markers = (!markers.is_empty()).then(|| markers.join(&reader.token(Token::Comma)))?;
    Some((words("WITH", reader.span).chain(markers).collect(), tokens.len() - reader.rest.len()))
}

struct ClauseReader<'t> {
    rest: &'t [TokenWithSpan],
    span: Span,
}

impl ClauseReader<'_> {
    fn search(&mut self, kind: &str) -> Option<Vec<TokenWithSpan>> {
        let by = self.names()?;
        let sequence = self.name_after("set")?;
        Some(self.marker(kind, [vec![sequence], by].concat(), self.booleans()))
    }

    fn cycle(&mut self) -> Option<Vec<TokenWithSpan>> {
        let by = self.names()?;
        let mark = self.name_after("set")?;
        let values = match self.eat("to") {
            true => [self.constant_before("default")?, self.constant_before("using")?],
            false => self.eat("using").then(|| self.booleans())?,
        };
        let path = self.name()?;
        Some(self.marker(CYCLE, [vec![mark, path], by].concat(), values))
    }

    fn marker(
        &self,
        kind: &str,
        names: Vec<TokenWithSpan>,
        values: [Vec<TokenWithSpan>; 2],
    ) -> Vec<TokenWithSpan> {
        let [open, comma, close] =
            [Token::LParen, Token::Comma, Token::RParen].map(|it| self.token(it));
        let mut marker = vec![self.token(unwritable_name(kind.into())), open.clone()];
        marker.extend(names.chunks(1).collect::<Vec<_>>().join(&comma));
        marker.extend([close.clone(), self.token(Token::make_keyword("AS")), open]);
        marker.extend(words("SELECT", self.span).chain(values.join(&comma)).chain([close]));
        marker
    }

    fn booleans(&self) -> [Vec<TokenWithSpan>; 2] {
        ["TRUE", "FALSE"].map(|word| words(word, self.span).collect())
    }

    /// Reads a literal, which may have the name of a type before it, and then the word `end`.
    fn constant_before(&mut self, end: &str) -> Option<Vec<TokenWithSpan>> {
        let is_of_type = |it: &TokenWithSpan| {
            use Token::{Comma, LParen, Number, Period, RParen, Word};
            matches!(it.token, Word(_) | Number(..) | Period | Comma | LParen | RParen)
        };
        let length = self.rest.iter().position(|it| spells([&it.token].into_iter(), end))?;
        let constant = &self.rest[..length];
        let (literal, type_name) = constant.split_last()?;
        let is_constant = match &literal.token {
            Token::SingleQuotedString(_)
            | Token::EscapedStringLiteral(_)
            | Token::DollarQuotedString(_) => type_name.iter().all(is_of_type),
            Token::Number(..) => type_name.is_empty(),
            Token::Word(word) => {
                type_name.is_empty()
                    && matches!(word.keyword, Keyword::TRUE | Keyword::FALSE | Keyword::NULL)
            }
            _ => false,
        };
        self.rest = &self.rest[length + 1..];
        is_constant.then(|| constant.to_vec())
    }

    fn names(&mut self) -> Option<Vec<TokenWithSpan>> {
        let mut names = vec![self.name()?];
        while self.rest.first()?.token == Token::Comma {
            self.rest = &self.rest[1..];
            names.push(self.name()?);
        }
        Some(names)
    }

    fn name_after(&mut self, word: &str) -> Option<TokenWithSpan> {
        self.eat(word).then(|| self.name())?
    }

    fn name(&mut self) -> Option<TokenWithSpan> {
        let name = self.rest.split_off_first()?;
        matches!(&name.token, Token::Word(word) if !keywords::is_reserved(word.keyword))
            .then(|| name.clone())
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let is_next = spells(self.rest.iter().map(|it| &it.token), phrase);
        if is_next {
            self.rest = &self.rest[phrase.split(' ').count()..];
        }
        is_next
    }

    fn token(&self, token: Token) -> TokenWithSpan {
        TokenWithSpan::new(token, self.span)
    }
}
