//! sqlparser's PostgreSQL dialect, with PostgreSQL's own precedence and reserved words.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::Expr;
use sqlparser::dialect::{self, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::{expression, keywords};

const BASE: PostgreSqlDialect = PostgreSqlDialect {};

/// Binding strengths, on the scale of the base dialect.
pub mod strength {
    pub const NONE: u8 = 0;
    pub const OR: u8 = 10;
    pub const AND: u8 = 20;
    pub const IS: u8 = 40;
    pub const COMPARISON: u8 = 50;
    pub const LIKE: u8 = 60;
    pub const OTHER_OPERATOR: u8 = 70;
    pub const SUM: u8 = 80;
    pub const PRODUCT: u8 = 90;
    pub const POWER: u8 = 100;
    pub const AT_TIME_ZONE: u8 = 110;
    pub const SIGN: u8 = 125;
    pub const CAST: u8 = 140;
}

/// sqlparser backtracks, which nesting can make exponential. A parse fails once it has called the
/// dialect's hooks more than this many times per token, plus `FREE_STEPS`.
const STEPS_PER_TOKEN: usize = 32;
const FREE_STEPS: usize = 20_000;

#[derive(Debug, Default)]
pub struct Dialect {
    steps: Cell<usize>,
    /// The index of the furthest token that an expression reached. After backtracking, sqlparser
    /// reports where its last guess failed, but the user's mistake is more likely at this token.
    pub furthest_token: Cell<usize>,
    lacks_geometry: bool,
}

impl Dialect {
    /// The dialect with which to tokenize a text. With geometric types, sqlparser 0.64 drops the
    /// character after `&>`, and without them it reads that as any other operator. A case in
    /// `e2e_test/postgres/ranges.sql` tests this.
    pub fn for_tokens_of(sql: &str) -> Self {
        Self { lacks_geometry: sql.contains("&>"), ..Self::default() }
    }

    /// Counts a step. It fails with `RecursionLimitExceeded`, the only error that stops
    /// backtracking.
    fn reach(&self, parser: &Parser) -> Result<(), ParserError> {
        self.furthest_token.set(self.furthest_token.get().max(parser.index()));
        self.steps.update(|steps| steps + 1);
        match self.steps.get() > FREE_STEPS + STEPS_PER_TOKEN * self.furthest_token.get() {
            true => Err(ParserError::RecursionLimitExceeded),
            false => Ok(()),
        }
    }
}

macro_rules! supported {
    ($($feature:ident,)+) => {
        $(fn $feature(&self) -> bool { true })+
    };
}

impl dialect::Dialect for Dialect {
    fn dialect(&self) -> TypeId {
        BASE.dialect()
    }

    supported! {
        supports_add_column_if_not_exists,
        supports_alter_column_type_using,
        supports_array_typedef_with_brackets,
        supports_attach_partition_of,
        supports_bitwise_shift_operators,
        supports_comparison_in_between_low_bound,
        supports_create_index_with_clause,
        supports_create_table_like_parenthesized,
        supports_cte_materialization,
        supports_detach_partition_of,
        supports_empty_projections,
        supports_exclude_constraint,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_insert_table_alias,
        supports_interval_options,
        supports_named_fn_args_with_assignment_operator,
        supports_named_fn_args_with_expr_name,
        supports_nested_comments,
        supports_notnull_operator,
        supports_order_by_using_operator,
        supports_select_wildcard_with_alias,
        supports_sql_option_without_value,
        supports_string_escape_constant,
        supports_table_inheritance_markers,
        supports_tilde_like_match_operator,
        supports_unicode_string_literal,
    }

    fn supports_geometric_types(&self) -> bool {
        !self.lacks_geometry
    }

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn supports_string_literal_column_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn supports_string_literal_table_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    fn is_identifier_start(&self, character: char) -> bool {
        BASE.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        BASE.is_identifier_part(character)
    }

    fn is_custom_operator_part(&self, character: char) -> bool {
        BASE.is_custom_operator_part(character)
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        keyword == Keyword::EXISTS || keywords::is_reserved(keyword)
    }

    fn is_column_alias(&self, keyword: &Keyword, _: &mut Parser) -> bool {
        // A stray END is far more likely a mistake than a label.
        *keyword != Keyword::END && !keywords::needs_as(*keyword)
    }

    fn is_table_factor(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        !keywords::is_reserved(*keyword)
            || keywords::may_name_only_a_function(*keyword)
                && parser.peek_token_ref().token == Token::LParen
    }

    fn is_table_alias(&self, keyword: &Keyword, _: &mut Parser) -> bool {
        *keyword != Keyword::SET && !keywords::is_reserved(*keyword)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Colon => strength::NONE,
            other => BASE.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        if let Err(error) = self.reach(parser) {
            return Some(Err(error));
        }
        if parser.peek_keyword(Keyword::COLLATE) {
            // Only the base knows whether this is a column definition, where COLLATE is an option.
            return BASE.get_next_precedence(parser).or(Some(Ok(strength::NONE)));
        }
        Some(Ok(next_strength(parser)))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.reach(parser).and_then(|()| expression::prefix(parser)).transpose()
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        strength: u8,
    ) -> Option<Result<Expr, ParserError>> {
        expression::infix(parser, left, strength).transpose()
    }
}

fn next_strength(parser: &Parser) -> u8 {
    let keyword = |distance| expression::keyword_ahead(parser, distance);
    let is_like = |keyword| {
        use Keyword::{BETWEEN, ILIKE, IN, LIKE, SIMILAR};
        matches!(keyword, BETWEEN | ILIKE | IN | LIKE | SIMILAR)
    };
    match &parser.peek_token_ref().token {
        Token::Word(word) => match word.keyword {
            Keyword::OR => strength::OR,
            Keyword::AND => strength::AND,
            Keyword::IS | Keyword::NOTNULL => strength::IS,
            Keyword::NOT if is_like(keyword(1)) => strength::LIKE,
            Keyword::OVERLAPS => strength::LIKE,
            Keyword::AT if keyword(1) == Keyword::TIME => strength::AT_TIME_ZONE,
            Keyword::OPERATOR if parser.peek_nth_token_ref(1).token == Token::LParen => {
                strength::OTHER_OPERATOR
            }
            other if is_like(other) => strength::LIKE,
            _ if expression::follows(parser, "isnull") => strength::IS,
            _ => strength::NONE,
        },
        other => operator_strength(other),
    }
}

#[rustfmt::skip]
pub fn operator_strength(token: &Token) -> u8 {
    use Token::*;
    match token {
        Eq | Neq | Lt | LtEq | Gt | GtEq => strength::COMPARISON,
        Plus | Minus => strength::SUM,
        Mul | Div | Mod => strength::PRODUCT,
        Caret => strength::POWER,
        DoubleColon => strength::CAST,
        StringConcat | Ampersand | Pipe | Sharp | ShiftLeft | ShiftRight | Overlap | CaretAt
        | Tilde | TildeAsterisk | ExclamationMarkTilde | ExclamationMarkTildeAsterisk
        | DoubleTilde | DoubleTildeAsterisk | ExclamationMarkDoubleTilde
        | ExclamationMarkDoubleTildeAsterisk | Arrow | LongArrow | HashArrow | HashLongArrow
        | AtArrow | ArrowAt | HashMinus | AtQuestion | AtAt | Question | QuestionAnd
        | QuestionPipe | TwoWayArrow | TildeEqual | AtSign | Spaceship | DoubleEq
        | AmpersandLeftAngleBracket | AmpersandRightAngleBracket
        | CustomBinaryOperator(_) => strength::OTHER_OPERATOR,
        _ => strength::NONE,
    }
}
