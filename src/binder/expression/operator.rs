//! Operators, comparisons of values and of rows, and the tests that begin with IS.

use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::literal::number;
use super::{negated_if, unparenthesized};
use crate::binder::coerce::{Operand, types_of};
use crate::binder::growth::nodes;
use crate::binder::position::{self, Blame};
use crate::binder::state::Binder;
use crate::error::{Error, Result, bail};
use crate::expr::{CompareOp, Expr, ExprKind, comparison_types, resolve_operator};
use crate::expr::{Extension, resolve_in_extension};
use crate::parser::{SymmetricBetween, symmetric_between};
use crate::types::DataType;

fn comparison(symbol: &str) -> Option<CompareOp> {
    use CompareOp::*;
    [Eq, NotEq, Lt, LtEq, Gt, GtEq].into_iter().find(|op| op.symbol() == symbol)
}

/// The types to which an operator casts operands of these two types.
pub fn operand_types(symbol: &str, left: DataType, right: DataType) -> Result<[DataType; 2]> {
    if comparison(symbol).is_some() {
        return comparison_types(symbol, left, right).map(Into::into);
    }
    // The caller goes on to bind the operator, which fails if its extension has not been created.
    let resolved = resolve_operator(symbol, &[left, right]).or_else(|error| {
        let mut all = Extension::ALL.into_iter();
        all.find_map(|it| resolve_in_extension(it, symbol, &[left, right])).ok_or(error)
    })?;
    Ok([resolved.arg_types[0], resolved.arg_types[1]])
}

/// Whether a constant is negative once its signs are applied, and its digits. Reading them together
/// makes -2147483648 an `integer`.
fn signed_number(expr: &ast::Expr) -> Option<(bool, &str)> {
    match unparenthesized(expr) {
        ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::Number(digits, false),
            span: _,
        }) => Some((false, digits)),
        ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
            signed_number(expr).map(|(is_negative, digits)| (!is_negative, digits))
        }
        _ => None,
    }
}

