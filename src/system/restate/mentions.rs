//! Where a text names relations and columns, and how those places are edited.

use std::convert::Infallible;
use std::ops::{ControlFlow, Range};

use sqlparser::ast::{self, Visit, Visitor};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Span, Token, Tokenizer};

use super::members::CallPlaces;
use super::types::TypePlaces;
use crate::binder::calls_in;
use crate::catalog::Definition;
use crate::parser::{Source, identifier};
use crate::system::names::{Names, parse_name};
use crate::types::{quote_identifier, quote_literal};

#[derive(Default)]
pub struct Mentions {
    pub relations: Vec<RelationMention>,
    /// The column references, each with its qualifiers.
    pub columns: Vec<Vec<ast::Ident>>,
    /// The ends of the select items that are a column without a label.
    pub bare_items: Vec<Span>,
    /// The names of all WITH queries.
    pub with_names: Vec<String>,
    /// The strings that name a relation, and whether a cast says so.
    literals: Vec<(Span, String, bool)>,
    types: TypePlaces,
    /// The names of the functions that are called.
    calls: Vec<ast::ObjectName>,
    /// Those in FROM that have no alias, and whether each says WITH ORDINALITY.
    unaliased: Vec<(ast::ObjectName, bool)>,
    scopes: Vec<WithScope>,
    members: CallPlaces,
}

pub struct RelationMention {
    pub parts: Vec<ast::Ident>,
    pub alias: Option<ast::TableAlias>,
    /// The relation is the first argument of TUMBLE or HOP, and the alias is that of the call.
    pub is_argument: bool,
}

/// The WITH queries of a query that is being visited.
struct WithScope {
    queries: Vec<(String, *const ast::Query)>,
    /// The number of these WITH queries that the node being visited can name.
    visible: usize,
    is_recursive: bool,
}

impl Mentions {
    pub fn of(node: &impl Visit) -> Self {
        let mut mentions =
            Self { types: TypePlaces::of_strings(node), calls: calls_in(node), ..Self::default() };
        let ControlFlow::Continue(()) = node.visit(&mut mentions);
        mentions
    }

    /// Restates the strings that name relations or enums' values, and the names of types and of
    /// functions.
    pub fn restate_literals(&self, names: &Names, definition: &Definition, edits: &mut Edits) {
        self.members.restate(names, definition, edits);
        self.types.restate(names, definition, edits);
        for resolved in &definition.resolved_functions {
            let Some(function) = names.catalog.function(resolved.id) else { continue };
            for call in resolved.ordinals.iter().filter_map(|ordinal| self.calls.get(*ordinal)) {
                let span = of_name(call);
                edits.replace(span, names.of_function(function));
                // The rest of the query knows a renamed function's rows by its old name.
                if let Some(old) = resolved.written.last().filter(|old| **old != function.name)
                    && let Some((_, is_numbered)) =
                        self.unaliased.iter().find(|it| of_name(&it.0) == span)
                {
                    edits.alias_call(span, *is_numbered, &quote_identifier(old));
                }
            }
        }
        for (span, text, is_cast) in &self.literals {
            let written = parse_name(text).unwrap_or_default();
            let resolved =
                definition.resolved_names.iter().find(|resolved| resolved.written == written);
            if let Some(relation) =
                resolved.and_then(|resolved| names.catalog.relation(resolved.relation))
            {
                let cast = if *is_cast { "" } else { "::regclass" };
                edits.replace(*span, quote_literal(&names.shortest(relation)) + cast);
            }
        }
    }

    fn note_literal(&mut self, expr: &ast::Expr, is_cast: bool) {
        if let ast::Expr::Value(literal) = expr
            && let ast::Value::SingleQuotedString(text) = &literal.value
        {
            self.literals.push((literal.span, text.clone(), is_cast));
        }
    }

    fn is_with_query(&self, name: &str) -> bool {
        let mut visible = self.scopes.iter().flat_map(|scope| &scope.queries[..scope.visible]);
        visible.any(|(known, _)| known == name)
    }
}

fn of_name(name: &ast::ObjectName) -> Span {
    Span::union_iter(name.0.iter().filter_map(|part| Some(part.as_ident()?.span)))
}

fn ends_with(name: &impl ToString, words: &[&str]) -> bool {
    let name = name.to_string().to_ascii_lowercase();
    name.rsplit('.').next().is_some_and(|last| words.contains(&last))
}

/// Returns the name of the relation that TUMBLE or HOP reads, and no name for any other function.
fn windowed_relation(function: &ast::ObjectName, args: &[ast::FunctionArg]) -> Vec<ast::Ident> {
    use ast::FunctionArg::Unnamed;
    use ast::FunctionArgExpr::Expr;
    match args.first().filter(|_| ends_with(function, &["tumble", "hop"])) {
        Some(Unnamed(Expr(ast::Expr::Identifier(name)))) => vec![name.clone()],
        Some(Unnamed(Expr(ast::Expr::CompoundIdentifier(parts)))) => parts.clone(),
        _ => Vec::new(),
    }
}

