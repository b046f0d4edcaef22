//! BETWEEN, IN with a list, and ANY or ALL over an array.

use sqlparser::ast;

use super::operator::operand_types;
use super::unparenthesized;
use crate::binder::coerce::Operand;
use crate::binder::position::{self, Blame};
use crate::binder::state::Binder;
use crate::binder::type_name::array_of;
use crate::error::{Result, bail};
use crate::expr::{Expr, ExprKind, common_type};
use crate::plan::reads_columns;
use crate::types::DataType;

impl Binder<'_> {
    pub fn between(
        &mut self,
        value: &ast::Expr,
        [low, high]: [&ast::Expr; 2],
        is_symmetric: bool,
    ) -> Result<Expr> {
        let at = position::of_operator(value, "BETWEEN".len(), low);
        let (value, low, high) = (self.operand(value)?, self.operand(low)?, self.operand(high)?);
        let test = self.sharing(value, |binder, value| {
            let mut within = |low: &Operand, high: &Operand| -> Result<Expr> {
                [value, low, high]
                    .into_iter()
                    .try_for_each(|it| binder.grow_by_copies(&it.expr, 1))?;
                let above = binder.binary(">=", value.clone(), low.clone())?;
                Ok(Expr::and(vec![above, binder.binary("<=", value.clone(), high.clone())?]))
            };
            let test = within(&low, &high)?;
            Ok(if is_symmetric { Expr::or(vec![test, within(&high, &low)?]) } else { test })
        });
        test.blame(at)
    }

    /// The items that are the same for every row become one array, if they have a common type.
    pub fn in_list(&mut self, value: &ast::Expr, list: &[ast::Expr], is_not: bool) -> Result<Expr> {
        let at = list.first().and_then(|first| position::of_operator(value, "IN (".len(), first));
        let (value, items) = (self.operand(value)?, self.operands(list)?);
        let symbol = if is_not { "<>" } else { "=" };
        let is_constant = |item: &Operand| !reads_columns(&item.expr);
        let mut types = vec![value.expr.ty];
        types.extend(items.iter().filter(|item| is_constant(item)).map(|item| item.expr.ty));
        let has_several = types.len() > 2;
        types.dedup();
        let element = common_type("IN", &types).ok().filter(|element| {
            has_several && *element != DataType::Record && element.array().is_some()
        });
        let (constants, others): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| element.is_some() && is_constant(item));
        let is_read_once = others.len() + usize::from(element.is_some()) == 1;
        let test = |binder: &mut Self, value: &Operand| {
            let mut terms = Vec::new();
            if let Some(element) = element {
                let items = constants.into_iter().map(|item| binder.coerce(item, element));
                let kind = ExprKind::Array(items.collect::<Result<_>>()?);
                let array = Expr { kind, ty: array_of(element)? };
                terms.push(binder.over_array(value.clone(), symbol, array.into(), is_not)?);
            }
            binder.grow_by_copies(&value.expr, others.len())?;
            for item in others {
                terms.push(binder.binary(symbol, value.clone(), item)?);
            }
            Ok(if is_not { Expr::and(terms) } else { Expr::or(terms) })
        };
        match is_read_once || self.listed_fields(&value).is_some() {
            true => test(self, &value).blame(at),
            false => self.sharing(value, test).blame(at),
        }
    }

    pub fn quantified(
        &mut self,
        left: &ast::Expr,
        op: &ast::BinaryOperator,
        right: &ast::Expr,
        all: bool,
    ) -> Result<Expr> {
        let symbol = self.symbol_of(op)?;
        let at = position::of_operator(left, symbol.len() + " ANY (".len(), right);
        if let ast::Expr::Subquery(query) = unparenthesized(right) {
            return self.quantified_subquery(left, &symbol, query, all).blame(at);
        }
        let (value, array) = (self.operand(left)?, self.operand(right)?);
        self.over_array(value, &symbol, array, all).blame(at)
    }

    fn over_array(
        &mut self,
        value: Operand,
        symbol: &str,
        array: Operand,
        all: bool,
    ) -> Result<Expr> {
        let element = match array.expr.ty.element() {
            Some(element) => element,
            None if array.expr.ty == DataType::Unknown => DataType::Unknown,
            None => bail!(WrongObjectType, "op ANY/ALL (array) requires array on right side"),
        };
        let [left, right] = operand_types(symbol, value.expr.ty, element)?;
        let test =
            self.binary(symbol, Expr::column(0, left).into(), Expr::column(1, right).into())?;
        if test.ty != DataType::Bool {
            bail!(WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean");
        }
        let value = self.coerce(value, left)?.into();
        let array = match right == element {
            true => array.expr.into(),
            false => self.coerce(array, array_of(right)?)?.into(),
        };
        let kind = ExprKind::Quantified { all, test: test.into(), value, array };
        Ok(Expr { kind, ty: DataType::Bool })
    }
}
