//! Lifts the correlated parts of a plan out of it, into a join with the outer rows.
//!
//! Any predicate can rise through projections and inner joins. Through an aggregate, a window or
//! a top-n only an equality with an outer value can, by becoming one more key. What cannot be
//! lifted is left to the caller's [`Fallback`].
//!
//! Once its predicates are gone, a plan sees rows that no outer row asks for. So projections rise
//! too, and nothing that can fail is left below a predicate that guarded it.

use super::{inlined, rebind};
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::exprs::{only_if, shifted, substitute};
use crate::plan::{Facts, Join, JoinKind, Plan, as_column, reads_outer};

/// Stands for `SELECT columns FROM plan WHERE predicates`. The columns and the predicates may read
/// `Outer` values. The plan does not, unless the [`Fallback`] left some in it.
pub struct Lifted {
    pub plan: Plan,
    pub columns: Vec<Expr>,
    pub predicates: Vec<Expr>,
}

/// Handles a correlated part of the plan out of which the predicates cannot be lifted.
pub type Fallback<'a> = &'a dyn Fn(Plan) -> Lifted;

pub fn lift(plan: &Plan, fallback: Fallback<'_>) -> Lifted {
    let lifted = match plan {
        Plan::Project { input, exprs } => lift(input, fallback).project(exprs),
        _ if !plan.is_correlated() => None,
        Plan::Filter { input, predicate } => lift(input, fallback).filter(predicate),
        Plan::Join(join) => lift_join(join, fallback),
        Plan::Aggregate { keys, .. } if keys.is_empty() => None,
        Plan::Aggregate { .. } | Plan::Window { .. } | Plan::TopN { .. } => {
            lift_as_keys(plan, fallback)
        }
        _ => None,
    };
    lifted.unwrap_or_else(|| {
        if plan.is_correlated() { fallback(plan.clone()) } else { Lifted::whole(plan.clone()) }
    })
}

fn lift_join(join: &Join, fallback: Fallback<'_>) -> Option<Lifted> {
    let is_inner = join.kind == JoinKind::Inner;
    let right = match join.kind {
        JoinKind::Right | JoinKind::Full => return None,
        _ if !join.right.is_correlated() => Lifted::whole(join.right.clone()),
        _ if is_inner => lift(&join.right, fallback),
        _ => return None,
    };
    let Lifted { plan, mut columns, mut predicates } = lift(&join.left, fallback);
    let (left_count, width) = (columns.len(), plan.width());
    let shift = |expr: Expr| shifted(expr, width);
    columns.extend(right.columns.into_iter().map(shift));
    predicates.extend(right.predicates.into_iter().map(shift));
    let condition = Expr::and(Vec::from_iter(join.condition.clone()));
    if is_inner {
        let plan = Plan::join(join.kind, plan, right.plan, None);
        return Lifted { plan, columns, predicates }.filter(&condition);
    }
    let condition = substitute(condition, &columns);
    if reads_outer(&condition) {
        return None;
    }
    if !join.kind.gives_right() {
        columns.truncate(left_count);
    }
    Some(Lifted {
        plan: Plan::join(join.kind, plan, right.plan, Some(condition)),
        columns,
        predicates,
    })
}

