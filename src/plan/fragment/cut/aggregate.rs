//! Fragments that group: aggregates, and INTERSECT and EXCEPT, which count each side's copies.

use super::{Cutter, Inputs, Stream};
use crate::error::Result;
use crate::expr::{AggregateCall, CompareOp, Expr, Upkeep};
use crate::plan::exprs::{aggregate_call, int8};
use crate::plan::fragment::{AggregatePlan, Bag, DraftTable, OperatorPlan, Transform};
use crate::plan::{Plan, SetOpKind, as_column};
use crate::types::DataType;

const COUNT_COLUMNS: &[(&str, DataType)] =
    &[("count", DataType::Int8), ("other_forms", DataType::Bytea)];

impl Cutter<'_> {
    pub(super) fn aggregate(
        &mut self,
        input: Plan,
        keys: Vec<Expr>,
        calls: Vec<AggregateCall>,
    ) -> Result<Stream> {
        let key_types: Vec<_> = keys.iter().map(|key| key.ty).collect();
        let types = key_types.iter().copied().chain(calls.iter().map(|call| call.ty)).collect();
        let mut inputs = Inputs::default();
        let key: Vec<_> = keys.into_iter().map(|key| inputs.add(key)).collect();

        let mut plan = AggregatePlan {
            key: key.clone(),
            calls: Vec::new(),
            bags: Vec::new(),
            is_append_only: false,
        };
        let mut whole_rows =
            Bag { columns: Vec::new(), filter: None, is_ranked: false, is_set: false };
        let mut stored_types = Vec::new();
        for mut call in calls {
            let upkeep = call.upkeep();
            stored_types.push(if matches!(upkeep, Upkeep::Extreme(_)) {
                call.ty
            } else {
                DataType::Bytea
            });
            let bag = match upkeep {
                Upkeep::Retractable(_) if !call.distinct => {
                    hoist_exprs(&mut call, &mut inputs);
                    None
                }
                Upkeep::Retractable(_) | Upkeep::Extreme(_) => {
                    Some(bag_of_arguments(&mut call, &mut inputs, &mut plan.bags))
                }
                Upkeep::Recompute if call.is_fixed_percentile() => {
                    Some(ranked_bag(&mut call, &mut inputs, &mut plan.bags))
                }
                Upkeep::Recompute => {
                    hoist_exprs(&mut call, &mut inputs);
                    read_from_bag(&mut call, &mut whole_rows);
                    None
                }
            };
            plan.calls.push((call, bag));
        }
        let is_recomputed = |call: &AggregateCall| {
            matches!(call.upkeep(), Upkeep::Recompute) && !call.is_fixed_percentile()
        };
        if plan.calls.iter().any(|(call, _)| is_recomputed(call)) {
            let recomputed = plan.calls.iter_mut().filter(|(call, _)| is_recomputed(call));
            recomputed.for_each(|(_, bag)| *bag = Some(plan.bags.len()));
            plan.bags.push(whole_rows);
        }

        stored_types.extend(&key_types);
        let mut tables = vec![DraftTable::new("groups", &stored_types, COUNT_COLUMNS)];
        tables.extend(plan.bags.iter().map(|bag| {
            let types: Vec<_> = bag.columns.iter().map(|&at| inputs.exprs[at].ty).collect();
            DraftTable::new("inputs", &types, COUNT_COLUMNS).packed()
        }));
        let stream = self.cut_exprs(input, inputs.exprs)?;
        let hashed_by = Some((0..key.len()).collect());
        Ok(self.operator(
            OperatorPlan::Aggregate(plan),
            vec![(stream, &key)],
            tables,
            types,
            hashed_by,
        ))
    }

    /// Gives the result's columns, followed by each row's number of copies on the left and on the
    /// right.
    pub(super) fn set_operation(
        &mut self,
        kind: SetOpKind,
        all: bool,
        left: Plan,
        right: Plan,
    ) -> Result<Stream> {
        let columns = left.column_exprs();
        let width = columns.len();
        let tagged =
            |side: Plan, is_left| side.project([&columns[..], &[Expr::boolean(is_left)]].concat());
        let both = Plan::Union(vec![tagged(left, true), tagged(right, false)]);
        let is_left = Expr::column(width, DataType::Bool);
        let count = |filter| {
            Ok(AggregateCall { filter: Some(filter), ..aggregate_call("count", Vec::new())? })
        };
        let calls =
            [is_left.clone(), is_left.negated()].into_iter().map(count).collect::<Result<_>>()?;
        // A constant key keeps a set of rows without columns from being a global aggregate.
        let keys = if width == 0 { vec![Expr::boolean(true)] } else { columns };
        let [left, right] = [0, 1].map(|at| Expr::column(keys.len() + at, DataType::Int8));
        let stream = self.aggregate(both, keys, calls)?;

        let any = |count| Expr::compare(CompareOp::Gt, count, int8(0));
        let transform = match (kind, all) {
            (SetOpKind::Intersect, false) => {
                Transform::Filter(Expr::and(vec![any(left), any(right)]))
            }
            (SetOpKind::Except, false) => {
                Transform::Filter(Expr::and(vec![any(left), any(right).negated()]))
            }
            (SetOpKind::Intersect, true) => {
                Transform::Repeat(Expr::call("least", vec![left, right])?)
            }
            (SetOpKind::Except, true) => Transform::Repeat(Expr::call("-", vec![left, right])?),
        };
        self.add_transform(&stream, &transform);
        Ok(stream)
    }
}

