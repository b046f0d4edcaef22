//! Where PostgreSQL's expressions differ from sqlparser's.
//!
//! Each hook gives `None` to leave the tokens to sqlparser. Calls with keywords between their
//! arguments become plain calls, and typed literals become casts, so the binder meets one form
//! of each. Whatever is built here prints as text that parses to the same tree.

use sqlparser::ast::{self, BinaryOperator, Expr, Ident};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token};

use super::dialect::{operator_strength, strength};
use super::markers::{BETWEEN_SYMMETRIC, NOT_BETWEEN_SYMMETRIC};
use super::{keywords, tokens};

type Result<T> = std::result::Result<T, ParserError>;

pub fn keyword_ahead(parser: &Parser, distance: usize) -> Keyword {
    match &parser.peek_nth_token_ref(distance).token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

pub fn follows(parser: &Parser, phrase: &str) -> bool {
    tokens::spells((parser.index()..).map(|index| &parser.token_at(index).token), phrase)
}

pub fn eat(parser: &mut Parser, phrase: &str) -> bool {
    let is_next = follows(parser, phrase);
    if is_next {
        phrase.split(' ').for_each(|_| parser.advance_token());
    }
    is_next
}

fn unexpected<T>(parser: &Parser) -> Result<T> {
    parser.expected_ref("an expression", parser.peek_token_ref())
}

fn is_string(token: &Token) -> bool {
    matches!(
        token,
        Token::SingleQuotedString(_)
            | Token::EscapedStringLiteral(_)
            | Token::UnicodeStringLiteral(_)
            | Token::DollarQuotedString(_)
    )
}

pub fn prefix(parser: &mut Parser) -> Result<Option<Expr>> {
    let op = match &parser.peek_token_ref().token {
        Token::Word(word) => return word_prefix(word.keyword, parser),
        // sqlparser would first try each of these as a type name, and build an error message.
        token if is_string(token) || matches!(token, Token::Number(..) | Token::Placeholder(_)) => {
            return Ok(Some(Expr::Value(parser.parse_value()?)));
        }
        Token::LParen if opens_hidden_query(parser) => {
            return parser.parse_parenthesized(Parser::parse_query).map(Expr::Subquery).map(Some);
        }
        Token::Colon | Token::LBrace => return unexpected(parser),
        Token::Plus => ast::UnaryOperator::Plus,
        Token::Minus => ast::UnaryOperator::Minus,
        Token::Tilde => ast::UnaryOperator::BitwiseNot,
        Token::AtSign => ast::UnaryOperator::PGAbs,
        Token::PGSquareRoot => ast::UnaryOperator::PGSquareRoot,
        Token::PGCubeRoot => ast::UnaryOperator::PGCubeRoot,
        _ => return Ok(None),
    };
    parser.advance_token();
    let is_sign = matches!(op, ast::UnaryOperator::Plus | ast::UnaryOperator::Minus);
    let mut operand =
        parser.parse_subexpr(if is_sign { strength::SIGN } else { strength::OTHER_OPERATOR })?;
    if matches!(operand, Expr::UnaryOp { .. }) {
        // `- -1` must not print as a comment.
        operand = Expr::Nested(Box::new(operand));
    }
    Ok(Some(Expr::UnaryOp { op, expr: Box::new(operand) }))
}

/// Whether a subquery is next whose start sqlparser would take for an expression: `(VALUES (1))` or
/// `((SELECT 1) UNION ...)`.
fn opens_hidden_query(parser: &Parser) -> bool {
    use Keyword::*;
    let inside = || (parser.index() + 1..).map(|index| &parser.token_at(index).token);
    let keyword = |token: Option<&Token>| match token {
        Some(Token::Word(word)) => word.keyword,
        _ => NoKeyword,
    };
    let first_word = keyword(inside().find(|token| **token != Token::LParen));
    if inside().next() != Some(&Token::LParen) {
        return first_word == VALUES && inside().nth(1) == Some(&Token::LParen);
    }
    if !matches!(first_word, SELECT | WITH | VALUES) {
        return false;
    }
    let mut depth = 0isize;
    let mut from_end = inside().skip_while(|token| {
        depth += isize::from(**token == Token::LParen) - isize::from(**token == Token::RParen);
        depth > 0 && **token != Token::EOF
    });
    let next = keyword(from_end.nth(1));
    matches!(next, UNION | INTERSECT | EXCEPT | ORDER | LIMIT | OFFSET | FETCH | FOR)
}

fn word_prefix(keyword: Keyword, parser: &mut Parser) -> Result<Option<Expr>> {
    use Keyword::*;
    let is_call = parser.peek_nth_token_ref(1).token == Token::LParen;
    match keyword {
        NULL | TRUE | FALSE => return Ok(Some(Expr::Value(parser.parse_value()?))),
        CASE | CAST | NOT | ARRAY => return Ok(None),
        EXISTS if is_call => return Ok(None),
        CURRENT_CATALOG | CURRENT_DATE | CURRENT_ROLE | CURRENT_SCHEMA | CURRENT_TIME
        | CURRENT_TIMESTAMP | CURRENT_USER | LOCALTIME | LOCALTIMESTAMP | SESSION_USER | USER => {
            let name = parser.parse_identifier()?;
            return parser.parse_time_functions(name.into()).map(Some);
        }
        DEFAULT => return Ok(Some(Expr::Identifier(parser.parse_identifier()?))),
        VARIADIC => {
            let prefix = parser.parse_identifier()?;
            return Ok(Some(Expr::Prefixed { prefix, value: Box::new(parser.parse_expr()?) }));
        }
        GROUPING if eat(parser, "grouping sets") => return grouping_sets(parser).map(Some),
        EXTRACT | OVERLAY | POSITION | SUBSTRING | TRIM if is_call => {
            return keyword_call(keyword, parser).map(Some);
        }
        _ if is_call && keywords::may_name_only_a_function(keyword) => {}
        _ if keywords::is_reserved(keyword) => return unexpected(parser),
        _ => {}
    }
    let ahead = |distance| &parser.peek_nth_token_ref(distance).token;
    let may_be_typed = is_string(ahead(1))
        || ahead(1) == &Token::Period && is_string(ahead(3))
        || matches!(keyword, CHAR | CHARACTER | DECIMAL | DOUBLE | INTERVAL | NUMERIC)
        || matches!(keyword, TIME | TIMESTAMP | TIMESTAMPTZ | TIMETZ | VARCHAR);
    if may_be_typed && let Some(literal) = parser.maybe_parse(typed_literal)? {
        return Ok(Some(literal));
    }
    let name = parser.parse_identifier()?;
    if is_call { parser.parse_function(name.into()) } else { Ok(Expr::Identifier(name)) }.map(Some)
}

fn typed_literal(parser: &mut Parser) -> Result<Expr> {
    let mut data_type = parser.parse_data_type()?;
    if !is_string(&parser.peek_token_ref().token) {
        return unexpected(parser);
    }
    let expr = Box::new(Expr::Value(parser.parse_value()?));
    match &mut data_type {
        ast::DataType::Interval { fields: fields @ None, precision } => {
            *fields = interval_fields(parser);
            if fields.is_some() {
                *precision = parser.parse_optional_precision()?;
            }
        }
        // As a cast this would mean char(1), but a literal keeps its length.
        ast::DataType::Char(None) | ast::DataType::Character(None) => {
            data_type = ast::DataType::Custom(Ident::new("bpchar").into(), Vec::new());
        }
        _ => {}
    }
    Ok(cast(expr, data_type))
}

fn cast(expr: Box<Expr>, data_type: ast::DataType) -> Expr {
    Expr::Cast { kind: ast::CastKind::DoubleColon, expr, data_type, format: None }
}

fn interval_fields(parser: &mut Parser) -> Option<ast::IntervalFields> {
    use ast::IntervalFields::*;
    let longest_first = [
        ("year to month", YearToMonth),
        ("day to hour", DayToHour),
        ("day to minute", DayToMinute),
        ("day to second", DayToSecond),
        ("hour to minute", HourToMinute),
        ("hour to second", HourToSecond),
        ("minute to second", MinuteToSecond),
        ("year", Year),
        ("month", Month),
        ("day", Day),
        ("hour", Hour),
        ("minute", Minute),
        ("second", Second),
    ];
    longest_first.into_iter().find(|(phrase, _)| eat(parser, phrase)).map(|(_, fields)| fields)
}

/// Reads a GROUPING SETS that is nested in another, where sqlparser expects an expression.
fn grouping_sets(parser: &mut Parser) -> Result<Expr> {
    let set = |parser: &mut Parser| match parser.consume_tokens(&[Token::LParen, Token::RParen]) {
        true => Ok(Vec::new()),
        false => Ok(vec![parser.parse_expr()?]),
    };
    parser.parse_parenthesized(|parser| parser.parse_comma_separated(set)).map(Expr::GroupingSets)
}

fn keyword_call(keyword: Keyword, parser: &mut Parser) -> Result<Expr> {
    let span = parser.next_token().span;
    parser.expect_token(&Token::LParen)?;
    let (name, args) = match keyword {
        Keyword::EXTRACT => {
            let field = parser.parse_identifier()?;
            parser.expect_keyword_is(Keyword::FROM)?;
            let field = ast::Value::SingleQuotedString(field.value.to_lowercase());
            ("extract", vec![Expr::Value(field.with_span(span)), parser.parse_expr()?])
        }
        Keyword::POSITION => {
            let part = parser.parse_subexpr(strength::LIKE)?;
            parser.expect_keyword_is(Keyword::IN)?;
            ("position", vec![parser.parse_expr()?, part])
        }
        Keyword::OVERLAY => {
            let mut args = parser.parse_comma_separated(Parser::parse_expr)?;
            for separator in ["placing", "from", "for"] {
                args.extend(after(parser, separator)?);
            }
            ("overlay", args)
        }
        Keyword::SUBSTRING => ("substring", substring_arguments(parser)?),
        _ => trim_arguments(parser)?,
    };
    parser.expect_token(&Token::RParen)?;
    Ok(call(name, span, args))
}

fn after(parser: &mut Parser, separator: &str) -> Result<Option<Expr>> {
    eat(parser, separator).then(|| parser.parse_expr()).transpose()
}

fn substring_arguments(parser: &mut Parser) -> Result<Vec<Expr>> {
    let mut args = vec![parser.parse_subexpr(strength::LIKE)?];
    if parser.consume_token(&Token::Comma) {
        args.extend(parser.parse_comma_separated(Parser::parse_expr)?);
    } else if let Some(pattern) = after(parser, "similar")? {
        parser.expect_keyword_is(Keyword::ESCAPE)?;
        args.extend([pattern, parser.parse_expr()?]);
    } else if let Some(count) = after(parser, "for")? {
        let first = || Expr::value(ast::Value::Number("1".into(), false));
        args.extend([after(parser, "from")?.unwrap_or_else(first), count]);
    } else {
        args.extend(after(parser, "from")?);
        args.extend(after(parser, "for")?);
    }
    Ok(args)
}

fn trim_arguments(parser: &mut Parser) -> Result<(&'static str, Vec<Expr>)> {
    let sides = [("leading", "ltrim"), ("trailing", "rtrim"), ("both", "btrim")];
    let name = sides.into_iter().find(|(side, _)| eat(parser, side)).map_or("btrim", |side| side.1);
    let mut args = Vec::new();
    if !follows(parser, "from") {
        args = parser.parse_comma_separated(Parser::parse_expr)?;
    }
    if eat(parser, "from") {
        args.splice(..0, parser.parse_comma_separated(Parser::parse_expr)?);
    }
    Ok((name, args))
}

/// The name is quoted, so that the printed call is not read as special syntax again.
fn call(name: &str, span: Span, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| ast::FunctionArg::Unnamed(arg.into())).collect();
    let name = match name.ends_with("trim") {
        true => Ident::with_span(span, name),
        false => Ident::with_quote_and_span('"', span, name),
    };
    Expr::Function(ast::Function {
        name: name.into(),
        uses_odbc_syntax: false,
        parameters: ast::FunctionArguments::None,
        args: ast::FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}

/// sqlparser's hook only borrows `left`, so every form that is handled here must clone it. The
/// common operators are therefore left to sqlparser.
/// Reads `IN (1, 2, ...)` if it has many items and all are constants. sqlparser would take each
/// through its whole grammar of expressions.
fn listed_constants(parser: &mut Parser) -> Result<Option<Vec<Expr>>> {
    const MIN_ITEMS: usize = 16;
    if !follows(parser, "in (") {
        return Ok(None);
    }
    let token = |distance| &parser.token_at(parser.index() + distance).token;
    let is_constant = |token: &Token| is_string(token) || matches!(token, Token::Number(..));
    let has_more =
        |item: &usize| is_constant(token(2 * item)) && *token(2 * item + 1) == Token::Comma;
    let count = 1 + (1..).take_while(has_more).count();
    if count < MIN_ITEMS || !is_constant(token(2 * count)) || *token(2 * count + 1) != Token::RParen
    {
        return Ok(None);
    }
    eat(parser, "in (");
    let mut list = Vec::with_capacity(count);
    for _ in 0..count {
        list.push(Expr::Value(parser.parse_value()?));
        parser.advance_token();
    }
    Ok(Some(list))
}

pub fn infix(parser: &mut Parser, left: &Expr, binding: u8) -> Result<Option<Expr>> {
    let operand = || Box::new(left.clone());
    match binding {
        strength::COMPARISON if is_comparison(left) => return unexpected(parser),
        strength::IS if eat(parser, "isnull") => return Ok(Some(Expr::IsNull(operand()))),
        strength::LIKE => {
            for name in [BETWEEN_SYMMETRIC, NOT_BETWEEN_SYMMETRIC] {
                if eat(parser, name) {
                    let (low, high) = bounds(parser)?;
                    let both = Expr::BinaryOp { left: low, op: BinaryOperator::And, right: high };
                    let op = BinaryOperator::Custom(name.into());
                    return Ok(Some(Expr::BinaryOp { left: operand(), op, right: Box::new(both) }));
                }
            }
            if let Some(list) = listed_constants(parser)? {
                let target = ast::InTarget::List(list);
                return Ok(Some(Expr::In {
                    expr: operand(),
                    target,
                    negated: false,
                    global: false,
                }));
            }
            let negated = eat(parser, "not between asymmetric");
            if negated || eat(parser, "between asymmetric") {
                return parser.parse_between(left.clone(), negated).map(Some);
            }
        }
        _ => {}
    }
    if parser.peek_token_ref().token == Token::DoubleEq {
        parser.advance_token();
        let (op, right) = (BinaryOperator::Custom("==".into()), parser.parse_subexpr(binding)?);
        return Ok(Some(Expr::BinaryOp { left: operand(), op, right: Box::new(right) }));
    }
    let Some(compare_op) = quantified_operator(parser) else { return Ok(None) };
    let is_all = parser.next_token().token.to_string().eq_ignore_ascii_case("all");
    let right = Box::new(match keyword_ahead(parser, 1) {
        Keyword::SELECT | Keyword::WITH | Keyword::VALUES => parser.parse_subexpr(u8::MAX)?,
        _ if opens_hidden_query(parser) => parser.parse_subexpr(u8::MAX)?,
        _ => parser.parse_parenthesized(Parser::parse_expr)?,
    });
    Ok(Some(match is_all {
        true => Expr::AllOp { left: operand(), compare_op, right },
        false => Expr::AnyOp { left: operand(), compare_op, right, is_some: false },
    }))
}

fn is_comparison(expr: &Expr) -> bool {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    matches!(expr, Expr::BinaryOp { op: Eq | NotEq | Lt | LtEq | Gt | GtEq, .. })
}

fn bounds(parser: &mut Parser) -> Result<(Box<Expr>, Box<Expr>)> {
    let low = parser.parse_subexpr(strength::LIKE)?;
    parser.expect_keyword_is(Keyword::AND)?;
    Ok((Box::new(low), Box::new(parser.parse_subexpr(strength::LIKE)?)))
}

/// Reads an operator if ANY, SOME or ALL follows it.
fn quantified_operator(parser: &mut Parser) -> Option<BinaryOperator> {
    const LIKES: [(&str, &str); 4] =
        [("like", "~~"), ("ilike", "~~*"), ("not like", "!~~"), ("not ilike", "!~~*")];
    let token = |distance| &parser.peek_nth_token_ref(distance).token;
    let length = match keyword_ahead(parser, 0) {
        Keyword::NOT => 2,
        Keyword::OPERATOR if token(3) == &Token::Period => 6,
        Keyword::OPERATOR => 4,
        _ => 1,
    };
    if !matches!(keyword_ahead(parser, length), Keyword::ANY | Keyword::SOME | Keyword::ALL) {
        return None;
    }
    let symbol = match LIKES.iter().find(|(phrase, _)| follows(parser, phrase)) {
        Some((_, symbol)) => (*symbol).to_owned(),
        None if length > 2 => token(length - 2).to_string(),
        None if operator_strength(token(0)) > strength::NONE => token(0).to_string(),
        None => return None,
    };
    (0..length).for_each(|_| parser.advance_token());
    Some(BinaryOperator::Custom(symbol))
}
