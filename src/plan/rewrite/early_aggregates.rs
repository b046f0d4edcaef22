//! Aggregates one side of a join by the join key, before the join.
//!
//! ```text
//! sum(amount) by region                 sum(sums) by region
//!   join on customer          ==>         join on customer
//!     orders                                sum(amount) by customer
//!     customers                               orders
//!                                           customers
//! ```
//!
//! A view's join then stores one row for each customer instead of each order, and a customer who
//! moves changes one row instead of all their orders.

use crate::error::Result;
use crate::expr::{AggregateCall, Expr, ExprKind, Rollup};
use crate::plan::exprs::{
    aggregate_call, can_substitute, has_one_form, is_on_side, onto_side, substitute,
};
use crate::plan::fragment::TableSide;
use crate::plan::{Facts, Join, JoinKind, Plan, Side, as_column};
use crate::types::{DataType, Datum};

/// A table with fewer rows than this is probably not loaded yet, so its row count is ignored.
const MIN_TELLING_ROWS: f64 = 1000.0;
const MIN_ROWS_PER_KEY: f64 = 2.0;

pub fn aggregate_early(plan: &mut Plan, facts: &dyn Facts) -> Result<()> {
    if let Some(aggregate) = JoinedAggregate::of(plan)
        && let Some(side) =
            [Side::Left, Side::Right].into_iter().find(|it| aggregate.splits(*it, facts))
    {
        *plan = aggregate.split(side)?;
        // The new top aggregate must not be split again, but the join's sides may hold other
        // aggregates.
        let final_aggregates = plan.inputs_mut().into_iter();
        let mut joins = final_aggregates.flat_map(Plan::inputs_mut);
        return joins.try_for_each(|join| aggregate_early(join, facts));
    }
    plan.inputs_mut().into_iter().try_for_each(|input| aggregate_early(input, facts))
}

/// An aggregate, with its expressions over the columns of the inner or left join below it.
struct JoinedAggregate<'a> {
    keys: Vec<Expr>,
    calls: Vec<AggregateCall>,
    join: &'a Join,
}

impl<'a> JoinedAggregate<'a> {
    fn of(plan: &'a Plan) -> Option<Self> {
        let Plan::Aggregate { input, keys, calls } = plan else { return None };
        let (mut keys, mut calls, mut input) = (keys.clone(), calls.clone(), &**input);
        while let Plan::Project { input: below, exprs } = input {
            for expr in keys.iter_mut().chain(calls.iter_mut().flat_map(|call| call.exprs_mut())) {
                *expr = can_substitute(expr, exprs).then(|| substitute(expr.clone(), exprs))?;
            }
            input = below;
        }
        let Plan::Join(join) = input else { return None };
        let is_fit = matches!(join.kind, JoinKind::Inner | JoinKind::Left) && !join.keys.is_empty();
        is_fit.then_some(Self { keys, calls, join })
    }

    fn splits(&self, side: Side, facts: &dyn Facts) -> bool {
        let (join, left_width) = (self.join, self.join.left.width());
        // The calls will also see the rows that find no partner, so they must not fail on those.
        let moves = |expr: &Expr| is_on_side(expr, side, left_width) && !expr.can_fail();
        let stays = |expr: &Expr| {
            expr.columns().into_iter().all(|column| self.place(column, side, 0).is_some())
        };
        let is_unique = |side| {
            let key = join.keys.iter().filter_map(|key| as_column(key.expr(side))).collect();
            join.input(side).unique_keys(facts).iter().any(|unique| unique.is_subset(&key))
        };
        let rows = |side| join.input(side).estimate_rows(facts);
        // A row that a left join pads has no partial results, so the calls must ignore it.
        let skips_padding =
            |call: &AggregateCall| matches!(&call.args[..], [arg] if as_column(arg).is_some());
        (join.kind == JoinKind::Inner || (side == Side::Right && self.calls.iter().all(skips_padding)))
            && self.calls.iter().all(|call| combines(call) && call.exprs().all(moves))
            && self.keys.iter().chain(&join.condition).all(stays)
            && !join.keys.iter().any(|key| key.expr(side).is_partial())
            && !is_unique(side)
            && is_unique(side.other())
            && (rows(side) < MIN_TELLING_ROWS
                || rows(side) >= MIN_ROWS_PER_KEY * rows(side.other()))
            // A side that is looked up needs no state at all.
            && !TableSide::of(join, side, facts).is_some_and(|table| table.is_narrow)
    }