impl Binder<'_> {
    pub fn symbol_of(&mut self, op: &BinaryOperator) -> Result<String> {
        let symbol = match op {
            BinaryOperator::PGCustomBinaryOperator(name) => match &name[..] {
                [symbol] => symbol.clone(),
                [schema, symbol] => {
                    self.check_operator_schema(schema, symbol)?;
                    symbol.clone()
                }
                _ => bail!(UndefinedFunction, "operator does not exist: {}", name.join(".")),
            },
            other => other.to_string(),
        };
        Ok(if symbol == "!=" { "<>".into() } else { symbol })
    }

    /// The fields of a row that is written as a list. Such rows compare field by field.
    pub fn listed_fields(&self, row: &Operand) -> Option<Vec<Operand>> {
        let ExprKind::Record { fields, names: None } = &row.expr.kind else { return None };
        let places = self.field_places.get(&row.at).filter(|it| it.len() == fields.len());
        let at = |index: usize| places.map_or(row.at, |places| places[index]);
        let field = |(index, expr): (_, &Expr)| Operand { expr: expr.clone(), at: at(index) };
        Some(fields.iter().enumerate().map(field).collect())
    }

    pub fn prefix(&mut self, op: &UnaryOperator, operand: &ast::Expr) -> Result<Expr> {
        match (op, signed_number(operand)) {
            (UnaryOperator::Not, _) => self.condition(operand, "NOT").map(Expr::negated),
            (UnaryOperator::Minus, Some((false, digits))) => number(&format!("-{digits}")),
            (UnaryOperator::Minus, Some((true, digits))) => number(digits),
            _ => {
                let operand = self.operand(operand)?;
                self.operator(&op.to_string(), vec![operand])
            }
        }
    }

    pub fn infix(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Expr> {
        match op {
            BinaryOperator::And | BinaryOperator::Or => return self.connect(left, op, right),
            BinaryOperator::Overlaps => return self.overlaps(left, right),
            _ => {}
        }
        if let Some(SymmetricBetween { is_negated, bounds }) = symmetric_between(op, right) {
            return Ok(negated_if(is_negated, self.between(left, bounds, true)?));
        }
        let (symbol, first) = (self.symbol_of(op)?, self.operand(left)?);
        let bound = match (unparenthesized(right), self.listed_fields(&first)) {
            (ast::Expr::Subquery(query), Some(fields)) => {
                let row = self.row_subquery(query, fields.len())?;
                self.compare_rows(&symbol, fields, row.into_iter().map(Into::into).collect())
            }
            _ => {
                let second = self.operand(right)?;
                self.binary(&symbol, first, second)
            }
        };
        bound.map_err(|error| error.blame(position::of_operator(left, symbol.len(), right)))
    }

    /// A chain of AND or of OR, which may be long, in one loop.
    fn connect(
        &mut self,
        mut first: &ast::Expr,
        connective: &BinaryOperator,
        last: &ast::Expr,
    ) -> Result<Expr> {
        let mut later = vec![last];
        while let ast::Expr::BinaryOp { left, op, right } = first
            && op == connective
        {
            later.push(right);
            first = left;
        }
        let name = connective.to_string();
        let terms = [first].into_iter().chain(later.into_iter().rev());
        let terms = terms.map(|term| self.condition(term, &name)).collect::<Result<_>>()?;
        Ok(if *connective == BinaryOperator::And { Expr::and(terms) } else { Expr::or(terms) })
    }

    pub fn binary(&mut self, symbol: &str, left: Operand, right: Operand) -> Result<Expr> {
        if let Some(first) = self.listed_fields(&left)
            && let Some(second) = self.listed_fields(&right)
        {
            return self.compare_rows(symbol, first, second);
        }
        match comparison(symbol) {
            Some(op) => self.compare(op, left, right),
            None => self.operator(symbol, vec![left, right]),
        }
    }

    fn operator(&mut self, symbol: &str, operands: Vec<Operand>) -> Result<Expr> {
        let types = types_of(&operands);
        let of_extension = self.extension_operator(symbol, &types);
        let resolved = of_extension.map_or_else(|| resolve_operator(symbol, &types), Ok)?;
        let args = self.coerce_all(operands, &resolved.arg_types)?;
        Ok(Expr {
            kind: ExprKind::Call { function: resolved.function, args },
            ty: resolved.returns,
        })
    }

    fn compare(&mut self, op: CompareOp, left: Operand, right: Operand) -> Result<Expr> {
        let symbol = if op == CompareOp::NotDistinct { "=" } else { op.symbol() };
        let (first, second) = comparison_types(symbol, left.expr.ty, right.expr.ty)?;
        Ok(Expr::compare(op, self.coerce(left, first)?, self.coerce(right, second)?))
    }

    pub fn compare_rows(
        &mut self,
        symbol: &str,
        left: Vec<Operand>,
        right: Vec<Operand>,
    ) -> Result<Expr> {
        use CompareOp::*;
        let mut pairs = paired(left, right)?;
        let Some((last_left, last_right)) = pairs.pop() else {
            bail!(FeatureNotSupported, "cannot compare rows of zero length");
        };
        let mut terms = Vec::new();
        let op = comparison(symbol);
        for (left, right) in pairs {
            if !matches!(op, Some(Eq | NotEq)) {
                self.grow(nodes(&left.expr) + nodes(&right.expr))?;
            }
            let mut test = |op| self.compare(op, left.clone(), right.clone());
            terms.push(match op {
                Some(op @ (Eq | NotEq)) => (test(op)?, None),
                Some(Lt | LtEq) => (test(Lt)?, Some(test(LtEq)?)),
                Some(_) => (test(Gt)?, Some(test(GtEq)?)),
                None => bail!(
                    FeatureNotSupported,
                    "could not determine interpretation of row comparison operator {symbol}"
                ),
            });
        }
        let last = match op {
            Some(op) => self.compare(op, last_left, last_right)?,
            None => self.binary(symbol, last_left, last_right)?,
        };
        // `(a, b) > (x, y)` is `a >= x AND (a > x OR b > y)`, whose first term an index can use.
        Ok(terms.into_iter().rfold(last, |rest, term| match term {
            (decides, Some(admits)) => Expr::and(vec![admits, Expr::or(vec![decides, rest])]),
            (equal, None) if op == Some(Eq) => Expr::and(vec![equal, rest]),
            (differs, None) => Expr::or(vec![differs, rest]),
        }))
    }

    pub fn not_distinct(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Expr> {
        let at = position::of_operator(left, "IS DISTINCT FROM".len(), right);
        let (left, right) = (self.operand(left)?, self.operand(right)?);
        let is_null = |operand: &Operand| operand.expr == Expr::null(DataType::Unknown);
        let pairs = match (self.listed_fields(&left), self.listed_fields(&right)) {
            (Some(first), Some(second)) => paired(first, second)?,
            _ if is_null(&right) => return Ok(left.expr.is_null()),
            _ if is_null(&left) => return Ok(right.expr.is_null()),
            _ => vec![(left, right)],
        };
        let terms = pairs.into_iter().map(|(a, b)| self.compare(CompareOp::NotDistinct, a, b));
        terms.collect::<Result<_>>().map(Expr::and).blame(at)
    }

    /// A row is NULL if all its fields are, and is not NULL if none is.
    pub fn null_test(&mut self, value: &ast::Expr, is_negated: bool) -> Result<Expr> {
        let value = self.operand(value)?.expr;
        let test = |value: Expr| negated_if(is_negated, value.is_null());
        Ok(match self.members(&value) {
            Some(members) => {
                Expr::and(self.fields_of(&value, &members)?.into_iter().map(test).collect())
            }
            None => test(value),
        })
    }

    pub fn truth_test(
        &mut self,
        value: &ast::Expr,
        truth: Option<bool>,
        construct: &str,
    ) -> Result<Expr> {
        let value = self.condition(value, construct)?;
        Ok(match truth {
            Some(truth) => Expr::compare(CompareOp::NotDistinct, value, Expr::boolean(truth)),
            None => value.is_null(),
        })
    }

    /// LIKE, ILIKE and SIMILAR TO, as the operator `symbol`.
    pub fn like(
        &mut self,
        symbol: &str,
        value: &ast::Expr,
        pattern: &ast::Expr,
        escape: &Option<Box<ast::Expr>>,
    ) -> Result<Expr> {
        let at = position::of_operator(value, "LIKE".len(), pattern);
        let value = self.operand(value)?;
        let mut args = self.operands([pattern].into_iter().chain(escape.as_deref()))?;
        let pattern = match symbol.contains("~~") {
            true if escape.is_none() => args.remove(0),
            true => self.builtin("like_escape", args)?.into(),
            false => self.builtin("similar_to_escape", args)?.into(),
        };
        self.binary(symbol, value, pattern).blame(at)
    }

    fn overlaps(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Expr> {
        let mut args = Vec::new();
        for (side, period) in [("left", left), ("right", right)] {
            let period = self.operand(period)?;
            match self.listed_fields(&period) {
                Some(ends) if ends.len() == 2 => args.extend(ends),
                _ => bail!(
                    SyntaxError,
                    "wrong number of parameters on {side} side of OVERLAPS expression"
                ),
            }
        }
        self.builtin("overlaps", args)
    }
}

fn paired(left: Vec<Operand>, right: Vec<Operand>) -> Result<Vec<(Operand, Operand)>, Error> {
    if left.len() != right.len() {
        bail!(SyntaxError, "unequal number of entries in row expressions");
    }
    Ok(left.into_iter().zip(right).collect())
}
