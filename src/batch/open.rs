//! Opens the operator for each kind of plan node. The stateless operators are defined here too.

use super::scope::{Binding, Scope};
use super::top_n::{self, RowLimit};
use super::{Rows, aggregate, filter_map, flatten, join, no_rows, rows_from};
use super::{column_scan, cte, ordered, recursive, scan, set_op, window, write};
use crate::error::{Error, Result};
use crate::expr::{self, Expr, SetCall};
use crate::plan::{JoinKind, Plan, as_column, reads_columns};
use crate::types::{Datum, Row};

impl<'q> Scope<'q> {
    /// Starts `plan`. Call it only when a row is wanted: it may read all of its input.
    pub fn open(&self, plan: &'q Plan) -> Result<Rows<'q>> {
        match self.statement.source.profile() {
            None => self.open_operator(plan),
            Some(profile) => profile.measure(plan, |_| 1, || self.open_operator(plan)),
        }
    }

    fn open_operator(&self, plan: &'q Plan) -> Result<Rows<'q>> {
        if let Some(rows) = column_scan::open(self, plan) {
            return Ok(rows);
        }
        let scope = self.clone();
        match plan {
            Plan::Scan(node) => scan::open(self, node),
            Plan::Values { rows, .. } => {
                Ok(self.ticking(rows.iter().map(move |row| scope.eval_all(row, &[]))))
            }
            Plan::Filter { input, predicate } => filter(scope, input, predicate),
            Plan::Project { input, exprs } => Ok(project(scope, self.open(input)?, exprs)),
            Plan::Expand { input, calls, ordinality } => {
                Ok(self.ticking(expand(scope, self.open(input)?, calls, *ordinality)))
            }
            Plan::Join(node) => join::open(scope, node),
            Plan::Apply { kind, left, right, args, condition } => {
                Ok(apply(scope, *kind, self.open(left)?, right, args, condition.as_ref()))
            }
            Plan::Aggregate { input, keys, calls } => aggregate::open(scope, input, keys, calls),
            Plan::Window { input, partition, order, calls } => {
                window::open(scope, input, partition, order, calls)
            }
            Plan::Sort { input, order } => {
                Ok(Box::new(ordered::sorted(self, input, order, None)?.map(|keyed| Ok(keyed?.row))))
            }
            Plan::TopN { input, partition, order, offset, limit, with_ties } => {
                let cut = RowLimit::new(self, offset.as_ref(), limit.as_ref(), *with_ties)?;
                top_n::open(self, input, partition, order, cut)
            }
            Plan::Union(inputs) => Ok(flatten(inputs.iter().map(move |input| scope.open(input)))),
            Plan::SetOp { kind, all, left, right } => set_op::open(self, *kind, *all, left, right),
            Plan::Cte { index, .. } => Ok(cte::read(self, *index)),
            Plan::Shared(_) => Err(Error::internal("a query reads a shared plan of a view")),
            Plan::Recursive { id, seed, step, distinct, round: _ } => {
                recursive::open(scope, *id, seed, step, *distinct)
            }
            Plan::WorkTable { id, .. } => recursive::work_table(self, *id),
            Plan::Lock { input, locators, wait } => write::lock(self, input, locators, *wait),
            Plan::Write(node) => write::open(scope, node),
        }
    }
}

fn filter<'q>(scope: Scope<'q>, input: &'q Plan, predicate: &'q Expr) -> Result<Rows<'q>> {
    // A predicate that is the same for every row decides whether the input runs at all.
    if !reads_columns(predicate) && !scope.statement.volatiles.in_expr(predicate) {
        return if predicate.holds(&[], &scope)? { scope.open(input) } else { Ok(no_rows()) };
    }
    let rows = scope.open(input)?;
    Ok(filter_map(rows, move |row| Ok(predicate.holds(&row, &scope)?.then_some(row))))
}

fn project<'q>(scope: Scope<'q>, input: Rows<'q>, exprs: &'q [Expr]) -> Rows<'q> {
    let only_drops_columns = exprs.iter().all(|expr| as_column(expr).is_some())
        && exprs.is_sorted_by(|a, b| as_column(a) < as_column(b));
    if !only_drops_columns {
        return Box::new(input.map(move |row| scope.eval_all(exprs, &row?)));
    }
    Box::new(input.map(move |row| {
        let mut row = row?;
        exprs.iter().filter_map(as_column).enumerate().for_each(|(to, from)| row.swap(to, from));
        row.truncate(exprs.len());
        Ok(row)
    }))
}

fn expand<'q>(
    scope: Scope<'q>,
    input: Rows<'q>,
    calls: &'q [SetCall],
    ordinality: bool,
) -> Rows<'q> {
    flatten(input.map(move |row| {
        let row = row?;
        let added = expr::expand(calls, ordinality, &row, &scope)?;
        Ok(Box::new(added.map(move |added| Ok(prefixed(&row, added?)))) as Rows<'q>)
    }))
}

fn apply<'q>(
    scope: Scope<'q>,
    kind: JoinKind,
    left: Rows<'q>,
    right: &'q Plan,
    args: &'q [Expr],
    condition: Option<&'q Expr>,
) -> Rows<'q> {
    let right_width = right.width();
    flatten(left.map(move |row| {
        let (row, scope) = (row?, scope.clone());
        let mut candidates =
            scope.with(Binding::Outer(scope.eval_all(args, &row)?)).open(right)?.fuse();
        let mut owes_row = kind.keeps_unmatched_left();
        Ok(rows_from(move || {
            for candidate in &mut candidates {
                let joined = prefixed(&row, candidate?);
                if scope.holds(condition, &joined)? {
                    owes_row = false;
                    return Ok(Some(joined));
                }
            }
            Ok(std::mem::take(&mut owes_row)
                .then(|| prefixed(&row, vec![Datum::Null; right_width])))
        }))
    }))
}

fn prefixed(prefix: &[Datum], mut row: Row) -> Row {
    if !prefix.is_empty() {
        row.splice(..0, prefix.iter().cloned());
    }
    row
}