    /// The position of a join's column after `side` has been replaced by its join keys and
    /// `partials` partial results. It is `None` if the column is gone.
    fn place(&self, column: usize, side: Side, partials: usize) -> Option<usize> {
        let (keys, left_width) = (&self.join.keys, self.join.left.width());
        let in_key = |column| {
            let mut exprs = keys.iter().map(|key| key.expr(side));
            exprs.position(|key| as_column(key) == Some(column) && has_one_form(key.ty))
        };
        match (side, column.checked_sub(left_width)) {
            (Side::Left, None) => in_key(column),
            (Side::Left, Some(right)) => Some(keys.len() + partials + right),
            (Side::Right, None) => Some(column),
            (Side::Right, Some(right)) => in_key(right).map(|at| left_width + at),
        }
    }

    fn split(&self, side: Side) -> Result<Plan> {
        let (mut join, left_width) = (self.join.clone(), self.join.left.width());
        let first_partial = side.pick(0, left_width) + join.keys.len();
        let (mut partials, mut finals) = (Vec::new(), Vec::new());
        let mut results: Vec<_> =
            self.keys.iter().enumerate().map(|(at, key)| Expr::column(at, key.ty)).collect();
        for call in &self.calls {
            // This adds the aggregate `partial` before the join and `combined` after it, and gives
            // the column of the combined result.
            let mut in_two_steps = |partial: &str, combined: &str| {
                let filter = call.filter.clone();
                let mut partial =
                    AggregateCall { filter, ..aggregate_call(partial, call.args.clone())? };
                partial.exprs_mut().for_each(|it| *it = onto_side(it.clone(), side, left_width));
                let column = Expr::column(first_partial + partials.len(), partial.ty);
                let combined = aggregate_call(combined, vec![column])?;
                let result = Expr::column(self.keys.len() + finals.len(), combined.ty);
                partials.push(partial);
                finals.push(combined);
                Result::Ok(result)
            };
            let result =
                match call.function.rollup.expect("`splits` admits only calls that roll up") {
                    Rollup::AddCounts => {
                        let zero = Expr::literal(Datum::Int8(0), DataType::Int8);
                        let total = in_two_steps("count", "sum")?.cast(DataType::Int8);
                        Expr { kind: ExprKind::Coalesce(vec![total, zero]), ty: DataType::Int8 }
                    }
                    Rollup::DivideSums => Expr::call(
                        "/",
                        vec![in_two_steps("sum", "sum")?, in_two_steps("count", "sum")?],
                    )?,
                    Rollup::Reapply => in_two_steps(call.function.name, call.function.name)?,
                };
            results.push(result.cast(call.ty));
        }

        let place = |column| self.place(column, side, partials.len()).unwrap_or(column);
        let mut keys = self.keys.clone();
        keys.iter_mut().chain(&mut join.condition).for_each(|expr| expr.map_columns(&place));
        let by = join.keys.iter_mut().enumerate().map(|(at, key)| {
            let key = side.pick(&mut key.left, &mut key.right);
            std::mem::replace(key, Expr::column(at, key.ty))
        });
        let (by, input) = (by.collect(), side.pick(&mut join.left, &mut join.right));
        *input = Plan::Aggregate { input: Box::new(input.take()), keys: by, calls: partials };
        let input = Box::new(Plan::Join(Box::new(join)));
        Ok(Plan::Aggregate { input, keys, calls: finals }.project(results))
    }
}

/// Whether the results for the parts of a group give exactly the result for the whole.
fn combines(call: &AggregateCall) -> bool {
    call.function.rollup.is_some() && !call.distinct && call.order_by.is_empty()
}
