//! Syntax for which sqlparser 0.64 has no node, and which therefore travels as a marker.
//!
//! A marker is an ordinary node with a spelling that no user can write. `tokens` and `expression`
//! plant the markers, and the functions here turn them back into typed values. No other module
//! knows the spellings, so the binder must read each of these nodes through its function.
//!
//! | written | marker | read by |
//! |---|---|---|
//! | a frame's `EXCLUDE` | a placeholder as the first partition key | [`window_definition`] |
//! | `GROUP BY DISTINCT` | a placeholder as the first item | [`grouping_list`] |
//! | `ROWS FROM (f(), g())` | a call of a function named `rows from` | [`rows_from`] |
//! | `ON CONFLICT (lower(a))` | a column named `(lower(a))` | [`conflict_key`] |
//! | `SET a[1] =` | a column named `a[1]` | [`assignment_target`] |
//! | `(record).*` | a field named `*` | [`access_step`] |
//! | `FOR UPDATE OF a, b` | the qualified name `a.b` | [`locked_items`] |
//! | `a BETWEEN SYMMETRIC b AND c` | an operator before `b AND c` | [`symmetric_between`] |
//! | `SEARCH`, `CYCLE` | a WITH query in front of the body | [`super::traversal_clauses`] |
//! | `VARIADIC a` | a prefixed expression | [`variadic_argument`] |

use sqlparser::ast::{self, AccessExpr, FunctionArg, FunctionArgExpr};

use super::{name_parts, parse_expression};
use crate::error::{Error, Result, bail};
use crate::expr::FrameExclusion;

pub(super) const ROWS_FROM: &str = "rows from";
pub(super) const DISTINCT: &str = "distinct";
pub(super) const ALL_FIELDS: &str = "*";
pub(super) const BETWEEN_SYMMETRIC: &str = "BETWEEN SYMMETRIC";
pub(super) const NOT_BETWEEN_SYMMETRIC: &str = "NOT BETWEEN SYMMETRIC";
pub(super) const EXCLUSIONS: [(&str, FrameExclusion); 4] = [
    ("exclude current row", FrameExclusion::CurrentRow),
    ("exclude group", FrameExclusion::Group),
    ("exclude ties", FrameExclusion::Ties),
    ("exclude no others", FrameExclusion::NoOthers),
];

/// What stands between the parentheses of OVER or WINDOW.
pub struct WindowDefinition<'s> {
    /// The named window that this one extends.
    pub base: Option<&'s ast::Ident>,
    pub partition_by: &'s [ast::Expr],
    pub order_by: &'s [ast::OrderByExpr],
    pub frame: Option<&'s ast::WindowFrame>,
    pub exclusion: FrameExclusion,
}

pub fn window_definition(spec: &ast::WindowSpec) -> WindowDefinition<'_> {
    let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
    let marked = EXCLUSIONS
        .iter()
        .find_map(|(marker, exclusion)| Some((after_marker(partition_by, marker)?, *exclusion)));
    let (partition_by, exclusion) = marked.unwrap_or((partition_by, FrameExclusion::NoOthers));
    let (base, frame) = (window_name.as_ref(), window_frame.as_ref());
    WindowDefinition { base, partition_by, order_by, frame, exclusion }
}

/// What follows GROUP BY.
pub struct GroupingList<'s> {
    pub is_distinct: bool,
    pub items: &'s [ast::Expr],
}

pub fn grouping_list(items: &[ast::Expr]) -> GroupingList<'_> {
    let rest = after_marker(items, DISTINCT);
    GroupingList { is_distinct: rest.is_some(), items: rest.unwrap_or(items) }
}

/// Returns the rest of the list if it starts with the placeholder `marker`.
fn after_marker<'s>(list: &'s [ast::Expr], marker: &str) -> Option<&'s [ast::Expr]> {
    let [ast::Expr::Value(first), rest @ ..] = list else { return None };
    matches!(&first.value, ast::Value::Placeholder(text) if text == marker).then_some(rest)
}

/// Returns the calls that a function in FROM lists, if it is really a ROWS FROM.
pub fn rows_from<'s>(
    name: &ast::ObjectName,
    args: &'s [FunctionArg],
) -> Result<Option<Vec<&'s ast::Function>>> {
    let is_marker = matches!(&name.0[..], [only]
        if only.as_ident().and_then(unquoted) == Some(ROWS_FROM));
    let call = |arg: &'s FunctionArg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Function(call))) => Ok(call),
        _ => bail!(SyntaxError, "syntax error at or near \"{arg}\""),
    };
    is_marker.then(|| args.iter().map(call).collect()).transpose()
}

