//! Giving a value the type that its place asks for.
//!
//! A quoted literal and a parameter start out `unknown`. The first is read as the wanted type here
//! and now, and the second takes that type for good.

use std::sync::Arc;

use super::position::{At, Blame, fail};
use super::state::Binder;
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr::{CastContext, Expr, ExprKind, Param, ZoneEnv, can_cast, cast, common_type};
use crate::parser;
use crate::types::{DataType, Datum, Reg, RegKind, Typmod, quote_identifier, split_names};

/// An expression, and where it was written.
#[derive(Clone)]
pub struct Operand {
    pub expr: Expr,
    pub at: At,
}

impl From<Expr> for Operand {
    fn from(expr: Expr) -> Self {
        Self { expr, at: None }
    }
}

pub fn types_of(operands: &[Operand]) -> Vec<DataType> {
    operands.iter().map(|operand| operand.expr.ty).collect()
}

/// The type that a construct settles on. An error points at the first operand that does not fit.
pub fn common_type_of(construct: &str, operands: &[Operand]) -> Result<DataType> {
    let types = types_of(operands);
    common_type(construct, &types).map_err(|error| {
        let counts: Vec<usize> = (1..=types.len()).collect();
        let fitting = counts.partition_point(|count| common_type("", &types[..*count]).is_ok());
        error.blame(operands.get(fitting).and_then(|operand| operand.at))
    })
}

