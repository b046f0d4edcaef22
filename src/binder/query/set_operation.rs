//! UNION, INTERSECT and EXCEPT, and the UNION of a recursive query.

use sqlparser::ast::{self, SetOperator, SetQuantifier};

use super::traversal::check_sides;
use super::{Output, OutputField, Tail, check_equality};
use crate::binder::coerce::common_type_of;
use crate::binder::position::{Blame, fail};
use crate::binder::state::Binder;
use crate::binder::variables::common_field;
use crate::error::{Error, Result, bail, sql_error};
use crate::plan::{Plan, SetOpKind};

impl Binder<'_> {
    pub fn set_operation(
        &mut self,
        left: &ast::SetExpr,
        op: &SetOperator,
        quantifier: &SetQuantifier,
        right: &ast::SetExpr,
        tail: &Tail,
    ) -> Result<Output> {
        let all = match quantifier {
            SetQuantifier::All => true,
            SetQuantifier::Distinct | SetQuantifier::None => false,
            other => return Err(Error::unsupported(format_args!("{op} {other}"))),
        };
        let kind = match op {
            SetOperator::Union => None,
            SetOperator::Intersect => Some(SetOpKind::Intersect),
            SetOperator::Except => Some(SetOpKind::Except),
            SetOperator::Minus => return Err(Error::unsupported(op)),
        };
        let recursive = tail.defines.filter(|_| kind.is_none());
        recursive.into_iter().for_each(|cte| self.begin_seed(cte));
        if tail.traversal.is_some() {
            check_sides(left, right)?;
        }
        let mut left = self.body(left, Tail::default())?;
        let mut traversal = None;
        if let Some(cte) = recursive {
            left = self.typed(left)?;
            traversal = self.begin_step(cte, left.fields(), tail.traversal)?;
        }
        if let Some(traversal) = &traversal {
            left.plan = traversal.start(left.plan);
            let added = traversal.added.iter().cloned();
            left.columns.extend(added.map(|field| OutputField { field, at: None, untyped: None }));
        }
        let step_of = recursive.filter(|_| traversal.is_some());
        let right = self.body(right, Tail { step_of, ..Tail::default() })?;
        if let Some(cte) = step_of {
            self.check_is_carried(cte)?;
        }
        let seed_fields = left.fields();
        let (left, right, columns) = self.align(left, right, &op.to_string())?;
        if kind.is_some() || !all {
            columns.iter().try_for_each(|it| check_equality(it.field.ty).blame(it.at))?;
        }
        if let Some((id, name)) =
            recursive.map(|it| self.end_step(it, &right)).transpose()?.flatten()
        {
            if !tail.is_empty() {
                bail!(
                    FeatureNotSupported,
                    "ORDER BY or LIMIT in a recursive query is not implemented"
                );
            }
            for (number, (seed, column)) in (1..).zip(seed_fields.iter().zip(&columns)) {
                let (own, overall) = (seed.typmod.format(seed.ty), &column.field);
                let overall = overall.typmod.format(overall.ty);
                if own != overall {
                    let error = sql_error!(
                        DatatypeMismatch,
                        "recursive query \"{name}\" column {number} has type {own} in \
                         non-recursive term but type {overall} overall"
                    );
                    let hint = "Cast the output of the non-recursive term to the correct type.";
                    return Err(error.with_hint(hint).blame(column.at));
                }
            }
            let right = match traversal {
                Some(traversal) => traversal.advance(right)?,
                None => right,
            };
            let (seed, step) = (left.into(), right.into());
            let plan = Plan::Recursive { id, seed, step, distinct: !all, round: None };
            return Ok(Output { plan, columns });
        }
        let plan = match kind {
            Some(kind) => Plan::SetOp { kind, all, left: left.into(), right: right.into() },
            None => union(left, right, all),
        };
        Ok(Output { plan, columns })
    }

    /// Casts both sides to the common type of each column.
    fn align(
        &mut self,
        left: Output,
        right: Output,
        construct: &str,
    ) -> Result<(Plan, Plan, Vec<OutputField>)> {
        if left.columns.len() != right.columns.len() {
            fail!(
                right.columns.first().and_then(|column| column.at),
                SyntaxError,
                "each {construct} query must have the same number of columns"
            );
        }
        let ((left, mut first), (right, mut second)) = (self.reopen(left), self.reopen(right));
        let mut columns = Vec::new();
        for (a, b) in first.iter_mut().zip(&mut second) {
            let ty = common_type_of(construct, &[a.value.clone(), b.value.clone()])?;
            a.value.expr = self.coerce(a.value.clone(), ty)?;
            b.value.expr = self.coerce(b.value.clone(), ty)?;
            let sides = [&a.value.expr, &b.value.expr].map(|side| self.describe(side));
            let field = common_field(ty, sides.into_iter()).named(&a.name);
            columns.push(OutputField { field, at: a.value.at, untyped: None });
        }
        Ok((self.output(left, first).plan, self.output(right, second).plan, columns))
    }
}

/// A chain of unions is one operator, however long it is.
fn union(left: Plan, right: Plan, all: bool) -> Plan {
    let is_whole_row = |input: &Plan, keys: &[_]| input.column_exprs() == keys;
    let left = match left {
        Plan::Aggregate { input, keys, calls }
            if !all && calls.is_empty() && !keys.is_empty() && is_whole_row(&input, &keys) =>
        {
            *input
        }
        other => other,
    };
    let mut inputs = if let Plan::Union(inputs) = left { inputs } else { vec![left] };
    inputs.push(right);
    let plan = Plan::Union(inputs);
    if all {
        return plan;
    }
    Plan::Aggregate { keys: plan.column_exprs(), input: plan.into(), calls: Vec::new() }
}
