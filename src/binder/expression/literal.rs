//! Constants, parameters, constructors and casts.

use sqlparser::ast;

use super::unparenthesized;
use crate::binder::coerce::{Operand, common_type_of};
use crate::binder::position::{self, At, Blame, fail};
use crate::binder::state::Binder;
use crate::binder::type_name::array_of;
use crate::binder::{refuse, with_stack};
use crate::error::{Error, Position, Result, bail, sql_error};
use crate::expr::{Expr, ExprKind};
use crate::limits::MAX_PARAMETERS;
use crate::parser::name_parts;
use crate::types::{Category, DataType, Datum, Numeric, Typmod};

const MAX_ROW_FIELDS: usize = 1664;

/// The narrowest of integer, bigint and numeric that holds the number.
pub fn number(text: &str) -> Result<Expr> {
    Ok(match (text.parse(), text.parse()) {
        (Ok(narrow), _) => Expr::literal(Datum::Int4(narrow), DataType::Int4),
        (_, Ok(wide)) => Expr::literal(Datum::Int8(wide), DataType::Int8),
        _ => Expr::literal(Numeric::parse(text)?.into(), DataType::Numeric),
    })
}

pub fn untyped(text: &str) -> Expr {
    Expr::literal(text.into(), DataType::Unknown)
}

pub fn record(fields: Vec<Expr>) -> Expr {
    Expr { kind: ExprKind::Record { fields, names: None }, ty: DataType::Record }
}

impl Binder<'_> {
    pub fn literal(&mut self, value: &ast::Value) -> Result<Expr> {
        use ast::Value::*;
        match value {
            Number(text, false) => number(text),
            SingleQuotedString(text)
            | EscapedStringLiteral(text)
            | UnicodeStringLiteral(text)
            | DollarQuotedString(ast::DollarQuotedString { value: text, tag: _ }) => {
                if text.contains('\0') {
                    bail!(
                        CharacterNotInRepertoire,
                        "invalid byte sequence for encoding \"UTF8\": 0x00"
                    );
                }
                Ok(untyped(text))
            }
            NationalStringLiteral(text) => self.coerce(untyped(text).into(), DataType::Bpchar),
            Boolean(truth) => Ok(Expr::boolean(*truth)),
            Null => Ok(Expr::null(DataType::Unknown)),
            Placeholder(name) => self.parameter(name),
            HexStringLiteral(_) | SingleQuotedByteStringLiteral(_) => {
                Err(Error::unsupported("a bit string"))
            }
            other => bail!(SyntaxError, "syntax error at or near \"{other}\""),
        }
    }

    fn parameter(&mut self, name: &str) -> Result<Expr> {
        let Some(number) = name.strip_prefix('$').and_then(|it| it.parse::<usize>().ok()) else {
            bail!(SyntaxError, "syntax error at or near \"{name}\"");
        };
        if let Some(argument) = self.numbered_argument(number) {
            return argument;
        }
        let (Some(types), 1..=MAX_PARAMETERS) = (&mut self.parameters, number) else {
            bail!(UndefinedParameter, "there is no parameter ${number}");
        };
        types.resize(types.len().max(number), DataType::Unknown);
        let ty = types[number - 1];
        let value = Expr { kind: ExprKind::Parameter(number - 1), ty };
        // Reading a parameter's value does not test the constraints of its domain.
        if ty.has_domain() { self.checked(value, ty) } else { Ok(value) }
    }

    pub fn row(&mut self, items: &[ast::Expr], at: At) -> Result<Expr> {
        let fields = self.expanded(items)?;
        if at.is_some() && self.names.stored.is_empty() {
            self.field_places.insert(at, fields.iter().map(|field| field.at).collect());
        }
        if fields.len() > MAX_ROW_FIELDS {
            bail!(TooManyColumns, "ROW expressions can have at most {MAX_ROW_FIELDS} entries");
        }
        Ok(record(fields.into_iter().map(|field| field.expr).collect()))
    }

    /// Under a cast to an array, each item is cast to its `element` type.
    pub fn array(&mut self, array: &ast::Array, element: Option<DataType>) -> Result<Expr> {
        if !array.named && array.elem.is_empty() {
            bail!(SyntaxError, "syntax error at or near \"[\"");
        }
        self.array_of_items(&array.elem, element)
    }

    /// Items that are arrays themselves make an array of one more dimension.
    fn array_of_items(&mut self, written: &[ast::Expr], element: Option<DataType>) -> Result<Expr> {
        let item = |item: &ast::Expr| match unparenthesized(item) {
            ast::Expr::Array(inner) => {
                let at = position::of_expr(item);
                let expr = with_stack(|| self.array_of_items(&inner.elem, element)).blame(at)?;
                Ok(Operand { expr, at })
            }
            _ => self.operand(item),
        };
        let items = written.iter().map(item).collect::<Result<Vec<_>>>()?;
        let is_nested = items.iter().any(|item| item.expr.ty.is_array());
        let ty = match element {
            Some(element) if is_nested => array_of(element)?,
            Some(element) => element,
            None if items.is_empty() => {
                let error =
                    sql_error!(IndeterminateDatatype, "cannot determine type of empty array");
                return Err(error.with_hint(
                    "Explicitly cast to the desired type, for example ARRAY[]::integer[].",
                ));
            }
            None => common_type_of("ARRAY", &items)?,
        };
        let items = items.into_iter().map(|item| match item.expr.ty == ty {
            true => Ok(item.expr),
            false => self.cast(item, ty, Typmod::NONE),
        });
        let items = items.collect::<Result<_>>()?;
        match is_nested {
            true => Expr::call("array_stack", items),
            false => Ok(Expr { kind: ExprKind::Array(items), ty: array_of(ty)? }),
        }
    }

    /// `is_postfix`: it is written with `::`.
    pub fn written_cast(
        &mut self,
        value: &ast::Expr,
        target: &ast::DataType,
        is_postfix: bool,
    ) -> Result<Expr> {
        let end = position::after(value);
        let separator = if is_postfix { "::" } else { " AS " };
        let name = end.map(|at| Position { column: at.column + separator.len() as u64, ..at });
        let (ty, typmod) = self.bind_type(target).blame(name)?;
        let operand = match (unparenthesized(value), ty.base()) {
            (ast::Expr::Array(array), DataType::Array(element)) => {
                let at = position::of_expr(value);
                Operand { expr: self.array(array, Some(*element)).blame(at)?, at }
            }
            _ => self.operand(value)?,
        };
        self.cast(operand, ty, typmod).blame(end.filter(|_| is_postfix))
    }

    /// All text is in the C collation, so naming it changes nothing.
    pub fn collate(&mut self, value: &ast::Expr, collation: &ast::ObjectName) -> Result<Expr> {
        let value = self.operand(value)?.expr;
        let (ty, at) = (value.ty, position::of_name(collation));
        let at = position::back(at, "COLLATE ".len());
        if !matches!(ty.element().unwrap_or(ty).category(), Category::String | Category::Unknown) {
            fail!(at, DatatypeMismatch, "collations are not supported by type {ty}");
        }
        let name = name_parts(collation)?.pop().unwrap_or_default();
        let is_c = ["C", "POSIX", "default", "ucs_basic"].contains(&name.as_str());
        refuse(!is_c, "a collation other than \"C\"").blame(at)?;
        Ok(value)
    }
}
