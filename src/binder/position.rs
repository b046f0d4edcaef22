//! Where in the text an error points.
//!
//! sqlparser keeps the places of names and constants only. Those of operators and of opening
//! keywords are inferred from their neighbours.

use sqlparser::ast::{self, Expr};

use crate::error::{Error, Position, Result};
use crate::parser::position;

pub type At = Option<Position>;

/// The search for an expression's first token gives up after descending through this many
/// operators.
const MAX_DESCENT: usize = 64;

pub trait Blame {
    fn blame(self, at: At) -> Self;
}

impl Blame for Error {
    fn blame(self, at: At) -> Self {
        at.into_iter().fold(self, Error::at)
    }
}

impl<T> Blame for Result<T> {
    fn blame(self, at: At) -> Self {
        self.map_err(|error| error.blame(at))
    }
}

/// Returns early with an error that points at a place.
macro_rules! fail {
    ($at:expr, $($arguments:tt)+) => {
        return Err($crate::binder::position::Blame::blame(
            $crate::error::sql_error!($($arguments)+),
            $at,
        ))
    };
}
pub(super) use fail;

pub fn of_ident(ident: &ast::Ident) -> At {
    position(ident.span.start)
}

pub fn of_name(name: &ast::ObjectName) -> At {
    of_ident(name.0.first()?.as_ident()?)
}

pub fn of_token(token: &ast::helpers::attached_token::AttachedToken) -> At {
    position(token.0.span.start)
}

/// The first token of an expression, parentheses aside.
pub fn of_expr(expr: &Expr) -> At {
    start(expr, 0, MAX_DESCENT)
}

/// The parenthesis before a subquery.
pub fn of_subquery(query: &ast::Query) -> At {
    match (&query.with, &*query.body) {
        (Some(with), _) => back(of_token(&with.with_token), 1),
        (None, ast::SetExpr::Select(select)) => back(of_token(&select.select_token), 1),
        _ => None,
    }
}

/// An operator of `length` characters. Where the end of its left side is not known, it is taken
/// to have one space after it.
pub fn of_operator(left: &Expr, length: usize, right: &Expr) -> At {
    after(left).or_else(|| back(start(right, 1, MAX_DESCENT), length + 1))
}

/// The position just after an expression. The error report moves it on to the next token.
pub fn after(mut expr: &Expr) -> At {
    let mut closing = 0;
    let end = loop {
        expr = match expr {
            Expr::Identifier(ident) => break ident.span.end,
            Expr::CompoundIdentifier(parts) => break parts.last()?.span.end,
            Expr::Value(value) => break value.span.end,
            Expr::Case { end_token, .. } => break end_token.0.span.end,
            Expr::BinaryOp { right: last, .. } | Expr::UnaryOp { expr: last, .. } => last,
            Expr::Nested(inner) => {
                closing += 1;
                inner
            }
            _ => return None,
        };
    };
    position(end).map(|end| Position { column: end.column + closing, ..end })
}

pub fn back(at: At, characters: usize) -> At {
    let at = at?;
    Some(Position { column: at.column.saturating_sub(characters as u64).max(1), ..at })
}

fn start(expr: &Expr, parenthesis_width: usize, budget: usize) -> At {
    let budget = budget.checked_sub(1)?;
    let before = |inner, characters| back(start(inner, 1, budget), characters);
    match expr {
        Expr::Identifier(ident) => of_ident(ident),
        Expr::CompoundIdentifier(parts) => of_ident(parts.first()?),
        Expr::Value(value) => position(value.span.start),
        Expr::Function(function) => of_name(&function.name),
        Expr::QualifiedWildcard(name, _) => of_name(name),
        Expr::Case { case_token, .. } => of_token(case_token),
        Expr::Subquery(query) => of_subquery(query),
        Expr::Exists { subquery, .. } => back(of_subquery(subquery), "EXISTS ".len()),
        Expr::Nested(inner) => back(start(inner, parenthesis_width, budget), parenthesis_width),
        Expr::Tuple(items) => before(items.first()?, 1),
        Expr::Array(array) => before(array.elem.first()?, "ARRAY[".len()),
        Expr::UnaryOp { op: ast::UnaryOperator::Not, expr } => before(expr, "NOT ".len()),
        Expr::UnaryOp { expr, .. } => before(expr, 1),
        Expr::Cast { kind: ast::CastKind::Cast, expr, .. } => before(expr, "CAST(".len()),
        Expr::BinaryOp { left, .. }
        | Expr::AnyOp { left, .. }
        | Expr::AllOp { left, .. }
        | Expr::CompoundFieldAccess { root: left, .. }
        | Expr::AtTimeZone { timestamp: left, .. }
        | Expr::Cast { expr: left, .. }
        | Expr::Collate { expr: left, .. }
        | Expr::In { expr: left, .. }
        | Expr::Between { expr: left, .. }
        | Expr::Like { expr: left, .. }
        | Expr::ILike { expr: left, .. }
        | Expr::IsNull(left)
        | Expr::IsNotNull(left) => start(left, parenthesis_width, budget),
        _ => None,
    }
}