/// Has all the call's expressions computed upstream.
fn hoist_exprs(call: &mut AggregateCall, inputs: &mut Inputs) {
    let filter = call.filter.clone();
    let order = call.order_by.iter_mut().map(|key| &mut key.expr);
    call.args.iter_mut().chain(order).for_each(|expr| inputs.hoist(expr, filter.as_ref()));
    call.filter.iter_mut().for_each(|filter| inputs.hoist(filter, None));
}

/// The bag of the call's distinct arguments, which `min`, `max` and DISTINCT calls can share.
fn bag_of_arguments(call: &mut AggregateCall, inputs: &mut Inputs, bags: &mut Vec<Bag>) -> usize {
    call.order_by.clear();
    let filter = call.filter.take();
    known_or_added(bag_of(&mut call.args, filter, inputs), bags)
}

/// The bag of a percentile's values. Its first argument, the fractions, stays a literal.
fn ranked_bag(call: &mut AggregateCall, inputs: &mut Inputs, bags: &mut Vec<Bag>) -> usize {
    let bag = bag_of(&mut call.args[1..], call.filter.take(), inputs);
    call.order_by[0].expr = call.args[1].clone();
    known_or_added(Bag { is_ranked: true, ..bag }, bags)
}

/// Makes a bag with a column for each of `args`, and makes them read those columns.
fn bag_of(args: &mut [Expr], filter: Option<Expr>, inputs: &mut Inputs) -> Bag {
    let kept = filter.clone().map(|filter| inputs.add(filter));
    let mut bag = Bag { columns: Vec::new(), filter: kept, is_ranked: false, is_set: false };
    for (at, arg) in args.iter_mut().enumerate() {
        inputs.hoist(arg, filter.as_ref());
        bag.columns.push(as_column(arg).unwrap_or_else(|| inputs.add(arg.clone())));
        *arg = Expr::column(at, arg.ty);
    }
    bag
}

fn known_or_added(bag: Bag, bags: &mut Vec<Bag>) -> usize {
    bags.iter().position(|known| *known == bag).unwrap_or_else(|| {
        bags.push(bag);
        bags.len() - 1
    })
}

fn read_from_bag(call: &mut AggregateCall, bag: &mut Bag) {
    for expr in call.exprs_mut() {
        let Some(column) = as_column(expr) else { continue };
        if !bag.columns.contains(&column) {
            bag.columns.push(column);
        }
        let place = bag.columns.iter().take_while(|&&known| known != column).count();
        *expr = Expr::column(place, expr.ty);
    }
}
