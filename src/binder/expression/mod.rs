//! Expressions, one family of constructs to a file.

mod access;
mod aggregate;
mod arguments;
mod call;
mod conditional;
mod label;
mod literal;
mod membership;
mod operator;
mod subquery;
mod window;

use sqlparser::ast;

pub use access::{Target, is_slice, member};
pub use aggregate::Aggregation;
pub use arguments::CallSyntax;
pub use call::row_items;
pub use window::Window;

use super::coerce::Operand;
use super::position::{self, Blame, fail};
use super::state::Binder;
use super::variables::Var;
use super::with_stack;
use crate::error::{Error, Result};
use crate::expr::{Expr, SetCall, WindowCall};
use crate::parser::{identifier, name_parts};
use crate::types::DataType;

/// The calls of one query that operators compute, each with the variables that stand for it.
#[derive(Default)]
pub struct Pending {
    pub aggregates: Vec<(Var, Aggregation)>,
    pub windows: Vec<(Var, Window, WindowCall)>,
    pub sets: Vec<(Vec<Var>, SetCall)>,
}

pub fn unparenthesized(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

pub fn is_default(expr: &ast::Expr) -> bool {
    matches!(unparenthesized(expr), ast::Expr::Identifier(word)
        if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"))
}

fn negated_if(is_negated: bool, test: Expr) -> Expr {
    if is_negated { test.negated() } else { test }
}

impl Binder<'_> {
    pub fn operand(&mut self, expr: &ast::Expr) -> Result<Operand> {
        let at = position::of_expr(expr);
        let bound = with_stack(|| self.expression(expr)).blame(at)?;
        if matches!(expr, ast::Expr::Identifier(_) | ast::Expr::QualifiedWildcard(..)) {
            // A name may stand for a whole row.
            self.grow(super::growth::nodes(&bound) - 1)?;
        }
        Ok(Operand { expr: bound, at })
    }

    pub fn operands<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Operand>> {
        exprs.into_iter().map(|expr| self.operand(expr)).collect()
    }

    /// An expression whose place asks for no type.
    pub fn value(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let operand = self.operand(expr)?;
        self.settle(operand)
    }

    pub fn condition(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        let operand = self.operand(expr)?;
        self.require(operand, DataType::Bool, construct)
    }

    fn expression(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as Sql;
        match expr {
            Sql::Nested(inner) => Ok(self.operand(inner)?.expr),
            Sql::Value(value) => self.literal(&value.value),
            Sql::Identifier(word) if is_default(expr) => {
                fail!(
                    position::of_ident(word),
                    SyntaxError,
                    "DEFAULT is not allowed in this context"
                )
            }
            Sql::Identifier(name) => self.column(&[identifier(name)], position::of_ident(name)),
            Sql::CompoundIdentifier(parts) => {
                let name: Vec<_> = parts.iter().map(identifier).collect();
                self.column(&name, position::of_expr(expr))
            }
            Sql::QualifiedWildcard(name, _) => {
                let item = self.item(&name_parts(name)?)?;
                Ok(self.whole_row(item, position::of_name(name)))
            }
            Sql::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Sql::Tuple(fields) => self.row(fields, position::of_expr(expr)),
            Sql::Array(array) => self.array(array, None),
            Sql::Cast {
                kind: kind @ (ast::CastKind::Cast | ast::CastKind::DoubleColon),
                expr,
                data_type,
                format: None,
            } => self.written_cast(expr, data_type, *kind == ast::CastKind::DoubleColon),
            Sql::Collate { expr, collation } => self.collate(expr, collation),

            Sql::UnaryOp { op, expr } => self.prefix(op, expr),
            Sql::BinaryOp { left, op, right } => self.infix(left, op, right),
            Sql::AtTimeZone { timestamp, time_zone } => {
                let args = self.operands([&**time_zone, timestamp])?;
                self.builtin("timezone", args)
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char } => {
                self.like(if *negated { "!~~" } else { "~~" }, expr, pattern, escape_char)
            }
            Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
                self.like(if *negated { "!~~*" } else { "~~*" }, expr, pattern, escape_char)
            }
            Sql::SimilarTo { negated, expr, pattern, escape_char } => {
                self.like(if *negated { "!~" } else { "~" }, expr, pattern, escape_char)
            }
            Sql::Between { expr, negated, low, high } => {
                self.between(expr, [low, high], false).map(|test| negated_if(*negated, test))
            }
            Sql::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                self.in_list(expr, list, *negated)
            }
            Sql::In { expr, target: ast::InTarget::Subquery(query), negated, global: false } => {
                let test = self.quantified_subquery(expr, "=", query, false);
                Ok(negated_if(*negated, test.blame(position::after(expr))?))
            }
            Sql::AnyOp { left, compare_op, right, is_some: _ } => {
                self.quantified(left, compare_op, right, false)
            }
            Sql::AllOp { left, compare_op, right } => {
                self.quantified(left, compare_op, right, true)
            }

            Sql::IsNull(value) => self.null_test(value, false),
            Sql::IsNotNull(value) => self.null_test(value, true),
            Sql::IsTrue(value) => self.truth_test(value, Some(true), "IS TRUE"),
            Sql::IsFalse(value) => self.truth_test(value, Some(false), "IS FALSE"),
            Sql::IsUnknown(value) => self.truth_test(value, None, "IS UNKNOWN"),
            Sql::IsNotTrue(value) => {
                self.truth_test(value, Some(true), "IS NOT TRUE").map(Expr::negated)
            }
            Sql::IsNotFalse(value) => {
                self.truth_test(value, Some(false), "IS NOT FALSE").map(Expr::negated)
            }
            Sql::IsNotUnknown(value) => {
                self.truth_test(value, None, "IS NOT UNKNOWN").map(Expr::negated)
            }
            Sql::IsNotDistinctFrom(left, right) => self.not_distinct(left, right),
            Sql::IsDistinctFrom(left, right) => self.not_distinct(left, right).map(Expr::negated),

            Sql::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Sql::Function(function) => self.function(function),
            Sql::Subquery(query) => self.scalar_subquery(query),
            Sql::Exists { subquery, negated } => {
                self.exists(subquery).map(|test| negated_if(*negated, test))
            }
            Sql::IsNormalized { expr: _, form: _, negated: _ } => {
                Err(Error::unsupported("IS NORMALIZED"))
            }
            other => Err(Error::unsupported(format_args!("the expression {other}"))),
        }
    }
}