/// An entry of the list after ON CONFLICT.
pub enum ConflictKey<'s> {
    Column(&'s ast::Ident),
    /// The expression was parsed on its own, so its spans are not positions in the statement.
    Expression(Box<ast::Expr>),
}

pub fn conflict_key(entry: &ast::Ident) -> Result<ConflictKey<'_>> {
    match unquoted(entry).filter(|text| text.starts_with('(')) {
        Some(text) => parse_fragment(text).map(|expr| ConflictKey::Expression(Box::new(expr))),
        None => Ok(ConflictKey::Column(entry)),
    }
}

/// The left side of an assignment in a SET list.
pub struct AssignedColumn {
    pub column: ast::ObjectName,
    /// They were parsed on their own, so their spans are not positions in the statement.
    pub subscripts: Vec<ast::Subscript>,
}

pub fn assignment_target(target: &ast::ObjectName) -> Result<AssignedColumn> {
    let first = target.0.first().and_then(|part| part.as_ident());
    let marker = first.filter(|name| unquoted(name).is_some_and(|text| text.ends_with(']')));
    let Some(ast::Ident { value: text, span, quote_style: _ }) = marker else {
        return Ok(AssignedColumn { column: target.clone(), subscripts: Vec::new() });
    };
    let ast::Expr::CompoundFieldAccess { root, access_chain } = parse_fragment(text)? else {
        return Err(Error::internal("a target has lost its subscripts"));
    };
    let ast::Expr::Identifier(name) = *root else { bail!(SyntaxError, "invalid target {text}") };
    let subscript = |step| match step {
        AccessExpr::Subscript(subscript) => Ok(subscript),
        AccessExpr::Dot(_) => bail!(SyntaxError, "invalid target {text}"),
    };
    Ok(AssignedColumn {
        column: ast::Ident { span: *span, ..name }.into(),
        subscripts: access_chain.into_iter().map(subscript).collect::<Result<_>>()?,
    })
}

/// One step of a chain such as `(a).b[1].*`.
pub enum AccessStep<'s> {
    Field(&'s ast::Ident),
    AllFields,
    Subscript,
    /// sqlparser accepts any expression after a dot, but PostgreSQL does not.
    Invalid(&'s ast::Expr),
}

pub fn access_step(step: &AccessExpr) -> AccessStep<'_> {
    match step {
        AccessExpr::Dot(ast::Expr::Identifier(name)) if unquoted(name) == Some(ALL_FIELDS) => {
            AccessStep::AllFields
        }
        AccessExpr::Dot(ast::Expr::Identifier(name)) => AccessStep::Field(name),
        AccessExpr::Dot(other) => AccessStep::Invalid(other),
        AccessExpr::Subscript(_) => AccessStep::Subscript,
    }
}

/// Returns the names after the OF of a locking clause.
pub fn locked_items(of: Option<&ast::ObjectName>) -> Result<Vec<String>> {
    of.map_or(Ok(Vec::new()), name_parts)
}

pub struct SymmetricBetween<'s> {
    pub is_negated: bool,
    pub bounds: [&'s ast::Expr; 2],
}

/// Recognizes `[NOT] BETWEEN SYMMETRIC` in the operator and right side of a binary operation.
pub fn symmetric_between<'s>(
    op: &ast::BinaryOperator,
    right: &'s ast::Expr,
) -> Option<SymmetricBetween<'s>> {
    let ast::BinaryOperator::Custom(name) = op else { return None };
    let ast::Expr::BinaryOp { left: low, op: _, right: high } = right else { return None };
    let is_negated = name == NOT_BETWEEN_SYMMETRIC;
    (is_negated || name == BETWEEN_SYMMETRIC)
        .then_some(SymmetricBetween { is_negated, bounds: [&**low, &**high] })
}

/// Returns the array, if the argument is `VARIADIC array`.
pub fn variadic_argument(arg: &FunctionArgExpr) -> Option<&ast::Expr> {
    match arg {
        FunctionArgExpr::Expr(ast::Expr::Prefixed { prefix: _, value }) => Some(value),
        _ => None,
    }
}

/// A quoted name is never a marker, because a user can quote any text.
fn unquoted(name: &ast::Ident) -> Option<&str> {
    name.quote_style.is_none().then_some(&name.value)
}

/// Parses the text of a marker. A position in that text would mean nothing to the client.
fn parse_fragment(text: &str) -> Result<ast::Expr> {
    parse_expression(text).map_err(Error::without_position)
}
