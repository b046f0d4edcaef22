//! Lifts an *as-of lookup*: the latest row at or before an outer value, or its mirror image.
//!
//! ```text
//! SELECT … FROM p WHERE p.k = t.k AND p.at <= t.at ORDER BY p.at DESC LIMIT 1
//! SELECT max(p.at) FROM p WHERE p.k = t.k AND p.at <= t.at
//! ```
//!
//! Evaluating that over a domain would pair each outer row with all earlier rows. But a row of `p`
//! is the answer exactly from its own `at` until the next row's. So a window gives each row that
//! next value, and the lookup becomes a join on `p.at <= t.at AND (next IS NULL OR next > t.at)`.

use crate::expr::{CompareOp, Expr, ExprKind, SortKey, Upkeep, Volatility};
use crate::plan::decorrelate::inlined;
use crate::plan::decorrelate::lift::{self, Lifted};
use crate::plan::exprs::window_call;
use crate::plan::shapes::{is_risky, literal_count};
use crate::plan::{JoinKind, Plan, reads_columns, reads_outer};
use crate::types::{DataType, Typmod};

/// Lifts `plan` if it is an as-of lookup that gives no row when it finds none.
pub fn lift(plan: &Plan) -> Option<Lifted> {
    lookup(plan).filter(|_| !is_global(plan))
}

/// If `plan` is an as-of lookup, joins it to `rows`, over which `args` are its `Outer` values.
pub fn join(plan: &Plan, rows: impl FnOnce() -> Plan, args: &[Expr]) -> Option<Plan> {
    let kind = if is_global(plan) { JoinKind::Left } else { JoinKind::Inner };
    let (lifted, rows) = (lookup(plan)?, rows());
    let leading = rows.column_exprs();
    let (joined, columns) = lifted.join(kind, rows, args);
    Some(joined.project([leading, columns].concat()))
}

/// Whether `plan` is a LIMIT 1.
pub fn is_first_row(plan: &Plan) -> bool {
    matches!(plan, Plan::TopN { partition, offset, limit: Some(limit), with_ties: false, .. }
        if partition.is_empty()
            && offset.as_ref().is_none_or(|offset| literal_count(offset) == Some(0))
            && literal_count(limit) == Some(1))
}

fn is_global(plan: &Plan) -> bool {
    matches!(plan, Plan::Aggregate { keys, .. } if keys.is_empty())
}

/// A predicate `inner op outer`.
struct Comparison {
    inner: Expr,
    op: CompareOp,
    outer: Expr,
}

fn lookup(node: &Plan) -> Option<Lifted> {
    let (input, mut order) = match node {
        Plan::TopN { input, order, .. } if is_first_row(node) => (input, order.clone()),
        Plan::Aggregate { input, keys, calls }
            if keys.iter().all(|it| it.as_literal().is_some()) =>
        {
            let [call] = &calls[..] else { return None };
            let (Upkeep::Extreme(order), None) = (call.upkeep(), &call.filter) else { return None };
            (input, vec![SortKey { expr: call.args[0].clone(), order }])
        }
        _ => return None,
    };
    let Lifted { mut plan, mut columns, predicates } = lift::lift(input, &Lifted::whole);
    for key in &mut order {
        key.expr = inlined(&key.expr, &columns).filter(is_plain)?;
    }
    let (tied, mut predicates): (Vec<_>, Vec<_>) = predicates.into_iter().partition(reads_columns);
    let tied = tied.iter().map(Comparison::of).collect::<Option<Vec<_>>>()?;
    let (mut equalities, mut bounds): (Vec<_>, Vec<_>) =
        tied.into_iter().partition(|it| matches!(it.op, CompareOp::Eq | CompareOp::NotDistinct));
    let SortKey { expr: mut at, order: direction } = order.first()?.clone();
    // A bound on the far side only rejects the row that the near one has chosen.
    let is_near =
        |it: &Comparison| matches!(it.op, CompareOp::Lt | CompareOp::LtEq) == direction.descending;
    if plan.is_correlated()
        || !equalities.iter().all(|it| is_plain(&it.inner))
        || !bounds.iter().all(|it| rises_with(&it.inner, &at))
        || bounds.iter().filter(|it| is_near(it)).count() != 1
    {
        return None;
    }

    plan = plan.filter(at.clone().is_null().negated());
    if let Plan::Aggregate { keys: constants, .. } = node {
        let keys = equalities.iter().map(|it| it.inner.clone()).chain([at]).collect();
        plan = Plan::Aggregate { input: Box::new(plan), keys, calls: Vec::new() };
        let mut keys = plan.column_exprs();
        at = keys.pop()?;
        equalities.iter_mut().zip(keys).for_each(|(it, key)| it.inner = key);
        bounds.iter_mut().for_each(|it| it.inner = at.clone().cast(it.inner.ty));
        order[0].expr = at.clone();
        columns = [&constants[..], std::slice::from_ref(&at)].concat();
    }
    let calls = vec![window_call("lag", vec![at.clone()]).ok()?];
    let next = Expr::column(plan.width(), calls[0].ty);
    let partition = equalities.iter().map(|it| it.inner.clone()).collect();
    // Of rows that tie, only the first is ever the answer.
    let is_first = Expr::compare(CompareOp::NotDistinct, next.clone(), at).negated();
    let plan = Plan::Window { input: Box::new(plan), partition, order, calls }.filter(is_first);

    let near = bounds.iter().find(|it| is_near(it))?;
    let next = next.cast(near.inner.ty);
    let misses = Expr::compare(opposite(near.op), next.clone(), near.outer.clone());
    let compare = |it: Comparison| Expr::compare(it.op, it.inner, it.outer);
    predicates.extend(equalities.into_iter().chain(bounds).map(compare));
    predicates.push(Expr::or(vec![next.is_null(), misses]));
    Some(Lifted { plan, columns, predicates })
}

impl Comparison {
    fn of(predicate: &Expr) -> Option<Self> {
        let ExprKind::Compare { op, left, right } = &predicate.kind else { return None };
        let (inner, op, outer) =
            if reads_outer(left) { (right, op.mirrored(), left) } else { (left, *op, right) };
        let is_split = !reads_outer(inner) && !reads_columns(outer);
        (is_split && op != CompareOp::NotEq && predicate.volatility() <= Volatility::Zoned)
            .then(|| Self { inner: Expr::clone(inner), op, outer: Expr::clone(outer) })
    }
}

/// Whether an expression may be computed for every inner row, before any outer row asks for it.
fn is_plain(expr: &Expr) -> bool {
    !reads_outer(expr) && !is_risky(expr) && expr.volatility() <= Volatility::Zoned
}

/// Whether `expr` is `key`, or a cast of it that keeps its order.
fn rises_with(expr: &Expr, key: &Expr) -> bool {
    use DataType::{Date, Float4, Float8, Int2, Int4, Int8, Numeric, Timestamp, Timestamptz};
    match &expr.kind {
        ExprKind::Cast { arg, typmod: Typmod::NONE, .. } if **arg == *key => matches!(
            (key.ty, expr.ty),
            (Date, Timestamp | Timestamptz) | (Int2 | Int4 | Int8 | Float4, Numeric | Float8)
        ),
        _ => expr == key,
    }
}

/// The inequality that holds for exactly the values for which `op` does not.
fn opposite(op: CompareOp) -> CompareOp {
    match op {
        CompareOp::Lt => CompareOp::GtEq,
        CompareOp::LtEq => CompareOp::Gt,
        CompareOp::Gt => CompareOp::LtEq,
        _ => CompareOp::Lt,
    }
}