/// Lifts through an aggregate, a window or a top-n.
///
/// An aggregate that had no keys then gives no row for an empty input, so the caller must supply
/// one.
pub fn lift_as_keys(node: &Plan, fallback: Fallback<'_>) -> Option<Lifted> {
    if let Plan::Aggregate { calls, .. } = node
        && calls.iter().any(|call| (call.function.is_partial)(&call.args))
    {
        return None;
    }
    let mut node = node.clone();
    let (input_width, own) = (node.inputs()[0].width(), node.column_exprs());
    let Lifted { plan, mut columns, mut predicates } = lift(&node.inputs_mut()[0].take(), fallback);
    for expr in node.exprs_mut() {
        *expr = inlined(expr, &columns)?;
        if reads_outer(expr) || expr.can_fail() {
            return None;
        }
    }
    let added_width = plan.width();
    *node.inputs_mut()[0] = plan;

    let tied = predicates.iter_mut().filter(|predicate| !predicate.columns().is_empty());
    let inner_values = tied.map(inner_value).collect::<Option<Vec<_>>>()?;
    if inner_values.iter().any(|value| value.is_partial()) {
        return None;
    }
    match &mut node {
        Plan::Aggregate { keys, .. } => {
            columns = own.into_iter().map(|own| rebind(own, inner_values.len(), &[])).collect();
            let key = |(at, value): (usize, &mut Expr)| {
                std::mem::replace(value, Expr::column(at, value.ty))
            };
            keys.splice(..0, inner_values.into_iter().enumerate().map(key));
        }
        Plan::Window { partition, .. } | Plan::TopN { partition, .. } => {
            partition.extend(inner_values.into_iter().map(|value| value.clone()));
            let appended = own.iter().skip(input_width).enumerate();
            columns.extend(appended.map(|(at, own)| Expr::column(added_width + at, own.ty)));
        }
        _ => return None,
    }
    Some(Lifted { plan: node, columns, predicates })
}

/// The inner side of `predicate`, if it equates an inner value with an outer one.
fn inner_value(predicate: &mut Expr) -> Option<&mut Expr> {
    let ExprKind::Compare { op: CompareOp::Eq | CompareOp::NotDistinct, left, right } =
        &mut predicate.kind
    else {
        return None;
    };
    let (inner, outer) = if reads_outer(left) { (right, left) } else { (left, right) };
    (!reads_outer(inner) && outer.columns().is_empty()).then_some(inner.as_mut())
}

impl Lifted {
    pub fn whole(plan: Plan) -> Self {
        Self { columns: plan.column_exprs(), plan, predicates: Vec::new() }
    }

    fn project(self, exprs: &[Expr]) -> Option<Self> {
        let columns =
            exprs.iter().map(|expr| inlined(expr, &self.columns)).collect::<Option<_>>()?;
        Some(Self { columns, ..self })
    }

    pub fn filter(mut self, predicate: &Expr) -> Option<Self> {
        let is_guarded = !self.predicates.is_empty();
        let must_rise = |term: &Expr| reads_outer(term) || (is_guarded && term.can_fail());
        let terms = inlined(predicate, &self.columns)?.into_conjuncts();
        let (rising, staying): (Vec<_>, Vec<_>) = terms.into_iter().partition(must_rise);
        self.predicates.extend(rising);
        if !staying.is_empty() {
            self.plan = self.plan.filter(Expr::and(staying));
        }
        Some(self)
    }

    /// Whether an outer row is sure to match at most one row.
    pub fn matches_once(&self, facts: &dyn Facts) -> bool {
        let equated = |predicate: &Expr| as_column(inner_value(&mut predicate.clone())?);
        let equated = self.predicates.iter().filter_map(equated).collect();
        self.plan.unique_keys(facts).iter().any(|key| key.is_subset(&equated))
    }

    /// Joins with the outer rows, over which `args` are the `Outer` values. Gives the join, whose
    /// leading columns are those of `left`, and this plan's columns over it.
    pub fn join(self, kind: JoinKind, left: Plan, args: &[Expr]) -> (Plan, Vec<Expr>) {
        let Self { mut plan, mut columns, predicates } = self;
        if !kind.gives_right() {
            columns.clear();
        }
        let is_computed = |column: &Expr| as_column(column).is_none();
        if kind == JoinKind::Left && columns.iter().any(is_computed) {
            // A computed column must be NULL, too, where there is no match.
            let marker = Expr::boolean(true);
            let is_matched = Expr::column(plan.width(), marker.ty);
            let marked = [plan.column_exprs(), vec![marker]].concat();
            plan = plan.project(marked);
            for column in columns.iter_mut().filter(|column| is_computed(column)) {
                *column = only_if(is_matched.clone(), column.clone());
            }
        }
        let width = left.width();
        let bind =
            |exprs: Vec<Expr>| exprs.into_iter().map(|expr| rebind(expr, width, args)).collect();
        (Plan::join(kind, left, plan, Some(Expr::and(bind(predicates)))), bind(columns))
    }
}