impl Visitor for Mentions {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Infallible> {
        // Without RECURSIVE, a WITH query sees only those before it.
        if let Some(outer) = self.scopes.last_mut().filter(|outer| !outer.is_recursive) {
            let place = outer.queries.iter().position(|(_, body)| std::ptr::eq(*body, query));
            outer.visible = place.unwrap_or(outer.visible);
        }
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        let queries: Vec<_> =
            ctes.map(|cte| (identifier(&cte.alias.name), &raw const *cte.query)).collect();
        self.with_names.extend(queries.iter().map(|(name, _)| name.clone()));
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        self.scopes.push(WithScope { visible: queries.len(), queries, is_recursive });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<Infallible> {
        self.scopes.pop();
        if let Some(outer) = self.scopes.last_mut() {
            outer.visible = outer.queries.len();
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<Infallible> {
        self.bare_items.extend(select.projection.iter().filter_map(|item| match item {
            ast::SelectItem::UnnamedExpr(ast::Expr::Identifier(name)) => Some(name.span),
            ast::SelectItem::UnnamedExpr(ast::Expr::CompoundIdentifier(parts)) => {
                Some(parts.last()?.span)
            }
            _ => None,
        }));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<Infallible> {
        if let ast::TableFactor::Table { alias, .. } | ast::TableFactor::Function { alias, .. } =
            factor
        {
            let columns = alias.iter().flat_map(|alias| &alias.columns);
            columns.flat_map(|column| &column.data_type).for_each(|ty| self.types.note(ty));
        }
        if let ast::TableFactor::Table { name, args: Some(_), .. }
        | ast::TableFactor::Function { name, .. } = factor
        {
            self.members.note(name);
        }
        if let ast::TableFactor::Table {
            name, args: Some(_), alias: None, with_ordinality, ..
        }
        | ast::TableFactor::Function { name, alias: None, with_ordinality, .. } = factor
        {
            self.unaliased.push((name.clone(), *with_ordinality));
        }
        let (parts, alias, is_argument) = match factor {
            ast::TableFactor::Table { name, alias, args: None, .. } => {
                (name.0.iter().filter_map(|part| part.as_ident().cloned()).collect(), alias, false)
            }
            ast::TableFactor::Table { name, alias, args: Some(list), .. } => {
                (windowed_relation(name, &list.args), alias, true)
            }
            ast::TableFactor::Function { name, alias, args, .. } => {
                (windowed_relation(name, args), alias, true)
            }
            _ => return ControlFlow::Continue(()),
        };
        if !matches!(&parts[..], [only] if self.is_with_query(&identifier(only))) {
            self.relations.push(RelationMention { parts, alias: alias.clone(), is_argument });
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Infallible> {
        if let ast::Expr::Function(call) = expr {
            self.members.note(&call.name);
        }
        match expr {
            ast::Expr::Identifier(name) => self.columns.push(vec![name.clone()]),
            ast::Expr::CompoundIdentifier(parts) => self.columns.push(parts.clone()),
            ast::Expr::Cast { expr, data_type, .. } if ends_with(data_type, &["regclass"]) => {
                self.note_literal(expr, true);
            }
            ast::Expr::Cast { data_type, .. } => self.types.note(data_type),
            ast::Expr::Function(call)
                if ends_with(&call.name, &["nextval", "currval", "setval"]) =>
            {
                if let ast::FunctionArguments::List(list) = &call.args
                    && let Some(ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(first))) =
                        list.args.first()
                {
                    self.note_literal(first, false);
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// Replacements in a text. Of two that overlap, the one that starts first holds.
pub struct Edits<'a> {
    text: &'a str,
    source: Source<'a>,
    replacements: Vec<(Range<usize>, String)>,
}

impl<'a> Edits<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, source: Source::new(text), replacements: Vec::new() }
    }

    pub fn replace(&mut self, span: Span, with: impl Into<String>) {
        if span != Span::empty() {
            self.replacements.push((self.source.range(span), with.into()));
        }
    }

    /// Replaces the word before a span, if it is this one.
    pub fn replace_preceding(&mut self, span: Span, word: &str, with: &str) {
        let end = self.text[..self.source.range(span).start].trim_end().len();
        let last = self.text[..end].rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
        if last.is_some_and(|last| last.eq_ignore_ascii_case(word)) {
            self.replacements.push((end - word.len()..end, with.into()));
        }
    }

    /// Finds the parenthesis that closes the list in which a span lies.
    pub fn end_of_list(&self, within: Span) -> Option<Span> {
        let tokens =
            Tokenizer::new(&PostgreSqlDialect {}, self.text).tokenize_with_location().ok()?;
        let mut depth = 1;
        let closing = tokens.iter().filter(|it| it.span.start >= within.end).find(|it| {
            depth += i32::from(it.token == Token::LParen) - i32::from(it.token == Token::RParen);
            depth == 0
        });
        closing.map(|token| token.span)
    }

    /// Gives an alias to the call in FROM that has this name.
    fn alias_call(&mut self, name: Span, is_numbered: bool, alias: &str) {
        let tokens = Tokenizer::new(&PostgreSqlDialect {}, self.text).tokenize_with_location();
        let tokens = tokens.unwrap_or_default().into_iter();
        let mut rest = tokens.filter(|it| !matches!(it.token, Token::Whitespace(_)));
        let opening = rest.find(|it| it.span.start >= name.end);
        let mut last = opening.and_then(|it| self.end_of_list(it.span));
        if is_numbered {
            let mut words = rest.skip_while(|it| Some(it.span) != last);
            last = words.nth(2).map(|ordinality| ordinality.span);
        }
        if let Some(last) = last {
            let end = self.source.range(last).end;
            self.replacements.push((end..end, format!(" AS {alias}")));
        }
    }

    pub fn apply(mut self) -> String {
        self.replacements.sort_by_key(|(range, _)| range.start);
        let (mut output, mut done) = (String::new(), 0);
        for (range, with) in &self.replacements {
            if let Some(kept) = self.text.get(done..range.start) {
                output.extend([kept, with]);
                done = range.end;
            }
        }
        output + &self.text[done..]
    }
}
