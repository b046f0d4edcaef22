//! CASE, COALESCE, NULLIF, GREATEST and LEAST.

use sqlparser::ast;

use super::operator::operand_types;
use crate::binder::coerce::Operand;
use crate::binder::position::{self, Blame};
use crate::binder::state::Binder;
use crate::binder::variables::Source;
use crate::error::{Result, bail, sql_error};
use crate::expr::{Expr, ExprKind};
use crate::types::DataType;

impl Binder<'_> {
    pub fn case(
        &mut self,
        subject: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let case = match subject.map(|subject| self.value(subject)).transpose()? {
            Some(subject) => self.sharing(subject.into(), |binder, subject| {
                binder.branches(Some(subject), branches, otherwise)
            }),
            None => self.branches(None, branches, otherwise),
        };
        self.without_sets(case?, "CASE")
    }

    fn branches(
        &mut self,
        subject: Option<&Operand>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for ast::CaseWhen { condition, result } in branches {
            conditions.push(match subject {
                Some(subject) => {
                    let at = position::back(position::of_expr(condition), "WHEN ".len());
                    let value = self.operand(condition)?;
                    let subject = self.copy(subject)?;
                    self.binary("=", subject, value).blame(at)?
                }
                None => self.condition(condition, "CASE/WHEN")?,
            });
            results.push(self.operand(result)?);
        }
        // PostgreSQL lets ELSE weigh first in the choice of the type.
        let otherwise = otherwise.map(|otherwise| self.operand(otherwise)).transpose()?;
        results.insert(0, otherwise.unwrap_or_else(|| Expr::null(DataType::Unknown).into()));
        let (mut results, ty) = self.unify("CASE", results)?;
        let otherwise = results.remove(0).into();
        let branches = conditions.into_iter().zip(results).collect();
        Ok(Expr { kind: ExprKind::Case { branches, otherwise }, ty })
    }

    pub fn coalesce(&mut self, choices: Vec<Operand>) -> Result<Expr> {
        let (choices, ty) = self.unify("COALESCE", choices)?;
        self.without_sets(Expr { kind: ExprKind::Coalesce(choices), ty }, "COALESCE")
    }

    /// GREATEST or LEAST.
    pub fn extreme(&mut self, name: &str, choices: Vec<Operand>) -> Result<Expr> {
        let (choices, ty) = self.unify(&name.to_uppercase(), choices)?;
        if !ty.is_comparable() {
            bail!(UndefinedFunction, "could not identify a comparison function for type {ty}");
        }
        Expr::call(name, choices)
    }

    /// NULLIF's result has the type to which `=` would cast its first argument.
    pub fn nullif(&mut self, value: Operand, other: Operand) -> Result<Expr> {
        use DataType::*;
        let given = value.expr.ty.base();
        let ty = match (given, operand_types("=", given, other.expr.ty)?[0]) {
            (_, Varchar) => Text,
            // PostgreSQL has operators that compare these types directly with related ones, so they
            // are not cast.
            (Float4 | Date | Timestamp, _) => given,
            (_, compared) => compared,
        };
        let value = self.coerce(value, ty)?;
        let typmod = self.describe(&value).typmod;
        self.sharing(value.into(), |binder, value| {
            let compared = binder.copy(value)?;
            let is_equal = binder.binary("=", compared, other)?;
            let null = binder.cast(Expr::null(ty).into(), ty, typmod)?;
            let (branches, otherwise) = (vec![(is_equal, null)], value.expr.clone().into());
            Ok(Expr { kind: ExprKind::Case { branches, otherwise }, ty })
        })
    }

    /// Refuses a set-returning call in a conditional, because it would be expanded whether or not
    /// its branch is taken.
    fn without_sets(&self, expr: Expr, construct: &str) -> Result<Expr> {
        let has_sets = self.levels.last().is_some_and(|level| !level.pending.sets.is_empty());
        if has_sets && self.reads(&expr, Source::Set) {
            let error = sql_error!(
                FeatureNotSupported,
                "set-returning functions are not allowed in {construct}"
            );
            return Err(error.with_hint(
                "You might be able to move the set-returning function into a LATERAL FROM item.",
            ));
        }
        Ok(expr)
    }
}
