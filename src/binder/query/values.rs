//! VALUES.

use sqlparser::ast;

use super::{Output, OutputField, Tail};
use crate::binder::clause::Clause;
use crate::binder::coerce::Operand;
use crate::binder::position::{At, fail};
use crate::binder::refuse;
use crate::binder::state::Binder;
use crate::binder::variables::{common_field, placed};
use crate::error::Result;
use crate::plan::Plan;

pub fn rows_of(values: &ast::Values) -> Result<Vec<&[ast::Expr]>> {
    let ast::Values { explicit_row, value_keyword, rows } = values;
    refuse(*explicit_row || *value_keyword, "this form of VALUES")?;
    Ok(rows.iter().map(|row| &row.content[..]).collect())
}

pub fn check_length(first: usize, row: usize, at: At) -> Result<()> {
    if row != first {
        fail!(at, SyntaxError, "VALUES lists must all be the same length");
    }
    Ok(())
}

impl Binder<'_> {
    pub fn values(&mut self, values: &ast::Values) -> Result<Output> {
        let written = rows_of(values)?;
        let mut by_column: Vec<Vec<Operand>> = Vec::new();
        for (index, row) in written.iter().enumerate() {
            let row = self.in_level(Clause::Values, |binder| binder.expanded(*row))?;
            if index == 0 {
                by_column.resize(row.len(), Vec::new());
            }
            check_length(by_column.len(), row.len(), row.first().and_then(|first| first.at))?;
            by_column.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
        let (mut rows, mut types) = (vec![Vec::new(); written.len()], Vec::new());
        let mut columns = Vec::new();
        for (number, values) in (1..).zip(by_column) {
            let at = values[0].at;
            let (values, ty) = self.unify("VALUES", values)?;
            let field = common_field(ty, values.iter().map(|value| self.describe(value)));
            let field = field.named(format!("column{number}"));
            columns.push(OutputField { field, at, untyped: None });
            types.push(ty);
            rows.iter_mut().zip(values).for_each(|(row, value)| row.push(placed(&[], value)));
        }
        Ok(Output { plan: Plan::Values { rows, types }, columns })
    }
}

/// The VALUES that is all of a query. Under INSERT, each of its items takes its column's type.
pub fn plain_values(query: &ast::Query) -> Result<Option<&ast::Values>> {
    let tail = Tail::default().with_clauses_of(query)?;
    let is_plain = query.with.is_none() && tail.is_empty() && tail.locks.is_empty();
    match &*query.body {
        ast::SetExpr::Values(values) if is_plain => Ok(Some(values)),
        ast::SetExpr::Query(inner) if is_plain => plain_values(inner),
        _ => Ok(None),
    }
}
