//! Subqueries within expressions.

use sqlparser::ast;

use super::access::member;
use super::literal::record;
use super::negated_if;
use super::operator::operand_types;
use crate::binder::clause::Clause;
use crate::binder::coerce::Operand;
use crate::binder::growth::nodes;
use crate::binder::position::{self, fail};
use crate::binder::query::Output;
use crate::binder::state::Binder;
use crate::binder::type_name::array_of;
use crate::binder::variables::{Field, Rel, Source, close};
use crate::error::{Result, bail};
use crate::expr::{Expr, ExprKind, Volatility};
use crate::plan::{Plan, Subquery, SubqueryKind};
use crate::types::DataType;

/// A larger expression is computed once and not copied, because nested copies would double in size
/// at each level.
const MAX_COPIED_NODES: usize = 1_000;

impl Binder<'_> {
    fn subquery_output(&mut self, query: &ast::Query) -> Result<Output> {
        let clause = self.level().clause;
        if !clause.allows_subqueries() {
            let place = clause.name().trim_end_matches('s');
            fail!(
                position::of_subquery(query),
                FeatureNotSupported,
                "cannot use subquery in {place}"
            );
        }
        self.query(query)
    }

    fn add_subquery(&mut self, subquery: Subquery, args: Vec<Expr>, result: Field) -> Expr {
        // GROUP BY and ORDER BY must recognize a subquery that the select list also holds, so an
        // equal one keeps its id.
        let may_repeat = matches!(self.level().clause, Clause::GroupBy | Clause::OrderBy);
        let known = may_repeat.then(|| self.subqueries.iter().position(|it| *it == subquery));
        let ty = result.ty;
        let id = known.flatten().unwrap_or_else(|| {
            self.subqueries.push(subquery);
            self.subquery_results.push(result);
            self.subqueries.len() - 1
        });
        Expr { kind: ExprKind::Subquery { id, args }, ty }
    }

    fn closed_subquery(&mut self, kind: SubqueryKind, mut plan: Plan, result: Field) -> Expr {
        let args = close(&mut plan);
        if self.is_in_function() && self.is_volatile_plan(&plan) {
            return self.per_call_subquery(kind, plan, args, result);
        }
        self.add_subquery(Subquery { kind, plan }, args, result)
    }

    fn single_column(&mut self, query: &ast::Query) -> Result<(Plan, Field)> {
        let Output { plan, columns } = self.subquery_output(query)?;
        match <[_; 1]>::try_from(columns) {
            Ok([column]) => Ok((plan, column.field)),
            Err(_) => bail!(SyntaxError, "subquery must return only one column"),
        }
    }

    pub fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Expr> {
        let (plan, field) = self.single_column(query)?;
        Ok(self.closed_subquery(SubqueryKind::Scalar, plan, field))
    }

    pub fn array_subquery(&mut self, query: &ast::Query) -> Result<Expr> {
        let (plan, field) = self.single_column(query)?;
        let ty = if field.ty.is_array() { field.ty } else { array_of(field.ty)? };
        let array = Field { ty, ..field };
        Ok(self.closed_subquery(SubqueryKind::Array, plan, array))
    }

    pub fn exists(&mut self, query: &ast::Query) -> Result<Expr> {
        let plan = self.subquery_output(query)?.plan;
        Ok(self.closed_subquery(SubqueryKind::Exists, plan, Field::new("", DataType::Bool)))
    }

    /// The values of a subquery's only row.
    pub fn row_subquery(&mut self, query: &ast::Query, width: usize) -> Result<Vec<Expr>> {
        let Output { plan, columns } = self.subquery_output(query)?;
        check_width(columns.len(), width)?;
        let values = plan.column_exprs();
        let members = Some(columns.into_iter().map(|column| column.field).collect());
        let result = Field { members, ..Field::new("", DataType::Record) };
        let plan = plan.project(vec![record(values.clone())]);
        let row = self.closed_subquery(SubqueryKind::Scalar, plan, result);
        Ok(values.iter().enumerate().map(|(index, value)| member(&row, index, value.ty)).collect())
    }

    pub fn quantified_subquery(
        &mut self,
        left: &ast::Expr,
        symbol: &str,
        query: &ast::Query,
        all: bool,
    ) -> Result<Expr> {
        let left = self.operand(left)?;
        let values = self.listed_fields(&left).unwrap_or_else(|| vec![left]);
        let mut plan = self.subquery_output(query)?.plan;
        let (mut args, columns) = (close(&mut plan), plan.column_exprs());
        check_width(columns.len(), values.len())?;
        let mut operands = Vec::new();
        for (value, column) in values.into_iter().zip(&columns) {
            let [ty, _] = operand_types(symbol, value.expr.ty, column.ty)?;
            operands.push(Expr { kind: ExprKind::Outer(args.len()), ty }.into());
            args.push(self.coerce(value, ty)?);
        }
        let count = operands.len();
        let test =
            self.compare_rows(symbol, operands, columns.into_iter().map(Into::into).collect())?;
        if test.ty != DataType::Bool {
            bail!(
                DatatypeMismatch,
                "row comparison operator must yield type boolean, not type {}",
                test.ty
            );
        }
        let kind = SubqueryKind::Any { operands: count, test: negated_if(all, test) };
        let any = self.add_subquery(Subquery { kind, plan }, args, Field::new("", DataType::Bool));
        Ok(negated_if(all, any))
    }

    /// Binds an expression that reads `value` several times. A value that is volatile or large is
    /// computed once, as the argument of a subquery that holds the rest.
    pub fn sharing(
        &mut self,
        value: Operand,
        bind: impl FnOnce(&mut Self, &Operand) -> Result<Expr>,
    ) -> Result<Expr> {
        let is_large = nodes(&value.expr) > MAX_COPIED_NODES;
        if !self.level().clause.allows_subqueries() && is_large {
            bail!(StatementTooComplex, "expression is too complex");
        }
        if !self.level().clause.allows_subqueries()
            || !is_large && value.expr.volatility() < Volatility::Volatile
        {
            return bind(self, &value);
        }
        let var = self.declare(self.describe(&value.expr), Source::Temporary);
        let stand_in = Operand { expr: self.read(var), at: value.at };
        let body = bind(self, &stand_in)?;
        // A function's body should stay an expression, which a check or a default can hold.
        if self.is_in_function()
            && value.expr.volatility() == Volatility::Volatile
            && !body.any(&|node| matches!(node.kind, ExprKind::Subquery { .. }))
        {
            return Ok(self.with_value(var, &value.expr, body));
        }
        let result = self.describe(&body);
        let mut plan = Rel::unit().project([body]);
        let mut args = close(&mut plan);
        if let Some(arg) = args.iter_mut().find(|arg| **arg == stand_in.expr) {
            *arg = value.expr;
        }
        Ok(self.add_subquery(Subquery { kind: SubqueryKind::Scalar, plan }, args, result))
    }
}

fn check_width(given: usize, wanted: usize) -> Result<()> {
    if given != wanted {
        let amount = if given > wanted { "many" } else { "few" };
        bail!(SyntaxError, "subquery has too {amount} columns");
    }
    Ok(())
}