impl Binder<'_> {
    /// Casts an operand to `ty`. The caller must have checked that such a cast exists.
    pub fn coerce(&mut self, operand: Operand, ty: DataType) -> Result<Expr> {
        self.convert(operand, ty, Typmod::NONE, false)
    }

    /// Like [`Self::coerce`], without the constraints of a domain.
    pub(super) fn coerce_unchecked(
        &mut self,
        Operand { expr, at }: Operand,
        ty: DataType,
    ) -> Result<Expr> {
        if expr.ty != DataType::Unknown || ty == DataType::Unknown {
            return Ok(expr.cast(ty));
        }
        match &expr.kind {
            ExprKind::Literal(Datum::Text(text)) => self.read_literal(text, ty, at).blame(at),
            ExprKind::Literal(_) => Ok(Expr::null(ty)),
            ExprKind::Parameter(index) => self.infer_parameter(*index, ty).blame(at),
            _ => Ok(expr.cast(ty)),
        }
    }

    pub fn coerce_all(&mut self, operands: Vec<Operand>, types: &[DataType]) -> Result<Vec<Expr>> {
        operands.into_iter().zip(types).map(|(operand, ty)| self.coerce(operand, *ty)).collect()
    }

    /// Where nothing asks for a type, `unknown` is text.
    pub fn settle(&mut self, operand: Operand) -> Result<Expr> {
        let ty = operand.expr.ty;
        self.coerce(operand, if ty == DataType::Unknown { DataType::Text } else { ty })
    }

    pub fn unify(
        &mut self,
        construct: &str,
        operands: Vec<Operand>,
    ) -> Result<(Vec<Expr>, DataType)> {
        let ty = common_type_of(construct, &operands)?;
        let exprs = operands.into_iter().map(|operand| self.coerce(operand, ty));
        Ok((exprs.collect::<Result<_>>()?, ty))
    }

    /// The argument of a construct that takes one type, such as WHERE or LIMIT.
    pub fn require(&mut self, operand: Operand, ty: DataType, construct: &str) -> Result<Expr> {
        let given = operand.expr.ty;
        if !can_cast(given, ty, CastContext::Assignment) {
            fail!(
                operand.at,
                DatatypeMismatch,
                "argument of {construct} must be type {ty}, not type {given}"
            );
        }
        self.coerce(operand, ty)
    }

    /// Casts a value for assignment to a column. `mismatch` makes the error's message from the
    /// value's type.
    pub fn assign(
        &mut self,
        operand: Operand,
        ty: DataType,
        typmod: Typmod,
        mismatch: impl FnOnce(DataType) -> String,
    ) -> Result<Expr> {
        if !can_cast(operand.expr.ty, ty, CastContext::Assignment) {
            let error = Error::new(SqlState::DatatypeMismatch, mismatch(operand.expr.ty));
            let error = error.with_hint("You will need to rewrite or cast the expression.");
            return Err(error.blame(operand.at));
        }
        self.convert(operand, ty, typmod, false)
    }

    pub fn cast(&mut self, operand: Operand, ty: DataType, typmod: Typmod) -> Result<Expr> {
        let given = &operand.expr;
        if !can_cast(given.ty, ty, CastContext::Explicit) {
            bail!(CannotCoerce, "cannot cast type {} to {ty}", given.ty);
        }
        let loses_typmod =
            given.ty == ty && typmod.is_none() && !self.describe(given).typmod.is_none();
        if loses_typmod {
            return Ok(with_typmod(operand.expr, typmod, true));
        }
        self.convert(operand, ty, typmod, true)
    }

    pub(super) fn convert(
        &mut self,
        operand: Operand,
        ty: DataType,
        typmod: Typmod,
        is_explicit: bool,
    ) -> Result<Expr> {
        let value = match (&operand.expr.kind, operand.expr.ty, ty) {
            (_, given, _) if given != ty && ty.has_domain() => {
                return self.convert_to_domain(operand, ty, is_explicit);
            }
            _ if typmod.is_none() => return self.coerce_unchecked(operand, ty),
            (ExprKind::Literal(Datum::Text(text)), DataType::Unknown, DataType::Interval) => {
                let read = |zone: &_| typmod.parse_interval(text, zone);
                Expr::literal(self.read_styled((text, operand.at), read).blame(operand.at)?, ty)
            }
            _ => self.coerce(operand, ty)?,
        };
        let fits = self.describe(&value).typmod == typmod;
        Ok(if fits { value } else { with_typmod(value, typmod, is_explicit) })
    }

    fn infer_parameter(&mut self, index: usize, ty: DataType) -> Result<Expr> {
        if let Some(known) = self.parameters.as_mut().and_then(|types| types.get_mut(index)) {
            if *known != DataType::Unknown && *known != ty {
                let number = index + 1;
                let error = sql_error!(
                    AmbiguousParameter,
                    "inconsistent types deduced for parameter ${number}"
                );
                return Err(error.with_detail(format!("{known} versus {ty}")));
            }
            *known = ty;
        }
        Ok(Expr { kind: ExprKind::Parameter(index), ty })
    }

    fn read_literal(&mut self, text: &str, ty: DataType, at: At) -> Result<Expr> {
        let is_name = text != "-" && text.parse::<u32>().is_err();
        let value = match ty {
            DataType::Reg(RegKind::Class) if is_name => self.regclass(text)?,
            DataType::Reg(RegKind::Type) if is_name && !is_abstract_type(text) => {
                let written = parser::parse_type(text).map_err(Error::without_position)?;
                let named = self.bind_type(&written).map_err(Error::without_position)?.0;
                if named.user_type().is_some() {
                    // Only a session can tell whether the name needs its schema.
                    return Ok(Expr::literal(Datum::Oid(named.oid()), DataType::Oid).cast(ty));
                }
                cast(Datum::Oid(named.oid()), DataType::Oid, ty, &ZoneEnv(self.zone.clone()))?
            }
            DataType::Date
            | DataType::Time
            | DataType::Timetz
            | DataType::Timestamp
            | DataType::Timestamptz
                if text.trim().eq_ignore_ascii_case("now") =>
            {
                return Ok(Expr::call("now", Vec::new())?.cast(ty));
            }
            // Only a session can look up the name in a `reg*` literal, so the cast is left for run
            // time.
            DataType::Reg(_) | DataType::Array(DataType::Reg(_)) => {
                return Ok(Expr::literal(text.into(), DataType::Text).cast(ty));
            }
            _ if let Some(within) = ty.enum_within() => {
                self.read_labels(text, (ty, within.id), at)?
            }
            _ => self.read_styled((text, at), |zone| Datum::parse(text, ty, zone))?,
        };
        Ok(Expr::literal(value, ty))
    }

    /// Resolves a `regclass` literal while binding, so that a stored `nextval('s')` keeps its
    /// sequence.
    fn regclass(&mut self, text: &str) -> Result<Datum> {
        let Some(written) = split_names(text, '.').filter(|parts| !parts.is_empty()) else {
            bail!(InvalidName, "invalid name syntax");
        };
        let (relation, _) = self.relation(&written)?;
        let visible = self.context.find_relation(std::slice::from_ref(&relation.name))?;
        let mut name = quote_identifier(&relation.name).into_owned();
        if visible.is_none_or(|visible| visible.id != relation.id)
            && let Some(schema) = self.context.catalog.schema(relation.schema)
        {
            name = format!("{}.{name}", quote_identifier(&schema.name));
        }
        Ok(Datum::Reg(Arc::new(Reg { oid: relation.id.0, name: name.into() })))
    }
}

/// Whether this is a type that only function signatures have, and that therefore has no
/// [`DataType`].
fn is_abstract_type(written: &str) -> bool {
    let name = written.trim().trim_start_matches("pg_catalog.");
    DataType::VALUELESS.iter().any(|(_, known)| *known == name)
        || Param::POLYMORPHIC.iter().any(|param| param.to_string() == name)
}

fn with_typmod(value: Expr, typmod: Typmod, is_explicit: bool) -> Expr {
    Expr { ty: value.ty, kind: ExprKind::Cast { arg: value.into(), typmod, is_explicit } }
}
