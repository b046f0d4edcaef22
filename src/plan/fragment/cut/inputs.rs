//! The columns that a node asks of its input.

use std::collections::BTreeSet;

use crate::expr::{Expr, ExprKind};
use crate::plan::exprs::{has_one_form, only_if};
use crate::plan::{Facts, Plan};
use crate::types::DataType;

/// The distinct expressions that a node needs its input to compute. The node sees their values as
/// its columns.
#[derive(Default)]
pub struct Inputs {
    pub exprs: Vec<Expr>,
}

/// Records where each wanted column will be, for a node that appends columns to its input, as a
/// window does.
pub struct Passed(Vec<PassedColumn>);

enum PassedColumn {
    Input(usize),
    Appended(usize),
}

impl Inputs {
    pub fn add(&mut self, expr: Expr) -> usize {
        self.exprs.iter().position(|known| *known == expr).unwrap_or_else(|| {
            self.exprs.push(expr);
            self.exprs.len() - 1
        })
    }

    /// Asks for the columns that `expr` reads, and makes it read them from their new places.
    pub fn add_columns_of(&mut self, expr: &mut Expr) {
        expr.rewrite(&mut |node| {
            if let ExprKind::Column(_) = node.kind {
                node.kind = ExprKind::Column(self.add(node.clone()));
            }
        });
    }

    /// Has `expr` computed upstream, unless it is a literal, and replaces it by a reference to that
    /// column. If it can fail, it is computed only for the rows that pass `filter`.
    pub fn hoist(&mut self, expr: &mut Expr, filter: Option<&Expr>) {
        if matches!(expr.kind, ExprKind::Literal(_)) {
            return;
        }
        let value = match filter {
            Some(filter) if expr.can_fail() => only_if(filter.clone(), expr.clone()),
            _ => expr.clone(),
        };
        expr.kind = ExprKind::Column(self.add(value));
    }

    /// Asks for those of `wanted` that are columns of `input`. The others are appended by the node.
    pub fn pass_through(&mut self, input: &Plan, wanted: &[usize]) -> Passed {
        let columns = input.column_exprs();
        let place = |&at: &usize| match columns.get(at) {
            Some(column) => PassedColumn::Input(self.add(column.clone())),
            None => PassedColumn::Appended(at - columns.len()),
        };
        Passed(wanted.iter().map(place).collect())
    }

    pub fn types(&self) -> Vec<DataType> {
        self.exprs.iter().map(|expr| expr.ty).collect()
    }

    /// The fewest columns that tell apart rows that are equal in `prefix`, and whether no row can
    /// be repeated.
    pub fn rest(&self, input: &Plan, prefix: &[usize], facts: &dyn Facts) -> (Vec<usize>, bool) {
        let outside =
            |key: BTreeSet<usize>| key.into_iter().filter(|at| !prefix.contains(at)).collect();
        let keys = input.clone().project(self.exprs.clone()).unique_keys(facts);
        if let Some(rest) = keys.into_iter().map(outside).min_by_key(Vec::len) {
            return (rest, true);
        }
        let is_settled = |at: &usize| prefix.contains(at) && has_one_form(self.exprs[*at].ty);
        ((0..self.exprs.len()).filter(|at| !is_settled(at)).collect(), false)
    }
}

impl Passed {
    /// The positions of the wanted columns in the node's output. Call it only after all `inputs`
    /// have been added.
    pub fn places(&self, inputs: &Inputs) -> Vec<usize> {
        let place = |place: &PassedColumn| match *place {
            PassedColumn::Input(at) => at,
            PassedColumn::Appended(at) => inputs.exprs.len() + at,
        };
        self.0.iter().map(place).collect()
    }
}
